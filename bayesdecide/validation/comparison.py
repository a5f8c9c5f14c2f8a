"""Plug-in against full Bayes, and against any other classifier, on the same folds."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayesdecide.messages import counted, listed, quoted
from bayesdecide.options import fixed_seed
from bayesdecide.scoring.display import Block, Printable, with_interval
from bayesdecide.scoring.result import Design, Evaluation
from bayesdecide.scoring.scores import PROBABILITY_FLOOR, calibration_error, overconfidence
from bayesdecide.scoring.stakes import Stakes
from bayesdecide.validation.contrasts import against_chance, chance_rule, paired_differences
from bayesdecide.validation.cross_validation import cross_validate, labels_for_folds
from bayesdecide.validation.folds import make_folds
from bayesdecide.validation.methods import DEFAULT_METHODS, choose_methods
from bayesdecide.validation.verdict import verdict


def compare(
    X: Any,
    y: Any,
    *,
    costs: Any = None,
    prevalence: Any = None,
    methods: Any = None,
    extra: Any = None,
    exclude: Any = None,
    cv: Any = 5,
    repeats: int = 1,
    groups: Any = None,
    covariates: Any = None,
    positive: Any = None,
    level: float = 0.95,
    random_state: Any = 0,
    n_jobs: int | None = None,
    progress: bool = True,
) -> "Comparison":
    """Cross-validate plug-in and Bayesian classifiers on the same folds, and say which differences are real.

    Parameters
    ----------
    X, y : features and labels
    costs, prevalence : optional
        Every method decides and is scored at these. Default: errors of cost 1, at the sample's shares.
    methods : list of names and classifiers, or a mapping from your own names to them, optional
        Default: "plugin-lda", "plugin-qda", their matched Bayesian versions "predictive-lda" and
        "predictive-qda", "conjugate" and "lkj". Also known: "lkj-lda" and "lkj-qda".
    extra : the same forms as `methods`, optional
        Classifiers to add, such as ``{"logistic": LogisticRegression()}``.
    exclude : names, optional
        Methods to leave out. With ``exclude="lkj"`` nothing is sampled and PyMC is not imported.
    covariates : list of columns, optional
        For the methods given by name. Your own classifiers get `X` as it is.
    cv, repeats, groups, positive, level, random_state, n_jobs, progress
        As in `evaluate`, without "apparent".

    Returns
    -------
    Comparison
        A method that cannot be fitted is listed in its `failures`, and the rest go on.
    """
    chosen = choose_methods(DEFAULT_METHODS if methods is None else methods, extra, exclude, covariates)
    labels, seed = labels_for_folds(X, y, groups, cv, chosen.values()), fixed_seed(random_state)
    stakes = Stakes.parse(costs, prevalence, labels.classes, labels.counts)
    folds = make_folds(X, labels, cv, repeats, seed)
    design = Design(labels, stakes, folds.rows, folds.description, folds.inflation, level, positive)
    return Comparison(design, *cross_validate(chosen, X, design, folds, seed, n_jobs, progress), seed, covariates)


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Printable):
    """The result of `compare`. ``result["lkj"]`` is one method's `Evaluation`, with its probabilities.

    Attributes
    ----------
    design : the rows, folds, costs and prevalence; ``design.describe()`` puts them in words
    results : dict of Evaluation
        The methods that could be fitted in every fold.
    failures : dict of str
        The reason for each of the others.
    seed : int
    """

    design: Design
    results: dict[str, Evaluation]
    failures: dict[str, str]
    seed: int
    covariates: Any = None

    def __getitem__(self, name: str) -> Evaluation:
        if name in self.failures:
            raise KeyError(f"{name} could not be fitted: {self.failures[name]}")
        if name not in self.results:
            raise KeyError(f"No method is called {quoted(name)}. The methods are {listed(self.results)}.")
        return self.results[name]

    @cached_property
    def scores(self) -> pd.DataFrame:
        """A row per method: cost, error, referral rate, log loss, Brier score, calibration, floored rows."""
        rows = [
            {score: result.mean(score) for score in result.losses}
            | {
                "calibration_error": calibration_error(result.proba, result.truth, result.weights),
                "overconfidence": overconfidence(result.proba, result.truth, result.weights),
                "floored": result.floored,
            }
            for result in self.results.values()
        ]
        return pd.DataFrame(rows, index=pd.Index(list(self.results), name="method"))

    @property
    def best(self) -> str:
        """The method of least cost, then of least log loss. Its lead may be luck: see `verdict`."""
        return str(self.scores.index[np.lexsort((self.scores["log_loss"], _rounded(self.scores["cost"])))[0]])

    @cached_property
    def differences(self) -> pd.DataFrame:
        """Paired differences, `method` less `against`, for each pair and score.

        `low` and `high` hold for each difference alone. `better` names a method only where `p_adjusted`,
        by Holm's method among the matched pairs or among the other pairs, is below 1 - level.
        """
        return paired_differences(self.results, self.design.level)

    @property
    def matched(self) -> pd.DataFrame:
        """The differences that show the effect of averaging over parameters alone."""
        return self.differences[self.differences["matched"].astype(bool)].drop(columns="matched")

    @cached_property
    def chance(self) -> pd.DataFrame:
        """One-sided tests of cost and AUC against using no feature, adjusted all together."""
        return against_chance(self.results, self.design)

    @property
    def better_than_chance(self) -> list[str]:
        """The methods that are shown to get something from the features."""
        return list(self.chance.loc[self.chance["better_than_chance"], "method"].unique())

    @property
    def disagreements(self) -> pd.DataFrame:
        """Rows on which the methods act differently: truth, actions and probabilities of the truth."""
        cases = {name: result.cases for name, result in self.results.items()}
        first = next(iter(cases.values()))
        truth = self.design.labels.codes[np.unique(self.design.rows)]
        actions = {f"action_{name}": table["action"].to_numpy() for name, table in cases.items()}
        proba = {
            f"p_truth_{name}": table.to_numpy()[np.arange(len(truth)), truth - len(self.design.labels.classes)]
            for name, table in cases.items()
        }
        table = pd.DataFrame({"truth": first["truth"].to_numpy()} | actions | proba, index=first.index)
        differ = np.any([chosen != first["action"].to_numpy() for chosen in actions.values()], axis=0)
        return table[differ].astype(dict.fromkeys(proba, float))

    @property
    def verdict(self) -> str:
        """The conclusion in plain words, a line for each point."""
        return verdict(self.results[self.best], chance_rule(self.design), self.differences, self.chance)

    @property
    def notes(self) -> list[str]:
        """Why methods failed and what the fits warned of, each said once."""
        methods_by_note: dict[str, list[str]] = {}
        for name, reason in self.failures.items():
            methods_by_note.setdefault(f"could not be fitted to a fold's training rows. {reason}", []).append(name)
        for name, result in self.results.items():
            for note in result.notes:
                methods_by_note.setdefault(note, []).append(name)
        return [
            note if names == list(self.results) else f"{', '.join(names)}: {note}"
            for note, names in methods_by_note.items()
        ]

    @property
    def interval_method(self) -> str:
        """`testing_method`, and what the column ``floored`` means."""
        floor = f"Log loss floors probabilities at {PROBABILITY_FLOOR:g}; 'floored' counts the rows that met the floor."
        return f"{self.testing_method} {floor}"

    @property
    def testing_method(self) -> str:
        """How the intervals and tests were made, for a methods section."""
        unit = "groups" if self.design.labels.grouped else "rows"
        return (
            f"Differences have {self.design.level * 100:g}% paired t intervals from the variance between "
            f"{unit} within classes, multiplied by {self.design.inflation:.2f} because folds share training "
            "rows (the Nadeau-Bengio correction). Claims allow for the number of comparisons by Holm's method."
        )

    def to_frame(self) -> pd.DataFrame:
        """Every score of every method with its interval, and the diagnostic measures of a positive class."""
        frames = {name: result.to_frame() for name, result in self.results.items()}
        return pd.concat(frames, names=["method", "score"]).reset_index()

    def _blocks(self) -> list[Block]:
        blocks: list[Block] = [self.verdict, self.design.describe(), self.scores.rename_axis(None)]
        if len(self.results) > 1:
            pairs = [(name, self.best) for name in self.results if name != self.best]
            blocks += [f"Each method less {self.best} (above 0 is worse):", self._gaps(pairs)]
        if pairs := list(dict.fromkeys(zip(self.matched["method"], self.matched["against"], strict=True))):
            blocks += ["Averaging alone: each Bayesian method less its plug-in match:", self._gaps(pairs)]
        if self.design.positive is not None:
            measures = {
                name: result.diagnostics().iloc[:5].apply(lambda row: with_interval(*row), axis=1)
                for name, result in self.results.items()
            }
            table = pd.DataFrame(measures).T.rename_axis(columns=None)
            blocks += [
                f"As a test for {quoted(self.design.positive)}:",
                table.iloc[:, [0, 1, 4]],
                table.iloc[:, 2:4],
            ]
        if len(self.results) > 1:
            blocks.append(f"The methods act differently on {counted(len(self.disagreements), 'row')}.")
        return [*blocks, "\n".join(self.notes), self.interval_method]

    def _gaps(self, pairs: list[tuple[str, str]]) -> pd.DataFrame:
        """Differences with their intervals as text, a row for each (method, against)."""
        text = {}
        for row in self.differences.itertuples():
            text[row.method, row.against, row.score] = with_interval(row.difference, row.low, row.high)
            text[row.against, row.method, row.score] = with_interval(0 - row.difference, -row.high, -row.low)
        scores = ["cost", "log_loss"]
        rows = [[text[*pair, score] for score in scores] for pair in pairs]
        return pd.DataFrame(rows, index=[method for method, _ in pairs], columns=scores)


def _rounded(values: pd.Series) -> pd.Series:
    """Values without the rounding noise that would break a tie."""
    return values.map(lambda value: float(f"{value:.12g}"))
