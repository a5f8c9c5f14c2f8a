"""Each training row's probabilities under the model without it."""

from itertools import compress

import numpy as np

from bayesdecide.arrays import Array, blocks, log_or_minus_inf, softmax
from bayesdecide.data.dataset import Dataset, patterns
from bayesdecide.fitted.model import Model
from bayesdecide.inference import Holdout
from bayesdecide.inference.left_out import removed_weights
from bayesdecide.messages import TooLittleDataError
from bayesdecide.progress import Progress


def left_out_probabilities(model: Model, rows: Dataset, prevalence: Array, shown: bool) -> Array:
    """As (row, class). `rows` have all the training columns. Only a row that cannot be downdated is refitted."""
    _check_same_rows(model, rows)
    rows, log_prevalence = rows.with_values(model.screening.apply(rows.values)), log_or_minus_inf(prevalence)
    scores = np.repeat(log_prevalence[:, None], len(rows), axis=1)
    unreliable = np.zeros(len(rows), dtype=bool)
    for group, observed in patterns(rows.values):
        for block in blocks(len(group), 1, model.posterior.predictive().block_rows) if observed.any() else []:
            at, cells = group[block], None if observed.all() else observed
            scores[:, at], unreliable[at] = model.posterior.left_out(rows.take(at), cells, log_prevalence)
    with Progress(
        "Refitting without each influential row", unreliable.sum(), shown and bool(unreliable.any())
    ) as progress:
        for i in np.flatnonzero(unreliable).tolist():
            scores[:, i] = _scores_without(model, rows, i, log_prevalence)
            progress.advance()
    # Where no class with any prevalence can explain a row, only the prevalences are left.
    return softmax(np.where(np.isfinite(scores).any(axis=0), scores, log_prevalence[:, None]), axis=0).T


def _scores_without(model: Model, rows: Dataset, i: int, log_prevalence: Array) -> Array:
    weights = rows.frequencies.copy()
    weights[i] -= removed_weights(rows)[i]
    rest = Dataset(rows.values, rows.codes, rows.n_classes, weights).take(weights > 0)
    present = rest.counts > 0  # A class whose only row is out cannot be predicted.
    rest = Dataset(rest.values, (present.cumsum() - 1)[rest.codes], int(present.sum()), rest.weights)
    classes = list(compress(model.evidence.classes.tolist(), present))
    holdout = Holdout(rows.values[i], rest, present, classes, model.features, log_prevalence[present])
    scores = np.full(rows.n_classes, -np.inf)
    try:
        scores[present] = model.engine.refit_scores(model.posterior, holdout)
    except TooLittleDataError as error:
        raise TooLittleDataError(f"Leave-one-out fails once a row is out. {error}") from None
    return scores


def _check_same_rows(model: Model, rows: Dataset) -> None:
    is_same = np.allclose(rows.counts, model.moments.counts)
    if is_same and model.has_sample and model.evidence.screening is None:
        complete, known = rows.complete(), model.evidence.summary.complete
        members = (complete.codes == np.arange(rows.n_classes)[:, None]) * complete.frequencies
        gaps = members @ complete.values - known.counts[:, None] * known.means
        is_same = bool((np.abs(gaps) <= 1e-8 * (members @ np.abs(complete.values))).all())
    if not is_same:
        raise ValueError(
            "loo_proba needs the rows, labels and weights that the model was fitted to, and these differ. "
            "For new rows use predict_proba."
        )
