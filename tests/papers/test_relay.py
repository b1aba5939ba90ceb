"""The relay's ablations, step for step against the plain reference."""

import math

import numpy as np
import pytest

from banditcomm import gossip
from banditcomm.papers.relay import ABLATIONS, Ablation, ablated
from tests.gosine import reference

MEANS = [0.3, 0.62, 0.1, 0.75, 0.5, 0.9, 0.0, 0.8, 0.41, 0.2, 0.7]
ENDS, HORIZON = [j * j for j in range(1, 20)], 150
SMALL = {"agents": 4, "means": MEANS, "budget": ENDS, "horizon": HORIZON, "seeds": 2}
CHANGES = "ranks_by_bound", "adopts_records", "asks_in_turn"


def relays_level(mean, pulls, t, sticky):
    return reference.kl_upper(mean, math.log(1 + 3 * t / pulls) / pulls)


@pytest.mark.parametrize(
    ("label", "index", "removed"),
    [
        ("Without lower bounds", reference.relay_index, ["ranks_by_bound"]),
        ("Without records", reference.relay_index, ["adopts_records"]),
        ("Without its exploration", reference.klucb(1), []),
        ("Without turns", reference.relay_index, ["asks_in_turn"]),
        ("KL-UCB at the relay's level", relays_level, CHANGES),
    ],
)
def test_an_ablation_follows_the_reference(label, index, removed):
    got = ablated(ABLATIONS[label], **SMALL, skip=False).regret
    for seed in range(2):
        regret = reference.gosine(seed, MEANS, [None] * 4, ENDS, HORIZON, index, "relay", removed=removed)[1]
        assert got[seed] == pytest.approx(regret[-1].mean())
    assert not np.allclose(got, gossip(algorithm="relay", **SMALL, skip=False).regret)


def test_the_relay_without_all_four_changes_is_gossip_klucb():
    bare = ablated(Ablation(CHANGES, "klucb"), **SMALL)
    np.testing.assert_array_equal(bare.regret, gossip(index="klucb", **SMALL).regret)
