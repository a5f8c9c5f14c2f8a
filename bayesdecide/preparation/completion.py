"""Moments with the holes filled in by several imputations."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from bayesdecide.data.dataset import Dataset
from bayesdecide.data.moments import Moments
from bayesdecide.preparation.evidence import View
from bayesdecide.preparation.holes import Holes
from bayesdecide.preparation.imputation import imputations, spell_out_weights
from bayesdecide.preparation.space import WIDE_FEATURES
from bayesdecide.preparation.summary import Summary
from bayesdecide.preparation.transform import PowerTransform, transformed_rows


def completions_of(summary: Summary, transform: PowerTransform | None, bent: Moments) -> list[Dataset]:
    """Limits are filled after the transform, under which the complete rows have the moments `bent`."""
    if transform is None or summary.holed.sides is None:
        return imputations(summary)
    found = imputations(Summary(bent, transformed_rows(summary.holed, transform), summary.n_distinct))
    return [rows.mapped(transform.invert) for rows in found]


def completed_rows(rows: Dataset, transform: PowerTransform | None, imputation: int) -> Dataset:
    """Rows of weight 1 or less in their own order, with one imputation in their holes."""
    bent, values = transformed_rows(rows.complete(), transform).moments(), rows.values.copy()
    found = completions_of(Summary.of(rows), transform, bent)
    values[np.isnan(values).any(axis=1)] = found[imputation % len(found)].values
    return rows.with_values(values)


def blind_completion(holed: Dataset, completion: Dataset, moments: Moments) -> Dataset:
    """The rows with each hole at its mean given the row's other cells, whatever the class.

    A cell that was imputed from its row's class would give that class away to leave-one-out. `completion`
    supplies the cells past limits, and `moments` are those of all the rows once completed.
    """
    if not np.isnan(holed.values).any():  # The holes were all in columns that are left out.
        return completion
    holed = spell_out_weights(holed)
    is_hole, factor = np.isnan(holed.stated), moments.total_factor()
    scale = np.sqrt((factor**2).sum(axis=0) / moments.counts.sum()) + 1e-300
    standard = np.where(is_hole, 0, (completion.values - moments.grand_mean) / scale)
    if is_hole.any() and (p := moments.n_features) <= WIDE_FEATURES:
        n, factor = moments.counts.sum(), factor / scale
        precision = np.linalg.inv((factor.T @ factor + p * p / n * np.eye(p)) / n)
        rows = Dataset(np.where(is_hole, np.nan, standard), np.zeros(len(holed), dtype=int), 1)
        for at, holes, mean, _ in Holes(rows).conditionals(np.zeros((1, p)), precision[None]):
            standard[at[:, None], holes] = mean
    return completion.with_values(np.where(is_hole, moments.grand_mean + scale * standard, completion.values))


def pooled(complete: Moments, completions: Sequence[Dataset]) -> Moments:
    """The moments with each holed row split evenly among its completions."""
    if not len(completions[0]):
        return complete
    rows = reduce(Dataset.joined, completions)
    return complete.merged(replace(rows, weights=rows.frequencies / len(completions)).moments())


def completed(
    complete: Mapping[View, Moments], completions: Sequence[Dataset], transform: PowerTransform | None
) -> Mapping[View, Moments]:
    """Each view with the class means of its own imputation, and the scatter of all imputations together.

    Scatters that differed in one imputed cell would give that row's other cells away in a model file.
    """
    if not len(completions[0]):
        return complete
    bent = [transformed_rows(rows, transform) for rows in completions]
    members = bent[0].class_weights
    totals = np.array([members @ rows.values for rows in bent])
    together = pooled(Moments.from_rows(bent[0].values[:0], bent[0].codes[:0], len(members)), bent)
    found = {}
    for view, moments in complete.items():
        merged = moments.merged(together)
        shifts = (totals[view.imputation % len(bent)] - totals.mean(axis=0)) / np.maximum(merged.counts, 1e-300)[
            :, None
        ]
        found[view] = replace(merged, means=merged.means + shifts)
    return found
