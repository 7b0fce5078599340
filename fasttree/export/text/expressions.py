"""For each class of a tree, one short logical expression that is true where the tree predicts it.

A column's values fall into cells that no split divides: the stretches between its thresholds, or its levels.
A set of cells is an integer, in which bit 0 stands for a gap. A box maps some columns to such sets, and every
leaf is a box. Each leaf of a class is widened as far as it meets no leaf of another class, and then the
boxes and levels that the others make needless are dropped: Espresso's "expand", "irredundant" and "reduce".
"""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import reduce
from operator import or_
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree.data.alerts import warn
from fasttree.data.messages import Message
from fasttree.export.conditions import Condition, walk
from fasttree.export.text.node_words import Nodes, as_plain
from fasttree.export.text.wording import Wording
from fasttree.model.model import Model

MAX_LEAVES = 5000

Box = dict[int, int]
_GAP = 1  # the set that holds only the cell of gaps
_ANY = -1  # the set of all cells
_MIXED = -1  # as a node's decision: the leaves below it differ


@dataclass(frozen=True, repr=False)
class Expression:
    """An "or" of "and"s, true of exactly the rows that a tree gives one class. `holds(X)` tests rows.

    Attributes
    ----------
    terms : tuple of tuple of str
        Each is some conditions that must all hold. Without terms it is never true.
    text : str
        The expression in words.

    Examples
    --------
    >>> import fasttree
    >>> tree = fasttree.DecisionTreeClassifier().fit({"age": [20, 30, 60]}, ["no", "no", "yes"])
    >>> fasttree.export_rules(tree).by_class()["yes"]
    age > 45
    """

    terms: tuple[tuple[str, ...], ...]
    text: str
    _model: Model = field(compare=False)
    _conditions: list[list[Condition]] = field(compare=False)

    def __repr__(self) -> str:
        return self.text

    def holds(self, X: Any) -> NDArray[np.bool_]:
        """Whether it is true of each row of X."""
        source = self._model.encode(X)
        cells = {c: source.column(c) for c in {test.column for term in self._conditions for test in term}}
        found = np.zeros(source.n_rows, dtype=bool)
        for term in self._conditions:
            passed = np.ones(source.n_rows, dtype=bool)
            for test in term:
                x = cells[test.column]
                passes = (test.low < x) & (x <= test.high) & (np.isin(x, list(test.levels)) == test.only)
                passed &= np.where(np.isnan(x), bool(test.gaps), passes)
            found |= passed
        return found


class _Cells:
    """Turns conditions into sets of cells, and back."""

    def __init__(self, model: Model) -> None:
        tree, self._schema, self._divides = model.trees[0], model.schema, model.blends
        self._edges: dict[int, list[float]] = {}
        self.whole: Box = {}
        for c in model.tested_columns:
            size = len(model.schema.columns[c].levels)
            if model.schema.columns[c].kind != "category":
                self._edges[c] = sorted({-math.inf, *tree.threshold[tree.feature == c].tolist(), math.inf})
                size = len(self._edges[c]) - 1
            self.whole[c] = (2 << size) - 1
            if self._divides:  # a row that a gap divides is in no one leaf
                self.whole[c] &= ~_GAP

    def of(self, test: Condition) -> int:
        """Return the cells that pass a condition."""
        if test.column in self._edges:
            low, high = (bisect_left(self._edges[test.column], end) for end in (test.low, test.high))
            cells = max((2 << high) - (2 << low), 0)
        else:
            listed = sum(2 << level for level in test.levels)
            cells = listed if test.only else ~listed & ~_GAP
        if test.gaps:
            cells |= _GAP
        return cells & self.whole[test.column]

    def around(self, column: int, cells: int, free: int) -> int:
        """The most of the `free` cells that one condition can take along with `cells`."""
        if column not in self._edges:
            return free
        # In an ordered column, that is the unbroken run of free cells around them.
        values, free_values = cells & ~_GAP, free & ~_GAP
        if not values:
            return free & _GAP
        lowest = values & -values
        blocked_below = ~free_values & (lowest - 1)
        start = 1 << blocked_below.bit_length()
        run = free_values & ~(free_values + start) & -start  # adding `start` carries through the run, and no further
        return run | (free & _GAP)

    def n_listed(self, column: int, cells: int) -> int:
        """Return about how many levels the words for these cells name. With gaps, they may name the others."""
        if column in self._edges:
            return 0
        passing, stopped = (cells >> 1).bit_count(), (self.whole[column] & ~cells).bit_count()
        return min(passing, stopped) if cells & _GAP else passing

    def condition(self, column: int, cells: int) -> Condition:
        test = Condition(column, gaps=cells & _GAP, saw_gaps=bool(self._schema.had_gaps[column]))
        values = cells >> 1
        if column in self._edges:
            edges = self._edges[column]
            low, high = (values & -values).bit_length() - 1, values.bit_length()
            return test._replace(low=edges[low], high=edges[high]) if values else test._replace(low=math.inf)
        only = not test.gaps
        n_levels = len(self._schema.columns[column].levels)
        return test._replace(levels=frozenset(k for k in range(n_levels) if (values >> k & 1) == only), only=only)


