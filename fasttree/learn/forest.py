"""Learning a forest: many trees from one prepared table, each fixed by its own seed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree.data.targets import balancing_factors, row_factors
from fasttree.kernels.base.team import Team
from fasttree.kernels.grow import bootstrap
from fasttree.learn.dataset import Dataset
from fasttree.learn.deriving import with_derived
from fasttree.learn.progress import progress_bar
from fasttree.learn.settings import TreeSettings
from fasttree.learn.tree.grow import Prepared, Sample, prepare
from fasttree.learn.tree.pruning import weakest_links
from fasttree.model.model import Model
from fasttree.model.tree import Tree


@dataclass(frozen=True, eq=False)
class Bagging:
    """How each tree's rows are drawn."""

    n_rows: int
    n_draws: int | None  # None: every tree takes every row
    weights: NDArray[np.float64] | None = None  # set the chances of a draw
    kept: NDArray[np.intp] | None = None  # the user's numbers for the rows, if some had no weight

    @cached_property
    def _running_weights(self) -> NDArray[np.float64] | None:
        return None if self.weights is None else np.cumsum(self.weights)

    def fields(self) -> dict[str, Any]:
        return {"n_rows": self.n_rows, "n_draws": self.n_draws, "weights": self.weights, "kept": self.kept}

    def draw(self, seed: int) -> NDArray[np.uint32]:
        if self.n_draws is None:
            return np.arange(self.n_rows, dtype=np.uint32)
        return bootstrap.draw_rows(seed, self.n_rows, self.n_draws, self._running_weights)

    def user_rows(self, seed: int) -> NDArray[np.int32]:
        rows = self.draw(seed)
        return (rows if self.kept is None else self.kept[rows]).astype(np.int32)


@dataclass(frozen=True, eq=False)
class ForestLearner:
    """Grows the tree of any seed, on a table that is prepared once."""

    dataset: Dataset
    prepared: Prepared
    bagging: Bagging
    balance_each: bool = False  # class_weight="balanced_subsample"
    ccp_alpha: float = 0.0

    def _sample(self, seed: int) -> Sample:
        if self.bagging.n_draws is None:
            return self.prepared.all_rows(self.dataset.weights)
        counts, packed_rows = bootstrap.count_draws(self.bagging.draw(seed), self.prepared.target.packed_by_row)
        if self.balance_each:
            factors = row_factors(balancing_factors(self.dataset.y, counts), self.dataset.y)
            return Sample(packed_rows, counts * factors, whole=False, count_classes=True)
        return Sample(packed_rows, counts, whole=True, count_classes=False)

    def _grow_tree(self, seed: int, team: Team) -> Tree:
        tree = self.prepared.grow(self._sample(seed), seed, team)
        return weakest_links(tree).at(self.ccp_alpha) if self.ccp_alpha > 0 else tree

    def grow(self, seeds: Sequence[int], team: Team, verbose: int) -> list[Tree]:
        if 2 * len(seeds) <= team.size and not verbose:  # too few trees to give each thread its own
            return [self._grow_tree(seed, team) for seed in seeds]
        with progress_bar(team, verbose, len(seeds), "tree"):
            return team.map(lambda t, solo: self._grow_tree(seeds[t], solo), len(seeds))


def learn_forest(
    dataset: Dataset,
    settings: TreeSettings,
    bagging: Bagging,
    seeds: Sequence[int],
    team: Team,
    *,
    balance_each: bool = False,
    ccp_alpha: float = 0.0,
    costs: NDArray[np.float64] | None = None,
    earlier: Model | None = None,
    verbose: int = 0,
) -> tuple[Model, ForestLearner]:
    """Return a forest with a tree for each seed, and the learner, from which out-of-bag scores grow more.

    The trees of an `earlier` forest are kept, and stand for the first seeds.
    """
    trees = () if earlier is None else earlier.trees
    earlier_schema = None if earlier is None else earlier.schema
    dataset, settings = with_derived(dataset, settings, team, earlier_schema)
    prepared = prepare(dataset, settings, team, one_tree=False)
    learner = ForestLearner(dataset, prepared, bagging, balance_each, ccp_alpha)
    new_trees = learner.grow(seeds[len(trees) :], team, verbose)
    return Model(prepared.schema.including(earlier_schema), (*trees, *new_trees), dataset.classes, costs), learner


def out_of_bag(
    model: Model, dataset: Dataset, bagging: Bagging, seeds: Sequence[int], team: Team
) -> NDArray[np.float64]:
    """Return each row's mean prediction by the trees that did not draw it; NaN if all did."""
    totals = np.zeros((dataset.n_rows, model.trees[0].value.shape[1]))
    votes = np.zeros(dataset.n_rows)
    for tree, seed in zip(model.trees, seeds, strict=True):
        left_out = np.ones(dataset.n_rows, dtype=bool)
        left_out[bagging.draw(seed)] = False
        rows = np.flatnonzero(left_out)
        alone = replace(model, trees=(tree,))
        totals[rows] += alone.predictor.scores(dataset.source.take(rows), team)
        votes[rows] += 1
    return np.divide(totals, votes[:, None], out=np.full(totals.shape, np.nan), where=votes[:, None] > 0)
