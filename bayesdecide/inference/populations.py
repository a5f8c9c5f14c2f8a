"""Draws of the parameters, and their labelled form for ArviZ."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import ndtri

from bayesdecide.arrays import Array, diagonal, equal_groups, outer
from bayesdecide.data.dataset import Dataset
from bayesdecide.inference.means import SparseMeans
from bayesdecide.predictive.draws import scale_factors
from bayesdecide.predictive.mixture import Part
from bayesdecide.predictive.student import combined_dof, deviance, log_constant
from bayesdecide.preparation.transform import PowerTransform, transformed_rows
from bayesdecide.truncation import truncated

if TYPE_CHECKING:
    import xarray as xr


@dataclass(frozen=True)
class Populations:
    """Draws of the parameters, each describing one population that the rows might come from.

    Attributes
    ----------
    means : (draw, class, feature)
    roots : (draw, class or 1, feature, feature)
        ``root @ root.T`` is the covariance. Both are in the features' units, after `transform`.
    tail_dof : (draw,)
    """

    means: Array
    roots: Array
    tail_dof: Array
    transform: PowerTransform | None = None

    def rows_from_uniforms(self, draw: int, k: int, uniforms: Array) -> Array:
        """Rows of class `k` in one population, from one more uniform number than there are features."""
        factors = scale_factors(np.full(len(uniforms), self.tail_dof[draw]), uniforms[:, -1])
        normals = ndtri(uniforms[:, :-1]) * np.sqrt(factors)[:, None]
        rows = self.means[draw, k] + normals @ self.roots[draw, k % self.roots.shape[1]].T
        return rows if self.transform is None else self.transform.invert(rows)

    def log_densities(self, rows: Dataset) -> Array:
        """Of each row in its own class as (draw, row), in the features' own units.

        Holes are integrated out, and the mass past limits is that under a Gaussian.
        """
        found = np.zeros((len(self.means), len(rows)))
        if self.transform is not None:
            found += np.nansum(self.transform.log_slope(rows.values), axis=1)
        rows, dof = transformed_rows(rows, self.transform), combined_dof(self.tail_dof)[:, None]
        covariances, known, sides = self.roots @ self.roots.mT, ~np.isnan(rows.values), rows.all_sides()
        for alike in equal_groups(np.column_stack([rows.codes, known, sides != 0])):
            first, p = alike[0], int(np.count_nonzero(known[alike[0]]))
            columns, k = np.r_[np.flatnonzero(known[first]), np.flatnonzero(sides[first])], rows.codes[first]
            root = np.linalg.cholesky(covariances[:, k % covariances.shape[1]][:, columns[:, None], columns])
            offsets = rows.stated[alike][:, columns].T - self.means[:, k, columns, None]
            white = np.linalg.solve(root[:, :p, :p], offsets[:, :p])
            if p:
                log_det = np.log(diagonal(root)[:, :p]).sum(axis=1, keepdims=True)
                found[:, alike] += log_constant(dof, p) - log_det - deviance((white**2).sum(axis=1), dof, p) / 2
            limits, spread = offsets[:, p:] - root[:, p:, :p] @ white, root[:, p:, p:] @ root[:, p:, p:].mT
            for i, row in enumerate(alike if p < len(columns) else []):
                own = np.tile(sides[row, columns[p:]], (len(root), 1))
                found[:, row] += truncated(np.zeros(own.shape), spread, limits[..., i], own).log_mass
        return found

    def new_rows(self, codes: Array, rng: np.random.Generator) -> Array:
        """A row of each of these classes from every population, as (draw, row, feature)."""
        rows, dof = (
            rng.standard_normal((len(self.means), len(codes), self.means.shape[2])),
            combined_dof(self.tail_dof)[:, None],
        )
        rows *= np.sqrt(dof / rng.chisquare(dof, rows.shape[:2]))[..., None]
        for k in np.unique(codes).tolist():
            rows[:, codes == k] = self.means[:, [k]] + rows[:, codes == k] @ self.roots[:, k % self.roots.shape[1]].mT
        return rows if self.transform is None else self.transform.invert(rows)

    def in_own_units(self) -> tuple[Array, Array]:
        """Means and covariances. A shared covariance stays shared: under a transform, it is the classes' average."""
        if self.transform is None:
            return self.means, self.roots @ self.roots.mT
        sd = np.linalg.norm(self.roots, axis=-1)
        means, spreads = self.transform.moments_before(self.means, sd)
        if self.roots.shape[1] == 1:
            spreads = np.sqrt((spreads**2).mean(axis=1, keepdims=True))
        roots = self.roots * (spreads / sd)[..., None]
        return means, roots @ roots.mT


