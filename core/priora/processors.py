"""How many threads this process can keep busy."""

import math
import os
from pathlib import Path


def available_threads(cpu_max: Path = Path("/sys/fs/cgroup/cpu.max")) -> int:
    """The processors that we may run on, capped by the container's CPU quota, which Python ignores."""
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    try:
        quota, period = cpu_max.read_text().split()
    except OSError:
        return count
    return count if quota == "max" else min(count, math.ceil(int(quota) / int(period)))
