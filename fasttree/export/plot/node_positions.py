"""Placing the nodes of a tree side by side, so that none overlaps another."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray


def centres(parents: Sequence[int], widths: Sequence[float], gap: float) -> NDArray[np.float64]:
    """The x of each node, given in reading order with its parent's position; the root is at 0.

    A subtree's outline is its left and right edge at each depth. Siblings are pushed together until
    their outlines are `gap` apart, and their parent stands midway above them.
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
                offsets[child] = np.max(below[:shared, 1] - outline[:shared, 0]) + gap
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
