"""Assemble a `Plan` from the log, the model and the choice."""

from pathlib import Path

import numpy as np

from banditcomm.logs.choice import Choice
from banditcomm.logs.history import Timeline
from banditcomm.logs.meanings import rare_states
from banditcomm.logs.model import Model
from banditcomm.logs.result import Plan, Summary

THIN = 3  # an id is thin with fewer transitions than this at rest, or under action


def _call_list(timeline: Timeline, model: Model, choice: Choice) -> dict[str, np.ndarray]:
    by_action = model.counts.sum(axis=(1, 3)).astype(np.int64)
    rested, acted = by_action[:, 0], by_action[:, 1:].sum(axis=1)
    return {
        "id": timeline.rows.ids[model.arms],
        "action": np.array(model.actions.names, dtype=object)[choice.actions],
        "score": choice.scores,
        "state": np.array(model.states.names, dtype=object)[model.now],
        "transitions": rested + acted,
        "acted": acted,
        "thin": np.minimum(rested, acted) < THIN,
        "periods_ago": timeline.periods_ago()[model.arms],
        "blocked": choice.blocked.astype(object),
    }


def _notes(columns: dict[str, np.ndarray], choice: Choice) -> list[str]:
    counted = {
        f"Thin ids, with under {THIN} transitions at rest or under action": columns["thin"].sum(),
        "Ids planned from a state older than the last period": np.sum(columns["periods_ago"] > 0),
        "Ineligible ids": np.sum(choice.blocked == "ineligible"),
        "Ids within the minimum gap": np.sum(choice.blocked == "min_gap"),
        "Ids that acting is not expected to help": np.sum((choice.blocked == "") & (choice.scores <= 0)),
        "Ids without a Whittle index, which rules that policy out": choice.unindexable,
    }
    return [f"{what}: {count:,}." for what, count in counted.items() if count]


def _summary(
    timeline: Timeline, model: Model, choice: Choice, features: list[str], notes: list[str]
) -> Summary:
    rows, states, actions = timeline.rows, model.states, model.actions
    totals, given = model.counts.sum(axis=(0, 3)), np.bincount(choice.actions, minlength=len(actions.names))
    gaps = [f"Steps that are not one period long: {timeline.gaps:,}"] if timeline.gaps else []
    return Summary(
        rows=rows.read,
        ids=len(model.arms),
        transitions=len(timeline.starts),
        period=timeline.period,
        dated=rows.clock.dated,
        states=[
            {"name": name, "reward": float(reward), "transitions": int(seen.sum())}
            for name, reward, seen in zip(states.names, states.amounts, totals, strict=True)
        ],
        actions=[
            {"name": name, "cost": float(cost), "transitions": int(seen.sum()), "planned": int(count)}
            for name, cost, seen, count in zip(actions.names, actions.amounts, totals.T, given, strict=True)
        ],
        features=features,
        skipped=rows.skipped + gaps,
        held_out=model.held_out,
        policy=choice.policy,
        budget=choice.budget,
        spent=min(choice.budget, float(given @ actions.amounts)),  # unlike the knapsack's, this sum rounds
        notes=notes + rare_states(rows),
    )


def report(
    timeline: Timeline, model: Model, choice: Choice, features: list[str], sources: dict[str, Path]
) -> Plan:
    columns = _call_list(timeline, model, choice)
    order = np.lexsort((-choice.scores, choice.actions == 0))
    return Plan(
        columns={name: column[order] for name, column in columns.items()},
        summary=_summary(timeline, model, choice, features, _notes(columns, choice)),
        counts=model.counts[order],
        transitions=model.transitions[order],
        rewards=model.rewards[order],
        sources=sources,
    )
