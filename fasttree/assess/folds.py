"""Turning the `cv` of `evaluate` into folds, and into words that say how the rows were split."""

import warnings
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree.assess.scored_rows import LabelledRows
from fasttree.data.columns import as_category
from fasttree.estimators.held_out import folds_among
from fasttree.estimators.parameters import is_fraction, is_integer
from fasttree.export.text.languages import Phrase
from fasttree.learn.holdout import Fold, looks_into_future, shares_a_unit

HOLDOUT, FOLDS = 0.2, 5
MOST_REPEATS = 1000

_SMALL = 5000  # rows. The score of so few swings from one split to the next, and many fits cost little.
_REPEATS = 5
_CELLS_REPEATED = 90_000  # times classes, over all repeats, for a model that makes many fits of its own in choosing
_FEWEST_COLUMNS = 10  # fewer make such a fit no quicker
_COLUMNS_REPEATED = 25_000  # over all repeats: a fit takes its time for each column, however few the rows


class FoldPlan(NamedTuple):
    folds: list[Fold]
    method: list[Phrase]  # how the rows were split, in words


def by_splitter(rows: LabelledRows, splitter: Any) -> list[Fold]:
    """Return the folds that a scikit-learn splitter makes of these rows."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The groups parameter is ignored")
        groups = rows.keys if rows.by == "group" else None
        return [Fold(*split) for split in splitter.split(rows.y, rows.y, groups)]


def without_copies_across(folds: list[Fold], copies: NDArray[np.intp] | None) -> list[Fold]:
    """Return the user's folds, without the training rows that are copies of held-out ones."""
    if copies is None:
        return folds
    folds = [Fold(train[~np.isin(copies[train], copies[test])], test) for train, test in folds]
    if any(len(train) == 0 for train, _ in folds):
        raise ValueError(
            "A split of cv trains only on copies of the rows that it scores. Drop the copies, or give cv as a number "
            "of folds."
        )
    return folds


def _check_given_fold(rows: LabelledRows, fold: Fold) -> None:
    units = rows.numbers if rows.keys is None else rows.keys
    if rows.by == "time" and looks_into_future(fold, units):
        fault = "trains on rows that are not earlier than those it scores"
    elif rows.by != "time" and shares_a_unit(fold, units):
        fault = f"has a {rows.units.kind} on both sides"
    else:
        return
    raise ValueError(f"A split of cv {fault}, which would flatter the score. Give cv as a number of folds.")


def _given_folds(rows: LabelledRows, cv: Any) -> FoldPlan:
    """Return the folds of a splitter or a list of splits, which number the rows without weight too."""
    is_splitter = hasattr(cv, "split")
    if isinstance(cv, str) or not (is_splitter or isinstance(cv, Iterable)):
        raise ValueError(f"cv must be 2 or more folds, a share to hold out, 'auto', a splitter or splits, not {cv!r}.")
    given = rows.given or rows
    folds = folds_among(by_splitter(given, cv) if is_splitter else cv, rows.numbers, len(given))
    for fold in folds:
        _check_given_fold(rows, fold)
    method: list[Phrase] = [("by_splits", {"n": len(folds), "name": type(cv).__name__ if is_splitter else "cv"})]
    if rows.copies is not None:
        method.append(("without_copies", {}))
    return FoldPlan(without_copies_across(folds, rows.copies), method)


def _kept_together(rows: LabelledRows) -> list[Phrase]:
    """Say which rows a random split kept on one side, if any."""
    if rows.by == "group":
        return [("keeping_groups", {"name": rows.key_name})]
    return [] if rows.copies is None else [("keeping_copies", {})]


def _one_holdout(rows: LabelledRows, share: float, seed: int) -> FoldPlan:
    fold = rows.units.set_aside(share, seed)
    if rows.by != "time":
        return FoldPlan([fold], [("by_holdout", {"n": len(fold.test)}), *_kept_together(rows)])
    assert rows.keys is not None
    assert rows.key_column is not None
    earliest_row = fold.test[rows.keys[fold.test].argmin()]
    earliest = rows.key_column.take(rows.numbers[[earliest_row]])
    start = str(as_category(earliest).levels[0])
    if earliest.timezone:
        start += " UTC"
    return FoldPlan([fold], [("by_latest", {"n": len(fold.test), "name": rows.key_name, "start": start})])


def _default_repeats(rows: LabelledRows, n_folds: int, chooses: bool) -> int:
    if len(rows) > _SMALL or n_folds == rows.units.count:  # with one unit in each fold, a repeat is the same
        return 1
    affordable = _COLUMNS_REPEATED // max(rows.table.n_columns, 1)
    if chooses:
        n_cells = len(rows) * max(rows.table.n_columns, _FEWEST_COLUMNS)
        affordable = min(affordable, _CELLS_REPEATED // (n_cells * max(len(rows.classes), 2)))
    return max(min(_REPEATS, affordable), 1)


def _cross_validation(rows: LabelledRows, n_folds: int, repeats: int | None, seed: int, chooses: bool) -> FoldPlan:
    if n_folds > len(rows):
        raise ValueError(f"{n_folds} folds are more than the {len(rows):,} rows.")
    if rows.by == "time":
        folds = rows.units.folds(n_folds, seed)
        return FoldPlan(folds, [("by_stretches", {"n": len(folds), "name": rows.key_name})])
    if n_folds > rows.units.count:
        units = "groups" if rows.by == "group" else "different rows"
        raise ValueError(f"{n_folds} folds are more than the {rows.units.count:,} {units}.")
    if repeats is None:
        repeats = _default_repeats(rows, n_folds, chooses)
    method: list[Phrase] = [("by_folds", {"n": n_folds})]
    if repeats > 1:
        method.append(("repeated", {"n": repeats}))
    folds = [fold for repeat in range(repeats) for fold in rows.units.folds(n_folds, seed + repeat)]
    return FoldPlan(folds, method + _kept_together(rows))


def plan_folds(rows: LabelledRows, cv: Any, repeats: int | None, seed: int, *, chooses: bool = False) -> FoldPlan:
    """Return the folds that `evaluate` makes for `cv`. With `repeats=None`, those of a small table are repeated.

    They are repeated less often for a model that `chooses` its own settings.
    """
    if repeats is not None and repeats > MOST_REPEATS:
        raise ValueError(f"repeats can be at most {MOST_REPEATS:,}, not {repeats:,}.")
    if rows.units.count < 2:
        name = rows.key_name
        cause = f"Column {name!r} has fewer than two different values" if name else "There is only one row"
        raise ValueError(f"{cause}, so nothing can be held out.")
    if isinstance(cv, str) and cv == "auto":
        wants_folds = len(rows) <= _SMALL or repeats is not None
        cv = min(FOLDS, rows.units.count) if wants_folds and rows.by != "time" else HOLDOUT
    if (repeats or 1) > 1 and (rows.by == "time" or not is_integer(cv)):
        raise ValueError("repeats is for a number of random folds.")
    if is_fraction(cv) and 0 < cv < 1:
        return _one_holdout(rows, cv, seed)
    if is_integer(cv) and cv >= 2:
        return _cross_validation(rows, cv, repeats, seed, chooses)
    return _given_folds(rows, cv)
