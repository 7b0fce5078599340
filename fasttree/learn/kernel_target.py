"""Targets in the form that the kernels read. kernels/base/types.pxd says what a packed row is."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fasttree.kernels.split.criteria import traits
from fasttree.learn.dataset import Dataset


def safe_exponent(largest: float) -> int:
    """Return the power of two to divide by so that products of four such numbers stay in range; mostly 0."""
    return 0 if 2.0**-64 < largest < 2.0**64 else int(np.frexp(largest)[1])


def scaled_weights(weights: NDArray[np.float64], exponent: int) -> NDArray[np.float64]:
    """Return the weights divided by 2 to this power, but not so far that a gain's product of three could reach 0."""
    return np.maximum(np.ldexp(weights, -exponent), np.where(weights > 0, 2.0**-256, 0))


@dataclass(frozen=True, eq=False)
class Target:
    criterion: str
    n_outputs: int
    n_classes: int
    packed_by_row: NDArray[np.uint32]
    row_mask: int = 0xFFFFFFFF
    label_shift: int = 0
    label_table: NDArray[np.int32] | None = None
    labels: NDArray[np.int32] | None = None
    y: NDArray[np.float64] | None = None
    y_ranks: NDArray[np.uint32] | None = None
    y_exponent: int = 0  # `y` is the user's divided by 2 to this power

    @property
    def n_values(self) -> int:
        return self.n_outputs * max(self.n_classes, 1)

    @property
    def impurity_exponent(self) -> int:
        return self.y_exponent * traits(self.criterion)["degree"]

    @property
    def loss_unit(self) -> float:
        """The kernels' loss for an impurity of 1 and a weight of 1."""
        return float(np.ldexp(float(self.n_outputs), min(-self.impurity_exponent, 1000)))


def make_target(dataset: Dataset, criterion: str) -> Target:
    n_rows, n_outputs = dataset.y.shape
    n_classes = dataset.n_classes
    packed_rows = np.arange(n_rows, dtype=np.uint32)
    y = np.ascontiguousarray(dataset.y)
    if not n_classes:
        if traits(criterion)["needs_sum"] and (y.min() < 0 or not y.any()):
            raise ValueError("The Poisson criterion needs a y that is never negative and has a positive sum.")
        ranks = None
        if not traits(criterion)["adds_up"]:
            ranks = np.stack([np.unique(output, return_inverse=True)[1] for output in y.T], axis=1).astype(np.uint32)
        exponent = safe_exponent(max(y.max(), -y.min()))
        y = np.ldexp(y, -exponent) if exponent else y
        return Target(criterion, n_outputs, 0, packed_rows, y=y, y_ranks=ranks, y_exponent=exponent)

    # Where both fit in 32 bits, a row's class rides above its number, which spares the kernels a look-up.
    shift = 32 - max(1, (n_classes - 1).bit_length())
    if n_outputs > 1 or n_rows > 1 << shift:
        return Target(criterion, n_outputs, n_classes, packed_rows, label_table=y, labels=y)
    packed_rows |= y[:, 0].view(np.uint32) << np.uint32(shift)
    identity = np.arange(n_classes, dtype=np.int32)
    return Target(criterion, 1, n_classes, packed_rows, (1 << shift) - 1, shift, identity)
