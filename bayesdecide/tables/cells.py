"""What one cell holds: nothing, a number or text."""

import re
import unicodedata
from typing import Any

from bayesdecide.data.columns import LIMIT

# Marks that no one uses as a class name. Case counts: "Na" is sodium.
NO_LABEL = frozenset({"", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "<NA>", "?", ".", "#N/A", "\\N"})
# Among numbers more words mean "missing". "n.d." and "<LOD" do not: they say that the value is small.
NO_NUMBER = frozenset(
    {mark.lower() for mark in NO_LABEL}
    | {"none", "nil", "missing", "n.a.", "..", "...", "*", "-", "--", "---", "\N{EN DASH}", "\N{EM DASH}"}
)
SHEET_ERROR = re.compile(r"#(?:[A-ZÀ-Ü/0¡]+[!?]|N/?[ADV])|Err:\d+")

_INVISIBLE = re.compile("[\0\ufeff\u200b\u200e\u200f\x1a]")
_FIXED_SPACE = re.compile("[\u00a0\u2007\u202f]")
_MINUS = str.maketrans({"\N{MINUS SIGN}": "-", "\N{EN DASH}": "-", "\N{RIGHT SINGLE QUOTATION MARK}": "'"})
_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_WRAPPED_NEGATIVE = re.compile(r"\(([\d.,' ]+)\)|([\d.,' ]+)-")
_USUAL_FRACTION = re.compile(r"-?\d+\.(?:\d{4,}|\d\d?)", re.ASCII)  # A short cut for most cells.
_INFINITY = re.compile(r"[+-]?inf(inity)?", re.IGNORECASE)
_NUMBER = {
    mark: re.compile(
        rf"[+-]?(?=[{mark}]?\d)(\d*|[1-9]\d{{0,2}}([{other} ']\d{{3}})+)([{mark}]\d*)?([eE][+-]?\d+)?",
        re.ASCII,
    )
    for mark, other in (".,", ",.")
}
_TO_FLOAT = {".": str.maketrans("", "", ", '"), ",": str.maketrans(",", ".", ". '")}


def clean(text: str) -> str:
    """Text without stray spaces or invisible characters, with accents composed."""
    if not (text.isascii() and text.isprintable()):
        text = unicodedata.normalize("NFC", _FIXED_SPACE.sub(" ", _INVISIBLE.sub("", text)))
    return text.strip()


def as_text(cell: Any) -> str:
    """A cell as a person would type it: 3, not 3.0."""
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell)


def spelling_key(text: str) -> str:
    """What is left of a name when letter case, letter width, spacing and a final period are ignored."""
    key = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    return key.removesuffix(".") or key


def is_missing(cell: str | float) -> bool:
    """Whether the cell stands for a missing number."""
    return isinstance(cell, str) and (cell.lower() in NO_NUMBER or bool(SHEET_ERROR.fullmatch(cell)))


def readings(cell: str | float) -> dict[str, float]:
    """The cell's value under each decimal mark that fits it. Text fits none; 1,234 fits both."""
    if not isinstance(cell, str):
        return {".": cell, ",": cell}
    if _USUAL_FRACTION.fullmatch(cell):
        return {".": float(cell)}
    if not cell.isascii():
        cell = cell.translate(_FULL_WIDTH | _MINUS)
    if negative := _WRAPPED_NEGATIVE.fullmatch(cell):
        cell = "-" + (negative[1] or negative[2])
    if _INFINITY.fullmatch(cell):
        return readings(float(cell))
    return {mark: float(cell.translate(_TO_FLOAT[mark])) for mark in ".," if _NUMBER[mark].fullmatch(cell)}


def as_number(cell: str | float) -> float | None:
    """The number that a name or a label spells, if it spells one; with a decimal point where either mark fits."""
    return next(iter(readings(cell).values()), None)


def is_number(cell: str | float) -> bool:
    """A limit such as "<0.5" counts too."""
    limit = LIMIT.fullmatch(cell) if isinstance(cell, str) else None
    return bool(readings(limit["number"] if limit else cell))


def is_word(cell: str | float) -> bool:
    """Whether the cell holds text other than a number or a mark for a missing one."""
    return not is_number(cell) and not is_missing(cell)
