"""Choose the class column, the features and the rows of a training table."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype
from scipy.special import logsumexp

from bayesdecide.data.columns import holds_few_codes, is_free_text
from bayesdecide.data.names import names_a_date, names_a_measurement, names_a_subject
from bayesdecide.messages import counted, listed, option, quoted
from bayesdecide.tables.cells import as_text
from bayesdecide.tables.features import Recipe, feature_values
from bayesdecide.tables.identifiers import Role, column_role, is_evenly_spaced
from bayesdecide.tables.labels import note_equal_numbers
from bayesdecide.tables.lookup import find_column, find_columns, find_labels
from bayesdecide.tables.shapes import refuse_long_layout
from bayesdecide.tables.table import Table
from bayesdecide.tables.weights import case_weights, copied_lines

# Spreadsheets count days from 1900, so a date that lost its format is above this.
FIRST_DATE = 5000
# Text that tells the class without error is left out if chance would do that less often than this.
SPELLING_BY_CHANCE = 0.005
# Subjects have one class each if this share do, which allows for a mistyped label.
NESTED_SHARE = 0.9
# An identifier with more rows than this to a value, of several classes, names sites or batches rather than subjects.
MOST_VISITS = 6


@dataclass
class Training:
    """What a model is fitted to. The index of `X`, `y` and `groups` is each row's line in the file.

    Where the file weights its rows by counts, each stands that often. Other weights are in `weights`.
    """

    X: pd.DataFrame
    y: pd.Series
    groups: pd.Series | None
    recipe: Recipe
    notes: list[str]
    case_names: pd.Index
    covariates: list[str]
    weights: pd.Series | None = None

    @property
    def classes(self) -> list[Any]:
        return sorted(self.y.unique().tolist())


def select_training(
    table: Table,
    target: str,
    *,
    features: Sequence[str] = (),
    keep: Sequence[str] = (),
    ignore: Sequence[str] = (),
    ids: Sequence[str] = (),
    classes: Sequence[str] = (),
    group: str | None = None,
    adjust_for: Sequence[str] = (),
) -> Training:
    """Split a table into features and labels, with a note on all that is left out.

    Columns go by name or by position from 1. Without `features`, every column of numbers or categories is
    one, except identifiers; `keep` adds to that choice, and `ignore` and `ids` take from it. The covariates in
    `adjust_for` are columns of `X` too. Without `group`, an identifier that repeats is the subject.
    """
    notes: list[str] = []
    target = find_column(table, target, notes)
    group = None if group is None else find_column(table, group, notes)
    chosen, kept, ignored, named_ids = (find_columns(table, x, notes) for x in (features, keep, ignore, ids))
    covariates = find_columns(table, adjust_for, notes)
    kept += covariates
    reserved = {target: "the class column"} | dict.fromkeys(ignored, "ignored")
    reserved |= dict.fromkeys(named_ids, "an identifier") | ({group: "the grouping column"} if group else {})
    for name in {*chosen, *kept}.intersection(reserved):
        raise ValueError(f"Column {quoted(name)} is {reserved[name]}, so it cannot also be a feature.")

    weights = case_weights(table, {*reserved, *chosen, *kept}, notes)
    reserved |= {name: "declared" for name in (table.weights, table.filter) if name not in chosen + kept}
    labels = table.labels(target)
    y = _labels(table, labels[weights > 0], classes, notes)
    free = [name for name in table.headers if name not in reserved]
    roles = {name: column_role(table, name, labels) for name in free}
    identifiers = [name for name in free if roles[name] is Role.IDENTIFIER and name not in chosen + kept]
    if chosen:
        chosen += [name for name in kept if name not in chosen]
        if suspects := [name for name in chosen if roles[name] is Role.IDENTIFIER]:
            notes.append(f"Used {listed(suspects)} as asked, although it looks like an identifier.")
    else:
        subjects = identifiers + named_ids + ([group] if group else [])
        refuse_long_layout(table, [name for name in free if name not in kept], subjects)
        chosen = _default_features(table, roles, kept, y, notes)
    if not set(chosen) - set(covariates):
        raise ValueError(
            f"The table has no numeric column or category to use as a feature. {' '.join(notes)} If the numbers were "
            f"misread, give {option('separator')}, {option('decimal')} or {option('header')}."
        )

    X = pd.DataFrame({name: _training_values(table, name, y.index, name in kept) for name in chosen})
    for name in covariates:  # A text file cannot say that batch 1, 2 and 3 are no quantity.
        if holds_few_codes(X[name].map(as_text, na_action="ignore")) and not names_a_measurement(table.headers[name]):
            X[name] = X[name].convert_dtypes().astype("category")
    measured = X.drop(columns=covariates).notna().any(axis=1)
    _note_rows(y.index[~measured], "with no measurement", notes)
    X, y = X[measured], y[measured]
    if gaps := int(X.isna().to_numpy().sum()):
        notes.append(f"Missing: {counted(gaps, 'cell')} in {listed(X.columns[X.isna().any()])}.")
    identifiers += named_ids + ([group] if group else [])
    if group and (homeless := table.frame[group].loc[y.index].isna()).any():
        raise ValueError(
            f"The grouping column {quoted(group)} is empty on line {homeless.idxmax()}. Give every row a group."
        )
    group = group or _subject_column(table, identifiers, y, notes)
    # Where a subject's rows differ in class, as before and after a treatment, each new row needs its own decision.
    is_one_case = group is not None and _share_in_one_class(table.labels(group).loc[y.index], y) >= NESTED_SHARE
    recipe = Recipe(chosen, table.headers, target, identifiers, group if group and is_one_case else "")
    lines = copied_lines(weights[y.index])
    uneven = weights[y.index].rename(table.weights) if lines is None else None
    if lines is not None and len(lines) > len(y):
        X, y = X.loc[lines], y.loc[lines]
    groups = subjects_in(table, group, y.index.unique()).loc[y.index] if group else None
    return Training(X, y, groups, recipe, notes, _case_names(table, identifiers, y.index), covariates, uneven)


def _case_names(table: Table, identifiers: list[str], lines: pd.Index) -> pd.Index:
    """The first identifier that tells all the rows apart, or else their lines."""
    columns = (pd.Index(table.labels(name).loc[lines]) for name in identifiers)
    return next((names for names in columns if names.is_unique and not names.hasnans), lines.rename("line"))


def _labels(table: Table, column: pd.Series, classes: Sequence[str], notes: list[str]) -> pd.Series:
    target = str(column.name)
    _note_rows(column.index[column.isna()], f"with no class in {quoted(target)}", notes)
    y = column.dropna()
    if y.empty:
        raise ValueError(f"The class column {quoted(target)} is empty. Name another with {option('target')}.")
    if is_numeric_dtype(y):
        # Estimators take a fraction for a measurement, so a class such as 0.5 becomes text.
        y = y.astype("int64") if (y % 1 == 0).all() else y.map(as_text)
    labels = sorted(y.unique().tolist())
    heads_rows = target == table.frame.columns[0] and len(labels) == len(y)
    note_equal_numbers(y, notes)
    if classes:
        wanted = y.isin(find_labels(classes, labels))
        others = sorted(y[~wanted].unique().tolist())
        if others:
            notes.append(f"Left out {counted((~wanted).sum(), 'row')} of class {listed(others)}, as asked.")
        return y[wanted]
    if heads_rows or len(labels) > max(10, len(y) / 2):
        hint = f" If the samples are in columns, give {option('transpose', True)}." if heads_rows else ""
        raise ValueError(
            f"Column {quoted(target)} has {len(labels)} different values in {len(y)} rows, so it does not "
            f"hold classes. Name the class column with {option('target')}.{hint}"
        )
    return y


def _note_rows(lines: pd.Index, why: str, notes: list[str]) -> None:
    if len(lines):
        notes.append(f"Left out {counted(len(lines), 'row')} {why}: line {listed(lines.tolist())}.")


def _default_features(
    table: Table, roles: dict[str, Role], kept: list[str], y: pd.Series, notes: list[str]
) -> list[str]:
    features, left_out = [], defaultdict(list)
    for name, role in roles.items():
        reason = "" if name in kept else _reason_to_leave_out(table, name, role, y)
        if reason:
            left_out[reason].append(name)
            continue
        features.append(name)
        if role is Role.SORTED and name not in kept:
            planned = names_a_measurement(table.headers[name]) or is_evenly_spaced(table.frame[name])
            if name == table.frame.columns[0] and not planned:
                raise ValueError(
                    f"Column {quoted(name)} holds rising whole numbers: case numbers, or a sorted "
                    f"measurement? Say which with {option('ids', [name])} or {option('keep', [name])}."
                )
            notes.append(f"Used {quoted(name)}, which is sorted; if it numbers the cases, name it in {option('ids')}.")
    notes += [f"Left out {listed(names, 30)}: {reason}." for reason, names in left_out.items()]
    return features


def _reason_to_leave_out(table: Table, name: str, role: Role, y: pd.Series) -> str:
    column = table.frame[name].loc[y.index]
    if role is Role.IDENTIFIER:
        return "an identifier, not a feature" + (f" ({option('keep')} uses it)" if is_numeric_dtype(column) else "")
    if column.isna().all():
        return "empty"
    if table.has_header and not table.headers[name]:
        return f"no name in the header ({option('keep')} uses it)"
    if names_a_date(table.headers[name]) and (not is_numeric_dtype(column) or column.min() > FIRST_DATE):
        return "a date"
    if name in table.damaged:
        as_levels = f"; to use it as a category, {option('keep', [name])}" if holds_few_codes(column) else ""
        raise ValueError(f"{table.damaged[name]} To leave the column out, give {option('ignore', [name])}{as_levels}.")
    if table.holds_numbers(name) and name not in table.categories:
        return ""
    if column.count() < len(column) / 2:
        return "text in only a few rows"
    if column.nunique() == 1:
        return "the same in every row"
    if is_free_text(column.nunique(), column.count()):
        return "text with too many different values to be a category"
    if _spells_the_class(column, y):
        return f"it spells the class ({option('keep')} uses it, if new cases will have it too)"
    return ""


def _spells_the_class(column: pd.Series, y: pd.Series) -> bool:
    """Whether each level lies in one class, as a second name for the class or a finer one does, beyond chance."""
    table = pd.crosstab(column, y).to_numpy()
    shares, level_sizes = table.sum(axis=0) / table.sum(), table.sum(axis=1)
    log_chance = logsumexp(level_sizes[:, None] * np.log(shares), axis=1).sum()
    return bool((np.count_nonzero(table, axis=1) == 1).all() and log_chance < np.log(SPELLING_BY_CHANCE))


def _training_values(table: Table, name: str, lines: pd.Index, is_kept: bool) -> pd.Series:
    is_text = not table.holds_numbers(name)
    if name in table.damaged and not (is_kept and holds_few_codes(table.frame[name])):
        raise ValueError(table.damaged[name])
    if is_kept and is_text and name not in table.codes:  # As a declared category it is used however many levels it has.
        return table.typed(name).loc[lines].astype("category")
    if (is_text or name in table.categories) and not (is_kept and name in table.codes):
        return table.typed(name).loc[lines]
    return feature_values(table, name, lines, None)


def _subject_column(table: Table, identifiers: list[str], y: pd.Series, notes: list[str]) -> str | None:
    """The coarsest identifier whose values repeat. Numbers that only start anew in each class name no subjects."""
    sizes = {}
    for name in identifiers:
        values = table.labels(name).loc[y.index].dropna()
        cases = pd.DataFrame({"value": values, "class": y[values.index]})
        repeats_in_class = cases.duplicated().sum()
        is_site = _share_in_one_class(values, y) < NESTED_SHARE and len(values) > MOST_VISITS * values.nunique()
        are_replicates = repeats_in_class > len(values) // 20 and not is_site
        is_named = names_a_subject(table.headers[name]) and values.duplicated().any()
        if (are_replicates or is_named) and values.nunique() > y.nunique():
            sizes[name] = values.nunique()
    if not sizes:
        return None
    name = min(sizes, key=lambda name: sizes[name])
    notes.append(
        f"Took {quoted(name)} as the subject: it repeats, so {counted(len(y), 'row')} are replicates of "
        f"{sizes[name]} subjects ({option('ignore', [name])} makes each row its own case)."
    )
    return name


def _share_in_one_class(subjects: pd.Series, y: pd.Series) -> float:
    return float((y[subjects.index].groupby(subjects).nunique() == 1).mean())


def subjects_in(table: Table, name: str, lines: pd.Index) -> pd.Series:
    """Each row's subject. A row that names none is its own, called after its line."""
    subjects = table.labels(name).reindex(lines)
    if subjects.isna().any():
        subjects = (
            subjects.map(as_text, na_action="ignore").astype(object).fillna(lines.to_series().map("line {}".format))
        )
    return subjects
