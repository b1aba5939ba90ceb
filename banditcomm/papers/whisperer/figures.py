"""The Whisperer's Figures 1 and 2: a row per preset, and a column per domain."""

from itertools import product

from matplotlib.figure import Figure

from banditcomm.papers.whisperer.runs import ENVS, Runs
from banditcomm.results import style
from banditcomm.results.stats import estimate, iqm
from banditcomm.results.tables import Table

_DRAWN = ("comm", "no_comm", "no_noise", "fixed", "nearest")


def save_panels(runs: Runs, figure: Figure, name: str) -> None:
    """The panels share the first one's legend, as the others' would hide curves."""
    for ax in figure.axes[1:]:
        ax.legend().remove()
    runs.lab.save(figure, name)


def figure1(runs: Runs) -> list[Table]:
    figure, axes = style.panels(len(runs.presets), len(ENVS))
    rows = []
    for ax, (preset, env) in zip(axes, product(runs.presets, ENVS), strict=True):
        result, ours = runs.base(env, preset), runs.ours(env)
        ours.plot(ax, methods="consensus")
        ax.axhline(iqm(ours["upper_bound"]), color="0.4", linewidth=0.9, label="bound on any policy")
        result.plot(ax, methods=_DRAWN)
        finals = [*map(result.returns, _DRAWN), ours.returns("consensus")]
        rows.append([result.title, preset, *(f"{estimate(values, 'iqm'):.1f}" for values in finals)])
    save_panels(runs, figure, "whisperer_figure1.png")
    title = f"Figure 1: IQM of the final return over {runs.base_seeds} seeds, with 95% intervals"
    return [Table(title, ["Domain", "Preset", *_DRAWN, "consensus"], rows)]


def figure2(runs: Runs) -> list[Table]:
    figure, axes = style.panels(len(runs.presets), len(ENVS))
    rows = []
    for ax, (preset, env) in zip(axes, product(runs.presets, ENVS), strict=True):
        result = runs.channels(env, preset)
        result.plot_channels(ax)
        ends = [f"{shares[k]:.1f}" for shares in result.noise_free_shares() for k in (0, -1)]
        rows.append([result.title, preset, f"{100 * (1 - result['noisy'].mean()):.1f}", *ends])
    save_panels(runs, figure, "whisperer_figure2.png")
    header = [
        "Domain",
        "Preset",
        "Arms",
        "Senders, first",
        "Senders, last",
        "Receivers, first",
        "Receivers, last",
    ]
    title = (
        f"Figure 2: percent noise-free in the first and last rounds, {runs.base_seeds} seeds, 95% intervals"
    )
    return [Table(title, header, rows)]
