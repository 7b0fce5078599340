"""The area under the ROC curve, for weighted rows."""

import numpy as np
from numpy.typing import NDArray


def weights_by_score(
    scores: NDArray[np.float64], is_hit: NDArray[np.bool_], weights: NDArray[np.float64]
) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]:
    """Return the distinct scores, highest first, with the weight of the rows and of the hits that have each."""
    if weights.min() == weights.max():  # sorting values is several times faster than sorting rows by them
        distinct, counts = np.unique(scores, return_counts=True)
        hit_counts = np.bincount(np.searchsorted(distinct, np.sort(scores[is_hit])), minlength=len(distinct))
        rows, hits = counts * weights[0], hit_counts * weights[0]
    else:
        distinct, places = np.unique(scores, return_inverse=True)
        rows, hits = np.bincount(places, weights), np.bincount(places, weights * is_hit)
    return distinct[::-1], rows[::-1], hits[::-1]


def area_under_roc(rows: NDArray[np.float64], hits: NDArray[np.float64]) -> float:
    """Return the chance that a hit outranks another row, from the weights by score. A tie counts half."""
    hit_shares, others = hits / hits.sum(), rows - hits
    return float(np.sum(others / (others.sum() or 1) * (np.cumsum(hit_shares) - hit_shares / 2)))
