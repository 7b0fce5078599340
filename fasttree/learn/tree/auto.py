"""Choosing how to grow a readable tree, and how large, by the rows that it is to be fitted on and no others.

A greedy tree pruned by cross-validation is cheap, and tells whether the columns say anything, how noisy the target
is, and about how many leaves the rows can bear. The method follows from that. Letting the methods compete on a small
table would take several times as long, and the winner would mostly be the luckiest.
"""

import math
import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree.data.derived import with_derived_columns
from fasttree.learn.auc import area_under_roc, weights_by_score
from fasttree.learn.dataset import Dataset
from fasttree.learn.holdout import Units
from fasttree.learn.settings import TreeSettings
from fasttree.learn.tree.learner import CrossValidation, Pruning, learn_tree
from fasttree.learn.tree.lookahead import MAX_LEAVES, MAX_LEAVES_BY_CLASSES
from fasttree.learn.tree.pruning import weakest_links, with_merged_leaves
from fasttree.learn.tree.teaching import Teacher, suits_a_forest
from fasttree.model.model import Model
from fasttree.model.tree import Tree

FOLDS = 5

_MOST_ROWS_TAUGHT = 5000
_MOST_COLUMNS_SEARCHED = 200  # beyond, a teacher or a search takes too long for every fold to have one
_CLEAN, _FAINT = 0.25, 0.75  # a signal is clean below, or faint above, this share of one leaf's loss
_RARE = 0.1  # the share of all classes but the commonest
_CLEARLY = 2  # standard errors
_TAUGHT_LEAVES_PER_CLASS, _TAUGHT_LEAVES_FOR_QUANTITY = 6, 16
_MOST_TAUGHT_LEAVES_FOR_TWO = 16  # classes; more gain nothing beyond the noise
_TAUGHT_LEAF_PRICE = 3  # in mean losses of a row; a split that is drawn at random gains about 1
_TAUGHT_LEAF_ROWS = 4  # nobody trusts a rule that reads "1 of 1"
_RANKING_LEAF_PRICES = (64, 32, 20, 14, 10, 7, 5, 3)  # in bits
_RANKING_LEAF_ROWS = 50  # a rate among fewer rows is mostly chance
_SAME_AUC = 0.003
_LEAST_KEPT = 0.5  # of the fall in impurity, when leaves are merged
_LEAVES_FOR_HIDDEN_SIGNAL = 4  # enough for two columns that say nothing apart
_UNPRUNED = {"pruning": None, "pruning_metric": "auto"}


@dataclass(frozen=True, eq=False)
class AutoSettings:
    tree: TreeSettings  # of the greedy tree that the choice begins with
    max_leaves: int
    pruning: Pruning  # of that tree, with its folds or held-out rows
    teacher: Teacher
    seed: int
    costs: NDArray[np.float64] | None = None
    n_jobs: int | None = None
    verbose: int = 0


class ChosenTree(NamedTuple):
    model: Model
    method: str  # "greedy", "lookahead", "taught" or "ranking"
    parameters: dict[str, Any]  # what a decision tree needs, beyond the greedy one's parameters, to grow this again
    is_capped: bool = False  # whether cross-validation asked for about as many leaves as were allowed
    cross_validation: CrossValidation | None = None  # if the size was read from it


def _weights(dataset: Dataset) -> NDArray[np.float64]:
    """Returns the user's weights of the rows, scaled so that their squares cannot overflow."""
    weights = dataset.user_weights()
    return np.ones(dataset.n_rows) if weights is None else weights / weights.max()


def _effective_count(weights: NDArray[np.float64]) -> float:
    """Returns Kish's effective number of rows: unequal weights tell less than their number."""
    return float(weights.sum() ** 2 / (weights**2).sum())


def has_rare_class(labels: NDArray[np.integer], weights: NDArray[np.float64] | None) -> bool:
    """Tells whether all classes but the commonest are rare, even together."""
    totals = np.bincount(labels, weights)
    return bool(0 < 1 - totals.max() / totals.sum() < _RARE)


