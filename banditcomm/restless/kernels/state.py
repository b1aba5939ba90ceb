"""What the arms know. Nothing here holds a true reward, a true parameter or the noisy set."""

from typing import NamedTuple

import numpy as np

from banditcomm.compiled.jit import inline
from banditcomm.compiled.simd import LANES
from banditcomm.restless.kernels.distribution import Head
from banditcomm.restless.kernels.world import Cells

STATE, ACTION, REWARD, NEXT = range(4)  # the fields of a sample
OWN, SAMPLES, PLANS, OVERWRITTEN = range(4)  # what an agent does with its sender's Q; see Channels

# The rows of an agent's scratch space. Only GRADIENT outlives the call that fills it.
SCRATCH_ROWS = 8
GRADIENT, ACTIVATIONS, DELTAS, VALUES, SHARES, CHOSEN, PROJECTED, WORK = range(SCRATCH_ROWS)


class Hyperparameters(NamedTuple):
    arms: int
    steps: int  # per epoch
    capacity: int  # of the replay buffer
    discount: float
    rate: float
    replays: int  # the tabular learner's extra updates per epoch
    epsilon: float
    epsilon_decay: float
    target_period: int
    guard_period: int
    price_step: float  # 0 keeps the price fixed
    price_decay: float  # the step is divided by 1 + price_decay * epoch
    demand_discount: float  # weighs an episode's steps in the demand that the price answers
    price_cap: float


class Budget(NamedTuple):
    """Money is counted in whole multiples of `cost_unit`."""

    costs: np.ndarray  # (arms, actions)
    dearest: int
    allowance: int  # per step
    cost_unit: float


class Learned(NamedTuple):
    q: np.ndarray  # (agents, size) float32, at cells or nodes; see `q_index`
    levels: np.ndarray  # (agents,): see `nodes`
    prices: np.ndarray  # (seeds,): lambda
    replay: np.ndarray  # (slots, agents, 4): a ring, longer than the capacity by one round of samples


class SuppliedQ(NamedTuple):
    """Tables that a method has given the planner to use in place of the learned Q."""

    active: np.ndarray  # (seeds,)
    q: np.ndarray  # (agents, size), over cells; see `q_index`


class Channels(NamedTuple):
    """SAMPLES is Eq. 4. With PLANS the planner uses the sender's Q; OVERWRITTEN also stops learning."""

    modes: np.ndarray  # (agents,)
    senders: np.ndarray  # (agents, d): they take turns by epoch
    temperature: float  # of Eq. 4's softmax: the range of the rewards, which is 1 in the paper


class NextCells(NamedTuple):
    """The cells into which each level puts next states. Every array has levels on its first axis."""

    counts: np.ndarray
    of_slice: np.ndarray  # as in `Cells`
    centres: np.ndarray  # each cell's state, padded to whole tiles
    edges: np.ndarray  # where each of those cells starts, and the last one ends


class Sums(NamedTuple):
    """What the fast gradient keeps between epochs; see `sums`. The first four are (tiles, agents, size)."""

    visits: np.ndarray  # W, as (next cell, action, lane)
    mass: np.ndarray  # W summed over next cells, as (action, lane)
    target_sums: np.ndarray  # W times the projected targets, as (action, atom, lane), interleaved
    activations: np.ndarray  # the network's activations at the tile's states
    targets: np.ndarray  # M, as (agents, size) with layout (action, next cell, atom)
    levels: np.ndarray  # (agents,): the level that all this was built for, which the guard may have raised
    errors: np.ndarray  # (agents,): the largest error in Q that the guard has let pass
    cells: NextCells
    lists: np.ndarray  # (1 or agents, 3, size): scratch for `tally.Pending`


class Networks(NamedTuple):
    layers: np.ndarray
    head: Head
    input_scale: float  # maps a state into [0, 1]
    state: np.ndarray  # (agents, 4, parameters): see `network`
    scratch: np.ndarray  # (1 or agents, SCRATCH_ROWS, size)
    others_steps: np.ndarray  # (agents,): other methods' Adam steps on these moments; see `shared_optimizer`


class TrainingBatch(NamedTuple):
    """What one agent learns from in one epoch: samples `first` to before `stop`."""

    agent: int
    epoch: int
    first: int
    stop: int
    steps: int  # how many of them are new
    copies_target: bool  # whether the target network is copied first
    replay: np.ndarray
    cells: Cells
    costs: np.ndarray  # (actions,) in multiples of the cost unit
    price: float  # per cost unit
    discount: float


@inline
def q_index(point: int, action: int, actions: int) -> int:
    """Where Q at a cell or node is kept. The layout is (tile, action, lane)."""
    return ((point >> 3) * actions + action) * LANES + (point & 7)


@inline
def worker(nets: Networks, agent: int) -> int:
    """Which scratch space an agent uses. On the CPU they take turns, and share one."""
    return min(agent, len(nets.scratch) - 1)


@inline
def after(replay: np.ndarray, slot: int) -> int:
    return slot + 1 if slot + 1 < len(replay) else 0
