"""A generated log to try the planner on. It describes no real people."""

import csv
import datetime
import io

import numpy as np

from banditcomm.common import checks, files
from banditcomm.common.checks import InputError
from banditcomm.logs.output import targets


def next_states(
    transitions: np.ndarray, states: np.ndarray, actions: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """One step of every arm."""
    below = transitions[np.arange(len(states)), states, actions].cumsum(axis=-1)[:, :-1]
    return (below < rng.random((len(states), 1))).sum(axis=1)


def simulate(
    transitions: np.ndarray, weeks: int, share: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """States and actions (N, weeks) of arms (N, S, 2, S), each acted on at random with chance `share`."""
    arms, size = transitions.shape[:2]
    actions = (rng.random((arms, weeks)) < share).astype(np.int64)
    states = np.empty((arms, weeks), np.int64)
    states[:, 0] = rng.random(arms) * size
    for t in range(weeks - 1):
        states[:, t + 1] = next_states(transitions, states[:, t], actions[:, t], rng)
    return states, actions


def example_log(ids: int = 200, weeks: int = 30, seed: int = 0) -> str:
    """The CSV text of a made-up programme that calls a random 15% of its members each week.

    The state is 1 if a member listened that week. Calls help most those who own their phone, and the young.
    Some members join late, some weeks are missing, and some members may not be called.

    Args:
        ids: The number of members.
        weeks: The number of weeks.
        seed: The seed of the random numbers.
    """
    weeks = checks.integer("weeks", weeks, 2, 1000)
    ids = checks.integer("ids", ids, 1, 10**7 // weeks)
    rng = np.random.default_rng(checks.integer("seed", seed, 0, 2**63))
    age, owns, consents = (
        18 + (rng.random(ids) * 25).astype(int),
        rng.random(ids) < 0.5,
        rng.random(ids) < 0.95,
    )
    level = np.array([-1.3, 1.0]) + rng.normal(0, 0.7, (ids, 1)) + rng.normal(0, 0.5, (ids, 2))
    effect = 0.3 + 1.2 * owns - 0.04 * (age - 30) + rng.normal(0, 0.5, ids)
    listens = 1 / (1 + np.exp(-level[:, :, None] - effect[:, None, None] * np.arange(2)))
    states, actions = simulate(np.stack([1 - listens, listens], axis=-1), weeks, 0.15, rng)
    joins = np.where(rng.random(ids) < 0.2, rng.random(ids) * (weeks - 1), 0)
    logged = (np.arange(weeks) >= joins[:, None]) & (rng.random((ids, weeks)) < 0.98)
    logged[:, -1] = True
    dates = [datetime.date(2026, 1, 5) + datetime.timedelta(weeks=t) for t in range(weeks)]
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    writer.writerow(["id", "time", "state", "action", "age", "phone", "consent"])
    for i, t in np.argwhere(logged).tolist():
        about = [age[i], "own" if owns[i] else "shared", "yes" if consents[i] else "no"]
        writer.writerow(
            [f"{i + 1:03}", dates[t], states[i, t], actions[i, t] if t < weeks - 1 else "", *about]
        )
    return text.getvalue()


def save(name: str, path: str, text: str) -> None:
    """Write an example, unless the file holds anything else: it could be someone's real log."""
    target, content = files.writable_file(name, path), text.encode()
    with files.blame(name, f"read {target}"):
        size = target.stat().st_size if target.exists() else 0
        if size > 0 and (size != len(content) or target.read_bytes() != content):
            raise InputError(name, f"{target} already holds other data; remove it or choose another name")
    targets.write(name, target, content)
