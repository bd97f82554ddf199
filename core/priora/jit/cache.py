"""Numba's cache on disk, keyed by all the source that a kernel is compiled from.

Numba looks only at the kernel's own file, so after an upgrade it would run the old helpers and constants.
"""

import hashlib
import re
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from numba.core.caching import FunctionCache, IndexDataCacheFile

_IMPORT = re.compile(r"^from (priora[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


class KernelCache(FunctionCache):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = _digest(function.__module__)
        self._cache_file = IndexDataCacheFile(self.cache_path, self._impl.filename_base, stamp)


@cache
def _digest(module: str) -> str:
    """A digest of a module's source, and that of each of Priora's modules which it imports, however far."""
    sources: dict[str, str] = {}
    waiting = [module]
    while waiting:
        name = waiting.pop()
        if name not in sources and (file := getattr(sys.modules.get(name), "__file__", None)):
            sources[name] = Path(file).read_text("utf-8")
            for parent, members in _IMPORT.findall(sources[name]):
                waiting += [parent, *(f"{parent}.{member}" for member in re.findall(r"\w+", members))]
    return hashlib.sha256(repr(sorted(sources.items())).encode()).hexdigest()
