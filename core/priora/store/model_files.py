"""Model files on the local disk."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from priora.artifacts.artifact import Artifact
from priora.artifacts.files import load_artifact, remove_artifact, save_artifact
from priora.errors import ModelStoreUnavailable, TrainingFailed


class ModelFiles:
    """Saves, loads and removes model versions, each a directory under `root`."""

    is_cache = False  # whether `root` holds only copies

    def __init__(self, root: Path) -> None:
        self.root, self.location = root, str(root)

    def path(self, directory: str) -> Path:
        """Where a version's files can be read on this machine."""
        return self.root / directory

    def exists(self, directory: str) -> bool:
        return (self.root / directory).exists()

    def directories(self) -> set[str]:
        """Every directory that is stored."""
        return {path.name for path in self.root.glob("[!.]*/")}

    @contextmanager
    def creating(self, directory: str) -> Iterator[Path]:
        """Where to create a version's directory. When the block ends, every replica can read it."""
        yield self.root / directory

    def save(self, directory: str, model: Artifact) -> None:
        try:
            with self.creating(directory) as path:
                save_artifact(model, path)
        except OSError as error:
            raise TrainingFailed(f"cannot save the model in {self.root}: {error.strerror}") from error

    def load(self, directory: str) -> Artifact:
        return load_artifact(self.path(directory))

    def remove(self, directory: str) -> None:
        try:
            remove_artifact(self.root / directory)
        except OSError as error:
            raise ModelStoreUnavailable(f"cannot delete {self.root / directory}: {error}") from error

    def drop_copies(self, needed: set[str]) -> None:
        """Delete this machine's copies of the versions that are not `needed` and are no longer stored."""
