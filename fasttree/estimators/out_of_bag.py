"""A forest's `oob_score_`: each row is predicted by trees that did not learn from it."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import accuracy_score, r2_score

from fasttree.data.alerts import warn
from fasttree.kernels.base.team import Team
from fasttree.learn.forest import Bagging, ForestLearner, out_of_bag
from fasttree.model.model import Model

_FOLDS = 5
_FEWEST_TREES = 5  # where so many are expected to leave a row out, under 1% of such rows go unscored


def _heavy_rows(bagging: Bagging, n_trees: int) -> NDArray[np.intp]:
    """The rows whose weight keeps them in the sample of nearly every tree."""
    if bagging.weights is None or bagging.n_draws is None:
        return np.empty(0, dtype=np.intp)
    left_out = (1 - bagging.weights / bagging.weights.sum()) ** bagging.n_draws
    if_even = (1 - 1 / bagging.n_rows) ** bagging.n_draws
    return np.flatnonzero((left_out * n_trees < _FEWEST_TREES) & (left_out < if_even / 2))


def _predict_heavy_rows(
    predictions: NDArray[np.float64], model: Model, learner: ForestLearner, seeds: list[int], team: Team
) -> None:
    """Fill in the predictions for rows that nearly every tree drew.

    A score without them, such as a balanced forest's rare class, would flatter the forest.
    They are dealt into folds, and each fold is predicted by extra trees that cannot draw it.
    """
    dataset, heavy = learner.dataset, _heavy_rows(learner.bagging, len(seeds))
    if len(heavy) == 0:
        return
    heavy = heavy[np.argsort(dataset.y[heavy, 0], kind="stable")]  # so that each fold has its share of a class
    n_trees = math.ceil(len(seeds) / _FOLDS)
    fold_seeds = np.random.SeedSequence(seeds[0]).generate_state(_FOLDS * n_trees).reshape(_FOLDS, -1)
    for fold in range(min(_FOLDS, len(heavy))):
        rows, weights = heavy[fold::_FOLDS], dataset.row_weights().copy()
        total = weights[heavy].sum()
        weights[rows] = 0
        if len(heavy) > 1:  # the other heavy rows stand in for the fold, so that the classes keep their balance
            weights[heavy] = weights[heavy] / weights[heavy].sum() * total
        without_fold = replace(learner, bagging=replace(learner.bagging, weights=weights))
        trees = without_fold.grow(fold_seeds[fold].tolist(), team, verbose=0)
        predictions[rows] = replace(model, trees=tuple(trees)).predictions(dataset.source.take(rows), team.size)


def _exact_matches(actual: NDArray[Any], predicted: NDArray[Any]) -> float:
    return accuracy_score(actual, predicted) if actual.ndim == 1 else float(np.all(actual == predicted, axis=1).mean())


def out_of_bag_attributes(
    model: Model, learner: ForestLearner, seeds: list[int], oob_score: Any, n_rows: int, team: Team
) -> dict[str, Any]:
    """Return `oob_score_` and the predictions that it rests on. `n_rows` includes the rows of weight 0."""
    dataset = learner.dataset
    predictions = out_of_bag(model, dataset, learner.bagging, seeds, team)
    _predict_heavy_rows(predictions, model, learner, seeds, team)
    scored = ~np.isnan(predictions[:, 0])
    if not scored.all():
        warn(
            f"Some inputs do not have OOB scores: every tree drew {np.count_nonzero(~scored)} of the rows. Their "
            "predictions are NaN, and the score is over the rest. Use more trees."
        )
    predictions[scored] = model.settle_ties(predictions[scored])
    actual = dataset.y[scored]
    if model.classes:
        actual = np.stack([known[labels] for known, labels in zip(model.classes, actual.T, strict=True)], axis=1)
    default_score = _exact_matches if model.classes else r2_score
    score = oob_score if callable(oob_score) else default_score
    attributes: dict[str, Any] = {"oob_score_": np.nan}
    if scored.any():
        attributes["oob_score_"] = score(
            actual[:, 0] if model.n_outputs == 1 else actual, model.labels(predictions[scored])
        )
    if dataset.kept is not None:  # rows of weight 0 took no part
        of_kept = predictions
        predictions = np.full((n_rows, of_kept.shape[1]), np.nan)
        predictions[dataset.kept] = of_kept
    if not model.classes:
        return {**attributes, "oob_prediction_": model.labels(predictions)}
    by_output = predictions.reshape(n_rows, model.n_outputs, -1).transpose(0, 2, 1)
    return {**attributes, "oob_decision_function_": predictions if model.n_outputs == 1 else by_output.copy()}
