"""Decisions from a user's own PyMC model, or from its draws."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np

from bayesdecide.arrays import Array, outer
from bayesdecide.estimators.base import Discriminant, check_learnable
from bayesdecide.estimators.bayesian import check_sampler_options, draw_seed
from bayesdecide.estimators.given import given_covariance_roots, given_labels, given_means
from bayesdecide.estimators.posterior import HasPosterior, parameter_dataset
from bayesdecide.estimators.state import Fitted, Training
from bayesdecide.estimators.targets import left_out_notes
from bayesdecide.inference import Populations
from bayesdecide.inference.custom import CustomFit
from bayesdecide.inference.lkj.diagnostics import Diagnostics
from bayesdecide.inference.lkj.user_model import sample_user_model
from bayesdecide.messages import SamplingWarning, warn
from bayesdecide.predictive.batches import score_row
from bayesdecide.preparation.columns import Columns
from bayesdecide.preparation.rows import Rows
from bayesdecide.progress import Progress

if TYPE_CHECKING:
    import xarray as xr


class CustomDiscriminant(HasPosterior, Discriminant):
    """The same decisions from your own model. The files in ``models/`` are templates.

    The model must have ``mu`` (class, feature), and ``cov``, or ``sd`` and ``corr``, with or without a leading
    class axis. A scalar ``nu`` makes the rows Student-t. Classes are in sorted order.

    Parameters
    ----------
    model : function or pymc.Model
        ``model(X, codes)`` builds the model from the rows and each row's class position. A ready model
        will do, except where `loo_proba` or cross-validation must refit it.
    costs, prevalence, draws, chains, random_state, progress
        As for `BayesianDiscriminant`.
    """

    def __init__(
        self,
        model: Any = None,
        *,
        costs: Any = None,
        prevalence: Any = None,
        draws: int = 1000,
        chains: int = 4,
        random_state: Any = None,
        progress: bool = True,
    ) -> None:
        self.model = model
        self.costs = costs
        self.prevalence = prevalence
        self.draws = draws
        self.chains = chains
        self.random_state = random_state
        self.progress = progress

    @classmethod
    def from_draws(
        cls,
        means: Any,
        covariances: Any,
        counts: Any,
        *,
        classes: Any = None,
        features: Any = None,
        nu: Any = np.inf,
        **options: Any,
    ) -> Self:
        """Build a fitted model from posterior draws.

        Parameters
        ----------
        means : (draw, class, feature)
        covariances : (draw, class, feature, feature), or (draw, feature, feature) if shared
        counts : (class,)
            Training rows per class, which give the default prevalence.
        classes, features : labels, optional
        nu : float or (draw,), optional
            Student-t degrees of freedom; `covariances` are then scale matrices.
        **options
            Passed to the constructor.
        """
        model, fit, counts = (
            cls(**options),
            _checked_fit(means, covariances, nu),
            np.asarray(counts, dtype=float),
        )
        schema, labels, order = given_labels(classes, features, *fit.means.shape[1:])
        if counts.shape != labels.shape or not (counts >= 0).all():
            raise ValueError(f"counts must be {len(labels)} numbers of rows, one per class, not {counts}.")
        check_learnable(labels, counts[order])
        model._check_decision_options(labels)
        covariances = fit.covariances if fit.covariances.shape[1] == 1 else fit.covariances[:, order]
        state = _fitted(
            Training(schema, labels, None),
            CustomFit(fit.means[:, order], covariances, fit.tail_dof),
            counts[order],
        )
        model._adopt(state.training, state, {})
        return model

    @classmethod
    def from_posterior(cls, trace: xr.DataTree, counts: Any, **arguments: Any) -> Self:
        """As `from_draws`, from what ``pymc.sample`` returned. Labels default to the coordinates of ``mu``."""
        draws, mu = _named_draws(trace), trace["posterior"].to_dataset()["mu"]
        classes, features = (mu[dim].to_numpy() for dim in mu.dims[2:])
        labels = {"classes": classes, "features": None if features.dtype.kind in "iu" else features}
        model = cls.from_draws(draws[0], draws[1], counts, nu=draws[2], **(labels | arguments))
        model._fitted().cache["posterior"] = trace
        return model

    @property
    def _has_ready_model(self) -> bool:
        """Whether `model` is a pymc.Model and not a function, told without importing PyMC."""
        return hasattr(self.model, "named_vars")

    def _check_options(self) -> None:
        if not (callable(self.model) or self._has_ready_model):
            raise ValueError(f"model must be a function of (X, codes) or a pymc.Model, not {self.model!r}.")
        check_sampler_options(self.draws, self.chains)

    def _fit_rows(self, training: Training, rows: Rows) -> Fitted:
        fit, trace = self._sample(rows, self.progress)
        state = _fitted(training, fit, rows.counts)
        state.cache["posterior"] = trace
        return state

    def _sample(self, rows: Rows, shown: bool) -> tuple[CustomFit, xr.DataTree]:
        if rows.weights is not None and (rows.weights != 1).any():
            raise ValueError(
                "CustomDiscriminant takes no sample_weight. Repeat the rows, or weight them in your model."
            )
        with Progress("Compiling your model", enabled=shown) as progress:
            model = self.model if self._has_ready_model else self.model(rows.values, rows.codes)
            _check_names(model.named_vars)
            if self._has_ready_model:
                _check_same_size(model, rows.values)
            trace = sample_user_model(model, self.chains, self.draws, draw_seed(self.random_state), progress)
        fit = _checked_fit(*_named_draws(trace))
        if fit.means.shape[1:] != (rows.n_classes, rows.values.shape[1]):
            raise ValueError(
                f"The model's mu has shape {fit.means.shape[1:]}, but there are {rows.n_classes} classes "
                f"and {rows.values.shape[1]} features."
            )
        values = np.concatenate(
            [each.reshape(self.chains, self.draws, -1) for each in (fit.means, fit.covariances)], axis=-1
        )
        diagnostics = Diagnostics.of(
            values[..., np.ptp(values, axis=(0, 1)) > 0], int(trace["sample_stats"]["diverging"].sum())
        )
        if not diagnostics.converged:
            warn(diagnostics.complaint(), SamplingWarning)
        return fit, trace

    def _refit_scores(self, rest: Rows, present: Array, row: Array, log_prevalence: Array) -> Array:
        if self.model is None or self._has_ready_model:
            raise ValueError(
                "A row is too influential for leave-one-out without a refit. "
                "Pass the model as a function of (X, codes), so that it can be refitted."
            )
        return score_row(self._sample(rest, shown=False)[0].predictive, row, log_prevalence)

    def _build_posterior(self) -> xr.DataTree:
        import xarray as xr

        fit = cast(CustomFit, self._fitted().fit)
        populations = [Populations(fit.means, np.linalg.cholesky(fit.covariances), fit.tail_dof)]
        by_class = fit.covariances.shape[1] > 1
        return xr.DataTree.from_dict(
            {"posterior": parameter_dataset(populations, 1, by_class, self.classes_, self.features_)}
        )

    def _describe(self) -> list[str]:
        return [f"Bayesian discriminant from {len(cast(CustomFit, self._fitted().fit).means)} draws of your own model"]


def _fitted(training: Training, fit: CustomFit, counts: Array) -> Fitted:
    columns = Columns(np.arange(fit.means.shape[-1]), [], [])
    return Fitted(training, columns, fit.moments(counts), fit, left_out_notes(training.n_unlabelled, training.n_empty))


def _checked_fit(means: Any, covariances: Any, nu: Any) -> CustomFit:
    means = given_means(means, ("draw", "class", "feature"))
    n_draws, n_classes, p = means.shape
    roots = given_covariance_roots(covariances, n_classes, p, (n_draws,))
    tail_dof = np.asarray(nu, dtype=float).ravel()
    if len(tail_dof) not in (1, n_draws) or not (tail_dof > 0).all():
        raise ValueError("nu must be positive: one number, or one per draw.")
    return CustomFit(means, roots.mT @ roots, tail_dof)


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


def _named_draws(trace: xr.DataTree) -> tuple[Array, Array, Array]:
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
