"""The stages of a model that grows on the binned rows of this process."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fasttree.kernels.base.team import Team
from fasttree.kernels.boost.binned import BinnedTable
from fasttree.kernels.boost.grower import Grower
from fasttree.kernels.boost.losses import Loss
from fasttree.kernels.boost.tree import LARGEST_VALUE, GrownTree
from fasttree.learn.bins import spread_rows
from fasttree.learn.boosting.limits import GradientUnits, tree_limits
from fasttree.learn.boosting.peers import Spread
from fasttree.learn.boosting.rows import ScoredRows
from fasttree.learn.boosting.settings import BoostingSettings
from fasttree.learn.boosting.target import TargetSummary
from fasttree.learn.holdout import Fold
from fasttree.learn.monotonic import keep_monotonic
from fasttree.model.tree import Tree

Sizes = tuple[float, float, float, float]  # the largest gradient and hessian, and the sums of their sizes

_SAMPLED_RESIDUALS = 5000
_MOST_ROWS_A_THREAD = 1 << 20  # for each thread to grow a class's tree by itself, which takes a list of the rows


@dataclass(frozen=True, eq=False)
class RowSplit:
    """The rows of a table that trees grow on, or None for all; and any that only follow the trees. Both are sorted."""

    training: NDArray[np.uint32] | None = None
    held_out: NDArray[np.uint32] | None = None

    @classmethod
    def of(cls, fold: Fold) -> "RowSplit":
        return cls(fold.train.astype(np.uint32), fold.test.astype(np.uint32))


def _joined_sizes(first: list[Sizes], second: list[Sizes]) -> list[Sizes]:
    """Return, for each raw score, the sizes of the gradients of two sets of rows."""
    return [(max(a[0], b[0]), max(a[1], b[1]), a[2] + b[2], a[3] + b[3]) for a, b in zip(first, second, strict=True)]


class LocalStages:
    """`target` summarises the training rows, and `columns` are those that trees may split.

    The draws of a stage follow from the `seed` and its number, which counts the `n_earlier` stages of a warm start.
    If the target has peers, they grow the same stages on their own rows.
    """

    def __init__(
        self,
        table: BinnedTable,
        columns: NDArray[np.int32],
        rows: ScoredRows,
        split: RowSplit,
        target: TargetSummary,
        settings: BoostingSettings,
        seed: int,
        team: Team,
        n_earlier: int = 0,
    ) -> None:
        self.table, self.rows, self.split, self.settings = table, rows, split, settings
        self.seed, self.n_earlier, self.most_threads = seed, n_earlier, team.size
        self.team = team  # a smaller one may take its place
        self.n_scores, self.n_training = len(rows.raw), target.n_rows
        self.peers, self.spread = target.peers, None
        if self.peers.size > 1:
            self.spread = Spread(self.peers.before_and_total(table.n_rows)[0], target.n_rows, self.peers.sum)
        self.units = GradientUnits.of(settings, target)
        self.error_exponent, self.loss_size = rows.y_exponent, settings.loss.size(target)
        n_outputs = self.n_scores if settings.vector_leaves else 1
        self.limits = tree_limits(settings, self.units, columns, table.n_bins, n_outputs)
        self.gradients = np.empty((self.n_scores // n_outputs, table.n_rows, n_outputs, 2), dtype=np.float32)
        self.idle_growers: list[Grower] = []
        self.grown: list[list[GrownTree]] = []  # by stage

    def trees(self, first_stage: int, end_stage: int) -> list[Tree]:
        """Return the trees of some of the new stages."""
        unit, n_outputs = self.units.worth_unit, self.limits.n_outputs
        stages = self.grown[first_stage:end_stage]
        return [Tree("newton", n_outputs, 0, **tree.arrays(unit)) for stage in stages for tree in stage]

    def forget_trees(self) -> None:
        """Free the trees so far. The raw scores keep what they added."""
        self.n_earlier += len(self.grown)
        self.grown = []

    def loss_for_residuals(self) -> Loss:
        """Return the loss as it suits the training rows' present residuals."""
        if not self.settings.loss.reads_residuals:
            return self.settings.loss
        sample = spread_rows(self.n_training, _SAMPLED_RESIDUALS)
        rows = sample if self.split.training is None else self.split.training[sample]
        return self.settings.loss.for_residuals(*self.rows.residuals(rows))

    def add_stage(self) -> None:
        loss, n_trees = self.loss_for_residuals(), len(self.gradients)
        sizes = self.rows.scores.find_gradients(
            loss, self.split.training, self.gradients, n_trees == 1, self.units.factors, self.team
        )
        sizes = self.peers.reduce(sizes, _joined_sizes)
        if n_trees == 1:
            stage = [self._add_tree(0, loss, sizes, self.team)]
        elif n_trees >= 2 * self.team.size > 2 and self.n_training <= _MOST_ROWS_A_THREAD and self.spread is None:
            stage = self.team.map(lambda k, solo: self._add_tree(k, loss, [sizes[k]], solo), n_trees)
        else:
            stage = [self._add_tree(k, loss, [sizes[k]], self.team) for k in range(n_trees)]
        self.grown.append(stage)

    def _add_tree(self, number: int, loss: Loss, sizes: list[Sizes], team: Team) -> GrownTree:
        """Grow one tree of the next stage, given the sizes of each of its outputs, and add it to the raw scores."""
        try:
            grower = self.idle_growers.pop()
        except IndexError:
            split = self.split
            grower = Grower(self.table, self.limits, split.training, split.held_out, self.most_threads, self.spread)
        largest = sizes[0] if len(sizes) == 1 else tuple(map(max, *sizes))
        floor = self.units.hessian_floor(min(hessians for *_, hessians in sizes) / self.n_training)
        stage = self.n_earlier + len(self.grown)
        tree_seed = self.seed + ((stage * len(self.gradients) + number) << 32)
        tree = grower.grow(self.gradients[number], largest, floor, tree_seed, self.seed + (stage << 32), team)
        if loss.reads_residuals:
            self._set_values_by_residuals(tree, grower, loss)
        grower.add_values(self.rows.raw[number : number + len(sizes)], team)
        self.idle_growers.append(grower)
        return tree

    def _set_values_by_residuals(self, tree: GrownTree, grower: Grower, loss: Loss) -> None:
        """Give each leaf the value that the loss finds for its residuals, and other nodes the mean of those."""
        arrays = tree.arrays(1.0)
        first_child, rows, values = arrays["first_child"], arrays["rows"], np.empty(len(arrays["rows"]))
        with np.errstate(over="ignore"):
            for node in reversed(range(len(values))):
                if first_child[node] < 0:
                    values[node] = loss.leaf_value(*self.rows.residuals(grower.rows_of(node)))
                else:
                    children = slice(first_child[node], first_child[node] + 2)
                    values[node] = (values[children] * (rows[children] / rows[node])).sum()
            if self.settings.directions is not None:
                keep_monotonic(first_child, arrays["feature"], values, self.settings.directions)
            tree.values[:, 0] = np.clip(values * self.settings.learning_rate, -LARGEST_VALUE, LARGEST_VALUE)
