"""Predictions as lazy arrays with a block for each partition, and scores from the partitions' sums."""

from functools import partial
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
from numpy.typing import NDArray

from fasttree.dask.assignable import AssignableArray
from fasttree.dask.partitions import aligned_partitions, empty_like, read_weights, row_blocks, row_counts
from fasttree.dask.tasks import compute, each, graph_of, naming_partition, reduce_in_order, shared
from fasttree.data import targets
from fasttree.data.matching import find_columns
from fasttree.data.pairing import refuse_reordered, reordered
from fasttree.data.tables import as_table
from fasttree.kernels.table.source import Source
from fasttree.model.model import Model
from fasttree.model.unknown import refuse_unknowns

_ONE_THREAD = 1  # Dask runs a task on each of a worker's threads


def _of_no_rows(model: Model, method: str) -> NDArray[Any]:
    """Return an empty array with the type and width of the method's results."""
    return getattr(model, method)(Source(np.zeros((1, len(model.schema.columns)))), _ONE_THREAD)[:0]


def predict_partition(number: int, X: Any, model: Model, method: str, strict: bool) -> NDArray[Any]:
    """Return what the Model's `method`, such as "predict" or "leaves", gives for one partition."""
    with naming_partition(number):
        table = as_table(X)
        if table.n_rows == 0:
            return _of_no_rows(model, method)
        source = model.encode(table)
        if strict:
            refuse_unknowns(model, table, _ONE_THREAD)
        return getattr(model, method)(source, _ONE_THREAD)


def predict_lazily(model: Model, X: Any, method: str, *, strict: bool, owner: str) -> da.Array:
    find_columns(model.schema, empty_like(X), owner)
    meta, sent = _of_no_rows(model, method), shared(model)
    inputs = [(number, block, sent) for number, block in enumerate(row_blocks(X))]
    blocks = each(predict_partition, inputs, method=method, strict=strict)
    name = f"blocks-of-{blocks[0].key[0]}"
    other_axes = (0,) * (meta.ndim - 1)  # a block spans them
    layer: dict[Any, Any] = {(name, number, *other_axes): block.key for number, block in enumerate(blocks)}
    chunks = (row_counts(X), *((size,) for size in meta.shape[1:]))
    array = da.Array(graph_of(name, layer, blocks), name, chunks, meta=meta)
    if isinstance(X, da.Array):
        return array
    return AssignableArray.of(array, X, sent, partial(predict_partition, method=method, strict=strict))


def logarithm(probabilities: NDArray[np.float64]) -> NDArray[np.float64]:
    with np.errstate(divide="ignore"):
        return np.log(probabilities)


class ScoreSums(NamedTuple):
    """What some rows add to a score. Each field has an entry for each output."""

    weight: NDArray[np.float64]
    mean: NDArray[np.float64]  # of y, in regression
    squares: NDArray[np.float64]  # of y about that mean
    errors: NDArray[np.float64]  # the weight of the mistakes, or the sum of squared errors
    is_reordered: NDArray[np.float64]  # 1 if y has the row labels of X in another order


def score_partition(number: int, X: Any, y: Any, sample_weight: Any, model: Model, strict: bool) -> ScoreSums:
    predicted = predict_partition(number, X, model, "predict", strict)
    n_rows, sums = len(predicted), ScoreSums(*np.zeros((len(ScoreSums._fields), model.n_outputs)))
    if n_rows == 0 and len(y) == 0:
        return sums
    with naming_partition(number):
        columns, weights = targets.target_columns(y, n_rows)[0], read_weights(sample_weight, n_rows)
        targets.check_output_count(len(columns), model.n_outputs)
        actual = None if model.classes else targets.numeric_targets(columns)
    if weights is None:
        weights = np.ones(n_rows)
    predicted = predicted.reshape(n_rows, -1)
    sums.weight[:] = weights.sum()
    sums.is_reordered[:] = bool(reordered(X, {"y": y}))
    if actual is None:
        sums.errors[:] = weights[targets.mistakes(columns, predicted, model.classes)].sum()
    elif weights.any():
        sums.mean[:] = actual[0] + np.average(actual - actual[0], axis=0, weights=weights)  # exact for a constant y
        sums.squares[:] = (weights[:, None] * (actual - sums.mean) ** 2).sum(axis=0)
        sums.errors[:] = (weights[:, None] * (actual - predicted) ** 2).sum(axis=0)
    return sums


def merge_scores(*parts: ScoreSums) -> ScoreSums:
    with_weight = [part for part in parts if part.weight[0] > 0]
    if not with_weight:
        return parts[0]
    weight, mean, squares, errors, is_reordered = np.stack([np.array(part) for part in with_weight], axis=1)
    overall = mean[0] + np.average(mean - mean[0], axis=0, weights=weight)
    squares = squares + weight * (mean - overall) ** 2
    return ScoreSums(weight.sum(axis=0), overall, squares.sum(axis=0), errors.sum(axis=0), is_reordered.max(axis=0))


def score(model: Model, X: Any, y: Any, sample_weight: Any, *, strict: bool, owner: str) -> float:
    """Return the accuracy, or the outputs' mean R², as scikit-learn defines them."""
    find_columns(model.schema, empty_like(X), owner)
    sent = shared(model)
    parts = each(score_partition, [(*part, sent) for part in aligned_partitions(X, y, sample_weight)], strict=strict)
    weight, _, squares, errors, is_reordered = compute(reduce_in_order(merge_scores, parts))
    if is_reordered.any():
        refuse_reordered(["y"])
    if not weight.any():
        raise ValueError("No partition has a row with a weight above 0, so there is nothing to score.")
    if model.classes:
        return float(1 - errors[0] / weight[0])
    # For a constant y, R² is 1 if every prediction is right, and otherwise 0.
    unexplained = np.divide(errors, squares, out=(errors > 0).astype(np.float64), where=squares > 0)
    return float(np.mean(1 - unexplained))
