"""Results that print in a terminal and in a notebook from one description."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from html import escape
from math import inf, isnan
from textwrap import fill

import pandas as pd

_WIDTH = 100

type Block = str | pd.DataFrame


class Printable(ABC):
    """A result made of paragraphs and tables."""

    @abstractmethod
    def _blocks(self) -> list[Block]: ...

    def __repr__(self) -> str:
        return "\n\n".join(_as_text(block) for block in self._blocks() if len(block))

    def _repr_html_(self) -> str:
        body = "\n".join(_as_html(block) for block in self._blocks() if len(block))
        # The classes keep a notebook from typesetting a label such as $a_b$.
        return f'<div class="tex2jax_ignore mathjax_ignore">\n{body}\n</div>'


def number(value: float) -> str:
    """Three significant digits, or all the whole ones of a large value."""
    if isnan(value):
        return "-"
    if abs(value) >= 100:
        return f"{value:.0f}"
    return f"{value:.3g}"


def with_interval(estimate: float, low: float, high: float) -> str:
    if isnan(low):
        return number(estimate)
    # Beside the interval's width, anything smaller than this is rounding noise.
    shown = [0.0 if abs(value) < 1e-9 * (high - low) < inf else value for value in (estimate, low, high)]
    return "{} ({} to {})".format(*map(number, shown))


def _as_text(block: Block) -> str:
    if isinstance(block, str):
        return "\n".join(fill(line, _WIDTH, break_on_hyphens=False) for line in block.splitlines())
    return block.to_string(float_format=number, na_rep="-")


def _as_html(block: Block) -> str:
    if isinstance(block, str):
        return f"<p>{'<br>'.join(escape(line) for line in block.splitlines())}</p>"
    return block.to_html(float_format=number, na_rep="-", escape=True)


def joined(words: Iterable[str], conjunction: str = "and") -> str:
    *first, last = list(words) or [""]
    return f"{', '.join(first)} {conjunction} {last}" if first else last
