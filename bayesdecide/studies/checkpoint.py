"""Finished replicates of a study on disk, a line of JSON each, so that an interrupt loses none."""

import json
from pathlib import Path
from typing import Any

_FORMAT = "bayesdecide study 1"

type Records = list[dict[str, Any]]


class Checkpoint:
    """An append-only file whose first line holds a digest of each of the study's settings."""

    def __init__(self, path: str | Path, settings: dict[str, str]) -> None:
        self.path, self.settings = Path(path).expanduser(), settings

    def resume(self) -> dict[int, Records]:
        """The records of each finished replicate. Starts the file if there is none."""
        if not self.path.exists() or self.path.stat().st_size == 0:
            self._append({"format": _FORMAT, "settings": self.settings})
        *lines, unfinished = self.path.read_bytes().split(b"\n")
        try:
            header, *entries = (json.loads(line) for line in lines)
            saved = header["settings"] if header["format"] == _FORMAT else {}
            changed = [name for name, value in self.settings.items() if saved[name] != value]
            finished = {entry["replicate"]: entry["records"] for entry in entries}
        except (ValueError, KeyError, TypeError):
            raise ValueError(f"{self.path} is damaged or is not a study checkpoint. Name another file.") from None
        if changed:
            raise ValueError(
                f"{self.path} was made by a study that differs in its {' and '.join(changed)}. "
                "Repeat that study's call to resume it, or name another file."
            )
        with self.path.open("r+b") as file:
            file.truncate(self.path.stat().st_size - len(unfinished))
        return finished

    def add(self, replicate: int, records: Records) -> None:
        self._append({"replicate": replicate, "records": records})

    def _append(self, entry: dict[str, Any]) -> None:
        with self.path.open("ab") as file:
            file.write(json.dumps(entry).encode() + b"\n")
