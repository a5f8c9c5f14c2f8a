"""Class probabilities of new rows, from point estimates or from posterior draws.

Arrays here put the class first and the row last, as (class, row) or (class, draw, row), since NumPy
reduces fastest over a leading axis.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from bayesdecide.arrays import Array
from bayesdecide.data.cells import Cells

if TYPE_CHECKING:
    from bayesdecide.predictive.stepwise import Law


@dataclass(frozen=True)
class Assessment:
    """All that `decide` needs of a block of rows.

    Attributes
    ----------
    proba : (class, row)
    typicality : (row,)
    mc_error : (row,) or 0
    replicates : function, or None for point estimates
        Of some of the rows and a size: about that many posterior draws of their probabilities, (class, row, draw).
    """

    proba: Array
    typicality: Array
    mc_error: Array | float = 0.0
    replicates: Callable[[Array | slice, int], Array] | None = None


class Predictive(Protocol):
    """The distribution of a new row in each class."""

    @property
    def takes_holes(self) -> bool:
        """Whether it integrates out each row's own holes, so long as all rows in a call have equally many."""

    @property
    def is_sampled(self) -> bool:
        """Whether it averages over draws, and so is no closed form."""

    @property
    def block_rows(self) -> int:
        """How many rows to pass at a time, so that memory stays bounded."""

    @property
    def work_per_row(self) -> int:
        """Roughly how many multiplications a row takes, which says whether threads are worth starting."""

    def marginal(self, observed: Array) -> Predictive:
        """The same for rows that have only these cells. It takes whole rows, and ignores the others."""

    def likely_values(self, cells: Cells) -> Array:
        """The rows with a likely value in place of each limit."""

    def scores(self, cells: Cells, log_prevalence: Array) -> Array:
        """Log class probabilities up to a constant per row, as (class, row)."""

    def assess(self, cells: Cells, log_prevalence: Array, counts: Array | None) -> Assessment:
        """Probabilities with their uncertainty. With `counts` the prevalence is uncertain too."""

    def laws(self) -> list[Law]:
        """Each setting with one Student-t per class: exact in closed form, and close where there are draws."""

    def rows_from_uniforms(self, k: int, uniforms: Array) -> Array:
        """Rows of class `k`, each from two more uniform numbers than there are features."""
