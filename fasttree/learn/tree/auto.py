"""The best small tree, with nothing to tune.

1. The rows are cut into folds. On each, a small booster answers for real and made-up rows (lessons.py).
2. On each fold's lessons grows a greedy tree, whose subtrees are counted on its real rows, and scored on the held-out
   ones. That gives the number of leaves, and how far to shrink the rates (rates.py).
3. Lookahead searches for the tree of that size that best follows all the boosters.
4. It is counted on the real rows, its rates are shrunk, and leaves that tell nothing apart are merged.

If a search for four leaves on the real rows does clearly better on held-out ones, as where two columns say nothing
apart, that is the tree. A table that is too large to gain by a booster is its own lesson. One that is too small to
choose by gets a greedy tree, pruned by an estimate of its errors.
"""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree.kernels.base.team import Team
from fasttree.learn.dataset import Dataset
from fasttree.learn.deriving import with_derived
from fasttree.learn.holdout import Fold, Units
from fasttree.learn.intervals import with_intervals
from fasttree.learn.settings import TreeSettings
from fasttree.learn.tree.counted_on_scan import counted_on_scan
from fasttree.learn.tree.learner import ROUNDING_TIE, CrossValidation, Pruning, compare_candidates, learn_tree
from fasttree.learn.tree.lessons import Lessons
from fasttree.learn.tree.lookahead import MAX_LEAVES, MAX_LEAVES_BY_CLASSES
from fasttree.learn.tree.pruning import WeakestLinks, held_out_losses, weakest_links
from fasttree.learn.tree.rates import CLEARLY, weight_of_a_row, with_shrunk_rates, without_idle_splits
from fasttree.learn.tree.recount import recounted
from fasttree.learn.tree.teaching import FOREST_TREES, on_real_rows
from fasttree.model.model import Model
from fasttree.model.short_thresholds import with_short_thresholds
from fasttree.model.threads import team_for

READABLE_LEAVES = 32

_FOLDS, _ENOUGH_HELD_OUT = 5, 10_000  # rows, after which no more folds are used
_FEWEST_FOLDS_IN_TIME = 3  # one stretch may be an odd season, however many rows it has
_FEWEST_ROWS = 30
_MOST_ANSWERS, _MOST_CELLS_TAUGHT = 100_000, 2**22  # rows times classes, and rows times columns
_MOST_COLUMNS_SEARCHED = 200
_FOLD_BINS = 64  # a size can be chosen by rough thresholds
_SHRINKAGES = (1, 4, 16, 64)  # in rows
_LEAST_PRICE, _MOST_PRICE = 0.001, 0.03  # of a leaf: as a share of the loss, and of all that the best tree gains
_INTERACTION_LEAVES = 4  # enough for two columns that say nothing apart
_BEYOND_CHANCE = 10  # times the loss that one row brings by chance: what the best of many trees may gain on noise
_LEAF_ROWS = 3  # nobody trusts a rule that reads "1 of 1"


class AutoTree(NamedTuple):
    model: Model
    chosen: dict[str, Any]
    cross_validation: CrossValidation | None = None


def readable_leaves(n_classes: int) -> int:
    """Return the most leaves of a tree that a person is to read. Every class has room for two."""
    return max(READABLE_LEAVES, 2 * n_classes)


def _folds(dataset: Dataset, units: Units, seed: int) -> list[Fold]:
    """Return as many folds as it takes to hold out enough rows; by time, the latest first."""
    if dataset.n_rows == 1:
        return []
    if units.count < 2:  # one group or time cannot be kept apart from another
        units = Units("row", dataset.n_rows)
    folds = units.folds(min(_FOLDS, units.count), seed)[::-1]
    n_held_out = np.cumsum([len(fold.test) for fold in folds])
    n_needed = int(np.searchsorted(n_held_out, _ENOUGH_HELD_OUT)) + 1
    return folds[: max(n_needed, _FEWEST_FOLDS_IN_TIME) if units.kind == "time" else n_needed]


