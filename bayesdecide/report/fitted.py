"""The parts of a report that need a model fitted to all the rows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bayesdecide import plots
from bayesdecide.arrays import Array
from bayesdecide.data.dataset import take_rows
from bayesdecide.data.labels import check_same_order
from bayesdecide.estimators import BayesianDiscriminant, ConjugateDiscriminant, PluginDiscriminant
from bayesdecide.evaluation import Comparison, box_m, predictive_check
from bayesdecide.messages import collected_notes, listed
from bayesdecide.plots.curves import positive_class
from bayesdecide.plots.style import rows_height
from bayesdecide.report.blocks import Block, Grid, Text, attempted, picture
from bayesdecide.scoring.display import number
from bayesdecide.scoring.intervals import holm

_SIGNIFICANT = 0.05
# Past this, draws of every covariance would take longer than the comparison did.
_MOST_COVARIANCE_CELLS = 40_000


@dataclass(frozen=True)
class FullFit:
    """A model of all the rows, and a plug-in one to set beside it. Without a model, `absence` says why."""

    comparison: Comparison
    X: Any = None
    model: Any = None
    plugin: Any = None
    absence: str = ""

    @classmethod
    def of(cls, comparison: Comparison, X: Any, model: Any) -> FullFit:
        if X is None:
            return cls(comparison, absence="The report was written without the table of features.")
        if len(X) != (n_rows := len(comparison.design.labels.codes)):
            raise ValueError(f"X has {len(X)} rows, but {n_rows} were compared. Give the same table.")
        check_same_order(y=comparison.design.labels.index, X=X)
        if model is None:
            is_lkj = "lkj" in comparison.results
            model = BayesianDiscriminant(random_state=comparison.seed) if is_lkj else ConjugateDiscriminant()
            try:
                _fit(model, comparison, X)
            except ValueError as error:
                return cls(comparison, absence=f"No model could be fitted to the whole table. {error}")
        plugin = None
        if "plugin-lda" in comparison.results and not isinstance(model, PluginDiscriminant):
            with suppress(ValueError):  # The legend then shows that the picture has one boundary only.
                plugin = _fit(PluginDiscriminant(), comparison, X)
        return cls(comparison, X, model, plugin)

    def intervals(self, rows: Array) -> Sequence[Block]:
        """The probabilities of some rows, with their intervals."""
        title = "How sure each probability is"
        if self.model is None:
            return self._absent(title)
        cases = take_rows(self.X, rows)
        frame = cases if isinstance(cases, pd.DataFrame) else pd.DataFrame(_columns(cases))
        caption = (
            f"The same cases under {self._name}, which has seen them, so its probabilities differ from the "
            "table's. A wide interval means that more data could change the decision."
        )
        named = frame.set_axis(self.comparison.design.labels.index[rows])
        options = self._stakes | {"positive": positive_class(self.comparison)}
        return picture(title, caption, partial(plots.plot_cases, self.model, named, **options), rows_height(len(rows)))

    def regions(self) -> Sequence[Block]:
        title = "Decision regions"
        if self.model is None:
            return self._absent(title)
        caption = f"What is decided where by {self._name}."
        if self.plugin is not None:
            caption += " The dashed line is the boundary of classical LDA."
        if (n_features := len(self.model.features_)) > 2:
            caption += (
                f" Of {n_features} features, these two separate the classes best. The others are taken as "
                "unknown here, so the full rule may decide a row differently."
            )
        options = self._stakes | {"plugin": self.plugin}
        return picture(title, caption, partial(plots.plot_regions, self.model, *self._rows, **options))

    def checks(self) -> Sequence[Block]:
        if self.model is None:
            return self._absent("Model checks")
        blocks: list[Block] = [
            Text(f"These checks are of {self._name}."),
            Text(self.model.summary(), "verbatim"),
        ]
        n_classes, n_features = self.model.moments_.means.shape
        if n_classes * n_features**2 > _MOST_COVARIANCE_CELLS:
            size = f"{n_features:,} features in {n_classes} classes are too many for a quick report"
            return [*blocks, Text(f"Checks of normality and covariance: not shown. {size}.", "absent")]
        blocks += attempted("Check of normality", self._normality)
        blocks += attempted("Box's test of equal covariances", self._equal_covariances)
        if n_features == 1:
            return [*blocks, Text("Ellipses and correlations: not shown. There is one feature.", "absent")]
        return [
            *blocks,
            *picture(
                "Class shapes",
                "A thick ellipse holds 90% of a normal class, and the thin ones show how unsure it is. "
                "A skewed or heavy-tailed class reaches further.",
                partial(plots.plot_ellipses, self.model, *self._rows),
            ),
            *picture(
                "Correlations",
                "The strongest within classes. A gap between dot and cross shows the pull of the prior.",
                partial(plots.plot_correlations, self.model, most=6),
                rows_height(2 * min(n_features * (n_features - 1) // 2, 6)),
            ),
        ]

    def _normality(self) -> Iterator[Block]:
        check = predictive_check(self.model, *self._rows, random_state=self.comparison.seed)
        check["p_model"] = holm(check["p_model"].to_numpy())
        not_normal, misfits = (
            check[check[name] < _SIGNIFICANT].index.unique("class").tolist() for name in ("p_adjusted", "p_model")
        )
        yield Text(
            f"The rows of {listed(not_normal)} do not look normal, as classical LDA and QDA assume."
            if not_normal
            else "Nothing speaks against normal classes, though few rows can hide a lot."
        )
        yield _p_values(check["p_adjusted"], "normal samples", "the class is not normal")
        if not_normal or misfits:
            yield Text(
                f"This model does not describe {listed(misfits)}: take care with extreme probabilities."
                if misfits
                else "This model does not assume that, and shows no misfit of its own."
            )
            yield _p_values(check["p_model"], "samples from this model", "the model does not fit")

    def _equal_covariances(self) -> Iterator[Block]:
        test = box_m(self.model)
        finding = (
            "The classes differ in covariance, or have heavy tails"
            if test["p_value"] < _SIGNIFICANT
            else "The classes are not shown to differ in covariance"
        )
        p_value = "< 0.001" if test["p_value"] < 0.001 else f"= {number(test['p_value'])}"
        yield Text(f"{finding} (Box's M = {number(test['M'])}, p {p_value}).")

    def _absent(self, title: str) -> list[Block]:
        return [Text(f"{title}: not shown. {self.absence}", "absent")]

    @property
    def _name(self) -> str:
        names: dict[type, str] = {
            BayesianDiscriminant: "LKJ",
            ConjugateDiscriminant: "conjugate",
            PluginDiscriminant: "plug-in",
        }
        return f"the {names.get(type(self.model), 'given')} model fitted to all rows"

    @property
    def _rows(self) -> tuple[Any, Array]:
        return _labelled(self.comparison, self.X)

    @property
    def _stakes(self) -> dict[str, Any]:
        """The comparison's costs and prevalence, for a model that may have been given others."""
        stakes = self.comparison.design.stakes
        is_same = np.allclose(self.model.prevalence_, stakes.prevalence)
        return {"costs": stakes.costs, "prevalence": None if is_same else stakes.prevalence}


def _p_values(p_values: pd.Series, against: str, meaning: str) -> Grid:
    table = p_values.unstack(sort=False).rename(columns=str.capitalize)
    return Grid.of(table, f"Adjusted p-values against {against}; below {_SIGNIFICANT}, {meaning}.", "Class")


def _columns(rows: Any) -> Any:
    """An array, or the columns of a Polars frame by name."""
    return rows.to_dict(as_series=False) if hasattr(rows, "get_columns") else rows


def _labelled(comparison: Comparison, X: Any) -> tuple[Any, Array]:
    labels = comparison.design.labels
    return take_rows(X, labels.rows), labels.values(labels.rows)


def _fit(model: Any, comparison: Comparison, X: Any) -> Any:
    stakes, labels = comparison.design.stakes, comparison.design.labels
    prevalence = stakes.prevalence if stakes.is_stated else None
    with collected_notes():  # The model's summary, which is on the page, says the same.
        model.set_params(costs=stakes.costs, prevalence=prevalence, covariates=comparison.covariates)
        return model.fit(*_labelled(comparison, X), groups=labels.declared_groups(labels.rows))
