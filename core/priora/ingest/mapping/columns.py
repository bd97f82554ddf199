"""Choosing which column of a table holds which field."""

from collections.abc import Sequence
from dataclasses import dataclass

from priora.errors import InvalidInput
from priora.ingest import column_names
from priora.ingest.column_names import ALIASES, FLAGS, ID_FIELDS, MOVIELENS_GENRES, Tiers, normalise
from priora.ingest.options import NO_COLUMN, Kind, Options
from priora.ingest.table import Table


@dataclass(frozen=True)
class ColumnMap:
    """The index of the column for each field, and those of the columns whose cells or words become tags."""

    fields: dict[str, int]
    tags: Sequence[int]
    words: Sequence[int]

    def describe(self, table: Table) -> list[tuple[str, str]]:
        """Each field or other use with the names of its columns, to show to the user."""
        uses: dict[str, Sequence[int]] = {field: [column] for field, column in self.fields.items()}
        uses |= {"tags": self.tags, "words": self.words}
        used = {column for columns in uses.values() for column in columns}
        uses["ignored"] = [column for column in range(len(table.names)) if column not in used]
        return [(use, _listed(table, columns)) for use, columns in uses.items() if columns]

    def has_one_tag_a_row(self, table: Table) -> bool:
        """Whether this is a join table, such as item_id and tag, whose rows for one ID add up."""
        if len(self.fields) > 1 or len(self.tags) != 1 or self.words:
            return False
        return not normalise(table.names[self.tags[0]]).endswith("s")


def choose(table: Table, kind: Kind, options: Options) -> ColumnMap:
    """Map fields to columns: as the options say, else by name or, with no header, by order."""
    named = {field: find(table, name) for field, name in options.columns.items() if name != NO_COLUMN}
    if named.get("user_id", -1) == named.get("item_id"):
        raise InvalidInput("--user-column and --item-column name the same column")
    tags = [find(table, name) for name in options.tag_columns if name != NO_COLUMN]
    free = [column for column in range(len(table.names)) if column not in (*named.values(), *tags)]
    fields = {}
    for field, tiers in ALIASES[kind].items():
        if field in named:
            fields[field] = named[field]
        elif field not in options.columns and (found := _recognise(table, kind, field, tiers, free)):
            if len(found) > 1:
                candidates = _listed(table, found)
                raise InvalidInput(f"the {field} could be any of {candidates}; choose with {FLAGS[field]}")
            fields[field] = found[0]
    _require_ids(table, kind, fields)
    if "hidden" in fields and "available" in fields:
        del fields["hidden" if "available" in named else "available"]
    if kind != "interactions" and not options.tag_columns:
        tags = _recognise_tags(table, kind, [column for column in free if column not in fields.values()])
    return ColumnMap(fields, tags, [find(table, name) for name in options.word_columns])


def find(table: Table, wanted: str) -> int:
    """The index of the column with this name, or else with this number, counted from 1."""
    for spelling in (str, normalise):
        found = [at for at, name in enumerate(table.names) if spelling(name) == spelling(wanted)]
        if len(found) > 1:
            raise InvalidInput(f"several columns are called {wanted!r}; give the number of one, from 1")
        if found:
            return found[0]
    if wanted.isdecimal() and 1 <= int(wanted) <= len(table.names):
        return int(wanted) - 1
    raise InvalidInput(f"there is no column {wanted!r}; the columns are {_listed(table)}")


def _recognise(table: Table, kind: Kind, field: str, tiers: Tiers, free: Sequence[int]) -> list[int]:
    if not table.has_header:
        order = column_names.BY_POSITION[kind]
        return [at for at in free if len(table.names) <= len(order) and order[at] == field]
    matches = ([at for at in free if normalise(table.names[at]) in tier] for tier in tiers)
    return next(filter(None, matches), [])


def _recognise_tags(table: Table, kind: Kind, free: Sequence[int]) -> list[int]:
    if tuple(table.names[-len(MOVIELENS_GENRES) :]) == MOVIELENS_GENRES:
        return list(free[-len(MOVIELENS_GENRES) :])
    attributes = column_names.USER_ATTRIBUTES if kind == "users" else frozenset()
    return _recognise(table, kind, "tags", [column_names.TAG_LISTS | attributes], free)


def _require_ids(table: Table, kind: Kind, fields: dict[str, int]) -> None:
    if missing := [field for field in ID_FIELDS if field in ALIASES[kind] and field not in fields]:
        seen = f"the columns are {_listed(table)}"
        if not table.has_header:
            seen = f"the file has no header and {len(table.names)} column(s), which are numbered from 1"
        flags = " and ".join(FLAGS[field] for field in missing)
        if table.has_header and table.cells == "loose":
            flags += ", or --no-header if that row is data"
        raise InvalidInput(f"cannot tell which column is the {' or the '.join(missing)}: {seen}. Use {flags}")


def _listed(table: Table, columns: Sequence[int] = ()) -> str:
    shown = (table.label(at)[:60] for at in columns or range(len(table.names)))
    return ", ".join(name if name.isprintable() else repr(name) for name in shown)