def _criterion(dataset: Dataset, folds: Sequence[Fold]) -> str:
    """Return the impurity. Squared errors hardly tell a rate of 1% from one of 5%, as entropy and Poisson's do.

    Among many classes entropy is slow, and spends leaves on ruling out classes that it would never predict.
    """
    if dataset.classes:
        return "entropy" if dataset.n_classes == 2 else "gini"
    y = dataset.y[:, 0]
    is_mostly_zero = y.min() == 0 and 2 * np.count_nonzero(y) < len(y)
    return "poisson" if is_mostly_zero and all(y[fold.train].any() for fold in folds) else "squared_error"


def _effective_rows(dataset: Dataset, folds: Sequence[Fold]) -> float:
    """Return Kish's effective number of held-out rows: unequal weights tell less than their number."""
    weights = dataset.user_weights()
    rows = np.concatenate([fold.test for fold in folds])
    if weights is None:
        return len(rows)
    weights = weights[rows] / weights[rows].max()
    return float(weights.sum() ** 2 / (weights**2).sum())


@dataclass(frozen=True, eq=False)
class _FoldTree:
    """A tree of a fold's lessons or rows, counted on its real training rows."""

    model: Model
    links: WeakestLinks  # by the lessons' loss
    held_out: Dataset

    def alphas(self, sizes: NDArray[np.int64]) -> NDArray[np.float64]:
        """Return for each size the least price of a leaf that leaves no more."""
        falling = np.sort(self.links.alphas[~self.links.tree.is_leaf])[::-1]
        prices = np.append(falling, 0)[np.minimum(sizes - 1, len(falling))]
        return np.maximum(prices, np.finfo(float).tiny)  # a price of 0 would keep the splits that gain nothing

    def predictions(self, size: int, n_jobs: int) -> NDArray[np.float64]:
        tree = self.model.trees[0].pruned(self.links.alphas > self.alphas(np.array([size]))[0])
        return replace(self.model, trees=(tree,)).predictions(self.held_out.source, n_jobs)


