"""Draws of means and covariances from a user's own model."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from inspect import signature
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesdecide.arrays import Array, blocks, diagonal, outer, softmax
from bayesdecide.data.cells import patterns
from bayesdecide.data.dataset import Dataset
from bayesdecide.data.given import given_covariance_roots, given_means
from bayesdecide.data.moments import Moments
from bayesdecide.inference.importance import UNRELIABLE_SHAPE, left_out_weights
from bayesdecide.inference.left_out import removed_weights
from bayesdecide.inference.lkj.diagnostics import Diagnostics
from bayesdecide.inference.lkj.sampler import check_sampler_options, sample_user_model
from bayesdecide.inference.populations import Populations, draw_populations, parameter_dataset
from bayesdecide.messages import SamplingWarning, warn
from bayesdecide.options import fixed_seed
from bayesdecide.predictive.averaging import Averaging, average_densities
from bayesdecide.predictive.draws import Draws
from bayesdecide.predictive.mixture import Mixture, Part
from bayesdecide.predictive.precisions import Precisions
from bayesdecide.preparation.intake import Habits, Intake
from bayesdecide.preparation.pipeline import Preparation
from bayesdecide.preparation.space import Space
from bayesdecide.progress import Progress

if TYPE_CHECKING:
    import xarray as xr

# Reweighted draws stand for a posterior only while this share of them counts.
LEAST_EFFECTIVE_SHARE = 0.1
SHARED_PARTS = ("mu", "cov", "sd", "corr", "nu", "beta", "noise_cov")


@dataclass(frozen=True)
class CustomEngine:
    """Compiles and samples `model`, which is None where the draws were given or loaded."""

    model: Any
    draws: int
    chains: int
    random_state: Any
    progress: bool
    habits = Habits()

    def __post_init__(self) -> None:
        check_sampler_options(self.draws, self.chains)

    @property
    def _is_ready(self) -> bool:
        """Whether `model` is a pymc.Model and not a function, told without importing PyMC."""
        return hasattr(self.model, "named_vars")

    def fit(self, preparation: Preparation, earlier: CustomPosterior | None) -> CustomPosterior:
        if preparation.intake is None or not (callable(self.model) or self._is_ready):
            raise ValueError(f"model must be a function of (X, codes) or a pymc.Model, not {self.model!r}.")
        preparation.impute()  # For the sample's moments only: the model gets the holes.
        posterior, adjustment = self._sample(preparation.intake), preparation.evidence.adjustment
        if adjustment is None or "covariates" not in self._extras:
            return posterior
        slopes = _slope_draws(posterior.sampled, adjustment.slopes.shape)
        preparation.evidence = replace(preparation.evidence, adjustment=replace(adjustment, slopes=slopes.mean(axis=0)))
        errors = slopes - slopes.mean(axis=0)  # New rows are adjusted by the mean slopes, and vary by what that misses.
        return replace(posterior, covariances=posterior.covariances + (errors.mT @ adjustment.spread @ errors)[:, None])

    @property
    def _extras(self) -> set[str]:
        """What the function asks for besides the rows and their classes."""
        return set() if self._is_ready else {"covariates", "subjects"} & set(signature(self.model).parameters)

    def build(self, intake: Intake) -> Any:
        """The user's PyMC model of these rows."""
        rows, adjustment = intake.units.means, intake.evidence.adjustment
        if rows.weights is not None and (rows.weights != 1).any():
            raise ValueError(
                "CustomDiscriminant takes no sample_weight. Repeat the rows, or weight them in your model."
            )
        if rows.sides is not None:
            raise ValueError(
                "Your own model gets numbers only, so its training rows cannot hold limits such as '<0.5'."
            )
        values, covariates = rows.values, np.empty((len(rows), 0))
        if adjustment is not None and "covariates" in self._extras:
            values, covariates = np.split(intake.unadjusted.stated, [values.shape[1]], axis=1)
            covariates = np.nan_to_num(covariates - adjustment.centre)
        subjects = (
            np.arange(len(rows)) if intake.subjects is None else np.unique(intake.subjects, return_inverse=True)[1]
        )
        extras = {"covariates": covariates, "subjects": subjects}
        model = (
            self.model
            if self._is_ready
            else self.model(values, rows.codes, **{name: extras[name] for name in self._extras})
        )
        _check_names(model.named_vars)
        if self._is_ready:
            _check_same_size(model, values)
        if covariates.shape[1] and "beta" not in model.named_vars:
            raise ValueError("A model that takes the covariates needs their slopes, as 'beta' (covariate, feature).")
        return model

    def learns(self, posterior: CustomPosterior, has_holes: bool) -> bool:
        return False  # The model itself gets the holes.

    def for_refits(self, few: bool) -> CustomEngine | None:
        return None if self.model is None or self._is_ready else replace(self, progress=False)

    def describe(self, posterior: CustomPosterior, features: list[Any]) -> list[str]:
        return [f"Bayesian discriminant from {len(posterior.means)} draws of your own model"]

    def _sample(self, intake: Intake) -> CustomPosterior:
        with Progress("Compiling your model", enabled=self.progress) as progress:
            rows, model = intake.units.means, self.build(intake)
            trace = sample_user_model(model, self.chains, self.draws, fixed_seed(self.random_state), progress)
        posterior = CustomPosterior.from_draws(*named_draws(trace), trace)
        sizes = {len(rows), len(rows) if intake.subjects is None else len(np.unique(intake.subjects))}
        about_rows = [
            str(name)
            for name, draws in trace["posterior"].to_dataset().items()
            if name not in SHARED_PARTS and (sizes & set(draws.shape[2:]) or str(name).endswith("_unobserved"))
        ]
        posterior = replace(posterior, about_rows=about_rows)
        if posterior.means.shape[1:] != (rows.n_classes, rows.values.shape[1]):
            raise ValueError(
                f"The model's mu has shape {posterior.means.shape[1:]}, but there are {rows.n_classes} classes "
                f"and {rows.values.shape[1]} features."
            )
        values = np.concatenate(
            [each.reshape(self.chains, self.draws, -1) for each in (posterior.means, posterior.covariances)], axis=-1
        )
        diagnostics = Diagnostics.of(
            values[..., np.ptp(values, axis=(0, 1)) > 0], int(trace["sample_stats"]["diverging"].sum())
        )
        if not diagnostics.converged:
            warn(diagnostics.complaint(), SamplingWarning)
        return posterior


