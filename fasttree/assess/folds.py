"""Which rows are held out, at random, by group or by time."""

import warnings
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn import model_selection

from fasttree.assess.scored_rows import Rows
from fasttree.data.columns import as_category
from fasttree.estimators.held_out import folds_among
from fasttree.estimators.parameters import is_fraction, is_integer
from fasttree.export.text.languages import Phrase
from fasttree.learn.tree.learner import Fold

HOLDOUT, FOLDS = 0.2, 5
MOST_REPEATS = 1000

_SMALL = 5000  # rows. The score of so few swings from one split to the next, and many fits cost little.
_REPEATS = 5
_COLUMNS_REPEATED = 25_000  # over all repeats: a fit takes its time for each column, however few the rows


class Plan(NamedTuple):
    folds: list[Fold]
    method: list[Phrase]  # how the rows were split, in words


def count_units(rows: Rows) -> int:
    """How many parts the rows could be cut into."""
    if rows.keys is None:
        return len(rows) if rows.copies is None else int(rows.copies.max()) + 1
    n_gaps = int(np.count_nonzero(rows.keys < 0))
    return int(np.count_nonzero(np.bincount(rows.keys[rows.keys >= 0]))) + n_gaps * (rows.by == "group")


def _in_time(rows: Rows, shares: Iterable[float]) -> list[Fold]:
    """Cut where so much of the rows is still to come. Rows of one time stay together, and each side gets some."""
    keys = rows.keys
    assert keys is not None
    times, counts = np.unique(keys[keys >= 0], return_counts=True)
    cuts = sorted({times[1 + np.abs(np.cumsum(counts)[:-1] - (1 - share) * counts.sum()).argmin()] for share in shares})
    return [
        (np.flatnonzero((keys >= 0) & (keys < start)), np.flatnonzero((keys >= start) & (keys < end)))
        for start, end in zip(cuts, [*cuts[1:], np.inf], strict=True)
    ]


def _split(rows: Rows, grouped: type, stratified: type, blind: type, **settings: Any) -> list[Fold]:
    if rows.by == "group":
        assert rows.keys is not None
        groups, places = np.unique(rows.keys, return_inverse=True)  # the same splits, without searching every row
        splits = grouped(**settings).split(groups, groups=groups)
        held = (np.bincount(test, minlength=len(groups))[places] > 0 for _, test in splits)
        return [(np.flatnonzero(~mask), np.flatnonzero(mask)) for mask in held]
    if rows.copies is None:
        return _split_rows(rows.y, rows.labels is not None, stratified, blind, settings)
    originals = np.unique(rows.copies, return_index=True)[1]
    splits = _split_rows(rows.y[originals], rows.labels is not None, stratified, blind, settings)
    held = (np.bincount(test, minlength=len(originals))[rows.copies] > 0 for _, test in splits)
    return [(np.flatnonzero(~mask), np.flatnonzero(mask)) for mask in held]


def _split_rows(
    y: NDArray[Any], classifies: bool, stratified: type, blind: type, settings: dict[str, Any]
) -> list[Fold]:
    if classifies:
        try:
            with warnings.catch_warnings(action="ignore"):
                return list(stratified(**settings).split(y, y))
        except ValueError:  # some class is too rare to be on both sides
            pass
    return list(blind(**settings).split(y))


def holdout(rows: Rows, share: float, seed: int) -> Fold:
    if rows.by == "time":
        return _in_time(rows, [share])[0]
    kinds = model_selection.GroupShuffleSplit, model_selection.StratifiedShuffleSplit, model_selection.ShuffleSplit
    n_units = count_units(rows)
    size = min(max(round(share * n_units), 1), n_units - 1)
    return _split(rows, *kinds, n_splits=1, test_size=size, random_state=seed)[0]


def k_folds(rows: Rows, count: int, seed: int) -> list[Fold]:
    """In time, each fold is scored on the stretch that follows its training rows."""
    if rows.by == "time":
        return _in_time(rows, np.arange(1, count + 1) / (count + 1))
    kinds = model_selection.GroupKFold, model_selection.StratifiedKFold, model_selection.KFold
    return _split(rows, *kinds, n_splits=min(count, count_units(rows)), shuffle=True, random_state=seed % 2**32)


def by_splitter(rows: Rows, splitter: Any) -> list[Fold]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The groups parameter is ignored")
        return list(splitter.split(rows.y, rows.y, rows.keys if rows.by == "group" else None))


