"""`splitter="lookahead"`: the best tree of a given size that a search on bins, and perhaps a sample, can find."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree.data.messages import USE_A_REGRESSOR, Message, Parameter
from fasttree.kernels.base.team import Team
from fasttree.kernels.lookahead.best_trees import best_trees
from fasttree.kernels.split.criteria import class_impurity
from fasttree.learn.bins import spread_rows
from fasttree.learn.dataset import Dataset
from fasttree.learn.progress import progress_bar
from fasttree.learn.settings import TreeSettings, least_rows
from fasttree.learn.tree.finishing import finished
from fasttree.learn.tree.grow import prepare, tree_of
from fasttree.learn.tree.recount import recounted
from fasttree.learn.tree.teaching import without_small_branches
from fasttree.model.model import Model
from fasttree.model.tree import Tree

MAX_LEAVES, MAX_DEPTH = 256, 8
# The search keeps a count for each class in every node that it has tried, and tries some for each leaf.
MAX_LEAVES_BY_CLASSES, _FULL_LEAVES_BY_CLASSES = 2**18, 2**15
_SAMPLE_ROWS = 100_000
_ERROR_SHARE = 0.5  # the rest is impurity, without which the tree would decide well and rank badly
_NOISY_LEAF_ROWS, _NOISY_LEAF_SHARE = 20, 0.02  # the fewest rows in a leaf of pure noise: whichever is less
_LITTLE_WORK = 1 << 18  # cells times leaves: so little that every column can be tried


class Effort(NamedTuple):
    """How widely to search. The lookahead kernel describes each field but `n_bins`."""

    n_columns: int
    n_medians: int
    n_quantiles: int
    n_nudges: int
    n_followed: int
    spare: float
    n_bins: int


def _effort(n_cells: int, leaves: int, n_classes: int) -> Effort:
    """Return the effort, as tuned on the benchmarks' tables. A small tree is quick to complete, so it gets more."""
    if leaves * n_classes > _FULL_LEAVES_BY_CLASSES:
        return Effort(2, 1, 2, 0, 1, 0, 128)
    if n_cells * leaves <= _LITTLE_WORK:
        return Effort(32, 32, 8, 1, 2, 0.25, 255)
    if leaves <= 8:
        return Effort(8, 8, 6, 1, 3, 0.3, 255)
    if leaves <= 16:
        return Effort(6, 6, 4, 0, 3, 0.1, 128)
    return Effort(4, 4, 4, 0, 3 if leaves <= 32 else 2, 0.1, 128)


def most_leaves(settings: TreeSettings) -> int:
    return min(settings.max_leaf_nodes or MAX_LEAVES, 1 << min(settings.max_depth or MAX_DEPTH, MAX_DEPTH))


def guarded_against_noise(settings: TreeSettings, greedy: Tree) -> TreeSettings:
    """Return settings that allow no tiny leaves. Among so many trees, a search finds a few rows that agree by chance.

    The more of the impurity the greedy tree leaves, the noisier the target, and the more rows a leaf needs.
    """
    risks, n_rows = greedy.risks(), int(greedy.rows[0])
    noise = math.fsum(risks[greedy.is_leaf]) / risks[0] if risks[0] > 0 else 0
    against_noise = round(noise * min(_NOISY_LEAF_ROWS, _NOISY_LEAF_SHARE * n_rows))
    return replace(settings, min_samples_leaf=max(least_rows(settings.min_samples_leaf, n_rows), against_noise))


def check_lookahead(dataset: Dataset, settings: TreeSettings) -> None:
    if (settings.max_leaf_nodes or math.inf) > MAX_LEAVES and (settings.max_depth or math.inf) > MAX_DEPTH:
        raise ValueError(
            Message(
                "`splitter='lookahead'` needs `max_leaf_nodes` of up to {leaves}, or `max_depth` of up to {depth}.",
                leaves=MAX_LEAVES,
                depth=MAX_DEPTH,
            )
        )
    if most_leaves(settings) * dataset.n_classes > MAX_LEAVES_BY_CLASSES:
        raise ValueError(
            Message(
                "`splitter='lookahead'` takes up to {most:,} leaves times classes. With {classes:,} classes, give "
                "`max_leaf_nodes` of up to {leaves}; or if y is a quantity, {regress}.",
                most=MAX_LEAVES_BY_CLASSES,
                classes=dataset.n_classes,
                leaves=MAX_LEAVES_BY_CLASSES // dataset.n_classes,
                regress=USE_A_REGRESSOR,
            )
        )
    obstacles = {
        Parameter("monotonic_cst"): settings.directions is not None,
        "a sparse matrix": dataset.source.is_sparse,
        "several outputs": dataset.y.shape[1] > 1,
        Parameter("max_features"): (settings.max_features or math.inf) < dataset.source.n_columns,
    }
    for name, applies in obstacles.items():
        if applies:
            raise ValueError(
                Message("`splitter='lookahead'` cannot be used with {name}. Use `splitter='best'`.", name=name)
            )


