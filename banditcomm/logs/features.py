"""Feature columns as a regression design."""

from collections.abc import Sequence

import numpy as np

from banditcomm.common.checks import InputError
from banditcomm.logs.columns import Labels
from banditcomm.logs.shrinkage import Design

MAX_COLUMNS = 100


def _standard(values: np.ndarray) -> np.ndarray:
    """Z-scores, with a blank at the mean and an outlier at most 4 away from it."""
    known = values[~np.isnan(values)]
    return np.clip(np.nan_to_num((values - known.mean()) / (known.std() or 1)), -4, 4)


def design(features: Sequence[Labels], names: Sequence[str], arms: int) -> Design:
    """A constant, a z-score for each numeric feature, and a centred indicator for each category."""
    blocks = [np.ones((arms, 1))]
    for (codes, keys, _), name in zip(features, names, strict=True):
        if not len(present := np.unique(codes[codes >= 0])):
            raise InputError("features", f"{name!r} is blank in every row")
        numeric = not isinstance(keys[0], str)
        if sum(block.shape[1] for block in blocks[1:]) + (1 if numeric else len(present)) > MAX_COLUMNS:
            raise InputError(
                "features",
                f"{name!r} has {len(present):,} values. The limit is {MAX_COLUMNS} categories and "
                "numeric columns in all",
            )
        if numeric:
            blocks.append(_standard(np.r_[keys, np.nan][codes])[:, None])
        else:
            members = codes[:, None] == present
            blocks.append(np.where(codes[:, None] >= 0, members - members[codes >= 0].mean(axis=0), 0))
    return Design(np.hstack(blocks), np.repeat(np.arange(len(blocks)), [block.shape[1] for block in blocks]))
