"""Permutation importance: how much worse the score on held-out rows gets when one column is shuffled."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from fasttree.assess.metrics import LOWER_IS_BETTER, Figures, Scorer, summary
from fasttree.assess.scored_rows import LabelledRows, shuffled
from fasttree.data.matching import find_columns
from fasttree.model.fitted import FittedModel

_MOST_ROWS = 100_000  # over all folds
_MOST_COLUMNS = 100  # in a fold: those with the largest fall in impurity


def _harm(name: str, before: float | None, after: float | None) -> float | None:
    """Return how much worse a figure became."""
    if before is None or after is None:
        return None
    return after - before if name in LOWER_IS_BETTER else before - after


class Importances:
    """Gathers permutation importance fold by fold. The folds share the shuffles and rows, with one shuffle at least."""

    def __init__(self, scorer: Scorer, shuffles: int, n_folds: int, seed: int) -> None:
        self._scorer = scorer
        self._generator = np.random.default_rng(seed)
        self._shuffles_per_fold = math.ceil(shuffles / n_folds)
        self._rows_per_fold = max(_MOST_ROWS // n_folds, 1000)
        self._harms: list[dict[str, Figures]] = []  # for each shuffle, by column
        self._no_harm: Figures = {}  # 0 for every figure that some fold defines
        self._names: list[str] = []
        self._skipped: set[str] = set()

    def add(self, fitted: FittedModel, rows: LabelledRows, on_shuffle: Callable[[], Any]) -> None:
        """Shuffle each column that a fold's model tests, in its held-out rows."""
        if self._shuffles_per_fold == 0:
            return
        rows, model = rows.sample(self._rows_per_fold, self._generator), fitted.model
        self._names = model.schema.inputs.names
        positions = find_columns(model.schema, rows.table, "the model")
        falls = model.importances()
        tested = sorted(model.tested_inputs, key=lambda c: -falls[c])
        self._skipped.update(self._names[c] for c in tested[_MOST_COLUMNS:])
        intact = self._scorer.score(fitted, rows)
        self._no_harm |= {name: 0.0 for name, figure in intact.items() if figure is not None}

        harms: list[dict[str, Figures]] = [{} for _ in range(self._shuffles_per_fold)]
        for column in sorted(tested[:_MOST_COLUMNS]):
            for by_column in harms:
                table = shuffled(rows.table, positions[column], self._generator.permutation(len(rows)))
                figures = self._scorer.score(fitted, replace(rows, table=table))
                by_column[self._names[column]] = {name: _harm(name, intact[name], figures[name]) for name in intact}
                on_shuffle()
        self._harms += harms

    def _mean_harm(self, column: str) -> dict[str, Any]:
        """Return the mean harm to each figure, and its spread. A fold that does not test the column counts as 0."""
        by_shuffle = [harms.get(column, self._no_harm) for harms in self._harms]
        means = summary([{name: harm[name] for name in self._no_harm} for harm in by_shuffle])
        deviations = {name: spread["sd"] for name, spread in means.pop("spread", {}).items()}
        return {"column": column, **means, "sd": {name: deviations.get(name) for name in self._no_harm}}

    def figures(self) -> dict[str, Any]:
        """Return the columns, the most important first, but none that a model tests and that was never shuffled."""
        if not self._harms:
            return {}
        measured = {column for harms in self._harms for column in harms}
        columns = []
        for column in self._names:
            if column in measured:
                columns.append(self._mean_harm(column))
            elif column not in self._skipped:
                columns.append({"column": column, **self._no_harm, "sd": dict(self._no_harm)})
        # Accuracy comes last: where one class is rare it hardly moves, and AUC is what tells columns apart.
        order = sorted(self._no_harm, key=lambda name: name == "accuracy")
        columns.sort(key=lambda column: [-(column[name] or 0) for name in order])
        return {"shuffles": len(self._harms), "importance": columns}
