"""Naive pure-Python trees to test the kernels against. Slow on purpose: nothing is incremental."""

import itertools
import math
from collections import defaultdict


def is_missing(value):
    return value is None or value != value


def class_weights(labels, weights):
    totals = defaultdict(float)
    for label, weight in zip(labels, weights, strict=True):
        totals[label] += weight
    return totals


def weighted_median(values, weights):
    pairs = sorted(zip(values, weights, strict=True))
    half, running = math.fsum(weights) / 2, 0.0
    for (value, weight), (following, _) in zip(pairs, [*pairs[1:], pairs[-1]], strict=True):
        running += weight
        if math.isclose(running, half, rel_tol=1e-12):
            return (value + following) / 2
        if running > half:
            return value
    raise AssertionError


def prediction(criterion, values, weights):
    if criterion == "absolute_error":
        return weighted_median(values, weights)
    return math.fsum(v * w for v, w in zip(values, weights, strict=True)) / math.fsum(weights)


def loss(criterion, values, weights):
    """Impurity times weight, of one output."""
    total = math.fsum(weights)
    if criterion == "gini":
        return sum(w * (1 - w / total) for w in class_weights(values, weights).values())
    if criterion == "entropy":
        return sum(w * math.log2(total / w) for w in class_weights(values, weights).values())
    centre = prediction(criterion, values, weights)
    pairs = zip(values, weights, strict=True)
    if criterion == "squared_error":
        return math.fsum(w * (v - centre) ** 2 for v, w in pairs)
    if criterion == "absolute_error":
        return math.fsum(w * abs(v - centre) for v, w in pairs)
    return math.fsum(w * v * math.log(v / centre) for v, w in pairs if v > 0)


class Cart:
    """`columns` and `outputs` are lists of lists; a column of text is categorical."""

    def __init__(self, columns, outputs, weights, criterion, min_leaf=1, min_weight=0.0):
        self.columns, self.outputs, self.weights = columns, outputs, weights
        self.criterion, self.min_leaf, self.min_weight = criterion, min_leaf, min_weight

    def loss(self, rows):
        weights = [self.weights[row] for row in rows]
        return sum(loss(self.criterion, [y[row] for row in rows], weights) for y in self.outputs)

    def allows(self, rows):
        if self.criterion == "poisson" and any(sum(y[row] for row in rows) == 0 for y in self.outputs):
            return False
        return len(rows) >= self.min_leaf and sum(self.weights[row] for row in rows) >= self.min_weight * (1 - 1e-12)

    def left_sides(self, column, rows):
        """Every way to split, lowest threshold first, and with missing values on the right first."""
        values = self.columns[column]
        gaps = [row for row in rows if is_missing(values[row])]
        distinct = sorted({values[row] for row in rows if not is_missing(values[row])})
        if distinct and isinstance(distinct[0], str):
            subsets = (s for size in range(len(distinct) + 1) for s in itertools.combinations(distinct, size))
        else:
            subsets = (distinct[: size + 1] for size in range(len(distinct)))
        for subset in map(set, subsets):
            left = [row for row in rows if values[row] in subset]
            yield left
            if gaps:
                yield left + gaps

    def splits(self, rows):
        """(loss, column, left rows) of every allowed split."""
        for column in range(len(self.columns)):
            for left in self.left_sides(column, rows):
                right = sorted(set(rows) - set(left))
                if left and right and self.allows(left) and self.allows(right):
                    yield self.loss(left) + self.loss(right), column, sorted(left)


def entropy(labels, parts):
    """Of the rows in `parts`, which maps a row to its weight."""
    return loss("entropy", [labels[row] for row in parts], list(parts.values())) / sum(parts.values())


def branchings(values, parts, levels):
    """(threshold, the known rows of each branch) for every way to split a column."""
    known = {row: weight for row, weight in parts.items() if not is_missing(values[row])}
    if levels:
        yield None, [{row: w for row, w in known.items() if values[row] == level} for level in levels]
        return
    for low, high in itertools.pairwise(sorted({values[row] for row in known})):
        yield (
            (low + high) / 2,
            [{r: w for r, w in known.items() if (values[r] > low) == side} for side in (False, True)],
        )


def gain(labels, parts, branches, criterion="entropy"):
    def total_loss(rows):
        return loss(criterion, [labels[row] for row in rows], list(rows.values())) if rows else 0.0

    known = {row: weight for branch in branches for row, weight in branch.items()}
    return (total_loss(known) - sum(map(total_loss, branches))) / sum(parts.values())


def id3(columns, labels, weights, fractions=None):
    """A tree of dictionaries, with `classes` (weights) and in inner nodes `column`, `threshold`, `children`."""
    fractions = dict.fromkeys(range(len(labels)), 1.0) if fractions is None else fractions
    parts = {row: weights[row] * fraction for row, fraction in fractions.items()}
    node = {"classes": class_weights([labels[row] for row in parts], parts.values())}
    if len(node["classes"]) < 2 or sum(fractions.values()) < 2 - 1e-9:
        return node
    candidates = []
    for column, values in enumerate(columns):
        levels = sorted({value for value in values if isinstance(value, str)})
        for threshold, branches in branchings(values, parts, levels):
            if sum(sum(fractions[row] for row in branch) >= 1 - 1e-9 for branch in branches) >= 2:
                candidates.append((gain(labels, parts, branches), column, threshold, branches))
    if not candidates:
        return node
    best = max(candidate[0] for candidate in candidates)
    _, column, threshold, branches = next(c for c in candidates if c[0] >= best - 1e-11 * entropy(labels, parts))
    known_weight = sum(sum(branch.values()) for branch in branches)
    children = []
    for branch in branches:
        share = sum(branch.values()) / known_weight
        gaps = {row: f * share for row, f in fractions.items() if share and is_missing(columns[column][row])}
        children.append(id3(columns, labels, weights, {row: fractions[row] for row in branch} | gaps))
    return node | {"column": column, "threshold": threshold, "children": children}
