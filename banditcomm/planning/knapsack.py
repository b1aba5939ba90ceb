"""The public knapsack: validation, and exact conversion of decimal costs to whole numbers."""

import math
from fractions import Fraction
from typing import Any

import numpy as np

from banditcomm.common import checks, limits
from banditcomm.common.checks import InputError
from banditcomm.compiled.jit import kernel
from banditcomm.planning.allocation import Problem, Workspace, allocate
from banditcomm.planning.exact import solve

LIST_SHARE = 1 / 40  # an entry of a list takes as long as about 15 cells of the table
_SIMPLE = 10**6  # the largest denominator taken for a fraction such as 1/3
_MAX_TOTAL = 2**61  # of the costs as whole numbers
_MAX_VALUE = 1e200
_SMALL_MEMORY = 2.0**26  # bytes that are used without asking how many are free
_BUDGET_TYPES = {int, float, np.int64, np.int32, np.float64}

# Values; costs as whole numbers above each arm's cheapest, in one row or a row per arm; the budget that the
# cheapest actions leave; and the cost that all dearer actions share, or else 0.
_Prepared = tuple[np.ndarray, np.ndarray, int, int]


def as_written(value: Any) -> Any:
    """Widen float32 input through its shortest decimal form, so that its 0.1 stays 0.1."""
    narrow = getattr(value, "dtype", None) in (np.float16, np.float32)
    return np.asarray(value).astype(str).astype(np.float64)[()] if narrow else value


def _exact(value: float) -> Fraction:
    """The number that a float stands for: a simple fraction within rounding of it, or else its decimal."""
    decimal = Fraction(repr(float(value)))
    if decimal.denominator <= _SIMPLE:
        return decimal
    simple = decimal.limit_denominator(_SIMPLE)
    return simple if abs(simple - decimal) <= 2 * math.ulp(value) else decimal


def whole_units(costs: np.ndarray, budget: float, arms: int) -> tuple[np.ndarray, int, float]:
    """The costs and the budget as whole multiples of one unit of cost, and that unit."""
    if costs.min() < 0:
        raise InputError("costs", f"entry {checks.position(costs < 0)} is negative")
    distinct, places = np.unique(costs, return_inverse=True)
    exact = [_exact(cost) for cost in distinct]
    largest = exact[-1] or Fraction(1)
    finest = largest * arms / _MAX_TOTAL
    unit = largest
    for cost in exact:
        unit /= (cost / unit).denominator
        if unit < finest:  # more digits than 64 bits hold: round up, so that the budget still holds
            unit = Fraction(10) ** math.ceil(math.log10(finest.numerator) - math.log10(finest.denominator))
            break
    multiples = np.array([math.ceil(cost / unit) for cost in exact], np.int64)
    return multiples[places].reshape(costs.shape), min(int(_exact(budget) / unit), _MAX_TOTAL), float(unit)


