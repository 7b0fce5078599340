"""Dask arrays and data frames as lists of partitions, and one partition's rows as the kernels take them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
from dask.base import is_dask_collection
from dask.delayed import Delayed
from dask.task_spec import Alias
from numpy.typing import NDArray

from fasttree.dask.tasks import graph_of
from fasttree.data import targets
from fasttree.data.tables import InputTable, as_table
from fasttree.learn.dataset import encode_classes


class Partition(NamedTuple):
    """The tasks that give the same rows of each input."""

    number: int
    X: Any
    y: Any
    sample_weight: Any


def _require_collection(name: str, value: Any) -> None:
    if not (is_dask_collection(value) and hasattr(value, "ndim")):
        raise TypeError(
            f"{name} must be a Dask array or data frame, not {type(value).__name__}. Convert it with "
            "dask.array.from_array or dask.dataframe.from_pandas, or use the estimators of fasttree on one machine."
        )


def empty_like(X: Any) -> InputTable:
    """Return a table with the columns of X and no rows."""
    _require_collection("X", X)
    if X.ndim != 2 or math.isnan(X.shape[1]):
        raise ValueError(
            "X must be a table with a known number of columns. Reshape one column with X[:, None] or X.to_frame(), "
            "and find an unknown number with X.compute_chunk_sizes()."
        )
    return as_table(np.empty((0, X.shape[1])) if isinstance(X, da.Array) else X._meta)


def row_counts(collection: Any) -> tuple[float, ...]:
    """Return the number of rows in each partition; NaN where it is unknown."""
    return collection.chunks[0] if isinstance(collection, da.Array) else (np.nan,) * len(collection.__dask_keys__())


def _frame_blocks(frame: Any) -> list[Delayed]:
    blocks = frame.to_delayed(optimize_graph=False)
    # from_delayed(verify_meta=False) makes aliases that misstate their own key, which derails an array's optimiser.
    tasks = {key: Alias(key, task.target) if isinstance(task, Alias) else task for key, task in blocks[0].dask.items()}
    (name,) = blocks[0].__dask_layers__()
    graph = graph_of(name, tasks)
    return [Delayed(block.key, graph, layer=name) for block in blocks]


def row_blocks(collection: Any) -> list[Any]:
    """Return a task for each partition.

    The graph is not optimised. That would fuse partitions differently for X and for y, and keep the two from
    sharing the task that reads them.
    """
    if not isinstance(collection, da.Array):
        return _frame_blocks(collection)
    if any(n > 1 for n in collection.numblocks[1:]):
        collection = collection.rechunk(dict.fromkeys(range(1, collection.ndim), -1))
    return list(collection.to_delayed(optimize_graph=False).ravel())


def _blocks_like(name: str, value: Any, counts: tuple[float, ...], table: str) -> list[Any]:
    """Return a task for each partition of `value`, which must have the row `counts` of the input named `table`."""
    _require_collection(name, value)
    if value.ndim == 0:
        raise ValueError(f"{name} must have an entry for each row, but is a single value.")
    n_rows, n_given = sum(counts), sum(row_counts(value))
    if not math.isnan(n_rows + n_given):
        if n_rows != n_given:
            raise ValueError(f"{table} has {n_rows} rows but {name} has {n_given}: inconsistent numbers of samples.")
        value = value.rechunk({0: counts})
    blocks = row_blocks(value)
    if len(blocks) != len(counts):
        raise ValueError(
            f"{table} has {len(counts)} partition(s) but {name} has {len(blocks)}. Take both from one data frame "
            "(to persist them, persist that first), or partition them alike."
        )
    return blocks


def aligned_partitions(X: Any, y: Any, sample_weight: Any, suffix: str = "") -> list[Partition]:
    """Return the partitions of three inputs. The user knows them by their names here, followed by `suffix`."""
    _require_collection(f"X{suffix}", X)
    empty_like(X)
    counts = row_counts(X)
    weights = [sample_weight] * len(counts)
    if not (sample_weight is None or isinstance(sample_weight, Real)):
        weights = _blocks_like(f"sample_weight{suffix}", sample_weight, counts, f"X{suffix}")
    answers = _blocks_like(f"y{suffix}", y, counts, f"X{suffix}")
    return list(map(Partition, range(len(counts)), row_blocks(X), answers, weights))


@dataclass(frozen=True, eq=False)
class PartitionRows:
    """A partition that is not empty. `y` and `weights` are those of the `kept` rows, which may be none."""

    table: InputTable
    kept: NDArray[np.intp] | None  # None for all
    classes: tuple[NDArray[Any], ...]  # those of this partition, among which `y` gives positions
    y: NDArray[Any]
    weights: NDArray[np.float64] | None


def read_weights(sample_weight: Any, n_rows: int) -> NDArray[np.float64] | None:
    """Return checked weights. Unlike a whole table, a partition may have none above 0."""
    values = np.asarray(sample_weight)
    if values.dtype.kind in "biuf" and values.shape in ((), (n_rows,)) and not values.any():
        return np.zeros(n_rows)
    return targets.check_weights(sample_weight, n_rows)


def _has_weight(class_weight: Any, classes: tuple[NDArray[Any], ...], labels: NDArray[Any]) -> NDArray[np.bool_]:
    """Tell whether `class_weight` leaves each row any weight. It is checked later, against all the classes."""
    spared = np.ones(len(labels), dtype=bool)
    tables = [class_weight] if isinstance(class_weight, Mapping) else class_weight
    for table, known, output in zip(tables, classes, labels.T, strict=False):
        if isinstance(table, Mapping):
            spared &= np.array([table.get(name, 1) != 0 for name in known.tolist()])[output]
    return spared


def read_rows(X: Any, y: Any, sample_weight: Any, *, classify: bool, class_weight: Any) -> PartitionRows | None:
    """Check one partition's target and weights, and find its rows that have weight. Return None if it is empty."""
    table = as_table(X)
    if table.sparse is not None:
        raise TypeError("A sparse matrix is not supported on a cluster. Make the blocks of X dense.")
    if table.n_rows == 0 == len(y):
        return None
    classes: tuple[NDArray[Any], ...] = ()
    target: NDArray[Any]
    if classify:
        classes, target = encode_classes(y, table.n_rows)
    else:
        target = targets.numeric_targets(targets.target_columns(y, table.n_rows)[0])
    weights = read_weights(sample_weight, table.n_rows)
    used: NDArray[np.bool_] = np.ones(table.n_rows, dtype=bool) if weights is None else weights > 0
    if isinstance(class_weight, Mapping | list):
        used &= _has_weight(class_weight, classes, target)
    if used.all():
        return PartitionRows(table, None, classes, target, weights)
    kept = np.flatnonzero(used)
    return PartitionRows(table, kept, classes, target[kept], None if weights is None else weights[kept])
