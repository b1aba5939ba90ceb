"""`consensus`: arms share their reward tables, decide whom to trust, and plan on learned models.

It sees the samples in its replay ring and nothing else, and it explores as `no_comm` does, within the budget.
"""

from dataclasses import replace

import numpy as np

from banditcomm.planning.lagrangian import best_price
from banditcomm.restless.kernels.state import ACTION, NEXT, REWARD, STATE
from banditcomm.restless.methods.rules import Method
from banditcomm.restless.methods.smoothing import estimate_transitions
from banditcomm.restless.methods.trust import Tables, pool_rewards
from banditcomm.restless.models.truth import expected_rewards, spendable
from banditcomm.restless.scenario import Scenario
from banditcomm.restless.team import Team
from banditcomm.runner.job import Arrays, Machine

LONGEST_WAIT = 200  # epochs between plans. The first few come sooner.


def gatherers(scenario: Scenario, machine: Machine) -> Team:
    """A team that only acts, with a ring that holds every sample between two plans."""
    settings = replace(scenario.settings, buffer=LONGEST_WAIT * scenario.settings.steps)
    return Team(scenario._replace(settings=settings), machine, learns=False)


class Consensus(Method):
    def __init__(self, team: Team) -> None:
        super().__init__(team)
        self.model, self.read = team.scenario.model, 0
        self.stops = {5, 20, 70, *range(LONGEST_WAIT, self.settings.epochs, LONGEST_WAIT)}
        cells, actions = len(self.model.grid.centres), len(self.model.costs)
        self.moves = np.zeros((*team.shape, actions, cells, cells))
        self.earned, self.starts = np.zeros((2, *team.shape, cells))
        self.values = np.tile(self.model.grid.centres, (*team.shape, 1))  # until there is a plan
        self.judged_noisy = np.zeros(team.shape, bool)

    def _count_new_samples(self) -> None:
        replay, steps, grid = (
            self.team.machine.get(self.team.knowledge.replay),
            self.settings.steps,
            self.model.grid,
        )
        samples = replay.take(range(self.read, self.team.epoch * steps), axis=0, mode="wrap")
        self.read += len(samples)
        here, there = grid.cells(samples[..., STATE]), grid.cells(samples[..., NEXT])
        actions, cells = self.moves.shape[2:4]
        units = np.arange(replay.shape[1])
        for totals, where, weights in [
            (
                self.moves,
                ((units * actions + samples[..., ACTION].astype(int)) * cells + here) * cells + there,
                None,
            ),
            (self.earned, units * cells + there, samples[..., REWARD].ravel()),
            (self.starts, units * cells + here[::steps], None),
        ]:
            totals += np.bincount(where.ravel(), weights, totals.size).reshape(totals.shape)

    def _plan(self, seed: int) -> np.ndarray:
        grid, (low, high) = self.model.grid, self.model.reward_range
        arrivals = self.moves[seed].sum(axis=(1, 2))
        means = (self.earned[seed] - low * arrivals) / (np.maximum(arrivals, 1) * (high - low))
        rewards, self.judged_noisy[seed] = pool_rewards(Tables(means, arrivals > 0), grid)
        transitions = estimate_transitions(
            self.moves[seed], grid.centres * grid.input_scale, self.values[seed]
        )
        expected = expected_rewards(transitions, low + (high - low) * rewards, self.model.on_arrival)
        budget, start = spendable(self.model, self.settings), self.starts[seed] / self.team.epoch
        return best_price(transitions, expected, self.model.costs, budget, start, self.settings.discount).q

    def review(self) -> None:
        self._count_new_samples()
        q = np.array([self._plan(seed) for seed in range(self.team.shape[0])])
        self.values = q.max(axis=3)
        self.team.adopt(q)

    def outputs(self) -> Arrays:
        return {"judged_noisy": self.judged_noisy}
