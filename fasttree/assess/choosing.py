"""Choosing how to grow a readable tree, and how large, by the rows that it is to be fitted on and no others.

A greedy tree pruned by cross-validation is cheap, and tells whether the columns say anything, how noisy the target
is, and about how many leaves the rows can bear. The method follows from that. Letting the methods compete on a small
table would take several times as long, and the winner would mostly be the luckiest.
"""

import math
import warnings
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree.assess.folds import FOLDS
from fasttree.assess.metrics import LOSSES, Scorer
from fasttree.assess.ranking import Ranking
from fasttree.assess.refitting import fit_copy
from fasttree.assess.scored_rows import Rows
from fasttree.estimators.parameters import BY_CROSS_VALIDATION
from fasttree.learn.tree.lookahead import MAX_LEAVES, MAX_LEAVES_BY_CLASSES
from fasttree.learn.tree.pruning import weakest_links, with_merged_leaves
from fasttree.learn.tree.teaching import suits_a_forest
from fasttree.model.tree import Tree

_MOST_ROWS_TAUGHT = 5000
_MOST_COLUMNS_SEARCHED = 200  # beyond, a teacher or a search takes too long for every fold to have one
_CLEAN, _FAINT = 0.25, 0.75  # the cross-validated loss over that of one leaf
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


class Choice(NamedTuple):
    estimator: Any  # fitted
    method: str  # "greedy", "lookahead", "taught" or "ranking"
    is_capped: bool = False  # whether cross-validation asked for about as many leaves as were allowed


def _weights(rows: Rows) -> NDArray[np.float64]:
    return np.ones(len(rows)) if rows.weights is None else rows.weights / rows.weights.max()


def _effective_count(weights: NDArray[np.float64]) -> float:
    """Kish's: unequal weights tell less than their number."""
    return float(weights.sum() ** 2 / (weights**2).sum())


def has_rare_class(rows: Rows) -> bool:
    if rows.labels is None:
        return False
    totals = np.bincount(rows.y, _weights(rows))
    return bool(0 < 1 - totals.max() / totals.sum() < _RARE)


def _cut_to(estimator: Any, tree: Tree, **facts: Any) -> Any:
    fitted = estimator.fitted_model().with_attributes(**facts)
    return estimator.set_fitted_model(replace(fitted, model=replace(fitted.model, trees=(tree,))))


def _within_one_error(greedy: Any) -> Any:
    """What `pruning="cv_1se"` would have left of a tree that was pruned by "cv", without the folds again."""
    found = greedy.cv_results_
    best = found["loss"].argmin()
    alpha = float(found["alpha"][found["loss"] <= found["loss"][best] + found["standard_error"][best]].max())
    tree = weakest_links(greedy.fitted_model().model.trees[0]).at(alpha)
    return _cut_to(greedy.set_params(pruning="cv_1se"), tree, ccp_alpha_=alpha)


def _fall_in_impurity(tree: Tree) -> float:
    risks = tree.risks()
    return float(risks[0] - risks[tree.is_leaf].sum())


def _merged(estimator: Any) -> Any:
    """A tree whose leaves nearly all decide alike is of use for its rates, which merging would pool."""
    model = estimator.fitted_model().model
    if not model.classes or (tree := with_merged_leaves(model).trees[0]).n_leaves == model.trees[0].n_leaves:
        return estimator
    if _fall_in_impurity(tree) < _LEAST_KEPT * _fall_in_impurity(model.trees[0]):
        return estimator
    return _cut_to(estimator.set_params(merge_leaves=True), tree)


def _row_losses(estimator: Any, rows: Rows) -> NDArray[np.float64]:
    scorer = Scorer.of_model(estimator.fitted_model().model, rows)
    name, by_row = next(iter(scorer.by_row(scorer.predict(estimator, rows)).items()))
    return by_row if name in LOSSES else 1.0 - by_row


