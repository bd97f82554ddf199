"""Model files in an object store such as S3, so that replicas need no shared disk.

It only lists, reads, writes and deletes single objects under its prefix. Credentials may allow no more, and
S3's call that deletes many objects succeeds even if each of them is denied.
"""

import fcntl
import shutil
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path, PurePosixPath
from tempfile import mkdtemp
from typing import Any

from priora.artifacts.artifact import Artifact
from priora.errors import BrokenModel, InvalidInput, ModelStoreUnavailable
from priora.store.model_files import ModelFiles

_SLOWEST_BYTES_PER_SECOND = 250_000
_PARTIAL = ".fetching"


class ObjectStoreFiles(ModelFiles):
    """Keeps versions under a URL, with `root` as a cache of local copies that can be memory-mapped."""

    is_cache = True

    def __init__(self, cache: Path, url: str, timeout: float) -> None:
        super().__init__(cache)
        try:
            import fsspec

            self._remote, prefix = fsspec.url_to_fs(url, use_listings_cache=False)
        except (ImportError, ValueError) as error:
            raise InvalidInput(f"cannot use models_url: {error}. S3 needs Priora's `s3` extra") from None
        self._prefix, self._timeout = prefix.rstrip("/"), timeout
        self.location = self._remote.unstrip_protocol(self._prefix)

    def path(self, directory: str) -> Path:
        local = self.root / directory
        with self._lock(), _reported(f"fetch {directory} from"):
            if not local.exists():
                self._fetch(directory)
        return local

    def exists(self, directory: str) -> bool:
        with _reported(f"find {directory} in"):
            return bool(self._list(f"{self._prefix}/{directory}"))

    def directories(self) -> set[str]:
        with _reported("list"):
            found = self._list(self._prefix)
        return {PurePosixPath(entry["name"]).name for entry in found if entry["type"] == "directory"}

    @contextmanager
    def creating(self, directory: str) -> Iterator[Path]:
        with self._lock():  # until it is uploaded, it would pass for a pruned copy
            yield self.root / directory
            # The version is registered only afterwards, so nobody reads a partial upload.
            with _reported(f"upload {directory} to"):
                target = f"{self._prefix}/{directory}"
                with suppress(PermissionError):  # on S3 this asks about the whole bucket
                    self._call(partial(self._remote.makedirs, target, exist_ok=True))
                for file in sorted((self.root / directory).iterdir()):
                    upload = partial(self._remote.put_file, str(file), f"{target}/{file.name}")
                    self._call(upload, file.stat().st_size)

    def load(self, directory: str) -> Artifact:
        try:
            return super().load(directory)
        except BrokenModel:
            super().remove(directory)  # it may be only our copy that is damaged
            raise

    def remove(self, directory: str) -> None:
        super().remove(directory)
        with _reported(f"delete {directory} from"):
            for entry in self._list(f"{self._prefix}/{directory}"):
                with suppress(FileNotFoundError):
                    self._call(partial(self._remote.rm_file, entry["name"]))
            with suppress(OSError):  # only some back ends have directories
                self._call(partial(self._remote.rmdir, f"{self._prefix}/{directory}"))

    def drop_copies(self, needed: set[str]) -> None:
        if doubtful := super().directories() - needed:
            with self._lock():
                for directory in doubtful:
                    if not self.exists(directory):
                        super().remove(directory)

    def _fetch(self, directory: str) -> None:
        for abandoned in self.root.glob(f"{_PARTIAL}*"):
            shutil.rmtree(abandoned, ignore_errors=True)
        if not (entries := self._list(f"{self._prefix}/{directory}")):
            raise BrokenModel(f"{directory} is not in {self.location}")
        folder = Path(mkdtemp(dir=self.root, prefix=_PARTIAL))
        for entry in entries:
            file = folder / PurePosixPath(entry["name"]).name
            self._call(partial(self._remote.get_file, entry["name"], str(file)), entry["size"] or 0)
        folder.rename(self.root / directory)

    def _list(self, path: str) -> Any:
        with suppress(FileNotFoundError):
            return self._call(partial(self._remote.ls, path, detail=True))
        return []

    def _call(self, operation: Callable[[], Any], size: int = 0) -> Any:
        """Run an operation that moves so many bytes, with a deadline. Not every back end has its own."""
        outcome: Future[Any] = Future()

        def run() -> None:
            try:
                outcome.set_result(operation())
            except Exception as error:
                outcome.set_exception(error)

        threading.Thread(target=run, daemon=True).start()
        seconds = self._timeout + size / _SLOWEST_BYTES_PER_SECOND
        if not wait([outcome], seconds).done:
            raise _NoAnswer(f"it gave no answer in {seconds:.0f} seconds")
        return outcome.result()

    @contextmanager
    def _lock(self) -> Iterator[None]:
        """Lock the cache, so that a replica's workers fetch a model once and map the same files."""
        self.root.mkdir(parents=True, exist_ok=True)
        with (self.root / ".lock").open("w") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield


class _NoAnswer(Exception):
    """A call's deadline has passed. Unlike TimeoutError, it is no OSError that a caller might ignore."""


@contextmanager
def _reported(action: str) -> Iterator[None]:
    try:
        yield
    except BrokenModel:
        raise
    except Exception as error:  # each of fsspec's back ends has exceptions of its own
        cause = error if isinstance(error, _NoAnswer) else f"{type(error).__name__}: {error}"
        raise ModelStoreUnavailable(f"cannot {action} the object store: {cause}") from error
