"""A validated gossip simulation: its memory, its launches and its outputs."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from banditcomm.common.checks import InputError
from banditcomm.gosine import engine
from banditcomm.gosine.exchange import deal, exchange
from banditcomm.gosine.indices import Ucb
from banditcomm.gosine.own import own_index, uncached_rounds
from banditcomm.gosine.state import AGENT, ENTRY, EVIDENCE, NEVER, SLOT, Play, State, Talk
from banditcomm.gosine.stepping import TILE_LANES, new_tile
from banditcomm.runner.job import Arrays, Machine

CALL_FUEL = 2**22  # scores in one kernel call, a fraction of a second with the dearest index
GPU_FUEL = 2**33
FEW_ARMS = 24  # up to which a cheap index reads every held arm, with no shortlist
WIDEST_TILE = 1000
SHORT_RUN = 10**4  # steps of all agents
BATCH_BYTES = 2**24  # seeds run together, to fill a tile, only while they are this small


@dataclass(frozen=True)
class OwnFunction:
    """A user's index in a form that can travel to another process."""

    function: Any
    fingerprint: str


def strategy(index: Any, width: int, pooled: bool) -> tuple[float, bool]:
    """`Play.skip_below` and `Play.shortlist`. They decide the speed and the draws, but not their law.

    Stepping pays only for a cheap index and many agents, and only while a step, whose cost in a tile grows
    with the arms held, is cheaper than the jumps between two switches of arm.
    """
    cheap = isinstance(index, Ucb | OwnFunction)
    steps = cheap and not pooled and width <= WIDEST_TILE
    return (3.0 + 0.2 * width) / 250 if steps else math.inf, width > FEW_ARMS or not cheap


