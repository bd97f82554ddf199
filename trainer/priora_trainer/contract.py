"""What an algorithm is: a config, its search ranges, and a generator of epochs."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from priora.data.arrays import Ints
from priora.data.feedback import Target
from priora.scoring.factor_model import FactorModel
from priora_trainer.dataset import Dataset
from priora_trainer.execution.threads import Workers


class Config(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    epochs: int = Field(1, ge=1)
    seed: int = Field(0, ge=0)


@dataclass(frozen=True)
class Range:
    """Numbers for `priora tune` to search, on a log scale. They are whole if both ends are."""

    low: float
    high: float


@dataclass(frozen=True)
class Diagnosis:
    """How far a sampler can be trusted."""

    figures: Mapping[str, float] = field(default_factory=dict)
    warnings: Sequence[str] = ()


@dataclass(frozen=True)
class Epoch:
    """The state after one pass. The callables are valid until the generator is resumed."""

    trace: Mapping[str, float]  # cheap figures for the learning curve; one that is not finite ends the fit
    model: Callable[[], FactorModel]  # shares no memory that a later epoch writes to
    diagnose: Callable[[], Diagnosis] = Diagnosis


@dataclass(frozen=True, eq=False)
class Start:
    """A model of the same algorithm and settings, fitted on most of the same data."""

    model: FactorModel
    user_rows: Ints  # its row for each of the dataset's users, or -1 for a new one
    item_rows: Ints


@dataclass(frozen=True)
class Run:
    """How to fit, as opposed to what."""

    workers: Workers
    start: Start | None = None


C = TypeVar("C", bound=Config)


def _no_adaptation(dataset: Dataset) -> Sequence[Mapping[str, Any]]:
    return [{}]


@dataclass(frozen=True)
class Algorithm(Generic[C]):
    name: str
    target: Target
    optimises: str  # completes "It optimises ..."
    config: type[C]
    epochs: Callable[[Dataset, C, Run], Iterator[Epoch]]  # yields `config.epochs` times
    search: Mapping[str, Range | Sequence[Any]] = field(default_factory=dict)
    # Settings that suit this data, best guess first. The user's own settings override them, and a run
    # that evaluates may try each on held-out data.
    adapt: Callable[[Dataset], Sequence[Mapping[str, Any]]] = _no_adaptation
    # Whether the model after n epochs is the one that `epochs=n` gives. A sampler's is not: it has a burn-in.
    stops_early: bool = True
    # The share of its epochs that a fit needs from `Run.start`. None if it cannot use one.
    warm_share: float | None = None
