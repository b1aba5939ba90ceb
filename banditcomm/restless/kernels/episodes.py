"""Acting: the planner, exploration, borrowed behaviour, and the episodes that they make."""

from typing import NamedTuple

import numpy as np

from banditcomm.compiled import rng
from banditcomm.compiled.jit import body, inline
from banditcomm.compiled.qlearning import softmax_action
from banditcomm.compiled.scalars import float32, int64, uint64
from banditcomm.compiled.simd import LANES, splat, store
from banditcomm.planning.allocation import Problem, Workspace, allocate
from banditcomm.restless.kernels import nodes
from banditcomm.restless.kernels import world as worlds
from banditcomm.restless.kernels.distribution import predict
from banditcomm.restless.kernels.gradient import ACTIVATIONS, VALUES, worker
from banditcomm.restless.kernels.network import WEIGHTS
from banditcomm.restless.kernels.state import (
    ACTION,
    NEXT,
    PLANS,
    REWARD,
    SAMPLES,
    STATE,
    Budget,
    Channels,
    Knowledge,
    Networks,
    after,
    q_index,
)
from banditcomm.restless.kernels.world import Cells, World, cell_of, reward

_MOVE, _TOSS, _EXPLORE, _BORROW = range(4)  # an episode's random streams


class Desk(NamedTuple):
    """The planner's scratch arrays, each with seeds on its first axis."""

    states: np.ndarray  # (seeds, arms)
    values: np.ndarray  # (seeds, arms, actions)
    actions: np.ndarray  # (seeds, arms)
    sources: np.ndarray  # (seeds, arms): the unit whose Q the planner reads for each arm
    knapsack: Workspace


class Stage(NamedTuple):
    """Everything that acting needs, apart from the networks."""

    world: World
    cells: Cells
    budget: Budget
    knowledge: Knowledge
    channels: Channels
    desk: Desk


class Episode(NamedTuple):
    key: rng.Key
    steps: int
    epsilon: float
    turn: int  # picks among a receiver's senders
    slot: int  # where in the replay ring the samples go, or -1
    discount: float  # of the returned total
    on_arrival: bool  # whether that total counts the states reached or the states left


@body
def _network_q(nets: Networks, unit: int, state: float, out: np.ndarray) -> None:
    scratch = nets.scratch[worker(nets, unit)]
    store(scratch[ACTIVATIONS], 0, splat(state * nets.input_scale))
    predict(nets.layers, nets.head, nets.state[unit, WEIGHTS], scratch[ACTIVATIONS], scratch[VALUES])
    for action in range(len(out)):
        out[action] = scratch[VALUES, action * LANES]


@inline
def _read_q(stage: Stage, nets: Networks | None, unit: int, state: float, out: np.ndarray) -> None:
    q = stage.knowledge.q[uint64(unit)]
    if nets is not None:
        level = stage.knowledge.levels[uint64(unit)]
        if level == 1:  # the usual level gets its own copy, without the loops over tiles
            return nodes.interpolate(q, int64(1), state, out)
        if level == nodes.DIRECT:
            return _network_q(nets, unit, state, out)
        if level != nodes.CELLS:
            return nodes.interpolate(q, level, state, out)
    cell = cell_of(stage.cells, state)
    for action in range(len(out)):
        out[action] = q[uint64(q_index(cell, action, len(out)))]


@inline
def _plan(stage: Stage, nets: Networks | None, seed: int) -> None:
    """The knapsack on Q. It enforces this step's budget itself, so this step's price is added back."""
    budget, desk, work = stage.budget, stage.desk, stage.desk.knapsack
    values, states, sources = desk.values[seed], desk.states[seed], desk.sources[seed]
    price = float32(stage.knowledge.prices[seed] * budget.unit)
    for arm in range(len(states)):
        _read_q(stage, nets, sources[arm], states[arm], values[arm])
    if price > 0:
        for action in range(values.shape[1]):
            charge = price * float32(budget.units[0, action])
            for arm in range(len(states)):
                values[arm, action] += charge
    mine = Workspace(work.picks[seed], work.nodes[seed], work.gains[seed], work.fronts[seed])
    allocate(Problem(values, budget.units, budget.dearest, budget.allowance), mine, desk.actions[seed])


