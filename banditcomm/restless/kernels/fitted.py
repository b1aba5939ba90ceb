"""Fitted Q iteration (Ernst, Geurts and Wehenkel 2005) for one arm, on every sample that it has seen.

A sweep sets Q(s, a) to the mean of reward + discount * max Q(s') over the samples from s under a. That mean
depends on the samples only through counts. For a continuous state, a local line through neighbouring cells
takes the mean's place (as in Ormoneit and Sen 2002), because one cell holds few samples.
"""

import math
from typing import NamedTuple

import numpy as np

from banditcomm.compiled.jit import body, inline
from banditcomm.restless.kernels.state import (
    ACTION,
    NEXT,
    REWARD,
    STATE,
    Hyperparameters,
    TrainingBatch,
    q_index,
)
from banditcomm.restless.kernels.world import cell_of

EARNED, VISITS = -2, -1  # the last two rows of an agent's sums. The others count each next cell
NEIGHBOURHOOD = 4.0  # a local line takes in at least this many times the root of an action's samples
OPTIMISM = 0.3  # in reward ranges
MOST_SWEEPS = 100  # in one fit


class Fit(NamedTuple):
    """Each row of `sums` and `scratch` has an entry for every action and cell, at action * cells + cell."""

    sums: np.ndarray  # (agents, cells + 2, actions * cells)
    scratch: np.ndarray  # (agents, 2, actions * cells)
    centres: np.ndarray  # (cells,)
    finite: bool
    optimism: float  # the bonus for a finite state's untried action


@inline
def _sum(values: np.ndarray) -> float:
    total = 0.0
    for value in values:
        total += value
    return total


@inline
def _add_episode(sums: np.ndarray, batch: TrainingBatch, steps: int) -> None:
    cells = len(sums) - 2
    for index in range(batch.stop - steps, batch.stop):
        sample = batch.replay[index % len(batch.replay), batch.agent]
        pair = int(sample[ACTION]) * cells + cell_of(batch.cells, sample[STATE])
        sums[cell_of(batch.cells, sample[NEXT]), pair] += 1
        sums[EARNED, pair] += sample[REWARD]
        sums[VISITS, pair] += 1


@inline
def _sum_targets(sums: np.ndarray, q: np.ndarray, batch: TrainingBatch, totals: np.ndarray) -> None:
    """For each action and cell, the sum over its samples of reward + discount * max Q(s')."""
    actions, earned = len(batch.costs), sums[EARNED]
    for pair in range(len(totals)):
        totals[pair] = earned[pair]
    for cell in range(len(sums) - 2):
        best, arrivals = -math.inf, sums[cell]
        for action in range(actions):
            best = max(best, q[q_index(cell, action, actions)])
        for pair in range(len(totals)):
            totals[pair] += batch.discount * best * arrivals[pair]


@inline
def _local_lines(
    totals: np.ndarray, visits: np.ndarray, x: np.ndarray, untried: float, means: np.ndarray
) -> None:
    """One action's mean target in each cell, from a least-squares line through the nearest cells' samples."""
    samples = _sum(visits)
    if samples < 1e-6:
        for cell in range(len(x)):
            means[cell] = untried
        return
    wanted = min(NEIGHBOURHOOD * math.sqrt(samples), 0.999 * samples)
    for cell in range(len(x)):
        left, right = cell, cell + 1
        n, sum_x, sum_xx, sum_y, sum_xy = visits[cell], 0.0, 0.0, totals[cell], 0.0
        while n < wanted and (left > 0 or right < len(x)):
            if right == len(x) or (left > 0 and x[cell] - x[left - 1] <= x[right] - x[cell]):
                other = left = left - 1
            else:
                other, right = right, right + 1
            distance = x[other] - x[cell]
            n, sum_y, sum_xy = n + visits[other], sum_y + totals[other], sum_xy + distance * totals[other]
            sum_x, sum_xx = sum_x + distance * visits[other], sum_xx + distance**2 * visits[other]
        # The ridge keeps a line from running far beyond its samples, which could make the sweeps diverge.
        slope = (sum_xy - sum_x * sum_y / n) / (abs(sum_xx - sum_x**2 / n) + 0.1 * sum_x**2 / n + 1e-9)
        means[cell] = (sum_y - slope * sum_x) / n


@inline
def _state_means(
    totals: np.ndarray, visits: np.ndarray, cells: int, optimism: float, means: np.ndarray
) -> None:
    """Replace the local lines in `means` by each finite state's own means, with the line as one more sample.

    States may have no order, so the lines are first shifted to the level of the state's own samples. That
    sample is optimistic, which leads arms to rewards that random actions would never reach.
    """
    for cell in range(cells):
        residual, seen = 0.0, 1e-9
        for pair in range(cell, len(totals), cells):
            residual, seen = residual + totals[pair] - visits[pair] * means[pair], seen + visits[pair]
        for pair in range(cell, len(totals), cells):
            means[pair] = (totals[pair] + means[pair] + residual / seen + optimism) / (visits[pair] + 1)


@inline
def _sweep(fit: Fit, q: np.ndarray, batch: TrainingBatch) -> None:
    sums, totals, means = fit.sums[batch.agent], fit.scratch[batch.agent, 0], fit.scratch[batch.agent, 1]
    cells, actions, visits = len(fit.centres), len(batch.costs), sums[VISITS]
    _sum_targets(sums, q, batch, totals)
    overall = _sum(totals) / max(_sum(visits), 1.0)
    for first in range(0, actions * cells, cells):
        stop = first + cells
        _local_lines(totals[first:stop], visits[first:stop], fit.centres, overall, means[first:stop])
    if fit.finite:
        _state_means(totals, visits, cells, fit.optimism, means)
    for action in range(actions):
        for cell in range(cells):
            q[q_index(cell, action, actions)] = (
                means[action * cells + cell] - batch.price * batch.costs[action]
            )


@body
def learn(fit: Fit, q: np.ndarray, hyper: Hyperparameters, batch: TrainingBatch) -> None:
    """Take in an episode. Sweep at the end of each target period, and in every epoch of the first."""
    _add_episode(fit.sums[batch.agent], batch, hyper.steps)
    if batch.epoch < hyper.target_period or (batch.epoch + 1) % hyper.target_period == 0:
        for _ in range(min(int(0.25 / (1 - batch.discount)) + 1, MOST_SWEEPS)):
            _sweep(fit, q, batch)
