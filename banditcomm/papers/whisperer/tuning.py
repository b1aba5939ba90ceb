"""Does communication beat a tuned `no_comm`? Settings are chosen on some seeds, and compared on others."""

import math
from collections.abc import Collection
from itertools import product
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from banditcomm.papers.whisperer.claims import judged, sign
from banditcomm.papers.whisperer.figures import save_panels
from banditcomm.papers.whisperer.runs import ENVS, Runs
from banditcomm.restless.methods.registry import METHODS
from banditcomm.results import style
from banditcomm.results.stats import estimate, ratio
from banditcomm.results.tables import Table

TUNED = ("no_comm", "comm", "self")
RATES = (5e-4, 1e-3, 2e-3, 5e-3, 1e-2, 2e-2, 5e-2)
EPOCHS = (300, 600, 1200)
PAPER_EPOCHS = 600
CHOOSING_SEEDS, COMPARING_SEEDS = 12, 60
CHOOSING_OFFSET = 10**9  # from the first seed, which is past any count of comparing seeds
SEARCHES = {"Rate": (PAPER_EPOCHS,), "Rate and epochs": EPOCHS}
_ANSWERS = {"holds": "yes", "unclear": "not clearly", "reversed": "no, it loses"}


class Setting(NamedTuple):
    rate: float
    epochs: int


Returns = dict[Setting, np.ndarray]  # each seed's final return


class Study:
    """One domain under one preset. `sweeps` has each method's returns on the choosing seeds."""

    def __init__(self, runs: Runs, env: str, preset: str) -> None:
        self.runs, self.env, self.preset = runs, env, preset
        self.base = runs.base(env, preset)
        self.labels = [self.base.domain, preset]
        self.paper = Setting(self.base.settings["learning_rate"], PAPER_EPOCHS)
        self.rates = RATES[1:] if env == "sis" else RATES[:-1]  # the authors' rate is higher on SIS
        grid = [Setting(*each) for each in product(self.rates, EPOCHS)]
        self.sweeps = {method: self._train(method, grid, CHOOSING_SEEDS, CHOOSING_OFFSET) for method in TUNED}
        self.chosen = {"Nothing": dict.fromkeys(TUNED, self.paper)}
        for search, epochs in SEARCHES.items():
            self.chosen[search] = {method: best(self.sweeps[method], epochs) for method in TUNED}
        self._compared = {method: self._compare(method) for method in TUNED}

    def _train(self, method: str, settings: Collection[Setting], seeds: int, offset: int = 0) -> Returns:
        """A shorter run is the start of a longer one, so one run serves all the settings with one rate.

        The released `comm` is the exception, as it picks channels at random for the first half of any run.
        """
        runs, returns = self.runs, {}
        for rate, epochs in settings:
            longest = max(each.epochs for each in settings if each.rate == rate)
            length = epochs if (method, self.preset) == ("comm", "released") else longest
            changes = {"learning_rate": rate, "epochs": runs.length(length)}
            result = runs.alone(self.env, self.preset, method, changes, seeds, offset, math.gcd(*EPOCHS))
            returns[Setting(rate, epochs)] = result.returns(method, runs.length(epochs))
        return returns

    def _compare(self, method: str) -> Returns:
        untuned = self.base.returns(method)[: self.runs.count(COMPARING_SEEDS)]
        others = sorted({settings[method] for settings in self.chosen.values()} - {self.paper})
        return {self.paper: untuned} | self._train(method, others, COMPARING_SEEDS)

    def returns(self, method: str, search: str) -> np.ndarray:
        """On the comparing seeds, at the setting that this search chose for the method."""
        return self._compared[method][self.chosen[search][method]]

    def gain(self, search: str, method: str = "comm", over: str = "no_comm") -> np.ndarray:
        return self.returns(method, search) - self.returns(over, search)


def best(sweep: Returns, epochs: Collection[int]) -> Setting:
    return max((each for each in sweep if each.epochs in epochs), key=lambda each: sweep[each].mean())


