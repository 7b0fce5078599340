"""Thresholds with no more digits than it takes to keep some rows on their sides.

A tree splits midway between two values, as scikit-learn's does, so that the two agree on fresh rows. Text shows the
short form that `Model.short_thresholds` keeps beside it; predictions, code and expressions never use it.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree.data.derived import with_derived_columns
from fasttree.data.schema import Schema
from fasttree.kernels.table.source import Source
from fasttree.kernels.tree.margins import value_ranges
from fasttree.model.model import Model
from fasttree.model.row_ends import RowEnds
from fasttree.model.tree import Tree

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


def _long_splits(tree: Tree, schema: Schema) -> Iterator[tuple[int, int, float]]:
    """Yield the node, column and threshold of each split that does not read well."""
    for node, (column, threshold) in enumerate(zip(tree.feature.tolist(), tree.threshold.tolist(), strict=True)):
        if column >= 0 and schema.columns[column].kind == "number" and not is_short(threshold):
            yield node, column, threshold


class _ShortForms(Mapping[tuple[int, float], float]):
    """The short forms by column and threshold, rounded when first asked for, since most fits are never read.

    The ranges are training values, so a pickle or a copy is a plain dictionary of the short forms. Nothing here
    changes once it is set: threads that ask at once compute the same.
    """

    def __init__(self, tree: Tree, schema: Schema, ranges: NDArray[np.float64]) -> None:
        self._tree, self._schema, self._ranges = tree, schema, ranges

    @cached_property
    def _forms(self) -> dict[tuple[int, float], float]:
        first_child, (least, largest) = self._tree.first_child.tolist(), self._ranges.T.tolist()
        gaps: dict[tuple[int, float], tuple[float, float]] = {}  # nodes that share a threshold share its short form
        for node, column, threshold in _long_splits(self._tree, self._schema):
            left = first_child[node]
            below, above = gaps.get((column, threshold), (-math.inf, math.inf))
            gaps[column, threshold] = max(below, largest[left]), min(above, least[left + 1])
        forms = {key: shortest(key[1], *gap) for key, gap in gaps.items() if math.isfinite(gap[1] - gap[0])}
        return {key: number for key, number in forms.items() if number != key[1]}

    def __getitem__(self, key: tuple[int, float]) -> float:
        return self._forms[key]

    def __iter__(self) -> Iterator[tuple[int, float]]:
        return iter(self._forms)

    def __len__(self) -> int:
        return len(self._forms)

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return dict, (self._forms,)


def _is_worth_shortening(model: Model, most_columns: float) -> bool:
    """Tell whether the model is a small tree with long thresholds, in no more than so many columns."""
    if not model.is_one_tree or model.trees[0].n_leaves > _MOST_LEAVES:
        return False
    columns = set()
    for _, column, _ in _long_splits(model.trees[0], model.schema):
        columns.add(column)
        if len(columns) > most_columns:
            return False
        if len(model.schema.columns) <= most_columns:
            break
    return bool(columns)


def with_short_thresholds(model: Model, source: Source, *, as_own: bool = False) -> Model:
    """Return a small tree with the thresholds that text is to show, under which none of these rows changes side.

    A tree that need not agree with scikit-learn's takes them `as_own`, and then splits at them too.
    """
    if not _is_worth_shortening(model, math.inf if as_own else _MOST_CELLS // max(source.n_rows, 1)):
        return replace(model, short_thresholds={}) if model.short_thresholds else model
    tree, source = model.trees[0], with_derived_columns(model.schema, source)
    columns = [column for column in model.tested_columns if model.schema.columns[column].kind == "number"]
    if model.blends:
        ends = RowEnds.of(model, source, 1)
        ranges = value_ranges(tree, source, columns, ends.leaves, ends.rows.astype(np.uint32))
    else:
        ranges = value_ranges(tree, source, columns, model.leaves(source, 1)[:, 0])
    short = _ShortForms(tree, model.schema, ranges)
    if not as_own:
        return replace(model, short_thresholds=short)
    thresholds = tree.threshold.copy()
    for node, column, threshold in _long_splits(tree, model.schema):
        thresholds[node] = short.get((column, threshold), threshold)
    return replace(model, trees=(replace(tree, threshold=thresholds),), short_thresholds={})


def misplaced_rows(model: Model, source: Source) -> NDArray[np.bool_]:
    """Mark the rows with a value between a threshold and its short form, for which only the exact one is true."""
    misplaced = np.zeros(source.n_rows, dtype=bool)
    for column in {column for column, _ in model.short_thresholds}:
        pairs = [(exact, short) for (own, exact), short in model.short_thresholds.items() if own == column]
        starts, stops = (np.sort(ends) for ends in np.sort(pairs, axis=1).T)
        values = source.column(column)
        misplaced |= np.searchsorted(starts, values) > np.searchsorted(stops, values)
    return misplaced
