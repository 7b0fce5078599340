"""Fitting a copy of a model on some rows, holding out within them as the score does."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.base import clone

from fasttree.assess.folds import by_splitter, count_units, holdout, k_folds, without_copies_across
from fasttree.assess.scored_rows import Rows
from fasttree.estimators.base import parameter_names
from fasttree.estimators.base_boosting import ROWS_FOR_EARLY_STOPPING
from fasttree.estimators.parameters import BY_CROSS_VALIDATION, ON_HELD_OUT_ROWS, is_integer
from fasttree.estimators.teachers import rows_of
from fasttree.model.file.saving import public_class


def _share_set_aside(estimator: Any, n_rows: int) -> float | None:
    """What `fit` would hold out by itself, for pruning or to stop early."""
    stops = getattr(estimator, "early_stopping", False)
    stops = n_rows > ROWS_FOR_EARLY_STOPPING if isinstance(stops, str) else stops
    if not (stops or getattr(estimator, "pruning", None) in ON_HELD_OUT_ROWS):
        return None
    share = estimator.validation_fraction
    return share / n_rows if is_integer(share) else share


def fit_copy(model: Any, rows: Rows, seed: int, validation: Rows | None = None, **changes: Any) -> Any:
    """Pruning and early stopping hold rows out as the score does, or they would keep what works only within a group."""
    if hasattr(model, "to_local"):  # rows that are here need no cluster
        kind = public_class(type(model))
        model = kind(**{name: getattr(model, name) for name in parameter_names(kind) if hasattr(model, name)})
    estimator = clone(model).set_params(**changes)
    method, cv = getattr(estimator, "pruning", None), getattr(estimator, "cv", None)
    in_units = rows.by != "chance" and count_units(rows) > 1
    if len(rows) < 2 and method not in (None, "error_based"):
        estimator.pruning = None
    elif method in BY_CROSS_VALIDATION and is_integer(cv):
        estimator.cv = (
            k_folds(rows, estimator.cv, seed)
            if in_units
            else min(estimator.cv, count_units(rows) if rows.by == "chance" else len(rows))
        )
    elif method in BY_CROSS_VALIDATION and hasattr(cv, "split"):
        estimator.cv = without_copies_across(by_splitter(rows, cv), rows.copies)
    elif method in BY_CROSS_VALIDATION:
        raise ValueError("The model's cv lists rows, which a fold does not have. Set it to a number or a splitter.")
    elif in_units and validation is None and (share := _share_set_aside(estimator, len(rows))):
        rows, validation = map(rows.take, holdout(rows, share, seed))
    if rows.labels is not None:  # a rare class may be absent from these rows
        absent = set(np.delete(rows.labels, np.flatnonzero(np.bincount(rows.y))).tolist())
        if isinstance(getattr(estimator, "costs", None), Mapping) and absent:
            estimator.costs = {pair: cost for pair, cost in estimator.costs.items() if absent.isdisjoint(pair)}
        if isinstance(estimator.class_weight, Mapping) and absent:
            estimator.class_weight = {label: w for label, w in estimator.class_weight.items() if label not in absent}
        if validation is not None and validation.labels is not None and absent and estimator._sums:
            # Boosting cannot score a class that it has not seen.
            unknown = np.array([label in absent for label in validation.labels.tolist()])[validation.y]
            validation = None if unknown.all() else validation.take(np.flatnonzero(~unknown))
    held = {}
    if validation is not None:
        held = {"X_val": validation.table, "y_val": validation.answers, "sample_weight_val": validation.weights}
    has_outside_teacher = hasattr(getattr(estimator, "teacher", None), "fit") and rows.table.sparse is None
    X = rows_of(rows.X, rows.numbers) if has_outside_teacher else rows.table
    estimator.fit(X, rows.answers, rows.weights, **held)
    if cv is not None:
        estimator.cv = cv  # row numbers have no place in a saved model
    return estimator
