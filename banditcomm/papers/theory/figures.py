"""The theory figures and tables of `banditcomm reproduce`."""

import json
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from banditcomm.papers.lab import Lab
from banditcomm.papers.settings import VerifySettings
from banditcomm.papers.theory.cases import Cases
from banditcomm.papers.theory.claims import judge
from banditcomm.papers.theory.propositions import BATCH, DISCOUNT, ring, specialists
from banditcomm.results import style
from banditcomm.results.stats import Estimate
from banditcomm.results.tables import Table
from banditcomm.theory.coverage import concentratability, coverage
from banditcomm.theory.exact import NoExactSolution
from banditcomm.theory.results import ChainResult, WaitResult

REFERENCE: dict[str, Any] = {"color": "#777777", "linewidth": 1.1}  # a bound or claim from the paper
LENGTHS = np.arange(2, 25, 2)
LEARNERS = {
    5: ["local", "replay", "per_step", "noise_free", "l5_story", "l5_greedy", "l5_softmax"],
    6: ["local", "replay", "per_step", "l6_greedy", "l6_story", "l6_softmax"],
}


def _exact_means(cases: Cases, learner: str) -> dict[int, float]:
    means = {}
    for n in LENGTHS.tolist():
        try:
            means[n] = cases.exact(learner, n).expected_episodes
        except NoExactSolution:
            break
        if cases.lab.quick and learner == "replay" and n == 14:  # the last two sizes take seconds
            break
    return means


def _affordable_runs(
    cases: Cases, learner: str, exact: dict[int, float], most: float
) -> dict[int, ChainResult]:
    """Simulate longer and longer chains while the mean wait should stay under `most` episodes."""
    runs, predicted = {}, 0.0
    for n in LENGTHS.tolist():
        if exact.get(n, predicted) > most:
            break
        runs[n] = cases.chain(learner, n, int(1000 * most))
        predicted = 2 / cases.epsilon * runs[n]["waited"].mean()
    return runs


def _draw_means(ax: Axes, x: list, runs: list[WaitResult], series: int, label: str | None) -> None:
    """A censored run has no mean, and so no point."""
    known = {at: mean for at, run in zip(x, runs, strict=True) if (mean := run.mean())}
    style.points(ax, list(known), list(known.values()), label, series)


def _paper_bounds(ax: Axes, cases: Cases, lemma: int, local: dict[int, float]) -> None:
    u, q, claimed = (
        0.5 ** (LENGTHS / 2),
        (cases.epsilon / 2) ** (LENGTHS / 2),
        cases.epsilon ** -(LENGTHS + 1.0),
    )
    if lemma == 5:
        bounds = 1 + (1 - u) / (cases.epsilon * u), 1 + (1 - u) / q
        ax.fill_between(
            LENGTHS, *bounds, color="#777777", alpha=0.13, linewidth=0, label="paper: range of Eq. 26"
        )
        ax.plot(LENGTHS, claimed, label="paper: ε^-|S|", **REFERENCE)
    else:
        ax.plot(LENGTHS, 1 / q, color="#777777", alpha=0.25, linewidth=6, zorder=0, label="paper: Eq. 29")
        ax.plot(LENGTHS, claimed * list(local.values()), label="paper: ε^-|S| × local", **REFERENCE)


def _lemma_figures(cases: Cases) -> Table:
    names = list(dict.fromkeys(LEARNERS[5] + LEARNERS[6]))
    exact = {name: _exact_means(cases, name) for name in names}
    runs = {
        name: _affordable_runs(cases, name, exact[name], 3e4 if cases.lab.quick else 4e5) for name in names
    }
    for lemma, learners in LEARNERS.items():
        figure, (ax,) = style.panels(width=8, height=4.8)
        for series, name in enumerate(learners):
            _draw_means(ax, list(runs[name]), list(runs[name].values()), series, name)
            ax.plot(list(exact[name]), list(exact[name].values()), linewidth=1.3, **style.look(series))
        _paper_bounds(ax, cases, lemma, exact["local"])
        ax.set(yscale="log", xticks=LENGTHS, ylim=(0.5, 1e13))
        title = f"Lemma {lemma}: a sender that {'helps' if lemma == 5 else 'misleads'}"
        title += f" (ε = {cases.epsilon:g}, β = {cases.discount:g}, C = 2)"
        style.finish(ax, title, "Chain length n", "Expected episodes to the goal")
        legend = f"Lines: exact\nPoints: {cases.seeds:,} seeds, 95% intervals\nStory: 1,000 sender episodes"
        figure.legend(loc="outside right center", title=legend, fontsize=8, title_fontsize=8, frameon=False)
        cases.lab.save(figure, f"theory_lemma{lemma}.png")
    rows = [
        [
            name,
            str(n),
            f"{exact[name][n]:.6g}" if n in exact[name] else "-",
            runs[name][n].mean_text() if n in runs[name] else "-",
        ]
        for name in names
        for n in (4, 8, 12)
    ]
    title = f"Expected episodes to the goal, over {cases.seeds:,} seeds"
    return Table(title, ["Learner", "n", "Exact", "Simulated [95% interval]"], rows)


