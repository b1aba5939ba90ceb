import itertools

import numpy as np
import pytest

import banditcomm
from banditcomm.compiled.sampling import categorical
from banditcomm.papers.theory.propositions import ring, specialists
from banditcomm.theory import samples
from banditcomm.theory.api import samples_needed
from tests.theory import reference

SENDERS = specialists(4, 3, 0.1)
MODES = {
    "alone": (None, None),
    "fixed": (SENDERS[0], None),
    "dense": (SENDERS, None),
    "redrawn": (SENDERS, 5),
}


def literal(seed, policies, redraw, start):
    (transitions, rewards), policies = ring(3), [] if policies is None else policies.reshape(-1, 4, 3)
    optimal, (q, visits) = reference.value_iteration(transitions, rewards, 0.6), np.zeros((2, 4, 3))
    starts, picks, actions, moves = (
        reference.draws(seed, purpose)
        for purpose in (samples._START, samples._SENDER, samples._ACTION, samples._MOVE)
    )
    states, sender = [reference.pick(start, next(starts)) for _ in range(3)], 0
    for t in itertools.count():
        if np.abs(q - optimal).max() <= 0.3:
            return t
        if redraw and t % redraw == 0:
            sender = int(next(picks) * len(policies))
        elif not redraw and len(policies):
            sender = t % len(policies)
        state = states[sender]
        chances = policies[sender][state] if len(policies) else reference.action_chances(q[state], 0.5)
        action = reference.pick(chances, next(actions))
        states[sender] = reference.pick(transitions[state, action], next(moves))
        target = rewards[state] + 0.6 * q[states[sender]].max()
        q[state, action] += (target - q[state, action]) / (1 + 0.4 * visits[state, action])
        visits[state, action] += 1


@pytest.mark.parametrize("mode", MODES)
def test_sample_counts_match_a_literal_learner(mode, monkeypatch):
    (policies, redraw), start = MODES[mode], [0.1, 0.2, 0.3, 0.4]
    monkeypatch.setattr(samples, "batch_size", lambda *_: 2)
    monkeypatch.setattr(samples, "span_steps", lambda *_: 50)
    case = {"redraw": redraw, "discount": 0.6, "accuracy": 0.3, "start": start}
    if policies is None:
        case["epsilon"] = 0.5
    run = samples_needed(*ring(3), policies, **case, seeds=8, first_seed=3)
    assert run["waited"].tolist() == [literal(seed, policies, redraw, start) for seed in range(3, 11)]


def test_a_known_count():
    """With one pair and discount 1/2, the error after k updates is 2 / (k + 1)."""
    assert samples_needed([[[1]]], [1], discount=0.5, accuracy=0.021, seeds=1)["waited"][0] == 95


def test_a_pair_that_is_never_tried_censors_the_run(tmp_path):
    samples_needed(*ring(2), [[1, 0]] * 4, limit=500, seeds=3).save(tmp_path / "run.npz")
    run = banditcomm.load(tmp_path / "run.npz")
    assert run.censored == 3 and run.mean() is None and "at least 500" in repr(run)


def test_rows_that_nearly_sum_to_one_never_select_an_impossible_outcome():
    sums = samples.cumulative(np.float32([0, 0.5, 0.49999, 0]).astype(float))
    assert [categorical(sums, draw) for draw in (0, 0.6, 1 - 2**-53)] == [1, 2, 2]