def without_copies_across(folds: list[Fold], copies: NDArray[np.intp] | None) -> list[Fold]:
    """Returns the user's folds, without the training rows that are copies of held-out ones."""
    if copies is None:
        return folds
    folds = [(train[~np.isin(copies[train], copies[test])], test) for train, test in folds]
    if any(len(train) == 0 for train, _ in folds):
        raise ValueError(
            "A split of cv trains only on copies of the rows that it scores. Drop the copies, or give cv as a number "
            "of folds."
        )
    return folds


def _given_folds(rows: Rows, cv: Any) -> Plan:
    """They number all of the user's rows, those without weight too."""
    if isinstance(cv, str) or not (hasattr(cv, "split") or isinstance(cv, Iterable)):
        raise ValueError(f"cv must be 2 or more folds, a share to hold out, 'auto', a splitter or splits, not {cv!r}.")
    given = rows.given or rows
    folds = folds_among(by_splitter(given, cv) if hasattr(cv, "split") else cv, rows.numbers, len(given))
    for train, test in folds:
        units = rows.numbers if rows.keys is None else rows.keys
        if units[train].max() >= units[test].min() if rows.by == "time" else np.isin(units[test], units[train]).any():
            fault = {"time": "trains on rows that are not earlier than those it scores"}.get(rows.by)
            fault = fault or f"has a {'group' if rows.by == 'group' else 'row'} on both sides"
            raise ValueError(f"A split of cv {fault}, which would flatter the score. Give cv as a number of folds.")
    method: list[Phrase] = [
        ("by_splits", {"n": len(folds), "name": type(cv).__name__ if hasattr(cv, "split") else "cv"})
    ]
    if rows.copies is not None:
        method.append(("without_copies", {}))
    return Plan(without_copies_across(folds, rows.copies), method)


def plan_folds(rows: Rows, cv: Any, repeats: int | None, seed: int) -> Plan:
    """`cv` is as in `evaluate`. With `repeats=None`, the folds of a small table are repeated."""
    if repeats is not None and repeats > MOST_REPEATS:
        raise ValueError(f"repeats can be at most {MOST_REPEATS:,}, not {repeats:,}.")
    n_units, small, name = count_units(rows), len(rows) <= _SMALL, rows.key_column and rows.key_column.name
    if n_units < 2:
        cause = f"Column {name!r} has fewer than two different values" if name else "There is only one row"
        raise ValueError(f"{cause}, so nothing can be held out.")
    if isinstance(cv, str) and cv == "auto":
        cv = min(FOLDS, n_units) if (small or repeats) and rows.by != "time" else HOLDOUT
    if (repeats or 1) > 1 and (rows.by == "time" or not is_integer(cv)):
        raise ValueError("repeats is for a number of random folds.")
    together: list[Phrase] = []
    if rows.by == "group":
        together.append(("keeping_groups", {"name": name}))
    elif rows.copies is not None:
        together.append(("keeping_copies", {}))
    if is_fraction(cv) and 0 < cv < 1:
        fold = holdout(rows, cv, seed)
        if rows.by != "time" or rows.key_column is None or rows.keys is None:
            return Plan([fold], [("by_holdout", {"n": len(fold[1])}), *together])
        first = rows.key_column.take(rows.numbers[fold[1]][[rows.keys[fold[1]].argmin()]])
        start = f"{as_category(first).levels[0]}{' UTC' * bool(first.timezone)}"
        return Plan([fold], [("by_latest", {"n": len(fold[1]), "name": name, "start": start})])
    if not (is_integer(cv) and cv >= 2):
        return _given_folds(rows, cv)
    if cv > len(rows):
        raise ValueError(f"{cv} folds are more than the {len(rows):,} rows.")
    if rows.by == "time":
        folds = k_folds(rows, cv, seed)
        return Plan(folds, [("by_stretches", {"n": len(folds), "name": name})])
    if cv > n_units:
        raise ValueError(
            f"{cv} folds are more than the {n_units:,} {'groups' if rows.by == 'group' else 'different rows'}."
        )
    if repeats is None:
        repeats = max(min(_REPEATS * (small and cv < n_units), _COLUMNS_REPEATED // max(rows.table.n_columns, 1)), 1)
    repeated: list[Phrase] = [("repeated", {"n": repeats})] * (repeats > 1)
    folds = [fold for repeat in range(repeats) for fold in k_folds(rows, cv, seed + repeat)]
    return Plan(folds, [("by_folds", {"n": cv}), *repeated, *together])
