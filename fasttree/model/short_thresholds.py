"""Thresholds with no more digits than it takes to keep some rows on their sides.

A tree splits midway between two values, as scikit-learn's does, so that the two agree on fresh rows. Text shows the
short form that `Model.short_thresholds` keeps beside it; predictions, code and expressions never use it.
"""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from fasttree.data.derived import with_derived_columns
from fasttree.kernels.table.source import Source
from fasttree.model.model import Model
from fasttree.model.row_ends import RowEnds

_SHORT = 6  # significant digits: a threshold of so many is left as it is
_NOISE = 15  # digits beyond so many come from rounding, as in 221.64999999999998
_MOST_DECIMALS = 330
# Finding them takes a pass over the rows for each column, which must not slow down a large fit.
_MOST_LEAVES, _MOST_CELLS = 256, 500_000


def is_short(number: float) -> bool:
    """Tell whether a number reads well as it is."""
    return not math.isfinite(number) or number % 0.5 == 0 or float(f"{number:.{_SHORT}g}") == number


def shortest(threshold: float, below: float, above: float) -> float:
    """Return the threshold rounded as far as leaves `below <= result < above`, but not beyond whole numbers."""
    if is_short(threshold):
        return threshold
    without_noise = float(f"{threshold:.{_NOISE}g}")
    if is_short(without_noise) and below <= without_noise < above:
        return without_noise
    rounded = (round(threshold, decimals) for decimals in range(_MOST_DECIMALS))
    return next((number for number in rounded if below <= number < above), threshold)


def shortest_among(threshold: float, values: NDArray[np.float64]) -> float:
    """Return the threshold rounded as far as leaves each of these values on its side."""
    below, above = values[values <= threshold], values[values > threshold]
    return shortest(threshold, below.max(), above.min()) if len(below) and len(above) else threshold


def _long_splits(model: Model) -> list[tuple[int, int, float]]:
    """Return the node, column and threshold of each split of a single tree that does not read well."""
    tree, columns = model.trees[0], model.schema.columns
    splits = zip(range(tree.n_nodes), tree.feature.tolist(), tree.threshold.tolist(), strict=True)
    return [
        split for split in splits if split[1] >= 0 and columns[split[1]].kind == "number" and not is_short(split[2])
    ]


def _ranges(model: Model, source: Source, columns: list[int]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return the least and the largest value of these columns among each node's rows, as (nodes, columns)."""
    tree, source = model.trees[0], with_derived_columns(model.schema, source)
    ends = RowEnds.of(model, source, 1) if model.blends else RowEnds.undivided(model.leaves(source, 1)[:, 0])
    least, largest = (np.full((len(columns), tree.n_nodes), end) for end in (np.inf, -np.inf))
    for k, column in enumerate(columns):
        values = source.column(column)[ends.rows] if model.blends else source.column(column)
        np.fmin.at(least[k], ends.leaves, values)
        np.fmax.at(largest[k], ends.leaves, values)
    least, largest, parents, depths = least.T, largest.T, tree.parents(), tree.depths()
    for depth in range(depths.max(), 0, -1):
        nodes = np.flatnonzero(depths == depth)
        np.minimum.at(least, parents[nodes], least[nodes])
        np.maximum.at(largest, parents[nodes], largest[nodes])
    return least, largest


def with_short_thresholds(model: Model, source: Source, *, as_own: bool = False) -> Model:
    """Return a small tree with the thresholds that text is to show, under which none of these rows changes side.

    A tree that need not agree with scikit-learn's takes them `as_own`, and then splits at them too.
    """
    splits = _long_splits(model) if model.is_one_tree and model.trees[0].n_leaves <= _MOST_LEAVES else []
    columns = sorted({column for _, column, _ in splits})
    if not splits or (source.n_rows * len(columns) > _MOST_CELLS and not as_own):
        return replace(model, short_thresholds={}) if model.short_thresholds else model
    least, largest = _ranges(model, source, columns)
    gaps: dict[tuple[int, float], tuple[float, float]] = {}  # nodes that share a threshold share its short form
    for node, column, threshold in splits:
        left, k = int(model.trees[0].first_child[node]), columns.index(column)
        below, above = gaps.get((column, threshold), (-math.inf, math.inf))
        gaps[column, threshold] = max(below, float(largest[left, k])), min(above, float(least[left + 1, k]))
    short = {key: shortest(key[1], *gap) for key, gap in gaps.items() if math.isfinite(gap[1] - gap[0])}
    if as_own:
        thresholds = model.trees[0].threshold.copy()
        for node, column, threshold in splits:
            thresholds[node] = short.get((column, threshold), threshold)
        return replace(model, trees=(replace(model.trees[0], threshold=thresholds),), short_thresholds={})
    return replace(model, short_thresholds={key: number for key, number in short.items() if number != key[1]})


def misplaced_rows(model: Model, source: Source) -> NDArray[np.bool_]:
    """Mark the rows with a value between a threshold and its short form, for which only the exact one is true."""
    misplaced = np.zeros(source.n_rows, dtype=bool)
    for column in {column for column, _ in model.short_thresholds}:
        pairs = [(exact, short) for (own, exact), short in model.short_thresholds.items() if own == column]
        starts, stops = (np.sort(ends) for ends in np.sort(pairs, axis=1).T)
        values = source.column(column)
        misplaced |= np.searchsorted(starts, values) > np.searchsorted(stops, values)
    return misplaced
