"""The per-arm learners: what each allocates, and how it trains on the CPU or a GPU.

To add one, write its body under `kernels/`, subclass `Tables` and list it in `LEARNERS`.
"""

from typing import Any

import numpy as np

from banditcomm.compiled import rng, simd
from banditcomm.compiled.simd import LANES
from banditcomm.restless.kernels import epochs, gradient, network, nodes
from banditcomm.restless.kernels.distribution import Head, Probes, q_at, q_at_all
from banditcomm.restless.kernels.episodes import Stage
from banditcomm.restless.kernels.state import Knowledge, Networks, Rules, Sums
from banditcomm.restless.models.base import Model
from banditcomm.restless.settings import Settings
from banditcomm.runner.job import Machine


def run_each(machine: Machine, body: Any, loop: Any, count: int, *arguments: Any) -> None:
    """Run `body` for each index below `count`: as GPU threads, or through `loop`, its CPU kernel."""
    if machine.is_gpu:
        machine.launch(body, count, *arguments)
    else:
        loop(*arguments)


def from_tiles(tiled: np.ndarray, actions: int) -> np.ndarray:
    """Q as (units, points, actions), from the kernels' layout of (tile, action, lane) for each unit."""
    return (
        tiled.reshape(len(tiled), -1, actions, LANES).transpose(0, 1, 3, 2).reshape(len(tiled), -1, actions)
    )


def to_tiles(q: np.ndarray) -> np.ndarray:
    units, points, actions = q.shape
    whole = np.pad(q.astype(np.float32), ((0, 0), (0, simd.padded(points) - points), (0, 0)))
    return whole.reshape(units, -1, LANES, actions).transpose(0, 1, 3, 2).reshape(units, -1)


class Tables:
    """Tabular Q-learning over the cells."""

    nets: Networks | None = None
    level = nodes.CELLS

    def __init__(self, model: Model, settings: Settings, seeds: range, machine: Machine) -> None:
        self.machine, self.grid, self.actions = machine, model.grid, len(model.costs)
        self.units = len(seeds) * settings.arms
        self.q_size = simd.padded(len(model.grid.centres)) * self.actions

    @staticmethod
    def bytes_per_arm(model: Model, settings: Settings) -> int:
        return 4 * simd.padded(len(model.grid.centres)) * len(model.costs)

    policy_bytes = bytes_per_arm

    def train(self, seeds: np.ndarray, stage: Stage, rules: Rules, span: range) -> None:
        if not self.machine.is_gpu:
            return epochs.train_tables(seeds, stage, rules, span.start, span.stop)
        for epoch in span:
            self.machine.launch(epochs.act, len(seeds), seeds, stage, None, rules, epoch)
            self.machine.launch(epochs.learn_table, self.units, seeds, stage, rules, epoch)

    def copy_from(self, other: "Tables", knowledge: Knowledge) -> None:
        """Copy whatever this learner keeps outside `knowledge`, which is the other's."""

    def parameters(self, knowledge: Knowledge) -> np.ndarray:
        """What a policy needs of each unit."""
        return from_tiles(self.machine.get(knowledge.q), self.actions).reshape(self.units, -1)

    def probe(self, knowledge: Knowledge) -> np.ndarray:
        """Q at eight evenly spaced states, as (units, actions, 8)."""
        cells = np.linspace(0, len(self.grid.centres) - 1, LANES).round().astype(int)
        return self.parameters(knowledge).reshape(self.units, -1, self.actions)[:, cells].transpose(0, 2, 1)


def architecture(model: Model, settings: Settings) -> tuple[np.ndarray, Head]:
    """The layer table, and atoms that span every discounted return up to the highest price."""
    price = settings.price_cap if settings.price is None else settings.price
    low, high = np.subtract(model.reward_range, (price * model.costs.max(), 0)) / (1 - settings.discount)
    head = Head(len(model.costs), settings.atoms, float(low), float(high - low) / (settings.atoms - 1))
    return network.layer_table([1, *[settings.hidden] * settings.layers, head.actions * head.atoms]), head


def _sizes(model: Model, settings: Settings) -> tuple[int, int, int, list[int]]:
    """The padded cells, the tiles, the parameters, and the size of each of a tile's sums."""
    layers, head = architecture(model, settings)
    cells = simd.padded(len(model.grid.centres))
    tiles = 0 if settings.gradient == "per_sample" else cells // LANES if model.grid.finite else nodes.TILES
    sums = [LANES * size for size in (head.actions * cells, head.actions, head.actions * head.atoms + LANES)]
    return cells, tiles, network.parameter_count(layers), [*sums, network.activation_count(layers)]


