"""Expected cost as a scikit-learn scorer."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.utils.metadata_routing import MetadataRequest

from bayesdecide.data.labels import Labels, check_same_order, plain_labels
from bayesdecide.decision import best_action, parse_prevalence
from bayesdecide.messages import listed
from bayesdecide.scoring.stakes import Stakes
from bayesdecide.validation.classifiers import own_stakes, proba_at, probed_prevalence


def cost_scorer(costs: Any = None, prevalence: Any = None, *, fitted_prevalence: Any = None) -> "CostScorer":
    """A scorer for `GridSearchCV` and `cross_val_score`: minus the mean cost per case, so higher is better.

    It takes the action of least expected cost among all actions, referrals included, from the
    classifier's probabilities at `prevalence`, and weights each class's rows to that prevalence.

    Parameters
    ----------
    costs, prevalence : optional
        Default: the estimator's own, else errors of cost 1 at the shares of the scored rows.
    fitted_prevalence : optional
        The class shares in training, for a classifier that does not record them. Default: those of the
        scored rows, which is right for stratified folds.
    """
    return CostScorer(costs, prevalence, fitted_prevalence)


@dataclass(eq=False)
class CostScorer:
    """See `cost_scorer`."""

    costs: Any
    prevalence: Any
    fitted_prevalence: Any
    weight_request: bool | str | None = True

    def __call__(self, estimator: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        classes = plain_labels(estimator.classes_)
        costs, prevalence = own_stakes(estimator, self.costs, self.prevalence)
        check_same_order(X=X, sample_weight=sample_weight)
        labels = Labels.of_table(X, y, classes=classes)
        truth = labels.codes[labels.rows]
        weights = np.ones(len(truth)) if sample_weight is None else np.asarray(sample_weight)[labels.rows]
        totals = np.bincount(truth, weights, len(classes))
        stakes = Stakes.parse(costs, prevalence, classes, totals)
        if prevalence is None:
            # The scored rows' own shares must not steer the decisions on them.
            proba = estimator.predict_proba(X)
        else:
            if len(absent := np.flatnonzero((totals == 0) & (stakes.prevalence > 0))):
                raise ValueError(
                    f"The scored rows hold no case of class {listed(classes[k] for k in absent)}, so its "
                    "cost is unknown. Use stratified folds, at most as many as the smallest class has rows."
                )
            counts = (
                labels.counts if self.fitted_prevalence is None else parse_prevalence(self.fitted_prevalence, classes)
            )
            proba = proba_at(estimator, X, classes, stakes.prevalence, partial(probed_prevalence, estimator, X, counts))
        paid = stakes.costs.values[truth, best_action(proba[labels.rows], stakes.costs.values)[0]]
        class_costs = np.bincount(truth, weights * paid, len(classes)) / np.where(totals > 0, totals, 1)
        return -float(stakes.prevalence @ class_costs)

    def set_score_request(self, *, sample_weight: bool | str | None) -> Self:
        """Under metadata routing: whether it takes weights, or under what name. By default it does."""
        self.weight_request = sample_weight
        return self

    def get_metadata_routing(self) -> MetadataRequest:
        request = MetadataRequest(owner=self)
        request.score.add_request(param="sample_weight", alias=self.weight_request)
        return request

    def _accept_sample_weight(self) -> bool:
        """scikit-learn's searches ask this before passing weights on."""
        return True
