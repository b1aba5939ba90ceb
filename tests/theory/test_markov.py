import itertools
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from banditcomm import InputError
from banditcomm.theory import coverage as coverage_module
from banditcomm.theory.chains import chain_transitions
from banditcomm.theory.coverage import concentratability, coverage
from banditcomm.theory.markov import optimal_q
from tests.theory import reference

examples = settings(derandomize=True, deadline=None, max_examples=40)


@st.composite
def mdps(draw, most_states=5):
    """Transitions, slow or quick to mix, and three policies."""
    states, actions = draw(st.integers(1, most_states)), draw(st.integers(1, 3))
    random, lazy = np.random.default_rng(draw(st.integers(0, 999))), draw(st.sampled_from([0, 0.5, 0.97]))
    moves = 0.99 * random.dirichlet([0.3] * states, (states, actions)) + 0.01 / states
    return lazy * np.eye(states)[:, None] + (1 - lazy) * moves, random.dirichlet([1] * actions, (3, states))


def uncontrolled(moves):
    return np.array(moves, float)[:, None], np.ones((len(moves), 1))


@examples
@given(mdps())
def test_coverage_matches_powers_of_the_pair_chain(mdp):
    transitions, (policy, *_) = mdp
    pairs = (transitions[..., None] * policy).reshape(policy.size, policy.size)
    found, mu = coverage(transitions, policy), np.linalg.matrix_power(pairs, 2**17)[0]
    np.testing.assert_allclose(found.stationary.ravel(), mu, 1e-8)
    assert found.mu_min == found.stationary.min()
    power, largest, total = pairs, [], []
    while not total or total[-1] > 0.25:
        largest.append(np.abs(power - mu).max())
        total.append(np.abs(power - mu).sum(axis=1).max() / 2)
        power = power @ pairs
    assert (found.mixing_time, found.mixing_time_tv) == (1 + np.argmax(np.array(largest) <= 0.25), len(total))


@pytest.mark.parametrize("switch", [0.001, 1e-9])
def test_eq11_can_be_far_below_total_variation(switch):
    blocks = np.kron([[1 - switch, switch], [switch, 1 - switch]], np.full((4, 4), 0.25))
    found = coverage(*uncontrolled(blocks))
    assert found.mixing_time == 1 and found.bounds.condition
    assert found.mixing_time_tv == pytest.approx(math.ceil(math.log(0.5) / math.log1p(-2 * switch)), rel=1e-7)
    assert found.bounds_tv.condition == (switch == 0.001)


def test_bounds_by_hand():
    found = coverage(np.ones((1, 2, 1)), [[0.8, 0.2]], discount=0.75, accuracy=0.5)
    assert found.bounds == pytest.approx((True, 2 * 4 * 4**7, (4 * 4**5 + 4) / 0.2))
    assert not coverage(np.ones((1, 2, 1)), [[0.94, 0.06]], discount=0.75).bounds.condition  # under 1/16
    assert "Total variation" in repr(found) and "<table>" in found._repr_html_()


def test_tiny_stationary_probabilities_keep_their_digits():
    moves = np.diag([1e-6] * 29, 1) + np.diag([0.5] * 29, -1)
    moves += np.diag(1 - moves.sum(axis=1))
    weights = 2e-6 ** np.arange(30)
    np.testing.assert_allclose(
        coverage(*uncontrolled(moves)).stationary[:, 0], weights / weights.sum(), 1e-12
    )


@pytest.mark.parametrize("period", [2, 3, 7])
def test_periodic_chains_never_mix(period):
    found = coverage(*uncontrolled(np.roll(np.eye(period), 1, axis=1)))
    assert (found.mixing_time, found.mixing_time_tv, found.bounds.communicating) == (math.inf,) * 3
    assert found.mu_min == pytest.approx(1 / period)


def test_eq11_even_passes_a_periodic_chain():
    found = coverage(*uncontrolled(np.kron([[0, 1], [1, 0]], np.full((4, 4), 0.25))))
    assert (found.mixing_time, found.mixing_time_tv) == (1, math.inf)


def test_transient_states_make_the_bound_infinite():
    transitions, policy = uncontrolled([[0.5, 0.5], [0, 1]])
    found = coverage(transitions, policy)
    assert (found.mu_min, found.mixing_time_tv, found.bounds.communicating) == (0, 2, math.inf)
    assert concentratability(transitions, policy) == math.inf
    assert concentratability(transitions, policy, start=1) == 1


@pytest.mark.parametrize("function", [coverage, concentratability])
def test_the_chains_have_no_unique_stationary_distribution(function):
    with pytest.raises(InputError, match=r"polic.*no unique stationary.*3 closed classes.*\[1\] and \[3\]"):
        function(chain_transitions(4), np.full((5, 2), 0.5))


@examples
@given(mdps(most_states=3))
def test_concentratability_matches_a_search_over_policies(mdp):
    transitions, policies = mdp
    states, actions = policies.shape[1:]
    data = np.mean([coverage(transitions, policy).stationary for policy in policies], axis=0)
    rules = transitions[np.arange(states), list(itertools.product(range(actions), repeat=states))]
    start, reach, best = np.full(states, 1 / states), np.eye(states), 0
    for _ in range(1500):
        best, reach = max(best, ((start @ reach)[:, None] / data).max()), (rules @ reach).max(axis=0)
    dense = concentratability(transitions, policies, start=start)
    assert best * (1 - 1e-8) <= dense <= best * (1 + 1e-3)  # the slowest examples are still creeping up
    assert all(
        concentratability(transitions, policy, start=start) >= dense / 3 for policy in policies
    )  # Eq. 21


def test_dense_averages_distributions_and_not_policies():
    follow = np.tile(np.eye(2), (2, 1, 1))  # the action is the next state
    senders = np.array([[[0.9, 0.1]] * 2, [[0.1, 0.9]] * 2])
    assert concentratability(follow, senders) == pytest.approx(1 / 0.09)
    assert concentratability(follow, senders.mean(axis=0)) == pytest.approx(4)


def test_one_fixed_sender_can_be_far_worse_than_d_times():
    senders = [[[0.99, 0.01]], [[0.01, 0.99]]]
    found = [concentratability(np.ones((1, 2, 1)), policies) for policies in (senders, *senders)]
    assert found == pytest.approx([2, 100, 100])


def test_concentratability_ends_on_a_cycle_and_refuses_what_it_cannot_settle(monkeypatch):
    cycle = uncontrolled(np.roll(np.eye(70), 1, axis=1))
    assert concentratability(*cycle, start=[0.5, 0.5] + [0] * 68) == pytest.approx(35)
    monkeypatch.setattr(coverage_module, "MAX_SWEEPS", 100)
    with pytest.raises(InputError, match=r"transitions: mix too slowly.*\[1.2, "):
        concentratability(*uncontrolled([[1 - 1e-9, 1e-9], [1e-9, 1 - 1e-9]]), start=[0.6, 0.4])


@examples
@given(mdps(), st.sampled_from([0, 0.5, 0.95]))
def test_optimal_q_matches_value_iteration(mdp, discount):
    transitions, (rewards, *_) = mdp
    expected = reference.value_iteration(transitions, rewards - 0.3, discount)
    np.testing.assert_allclose(optimal_q(transitions, rewards - 0.3, discount), expected, atol=1e-10)
