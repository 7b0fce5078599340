"""What each constructor parameter may be. A name means the same in every estimator that has it."""

import math
from collections.abc import Callable, Iterable, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_random_state

from fasttree.data.alerts import did_you_mean
from fasttree.data.messages import Message, Parameter
from fasttree.data.schema import Schema
from fasttree.kernels.boost.losses import LOSSES
from fasttree.learn.settings import MAX_TREES, TreeSettings

Rule = tuple[Callable[[Any], bool], str]  # a test of a value, and the words for the values that pass it
ON_HELD_OUT_ROWS, BY_CROSS_VALIDATION = ("pre", "reduced_error"), ("cv", "cv_1se")  # methods of pruning


class ParameterError(ValueError, TypeError):
    """A parameter has a value that is not allowed. Like scikit-learn's, it is caught as either of its bases."""


def is_integer(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def is_fraction(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, Integral)


def _integer(least: int, most: float = math.inf) -> Rule:
    wording = f"an integer of at least {least}" if most == math.inf else f"an integer from {least} to {most:,}"
    return lambda value: is_integer(value) and least <= value <= most, wording


def _number(least: float, most: float, ends: str = "[]") -> Rule:
    """Return the rule for a number in an interval. Its `ends` are closed or open, as in "[)"."""

    def holds(value: Any) -> bool:
        if not (is_integer(value) or is_fraction(value)):
            return False
        is_above = least <= value if ends[0] == "[" else least < value
        is_below = value <= most if ends[1] == "]" else value < most
        return is_above and is_below

    return holds, f"a number in {ends[0]}{least}, {most}{ends[1]}"


def _float(least: float, most: float, ends: str) -> Rule:
    holds, wording = _number(least, most, ends)
    return lambda value: is_fraction(value) and holds(value), wording.replace("a number", "a float")


def one_of(*words: str) -> Rule:
    return lambda value: isinstance(value, str) and value in words, ", ".join(map(repr, words))


def _instance(kind: Any, wording: str) -> Rule:
    return lambda value: isinstance(value, kind) and not isinstance(value, str), wording


def _lists_derived(value: Any) -> bool:
    return isinstance(value, list | tuple) and all(map(one_of(*_DERIVED)[0], value))


_PATH_COLUMNS = {"no_interactions": 1, "pairwise": 2}
_DERIVED = ("calendar", "pairs")


def _is_predictor(value: Any) -> bool:
    return not isinstance(value, type) and all(hasattr(value, name) for name in ("fit", "predict", "get_params"))


_NONE: Rule = (lambda value: value is None, "None")
_FLAG = _instance(bool | np.bool_, "True or False")
_WEIGHT_TABLES = [_NONE, _instance(Mapping | list, "a dictionary of class to weight, a list of them")]

RULES: dict[str, list[Rule]] = {
    "bootstrap": [_FLAG],
    "categorical_split": [one_of("auto", "exact")],
    "ccp_alpha": [_number(0, math.inf, "[)")],
    "class_weight": [*_WEIGHT_TABLES, one_of("balanced")],
    "confidence": [_number(0, 1, "()")],
    "costs": [_NONE, _instance(Mapping, "a dictionary of (actual, predicted) to cost")],
    "cv": [_integer(2), (lambda value: hasattr(value, "get_n_splits"), "a splitter"), _instance(Iterable, "splits")],
    "derived_features": [_NONE, one_of(*_DERIVED), (_lists_derived, "a list of them")],
    "max_bins": [_NONE, _integer(2, 65535)],
    "max_depth": [_NONE, _integer(1)],
    "max_features": [_NONE, _integer(1), _float(0, 1, "(]"), one_of("sqrt", "log2")],
    "max_leaf_nodes": [_NONE, _integer(2)],
    "max_samples": [_NONE, _integer(1), _float(0, math.inf, "()")],
    "merge_leaves": [_FLAG],
    "min_impurity_decrease": [_number(0, math.inf, "[)")],
    "min_samples_leaf": [_integer(1), _float(0, 1, "()")],
    "min_samples_split": [_integer(2), _float(0, 1, "(]")],
    "min_weight_fraction_leaf": [_number(0, 0.5)],
    "n_estimators": [_integer(1, MAX_TREES)],
    "n_jobs": [_NONE, (lambda value: is_integer(value) and value != 0, "an integer other than 0")],
    "on_unknown": [one_of("route", "error")],
    "oob_score": [_FLAG, (callable, "a function of (y_true, y_pred)")],
    "ordered_features": [_NONE, one_of("from_dtype"), _instance(Mapping, "a dictionary of column to levels")],
    "pruning": [_NONE, one_of("pre", "reduced_error", "error_based", "cv", "cv_1se")],
    "pruning_metric": [one_of("auto", "error", "brier", "log_loss", "cost")],
    "random_state": [_NONE, _integer(0, 2**32 - 1), _instance(np.random.RandomState, "a numpy.random.RandomState")],
    "splitter": [one_of("best", "random", "lookahead")],
    "subtree_raising": [_FLAG],
    "teacher": [_NONE, one_of("forest"), (_is_predictor, "an estimator")],
    "validation_fraction": [_number(0, 1, "()")],
    "verbose": [_integer(0), _FLAG],
    "warm_start": [_FLAG],
}
CLASSIFIER_RULES = {**RULES, "criterion": [one_of("gini", "entropy", "log_loss")]}
FOREST_CLASSIFIER_RULES = {
    **CLASSIFIER_RULES,
    "class_weight": [*_WEIGHT_TABLES, one_of("balanced", "balanced_subsample")],
}
REGRESSOR_RULES = {
    **RULES,
    "criterion": [one_of("squared_error", "friedman_mse", "absolute_error", "poisson")],
    "pruning": [_NONE, one_of("pre", "reduced_error", "cv", "cv_1se")],
    "pruning_metric": [one_of("auto")],
}

BOOSTING_RULES: dict[str, list[Rule]] = {
    **RULES,
    "class_weight": [_NONE, _instance(Mapping, "a dictionary of class to weight"), one_of("balanced")],
    "early_stopping": [one_of("auto"), _FLAG],
    "interaction_cst": [_NONE, one_of(*_PATH_COLUMNS), _instance(list | tuple, "a list of sets of columns")],
    "l2_regularization": [_number(0, math.inf, "[)")],
    "learning_rate": [_number(0, math.inf, "()")],
    "loss": [one_of(*LOSSES), (callable, "a function of (y, raw)")],
    "delta": [_NONE, _number(0, math.inf, "()")],
    "power": [_number(1, 2, "()")],
    "multi_strategy": [one_of("one_output_per_tree", "multi_output_tree")],
    "offset_feature": [_NONE, _integer(0), (lambda value: isinstance(value, str), "the name of a column")],
    "splitter": [one_of("best", "random")],
    "subsample": [_number(0, 1, "(]")],
    "max_bins": [_integer(2, 65535)],
    "max_features": [_float(0, 1, "(]")],
    "max_iter": [_integer(1, MAX_TREES)],
    "min_samples_leaf": [_integer(1)],
    "n_iter_no_change": [_integer(1)],
    "quantile": [_NONE, _number(0, 1, "()")],
    "scoring": [_NONE, (lambda value: isinstance(value, str), "the name of a score"), (callable, "a scorer")],
    "tol": [_number(0, math.inf, "[)")],
    "validation_fraction": [_NONE, _float(0, 1, "()"), _integer(1)],
}


def check_parameters(owner: str, parameters: Mapping[str, Any], rules: Mapping[str, list[Rule]]) -> None:
    """Refuse a value that passes none of the rules for its name. `owner` is the class that the message names."""
    for name, value in parameters.items():
        if name not in rules:
            continue
        for holds, _ in rules[name]:  # with `any`, this would be a tenth of a tiny table's fit
            if holds(value):
                break
        else:
            *others, last = (wording for _, wording in rules[name])
            allowed = f"{', '.join(others)} or {last}" if others else last
            parameter = Parameter(name, words=f"The {name!r} parameter of {owner}")
            raise ParameterError(
                Message(
                    "{parameter} must be {allowed}. Got {value!r} instead.",
                    parameter=parameter,
                    allowed=allowed,
                    value=value,
                )
            )


def count_or_fraction(value: Any) -> int | float:
    return int(value) if is_integer(value) else float(value)


def tree_seed(random_state: Any, settings: TreeSettings, n_columns: int) -> int:
    """Return the seed of a single tree. One that draws nothing gets 0, and leaves a generator as it was."""
    if not settings.random_splits and settings.max_features == n_columns:
        return 0
    if is_integer(random_state):
        return int(random_state)
    from sklearn.utils import check_random_state  # the exports import this module, and do without scikit-learn

    return int(check_random_state(random_state).randint(2**31 - 1))


def count_features(max_features: Any, n_columns: int) -> int:
    """Return the number of columns that `max_features` draws for each split."""
    if max_features is None:
        return n_columns
    if is_integer(max_features):
        return int(max_features)
    if isinstance(max_features, str):
        return max(1, math.isqrt(n_columns) if max_features == "sqrt" else n_columns.bit_length() - 1)
    return max(1, int(max_features * n_columns))


def monotonic_directions(constraints: Any, schema: Schema, n_outputs: int, n_classes: int) -> NDArray[np.int8] | None:
    """Return -1, 0 or 1 for each of the schema's columns; None if nothing is constrained."""
    if constraints is None:
        return None
    n_derived = len(schema.derived)
    schema = schema.inputs
    if n_outputs > 1:
        raise ValueError("Monotonicity constraints are not supported with multiple outputs.")
    if n_classes > 2:
        raise ValueError("Monotonicity constraints are not supported with multiclass classification.")
    if isinstance(constraints, Mapping):
        for name in constraints:
            if name not in schema.names:
                hint = did_you_mean(name, schema.names)
                raise ValueError(f"monotonic_cst names {name!r}, which is not a column of X.{hint}")
        constraints = [constraints.get(name, 0) for name in schema.names]
    directions = np.asarray(constraints)
    if directions.shape != (len(schema.columns),):
        raise ValueError(
            f"monotonic_cst has shape {directions.shape} but the input data X has {len(schema.columns)} features."
        )
    if not all(direction in (-1, 0, 1) for direction in directions.tolist()):
        raise ValueError(f"monotonic_cst must be None or an array-like of -1, 0 or 1, but got {directions}.")
    for column, direction in zip(schema.columns, directions, strict=True):
        if direction and column.kind == "category":
            raise ValueError(
                f"monotonic_cst constrains column {column.name!r}, whose levels have no order. Set it to 0, or "
                "give their order in ordered_features."
            )
    if not directions.any() or n_classes == 1:
        return None
    return np.pad(directions.astype(np.int8), (0, n_derived))


def interaction_limits(constraints: Any, schema: Schema) -> tuple[int, NDArray[np.uint32] | None]:
    """Return the most columns on a path, or 0 for no limit; and a bit mask of the columns in each set.

    The columns that no set names make one more set.
    """
    if constraints is None or isinstance(constraints, str):
        return _PATH_COLUMNS.get(constraints or "", 0), None
    n_columns = len(schema.columns)
    members = np.zeros((len(constraints) + 1, 32 * (n_columns // 32 + 1)), dtype=bool)
    for row, group in zip(members, constraints, strict=False):
        if not isinstance(group, list | tuple | set | frozenset | range | np.ndarray):
            raise ValueError(f"Each entry of interaction_cst must be a list, tuple or set of columns, not {group!r}.")
        for column in group:
            position = schema.names.index(column) if isinstance(column, str) and column in schema.names else column
            if not (is_integer(position) and 0 <= position < n_columns):
                raise ValueError(
                    f"interaction_cst names {column!r}, which is neither a column of X nor a position in "
                    f"[0, {n_columns - 1}].{did_you_mean(column, schema.names)}"
                )
            row[position] = True
    members[-1, :n_columns] = ~members[:, :n_columns].any(axis=0)
    return 0, np.packbits(members, axis=1, bitorder="little").view("<u4").astype(np.uint32)


def cost_matrix(costs: Mapping[Any, Any] | None, classes: tuple[NDArray[Any], ...]) -> NDArray[np.float64] | None:
    """Return the costs, indexed by [actual, predicted]. A mistake that is not listed costs 1, and a right answer 0."""
    if costs is None:
        return None
    if len(classes) > 1:
        raise ValueError("costs cannot be used with several outputs.")
    names = classes[0].tolist()
    matrix = 1 - np.eye(len(names))
    for pair, cost in costs.items():
        if not (isinstance(pair, tuple) and len(pair) == 2):
            raise ValueError(f"Each key of costs must be a pair (actual, predicted), not {pair!r}.")
        for label in pair:
            if label not in names:
                raise ValueError(f"costs names {label!r}, which is not among the classes {names[:20]}.")
        if not (isinstance(cost, Real) and math.isfinite(cost)):
            raise ValueError(f"The cost of {pair!r} must be a finite number, not {cost!r}.")
        matrix[names.index(pair[0]), names.index(pair[1])] = cost
    return matrix


def repeatable_seed(random_state: Any) -> int:
    """Return a seed from `random_state`, where None counts as 0, so that two fits give the same model."""
    return int(check_random_state(0 if random_state is None else random_state).randint(2**31 - 1))
