"""`fasttree evaluate`."""

from argparse import Namespace
from dataclasses import replace
from typing import Any

import numpy as np

import fasttree
from fasttree.cli.console import Console, aligned, counted
from fasttree.cli.inputs import Rows
from fasttree.cli.saved import classes_of, read_labelled
from fasttree.cli.scoring import LOSSES, TITLES, Figures, Outcomes, Scorer, always, with_spread, written
from fasttree.export.figures import wilson_interval

_SHUFFLES = 5
_MOST_CLASSES_IN_MATRIX = 30


def _class_facts(outcomes: Outcomes, scorer: Scorer, accuracy: float) -> dict[str, Any]:
    size, weights = len(scorer.classes), outcomes.weights
    matrix = np.bincount(outcomes.actual * size + outcomes.predicted, weights, size * size).reshape(size, size)
    scaled = weights / weights.max()
    effective_rows = scaled.sum() ** 2 / (scaled**2).sum()  # Kish's: unequal weights tell less than their number
    return {
        "accuracy_interval": list(wilson_interval(accuracy * effective_rows, effective_rows)),
        "classes": scorer.classes,
        "confusion_matrix": [[int(n) if n == int(n) else n for n in row] for row in matrix.tolist()],
        "per_class": [
            {
                "class": label,
                "precision": float(matrix[k, k] / matrix[:, k].sum()) if matrix[:, k].any() else None,
                "recall": float(matrix[k, k] / matrix[k].sum()) if matrix[k].any() else None,
                "rows": int(np.count_nonzero(outcomes.actual == k)),
            }
            for k, label in enumerate(scorer.classes)
        ],
    }


def _importances(
    estimator: Any, rows: Rows, scorer: Scorer, intact: Figures, seed: int, console: Console
) -> list[dict[str, Any]]:
    """How much worse each figure gets when one column is shuffled; the columns that matter most come first."""
    generator, model = np.random.default_rng(seed), estimator._fitted()
    tested = {int(c) for tree in model.trees for c in np.unique(tree.feature)}
    defined = {name: figure for name, figure in intact.items() if figure is not None}
    signs = np.array([1 if name in LOSSES else -1 for name in defined])
    found = []
    with console.progress("Shuffling", "columns", rows.X.num_columns) as bar:
        for c, name in enumerate(rows.X.column_names):
            harm = np.zeros((_SHUFFLES, len(defined)))
            for shuffle in range(_SHUFFLES if c in tested else 0):
                X = rows.X.set_column(c, name, rows.X.column(c).take(generator.permutation(len(rows))))
                figures = scorer.figures(scorer.outcomes(estimator, replace(rows, X=X)))
                harm[shuffle] = signs * (np.array([figures[key] for key in defined]) - list(defined.values()))
            means, spreads = (
                dict(zip(defined, row.tolist(), strict=True)) for row in (harm.mean(0), harm.std(0, ddof=1))
            )
            found.append({"column": name, **means, "sd": spreads})
            bar.update()
    # Where one class is rare, accuracy hardly moves, and AUC is what tells columns apart.
    order = sorted(defined, key=lambda key: key == "accuracy")
    return sorted(found, key=lambda column: [-column[key] for key in order])


def _describe_figures(facts: dict[str, Any], label: str) -> list[str]:
    names = [name for name in TITLES if name in facts]
    rows = [["", *(TITLES[name] for name in names)], ["this model", *(written(name, facts[name]) for name in names)]]
    for constant in facts["constants"]:
        rows.append([f"baseline: {always(constant['answer'])}", *(written(name, constant[name]) for name in names)])
    lines = [f"Score on the {counted(facts['rows'], 'row')} of {label}", "", *aligned(rows)]
    if "accuracy_interval" in facts:
        low, high = (written("accuracy", end) for end in facts["accuracy_interval"])
        lines += ["", f"  The 95% confidence interval of the accuracy is {low} to {high}."]
    return lines


def _describe_classes(facts: dict[str, Any]) -> list[str]:
    labels = list(map(str, facts["classes"]))
    rows = [["class", "precision", "recall", "rows"]]
    for label, each in zip(labels, facts["per_class"], strict=True):
        rows.append([label, *(written(name, each[name]) for name in ("precision", "recall")), f"{each['rows']:,}"])
    matrix = [["actual \\ predicted", *labels]]
    for label, counts in zip(labels, facts["confusion_matrix"], strict=True):
        matrix.append([label, *(f"{count:,}" if isinstance(count, int) else f"{count:,.2f}" for count in counts)])
    fits = len(labels) <= _MOST_CLASSES_IN_MATRIX
    return ["Confusion matrix", "", *(aligned(matrix) if fits else ["  Too wide; --json has it."]), "", *aligned(rows)]


def _describe_importances(columns: list[dict[str, Any]]) -> list[str]:
    names = list(columns[0]["sd"])
    rows = [["column", *(f"{'rise' if name in LOSSES else 'fall'} in {TITLES[name]}" for name in names)]]
    for column in columns:
        rows.append([column["column"], *(with_spread(n, column[n], column["sd"][n]) for n in names)])
    return [f"Importance: the harm of shuffling one column, over {_SHUFFLES} shuffles", "", *aligned(rows)]


def run(arguments: Namespace, console: Console) -> None:
    estimator = fasttree.load(arguments.model)
    policy = arguments.on_unknown or estimator.on_unknown
    estimator.set_params(on_unknown="route", n_jobs=arguments.n_jobs)._check_parameters()
    rows = read_labelled(arguments.data, estimator, arguments, console, policy, arguments.weight)
    scorer = Scorer.of(estimator, rows)
    outcomes = scorer.outcomes(estimator, rows)
    figures = scorer.figures(outcomes)
    facts: dict[str, Any] = {"task": "classification" if scorer.classes else "regression", "rows": len(rows), **figures}
    facts["constants"] = [
        {"answer": scorer.answer(constant), **scorer.constant_figures(scorer.truth(rows), constant)}
        for constant in scorer.best_constants(outcomes)
    ]
    if scorer.classes:
        facts |= _class_facts(outcomes, scorer, facts["accuracy"])
    if strangers := scorer.classes[len(classes_of(estimator._fitted())) :]:
        console.note(f"The model cannot predict the classes that training did not see: {strangers[:10]}.")
    if arguments.importance:
        facts["importance"] = _importances(estimator, rows, scorer, figures, arguments.random_state, console)
    if arguments.json:
        console.report_json(facts)
        return
    console.report(
        _describe_figures(facts, "standard input" if arguments.data == "-" else arguments.data),
        _describe_classes(facts) if scorer.classes else [],
        _describe_importances(facts["importance"]) if arguments.importance else [],
    )