def _fall_in_impurity(tree: Tree) -> float:
    risks = tree.risks()
    return float(risks[0] - risks[tree.is_leaf].sum())


def _merged(chosen: ChosenTree) -> ChosenTree:
    """Merges leaves that decide alike, unless nearly all do: such a tree is of use only for its rates."""
    if not chosen.model.classes:
        return chosen
    merged = with_merged_leaves(chosen.model)
    before, after = chosen.model.trees[0], merged.trees[0]
    if after.n_leaves == before.n_leaves or _fall_in_impurity(after) < _LEAST_KEPT * _fall_in_impurity(before):
        return chosen
    return chosen._replace(model=merged, parameters=chosen.parameters | {"merge_leaves": True})


def _within_one_error(greedy: ChosenTree) -> ChosenTree:
    """Returns what `pruning="cv_1se"` would have left of a tree that was pruned by "cv", without the folds again."""
    found = greedy.cross_validation
    assert found is not None
    best = found.loss.argmin()
    smallest = np.flatnonzero(found.loss <= found.loss[best] + found.standard_error[best])[-1]
    found = found._replace(chosen=int(smallest))
    model = replace(greedy.model, trees=(weakest_links(greedy.model.trees[0]).at(found.alpha),))
    return greedy._replace(model=model, parameters={"pruning": "cv_1se"}, cross_validation=found)


