"""The relaxation against linear programs over occupancies, and against the exact joint MDP."""

import itertools
from fractions import Fraction
from functools import reduce

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.linalg import block_diag
from scipy.optimize import linprog

from banditcomm import InputError
from banditcomm.planning.bound import least_bound
from banditcomm.planning.lagrangian import best_price, priced_q
from banditcomm.planning.policy import lagrangian_policy
from banditcomm.planning.sparse import sparse_arms
from tests.planning.test_whittle import solve_exactly

quick = settings(derandomize=True, deadline=None, max_examples=30)
seeds = st.integers(0, 10**6)


def instance(seed, arms=3, states=3, actions=3):
    rng = np.random.default_rng(seed)
    transitions = rng.dirichlet(np.full(states, 0.4), (arms, states, actions))
    rewards = rng.uniform(-0.2, 1, (arms, states, actions))
    costs = np.r_[0, np.sort(rng.integers(0, 5, actions - 1)) / 2]
    return transitions, rewards, costs, rng.dirichlet(np.ones(states), arms)


def upper_bound(transitions, rewards, costs, budget, start, horizon):
    return least_bound(sparse_arms(transitions, rewards, costs, start), budget, horizon).value


def value_iteration(transitions, rewards, costs, price, discount):
    q = np.zeros_like(rewards)
    for _ in range(400):
        q = rewards - price * costs + discount * np.einsum("nsat,nt->nsa", transitions, q.max(axis=2))
    return q


def flows(transitions):
    """Matrices that take occupancies (N, S, A) to the mass that leaves, and that enters, each state."""
    arms, states, actions, _ = transitions.shape
    entering = block_diag(*(arm.reshape(-1, states).T for arm in transitions))
    return np.kron(np.eye(arms * states), np.ones(actions)), entering


def joint_optimum(transitions, rewards, costs, budget, start, horizon):
    arms, states, actions, _ = transitions.shape
    moves = [
        (
            reduce(np.kron, (transitions[i, :, a] for i, a in enumerate(joint))),
            reduce(np.add.outer, (rewards[i, :, a] for i, a in enumerate(joint))).ravel(),
        )
        for joint in itertools.product(range(actions), repeat=arms)
        if costs[list(joint)].sum() <= budget
    ]
    values = np.zeros(states**arms)
    for _ in range(horizon):
        values = np.max([paid + chances @ values for chances, paid in moves], axis=0)
    return reduce(np.kron, start) @ values


@quick
@given(seeds, st.integers(1, 20), st.floats(0, 2), st.sampled_from([0, 0.5, 0.9]))
def test_priced_q_matches_value_iteration_from_any_start(seed, states, price, discount):
    transitions, rewards, costs, _ = instance(seed, states=states)
    want = value_iteration(transitions, rewards, costs, price, discount)
    for values in (None, np.random.default_rng(seed).normal(0, 50, (3, states))):
        got = priced_q(transitions, rewards, costs, price, discount, values)
        np.testing.assert_allclose(got, want, atol=1e-10)


@quick
@given(seeds, st.sampled_from([0, 0.5, 1, 2.5, 100]), st.sampled_from([0, 0.9]))
def test_best_price_closes_the_gap_to_the_primal_program(seed, budget, discount):
    transitions, rewards, costs, start = instance(seed, arms=6, states=4)
    leaving, entering = flows(transitions)
    spending = np.broadcast_to(costs, rewards.shape).reshape(1, -1)
    allowance = budget / (1 - discount)
    primal = linprog(-rewards.ravel(), spending, [allowance], leaving - discount * entering, start.ravel())
    price, q, bound = best_price(transitions, rewards, costs, budget, start, discount)
    priced = value_iteration(transitions, rewards, costs, price, discount)
    assert bound == pytest.approx(-primal.fun, abs=1e-7)
    assert price * allowance + (start * priced.max(axis=2)).sum() == pytest.approx(bound)
    np.testing.assert_allclose(q, priced + price * costs, atol=1e-9)
    assert price == 0 or budget < 100


@pytest.mark.parametrize("seed", range(12))
def test_best_price_matches_rational_arithmetic_at_the_largest_discount(seed):
    """Deterministic arms have separate classes of states, and the rewards share a large level."""
    rng, discount, costs = np.random.default_rng(seed), Fraction(0.999999), np.array([0, 1], object)
    moves, rewards = np.eye(4, dtype=int)[rng.integers(4, size=(4, 2))], 10**4 + rng.integers(9, size=(4, 2))
    plan = best_price(moves[None], rewards[None], np.array([0.0, 1.0]), 0.25, np.eye(4)[:1], 0.999999)
    paid, every = rewards - Fraction(plan.price) * costs, np.arange(4)
    systems = (
        np.c_[np.eye(4, dtype=int) - discount * moves[every, policy], paid[every, policy]]
        for policy in itertools.product((0, 1), repeat=4)
    )
    q = paid + discount * moves @ max((solve_exactly(system)[:, 0] for system in systems), key=sum)
    np.testing.assert_allclose(
        np.diff(plan.q[0]) - plan.price, np.diff(q).astype(float), rtol=1e-5, atol=1e-4
    )
    with pytest.raises(InputError, match="^discount"):
        best_price(moves[None], rewards[None], np.array([0.0, 1.0]), 0.25, np.eye(4)[:1], 0.9999999)


