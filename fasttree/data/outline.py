"""What names, types and parameters say of a training table's columns, before any row is read."""

import numbers
from collections.abc import Iterable, Mapping, Set
from typing import Any

import numpy as np

from fasttree.data.alerts import did_you_mean
from fasttree.data.columns import RawColumn, as_level
from fasttree.data.levels import check_level_count
from fasttree.data.schema import Column, Level, Schema
from fasttree.data.tables import InputTable, made_up_name, repeated


def _position(parameter: str, item: Any, names: list[str], named: bool) -> int:
    if isinstance(item, numbers.Integral) and -len(names) <= int(item) < len(names):
        return int(item) % len(names)
    if isinstance(item, str) and named and item in names:
        return names.index(item)
    hint = ""
    if isinstance(item, str):
        hint = did_you_mean(item, names) if named else " X has no names."
    raise ValueError(f"{parameter} lists {item!r}, which is not among the {len(names)} columns.{hint}")


def _categorical_columns(choice: Any, names: list[str], named: bool) -> set[int]:
    """Return the positions that `categorical_features` adds to the text and category columns."""
    if choice is None or (isinstance(choice, str) and choice == "from_dtype"):
        return set()
    if isinstance(choice, str) and choice == "all":
        return set(range(len(names)))
    if isinstance(choice, str) or not isinstance(choice, Iterable):
        raise ValueError(
            f"categorical_features must be 'from_dtype', 'all', or a list of names, positions or booleans, "
            f"not {choice!r}."
        )
    items = list(choice)
    if items and all(isinstance(item, bool | np.bool_) for item in items):
        if len(items) != len(names):
            raise ValueError(f"categorical_features is a mask of {len(items)} items, but X has {len(names)} columns.")
        return set(np.flatnonzero(items).tolist())
    return {_position("categorical_features", item, names, named) for item in items}


def _listed_order(name: str, listed: Any) -> tuple[Level, ...]:
    if isinstance(listed, str | bytes | Set | Mapping) or not isinstance(listed, Iterable):
        raise ValueError(f"ordered_features must give {name!r} a list of levels, lowest first, not {listed!r}.")
    given = [as_level(level) for level in (listed.to_pylist() if hasattr(listed, "to_pylist") else listed)]
    levels = [level for level in given if level is not None]
    if not levels or len(levels) < len(given):
        raise ValueError(f"ordered_features must give {name!r} some levels, and no missing value among them.")
    if twice := repeated(levels):
        raise ValueError(f"ordered_features lists the level {twice[0]!r} of {name!r} more than once.")
    check_level_count(name, len(levels))
    return tuple(levels)


def outline_of(table: InputTable, categorical_features: Any, ordered_features: Any) -> Schema:
    """Return a schema in which a column is a "number" unless the parameters say otherwise."""
    named = table.names is not None
    names = table.names or [made_up_name(c) for c in range(table.n_columns)]
    if named and repeated(names):
        raise ValueError(f"X has more than one column named {repeated(names)[0]!r}. Give each its own name.")
    columns = list(map(Column, names))
    for c in _categorical_columns(categorical_features, names, named):
        columns[c] = Column(names[c], "category")
    if isinstance(ordered_features, Mapping):
        for item, listed in ordered_features.items():
            c = _position("ordered_features", item, names, named)
            columns[c] = Column(names[c], "ordered", _listed_order(names[c], listed))
    labels = None if table.labels is None or repeated(table.labels) else tuple(table.labels)
    unknown = np.zeros(len(names), dtype=bool)
    return Schema(tuple(columns), named, unknown, unknown, labels)


def with_declared_kind(column: Column, raw: RawColumn, ordered_features: Any) -> Column:
    """Return a column of an outline, with what a categorical type adds to it."""
    if column.kind == "ordered" or not raw.declared:
        return column
    order = tuple(level for level in dict.fromkeys(raw.order) if level is not None)
    if order and ordered_features == "from_dtype":
        check_level_count(column.name, len(order))
        return Column(column.name, "ordered", order)
    return Column(column.name, "category")
