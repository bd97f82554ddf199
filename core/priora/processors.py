"""How many threads this process can keep busy."""

import math
import os
from contextlib import suppress
from pathlib import Path

# The files that hold the quota and its period, in cgroups version 2 and version 1.
_QUOTA_FILES = ["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]


def available_threads(cgroup: Path = Path("/sys/fs/cgroup")) -> int:
    """The number of usable processors, capped by the container's CPU quota, which Python ignores."""
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for files in _QUOTA_FILES:
        with suppress(OSError):
            quota, period = " ".join((cgroup / file).read_text() for file in files).split()
            if quota not in ("max", "-1"):
                return min(count, math.ceil(int(quota) / int(period)))
    return count
