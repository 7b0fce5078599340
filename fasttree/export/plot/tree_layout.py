"""Where the boxes and branches of a tree's picture go, for matplotlib and for SVG alike."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fasttree.export.conditions import Visit

Point = tuple[float, float]


def _centres(parents: Sequence[int], widths: Sequence[float], spacing: float) -> NDArray[np.float64]:
    """Return the x of each node, given in reading order with its parent's position. The root is at 0.

    A subtree's outline is its left and right edge at each depth. Siblings are pushed together until
    their outlines are `spacing` apart, and their parent stands midway above them.
    """
    children: list[list[int]] = [[] for _ in parents]
    for node in range(1, len(parents)):
        children[parents[node]].append(node)
    offsets = np.zeros(len(parents))
    outlines: dict[int, NDArray[np.float64]] = {}
    for node in reversed(range(len(parents))):
        below = np.empty((0, 2))
        for child in children[node]:
            outline = outlines.pop(child)
            shared = min(len(below), len(outline))
            if shared:
                offsets[child] = np.max(below[:shared, 1] - outline[:shared, 0]) + spacing
            outline += offsets[child]
            below[:shared, 1] = outline[:shared, 1]
            below = np.concatenate([below, outline[shared:]])
        if children[node]:
            middle = offsets[children[node][-1]] / 2
            offsets[children[node]] -= middle
            below -= middle
        outlines[node] = np.concatenate([[[-widths[node] / 2, widths[node] / 2]], below])
    for node in range(1, len(parents)):
        offsets[node] += offsets[parents[node]]
    return offsets


class TreeLayout:
    """A row of boxes for each depth, and above each box the label of the branch that leads to it.

    Arrays are by box, in reading order. Lengths are in any one unit, with y running downwards.
    """

    def __init__(
        self, visits: Sequence[Visit], box_sizes: ArrayLike, label_sizes: ArrayLike, *, spacing: float, stem: float
    ) -> None:
        """Sizes are (width, height). `spacing` is the least room between neighbours, and at both sides."""
        places = {visit.node: place for place, visit in enumerate(visits)}
        self.parents = [places.get(visit.parent, -1) for visit in visits]
        self.depths = np.array([visit.depth for visit in visits])
        self.box_widths, self.box_heights = np.array(box_sizes, dtype=np.float64).T
        label_widths, self.label_heights = np.array(label_sizes, dtype=np.float64).T
        self.stem = stem  # from a row of boxes down to the next row's labels
        self.top = 0.0  # of the root's label

        widths = np.maximum(self.box_widths, label_widths)
        self.x = _centres(self.parents, widths.tolist(), spacing)  # of the middles
        self.x += spacing - np.min(self.x - widths / 2)
        self.width = float(np.max(self.x + widths / 2) + spacing)

        self.n_rows = int(self.depths.max()) + 1
        self._label_rows, self._box_rows = np.zeros((2, self.n_rows))  # the height of the tallest in each row
        np.maximum.at(self._label_rows, self.depths, self.label_heights)
        np.maximum.at(self._box_rows, self.depths, self.box_heights)

    def _row_tops(self) -> NDArray[np.float64]:
        return self.top + np.cumsum(self._label_rows + np.append(0, self._box_rows[:-1] + self.stem))

    def box_tops(self) -> NDArray[np.float64]:
        return self._row_tops()[self.depths]

    def bottom(self) -> float:
        return float(self._row_tops()[-1] + self._box_rows[-1])

    def branches(self, clearance: float = 0) -> dict[int, list[Point]]:
        """Return for each box but the root the four corners of its line: down from its parent, across, and down.

        The line stops `clearance` above the label.
        """
        tops, lines = self.box_tops(), {}
        for place in range(1, len(self.parents)):
            parent, x = self.parents[place], self.x[place]
            start = tops[parent] + self.box_heights[parent]
            fork = tops[place] - self._label_rows[self.depths[place]] - self.stem / 2
            end = tops[place] - self.label_heights[place] - clearance
            lines[place] = [(self.x[parent], start), (self.x[parent], fork), (x, fork), (x, end)]
        return lines


def bar_segments(counts: Any, left: float, width: float) -> Iterator[tuple[int, float, float]]:
    """Divide a bar among classes. Yield the position, left end and length of each class that has rows."""
    total, before = sum(counts), 0.0
    for position in np.flatnonzero(counts).tolist():
        yield position, left + width * before / total, width * counts[position] / total
        before += counts[position]