def _verdicts(studies: list[Study], seeds: int) -> Table:
    rows = []
    for study, search in product(studies, SEARCHES):
        before, after = study.gain("Nothing"), study.gain(search)
        against_untuned = study.returns("no_comm", search) - study.returns("comm", "Nothing")
        gains = (f"{estimate(values):+.1f}" for values in (before, after))
        left, answer = f"{ratio(100 * after, before):.0f}", _ANSWERS[sign(estimate(after))]
        rows.append([*study.labels, search, *gains, left, answer, f"{estimate(against_untuned):+.1f}"])
    header = ["Untuned gain", "Tuned gain", "Left (%)", "Does it?", "Tuned no_comm - untuned comm"]
    title = f"Does communication beat a tuned no_comm? comm's paired gain in return, {seeds} seeds"
    note = "Both methods are tuned, each on its own. The answer is yes if the 95% interval is above 0."
    return Table(title, ["Domain", "Preset", "Tuned", *header], rows, note)


def _choices(studies: list[Study], seeds: int) -> Table:
    rows = []
    for study in studies:
        for search, settings in study.chosen.items():
            cells = [
                f"{rate:g}, {study.runs.length(epochs)}: {study.returns(method, search).mean():.1f}"
                for method, (rate, epochs) in settings.items()
            ]
            gains = study.gain(search, "self"), study.gain(search, "comm", "self")
            rows.append([*study.labels, search, *cells, *(judged(estimate(gain)) for gain in gains)])
    header = ["Domain", "Preset", "Tuned", *TUNED, "self - no_comm", "comm - self"]
    return Table(f"Each method's rate, epochs and mean return, {seeds} seeds", header, rows)


def _sweeps(studies: list[Study], seeds: int) -> Table:
    rows = []
    for study, method, epochs in product(studies, TUNED, EPOCHS):
        means = {rate: f"{study.sweeps[method][Setting(rate, epochs)].mean():.1f}" for rate in study.rates}
        cells = [means.get(rate, "") for rate in RATES]
        rows.append([*study.labels, method, str(study.runs.length(epochs)), *cells])
    header = ["Domain", "Preset", "Method", "Epochs", *(f"Rate {rate:g}" for rate in RATES)]
    return Table(f"The sweep behind those choices: mean returns on {seeds} other seeds", header, rows)


def _draw(ax: Axes, study: Study, seeds: int) -> None:
    """Seeds differ far more than methods do, so the bands leave out each seed's overall level."""
    levels = np.mean([returns for sweep in study.sweeps.values() for returns in sweep.values()], axis=0)
    levels, rates = levels - levels.mean(), study.rates
    for method, sweep in study.sweeps.items():
        series = list(METHODS).index(method)
        curve = [estimate(sweep[Setting(rate, PAPER_EPOCHS)] - levels) for rate in rates]
        style.band(ax, rates, curve, f"{method}, {study.runs.length(PAPER_EPOCHS)} epochs", series)
        longer = [sweep[Setting(rate, EPOCHS[-1])].mean() for rate in rates]
        label = f"{method}, {study.runs.length(EPOCHS[-1])} epochs"
        ax.plot(rates, longer, label=label, marker="o", markersize=3.5, linewidth=0.8, **style.look(series))
    ax.axvline(study.paper.rate, color="0.5", linewidth=3, alpha=0.4, label="the authors' rate")
    ax.set_xscale("log")
    ax.set_xticks(rates, [f"{rate:g}" for rate in rates])
    ax.minorticks_off()
    legend = f"Mean of {seeds} seeds, paired 95% bands"
    style.finish(ax, study.base.caption, "Learning rate", "True return over 10 steps", legend)


def tuning(runs: Runs) -> list[Table]:
    studies = [Study(runs, env, preset) for preset, env in product(runs.presets, ENVS)]
    choosing, comparing = runs.count(CHOOSING_SEEDS), runs.count(COMPARING_SEEDS)
    figure, axes = style.panels(len(runs.presets), len(ENVS))
    for ax, study in zip(axes, studies, strict=True):
        _draw(ax, study, choosing)
    save_panels(runs, figure, "whisperer_tuning.png")
    return [_verdicts(studies, comparing), _choices(studies, comparing), _sweeps(studies, choosing)]