@dataclass(frozen=True, eq=False)
class _AutoLearner:
    dataset: Dataset
    settings: TreeSettings
    costs: NDArray[np.float64] | None
    team: Team
    verbose: int
    whole_scan: Dataset | None  # if `dataset` is only a sample of it

    @property
    def _row_weight(self) -> float:
        return weight_of_a_row(self.dataset.weights)

    def _grow(self, rows: Dataset, plan: Pruning | None = None, verbose: int = 0, **changes: Any) -> Model:
        settings = replace(self.settings, **changes)
        options: dict[str, Any] = {"costs": self.costs, "n_jobs": self.team.size, "verbose": verbose}
        return learn_tree(rows, settings, plan or Pruning(), **options).model

    def _shrunk(self, model: Model, shrinkage: int) -> Model:
        return with_shrunk_rates(model, shrinkage * self._row_weight, self.settings.directions)

    def _chosen(self, method: str, shrinkage: int, wanted: int) -> dict[str, Any]:
        return {
            "method": method,
            "criterion": self.settings.criterion,
            "max_leaf_nodes": self.settings.max_leaf_nodes,
            "at_limit": wanted >= (self.settings.max_leaf_nodes or math.inf),
            "shrinkage": shrinkage if self.dataset.classes else 0,
        }

    def _with_ranges(self, model: Model, folds: list[Fold], predictions: list[NDArray[np.float64]], seed: int) -> Model:
        held_out = self.dataset.take(np.concatenate([fold.test for fold in folds]))
        return with_intervals(model, held_out, np.vstack(predictions)[:, 0], self.dataset.y, seed, self.team)

    def _pruned_by_estimate(self, rows: Dataset) -> Model:
        """Return a greedy tree, pruned as C4.5 prunes; or where that cannot be, to splits that clearly gain."""
        if rows.classes and self.settings.directions is None:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", ".*left only the root")  # that is an answer here, not a mishap
                return self._grow(rows, Pruning("error_based"))
        model = self._grow(rows)
        tree = model.trees[0]
        price = CLEARLY * tree.impurities()[0] * self._row_weight / tree.weights()[0]
        return replace(model, trees=(weakest_links(tree).at(price),))

    def _finished(self, model: Model) -> Model:
        """Return the tree with short thresholds, and with the counts of all rows if these are only a sample."""
        model = with_short_thresholds(model, self.dataset.source, as_own=True)
        return model if self.whole_scan is None else counted_on_scan(model, self.whole_scan, self.team)

    def of_few_rows(self, folds: list[Fold], seed: int) -> AutoTree:
        dataset = self.dataset
        model = self._shrunk(self._finished(self._pruned_by_estimate(dataset)), _SHRINKAGES[0])
        if folds and not dataset.classes:
            trees = [self._pruned_by_estimate(dataset.take(fold.train)) for fold in folds]
            held_out = [dataset.source.take(fold.test) for fold in folds]
            predictions = [tree.predictions(rows, 1) for tree, rows in zip(trees, held_out, strict=True)]
            model = self._with_ranges(model, folds, predictions, seed)
        return AutoTree(model, self._chosen("greedy", _SHRINKAGES[0], 0))

    def _fold_tree(self, fold: Fold, lessons: Dataset | None, **changes: Any) -> _FoldTree:
        training = self.dataset.take(fold.train)
        model = self._grow(training, **changes) if lessons is None else self._grow(lessons, max_bins=_FOLD_BINS)
        counted = recounted(model, training, self.team.size)
        return _FoldTree(counted, weakest_links(model.trees[0]), self.dataset.take(fold.test))

    def _searched_fold_tree(self, fold: Fold) -> _FoldTree:
        return self._fold_tree(fold, None, max_leaf_nodes=_INTERACTION_LEAVES, looks_ahead=True)

    def _hides_an_interaction(self, fold: Fold, tree: _FoldTree, shrinkage: int, n_leaves: int) -> bool:
        """Tell whether a search for a few leaves on the real rows clearly beats the fold's tree on held-out ones.

        Greedy trees, and so boosters, are slow to find two columns that say nothing apart.
        """
        if not self._can_search(_INTERACTION_LEAVES) or (self.settings.max_leaf_nodes or 0) < _INTERACTION_LEAVES:
            return False
        (own,) = self._held_out_losses(tree, shrinkage, np.array([n_leaves]))
        (searched,) = self._held_out_losses(self._searched_fold_tree(fold), shrinkage, np.array([_INTERACTION_LEAVES]))
        return bool(own - searched > _BEYOND_CHANCE * own / _effective_rows(self.dataset, [fold]))

    def _held_out_losses(self, tree: _FoldTree, shrinkage: int, sizes: NDArray[np.int64]) -> NDArray[np.float64]:
        """Return the mean Brier score, squared error or deviance at each of some falling sizes."""
        as_leaf = held_out_losses(self._shrunk(tree.model, shrinkage), tree.held_out, "brier", self.team.size)
        return tree.links.totals(as_leaf / tree.held_out.row_weights().sum(), tree.alphas(sizes))

    def _choose(self, trees: list[_FoldTree], n_held_out: float) -> tuple[int, CrossValidation]:
        """Return the shrinkage, and the curve at that shrinkage, whose `chosen` size has the least loss and price."""
        sizes = np.arange(max(tree.links.tree.n_leaves for tree in trees), 0, -1)
        weights = np.array([tree.held_out.row_weights().sum() for tree in trees])
        curves = []
        for shrinkage in _SHRINKAGES if self.dataset.classes else _SHRINKAGES[:1]:
            losses = np.array([self._held_out_losses(tree, shrinkage, sizes) for tree in trees])
            curves.append(compare_candidates("cv", losses, weights, np.zeros(len(sizes)), sizes))
        losses = np.array([curve.loss for curve in curves])
        least = max(losses.min(), 0)
        gain = losses[0, -1] - least
        by_chance = least / n_held_out
        if gain <= _BEYOND_CHANCE * by_chance:
            return _SHRINKAGES[0], curves[0]._replace(chosen=len(sizes) - 1)
        price = max(_LEAST_PRICE * least, CLEARLY * by_chance / max(self.dataset.n_classes - 1, 1), ROUNDING_TIE * gain)
        price = min(price, _MOST_PRICE * gain)
        best, chosen = np.unravel_index((losses + price * sizes).argmin(), losses.shape)
        return _SHRINKAGES[best], curves[best]._replace(chosen=int(chosen))

    def _can_teach(self) -> bool:
        n_rows = self.dataset.n_rows
        has_room = n_rows * self.dataset.source.n_columns <= _MOST_CELLS_TAUGHT
        has_choice = self.dataset.n_classes != 1
        return has_room and has_choice and n_rows <= _MOST_ANSWERS / max(self.dataset.n_classes, 2)

    def _can_search(self, n_leaves: int) -> bool:
        return (
            self.settings.directions is None
            and self.dataset.source.n_columns <= _MOST_COLUMNS_SEARCHED
            and n_leaves <= min(MAX_LEAVES, MAX_LEAVES_BY_CLASSES / max(self.dataset.n_classes, 1))
        )

    def _counted_tree(self, lessons: Lessons | None, n_leaves: int) -> Model:
        """Return the tree of this size that best follows the lessons, with the counts of the real rows."""
        dataset = self.dataset
        if n_leaves == 1:
            return self._grow(dataset, min_samples_split=dataset.n_rows + 1)
        rows = dataset if lessons is None else lessons.for_all_rows()
        model = self._grow(rows, verbose=self.verbose, max_leaf_nodes=n_leaves, looks_ahead=self._can_search(n_leaves))
        leaf_rows = _LEAF_ROWS if dataset.n_classes <= 2 else 1  # one of many classes may have no more
        limits = replace(self.settings, min_samples_leaf=leaf_rows)
        return on_real_rows(model, dataset, limits, self.team)

    def by_folds(self, folds: list[Fold], seed: int) -> AutoTree:
        dataset = self.dataset
        lessons = Lessons(dataset, self.settings, folds, seed, self.team) if self._can_teach() else None
        trees = [self._fold_tree(fold, lessons.for_fold(k) if lessons else None) for k, fold in enumerate(folds)]
        shrinkage, curve = self._choose(trees, _effective_rows(dataset, folds))
        n_leaves = int(curve.leaves[curve.chosen])
        if self._hides_an_interaction(folds[0], trees[0], shrinkage, n_leaves):
            lessons, n_leaves, trees = None, _INTERACTION_LEAVES, list(map(self._searched_fold_tree, folds))
            # A search may miss on all rows what it found on most.
            found = [self._counted_tree(None, n_leaves), recounted(trees[0].model, dataset, self.team.size)]
            counted = min(found, key=lambda each: each.trees[0].risks()[each.trees[0].is_leaf].sum())
        else:
            counted = self._counted_tree(lessons, n_leaves)
        counted = self._finished(counted)
        model = without_idle_splits(self._shrunk(counted, shrinkage), counted.trees[0], self._row_weight)

        if not dataset.classes:
            predictions = [tree.predictions(n_leaves, self.team.size) for tree in trees]
            model = self._with_ranges(model, folds, predictions, seed)
        if lessons:
            method = "taught"
        elif self._can_search(n_leaves):
            method = "lookahead"
        else:
            method = "greedy"
        return AutoTree(model, self._chosen(method, shrinkage, n_leaves), curve)


