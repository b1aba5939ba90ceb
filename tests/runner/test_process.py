"""Importing, in a fresh interpreter."""

from tests.runner.processes import python

SIDE_EFFECTS = """
import importlib, logging, os, pkgutil, random, signal, sys, threading
import banditcomm
assert not {"numpy", "numba", "matplotlib"} & set(sys.modules)

import matplotlib, numba, numpy as np
def state():
    return (
        np.geterr(), np.get_printoptions(), str(np.random.get_state()), random.getstate(),
        repr(dict.items(matplotlib.rcParams)),  # this holds the backend, and does not resolve it
        numba.config.CACHE_DIR, dict(os.environ), signal.getsignal(signal.SIGINT),
        threading.active_count(), list(logging.root.handlers),
    )
before = state()
for module in pkgutil.walk_packages(banditcomm.__path__, "banditcomm."):
    if not module.name.startswith(("banditcomm.logs.", "banditcomm.restless.gym.environments")):  # extras
        importlib.import_module(module.name)
assert state() == before
assert not {"matplotlib.pyplot", "numba.cuda", "distributed", "pandas", "gymnasium"} & set(sys.modules)
"""


def test_importing_has_no_side_effects():
    done = python(SIDE_EFFECTS)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
