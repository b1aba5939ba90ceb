"""The guard, which gives an agent more nodes and finer cells when its network gets too sharp for them.

It never goes past the finest level, so an epoch's cost is bounded. The error that remains is recorded.
"""

import numpy as np

from banditcomm.compiled.jit import body, inline
from banditcomm.compiled.scalars import int64
from banditcomm.compiled.simd import LANES, load, store
from banditcomm.restless.kernels import nodes
from banditcomm.restless.kernels.distribution import predict
from banditcomm.restless.kernels.network import WEIGHTS
from banditcomm.restless.kernels.state import (
    ACTIVATIONS,
    CHOSEN,
    VALUES,
    WORK,
    Learned,
    Networks,
    Sums,
    worker,
)
from banditcomm.restless.kernels.sums import fetch_next, refresh

TOLERANCE = 5e-5  # on interpolated Q, as a share of the atoms' span
_ROUNDING = 1e-6  # nodes cannot remove float32's error, which is this share of Q's size


def period(rate: float) -> int:
    """Epochs between checks. Weights move in proportion to the learning rate."""
    return int(min(max(0.025 / rate, 10), 50))


@inline
def _q_error(nets: Networks, agent: int, level: int, q: np.ndarray) -> float:
    """How far the interpolated Q strays from the network's own, as a share of the atoms' span."""
    head, scratch, worst = nets.head, nets.scratch[worker(nets, agent)], 0.0
    exact, interpolated = scratch[VALUES], scratch[CHOSEN]
    for tile in range(level):
        probes = load(nodes.PROBES, nodes.start(level, tile))
        store(scratch[ACTIVATIONS], 0, probes)
        predict(nets.layers, head, nets.state[agent, WEIGHTS], scratch[ACTIVATIONS], exact)
        nodes.interpolate_pack(q, level, probes, head.actions, scratch[WORK], interpolated)
        for i in range(head.actions * LANES):
            worst = max(worst, abs(exact[i] - interpolated[i]) - _ROUNDING * abs(exact[i]))
    return worst / (head.spacing * (head.atoms - 1))


@body
def follow(nets: Networks, sums: Sums, learned: Learned, agent: int, checks: bool) -> None:
    """Run new weights at the agent's nodes. If `checks`, raise its level until the nodes can follow them."""
    fetch_next(sums, agent)
    while True:
        level, q = learned.levels[agent], learned.q[agent]
        refresh(nets, sums, agent, level, int64(WEIGHTS), q)
        if not checks or level == nodes.CELLS:
            return
        error = _q_error(nets, agent, level, q)
        if error <= TOLERANCE or level == nodes.FINEST:
            sums.errors[agent] = max(sums.errors[agent], error)
            return
        learned.levels[agent] += 1