def learn_auto_tree(
    dataset: Dataset,
    settings: TreeSettings,
    seed: int,
    *,
    costs: NDArray[np.float64] | None = None,
    n_jobs: int | None = None,
    verbose: int = 0,
) -> AutoTree:
    """Learn a tree within the `settings`' limit on leaves, constraints and derived columns. It chooses the rest."""
    with team_for(n_jobs, dataset.n_rows * dataset.source.n_columns * FOREST_TREES) as team:
        whole_scan = dataset if dataset.is_of_scan else None
        dataset, settings = with_derived(dataset.sample_of_scan(), settings, team)
        if whole_scan is not None and whole_scan.n_rows == dataset.n_rows:
            whole_scan = None
        units = replace(Units.of(dataset), largest_first=False)
        folds = _folds(dataset, units, seed)
        most_leaves = settings.max_leaf_nodes or readable_leaves(dataset.n_classes)
        settings = replace(settings, criterion=_criterion(dataset, folds), max_leaf_nodes=most_leaves)
        learner = _AutoLearner(dataset, settings, costs, team, verbose, whole_scan)
        n_different = units.count if units.kind == "row" else dataset.n_rows
        return learner.by_folds(folds, seed) if n_different >= _FEWEST_ROWS else learner.of_few_rows(folds, seed)
