"""The exact law of T for the replay learner, averaged over the noise.

Replay's greedy path leads to the visited trap with the largest discounted reward, beta^j r_j. Its choices
therefore depend only on the ranking of the visited traps. Rankings form a Markov chain that only grows, so
they are stored and solved in levels, by length.
"""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from banditcomm.theory.chains import Chain

STEPPED = 40  # episodes that are followed one at a time; later ones come from a contour integral
CONTOUR_POINTS = 32


class Level(NamedTuple):
    """All rankings of one length."""

    chance: np.ndarray  # that the noise ranks those traps in that order
    leave: np.ndarray  # the chance that an episode finds the goal or a new trap
    arrive: Any  # sparse [ranking, shorter ranking]: the chance that an episode adds the missing trap


def _rankings(forks: int) -> Iterator[np.ndarray]:
    """For each length, every ranking of that many traps (best first), in lexicographic order."""
    rankings, traps = np.zeros((1, 0), np.int8), np.arange(forks, dtype=np.int8)
    for _ in range(forks + 1):
        yield rankings
        rows, added = np.nonzero((rankings[:, :, None] != traps).all(axis=1))
        rankings = np.column_stack([rankings[rows], traps[added]])


def _codes(rankings: np.ndarray, forks: int) -> np.ndarray:
    """One integer per row, increasing in lexicographic order."""
    return rankings @ forks ** np.arange(rankings.shape[1] - 1, -1, -1)


def _ranking_chances(rankings: np.ndarray, forks: int, discount: float) -> np.ndarray:
    """The chance of each ranking, when trap j's value is uniform on (0, discount^j).

    A value lies below all those ranked above it, so its range ends at the lowest limit so far. Few
    sequences of limits exist. For each, the values are dealt in order into the bands between successive
    powers of the discount; c values that share a band are in the right order with chance 1/c!.
    """
    deepest = np.maximum.accumulate(rankings, axis=1)
    _, first, inverse = np.unique(_codes(deepest, forks), return_index=True, return_inverse=True)
    limits, length = deepest[first].T, rankings.shape[1]
    dealt = np.zeros((length + 1, len(first)))
    dealt[0] = 1
    for band in range(forks):
        width = discount**band * (1 - discount if band < forks - 1 else 1)
        inside = np.where(limits <= band, width / discount ** limits.astype(float), 0)
        for stop in range(length, 0, -1):
            for start in range(stop):
                dealt[stop] += dealt[start] * inside[start:stop].prod(axis=0) / math.factorial(stop - start)
    return dealt[length, inverse] * discount ** (deepest - rankings).sum(axis=1, dtype=float)


def _episode(rankings: np.ndarray, forks: int, epsilon: float) -> tuple[np.ndarray, np.ndarray]:
    """The chance that an episode enters each unvisited trap, and that it reaches the goal."""
    rows, deepest = np.arange(len(rankings))[:, None], np.maximum.accumulate(rankings, axis=1)
    visited, stops = np.zeros((2, len(rankings), forks), bool)
    visited[rows, rankings] = True
    stops[rows, deepest] = True  # the traps that outrank every deeper one
    tied = np.arange(forks) > rankings.max(axis=1, initial=-1, keepdims=True)
    reach = np.cumprod(np.where(tied, 0.5, np.where(stops, epsilon / 2, 1 - epsilon / 2)), axis=1)
    enter = np.where(tied, 0.5, epsilon / 2) * ~visited
    enter[:, 1:] *= reach[:, :-1]
    return enter, reach[:, -1]


def _arrivals(rankings: np.ndarray, shorter: np.ndarray, enter: np.ndarray) -> Any:
    (count, length), forks = rankings.shape, enter.shape[1]
    codes, parents = _codes(shorter, forks), np.empty(rankings.shape, np.int32)
    for place in range(length):
        parents[:, place] = np.searchsorted(codes, _codes(np.delete(rankings, place, axis=1), forks))
    entries = enter[parents, rankings].ravel(), parents.ravel(), length * np.arange(count + 1, dtype=np.int32)
    return sparse.csr_array(entries, shape=(count, len(shorter)))


class RankingChain:
    """The chain of rankings. Its mass is conditional on the noise, which `Level.chance` averages out."""

    def __init__(self, chain: Chain) -> None:
        self.levels: list[Level] = []
        shorter, entered = np.zeros((1, 0), np.int8), np.zeros((1, chain.forks))
        for rankings in _rankings(chain.forks):
            enter, goal = _episode(rankings, chain.forks, chain.epsilon)
            chance = _ranking_chances(rankings, chain.forks, chain.discount)
            self.levels.append(Level(chance, goal + enter.sum(axis=1), _arrivals(rankings, shorter, entered)))
            shorter, entered = rankings, enter

    def resolvent(self, gap: float = 0.0, offset: complex = 0.0) -> complex:
        """The sum over K >= 0 of M(K) / x^(K + 1) at x = 1 - gap + offset. At x = 1 this is E[T].

        x comes in two parts so that an offset far smaller than the gap is not rounded away.
        """
        mass = np.array([1 / (1 - gap + offset)])
        total = mass[0]
        for level in self.levels[1:]:
            mass = level.arrive @ mass / (level.leave - gap + offset)
            total += (level.chance * mass).sum()
        return total

    def misses(self) -> Iterator[float]:
        """M(0), M(1) and so on."""
        masses = [np.ones(1), *(np.zeros(len(level.leave)) for level in self.levels[1:])]
        while True:
            yield sum(float(level.chance @ mass) for level, mass in zip(self.levels, masses, strict=True))
            masses = [
                mass * (1 - level.leave) + level.arrive @ shorter
                for level, mass, shorter in zip(self.levels, masses, [masses[0], *masses], strict=False)
            ]

    @cached_property
    def _early_misses(self) -> np.ndarray:
        return np.fromiter(self.misses(), float, STEPPED + 1)

    def log_miss(self, episodes: float) -> float:
        """log M(K), in a time that does not grow with K.

        M(K) is the integral of x^K resolvent(x) / (2 pi i) around the chain's eigenvalues, which are
        all real. The contour is Talbot's, as tuned by Trefethen, Weideman and Schmelzer (2006). It is laid
        around the largest eigenvalue, whose power is factored out so that tiny results keep their digits.
        """
        if episodes <= STEPPED:
            return math.log(self._early_misses[int(episodes)])
        gap = min(float(level.leave.min()) for level in self.levels)
        slowest = math.log1p(-gap)
        angle = (np.arange(CONTOUR_POINTS // 2) + 0.5) * 2 * np.pi / CONTOUR_POINTS
        cotangent = 1 / np.tan(0.6407 * angle)
        z = CONTOUR_POINTS * (0.5017 * angle * cotangent - 0.6122 + 0.2645j * angle)
        slope = 0.5017 * (cotangent - 0.6407 * angle * (1 + cotangent**2)) + 0.2645j
        offset = np.exp(slowest) * np.expm1(z / episodes)
        values = np.array([self.resolvent(gap, point) for point in offset]) / episodes
        terms = np.exp(z) * slope * (1 - gap + offset) * values
        return episodes * slowest + math.log(2 * terms.imag.sum())
