"""The kinds of content that the page's template knows. All hold plain text, which the template escapes."""

from __future__ import annotations

import warnings
from base64 import b64encode
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from io import BytesIO
from typing import Any, ClassVar

import pandas as pd
from matplotlib import style
from matplotlib.figure import Figure

from bayesdecide.plots.style import HEIGHT, WIDTH
from bayesdecide.scoring.display import number

# The browser sets the text, so that it shows in any script; the salt makes the file repeatable.
_SVG_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "bayesdecide"}


@dataclass(frozen=True)
class Text:
    """A paragraph for each line. `kind` is "text", "lead", "aside", "absent" or "verbatim"."""

    text: str
    kind: str = "text"


@dataclass(frozen=True)
class Grid:
    """The first cell of each row names it. A cell's second line is set small."""

    caption: str
    header: list[str]
    rows: list[list[str]]
    kind: ClassVar[str] = "table"

    @classmethod
    def of(cls, frame: pd.DataFrame, caption: str, corner: str) -> Grid:
        """Floats are taken for measurements and rounded, so pass labels as text."""
        rows = [
            [str(name), *(number(cell) if isinstance(cell, float) else str(cell) for cell in cells)]
            for name, *cells in frame.itertuples(name=None)
        ]
        return cls(caption, [corner, *map(str, frame.columns)], rows)


@dataclass(frozen=True)
class Picture:
    title: str
    caption: str
    source: str
    kind: ClassVar[str] = "picture"


type Block = Text | Grid | Picture


def attempted(title: str, build: Callable[[], Iterable[Block]]) -> Sequence[Block]:
    """Some blocks or, where these data do not allow them, the reason."""
    try:
        return list(build())
    except ValueError as error:
        return [Text(f"{title}: not shown. {error}", "absent")]


def picture(title: str, caption: str, draw: Callable[..., Any], height: float = HEIGHT) -> Sequence[Block]:
    """What ``draw(ax=...)`` draws, without pyplot, so that no window opens and no backend is chosen."""

    def build() -> list[Block]:
        with style.context(["default", _SVG_STYLE]), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
            figure, file = Figure((WIDTH, height), layout="constrained"), BytesIO()
            draw(ax=figure.subplots())
            figure.savefig(file, format="svg", metadata={"Date": None})
        return [Picture(title, caption, f"data:image/svg+xml;base64,{b64encode(file.getvalue()).decode()}")]

    return attempted(title, build)
