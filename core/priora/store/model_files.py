"""Where the versions' files live."""

from pathlib import Path

from priora.errors import TrainingFailed
from priora.model import artifact
from priora.model.artifact import Artifact


class ModelFiles:
    def __init__(self, root: Path) -> None:
        self.root = root

    def path(self, directory: str) -> Path:
        """Where a version's files can be read on this machine."""
        return self.root / directory

    def keep(self, directory: str) -> None:
        """Make a directory that has been written under `root` available to every replica."""

    def save(self, directory: str, model: Artifact) -> None:
        try:
            artifact.save(model, self.root / directory)
        except OSError as error:
            raise TrainingFailed(f"cannot save the model in {self.root}: {error.strerror}") from error
        self.keep(directory)

    def load(self, directory: str) -> Artifact:
        return artifact.load(self.path(directory))

    def remove(self, directory: str) -> None:
        artifact.remove(self.root / directory)