def draw_populations(part: Part, size: int, rng: np.random.Generator, sparse: SparseMeans | None = None) -> Populations:
    """Parameters from `size` of a setting's draws, evenly spaced. `sparse` means are drawn feature by feature."""
    space, chosen = part.space, np.arange(size) * part.draws.n_draws // size
    means, roots = part.draws.parameters(chosen, rng)
    if sparse is not None:
        means = sparse.draws((roots @ rng.standard_normal((*means.shape, 1)))[..., 0], rng)
    tail_dof = part.draws.tail_dof[chosen % len(part.draws.tail_dof)]
    return Populations(space.centre + space.scale * means, space.scale[:, None] * roots, tail_dof, space.transform)


def draw_places(sizes: Sequence[int]) -> list[Array]:
    """Where each setting's draws go along a chain: mixed, so that every stretch of it stands for all settings."""
    order = np.random.default_rng(0).permutation(sum(sizes)) if len(sizes) > 1 else np.arange(sizes[0])
    return [np.sort(places) for places in np.split(order, np.cumsum(sizes)[:-1])]


def parameter_dataset(
    populations: Sequence[Populations],
    chains: int,
    by_class: bool,
    classes: Array,
    features: Sequence[Any],
    has_settings: bool = True,
) -> xr.Dataset:
    """Each of `populations` holds its chains one after another."""
    import xarray as xr

    sizes, n_classes, p = [len(each.means) // chains for each in populations], len(classes), len(features)
    shape = (chains, sum(sizes), n_classes if by_class else 1)
    mu, sd, corr = np.empty((*shape[:2], n_classes, p)), np.empty((*shape, p)), np.empty((*shape, p, p))
    setting = np.empty(shape[:2], dtype=int)
    for number, (each, places) in enumerate(zip(populations, draw_places(sizes), strict=True)):
        setting[:, places] = number
        means, covariances = (a.reshape(chains, -1, *a.shape[1:]) for a in each.in_own_units())
        spread = np.sqrt(diagonal(covariances))
        covariances /= outer(spread)
        mu[:, places], sd[:, places], corr[:, places] = means, spread, covariances
    corr[..., np.arange(p), np.arange(p)] = 1
    group = ["chain", "draw", "class"] if by_class else ["chain", "draw"]
    variables = {
        "mu": (["chain", "draw", "class", "feature"], mu),
        "sd": ([*group, "feature"], sd if by_class else sd[:, :, 0]),
        "corr": ([*group, "feature", "other_feature"], corr if by_class else corr[:, :, 0]),
    }
    if has_settings:
        variables["setting"] = (["chain", "draw"], setting)
    labels = labelled_axes(classes.tolist(), features)
    return xr.Dataset(variables, {"chain": np.arange(chains), "draw": np.arange(sum(sizes)), **labels})


def labelled_axes(classes: Sequence[Any], features: Sequence[Any]) -> dict[str, Array]:
    return {"class": _coordinate(classes), "feature": _coordinate(features), "other_feature": _coordinate(features)}


def along_chains(parts: Sequence[Array], chains: int) -> Array:
    """Each setting's values (chain and draw, ...) as one array (chain, draw, ...), in the order of `posterior_`."""
    by_chain = [part.reshape(chains, -1, *part.shape[1:]) for part in parts]
    places = np.concatenate(draw_places([part.shape[1] for part in by_chain]))
    return np.concatenate(by_chain, axis=1)[:, places.argsort()]


def _coordinate(labels: Sequence[Any]) -> Array:
    """netCDF labels are all numbers or all text."""
    are_numbers = all(isinstance(label, int | float) for label in labels)
    return np.array(labels if are_numbers else [str(label) for label in labels])
