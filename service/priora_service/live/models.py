"""The serving models of one worker: loading the live versions, and keeping them up to date with the log."""

import gc
import logging
import threading
import time
from collections.abc import Sequence

from priora import clock
from priora.config.settings import DEFAULT_MODEL, Settings
from priora.data.changes import Changes, Checkpoint
from priora.errors import BrokenModel, ModelStoreUnavailable
from priora.recommend.state.serving_model import ServingModel
from priora.store.database import Store
from priora.store.interactions import positions
from priora.store.interactions.positions import LogRewound
from priora.store.models import registry
from priora.store.reading import loading

_RETRY_SECONDS = 10
_APPLY_WAIT_SECONDS = 0.02
_UNUSABLE = (BrokenModel, ModelStoreUnavailable, LogRewound)

logger = logging.getLogger(__name__)


class LiveModels:
    """The served version of each named model. The methods block.

    A request takes its model out of `serving` once, so a swap cannot split it.
    """

    def __init__(self, settings: Settings, store: Store) -> None:
        self.serving: dict[str, ServingModel] = {}
        self.refused: dict[str, str] = {}  # why a model's live version is not the one that is served
        self.rewound_at: int | None = None  # when the log was last found to have gone back
        self._end = Checkpoint(0)  # of the log, when it was last read
        self._settings, self._store = settings, store
        self._requested: set[str] = set()  # models to serve even while they have no version
        self._loaded: dict[str, str | None] = {}  # the directory that each is served from
        self._retry_at: dict[str, tuple[str, float]] = {}  # files may be mended, or a mount come back
        self._caught_up_at = time.monotonic()
        self._doubted_at = self._caught_up_at  # when there was last a sign that the log has gone back
        self._loading, self._updating = threading.Lock(), threading.Lock()

    @property
    def position(self) -> int:
        """The position of the log that every model has reached, or 0 while that log may be gone."""
        if self._doubted_at > self._caught_up_at:
            return 0
        return min((model.position for model in self.serving.values()), default=0)

    @property
    def lag_seconds(self) -> float:
        return time.monotonic() - self._caught_up_at

    def checkpoints(self) -> list[Checkpoint]:
        return [model.checkpoint for model in self.serving.values()]

    def doubt_log(self) -> None:
        """Trust no position until the next `catch_up`: there is a sign that the database has gone back."""
        self._doubted_at = time.monotonic()

    def catch_up(self) -> None:
        """Apply the latest writes. A model whose log is gone serves on until it has been loaded again."""
        started, rewound = time.monotonic(), {}
        end = self._read_end()
        with self._updating:
            for name, model in self.serving.items():
                try:
                    if model.checkpoint != end:
                        loading.catch_up(self._store, model)
                except LogRewound:
                    rewound[name] = model
        if rewound:
            self._doubted_at = max(self._doubted_at, started)
            self._reload(rewound)
        self._caught_up_at = started

    def apply_own(self, changes: Changes, before: Checkpoint) -> None:
        """Apply what this worker has just written without reading it back, if nothing came in between."""
        if self._updating.acquire(timeout=_APPLY_WAIT_SECONDS):
            try:
                for model in self.serving.values():
                    if model.checkpoint == before:
                        model.apply(changes)
            finally:
                self._updating.release()

    def swap(self, requested: str | None = None) -> None:
        """Load whichever versions have gone live. A damaged one is refused, and the old one serves on.

        A `requested` model is served even with no version. That holds the whole log in memory, so it is done
        only where it is wanted.
        """
        with self._loading:
            if requested:
                self._requested.add(requested)
            self._swap()

    def _read_end(self) -> Checkpoint:
        with self._store.read() as connection:
            try:
                self._end = positions.checkpoint(connection, self._end)
            except LogRewound as error:
                logger.warning(str(error))
                self._end, self.rewound_at = positions.checkpoint(connection), clock.now()
        return self._end

    def _reload(self, rewound: dict[str, ServingModel]) -> None:
        with self._loading:
            for name, model in rewound.items():
                if self.serving.get(name) is model:
                    self._loaded.pop(name, None)
                    self._retry_at.pop(name, None)
            self._swap()

    def _swap(self) -> None:
        live = registry.live_directories(self._store)
        for name, (version, directory) in live.items():
            if self._loaded.get(name) == directory:
                self.refused.pop(name, None)
            elif self._is_due(name, directory):
                self._try_to_install(name, version, directory)
        if not live:
            self._requested.add(DEFAULT_MODEL)
        for name in (self._requested | self.serving.keys()) - live.keys():
            self.refused.pop(name, None)
            if name not in self._requested or not loading.model_exists(self._store, self._settings, name):
                self._drop(name)
            elif self._loaded.get(name, "") is not None:
                self._install(name, None)

    def _is_due(self, name: str, directory: str) -> bool:
        failed, retry_at = self._retry_at.get(name, (None, 0))
        return failed != directory or time.monotonic() >= retry_at

    def _try_to_install(self, name: str, version: int, directory: str) -> None:
        try:
            self._install(name, (version, directory))
            self.refused.pop(name, None)
        except _UNUSABLE as error:
            cause = f"version {version} of model {name!r} is refused: {error}"
            if self.refused.get(name) != cause:
                logger.error(cause, extra={"model": name, "version": version})
            if name not in self._loaded:
                self._fall_back(name, registry.all_versions(self._store, name), version)
            self.refused[name] = cause
            self._retry_at[name] = directory, time.monotonic() + _RETRY_SECONDS

    def _fall_back(self, name: str, newest_first: Sequence[registry.Version], broken: int) -> None:
        for earlier in newest_first:
            if earlier.version < broken and earlier.promoted_at is not None:
                try:
                    return self._install(name, (earlier.version, earlier.directory))
                except _UNUSABLE as error:
                    logger.error(f"version {earlier.version} of model {name!r} is refused: {error}")
        return self._install(name, None)

    def _install(self, name: str, live: tuple[int, str] | None) -> None:
        model = loading.load(self._store, self._settings, name, live)
        loading.catch_up(self._store, model)  # most of what arrived meanwhile, before others must wait
        with self._updating:
            loading.catch_up(self._store, model)
            self.serving = {**self.serving, name: model}
        self._loaded[name] = live and live[1]
        gc.collect(1)  # loading leaves cycles, and a worker's collector is set to run rarely
        what = f"version {model.version}" if live else "what is popular, with no version"
        logger.info(f"model {name!r} serves {what}", extra={"model": name, "version": model.version})

    def _drop(self, name: str) -> None:
        self.serving = {other: model for other, model in self.serving.items() if other != name}
        self._requested.discard(name)
        self._loaded.pop(name, None)
        logger.info(f"model {name!r} is no longer served", extra={"model": name})
