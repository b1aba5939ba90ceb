"""The exact knapsack with a cap on each group's spending. Costs are whole numbers, and action 0 is free.

The linear relaxation prices the budget and each cap, and bounds the best value. A solution falls short of
that bound by at least the sum of its actions' reduced costs, so a good one uses only actions whose reduced
cost is small. For each group we list what those actions can earn at each level of spending, and an ordinary
knapsack then picks one level for each group. If the result is within the tolerance that limited the lists,
nothing outside them can beat it. Otherwise the tolerance grows.
"""

import numpy as np

from banditcomm.compiled.jit import body, kernel
from banditcomm.planning.knapsack import knapsack

_COST, _VALUE, _LOSS = range(3)  # columns of a front: partial solutions, whose loss is their reduced cost


def _spending(values: np.ndarray, costs: np.ndarray, group: np.ndarray, prices: np.ndarray) -> np.ndarray:
    """What each group spends at its price for a unit of cost. The cheaper action wins a tie."""
    picks = (values - prices[group, None] * costs).argmax(axis=1)
    return np.bincount(group, costs[picks], len(prices))


def _least_prices(
    values: np.ndarray, costs: np.ndarray, group: np.ndarray, caps: np.ndarray, budget: int
) -> tuple[float, np.ndarray]:
    """The relaxation's price of the budget, and for each group that plus the price of its cap."""
    top = 2 * np.ptp(values) / costs[costs > 0].min()
    low, high = np.zeros(len(caps)), np.full(len(caps), top)
    for _ in range(40):
        middle = (low + high) / 2
        fits = _spending(values, costs, group, middle) <= caps
        low, high = np.where(fits, low, middle), np.where(fits, middle, high)
    cheap, dear = 0.0, top
    for _ in range(40):
        price = (cheap + dear) / 2
        spent = np.minimum(_spending(values, costs, group, np.full(len(caps), price)), caps).sum()
        cheap, dear = (cheap, price) if spent <= budget else (price, dear)
    return dear, np.maximum(high, dear)


@body
def _merge(
    kept: np.ndarray, front: np.ndarray, added: np.ndarray, limits: np.ndarray, out: np.ndarray
) -> int:
    """Write to `out` the undominated rows of `kept` and of `front + added` that are within the limits."""
    i = j = size = 0
    while i < len(kept) or j < len(front):
        if j == len(front) or (i < len(kept) and kept[i, _COST] <= front[j, _COST] + added[_COST]):
            cost, value, loss = kept[i, _COST], kept[i, _VALUE], kept[i, _LOSS]
            i += 1
        else:
            cost, value = front[j, _COST] + added[_COST], front[j, _VALUE] + added[_VALUE]
            loss = front[j, _LOSS] + added[_LOSS]
            j += 1
        if cost <= limits[_COST] and loss <= limits[_LOSS] and (size == 0 or value > out[size - 1, _VALUE]):
            if size > 0 and cost == out[size - 1, _COST]:
                size -= 1
            out[size, _COST], out[size, _VALUE], out[size, _LOSS] = cost, value, loss
            size += 1
    return size


@kernel
def _front(options: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """One group's best value at each cost. `options` is (arms, actions, 3), with a front's columns."""
    front = np.zeros((1, 3))
    for arm in range(len(options)):
        merged = front[:0]
        for action in range(options.shape[1]):
            if options[arm, action, _LOSS] <= limits[_LOSS]:
                out = np.empty((len(merged) + len(front), 3))
                merged = out[: _merge(merged, front, options[arm, action], limits, out)]
        front = merged
    return front


def _best_levels(
    options: list[np.ndarray], caps: np.ndarray, budget: int, tolerance: float
) -> tuple[np.ndarray, float]:
    """The groups' spending and total value in the best solution where no group's loss is over `tolerance`."""
    fronts = []
    for own, cap in zip(options, caps, strict=True):
        usable = own[..., _LOSS] <= tolerance
        settled = usable.sum(axis=1) == 1
        fixed = own[settled][usable[settled]].sum(axis=0)
        fronts.append(fixed + _front(own[~settled], np.array([cap - fixed[_COST], 0, tolerance])))
    width = max(map(len, fronts))
    table = np.array([front[np.minimum(np.arange(width), len(front) - 1)] for front in fronts])
    picked = table[np.arange(len(table)), knapsack(table[..., _VALUE], table[..., _COST], budget)]
    return picked[:, _COST], picked[:, _VALUE].sum()


def _search(
    values: np.ndarray, costs: np.ndarray, budget: int, group: np.ndarray, caps: np.ndarray
) -> np.ndarray:
    price, prices = _least_prices(values, costs, group, caps, budget)
    net = values - prices[group, None] * costs
    best_net = net.max(axis=1, keepdims=True)
    bound = best_net.sum() + (prices - price) @ caps + price * budget
    options = np.stack([np.broadcast_to(costs, values.shape), values, best_net - net], axis=-1)
    members = np.split(np.argsort(group, kind="stable"), np.cumsum(np.bincount(group))[:-1])
    gap = bound - values[np.arange(len(values)), net.argmax(axis=1)].sum()
    rounding = 1e-12 * np.abs(values).max() * len(values)
    tolerance = max(gap, 0) / 4**5
    while True:
        levels, value = _best_levels([options[arms] for arms in members], caps, budget, tolerance + rounding)
        if bound - value <= tolerance + rounding:
            break
        tolerance = min(bound - value, 4 * tolerance + rounding)
    actions = np.empty(len(values), np.int64)
    for arms, level in zip(members, levels, strict=True):
        actions[arms] = knapsack(values[arms], costs, level)
    return actions


def _best_of_each_group(gains: np.ndarray, group: np.ndarray, places: np.ndarray) -> np.ndarray:
    """The arms that are among their group's `places` with the highest gains, in their given order."""
    order = np.lexsort((-gains, group))
    ranks = np.arange(len(order)) - np.searchsorted(group[order], group[order])
    return np.sort(order[ranks < places[group[order]]])


def spend_within_quotas(
    values: np.ndarray, costs: np.ndarray, budget: int, group: np.ndarray, caps: np.ndarray
) -> np.ndarray:
    """The actions (N,) of greatest total value, within the budget and with group g spending at most caps[g].

    Args:
        values: (N, A), with 0 for action 0.
        costs: (A,), rising from 0.
        budget: The most that all may spend.
        group: (N,): each arm's place in `caps`.
        caps: The most that each group may spend.
    """
    actions = knapsack(values, costs, budget)
    if (np.bincount(group, costs[actions], len(caps)) <= caps).all():
        return actions
    if costs[1] == costs[-1]:  # with one price for every action, taking the best first is exact
        best = _best_of_each_group(values[:, 1:].max(axis=1), group, caps // costs[1])
        actions[:] = 0
        if len(best):
            actions[best] = knapsack(values[best], costs, budget)
        return actions
    present, group = np.unique(group, return_inverse=True)
    return _search(values, costs.astype(float), budget, group, caps[present])
