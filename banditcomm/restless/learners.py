"""The per-arm learners: what each allocates, and how it trains on the CPU or a GPU.

To add one, write its body under `kernels/`, subclass `Tables` and list it in `LEARNERS`.
"""

import numpy as np

from banditcomm.compiled import rng, simd
from banditcomm.compiled.simd import LANES, WIDEST
from banditcomm.restless import fast_gradient
from banditcomm.restless.kernels import epochs, fitted, network, nodes
from banditcomm.restless.kernels.distribution import Head, row_length
from banditcomm.restless.kernels.episodes import RolloutState
from banditcomm.restless.kernels.state import (
    SCRATCH_ROWS,
    Hyperparameters,
    Learned,
    Networks,
    Sums,
)
from banditcomm.restless.kernels.tally import LIST_ENTRIES
from banditcomm.restless.models.base import Model
from banditcomm.restless.q_functions import NetworkQ, TableQ, from_tiles, to_tiles
from banditcomm.restless.settings import RmabSettings
from banditcomm.runner.job import Arrays, Machine

# These keep a kernel's call well under a second, and Ctrl-C prompt.
_ARM_EPOCHS_PER_CALL, _WEIGHT_EPOCHS_PER_CALL = 5000, 10**7


class Tables:
    """Tabular Q-learning over the cells."""

    settings: tuple[str, ...] = "learning_rate", "buffer", "replays"  # those that this learner reads
    nets: Networks | None = None
    level = nodes.CELLS
    mixes_counts = False
    is_exact = False  # Q is right for the price at once, so the price can settle on Eq. 2's minimum

    def __init__(self, model: Model, settings: RmabSettings, seeds: range, machine: Machine) -> None:
        self.machine, self.grid, self.actions = machine, model.grid, len(model.costs)
        self.arms, self.agents = settings.arms, len(seeds) * settings.arms
        self.epochs_per_call = max(1, _ARM_EPOCHS_PER_CALL // self.arms)
        self.q_size = simd.padded(len(model.grid.centres)) * self.actions
        self.q_function: TableQ | NetworkQ = TableQ(self.grid, self.actions)

    @staticmethod
    def bytes_per_arm(model: Model, settings: RmabSettings) -> int:
        return 4 * simd.padded(len(model.grid.centres)) * len(model.costs)

    policy_bytes = bytes_per_arm

    def train(self, seeds: np.ndarray, rollout: RolloutState, hyper: Hyperparameters, span: range) -> None:
        """Train for the epochs of `span`. An empty span only takes in weights that were set from outside."""
        if not self.machine.is_gpu:
            return epochs.train_tables(seeds, rollout, hyper, span.start, span.stop)
        for epoch in span:
            self.machine.launch(epochs.act, len(seeds), seeds, rollout, None, hyper, epoch)
            self.machine.launch(epochs.learn_table, self.agents, seeds, rollout, hyper, epoch)

    def copy_from(self, other: "Tables", learned: Learned) -> None:
        """Copy whatever this learner keeps outside `learned`, which is the other's."""

    def outputs(self, learned: Learned) -> Arrays:
        """What a result keeps about how each agent was trained."""
        return {}

    def weights(self, learned: Learned) -> np.ndarray:
        """(agents, rows, size), on the host. The first row holds the parameters that `q_function` reads."""
        return from_tiles(self.machine.get(learned.q), self.actions).reshape(self.agents, 1, -1)

    def parameters(self, learned: Learned) -> np.ndarray:
        """A copy of what a `Mix` mixes: (agents, size)."""
        return self.weights(learned)[:, 0].copy()

    def set_parameters(self, learned: Learned, parameters: np.ndarray) -> None:
        tiles = to_tiles(parameters.reshape(self.agents, -1, self.actions))
        self.machine.copy(self.machine.put(tiles), learned.q)


class Fitted(Tables):
    """Fitted Q iteration on all of an arm's samples. Its parameters are its table and its sums."""

    settings = ()
    mixes_counts = True
    is_exact = True

    def __init__(self, model: Model, settings: RmabSettings, seeds: range, machine: Machine) -> None:
        super().__init__(model, settings, seeds, machine)
        cells, (low, high) = len(self.grid.centres), model.reward_range
        sums, scratch = (np.zeros((self.agents, rows, self.actions * cells)) for rows in (cells + 2, 2))
        self.fit = machine.put(
            fitted.Fit(sums, scratch, self.grid.centres, self.grid.finite, fitted.OPTIMISM * (high - low))
        )

    @staticmethod
    def bytes_per_arm(model: Model, settings: RmabSettings) -> int:
        cells = len(model.grid.centres)
        return Tables.bytes_per_arm(model, settings) + 8 * (cells + 4) * len(model.costs) * cells

    def train(self, seeds: np.ndarray, rollout: RolloutState, hyper: Hyperparameters, span: range) -> None:
        if not self.machine.is_gpu:
            return epochs.train_fitted(seeds, rollout, self.fit, hyper, span.start, span.stop)
        for epoch in span:
            self.machine.launch(epochs.act, len(seeds), seeds, rollout, None, hyper, epoch)
            self.machine.launch(epochs.learn_fitted, self.agents, rollout, self.fit, hyper, epoch)

    def copy_from(self, other: Tables, learned: Learned) -> None:
        assert isinstance(other, Fitted)
        self.machine.copy(other.fit.sums, self.fit.sums)

    def parameters(self, learned: Learned) -> np.ndarray:
        return np.hstack(
            [super().parameters(learned), self.machine.get(self.fit.sums).reshape(self.agents, -1)]
        )

    def set_parameters(self, learned: Learned, parameters: np.ndarray) -> None:
        super().set_parameters(learned, parameters[:, : self.q_size])
        sums = np.ascontiguousarray(parameters[:, self.q_size :]).reshape(self.fit.sums.shape)
        self.machine.copy(self.machine.put(sums), self.fit.sums)


def architecture(model: Model, settings: RmabSettings) -> tuple[np.ndarray, Head]:
    """The layer table, and atoms that span every discounted return up to the highest price."""
    price = settings.price_cap if settings.price is None else settings.price
    low, high = np.subtract(model.reward_range, (price * model.costs.max(), 0)) / (1 - settings.discount)
    head = Head(len(model.costs), settings.atoms, float(low), float(high - low) / (settings.atoms - 1))
    return network.layer_table([1, *[settings.hidden] * settings.layers, head.actions * head.atoms]), head


def _scratch_size(layers: np.ndarray, head: Head) -> int:
    """The most that any row of the scratch holds."""
    packs = max(row_length(head) + WIDEST, LIST_ENTRIES)
    return max(network.parameter_count(layers), network.activation_count(layers) + WIDEST, LANES * packs)


class C51(Tables):
    """A categorical Q network per arm."""

    settings = "learning_rate", "buffer", "hidden", "layers", "atoms", "gradient"
    nets: Networks

    def __init__(self, model: Model, settings: RmabSettings, seeds: range, machine: Machine) -> None:
        super().__init__(model, settings, seeds, machine)
        layers, head = architecture(model, settings)
        state = simd.zeros(self.agents, 4, network.parameter_count(layers))
        for seed, block in zip(seeds, np.split(state, len(seeds)), strict=True):
            network.initialise(layers, block[:, network.WEIGHTS], rng.generator(seed, epochs.NETWORKS))
        scratch = simd.zeros(self.agents if machine.is_gpu else 1, SCRATCH_ROWS, _scratch_size(layers, head))
        others_steps = np.zeros(self.agents, np.int64)
        self.nets = machine.put(Networks(layers, head, self.grid.input_scale, state, scratch, others_steps))
        self.q_function = NetworkQ(layers, head)
        self.sums: Sums | None = None
        self.level, self.epochs_per_call = nodes.DIRECT, 1
        if settings.gradient == "fast":
            self.sums = machine.put(
                fast_gradient.allocate(self.grid, layers, head, self.agents, len(scratch))
            )
            self.level = nodes.CELLS if self.grid.finite else 1
            self.q_size = len(self.sums.visits) * LANES * head.actions
            self.epochs_per_call = max(1, _WEIGHT_EPOCHS_PER_CALL // (self.arms * state.shape[2]))

    @staticmethod
    def bytes_per_arm(model: Model, settings: RmabSettings) -> int:
        layers, head = architecture(model, settings)
        sums = fast_gradient.bytes_per_agent(model.grid, layers, head) if settings.gradient == "fast" else 0
        return 4 * (4 * network.parameter_count(layers) + 3 * _scratch_size(layers, head)) + sums

    @staticmethod
    def policy_bytes(model: Model, settings: RmabSettings) -> int:
        return 4 * network.parameter_count(architecture(model, settings)[0])

    def train(self, seeds: np.ndarray, rollout: RolloutState, hyper: Hyperparameters, span: range) -> None:
        if not self.machine.is_gpu:
            return epochs.train_networks(seeds, rollout, self.nets, self.sums, hyper, span.start, span.stop)
        if not span:
            self.machine.launch(epochs.initialise, self.agents, rollout, self.nets, self.sums)
        for epoch in span:
            self.machine.launch(epochs.act, len(seeds), seeds, rollout, self.nets, hyper, epoch)
            self.machine.launch(
                epochs.learn_network, self.agents, rollout, self.nets, self.sums, hyper, epoch
            )

    def copy_from(self, other: Tables, learned: Learned) -> None:
        assert isinstance(other, C51)
        self.machine.copy(other.nets.state, self.nets.state)
        if self.sums is not None and other.sums is not None:
            fast_gradient.copy(self.machine, other.sums, self.sums, self.machine.get(learned.levels).max())

    def outputs(self, learned: Learned) -> Arrays:
        if self.sums is None or self.grid.finite:
            return {}
        counts = (LANES * self.machine.get(learned.levels)).astype(np.uint8)
        return {"nodes": counts, "q_error": self.machine.get(self.sums.errors).astype(np.float32)}

    def weights(self, learned: Learned) -> np.ndarray:
        return self.machine.get(self.nets.state)

    def set_parameters(self, learned: Learned, parameters: np.ndarray) -> None:
        state = self.machine.get(self.nets.state)
        state[:, network.WEIGHTS] = parameters
        if self.machine.is_gpu:
            self.machine.copy(self.machine.put(state), self.nets.state)


LEARNERS: dict[str, type[Tables]] = {"c51": C51, "tabular": Tables, "fitted": Fitted}
