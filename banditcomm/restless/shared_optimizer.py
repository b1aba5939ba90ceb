"""Five methods on one Adam state per arm, which is how we read the authors' code under recent PyTorch.

That code forks its methods with `load_state_dict`, which keeps the same tensors. So they share a step count
and a pair of moments, and each is pushed along by the others' gradients.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from banditcomm.restless.kernels.network import MOMENT_1, MOMENT_2
from banditcomm.restless.kernels.state import OVERWRITTEN
from banditcomm.restless.methods.registry import SHARING_OPTIMIZER, Choice
from banditcomm.restless.team import Team
from banditcomm.restless.training import Training

_MOMENTS = np.s_[:, MOMENT_1 : MOMENT_2 + 1]


class SharedAdam:
    """The state passes from team to team. An overwritten arm takes no step, and passes it on unchanged."""

    def __init__(self, trunk: Team) -> None:
        nets: Any = trunk.learner.nets
        self.moments, self.steps = nets.state[_MOMENTS], np.full(len(nets.state), trunk.epoch)

    def train_epoch(self, team: Team) -> None:
        nets: Any = team.learner.nets
        nets.state[_MOMENTS] = self.moments
        nets.others_steps[:] = self.steps - team.epoch
        team.train(team.epoch + 1)
        self.moments = nets.state[_MOMENTS]
        self.steps += team.rollout.channels.modes != OVERWRITTEN


def train_in_lockstep(trunk: Team, earlier: Sequence[np.ndarray]) -> dict[str, Training]:
    """Continue all five methods from `trunk`, which is left as it is. `earlier` holds its evaluations."""
    settings, adam, trainings = trunk.settings, SharedAdam(trunk), {}
    for name in SHARING_OPTIMIZER:
        team = Team(trunk.scenario, trunk.machine)
        team.copy_from(trunk)
        trainings[name] = Training(Choice.of(name, name, settings.preset), team, earlier)
    stops = {name: training.stops(settings.epochs) for name, training in trainings.items()}
    next_stop = {name: next(stops[name], None) for name in trainings}
    for epoch in range(trunk.epoch, settings.epochs + 1):
        for name, training in trainings.items():
            if training.team.epoch < epoch:
                adam.train_epoch(training.team)
            if epoch == next_stop[name]:
                next_stop[name] = next(stops[name], None)
    return trainings
