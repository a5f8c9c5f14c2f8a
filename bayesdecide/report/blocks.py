"""The kinds of content that the page's template knows. All hold plain text, which the template escapes."""

from __future__ import annotations

import re
import warnings
from base64 import b64encode
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from io import BytesIO
from math import floor, isnan, log10
from typing import Any, ClassVar

import pandas as pd
from matplotlib import style
from matplotlib.figure import Figure

from bayesdecide.plots.style import HEIGHT, WIDTH, move_legend_below
from bayesdecide.scoring.display import number

# The browser sets the text, so that it shows in any script; the salt makes the file repeatable.
_SVG_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "bayesdecide"}
_OPTION = r"(?<![\w-])--[a-z]|`|\b[a-z_]+=[\"\[T]|[a-z]Discriminant|pass it as groups"
# A picture is drawn again at this width in inches for a phone, where its text would otherwise be too small.
_NARROW_WIDTH = 4.2


@dataclass(frozen=True)
class Text:
    """A paragraph for each line. `kind` is "text", "lead", "verdict", "aside", "absent", "verbatim" or "heading"."""

    text: str
    kind: str = "text"


@dataclass(frozen=True)
class Grid:
    """The first cell of each row names it. A cell's later lines are set small. `style` may be "card"."""

    caption: str
    header: list[str]
    rows: list[list[str]]
    style: str = "figures"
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
    narrow_source: str
    kind: ClassVar[str] = "picture"


type Block = Text | Grid | Picture


def percent(share: float) -> str:
    """Whole points, and a digit more near 0 and 100, where rounding would claim never or always."""
    if isnan(share):
        return "-"
    nearest_end = min(share, 1 - share)
    decimals = 0 if nearest_end < 1e-9 or nearest_end >= 0.02 else min(-floor(log10(100 * nearest_end)), 4) or 1
    return f"{share:.{decimals}%}"


def without_remedies(text: str) -> str:
    """A note for a reader who has no program to run: without the asides and sentences that name its options."""
    sentences = re.split(r"(?<=\.) ", re.sub(rf" ?\([^()]*(?:{_OPTION})[^()]*\)|; [^;.]*(?:{_OPTION})[^.]*", "", text))
    return " ".join(sentence for sentence in sentences if not re.search(_OPTION, sentence))


def attempted(title: str, build: Callable[[], Iterable[Block]]) -> Sequence[Block]:
    """Some blocks or, where these data do not allow them, the reason."""
    try:
        return list(build())
    except ValueError as error:
        return [Text(f"{title}: not shown. {without_remedies(str(error))}", "absent")]


def picture(title: str, caption: str, draw: Callable[..., Any], height: float = HEIGHT) -> Sequence[Block]:
    """What ``draw(ax=...)`` draws, without pyplot, so that no window opens and no backend is chosen."""

    def build() -> list[Block]:
        with style.context(["default", _SVG_STYLE]), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
            figure = Figure((WIDTH, height), layout="constrained")
            draw(ax=(ax := figure.subplots()))
            wide = _as_svg(figure)
            figure.set_size_inches(_NARROW_WIDTH, height + move_legend_below(ax))
            return [Picture(title, caption, wide, _as_svg(figure))]

    return attempted(title, build)


def _as_svg(figure: Figure) -> str:
    figure.savefig(file := BytesIO(), format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{b64encode(file.getvalue()).decode()}"
