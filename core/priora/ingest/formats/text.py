"""A file's text, in the encoding that the user names."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TextIO

from priora.errors import InvalidInput
from priora.ingest.workspace import Workspace

LONGEST_LINE = 1_000_000
_BLOCK = 1 << 18
_BLANK_LINE = re.compile(r"^[ \t]*(?=\n)", re.MULTILINE)
ENCODING_ADVICE = "name its encoding with --encoding, such as cp1252, latin-1, shift_jis or utf-16"


@dataclass(frozen=True)
class Text:
    path: Path
    encoding: str

    def lines(self) -> Iterator[str]:
        """With their own line endings, which a quoted cell may hold."""
        with self._open(newline="") as stream:
            yield from map(_short_enough, iter(partial(stream.readline, LONGEST_LINE), ""))

    def blocks(self, skip: int = 0, any_length: bool = False) -> Iterator[str]:
        """Many lines at a time, each ended by a line feed."""
        with self._open(newline=None) as stream:
            for _ in range(skip):
                stream.readline()
            while block := stream.read(_BLOCK):
                rest = stream.readline(LONGEST_LINE)
                yield block + (rest if any_length else _short_enough(rest))

    @staticmethod
    def save(work: Workspace, blocks: Iterable[str], blank_line: str) -> Path:
        """As UTF-8 for DuckDB, which would skip blank lines and so lose count of them."""
        file = work.new_file()
        with file.open("w", encoding="utf-8", newline="") as stream:
            for block in blocks:
                has_blanks = block.startswith("\n") or any(end in block for end in ("\n\n", " \n"))
                stream.write(_BLANK_LINE.sub(lambda _: blank_line, block) if has_blanks else block)
        return file

    @contextmanager
    def _open(self, newline: str | None) -> Iterator[TextIO]:
        encoding = "utf-8-sig" if self.encoding.lower() in ("utf-8", "utf8") else self.encoding
        try:
            with self.path.open(encoding=encoding, newline=newline) as stream:
                yield stream
        except UnicodeError as error:
            raise InvalidInput(f"the file is not {self.encoding} text; {ENCODING_ADVICE}") from error
        except LookupError as error:
            raise InvalidInput(f"--encoding {self.encoding} is not a known text encoding") from error


def _short_enough(line: str) -> str:
    if len(line) >= LONGEST_LINE:
        raise InvalidInput(f"the file has a line of {LONGEST_LINE:,} characters or more")
    return line
