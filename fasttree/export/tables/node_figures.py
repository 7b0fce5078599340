"""How many rows reach each node, and how well its prediction suits them."""

import math
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree.export.conditions import Visit
from fasttree.export.text import printed_values
from fasttree.export.text.node_words import Nodes, part_of, place_of_positive
from fasttree.export.text.wording import Wording
from fasttree.learn.dataset import targets_like
from fasttree.model.row_ends import RowEnds

_Z = NormalDist().inv_cdf(0.975)


def wilson_interval(correct: float, rows: float) -> tuple[float, float]:
    """Return the 95% interval of a share."""
    centre = correct + _Z**2 / 2
    spread = _Z * math.sqrt(max(correct * (1 - correct / rows), 0) + _Z**2 / 4)
    low, high = (centre - spread) / (rows + _Z**2), (centre + spread) / (rows + _Z**2)
    low = 0.0 if correct == 0 else max(low, 0.0)
    high = 1.0 if correct == rows else min(high, 1.0)
    return low, high


def margin(standard_error: float, n_rows: float) -> float:
    """Half the width of the 95% interval of a mean."""
    from scipy.special import stdtrit

    return float(stdtrit(n_rows - 1, 0.975) * standard_error)


def class_of_interest(positive: Any, classes: list[Any], totals: NDArray[Any]) -> int | None:
    """The position of `positive`; by default of the rarer of two classes, or the second if they are as common."""
    if positive is None:
        if len(classes) != 2:
            return None
        return 1 if totals[1] <= totals[0] else 0
    return place_of_positive(positive, classes)


class Figures(NamedTuple):
    """Arrays by node. One that does not apply to the model or the rows is None."""

    rows: NDArray[np.float64]
    correct: NDArray[np.float64] | None = None
    mean_squared_error: NDArray[np.float64] | None = None
    distinct: NDArray[Any] | None = None  # where the others count draws, which add no evidence by repeating a row
    rates: NDArray[np.float64] | None = None  # the share of the rows in the node's class of interest; or their mean
    base_rates: NDArray[np.float64] | None = None  # the same, over all rows

    def confidence(self, node: int) -> float | None:
        return None if self.correct is None or not self.rows[node] else float(self.correct[node] / self.rows[node])

    def interval(self, node: int) -> tuple[float, float] | None:
        return self._share_interval(self.confidence(node), node)

    def _share_interval(self, share: float | None, node: int) -> tuple[float, float] | None:
        rows = float((self.rows if self.distinct is None else self.distinct)[node])
        return wilson_interval(share * rows, rows) if share is not None and rows else None

    def rate(self, node: int) -> float | None:
        return None if self.rates is None or not self.rows[node] else float(self.rates[node])

    def rate_interval(self, node: int, predicted: float) -> tuple[float, float] | None:
        """Return the 95% interval of `rate`. For a quantity, the node's errors are measured from `predicted`."""
        rate, rmse, rows = self.rate(node), self.rmse(node), self.rows[node]
        if self.correct is not None or rate is None:
            return self._share_interval(rate, node)
        if rmse is None or rows < 2:
            return None
        half = margin(math.sqrt(max(rmse**2 - (rate - predicted) ** 2, 0) / (rows - 1)), rows)
        return rate - half, rate + half

    def lift(self, node: int) -> float | None:
        rate, base = self.rate(node), 0 if self.base_rates is None else self.base_rates[node]
        return float(rate / base) if rate is not None and base > 0 else None

    def rmse(self, node: int) -> float | None:
        errors = self.mean_squared_error
        return None if errors is None or not self.rows[node] else math.sqrt(max(errors[node], 0))

    def describe(self, node: int, wording: Wording) -> str:
        interval, rmse, say = self.interval(node), self.rmse(node), wording.say
        if interval is None or self.correct is None:
            rows = say("rows", n=printed_values.count(self.rows[node])) if self.rows[node] else say("no_rows")
            return rows if rmse is None or wording.plain else say("rule_rmse", rows=rows, rmse=wording.number(rmse))
        counts = part_of(self.correct[node], self.rows[node], self.distinct is not None, say)
        share, low, high = map(printed_values.percent, (self.correct[node] / self.rows[node], *interval))
        return say(wording.in_style("rule_interval"), counts=counts, share=share, low=low, high=high)


def training_figures(nodes: Nodes, of_interest: NDArray[np.intp] | None) -> Figures:
    """Return the figures of the training rows. `of_interest` has a class for each node, if there is one output."""
    tree, every = nodes.tree, np.arange(nodes.tree.n_nodes)
    if of_interest is not None:
        counts, rows = nodes.counts[:, 0], nodes.rows
        rates = counts[every, of_interest] / np.where(rows > 0, rows, 1)
        return Figures(
            rows,
            correct=counts[every, nodes.decisions[:, 0]],
            distinct=tree.rows if nodes.counts_draws else None,
            rates=rates,
            base_rates=counts[0, of_interest] / rows[0],
        )
    squared_errors = tree.impurities() if tree.criterion == "squared_error" else None
    figures = Figures(tree.rows.astype(np.float64), mean_squared_error=squared_errors)
    if tree.n_outputs > 1:
        return figures
    return figures._replace(rates=tree.value[:, 0], base_rates=np.full(tree.n_nodes, tree.value[0, 0]))


def held_out_figures(
    nodes: Nodes, of_interest: NDArray[np.intp] | None, ends: list[Visit], leaves: NDArray[np.int64], y: Any
) -> Figures:
    """Return the figures of rows that reached these `leaves`. Only the nodes among `ends` get any."""
    model, tree = nodes.model, nodes.tree
    is_end = np.isin(np.arange(tree.n_nodes), [end.node for end in ends])
    reached = tree.nearest(is_end)[leaves]
    row_ends = RowEnds.undivided(reached)
    rows = row_ends.sums_at_ends(tree)
    if y is None or not len(leaves):
        return Figures(rows)
    actual = targets_like(model, y, len(leaves))

    def means(by_row: NDArray[Any]) -> NDArray[np.float64]:
        return row_ends.sums_at_ends(tree, by_row) / np.maximum(rows, 1)

    if not model.classes:
        squared_errors = np.square(actual - tree.value[reached]).mean(axis=1)
        figures = Figures(rows, mean_squared_error=means(squared_errors))
        if tree.n_outputs > 1:
            return figures
        return figures._replace(rates=means(actual[:, 0]), base_rates=np.full(tree.n_nodes, actual.mean()))
    is_right = np.all(actual == nodes.decisions[reached], axis=1)
    figures = Figures(rows, correct=row_ends.sums_at_ends(tree, is_right))
    if of_interest is None:
        return figures
    labels = actual[:, 0]  # -1 for a class that the model lacks
    shares = np.bincount(labels[labels >= 0], minlength=tree.n_classes) / len(labels)
    return figures._replace(rates=means(labels == of_interest[reached]), base_rates=shares[of_interest])
