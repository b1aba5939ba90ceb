"""`solo`, `consensus` and `pooled` under every kind of reward error, in the domains and on other models."""

from typing import Any, NamedTuple

import numpy as np

from banditcomm.papers.whisperer import own_models
from banditcomm.papers.whisperer.runs import ENVS, Runs
from banditcomm.restless.api import rmab
from banditcomm.restless.results import NAMES, RmabResult
from banditcomm.restless.settings import NOISE_KINDS
from banditcomm.results import stats
from banditcomm.results.stats import Estimate, estimate
from banditcomm.results.tables import Table

SEEDS, QUICK_SEEDS = 30, 2
OURS, PAPERS = ("solo", "consensus", "pooled"), ("no_comm", "comm")
KINDS = ("none", *NOISE_KINDS)
FAINT = "faint, on all"
SPREAD = 0.3


class Problem(NamedTuple):
    name: str
    settings: dict[str, Any]
    arms: int
    is_shared: bool  # whether pooled's assumption holds


def _problems(quick: bool) -> list[Problem]:
    arms = {env: rmab.prepare(env).job.settings()["arms"] for env in ENVS}
    problems = [Problem(NAMES[env], {"env": env}, arms[env], True) for env in ENVS]
    reversed_some = {"env": "synthetic", "reward_spread": SPREAD}
    problems.append(Problem(f"Synthetic, {SPREAD:.0%} reversed", reversed_some, arms["synthetic"], False))
    for group in own_models.SHARED, own_models.PER_ARM:
        for name in list(group)[: 1 if quick else None]:
            model = own_models.make(name)
            problems.append(Problem(name, {"env": model}, model.arms, group is own_models.SHARED))
    return sorted(problems, key=lambda problem: not problem.is_shared)


def _run(runs: Runs, problem: Problem, kind: str, methods: tuple[str, ...] = OURS) -> RmabResult:
    noise: dict[str, Any] = {"noisy_arms": round(0.8 * problem.arms), "noise_kind": kind}
    if kind == "none":
        noise = {"noisy_arms": 0, "upper_bound": methods == OURS}
    elif kind == FAINT:
        noise = {"noisy_arms": problem.arms, "noise_scale": 0.05}
    length = {"epochs": 60, "comm_start": 40} if runs.lab.quick else {"eval_period": 600}
    name = "-".join(
        [
            "errors",
            *"".join(c if c.isascii() and c.isalnum() else " " for c in f"{problem.name} {kind}").split(),
            methods[0],
        ]
    )
    seeds = runs.lab.seeds(SEEDS, QUICK_SEEDS)
    return runs.lab.run(rmab, name, seeds, methods=methods, **problem.settings, **noise, **length)


def _gain(result: RmabResult, method: str) -> Estimate:
    """The gain on `solo`, in percent of its return."""
    solo = result.returns("solo")
    return stats.ratio(100 * (result.returns(method) - solo), solo)


def _recovered(result: RmabResult, noiseless: RmabResult) -> str:
    solo, ceiling = result.returns("solo"), noiseless.returns("solo")
    if (ceiling - solo).mean() < 0.005 * ceiling.mean():
        return f"(gain {_gain(result, 'pooled').value:+.1f}%)"
    return f"{stats.ratio(100 * (result.returns('pooled') - solo), ceiling - solo):.0f}"


def _verdicts(result: RmabResult) -> str:
    judged, noisy = result["consensus.judged_noisy"], result["noisy"]
    shares = [judged[~noisy], judged[noisy], result["consensus.undecided"]]
    return " / ".join(
        f"{100 * part.mean():.{places}f}" if part.size else "-"
        for part, places in zip(shares, (1, 0, 0), strict=True)
    )


def _figure(runs: Runs, problems: list[Problem]) -> Table:
    from banditcomm.results import style

    figure, axes = style.panels(1, len(problems))
    rows = []
    for ax, problem in zip(axes, problems, strict=True):
        noiseless = _run(runs, problem, "none")
        for series, method in enumerate((*PAPERS, *OURS)):
            results = [_run(runs, problem, kind, PAPERS if method in PAPERS else OURS) for kind in KINDS]
            shortfalls = [estimate(noiseless["upper_bound"] - result.returns(method)) for result in results]
            style.points(ax, np.arange(len(KINDS)) + 0.14 * (series - 2), shortfalls, method, series)
            rows.append([noiseless.domain, method, *(f"{each:.1f}" for each in shortfalls)])
        ax.axhline(0, color="0.3", linewidth=0.9, label="bound on any policy")
        ax.set_xticks(range(len(KINDS)), KINDS)
        ax.invert_yaxis()
        style.finish(ax, noiseless.title, "Kind of reward error", "Shortfall from the bound")
    title = f"Mean of {len(noiseless.seeds)} seeds, 95% interval"
    figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=6, title=title)
    runs.lab.save(figure, "whisperer_errors.png")
    return Table(
        "Shortfall from the bound on any policy, under the preset paper", ["Domain", "Method", *KINDS], rows
    )


def errors(runs: Runs) -> list[Table]:
    problems, kinds = _problems(runs.lab.quick), (*KINDS, FAINT)
    results = {each.name: {kind: _run(runs, each, kind) for kind in kinds} for each in problems}

    def table(
        title: str, cell: Any, shown: list[Problem], columns: tuple[str, ...] = kinds, note: str = ""
    ) -> Table:
        rows = [[each.name, *(cell(results[each.name], kind) for kind in columns)] for each in shown]
        return Table(title, ["Problem (states × arms)", *columns], rows, note)

    shared, per_arm = ([each for each in problems if each.is_shared == holds] for holds in (True, False))
    worst = min(_gain(result, "consensus").value for row in results.values() for result in row.values())
    about = (
        f"{runs.lab.seeds(SEEDS, QUICK_SEEDS)} seeds, with 95% intervals. 80% of the arms are noisy, but "
        f"faint errors are rough, of sd 0.05, and on every arm. The lowest cell is {worst:+.2f}%."
    )
    return [
        table(
            "consensus's gain on solo, in % of the return",
            lambda row, kind: f"{_gain(row[kind], 'consensus'):+.1f}",
            problems,
            note=about,
        ),
        table(
            "consensus's verdicts, in %: clean arms called noisy / noisy arms found / arms undecided",
            lambda row, kind: _verdicts(row[kind]),
            problems,
        ),
        table(
            "Where its assumption holds: the % of solo's loss to the errors that pooled recovers",
            lambda row, kind: _recovered(row[kind], row["none"]),
            shared,
            NOISE_KINDS,
            "Where solo loses under 0.5% of the return, pooled's gain on solo is shown instead.",
        ),
        table(
            "Where its assumption is false: pooled's gain on solo, in % of the return",
            lambda row, kind: f"{_gain(row[kind], 'pooled'):+.1f}",
            per_arm,
        ),
        _figure(runs, problems[: len(ENVS)]),
    ]
