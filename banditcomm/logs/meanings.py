"""Which action rests, what each action costs, and what each state pays."""

import reprlib
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from banditcomm.common import checks
from banditcomm.common.checks import InputError
from banditcomm.logs.columns import MAX_NUMBER, Labels, meaning
from banditcomm.logs.rows import Rows

MAX_STATES, MAX_ACTIONS, MAX_ENTRIES = 50, 8, 10**8
_RESTING = (0.0, "0", "no", "false", "none", "nothing", "rest", "passive", "control", "no call", "no action")
Amounts = Mapping[Any, float] | Sequence[float] | np.ndarray


def _listed(names: Sequence[Any]) -> str:
    return ", ".join(map(reprlib.repr, names[:12])) + (", ..." if len(names) > 12 else "")


def check_amounts(name: str, amounts: Amounts | None, low: float) -> dict[str, float] | None:
    """A setting that gives labels numbers. A list stands for the labels 0, 1, 2 and so on."""
    if amounts is None:
        return None
    pairs = (
        amounts.items()
        if isinstance(amounts, Mapping)
        else enumerate(checks.array(name, amounts, 1).tolist())
    )
    checked = {str(label): checks.number(name, amount, low, MAX_NUMBER) for label, amount in pairs}
    if len(checked) != len(amounts) or not checked:
        raise InputError(name, f"must name each label once, got {reprlib.repr(amounts)}")
    return checked


def _look_up(
    name: str, amounts: dict[str, float], rows: Rows, labels: Labels, used: np.ndarray
) -> np.ndarray:
    """The amount of each used label, however the setting spells it."""
    numeric = not isinstance(labels.keys[0], str)
    given = {meaning(label, numeric): amount for label, amount in amounts.items()}
    if len(given) < len(amounts):
        raise InputError(name, f"names one label twice in {_listed(list(amounts))}")
    found = np.array([given.get(labels.keys[j], np.nan) for j in used])
    for j in used[np.isnan(found)]:
        raise InputError(
            name, f"gives no number for {labels.names[j]!r}, first at {rows.where(labels.codes == j)}"
        )
    return found


def _rare(uses: np.ndarray) -> np.ndarray:
    """The labels that are used so seldom that they look like slips of the keyboard."""
    return np.flatnonzero((uses > 0) & (5 * uses < np.sqrt(uses.sum())))


def rare_states(rows: Rows) -> list[str]:
    codes, _, names = rows.states
    return [
        f"The state {names[j]!r} is very rare, first at {rows.where(codes == j)}. Check that it is no slip."
        for j in _rare(np.bincount(codes + 1)[1:])[:3]
    ]


def _renumber(labels: Labels, order: np.ndarray) -> np.ndarray:
    """Codes that count along `order`. Blanks, and labels that it leaves out, become -1."""
    place = np.full(len(labels.keys) + 1, -1, np.int32)
    place[order] = np.arange(len(order))
    return place[labels.codes]


class Coding(NamedTuple):
    codes: np.ndarray  # per row
    names: list[Any]
    amounts: np.ndarray  # each action's cost, or each state's mean reward


def code_actions(rows: Rows, starts: np.ndarray, costs: dict[str, float] | None) -> Coding:
    """The actions taken in the rows `starts`: resting first, then by cost."""
    taken = np.flatnonzero(uses := np.bincount(rows.actions.codes[starts]))
    keys, names = [rows.actions.keys[j] for j in taken], [rows.actions.names[j] for j in taken]
    if len(taken) == 1:
        raise InputError(
            "action",
            f"every transition has the action {_listed(names)}, so the log cannot show what acting does. "
            "A blank is unknown: write 0 where nothing was done",
        )
    if len(taken) > MAX_ACTIONS:
        raise InputError(
            "action", f"has {len(taken):,} values ({_listed(names)}); the limit is {MAX_ACTIONS}"
        )
    for j in _rare(uses) if costs is None and len(taken) > 2 else ():
        raise InputError(
            "action",
            f"{rows.actions.names[j]!r}, first at {rows.where(rows.actions.codes == j)}, is so rare that it "
            "looks like a slip. Correct it, or give every action's cost",
        )
    resting = np.array([key in _RESTING for key in keys])
    prices = 1.0 - resting if costs is None else _look_up("costs", costs, rows, rows.actions, taken)
    if costs is None and resting.sum() != 1 or prices.min() > 0:
        raise InputError(
            "costs", f"must say which of the actions {_listed(names)} is resting, by a cost of 0"
        )
    if costs is not None and len(costs) > len(taken):
        raise InputError("costs", f"names an action that no transition has; the log has {_listed(names)}")
    order = np.lexsort((~resting, prices))
    return Coding(_renumber(rows.actions, taken[order]), [names[j] for j in order], prices[order])


def code_states(rows: Rows, actions: int, rewards: dict[str, float] | None) -> Coding:
    """The states, ranked by reward."""
    codes, keys, names = rows.states
    if len(keys) > MAX_STATES or len(rows.ids) * len(keys) ** 2 * actions > MAX_ENTRIES:
        raise InputError(
            "state",
            f"has {len(keys):,} values ({_listed(names)}); group them. The limits are {MAX_STATES} states, "
            f"and {MAX_ENTRIES:,} for ids x states x actions x states",
        )
    if len(keys) == 1:
        raise InputError("state", f"is {_listed(names)} in every row, so acting has nothing to change")
    if rewards is not None:
        paid = _look_up("state_rewards", rewards, rows, rows.states, np.arange(len(keys)))
    elif rows.rewards is not None:
        seen = (codes >= 0) & ~np.isnan(rows.rewards)
        uses = np.bincount(codes[seen], minlength=len(keys))
        if not uses.all():
            raise InputError("reward", f"is blank in every row of the state {names[uses.argmin()]!r}")
        paid = np.bincount(codes[seen], rows.rewards[seen]) / uses
    elif isinstance(keys[0], str):
        raise InputError(
            "state_rewards",
            f"must say what the states {_listed(names)} are worth, as the log has no reward column",
        )
    else:
        paid = np.array(keys)
    order = np.argsort(paid, kind="stable")
    return Coding(_renumber(rows.states, order), [names[j] for j in order], paid[order])
