"""The algorithms by name. Each is one module that defines `ALGORITHM`."""

from importlib import import_module
from typing import Any

from priora.errors import InvalidInput
from priora_trainer.contract import Algorithm

NAMES = ("bpmf", "pmf", "bpr", "warp", "sgd-mf", "wmf", "svd", "popularity")


def find(name: str) -> Algorithm[Any]:
    """The algorithm of this name. Its module, and so its kernels, are imported only now."""
    if name not in NAMES:
        raise InvalidInput(f"there is no algorithm {name!r}; choose from {', '.join(NAMES)}")
    algorithm: Algorithm[Any] = import_module(f"{__name__}.{name.replace('-', '_')}").ALGORITHM
    return algorithm
