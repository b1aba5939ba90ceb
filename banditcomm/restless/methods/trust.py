"""Whom to trust: from each arm's table of observed rewards, an estimate of every arm's true rewards.

An arm is trusted if its table is smooth, or if another arm's matches it too closely for chance. Trusted
arms that match form a group. Every other arm is taken to be a noisy view of one group's rewards, or of a
smooth reward of its own, and the evidence in its table weighs these. Rewards are scaled to [0, 1].
"""

from typing import NamedTuple

import numpy as np

ROUGHNESS = 0.03  # the most that a smooth table's entries lie, on average, off their neighbours' line
SMOOTH_CELLS = 6  # entries needed to call a table smooth
REFERENCES, GROUPS = 512, 32  # limits that keep the work linear in the arms
_USUAL_SLOPE = 0.5  # of observed against true rewards, until the tables say otherwise
_OWN_PRIOR = np.array([0.1, 0.25, 0.1, 0.05])  # spreads of an unshared reward's Legendre coefficients


class Tables(NamedTuple):
    rewards: np.ndarray  # (arms, cells), and 0 where unseen
    seen: np.ndarray

    def of(self, arms: np.ndarray) -> "Tables":
        return Tables(self.rewards[arms], self.seen[arms])


def _between_neighbours(tables: Tables, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's reward as its nearest seen neighbours predict it, and whether it has one on both sides."""
    cells = np.arange(len(x))
    left = np.maximum.accumulate(np.where(tables.seen, cells, -1), axis=1)[:, :-1]
    right = np.minimum.accumulate(np.where(tables.seen, cells, len(x))[:, ::-1], axis=1)[:, -2::-1]
    left, right = np.c_[np.full(len(left), -1), left], np.c_[right, np.full(len(left), len(x))]
    inner = (left >= 0) & (right < len(x))
    left, right = np.mod([np.where(left < 0, right, left), np.where(right == len(x), left, right)], len(x))
    share = inner * (x - x[left]) / np.where(inner, x[right] - x[left], 1)
    low, high = (np.take_along_axis(tables.rewards, side, axis=1) for side in (left, right))
    return low + share * (high - low), inner


def _filled(tables: Tables, x: np.ndarray) -> np.ndarray:
    return np.where(tables.seen, tables.rewards, _between_neighbours(tables, x)[0])


def _matches(tables: Tables, references: np.ndarray, tolerance: float) -> np.ndarray:
    """(arms, references): whether two different arms' tables agree too closely for chance."""
    y, seen = tables.rewards, tables.seen.astype(float)
    inside = seen * (y > tolerance) * (y < 1 - tolerance)

    def paired(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
        return np.einsum("nc,mc->nm", ours, theirs[references])

    shared = paired(seen, seen)
    distance = paired(y * y, seen) + paired(seen, y * y) - 2 * paired(y, y)
    # Clipped noise often meets at the ends of the range, so agreement there says little.
    surprise = shared + paired(inside, inside) * (-np.log(tolerance) - 1)
    different = np.arange(len(y))[:, None] != references
    return (distance <= shared * tolerance**2) & (surprise > 2 * np.log(len(y)) + 3) & different


def _own_fit(tables: Tables, x: np.ndarray, variance: float) -> tuple[np.ndarray, np.ndarray]:
    """Bayesian regression on a few polynomials: each arm's fitted table, and its log evidence."""
    basis = np.polynomial.legendre.legvander(2 * x - 1, len(_OWN_PRIOR) - 1) * _OWN_PRIOR
    level = tables.rewards[tables.seen].mean()
    centred = tables.seen * (tables.rewards - level)
    precision = np.eye(len(_OWN_PRIOR)) + np.einsum("nc,cj,ck->njk", tables.seen / variance, basis, basis)
    pull = centred @ basis / variance
    weights = np.linalg.solve(precision, pull[..., None])[..., 0]
    misfit = (centred**2).sum(axis=1) / variance - (weights * pull).sum(axis=1)
    return level + weights @ basis.T, -0.5 * (misfit + np.linalg.slogdet(precision)[1])


def _explain(tables: Tables, groups: np.ndarray, x: np.ndarray, variance: float) -> np.ndarray:
    """The untrusted arms' rewards. `groups` (arms or 1, groups, cells) holds the tables they may follow.

    Clipped noise flattens and shifts a reward, so EM fits observed = offset + slope * true + error,
    along with how common each group is. If the tables neither follow the groups nor show smooth
    trends, their roughness may be real, and the arms keep them.
    """
    y, seen = tables.rewards[:, None], tables.seen[:, None]
    own, own_evidence = _own_fit(tables, x, variance)
    terms = np.ones_like(groups), groups, groups**2, y, y * groups, y**2
    moments = n, g, gg, ys, yg, yy = np.array(
        [(seen * term).sum(axis=2) for term in np.broadcast_arrays(*terms)]
    )
    slope, offset = _USUAL_SLOPE, tables.rewards[tables.seen].mean() - _USUAL_SLOPE * groups.mean()
    common = np.ones(groups.shape[1] + 1)
    for _ in range(10):
        misfit = yy - 2 * (offset * ys + slope * yg) + offset**2 * n + 2 * offset * slope * g + slope**2 * gg
        evidence = np.c_[-0.5 * misfit / variance, own_evidence] + np.log(common)
        belief = np.exp(evidence - evidence.max(axis=1, keepdims=True))
        belief /= belief.sum(axis=1, keepdims=True)
        common = belief.sum(axis=0) + 0.5
        count, sum_g, sum_gg, sum_y, sum_yg, _ = (moments * belief[:, :-1]).sum(axis=(1, 2)) + 1e-12
        spread = max(sum_gg - sum_g**2 / count, 1e-12)
        fitted = (sum_yg - sum_g * sum_y / count) / spread
        slope = float(np.clip(fitted, 0.1, 1))
        offset = (sum_y - slope * sum_g) / count
    if fitted < 2 * (variance / spread) ** 0.5:  # they follow no group
        flat_evidence = -0.5 * tables.seen.sum() * tables.rewards[tables.seen].var() / variance
        if own_evidence.sum() < flat_evidence:
            return _filled(tables, x)
        return np.clip(own.mean() + (own - own.mean()) / _USUAL_SLOPE, 0, 1)
    return (belief[:, :-1, None] * groups).sum(axis=1) + belief[:, -1:] * np.clip(
        (own - offset) / slope, 0, 1
    )


def pool_rewards(tables: Tables, x: np.ndarray, finite: bool) -> tuple[np.ndarray, np.ndarray]:
    """Each arm's estimated true rewards (arms, cells), and whether it was judged noisy.

    `x` places the cells in [0, 1].
    """
    predicted, inner = _between_neighbours(tables, x)
    inner &= tables.seen
    residuals, checked = inner * (tables.rewards - predicted), inner.sum(axis=1)
    smooth = (checked >= SMOOTH_CELLS) & (np.abs(residuals).sum(axis=1) < ROUGHNESS * checked)
    references = np.argsort(~smooth, kind="stable")[:REFERENCES]
    matches = _matches(tables, references, 1e-5 if finite else 0.015)
    trusted, arms = smooth | matches.any(axis=1), np.arange(len(smooth))
    rewards = _filled(tables, x)
    if trusted.any():
        first_match = np.where(matches.any(axis=1), references[matches.argmax(axis=1)], arms)
        _, members, sizes = np.unique(
            np.minimum(arms, first_match)[trusted], return_inverse=True, return_counts=True
        )
        totals, counts = np.zeros((2, len(sizes), len(x)))
        np.add.at(totals, members, tables.rewards[trusted])
        np.add.at(counts, members, tables.seen[trusted])
        pooled = _filled(Tables(totals / np.maximum(counts, 1), counts > 0), x)
        rewards[trusted], groups = pooled[members], pooled[None, np.argsort(-sizes, kind="stable")[:GROUPS]]
    else:  # the only thing left to follow is the other arms' average
        groups = (rewards.sum(axis=0) - rewards)[:, None] / max(len(arms) - 1, 1)
    if not trusted.all():
        entries = checked[~trusted].sum()
        variance = max((residuals[~trusted] ** 2).sum() / (1.5 * entries), 1e-4) if entries else 0.1
        rewards[~trusted] = _explain(tables.of(~trusted), groups, x, variance)
    return rewards, ~trusted
