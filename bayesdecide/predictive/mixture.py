"""The posterior predictive: Bayes' rule under each setting, then the mean over settings."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc

from bayesdecide.arrays import BLOCK_CELLS, Array, blocks, equal_groups, log_sum_exp, softmax
from bayesdecide.data.cells import Cells
from bayesdecide.predictive import Assessment
from bayesdecide.predictive.averaging import Averaging, Estimate, average_densities
from bayesdecide.predictive.draws import Draws
from bayesdecide.predictive.limits import corrections, likely_values
from bayesdecide.predictive.precisions import Points, own_holes, unpack
from bayesdecide.predictive.replicates import Replicator, Seen, family
from bayesdecide.predictive.stepwise import Law
from bayesdecide.preparation.space import Space
from bayesdecide.truncation import tail_moments

# Every row meets this many replicates first.
N_REPLICATES = 240
# More replicates help only if they rest on more of the draws.
DRAWS_PER_REPLICATE = 2


@dataclass(frozen=True)
class Part:
    """One setting's weight, coordinates and draws."""

    weight: float
    space: Space
    draws: Draws

    def law(self) -> Law:
        one, space = self.draws.matched, self.space
        covariances, locations = unpack(one.precisions.covariances[:, 0]), one.locations[:, 0]
        floors = np.zeros(len(covariances))
        if space.is_wide:  # The last coordinate has only the ridge, as has every direction outside the rows' span.
            floors, covariances = covariances[:, -1, -1], covariances[:, :-1, :-1]
        variances, axes = np.linalg.eigh(covariances)
        factors = np.sqrt(np.maximum(variances - floors[:, None], 0))[:, :, None] * axes.mT
        if space.is_wide:
            factors, locations = factors @ space.basis.T, locations[:, :-1] @ space.basis.T
        shape = locations, factors, floors, 1 + one.mean_variance, one.predictive_dof[:, 0, 0]
        return Law(self.weight, space.transform, space.centre, space.scale, *shape)


class _Completed(NamedTuple):
    """Rows with likely values in place of limits, and what that leaves each setting to add to its log densities."""

    values: Array
    corrections: list[Array | None]

    def take(self, rows: Array | slice) -> _Completed:
        return _Completed(self.values[rows], [None if added is None else added[:, rows] for added in self.corrections])


