"""Labels, numeric targets and weights, checked and encoded."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree.data.alerts import SlowFitWarning, warn
from fasttree.data.columns import RawColumn, as_category, readable
from fasttree.data.levels import level_numbers, used_levels
from fasttree.data.messages import USE_A_REGRESSOR, Message, Parameter
from fasttree.data.schema import TEMPORAL, Level, places_of
from fasttree.data.spelled import LevelPlaces
from fasttree.data.tables import as_column, as_table, is_sparse

MAX_CLASSES = 2**14
LARGEST_TARGET = 1e150  # its square must be finite
SMALLEST_TARGET = 1e-150  # and to compare trees by their errors, above 0

_WIDEST_LABEL = 32  # characters. In an array of text, every prediction takes the room of the longest label.


def _count_dimensions(y: Any) -> int:
    """Count as `np.ndim` does, but without converting the whole."""
    if isinstance(y, list | tuple):
        return 1 + np.ndim(y[0]) if y else 1
    return len(y.shape) if hasattr(y, "shape") else 1


def target_columns(y: Any, n_rows: int | None, name: str = "y") -> tuple[list[RawColumn], np.dtype[Any] | None]:
    """Return a column for each output, and the NumPy type that `y` had, if any."""
    if y is None:
        raise ValueError(f"This estimator requires {name} to be passed, but the target {name} is None.")
    if is_sparse(y):
        raise TypeError(f"{name} is a sparse matrix. Pass {name}.toarray().")
    if isinstance(y, range):
        y = np.asarray(y)
    listed = isinstance(y, list | tuple)
    if not (listed or hasattr(y, "shape") or hasattr(y, "to_numpy")):
        y = np.asarray(y)
    n_dimensions = _count_dimensions(y)
    if n_dimensions == 1:
        columns = [as_column(name, y)]
    elif n_dimensions == 2 and (table := as_table(y)).n_columns > 0:
        columns = [table.read(c, name) for c in range(table.n_columns)]
    else:
        raise ValueError(
            f"{name} must be one column, or a table with a column for each output; its shape is {np.shape(y)}."
        )
    if n_rows is not None and len(columns[0].values) != n_rows:
        raise ValueError(
            f"X has {n_rows} rows but {name} has {len(columns[0].values)}: inconsistent numbers of samples."
        )
    for column in columns:
        if column.kind != "category" and column.values.dtype.kind in "biu" and column.missing is None:
            continue
        gaps = column.gaps()
        if gaps.any():
            raise ValueError(
                f"Input {name} contains NaN or another missing value in {gaps.sum()} row(s), first in row "
                f"{gaps.argmax()}. Drop the rows that have no target."
            )
        if column.values.dtype.kind == "f" and np.isinf(column.values).any():
            raise ValueError(f"Input {name} contains infinity, in row {np.isinf(column.values).argmax()}.")
    dtype = getattr(y, "dtype", None)
    if isinstance(dtype, np.dtype):
        return columns, dtype
    return columns, np.dtype(str) if listed else None


def _encode_integers(values: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.int32]]:
    """Return the sorted distinct values and each row's position among them, without a sort if their range is small."""
    lowest, highest = int(values.min()), int(values.max())
    if highest - lowest > 2**16 or max(highest, -lowest) >= 2**30:
        classes, places = np.unique(values, return_inverse=True)
        return classes, places.astype(np.int32)
    offsets = values.astype(np.int32)
    if lowest:
        offsets -= lowest
    if highest - lowest < 2:
        return np.arange(lowest, highest + 1).astype(values.dtype), offsets
    used = np.bincount(offsets) > 0
    labels = offsets if used.all() else (np.cumsum(used, dtype=np.int32) - 1)[offsets]
    return (np.flatnonzero(used) + lowest).astype(values.dtype), labels


def _suits_array_of_text(levels: tuple[Level, ...], dtype: np.dtype[Any] | None) -> bool:
    """Tell whether y was an array of text, or a list (whose type has no width) of short labels."""
    if dtype is None or dtype.kind != "U":
        return False
    return dtype.itemsize > 0 or max(len(str(level)) for level in levels) <= _WIDEST_LABEL


