import itertools
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, sparse

from banditcomm import InputError, knapsack
from banditcomm.common import limits
from banditcomm.planning.exact import solve
from bench.knapsack import FAMILIES, by_table, instance


def items(values, costs, budget):
    zeros = np.zeros(len(values))
    return knapsack(np.c_[zeros, values], np.c_[zeros, costs], budget).tolist()


def chosen(table, actions):
    return table[np.arange(len(actions)), actions].sum()


@pytest.mark.parametrize(
    ("values", "costs", "budget", "expected"),
    [
        ([5, 3, 4], [0, 1, 2], 0, [1, 0, 0]),
        ([5, 3, 4], [0, 1, 2], 10, [1, 1, 1]),
        ([1, 1, 1], [0.1] * 3, 0.3, [1, 1, 1]),
        ([1, 1, 1], [1 / 3] * 3, 1, [1, 1, 1]),
        ([1, 1], [0.1 * 3] * 2, 0.6, [1, 1]),
        ([1, 1], [0.29] * 2, 0.57, [1, 0]),
        ([1, 2], [0.5, 0.5000000001], 1, [0, 1]),
        ([7, 5, 5], [4, 3, 3], 6.5, [0, 1, 1]),
        ([0, -1, 2], [1, 1, 1], 1e300, [0, 0, 1]),
    ],
)
def test_known_answers(values, costs, budget, expected):
    assert items(values, costs, budget) == expected


def test_float32_decimals_are_exact():
    assert knapsack([[0, 1]] * 3, np.float32([0, 0.1]), np.float32(0.3)).tolist() == [1, 1, 1]


@settings(max_examples=600, deadline=None, derandomize=True)
@given(st.integers(0, 2**32), st.sampled_from([1, 2, 5, 300, 10**9]), st.booleans(), st.booleans())
def test_equals_brute_force(seed, dearest, tied, shared):
    rng = np.random.default_rng(seed)
    arms, actions = rng.integers(1, 7), rng.integers(1, 5)
    values = rng.integers(-2, 5, (arms, actions)) if tied else rng.normal(size=(arms, actions))
    cents = rng.integers(0, dearest + 1, actions if shared else (arms, actions))
    table = np.broadcast_to(cents, values.shape)
    budget = rng.integers(table.min(1).sum(), table.max(1).sum() + 1)
    every = np.array(list(itertools.product(range(actions), repeat=arms)))
    worth, spend = (x[np.arange(arms), every].sum(1) for x in (values, table))
    got = knapsack(values, cents / 100, float(Fraction(int(budget), 100)))
    assert chosen(table, got) <= budget
    assert chosen(values, got) == pytest.approx(worth[spend <= budget].max(), abs=1e-9)


def every_path(values, costs, budget):
    """The public function, the table alone, and the lists alone."""
    yield knapsack(values, costs, budget).tolist()
    for list_share in 0.0, 1e6:
        actions = np.empty(len(values), np.int64)
        assert solve(values.astype(float), costs, int(budget), 2.0**26, list_share, actions) == 0
        yield actions.tolist()


def by_the_tie_rule(values, costs, budget):
    """Python's integers and tuples: for each total cost, the best (value, costs by arm, earliest actions)."""
    best = {0: (0, (), ())}
    for own_values, own_costs in zip(values.tolist(), costs.tolist(), strict=True):
        before, best = best, {}
        for (spent, (value, paid, taken)), action in itertools.product(before.items(), range(len(own_costs))):
            total = spent + own_costs[action]
            choice = value + own_values[action], (*paid, own_costs[action]), (*taken, -action)
            if total <= budget:
                best[total] = max(best.get(total, choice), choice)
    return [-action for action in best[max(best, key=lambda total: (best[total][0], -total))][2]]


@settings(max_examples=400, deadline=None, derandomize=True)
@given(st.integers(0, 2**32), st.sampled_from([1, 2, 3, 5, 12]), st.sampled_from([0, 1, 3, 50]))
def test_the_tie_rule_holds_on_every_path(seed, dearest, noise):
    rng = np.random.default_rng(seed)
    shape = rng.integers(1, 40), rng.integers(2, 5)
    costs = rng.integers(0, dearest + 1, shape) * rng.choice([1, 3])
    costs -= costs.min(axis=1, keepdims=True)
    values = rng.choice([0, 1, 7]) * costs + rng.integers(0, noise + 1, shape)
    budget = rng.integers(costs.max(axis=1).sum() + 2)
    assert list(every_path(values, costs, budget)) == [by_the_tie_rule(values, costs, budget)] * 3