@dataclass(frozen=True, eq=False)
class _Chooser:
    dataset: Dataset
    settings: AutoSettings

    @cached_property
    def units(self) -> Units:
        return replace(Units.of(self.dataset), largest_first=False)

    def _grow(self, rows: Dataset, ccp_alpha: float = 0.0, teacher: Teacher | None = None, **changes: Any) -> Model:
        """Returns a tree grown with `changes` to the greedy tree's settings, and pruned only by `ccp_alpha`."""
        settings, plan = self.settings, Pruning(ccp_alpha=ccp_alpha)
        tree = replace(settings.tree, **changes)
        return learn_tree(rows, tree, plan, costs=settings.costs, teacher=teacher, n_jobs=settings.n_jobs).model

    def _predictions(self, model: Model, rows: Dataset) -> NDArray[np.float64]:
        return model.predictions(with_derived_columns(model.schema, rows.source), self.settings.n_jobs)

    def _row_losses(self, model: Model, rows: Dataset) -> NDArray[np.float64]:
        predictions, y = self._predictions(model, rows), rows.y[:, 0]
        if not rows.classes:
            return (y - predictions[:, 0]) ** 2
        decisions = model.decide(predictions)
        return (y != decisions).astype(np.float64) if model.costs is None else model.costs[y, decisions]

    def greedy(self, pruning: str | None = "cv") -> ChosenTree:
        """Returns the greedy tree; by default that of least cross-validated loss."""
        settings = self.settings
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*left only the root")  # that is an answer here, not a mishap
            model, found = learn_tree(
                self.dataset,
                settings.tree,
                replace(settings.pruning, method=pruning),
                costs=settings.costs,
                n_jobs=settings.n_jobs,
                verbose=settings.verbose,
            )
        is_capped = model.trees[0].n_leaves >= 0.75 * settings.max_leaves
        return ChosenTree(model, "greedy", {"pruning": pruning}, is_capped, found)

    def lookahead_gains(self, n_leaves: int, n_errors: float) -> bool:
        """Tells whether lookahead beats a greedy tree on held-out rows, by more than so many standard errors."""
        training, held = map(self.dataset.take, self.units.set_aside(0.25, self.settings.seed))
        greedy = self._grow(training, max_leaf_nodes=n_leaves)
        searched = self._grow(training, max_leaf_nodes=n_leaves, looks_ahead=True)
        gains, weights = self._row_losses(greedy, held) - self._row_losses(searched, held), _weights(held)
        gains /= np.abs(gains).max() or 1
        mean = np.average(gains, weights=weights)
        variance = np.average((gains - mean) ** 2, weights=weights)
        return bool(mean > n_errors * math.sqrt(variance / _effective_count(weights)))

    def lookahead(self, n_leaves: int, found: CrossValidation, is_capped: bool = False) -> ChosenTree:
        """Returns lookahead's tree. It keeps the greedy tree's curve, since `plot_pruning` shows its size by that."""
        model = self._grow(self.dataset, max_leaf_nodes=n_leaves, looks_ahead=True)
        parameters = {"splitter": "lookahead", "max_leaf_nodes": n_leaves}
        pruning = {"pruning": None, "pruning_metric": self.settings.pruning.metric}
        return ChosenTree(model, "lookahead", parameters | pruning, is_capped, found)

    def taught(self, greedy: ChosenTree, loss: float) -> ChosenTree:
        """Returns a taught tree. It bears more leaves than a greedy one; those that do little for real rows are cut."""
        n_classes = self.dataset.n_classes
        least = _TAUGHT_LEAVES_PER_CLASS * n_classes if n_classes else _TAUGHT_LEAVES_FOR_QUANTITY
        most = _MOST_TAUGHT_LEAVES_FOR_TWO if n_classes == 2 else self.settings.max_leaves
        parameters: dict[str, Any] = {
            "max_leaf_nodes": min(max(least, 2 * greedy.model.trees[0].n_leaves), most),
            "ccp_alpha": _TAUGHT_LEAF_PRICE * loss / _effective_count(_weights(self.dataset)),
            "min_samples_leaf": _TAUGHT_LEAF_ROWS if n_classes <= 2 else 1,  # one of many classes may have no more
        }
        model = self._grow(self.dataset, teacher=self.settings.teacher, **parameters)
        return ChosenTree(model, "taught", _UNPRUNED | parameters | {"teacher": "forest"}, greedy.is_capped)

    def _auc_by_price(self, training: Dataset, held: Dataset, common: int, changes: dict[str, Any]) -> list[float]:
        """Returns the held-out AUC, of the commonest class against the rest, at each price of a leaf."""
        model = self._grow(training, **changes)
        links, n_rows = weakest_links(model.trees[0]), _effective_count(_weights(training))
        is_common, weights, aucs = held.y[:, 0] == common, _weights(held), []
        for bits in _RANKING_LEAF_PRICES:
            shares = self._predictions(replace(model, trees=(links.at(bits / n_rows),)), held)[:, common]
            _, rows, hits = weights_by_score(shares, is_common, weights)
            aucs.append(area_under_roc(rows, hits))
        return aucs

    def ranking(self) -> ChosenTree | None:
        """Returns the smallest tree whose cross-validated AUC is as good as the best, or None if that is chance.

        Errors and the Brier score hardly move when a rate of 1% is told from one of 5%. Entropy and AUC do.
        """
        dataset, labels, weights = self.dataset, self.dataset.y[:, 0], _weights(self.dataset)
        common = int(np.bincount(labels, weights).argmax())
        leaf_rows = max(min(_RANKING_LEAF_ROWS, dataset.n_rows // 25), 1)
        changes: dict[str, Any] = {"criterion": "entropy", "min_samples_leaf": leaf_rows}
        aucs = []
        for fold in self.units.folds(FOLDS, self.settings.seed):
            if all(0 < np.count_nonzero(labels[side] == common) < len(side) for side in fold):
                aucs.append(self._auc_by_price(dataset.take(fold.train), dataset.take(fold.test), common, changes))
        if not aucs:
            return None
        auc, n_rare = np.mean(aucs, axis=0), _effective_count(weights[labels != common])
        if auc.max() < 0.5 + _CLEARLY / math.sqrt(12 * n_rare):  # Mann and Whitney's variance, among many other rows
            return None
        shortfalls = np.array(aucs)[:, [auc.argmax()]] - aucs
        standard_error = shortfalls.std(axis=0) / math.sqrt(max(len(aucs) - 1, 1))
        is_as_good = auc >= auc.max() - np.maximum(standard_error, _SAME_AUC)
        changes["ccp_alpha"] = _RANKING_LEAF_PRICES[int(is_as_good.argmax())] / _effective_count(weights)
        return ChosenTree(self._grow(dataset, **changes), "ranking", _UNPRUNED | changes)

    def for_rare_class(self) -> ChosenTree:
        """Returns the greedy tree if it finds the rare classes, or else one that at least ranks the rows."""
        greedy = self.greedy()
        assert greedy.cross_validation is not None
        losses = greedy.cross_validation.loss
        if losses.min() <= _FAINT * losses[-1]:
            return greedy
        return self.ranking() or _within_one_error(greedy)._replace(is_capped=False)

    def by_noise_and_size(self) -> ChosenTree:
        """Returns a searched tree for a clean or a large table, a taught one for a small noisy table, or the greedy."""
        dataset, greedy = self.dataset, self.greedy()
        found, n_leaves = greedy.cross_validation, greedy.model.trees[0].n_leaves
        assert found is not None
        best = found.loss.argmin()
        loss, loss_of_root = found.loss[best], found.loss[-1]
        can_search = (
            dataset.source.n_columns <= _MOST_COLUMNS_SEARCHED
            and n_leaves <= MAX_LEAVES
            and n_leaves * dataset.n_classes <= MAX_LEAVES_BY_CLASSES
        )
        is_clean = loss < _CLEAN * loss_of_root
        if can_search and is_clean and loss > 0 and n_leaves > 2:  # little noise for a search to fit
            return self.lookahead(n_leaves, found, greedy.is_capped)
        is_small = dataset.n_rows <= _MOST_ROWS_TAUGHT
        has_signal = loss_of_root - loss > _CLEARLY * found.standard_error[best]
        # A teacher knows nothing of costs, and would pass on what holds only within a group or a stretch of time.
        can_teach = (
            dataset.groups is None
            and dataset.times is None
            and self.settings.costs is None
            and suits_a_forest(dataset.n_rows, dataset.n_classes)
        )
        if can_search and can_teach and is_small and has_signal and not is_clean:
            return self.taught(greedy, loss)

        if self.settings.pruning.method == "cv_1se":
            greedy = _within_one_error(greedy)
        n_leaves = greedy.model.trees[0].n_leaves
        if can_search and not has_signal:
            if self.lookahead_gains(_LEAVES_FOR_HIDDEN_SIGNAL, 2 * _CLEARLY):
                return self.lookahead(_LEAVES_FOR_HIDDEN_SIGNAL, found)
        elif can_search and not is_small and n_leaves > 2:
            # A tree that is too small for its table gains on new rows what it gains in training.
            if greedy.is_capped:
                return self.lookahead(int(found.leaves[best]), found, is_capped=True)
            if self.lookahead_gains(n_leaves, 0):
                return self.lookahead(n_leaves, found)
        return greedy


def learn_auto_tree(dataset: Dataset, settings: AutoSettings) -> ChosenTree:
    """Chooses a method and a size for these rows, and grows the tree.

    If the pruning is not by cross-validation, or there are too few rows to choose by, the tree is the greedy one.
    """
    chooser = _Chooser(dataset, settings)
    is_rare = bool(dataset.classes) and has_rare_class(dataset.y[:, 0], _weights(dataset))
    if not settings.pruning.folds or chooser.units.count < FOLDS:
        chosen = chooser.greedy(settings.pruning.method)._replace(is_capped=False)
    elif is_rare:
        chosen = chooser.for_rare_class()
    else:
        chosen = chooser.by_noise_and_size()
    return chosen if is_rare else _merged(chosen)  # the rates of a rare class are what its tree is for
