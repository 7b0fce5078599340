"""What readability costs: a larger tree and boosting, scored on the rows that a small tree was scored on."""

import math
import warnings
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from fasttree.assess.default_settings import boosted_leaf_rows, default_pruning
from fasttree.assess.metrics import LOWER_IS_BETTER, Scorer
from fasttree.assess.refitting import fit_copy
from fasttree.assess.results import Evaluation
from fasttree.assess.scored_rows import LabelledRows
from fasttree.estimators.boosting import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from fasttree.estimators.cart import DecisionTreeClassifier, DecisionTreeRegressor
from fasttree.estimators.parameters import cost_matrix

STAGES = 100

_TIMES_THE_LEAVES = 8
_LEAST_ROWS = 100
_MOST_CELLS = 5_000_000  # for boosting in all splits, times its trees in a stage: advice must not take long
_MOST_COLUMNS, _MOST_CLASSES = 1000, 30
_LEAST_GAIN = 0.02  # of accuracy or AUC; for a loss, as a share of it
_RARE = 0.1
_SHARED = ("costs", "n_jobs", "random_state", "categorical_features", "derived_features")


class StrongerModel(NamedTuple):
    n_leaves: int | None  # the most, or None for boosting
    name: str  # of the figure
    figure: float
    own: float  # the small tree's


def _shared(model: Any) -> dict[str, Any]:
    return {name: value for name, value in model.get_params(deep=False).items() if name in _SHARED}


def _boosting(model: Any, n_rows: int) -> Any:
    kind = HistGradientBoostingClassifier if model.kind.classifies else HistGradientBoostingRegressor
    return kind(max_iter=STAGES, early_stopping=True, min_samples_leaf=boosted_leaf_rows(n_rows), **_shared(model))


def _larger_tree(model: Any, rows: LabelledRows, n_leaves: int) -> Any:
    """Return the tree that `--max-leaf-nodes` gives."""
    kind = DecisionTreeClassifier if model.kind.classifies else DecisionTreeRegressor
    pruning = default_pruning("cart", len(rows), classifies=model.kind.classifies, in_time=rows.by == "time")
    metric = "auto" if getattr(model, "costs", None) is None else "cost"
    return kind(max_leaf_nodes=n_leaves, pruning=pruning, pruning_metric=metric, **_shared(model))


def _has_rare_class(rows: LabelledRows) -> bool:
    """Tell whether all classes but the commonest are rare, even together."""
    totals = np.bincount(rows.y, rows.weights)
    return bool(0 < 1 - totals.max() / totals.sum() < _RARE)


def _figure_and_margin(evaluation: Evaluation, rows: LabelledRows) -> tuple[str, float]:
    """Return the name of the figure that matters most, and the margin by which another model is clearly better."""
    figures = evaluation._figures
    name = next(name for name in ("cost", "accuracy", "rmse") if name in figures["model"])
    own = figures["model"][name]
    if name == "accuracy" and _has_rare_class(rows) and (auc := figures["model"]["auc"]) is not None:
        n_rare = min(each["rows"] for each in figures["per_class"] if each["rows"])
        return "auc", max(2 * math.sqrt(auc * (1 - auc) / n_rare), _LEAST_GAIN)
    low, high = figures[f"{name}_interval"] or (-math.inf, math.inf)
    return name, max((high - low) / 2, _LEAST_GAIN * (abs(own) if name in LOWER_IS_BETTER else 1))


def stronger_models(
    model: Any, splits: Sequence[tuple[LabelledRows, LabelledRows]], evaluation: Evaluation, seed: int
) -> Iterator[StrongerModel]:
    """Yield the larger tree and boosting, each if it scores clearly better than the small tree.

    `model` is the fitted `Auto` tree, and `splits` pairs of training and held-out rows."""
    if evaluation._has_training_rows:  # on those, whatever learns most by heart would win
        return
    rows = splits[0][0]
    if len(rows) < _LEAST_ROWS or len(rows.classes) > _MOST_CLASSES or rows.table.n_columns > _MOST_COLUMNS:
        return
    name, margin = _figure_and_margin(evaluation, rows)
    own = evaluation._figures["model"][name]
    sign = -1 if name in LOWER_IS_BETTER else 1
    best_possible = 0 if name in LOWER_IS_BETTER else 1
    if name != "cost" and sign * (best_possible - own) <= margin:
        return
    costs = None if rows.labels is None else cost_matrix(model.costs, (rows.labels,))
    scorer = Scorer(list(dict.fromkeys([*rows.classes, *splits[0][1].classes])), costs)
    trees_in_stage = len(rows.classes) if len(rows.classes) > 2 else 1
    n_boosted = max(_MOST_CELLS // (len(splits) * rows.table.n_columns * trees_in_stage), 1000)
    candidates: list[int | None] = [None]  # boosting
    if model.chosen_["at_limit"]:
        candidates.insert(0, _TIMES_THE_LEAVES * model.chosen_["max_leaf_nodes"])
    for n_leaves in candidates:
        figures = []
        for training, held in splits:
            with warnings.catch_warnings(action="ignore"):
                if n_leaves is None:
                    sample = training.sample(n_boosted, np.random.default_rng(seed))
                    stronger = fit_copy(_boosting(model, len(training)), sample)
                else:
                    sample = training.in_memory()
                    stronger = fit_copy(_larger_tree(model, sample, n_leaves), sample)
            figures.append(scorer.score(stronger.fitted_model(), held)[name])
        defined = [figure for figure in figures if figure is not None]
        if not defined:
            continue
        figure = float(np.mean(defined))
        if sign * (figure - own) > margin:
            yield StrongerModel(n_leaves, name, figure, own)