class C51(Tables):
    """A categorical Q network per arm."""

    nets: Networks

    def __init__(self, model: Model, settings: Settings, seeds: range, machine: Machine) -> None:
        super().__init__(model, settings, seeds, machine)
        layers, head = architecture(model, settings)
        cells, tiles, parameters, sums = _sizes(model, settings)
        self.level = nodes.DIRECT if not tiles else nodes.CELLS if self.grid.finite else 1
        self.q_size = max(tiles, 1) * LANES * head.actions
        state = simd.zeros(self.units, 4, parameters)
        for seed, block in zip(seeds, np.split(state, len(seeds)), strict=True):
            network.initialise(layers, block[:, network.WEIGHTS], rng.generator(seed, epochs.NETWORKS))
        centres = np.pad(self.grid.centres, (0, cells - len(self.grid.centres)), "edge").astype(np.float32)
        edges = np.pad(
            np.cumsum(self.grid.widths), (1, cells - len(self.grid.centres)), constant_values=(0, 1)
        ).astype(np.float32)
        targets = simd.empty(self.units, head.actions * cells * simd.padded(head.atoms) * bool(tiles) + LANES)
        scratch = simd.zeros(
            self.units if machine.is_gpu else 1,
            gradient.SLOTS,
            max(parameters, sums[-1], 2 * LANES * head.actions),
        )
        arrays = state, targets, scratch
        self.nets = machine.put(Networks(layers, head, centres, edges, self.grid.input_scale, *arrays))
        self.sums = machine.put(Sums(*(simd.empty(max(tiles, 1), self.units, size) for size in sums)))
        inputs = np.tile(np.linspace(0, 1, LANES, dtype=np.float32), (self.units, 1))
        self.probes = machine.put(make_probes(layers, head, inputs))

    @staticmethod
    def bytes_per_arm(model: Model, settings: Settings) -> int:
        cells, tiles, parameters, sums = _sizes(model, settings)
        targets = len(model.costs) * cells * settings.atoms
        return 4 * (4 * parameters + targets + tiles * sum(sums) + 3 * max(parameters, sums[-1]))

    @staticmethod
    def policy_bytes(model: Model, settings: Settings) -> int:
        return 4 * _sizes(model, settings)[2]

    def train(self, seeds: np.ndarray, stage: Stage, rules: Rules, span: range) -> None:
        if not self.machine.is_gpu:
            return epochs.train_networks(seeds, stage, self.nets, self.sums, rules, span.start, span.stop)
        if span.start == 0:
            self.machine.launch(epochs.wake, self.units, stage, self.nets, self.sums)
        for epoch in span:
            self.machine.launch(epochs.act, len(seeds), seeds, stage, self.nets, rules, epoch)
            self.machine.launch(epochs.learn_network, self.units, stage, self.nets, self.sums, rules, epoch)

    def copy_from(self, other: Tables, knowledge: Knowledge) -> None:
        assert isinstance(other, C51)
        for name in "state", "targets":
            self.machine.copy(getattr(other.nets, name), getattr(self.nets, name))
        level = int(self.machine.get(knowledge.levels).max())
        live = len(self.sums.visits) if level == nodes.CELLS else max(4 * level - 1, 1)
        for source, target in zip(other.sums, self.sums, strict=True):
            self.machine.copy(source[:live], target[:live])

    def parameters(self, knowledge: Knowledge) -> np.ndarray:
        return self.machine.get(self.nets.state)[:, network.WEIGHTS]

    def probe(self, knowledge: Knowledge) -> np.ndarray:
        arguments = self.nets.layers, self.nets.head, self.nets.state, self.probes
        run_each(self.machine, q_at, q_at_all, self.units, *arguments)
        return self.machine.get(self.probes.q).reshape(self.units, self.actions, LANES)


def make_probes(layers: np.ndarray, head: Head, inputs: np.ndarray) -> Probes:
    """Room to evaluate each unit's network at its row of `inputs`, which fills whole tiles."""
    q = simd.zeros(len(inputs), inputs.shape[1] // LANES, head.actions * LANES)
    return Probes(inputs, q, simd.zeros(len(inputs), network.activation_count(layers)))


LEARNERS: dict[str, type[Tables]] = {"c51": C51, "tabular": Tables}
