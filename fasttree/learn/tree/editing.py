"""Work at one node of a fitted tree: each column's best split there, and putting another split in its place."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree.data.schema import Schema
from fasttree.kernels.base.constants import BLEND, MISSING_LEFT, MULTIWAY, SUBSET
from fasttree.kernels.base.team import Team
from fasttree.kernels.split.criteria import class_impurity
from fasttree.kernels.table.source import Source
from fasttree.learn.dataset import Dataset
from fasttree.learn.settings import TreeSettings
from fasttree.learn.tree.c45 import Rescaled
from fasttree.learn.tree.grow import Sample, are_whole, tree_of
from fasttree.learn.tree.recount import recounted
from fasttree.model.model import Model
from fasttree.model.row_ends import RowEnds
from fasttree.model.tree import BY_HAND, Tree

_TIE = 1e-11  # of the node's impurity


class ColumnSplit(NamedTuple):
    """The best split that one column offers at a node."""

    column: int
    stump: Tree | None = None  # None if the column offers no split
    gain: float = 0.0  # the fall in impurity on which columns compete
    gain_ratio: float = 0.0
    branch_rows: tuple[float, ...] = ()


def _uncounted(like: Tree, splits: dict[str, NDArray[Any]], gain_scale: NDArray[np.float64] | None = None) -> Tree:
    """Return a tree whose statistics are still to be counted."""
    ones = np.ones(len(splits["feature"]))
    return Tree(like.criterion, like.n_outputs, like.n_classes, **splits, value=ones, rows=ones, gain_scale=gain_scale)


def _stump(like: Tree, column: int, route: int, threshold: float, listed: list[int] | None = None) -> Tree:
    n_branches = int(threshold) if route & MULTIWAY else 2
    splits: dict[str, NDArray[Any]] = {
        "feature": np.array([column] + [-1] * n_branches, np.int32),
        "first_child": np.array([1] + [-1] * n_branches, np.int32),
        "threshold": np.array([threshold] + [0] * n_branches, np.float64),
        "route": np.array([route] + [0] * n_branches, np.uint8),
        "subsets": np.array([] if listed is None else [len(listed), *listed], np.int32),
    }
    return _uncounted(like, splits)


def _with_subtrees(tree: Tree, subtrees: dict[int, Tree]) -> Tree:
    """Return the tree with other subtrees at some nodes. The first of these and its ancestors keep their numbers."""
    pieces = [tree, *subtrees.values()]
    starts = np.cumsum([0] + [piece.n_nodes for piece in pieces])
    subset_starts = np.cumsum([0] + [len(piece.subsets) for piece in pieces])
    owner = np.repeat(np.arange(len(pieces)), np.diff(starts))
    names = ("feature", "first_child", "threshold", "route", "subsets")
    splits = {name: np.concatenate([getattr(piece, name) for piece in pieces]) for name in names}
    splits["first_child"] += np.where(splits["first_child"] >= 0, starts[owner], 0).astype(np.int32)
    splits["threshold"] += np.where(splits["route"] & SUBSET, subset_starts[owner], 0)
    scales = np.concatenate([np.ones(p.n_nodes) if p.gain_scale is None else p.gain_scale for p in pieces])
    for by_node in (scales, *(splits[name] for name in names[:4])):
        by_node[list(subtrees)] = by_node[starts[1:-1]]
    whole = _uncounted(tree, splits, None if np.all(scales == 1) else scales)
    return whole.pruned(~whole.is_leaf)


@dataclass(frozen=True, eq=False)
class NodeSearch:
    """Searches for splits among the rows of one node, with the grower that `fit` used.

    It reads them from a table of all rows, as it did in `fit`, since bins, C4.5's thresholds and the halves
    for cross-fitting depend on all of them.
    """

    model: Model
    dataset: Dataset
    settings: TreeSettings
    team: Team
    node: int

    @cached_property
    def _parts(self) -> RowEnds:
        return RowEnds.of(self.model, self.dataset.source, self.team.size)

    @cached_property
    def _reaching(self) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
        rows, shares = self._parts.under(self.model.trees[0], self.node)
        if len(rows) == 0:
            raise ValueError(f"No row of X reaches node {self.node}.")
        return rows, shares

    @cached_property
    def _own_rows(self) -> Dataset:
        rows, shares = self._reaching
        return replace(self.dataset.take(rows), weights=self.dataset.row_weights()[rows] * shares)

    @cached_property
    def _all_columns(self) -> Rescaled:
        return Rescaled.of(self.dataset, self.settings, self.team, one_tree=False)

    def _schema_of(self, position: int) -> Schema:
        schema = self.dataset.schema
        return Schema((schema.columns[position],), True, schema.had_gaps[[position]], schema.whole[[position]])

    def _one_column(self, position: int) -> Rescaled:
        alone, directions = self._schema_of(position), self.settings.directions
        dataset = replace(self.dataset, source=Source([self.dataset.source.column(position)]), schema=alone)
        settings = replace(self.settings, directions=None if directions is None else directions[[position]])
        return Rescaled.of(dataset, settings, self.team, one_tree=False)

    def _grow(
        self, table: Rescaled, settings: TreeSettings, rows: NDArray[np.intp], shares: NDArray[np.float64]
    ) -> tuple[Tree, float]:
        """Return a tree on some rows, and the share of their loss that its first split gains."""
        prepared = table.prepared
        dataset, weights = self.dataset, np.zeros(self.dataset.n_rows)
        weights[rows] = dataset.row_weights()[rows] * shares
        scale = dataset.row_weights().sum() / weights.sum()  # these limits are shares of the whole tree's weight
        least_share = settings.min_weight_fraction_leaf * scale
        if settings.learner == "id3" and dataset.weights is None and isinstance(settings.min_samples_leaf, int):
            least_share = max(least_share, (settings.min_samples_leaf - 1e-9) / weights.sum())  # rows count in part
        settings = replace(
            settings,
            directions=prepared.settings.directions,
            min_weight_fraction_leaf=least_share,
            min_impurity_decrease=settings.min_impurity_decrease * scale,
        )
        weighted = bool(np.any(weights[rows] != 1))
        sample = Sample(
            prepared.target.packed_by_row[rows], weights if weighted else None, are_whole(weights), weighted
        )
        grower, exponent = replace(prepared, settings=settings).grower(sample, self.team)
        arrays = grower.grow(0)
        gained = arrays["gain"][0] / (arrays["loss"][0] or 1) if arrays["gain"][0] else 0.0
        tree = tree_of(arrays, settings, prepared.target, exponent, weighted=weighted)
        return table.in_own_units(tree), float(gained)

    def _search(self, position: int | None) -> tuple[Tree | None, float]:
        """Return the best split of one column or of all, and its gain, whatever would stop growth at this node."""
        settings = replace(
            self.settings, max_depth=1, max_leaf_nodes=None, min_samples_split=2, min_impurity_decrease=0
        )
        table = self._all_columns if position is None else self._one_column(position)
        stump, gained = self._grow(table, settings, *self._reaching)
        if stump.n_nodes == 1:
            return None, 0.0
        if position is not None:
            stump = replace(stump, feature=np.where(stump.is_leaf, -1, position).astype(np.int32))
        return stump, gained * float(stump.impurities()[0])

    def _column_split(self, position: int) -> ColumnSplit:
        stump, gain = self._search(position)
        if stump is None:
            return ColumnSplit(position)
        rows, weights = self._own_rows, self._own_rows.row_weights()
        cells = rows.source.column(position)
        on_first_column = replace(stump, feature=np.where(stump.is_leaf, -1, 0).astype(np.int32))
        alone = Model(self._schema_of(position), (on_first_column,))  # or every column would be read for each
        parts = RowEnds.of(alone, Source([cells]), self.team.size)
        is_gap = np.isnan(cells) & bool(stump.route[0] & BLEND)  # one more branch, to C4.5
        outcomes = np.append(parts.sums(stump, weights * ~is_gap)[1:], weights[is_gap].sum())
        information = class_impurity(outcomes[None] / outcomes.sum(), "entropy")[0]
        sizes = tuple(parts.sums(stump, self._reaching[1])[1:].tolist())
        return ColumnSplit(position, stump, gain, float(gain / information) if information else 0.0, sizes)

    def ranked_splits(self) -> list[ColumnSplit]:
        """Return the split that growing would choose, and then the others from best to worst."""
        chosen, _ = self._search(None)
        winner = -1 if chosen is None else chosen.feature[0]
        unit = 1.0 if chosen is None else _TIE * (chosen.impurities()[0] or 1)

        def rank(split: ColumnSplit) -> tuple[bool, bool, float]:
            merit = split.gain_ratio if self.settings.learner == "c45" else split.gain
            return split.column != winner, split.stump is None, -np.rint(merit / unit)

        return sorted(map(self._column_split, range(self.dataset.source.n_columns)), key=rank)

    def _given_splits(self, position: int, threshold: float | None, levels: list[int] | None) -> Iterator[Tree]:
        """Yield the user's split once for each side that gaps may take, the right one first."""
        tree, n_levels = self.model.trees[0], len(self.model.schema.columns[position].levels)
        if self.settings.learner != "cart":
            if threshold is None:
                yield _stump(tree, position, BLEND | MULTIWAY, n_levels)
            else:
                yield _stump(tree, position, BLEND, threshold)
        elif threshold is not None:
            yield from (_stump(tree, position, side, threshold) for side in (0, MISSING_LEFT))
        elif levels is not None:
            yield _stump(tree, position, SUBSET, 0, levels)
            yield _stump(tree, position, SUBSET | MISSING_LEFT, 0, sorted(set(range(n_levels)) - set(levels)))

    def _given_split(self, position: int, threshold: float | None, levels: list[int] | None) -> Tree:
        """Return the user's split. Gaps take the side that loses least; if there are none, the larger one."""
        rows, name = self._own_rows, self.model.schema.names[position]
        stumps = [
            recounted(replace(self.model, trees=(stump,)), rows, self.team.size).trees[0]
            for stump in self._given_splits(position, threshold, levels)
        ]
        stumps = [stump for stump in stumps if np.count_nonzero(stump.rows[1:]) > 1]
        if not stumps:
            raise ValueError(
                f"This split of column {name!r} leaves a side empty: all {rows.n_rows:,} rows at node {self.node} "
                "go one way. rank_splits shows where they can be split."
            )
        if np.isnan(rows.source.column(position)).any():
            return min(stumps, key=lambda stump: stump.risks()[1:].sum())
        return stumps[-1] if stumps[0].rows[1] > stumps[0].rows[2] else stumps[0]

    def _new_split(self, position: int | None, threshold: float | None, levels: list[int] | None) -> Tree:
        if position is not None:
            is_multiway = self.settings.learner != "cart" and self.model.schema.columns[position].kind == "category"
            if is_multiway or threshold is not None or levels is not None:
                return self._given_split(position, threshold, levels)
        stump, _ = self._search(position)
        if stump is None:
            subject = "No column" if position is None else f"No cut of column {self.model.schema.names[position]!r}"
            raise ValueError(
                f"{subject} can split the {self._own_rows.n_rows:,} row(s) at node {self.node}: their values or "
                "targets are all the same, or the tree's limits on a branch forbid it. Give a threshold or levels."
            )
        return stump

    def _recounted(self, tree: Tree) -> Model:
        return recounted(replace(self.model, trees=(tree,)), self.dataset, self.team.size)

    def _grown_below(self, model: Model, max_leaves: int) -> Model:
        """Grow each branch by itself, and keep their splits best first, as growing them together would."""
        tree = model.trees[0]
        room, settings = max_leaves - tree.n_leaves, self.settings
        if room < 0:
            raise ValueError(
                f"max_leaf_nodes={max_leaves} counts the leaves of the whole tree, and with this split it already has "
                f"{tree.n_leaves}."
            )
        depth = None if settings.max_depth is None else settings.max_depth - int(tree.depths()[self.node]) - 1
        if room == 0 or (depth is not None and depth <= 0):
            return model
        settings = replace(settings, max_depth=depth, max_leaf_nodes=room + 1)
        parts, branches = RowEnds.of(model, self.dataset.source, self.team.size), tree.children(self.node)
        filled = [child for child in branches if tree.rows[child] > 0]
        subtrees = {child: self._grow(self._all_columns, settings, *parts.under(tree, child))[0] for child in filled}
        model = self._recounted(_with_subtrees(tree, subtrees))
        tree = model.trees[0]
        falls = tree.falls()
        keep = tree.nearest(np.isin(np.arange(tree.n_nodes), branches)) < 0  # at first, all but the new subtrees
        waiting = sorted((-falls[child], child) for child in branches)
        while waiting:
            _, node = heapq.heappop(waiting)
            children = tree.children(node)
            if 0 < len(children) <= room + 1:
                keep[node] = True
                room -= len(children) - 1
                for child in children:
                    heapq.heappush(waiting, (-falls[child], child))
        return replace(model, trees=(tree.pruned(keep),))

    def resplit(
        self, position: int | None, threshold: float | None, levels: list[int] | None, max_leaves: int | None
    ) -> Model:
        """Return the model with another split at the node, counted anew. `levels` go to the first branch."""
        stump = self._new_split(position, threshold, levels)
        if position is not None:
            stump = replace(stump, route=np.where(stump.is_leaf, 0, stump.route | BY_HAND).astype(np.uint8))
        model = self._recounted(_with_subtrees(self.model.trees[0], {self.node: stump}))
        return model if max_leaves is None else self._grown_below(model, max_leaves)
