"""A model as plain data and arrays, and back. Files and pickles both hold this; see docs/model-file.md.

Every later release must read what is written here: add optional entries, and change none.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from fasttree.data.derived import derived_column
from fasttree.data.schema import Column, Derivation, Kind, Schema
from fasttree.model.combination import LINKS, MEAN, Combination
from fasttree.model.display import read_display
from fasttree.model.file.container import require
from fasttree.model.file.tree_checks import NOT_A_CATEGORY, check_sum, check_tree
from fasttree.model.file.withheld import without_unread_levels
from fasttree.model.intervals import Intervals
from fasttree.model.model import Model
from fasttree.model.tree import Tree, narrowed

_COUNTS = ("rows", "class_rows")
_OPTIONAL = ("class_rows", "stored_weight", "stored_impurity", "gain_scale")  # bits 0 to 3 of a tree's `extras`
_IN_LEAVES = {"feature": -1, "threshold": 0, "route": 0, "gain_scale": 1}  # stored for inner nodes only
_DTYPES = {"first_child": np.int32, "feature": np.int32, "route": np.uint8, "subsets": np.int32}  # or float64
_ARRAYS = ("first_child", "feature", "threshold", "route", "subsets", "value", "rows", *_OPTIONAL)


def entry(state: Any, key: str, kind: Any) -> Any:
    """Return `state[key]`, or refuse the file if that is absent or of another type."""
    require(isinstance(state, dict) and key in state and isinstance(state[key], kind), f"{key!r} is absent or wrong")
    return state[key]


def array_entry(state: Any, key: str, kinds: str, shape: Sequence[int | None]) -> NDArray[Any]:
    """Return an entry that must be an array of one of these `kinds` of dtype. None in `shape` stands for any size."""
    array = np.asarray(entry(state, key, np.ndarray))
    fits = array.ndim == len(shape) and all(size in (None, n) for size, n in zip(shape, array.shape, strict=True))
    require(fits and array.dtype.kind in kinds, f"{key!r} has the wrong type or shape")
    return array


def _compact(array: NDArray[Any]) -> NDArray[Any]:
    """Integers in the narrowest type that holds them."""
    if array.dtype.kind == "f":
        return array
    least, most = int(array.min(initial=0)), int(array.max(initial=0))
    if least == 0:
        return array.astype(np.min_scalar_type(most))
    return array.astype(np.min_scalar_type(min(least, -most - 1)))  # a signed type that holds -most - 1 holds most


def _extras(tree: Tree) -> int:
    """Return a bit for each optional array that the tree has."""
    return sum(1 << bit for bit, name in enumerate(_OPTIONAL) if getattr(tree, name) is not None)


def _trees_state(trees: Sequence[Tree]) -> dict[str, Any]:
    """Return the trees' arrays end to end, with the sizes by which to cut them apart."""
    extras = [_extras(tree) for tree in trees]
    criteria = sorted({tree.criterion for tree in trees})
    state: dict[str, Any] = {
        "criteria": criteria,
        "criterion": _compact(np.array([criteria.index(tree.criterion) for tree in trees])),
        "n_nodes": _compact(np.array([tree.n_nodes for tree in trees])),
        "n_subsets": _compact(np.array([len(tree.subsets) for tree in trees])),
        "extras": _compact(np.array(extras)),
    }
    for name in _ARRAYS:
        parts = [
            array[~tree.is_leaf] if name in _IN_LEAVES else array
            for tree in trees
            if (array := getattr(tree, name)) is not None
        ]
        if parts:
            state[name] = _compact(np.concatenate(parts))
    return state


def _intervals_state(intervals: Intervals) -> dict[str, Any]:
    return {
        "columns": list(intervals.columns),
        "start": np.array([intervals.start]),
        "trees": _trees_state(intervals.trees),
        "errors": intervals.errors,
        "n_rows": intervals.n_rows,
        "least": np.array([intervals.least]),
    }


def _short_thresholds_state(model: Model) -> NDArray[np.float64]:
    """Return a row of column, threshold and short form for each that a split still has."""
    if not model.short_thresholds:
        return np.empty((0, 3))
    splits = set(zip(model.trees[0].feature.tolist(), model.trees[0].threshold.tolist(), strict=True))
    return np.array([[*key, short] for key, short in model.short_thresholds.items() if key in splits], np.float64)


