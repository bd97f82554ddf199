"""The algorithms by name. Each is one module that defines `ALGORITHM`."""

from importlib import import_module
from typing import Any

from priora.errors import InvalidInput
from priora_trainer.contract import Algorithm

_MODULES = {
    "bpmf": "bpmf",
    "pmf": "pmf",
    "bpr": "bpr",
    "warp": "warp",
    "sgd-mf": "sgd_mf",
    "wmf": "wmf",
    "svd": "svd",
    "popularity": "popularity",
}
NAMES = tuple(_MODULES)


def find(name: str) -> Algorithm[Any]:
    if name not in _MODULES:
        raise InvalidInput(f"there is no algorithm {name!r}; choose from {', '.join(NAMES)}")
    algorithm: Algorithm[Any] = import_module(f"{__name__}.{_MODULES[name]}").ALGORITHM
    return algorithm
