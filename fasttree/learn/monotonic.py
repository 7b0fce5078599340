"""Monotonic constraints on values that were set after a tree was grown."""

import numpy as np
from numpy.typing import NDArray


def keep_monotonic(
    first_child: NDArray[np.int32],
    feature: NDArray[np.int32],
    values: NDArray[np.float64],
    directions: NDArray[np.int8],
) -> None:
    """Clip the nodes' values in place, as growing would have."""
    bounds = np.tile([-np.inf, np.inf], (len(values), 1))
    for node in np.flatnonzero(first_child >= 0):
        children, direction = first_child[node] + np.arange(2), directions[feature[node]]
        bounds[children] = bounds[node]
        if direction:
            low, high = children[::direction]
            bounds[low, 1] = bounds[high, 0] = np.clip(values[children], *bounds[node]).mean()
    np.clip(values, *bounds.T, out=values)