def _schema_state(model: Model) -> dict[str, Any]:
    schema = model.schema
    state: dict[str, Any] = {
        "names": schema.names,
        "kinds": [column.kind for column in schema.columns],
        "levels": [list(column.levels) for column in schema.columns],
        "withheld": [model.withheld.get(position) for position in range(len(schema.columns))],
        "timezones": [column.timezone for column in schema.columns],
        "named": schema.named,
        "labels": schema.labels and list(schema.labels),
    }
    if schema.derived:
        state["derived"] = [[each.operation, *each.sources] for each in schema.derived]
    return state | {"had_gaps": schema.had_gaps, "whole": schema.whole}


def model_state(model: Model) -> dict[str, Any]:
    model = without_unread_levels(model)
    state: dict[str, Any] = {
        "schema": _schema_state(model),
        "n_outputs": int(model.n_outputs),
        "classes": list(model.classes),
        "costs": model.costs,
        "class_tie": float(model.class_tie),
        "display": model.display._asdict() if any(model.display) else None,
        "trees": _trees_state(model.trees),
    }
    if len(short := _short_thresholds_state(model)):
        state["short_thresholds"] = short
    if (combination := model.combination).sums:
        state["sum"] = {
            "start": np.array(combination.start, np.float64),
            "link": combination.link,
            "offset": combination.offset,
            "vector_leaves": combination.vector_leaves,
        }
    if model.intervals is not None:
        state["intervals"] = _intervals_state(model.intervals)
    return state


def _are_distinct_values(items: Any) -> bool:
    plain = isinstance(items, list) and all(isinstance(item, str | int | float) and item == item for item in items)
    return plain and len(set(items)) == len(items)


def _read_derivations(listed: Any, n_columns: int) -> tuple[Derivation, ...]:
    require(isinstance(listed, list) and len(listed) < n_columns, "there are too many derived columns")
    for item in listed:
        require(isinstance(item, list) and len(item) in (2, 3) and isinstance(item[0], str), "a derivation is wrong")
        in_range = all(type(c) is int and 0 <= c < n_columns - len(listed) for c in item[1:])
        require(in_range, "a derived column's source is out of range")
    return tuple(Derivation(operation, tuple(sources)) for operation, *sources in listed)


def _read_withheld(state: Any) -> dict[int, str]:
    if "withheld" not in state:
        return {}
    listed = entry(state, "withheld", list)
    require(len(listed) == len(entry(state, "names", list)), "the columns are not all described")
    withheld = {position: held for position, held in enumerate(listed) if held is not None}
    require(
        all(isinstance(held, str) and held in ("text", "numbers") for held in withheld.values()), "'withheld' is wrong"
    )
    return withheld


def _read_schema(state: Any, withheld: Collection[int]) -> Schema:
    names, kinds, levels, timezones = (entry(state, key, list) for key in ("names", "kinds", "levels", "timezones"))
    require(0 < len(names) == len(kinds) == len(levels) == len(timezones), "the columns are not all described")
    require(all(isinstance(name, str) for name in names) and _are_distinct_values(names), "a column's name is wrong")
    columns = []
    for position, (name, kind, known, timezone) in enumerate(zip(names, kinds, levels, timezones, strict=True)):
        require(isinstance(kind, str) and kind in get_args(Kind), "a column is of an unknown kind")
        if position in withheld:
            suited = kind in ("category", "ordered") and not known
        else:
            suited = kind == "category" or bool(known) == (kind == "ordered")
        require(_are_distinct_values(known) and suited, "a column's levels are wrong")
        require(isinstance(timezone, str | None), "a column's time zone is wrong")
        columns.append(Column(name, kind, tuple(known), timezone))
    had_gaps, whole = (array_entry(state, key, "b", [len(names)]).copy() for key in ("had_gaps", "whole"))
    labels, derived = state.get("labels"), _read_derivations(state.get("derived", []), len(names))
    if labels is not None:
        one_each = _are_distinct_values(labels) and len(labels) == len(names) - len(derived)
        require(one_each and all(isinstance(label, str) for label in labels), "a column's label is wrong")
    schema = Schema(tuple(columns), entry(state, "named", bool), had_gaps, whole, labels and tuple(labels), derived)
    made = [derived_column(schema, derivation) for derivation in derived]
    require(made == columns[schema.n_inputs :], "a derived column does not suit its sources")
    return schema


