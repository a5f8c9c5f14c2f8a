"""Column names: making them distinct, and what they say about a column."""

import re
from collections import Counter
from collections.abc import Sequence

_UNNAMED = re.compile(r"Unnamed: \d+|\.\.\.\d+")  # As pandas and R's readr write a blank name.
_ID_WORDS = {"id", "ids", "uid", "identifier", "rowid", "rowname", "rownames", "barcode", "mrn"}
_SUBJECT_WORDS = {"subject", "subj", "patient", "participant", "animal", "person"}
_CASE_WORDS = _SUBJECT_WORDS | {"case", "sample", "specimen", "obs", "observation", "record", "row", "item"}
_NUMBER_WORDS = {"#", "no", "nr", "num", "number", "code", "index", "idx", "serial", "seq", "name", "names"}
_MEASURE_WORDS = {
    *("age", "dose", "dosage", "conc", "concentration", "time", "day", "days", "week", "weeks", "hours"),
    *("temp", "temperature", "weight", "mass", "height", "length", "width", "depth", "size", "area"),
    *("volume", "distance", "count", "score", "level", "rate", "ph", "mg", "kg", "mm", "cm", "ml"),
}


def distinct_names(headers: Sequence[str]) -> dict[str, str]:
    """Map a distinct name to each header: 'column 3' for a blank one, 'N#1' and 'N#2' for a repeated one."""
    headers = ["" if _UNNAMED.fullmatch(header) else " ".join(header.split()) for header in headers]
    total, seen = Counter(headers), Counter[str]()
    names: dict[str, str] = {}
    for position, header in enumerate(headers, start=1):
        seen[header] += 1
        name = f"{header}#{seen[header]}" if total[header] > 1 else header
        name = name if header else f"column {position}"
        while name != header and (name in total or name in names):
            name += "_"
        names[name] = header
    return names


def names_an_id(header: str) -> bool:
    """Whether the name alone marks an identifier, even one that repeats: 'ID', 'PatientID', 'subject'."""
    words = _words(header)
    if words & _MEASURE_WORDS:
        return False
    return bool(words & _ID_WORDS) or (may_name_an_id(header) and bool(words & _SUBJECT_WORDS))


def may_name_an_id(header: str) -> bool:
    """Whether the name suits an identifier, but also a measurement: 'Case #', 'index', 'NO'."""
    words = _words(header)
    return bool(words) and words <= _CASE_WORDS | _NUMBER_WORDS | _ID_WORDS


def names_a_subject(header: str) -> bool:
    return bool(_words(header) & _SUBJECT_WORDS)


def names_a_measurement(header: str) -> bool:
    return bool(_words(header) & _MEASURE_WORDS)


def names_a_date(header: str) -> bool:
    words = _words(header)
    return bool(words & {"date", "datum", "fecha", "dob", "timestamp"}) and not words & _MEASURE_WORDS


def _words(header: str) -> set[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z][A-Za-z])", " ", header).lower()
    # Run-together names, such as CASENO and subjid.
    spaced = re.sub(rf"\b({'|'.join(_CASE_WORDS)})(id|no|nr|num)\b", r"\1 \2", spaced)
    return set(re.findall(r"[^\W_]+|#", spaced))