@dataclass(frozen=True, eq=False)
class CustomPosterior:
    """Means (draw, class, feature), covariances (draw, class or 1, feature, feature), tail_dof (draw or 1,).

    `noise` is the part of the covariances that lies between the rows of one subject. `about_rows` names the
    variables in `sampled` that have a value for each row or subject.
    """

    means: Array
    covariances: Array
    tail_dof: Array
    averaging: Averaging
    sampled: xr.DataTree | None = None
    noise: Array | None = None
    about_rows: Sequence[str] = ()

    @classmethod
    def from_draws(cls, means: Any, covariances: Any, nu: Any, sampled: xr.DataTree | None = None) -> CustomPosterior:
        """Check draws that a user gave. `sampled` is the trace that they came from."""
        means = given_means(means, ("draw", "class", "feature"))
        n_draws, n_classes, p = means.shape
        roots = given_covariance_roots(covariances, n_classes, p, (n_draws,))
        tail_dof = np.asarray(nu, dtype=float).ravel()
        if len(tail_dof) not in (1, n_draws) or not (tail_dof > 0).all():
            raise ValueError("nu must be positive: one number, or one per draw.")
        noise = None
        if sampled is not None and "noise_cov" in sampled["posterior"]:
            noise = np.concatenate(sampled["posterior"]["noise_cov"].to_numpy()).reshape(n_draws, -1, p, p)
            given_covariance_roots(roots.mT @ roots - noise * (1 - 1e-6), n_classes, p, (n_draws,))
        return cls(means, roots.mT @ roots, tail_dof, Averaging(), sampled, noise)

    def trace(self, classes: Array, features: list[Any]) -> xr.DataTree:
        import xarray as xr

        if self.sampled is not None:
            return self.sampled
        populations, _ = self.chained_populations()
        by_class = self.covariances.shape[1] > 1
        return xr.DataTree.from_dict(
            {"posterior": parameter_dataset(populations, 1, by_class, classes, features, False)}
        )

    def moments(self, counts: Array) -> Moments:
        """The moments of a sample that matches the posterior means."""
        roots = np.linalg.cholesky(self.covariances.mean(axis=0)).mT
        factors = tuple(roots[k % len(roots)] * np.sqrt(max(count - 1, 1)) for k, count in enumerate(counts))
        return Moments(counts, self.means.mean(axis=0), factors)

    @cached_property
    def mixture(self) -> Mixture:
        _, n_classes, p = self.means.shape
        centre, scale = (
            self.means.mean(axis=(0, 1)),
            np.sqrt(np.median(diagonal(self.covariances), axis=(0, 1))),
        )
        precisions = Precisions.from_covariances((self.covariances / np.outer(scale, scale)).swapaxes(0, 1))
        locations = ((self.means - centre) / scale).swapaxes(0, 1)
        draws = Draws(locations, precisions, np.zeros(n_classes), np.full(n_classes, np.inf), self.tail_dof, p)
        return Mixture([Part(1.0, Space(self.moments(np.ones(n_classes)), centre, scale), draws)], 0, self.averaging)

    def predictive(self, observed: Array | None = None) -> Mixture:
        return self.mixture if observed is None else self.mixture.marginal(observed)

    def given(self, rows: Dataset) -> CustomPosterior:
        """The draws resampled by their likelihood for more rows."""
        if rows.sides is not None:
            raise ValueError("Your own model cannot learn from limits such as '<0.5'.")
        log_weights = np.zeros(len(self.means))
        for at, observed in patterns(rows.values):
            mixture, some = self.predictive(None if observed.all() else observed), rows.take(at)
            for block in blocks(len(at), len(self.means)):
                log_weights += _own_log_densities(mixture, some.take(block))[0] @ some.frequencies[block]
        weights = softmax(log_weights, axis=0)
        if (effective := 1 / (weights @ weights)) < LEAST_EFFECTIVE_SHARE * len(weights):
            raise ValueError(
                f"The new rows tell so much that only {effective:.0f} of your model's {len(weights)} draws would "
                "count. Fit it again to all the rows."
            )
        chosen = weights.cumsum().searchsorted((np.arange(len(weights)) + 0.5) / len(weights))
        tail_dof = self.tail_dof[chosen] if len(self.tail_dof) > 1 else self.tail_dof
        noise = None if self.noise is None else self.noise[chosen]
        return CustomPosterior(self.means[chosen], self.covariances[chosen], tail_dof, self.averaging, noise=noise)

    @property
    def most_rows_credited(self) -> int:
        return 1 if self.noise is None else sys.maxsize

    def for_subjects(self, n_rows: int) -> CustomPosterior:
        if self.noise is None or n_rows == 1:
            return self
        return replace(self, covariances=self.covariances - (1 - 1 / n_rows) * self.noise, noise=None)

    def chained_populations(self) -> tuple[list[Populations], int]:
        """The draws themselves; and the number of chains that they came in."""
        tail_dof = np.broadcast_to(self.tail_dof, len(self.means))
        chains = 1 if self.sampled is None else self.sampled["posterior"].sizes["chain"]
        return [Populations(self.means, np.linalg.cholesky(self.covariances), tail_dof)], chains

    def populations(self, n_draws: int) -> list[Populations]:
        return [draw_populations(self.mixture.parts[0], n_draws, np.random.default_rng(0))]

    def left_out(self, rows: Dataset, observed: Array | None, log_prevalence: Array) -> tuple[Array, Array]:
        own, deviances, log_peaks = _own_log_densities(self.predictive(observed), rows)
        weights, shapes = left_out_weights(own * removed_weights(rows))
        estimate = average_densities(deviances, log_peaks, log_prevalence[:, None], self.averaging, weights)
        return estimate.log_proba, shapes > UNRELIABLE_SHAPE


