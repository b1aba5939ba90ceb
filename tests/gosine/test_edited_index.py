import math

import numpy as np
from numba import njit

from banditcomm import gossip
from tests.gosine.tools import assert_same_arrays


def test_a_run_uses_a_constant_edited_since_the_last_one():
    alpha = np.array([4.0])
    bonus = njit(lambda pulls, t: math.sqrt(alpha[0] * math.log(t) / pulls))
    index = njit(lambda mean, pulls, t: mean + bonus(pulls, t))
    written_out = njit(lambda mean, pulls, t: mean + math.sqrt(0.5 * math.log(t) / pulls))
    common = {"agents": 2, "arms": 5, "horizon": 500, "seeds": 2, "threads": 1}
    index(0.5, 1.0, 2.0)
    before = gossip(index=index, **common)
    alpha[0] = 0.5
    after = gossip(index=index, **common)
    assert_same_arrays(dict(after.per_seed), dict(gossip(index=written_out, **common).per_seed))
    assert after.settings["index"] != before.settings["index"]
    assert after.regret.mean() < before.regret.mean()