@quick
@given(seeds, st.sampled_from([0, 0.5, 1, 2.5, 100]), st.integers(1, 6))
def test_upper_bound_is_at_least_the_joint_optimum(seed, budget, horizon):
    transitions, rewards, costs, start = instance(seed)
    bound = upper_bound(transitions, rewards, costs, budget, start, horizon)
    optimum = joint_optimum(transitions, rewards, costs, budget, start, horizon)
    assert bound >= optimum - 1e-10
    if budget in (0, 100):  # the arms do not compete, so the relaxation is tight
        assert bound == pytest.approx(optimum, rel=1e-4)


def relaxed_optimum(transitions, rewards, costs, budget, start, horizon):
    """The linear program over occupancies, with the budget met on average at every step."""
    leaving, entering = flows(transitions)
    steps, before = sparse.eye(horizon), sparse.eye(horizon, k=-1)
    return -linprog(
        -np.tile(rewards.ravel(), horizon),
        sparse.kron(steps, np.broadcast_to(costs, rewards.shape).reshape(1, -1)),
        np.full(horizon, budget),
        sparse.kron(steps, leaving) - sparse.kron(before, entering),
        np.r_[start.ravel(), np.zeros((horizon - 1) * start.size)],
        method="highs-ipm",
        options={"presolve": False},
    ).fun


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_upper_bound_is_the_least_in_any_units(seed, scale):
    transitions, rewards, costs, start = instance(seed, arms=30)
    budget = 2 + 3 * seed
    bound = upper_bound(transitions, rewards * scale, costs * 4, budget * 4, start, 8) / scale
    assert -1e-8 <= bound / relaxed_optimum(transitions, rewards, costs, budget, start, 8) - 1 <= 1e-4


@pytest.mark.parametrize("kind", ["slow", "cyclic", "wide"])
def test_upper_bound_stays_tight_over_a_long_horizon(kind):
    transitions, rewards, _, start = instance(1, arms=3, states=11 if kind == "wide" else 5, actions=2)
    if kind == "slow":
        transitions = 0.03 * transitions + 0.97 * np.eye(5)[:, None]
    if kind == "cyclic":
        transitions = np.eye(5)[transitions.argmax(axis=3)]
    problem = transitions, rewards, np.array([0.0, 1.0]), 1, start, 30 if kind == "wide" else 90
    assert -1e-8 <= upper_bound(*problem) / relaxed_optimum(*problem) - 1 <= 1e-4


def test_a_sample_of_many_arms_finds_nearly_the_same_prices():
    transitions, rewards, costs, start = instance(2, arms=200)
    arms = sparse_arms(transitions, rewards, costs, start)
    assert least_bound(arms, 30, 30, work=0).value == pytest.approx(least_bound(arms, 30, 30).value, rel=2e-4)


@quick
@given(seeds, st.sampled_from([0, 0.5, 2.5, 1e300]))
def test_the_policy_is_the_best_affordable_choice_at_the_best_price(seed, budget):
    transitions, rewards, costs, _ = instance(seed, arms=4)
    states, arms = np.array([0, 1, 2, 0]), np.arange(4)
    price = best_price(transitions, rewards, costs, min(budget, 100), np.eye(3)[states], 0.9).price
    q = value_iteration(transitions, rewards, costs, price, 0.9)[arms, states] + price * costs
    joint = np.array(list(itertools.product(range(3), repeat=4)))
    actions = lagrangian_policy(transitions, rewards, costs, budget, states, 0.9)
    assert costs[actions].sum() <= budget
    assert q[arms, actions].sum() == pytest.approx(
        q[arms, joint[costs[joint].sum(axis=1) <= budget]].sum(1).max()
    )


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("transitions", [[], None, np.ones((3, 3, 3, 3))]),
        ("rewards", [[], np.ones((3, 2)), np.full((3, 3), np.nan)]),
        ("costs", [[], [0, 1], [0, -1, 2], [0, 1, np.nan], [0, 1, 1e300], "x"]),
        ("budget", [-1, 0, np.nan, np.inf, "2", None]),
        ("states", [[], [0, 1], [0, 1, 3], [0, -1, 2], [0, 0.5, 1], [0, np.nan, 1], "x"]),
        ("discount", [1, -1, np.nan, None]),
    ],
)
def test_bad_input_to_the_policy_is_named(name, values):
    transitions, rewards, _, _ = instance(0)
    good = {"costs": [0.1, 1, 2], "budget": 2, "states": [0, 1, 2], "discount": 0.9}
    for value in values:
        with pytest.raises(InputError, match=f"^{name}: "):
            lagrangian_policy(**{"transitions": transitions, "rewards": rewards} | good | {name: value})
