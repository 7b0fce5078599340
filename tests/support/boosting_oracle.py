"""Naive gradient boosting in NumPy, with a threshold between every two values and every subset of levels."""

import itertools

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
    y = y.reshape(len(y), -1)
    mean = np.average(y, axis=0, weights=weights)
    if loss == "squared_error":
        return mean, lambda raw: (raw - y, np.ones_like(raw))
    power = {"poisson": 1, "tweedie": 1.5, "gamma": 2}[loss]

    def of_tweedie(raw):
        observed, expected = y * np.exp((1 - power) * raw), np.exp((2 - power) * raw)
        return expected - observed, (2 - power) * expected + (power - 1) * observed

    return np.log(mean), of_tweedie


def left_sides(X, rows, categorical):
    for position, column in enumerate(X.T):
        gaps = rows & np.isnan(column)
        values = np.unique(column[rows & ~gaps])
        if position in categorical:
            subsets = itertools.chain(*(itertools.combinations(values, size + 1) for size in range(len(values))))
            sides = (np.isin(column, subset) for subset in subsets)
        else:
            sides = (column <= value for value in values)
        for side in sides:
            yield rows & side
            yield rows & side | gaps


def leaves_of(X, gradients, hessians, max_leaves, min_leaf, l2, categorical=()):
    """The rows of each leaf of one tree, for gradients of shape (rows, outputs)."""

    def worth(rows):
        return np.sum(gradients[rows].sum(axis=0) ** 2 / (hessians[rows].sum(axis=0) + l2))

    leaves = [np.ones(len(X), dtype=bool)]
    while len(leaves) < max_leaves:
        offers = [
            (worth(left) + worth(rows & ~left) - worth(rows), i, left)
            for i, rows in enumerate(leaves)
            for left in left_sides(X, rows, categorical)
            if min(left.sum(), (rows & ~left).sum()) >= min_leaf
        ]
        if not offers or max(offer[0] for offer in offers) <= 0:
            break
        _, i, left = max(offers, key=lambda offer: offer[0])
        leaves[i : i + 1] = [left, leaves[i] & ~left]
    return leaves


def raw_scores(
    X, y, weights, loss, n_stages, rate, max_leaves, min_leaf, l2, *, one_tree=False, categorical=(), raw=None
):
    """Of the training rows. With `one_tree` a stage has one for all scores, and with `raw` it starts from those."""
    start, derivatives = start_and_derivatives(loss, y, weights)
    raw = np.tile(start, (len(X), 1)) if raw is None else raw.copy()
    for _ in range(n_stages):
        gradients, hessians = (part * weights[:, None] for part in derivatives(raw))
        for scores in [slice(None)] if one_tree else [slice(k, k + 1) for k in range(len(start))]:
            g, h = gradients[:, scores], hessians[:, scores]
            for rows in leaves_of(X, g, h, max_leaves, min_leaf, l2, categorical):
                step = -g[rows].sum(axis=0) / (h[rows].sum(axis=0) + l2)
                raw[rows, scores] += rate * (step if loss == "squared_error" else step.clip(-10, 10))
    return raw


def huber_scores(X, y, delta, n_stages, rate, max_leaves, min_leaf):
    """Friedman's M_TreeBoost, with a fixed delta."""

    def step_for(residuals):
        return np.median(residuals) + np.clip(residuals - np.median(residuals), -delta, delta).mean()

    raw = np.full(len(y), step_for(y))
    for _ in range(n_stages):
        gradients = np.clip(raw - y, -delta, delta)[:, None]
        for rows in leaves_of(X, gradients, np.ones_like(gradients), max_leaves, min_leaf, 0):
            raw[rows] += rate * step_for((y - raw)[rows])
    return raw