def _slope_draws(trace: Any, shape: tuple[int, ...]) -> Array:
    slopes = np.concatenate(trace["posterior"]["beta"].to_numpy())
    if slopes.shape[1:] != shape and not (shape[0] == 1 and slopes.shape[1:] == shape[1:]):
        raise ValueError(f"The model's beta has shape {slopes.shape[1:]}, but covariates by features is {shape}.")
    return slopes.reshape(-1, *shape)


def _own_log_densities(mixture: Mixture, rows: Dataset) -> tuple[Array, Array, Array]:
    """Each row's log density (draw, row) in its own class, and the deviances and log peaks in all classes."""
    (points,), draws = mixture.project(rows.values).values(), mixture.parts[0].draws
    distances, _, log_peaks, p = draws.measure(points, draws.n_draws)
    deviances = draws.deviances(distances, p)
    return (log_peaks - deviances / 2)[rows.codes, :, np.arange(len(rows))].T, deviances, log_peaks


def _check_same_size(model: Any, values: Array) -> None:
    """A ready model ignores the rows passed to `fit`, so in cross-validation it would see the test rows."""
    n_cells = sum(int(model.rvs_to_values[variable].size.eval()) for variable in model.observed_RVs)
    if n_cells > values.size:
        raise ValueError(
            "The PyMC model was built on other rows than those passed to fit. "
            "Pass a function of (X, codes) that builds it."
        )


def _check_names(names: Any) -> None:
    if "mu" not in names or not ("cov" in names or ("sd" in names and "corr" in names)):
        raise ValueError("The model needs variables named 'mu' and 'cov', or 'mu', 'sd' and 'corr'.")


def named_draws(trace: xr.DataTree) -> tuple[Array, Array, Array]:
    """Means, covariances and degrees of freedom, with the chains one after another."""
    posterior = trace["posterior"].to_dataset()
    _check_names(posterior)
    draws = {
        name: np.concatenate(posterior[name].to_numpy())
        for name in ("mu", "cov", "sd", "corr", "nu")
        if name in posterior
    }
    if "cov" not in draws and not np.allclose(np.diagonal(draws["corr"], axis1=-2, axis2=-1), 1):
        raise ValueError("corr must be a correlation matrix. pymc.LKJCorr gives its Cholesky factor L: use L @ L.T.")
    covariances = draws["cov"] if "cov" in draws else draws["corr"] * outer(draws["sd"])
    return draws["mu"], covariances, draws.get("nu", np.array([np.inf]))
