"""What measuring a missing cell is expected to save.

A result saves something only if it changes the action. The saving is the mean, over the results that the model
expects, of what keeping the present action would then cost beyond the best one.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bayesdecide.arrays import Array, blocks, equal_groups, log_or_minus_inf, softmax
from bayesdecide.data.cells import Cells, patterns
from bayesdecide.decision import best_action
from bayesdecide.inference import Posterior
from bayesdecide.predictive.batches import class_probabilities
from bayesdecide.predictive.stepwise import Law
from bayesdecide.predictive.student import log_constant
from bayesdecide.threads import in_threads

# Results that are tried for one cell, shared among the classes. They crowd about each class's centre, and reach
# sinh(REACH) of its scales either way.
RESULTS, FEWEST_RESULTS, REACH = 192, 24, 4.0
# No level is ruled out for a class, however its features point.
LEAST_LEVEL_SHARE = 0.005
BLOCK_CELLS = 2**17


@dataclass(frozen=True)
class Levels:
    """A flag or category: the positions of its features, and their values (level, feature)."""

    features: Array
    coding: Array


def expected_savings(
    posterior: Posterior, cells: Cells, categories: list[Levels], prevalence: Array, costs: Array
) -> Array:
    """As (row, feature), and NaN where the cell is known. A category's saving stands at each of its features."""
    proba = class_probabilities(posterior.predictive, cells, prevalence)
    regrets = costs[:, best_action(proba, costs)[0], None] - costs[:, None]  # (class, row, action)
    holes, laws = np.isnan(cells.stated), posterior.predictive().laws()
    values, savings = _with_likely_values(posterior, cells), np.full(holes.shape, np.nan)
    expected = np.zeros((len(prevalence), *holes.shape))

    def assess(rows: Array) -> None:
        known, missing = (marks[rows].nonzero()[1].reshape(len(rows), -1) for marks in (~holes, holes))
        outlook = _Outlook.of(laws, values[rows], known, missing, log_or_minus_inf(prevalence), proba[rows].T)
        at, columns = np.repeat(np.arange(len(rows)), missing.shape[1]), missing.ravel()
        expected[:, rows[at], columns] = outlook.mean_results(columns)
        for some in blocks(len(at), RESULTS * len(prevalence), BLOCK_CELLS):
            savings[rows[at[some]], columns[some]] = outlook.savings(some, at[some], columns[some], regrets[:, rows])

    n_holes = np.count_nonzero(holes, axis=1)
    alike = [rows for rows in equal_groups(n_holes) if len(rows) and n_holes[rows[0]]]
    row_cells = max(laws[0].factors.size, len(laws) * laws[0].locations.size)
    in_threads(assess, [rows[some] for rows in alike for some in blocks(len(rows), row_cells, 4 * BLOCK_CELLS)])
    for levels in categories:
        if len(rows := np.flatnonzero(holes[:, levels.features].all(axis=1))):
            chances = np.einsum("rk,krl->rl", proba[rows], _level_shares(levels, expected[:, rows]))
            after = _at_each_level(posterior, cells.take(rows), levels, prevalence)
            gains = np.einsum("rlk,kra->rla", after, regrets[:, rows]).max(axis=2)
            savings[np.ix_(rows, levels.features)] = (chances * gains).sum(axis=1, keepdims=True)
    return savings


