"""Learning a boosted model from a dataset in memory."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree.data.schema import Schema
from fasttree.kernels.base.team import Team
from fasttree.learn.boosting.loop import boost
from fasttree.learn.boosting.problem import BoostingProblem
from fasttree.learn.boosting.settings import BoostingSettings
from fasttree.learn.boosting.stages import RowSplit
from fasttree.learn.boosting.stopping import EarlyStopping, ScoreHistory, Scorer
from fasttree.learn.boosting.watching import Watcher, raw_scores_of
from fasttree.learn.dataset import Dataset
from fasttree.learn.deriving import derived_schema
from fasttree.learn.progress import stage_bar
from fasttree.model.model import Model

_SCORED_TRAINING_ROWS = 10_000  # by a scorer, which is slow


class Boosted(NamedTuple):
    """A model, and with early stopping its scores before the first new stage and after each that was kept."""

    model: Model
    training_scores: NDArray[np.float64]
    held_out_scores: NDArray[np.float64]


def _part(dataset: Dataset, rows: NDArray[np.uint32] | None) -> Dataset:
    return dataset if rows is None else dataset.take(rows.astype(np.intp))


def free_columns(schema: Schema, settings: BoostingSettings) -> list[int]:
    """Return the columns that others may be derived from: those that are neither constrained nor the offset."""
    constrained = [] if settings.directions is None else np.flatnonzero(settings.directions).tolist()
    return sorted(set(range(schema.n_inputs)) - {*constrained, settings.offset})


def schema_for(dataset: Dataset, settings: BoostingSettings, rows: NDArray[np.uint32] | None, team: Team) -> Schema:
    """Return the dataset's schema, with the derived columns that the settings ask for as these rows choose them."""
    if not settings.derive:
        return dataset.schema
    return derived_schema(
        _part(dataset, rows).sample_of_scan(), settings.derive, free_columns(dataset.schema, settings), team
    )


def _scorers(
    dataset: Dataset, split: RowSplit, validation: Dataset | None, stopping: EarlyStopping | None
) -> list[Scorer]:
    """Return the scorer of the training rows, and then that of any held-out ones; or none if the loss is watched."""
    if stopping is None or stopping.make_scorer is None:
        return []
    scorers = [stopping.make_scorer(_part(dataset, split.training), _SCORED_TRAINING_ROWS)]
    if validation is not None:
        scorers.append(stopping.make_scorer(validation, validation.n_rows))
    elif split.held_out is not None:
        scorers.append(stopping.make_scorer(_part(dataset, split.held_out), dataset.n_rows))
    return scorers


def learn_boosting(
    dataset: Dataset,
    settings: BoostingSettings,
    seed: int,
    team: Team,
    *,
    stopping: EarlyStopping | None = None,
    split: RowSplit | None = None,
    validation: Dataset | None = None,
    earlier: Model | None = None,
    verbose: int = 0,
) -> Boosted:
    """Boost until `settings.max_stages`, going on from any `earlier` model. Early stopping keeps the best stage.

    It watches the rows of `validation`, or those that `split` holds out, or else the training rows.
    """
    split = split or RowSplit()
    schema = earlier.schema if earlier else schema_for(dataset, settings, split.training, team)
    problem = BoostingProblem.of(dataset, schema, settings, team)
    so_far = None if earlier is None else (earlier, raw_scores_of(earlier, dataset, team.size))
    model, stages = problem.begin(settings, split, seed, team, so_far)
    histories = []
    if stopping or verbose:
        histories = Watcher(model, stages).histories(validation, *_scorers(dataset, stages.split, validation, stopping))

    score_name = "held-out score" if len(histories) == 2 else "score"
    with stage_bar(verbose, stages.n_earlier, settings.max_stages, score_name) as advance:
        after_stage = (lambda: advance(histories[-1].in_users_units()[-1])) if verbose else None
        boost(stages, settings.max_stages - stages.n_earlier, histories, stopping, after_stage)

    model = replace(model, trees=(*model.trees, *stages.trees(0, len(stages.grown))))
    return up_to_best_stage(model, stages.n_earlier, histories if stopping else [])


def up_to_best_stage(model: Model, n_earlier: int, histories: list[ScoreHistory]) -> Boosted:
    """Return the model up to the stage at which the last history is best. Histories begin after `n_earlier` stages."""
    scores = [np.empty(0), np.empty(0)]
    if not histories:
        return Boosted(model, *scores)
    n_kept = histories[-1].best_stage(0 if n_earlier else 1)  # a model has at least one stage
    scores[: len(histories)] = [history.in_users_units()[: n_kept + 1] for history in histories]
    return Boosted(replace(model, trees=model.trees[: (n_earlier + n_kept) * model.combination.n_groups]), *scores)
