"""Honest scores: models fitted without the rows that they are scored on, beside simpler ones."""

import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np

from fasttree.cli.console import Console, aligned
from fasttree.cli.fitting import Trainer
from fasttree.cli.inputs import Rows
from fasttree.cli.scoring import TITLES, Figures, Scorer, always, with_spread, written
from fasttree.cli.splits import Splitter
from fasttree.cli.study import Study
from fasttree.files.read_options import flag
from fasttree.learn.single import Fold

Trial = tuple[dict[str, Any], Rows]  # fitted estimators by their part in the comparison, and rows new to them

_LEAK_SAMPLE = 4000
_LEAK_LEAST_ROWS = 40
_LEAK_ERROR_LEFT = {True: 0.1, False: 0.03}  # of a constant's error, in classification and in regression


def one_split(trainer: Trainer, study: Study, rows: Rows) -> Any:
    with warnings.catch_warnings(action="ignore"):
        return trainer.small_tree(study.classifies, max_depth=1).fit(rows)


def run_trials(
    trainer: Trainer, study: Study, splitter: Splitter, folds: list[Fold], console: Console
) -> Iterable[Trial]:
    rows, routing = study.rows, trainer.changed(on_unknown="route")
    with console.progress("Scoring", "fits", len(folds)) as bar:
        for kept, held in folds:
            training = rows.take(kept)
            with warnings.catch_warnings(action="ignore"):  # the fit on all rows gives those that matter
                fitted = routing.fit(training, splitter.within(kept))
            yield {"model": fitted, "one_split": one_split(trainer, study, training)}, rows.take(held)
            bar.update()


def _summary(by_fold: list[Figures]) -> dict[str, Any]:
    defined = {name: [f for figures in by_fold if (f := figures[name]) is not None] for name in by_fold[0]}
    summary: dict[str, Any] = {name: float(np.mean(values)) if values else None for name, values in defined.items()}
    if len(by_fold) > 1:
        summary["spread"] = {
            name: {"sd": float(np.std(values, ddof=1)), "min": min(values), "max": max(values)}
            for name, values in defined.items()
            if len(values) > 1
        }
    return summary


def score(method: str, trials: Iterable[Trial], scorer: Scorer, scored_rows: Rows) -> dict[str, Any]:
    """Each figure's mean over the trials. The constants are the best there are for `scored_rows`."""
    constants = scorer.best_constants(scorer.truth(scored_rows))
    of_models: dict[str, list[Figures]] = {}
    of_constants: list[list[Figures]] = [[] for _ in constants]
    for estimators, held in trials:
        for part, estimator in estimators.items():
            of_models.setdefault(part, []).append(scorer.figures(scorer.outcomes(estimator, held)))
        for constant, figures in zip(constants, of_constants, strict=True):
            figures.append(scorer.constant_figures(scorer.truth(held), constant))
    return {
        "method": method,
        "splits": len(of_models["model"]),
        **{part: _summary(figures) for part, figures in of_models.items()},
        "constants": [
            {"answer": scorer.answer(constant), **_summary(figures)}
            for constant, figures in zip(constants, of_constants, strict=True)
        ],
    }


def describe_score(facts: dict[str, Any], noun: str) -> list[str]:
    names = [name for name in TITLES if name in facts["model"]]

    def cells(summary: dict[str, Any]) -> list[str]:
        spread = summary.get("spread", {})
        return [with_spread(name, summary[name], spread.get(name, {}).get("sd")) for name in names]

    rows = [["", *(TITLES[name] for name in names)], [f"this {noun}", *cells(facts["model"])]]
    rows += [["baseline: one split", *cells(facts["one_split"])]] if "one_split" in facts else []
    rows += [[f"baseline: {always(constant['answer'])}", *cells(constant)] for constant in facts["constants"]]
    lines = [f"Held-out score: {facts['method']}", "", *aligned(rows)]
    if spread := facts["model"].get("spread", {}).get(names[0]):
        low, high = (written(names[0], spread[end]) for end in ("min", "max"))
        lines += [
            "",
            f"  ± is the standard deviation over {facts['splits']} splits, in which the {noun}'s {TITLES[names[0]]} "
            f"ran from {low} to {high}.",
        ]
    return lines


def leak_notes(trainer: Trainer, study: Study, scorer: Scorer, seed: int) -> list[str]:
    """Name the columns from which a small tree predicts new rows almost without error."""
    rows = study.rows
    if len(rows) < _LEAK_LEAST_ROWS or len(study.features) < 2:
        return []
    picked = np.random.default_rng(seed).permutation(len(rows))[:_LEAK_SAMPLE]
    training, held = rows.take(picked[len(picked) // 3 :]), rows.take(picked[: len(picked) // 3])
    truth = scorer.truth(held)

    def error(predicted: Any) -> float:
        return truth.mean(truth.actual != predicted if study.classifies else (truth.actual - predicted) ** 2)

    constant = scorer.best_constants(truth)[-1]
    if np.count_nonzero(truth.actual != constant) < 5:  # too few to tell a leak from luck
        return []
    small = trainer.small_tree(study.classifies, max_leaf_nodes=max(32, 2 * len(scorer.classes)), min_samples_leaf=3)
    small.parameters.pop("costs", None)
    notes = []
    for name in study.features:
        alone = small.changed(categorical_features=[name] if name in study.categorical else None)
        with warnings.catch_warnings(action="ignore"):
            fitted = alone.fit(Rows(training.X.select([name]), training.y, training.weights))
        predicted = scorer.outcomes(fitted, Rows(held.X.select([name]), held.y)).predicted
        if error(predicted) <= _LEAK_ERROR_LEFT[study.classifies] * error(constant):
            if study.classifies:
                figure = f"{1 - error(predicted):.0%} of held-out rows right"
            else:
                figure = f"an R² of {1 - error(predicted) / error(constant):.3f} on held-out rows"
            notes.append(
                f"Possible leak: column {name!r} alone gets {figure}. If it is known only once "
                f"{study.target!r} is, leave it out with {flag('ignore', name)}."
            )
    return notes
