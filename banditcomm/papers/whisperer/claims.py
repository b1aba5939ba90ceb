"""Verdicts on the Whisperer's experimental claims, computed from paired intervals, and what explains them."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from banditcomm.papers.whisperer.published import SIZES, TABLES
from banditcomm.papers.whisperer.runs import BASELINES, ENVS, EXTRA_SEEDS, Runs, paired
from banditcomm.restless.results import RmabResult
from banditcomm.results import stats
from banditcomm.results.stats import Estimate, estimate
from banditcomm.results.tables import Table

_LEGEND = (
    "A claim holds if its 95% interval is above 0, is reversed if it is below, and is otherwise unclear."
)


def sign(difference: Estimate) -> str:
    if difference.low is None or difference.high is None or difference.low <= 0 <= difference.high:
        return "unclear"
    return "holds" if difference.low > 0 else "reversed"


def judged(difference: Estimate) -> str:
    return f"{difference:+.1f} {sign(difference)}"


def _bases(runs: Runs) -> Iterator[tuple[list[str], RmabResult]]:
    for env, preset in product(ENVS, runs.presets):
        result = runs.base(env, preset)
        yield [result.domain, preset], result


def _comparisons(runs: Runs) -> Table:
    others = ("no_comm", *BASELINES)
    rows = [
        [*labels, *(judged(r.difference("comm", other)) for other in others)] for labels, r in _bases(runs)
    ]
    title = f"Learned communication beats the others: comm's paired gain in return, {runs.base_seeds} seeds"
    return Table(title, ["Domain", "Preset", *(f"Over {other}" for other in others)], rows, _LEGEND)


def _robustness(runs: Runs) -> Table:
    def row(topic: str, preset: str, results: list[RmabResult]) -> list[str]:
        gains = [result.difference("comm", "no_comm") for result in results]
        verdicts, values = list(map(sign, gains)), [gain.value for gain in gains]
        tally = [str(verdicts.count(verdict)) for verdict in ("holds", "unclear", "reversed")]
        return [topic, preset, *tally, f"{min(values):+.1f} to {max(values):+.1f}"]

    rows = []
    for (title, columns), preset in product(TABLES.values(), runs.presets):
        rows.append(
            row(title, preset, [runs.variant(column.env, preset, column.changes) for column in columns])
        )
    for preset in runs.presets:
        rows.append(
            row("Budgets and arm counts", preset, [runs.pair(env, preset, changes) for env, changes in SIZES])
        )
    title = "It is robust: the settings in which comm's gain over no_comm..."
    return Table(
        title, ["Settings", "Preset", "Holds", "Is unclear", "Is reversed", "Range of the gain"], rows
    )


def _sizes(runs: Runs) -> Table:
    rows = []
    for env, changes in SIZES:
        results = [runs.pair(env, preset, changes) for preset in runs.presets]
        rows.append([results[0].title, *(judged(result.difference("comm", "no_comm")) for result in results)])
    title = f"Other budgets and arm counts: comm's paired gain over no_comm, {runs.count(EXTRA_SEEDS)} seeds"
    return Table(title, ["Setting", *runs.presets], rows)


def _shifts(runs: Runs) -> Table:
    rows = []
    for env, preset in product(ENVS, runs.presets):
        result = runs.channels(env, preset)
        counts = result["comm.channels"].astype(float)
        window = max(1, counts.shape[1] // 4)
        early, late = (part.sum(axis=1) for part in (counts[:, :window], counts[:, -window:]))
        change = 100 * (late[:, 1:] / late[:, :1].clip(1) - early[:, 1:] / early[:, :1].clip(1))
        rows.append([result.title, preset, judged(estimate(change[:, 0])), judged(estimate(-change[:, 1]))])
    title = "Channels shift: percentage points of open channels, the last quarter of rounds less the first"
    return Table(title, ["Domain", "Preset", "Toward noise-free senders", "Toward noisy receivers"], rows)


def _controls(runs: Runs) -> Table:
    rows = []
    for labels, result in _bases(runs):
        own, learned = (result.returns(method) - result.returns("no_comm") for method in ("self", "comm"))
        gains = (
            estimate(learned),
            estimate(own),
            result.difference("comm", "self"),
            result.difference("comm", "shuffled"),
        )
        cells = [f"{gain:+.1f}" for gain in gains]
        share = f"{stats.ratio(100 * own, learned):.0f}" if sign(gains[0]) == "holds" else "no clear gain"
        rows.append([*labels, *cells[:2], share, *cells[2:]])
    header = ["comm - no_comm", "self - no_comm", "self's share (%)", "comm - self", "comm - shuffled"]
    note = "self sends no message. shuffled opens as many channels as comm in each round, at random."
    return Table(
        f"Controls: paired differences in return, {runs.base_seeds} seeds",
        ["Domain", "Preset", *header],
        rows,
        note,
    )


def _overwriting(runs: Runs) -> Table:
    rows = []
    for env, method in product(ENVS, BASELINES):
        base = runs.base(env, "released")
        finals = base.returns("comm"), base.returns(method), runs.without_overwriting(env).returns(method)
        learned, overwritten, messaged = paired(*finals)
        deficit, recovered = learned - overwritten, messaged - overwritten
        share = (
            f"{stats.ratio(100 * recovered, deficit):.0f}"
            if sign(estimate(deficit)) == "holds"
            else "no deficit"
        )
        rows.append([base.domain, method, f"{estimate(deficit):+.1f}", f"{estimate(recovered):+.1f}", share])
    seeds = runs.count(EXTRA_SEEDS)
    title = f"Overwriting, under released: the same channels with Eq. 4 instead, {seeds} seeds"
    return Table(title, ["Domain", "Baseline", "Deficit from comm", "Recovered", "Share (%)"], rows)


def _scale(runs: Runs) -> Table:
    quoted, rows = {"synthetic": "10, 8", "armman": "15, 12.5"}, []
    for labels, result in _bases(runs):
        start: np.ndarray = result.returns("no_comm", result.settings["comm_start"])
        gains = (
            f"{estimate(result.returns(method) - start):+.1f}" for method in ("comm", "no_comm", "no_noise")
        )
        rows.append([*labels, quoted.get(result.settings["env"], ""), *gains])
    header = ["Domain", "Preset", "Quoted for comm, no_comm", "comm", "no_comm", "no_noise"]
    return Table(
        "The returns that the paper's text quotes, beside our gains since communication started", header, rows
    )


def claims(runs: Runs) -> list[Table]:
    overwriting = [_overwriting(runs)] if "released" in runs.presets else []
    return [
        _comparisons(runs),
        _robustness(runs),
        _sizes(runs),
        _shifts(runs),
        _controls(runs),
        *overwriting,
        _scale(runs),
    ]
