"""From a cell's text to a field's value.

SQL takes the usual spellings at full speed. Python then sees each other distinct text once, and reads it or
says what is wrong with it.
"""

import re
from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

from priora import fields
from priora.errors import InvalidInput
from priora.ingest import times
from priora.ingest.options import Options

Parser = Callable[[str], object]

# What databases and R write for a missing number or time.
_ABSENT = frozenset({"null", "na", "n/a", "none", "nat"})
_BOOLEANS = dict.fromkeys(("true", "t", "yes", "y", "1"), True) | dict.fromkeys(
    ("false", "f", "no", "n", "0"), False
)
_ROUNDED_BY_SPREADSHEET = r"[0-9][.,][0-9]+[Ee]\+[0-9][0-9]"
_NUMBER = r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?"
_THOUSANDS = r"[+-]?[1-9][0-9]{{0,2}}(\{0}[0-9]{{3}})+(\{1}[0-9]*)?"


class Reading(NamedTuple):
    type: str
    usual: str  # SQL for the value, or NULL to leave the text to Python
    parser: Callable[[Iterable[str]], Parser]  # given every text that was left


def reading(field: str, text: str, options: Options, typed: bool) -> Reading:
    """How to read a field from the SQL expression `text`. Typed text came from a person or a spreadsheet."""
    match field:
        case "rating":
            return Reading(
                "DOUBLE", _usual_rating(text, options.decimal_mark), partial(_rating_parser, options)
            )
        case "timestamp" | "expires_at":
            return Reading(
                "BIGINT", times.usual_time(text, options.time_format), partial(_time_parser, options)
            )
        case "hidden" | "available":
            return Reading("BOOLEAN", "NULL::BOOLEAN", lambda _: _parse_boolean)
        case "title":
            fits = (
                f"length({text}) BETWEEN 1 AND {fields.MAX_TITLE_CHARACTERS} AND NOT contains({text}, chr(0))"
            )
            return Reading("TEXT", f"CASE WHEN {fits} THEN {text} END", lambda _: fields.parse_title)
    unusual = rf"[{fields.CONTROL_CHARACTERS}]|\+"
    fits = f"strlen({text}) BETWEEN 1 AND {fields.MAX_ID_BYTES} AND NOT regexp_matches({text}, '{unusual}')"
    return Reading(
        "TEXT", f"CASE WHEN {fits} THEN {text} END", lambda _: _parse_typed_id if typed else fields.parse_id
    )


def _parse_typed_id(text: str) -> str:
    if re.fullmatch(_ROUNDED_BY_SPREADSHEET, text):
        raise ValueError("is a long number that a spreadsheet has rounded; save the column as text")
    return fields.parse_id(text)


def _parse_boolean(text: str) -> bool | None:
    text = text.strip().lower()
    if text not in _BOOLEANS and text not in _ABSENT:
        raise ValueError("must be true or false, yes or no, or 1 or 0")
    return _BOOLEANS.get(text)


def _time_parser(options: Options, texts: Iterable[str]) -> Parser:
    parse = times.time_parser(texts, options.time_format)
    return lambda text: None if text.lower() in _ABSENT else parse(text)


def _usual_rating(text: str, decimal_mark: str | None) -> str:
    """1.234 is left out, since in a column with decimal commas it is a thousand and more."""
    pattern = r"-?\d{1,20}" if decimal_mark == "," else r"-?\d{1,20}(\.\d\d?|\.\d{4,30})?"
    return f"CASE WHEN regexp_full_match({text}, '{pattern}') THEN {text}::DOUBLE END"


def _rating_parser(options: Options, texts: Iterable[str]) -> Parser:
    if options.decimal_mark not in (None, ".", ","):
        raise InvalidInput("--decimal-mark is . or ,")
    return partial(_parse_rating, mark=options.decimal_mark or _decimal_mark(texts))


def _decimal_mark(texts: Iterable[str]) -> str:
    doubtful = None
    for text in texts:
        if re.fullmatch(r"[+-]?[1-9][0-9]{0,2},[0-9]{3}", text):
            doubtful = text
        elif re.fullmatch(r"[+-]?[0-9.]*,[0-9]+([eE][+-]?[0-9]+)?", text):
            return ","
    if doubtful:
        raise InvalidInput(
            f"the rating {doubtful} is ambiguous; use --decimal-mark , if its comma is a decimal one,"
            " or --decimal-mark . if it marks thousands"
        )
    return "."


def _parse_rating(text: str, mark: str) -> float | None:
    if text.lower() in _ABSENT:
        return None
    grouping = "." if mark == "," else ","
    text = text.strip().replace("−", "-")
    if re.fullmatch(_THOUSANDS.format(grouping, mark), text):
        text = text.replace(grouping, "")
    text = text.replace(mark, ".")
    if not re.fullmatch(_NUMBER, text):
        raise ValueError("is not a number")
    if abs(float(text)) > fields.MAX_RATING:
        raise ValueError(f"must be within ±{fields.MAX_RATING}")
    return float(text)
