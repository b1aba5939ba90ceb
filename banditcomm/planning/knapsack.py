"""The public knapsack: validation, and exact conversion of decimal costs to whole numbers."""

import math
from fractions import Fraction
from typing import Any

import numpy as np

from banditcomm.common import checks
from banditcomm.common.checks import InputError
from banditcomm.compiled.jit import kernel
from banditcomm.planning.allocation import Problem, Workspace, allocate, workspace

MAX_NODES = 2**23  # partial solutions, at 64 bytes each
_SIMPLE = 10**6  # the largest denominator taken for a fraction such as 1/3
_MAX_UNITS = 2**61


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
    """The costs as multiples of one unit, the units that the budget buys, and that unit."""
    if costs.min() < 0:
        raise InputError("costs", f"entry {checks.position(costs < 0)} is negative")
    distinct, places = np.unique(costs, return_inverse=True)
    exact = [_exact(cost) for cost in distinct]
    largest = exact[-1] or Fraction(1)
    finest = largest * arms / _MAX_UNITS
    unit = largest
    for cost in exact:
        unit /= (cost / unit).denominator
        if unit < finest:  # more digits than 64 bits hold: round up, so that the budget still holds
            unit = Fraction(10) ** math.ceil(math.log10(finest.numerator) - math.log10(finest.denominator))
            break
    units = np.array([math.ceil(cost / unit) for cost in exact], np.int64)
    return units[places].reshape(costs.shape), min(int(_exact(budget) / unit), _MAX_UNITS), float(unit)


@kernel
def _solve(problem: Problem, work: Workspace, actions: np.ndarray) -> bool:
    return allocate(problem, work, actions)


def knapsack(values: Any, costs: Any, budget: float) -> np.ndarray:
    """Choose one action per arm, with the greatest total value whose total cost is within the budget.

    Args:
        values: (arms, actions), the value of each action.
        costs: (actions,) or (arms, actions), not negative. Decimals are exact: three of 0.1 fit in 0.3.
        budget: the most that may be spent.

    Returns:
        (arms,), the chosen actions. Nothing is spent on an action that gains nothing.
    """
    values, costs = checks.array("values", values, 2), checks.array("costs", as_written(costs), 1, 2)
    budget = checks.number("budget", as_written(budget), 0)
    if costs.shape not in (values.shape, values.shape[1:]):
        raise InputError("costs", f"must have shape {values.shape[1:]} or {values.shape}, got {costs.shape}")
    if np.abs(values).max() > 1e200:
        raise InputError("values", f"entry {checks.position(np.abs(values) > 1e200)} is beyond 1e200")
    units, allowance, unit = whole_units(costs, budget, len(values))
    units = np.broadcast_to(units, values.shape)
    least = units.min(axis=1, keepdims=True)
    if least.sum() > allowance:
        raise InputError(
            "budget", f"{budget:g} is below the {least.sum() * unit:g} that the cheapest actions cost"
        )
    units = np.ascontiguousarray(units - least)
    problem = Problem(values, units, int(units.max()), allowance - int(least.sum()))
    actions = np.empty(len(values), np.int64)
    for capacity in (2**10, 2**16, MAX_NODES):
        if _solve(problem, workspace(len(values), capacity), actions):
            return actions
    raise InputError("costs", f"need over {MAX_NODES:,} partial solutions; round them to fewer decimals")
