"""What a model keeps of its training rows, to know them again and to give a baseline.

It keeps one checksum of the whole table, which no order of the rows changes, and the target's mean or its classes'
shares. No cell and no row can be read from these, or looked up in them.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree.data.copied_rows import mix_in
from fasttree.data.encoding import follow_schema
from fasttree.data.matching import as_rows
from fasttree.data.tables import InputTable
from fasttree.kernels.table.hashes import HASH_FACTOR, mix_column
from fasttree.kernels.table.source import Source
from fasttree.learn.coded_scan import exact_columns
from fasttree.learn.dataset import Dataset, targets_like
from fasttree.model.model import Model
from fasttree.model.row_ends import RowEnds

ATTRIBUTE = "training_rows"

_MOST_COLUMNS, _MOST_CELLS = 8, 2**18  # in the checksum, which must cost a fit next to nothing
_MOST_CHANCE = 1e-3  # that other rows would pass for the training rows


def _hashes(source: Source, columns: list[int], y: NDArray[Any]) -> NDArray[np.uint64]:
    hashes = np.full(len(y), HASH_FACTOR, dtype=np.uint64)
    for column in columns:
        mix_column(hashes, exact_columns(source, [column]), column)
    return mix_in(hashes, y[:, 0])


def _checksum(hashes: NDArray[np.uint64]) -> int:
    return int(hashes.sum()) >> 33


def training_summary(model: Model, dataset: Dataset) -> dict[str, Any]:
    """Return the attribute to keep with a model. `dataset` has all the rows that `fit` was given, held out or not."""
    n_columns = min(max(_MOST_CELLS // dataset.n_rows, 1), _MOST_COLUMNS)
    # A saved model has no levels for a column that it does not test, so a single leaf is known by its numbers.
    columns = model.tested_inputs
    if not columns:
        columns = [c for c, column in enumerate(model.schema.inputs.columns) if not column.has_levels]
    columns = columns[:n_columns]
    y, weights = dataset.y[:, 0], dataset.user_weights()
    if weights is not None:
        weights = weights / weights.max()
    if dataset.classes:
        totals = np.bincount(y, weights, len(dataset.classes[0]))
        average = totals / totals.sum()
    else:
        average = np.array([np.average(y, weights=weights)])
    checksum = _checksum(_hashes(dataset.source, columns, dataset.y))
    return {ATTRIBUTE: {"columns": columns, "checksum": checksum, "average": average, "n_rows": int(dataset.n_rows)}}


def _summary(model: Model, attributes: Mapping[str, Any]) -> dict[str, Any] | None:
    """Return the summary of the training rows, which a model from a cluster or from an earlier release lacks."""
    match attributes.get(ATTRIBUTE):
        case None:
            return None
        case {"columns": [*columns], "checksum": int(), "average": np.ndarray() as average} as summary:
            size = len(model.classes[0]) if model.classes else 1
            are_columns = all(type(c) is int and 0 <= c < model.schema.n_inputs for c in columns)
            if are_columns and average.shape == (size,) and average.dtype.kind == "f":
                return summary
    raise ValueError(f"The model file is damaged: {ATTRIBUTE!r} is not as `fit` writes it.")


def training_row_count(model: Model, attributes: Mapping[str, Any]) -> int:
    """Return the number of rows given to `fit`. The first tree may have seen only some, and is the last resort."""
    if (summary := _summary(model, attributes)) and type(summary.get("n_rows")) is int:
        return summary["n_rows"]
    bagging = attributes.get("bagging")
    return bagging["n_rows"] if bagging else round(float(model.trees[0].rows[0]))


def training_average(model: Model, attributes: Mapping[str, Any]) -> NDArray[np.float64]:
    """Return the target's mean in the training rows, or the share of each class."""
    if summary := _summary(model, attributes):
        return summary["average"]
    if model.combination.sums:
        return model.linked(np.array([model.combination.start]))[0]
    if not model.classes:
        return np.mean([tree.value[0] for tree in model.trees], axis=0)
    totals = np.sum([tree.class_counts()[0] for tree in model.trees], axis=0)
    return totals / totals.sum()


def _is_beyond_chance(counts: NDArray[Any]) -> bool:
    """Tell whether as many fresh rows would seldom fall into the same counts, by Stirling's formula."""
    log_chance = (math.log(2 * math.pi * counts.sum()) - np.log(2 * math.pi * counts[counts >= 1]).sum()) / 2
    return bool(log_chance < math.log(_MOST_CHANCE))


def _match_the_leaves(model: Model, table: InputTable, y: NDArray[Any]) -> bool:
    """Tell whether the rows give the first tree's leaves the counts that training gave them."""
    tree = model.trees[0]
    if not math.isclose(tree.rows[0], len(y)) or table.scan is not None:  # which would have to be held whole
        return False
    parts = RowEnds.of(model.member(0), model.encode(table), 1)
    counts, known = parts.sums(tree), tree.rows
    if tree.n_classes and tree.n_outputs == 1:
        counts = parts.class_sums(tree, y[:, 0], tree.n_classes)
        known = tree.class_counts()
    return np.allclose(counts, known, rtol=1e-9, atol=1e-6) and _is_beyond_chance(counts[tree.is_leaf])


def _have_the_checksum(model: Model, summary: dict[str, Any], table: InputTable, y: NDArray[Any]) -> bool:
    try:
        source = follow_schema(model.schema.inputs, table, only=summary["columns"])
    except (TypeError, ValueError):  # a column that no split reads may now hold anything
        return False
    hashes = _hashes(source, summary["columns"], y)
    return _checksum(hashes) == summary["checksum"] and _is_beyond_chance(np.unique(hashes, return_counts=True)[1])


def are_training_rows(model: Model, attributes: Mapping[str, Any], X: Any, y: Any) -> bool:
    """Tell whether these are the rows that the model was fitted on, in any order. A part of them is not known."""
    table = as_rows(model.schema, X)
    if table.n_rows == 0:
        return False
    answers, summary = targets_like(model, y, table.n_rows), _summary(model, attributes)
    if summary and _have_the_checksum(model, summary, table, answers):
        return True
    return _match_the_leaves(model, table, answers)
