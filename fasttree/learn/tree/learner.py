"""Learning one tree: grow, then prune."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree.data.alerts import warn
from fasttree.data.derived import with_derived_columns
from fasttree.data.messages import Message
from fasttree.kernels.base.team import Team
from fasttree.learn.dataset import Dataset
from fasttree.learn.deriving import with_derived
from fasttree.learn.holdout import Fold
from fasttree.learn.progress import progress_bar
from fasttree.learn.settings import TreeSettings
from fasttree.learn.storage import serves_any_rows
from fasttree.learn.tree import c45, pruning
from fasttree.learn.tree.grow import Prepared, Sample, prepare
from fasttree.learn.tree.lookahead import Lookahead, check_lookahead, guarded_against_noise, most_leaves
from fasttree.learn.tree.teaching import FOREST_TREES, Teacher, on_real_rows
from fasttree.model.model import Model
from fasttree.model.threads import team_for
from fasttree.model.tree import Tree

ROUNDING_TIE = 1e-12


@dataclass(frozen=True, eq=False)
class Pruning:
    """How to prune, with the held-out rows or the folds that the method needs."""

    method: str | None = None
    metric: str = "error"
    confidence: float = 0.25
    subtree_raising: bool = True
    ccp_alpha: float = 0.0
    held_out: Dataset | None = None
    folds: Sequence[Fold] = ()


class CrossValidation(NamedTuple):
    """What cross-validation found for each candidate tree, from the largest to the smallest."""

    alphas: NDArray[np.float64]
    leaves: NDArray[np.int64]
    loss: NDArray[np.float64]
    standard_error: NDArray[np.float64]
    chosen: int

    @property
    def alpha(self) -> float:
        return float(self.alphas[self.chosen])

    def as_table(self) -> dict[str, Any]:
        return {"alpha": self.alphas, "leaves": self.leaves, "loss": self.loss, "standard_error": self.standard_error}


class LearnedTree(NamedTuple):
    model: Model
    cross_validation: CrossValidation | None = None


def learn_tree(
    dataset: Dataset,
    settings: TreeSettings,
    plan: Pruning,
    *,
    seed: int = 0,
    costs: NDArray[np.float64] | None = None,
    teacher: Teacher | None = None,
    n_jobs: int | None = None,
    verbose: int = 0,
) -> LearnedTree:
    """Grow one tree on the dataset, and prune it as the plan says."""
    work = dataset.n_rows * len(dataset.schema.columns)
    if teacher is not None or settings.looks_ahead:
        work *= FOREST_TREES  # a search costs about as much as a teacher's forest
    with team_for(n_jobs, work) as team:
        return _TreeLearner(settings, seed, team, costs, verbose, teacher).learn(dataset, plan)


def compare_candidates(
    method: str | None,
    losses: NDArray[np.float64],
    fold_weights: NDArray[np.float64],
    alphas: NDArray[np.float64],
    leaves: NDArray[np.int64],
) -> CrossValidation:
    """Choose the smallest tree that is as good as the best. `losses` is (folds, trees), the largest tree first."""
    loss = np.average(losses, axis=0, weights=fold_weights)
    unit = np.abs(loss).max() or 1.0  # squares of very large losses would overflow
    spread = (losses / unit).std(axis=0, ddof=1) * unit if len(losses) > 1 else np.zeros(len(alphas))
    standard_error = spread / np.sqrt(len(losses))
    best = np.flatnonzero(loss <= loss.min() + ROUNDING_TIE * unit)[-1]
    if method == "cv_1se":
        best = np.flatnonzero(loss <= loss[best] + standard_error[best] + ROUNDING_TIE * unit)[-1]
    return CrossValidation(alphas, leaves, loss, standard_error, int(best))


@dataclass(frozen=True, eq=False)
class _TreeLearner:
    settings: TreeSettings
    seed: int
    team: Team
    costs: NDArray[np.float64] | None = None
    verbose: int = 0
    teacher: Teacher | None = None

    def grow(self, dataset: Dataset) -> Model:
        """Return the unpruned tree. All that looks at the target is here, so a fold repeats it on its own rows."""
        dataset, settings = with_derived(dataset, self.settings, self.team)
        if self.teacher is None:
            return self._grow(dataset, settings)
        taught = self._grow(*self.teacher.lessons(dataset, settings, self.team))
        return on_real_rows(taught, dataset, settings, self.team)

    def _grow(self, dataset: Dataset, settings: TreeSettings) -> Model:
        if settings.looks_ahead:
            quiet = replace(self, verbose=0)
            greedy = quiet._grow(dataset, replace(settings, looks_ahead=False))
            settings = guarded_against_noise(settings, greedy.trees[0])
            if greedy.trees[0].rows.min() < settings.min_samples_leaf:
                greedy = quiet._grow(dataset, replace(settings, looks_ahead=False))
            return Lookahead(dataset, settings, self.costs, self.team, self.verbose).improve(greedy)
        table = c45.Rescaled.of(dataset, settings, self.team, one_tree=True)
        model = self._grow_from(dataset, table.prepared, table.prepared.all_rows(dataset.weights, reusable=False))
        return replace(model, trees=(table.in_own_units(model.trees[0]),))

    def _grow_from(self, dataset: Dataset, prepared: Prepared, sample: Sample) -> Model:
        with progress_bar(self.team, self.verbose, len(sample.packed_rows), "row"):
            tree = prepared.grow(sample, self.seed, self.team)
        # Fractional weights leave rounding errors that would decide between tied classes.
        is_rounded = tree.value.dtype.kind == "f" or self.settings.learner == "id3"
        tie = ROUNDING_TIE if is_rounded else 0
        if self.settings.learner == "c45":
            tree, tie = c45.collapse(tree), c45.CLASS_TIE
        return Model(prepared.schema, (tree,), dataset.classes, self.costs, tie)

    def learn(self, dataset: Dataset, plan: Pruning) -> LearnedTree:
        if self.settings.learner == "c45" or plan.method == "error_based":
            least_leaf = self.settings.min_samples_leaf if self.settings.learner == "c45" else 2
            dataset = c45.with_weights_as_counts(dataset, max(2 * least_leaf, 2))
        if self.settings.looks_ahead:
            check_lookahead(dataset, self.settings)
            if plan.folds:
                return self._choose_size(dataset, plan)
        shared = None  # one prepared table for the whole tree and every fold
        if plan.folds and self.teacher is None and serves_any_rows(dataset, self.settings):
            shared = prepare(dataset, self.settings, self.team, one_tree=True)
        model = self._grow_from(dataset, shared, shared.all_rows(dataset.weights)) if shared else self.grow(dataset)
        if plan.folds:
            tree, found = self._cross_validate(model.trees[0], dataset, plan, shared)
        else:
            tree, found = self._prune(model, dataset, plan), None
        if tree.n_nodes == 1 < model.trees[0].n_nodes:
            by_error = plan.metric == "error" and plan.method != "error_based"
            message = Message(
                "`pruning={method}` left only the root, so every row gets the same prediction.", method=plan.method
            )
            if by_error:
                message = Message(
                    "{said} Error rate does that when one class is common; try `pruning_metric='brier'`.", said=message
                )
            warn(message)
        if plan.ccp_alpha > 0:
            tree = pruning.weakest_links(tree).at(plan.ccp_alpha)
        return LearnedTree(replace(model, trees=(tree,)), found)

    def _prune(self, model: Model, dataset: Dataset, plan: Pruning) -> Tree:
        tree = model.trees[0]
        if plan.method == "error_based":
            dataset = replace(dataset, source=with_derived_columns(model.schema, dataset.source))
            return pruning.error_pruned(tree, dataset, plan.confidence, plan.subtree_raising, self.team)
        if plan.held_out is not None:
            losses = pruning.held_out_losses(model, plan.held_out, plan.metric, self.team.size)
            if plan.method == "pre":
                return pruning.pre_pruned(tree, losses)
            return pruning.reduced_error_pruned(tree, losses)
        return tree

    def _grow_fold(self, dataset: Dataset, rows: NDArray[np.intp], shared: Prepared | None) -> Model:
        are_sorted = np.all(rows[:-1] < rows[1:])  # the user's own splits need not be
        if shared and are_sorted:
            return self._grow_from(dataset, shared, shared.some_rows(rows, dataset.weights))
        return self.grow(dataset.take(rows))

    def _cross_validate(
        self, tree: Tree, dataset: Dataset, plan: Pruning, shared: Prepared | None
    ) -> tuple[Tree, CrossValidation]:
        links = pruning.weakest_links(tree)
        # Each tree of the path is tried at the geometric middle of the alphas that give it.
        steps = np.unique(links.path.alphas)
        alphas = np.append(np.sqrt(steps[:-1]) * np.sqrt(steps[1:]), 2 * steps[-1])
        losses = np.empty((len(plan.folds), len(alphas)))
        weights = np.empty(len(plan.folds))
        for f, (train, test) in enumerate(plan.folds):
            model, held_out = self._grow_fold(dataset, train, shared), dataset.take(test)
            as_leaf = pruning.held_out_losses(model, held_out, plan.metric, self.team.size)
            weights[f] = held_out.row_weights().sum()
            losses[f] = pruning.weakest_links(model.trees[0]).totals(as_leaf / weights[f], alphas)
        leaves = np.rint(links.totals(np.ones(tree.n_nodes), alphas)).astype(np.int64)
        found = compare_candidates(plan.method, losses, weights, alphas, leaves)
        return links.at(found.alpha), found

    def _lookahead_trees(self, dataset: Dataset, sizes: list[int]) -> list[Model]:
        """Return a tree of each of these rising sizes, from one search."""
        dataset, settings = with_derived(dataset, self.settings, self.team)
        lessons = (dataset, settings) if self.teacher is None else self.teacher.lessons(dataset, settings, self.team)
        trees = Lookahead(*lessons, self.costs, self.team, self.verbose).of_each_size(sizes)
        models = [Model(dataset.schema, (tree,), dataset.classes, self.costs) for tree in trees]
        if self.teacher is None:
            return models
        return [on_real_rows(model, dataset, settings, self.team) for model in models]

    def _choose_size(self, dataset: Dataset, plan: Pruning) -> LearnedTree:
        """Cross-validates lookahead's sizes one by one, since its trees are not nested, and searches for the best."""
        shares = 0.5 ** (np.arange(33) / 4)  # four sizes to each halving
        sizes = np.unique(np.rint(most_leaves(self.settings) * shares).clip(1).astype(np.int64))
        losses, weights = np.empty((len(plan.folds), len(sizes))), np.empty(len(plan.folds))
        for f, (train, test) in enumerate(plan.folds):
            held_out = dataset.take(test)
            weights[f] = held_out.row_weights().sum()
            largest_first = reversed(self._lookahead_trees(dataset.take(train), sizes.tolist()))
            for k, model in enumerate(largest_first):
                as_leaf = pruning.held_out_losses(model, held_out, plan.metric, self.team.size)
                losses[f, k] = as_leaf[model.trees[0].is_leaf].sum() / weights[f]
        found = compare_candidates(plan.method, losses, weights, np.zeros(len(sizes)), sizes[::-1].copy())
        size = int(found.leaves[found.chosen])
        model = replace(self, settings=replace(self.settings, max_leaf_nodes=max(size, 2))).grow(dataset)
        if size == 1:
            tree = model.trees[0]
            model = replace(model, trees=(tree.pruned(np.zeros(tree.n_nodes, dtype=bool)),))
        return LearnedTree(model, found)
