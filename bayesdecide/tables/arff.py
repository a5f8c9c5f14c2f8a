"""Weka's ARFF files. Neither SciPy nor liac-arff reads comments, tabs and escapes as Weka does."""

import re
from dataclasses import replace

import pandas as pd

from bayesdecide.messages import option, quoted
from bayesdecide.tables.cells import clean
from bayesdecide.tables.columns import convert_columns
from bayesdecide.tables.layout import Row, name_columns
from bayesdecide.tables.table import ReadOptions, Table

ARFF_START = re.compile(r"(\s*%.*\n)*+\s*@relation\s", re.IGNORECASE)
WEIGHT = "instance weight"
_TOKEN = re.compile(r"""%.*|'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|[,{}]|[^\s,{}%]+""")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}


def read_arff(text: str, options: ReadOptions) -> Table:
    """Read a dense ARFF file. Its levels are declared, so none is merged with another or taken for missing."""
    if options.transpose:
        raise ValueError(f"An ARFF file always has its cases in rows. Leave out {option('transpose', True)}.")
    names: list[str] = []
    levels, rows, weights, in_data = {}, [], {}, False
    for number, line in enumerate(text.split("\n"), start=1):
        tokens = [token for token in _TOKEN.findall(line) if not token.startswith("%")]
        if not tokens:
            continue
        if not in_data:
            in_data = tokens[0].lower() == "@data"
            if tokens[0].lower() == "@attribute" and len(tokens) > 2:
                if tokens[2] == "{":
                    levels[len(names)] = {"", *_words(tokens[3:]), *_between_commas(tokens[3:])}
                names.append(_unquoted(tokens[1]))
            continue
        if tokens[0] == "{":
            raise ValueError(f"Line {number} is sparse ARFF, which is not read. Save it dense or as CSV.")
        if tokens[-3::2] == ["{", "}"]:
            tokens, weights[number] = tokens[:-3], tokens[-2]
        rows.append(Row(number, _cells(tokens, names, levels, number)))
    if not rows:
        raise ValueError("The ARFF file has no rows below @data.")
    if weights:
        names, rows = [*names, WEIGHT], [Row(line, [*cells, weights.get(line, "1")]) for line, cells in rows]
    cells = pd.DataFrame([row.cells for row in rows], [row.line for row in rows], dtype=object)
    table = name_columns(Table(), cells, names)
    table.weights = WEIGHT if weights else ""
    table.categories = {table.frame.columns[position]: None for position in levels}
    convert_columns(table, replace(options, exact_labels=True), mark=".")
    return table


def _cells(tokens: list[str], names: list[str], levels: dict[int, set[str]], line: int) -> list[str]:
    """Spaces separate cells as commas do, unless the commas alone give the right number."""
    cells = _between_commas(tokens)
    if len(cells) != len(names):
        cells = _words(tokens)
    if len(cells) != len(names):
        raise ValueError(f"Line {line} has {len(cells)} values for {len(names)} attributes. Mark a missing one with ?.")
    for position, declared in levels.items():
        if cells[position] not in declared:
            raise ValueError(
                f"Line {line} holds {quoted(cells[position])}, which the attribute {quoted(names[position])} "
                "does not declare. Correct the one or the other."
            )
    return cells


def _words(tokens: list[str]) -> list[str]:
    return [_unquoted(token) for token in tokens if token not in (",", "{", "}")]


def _between_commas(tokens: list[str]) -> list[str]:
    commas = [i for i, token in enumerate(tokens) if token == ","]
    return [" ".join(_words(tokens[start:end])) for start, end in zip([0, *commas], [*commas, None], strict=True)]


def _unquoted(token: str) -> str:
    if token[0] in "'\"" and token[0] == token[-1]:
        return clean(re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), token[1:-1]))
    return "" if token == "?" else clean(token)
