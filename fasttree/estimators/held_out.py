"""Held-out rows as the user gives them: `X_val` and `y_val`, or the splits of `cv`."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_random_state

from fasttree.data import targets
from fasttree.data.encoding import follow_schema
from fasttree.data.messages import Message
from fasttree.data.pairing import check_row_labels
from fasttree.data.tables import as_table, with_named_columns
from fasttree.estimators.parameters import is_integer
from fasttree.learn import holdout
from fasttree.learn.dataset import Dataset
from fasttree.learn.holdout import Fold


def holdout_seed(random_state: Any) -> holdout.Seed:
    """Return the seed for holding rows out. Without a `random_state`, every fit holds out the same rows."""
    return check_random_state(0 if random_state is None else random_state)


def given_rows(dataset: Dataset, X_val: Any, y_val: Any, sample_weight_val: Any, owner: str) -> Dataset:
    """Return the user's held-out rows, encoded as the training rows are and under the same class weights."""
    if X_val is None or y_val is None:
        raise ValueError("X_val and y_val must be given together.")
    X_val, y_val, sample_weight_val = with_named_columns(X_val, y_val, sample_weight_val)
    table, filled = as_table(X_val), None
    check_row_labels(table, {"y_val": y_val, "sample_weight_val": sample_weight_val})
    if table.matrix is None and not dataset.source.is_sparse:  # a column of gaps has no kind to hold X_val to
        filled = [c for c in range(dataset.source.n_columns) if not np.isnan(dataset.source.column(c)).all()]
    source = follow_schema(dataset.schema, table, owner, filled)
    if source.n_rows == 0:
        raise ValueError("X_val has no rows.")
    columns, _ = targets.target_columns(y_val, source.n_rows, "y_val")
    if len(columns) != dataset.y.shape[1]:
        raise ValueError(f"y_val has {len(columns)} output(s), but y has {dataset.y.shape[1]}.")
    weights = targets.check_weights(sample_weight_val, source.n_rows, "sample_weight_val")
    rows = replace(dataset, source=source, kept=None, groups=None, times=None)
    if not dataset.classes:
        return replace(rows, y=targets.numeric_targets(columns), weights=weights)
    labels = np.stack([targets.known_labels(*pair) for pair in zip(columns, dataset.classes, strict=True)], axis=1)
    if np.all(labels < 0):
        raise ValueError(
            Message(
                "No label in `y_val` is among the classes of `y`, {classes}.", classes=dataset.classes[0][:20].tolist()
            )
        )
    if dataset.class_factors is not None:
        weights = targets.row_factors(dataset.class_factors, labels) * (1 if weights is None else weights)
    return replace(rows, y=labels, weights=weights)


def folds_among(splits: Iterable[Any], kept: NDArray[np.intp], n_given: int) -> list[Fold]:
    """Renumber splits of all the user's rows as folds of the rows that were `kept` for having weight."""
    place, folds = np.full(n_given, -1), []
    place[kept] = np.arange(len(kept))
    for split in splits:
        try:
            train, test = (place[np.asarray(rows)] for rows in split)
        except (IndexError, TypeError, ValueError) as error:
            raise ValueError(f"Each split in cv must be a pair (train, test) of row numbers of X: {error}") from None
        if (train >= 0).any() and (test >= 0).any():
            folds.append(Fold(train[train >= 0], test[test >= 0]))
    if not folds:
        raise ValueError("cv gave no split with rows on both sides. If it is a generator, it is used up: pass a list.")
    return folds


def folds_of_cv(dataset: Dataset, cv: Any, X: Any, y: Any, random_state: Any, groups: Any = None) -> list[Fold]:
    """Return the folds of a number, a splitter or a list of splits. X, y and `groups` are the user's."""
    if is_integer(cv):
        return holdout.make_folds(dataset, cv, holdout_seed(random_state))
    splits = cv
    if hasattr(cv, "split"):
        splits = cv.split(X, y) if groups is None else cv.split(X, y, groups)
    n_given = dataset.n_rows if dataset.kept is None else as_table(X).n_rows
    folds = folds_among(splits, dataset.user_rows(), n_given)
    for fold in folds:
        if dataset.groups is not None and holdout.shares_a_unit(fold, dataset.groups):
            raise ValueError(
                "cv puts rows of one group on both sides of a split. Give cv a number of folds, or a splitter "
                "that follows groups, such as GroupKFold."
            )
        if dataset.times is not None and holdout.looks_into_future(fold, dataset.times):
            raise ValueError(
                "A split of cv trains on rows that are not earlier than those it holds out. Give cv a number of folds."
            )
    return folds
