"""The demo command."""

from typing import TYPE_CHECKING

from bayesdecide.cli.console import check_outputs, deliver_report, say, show
from bayesdecide.cli.options import Report

if TYPE_CHECKING:
    from bayesdecide.evaluation import Comparison

# Features, split and costs were fixed before any result was seen: size, texture and two measures of shape.
FEATURES = ["mean radius", "mean texture", "mean smoothness", "mean concavity"]
TRAINING_ROWS, SEED = 30, 0
COSTS = {"malignant": 10, "benign": 1}
METHODS = {"plugin-lda": "plug-in LDA", "plugin-qda": "plug-in QDA", "lkj": "full Bayes"}
CASES_SHOWN = 12


def demo(report: Report = None) -> None:
    """Show plug-in and full Bayes side by side on breast-cancer data."""
    import pandas as pd
    from sklearn.datasets import load_breast_cancer
    from sklearn.model_selection import train_test_split

    from bayesdecide.evaluation import compare

    check_outputs([report], [])
    data = load_breast_cancer(as_frame=True)
    X = data.data[FEATURES].rename_axis("case")
    y = pd.Series(data.target_names[data.target], index=X.index)
    train, test = train_test_split(range(len(y)), train_size=TRAINING_ROWS, stratify=y, random_state=SEED)
    malignant = (y.iloc[train] == "malignant").sum()
    say("Fitting. The PyMC model is compiled first, which takes longest on the first run.")
    result = compare(X, y, costs=COSTS, methods=list(METHODS), cv=[(train, test)], random_state=SEED)
    about = [
        "Wisconsin breast-cancer data (Wolberg, Street and Mangasarian), from scikit-learn.",
        f"Features: {', '.join(FEATURES)}.",
        f"Trained on {len(train)} cases ({malignant} malignant), and tested on the other {len(test)}.",
    ]
    show("\n".join(about))
    show(
        f"{result.design.stakes.describe()}\n\n{_side_by_side(result)}\n\n{_disagreements(result)}\n\n"
        "This is one small training sample, and another may rank the methods differently. On your own\n"
        "table, 'bayesdecide compare' says which differences are more than chance."
    )
    say(*result.notes)
    deliver_report(result, report, "Breast cancer from a small training sample", about, X=X)


def _side_by_side(result: "Comparison") -> str:
    import pandas as pd

    columns = {}
    for name, title in METHODS.items():
        scores, confusion = result.scores.loc[name], result[name].confusion.stack()
        columns[title] = {
            "cost per case": f"{scores['cost']:.3f}",
            "log loss": f"{scores['log_loss']:.3f}",
        } | {f"{truth} called {action}": str(count) for (truth, action), count in confusion.items()}
    return f"On the held-out cases:\n{pd.DataFrame(columns).to_string()}"


def _disagreements(result: "Comparison") -> str:
    import pandas as pd

    cases = pd.concat({title: result[name].cases for name, title in METHODS.items()}, axis=1)
    cases = cases.loc[result.disagreements.index]
    proba = cases.xs("p_malignant", axis=1, level=1)
    widest = (proba.max(axis=1) - proba.min(axis=1)).nlargest(CASES_SHOWN).index
    table = cases.xs("action", axis=1, level=1) + proba.map(" ({:.3f})".format)
    cut = COSTS["benign"] / sum(COSTS.values())
    table.insert(0, "truth", cases.xs("truth", axis=1, level=1).iloc[:, 0])
    return (
        f"The methods disagree on {len(cases)} cases. These {len(widest)} differ most in P(malignant), shown "
        f"in brackets.\nAt these costs, a case is called malignant above {cut:.3f}.\n"
        + table.loc[widest].reset_index().to_string(index=False)
    )
