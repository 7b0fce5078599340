"""Fitting a copy of a model on some rows, holding out within them as the score does."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.base import clone

from fasttree.assess.folds import by_splitter, without_copies_across
from fasttree.assess.scored_rows import LabelledRows
from fasttree.estimators.base import parameter_names
from fasttree.estimators.parameters import BY_CROSS_VALIDATION, ON_HELD_OUT_ROWS, is_integer
from fasttree.estimators.teachers import rows_of
from fasttree.model.file.saving import public_class


def _local_copy(model: Any) -> Any:
    """Return an unfitted copy. That of a model for a cluster trains here, where the rows are."""
    if hasattr(model, "to_local"):
        kind = public_class(type(model))
        model = kind(**{name: getattr(model, name) for name in parameter_names(kind) if hasattr(model, name)})
    return clone(model)


def _groups_or_times(estimator: Any, rows: LabelledRows) -> dict[str, Any]:
    """Return the `groups` or `times` for `fit`, if it makes its own splits and the rows have two or more of them."""
    pruning = getattr(estimator, "pruning", None)
    makes_folds = pruning in BY_CROSS_VALIDATION and is_integer(estimator.cv)
    sets_aside = pruning in ON_HELD_OUT_ROWS or getattr(estimator, "early_stopping", False)
    if rows.keys is None or not (makes_folds or sets_aside or estimator.kind.chooses) or rows.units.count < 2:
        return {}
    if rows.by == "group":
        return {"groups": rows.keys}
    # Rows without a time join the earliest, which is never held out.
    return {"times": np.maximum(rows.keys, rows.keys[rows.keys >= 0].min())}


def _cv_within(cv: Any, rows: LabelledRows) -> Any:
    """Return the model's `cv` as these rows can follow it."""
    if is_integer(cv):
        if rows.by == "chance":
            return min(cv, rows.units.count)
        return min(cv, rows.units.count if rows.by == "group" and rows.units.count > 1 else len(rows))
    if hasattr(cv, "split"):
        return without_copies_across(by_splitter(rows, cv), rows.copies)
    raise ValueError("The model's cv lists rows, which a fold does not have. Set it to a number or a splitter.")


def _absent_classes(rows: LabelledRows) -> set[Any]:
    """Return the classes of the whole table that these rows lack."""
    if rows.labels is None:
        return set()
    return set(np.delete(rows.labels, np.flatnonzero(np.bincount(rows.y))).tolist())


def _forget_classes(estimator: Any, absent: set[Any]) -> None:
    """Drop the costs and weights of absent classes, which `fit` would refuse as misspelt."""
    if isinstance(getattr(estimator, "costs", None), Mapping):
        estimator.costs = {pair: cost for pair, cost in estimator.costs.items() if absent.isdisjoint(pair)}
    if isinstance(estimator.class_weight, Mapping):
        estimator.class_weight = {label: w for label, w in estimator.class_weight.items() if label not in absent}


def _without_classes(rows: LabelledRows, absent: set[Any]) -> LabelledRows | None:
    """Return the rows of the other classes, or None if there are none."""
    assert rows.labels is not None
    is_known = np.array([label not in absent for label in rows.labels.tolist()])[rows.y]
    return rows.take(np.flatnonzero(is_known)) if is_known.any() else None


def _copy_for(rows: LabelledRows, model: Any, changes: dict[str, Any]) -> Any:
    """Return an unfitted copy of the model, without the parameters that these rows cannot follow."""
    estimator = _local_copy(model).set_params(**changes)
    pruning = getattr(estimator, "pruning", None)
    if len(rows) < 2 and pruning not in (None, "error_based"):
        estimator.pruning = None
    elif pruning in BY_CROSS_VALIDATION:
        estimator.cv = _cv_within(estimator.cv, rows)
    if absent := _absent_classes(rows):
        _forget_classes(estimator, absent)
    return estimator


def prepared_copy(
    model: Any, rows: LabelledRows, validation: LabelledRows | None = None, **changes: Any
) -> tuple[Any, dict[str, Any]]:
    """Return an unfitted copy of the model for the rows, and the arguments of `fit` that say what to hold out.

    Pruning and early stopping follow the rows' groups or times, or they would keep what works only within a group.
    """
    estimator = _copy_for(rows, model, changes)
    stops_early = hasattr(estimator, "early_stopping")
    if validation is not None and stops_early and (absent := _absent_classes(rows)):
        validation = _without_classes(validation, absent)  # boosting cannot score a class that it has not seen
    if validation is None:
        held_out = _groups_or_times(estimator, rows)
    else:
        held_out = {"X_val": validation.table, "y_val": validation.answers, "sample_weight_val": validation.weights}
    return estimator, held_out


def fit_copy(model: Any, rows: LabelledRows, validation: LabelledRows | None = None, **changes: Any) -> Any:
    """Return a copy of the model, with `changes` to its parameters, fitted on the rows."""
    estimator, held_out = prepared_copy(model, rows, validation, **changes)
    has_outside_teacher = hasattr(getattr(estimator, "teacher", None), "fit") and rows.table.sparse is None
    X = rows_of(rows.X, rows.numbers) if has_outside_teacher else rows.table
    estimator.fit(X, rows.answers, rows.weights, **held_out)
    if hasattr(model, "cv"):
        estimator.cv = model.cv  # row numbers have no place in a saved model
    return estimator
