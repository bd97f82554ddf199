"""Call one contender, and save what it returns with the peak memory of this process."""

import json
import sys
from importlib import import_module
from pathlib import Path

import numpy as np


def peak_megabytes() -> float:
    # `ru_maxrss` would start from the parent's peak.
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024


call, inputs, outputs = sys.argv[1:]
name, threads, settings = json.loads(call)
module, function = name.split(":")
contender = getattr(import_module(f"benchmarks.contenders.{module}"), function)
returned = contender(dict(np.load(inputs)), threads, **settings)
np.savez(outputs, megabytes=peak_megabytes(), **returned)
