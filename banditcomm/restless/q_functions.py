"""Q at any states from an arm's table or network, outside the kernels that train it."""

from typing import NamedTuple

import numpy as np

from banditcomm.compiled import simd
from banditcomm.compiled.simd import LANES
from banditcomm.restless.kernels import network
from banditcomm.restless.kernels.distribution import Head, q_at
from banditcomm.restless.models.grid import Grid


def from_tiles(tiled: np.ndarray, actions: int) -> np.ndarray:
    """Q as (agents, points, actions), from the kernels' layout of (tile, action, lane) for each agent."""
    by_lane = tiled.reshape(len(tiled), -1, actions, LANES).transpose(0, 1, 3, 2)
    return by_lane.reshape(len(tiled), -1, actions)


def to_tiles(q: np.ndarray) -> np.ndarray:
    agents, points, actions = q.shape
    whole = np.zeros((agents, simd.padded(points), actions), np.float32)
    whole[:, :points] = q
    return whole.reshape(agents, -1, LANES, actions).transpose(0, 1, 3, 2).reshape(agents, -1)


class TableQ(NamedTuple):
    grid: Grid
    actions: int

    def at(self, weights: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        """Q (arms, points, actions) at `inputs` (arms, points), which place the states in [0, 1]."""
        grid = self.grid
        cells = np.rint(inputs * grid.centres[-1]).astype(int) if grid.finite else grid.cells(inputs)
        return weights.reshape(len(weights), -1, self.actions)[np.arange(len(weights))[:, None], cells]


class NetworkQ(NamedTuple):
    layers: np.ndarray
    head: Head

    def at(self, weights: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        """As for `TableQ`. `weights` is (arms, rows, parameters), of which the first row is read."""
        arms, points = inputs.shape
        tiles = np.zeros((arms, simd.padded(points)), np.float32)
        tiles[:, :points] = inputs
        q = np.empty((arms, tiles.shape[1] // LANES, self.head.actions * LANES), np.float32)
        q_at(self.layers, self.head, weights, tiles, simd.empty(network.activation_count(self.layers)), q)
        return from_tiles(q, self.head.actions)[:, :points]
