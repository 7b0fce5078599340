"""Learning one tree: grow, then prune."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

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
from fasttree.learn.tree.lookahead import Lookahead, check_lookahead, most_leaves
from fasttree.learn.tree.teaching import Teacher, on_real_rows
from fasttree.model.model import Model
from fasttree.model.tree import Tree

ROUNDING_TIE = 1e-12


@dataclass(frozen=True, eq=False)
class Pruning:
    method: str | None = None
    metric: str = "error"
    confidence: float = 0.25
    subtree_raising: bool = True
    ccp_alpha: float = 0.0
    held_out: Dataset | None = None
    folds: Sequence[Fold] = ()


@dataclass(frozen=True, eq=False)
class Learner:
    settings: TreeSettings
    seed: int
    team: Team
    costs: NDArray[np.float64] | None = None
    verbose: int = 0
    teacher: Teacher | None = None
    results: dict[str, Any] = field(default_factory=dict)  # what pruning by cross-validation found

    def grow(self, dataset: Dataset) -> Model:
        """All that looks at the target happens here, so a fold does it again on its own rows."""
        dataset, settings = with_derived(dataset, self.settings, self.team)
        if self.teacher is None:
            return self._grow(dataset, settings)
        taught = self._grow(*self.teacher.lessons(dataset, settings, self.team))
        return on_real_rows(taught, dataset, settings, self.team)

    def _grow(self, dataset: Dataset, settings: TreeSettings) -> Model:
        if settings.looks_ahead:
            greedy = replace(self, verbose=0)._grow(dataset, replace(settings, looks_ahead=False))
            return Lookahead(dataset, settings, self.costs, self.team, self.verbose).improve(greedy)
        table = c45.Rescaled.of(dataset, settings, self.team, one_tree=True)
        model = self._grow_from(dataset, table.prepared, table.prepared.all_rows(dataset.weights, reusable=False))
        return replace(model, trees=(table.in_own_units(model.trees[0]),))

    def _grow_from(self, dataset: Dataset, prepared: Prepared, sample: Sample) -> Model:
        is_c45 = self.settings.learner == "c45"
        with progress_bar(self.team, self.verbose, len(sample.tags), "row"):
            tree = prepared.grow(sample, self.seed, self.team)
        # Fractional weights leave rounding errors that would decide between tied classes.
        rounded = tree.value.dtype.kind == "f" or self.settings.learner == "id3"
        tie = c45.CLASS_TIE if is_c45 else ROUNDING_TIE if rounded else 0
        return Model(prepared.schema, (c45.collapse(tree) if is_c45 else tree,), dataset.classes, self.costs, tie)

    def learn(self, dataset: Dataset, plan: Pruning) -> Model:
        if self.settings.learner == "c45" or plan.method == "error_based":
            least_leaf = self.settings.min_samples_leaf if self.settings.learner == "c45" else 2
            dataset = c45.with_weights_as_counts(dataset, max(2 * least_leaf, 2))
        if self.settings.looks_ahead:
            check_lookahead(dataset, self.settings)
            if plan.folds:
                return self._choose_size(dataset, plan)
        shared = None
        if plan.folds and self.teacher is None and serves_any_rows(dataset, self.settings):
            shared = prepare(dataset, self.settings, self.team, one_tree=True)
        model = self._grow_from(dataset, shared, shared.all_rows(dataset.weights)) if shared else self.grow(dataset)
        tree = self._prune(model, dataset, plan, shared)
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
        return replace(model, trees=(tree,))

    def _prune(self, model: Model, dataset: Dataset, plan: Pruning, shared: Prepared | None) -> Tree:
        tree = model.trees[0]
        if plan.method == "error_based":
            dataset = replace(dataset, source=with_derived_columns(model.schema, dataset.source))
            return pruning.error_pruned(tree, dataset, plan.confidence, plan.subtree_raising, self.team)
        if plan.held_out is not None:
            losses = pruning.held_out_losses(model, plan.held_out, plan.metric, self.team.size)
            return (pruning.pre_pruned if plan.method == "pre" else pruning.reduced_error_pruned)(tree, losses)
        return tree if plan.method is None else self._cross_validate(tree, dataset, plan, shared)

    def _grow_fold(self, dataset: Dataset, rows: NDArray[np.intp], shared: Prepared | None) -> Model:
        if shared and np.all(rows[:-1] < rows[1:]):
            return self._grow_from(dataset, shared, shared.some_rows(rows, dataset.weights))
        return self.grow(dataset.take(rows))

    def _cross_validate(self, tree: Tree, dataset: Dataset, plan: Pruning, shared: Prepared | None) -> Tree:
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
        return links.at(alphas[self._choose(plan, losses, weights, alphas, leaves)])

    def _choose_size(self, dataset: Dataset, plan: Pruning) -> Model:
        """Lookahead's trees are not nested, so each size is tried by itself, and the chosen one searched for again."""
        most = most_leaves(self.settings)
        sizes = np.unique(np.rint(most * 0.5 ** (np.arange(33) / 4)).clip(1).astype(np.int64))
        losses, weights = np.empty((len(plan.folds), len(sizes))), np.empty(len(plan.folds))
        for f, (train, test) in enumerate(plan.folds):
            (rows, settings), held_out = with_derived(dataset.take(train), self.settings, self.team), dataset.take(test)
            taught = (rows, settings) if self.teacher is None else self.teacher.lessons(rows, settings, self.team)
            weights[f] = held_out.row_weights().sum()
            for k, tree in enumerate(
                Lookahead(*taught, self.costs, self.team, self.verbose).of_each_size(sizes.tolist())
            ):
                model = Model(rows.schema, (tree,), rows.classes, self.costs)
                model = model if self.teacher is None else on_real_rows(model, rows, settings, self.team)
                as_leaf = pruning.held_out_losses(model, held_out, plan.metric, self.team.size)
                losses[f, -1 - k] = as_leaf[model.trees[0].is_leaf].sum() / weights[f]
        size = int(sizes[-1 - self._choose(plan, losses, weights, np.zeros(len(sizes)), sizes[::-1].copy())])
        model = replace(self, settings=replace(self.settings, max_leaf_nodes=max(size, 2))).grow(dataset)
        return (
            model
            if size > 1
            else replace(model, trees=(model.trees[0].pruned(np.zeros(model.trees[0].n_nodes, dtype=bool)),))
        )

    def _choose(
        self,
        plan: Pruning,
        losses: NDArray[np.float64],
        weights: NDArray[np.float64],
        alphas: NDArray[np.float64],
        leaves: NDArray[np.int64],
    ) -> int:
        """Among trees from the largest to the smallest, given each one's loss in each fold."""
        loss = np.average(losses, axis=0, weights=weights)
        unit = np.abs(loss).max() or 1.0  # squares of very large losses would overflow
        spread = (losses / unit).std(axis=0, ddof=1) * unit if len(losses) > 1 else np.zeros(len(alphas))
        standard_error = spread / np.sqrt(len(losses))
        best = np.flatnonzero(loss <= loss.min() + ROUNDING_TIE * unit)[-1]
        if plan.method == "cv_1se":
            best = np.flatnonzero(loss <= loss[best] + standard_error[best] + ROUNDING_TIE * unit)[-1]
        self.results["ccp_alpha_"] = float(alphas[best])
        self.results["cv_results_"] = {
            "alpha": alphas,
            "leaves": leaves,
            "loss": loss,
            "standard_error": standard_error,
        }
        return int(best)
