"""Naive gradient boosting in NumPy, with a threshold between every two values."""

import numpy as np


def softmax(raw):
    terms = np.exp(raw - raw.max(axis=1, keepdims=True))
    return terms / terms.sum(axis=1, keepdims=True)


def start_and_derivatives(loss, y, weights):
    """The best constant raw scores, and a function from raw scores to (gradients, hessians)."""
    if loss == "log_loss":
        truth = np.eye(y.max() + 1)[y]
        logs = np.log(np.average(truth, axis=0, weights=weights))
        if len(logs) == 2:
            return logs[1:] - logs[0], lambda raw: ((p := 1 / (1 + np.exp(-raw))) - truth[:, 1:], p * (1 - p))
        return logs - logs.mean(), lambda raw: ((p := softmax(raw)) - truth, p * (1 - p))
    mean, y = np.average(y, weights=weights, keepdims=True), y[:, None]
    return {
        "squared_error": (mean, lambda raw: (raw - y, np.ones_like(raw))),
        "poisson": (np.log(mean), lambda raw: (np.exp(raw) - y, np.exp(raw))),
        "gamma": (np.log(mean), lambda raw: (1 - y * np.exp(-raw), y * np.exp(-raw))),
    }[loss]


def left_sides(X, rows):
    for column in X.T:
        gaps = rows & np.isnan(column)
        for value in np.unique(column[rows & ~gaps]):
            yield rows & (column <= value)
            yield rows & (column <= value) | gaps


def tree_steps(X, gradients, hessians, max_leaves, min_leaf, l2):
    def worth(rows):
        return gradients[rows].sum() ** 2 / (hessians[rows].sum() + l2)

    leaves = [np.ones(len(X), dtype=bool)]
    while len(leaves) < max_leaves:
        offers = [
            (worth(left) + worth(rows & ~left) - worth(rows), i, left)
            for i, rows in enumerate(leaves)
            for left in left_sides(X, rows)
            if min(left.sum(), (rows & ~left).sum()) >= min_leaf
        ]
        if not offers or max(offer[0] for offer in offers) <= 0:
            break
        _, i, left = max(offers, key=lambda offer: offer[0])
        leaves[i : i + 1] = [left, leaves[i] & ~left]
    return sum(rows * -gradients[rows].sum() / (hessians[rows].sum() + l2) for rows in leaves)


def raw_scores(X, y, weights, loss, n_stages, rate, max_leaves, min_leaf, l2):
    """Of the training rows."""
    start, derivatives = start_and_derivatives(loss, y, weights)
    raw = np.tile(start, (len(X), 1))
    for _ in range(n_stages):
        gradients, hessians = (part * weights[:, None] for part in derivatives(raw))
        steps = [tree_steps(X, g, h, max_leaves, min_leaf, l2) for g, h in zip(gradients.T, hessians.T, strict=True)]
        raw = raw + rate * np.column_stack(steps)
    return raw
