"""Learning a boosted model from a dataset in memory."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree.kernels.base.team import Team
from fasttree.learn.boosting.loop import boost
from fasttree.learn.boosting.rows import ScoredRows
from fasttree.learn.boosting.settings import BoostingSettings
from fasttree.learn.boosting.stages import LocalStages
from fasttree.learn.boosting.stopping import EarlyStopping, ScoreHistory
from fasttree.learn.boosting.target import TargetSummary
from fasttree.learn.dataset import Dataset
from fasttree.learn.deriving import with_derived
from fasttree.learn.progress import stage_bar
from fasttree.learn.settings import TreeSettings
from fasttree.model.combination import Combination
from fasttree.model.model import Model

_SCORED_TRAINING_ROWS = 10_000  # by a scorer, which is slow


class Boosted(NamedTuple):
    """A model, and with early stopping its scores before the first new stage and after each that was kept."""

    model: Model
    training_scores: NDArray[np.float64]
    held_out_scores: NDArray[np.float64]


def learn_boosting(
    dataset: Dataset,
    settings: BoostingSettings,
    seed: int,
    team: Team,
    *,
    stopping: EarlyStopping | None = None,
    held_out: Dataset | None = None,
    earlier: Model | None = None,
    verbose: int = 0,
) -> Boosted:
    """Boost until `settings.max_stages`, going on from any `earlier` model. Early stopping keeps the best stage."""
    loss, target = settings.loss, TargetSummary.of(dataset)
    recipe = TreeSettings(directions=settings.directions, derive=settings.derive)
    dataset, recipe = with_derived(dataset, recipe, team, earlier.schema if earlier else None)
    start = Combination(tuple(loss.start(target).tolist()), loss.link)
    model = earlier or Model(dataset.schema, (), dataset.classes, combination=start)
    y_exponent = target.y_exponent if loss.squares_errors else 0
    rows = ScoredRows(dataset, model, y_exponent, team)
    held = None if held_out is None else ScoredRows(held_out, model, y_exponent, team)
    stages = LocalStages(rows, held, replace(settings, directions=recipe.directions), len(model.trees), seed)
    model = replace(model, schema=stages.prepared.schema.including(model.schema if earlier else None))

    def history_of(scored: ScoredRows, most_rows: int) -> ScoreHistory:
        if stopping is None or stopping.make_scorer is None:
            return ScoreHistory(lambda: -scored.mean_loss(loss), lambda score: loss.size(score, target), 2 * y_exponent)
        scorer = stopping.make_scorer(scored.dataset, most_rows)
        size_of: Callable[[float], float] = (lambda _: 1.0) if dataset.classes else abs
        return ScoreHistory(lambda: scorer(replace(model, trees=(*model.trees, *stages.trees)), scored.raw), size_of)

    histories = []
    if stopping is not None or verbose:
        histories.append(history_of(rows, _SCORED_TRAINING_ROWS))
    if held is not None:
        histories.append(history_of(held, held.dataset.n_rows))
    per_stage = model.combination.n_groups
    n_earlier = len(model.trees) // per_stage
    with stage_bar(verbose, n_earlier, settings.max_stages, "score" if held is None else "held-out score") as advance:
        after_stage = (lambda: advance(histories[-1].in_users_units()[-1])) if verbose else None
        boost(stages, settings.max_stages - n_earlier, histories, stopping, after_stage)

    n_kept, scores = settings.max_stages, [np.empty(0), np.empty(0)]
    if stopping is not None:
        n_kept = histories[-1].best_stage(0 if earlier else 1)  # a model has at least one stage
        scores[: len(histories)] = [history.in_users_units()[: n_kept + 1] for history in histories]
    return Boosted(replace(model, trees=(*model.trees, *stages.trees[: n_kept * per_stage])), *scores)
