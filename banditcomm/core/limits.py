"""Refuse a run that cannot fit, before it starts."""

from pathlib import Path

import psutil

from banditcomm.core.checks import InputError

SUMMARY_BYTES = 32  # per seed: one checkpoint's values, and the copies that a statistic makes of them
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def free_memory() -> int:
    """The bytes that this process can still use. psutil alone would miss a container's limit."""
    limit = _CONTAINER_LIMIT.read_text().strip() if _CONTAINER_LIMIT.is_file() else "max"
    free = psutil.virtual_memory().available
    return min(free, int(limit) - psutil.Process().memory_info().rss) if limit.isdigit() else free


def size(count: float) -> str:
    """A number of bytes, for a message."""
    scale, unit = (1e12, "TB") if count >= 1e12 else (1e9, "GB") if count >= 1e9 else (1e6, "MB")
    return f"{count / scale:,.1f} {unit}"


def require(name: str, what: str, needed: float, free: float, advice: str, of: str = "memory") -> None:
    if needed > free:
        raise InputError(
            name, f"{what} would need {size(needed)} of {of}, and {size(free)} is free. {advice}"
        )
