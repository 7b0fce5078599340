"""Growing one tree."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree.data.messages import USE_A_REGRESSOR, Message
from fasttree.data.schema import Schema
from fasttree.kernels.base.constants import LEARNERS, SUBSET
from fasttree.kernels.base.team import Team
from fasttree.kernels.grow.grower import Grower, TreeTooLargeError
from fasttree.kernels.split.problem import SplitProblem
from fasttree.kernels.table.table import Table
from fasttree.learn.dataset import Dataset
from fasttree.learn.kernel_target import Target, make_target, safe_exponent, scaled_weights
from fasttree.learn.settings import MAX_ROW_COPIES, TreeSettings, limits_for, node_limit
from fasttree.learn.storage import Storage, choose_storage, prepare_table
from fasttree.model.tree import Tree, narrowed

# In a wider sparse table nearly all columns are constant in a node, and passing over them would mean trying them all.
_WIDE_SPARSE_COLUMNS = 1024


def are_whole(weights: NDArray[np.float64] | None) -> bool:
    """Tell whether the weights are whole numbers, whose sums are exact."""
    return weights is None or bool(np.all(weights == np.rint(weights)) and weights.sum() < 2**53)


@dataclass(frozen=True, eq=False)
class Sample:
    """The rows that one tree grows on."""

    packed_rows: NDArray[np.uint32]  # the tree reorders them
    weights: NDArray[np.float64] | None  # by row of the table
    whole: bool
    count_classes: bool  # the weights are not counts of rows, so keep those too


@dataclass(frozen=True, eq=False)
class Prepared:
    """What any number of trees can be grown from."""

    settings: TreeSettings
    table: Table
    schema: Schema
    target: Target
    storage: Storage

    def all_rows(self, weights: NDArray[np.float64] | None, *, reusable: bool = True) -> Sample:
        """Return the sample of every row. Unless `reusable`, growing may reorder the table's own list of rows."""
        packed_rows = self.target.packed_by_row
        in_use = reusable or self.table.source.is_sparse
        return Sample(packed_rows.copy() if in_use else packed_rows, weights, are_whole(weights), weights is not None)

    def some_rows(self, rows: NDArray[np.intp], weights: NDArray[np.float64] | None) -> Sample:
        """Return the sample of these rows, which must be in rising order."""
        own = None
        if weights is not None:
            own = np.zeros(len(weights))
            own[rows] = weights[rows]
        return Sample(self.target.packed_by_row[rows], own, are_whole(own), own is not None)

    def grower(self, sample: Sample, team: Team, **other_limits: Any) -> tuple[Grower, int]:
        """Return the kernel, and the power of two that its weights were divided by."""
        target, weights = self.target, sample.weights
        exponent = 0 if weights is None or sample.whole else safe_exponent(weights.max())
        if weights is not None and not sample.whole:
            weights = scaled_weights(weights, exponent)
        total_weight = len(sample.packed_rows) if weights is None else float(weights.sum())
        limits = limits_for(self.settings, self.table.n_rows, target, total_weight)
        limits = limits._replace(
            coarse_rows=self.storage.coarse_rows, presort_rows=self.storage.presort_rows, **other_limits
        )
        if self.table.source.is_sparse and self.table.source.n_columns > _WIDE_SPARSE_COLUMNS:
            limits = limits._replace(skips_constant=False)
        count_classes = sample.count_classes or self.settings.directions is not None
        learner = LEARNERS[self.settings.learner]
        problem = SplitProblem(self.table, target, weights, sample.whole, count_classes, learner, limits)
        return Grower(problem, sample.packed_rows, team), exponent

    def grow(self, sample: Sample, seed: int, team: Team) -> Tree:
        grower, exponent = self.grower(sample, team)
        try:
            arrays = grower.grow(seed)
        except TreeTooLargeError as error:
            raise self._too_large(error.args[0]) from None
        del grower
        return tree_of(arrays, self.settings, self.target, exponent, weighted=sample.weights is not None)

    def _too_large(self, position: int) -> ValueError:
        n_classes, column = self.target.n_classes, self.schema.columns[position]
        limit = node_limit(self.settings, self.target.n_values)
        mend = Message("limit the tree with `max_depth` or `min_samples_leaf`")
        if self.settings.learner == "cart":
            return ValueError(
                Message(
                    "With {n:,} classes or outputs, a tree of more than {limit:,} nodes would take too much of this "
                    "machine's memory. If y is a quantity, {regress}; or {mend}.",
                    n=max(n_classes, self.target.n_outputs),
                    limit=limit,
                    regress=USE_A_REGRESSOR,
                    mend=mend,
                )
            )
        levels = f", which has {len(column.levels):,} levels," if column.levels else ""
        return ValueError(
            Message(
                "Splitting column {name!r}{levels} would pass the limit of {limit:,} nodes, or of {copies:,} copies "
                "of rows with a gap. Drop the column, or {mend}.",
                name=column.name,
                levels=levels,
                limit=limit,
                copies=MAX_ROW_COPIES,
                mend=mend,
            )
        )


def gain_scale(arrays: dict[str, Any], may_differ: NDArray[Any]) -> NDArray[np.float64] | None:
    """Return the gain on which each split competed, over its fall in loss; None if the two never differ."""
    nodes = np.flatnonzero(may_differ)
    loss, left = arrays["loss"], arrays["first_child"][nodes]
    fall, gain = loss[nodes] - loss[left] - loss[left + 1], arrays["gain"][nodes]
    guarded = (np.abs(gain - fall) > 1e-8 * np.maximum(np.abs(loss[nodes]), gain)) & (fall > 0)
    if not guarded.any():
        return None
    scale = np.ones(len(loss))
    scale[nodes[guarded]] = gain[guarded] / fall[guarded]
    return scale


def tree_of(
    arrays: dict[str, Any], settings: TreeSettings, target: Target, weight_exponent: int, *, weighted: bool
) -> Tree:
    """Return the Tree for a kernel's arrays, in the user's units."""
    statistics: dict[str, Any] = {
        "rows": narrowed(arrays["rows"]),
        "gain_scale": gain_scale(arrays, arrays["route"] & SUBSET),
    }
    if target.n_classes:
        statistics["value"] = narrowed(_scaled(arrays["value"], weight_exponent))
        if arrays["class_rows"] is not None:
            statistics["class_rows"] = narrowed(arrays["class_rows"])
    else:
        statistics["value"] = _scaled(arrays["value"], target.y_exponent)
        if weighted:
            statistics["stored_weight"] = _scaled(arrays["weight"], weight_exponent)
    if not target.n_classes or settings.directions is not None:  # constraints may have moved the class weights
        impurity = arrays["loss"] / arrays["weight"]
        impurity /= target.n_outputs
        statistics["stored_impurity"] = _scaled(impurity, target.impurity_exponent)
    routing = {name: arrays[name] for name in ("feature", "first_child", "threshold", "route", "subsets")}
    return Tree(settings.criterion, target.n_outputs, target.n_classes, **routing, **statistics)


def _scaled(values: NDArray[np.float64], exponent: int) -> NDArray[np.float64]:
    return np.ldexp(values, exponent) if exponent else values


def prepare(dataset: Dataset, settings: TreeSettings, team: Team, *, one_tree: bool) -> Prepared:
    """Store the columns and the target as the kernels read them. `one_tree` says that no second tree follows."""
    target = make_target(dataset, settings.criterion)
    storage = choose_storage(dataset, target, settings, one_tree=one_tree)
    return Prepared(settings, *prepare_table(dataset, storage, settings, team), target, storage)
