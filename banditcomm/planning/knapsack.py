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
def _as_whole(values: np.ndarray, costs: np.ndarray, whole: np.ndarray) -> bool:
    """Copy the costs into `whole`, if they are whole numbers and every entry is within its limits."""
    is_plain, largest = True, min(2.0**53, _MAX_TOTAL / len(values))
    for value in values.ravel():
        is_plain &= abs(value) <= _MAX_VALUE
    for row, action in np.ndindex(costs.shape):
        is_plain &= bool(0 <= costs[row, action] <= largest)
        whole[row, action] = costs[row, action] if is_plain else 0
        is_plain &= bool(whole[row, action] == costs[row, action])
    return is_plain


def _plain(values: Any, costs: Any, budget: Any) -> tuple[np.ndarray, np.ndarray, int] | None:
    """Valid input with whole-number costs, or None. On a few arms, `_checked` takes longer than the solve."""
    try:
        values, costs = np.asarray(values), np.asarray(costs)
    except ValueError:
        return None
    is_numeric = (
        values.dtype.kind in "iuf"
        and costs.dtype.kind in "iuf"
        and isinstance(budget, int | float | np.integer)
    )
    if (
        not is_numeric
        or values.ndim != 2
        or not values.size
        or costs.shape not in (values.shape, values.shape[1:])
    ):
        return None
    if isinstance(budget, bool) or not 0 <= budget <= _MAX_TOTAL or budget != int(budget):
        return None
    values, costs = np.asarray(values, np.float64, "C"), np.asarray(as_written(costs), np.float64, "C")
    costs = costs.reshape(-1, values.shape[1])
    whole = np.empty(costs.shape, np.int64)
    is_plain = values.flags.writeable and _as_whole(values, costs, whole)
    return (values, whole, int(budget)) if is_plain else None


def _checked(values: Any, costs: Any, budget: Any) -> tuple[np.ndarray, np.ndarray, int, float]:
    """The values, the costs and budget as whole multiples of a unit, and that unit."""
    values, costs = checks.array("values", values, 2), checks.array("costs", as_written(costs), 1, 2)
    budget = checks.number("budget", as_written(budget), 0)
    if costs.shape not in (values.shape, values.shape[1:]):
        raise InputError("costs", f"must have shape {values.shape[1:]} or {values.shape}, got {costs.shape}")
    if (huge := np.abs(values) > _MAX_VALUE).any():
        raise InputError("values", f"entry {checks.position(huge)} is beyond {_MAX_VALUE:g}")
    costs, allowance, unit = whole_units(costs, budget, len(values))
    return values, costs.reshape(-1, values.shape[1]), allowance, unit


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
    plain = _plain(values, costs, budget)
    values, costs, allowance, unit = _checked(values, costs, budget) if plain is None else (*plain, 1.0)
    least, only_cost = _from_cheapest(costs, len(values))
    if least > allowance:
        raise InputError(
            "budget", f"{float(budget):g} is below the {least * unit:g} that the cheapest actions cost"
        )
    actions, allowance = np.empty(len(values), np.int64), allowance - least
    if only_cost:
        _largest_gains(values, costs, allowance // only_cost, actions)
    elif solve(values, costs, allowance, _SMALL_MEMORY, LIST_SHARE, actions):
        free = float(limits.free_memory())
        needed = solve(values, costs, allowance, free, LIST_SHARE, actions)
        advice = "Round the costs to fewer significant digits."
        limits.require("costs", "values so nearly in proportion to these costs", needed, free, advice)
    return actions
