"""Find the columns and labels that a user names."""

import re
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from typing import Any

from bayesdecide.messages import listed, quoted
from bayesdecide.tables.cells import as_number, as_text, clean, spelling_key
from bayesdecide.tables.identifiers import Role, column_role
from bayesdecide.tables.shapes import transposition_hint
from bayesdecide.tables.table import Table


def columns_named(table: Table, name: str) -> list[str]:
    """The columns with this name: exactly or, failing that, in another letter case or spacing."""
    name = clean(name)
    exact = [column for column, header in table.headers.items() if name in (column, header or None)]
    key = spelling_key(name)
    return exact or [c for c, header in table.headers.items() if key in map(spelling_key, (c, header or c))]


def find_column(table: Table, name: str, notes: list[str]) -> str:
    """The column that a name, or a position from 1, stands for."""
    columns = list(table.headers)
    found = columns_named(table, name)
    if len(found) > 1:
        measured = [column for column in found if column_role(table, column) is Role.OTHER]
        if len(measured) != 1:
            choices = " or ".join(f"{quoted(c)} (position {columns.index(c) + 1})" for c in found)
            raise ValueError(f"Several columns are named {quoted(name)}. Say which: {choices}.")
        notes.append(f"Took {quoted(name)} to mean {quoted(measured[0])}; its namesake numbers the cases.")
        return measured[0]
    if found:
        return found[0]
    position = name.strip().removeprefix("#")
    if position.isdecimal() and 1 <= int(position) <= len(columns):
        return columns[int(position) - 1]
    close = get_close_matches(name, columns, n=1)
    hint = transposition_hint(table, [name]) or (f" Did you mean {quoted(close[0])}?" if close else "")
    raise ValueError(
        f"There is no column {quoted(name)}.{hint} The columns are {listed(columns, 30)}; "
        f"a position from 1 to {len(columns)} also works."
    )


def split_list(texts: str | Iterable[str], names: Iterable[Any]) -> list[str]:
    """The items in repeated or comma-separated text. A comma inside one of the `names` does not separate."""
    known = {_comma_key(name): name for name in map(as_text, names) if "," in name}
    items = []
    for text in [texts] if isinstance(texts, str) else texts:
        parts = str(text).split(",")
        while parts:
            longest = min(len(parts), max((name.count(",") + 1 for name in known), default=1))
            count = next((n for n in range(longest, 1, -1) if _comma_key(",".join(parts[:n])) in known), 1)
            item, parts = ",".join(parts[:count]), parts[count:]
            items.append(item if count == 1 else known[_comma_key(item)])
    return items


def _comma_key(name: str) -> str:
    """Spaces beside a comma, and quotes around the name, are the typist's choice."""
    return spelling_key(re.sub(r"\s*,\s*", ",", name).strip(" \"'"))


def find_columns(table: Table, names: str | Iterable[str], notes: list[str]) -> list[str]:
    """The columns in repeated or comma-separated names. '3-6' stands for those positions."""
    columns = []
    for name in split_list(names, [*table.headers, *table.headers.values()]):
        first, _, last = name.strip().partition("-")
        is_range = first.isdecimal() and last.isdecimal() and not columns_named(table, name)
        if is_range and int(first) <= int(last):
            columns += [find_column(table, f"#{j}", notes) for j in range(int(first), int(last) + 1)]
        else:
            columns.append(find_column(table, name, notes))
    return list(dict.fromkeys(columns))


def match_label(text: Any, labels: Sequence[Any]) -> Any:
    """The one label that typed text stands for, ignoring case and spacing if need be; else the text."""
    text = clean(as_text(text))
    value = as_number(text)
    for matches in (
        [label for label in labels if as_text(label) == text],
        [label for label in labels if spelling_key(as_text(label)) == spelling_key(text)],
        [label for label in labels if value is not None and as_number(label) == value],
    ):
        if len(matches) == 1:
            return matches[0]
    return text


def find_labels(texts: Iterable[str], labels: Sequence[Any]) -> list[Any]:
    """The classes in repeated or comma-separated text."""
    found = [match_label(item, labels) for item in split_list(texts, labels)]
    if unknown := [label for label in found if label not in labels]:
        raise ValueError(f"There is no class {listed(unknown)}. The classes are {listed(labels)}.")
    return found