def _read_classes(state: Any, n_outputs: int) -> tuple[NDArray[Any], ...]:
    listed = entry(state, "classes", list)
    require(len(listed) in (0, n_outputs), "the classes do not match the outputs")
    classes = tuple(array_entry({"classes": known}, "classes", "biufUSOMm", [None]).copy() for known in listed)
    for known in classes:
        plain = known.dtype != object or _are_distinct_values(known.tolist())
        require(plain and 0 < len(known) == len(set(known.tolist())), "the classes are wrong")
    return classes


class _TreeReader:
    """Cuts each tree's part, in turn, from arrays that hold all trees end to end."""

    def __init__(self, state: Any, n_outputs: int, n_classes: int) -> None:
        self.state, self.n_outputs, self.n_classes = state, n_outputs, n_classes
        self.used = dict.fromkeys(_ARRAYS, 0)

    def _take(self, name: str, size: int) -> NDArray[Any]:
        width = [self.n_outputs * max(self.n_classes, 1)] if name in ("value", "class_rows") else []
        whole = array_entry(self.state, name, "iu" if name in _DTYPES else "iuf", [None, *width])
        part = whole[self.used[name] : self.used[name] + size]
        require(len(part) == size, f"{name!r} is too short for the trees")
        self.used[name] += size
        with np.errstate(invalid="ignore"):
            array = part.astype(_DTYPES.get(name, np.float64), order="C")
            require(name not in _DTYPES or np.array_equal(array, part), f"an index in {name!r} is out of range")
            return narrowed(array) if name in _COUNTS or (name == "value" and self.n_classes) else array

    def read(self, criterion: str, n_nodes: int, n_subsets: int, extras: int) -> Tree:
        require(0 < n_nodes < 2**31 and n_subsets >= 0 and 0 <= extras < 2 ** len(_OPTIONAL), "a tree's size is wrong")
        arrays = {"first_child": self._take("first_child", n_nodes), "subsets": self._take("subsets", n_subsets)}
        inner = np.flatnonzero(arrays["first_child"] >= 0)
        absent = [name for bit, name in enumerate(_OPTIONAL) if not extras & (1 << bit)]
        for name in _ARRAYS:
            if name in arrays or name in absent:
                continue
            if name in _IN_LEAVES:
                arrays[name] = np.full(n_nodes, _IN_LEAVES[name], dtype=_DTYPES.get(name, np.float64))
                arrays[name][inner] = self._take(name, len(inner))
            else:
                arrays[name] = self._take(name, n_nodes)
        return Tree(criterion, self.n_outputs, self.n_classes, **arrays)

    def check_all_used(self) -> None:
        for name, used in self.used.items():
            require(not used or used == len(self.state[name]), f"{name!r} is too long for the trees")


def _read_trees(state: Any, schema: Schema, n_outputs: int, n_classes: int) -> tuple[Tree, ...]:
    criteria = entry(state, "criteria", list)
    chosen = array_entry(state, "criterion", "iu", [None]).tolist()
    require(chosen, "it has no trees")
    require(all(0 <= k < len(criteria) and isinstance(criteria[k], str) for k in chosen), "a criterion is unknown")
    sizes = [array_entry(state, key, "iu", [len(chosen)]).tolist() for key in ("n_nodes", "n_subsets", "extras")]
    levels = np.array([len(c.levels) if c.kind == "category" else NOT_A_CATEGORY for c in schema.columns], np.int64)
    reader = _TreeReader(state, n_outputs, n_classes)
    trees = tuple(reader.read(criteria[k], *size) for k, *size in zip(chosen, *sizes, strict=True))
    reader.check_all_used()
    for tree in trees:
        check_tree(tree, levels)
    return trees