@dataclass(frozen=True, eq=False)
class Lookahead:
    dataset: Dataset
    settings: TreeSettings
    costs: NDArray[np.float64] | None
    team: Team
    verbose: int = 0

    @property
    def _impurity_share(self) -> float:
        """The weight of impurity in the loss. It scales with the mean cost of a mistake, whose unit then cancels."""
        share = 1 - _ERROR_SHARE
        if self.settings.criterion == "entropy":  # of two even classes it is 1 bit, where Gini's and the error are 1/2
            share /= 2
        if self.costs is None or len(self.costs) < 2:
            return share
        regrets = self.costs - self.costs.min(axis=1, keepdims=True)
        return share * math.fsum(regrets.flat) / (self.costs.size - len(self.costs))

    def _losses(self, tree: Tree) -> NDArray[np.float64]:
        """Return the loss that the search lowers, and the error or cost alone, each summed over the leaves."""
        if not tree.n_classes:
            return np.full(2, math.fsum(tree.risks()[tree.is_leaf]))
        shares = tree.value[tree.is_leaf] / tree.weights()[0]
        errors = shares.sum(axis=1) - shares.max(axis=1)
        if self.costs is not None:
            errors = np.min([(shares * costs).sum(axis=1) for costs in self.costs.T], axis=0)
        impurity = math.fsum(shares.sum(axis=1) * class_impurity(shares, tree.criterion))
        return np.array([_ERROR_SHARE * math.fsum(errors) + self._impurity_share * impurity, math.fsum(errors)])

    def _search(self, sizes: Sequence[int]) -> tuple[list[Tree], list[NDArray[np.float64] | None]]:
        """Return a tree of each size, and the upper ends of each binned column's bins."""
        sample, settings, n_rows = self.dataset, self.settings, self.dataset.n_rows
        if n_rows > _SAMPLE_ROWS:
            sample = sample.take(spread_rows(n_rows, _SAMPLE_ROWS))
        share = sample.n_rows / n_rows
        effort = _effort(sample.n_rows * sample.source.n_columns, sizes[-1], sample.n_classes)
        settings = replace(
            settings,
            max_bins=settings.max_bins or effort.n_bins,
            max_leaf_nodes=max(sizes[-1], 2),
            min_samples_leaf=math.ceil(share * least_rows(settings.min_samples_leaf, n_rows)),
            min_samples_split=math.ceil(share * least_rows(settings.min_samples_split, n_rows)),
        )
        prepared = prepare(sample, settings, self.team, one_tree=False)
        grower, exponent = prepared.grower(prepared.all_rows(sample.weights), self.team, max_nodes=0)
        costs = None if self.costs is None else np.ascontiguousarray(self.costs, dtype=np.float64)
        with progress_bar(self.team, self.verbose, sample.n_rows * (1 + sizes[-1].bit_length()), "row"):
            found = best_trees(grower, effort, costs, _ERROR_SHARE, self._impurity_share, sizes)
        weighted = sample.weights is not None
        uppers = [
            prepared.table.values(c) if prepared.table.is_binned(c) else None for c in range(sample.source.n_columns)
        ]
        trees = [tree_of(arrays, self.settings, prepared.target, exponent, weighted=weighted) for arrays in found]
        return trees, uppers

    def of_each_size(self, sizes: Sequence[int]) -> list[Tree]:
        """Return a tree of each size from one search, unfinished but good enough to choose a size by."""
        return self._search(sizes)[0]

    def improve(self, greedy: Model) -> Model:
        """Return the tree that the search finds, counted on all rows, if it beats the greedy one; or else that."""
        (rough,), uppers = self._search([most_leaves(self.settings)])
        best, least = greedy, self._losses(greedy.trees[0])
        most_error = least[1] + 1e-12 * abs(least[1])
        is_exact = all(uppers[c] is None for c in rough.feature[~rough.is_leaf])
        # The thresholds are tried where the search left them and, if it binned by itself, at the best place nearby.
        attempts = [None] if self.settings.max_bins or is_exact else [None, uppers]
        for bin_ends in attempts:
            tree = finished(rough, self.dataset, self.settings, bin_ends, self.team)
            model = recounted(replace(greedy, trees=(tree,)), self.dataset, self.team.size)
            tree = without_small_branches(model.trees[0], self.settings)
            if tree.n_nodes < model.trees[0].n_nodes:
                model = recounted(replace(greedy, trees=(tree,)), self.dataset, self.team.size)
            losses = self._losses(model.trees[0])
            if losses[0] < least[0] - 1e-12 * abs(least[0]) and losses[1] <= most_error:
                best, least = model, losses
        return best
