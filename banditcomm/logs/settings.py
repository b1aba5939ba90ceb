"""Checks of `plan`'s settings that need no log."""

import reprlib
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np

from banditcomm.common import checks
from banditcomm.common.checks import InputError
from banditcomm.logs.learning.features import MAX_COLUMNS


def text(name: str, value: Any) -> str:
    if not isinstance(value, str) or not value.strip():
        raise InputError(name, f"must be text that is not empty, got {reprlib.repr(value)}")
    return value


def column_lists(**lists: Any) -> dict[str, str]:
    """Numbered roles, such as features0 and features1, for settings that name one column or several."""
    roles: dict[str, str] = {}
    for name, value in lists.items():
        columns = [value] if isinstance(value, str) else value
        if not isinstance(columns, Sequence) or len(columns) > MAX_COLUMNS:
            raise InputError(name, f"must list at most {MAX_COLUMNS} column names, got {reprlib.repr(value)}")
        roles |= {f"{name}{j}": text(name, column) for j, column in enumerate(columns)}
    return roles


def main_columns(**named: Any) -> dict[str, str]:
    """The column for each role. The id, time, state and action cannot share one."""
    taken: dict[str, str] = {}
    for role, name in named.items():
        if (other := taken.setdefault(text(role, name).strip().casefold(), role)) != role:
            raise InputError(role, f"names the column {name!r}, which is already the {other}")
    return named


def missing_codes(missing: Any) -> tuple[str, ...] | None:
    """The codes as text. There are none if the user says "none"."""
    if missing is None:
        return None
    codes = [missing] if isinstance(missing, str | Real) else missing
    if not isinstance(codes, Sequence) or not all(isinstance(code, str | Real) for code in codes):
        raise InputError("missing", f"must list numbers or words, got {reprlib.repr(missing)}")
    texts = tuple(text("missing", str(code)).strip() for code in codes)
    return () if [code.lower() for code in texts] == ["none"] else texts


def thresholds(threshold: Any) -> np.ndarray | None:
    if threshold is None:
        return None
    values = threshold if isinstance(threshold, list | tuple | np.ndarray) else [threshold]
    levels = np.array([checks.number("threshold", value) for value in values])
    if not len(levels) or (np.diff(levels) <= 0).any():
        raise InputError("threshold", f"must be a number, or rising numbers; got {reprlib.repr(threshold)}")
    return levels