def encode_labels(column: RawColumn, dtype: np.dtype[Any] | None) -> tuple[NDArray[Any], NDArray[np.int32]]:
    """Return the sorted classes of one output, as they were given, and each row's position among them."""
    values = column.values
    if column.kind == "category":
        levels = used_levels(column)
        if isinstance(levels[0], str) != isinstance(levels[-1], str):
            raise ValueError(f"Unknown label type: y mixes numbers and text, such as {levels[0]!r} and {levels[-1]!r}.")
        labels = level_numbers(column, places_of(levels)).astype(np.int32)
        if dtype is not None and dtype.kind == "S":
            return np.array([str(level).encode() for level in levels], dtype=dtype), labels
        as_objects = isinstance(levels[0], str) and not _suits_array_of_text(levels, dtype)
        return np.array(levels, dtype=object if as_objects else None), labels
    if values.dtype.kind == "f" and np.any(values != np.rint(values)):
        raise ValueError(
            f"Unknown label type: continuous. y holds fractions, such as {values[values != np.rint(values)][0]}, and "
            "a classifier needs classes. Use a regressor, or bin the target."
        )
    if column.kind in TEMPORAL:
        classes, places = np.unique(values, return_inverse=True)
        return classes, places.astype(np.int32)
    classes, labels = _encode_integers(values)
    return classes.astype(bool) if column.kind == "boolean" else classes, labels


def check_class_count(classes: NDArray[Any], n_rows: int) -> None:
    n_classes = len(classes)
    if n_classes > MAX_CLASSES:
        raise ValueError(
            Message(
                "y has {n:,} different values, and a classifier takes at most {most:,} classes. "
                "If it is a quantity, {regress}.",
                n=n_classes,
                most=MAX_CLASSES,
                regress=USE_A_REGRESSOR,
            )
        )
    # Every node holds a count for each class, so this must be said before a tree is grown.
    many_numbers = classes.dtype.kind in "iuf" and n_classes > min(max(100, n_rows / 20), 1000)
    if n_rows > 20 and (n_classes > n_rows / 2 or many_numbers):
        regress = Parameter(
            "regressor", words="use a regressor, such as DecisionTreeRegressor or RandomForestRegressor"
        )
        warn(
            Message(
                "y has {n:,} classes in {rows:,} rows. If it is a quantity, {regress}.",
                n=n_classes,
                rows=n_rows,
                regress=regress,
            ),
            SlowFitWarning,
        )


def check_output_count(n_given: int, n_outputs: int) -> None:
    if n_given != n_outputs:
        raise ValueError(f"y has {n_given} output(s), but the model has {n_outputs}.")


def known_labels(column: RawColumn, classes: NDArray[Any]) -> NDArray[np.int32]:
    """Return each row's position among a model's classes; -1 for a class that it has not seen."""
    known = as_category(as_column("y", classes))
    places = LevelPlaces([known.levels[code] for code in known.values])
    return np.nan_to_num(level_numbers(as_category(column), places), nan=-1).astype(np.int32)


def group_numbers(groups: Any, n_rows: int, kept: NDArray[np.intp] | None = None) -> NDArray[np.intp]:
    """Return, for each row that is `kept`, a number that it shares with the rows of its group."""
    if isinstance(groups, str):
        raise TypeError(f"groups must hold a label for each row, such as X[{groups!r}], not a column's name.")
    column, *others = target_columns(groups, n_rows, "groups")[0]
    if others:
        raise ValueError(f"groups must be one column, not {1 + len(others)}.")
    labels = column.values
    if column.kind == "category":  # its levels may repeat
        places = {level: place for place, level in enumerate(column.levels)}
        labels = np.array([places[level] for level in column.levels])[labels]
    return np.unique(labels if kept is None else labels[kept], return_inverse=True)[1]


def mistakes(columns: list[RawColumn], predicted: NDArray[Any], classes: tuple[NDArray[Any], ...]) -> NDArray[np.bool_]:
    """Return the mask of the rows whose prediction is wrong in some output."""
    check_output_count(len(columns), len(classes))
    wrong = np.zeros(len(predicted), dtype=bool)
    for column, guesses, known in zip(columns, predicted.reshape(len(predicted), -1).T, classes, strict=True):
        given, labels = encode_labels(column, None)
        places = known_labels(as_column("y", given), known)
        if places.max() < 0 and isinstance(given[0], str | bytes) != isinstance(known[0], str | bytes):
            raise ValueError(f"y holds {given.tolist()[0]!r}, but the classes are like {known.tolist()[0]!r}.")
        wrong |= places[labels] != known_labels(as_column("y", guesses), known)
    return wrong


