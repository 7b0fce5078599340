"""One tree of any algorithm, as flat arrays."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree.kernels.base.constants import MULTIWAY, SUBSET
from fasttree.kernels.split.criteria import class_impurity
from fasttree.kernels.tree import topology

BY_HAND = 32  # a bit of `route` that no kernel reads: a person chose this split

_BY_NODE = ("value", "rows", "class_rows", "stored_weight", "stored_impurity", "gain_scale")


def narrowed(counts: NDArray[np.float64]) -> NDArray[Any]:
    """Counts as uint32 if that loses nothing."""
    if counts.max() < 2**32 and np.array_equal(whole := counts.astype(np.uint32), counts):
        return whole
    return np.ascontiguousarray(counts)


@dataclass(frozen=True, eq=False)
class Tree:
    """Node 0 is the root. A node's children are adjacent, and have higher numbers than it has.

    `route` holds the bits of kernels/base/types.pxd. An inner node is one of three kinds:

    - threshold: child 0 takes `x <= threshold`. An infinite threshold splits present from missing.
    - SUBSET: `threshold` is a place in `subsets`, where a count is followed by that many sorted level
      numbers. Those go to the child that missing values do not; every other level goes with them.
    - MULTIWAY: `threshold` is the number of children, one for each level of the column.

    A missing value goes to child 0 with MISSING_LEFT, and to child 1 without. With BLEND (ID3, C4.5)
    it goes to every child, by its share of the weight. SAW_MISSING says that training rows did so.
    """

    criterion: str
    n_outputs: int
    n_classes: int  # of each output, padded to the largest; 0 for regression

    feature: NDArray[np.int32]  # -1 in a leaf
    first_child: NDArray[np.int32]  # -1 in a leaf
    threshold: NDArray[np.float64]
    route: NDArray[np.uint8]
    subsets: NDArray[np.int32]

    # Counts are uint32 where they are whole numbers, and float64 otherwise.
    value: NDArray[Any]  # (nodes, outputs * classes) class weights, or (nodes, outputs) predictions
    rows: NDArray[Any]  # distinct training rows; a divided row counts by its fraction
    class_rows: NDArray[Any] | None = None  # unweighted class counts, where `value` is not that
    stored_weight: NDArray[np.float64] | None = None  # where they do not follow from the rest
    stored_impurity: NDArray[np.float64] | None = None
    gain_scale: NDArray[np.float64] | None = None  # cross-fitted gain over true gain, if any split has one

    @property
    def is_boosted(self) -> bool:
        """Whether it was grown on gradients. Its impurities then mean something only by their falls."""
        return self.criterion == "newton"

    @property
    def n_nodes(self) -> int:
        return len(self.feature)

    @property
    def is_leaf(self) -> NDArray[np.bool_]:
        return self.first_child < 0

    @property
    def n_leaves(self) -> int:
        return int(np.count_nonzero(self.is_leaf))

    @property
    def max_depth(self) -> int:
        return int(self.depths().max())

    def children(self, node: int) -> range:
        first = int(self.first_child[node])
        if first < 0:
            return range(0)
        return range(first, first + (int(self.threshold[node]) if self.route[node] & MULTIWAY else 2))

    def listed_levels(self, node: int) -> NDArray[np.int32]:
        """The levels of a SUBSET node that go the other way than missing values."""
        start = int(self.threshold[node]) + 1
        return self.subsets[start : start + self.subsets[start - 1]]

    def parents(self) -> NDArray[np.int32]:
        return topology.parents(self)

    def depths(self) -> NDArray[np.int32]:
        return topology.depths(self)

    def nearest(self, marked: NDArray[np.bool_]) -> NDArray[np.intp]:
        """For each node, the nearest marked one among itself and its ancestors; -1 if there is none."""
        # A child has a higher number than its parent, so the nearest is the least of the negated numbers.
        return -topology.path_minimums(self, np.where(marked, -np.arange(self.n_nodes), 1)).astype(np.intp)

    def class_weights(self) -> NDArray[np.float64]:
        """Return `value` as (nodes, outputs, classes)."""
        return self.value.astype(np.float64).reshape(self.n_nodes, self.n_outputs, self.n_classes)

    def class_counts(self) -> NDArray[Any]:
        """Return each node's rows by class, whatever their weights, shaped like `value`."""
        return self.value if self.class_rows is None else self.class_rows

    def weights(self) -> NDArray[np.float64]:
        """Return each node's total weight."""
        if self.stored_weight is not None:
            return self.stored_weight
        if self.n_classes:  # cumsum adds in order, which sum does not promise
            return np.cumsum(self.value[:, : self.n_classes], axis=1, dtype=np.float64)[:, -1].copy()
        return self.rows.astype(np.float64)

    def shares(self) -> NDArray[np.float64]:
        """Each node's part of the weight of itself and its siblings."""
        weights = self.weights()
        totals = self.child_sums(weights)[self.parents()]
        totals[0] = weights[0]
        return np.divide(weights, totals, out=np.zeros(self.n_nodes), where=totals > 0)

    def impurities(self) -> NDArray[np.float64]:
        if self.stored_impurity is not None:
            return self.stored_impurity
        weights = self.class_weights().reshape(-1, self.n_classes)
        weights = np.ldexp(weights, -np.frexp(weights[0].max())[1])  # products of weights must not overflow
        return class_impurity(weights, self.criterion).reshape(self.n_nodes, -1).mean(axis=1)

    def predictions(self) -> NDArray[np.float64]:
        """Return each node's probabilities, or for regression `value` itself. An empty leaf has its parent's."""
        if not self.n_classes:
            return self.value
        weights = self.weights()
        source = np.arange(self.n_nodes)
        if not weights.all():
            source = np.where(weights > 0, source, self.parents())
        return self.value[source] / weights[source, None]

    def child_sums(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return for each node the total of its children's values."""
        return np.bincount(self.parents()[1:], values[1:], minlength=self.n_nodes).astype(np.float64)

    def risks(self) -> NDArray[np.float64]:
        """Impurity times the share of the root's weight."""
        weights = self.weights()
        return weights / weights[0] * self.impurities()

    def falls(self) -> NDArray[np.float64]:
        """What each inner node's split takes off its risk; for a column with many levels, the cross-fitted amount."""
        risks = self.risks()
        falls = risks - self.child_sums(risks)
        falls[falls < 1e-12 * risks] = 0
        return falls if self.gain_scale is None else falls * self.gain_scale

    def gains(self) -> NDArray[np.float64]:
        """Return what each inner node's split takes off its own impurity."""
        weights = self.weights()
        return np.divide(self.falls() * weights[0], weights, out=np.zeros(self.n_nodes), where=weights > 0)

    def impurity_falls(self, n_columns: int) -> NDArray[np.float64]:
        inner = ~self.is_leaf
        return np.bincount(self.feature[inner], self.falls()[inner], minlength=n_columns).astype(np.float64)

    def importances(self, n_columns: int) -> NDArray[np.float64]:
        """Each column's share of the fall in impurity; all 0 if there is none."""
        totals = self.impurity_falls(n_columns)
        return totals / totals.sum() if totals.any() else totals

    def pruned(self, keep_split: NDArray[np.bool_]) -> "Tree":
        """The tree in which every node that is not marked is a leaf, numbered afresh."""
        old, first_child = topology.renumber(self, np.ascontiguousarray(keep_split))
        inner = first_child >= 0
        route = np.where(inner, self.route[old], 0).astype(np.uint8)
        threshold = np.where(inner, self.threshold[old], 0.0)
        has_subset = (route & SUBSET) > 0
        starts = threshold[has_subset].astype(np.intp)
        sizes = self.subsets[starts].astype(np.intp) + 1
        threshold[has_subset] = new_starts = np.cumsum(sizes) - sizes
        by_node = {name: getattr(self, name) for name in _BY_NODE}
        kept: dict[str, Any] = {name: array[old] for name, array in by_node.items() if array is not None}
        return replace(
            self,
            feature=np.where(inner, self.feature[old], -1).astype(np.int32),
            first_child=first_child,
            threshold=threshold,
            route=route,
            subsets=self.subsets[np.repeat(starts - new_starts, sizes) + np.arange(sizes.sum())],
            **kept,
        )
