"""How often the ranges of `predict_interval` hold the truth, and how wide they are."""

from dataclasses import replace
from typing import Any

from fasttree.assess.metrics import Figures, Predictions, summary
from fasttree.assess.scored_rows import LabelledRows
from fasttree.model.fitted import FittedModel

COVERAGE = 0.8
_LEAST_ROWS = 9  # held out in training: fewer allow no range of that coverage


class RangeFigures:
    """Gathers the figures split by split, from the models that have ranges."""

    def __init__(self) -> None:
        self._by_split: list[Figures] = []

    def add(self, fitted: FittedModel, rows: LabelledRows, found: Predictions) -> None:
        """Score the ranges around a model's predictions for the rows."""
        model = fitted.model
        if model.intervals is None or model.intervals.n_rows < _LEAST_ROWS:
            return
        lower, upper = replace(fitted, on_unknown="route").predict_interval(rows.table, COVERAGE).T
        is_inside = (lower <= found.actual) & (found.actual <= upper)
        self._by_split.append({"coverage": found.mean(is_inside), "width": found.mean(upper - lower)})

    def figures(self) -> dict[str, Any]:
        """Return the means over the splits, with their spread, and the coverage that was aimed at."""
        return {"ranges": {"aim": COVERAGE, **summary(self._by_split)}} if self._by_split else {}
