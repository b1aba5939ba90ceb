"""Who sends to whom. A pattern is (arms, d): each arm's senders, or -1 where it receives nothing."""

import numpy as np


def nearest(features: np.ndarray, count: int, eligible: np.ndarray | None = None) -> np.ndarray:
    """Each arm's `count` nearest eligible other arms. If there are too few, they repeat."""
    from scipy.spatial import KDTree

    candidates = np.arange(len(features)) if eligible is None else np.flatnonzero(eligible)
    if not len(candidates):
        return np.full((len(features), count), -1)
    wanted = min(count + 1, len(candidates))
    found = candidates[KDTree(features[candidates]).query(features, range(1, wanted + 1))[1]]
    itself = found == np.arange(len(features))[:, None]
    others = np.take_along_axis(found, np.argsort(itself, axis=1, kind="stable"), axis=1)
    available = wanted - itself.sum(axis=1, keepdims=True)
    chosen = np.take_along_axis(others, np.arange(count) % np.maximum(available, 1), axis=1)
    return np.where(available > 0, chosen, -1)


def random_others(generator: np.random.Generator, arms: int, count: int) -> np.ndarray:
    if arms == 1:
        return np.full((1, count), -1)
    return (np.arange(arms)[:, None] + generator.integers(1, arms, (arms, count))) % arms


def only(receivers: np.ndarray, senders: np.ndarray) -> np.ndarray:
    return np.where(receivers[..., None], senders, -1)


def originals(senders: np.ndarray) -> np.ndarray:
    """Under overwriting a copy of a copy is a copy of its original: follow each chain to its head."""
    arms = len(senders)
    source = np.where(senders[:, 0] >= 0, senders[:, 0], np.arange(arms))
    for _ in range(arms.bit_length()):
        source = source[source]
    return np.where(senders >= 0, source[senders], -1)


def census(senders: np.ndarray, noisy: np.ndarray) -> np.ndarray:
    """Per seed and round: the open channels, those from a noise-free arm, and those to one."""
    is_open = senders >= 0
    clean_sender = ~noisy[np.arange(len(noisy))[:, None, None, None], senders]
    kinds = is_open, is_open & clean_sender, is_open & ~noisy[:, None, :, None]
    return np.stack([kind.sum(axis=(2, 3), dtype=np.int32) for kind in kinds], axis=2)
