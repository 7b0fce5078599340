"""How a model's trees combine: a start value, a mean or a sum, and a link."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from fasttree.kernels.predict import links

Link = Literal["identity", "exp", "logistic", "softmax"]

LINKS: dict[str, Callable[[NDArray[np.float64]], NDArray[np.float64]]] = {
    "identity": lambda raw: raw,
    "exp": links.exp,
    "logistic": links.logistic,
    "softmax": links.softmax,
}


@dataclass(frozen=True)
class Combination:
    """A row's *raw scores* come from its leaves, added in the order of the trees. The link makes predictions of them.

    Without `start`, the raw scores are the mean of the trees' predictions. With it they are a sum: each tree has one
    number in a leaf, and tree t adds it to score `t % len(start)`. One tree for each score makes a *stage*. With
    `vector_leaves` a stage is one tree, which has a number for each score. The column `offset` is added to the sum.

    "logistic" takes one score, and is the softmax of 0 and that score. "softmax" takes a score for each class.
    """

    start: tuple[float, ...] = ()
    link: Link = "identity"
    offset: int | None = None
    vector_leaves: bool = False

    @property
    def sums(self) -> bool:
        return bool(self.start)

    @property
    def n_groups(self) -> int:
        """Trees take turns in so many groups. Each group has raw scores of its own, after those of the one before."""
        return 1 if self.vector_leaves or not self.sums else len(self.start)

    def divisor(self, n_trees: int) -> int:
        return 1 if self.sums else n_trees

    def linked(self, raw: NDArray[np.float64]) -> NDArray[np.float64]:
        return LINKS[self.link](raw)


MEAN = Combination()
