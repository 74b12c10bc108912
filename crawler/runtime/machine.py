"""What this machine allows a process: processors and open files."""

import math
import os
import resource
from contextlib import suppress
from pathlib import Path

# This is the most that macOS allows by default.
_WANTED_OPEN_FILES = 10_240
# For Redis, the broker, the result store and the spider's own files.
_RESERVED_FILES = 64
_CGROUPS = Path("/sys/fs/cgroup")


def cpu_count(cgroups: Path = _CGROUPS) -> int:
    """The processors that this process may use. A container sees all of its host's, whatever its quota."""
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        # Without a quota, version 2 of cgroups has "max" there, and version 1 has -1.
        with suppress(OSError, ValueError):
            quota, period = map(int, " ".join((cgroups / name).read_text() for name in names).split())
            if quota > 0:
                return min(count, math.ceil(quota / period))
    return count


def raise_open_files_limit() -> int:
    """Raise the soft limit as far as is useful and allowed, and return it."""
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    soft, hard = (_WANTED_OPEN_FILES if limit == resource.RLIM_INFINITY else limit for limit in limits)
    if soft < (wanted := min(hard, _WANTED_OPEN_FILES)):
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, limits[1]))
            return wanted
    return soft


def fit_to_open_files(fetches: int) -> int:
    """How many of these fetches can run at once. Each may need a socket and a temporary file."""
    # The HTTP client keeps idle connections in up to a quarter of the files.
    free = raise_open_files_limit() * 3 // 4 - _RESERVED_FILES
    return max(1, min(fetches, free // 2))
