"""Protocols in Python: against the compiled ones, what they can see, their faults, and the runner."""

import gc
import math
import types

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure

import banditcomm
from banditcomm import GossipProtocol, InputError, gossip
from banditcomm.runner.job import Machine
from tests.gosine.test_algorithms import LOPSIDED, MEANS
from tests.gosine.test_own_index import wavy
from tests.gosine.tools import job

SMALL = {"agents": 4, "means": MEANS, "horizon": 1000, "seeds": 3}


class Gosine(GossipProtocol):
    def recommend(self, me):
        return me.held[me.phase_pulls.argmax()]

    def receive(self, me, sender, arm):
        guests = me.held[-2:]
        return guests if arm in me.held else (guests[me.phase_pulls[-2:].argmax()], arm)


class FastElimination(Gosine):
    def receive(self, me, sender, arm):
        return self.recommend(me), arm


class Restless(Gosine):
    """It evicts two new arms in every phase, the most that a protocol can."""

    def receive(self, me, sender, arm):
        return me.rng.choice(me.arms, 2)


def variant(**methods):
    return type("Mine", (Gosine,), methods)


def assert_same_run(got, want):
    for name in want.per_seed:
        np.testing.assert_array_equal(got[name], want[name], name)
    np.testing.assert_array_equal(got.numbers, want.numbers)


@pytest.mark.parametrize(
    "case",
    [
        {"horizon": 10**6, "agents": 9, "arms": 30},
        {"graph": LOPSIDED, "budget": "ln^2 t", "index": "klucb", "shuffle": True},
        {"graph": "star", "agents": 5, "index": "thompson", "budget": 2},
        {"graph": "ring", "skip": False, "budget": [1, 2, 3, 5000]},
        {"index": wavy, "horizon": 500},
    ],
)
def test_gosine_in_python_gives_exactly_its_numbers(case):
    common = {"horizon": 5000, "seeds": 3, "per_agent": True} | case
    assert_same_run(gossip(algorithm=Gosine, **common), gossip(**common))


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    means=st.lists(st.sampled_from([0, 0.1, 0.35, 0.5, 0.8, 1]), min_size=2, max_size=12),
    agents=st.integers(1, 14),
    lengths=st.lists(st.integers(1, 60), min_size=1, max_size=15),
    fast=st.booleans(),
)
def test_they_agree_on_any_small_problem(means, agents, lengths, fast):
    common = {"means": means, "agents": agents, "budget": np.cumsum(lengths), "horizon": 400, "seeds": 2}
    got = gossip(algorithm=FastElimination if fast else Gosine, per_agent=True, **common)
    assert_same_run(got, gossip(fast_elimination=fast, per_agent=True, **common))


def watch(base, **given):
    """Run one seed, and return the result and each (instance, view) that `recommend` was called with."""
    seen = []

    class Watched(base):
        def recommend(self, me):
            seen.append((self, me))
            return super().recommend(me)

    return gossip(algorithm=Watched, **SMALL | {"seeds": 1} | given), seen


def test_a_view_holds_the_agents_true_records():
    means = np.arange(40) % 2
    result, seen = watch(Restless, means=means)
    assert len(seen) == 4 * 10 and len({id(instance) for instance, _ in seen}) == 4
    for who in range(4):
        pulls = np.zeros(40)
        for phase, (_, me) in enumerate(seen[who::4], 1):
            pulls[me.held] += me.phase_pulls
            assert (me.id, me.phase, me.step, pulls.sum()) == (who, phase, phase**3, phase**3)
            assert me.held[: me.sticky].tolist() == list(range(10 * who, 10 * who + 10))
            np.testing.assert_array_equal(me.pulls, pulls[me.held])
            np.testing.assert_array_equal(me.means, means[me.held] * (me.pulls > 0))
        assert result["agent_final_regret"][0, who] == pulls @ (1 - means)


def test_a_view_leads_to_nothing_else():
    _, seen = watch(Gosine)
    for _, me in seen:
        for value in gc.get_referents(me):
            assert isinstance(value, type | int | np.random.Generator) or (
                value.base is None and len(value) == 5
            )
    assert len({id(me.rng) for _, me in seen}) == 4


def test_editing_what_it_is_given_changes_no_record():
    class Untidy(Gosine):
        def ask(self, me, neighbours):
            assert neighbours.base is None
            neighbours[:] = 0
            return super().ask(me, neighbours)

        def receive(self, me, sender, arm):
            guests = tuple(super().receive(me, sender, arm))
            me.held[:] = me.pulls[:] = me.means[:] = me.phase_pulls[:] = 0
            return guests

    assert_same_run(gossip(algorithm=Untidy, graph="ring", **SMALL), gossip(graph="ring", **SMALL))


@pytest.mark.parametrize("graph, last", [("path", [1, 2, 3, 2]), ("complete", [3, 3, 3, 2])])
def test_it_picks_whom_to_ask_and_the_engine_counts_what_is_sent(graph, last):
    class Picky(GossipProtocol):
        def recommend(self, me):
            return (me.id, me.phase, 0.5) if me.id == 2 else (me.id, me.phase)

        def ask(self, me, neighbours):
            return neighbours[-1] if me.phase % 2 else None

        def receive(self, me, sender, arm, phase, *rest):
            assert (sender, arm, phase, rest) == (last[me.id], sender, me.phase, (0.5,) * (sender == 2))
            return me.held[-2:]

    result = gossip(algorithm=Picky, graph=graph, **SMALL)
    assert result["messages"].tolist() == [4 * 5] * 3
    assert result.as_json()["numbers"] == [5 * (2 * 4 + last.count(2))] * 3


