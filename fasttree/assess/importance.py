"""Permutation importance: how much worse the score on held-out rows gets when one column is shuffled."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from fasttree.assess.metrics import LOSSES, Figures, Scorer, summary
from fasttree.assess.scored_rows import LabelledRows, shuffled
from fasttree.data.encoding import find_columns

_MOST_ROWS = 100_000  # over all folds
_MOST_COLUMNS = 100  # in a fold: those with the largest fall in impurity


class Importances:
    """The shuffles and the rows are shared among the folds, and every fold gets a shuffle."""

    def __init__(self, scorer: Scorer, shuffles: int, n_folds: int, seed: int) -> None:
        self._scorer, self._generator = scorer, np.random.default_rng(seed)
        self._per_fold, self._most_rows = math.ceil(shuffles / n_folds), max(_MOST_ROWS // n_folds, 1000)
        self._harm: list[dict[str, Figures]] = []  # for each shuffle, by column
        self._none: Figures = {}
        self._names: list[str] = []
        self._skipped: set[str] = set()

    def add(self, estimator: Any, rows: LabelledRows, on_shuffle: Callable[[], Any]) -> None:
        if not self._per_fold:
            return
        rows, model = rows.sample(self._most_rows, self._generator), estimator.fitted_model().model
        self._names, positions = model.schema.inputs.names, find_columns(model.schema, rows.table, "the model")
        falls = model.importances()
        tested = sorted(model.tested_inputs, key=lambda c: -falls[c])
        self._skipped.update(self._names[c] for c in tested[_MOST_COLUMNS:])
        intact = self._scorer.score(estimator, rows)
        self._none |= {name: 0.0 for name, figure in intact.items() if figure is not None}

        def harm(column: int) -> Figures:
            table = shuffled(rows.table, positions[column], self._generator.permutation(len(rows)))
            figures = self._scorer.score(estimator, replace(rows, table=table))
            on_shuffle()
            return {
                name: None if old is None or new is None else new - old if name in LOSSES else old - new
                for name, old, new in zip(intact, intact.values(), figures.values(), strict=True)
            }

        found = {self._names[c]: [harm(c) for _ in range(self._per_fold)] for c in sorted(tested[:_MOST_COLUMNS])}
        self._harm += ({name: harms[k] for name, harms in found.items()} for k in range(self._per_fold))

    def facts(self) -> dict[str, Any]:
        """The columns that matter most come first. One that some tree reads but that was never shuffled is left out."""
        if not self._harm:
            return {}
        columns, measured = [], {name for harm in self._harm for name in harm}
        for name in self._names:
            if name in measured:
                found = summary([{key: harm.get(name, self._none)[key] for key in self._none} for harm in self._harm])
                spread = {key: each["sd"] for key, each in found.pop("spread", {}).items()}
                columns.append({"column": name, **found, "sd": {key: spread.get(key) for key in self._none}})
            elif name not in self._skipped:
                columns.append({"column": name, **self._none, "sd": dict(self._none)})
        # Where one class is rare, accuracy hardly moves, and AUC is what tells columns apart.
        order = sorted(self._none, key=lambda key: key == "accuracy")
        columns.sort(key=lambda column: [-(column[key] or 0) for key in order])
        return {"shuffles": len(self._harm), "importance": columns}