def numeric_targets(columns: list[RawColumn]) -> NDArray[np.float64]:
    """Return the targets as a matrix of (rows, outputs)."""
    y = np.empty((len(columns[0].values), len(columns)))
    for output, column in enumerate(columns):
        if column.kind in TEMPORAL:
            raise TypeError(f"{column.name} holds dates or durations. Convert them to numbers, such as days.")
        try:
            levels = np.array([level or 0 for level in column.levels], dtype=np.float64)
        except ValueError:
            raise ValueError(
                f"{column.name} holds text, such as {used_levels(column)[-1]!r}, and a regressor needs numbers. "
                "Use a classifier."
            ) from None
        y[:, output] = levels[column.values] if column.kind == "category" else column.values
    if not max(y.max(), -y.min()) <= LARGEST_TARGET:
        raise ValueError(
            f"{columns[0].name} holds a value that is not a number within ±{LARGEST_TARGET:g}. Rescale it."
        )
    return y


def unit_of(values: NDArray[Any]) -> float:
    """Return a power of two near the largest value. In that unit, squares neither vanish nor overflow."""
    largest = float(np.abs(values).max(initial=0))
    return math.ldexp(0.5, math.frexp(largest)[1]) if 0 < largest < math.inf else 1.0


def check_weights(sample_weight: Any, n_rows: int, name: str = "sample_weight") -> NDArray[np.float64] | None:
    if sample_weight is None:
        return None
    try:
        weights = readable(np.array(sample_weight, dtype=np.float64))
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold numbers: {error}") from None
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise ValueError(f"{name} has the shape {weights.shape}, but there are {n_rows} rows: expected ({n_rows},).")
    bad = ~((weights >= 0) & (weights <= 1e290))
    if bad.any():
        raise ValueError(f"{name} must be finite and not negative, but is {weights[bad][0]} in row {bad.argmax()}.")
    if not weights.any():
        raise ValueError(f"{name} is zero in every row. At least one weight must be a non-zero number.")
    return weights


def balancing_factors(labels: NDArray[Any], weights: NDArray[Any] | None) -> list[NDArray[np.float64]]:
    """Return, for each output, factors by class that give every class the same total weight."""
    tables = []
    for output in labels.T:
        totals = np.bincount(output, weights).astype(np.float64)
        present = totals > 0
        totals[present] = totals.sum() / (present.sum() * totals[present])
        tables.append(totals)
    return tables


def listed_factors(class_weight: Any, classes: tuple[NDArray[Any], ...]) -> list[NDArray[np.float64]]:
    """Return, for each output, factors by class from a dictionary, or from a list of one for each output."""
    given = [class_weight] if isinstance(class_weight, Mapping) else class_weight
    if len(given) != len(classes) or not all(isinstance(table, Mapping) for table in given):
        raise ValueError(f"class_weight must hold a dictionary for each of the {len(classes)} output(s).")
    tables = []
    for table, known in zip(given, classes, strict=True):
        names = known.tolist()
        unknown = [key for key in table if key not in names]
        if unknown and any(name not in table for name in names):
            raise ValueError(f"class_weight names {unknown[0]!r}, which is not among the classes {names[:20]}.")
        for label, factor in table.items():
            if not (isinstance(factor, Real) and 0 <= float(factor) < np.inf):
                raise ValueError(f"class_weight for {label!r} must be finite and not negative, not {factor!r}.")
        tables.append(np.array([table.get(name, 1) for name in names], dtype=np.float64))
    return tables


def row_factors(tables: list[NDArray[np.float64]], labels: NDArray[Any]) -> NDArray[np.float64]:
    """Return the product of each row's class factors. An unseen class (-1) has the factor 1."""
    factors = np.ones(len(labels))
    for table, output in zip(tables, labels.T, strict=True):
        factors *= np.append(table, 1)[output]
    return factors
