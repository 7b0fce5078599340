"""Boosting with nothing to tune.

1. The rows, or a sample of a large table, are binned once and split into folds.
2. A few unlike settings race on those folds. One of them also has derived pairs of columns.
3. The best weighted mean of them is chosen by its held-out loss.
4. Each that was chosen learns from all the rows, and their trees are added into one model.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree.data.derived import with_derivations
from fasttree.data.schema import Schema
from fasttree.kernels.base.team import Team
from fasttree.learn.bins import spread_rows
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
_ROWS_LIKE_HISTOGRAMS = 10_000  # so many rows take as long to count as a tree's histograms take to search
_FEWEST_ROWS_A_CLASS = 5  # in a sample, whatever that costs
_ENOUGH_OF_A_CLASS = 1000  # rows, in a sample
_WORTH_OF_A_RARE_ROW = 15  # in rows of an even table
_MOST_SCREENED_ROWS = 6000
_ROWS_A_BIN, _FEWEST_BINS = 8, 32
_MOST_STAGES = 650
_MOST_LEAF_VALUES = 10_000  # leaves times classes, in a tree. Each has a histogram to search.
_FULL_SIZE = 15_000  # rows times raw scores. A larger search takes longer steps, and fewer.
_FEWEST_FINAL_STAGES = 200  # fewer are cheap to take in smaller steps
_MORE_STAGES = 1.2  # for all the rows than for a fold's
_MORE_STAGES_IN_TIME = 1.5  # the latest rows may bring something new, of which no fold could learn
_MOST_REACH = 1.8  # times the stages, for a table that is larger than its sample
_N_PICKS = 6  # of settings for the blend, each of which may be picked again
_MOST_BLENDED_SCORES = 500_000  # rows times raw scores. On a larger table only the best setting is fitted.
_GAIN_BY_CHANCE = 4  # in mean losses of one row
_CORRELATION_BY_CHANCE = 3  # in standard errors
_SEARCH_SHARE = 0.7  # of the progress bar


class AutoBoosted(NamedTuple):
    model: Model
    chosen: dict[str, Any]
    held_out: Dataset  # the rows that the choice was made on,
    predictions: NDArray[np.float64]  # and what the chosen blend gave them while they were held out


class _Choice(NamedTuple):
    problem: BoostingProblem  # the searched rows, binned
    members: list[BoostingSettings]
    shares: list[float]  # of each member, in the raw score
    held_out: Dataset
    held_out_raw: NDArray[np.float64]


def _n_scores(dataset: Dataset) -> int:
    return dataset.n_classes if dataset.n_classes > 2 else 1


def _rows_of_rare_classes(dataset: Dataset, n_wanted: int) -> NDArray[np.intp]:
    """Return so many evenly spread rows of each class, or all that it has."""
    labels, rows = dataset.y[:, 0], []
    for label in range(dataset.n_classes):
        own = np.flatnonzero(labels == label)
        rows.append(own[spread_rows(len(own), n_wanted)])
    return np.concatenate(rows)


def _sample(dataset: Dataset, most_rows: int, seed: int) -> Dataset:
    """Return about so many rows: whole groups, or the latest times. A rare class gets more than its share."""
    if dataset.n_rows <= most_rows or (units := Units.of(dataset)).count < 2:
        return dataset
    rows = units.set_aside(most_rows / dataset.n_rows, seed).test
    if dataset.classes and units.kind != "time":
        n_wanted = min(_ENOUGH_OF_A_CLASS, most_rows // (4 * dataset.n_classes))
        rows = np.union1d(rows, _rows_of_rare_classes(dataset, n_wanted))
    sample = dataset.take(rows)
    if Units.of(sample).count < _N_FOLDS:  # the groups or times are few and large, so each gives some of its rows
        return dataset.take(spread_rows(dataset.n_rows, most_rows))
    return sample


def _n_telling_rows(dataset: Dataset) -> int:
    """Return how many rows the table is worth: fewer than it has, if nearly all are of one class, or are 0."""
    if dataset.classes:
        n_others = dataset.n_rows - int(np.bincount(dataset.y[:, 0]).max())
    else:
        n_others = int(np.count_nonzero(dataset.y))
    return min(dataset.n_rows, max(_WORTH_OF_A_RARE_ROW * n_others, 1))


def _folds(dataset: Dataset, seed: int) -> list[Fold]:
    units = Units.of(dataset)
    n_affordable = max(_MOST_SEARCHED_SCORES // ((dataset.n_rows + _ROWS_LIKE_HISTOGRAMS) * _n_scores(dataset)), 1)
    n_run = min(math.ceil(_N_FOLDS * _ENOUGH_HELD_OUT / _n_telling_rows(dataset)), n_affordable)
    if units.count < 2:
        return [units.set_aside(1 / _N_FOLDS, seed)]  # which refuses, and says why
    if units.kind == "time":  # the earlier folds would train on too little
        return units.folds(2 * _N_FOLDS - 1, seed)[-min(2 * n_run, 3) :]
    return units.folds(min(_N_FOLDS, units.count), seed)[:n_run]


def _widest_schema(training: Dataset, goal: BoostingSettings, seed: int, team: Team) -> Schema:
    """Return the schema with all derived columns that a setting may use. `training` chooses the pairs."""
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


def _beats_the_constant(blend: Blend, trial: Trial, held_out: Dataset) -> bool:
    """Tell whether the blend does better than the best of several tries would by chance.

    A few huge values can swamp the loss of a quantity, so there it is enough to rank the rows well.
    """
    constant_loss, size = -trial.history.scores[0], trial.history.size
    gain = held_out.n_rows * (constant_loss - blend.loss)
    if gain > _GAIN_BY_CHANCE * (abs(constant_loss) if size is None else size):
        return True
    if held_out.classes or gain <= 0:
        return False
    from scipy.stats import rankdata

    with np.errstate(invalid="ignore"):  # NaN if either is constant
        correlation = np.corrcoef(rankdata(blend.raw[0]), rankdata(held_out.y[:, 0]))[0, 1]
    return bool(correlation * math.sqrt(held_out.n_rows) > _CORRELATION_BY_CHANCE)


def _final_settings(trial: Trial, growth: float, more_stages: float, is_small: bool) -> BoostingSettings:
    """Return a trial's settings for a table that has `growth` times the rows of the search."""
    if trial.best_n_stages == 0:
        return _constant(trial.settings)
    stretch = 1.0
    if is_small:
        stretch = min(max(_FEWEST_FINAL_STAGES / trial.best_n_stages, 1), 3)
    reach = math.sqrt(math.sqrt(growth))  # more rows bear more stages, and longer steps
    return replace(
        trial.settings,
        learning_rate=min(trial.settings.learning_rate * math.sqrt(reach) / stretch, 0.5),
        max_stages=round(trial.best_n_stages * more_stages * stretch * min(reach, _MOST_REACH)),
    )


