"""What C4.5 does around growing: guards for its absolute tolerances, and the collapse."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree.kernels.base.team import Team
from fasttree.kernels.table.source import Source
from fasttree.kernels.tree import topology
from fasttree.learn.dataset import Dataset
from fasttree.learn.settings import TreeSettings
from fasttree.learn.tree.grow import Prepared, prepare
from fasttree.model.tree import Tree

CLASS_TIE = 1e-6
_NARROWEST_STEP = 1e-5  # C4.5 makes no cut between values that are closer
_WIDENED_STEP = 1e-3
_LARGEST_EXPONENT = 1000  # of a rescaled value, which must stay finite
_LEAST_MEAN_WEIGHT = 0.1
_COLLAPSE_SLACK = 1e-3


def with_weights_as_counts(dataset: Dataset, least_total: float) -> Dataset:
    """Scale weights to a mean of 1 if they are too small to be numbers of rows, which is how C4.5 reads them."""
    if dataset.weights is None:
        return dataset
    mean = float(dataset.weights.mean())
    allows_no_split = mean * dataset.n_rows < least_total <= dataset.n_rows and mean < 0.5
    if allows_no_split or mean < _LEAST_MEAN_WEIGHT:
        return replace(dataset, weights=dataset.weights / mean)
    return dataset


def _exponent_for(values: NDArray[np.float64]) -> int:
    """Return the power of two that lets C4.5 cut a column of these distinct values, or 0 if it needs none."""
    is_cut = values[:-1] + _NARROWEST_STEP < values[1:]
    ends = np.concatenate([[-1], np.flatnonzero(is_cut), [len(values) - 1]])
    k = int(np.diff(ends).argmax())
    stretch = values[ends[k] + 1 : ends[k + 1] + 1]  # the longest in which no cut is allowed
    tolerated = min(len(values) / 4, max(len(values) / 50, 20))
    if len(stretch) <= max(1, tolerated):
        return 0
    wanted = math.ceil(math.log2(_WIDENED_STEP) - math.log2(np.median(np.diff(stretch))))
    room = _LARGEST_EXPONENT - math.frexp(np.abs(values).max())[1]
    return max(min(wanted, room), 0)


class Rescaled(NamedTuple):
    """A table to grow on, in which each column whose unit is too small for C4.5 is multiplied by a power of two."""

    prepared: Prepared
    exponents: NDArray[np.int32] | None = None  # by column; None if all are 0

    @classmethod
    def of(cls, dataset: Dataset, settings: TreeSettings, team: Team, *, one_tree: bool) -> "Rescaled":
        """Prepare the table. Only for C4.5 is any column rescaled."""
        prepared = prepare(dataset, settings, team, one_tree=one_tree)
        if settings.learner != "c45":
            return cls(prepared)
        exponents = np.zeros(len(prepared.schema.columns), dtype=np.int32)
        for position in range(len(exponents)):
            values = prepared.table.values(position)
            if values is not None and len(values) > 1:
                exponents[position] = _exponent_for(values)
        if not exponents.any():
            return cls(prepared)
        source = Source([np.ldexp(dataset.source.column(c), exponent) for c, exponent in enumerate(exponents)])
        scaled = prepare(replace(dataset, source=source), settings, team, one_tree=one_tree)
        return cls(replace(scaled, schema=prepared.schema), exponents)

    def in_own_units(self, tree: Tree) -> Tree:
        """Return a tree that grew on this table, for the user's columns. A power of two rounds nothing."""
        if self.exponents is None:
            return tree
        exponents = np.where(tree.is_leaf, 0, -self.exponents[tree.feature])
        return replace(tree, threshold=np.ldexp(tree.threshold, exponents))


def collapse(tree: Tree) -> Tree:
    """Make a leaf of every subtree that gets no more of the training rows right than a leaf would."""
    errors = tree.weights() - tree.value.max(axis=1)
    return tree.pruned(topology.subtree_sums(tree, errors) < errors - _COLLAPSE_SLACK)
