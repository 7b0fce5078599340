"""The rows that pruning holds out: given by the user, set aside, or in folds."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_random_state

from fasttree.data import targets
from fasttree.data.encoding import follow_schema
from fasttree.data.pairing import warn_if_reordered
from fasttree.data.tables import as_table
from fasttree.estimators.parameters import is_integer
from fasttree.learn.dataset import Dataset
from fasttree.learn.single import Fold


def _shuffled_by_class(dataset: Dataset, random_state: Any) -> NDArray[np.intp]:
    """Dealing rows in this order gives every part its share of each class, however rare."""
    order = check_random_state(0 if random_state is None else random_state).permutation(dataset.n_rows)
    return order[np.argsort(dataset.y[order, 0], kind="stable")] if dataset.classes else order


def set_aside(dataset: Dataset, fraction: float, random_state: Any) -> tuple[Dataset, Dataset]:
    """The rows to grow on, and those held out."""
    n_rows = dataset.n_rows
    if n_rows < 2:
        raise ValueError("Pruning on held-out rows needs at least 2 rows, and there is 1 sample. Pass X_val and y_val.")
    n_held = min(max(round(fraction * n_rows), 1), n_rows - 1)
    held = np.zeros(n_rows, dtype=bool)
    held[_shuffled_by_class(dataset, random_state)[(2 * np.arange(n_held) + 1) * n_rows // (2 * n_held)]] = True
    return dataset.take(np.flatnonzero(~held)), dataset.take(np.flatnonzero(held))


def given_rows(dataset: Dataset, X_val: Any, y_val: Any, sample_weight_val: Any, owner: str) -> Dataset:
    """The user's held-out rows, encoded as the training rows are and under the same class weights."""
    if X_val is None or y_val is None:
        raise ValueError("X_val and y_val must be given together.")
    table, filled = as_table(X_val), None
    warn_if_reordered(table, {"y_val": y_val, "sample_weight_val": sample_weight_val})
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
        return replace(dataset, source=source, y=targets.numeric_targets(columns), weights=weights, kept=None)
    labels = np.stack([targets.known_labels(*pair) for pair in zip(columns, dataset.classes, strict=True)], axis=1)
    if np.all(labels < 0):
        raise ValueError(f"No label in y_val is among the classes of y, {dataset.classes[0][:20].tolist()}.")
    if dataset.class_factors is not None:
        weights = targets.row_factors(dataset.class_factors, labels) * (1 if weights is None else weights)
    return replace(dataset, source=source, y=labels, weights=weights, kept=None)


def make_folds(dataset: Dataset, cv: Any, X: Any, y: Any, random_state: Any) -> list[Fold]:
    if is_integer(cv):
        if cv > dataset.n_rows:
            raise ValueError(f"cv={cv} asks for more folds than there are rows: n_samples={dataset.n_rows}.")
        fold_of = np.empty(dataset.n_rows, dtype=np.intp)
        fold_of[_shuffled_by_class(dataset, random_state)] = np.arange(dataset.n_rows) % cv
        return [(np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold)) for fold in range(cv)]

    # Splits number the user's rows, among them any that were dropped for having no weight.
    place = np.arange(dataset.n_rows)
    if dataset.kept is not None:
        place = np.full(as_table(X).n_rows, -1)
        place[dataset.kept] = np.arange(dataset.n_rows)
    folds = []
    for split in cv.split(X, y) if hasattr(cv, "split") else cv:
        try:
            train, test = (place[np.asarray(rows)] for rows in split)
        except (IndexError, TypeError, ValueError) as error:
            raise ValueError(f"Each split in cv must be a pair (train, test) of row numbers of X: {error}") from None
        train, test = train[train >= 0], test[test >= 0]
        if len(train) and len(test):
            folds.append((train, test))
    if not folds:
        raise ValueError("cv gave no split with rows on both sides. If it is a generator, it is used up: pass a list.")
    return folds
