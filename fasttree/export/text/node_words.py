"""What a node of a single tree holds and predicts, in figures and in words."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree.data.alerts import did_you_mean
from fasttree.data.columns import as_level
from fasttree.data.spelled import LevelPlaces
from fasttree.export.conditions import Condition
from fasttree.export.text import printed_values
from fasttree.export.text.languages import Phrasebook
from fasttree.export.text.wording import Wording
from fasttree.kernels.tree import topology
from fasttree.model.model import Model
from fasttree.model.tree import BY_HAND

_MOST_RATE_DECIMALS = 8


def as_plain(label: Any) -> Any:
    """One row of `Model.labels` as Python objects; a tuple for several outputs."""
    if isinstance(label, np.ndarray):
        return tuple(map(as_plain, label))
    if isinstance(label, np.datetime64 | np.timedelta64):  # in nanoseconds, `item` would give an integer
        label = label.astype(f"{label.dtype.kind}8[us]") if np.datetime_data(label.dtype)[0] == "ns" else label
    return label.item() if isinstance(label, np.generic) else label


def bracketed(items: list[str]) -> str:
    return items[0] if len(items) == 1 else f"[{', '.join(items)}]"


def part_of(part: float, whole: float, are_draws: bool, say: Phrasebook) -> str:
    return say(
        "part_of_draws" if are_draws else "part_of_rows", part=printed_values.count(part), n=printed_values.count(whole)
    )


def place_of_positive(positive: Any, classes: list[Any]) -> int:
    """Return the position of the class that `positive` names."""
    if not classes:
        raise ValueError("positive names a class, and is for a classifier with one output.")
    place = LevelPlaces(classes).get(as_level(positive))
    if place is None:
        hint = did_you_mean(positive, classes)
        raise ValueError(f"positive={positive!r} is not among the classes {classes[:20]}.{hint}")
    return int(place)


def _rate(share: float) -> str:
    """Write a share as a percentage with one decimal, or as many as keep it from reading as 0% or 100%."""
    if share in (0, 1):
        return f"{share:.0%}"
    decimals = 1
    while decimals < _MOST_RATE_DECIMALS and round(100 * share, decimals) in (0, 100):
        decimals += 1
    return f"{share:.{decimals}%}"


class Nodes:
    """The nodes of one tree, for its exports to describe.

    Counts are of rows, whatever their weights. Predictions are those of `predict`, costs included. With a
    `positive` class, a node reads as the share of its rows that are of that class.
    """

    def __init__(self, model: Model, wording: Wording, positive: Any = None) -> None:
        self.model, self.tree, self.wording, self.say = model, model.trees[0], wording, wording.say
        classes = model.class_levels() if model.n_outputs == 1 else []
        self.positive = None if positive is None else place_of_positive(positive, classes)

    @cached_property
    def counts(self) -> NDArray[np.float64]:
        """The rows by class, as (nodes, outputs, classes)."""
        tree = self.tree
        return tree.class_counts().astype(np.float64).reshape(tree.n_nodes, tree.n_outputs, tree.n_classes)

    @cached_property
    def class_weights(self) -> NDArray[np.float64]:
        """`Tree.value`, without the token weight by which a refitted node that has no rows predicts."""
        return self.tree.value * (self.tree.rows > 0)[:, None]

    @cached_property
    def rows(self) -> NDArray[np.float64]:
        return self.counts[:, 0].sum(axis=1) if self.model.classes else self.tree.rows.astype(np.float64)

    @cached_property
    def counts_draws(self) -> bool:
        """Whether `counts` are of draws: a forest's tree counts a row by class each time that it was drawn."""
        return bool(self.rows[0] > self.tree.rows[0] + 0.5)

    @cached_property
    def decisions(self) -> NDArray[np.intp]:
        """(nodes, outputs): the position of the predicted class."""
        model = self.model
        shares = (model.probabilities(model.node_predictions, k) for k in range(model.n_outputs))
        return np.stack(list(map(model.decide, shares)), axis=1)

    @cached_property
    def _leaves_below(self) -> NDArray[np.float64]:
        return topology.subtree_sums(self.tree, np.ones(self.tree.n_nodes))

    def by_class(self, table: NDArray[Any], node: int) -> list[list[float]]:
        """For each output, a node's entries in a table shaped like `Tree.value`, without the padding."""
        padded = table[node].reshape(self.tree.n_outputs, -1).tolist()
        return [row[: len(known)] for row, known in zip(padded, self.model.classes, strict=True)]

    def branch(self, test: Condition, parent: int) -> str:
        text = self.wording.condition(test)
        return self.say("by_hand", condition=text) if self.tree.route[parent] & BY_HAND else text

    def prediction(self, node: int) -> str:
        if not self.model.classes:
            return bracketed([self.wording.number(value) for value in self.tree.value[node].tolist()])
        return bracketed([names[k] for names, k in zip(self.wording.classes, self.decisions[node], strict=True)])

    def support(self, node: int) -> str:
        """Such as "161 of 170": the rows of the predicted class, and all rows."""
        if not self.rows[node]:
            return self.say("no_rows")
        if len(self.model.classes) != 1:
            return self.say("rows", n=printed_values.count(self.tree.rows[node]))
        return part_of(self.counts[node, 0, self.decisions[node, 0]], self.rows[node], self.counts_draws, self.say)

    def rate(self, node: int) -> str:
        """Such as "1.1% bad, of 2,928": the share of the rows that are of the `positive` class, and all rows."""
        assert self.positive is not None
        rows = self.rows[node]
        if not rows:
            return self.say("no_rows")
        n_rows = f"{rows:,.0f}" if rows.is_integer() else printed_values.count(rows)
        rate, label = _rate(self.counts[node, 0, self.positive] / rows), self.wording.classes[0][self.positive]
        return self.say("rate_among_rows", rate=rate, label=label, n=n_rows)

    def evidence(self, node: int) -> str:
        """Return what stands beside a node's prediction: its `rate` if a class is `positive`, or else its `support`."""
        return self.support(node) if self.positive is None else self.rate(node)

    def plain_lines(self, node: int) -> list[str]:
        """Such as "161 of 170 Survived". Where weights or costs overrule the majority, it says so."""
        prediction, support = self.prediction(node), self.support(node)
        if not self.model.classes:
            return [self.say("about", value=prediction), support]
        if len(self.model.classes) > 1 or not self.rows[node]:
            return [prediction, support]
        counts = self.counts[node, 0]
        overruled = counts[self.decisions[node, 0]] < counts.max() * (1 - 1e-6)
        share = self.say("support_of_class", support=support, label=prediction)
        if self.positive is not None:
            share = self.rate(node)
        return [self.say("treat_as", label=prediction), share] if overruled else [share]

    def summary(self, node: int) -> str:
        if self.wording.plain:
            return self.say("colon").join(self.plain_lines(node))
        kind = self.say.term("class" if self.model.classes else "value")
        return self.say("summary", kind=kind, prediction=self.prediction(node), support=self.evidence(node))

    def left_out(self, node: int) -> str:
        """What is below an inner node at which an export stops."""
        return self.say("leaves_left_out", n=int(self._leaves_below[node]))
