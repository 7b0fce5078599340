"""Boosting with nothing to tune.

1. The rows, or a sample of a large table, are binned once and split into folds.
2. A few unlike settings race on those folds. One of them also has derived pairs of columns.
3. The best mean of up to three of them is chosen by its held-out loss.
4. Each that was chosen learns from all the rows, and their trees are added into one model.
"""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree.data.derived import with_derivations
from fasttree.data.schema import Schema
from fasttree.kernels.base.team import Team
from fasttree.learn.boosting.learner import free_columns
from fasttree.learn.boosting.problem import BoostingProblem
from fasttree.learn.boosting.rows import ScoredRows
from fasttree.learn.boosting.search import Blend, Trial, add_stages, best_blend, race
from fasttree.learn.boosting.settings import BoostingSettings
from fasttree.learn.boosting.stages import RowSplit
from fasttree.learn.boosting.target import TargetSummary
from fasttree.learn.boosting.useful_pairs import useful_pairs
from fasttree.learn.dataset import Dataset
from fasttree.learn.deriving import derived_schema, without_unread_derived
from fasttree.learn.holdout import Fold, Units
from fasttree.learn.progress import share_bar
from fasttree.model.model import Model
from fasttree.model.tree import Tree


class Shape(NamedTuple):
    """How the trees of one setting grow. `l2` is in telling rows (see `Loss.hessian_unit`)."""

    learning_rate: float
    max_leaves: int
    column_share: float
    row_share: float
    min_leaf_rows: int
    l2: float
    random_cuts: bool
    derived: bool


SHAPES = (
    Shape(0.11, 31, 0.35, 1.0, 10, 3, random_cuts=False, derived=False),
    Shape(0.18, 5, 0.3, 1.0, 10, 3, random_cuts=False, derived=False),
    Shape(0.10, 96, 0.4, 1.0, 2, 1, random_cuts=True, derived=False),
    Shape(0.11, 20, 0.4, 0.8, 3, 1, random_cuts=True, derived=True),
)

_N_FOLDS = 5
_ENOUGH_HELD_OUT = 2000  # rows. Only as many folds are run as give so many.
_MOST_SEARCHED_ROWS = 60_000
_MOST_SEARCHED_SCORES = 2_000_000  # rows times classes
_MOST_SCREENED_ROWS = 6000
_ROWS_A_BIN, _FEWEST_BINS = 8, 32
_MOST_STAGES = 650
_FULL_SIZE = 15_000  # rows times raw scores. A larger search takes longer steps, and fewer.
_FEWEST_FINAL_STAGES = 200  # fewer are cheap to take in smaller steps
_MORE_STAGES = 1.15  # for all the rows than for a fold's
_MOST_BLENDED_SCORES = 1_000_000
_GAIN_BY_CHANCE = 4  # in mean losses of one row
_SEARCH_SHARE = 0.7  # of the progress bar


class AutoBoosted(NamedTuple):
    model: Model
    chosen: dict[str, Any]
    held_out: Dataset  # the rows that the choice was made on,
    predictions: NDArray[np.float64]  # and what the chosen blend gave them while they were held out


def _sample(dataset: Dataset, most_rows: int, seed: int) -> Dataset:
    """Returns about so many rows: whole groups, the latest times, and each class in its share."""
    if dataset.n_rows <= most_rows or (units := Units.of(dataset)).count < 2:
        return dataset
    sample = dataset.take(units.set_aside(most_rows / dataset.n_rows, seed).test)
    return sample if Units.of(sample).count >= _N_FOLDS else dataset


def _folds(dataset: Dataset, seed: int) -> list[Fold]:
    units = Units.of(dataset)
    n_run = math.ceil(_N_FOLDS * _ENOUGH_HELD_OUT / dataset.n_rows)
    if units.count < 2:
        return [units.set_aside(1 / _N_FOLDS, seed)]  # which refuses, and says why
    if units.kind == "time":  # the earlier folds would train on too little
        return units.folds(2 * _N_FOLDS - 1, seed)[-min(2 * n_run, 3) :]
    return units.folds(min(_N_FOLDS, units.count), seed)[:n_run]