def test_equal_arms_are_served_in_order_though_their_sums_round():
    values, costs = np.tile([0.1, 0.47, 0.63], (3000, 1)), np.tile([0, 2, 3], (3000, 1))
    assert list(every_path(values, costs, 2001)) == [[2] + [1] * 999 + [0] * 2000] * 3


def test_a_huge_value_does_not_blur_the_others():
    values = np.array([[0, 1e30], [0, -1e200], [-1e18, 0], [0, 1], [0, 1 + 1e-13], [0, 1.5], [0, 1e-300]])
    costs = np.outer([1, 1, 1, 2, 2, 3, 1], [0, 1])
    assert list(every_path(values, costs, 4)) == [[1, 0, 1, 0, 1, 0, 0]] * 3
    assert list(every_path(values[[3, 5, 6]] * 1e-10, costs[[3, 5, 6]], 4)) == [[0, 1, 1]] * 3


@pytest.mark.parametrize("family", FAMILIES)
def test_the_classic_hard_families_match_a_table(family):
    values, costs, budget = instance(family, 40, 300)
    public, table, lists = every_path(values, costs, budget)
    assert public == table == lists
    assert chosen(costs, public) <= budget
    assert chosen(values, public) == chosen(values, by_table(values, costs, budget))


@pytest.mark.parametrize(
    ("sizes", "budget", "best"),
    [
        (
            [1] + [3 * (2000 + (i * i * 7919 + i * 104729) % 900000) for i in range(40)],
            26_437_322,
            26_437_321,
        ),
        ([1000 + (i * i * 37 + i * 911) % 8999 for i in range(300)], 818_705, 818_705),
    ],
)
def test_subset_sums_with_a_large_budget(sizes, budget, best):
    """No sum of the first sizes is 2 more than a multiple of 3, as its budget is."""
    assert np.dot(items(sizes, sizes, budget), sizes) == best


def test_a_table_that_cannot_fit_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "free_memory", lambda: 2**20)
    sizes = np.random.default_rng(0).integers(10**11, 10**12, 60)
    with pytest.raises(InputError, match="costs: .*would need .* TB of memory.*fewer significant digits"):
        items(sizes, sizes, sizes.sum() // 2)


@pytest.mark.parametrize("seed", range(12))
def test_equals_milp(seed):
    rng = np.random.default_rng(seed)
    arms, actions = rng.integers(50, 250), rng.integers(2, 5)
    costs = rng.integers(1, [2, 4, 500][seed % 3], (arms, actions)) * (np.arange(actions) > 0)
    values = (costs / costs.max() + rng.normal(0, 0.3, costs.shape)).round([1, 6][seed % 2])
    budget = costs.sum() // (3 * actions)
    one_each = optimize.LinearConstraint(sparse.kron(sparse.eye(arms), np.ones((1, actions))), 1, 1)
    within = optimize.LinearConstraint(costs.ravel(), 0, budget)
    best = optimize.milp(
        -values.ravel(), constraints=[one_each, within], integrality=1, options={"mip_rel_gap": 0}
    )
    got = knapsack(values, costs, budget)
    assert chosen(costs, got) <= budget
    assert chosen(values, got) == pytest.approx(-best.fun, abs=1e-6)


@pytest.mark.parametrize("costs", [[0, 1, 1], [0, 2, 3], [0, 1.07, 2.33], None])
@pytest.mark.parametrize("decimals", [1, 12])
def test_a_hundred_thousand_arms_come_within_one_arm_of_the_dual_bound(costs, decimals):
    rng = np.random.default_rng(0)
    values = rng.random((100_000, 3)).round(decimals)
    costs = rng.uniform(0.5, 3, values.shape).round(2) * [0, 1, 1] if costs is None else np.array(costs)
    got = knapsack(values, costs, 10_001)
    bound = optimize.minimize_scalar(
        lambda price: (values - price * costs).max(1).sum() + price * 10_001,
        bounds=(0, 2),
        options={"xatol": 1e-9},
    ).fun
    assert chosen(np.broadcast_to(costs, values.shape), got) <= 10_001 + 1e-6
    assert bound - 1 < chosen(values, got) <= bound + 1e-6


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([[0, 1], [np.nan, 2]], [0, 1], 1), r"values: entry \[1, 0\] is nan"),
        (([[0, np.inf]], [0, 1], 1), r"values: entry \[0, 1\] is inf"),
        (([[0, 1]], [0, -1], 1), "costs: .*negative"),
        (([[0, 1]], [0, 1, 2], 1), "costs: must have shape"),
        (([[0, 1]], [1, 2], 0.5), "budget: .*cheapest"),
        (([[0, 1]], [0, 1], "1"), "budget"),
        (([], [0, 1], 1), "values"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(InputError, match=message):
        knapsack(*arguments)
