"""Fitting, evaluating and publishing models. The names exported here are Priora's whole Python API."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from priora_trainer.api import Prediction, Recommender, fit, load

__all__ = ["Prediction", "Recommender", "fit", "load"]


def __getattr__(name: str) -> Any:
    """Import the API on first use, so that a command which only shows its help loads no NumPy or SciPy."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("priora_trainer.api"), name)