def test_a_receiver_with_one_parameter_gets_the_whole_message():
    whole = variant(
        recommend=lambda self, me: (Gosine.recommend(self, me), me.step),
        receive=lambda self, me, sender, message: Gosine.receive(self, me, sender, message[0]),
    )
    got, want = gossip(algorithm=whole, **SMALL), gossip(**SMALL)
    np.testing.assert_array_equal(got["regret"], want["regret"])
    np.testing.assert_array_equal(got.numbers, 2 * want.numbers)


@pytest.mark.parametrize("algorithm, each", [("gosine", 10), ("relay", 30), ("no_comm", 0), ("full", 2000)])
def test_built_in_algorithms_report_their_numbers_too(algorithm, each):
    result = gossip(algorithm=algorithm, **SMALL)
    assert result.metrics()["numbers_per_agent"].tolist() == [each] * 3
    assert ["Numbers in them", f"{each:,}"] in result.table().rows


NOT_ARMS = [-1, 11, 1.5, math.nan, True, "3", np.array([1]), 10**400]
FAULTS = [("recommend", bad) for bad in [*NOT_ARMS, None, (), [1, 2], (1, math.nan), (1, "a"), (1, MEANS)]]
FAULTS += [("receive", (0, bad)) for bad in NOT_ARMS]
FAULTS += [("receive", bad) for bad in [None, 3, (1,), (1, 2, 3), np.ones((2, 1), int), "12"]]
FAULTS += [("ask", bad) for bad in [2, 0, -1, 4, math.nan, np.array([1, 3])]]
FAULTS += [(method, KeyError("oops")) for method in ("recommend", "ask", "receive")]


@pytest.mark.parametrize("method, answer", FAULTS)
def test_a_fault_is_one_error_that_names_the_protocol_seed_and_round(method, answer):
    def faulty(self, me, *rest):
        if (me.phase, me.id) != (3, 2):
            return getattr(Gosine, method)(self, me, *rest)
        if isinstance(answer, Exception):
            raise answer
        return answer

    words = rf"^algorithm: Mine.{method} \(seed 7, round 3, agent 2\) (returned .* must|raised KeyError)"
    with pytest.raises(InputError, match=words):
        gossip(algorithm=variant(**{method: faulty}), graph="ring", first_seed=7, threads=1, **SMALL)


@pytest.mark.parametrize(
    "given, words",
    [
        ({"algorithm": Gosine()}, "algorithm: takes the class Gosine, not an instance"),
        ({"algorithm": dict}, "algorithm: must be .* a subclass of banditcomm.GossipProtocol"),
        ({"algorithm": GossipProtocol}, "algorithm: GossipProtocol must define the method `recommend`"),
        ({"algorithm": variant(__init__=lambda self, x: None)}, r"Mine.__init__ \(seed 0, .* TypeError"),
        ({"algorithm": Gosine, "fast_elimination": True}, "fast_elimination: would have no effect"),
        ({"algorithm": Gosine, "delta": 1}, "delta: would have no effect"),
    ],
)
def test_what_cannot_run_is_refused(given, words):
    with pytest.raises(InputError, match=words):
        gossip(threads=1, **SMALL, **given)


def test_cuda_refuses_it():
    with pytest.raises(InputError, match="^backend: the protocol Gosine is Python"):
        job(algorithm=Gosine).warm_up(types.SimpleNamespace(is_gpu=True))


def test_a_seed_ignores_threads_and_its_block():
    common = {"algorithm": Restless, "agents": 4, "horizon": 1000}
    together = gossip(seeds=5, threads=2, **common)
    np.testing.assert_array_equal(
        job(**common).run(range(3, 4), Machine())["regret"][0], together["regret"][3]
    )
    assert len(set(together.regret)) == 5


def test_it_runs_on_dask():
    distributed = pytest.importorskip("distributed")
    common = SMALL | {"algorithm": variant(receive=lambda self, me, sender, arm: me.rng.choice(me.arms, 2))}
    with distributed.Client(processes=False, n_workers=1, dashboard_address=None) as client:
        assert_same_run(gossip(client=client, **common), gossip(**common))


def test_it_resumes_only_with_the_same_code_and_opens_without_it(tmp_path):
    def keeping(slot):
        return variant(receive=lambda self, me, sender, arm: (me.held[slot], arm))

    gossip(algorithm=keeping(-1), out=tmp_path, **SMALL | {"seeds": 1})
    gossip(algorithm=keeping(-1), out=tmp_path, **SMALL)
    with pytest.raises(InputError, match="protocol.digest"):
        gossip(algorithm=keeping(0), out=tmp_path, **SMALL)
    stored = banditcomm.load(tmp_path)
    assert_same_run(stored, gossip(algorithm=keeping(-1), **SMALL))
    assert (
        repr(stored).startswith("Mine, UCB")
        and stored.plot(Figure().subplots()).lines[0].get_label() == "Mine, UCB"
    )


def test_it_sweeps_beside_built_in_algorithms():
    table = banditcomm.sweep(gossip, {"algorithm": ["gosine", Gosine, Restless]}, **SMALL)
    regret = dict(
        zip(*(table[name][table["metric"] == "regret"] for name in ("algorithm", "value")), strict=True)
    )
    assert regret["gosine"] == regret["Gosine"] != regret["Restless"]