@kernel
def _from_cheapest(costs: np.ndarray, arms: int) -> tuple[int, int]:
    """Count each row's costs from its cheapest.

    Returns what the cheapest actions cost in all, and the cost that all dearer actions share, or else 0.
    """
    least, lowest, highest = 0, _MAX_TOTAL, 0
    for row in range(len(costs)):
        cheapest = costs[row, 0]
        for action in range(costs.shape[1]):
            cheapest = min(cheapest, costs[row, action])
        for action in range(costs.shape[1]):
            costs[row, action] -= cheapest
            if costs[row, action]:
                lowest, highest = min(lowest, costs[row, action]), max(highest, costs[row, action])
        least += cheapest
    return least * (arms // len(costs)), highest if lowest == highest else 0


@kernel
def _from_cheapest_if_valid(values: np.ndarray, costs: np.ndarray) -> tuple[int, int]:
    """As `_from_cheapest`, or (-1, 0) if an entry is outside its limits."""
    is_valid, largest = True, _MAX_TOTAL // len(values)
    for value in values.flat:
        is_valid &= abs(value) <= _MAX_VALUE
    for cost in costs.flat:
        is_valid &= 0 <= cost <= largest
    return _from_cheapest(costs, len(values)) if is_valid else (-1, 0)


def _plain(values: Any, costs: Any, budget: Any) -> _Prepared | None:
    """Valid input with whole-number costs, or None. On a few arms, `_checked` takes longer than the solve."""
    try:
        values, costs = np.asarray(values), np.asarray(costs)
    except ValueError:
        return None
    shape, kind = values.shape, costs.dtype.kind
    if len(shape) != 2 or 0 in shape or (costs.shape != shape and costs.shape != shape[1:]):
        return None
    if type(budget) not in _BUDGET_TYPES or not 0 <= budget <= _MAX_TOTAL or budget % 1:
        return None
    if kind == "f" and costs.itemsize == 8 and _are_whole(costs.ravel()):
        kind = "i"
    if kind not in "iu" or values.dtype.kind not in "iuf":
        return None
    values, costs = values.astype(np.float64, "C"), np.array(costs, np.int64, order="C", ndmin=2)
    least, only_cost = _from_cheapest_if_valid(values, costs)
    return (values, costs, int(budget) - least, only_cost) if 0 <= least <= budget else None


@kernel
def _are_whole(costs: np.ndarray) -> bool:
    are_whole = True
    for cost in costs:
        are_whole &= abs(cost) <= 2.0**53 and cost == np.floor(cost)
    return are_whole


def _checked(values: Any, costs: Any, budget: Any) -> _Prepared:
    values, costs = checks.array("values", values, 2), checks.array("costs", as_written(costs), 1, 2)
    budget = checks.number("budget", as_written(budget), 0)
    if costs.shape not in (values.shape, values.shape[1:]):
        raise InputError("costs", f"must have shape {values.shape[1:]} or {values.shape}, got {costs.shape}")
    if (huge := np.abs(values) > _MAX_VALUE).any():
        raise InputError("values", f"entry {checks.position(huge)} is beyond {_MAX_VALUE:g}")
    costs, allowance, unit = whole_units(costs, budget, len(values))
    costs = np.array(costs, order="C", ndmin=2)
    least, only_cost = _from_cheapest(costs, len(values))
    if least > allowance:
        raise InputError("budget", f"{budget:g} is below the {least * unit:g} that the cheapest actions cost")
    return values, costs, allowance - least, only_cost


@kernel
def _largest_gains(values: np.ndarray, costs: np.ndarray, count: int, actions: np.ndarray) -> None:
    """Where every action that costs anything costs the same, buy the `count` largest gains."""
    arms, is_paid = len(values), np.empty(values.shape, np.int64)
    for arm, action in np.ndindex(values.shape):
        is_paid[arm, action] = costs[min(arm, len(costs) - 1), action] > 0
    unused = np.empty((0, 0), np.int64)
    work = Workspace(np.empty((3, arms), np.int64), unused, np.empty(2 * arms + 2), unused)
    allocate(Problem(values, is_paid, 1, count), work, actions)


def knapsack(values: Any, costs: Any, budget: float) -> np.ndarray:
    """Choose one action per arm, with the greatest total value whose total cost is within the budget.

    Of equally valuable choices it returns the cheapest. Of those, it returns the one that spends most on
    arm 0, then on arm 1, and so on. Of an arm's actions with the same cost and value, it takes the first.

    Args:
        values: (arms, actions), the value of each action.
        costs: (actions,) or (arms, actions), not negative. Decimals are exact: three of 0.1 fit in 0.3.
        budget: the most that may be spent.

    Returns:
        (arms,), the chosen actions.
    """
    values, costs, allowance, only_cost = _plain(values, costs, budget) or _checked(values, costs, budget)
    actions = np.empty(len(values), np.int64)
    if only_cost:
        _largest_gains(values, costs, allowance // only_cost, actions)
    elif solve(values, costs, allowance, _SMALL_MEMORY, LIST_SHARE, actions):
        free = float(limits.free_memory())
        needed = solve(values, costs, allowance, free, LIST_SHARE, actions)
        advice = "Round the costs to fewer significant digits."
        limits.require("costs", "values so nearly in proportion to these costs", needed, free, advice)
    return actions
