"""Put the sections of a report in order and write the page."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

import bayesdecide.report.findings as findings
from bayesdecide.estimators.base import Discriminant
from bayesdecide.evaluation import Comparison, Evaluation, Validation
from bayesdecide.messages import collected_notes
from bayesdecide.progress import shows_progress
from bayesdecide.report.blocks import Block, Text
from bayesdecide.report.fitted import FullFit
from bayesdecide.report.methods import methods_paragraph
from bayesdecide.report.rule import Rule
from bayesdecide.storage import atomic_path


@shows_progress("Writing the report")
def write_report(
    comparison: Any,
    path: str | os.PathLike[str],
    X: Any = None,
    y: Any = None,
    *,
    groups: Any = None,
    positive: Any = None,
    model: Any = None,
    title: str | None = None,
    notes: Iterable[str] = (),
) -> Path:
    """Write one HTML page that needs no other file and no network: about one rule, or a comparison of methods.

    Parameters
    ----------
    comparison : a fitted estimator, or the result of `validate`, `evaluate` or `compare`
    path : the file to write
        A failed write leaves any earlier file whole.
    X, y, groups : optional
        With an estimator, the rows that it was fitted to: the rule and its points card are cross-validated on them.
        With the result of `evaluate` or `compare`, just `X`, for the parts that show features.
    positive : label, optional
        The class that a rule is a test for. Default: of two classes, the costlier to miss.
    model : a fitted estimator, optional
        With the result of `evaluate` or `compare`, the model to describe. For a comparison the default is one
        fitted to `X`: the LKJ model if it was among the methods, or else the conjugate one.
    title : str, optional
    notes : sentences, optional
        What the reader should know of the data, such as their source and what was left out.
    """
    sentences = [notes] if isinstance(notes, str) else list(notes)
    # Entered first, so that a path that cannot be written is refused before any work.
    with atomic_path(path) as scratch, collected_notes():
        if isinstance(comparison, Comparison):
            usual_title, sections = "Comparison of classifiers", _comparison_sections(comparison, X, model, sentences)
        elif isinstance(comparison, Evaluation):
            usual_title = "Validation of a decision rule" if isinstance(comparison, Validation) else "A decision rule"
            sections = Rule.of_result(comparison, X, model, positive).sections(sentences)
        elif isinstance(comparison, Discriminant):
            usual_title, sections = (
                "A decision rule",
                Rule.of_model(comparison, X, y, groups, positive).sections(sentences),
            )
        else:
            raise ValueError(
                "A report is about a fitted estimator or the result of validate, evaluate or compare, not a "
                f"{type(comparison).__name__}."
            )
        templates = Environment(
            loader=PackageLoader("bayesdecide.report", "."),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        page = templates.get_template("page.html").render(title=title or usual_title, sections=sections)
        scratch.write_text(page, encoding="utf-8", errors="replace")
    return Path(path)


def _comparison_sections(comparison: Comparison, X: Any, model: Any, notes: list[str]) -> dict[str, list[Block]]:
    fit, doubtful = FullFit.of(comparison, X, model), findings.doubtful_rows(comparison)
    return {
        "Conclusion": findings.conclusion(comparison),
        "Data and costs": [*map(Text, notes), *findings.stakes(comparison)],
        "Comparison": findings.scores(comparison),
        "Doubtful cases": [*findings.doubtful_cases(comparison, doubtful), *fit.intervals(doubtful)],
        "Plots": [*fit.regions(), *findings.curves(comparison)],
        "Model checks": list(fit.checks()),
        "Methods": [Text(methods_paragraph(comparison))],
    }