def _read_combination(state: Any, schema: Schema) -> Combination:
    if "sum" not in state:
        return MEAN
    start, link = array_entry(state["sum"], "start", "f", [None]), entry(state["sum"], "link", str)
    require(len(start) and link in LINKS, "the sum has no start, or an unknown link")
    offset, vector_leaves = state["sum"].get("offset"), state["sum"].get("vector_leaves", False)
    if offset is not None:
        is_input = type(offset) is int and 0 <= offset < schema.n_inputs
        require(is_input and schema.columns[offset].kind == "number" and len(start) == 1, "the offset is wrong")
    require(type(vector_leaves) is bool, "'vector_leaves' is wrong")
    return Combination(tuple(start.tolist()), link, offset, vector_leaves)


def _read_intervals(state: Any, model: Model) -> Intervals:
    columns, n_rows = entry(state, "columns", list), entry(state, "n_rows", int)
    are_read = all(type(c) is int for c in columns) and set(columns) <= set(model.tested_columns)
    require(are_read and not model.classes and model.n_outputs == 1, "the ranges do not suit the model")
    described = (*(model.schema.columns[c] for c in columns), Column(""))
    trees = _read_trees(entry(state, "trees", dict), replace(model.schema, columns=described), 1, 0)
    start, least = (float(array_entry(state, name, "f", [1])[0]) for name in ("start", "least"))
    check_sum(Combination((start,), "exp"), trees, 0, 1)
    errors = array_entry(state, "errors", "f", [None]).astype(np.float64)
    in_order = np.isfinite(errors).all() and np.all(errors[1:] >= errors[:-1])
    require(in_order and 0 < len(errors) <= n_rows < 2**31 and least < np.inf, "the errors of the ranges are wrong")
    return Intervals(tuple(columns), start, trees, errors, n_rows, least)


def _read_short_thresholds(state: Any, tree: Tree) -> dict[tuple[int, float], float]:
    if "short_thresholds" not in state:
        return {}
    table = array_entry(state, "short_thresholds", "f", [None, 3])
    splits = set(zip(tree.feature[~tree.is_leaf].tolist(), tree.threshold[~tree.is_leaf].tolist(), strict=True))
    have_splits = all((column, exact) in splits for column, exact, _ in table.tolist())
    require(np.isfinite(table).all() and have_splits, "a short threshold is wrong")
    return {(int(column), exact): short for column, exact, short in table.tolist()}


def read_model(state: Any) -> Model:
    """The checked model. It shares no memory with `state`, which may be mapped from a file that changes."""
    withheld = _read_withheld(entry(state, "schema", dict))
    schema = _read_schema(state["schema"], withheld)
    n_outputs = entry(state, "n_outputs", int)
    require(type(n_outputs) is int and n_outputs > 0, "it has no outputs")
    classes = _read_classes(state, n_outputs)
    n_classes = max(map(len, classes), default=0)
    costs = entry(state, "costs", np.ndarray | None)
    if costs is not None:
        costs = array_entry(state, "costs", "f", [n_classes, n_classes]).copy()
        require(len(classes) == 1 and np.isfinite(costs).all(), "the costs are wrong")
    class_tie = entry(state, "class_tie", float)
    require(0 <= class_tie < 1, "the tolerance for tied classes is wrong")
    combination = _read_combination(state, schema)
    if not combination.sums:
        trees = _read_trees(entry(state, "trees", dict), schema, n_outputs, n_classes)
    else:
        trees = _read_trees(entry(state, "trees", dict), schema, len(combination.start) // combination.n_groups, 0)
        check_sum(combination, trees, n_classes, n_outputs)
        require(class_tie == 0, "the tolerance for tied classes is wrong")
    display, short = read_display(state.get("display")), _read_short_thresholds(state, trees[0])
    model = Model(schema, trees, classes, costs, class_tie, combination, display, withheld, short_thresholds=short)
    require(withheld.keys().isdisjoint(model.tested_inputs), "a split reads a column whose levels are withheld")
    if "intervals" in state:
        return replace(model, intervals=_read_intervals(state["intervals"], model))
    return model
