"""Casts for kernels, typed so that their results pass as Python numbers.

Indexing with a `uint64` skips Numba's test for a negative index. Casting a constant to `int64` or
`boolean` stops Numba from compiling a separate copy of the callee for that one value.
"""

from typing import Any

import numpy as np

boolean: Any = np.bool_
float32: Any = np.float32
int64: Any = np.int64
uint64: Any = np.uint64
