"""Splits as conditions on columns, in the numbers that kernels read. Every export starts here."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from fasttree.kernels.base.constants import BLEND, MISSING_LEFT, MULTIWAY, SAW_MISSING, SUBSET
from fasttree.model.tree import Tree


class Condition(NamedTuple):
    """What one column must hold. An unseen level counts as a gap."""

    column: int
    low: float = -math.inf  # a number passes if low < x <= high
    high: float = math.inf
    levels: frozenset[int] = frozenset()
    only: bool = False  # whether `levels` alone pass, or all but them
    gaps: float = 1.0  # the part of a row with a gap that passes: 0 or 1, unless it is divided
    divides: bool = False
    saw_gaps: bool = False  # whether training rows with a gap came to the split
    shut_out: frozenset[int] = frozenset()  # those of `levels` that an earlier test has stopped already

    def within(self, earlier: "Condition") -> "Condition":
        """This condition together with one on the same column nearer the root."""
        if self.only:
            levels = self.levels & earlier.levels if earlier.only else self.levels - earlier.levels
        else:
            levels = earlier.levels - self.levels if earlier.only else self.levels | earlier.levels
        return self._replace(
            low=max(self.low, earlier.low),
            high=min(self.high, earlier.high),
            levels=levels,
            only=self.only or earlier.only,
            gaps=self.gaps * earlier.gaps,
        )

    def after(self, earlier: "Condition | None") -> tuple["Condition", "Condition"]:
        """Return this test without the levels and gaps that an `earlier` one stops, and also the two merged."""
        if earlier is None:
            return self, self
        merged = self.within(earlier)
        shut_out = frozenset() if merged.only else earlier.levels
        return merged._replace(low=self.low, high=self.high, shut_out=shut_out), merged

    def passing_levels(self, n_levels: int) -> list[int]:
        return sorted(self.levels) if self.only else [level for level in range(n_levels) if level not in self.levels]


class Visit(NamedTuple):
    node: int
    parent: int
    depth: int
    branch: Condition | None  # the parent's test, without the levels and gaps that cannot get this far
    path: dict[int, Condition]  # by column, all tests from the root, merged
    is_end: bool  # a leaf, or a node at the depth limit


def branch_conditions(tree: Tree, node: int, shares: list[float]) -> list[Condition]:
    """The condition for each child of an inner node."""
    route, threshold = int(tree.route[node]), float(tree.threshold[node])
    test = Condition(int(tree.feature[node]), divides=bool(route & BLEND), saw_gaps=bool(route & SAW_MISSING))
    if route & BLEND:
        gaps = [shares[child] for child in tree.children(node)]
    else:
        gaps = [1.0, 0.0] if route & MISSING_LEFT else [0.0, 1.0]
    if route & MULTIWAY:
        return [test._replace(levels=frozenset([level]), only=True, gaps=part) for level, part in enumerate(gaps)]
    if route & SUBSET:
        listed = frozenset(tree.listed_levels(node).tolist())
        return [test._replace(levels=listed, only=not part, gaps=part) for part in gaps]
    return [test._replace(high=threshold, gaps=gaps[0]), test._replace(low=threshold, gaps=gaps[1])]


def walk(tree: Tree, max_depth: int | None = None, among: set[int] | None = None) -> Iterator[Visit]:
    """Nodes in reading order: each before its children, and those in turn. `among` limits it to some."""
    shares, is_leaf = tree.shares().tolist(), tree.is_leaf.tolist()
    stack = [Visit(0, -1, 0, None, {}, is_leaf[0] or max_depth == 0)]
    while stack:
        visit = stack.pop()
        yield visit
        if visit.is_end:
            continue
        depth = visit.depth + 1
        branches = zip(tree.children(visit.node), branch_conditions(tree, visit.node, shares), strict=True)
        for child, test in reversed(list(branches)):
            if among is not None and child not in among:
                continue
            branch, merged = test.after(visit.path.get(test.column))
            path = {**visit.path, test.column: merged}
            stack.append(Visit(child, visit.node, depth, branch, path, is_leaf[child] or depth == max_depth))
