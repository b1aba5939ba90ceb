"""Refuse a run that cannot fit, before it starts."""

import os
from pathlib import Path

import psutil

from banditcomm.common.checks import InputError

SUMMARY_BYTES = 32  # per seed: one checkpoint's values, and the copies that a statistic makes of them
_MEMBERSHIP, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def free_memory() -> int:
    """The bytes that this process can still use: what is available, within any limit set on the process."""
    process = psutil.Process()
    used = process.memory_info()
    room = [psutil.virtual_memory().available, *(limit - used.rss for limit in _group_limits())]
    if hasattr(process, "rlimit") and (cap := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:  # ulimit -v
        room.append(cap - used.vms)
    return max(0, min(room))


def _group_limits() -> list[int]:
    """Containers and SLURM set their limits on a control group, or on one above it."""
    membership = _MEMBERSHIP.read_text() if _MEMBERSHIP.exists() else ""
    group = Path(membership.partition("0::/")[2].strip())
    paths = [_GROUPS / each / "memory.max" for each in (group, *group.parents)]
    return [int(text) for path in paths if os.access(path, os.R_OK) and (text := path.read_text()) != "max\n"]


def size(count: float) -> str:
    """A number of bytes, for a message."""
    scale, unit = (1e12, "TB") if count >= 1e12 else (1e9, "GB") if count >= 1e9 else (1e6, "MB")
    return f"{count / scale:,.1f} {unit}"


def require(name: str, what: str, needed: float, free: float, advice: str, of: str = "memory") -> None:
    if needed > free:
        raise InputError(
            name, f"{what} would need {size(needed)} of {of}, and {size(free)} is free. {advice}"
        )