def _error_figure(cases: Cases) -> None:
    n, episodes = (6, 10**4) if cases.lab.quick else (8, 10**5)
    figure, axes = style.panels(1, 2)
    for series, name in enumerate(["local", "replay", "per_step", "l6_greedy", "l5_greedy"]):
        run = cases.chain(name, n, episodes, 500, checkpoints=12 if cases.lab.quick else 30)
        for ax, rewards in zip(axes, ("observed", "true"), strict=True):
            style.band(ax, run["checkpoints"], run.curve(f"error_{rewards}"), name, series)
            ax.set(xscale="log", ylim=(-0.5, 21))
    legend = f"Mean and 95% interval, {len(run.seeds):,} seeds"
    style.finish(axes[0], f"Against the observed rewards (n = {n})", "Episodes", "Largest |Q - Q*|")
    style.finish(axes[1], f"Against the true rewards (n = {n})", "Episodes", "Largest |Q - Q*|", legend)
    cases.lab.save(figure, "theory_q_error.png")


def _draw_level(ax: Axes, level: Estimate | None, label: str, series: int) -> None:
    if level:
        ax.axhline(level.value, label=label, linewidth=1.3, **style.look(series))
    if level and level.low is not None and level.high is not None:
        ax.axhspan(level.low, level.high, color=style.look(series)["color"], alpha=0.18, lw=0)


def _proposition2(cases: Cases, ax: Axes) -> Table:
    mdp, rates = (
        ring(2),
        [0.5, 0.1, 0.02, 0.005] if cases.lab.quick else [0.5, 0.25, 0.1, 0.05, 0.02, 0.005, 0.002],
    )
    policies = [specialists(4, 2, rate)[0] for rate in rates]
    found = [coverage(mdp[0], policy) for policy in policies]
    runs = [
        cases.samples(f"prop2-{rate}", None, mdp, p, limit=10**9)
        for rate, p in zip(rates, policies, strict=True)
    ]
    alone = cases.samples("prop2-alone", None, mdp)
    shares = [entry.mu_min for entry in found]
    _draw_means(ax, shares, list(runs), 0, "following a sender")
    _draw_level(ax, alone.mean(), "alone, ε-greedy", 1)
    ax.axvline(
        2 * (1 - DISCOUNT) ** 2 / policies[0].size, label="paper: Eq. 12 is met to the right", **REFERENCE
    )
    ax.set(xscale="log", yscale="log")
    legend = f"Mean and 95% interval, {cases.seeds:,} seeds"
    style.finish(ax, "Proposition 2", "The sender's μ_min", "Samples until Q is within 0.1", legend)
    rows = [
        [
            f"{entry.mu_min:.4g}",
            "met" if bounds.condition else "not met",
            f"{bounds.communicating / bounds.alone:.3g}",
            run.mean_text(),
        ]
        for entry, run in zip(found, runs, strict=True)
        for bounds in [entry.bounds_tv]
    ]
    header = ["Sender's mu_min", "Eq. 12", "Eq. 23 / Eq. 22", "Samples [95% interval]"]
    title = f"Proposition 2: samples until Q is within 0.1 of Q*, over {cases.seeds:,} seeds"
    return Table(title, header, [*rows, ["alone", "-", "-", alone.mean_text()]])


def _proposition4(cases: Cases, ax: Axes) -> Table:
    mdp, rates = ring(4), [0.25, 0.05, 0.01] if cases.lab.quick else [0.25, 0.1, 0.05, 0.02, 0.01, 0.005]
    runs: dict[str, list[WaitResult]] = {"dense": [], "redrawn": [], "fixed": []}
    rows = []
    for rate in rates:
        senders = specialists(4, 4, rate)
        for name, (policies, redraw) in zip(
            runs, [(senders, None), (senders, BATCH), (senders[0], None)], strict=True
        ):
            runs[name].append(
                cases.samples(f"prop4-{name}-{rate}", None, mdp, policies, redraw=redraw, limit=10**9)
            )
        coefficients = [f"{concentratability(mdp[0], policies):.4g}" for policies in (senders, senders[0])]
        rows.append([f"{rate:g}", *coefficients, *(found[-1].mean_text() for found in runs.values())])
    for series, (name, found) in enumerate(runs.items()):
        _draw_means(ax, rates, found, series, name)
    bound = [4 * run.restricted_mean().value for run in runs["dense"]]
    ax.plot(rates, bound, label="paper: d × dense", **REFERENCE)
    ax.set(xscale="log", yscale="log")
    legend = f"Mean and 95% interval, {cases.seeds:,} seeds"
    xlabel = "A sender's chance of each action but its own"
    style.finish(ax, "Proposition 4, with d = 4 senders", xlabel, "Samples until Q is within 0.1", legend)
    header = ["Rare action's chance", "Dense kappa", "Fixed kappa", "Dense samples", "Redrawn", "Fixed"]
    return Table(f"Proposition 4: d = 4 senders, with 95% intervals over {cases.seeds:,} seeds", header, rows)


def experiments(lab: Lab) -> list[Table]:
    """Draw the figures, write the verdicts as JSON, and return the tables."""
    verdicts = judge(lab, VerifySettings())
    lab.write("theory_claims.json", json.dumps(verdicts.as_json(), indent=1))
    chains, mdps = Cases(lab, lab.seeds(1000, 200)), Cases(lab, lab.seeds(400, 40))
    lemmas = _lemma_figures(chains)
    _error_figure(chains)
    figure, (left, right) = style.panels(1, 2)
    propositions = [_proposition2(mdps, left), _proposition4(mdps, right)]
    lab.save(figure, "theory_propositions.png")
    return [verdicts.table(), verdicts.findings(), lemmas, *propositions]
