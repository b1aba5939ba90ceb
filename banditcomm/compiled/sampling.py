"""Drawing from a categorical distribution inside a kernel."""

import numpy as np

from banditcomm.compiled.jit import inline
from banditcomm.compiled.scalars import uint64


@inline
def categorical(cumulative: np.ndarray, uniform: float) -> int:
    """The first index whose cumulative probability exceeds `uniform`, or the last if none does.

    The bisection multiplies by its comparison, as a branch on a random number would often be mispredicted.
    """
    index, size = 0, len(cumulative)
    while size > 1:
        half = size >> 1
        index += half * (cumulative[uint64(index + half - 1)] <= uniform)
        size -= half
    return index
