"""Where the versions' files live."""

from dataclasses import dataclass
from pathlib import Path

from priora.errors import TrainingFailed
from priora.model import artifact
from priora.model.artifact import Artifact


@dataclass(frozen=True)
class ModelFiles:
    root: Path

    def save(self, directory: str, model: Artifact) -> None:
        try:
            artifact.save(model, self.root / directory)
        except OSError as error:
            raise TrainingFailed(f"cannot save the model in {self.root}: {error.strerror}") from error

    def load(self, directory: str) -> Artifact:
        return artifact.load(self.root / directory)

    def remove(self, directory: str) -> None:
        artifact.remove(self.root / directory)
