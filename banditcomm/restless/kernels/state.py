"""What the arms know. Nothing here holds a true reward, a true parameter or the noisy set."""

from typing import NamedTuple

import numpy as np

from banditcomm.compiled.jit import inline
from banditcomm.compiled.simd import LANES
from banditcomm.restless.kernels.distribution import Head
from banditcomm.restless.kernels.world import Cells

STATE, ACTION, REWARD, NEXT = range(4)  # the fields of a sample
OWN, SAMPLES, PLANS, OVERWRITTEN = range(4)  # what a unit does with its sender's Q; see Channels


class Rules(NamedTuple):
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
    price_cap: float


class Budget(NamedTuple):
    units: np.ndarray  # (arms, actions): costs in whole units
    dearest: int
    allowance: int  # the budget in those units
    unit: float


class Knowledge(NamedTuple):
    q: np.ndarray  # (units, size) float32, at cells or nodes; see `q_index`
    levels: np.ndarray  # (units,): see `nodes`
    prices: np.ndarray  # (seeds,): lambda
    replay: np.ndarray  # (slots, units, 4): a ring, longer than the capacity by one round of samples


class Channels(NamedTuple):
    """SAMPLES is Eq. 4. With PLANS the planner uses the sender's Q; OVERWRITTEN also stops learning."""

    modes: np.ndarray  # (units,)
    senders: np.ndarray  # (units, d): units that take turns by epoch


class Sums(NamedTuple):
    """The buffer's sums at each tile of nodes or finite states. Every array is (tiles, units, size)."""

    visits: np.ndarray  # W, as (action, next cell, lane)
    mass: np.ndarray  # W summed over next cells, as (action, lane)
    aims: np.ndarray  # W times the projected targets, as (action, atom, lane)
    units: np.ndarray  # the network's activations there


class Networks(NamedTuple):
    layers: np.ndarray
    head: Head
    centres: np.ndarray  # each cell's state, padded to whole tiles
    edges: np.ndarray  # where each of those cells starts, and the last one ends
    input_scale: float  # maps a state into [0, 1]
    state: np.ndarray  # (units, 4, parameters): see `network`
    targets: np.ndarray  # M, as (units, size) with layout (action, cell, atom)
    scratch: np.ndarray  # (1 or units, slots, size)


class Lesson(NamedTuple):
    """What one arm learns from in one epoch: samples `first` to before `stop`."""

    unit: int
    epoch: int
    first: int
    stop: int
    replay: np.ndarray
    cells: Cells
    costs: np.ndarray  # (actions,) in whole units
    price: float  # per whole unit
    discount: float


@inline
def q_index(point: int, action: int, actions: int) -> int:
    """Where Q at a cell or node is kept. The layout is (tile, action, lane)."""
    return ((point >> 3) * actions + action) * LANES + (point & 7)


@inline
def after(replay: np.ndarray, slot: int) -> int:
    return slot + 1 if slot + 1 < len(replay) else 0
