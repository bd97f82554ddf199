"""A model on disk: a directory of .npy files and a JSON manifest. Nothing is pickled."""

import hashlib
import json
import os
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, is_dataclass
from pathlib import Path
from typing import Any, get_args, get_type_hints

import numpy as np

from priora.errors import BrokenModel
from priora.model.factor_model import FactorModel
from priora.model.feedback import FeedbackRules
from priora.model.interactions import History

FORMAT_VERSION = 1
MANIFEST = "manifest.json"


@dataclass(frozen=True, eq=False)
class Artifact:
    """The field names of this class and of those in it are the file format."""

    algorithm: str
    model: FactorModel
    history: History
    rules: FeedbackRules
    position: int = 0  # the model has seen the log up to here
    config: Mapping[str, Any] = field(default_factory=dict)
    metrics: Mapping[str, Any] = field(default_factory=dict)


def save(artifact: Artifact, directory: Path) -> None:
    """Create `directory` whole or not at all."""
    unfinished = _unfinished(directory)
    unfinished.mkdir(parents=True)
    try:
        manifest = {"format_version": FORMAT_VERSION, "artifact": _write(artifact, unfinished, ())}
        (unfinished / MANIFEST).write_text(json.dumps(manifest, indent=1, allow_nan=False), "utf-8")
        for path in [*unfinished.iterdir(), unfinished]:
            _sync(path)
        unfinished.rename(directory)
        _sync(directory.parent)
    finally:
        shutil.rmtree(unfinished, ignore_errors=True)


def load(directory: Path) -> Artifact:
    """Map a saved model read-only, once every file has been checked."""
    try:
        manifest = json.loads((directory / MANIFEST).read_bytes())
        if manifest["format_version"] > FORMAT_VERSION:
            raise BrokenModel(f"{directory} has model format {manifest['format_version']}; upgrade Priora")
        artifact: Artifact = _read(manifest["artifact"], Artifact, directory)
    except OSError as error:
        raise BrokenModel(f"cannot read {error.filename}: {error.strerror}") from error
    except (ValueError, LookupError, TypeError) as error:
        raise BrokenModel(f"{directory / MANIFEST} is damaged: {error}") from error
    return artifact


def remove(directory: Path) -> None:
    """Delete a model, or what an interrupted save left of it. Workers that have it mapped are unharmed."""
    for path in (directory, _unfinished(directory)):
        if path.exists():
            shutil.rmtree(path)


def _unfinished(directory: Path) -> Path:
    return directory.with_name(f".{directory.name}.unfinished")


def _write(value: Any, directory: Path, path: tuple[str, ...]) -> Any:
    if isinstance(value, np.ndarray):
        file = directory / f"{'.'.join(path)}.npy"
        _require_finite(value, file.name)
        # Writing through the file object keeps the reason, such as a full disk, in the error.
        with file.open("wb") as stream:
            array = np.ascontiguousarray(value)
            np.lib.format.write_array_header_1_0(stream, np.lib.format.header_data_from_array_1_0(array))
            stream.write(array.reshape(-1).view(np.uint8).data)
        return {"file": file.name, "shape": value.shape, "dtype": value.dtype.str, "sha256": _digest(file)}
    if is_dataclass(value):
        parts = {f.name: _write(getattr(value, f.name), directory, (*path, f.name)) for f in fields(value)}
        return {"type": type(value).__name__, **parts}
    if isinstance(value, Mapping):
        return {"entries": {key: _write(entry, directory, (*path, key)) for key, entry in value.items()}}
    if isinstance(value, Sequence) and not isinstance(value, str):
        return [_write(entry, directory, (*path, str(index))) for index, entry in enumerate(value)]
    return value.item() if isinstance(value, np.generic) else value


def _read(stored: Any, annotation: Any, directory: Path) -> Any:
    if isinstance(stored, list):
        return [_read(entry, annotation, directory) for entry in stored]
    if not isinstance(stored, dict):
        return stored
    if "type" in stored:
        # Only a class that the field's annotation names can be built.
        kind = _dataclasses_in(annotation)[stored["type"]]
        hints = get_type_hints(kind)
        return kind(**{k: _read(v, hints[k], directory) for k, v in stored.items() if k != "type"})
    if "entries" in stored:
        return {key: _read(entry, annotation, directory) for key, entry in stored["entries"].items()}
    file = directory / Path(stored["file"]).name
    if _digest(file) != stored["sha256"]:
        raise BrokenModel(f"{file} is damaged: its checksum is not the manifest's")
    array = np.asarray(np.load(file, mmap_mode="r", allow_pickle=False))
    _require_finite(array, str(file))
    return array


def _dataclasses_in(annotation: Any) -> dict[str, type]:
    if isinstance(annotation, type) and is_dataclass(annotation):
        return {annotation.__name__: annotation}
    return {name: kind for part in get_args(annotation) for name, kind in _dataclasses_in(part).items()}


def _require_finite(array: np.ndarray, file: str) -> None:
    may_be_missing = file.endswith("history.events.rating.npy")
    if array.dtype.kind == "f" and array.size and not may_be_missing:
        # A NaN spreads to both extremes, and this way needs no second array.
        extremes = array.min(), array.max()
        if not np.isfinite(extremes).all():
            raise BrokenModel(f"{file} holds a value that is not finite")


def _digest(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
