"""The parts of a format's schema. Each reads and writes one kind of entry in the manifest."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from priora.artifacts.array_files import write_array
from priora.data.paging import paged_max_abs
from priora.errors import BrokenModel


class Entry:
    """A JSON value, or a list or mapping of `element`s. A mapping is stored under the key `entries`."""

    def __init__(self, element: "Entry | None" = None) -> None:
        self._element = element or self

    def write(self, value: Any, directory: Path, name: str) -> Any:
        """Return the manifest's entry. `name` is the keys that lead to it, joined by dots."""
        if isinstance(value, Mapping):
            return {"entries": {k: self._element.write(v, directory, name) for k, v in value.items()}}
        if isinstance(value, list | tuple):
            return [self._element.write(each, directory, name) for each in value]
        return value.item() if isinstance(value, np.generic) else value

    def read(self, entry: Any, directory: Path) -> Any:
        if isinstance(entry, dict):
            return {key: self._element.read(each, directory) for key, each in entry["entries"].items()}
        return [self._element.read(each, directory) for each in entry] if isinstance(entry, list) else entry


@dataclass
class Array(Entry):
    """A NumPy array, in a .npy file of its own. It is mapped read-only once its checksum is verified."""

    allows_nan: bool = False
    copy_on_write: bool = False  # it can then be written, and the file stays as it is

    def write(self, value: np.ndarray, directory: Path, name: str) -> Any:
        file = directory / f"{name}.npy"
        self._require_finite(value, file.name)
        write_array(value, file)
        return {"file": file.name, "shape": value.shape, "dtype": value.dtype.str, "sha256": digest(file)}

    def read(self, entry: Any, directory: Path) -> np.ndarray:
        file = checked_file(entry, directory)
        array = np.asarray(np.load(file, mmap_mode="c" if self.copy_on_write else "r", allow_pickle=False))
        self._require_finite(array, str(file))
        return array

    def _require_finite(self, array: np.ndarray, file: str) -> None:
        is_checked = array.dtype.kind == "f" and array.size and not self.allows_nan
        if is_checked and not np.isfinite(paged_max_abs(array)):
            raise BrokenModel(f"{file} holds a value that is not finite")


class Record(Entry):
    """An object with a `type` and these keys. A key is also its attribute's name, unless `renamed`."""

    def __init__(
        self, name: str, build: Callable[..., Any], renamed: Mapping[str, str] = {}, /, **keys: Entry
    ) -> None:
        self.name, self.build, self._renamed, self._keys = name, build, renamed, keys
        self._fields = [(key, renamed.get(key, key), kind) for key, kind in keys.items()]

    def with_keys(self, **keys: Entry) -> "Record":
        """This record with more keys, or other kinds of entry under some, for a later format."""
        return Record(self.name, self.build, self._renamed, **self._keys | keys)

    def write(self, value: Any, directory: Path, name: str) -> Any:
        entry: dict[str, Any] = {"type": self.name}
        for key, attribute, kind in self._fields:
            part = getattr(value, attribute)
            entry[key] = part if part is None else kind.write(part, directory, f"{name}.{key}".lstrip("."))
        return entry

    def read(self, entry: Any, directory: Path) -> Any:
        if entry["type"] != self.name:
            raise ValueError(f"a {self.name} was expected, not a {entry['type']}")
        parts = ((attribute, kind, entry[key]) for key, attribute, kind in self._fields)
        return self.build(**{a: None if v is None else kind.read(v, directory) for a, kind, v in parts})


class OneOf(Entry):
    """Any one of several records, told apart by its `type`."""

    def __init__(self, *records: Record) -> None:
        self._records = records

    def write(self, value: Any, directory: Path, name: str) -> Any:
        return {record.build: record for record in self._records}[type(value)].write(value, directory, name)

    def read(self, entry: Any, directory: Path) -> Any:
        return {record.name: record for record in self._records}[entry["type"]].read(entry, directory)


def checked_file(entry: Mapping[str, Any], directory: Path) -> Path:
    """The file that an entry names, if it has the entry's checksum."""
    file = directory / Path(entry["file"]).name
    if digest(file) != entry["sha256"]:
        raise BrokenModel(f"{file} is damaged: its checksum is not the manifest's")
    return file


def digest(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
