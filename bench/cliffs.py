"""Move each numeric setting of each simulation to a tenth and to ten times its default, and find the cliffs.

A simulation states the work of one seed as a formula. Its expected cost is that work, at the price per unit
of work that the defaults pay. To add a simulation, write its formula and list it in `SIMULATIONS`.
"""

import argparse
import math
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import banditcomm
from banditcomm.common.checks import InputError
from banditcomm.common.settings import Declaration, Settings
from banditcomm.gosine.settings import GossipSettings
from banditcomm.restless.settings import RmabSettings
from banditcomm.results.tables import Table
from banditcomm.theory.settings import ChainSettings
from bench.rmab import work as rmab_work

CLIFF = 2.5
SECONDS = 0.1  # to spend on each timing


class Simulation(NamedTuple):
    run: Any
    declared: type[Settings]
    work: Callable[[Any], float]  # of one seed, from a result
    starts: list[dict[str, Any]]  # a setting is moved from each of these that it can act on
    seeds: int  # the fewest that run at full speed


def gossip_work(result: Any) -> float:
    """The arms that the agents hold, times the root of the horizon, as ever longer stretches are skipped."""
    settings = result.settings
    return (settings["arms"] + 2 * settings["agents"]) * math.sqrt(settings["horizon"])


def chain_work(result: Any) -> float:
    """A table to fill, and the episodes that a seed runs. Most of those end within a few steps."""
    settings = result.settings
    episodes = settings["episodes"] if settings["checkpoints"] else result["waited"].mean()
    return settings["n"] * (1 + settings["checkpoints"]) + 4 * (episodes + settings["sender_episodes"])


SIMULATIONS = {
    "rmab": Simulation(
        banditcomm.rmab,
        RmabSettings,
        lambda result: rmab_work(result.settings),
        [
            {"methods": "no_comm"},
            {"methods": "comm"},
            {"methods": "consensus"},
            {"methods": "no_comm", "learner": "tabular"},
            {"methods": "no_comm", "learner": "fitted"},
            {"methods": "nearest", "learner": "tabular", "env": "sis"},
        ],
        1,
    ),
    "gossip": Simulation(
        banditcomm.gossip,
        GossipSettings,
        gossip_work,
        [{}, {"graph": "regular", "degree": 4, "agents": 50, "algorithm": "async"}],
        16,
    ),
    "chain": Simulation(banditcomm.chain, ChainSettings, chain_work, [{}, {"checkpoints": 10}], 10_000),
}


def measure(simulation: Simulation, settings: dict[str, Any]) -> tuple[Any, float]:
    """A result, and the CPU seconds per seed. What a call costs with any number of seeds is left out."""

    def timed(seeds: int) -> tuple[Any, float]:
        started = time.process_time()
        result = simulation.run(seeds=seeds, threads=1, **settings)
        return result, time.process_time() - started

    result, once = timed(simulation.seeds)
    if once > 10 * SECONDS:  # this may have been compilation
        result, once = timed(simulation.seeds)
    if once > 10 * SECONDS:
        return result, once / simulation.seeds
    once = min(once, timed(simulation.seeds)[1])
    more = simulation.seeds * math.ceil(SECONDS / once)
    result, longer = timed(simulation.seeds + more)
    return result, (longer - once) / more


def is_allowed(simulation: Simulation, settings: dict[str, Any]) -> bool:
    try:
        return not simulation.run.prepare(**settings).idle
    except InputError:
        return False


def candidates(default: float, factor: float, declaration: Declaration) -> Iterator[float]:
    """The default times `factor`, kept within the declared range, and then values ever nearer the default."""
    limits = getattr(declaration.check, "keywords", {})
    far = min(max(default * factor, limits.get("low", 0)), limits.get("high", math.inf))
    for share in 1, 0.9, 0.5, 0.25, 0.1, 0.02:
        value = default * (far / default) ** share
        yield round(value) if declaration.parse is int else float(f"{value:.3g}")


def moves(
    simulation: Simulation, start: dict[str, Any], filled: dict[str, Any]
) -> Iterator[tuple[str, float]]:
    """Each numeric setting with each new value. A default of 0, or of none at all, has no multiples."""
    for name, (declared_default, declaration) in simulation.declared.declarations().items():
        default = start.get(name) or declared_default or filled.get(name)
        if type(default) in (int, float) and default:
            for factor in 0.1, 10:
                values = candidates(default, factor, declaration)
                value = next(
                    (each for each in values if is_allowed(simulation, start | {name: each})), default
                )
                if value != default:
                    yield name, value


def cliffs(simulation: Simulation, start: dict[str, Any]) -> Iterator[tuple[float, str, float]]:
    """Cost over expected cost, the change, and the seconds per seed."""
    result, seconds = measure(simulation, start)
    price = seconds / simulation.work(result)
    for name, value in moves(simulation, start, result.settings):
        moved, seconds = measure(simulation, start | {name: value})
        yield seconds / (price * simulation.work(moved)), f"{name} {value:g}", seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=SIMULATIONS, default=SIMULATIONS)
    parser.add_argument("--above", type=float, default=0, help="leave out the ratios below this")
    arguments = parser.parse_args()
    for name in arguments.only:
        for start in SIMULATIONS[name].starts:
            rows = [
                [change, f"{seconds:.3g}", f"{ratio:.2f}x", "CLIFF" if ratio > CLIFF else ""]
                for ratio, change, seconds in sorted(cliffs(SIMULATIONS[name], start), reverse=True)
                if ratio >= arguments.above
            ]
            title = ", ".join([name, *(f"{key} {value}" for key, value in start.items())])
            header = ["Change", "Seconds per seed", "Cost over expected", ""]
            print(Table(title, header, rows).markdown(), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