@dataclass(frozen=True)
class GossipJob:
    described: dict[str, Any]
    idle_settings: dict[str, str]
    index: Any
    play: Play
    talk: Talk  # under full interaction its one agent stands for them all
    width: int  # arms that an agent holds
    checkpoints: np.ndarray

    def settings(self) -> dict[str, Any]:
        return self.described

    def idle(self) -> dict[str, str]:
        return self.idle_settings

    def shared(self) -> Arrays:
        return {"checkpoints": self.checkpoints, "means": self.play.means}

    def output_bytes(self) -> int:
        agents, checkpoints = self.described["agents"], len(self.checkpoints)
        detail = agents * (9 * checkpoints + 16) if self.described["per_agent"] else 0
        return 12 * checkpoints + 8 * agents + 24 + detail

    def working_bytes(self) -> int:
        records = AGENT.itemsize + self.width * SLOT.itemsize + self._capacity * EVIDENCE.itemsize
        lane = records + 2 * len(self.checkpoints) * ENTRY.itemsize + 8
        tile = 16 * self.width * TILE_LANES if self._tiled else 0
        return self.talk.agents * lane + 8 * len(self.play.means) + tile + 16

    @property
    def grain(self) -> int:
        """The seeds that run together on the CPU: enough to fill a tile, or to share Python's overhead."""
        if not self._tiled and self.play.horizon * self.talk.agents > SHORT_RUN:
            return 1
        return max(1, min(TILE_LANES // self.talk.agents, BATCH_BYTES // self.working_bytes()))

    @property
    def _tiled(self) -> bool:
        cheap = isinstance(self.index, Ucb | OwnFunction)
        return cheap and self.play.batch == 1 and self.play.skip_below < math.inf

    @property
    def _capacity(self) -> int:
        """An agent starts with two guests, gains at most one a phase, and has no more than there are arms."""
        return min(len(self.talk.ends) + 1, len(self.play.means))

    def warm_up(self, machine: Machine) -> None:
        tiny = self.talk._replace(agents=1, ends=np.array([NEVER]))
        replace(self, play=self.play._replace(horizon=1), talk=tiny)._simulate(range(1), machine)

    def run(self, seeds: range, machine: Machine) -> Arrays:
        size = len(seeds) if machine.is_gpu else self.grain
        outputs: Arrays = {}
        for first in range(0, len(seeds), size):
            for name, values in self._outputs(*self._simulate(seeds[first : first + size], machine)).items():
                if not first:
                    outputs[name] = np.empty((len(seeds), *values.shape[1:]), values.dtype)
                outputs[name][first : first + size] = values
        return outputs

    def _allocate(self, seeds: range) -> State:
        lanes = len(seeds) * self.talk.agents
        return State(
            seeds=np.arange(seeds.start, seeds.stop),
            agents=np.zeros(lanes, AGENT),
            slots=np.zeros((lanes, self.width), SLOT),
            log=np.zeros((lanes, len(self.checkpoints)), ENTRY),
            archive=np.empty((self._capacity, lanes), EVIDENCE),
            queue=np.empty((len(seeds), self.talk.agents), np.int64),
            order=np.zeros((len(seeds), len(self.play.means)), np.int64),
            busy=np.ones(len(seeds), np.int64),
        )

    def _simulate(self, seeds: range, machine: Machine) -> tuple[np.ndarray, np.ndarray]:
        """The agents' final records, and their logs, each with axes (seeds, agents)."""
        index, own = self.index, isinstance(self.index, OwnFunction)
        if own:
            index = own_index(index.function, index.fingerprint, self.play.skip_below > 0)
        play, talk, state = machine.put((self.play, self.talk, self._allocate(seeds)))
        lanes = len(seeds) * self.talk.agents
        if machine.is_gpu:
            machine.launch(deal, len(seeds), play, talk, state)
        else:
            engine.deal_all(play, talk, state)
            tile = new_tile(state, play.horizon) if self._tiled else None
            rounds = uncached_rounds() if own else engine.run_rounds
        while machine.get(state.busy).any():
            machine.poll()
            if machine.is_gpu:
                machine.launch(engine.advance, lanes, index, play, state, min(GPU_FUEL // lanes, 2**17))
                machine.launch(exchange, len(seeds), play, talk, state)
            else:
                rounds(index, play, talk, state, tile, max(CALL_FUEL // lanes, 16 * self.width))
            if own:
                self._report_faults(machine.get(state.agents), seeds)
        shape = len(seeds), self.talk.agents
        return machine.get(state.agents).reshape(shape), machine.get(state.log).reshape(*shape, -1)

    def _report_faults(self, agents: np.ndarray, seeds: range) -> None:
        for lane in np.flatnonzero(agents["fault"])[:1].tolist():
            step, pulls, wins = (int(agents[field][lane]) for field in ("fault", "fault_pulls", "fault_wins"))
            place, who = divmod(lane, self.talk.agents)
            where = f"mean={wins / pulls:g}, pulls={pulls}, t={step} (seed {seeds[place]}, agent {who})"
            raise InputError("index", f"returned NaN at {where}")

    def _outputs(self, agents: np.ndarray, log: np.ndarray) -> Arrays:
        count = self.described["agents"]
        sharers = count // self.talk.agents
        regret = np.ascontiguousarray(log["regret"].transpose(0, 2, 1)) / sharers
        holds = log["holds"].transpose(0, 2, 1)
        first_held, kept_from = (
            np.where(agents[field] == NEVER, np.inf, agents[field]) for field in ("first_held", "kept_from")
        )
        messages = agents["phase"] + (self.described["horizon"] if sharers > 1 else 0)
        outputs = {
            "regret": regret.mean(axis=2),
            "holders": holds.sum(axis=2, dtype=np.int32) * sharers,
            "spread_time": first_held.max(axis=1),
            "settle_time": kept_from.max(axis=1),
            "messages": messages.sum(axis=1) * sharers,
        }
        by_agent = {"agent_final_regret": regret[:, -1]}
        if self.described["per_agent"]:
            by_agent |= {"agent_regret": regret, "agent_holds": holds}
            by_agent |= {"agent_first_held": first_held, "agent_messages": messages}
        return outputs | {name: values.repeat(sharers, axis=-1) for name, values in by_agent.items()}
