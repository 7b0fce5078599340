"""How well probabilities rank the rows of one class: curves, lift, calibration and thresholds."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree.learn.auc import area_under_roc, weights_by_score

_MOST_POINTS = 1000
_TENTHS = np.linspace(0, 1, 11)


class Ranking(NamedTuple):
    """Rows by falling probability of one class. Tied rows count together, so nothing depends on their order."""

    scores: NDArray[np.float64]  # the distinct probabilities, highest first
    rows: NDArray[np.float64]  # the weight of the rows that have each
    hits: NDArray[np.float64]  # and of those among them that are of the class

    @classmethod
    def of(cls, scores: NDArray[np.float64], is_hit: NDArray[np.bool_], weights: NDArray[np.float64]) -> "Ranking":
        return cls(*weights_by_score(scores, is_hit, weights))

    @classmethod
    def side_by_side(cls, folds: Sequence["Ranking"]) -> "Ranking":
        """Return the ranking whose top tenth is the top tenth of each fold, and likewise for every other share.

        Each fold has a model of its own, so a probability in one says nothing of a row's rank in another.
        """
        if len(folds) == 1:
            return folds[0]
        totals = [fold.rows.sum() for fold in folds]
        shares = [np.append(0, np.cumsum(fold.rows)) / total for fold, total in zip(folds, totals, strict=True)]
        ends = np.unique(np.concatenate(shares).round(12))
        widths, middles = np.diff(ends), (ends[:-1] + ends[1:]) / 2
        scores, hits = np.zeros((2, len(widths)))
        for fold, own, total in zip(folds, shares, totals, strict=True):
            places = np.minimum(np.searchsorted(own, middles, side="right"), len(fold.rows)) - 1
            scores += fold.scores[places] * total
            hits += fold.hits[places] / fold.rows[places] * widths * total
        rows = widths * sum(totals)
        return cls(scores / sum(totals), rows, np.minimum(hits, rows))

    def average_precision(self) -> float:
        return float(np.sum(self.hits / self.hits.sum() * np.cumsum(self.hits) / np.cumsum(self.rows)))

    def auc(self) -> float:
        return area_under_roc(self.rows, self.hits)

    def curves(self) -> dict[str, Any]:
        """Return a point for each distinct probability; of very many, some evenly spread along the ROC curve."""
        hits, rows, others = np.cumsum(self.hits), np.cumsum(self.rows), np.cumsum(self.rows - self.hits)
        recall, precision, false_rate = hits / hits[-1], hits / rows, others / (others[-1] or 1)
        shown = np.arange(len(rows))
        if len(rows) > _MOST_POINTS:
            places = np.searchsorted(recall + false_rate, np.linspace(0, 2, _MOST_POINTS))
            shown = np.unique(np.minimum(places, len(rows) - 1))
        columns = {"threshold": self.scores, "recall": recall, "precision": precision}
        columns |= {"false_positive_rate": false_rate, "share_of_rows": rows / rows[-1]}
        return {name: values[shown].tolist() for name, values in columns.items()}

    def deciles(self) -> list[dict[str, float]]:
        """Return the rate, lift and gain of each tenth. One that ends among tied rows takes its share of them."""
        rows = np.append(0, np.cumsum(self.rows))
        hits, expected = (
            np.interp(_TENTHS, rows / rows[-1], np.append(0, np.cumsum(amounts)) / rows[-1])
            for amounts in (self.hits, self.rows * self.scores)
        )
        columns = {"share_of_rows": _TENTHS[1:], "rate": 10 * np.diff(hits), "predicted_rate": 10 * np.diff(expected)}
        gains = hits / hits[-1]
        return _records(
            columns | {"lift": 10 * np.diff(gains), "gain": gains[1:], "cumulative_lift": gains[1:] / _TENTHS[1:]}
        )

    def calibration(self) -> list[dict[str, float]]:
        """Return the predicted and the actual rate in ten bins of equal width, without the empty ones."""
        bins = np.searchsorted(_TENTHS[1:-1], self.scores)
        rows, hits, expected = (
            np.bincount(bins, amounts, 10) for amounts in (self.rows, self.hits, self.rows * self.scores)
        )
        used = np.flatnonzero(rows)
        columns = {"low": used / 10, "high": (used + 1) / 10, "rows": rows[used]}
        return _records(columns | {"predicted_rate": expected[used] / rows[used], "rate": hits[used] / rows[used]})

    def thresholds(self, costs: NDArray[np.float64] | None) -> list[dict[str, float]]:
        """Return the counts at 0.5, and at round thresholds that catch each further tenth of the class, and 95%.

        `costs` is by [actual, predicted], with the class second.
        """
        hits, rows = np.cumsum(self.hits), np.cumsum(self.rows)
        reaching = self.scores[np.searchsorted(hits, np.append(_TENTHS[1:], 0.95) * hits[-1] * (1 - 1e-12))]
        tried = np.array([0.5, *map(_rounded_down, reaching.tolist())])  # of those that flag the same rows, the first
        n_above, first = np.unique(np.searchsorted(-self.scores, -tried, side="right"), return_index=True)
        tried, last = tried[first][n_above > 0], n_above[n_above > 0] - 1
        flagged, caught = rows[last], hits[last]
        missed, false_alarms = hits[-1] - caught, flagged - caught
        columns = {
            "threshold": tried,
            "flagged": flagged,
            "caught": caught,
            "missed": missed,
            "false_alarms": false_alarms,
        }
        columns |= {"precision": caught / flagged, "recall": caught / hits[-1]}
        if costs is not None:
            amounts = np.array([rows[-1] - flagged - missed, false_alarms, missed, caught])
            columns["cost"] = (amounts * costs.reshape(4, 1)).sum(axis=0) / rows[-1]
        return _records(columns)


def _rounded_down(score: float) -> float:
    """Return the score, rounded down to two significant digits."""
    if score < 1e-100:
        return 0.0
    rounded = float(f"{score:.2g}")
    return rounded if rounded <= score else float(f"{rounded - 10 ** (math.floor(math.log10(score)) - 1):.2g}")


def _records(columns: dict[str, NDArray[Any]]) -> list[dict[str, float]]:
    return [dict(zip(columns, row, strict=True)) for row in np.column_stack(list(columns.values())).tolist()]
