"""Model files in an object store such as S3, so that replicas need no shared disk."""

import fcntl
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from priora.artifacts.artifact import Artifact
from priora.errors import BrokenModel, InvalidInput, PrioraError, TrainingFailed
from priora.store.model_files import ModelFiles


class ObjectStoreFiles(ModelFiles):
    """Keeps versions under a URL, with `root` as a cache of local copies that can be memory-mapped."""

    def __init__(self, cache: Path, url: str) -> None:
        super().__init__(cache)
        try:
            import fsspec

            self.remote, self.prefix = fsspec.url_to_fs(url, use_listings_cache=False)
        except (ImportError, ValueError) as error:
            raise InvalidInput(f"cannot use models_url: {error}. S3 needs Priora's `s3` extra") from None

    def path(self, directory: str) -> Path:
        local = self.root / directory
        with self._lock(), _reported_as(BrokenModel, f"cannot fetch {directory} from the object store"):
            if not local.exists():
                self._drop_pruned_copies()
                partial = self.root / ".fetching"
                shutil.rmtree(partial, ignore_errors=True)
                self.remote.get(f"{self.prefix}/{directory}", str(partial), recursive=True)
                partial.rename(local)
        return local

    def load(self, directory: str) -> Artifact:
        try:
            return super().load(directory)
        except BrokenModel:
            super().remove(directory)  # it may be only our copy that is damaged
            raise

    def save(self, directory: str, model: Artifact) -> None:
        with self._lock():  # until it is uploaded, it would pass for a pruned copy
            super().save(directory, model)

    def upload(self, directory: str) -> None:
        # The version is registered only afterwards, so nobody reads a partial upload.
        with _reported_as(TrainingFailed, f"cannot upload {directory} to the object store"):
            target = f"{self.prefix}/{directory}"
            self.remote.makedirs(target, exist_ok=True)
            files = sorted((self.root / directory).iterdir())
            self.remote.put([str(file) for file in files], [f"{target}/{file.name}" for file in files])

    def remove(self, directory: str) -> None:
        super().remove(directory)
        failure = f"cannot delete {directory} from the object store"
        with _reported_as(PrioraError, failure), suppress(FileNotFoundError):
            self.remote.rm(f"{self.prefix}/{directory}", recursive=True)

    def _drop_pruned_copies(self) -> None:
        for copy in list(self.root.glob("[!.]*")):
            if not self.remote.exists(f"{self.prefix}/{copy.name}"):
                shutil.rmtree(copy)

    @contextmanager
    def _lock(self) -> Iterator[None]:
        """Lock the cache, so that a replica's workers fetch a model once and map the same files."""
        self.root.mkdir(parents=True, exist_ok=True)
        with (self.root / ".lock").open("w") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield


@contextmanager
def _reported_as(kind: type[PrioraError], what: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # each of fsspec's back ends has exceptions of its own
        raise kind(f"{what}: {type(error).__name__}: {error}") from error
