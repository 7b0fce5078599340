"""`teacher`: growing a tree on real rows and on made-up ones that a stronger model has answered.

The teacher only has a say in where the splits go. What the tree then holds is counted on the real rows.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree.data.derived import with_derived_columns
from fasttree.kernels.base.team import Team
from fasttree.kernels.split.criteria import traits
from fasttree.kernels.table.source import Source
from fasttree.learn.dataset import Dataset
from fasttree.learn.forest import Bagging, learn_forest, out_of_bag
from fasttree.learn.settings import TreeSettings, least_rows
from fasttree.learn.tree.recount import recounted
from fasttree.model.model import Model
from fasttree.model.tree import Tree

FOREST_TREES = 100
FEW_CLASSES, MAX_ROWS_BY_CLASSES = 32, 1_000_000
_MADE_UP_ROWS, _MOST_MADE_UP_CELLS = 20_000, 2**23
_SWAP_CHANCE = 0.25  # that a cell comes from another row; for a teacher whose noise is not known
_LEAST_SWAP_CHANCE, _MOST_SWAP_CHANCE = 0.05, 0.4

CellOrigins = NDArray[np.intp]  # (columns, made-up rows): the real row that each cell is from


def suits_a_forest(n_rows: int, n_classes: int) -> bool:
    """Tell whether the teaching forest fits in memory. Every node of its full trees holds a count for each class."""
    return n_classes <= FEW_CLASSES or n_rows * n_classes <= MAX_ROWS_BY_CLASSES


def swapped_cells(
    n_real: int, shape: tuple[int, int], chance: float, draw: np.random.RandomState
) -> tuple[NDArray[np.intp], CellOrigins]:
    """Return for made-up rows the real one that each copies, and its cells, of which some are from other rows."""
    originals = np.resize(draw.permutation(n_real), shape[1])
    return originals, np.where(draw.random_sample(shape) < chance, draw.randint(n_real, size=shape), originals)


def _forest(dataset: Dataset, settings: TreeSettings, seed: int, team: Team) -> tuple[Model, float]:
    """Return a forest, and the noise in the target: the forest's out-of-bag error over that of a constant."""
    n_columns, y = dataset.source.n_columns, dataset.y[:, 0]
    forest = TreeSettings(
        criterion="gini" if dataset.classes else "squared_error",
        max_features=int(np.sqrt(n_columns)) if dataset.classes else math.ceil(n_columns / 3),
        max_bins=settings.max_bins,
        min_samples_leaf=2,
        guard_levels=settings.guard_levels,
        n_trees=FOREST_TREES,
    )
    bagging = Bagging(len(y), len(y), dataset.weights)
    seeds = np.random.RandomState(seed).randint(2**31 - 1, size=FOREST_TREES, dtype=np.int64).tolist()
    model, _ = learn_forest(dataset, forest, bagging, seeds, team)
    guesses = out_of_bag(model, dataset, bagging, seeds, team)
    weights = dataset.row_weights() / dataset.row_weights().sum()
    if dataset.classes:
        errors, baseline = model.decide(guesses) != y, 1 - np.bincount(y, weights).max()
    else:
        errors, baseline = (guesses[:, 0] - y) ** 2, (weights * (y - (weights * y).sum()) ** 2).sum()
    return model, float(np.nansum(weights * errors) / baseline) if baseline > 0 else 0.0


@dataclass(frozen=True)
class Teacher:
    seed: int
    # Fits on real rows, and gives a class's position or a number for each made-up one. By default a forest does.
    answer: Callable[[Dataset, CellOrigins], NDArray[Any]] | None = None

    def lessons(self, dataset: Dataset, settings: TreeSettings, team: Team) -> tuple[Dataset, TreeSettings]:
        """Return the real rows followed by made-up ones, and settings whose counts of rows are scaled to match."""
        n_real, schema, draw = dataset.n_rows, dataset.schema, np.random.RandomState(self.seed)
        chance = _SWAP_CHANCE
        if self.answer is None:
            # Swaps smooth noise away. Where there is little, they only spend leaves on rows that never occur.
            forest, noise = _forest(dataset, settings, self.seed, team)
            chance = min(_LEAST_SWAP_CHANCE + 1.5 * noise, _MOST_SWAP_CHANCE)
        n_made_up = max(n_real, min(_MADE_UP_ROWS, _MOST_MADE_UP_CELLS // schema.n_inputs))
        originals, origins = swapped_cells(n_real, (schema.n_inputs, n_made_up), chance, draw)
        columns = [dataset.source.column(c)[np.append(np.arange(n_real), rows)] for c, rows in enumerate(origins)]
        source = with_derived_columns(schema, Source(columns))
        if self.answer is None:
            predictions = forest.predictions(source, team.size)[n_real:]
            answers = forest.decide(predictions) if dataset.classes else predictions[:, 0]
        else:
            answers = self.answer(dataset, origins)
        if traits(settings.criterion)["needs_sum"]:  # a linear teacher can predict a negative count
            answers = np.maximum(answers, 0)
        y = np.concatenate([dataset.y, answers.astype(dataset.y.dtype)[:, None]])
        weights = None if dataset.weights is None else np.append(dataset.weights, dataset.weights[originals])
        growth = source.n_rows // n_real
        return Dataset(source, schema, y, dataset.classes, weights), replace(
            settings,
            min_samples_leaf=growth * least_rows(settings.min_samples_leaf, n_real),
            min_samples_split=growth * least_rows(settings.min_samples_split, n_real),
        )


def without_small_branches(tree: Tree, settings: TreeSettings) -> Tree:
    """Replace each split that has too small a branch by the subtree of its larger one, which only gains rows."""
    weights, n_rows = tree.weights(), int(tree.rows[0])
    is_enough = tree.rows >= least_rows(settings.min_samples_leaf, n_rows)
    is_enough &= weights >= settings.min_weight_fraction_leaf * weights[0] * (1 - 1e-12)
    left, right = tree.first_child, tree.first_child + 1
    is_sound = tree.is_leaf | (is_enough[left] & is_enough[right])
    replacements = np.where(is_sound, np.arange(tree.n_nodes), np.where(weights[left] > weights[right], left, right))
    while not is_sound[replacements].all():
        replacements = replacements[replacements]
    splits = {name: getattr(tree, name) for name in ("feature", "first_child", "threshold", "route", "gain_scale")}
    raised = replace(tree, **{name: array[replacements] for name, array in splits.items() if array is not None})
    return raised.pruned(~raised.is_leaf & (tree.rows >= least_rows(settings.min_samples_split, n_rows)))


def on_real_rows(taught: Model, dataset: Dataset, settings: TreeSettings, team: Team) -> Model:
    """Return a taught tree with the counts of the real rows, and without the branches that too few of them take."""
    tree = recounted(taught, dataset, team.size).trees[0]
    return recounted(replace(taught, trees=(without_small_branches(tree, settings),)), dataset, team.size)
