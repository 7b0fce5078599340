"""The rows that pruning holds out: given by the user, set aside, or in folds."""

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
from fasttree.data.tables import as_table
from fasttree.estimators.parameters import is_integer
from fasttree.learn.dataset import Dataset
from fasttree.learn.tree.learner import Fold


def _dealing_places(dataset: Dataset, random_state: Any) -> tuple[NDArray[np.intp], int]:
    """Each row's place in an order for dealing, and the number of places. A group, or a row's copies, share one.

    Dealing in this order gives every part its share of each class, however rare, and of the large groups.
    """
    together = dataset.copies() if dataset.groups is None else dataset.groups
    groups = np.arange(dataset.n_rows) if together is None else together
    sizes = np.bincount(groups)
    order = check_random_state(0 if random_state is None else random_state).permutation(len(sizes))
    if together is not None:
        order = order[np.argsort(-sizes[order], kind="stable")[: np.count_nonzero(sizes)]]
    if dataset.classes:
        labels = dataset.y[:, 0]
        if together is not None:  # a group stands for its rarest class
            commonness, labels = np.bincount(labels).argsort().argsort()[labels], np.full(len(sizes), dataset.n_classes)
            np.minimum.at(labels, groups, commonness)
        order = order[np.argsort(labels[order], kind="stable")]
    places = np.empty(len(sizes), dtype=np.intp)
    places[order] = np.arange(len(order))
    return places[groups], len(order)


def set_aside(dataset: Dataset, fraction: float, random_state: Any) -> tuple[Dataset, Dataset]:
    """The rows to grow on, and those held out. With groups, the `fraction` is of those."""
    places, n_places = _dealing_places(dataset, random_state)
    if n_places < 2:
        unit, one = ("rows", "sample") if dataset.groups is None else ("groups", "group")
        raise ValueError(f"Holding rows out needs at least 2 {unit}, and there is 1 {one}. Pass X_val and y_val.")
    n_held = min(max(round(fraction * n_places), 1), n_places - 1)
    held = np.zeros(n_places, dtype=bool)
    held[(2 * np.arange(n_held, dtype=np.int64) + 1) * n_places // (2 * n_held)] = True
    return dataset.take(np.flatnonzero(~held[places])), dataset.take(np.flatnonzero(held[places]))


def given_rows(dataset: Dataset, X_val: Any, y_val: Any, sample_weight_val: Any, owner: str) -> Dataset:
    """The user's held-out rows, encoded as the training rows are and under the same class weights."""
    if X_val is None or y_val is None:
        raise ValueError("X_val and y_val must be given together.")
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
    if not dataset.classes:
        return replace(
            dataset, source=source, y=targets.numeric_targets(columns), weights=weights, kept=None, groups=None
        )
    labels = np.stack([targets.known_labels(*pair) for pair in zip(columns, dataset.classes, strict=True)], axis=1)
    if np.all(labels < 0):
        raise ValueError(
            Message(
                "No label in `y_val` is among the classes of `y`, {classes}.", classes=dataset.classes[0][:20].tolist()
            )
        )
    if dataset.class_factors is not None:
        weights = targets.row_factors(dataset.class_factors, labels) * (1 if weights is None else weights)
    return replace(dataset, source=source, y=labels, weights=weights, kept=None, groups=None)


def folds_among(splits: Iterable[Any], kept: NDArray[np.intp], n_given: int) -> list[Fold]:
    """Splits number all of the user's rows. Folds number those that were `kept`, for having weight."""
    place, folds = np.full(n_given, -1), []
    place[kept] = np.arange(len(kept))
    for split in splits:
        try:
            train, test = (place[np.asarray(rows)] for rows in split)
        except (IndexError, TypeError, ValueError) as error:
            raise ValueError(f"Each split in cv must be a pair (train, test) of row numbers of X: {error}") from None
        if (train >= 0).any() and (test >= 0).any():
            folds.append((train[train >= 0], test[test >= 0]))
    if not folds:
        raise ValueError("cv gave no split with rows on both sides. If it is a generator, it is used up: pass a list.")
    return folds


def make_folds(dataset: Dataset, cv: Any, X: Any, y: Any, random_state: Any, groups: Any = None) -> list[Fold]:
    """X, y and `groups` are the user's, for a splitter."""
    if is_integer(cv):
        places, n_places = _dealing_places(dataset, random_state)
        if cv > n_places:
            there_are = f"rows: n_samples={n_places}" if dataset.groups is None else f"groups, which is {n_places}"
            raise ValueError(f"cv={cv} asks for more folds than there are {there_are}.")
        fold_of = places % cv
        return [(np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold)) for fold in range(cv)]

    splits = cv.split(X, y, *[groups] * (groups is not None)) if hasattr(cv, "split") else cv
    folds = folds_among(splits, dataset.user_rows(), dataset.n_rows if dataset.kept is None else as_table(X).n_rows)
    for train, test in folds:
        if dataset.groups is not None and np.isin(dataset.groups[test], dataset.groups[train]).any():
            raise ValueError(
                "cv puts rows of one group on both sides of a split. Give cv a number of folds, or a splitter "
                "that follows groups, such as GroupKFold."
            )
    return folds