def _blended_trees(members: list[list[Tree]], shares: list[float]) -> tuple[Tree, ...]:
    """Return the members' trees times their shares, interleaved so that all advance alike from stage to stage."""
    placed = [
        ((stage + 0.5) / len(trees), replace(tree, value=tree.value * share, stored_impurity=tree.impurities() * share))
        for trees, share in zip(members, shares, strict=True)
        for stage, tree in enumerate(trees)
    ]
    return tuple(tree for _, tree in sorted(placed, key=lambda pair: pair[0]))


def _described(settings: BoostingSettings, share: float) -> dict[str, Any]:
    """Return a member's settings under the names that `HistGradientBoosting` has for them."""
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


def _scaled_to(goal: BoostingSettings, searched: Dataset, target: TargetSummary) -> BoostingSettings:
    """Return the settings that all shapes share. Its `learning_rate` and `l2` are factors on those of a shape."""
    n_scores = _n_scores(searched)
    pace = math.sqrt(math.sqrt(max(searched.n_rows * n_scores / _FULL_SIZE, 1)))
    return replace(
        goal,
        learning_rate=pace,
        max_stages=round(_MOST_STAGES / (pace * math.sqrt(pace))),
        l2=target.usual_weight() * goal.loss.hessian_unit(target),
        max_bins=min(max(searched.n_rows // (_ROWS_A_BIN * n_scores), _FEWEST_BINS), 255),
        vector_leaves=True,
    )


def _choose(
    searched: Dataset, n_rows: int, goal: BoostingSettings, seed: int, team: Team, show: Callable[[float], float]
) -> _Choice:
    """Race the shapes on the searched rows, and return the best blend's settings for a table of `n_rows`."""
    folds = _folds(searched, seed)
    schema = _widest_schema(searched.take(folds[0].train), goal, seed, team)
    problem = BoostingProblem.of(searched, schema, goal, team)
    splits = [RowSplit.of(fold) for fold in folds]
    most_leaves = max(_MOST_LEAF_VALUES // _n_scores(searched), min(shape.max_leaves for shape in SHAPES))
    shapes = [shape for shape in SHAPES if shape.max_leaves <= most_leaves]
    candidates = [_settings_of(shape, goal, schema, shape is SHAPES[0]) for shape in shapes]
    trials = [Trial(problem, settings, splits, seed, team) for settings in candidates]
    constant_raw = trials[0].best_raw
    race(trials, team, lambda n_stages: show(_SEARCH_SHARE * n_stages / goal.max_stages))

    held_out = searched.take(np.concatenate([fold.test for fold in folds]))
    exponent = problem.target_of(None).error_exponent(goal.loss)
    scored = ScoredRows(np.empty(constant_raw.shape), held_out.y, held_out.weights, goal.loss, exponent, team.size)
    is_small = n_rows * _n_scores(searched) <= _MOST_BLENDED_SCORES
    blend = best_blend(trials, scored, _N_PICKS if is_small else 1, team)
    if not _beats_the_constant(blend, trials[0], held_out):
        return _Choice(problem, [_constant(candidates[0])], [1.0], held_out, constant_raw)

    picked = np.flatnonzero(blend.shares).tolist()
    more_stages = _MORE_STAGES if searched.times is None else _MORE_STAGES_IN_TIME
    members = [_final_settings(trials[place], n_rows / searched.n_rows, more_stages, is_small) for place in picked]
    return _Choice(problem, members, blend.shares[picked].tolist(), held_out, blend.raw)


def _without_unused(schema: Schema, members: list[BoostingSettings]) -> Schema:
    """Return the schema without the derived columns that no member may use, which are its last."""
    n_unused = min(len(member.unused_columns) for member in members)
    return with_derivations(schema.inputs, schema.derived[: len(schema.derived) - n_unused])


def _blended_model(
    problem: BoostingProblem, choice: _Choice, seed: int, team: Team, show: Callable[[float], float]
) -> Model:
    """Boost each member on all the rows, and return the model that is the mean of their raw scores."""
    models, runs = zip(*(problem.begin(member, RowSplit(), seed, team) for member in choice.members), strict=True)
    counts = [member.max_stages for member in choice.members]
    share_a_stage = (1 - show(0)) / sum(counts)
    add_stages(runs, counts, team, lambda: show(share_a_stage))
    trees = _blended_trees([run.trees(0, len(run.grown)) for run in runs], choice.shares)
    return without_unread_derived(replace(models[0], trees=trees))


def learn_auto_boosting(
    dataset: Dataset, goal: BoostingSettings, seed: int, team: Team, verbose: int = 0
) -> AutoBoosted:
    """Return the model, and how it was chosen. Of `goal`, only the loss, the constraints and the offset count."""
    n_scores = _n_scores(dataset)
    most_rows = max(min(_MOST_SEARCHED_ROWS, _MOST_SEARCHED_SCORES // n_scores), _FEWEST_ROWS_A_CLASS * n_scores)
    searched = _sample(dataset, most_rows, seed).sample_of_scan()
    goal = _scaled_to(goal, searched, TargetSummary.of(dataset))
    with share_bar(verbose) as show:
        choice = _choose(searched, dataset.n_rows, goal, seed, team, show)
        problem = choice.problem
        if searched is not dataset:
            problem = BoostingProblem.of(dataset, _without_unused(problem.schema, choice.members), goal, team)
        model = _blended_model(problem, choice, seed, team, show)
    chosen = {
        "members": list(map(_described, choice.members, choice.shares)),
        "derived_features": model.schema.names[model.schema.n_inputs :],
        "held_out_rows": choice.held_out.n_rows,
    }
    return AutoBoosted(model, chosen, choice.held_out, model.linked(np.ascontiguousarray(choice.held_out_raw.T)))