@dataclass(frozen=True, eq=False)
class Mixture:
    """Settings with their draws. `observed` marks the cells that rows have, where they lack some."""

    parts: Sequence[Part]
    seed: int
    averaging: Averaging
    observed: Array | None = None

    @property
    def block_rows(self) -> int:
        draws, space = self.parts[0].draws, self.parts[0].space
        n_classes, _, size = draws.locations.shape
        products = size**2 // 16 if draws.n_draws > 1 else space.n_features // 4
        cells = max(n_classes * max(N_REPLICATES // 8, *self._first_draws), products)
        return max(16, 2**18 // cells)

    @property
    def work_per_row(self) -> int:
        n_classes, _, size = self.parts[0].draws.locations.shape
        return n_classes * (size**2 + 100) * sum(self._first_draws)

    @cached_property
    def _first_draws(self) -> list[int]:
        return [
            self.averaging.draws_in_pass(part.draws.n_draws, self.averaging.pass_divisors[0]) for part in self.parts
        ]

    @cached_property
    def _n_draws(self) -> int:
        return sum(part.draws.n_draws for part in self.parts)

    @property
    def is_sampled(self) -> bool:
        return self.parts[0].draws.n_draws > 1

    @property
    def takes_holes(self) -> bool:
        return not any(part.space.is_wide for part in self.parts)

    def marginal(self, observed: Array) -> Mixture:
        holes = np.flatnonzero(~observed)
        return replace(
            self, parts=[replace(part, draws=part.draws.without(holes)) for part in self.parts], observed=observed
        )

    def project(self, values: Array) -> dict[Space, Points]:
        """The rows in each setting's coordinates."""
        spaces, holes = {part.space for part in self.parts}, own_holes(values, self.observed)
        return {
            space: Points(space.rotate(space.standardise_observed(values, self.observed)), holes) for space in spaces
        }

    def likely_values(self, cells: Cells) -> Array:
        """By the heaviest setting. A wide table's coordinates mix all features, so there each goes by itself."""
        if cells.sides is None:
            return cells.values
        part, values = self.parts[int(self.weights.argmax())], cells.values.copy()
        columns, stated, sides = self._standardised(part.space, cells)
        if part.space.is_wide:
            likely = sides * tail_moments(-sides * stated)[0]
        else:
            likely = likely_values(part.draws.students, stated, sides)
        values[:, columns] = np.where(sides == 0, values[:, columns], part.space.restore(likely))
        return values

    def scores(self, cells: Cells, log_prevalence: Array) -> Array:
        rows = self._completed(cells)
        return self._refine(
            rows, log_prevalence, self._estimates(rows, log_prevalence, self.averaging.pass_divisors[0])
        )[0]

    def assess(self, cells: Cells, log_prevalence: Array, counts: Array | None) -> Assessment:
        completed, first_divisor = self._completed(cells), self.averaging.pass_divisors[0]
        first, estimates = zip(*self._seen(completed, log_prevalence, first_divisor), strict=True)

        def replicates(rows: Array | slice, size: int) -> Array:
            seen, divisor = list(first), max(self._n_draws // (DRAWS_PER_REPLICATE * size), 1)
            if self.is_sampled and size > N_REPLICATES and divisor < first_divisor:
                seen, rows = self._seen_again(first, completed, rows, divisor), slice(None)
            found = [
                self._replicator(places, size, seen[0].measures.p)(
                    [seen[i] for i in places], rows, log_prevalence, counts
                )
                for places in self._families
            ]
            return np.concatenate(found, axis=-1, dtype=np.float32)

        log_proba, error = self._refine(completed, log_prevalence, estimates)
        return Assessment(softmax(log_proba, axis=0), self._typicality(first), error, replicates)

    def combine(self, estimates: Sequence[Estimate]) -> tuple[Array, Array, Array]:
        """Log probabilities (class, row) over all settings, and each row's largest Monte Carlo noise and bias."""
        log_probas = np.array([estimate.log_proba for estimate in estimates])
        log_proba = log_sum_exp(log_probas + np.log(self.weights)[:, None, None], axis=0)[0]
        variance, bias = np.zeros((2, *log_proba.shape))
        for weight, estimate in zip(self.weights, estimates, strict=True):
            variance += weight**2 * estimate.variance
            bias += weight * estimate.bias
        return log_proba, np.sqrt(variance.max(axis=0)), bias.max(axis=0)

    def laws(self) -> list[Law]:
        return [part.law() for part in self.parts]

    def rows_from_uniforms(self, k: int, uniforms: Array) -> Array:
        rows = np.empty((len(uniforms), uniforms.shape[1] - 2))
        for part, at, own in self._dealt(uniforms):
            rows[at] = part.space.restore(part.draws.rows_from_uniforms(k, own))
        return rows

    def rows_with_origins(self, uniforms: Array) -> tuple[Array, Array]:
        """A row of every class from each point, as (class, point, feature), and their `Draws.origins`."""
        n_classes, _, p = self.parts[0].draws.locations.shape
        rows, origins = np.empty((n_classes, len(uniforms), p)), np.empty((n_classes, n_classes, len(uniforms)))
        for part, at, own in self._dealt(uniforms):
            coordinates = np.vstack([part.draws.rows_from_uniforms(k, own) for k in range(n_classes)])
            rows[:, at] = part.space.restore(coordinates).reshape(n_classes, -1, p)
            found = part.draws.origins(coordinates, np.tile(own[:, -1:], (n_classes, 1)))
            origins[..., at] = found.reshape(n_classes, n_classes, -1)
        return rows, origins

    def _dealt(self, uniforms: Array) -> Iterator[tuple[Part, Array, Array]]:
        """The last uniform picks the setting. Yields each with its points, whose last uniform is renewed."""
        edges = np.append(0, self.weights.cumsum())
        chosen = edges[1:-1].searchsorted(uniforms[:, -1])
        for i in np.unique(chosen):
            own = uniforms[at := np.flatnonzero(chosen == i)]
            own[:, -1] = (own[:, -1] - edges[i]) / self.weights[i]
            yield self.parts[i], at, own

    @cached_property
    def rough(self) -> RoughMixture:
        parts = [replace(part, draws=part.draws.matched) for part in self.parts]
        return RoughMixture(parts, self.seed, self.averaging, self.observed)

    @cached_property
    def weights(self) -> Array:
        return np.array([part.weight for part in self.parts])

    @cached_property
    def _families(self) -> list[Array]:
        return equal_groups(np.array([family(part.draws) for part in self.parts]))

    def _replicator(self, places: Array, size: int, p: int) -> Replicator:
        """These settings' shares of `size` replicates, for rows of `p` cells."""
        if (key := (int(places[0]), size, p)) not in self._replicators:
            draws, rng = [self.parts[i].draws for i in places], np.random.default_rng([self.seed, *key[:2]])
            sizes = np.maximum(np.round(size * self.weights[places]), 1).astype(int)
            self._replicators[key] = Replicator(draws, sizes, p, rng)
        return self._replicators[key]

    @cached_property
    def _replicators(self) -> dict[tuple[int, int, int], Replicator]:
        return {}

    def _standardised(self, space: Space, cells: Cells) -> tuple[Array | slice, Array, Array]:
        """The features that `space` has, the standardised numbers that they state, and their sides."""
        columns = self.observed if self.observed is not None and space.n_features < len(self.observed) else slice(None)
        return columns, space.standardise_observed(cells.stated, self.observed), cells.all_sides()[:, columns]

    def _completed(self, cells: Cells) -> _Completed:
        if cells.sides is None:
            return _Completed(cells.values, [None] * len(self.parts))
        values, views = self.likely_values(cells), {}
        for space in {part.space for part in self.parts if not part.space.is_wide}:
            columns, stated, sides = self._standardised(space, cells)
            views[space] = stated, sides, space.standardise(values[:, columns])
        added = [
            corrections(part.draws.students, *views[part.space]) if part.space in views else np.zeros((1, len(values)))
            for part in self.parts
        ]
        return _Completed(values, list(np.broadcast_arrays(*added)))

    def _seen(self, rows: _Completed, log_prevalence: Array, divisor: int) -> Iterator[tuple[Seen, Estimate]]:
        points = self.project(rows.values)
        for part, added in zip(self.parts, rows.corrections, strict=True):
            draws, own = part.draws, points[part.space]
            measures = draws.measure(own, self.averaging.draws_in_pass(draws.n_draws, divisor))
            deviances = draws.deviances(measures.distances, measures.p)
            levels = log_prevalence[:, None] if added is None else log_prevalence[:, None] + added
            estimate = average_densities(deviances, measures.log_peaks, levels, self.averaging)
            yield Seen(draws, own, measures, estimate.log_proba, added), estimate

    def _seen_again(
        self, first: Sequence[Seen], completed: _Completed, rows: Array | slice, divisor: int
    ) -> list[Seen]:
        """Some of the rows, under more of the draws."""
        some, seen = completed.take(rows), []
        points = self.project(some.values)
        for part, before, added in zip(self.parts, first, some.corrections, strict=True):
            measures = part.draws.measure(points[part.space], self.averaging.draws_in_pass(part.draws.n_draws, divisor))
            seen.append(Seen(part.draws, points[part.space], measures, before.log_proba[:, rows], added))
        return seen

    def _estimates(self, rows: _Completed, log_prevalence: Array, divisor: int) -> list[Estimate]:
        return [estimate for _, estimate in self._seen(rows, log_prevalence, divisor)]

    def _refine(self, all_rows: _Completed, log_prevalence: Array, first: Sequence[Estimate]) -> tuple[Array, Array]:
        log_proba, error, bias = self.combine(first)
        accepted = self.averaging.accepted_error * np.sqrt(4000 / self._n_draws)
        for divisor in self.averaging.pass_divisors[1:]:
            # A row skips a pass that is unlikely to be enough.
            hopeful = (error < 0.9 * accepted * np.sqrt(self.averaging.pass_divisors[0] / divisor)) | (divisor == 1)
            unsure = np.flatnonzero((error > accepted) & hopeful)
            for block in blocks(len(unsure), 1, max(16, self.block_rows * divisor // 4)):
                rows = unsure[block]
                passes = self._estimates(all_rows.take(rows), log_prevalence, divisor)
                log_proba[:, rows], error[rows], bias[rows] = self.combine(passes)
        return log_proba, np.hypot(error, bias)

    def _typicality(self, seen: Sequence[Seen]) -> Array:
        """The tail probability of each row's distance, in the class that is nearest over all settings."""
        matched, p = [each.draws.matched for each in seen], seen[0].measures.p
        measures = [each.draws.matched.measure(each.points, 1) if self.is_sampled else each.measures for each in seen]
        distances = np.array([each.distances[:, 0] for each in measures])
        distances /= 1 + np.array([draws.mean_variance for draws in matched])[..., None]
        dofs = np.minimum([draws.predictive_dof.ravel() for draws in matched], 1e7)
        nearest = np.tensordot(self.weights, np.log1p(distances), axes=1).argmin(axis=0)
        own = distances[:, nearest, np.arange(len(nearest))]
        return np.minimum(self.weights @ fdtrc(p, dofs[:, nearest], own / p), 1)


class RoughMixture(Mixture):
    """With one Student-t in place of each setting's draws, in single precision: nearly the same, and far cheaper."""

    @property
    def block_rows(self) -> int:
        n_classes, _, size = self.parts[0].draws.locations.shape
        n_groups = max(len(part.draws.precisions.cells) for part in self.parts)
        return max(16, BLOCK_CELLS // max(2 * n_classes, n_groups * size // 4, self.parts[0].space.n_features))

    def scores(self, cells: Cells, log_prevalence: Array) -> Array:
        rows, proba = self._completed(cells), np.zeros((len(log_prevalence), len(cells)), np.float32)
        points = self.project(rows.values)
        for part, added in zip(self.parts, rows.corrections, strict=True):
            distances, _, log_peaks, p = part.draws.measure(points[part.space], 1)
            levels = log_peaks[:, 0] + log_prevalence[:, None] + (0 if added is None else added)
            scores = part.draws.deviances(distances.astype(np.float32).clip(max=1e30), p)[:, 0]
            scores *= -0.5
            scores += (levels - levels.max(axis=0)).astype(np.float32)
            proba += np.float32(part.weight) * softmax(scores, axis=0)
        return np.log(proba)