@dataclass(frozen=True)
class _Outlook:
    """What each setting expects of some rows' missing cells, which are laid out one row after another.

    Attributes
    ----------
    shares : (setting, class, row)
        Its class probabilities times its weight.
    centres, scales : (setting, class, cell)
    dof : (setting, class, 1)
    anchors : (class, row)
        The model's own probabilities over the sum of the shares.
    """

    laws: list[Law]
    shares: Array
    centres: Array
    scales: Array
    dof: Array
    anchors: Array

    @classmethod
    def of(
        cls, laws: list[Law], values: Array, known: Array, missing: Array, log_prevalence: Array, proba: Array
    ) -> _Outlook:
        found, each = [], np.arange(len(values))
        for law in laws:
            walk = law.walk(law.standardise(values)[:, None], known)
            scores = law.log_densities(walk, np.full(len(each), known.shape[1]), each)[..., 0]
            shares = law.weight * softmax(scores + log_prevalence[:, None], axis=0)
            found.append([shares, *(part.reshape(len(shares), -1) for part in law.expected(walk, missing))])
        shares, centres, scales, dof = map(np.array, zip(*found, strict=True))
        # Draws and limits move the probabilities a little from the laws' own, and would do so after a test too.
        return cls(laws, shares, centres, scales, dof, (proba + 1e-300) / (shares.sum(axis=0) + 1e-300))

    def mean_results(self, columns: Array) -> Array:
        """As (class, cell), in the features' own units."""
        pairs = zip(self.laws, self.centres, strict=True)
        return np.sum([law.weight * law.restore(centres, columns) for law, centres in pairs], axis=0)

    def savings(self, cells: slice, rows: Array, columns: Array, regrets: Array) -> Array:
        """By the trapezoid rule over results (result, cell) that all settings share."""
        heaviest, n_classes = int(np.argmax([law.weight for law in self.laws])), len(regrets)
        steps = np.sinh(np.linspace(-REACH, REACH, max(RESULTS // n_classes, FEWEST_RESULTS)))[:, None, None]
        grid = self.centres[heaviest, :, cells] + steps * self.scales[heaviest, :, cells]
        results = self.laws[heaviest].restore(np.sort(grid.reshape(-1, len(columns)), axis=0), columns)
        after, chances = np.zeros((n_classes, *results.shape)), np.zeros(results.shape)
        for i, law in enumerate(self.laws):
            shares, dof = self.shares[i][:, None, rows], self.dof[i][..., None]
            centres, scales = self.centres[i][:, None, cells], self.scales[i][:, None, cells]
            standard = law.standardise(results, columns)
            deviances = (dof + 1) * np.log1p(((standard - centres) / scales) ** 2 / dof)
            logs = log_constant(dof, 1) - np.log(scales) - deviances / 2
            after += law.weight * softmax(logs + log_or_minus_inf(shares), axis=0)
            masses = np.exp(logs - logs.max(axis=1, keepdims=True)) * (np.gradient(standard, axis=0) + 1e-300)
            chances += (masses * (shares * self.anchors[:, None, rows] / masses.sum(axis=1, keepdims=True))).sum(axis=0)
        after *= self.anchors[:, None, rows]
        gains = np.einsum("knc,kca->anc", after, regrets[:, rows]).max(axis=0) / after.sum(axis=0)
        return (chances * gains).sum(axis=0)


def _with_likely_values(posterior: Posterior, cells: Cells) -> Array:
    values, limited = cells.values.copy(), np.flatnonzero(cells.all_sides().any(axis=1))
    for rows, observed in patterns(cells.stated[limited]) if len(limited) else ():
        values[limited[rows]] = posterior.predictive(observed).likely_values(cells.take(limited[rows]))
    return values


def _level_shares(levels: Levels, expected: Array) -> Array:
    """The shares (class, row, level) whose mix of the levels gives the features their expected values."""
    means = np.pad(expected[..., levels.features], [(0, 0), (0, 0), (0, 1)], constant_values=1)
    shares = means @ np.linalg.pinv(np.pad(levels.coding, [(0, 0), (0, 1)], constant_values=1))
    shares = np.maximum(shares, LEAST_LEVEL_SHARE)
    return shares / shares.sum(axis=-1, keepdims=True)


def _at_each_level(posterior: Posterior, cells: Cells, levels: Levels, prevalence: Array) -> Array:
    """The probabilities (row, level, class)."""
    filled = cells.take(np.repeat(np.arange(len(cells)), len(levels.coding)))
    filled.values[:, levels.features] = np.tile(levels.coding, (len(cells), 1))
    return class_probabilities(posterior.predictive, filled, prevalence).reshape(len(cells), len(levels.coding), -1)
