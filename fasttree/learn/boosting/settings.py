"""What to boost, and how."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fasttree.kernels.boost.losses import Loss


@dataclass(frozen=True, eq=False)
class Interactions:
    """Which columns may share a path from the root to a leaf."""

    max_columns: int = 0  # 0 sets no limit
    groups: NDArray[np.uint32] | None = None  # a mask of bits in each row; one of them holds all the path's columns


@dataclass(frozen=True, eq=False)
class BoostingSettings:
    """An estimator's parameters, checked. The defaults are scikit-learn's."""

    loss: Loss
    learning_rate: float = 0.1
    max_stages: int = 100
    max_leaves: int | None = 31
    max_depth: int | None = None
    min_leaf_rows: int = 20
    l2: float = 0.0
    column_share: float = 1.0  # drawn at each node
    row_share: float = 1.0  # drawn for each stage
    random_cuts: bool = False
    vector_leaves: bool = False  # one tree a stage, for all raw scores
    offset: int | None = None  # the column that is added to the raw score
    unused_columns: tuple[int, ...] = ()
    max_bins: int = 255
    guard_levels: bool = True
    directions: NDArray[np.int8] | None = None  # monotonic constraints
    interactions: Interactions = Interactions()
    derive: tuple[str, ...] = ()  # the kinds of column to derive
