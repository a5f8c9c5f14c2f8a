"""Put the sections of a report in order and write the page."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

import bayesdecide.report.findings as findings
from bayesdecide.evaluation import Comparison
from bayesdecide.report.blocks import Text
from bayesdecide.report.fitted import FullFit
from bayesdecide.report.methods import methods_paragraph
from bayesdecide.storage import atomic_path


def write_report(
    comparison: Comparison,
    path: str | os.PathLike[str],
    X: Any = None,
    *,
    model: Any = None,
    title: str = "Comparison of classifiers",
    notes: Iterable[str] = (),
) -> Path:
    """Write a comparison as one HTML page that needs no other file and no network.

    Parameters
    ----------
    comparison : the result of `compare`
    path : the file to write
        A failed write leaves any earlier file whole.
    X : the features that were compared, optional
        Needed for the decision regions, the cases' intervals and the model checks. The labels are those
        of the comparison.
    model : a fitted estimator, optional
        The model to picture and check. By default one is fitted to `X`: the LKJ model if it was among
        the methods, or else the conjugate one.
    title : str
    notes : sentences, optional
        What the reader should know of the data, such as their source and what was left out.
    """
    sentences = [notes] if isinstance(notes, str) else notes
    # Entered first, so that a path that cannot be written is refused before any work.
    with atomic_path(path) as scratch:
        fit = FullFit.of(comparison, X, model)
        doubtful = findings.doubtful_rows(comparison)
        sections = {
            "Conclusion": findings.conclusion(comparison),
            "Data and costs": [*map(Text, sentences), *findings.stakes(comparison)],
            "Comparison": findings.scores(comparison),
            "Doubtful cases": [*findings.doubtful_cases(comparison, doubtful), *fit.intervals(doubtful)],
            "Plots": [*fit.regions(), *findings.curves(comparison)],
            "Model checks": fit.checks(),
            "Methods": [Text(methods_paragraph(comparison))],
        }
        templates = Environment(
            loader=PackageLoader("bayesdecide.report", "."),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        page = templates.get_template("page.html").render(title=title, sections=sections)
        scratch.write_text(page, encoding="utf-8", errors="replace")
    return Path(path)
