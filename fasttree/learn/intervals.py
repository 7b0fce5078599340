"""Learning ranges from the errors that a model of a quantity made on held-out rows."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from fasttree.data.derived import with_derived_columns
from fasttree.data.schema import Column, Schema
from fasttree.kernels.base.team import Team
from fasttree.kernels.boost.losses import LOSSES
from fasttree.kernels.predict import links
from fasttree.learn.boosting.loop import boost
from fasttree.learn.boosting.problem import BoostingProblem
from fasttree.learn.boosting.search import Trial, race
from fasttree.learn.boosting.settings import BoostingSettings
from fasttree.learn.boosting.stages import RowSplit
from fasttree.learn.dataset import Dataset
from fasttree.learn.holdout import Units
from fasttree.model.intervals import Intervals, spread_columns
from fasttree.model.model import Model

_SPREAD = BoostingSettings(
    LOSSES["gamma"](), learning_rate=0.1, max_stages=120, max_leaves=6, l2=3.0, column_share=0.5, max_bins=63
)
_N_FOLDS = 3
_LEAST_ERROR = 0.01  # of the mean one, since the gamma loss takes no 0
_MOST_ERRORS = 2001


def _least_of(y: NDArray[np.float64]) -> float:
    """A target that was never negative, or always positive, is taken to stay so."""
    if y.min() < 0:
        return -np.inf
    return 0.0 if y.min() == 0 else float(np.finfo(float).tiny)


def with_intervals(
    model: Model, held_out: Dataset, predictions: NDArray[np.float64], y: NDArray[np.float64], seed: int, team: Team
) -> Model:
    """Return the model with ranges. `predictions` are of the `held_out` rows, by models that never saw them.

    `y` is the target of all training rows. Every row counts alike, whatever its weight.
    """
    errors, columns = held_out.y[:, 0] - predictions, tuple(model.tested_columns)
    sizes = np.abs(errors)
    sizes = np.maximum(sizes, max(_LEAST_ERROR * float((sizes / len(sizes)).sum()), 1e-300))
    described = (*(model.schema.columns[c] for c in columns), Column("the prediction"))
    schema = Schema(described, False, np.zeros(len(described), bool), np.zeros(len(described), bool))
    source = spread_columns(with_derived_columns(model.schema, held_out.source), columns, predictions)
    problem = BoostingProblem.of(Dataset(source, schema, sizes[:, None], (), None), schema, _SPREAD, team)

    # The spreads that scale the errors are held out too, or the ranges would be too narrow.
    units = Units.of(replace(held_out, times=None))
    units = units if units.count >= _N_FOLDS else Units("row", held_out.n_rows)
    n_stages, rows, raw = 0, np.arange(held_out.n_rows), np.empty(0)
    if units.count >= _N_FOLDS:
        folds = units.folds(_N_FOLDS, seed)
        trial = Trial(problem, _SPREAD, [RowSplit.of(fold) for fold in folds], seed, team)
        race([trial], team, lambda _: None)
        n_stages, rows, raw = trial.best_n_stages, np.concatenate([fold.test for fold in folds]), trial.best_raw[0]
    settings = _SPREAD if n_stages else replace(_SPREAD, max_leaves=1)
    spread, stages = problem.begin(settings, RowSplit(), seed, team)
    boost(stages, max(n_stages, 1), [], None)
    (start,) = spread.combination.start

    scaled = np.sort(errors[rows] / links.exp(raw if n_stages else np.full(len(rows), start)))
    kept = np.linspace(0, len(scaled) - 1, min(len(scaled), _MOST_ERRORS)).round().astype(np.intp)
    trees = tuple(stages.trees(0, len(stages.grown)))
    return replace(model, intervals=Intervals(columns, start, trees, scaled[kept], len(scaled), _least_of(y)))
