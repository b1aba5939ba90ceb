"""Slow, plain C51 in float64, and ways to look inside a team."""

import numpy as np
from scipy.special import log_softmax, softmax

from banditcomm.restless.defaults import resolve
from banditcomm.restless.kernels import network
from banditcomm.restless.models.domains import DOMAINS
from banditcomm.restless.scenario import draw_scenario
from banditcomm.restless.settings import RmabSettings
from banditcomm.restless.team import Team
from banditcomm.runner.job import Machine


def scenario(env="synthetic", seed=0, **settings):
    model = DOMAINS[env]() if isinstance(env, str) else env
    return draw_scenario(model, resolve(model, RmabSettings(**settings)), range(seed, seed + 1))


def team(env="synthetic", seed=0, **settings):
    return Team(scenario(env, seed, **settings), Machine())


def project(atoms, probabilities, returns):
    """Share each return between the two atoms around it (Bellemare, Dabney and Munos, Algorithm 1)."""
    position = (np.clip(returns, atoms[0], atoms[-1]) - atoms[0]) / (atoms[1] - atoms[0])
    low = np.minimum(position.astype(int), len(atoms) - 2)
    out, rows = np.zeros(probabilities.shape), np.arange(len(returns))[:, None]
    np.add.at(out, (rows, low), probabilities * (low + 1 - position))
    np.add.at(out, (rows, low + 1), probabilities * (position - low))
    return out


def activations(layers, theta, inputs):
    values, parts = [np.asarray(inputs, float).reshape(len(inputs), -1)], network.unpack(layers, theta)
    for k, (matrix, bias) in enumerate(parts):
        linear = values[-1] @ matrix + bias
        values.append(linear if k == len(parts) - 1 else np.tanh(linear))
    return values


def backpropagate(layers, theta, values, delta):
    gradient = np.zeros(len(theta))
    pairs = zip(network.unpack(layers, theta), network.unpack(layers, gradient), values[:-1], strict=True)
    for (matrix, _), (of_matrix, of_bias), below in reversed(list(pairs)):
        of_matrix[...], of_bias[...] = below.T @ delta, delta.sum(axis=0)
        delta = delta @ matrix.T * (1 - below**2)
    return gradient


class Loss:
    """One arm's loss on its buffer, as the team's last epoch saw it."""

    def __init__(self, team, arm):
        nets, settings, replay = team.learner.nets, team.settings, team.learned.replay
        stop = team.epoch * settings.steps
        samples = replay[np.arange(max(0, stop - settings.buffer), stop) % len(replay), arm]
        states, actions, rewards, nexts = samples.astype(float).T
        self.layers, self.shape = nets.layers, (len(states), nets.head.actions, nets.head.atoms)
        self.inputs, self.taken = states * nets.input_scale, (np.arange(len(states)), actions.astype(int))
        atoms = nets.head.lowest + nets.head.spacing * np.arange(nets.head.atoms)
        logits = activations(self.layers, nets.state[arm, network.TARGET], nexts * nets.input_scale)[-1]
        p = softmax(logits.reshape(self.shape), axis=2)
        rewards = rewards - team.learned.prices[0] * team.scenario.model.costs[self.taken[1]]
        greedy = p[self.taken[0], (p @ atoms).argmax(axis=1)]
        self.targets = project(atoms, greedy, rewards[:, None] + settings.discount * atoms)

    def value(self, theta):
        logits = activations(self.layers, theta, self.inputs)[-1].reshape(self.shape)[self.taken]
        return -(self.targets * log_softmax(logits, axis=1)).sum(axis=1).mean()

    def gradient(self, theta):
        values, delta = activations(self.layers, theta, self.inputs), np.zeros(self.shape)
        delta[self.taken] = softmax(values[-1].reshape(self.shape)[self.taken], axis=1) - self.targets
        return backpropagate(self.layers, theta, values, delta.reshape(len(delta), -1) / len(delta))


def step(team):
    """Train an epoch. Returns the weights before it, and the gradients that Adam's first moment took in."""
    before = team.learner.nets.state.astype(float)
    team.train(team.epoch + 1)
    moment = team.learner.nets.state[:, network.MOMENT_1]
    return before[:, network.WEIGHTS], (moment - np.float32(0.9) * before[:, network.MOMENT_1]) / 0.1


def gradient_errors(team, epoch):
    """Each arm's error at this epoch, relative to Adam's running gradient norm."""
    team.train(epoch)
    weights, used = step(team)
    exact = [Loss(team, arm).gradient(theta) for arm, theta in enumerate(weights)]
    running = team.learner.nets.state[:, network.MOMENT_2].sum(axis=1) / (1 - 0.999**team.epoch)
    return np.linalg.norm(used - exact, axis=1) / np.sqrt(running)


if __name__ == "__main__":  # the errors that docs/restless.md quotes
    for changes in (
        {},
        {"learning_rate": 1e-2},
        {"epochs": 5000},
        {"hidden": 128},
        {"buffer": 100},
        {"epochs": 5000, "learning_rate": 1e-2},
    ):
        for env in ("synthetic", "armman") if changes else ("synthetic", "armman", "sis"):
            arms = team(env, seed=11, arms=12, **changes)
            epochs = 3, 20, *(arms.settings.epochs // part - 1 for part in (6, 2, 1))
            errors = 100 * np.array([gradient_errors(arms, epoch) for epoch in epochs])
            print(f"{env}, {changes}: median {np.median(errors):.2g}%, worst {errors.max():.2g}%")