@body
def explore(budget: Budget, key: rng.Key, order: np.ndarray, actions: np.ndarray) -> None:
    """Visit the arms in random order, and give each a uniform choice of the actions still affordable."""
    for arm in range(len(actions)):
        other = uint64(rng.below(key, 2 * arm, arm + 1))
        order[arm] = order[other]
        order[other] = arm
    left = budget.allowance
    for arm in order:
        costs, affordable = budget.units[uint64(arm)], 0
        for cost in costs:
            affordable += cost <= left
        skip, chosen = rng.below(key, 2 * arm + 1, affordable), 0
        for cost in costs:
            skip -= cost <= left
            chosen += skip >= 0
        actions[uint64(arm)] = chosen
        left -= costs[uint64(chosen)]


@inline
def _borrow(stage: Stage, nets: Networks | None, seed: int, turn: int, key: rng.Key) -> None:
    """Eq. 4: each receiver samples from the softmax of its sender's Q, outside the budget."""
    states, channels = stage.desk.states[seed], stage.channels
    for arm in range(len(states)):
        unit, row = uint64(seed * len(states) + arm), stage.desk.values[seed, arm]
        if channels.modes[unit] == SAMPLES:
            _read_q(stage, nets, channels.senders[unit, turn], states[arm], row)
            stage.desk.actions[seed, arm] = softmax_action(row, rng.uniform(key, arm))


@body
def play(
    stage: Stage, nets: Networks | None, seed: int, episode: Episode, lines: np.ndarray
) -> tuple[float, int]:
    """One episode of one seed. Returns its total of the rewards in `lines`, and the most spent in a step."""
    world, desk, replay, modes = stage.world, stage.desk, stage.knowledge.replay, stage.channels.modes
    states, actions, arms = desk.states[seed], desk.actions[seed], desk.states.shape[1]
    moves, turn, borrowers = rng.child(episode.key, _MOVE), episode.turn % stage.channels.senders.shape[1], 0
    for arm in range(arms):
        unit = seed * arms + arm
        states[arm] = worlds.start(world, unit, moves, arm)
        desk.sources[seed, arm] = stage.channels.senders[unit, turn] if modes[unit] >= PLANS else unit
        borrowers += modes[unit] == SAMPLES
    earned, weight, most, slot = 0.0, 1.0, 0, episode.slot
    for t in range(episode.steps):
        if rng.uniform(rng.child(episode.key, _TOSS), t) < episode.epsilon:
            explore(
                stage.budget,
                rng.child(rng.child(episode.key, _EXPLORE), t),
                desk.knapsack.picks[seed, 0],
                actions,
            )
        elif borrowers < arms:
            _plan(stage, nets, seed)
        if borrowers:
            _borrow(stage, nets, seed, turn, rng.child(rng.child(episode.key, _BORROW), t))
        for arm in range(arms if world.kind == worlds.FINITE else 0):
            worlds.anticipate(world, seed * arms + arm, states[arm], actions[arm])
        spent = 0
        for arm in range(arms):
            unit, state, action = seed * arms + arm, states[arm], actions[arm]
            states[arm] = moved = worlds.step(world, unit, state, action, moves, (2 * t + 1) * arms + 2 * arm)
            paying = moved if episode.on_arrival else state
            paid = reward(lines, unit, cell_of(stage.cells, paying), paying)
            earned += weight * paid
            spent += stage.budget.units[arm, uint64(action)]
            if slot >= 0:
                sample = replay[uint64(slot), uint64(unit)]
                sample[STATE], sample[ACTION], sample[REWARD], sample[NEXT] = state, action, paid, moved
        weight, most = weight * episode.discount, max(most, spent)
        slot = after(replay, slot) if slot >= 0 else slot
    return earned, most


@body
def demand(stage: Stage, nets: Networks | None, seed: int, slot: int, steps: int) -> float:
    """What the arms' unconstrained greedy actions would cost per step, on the states of a stored episode."""
    desk, replay, cost = stage.desk, stage.knowledge.replay, 0
    arms, row = desk.states.shape[1], desk.values[seed, 0]
    for _ in range(steps):
        for arm in range(arms):
            _read_q(stage, nets, desk.sources[seed, arm], replay[slot, seed * arms + arm, STATE], row)
            best = 0
            for action in range(1, len(row)):
                best = action if row[action] > row[best] else best
            cost += stage.budget.units[arm, best]
        slot = after(replay, slot)
    return cost / steps