def _widest_schema(training: Dataset, goal: BoostingSettings, seed: int, team: Team) -> Schema:
    """Returns the schema with all derived columns that a setting may use. `training` chooses the pairs."""
    if goal.interactions.max_columns or goal.interactions.groups is not None:
        return training.schema
    free, n_scores = free_columns(training.schema, goal), max(training.n_classes, 1)
    sample = _sample(
        replace(training, times=None), min(_MOST_SCREENED_ROWS, _MOST_SEARCHED_SCORES // 10 // n_scores), seed
    )
    calendar = derived_schema(training, ["calendar"], free, team).derived
    return with_derivations(training.schema, [*calendar, *useful_pairs(sample, free, goal, team)])


def _settings_of(shape: Shape, goal: BoostingSettings, schema: Schema, is_first: bool) -> BoostingSettings:
    """The first setting has only the user's columns. The others have the parts of dates too."""
    unused = [
        position
        for position, derivation in enumerate(schema.derived, schema.n_inputs)
        if is_first or (len(derivation.sources) == 2 and not shape.derived)
    ]
    return replace(
        goal,
        learning_rate=min(goal.learning_rate * shape.learning_rate, 0.5),
        max_leaves=shape.max_leaves,
        column_share=shape.column_share,
        row_share=shape.row_share,
        min_leaf_rows=shape.min_leaf_rows,
        l2=goal.l2 * shape.l2,
        random_cuts=shape.random_cuts,
        unused_columns=tuple(unused),
    )


def _constant(settings: BoostingSettings) -> BoostingSettings:
    return replace(settings, max_stages=1, max_leaves=1, row_share=1.0)


def _beats_the_constant(blend: Blend, trial: Trial, n_held_out: int) -> bool:
    """Tells whether the blend gains more than the best of several tries would by chance."""
    constant_loss, size = -trial.history.scores[0], trial.history.size
    gain = n_held_out * (constant_loss - blend.loss)
    return gain > _GAIN_BY_CHANCE * (abs(constant_loss) if size is None else size)


def _final_settings(trial: Trial, growth: float) -> BoostingSettings:
    """Returns a trial's settings for a table that has `growth` times the rows of the search."""
    if trial.best_n_stages == 0:
        return _constant(trial.settings)
    stretch = min(max(_FEWEST_FINAL_STAGES / trial.best_n_stages, 1), 3)
    return replace(
        trial.settings,
        learning_rate=min(trial.settings.learning_rate * math.sqrt(math.sqrt(growth)) / stretch, 0.5),
        max_stages=round(trial.best_n_stages * _MORE_STAGES * stretch),
    )


def _blended_trees(members: list[list[Tree]], shares: list[float]) -> tuple[Tree, ...]:
    """Returns the members' trees times their shares, interleaved so that all advance alike from stage to stage."""
    placed = [
        ((stage + 0.5) / len(trees), replace(tree, value=tree.value * share, stored_impurity=tree.impurities() * share))
        for trees, share in zip(members, shares, strict=True)
        for stage, tree in enumerate(trees)
    ]
    return tuple(tree for _, tree in sorted(placed, key=lambda pair: pair[0]))


def _described(settings: BoostingSettings, share: float) -> dict[str, Any]:
    """Returns a member's settings under the names that `HistGradientBoosting` has for them."""
    return {
        "share": share,
        "max_iter": settings.max_stages,
        "learning_rate": settings.learning_rate,
        "max_leaf_nodes": settings.max_leaves,
        "min_samples_leaf": settings.min_leaf_rows,
        "l2_regularization": settings.l2,
        "max_features": settings.column_share,
        "subsample": settings.row_share,
        "splitter": "random" if settings.random_cuts else "best",
    }


def learn_auto_boosting(
    dataset: Dataset, goal: BoostingSettings, seed: int, team: Team, verbose: int = 0
) -> AutoBoosted:
    """Returns the model. Of `goal`, only the loss, the constraints and the offset count."""
    loss, target = goal.loss, TargetSummary.of(dataset)
    n_scores = dataset.n_classes if dataset.n_classes > 2 else 1
    searched = _sample(dataset, min(_MOST_SEARCHED_ROWS, _MOST_SEARCHED_SCORES // n_scores), seed).sample_of_scan()
    pace = math.sqrt(math.sqrt(max(searched.n_rows * n_scores / _FULL_SIZE, 1)))
    goal = replace(
        goal,
        learning_rate=pace,
        max_stages=round(_MOST_STAGES / (pace * math.sqrt(pace))),
        l2=target.usual_weight() * loss.hessian_unit(target),
        max_bins=min(max(searched.n_rows // (_ROWS_A_BIN * n_scores), _FEWEST_BINS), 255),
        vector_leaves=True,
    )
    with share_bar(verbose) as show:
        folds = _folds(searched, seed)
        schema = _widest_schema(searched.take(folds[0].train), goal, seed, team)
        problem = BoostingProblem.of(searched, schema, goal, team)
        splits = [RowSplit.of(fold) for fold in folds]
        candidates = [_settings_of(shape, goal, schema, shape is SHAPES[0]) for shape in SHAPES]
        trials = [Trial(problem, settings, splits, seed, team) for settings in candidates]
        start_raw = trials[0].best_raw
        race(trials, team, lambda n_stages: show(_SEARCH_SHARE * n_stages / goal.max_stages))

        held_out = searched.take(np.concatenate([fold.test for fold in folds]))
        exponent = problem.target_of(splits[0].training).error_exponent(loss)
        scored = ScoredRows(np.empty(trials[0].best_raw.shape), held_out.y, held_out.weights, loss, exponent, team.size)
        n_picks = 3 if dataset.n_rows * n_scores <= _MOST_BLENDED_SCORES else 1
        blend = best_blend(trials, scored, n_picks, team)
        members, shares, held_out_raw = [_constant(candidates[0])], [1.0], start_raw
        if _beats_the_constant(blend, trials[0], held_out.n_rows):
            picked = np.flatnonzero(blend.shares).tolist()
            members = [_final_settings(trials[place], dataset.n_rows / searched.n_rows) for place in picked]
            shares, held_out_raw = blend.shares[picked].tolist(), blend.raw

        if searched is not dataset:
            n_unused = min(len(member.unused_columns) for member in members)
            problem = BoostingProblem.of(dataset, _without_last(schema, n_unused), goal, team)
        models, runs = zip(*(problem.begin(member, RowSplit(), seed, team) for member in members), strict=True)
        counts = [member.max_stages for member in members]
        left = 1 - show(0)
        add_stages(runs, counts, team, lambda: show(left / sum(counts)))

    trees = _blended_trees([run.trees(0, len(run.grown)) for run in runs], shares)
    model = without_unread_derived(replace(models[0], trees=trees))
    chosen = {
        "members": list(map(_described, members, shares)),
        "derived_features": model.schema.names[model.schema.n_inputs :],
        "held_out_rows": held_out.n_rows,
    }
    return AutoBoosted(model, chosen, held_out, model.linked(np.ascontiguousarray(held_out_raw.T)))


def _without_last(schema: Schema, n_derived: int) -> Schema:
    """Returns the schema without its last derived columns, which is where the unused ones are."""
    return with_derivations(schema.inputs, schema.derived[: len(schema.derived) - n_derived])
