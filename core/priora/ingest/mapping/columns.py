"""Which column holds which field."""

from collections.abc import Sequence
from dataclasses import dataclass

from priora.errors import InvalidInput
from priora.ingest import names
from priora.ingest.options import NO_COLUMN, Kind, Options
from priora.ingest.table import Table


@dataclass(frozen=True)
class Columns:
    """Columns by their index in the table."""

    fields: dict[str, int]
    tags: Sequence[int]
    words: Sequence[int]

    def describe(self, table: Table) -> list[tuple[str, str]]:
        """Each use, with the columns that are put to it."""
        uses: dict[str, Sequence[int]] = {field: [column] for field, column in self.fields.items()}
        uses |= {"tags": self.tags, "words": self.words}
        used = {column for columns in uses.values() for column in columns}
        uses["ignored"] = [column for column in range(len(table.names)) if column not in used]
        return [(use, _listed(table, columns)) for use, columns in uses.items() if columns]

    def has_one_tag_a_row(self, table: Table) -> bool:
        """As in a join table of item_id and tag."""
        if len(self.fields) > 1 or len(self.tags) != 1 or self.words:
            return False
        return not names.simplify(table.names[self.tags[0]]).endswith("s")


def choose(table: Table, kind: Kind, options: Options) -> Columns:
    """Those that the options name, and the rest by their names or, with no header, by their order."""
    named = {field: find(table, name) for field, name in options.columns.items() if name != NO_COLUMN}
    if named.get("user_id", -1) == named.get("item_id"):
        raise InvalidInput("--user-column and --item-column name the same column")
    tags = [find(table, name) for name in options.tag_columns if name != NO_COLUMN]
    free = [column for column in range(len(table.names)) if column not in (*named.values(), *tags)]
    fields = {}
    for field, tiers in names.FIELDS[kind].items():
        if field in named:
            fields[field] = named[field]
        elif field not in options.columns and (found := _recognise(table, kind, field, tiers, free)):
            if len(found) > 1:
                raise InvalidInput(
                    f"the {field} could be any of {_listed(table, found)}; choose with {names.FLAGS[field]}"
                )
            fields[field] = found[0]
    _require_ids(table, kind, fields)
    if "hidden" in fields and "available" in fields:
        del fields["hidden" if "available" in named else "available"]
    if kind != "interactions" and not options.tag_columns:
        tags = _recognise_tags(table, kind, [column for column in free if column not in fields.values()])
    return Columns(fields, tags, [find(table, name) for name in options.word_columns])


def find(table: Table, wanted: str) -> int:
    """The column with this name, or else with this number."""
    for spelling in (str, names.simplify):
        found = [at for at, name in enumerate(table.names) if spelling(name) == spelling(wanted)]
        if len(found) > 1:
            raise InvalidInput(f"several columns are called {wanted!r}; give the number of one, from 1")
        if found:
            return found[0]
    if wanted.isdecimal() and 1 <= int(wanted) <= len(table.names):
        return int(wanted) - 1
    raise InvalidInput(f"there is no column {wanted!r}; the columns are {_listed(table)}")


def _recognise(table: Table, kind: Kind, field: str, tiers: names.Tiers, free: Sequence[int]) -> list[int]:
    if not table.has_header:
        order = names.BY_POSITION[kind]
        return [at for at in free if len(table.names) <= len(order) and order[at] == field]
    matches = ([at for at in free if names.simplify(table.names[at]) in tier] for tier in tiers)
    return next(filter(None, matches), [])


def _recognise_tags(table: Table, kind: Kind, free: Sequence[int]) -> list[int]:
    if tuple(table.names[-len(names.MOVIELENS_GENRES) :]) == names.MOVIELENS_GENRES:
        return list(free[-len(names.MOVIELENS_GENRES) :])
    return _recognise(table, kind, "tags", [names.TAG_LISTS | names.TAG_ATTRIBUTES[kind]], free)


def _require_ids(table: Table, kind: Kind, fields: dict[str, int]) -> None:
    if missing := [field for field in names.REQUIRED if field in names.FIELDS[kind] and field not in fields]:
        seen = f"the columns are {_listed(table)}"
        if not table.has_header:
            seen = f"the file has no header and {len(table.names)} column(s), which are numbered from 1"
        flags = " and ".join(names.FLAGS[field] for field in missing)
        if table.has_header and table.cells == "typed":
            flags += ", or --no-header if that row is data"
        raise InvalidInput(f"cannot tell which column is the {' or the '.join(missing)}: {seen}. Use {flags}")


def _listed(table: Table, columns: Sequence[int] = ()) -> str:
    shown = (table.label(at)[:60] for at in columns or range(len(table.names)))
    return ", ".join(name if name.isprintable() else repr(name) for name in shown)
