"""Check what a method returned, before any kernel reads it."""

import reprlib
from typing import Any

import numpy as np

from banditcomm.common import checks
from banditcomm.common.checks import InputError
from banditcomm.restless.methods.base import Mix, PlannerQ
from banditcomm.restless.methods.view import View

LARGEST_PARAMETER = 1e15
LARGEST_Q = 1e30  # leaves float32 room to add the arms' values up


def senders(reply: Any, view: View) -> np.ndarray:
    """The pattern (arms, d) that `reply` stands for."""
    if reply is None or np.asarray(reply, object if isinstance(reply, list | tuple) else None).ndim == 0:
        wanted = "each arm's sender (-1 for none), a Mix or a PlannerQ"
        raise InputError("the reply", f"must be {wanted}; got {reprlib.repr(reply)}")
    pattern = checks.array("senders", reply, 1, 2)
    if np.asarray(reply).dtype == bool:
        raise InputError("senders", "must be arms' numbers, not True and False")
    if pattern.shape not in ((view.arms,), (view.arms, 1), (view.arms, view.senders)):
        problem = f"must have shape {(view.arms,)} or {(view.arms, view.senders)}, got {pattern.shape}"
        if pattern.ndim == 2 and len(pattern) == view.arms:
            problem += f". For that many senders each, give rmab senders={pattern.shape[1]}"
        if pattern.shape == (view.arms, view.arms):
            problem += "; to mix parameters, return Mix(weights)"
        raise InputError("senders", problem)
    if (wrong := (pattern < -1) | (pattern >= view.arms) | (pattern % 1 != 0)).any():
        at = checks.position(wrong)
        problem = f"entry {at} is {pattern[tuple(at)]:g}, not an arm from 0 to {view.arms - 1} or -1 for none"
        raise InputError("senders", problem)
    pattern = pattern.reshape(view.arms, -1)
    if (partly := (pattern < 0) != (pattern[:, :1] < 0)).any():
        problem = (
            f"arm {checks.position(partly)[0]} has -1 among its senders; repeat a sender to fill its row"
        )
        raise InputError("senders", problem)
    return np.broadcast_to(pattern.astype(np.int32), (view.arms, view.senders))


def mixed(reply: Mix, parameters: np.ndarray, are_counts: bool) -> np.ndarray:
    """The arms' parameters (arms, size) after the mix."""
    weights, shape = reply.weights, (len(parameters),) * 2
    if not hasattr(weights, "tocsr"):  # sparse weights are checked through what they give
        weights = checks.array("Mix", weights, 2)
    if weights.shape != shape:
        raise InputError("Mix", f"must have shape {shape}, got {weights.shape}")
    if are_counts and (weights < 0).sum():
        raise InputError("Mix", "cannot have negative weights under the fitted learner, which mixes counts")
    with np.errstate(all="ignore"):
        result = np.asarray(weights @ parameters.astype(float))
    if (wrong := ~(np.abs(result) <= LARGEST_PARAMETER)).any():
        problem = f"gives arm {checks.position(wrong)[0]} parameters that are NaN or huge"
        raise InputError("Mix", f"{problem}. A row of weights usually sums to 1")
    return result


def planner_q(reply: Any, view: View) -> PlannerQ:
    if not isinstance(reply, PlannerQ):
        raise InputError("review", f"must return a PlannerQ or None, got {reprlib.repr(reply)}")
    q, shape = checks.array("PlannerQ", reply.q, 3), (view.arms, len(view.states), len(view.costs))
    if q.shape != shape:
        raise InputError("PlannerQ", f"must have shape {shape}, as (arms, states, actions); got {q.shape}")
    if np.abs(q).max() > LARGEST_Q:
        raise InputError(
            "PlannerQ", f"entry {checks.position(np.abs(q) > LARGEST_Q)} is beyond {LARGEST_Q:g}"
        )
    return PlannerQ(q, checks.number("PlannerQ's price", reply.price))


def outputs(reply: Any, reserved: set[str]) -> dict[str, np.ndarray]:
    if not isinstance(reply, dict):
        raise InputError("outputs", f"must return a dict of arrays, got {reprlib.repr(reply)}")
    arrays = {name: np.array(value) for name, value in reply.items()}
    for name, array in arrays.items():
        if not isinstance(name, str) or not name.isidentifier() or name in reserved:
            raise InputError(
                "outputs", f"{name!r} must be a plain word other than {', '.join(sorted(reserved))}"
            )
        if array.dtype.kind not in "biuf":
            raise InputError("outputs", f"{name} must hold numbers or booleans")
    return arrays
