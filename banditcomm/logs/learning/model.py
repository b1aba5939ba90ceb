"""From a log's timeline to a model of every id."""

from functools import partial
from typing import NamedTuple

import numpy as np

from banditcomm.logs.learning import shrinkage
from banditcomm.logs.learning.features import Feature, carried_forward, check_features, design
from banditcomm.logs.learning.holdout import HeldOut, hold_out
from banditcomm.logs.learning.overlap import CallRates
from banditcomm.logs.learning.rewards import Paid, estimate_rewards, tally
from banditcomm.logs.learning.steps import Steps, find_steps, visit_arms_and_states
from banditcomm.logs.reading.columns import Labels
from banditcomm.logs.reading.rows import latest
from banditcomm.logs.threads import together
from banditcomm.logs.timeline.history import Timeline
from banditcomm.logs.timeline.meanings import Coding
from banditcomm.logs.timeline.present import Present


class Model(NamedTuple):
    """Its arms are the ids that have a state."""

    states: Coding
    actions: Coding
    steps: Steps
    features: list[Feature]
    design: shrinkage.Design
    population: shrinkage.Population
    calls: CallRates  # by state
    counts: np.ndarray  # (N, S, A, S)
    transitions: np.ndarray  # (N, S, A, S)
    paid: Paid | None  # what the reward column shows, if there is one
    rewards: np.ndarray  # (N, S, A)
    reward_variances: np.ndarray  # (S, A): of what an action adds to the reward of its own period
    last_states: np.ndarray  # (N,)
    beliefs: np.ndarray  # (N, S): the chances of the present state
    remains: np.ndarray  # (N,): the chance that the id has not left
    held_out: HeldOut | None

    def overlaps(self) -> np.ndarray:
        """(N, S): whether the log shows both acting and resting in the state, and with the arm's features."""
        seen = np.ones(len(self.counts), bool)
        for feature in self.features:
            seen &= feature.overlaps(feature.of_arms)
        return seen[:, None] & self.calls.overlap


def _feature(timeline: Timeline, steps: Steps, name: str) -> tuple[Feature, Labels]:
    """A feature, and its labels at every visit, where a blank is replaced by the id's earlier value."""
    arm, labels = timeline.rows.arm, timeline.rows.features[name]
    history = labels._replace(codes=carried_forward(arm, labels.codes)[timeline.visits])
    of_arms, of_steps = latest(arm, labels.codes)[timeline.arms], history.codes[steps.visit]
    blank = np.flatnonzero(of_steps < 0)
    of_steps[blank] = of_arms[steps.arm[blank]]
    return Feature(name, labels, of_arms, of_steps, steps.action > 0), history


def _rewards(
    timeline: Timeline, states: Coding, actions: Coding, shape: tuple[int, int, int]
) -> tuple[Paid | None, np.ndarray, np.ndarray]:
    if timeline.rows.rewards is None:
        return None, np.zeros(shape) + states.amounts[:, None], np.zeros(shape[1:])
    arm, state = visit_arms_and_states(timeline, states)
    taken = np.where(np.r_[arm[1:] == arm[:-1], False], actions.places[timeline.actions], -1)
    paid = tally(arm, state, taken, timeline.rows.rewards[timeline.visits], shape)
    return paid, *estimate_rewards(paid, states.amounts)


def _carry_forward(transitions: np.ndarray, states: np.ndarray, present: Present) -> np.ndarray:
    """Each arm's chances of its present state: its last one, moved on under the actions since."""
    beliefs, recent = np.eye(transitions.shape[1])[states], present.recent
    horizon = min(int(present.age.max()), 100)  # a state older than this has all but been forgotten
    for ago in range(horizon, 0, -1):
        action, then = np.zeros(len(states), np.int64), recent.period == -ago
        action[recent.arm[then]] = recent.action[then]
        arms = np.flatnonzero(present.age >= ago)
        beliefs[arms] = np.einsum("ns,nst->nt", beliefs[arms], transitions[arms, :, action[arms]])
    return beliefs


def learn(timeline: Timeline, states: Coding, actions: Coding, present: Present) -> Model:
    """Fit and test the population on a sample of the ids, then estimate every id."""
    steps, size = find_steps(timeline, states, actions), len(timeline.visits)
    (paid, rewards, reward_variances), counts, *read = together(
        size,
        partial(_rewards, timeline, states, actions, steps.shape[:3]),
        steps.counts,
        *(partial(_feature, timeline, steps, name) for name in timeline.rows.features),
    )
    features = [feature for feature, _ in read]
    histories = {feature.name: history for feature, history in read}
    check_features(features)
    regressors = design(features, [feature.of_arms for feature in features], len(counts))
    some = shrinkage.sample(np.flatnonzero(counts.any(axis=(1, 2, 3))), shrinkage.SAMPLE)

    def estimate_all() -> tuple[shrinkage.Population, np.ndarray]:
        population = shrinkage.fit(counts[some], regressors.take(some))
        return population, shrinkage.estimate(population, counts, regressors)

    (population, transitions), held_out = together(
        size, estimate_all, lambda: hold_out(steps.of(some), timeline.periods, histories)
    )
    last_states = states.places[timeline.rows.states.codes[timeline.last_rows]]
    totals = counts.sum(axis=0).sum(axis=-1).astype(np.int64)
    return Model(
        states=states,
        actions=actions,
        steps=steps,
        features=features,
        design=regressors,
        population=population,
        calls=CallRates(
            timeline.rows.headings["state"], states.names, totals[:, 0], totals[:, 1:].sum(axis=1)
        ),
        counts=counts,
        transitions=transitions,
        paid=paid,
        rewards=rewards,
        reward_variances=reward_variances,
        last_states=last_states,
        beliefs=_carry_forward(transitions, last_states, present),
        remains=present.remains,
        held_out=held_out,
    )
