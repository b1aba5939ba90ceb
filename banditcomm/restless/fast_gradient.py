"""The memory that C51's fast gradient works in. `kernels.sums` has the method."""

import numpy as np

from banditcomm.compiled import simd
from banditcomm.compiled.simd import LANES, WIDEST
from banditcomm.restless.kernels import network, nodes
from banditcomm.restless.kernels.distribution import Head, row_length
from banditcomm.restless.kernels.state import NextCells, Sums
from banditcomm.restless.kernels.tally import LIST_ENTRIES
from banditcomm.restless.models.grid import Grid
from banditcomm.runner.job import Machine

FINE_CELLS_LEVEL = 3  # from this level up, the cells of next states are also cut at every hundredth
_PER_TILE = "visits", "mass", "target_sums", "activations"


def _cut_finer(grid: Grid) -> Grid:
    middles = (np.arange(grid.slices) + 0.5) / grid.slices
    is_edge = (np.diff(grid.of_slice[:-1]) != 0) | (np.diff(np.floor(100 * middles)) != 0)
    cells = np.r_[0, np.cumsum(is_edge)]
    sizes = np.bincount(cells)
    centres = np.bincount(cells, middles) / sizes
    centres[[0, -1]] = 0, 1
    return grid._replace(of_slice=np.r_[cells, cells[-1]], centres=centres, widths=sizes / grid.slices)


def _next_cells(grid: Grid) -> NextCells:
    grids = [grid]
    if not grid.finite:
        grids = [grid] * FINE_CELLS_LEVEL + [_cut_finer(grid)] * (nodes.FINEST + 1 - FINE_CELLS_LEVEL)
    counts = np.array([len(each.centres) for each in grids])
    room = simd.padded(counts.max())
    centres = np.full((len(grids), room), grid.centres[-1], np.float32)
    edges = np.ones((len(grids), room + 1), np.float32)
    for level, (each, count) in enumerate(zip(grids, counts, strict=True)):
        centres[level, :count], edges[level, :count] = each.centres, np.cumsum(each.widths) - each.widths
    return NextCells(counts, np.array([each.of_slice for each in grids], np.int16), centres, edges)


def allocate(grid: Grid, layers: np.ndarray, head: Head, agents: int, workers: int) -> Sums:
    """Sums that are yet to be built. Tiles come first, so that the levels not reached take no real memory."""
    cells = _next_cells(grid)
    room, actions = cells.centres.shape[1], head.actions
    tiles = room // LANES if grid.finite else nodes.FINEST
    return Sums(
        visits=simd.empty(tiles, agents, room * actions * LANES),
        mass=simd.empty(tiles, agents, simd.padded(actions * LANES, WIDEST)),
        target_sums=simd.empty(tiles, agents, actions * simd.padded(head.atoms, WIDEST) * LANES),
        activations=simd.empty(tiles, agents, network.activation_count(layers)),
        targets=simd.empty(agents, actions * room * row_length(head)),
        levels=np.full(agents, nodes.DIRECT),
        errors=np.zeros(agents),
        cells=cells,
        lists=np.zeros((workers, 3, max(tiles * actions, LIST_ENTRIES)), np.int64),
    )


def bytes_per_agent(grid: Grid, layers: np.ndarray, head: Head) -> int:
    sums = allocate(grid, layers, head, agents=0, workers=0)
    per_tile = sum(getattr(sums, name).shape[2] for name in _PER_TILE)
    return 4 * (len(sums.visits) * per_tile + sums.targets.shape[1])


def copy(machine: Machine, source: Sums, target: Sums, level: int) -> None:
    """Copy the sums of agents that are at this level or below."""
    tiles = len(source.visits) if level == nodes.CELLS else level
    for name in _PER_TILE:
        machine.copy(getattr(source, name)[:tiles], getattr(target, name)[:tiles])
    for name in "targets", "levels", "errors":
        machine.copy(getattr(source, name), getattr(target, name))