class _Chooser(NamedTuple):
    model: Any
    rows: Rows
    seed: int

    def fit(self, rows: Rows, **changes: Any) -> Any:
        """Quietly, and unpruned: the first fit has said all that there is to say of these rows."""
        changes = {"pruning": None, "pruning_metric": "auto"} | changes
        with warnings.catch_warnings(action="ignore"):
            return fit_copy(self.model, rows, **changes)

    def lookahead_gains(self, n_leaves: int, n_errors: float) -> bool:
        """Whether it beats a greedy tree on held-out rows, by more than so many standard errors."""
        training, held = map(self.rows.take, self.rows.units.set_aside(0.25, self.seed))
        losses = _row_losses(self.fit(training, max_leaf_nodes=n_leaves), held)
        gains = losses - _row_losses(self.fit(training, max_leaf_nodes=n_leaves, splitter="lookahead"), held)
        gains, weights = gains / (np.abs(gains).max() or 1), _weights(held)
        mean = np.average(gains, weights=weights)
        variance = np.average((gains - mean) ** 2, weights=weights)
        return bool(mean > n_errors * math.sqrt(variance / _effective_count(weights)))

    def lookahead(self, n_leaves: int) -> Any:
        return self.fit(self.rows, max_leaf_nodes=n_leaves, splitter="lookahead")

    def taught(self, greedy_leaves: int, loss: float) -> Any:
        """A taught tree bears more leaves than a greedy one. Those that do little for the real rows are cut."""
        least = _TAUGHT_LEAVES_PER_CLASS * len(self.rows.classes) or _TAUGHT_LEAVES_FOR_QUANTITY
        most = _MOST_TAUGHT_LEAVES_FOR_TWO if len(self.rows.classes) == 2 else self.model.max_leaf_nodes
        n_leaves = min(max(least, 2 * greedy_leaves), most)
        price = _TAUGHT_LEAF_PRICE * loss / _effective_count(_weights(self.rows))
        n_rows = _TAUGHT_LEAF_ROWS if len(self.rows.classes) <= 2 else 1  # one of many classes may have no more
        return self.fit(self.rows, teacher="forest", max_leaf_nodes=n_leaves, ccp_alpha=price, min_samples_leaf=n_rows)

    def ranking(self) -> Any:
        """The smallest tree whose cross-validated AUC is as good as the best, or None if that is chance.

        Errors and the Brier score hardly move when a rate of 1% is told from one of 5%. Entropy and AUC do.
        """
        rows, aucs = self.rows, []
        common = np.bincount(rows.y, _weights(rows)).argmax()
        settings = {"criterion": "entropy", "min_samples_leaf": max(min(_RANKING_LEAF_ROWS, len(rows) // 25), 1)}
        for fold in rows.units.folds(FOLDS, self.seed):
            training, held = map(rows.take, fold)
            if any(np.all(part.y == common) or np.all(part.y != common) for part in (training, held)):
                continue
            model = self.fit(training, **settings).fitted_model().model
            source, links = model.encode(held.table), weakest_links(model.trees[0])
            column = model.class_levels().index(rows.classes[common])
            n_rows = _effective_count(_weights(training))
            pruned = (replace(model, trees=(links.at(bits / n_rows),)) for bits in _RANKING_LEAF_PRICES)
            shares = (each.predictions(source, self.model.n_jobs)[:, column] for each in pruned)
            aucs.append([Ranking.of(share, held.y == common, _weights(held)).auc() for share in shares])
        if not aucs:
            return None
        auc, n_rare = np.mean(aucs, axis=0), _effective_count(_weights(rows)[rows.y != common])
        if auc.max() < 0.5 + _CLEARLY / math.sqrt(12 * n_rare):  # Mann and Whitney's variance, among many other rows
            return None
        shortfalls = np.array(aucs)[:, [auc.argmax()]] - aucs
        standard_error = shortfalls.std(axis=0) / math.sqrt(max(len(aucs) - 1, 1))
        bits = _RANKING_LEAF_PRICES[int(np.argmax(auc >= auc.max() - np.maximum(standard_error, _SAME_AUC)))]
        return self.fit(rows, ccp_alpha=bits / _effective_count(_weights(rows)), **settings)


def _choose(model: Any, rows: Rows, seed: int, greedy: Any) -> Choice:
    chooser, found, n_leaves = _Chooser(model, rows, seed), greedy.cv_results_, greedy.get_n_leaves()
    loss, loss_of_root = found["loss"].min(), found["loss"][-1]
    is_capped = n_leaves >= 0.75 * model.max_leaf_nodes
    if has_rare_class(rows):
        if loss <= _FAINT * loss_of_root:
            return Choice(greedy, "greedy", is_capped)
        ranking = chooser.ranking()
        return Choice(_within_one_error(greedy), "greedy") if ranking is None else Choice(ranking, "ranking")

    can_search = rows.table.n_columns <= _MOST_COLUMNS_SEARCHED and n_leaves <= MAX_LEAVES
    can_search &= n_leaves * len(rows.classes) <= MAX_LEAVES_BY_CLASSES
    if can_search and 0 < loss < _CLEAN * loss_of_root and n_leaves > 2:  # little noise for a search to fit
        return Choice(chooser.lookahead(n_leaves), "lookahead", is_capped)
    is_small = len(rows) <= _MOST_ROWS_TAUGHT
    has_signal = loss_of_root - loss > _CLEARLY * found["standard_error"][found["loss"].argmin()]
    # A teacher knows nothing of costs, and would pass on what holds only within a group or a stretch of time.
    can_teach = can_search and rows.by == "chance" and getattr(model, "costs", None) is None
    can_teach &= suits_a_forest(len(rows), len(rows.classes))
    if can_teach and is_small and has_signal and loss >= _CLEAN * loss_of_root:
        return Choice(chooser.taught(n_leaves, loss), "taught", is_capped)

    greedy = _within_one_error(greedy) if model.pruning == "cv_1se" else greedy
    n_leaves = greedy.get_n_leaves()
    if can_search and not has_signal:
        if chooser.lookahead_gains(_LEAVES_FOR_HIDDEN_SIGNAL, 2 * _CLEARLY):
            return Choice(chooser.lookahead(_LEAVES_FOR_HIDDEN_SIGNAL), "lookahead")
    elif can_search and not is_small and n_leaves > 2:
        # A tree that is too small for its table gains on new rows what it gains in training.
        if is_capped:
            return Choice(chooser.lookahead(int(found["leaves"][found["loss"].argmin()])), "lookahead", True)
        if chooser.lookahead_gains(n_leaves, 0):
            return Choice(chooser.lookahead(n_leaves), "lookahead")
    return Choice(greedy, "greedy", is_capped)


def choose_tree(model: Any, rows: Rows, seed: int, verbose: int = 0) -> Choice:
    """`model` is a greedy CART tree with the most leaves allowed, and the pruning to fall back on."""
    if model.pruning not in BY_CROSS_VALIDATION or rows.units.count < FOLDS:
        choice = Choice(fit_copy(model, rows, verbose=verbose), "greedy")
    else:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "pruning=.* left only the root")  # that is an answer here, not a mishap
            greedy = fit_copy(model, rows, pruning="cv", verbose=verbose)
        choice = _choose(model, rows, seed, greedy)
        if choice.method == "lookahead":  # `plot_pruning` draws the curve that its size was read from
            searched = choice.estimator.set_params(pruning_metric=greedy._metric())
            _cut_to(searched, searched.fitted_model().model.trees[0], cv_results_=greedy.cv_results_)
    return choice if has_rare_class(rows) else choice._replace(estimator=_merged(choice.estimator))
