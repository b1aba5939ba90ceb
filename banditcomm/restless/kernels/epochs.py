"""An epoch is `act` for each seed, then `learn` for each unit. A GPU launches these bodies directly."""

from typing import NamedTuple

import numpy as np

from banditcomm.compiled import rng
from banditcomm.compiled.jit import body, inline, kernel
from banditcomm.compiled.scalars import boolean, int64
from banditcomm.restless.kernels import c51, tabular
from banditcomm.restless.kernels.episodes import Episode, Stage, demand, play
from banditcomm.restless.kernels.state import OVERWRITTEN, Lesson, Networks, Rules, Sums

# The purposes of a seed's random streams.
DYNAMICS, NOISE, FEATURES, SPREAD, NETWORKS, TRAINING = range(100, 106)
REPLAY, EVALUATION, INFLUENCE, PATTERNS, CRITIC = range(106, 111)


class Trial(NamedTuple):
    """Greedy episodes that teach the arms nothing."""

    purpose: int
    epoch: int
    episodes: int
    steps: int
    discount: float
    on_arrival: bool


@inline
def act(seed: int, seeds: np.ndarray, stage: Stage, nets: Networks | None, rules: Rules, epoch: int) -> None:
    """Collect an episode. When the target networks are about to be copied, take a projected step on Eq. 2."""
    key, slot = (
        rng.child(rng.stream(seeds[seed], TRAINING), epoch),
        epoch * rules.steps % len(stage.knowledge.replay),
    )
    epsilon = rules.epsilon * rules.epsilon_decay ** float(epoch)
    episode = Episode(key, rules.steps, epsilon, epoch, slot, 1.0, boolean(True))
    play(stage, nets, seed, episode, stage.cells.observed)
    if rules.price_step > 0 and epoch % rules.target_period == 0:
        prices, allowance = stage.knowledge.prices, stage.budget.allowance
        excess = min((demand(stage, nets, seed, slot, rules.steps) - allowance) / max(allowance, 1), 1.0)
        prices[seed] = min(max(prices[seed] + rules.price_step * excess, 0.0), rules.price_cap)


@inline
def _lesson(unit: int, stage: Stage, rules: Rules, epoch: int) -> Lesson:
    stop, price = (epoch + 1) * rules.steps, stage.knowledge.prices[unit // rules.arms] * stage.budget.unit
    first, replay, costs = max(0, stop - rules.capacity), stage.knowledge.replay, stage.budget.units[0]
    return Lesson(int64(unit), epoch, first, stop, replay, stage.cells, costs, price, rules.discount)


@inline
def wake(unit: int, stage: Stage, nets: Networks, sums: Sums) -> None:
    c51.begin(nets, sums, unit, stage.knowledge.levels[unit], stage.knowledge.q[unit])


@inline
def learn_network(unit: int, stage: Stage, nets: Networks, sums: Sums, rules: Rules, epoch: int) -> None:
    if stage.channels.modes[unit] != OVERWRITTEN:
        c51.learn(nets, sums, stage.knowledge, rules, _lesson(unit, stage, rules, epoch))


@inline
def learn_table(unit: int, seeds: np.ndarray, stage: Stage, rules: Rules, epoch: int) -> None:
    if rules.rate > 0 and stage.channels.modes[unit] != OVERWRITTEN:
        key = rng.child(rng.stream(seeds[unit // rules.arms], REPLAY), epoch * rules.arms + unit % rules.arms)
        tabular.learn(stage.knowledge.q[unit], rules, _lesson(unit, stage, rules, epoch), key)


@body
def score(
    seed: int,
    seeds: np.ndarray,
    stage: Stage,
    nets: Networks | None,
    trial: Trial,
    lines: np.ndarray,
    out: np.ndarray,
) -> None:
    """Put the mean return under the rewards `lines`, and the most spent in any step, in out[seed]."""
    keys = rng.child(rng.stream(seeds[seed], trial.purpose), trial.epoch)
    out[seed, 0] = out[seed, 1] = 0.0
    for k in range(trial.episodes):
        episode = Episode(
            rng.child(keys, k),
            trial.steps,
            0.0,
            trial.epoch + k,
            int64(-1),
            trial.discount,
            trial.on_arrival,
        )
        earned, most = play(stage, nets, seed, episode, lines)
        out[seed, 0] += earned / trial.episodes
        out[seed, 1] = max(out[seed, 1], most * stage.budget.unit)


@kernel
def train_networks(
    seeds: np.ndarray, stage: Stage, nets: Networks, sums: Sums, rules: Rules, first: int, stop: int
) -> None:
    for unit in range(len(seeds) * rules.arms if first == 0 else 0):
        wake(unit, stage, nets, sums)
    for epoch in range(first, stop):
        for seed in range(len(seeds)):
            act(seed, seeds, stage, nets, rules, epoch)
        for unit in range(len(seeds) * rules.arms):
            learn_network(unit, stage, nets, sums, rules, epoch)


@kernel
def train_tables(seeds: np.ndarray, stage: Stage, rules: Rules, first: int, stop: int) -> None:
    for epoch in range(first, stop):
        for seed in range(len(seeds)):
            act(seed, seeds, stage, None, rules, epoch)
        for unit in range(len(seeds) * rules.arms):
            learn_table(unit, seeds, stage, rules, epoch)


@kernel
def score_all(
    seeds: np.ndarray, stage: Stage, nets: Networks | None, trial: Trial, lines: np.ndarray, out: np.ndarray
) -> None:
    for seed in range(len(seeds)):
        score(seed, seeds, stage, nets, trial, lines, out)
