"""Model files on the local disk."""

from pathlib import Path

from priora.artifacts.artifact import Artifact
from priora.artifacts.files import load_artifact, remove_artifact, save_artifact
from priora.errors import TrainingFailed


class ModelFiles:
    """Saves, loads and removes model versions, each a directory under `root`."""

    def __init__(self, root: Path) -> None:
        self.root = root

    def path(self, directory: str) -> Path:
        """Where a version's files can be read on this machine."""
        return self.root / directory

    def upload(self, directory: str) -> None:
        """Make a directory written under `root` available to every replica. A local disk needs nothing."""

    def save(self, directory: str, model: Artifact) -> None:
        try:
            save_artifact(model, self.root / directory)
        except OSError as error:
            raise TrainingFailed(f"cannot save the model in {self.root}: {error.strerror}") from error
        self.upload(directory)

    def load(self, directory: str) -> Artifact:
        return load_artifact(self.path(directory))

    def remove(self, directory: str) -> None:
        remove_artifact(self.root / directory)
