"""`plan`: from a log to a budgeted call list."""

import reprlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from banditcomm.common import checks
from banditcomm.common.checks import InputError
from banditcomm.logs.choice import choose
from banditcomm.logs.features import MAX_COLUMNS, design
from banditcomm.logs.history import Timeline
from banditcomm.logs.meanings import Amounts, check_amounts, code_actions, code_states
from banditcomm.logs.model import learn
from banditcomm.logs.report import report
from banditcomm.logs.result import Plan
from banditcomm.logs.rows import read_rows
from banditcomm.logs.sheet import ENCODINGS, open_sheet
from banditcomm.logs.targets import sources
from banditcomm.planning.arms import check_discount


def _text(name: str, value: Any) -> str:
    if not isinstance(value, str) or not value.strip():
        raise InputError(name, f"must be text that is not empty, got {reprlib.repr(value)}")
    return value


def _wanted(named: dict[str, Any], features: Any) -> dict[str, str]:
    """The column for each role. The id, time, state and action cannot share one."""
    features = [features] if isinstance(features, str) else features
    if not isinstance(features, Sequence) or len(features) > MAX_COLUMNS:
        raise InputError(
            "features", f"must list at most {MAX_COLUMNS} column names, got {reprlib.repr(features)}"
        )
    wanted = {role: _text(role, name) for role, name in named.items()}
    taken: dict[str, str] = {}
    for role in ("id", "time", "state", "action"):
        if (other := taken.setdefault(wanted[role].strip().casefold(), role)) != role:
            raise InputError(role, f"names the column {wanted[role]!r}, which is already the {other}")
    return wanted | {f"features{j}": _text("features", name) for j, name in enumerate(features)}


def plan(
    log: Any,
    budget: float,
    *,
    id: str = "id",
    time: str = "time",
    state: str = "state",
    action: str = "action",
    reward: str | None = None,
    features: Sequence[str] = (),
    eligible: str | None = None,
    costs: Amounts | None = None,
    state_rewards: Amounts | None = None,
    min_gap: int = 0,
    discount: float = 0.9,
    period: float | None = None,
    date_format: str | None = None,
    encoding: str = "utf-8",
) -> Plan:
    """Estimate each id's transitions from a log, and choose who gets which action now.

    A row's action is the one taken after seeing that row's state. The plan is for each id's last state,
    whose own action is ignored. The estimates are causal only if past actions were assigned as good as
    randomly, given the state.

    Args:
        log: A CSV or Parquet file, or a data frame, with one row per id and period, in any order.
        budget: The most that the actions may cost.
        id: The column of ids.
        time: The column of periods: numbers, dates or timestamps.
        state: The column of states: numbers or labels.
        action: The column of actions. 0, no or none is resting.
        reward: The column of rewards, paid in the row's state. By default it is "reward" if the log has
            that column, and otherwise a numeric state is its own reward.
        features: Columns that describe an id, so that it is shrunk toward similar ids.
        eligible: A yes-or-no column. An id whose last row says no rests.
        costs: Each action's cost, as {action: cost} or as a list for the actions 0, 1, 2 and so on. By
            default resting is free and any other action costs 1.
        state_rewards: Each state's reward, given like `costs`, in place of a reward column.
        min_gap: The periods that an id must rest between two actions.
        discount: The weight of the next period, from 0 to 0.999999.
        period: The time from one row of an id to its next, in days for dates. By default, the usual step.
        date_format: How the times are written, such as "%d/%m/%Y". Needed only if that is ambiguous.
        encoding: A CSV file's encoding: "utf-8", "utf-16" or "latin-1".

    Returns:
        The call list with its summary and model.
    """
    budget, discount = checks.number("budget", budget, 0), check_discount(discount)
    min_gap = checks.integer("min_gap", min_gap, 0, 10**9)
    encoding = checks.choice("encoding", encoding, ENCODINGS)
    period = None if period is None else checks.number("period", period, 1e-30, 1e30)
    date_format = None if date_format is None else _text("date_format", date_format)
    prices, pays = check_amounts("costs", costs, 0), check_amounts("state_rewards", state_rewards, -1e30)
    named = {"id": id, "time": time, "state": state, "action": action}
    if pays is None:
        named["reward"] = "reward" if reward is None else reward
    elif reward is not None:
        raise InputError("state_rewards", "cannot be given together with a reward column")
    wanted = _wanted(named if eligible is None else named | {"eligible": eligible}, features)
    features = [name for role, name in wanted.items() if role.startswith("features")]

    with open_sheet(log, wanted, ["reward"] if reward is None else [], encoding) as sheet:
        rows = read_rows(sheet, date_format)
    timeline = Timeline(rows, period, sheet.name)
    actions = code_actions(rows, timeline.starts, prices)
    states = code_states(rows, len(actions.names), pays)
    model = learn(timeline, states, actions, design(rows.features, features, len(rows.ids)))
    too_soon = min_gap > 0 and timeline.periods_rested(actions.codes) < min_gap
    blocked = np.select([~rows.eligible, too_soon], ["ineligible", "min_gap"], "")[model.arms]
    return report(timeline, model, choose(model, blocked, budget, discount), features, sources(log))
