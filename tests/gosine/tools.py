from dataclasses import replace

import numpy as np
from scipy import stats

from banditcomm import gossip
from banditcomm.gosine.graphs import build_graph
from banditcomm.gosine.settings import GraphSettings
from banditcomm.runner.job import Machine


def job(**settings):
    """What `gossip` would hand to the runner."""
    return gossip.prepare(**settings).job


def built(graph, agents=None):
    return build_graph(GraphSettings(graph=graph, agents=agents))


def outputs(seeds, bandit=(), **settings):
    """Run a job with some of its `Bandit` replaced, such as singly=True."""
    checked = job(**settings)
    return replace(checked, bandit=checked.bandit._replace(**dict(bandit))).run(range(seeds), Machine())


def assert_same_arrays(got, want):
    assert set(got) == set(want)
    for name in want:
        np.testing.assert_allclose(got[name], want[name], rtol=1e-12, err_msg=name)


def assert_same_law(a, b):
    """The means within 4 standard errors, and a Kolmogorov-Smirnov p-value above 1e-4."""
    assert abs(a.mean() - b.mean()) < 4 * np.hypot(stats.sem(a), stats.sem(b))
    assert stats.ks_2samp(a.round(6), b.round(6), method="asymp").pvalue > 1e-4