class _Cover:
    """The tree, without its empty branches, and with each subtree that makes one decision as a leaf."""

    def __init__(self, nodes: Nodes, max_depth: int | None) -> None:
        self.cells, decisions = _Cells(nodes.model), nodes.decisions[:, 0].tolist()
        self.boxes: dict[int, Box] = {}
        self.branches: dict[int, list[tuple[int, int, int]]] = {}  # by node: child, column, cells
        self.decision: dict[int, int] = {}
        for visit in walk(nodes.tree, max_depth):
            box = {}
            if visit.branch is not None:
                c = visit.branch.column
                if visit.parent not in self.boxes or not (cells := self.cells.of(visit.path[c])):
                    continue
                box = {**self.boxes[visit.parent], c: cells}
                self.branches.setdefault(visit.parent, []).append((visit.node, c, cells))
            self.boxes[visit.node] = box
        for node in reversed(self.boxes):
            below = {self.decision[child] for child, _, _ in self.branches.get(node, ())} or {decisions[node]}
            self.decision[node] = below.pop() if len(below) == 1 else _MIXED
        self._rows = nodes.rows

    def _leaves(self, box: Box) -> Iterator[int]:
        """Yield the leaves that have some row in common with the box."""
        stack, branches, decision, cells_of = [0], self.branches, self.decision, box.get
        while stack:
            node = stack.pop()
            if decision[node] != _MIXED:
                yield node
            else:
                stack += [child for child, c, cells in branches[node] if cells & cells_of(c, _ANY)]

    def _widened(self, leaf: int) -> Box:
        """Return a leaf's box, made as large as it can be without meeting a leaf of another class."""
        box, own = dict(self.boxes[leaf]), self.decision[leaf]

        def obstacles(column: int) -> Iterator[int]:
            beside = self._leaves({**box, column: ~box[column]})
            return (self.boxes[other].get(column, _ANY) for other in beside if self.decision[other] != own)

        for column in list(box):  # first what can go altogether, since widening one condition may hold another
            if not any(obstacles(column)):
                del box[column]
        for column in list(box):
            free = self.cells.whole[column]
            for cells in obstacles(column):
                free &= ~cells
            box[column] = self.cells.around(column, box[column], free)
        return {column: cells for column, cells in box.items() if cells != self.cells.whole[column]}

    def _inside(self, box: Box) -> list[int]:
        """Return the leaves that lie wholly in a box."""
        whole = self.cells.whole
        return [
            leaf
            for leaf in self._leaves(box)
            if not any(self.boxes[leaf].get(c, whole[c]) & ~cells for c, cells in box.items())
        ]

    def _shorten_lists(self, box: Box, leaves: list[int]) -> None:
        """Take back the levels that widening added, and that these leaves do not need."""
        for column, cells in box.items():
            needed = reduce(or_, (self.boxes[leaf][column] for leaf in leaves), 0)
            if self.cells.n_listed(column, needed) < self.cells.n_listed(column, cells):
                box[column] = needed

    def terms(self) -> Iterator[tuple[int, Box]]:
        """Yield the class and box of each term that is needed, those of the most training rows first."""
        found = []
        covers = Counter[int]()  # by leaf, the boxes that hold it
        for leaf in sorted(self._leaves({}), key=lambda leaf: (-self._rows[leaf], leaf)):
            if not covers[leaf]:
                box = self._widened(leaf)
                inside = self._inside(box)
                found.append((self.decision[leaf], box, inside))
                covers.update(inside)
        kept = []
        for decision, box, leaves in reversed(found):
            if all(covers[leaf] > 1 for leaf in leaves):
                covers.subtract(leaves)
            else:
                kept.append((decision, box, leaves))
        for decision, box, leaves in reversed(kept):
            self._shorten_lists(box, [leaf for leaf in leaves if covers[leaf] == 1])
            covers.subtract(set(leaves) - set(self._inside(box)))
            yield decision, box


def _expression(model: Model, wording: Wording, conditions: list[list[Condition]]) -> Expression:
    terms, say = tuple(tuple(map(wording.in_full, term)) for term in conditions), wording.say
    texts = list(map(wording.joined, terms))
    if len(terms) > 1:
        texts = [
            f"({text})" if len(term) > 1 or say("or") in text else text for term, text in zip(terms, texts, strict=True)
        ]
    text = say("or").join(texts) or say("always" if terms else "never")
    return Expression(terms, text, model, conditions)


def expressions(nodes: Nodes, max_depth: int | None, n_leaves: int) -> dict[Any, Expression]:
    model = nodes.model
    if len(model.classes) != 1:
        raise ValueError(Message("`by_class()` is for a classifier with one output."))
    if n_leaves > MAX_LEAVES:
        raise ValueError(
            Message(
                "`by_class()` takes up to {most:,} rules, not {n:,}. Prune, or give `max_depth`.",
                most=MAX_LEAVES,
                n=n_leaves,
            )
        )
    if model.blends and model.schema.had_gaps[model.tested_columns].any():
        warn("This tree divides a row with a gap among its branches. Such a row may meet none of the expressions.")
    cover = _Cover(nodes, max_depth)
    by_class: list[list[list[Condition]]] = [[] for _ in model.classes[0]]
    for decision, box in cover.terms():
        by_class[decision].append([cover.cells.condition(*item) for item in box.items()])
    return {
        as_plain(label): _expression(model, nodes.wording.with_exact_thresholds(), conditions)
        for label, conditions in zip(model.classes[0], by_class, strict=True)
    }
