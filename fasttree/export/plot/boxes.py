"""What a picture of a tree says in each box and on each branch."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree.export.conditions import Visit, walk
from fasttree.export.given import check_choice, check_count
from fasttree.export.plot import palette
from fasttree.export.text import printed_values
from fasttree.export.text.languages import Phrasebook
from fasttree.export.text.node_words import Nodes, bracketed

_LINE_LENGTH = 28


class Box(NamedTuple):
    visit: Visit
    branch: str
    text: str
    fill: str


def either_rounding(precision: int | None, decimals: int | None) -> int | None:
    """Return the number of decimal places, under whichever name it was given."""
    check_count("precision", precision)
    if precision is not None and decimals is not None:
        raise ValueError("precision is scikit-learn's name for decimals. Give only one of them.")
    return decimals if precision is None else precision


def wrapped(text: str, say: Phrasebook) -> str:
    """Break a text into lines: only before a list of levels, between its items, and before "or missing"."""
    opening = " " + say("in_levels", n=2, levels="{")
    name, found, levels = text.partition(opening) if printed_values.width(text) > _LINE_LENGTH else (text, "", "")
    breaks = f"(?<=, )|(?<={say('comma')})|(?={say('or')}{say('missing')})"
    first, *pieces = re.split(breaks, "{" + levels if found else text)
    lines = [name + opening[:-2], first] if found else [first]
    for piece in pieces:
        if printed_values.width((lines[-1] + piece).rstrip()) <= _LINE_LENGTH:
            lines[-1] += piece
        else:
            lines[-1] = lines[-1].rstrip(" ")
            lines.append(piece.lstrip(" "))
    return "\n".join(lines)


@dataclass(frozen=True)
class Boxes:
    """A tree's boxes in reading order, with the options of scikit-learn's `plot_tree`."""

    nodes: Nodes
    max_depth: int | None
    label: str
    filled: bool
    impurity: bool | None
    node_ids: bool
    proportion: bool
    gains: bool = False

    def __post_init__(self) -> None:
        check_count("max_depth", self.max_depth)
        check_choice("label", self.label, ("all", "root", "none"))
        if self.nodes.wording.plain and (self.impurity or self.proportion or self.label != "all"):
            raise ValueError("style='plain' gives counts in words, and cannot take impurity, proportion or label.")

    @cached_property
    def _impurities(self) -> NDArray[np.float64]:
        return self.nodes.tree.impurities()

    @cached_property
    def _gains(self) -> NDArray[np.float64]:
        return self.nodes.tree.gains()

    @cached_property
    def _strengths(self) -> NDArray[np.float64]:
        """From 0 to 1: how far the predicted class leads, how high the rate or value is, or how pure the node is."""
        model = self.nodes.model
        if self.nodes.positive is not None:
            rates = model.node_predictions[:, self.nodes.positive]
            return rates / (rates.max() or 1)
        if len(model.classes) == 1:
            even = 1 / max(len(model.classes[0]), 2)
            shares = np.take_along_axis(model.node_predictions, self.nodes.decisions, axis=1)[:, 0]
            return np.clip((shares - even) / (1 - even), 0.15, 1)
        levels = self.nodes.tree.value[:, 0] if model.n_outputs == 1 else -self._impurities
        return (levels - levels.min()) / (np.ptp(levels) or 1)

    def _fill(self, node: int) -> str:
        if not self.filled:
            return "#ffffff"
        if self.nodes.positive is not None:
            return palette.tint(palette.class_colour(self.nodes.positive), self._strengths[node])
        one_class = len(self.nodes.model.classes) == 1
        colour = palette.class_colour(self.nodes.decisions[node, 0]) if one_class else palette.MAIN
        return palette.tint(colour, self._strengths[node])

    def _by_class(self, table: NDArray[np.float64], node: int, *, are_counts: bool) -> str:
        outputs = []
        for amounts in self.nodes.by_class(table, node):
            total = (sum(amounts) or 1) if self.proportion else 1
            show = printed_values.count if are_counts and not self.proportion else self.nodes.wording.number
            outputs.append(f"[{', '.join(show(amount / total) for amount in amounts)}]")
        return bracketed(outputs)

    def _figures(self, node: int) -> Iterator[tuple[str, str]]:
        nodes, tree = self.nodes, self.nodes.tree
        if self.impurity or (self.impurity is None and not tree.is_boosted):
            yield tree.criterion, nodes.wording.number(self._impurities[node])
        rows = tree.rows[node]
        yield "samples", f"{rows / tree.rows[0]:.1%}" if self.proportion else printed_values.count(rows)
        if not tree.n_classes:
            yield "value", nodes.prediction(node)
            return
        if tree.class_rows is not None:
            yield "rows", self._by_class(tree.class_rows, node, are_counts=True)
        yield "value", self._by_class(nodes.class_weights, node, are_counts=tree.class_rows is None)
        yield "class", nodes.prediction(node)

    def _text(self, node: int, is_cut: bool) -> str:
        named = self.label == "all" or (self.label == "root" and node == 0)
        say = self.nodes.say
        lines = [f"{say.term('node')} #{node}" if named else f"#{node}"] if self.node_ids else []
        if self.nodes.wording.plain:
            lines += self.nodes.plain_lines(node)
        else:
            lines += [f"{say.term(name)} = {figure}" if named else figure for name, figure in self._figures(node)]
            if self.nodes.positive is not None:
                lines.append(self.nodes.rate(node))
        if self.gains and not self.nodes.tree.is_leaf[node]:
            gain = self.nodes.wording.number(self._gains[node])
            lines.append(f"{say('fall_in_impurity')} = {gain}" if named else gain)
        if is_cut:
            lines.append(f"({self.nodes.left_out(node)})")
        return "\n".join(wrapped(line, say) for line in lines)

    def __iter__(self) -> Iterator[Box]:
        tree = self.nodes.tree
        for visit in walk(tree, self.max_depth):
            branch = ""
            if visit.branch is not None:
                branch = wrapped(self.nodes.branch(visit.branch, visit.parent), self.nodes.say)
            text = self._text(visit.node, visit.is_end and bool(tree.children(visit.node)))
            yield Box(visit, branch, text, self._fill(visit.node))
