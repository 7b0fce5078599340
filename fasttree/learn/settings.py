"""How to grow a tree, with an estimator's parameters already checked."""

import math
import os
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree.data.messages import USE_A_REGRESSOR, Message
from fasttree.learn.kernel_target import Target

MAX_TREES = 1_000_000
MAX_MULTIWAY_NODES = 20_000_000
MAX_ROW_COPIES = 200_000_000  # rows with a gap, times the branches that they must be grown in, at one split
_UNLIMITED = 2**31 - 1


@dataclass(frozen=True, eq=False)
class TreeSettings:
    learner: str = "cart"
    criterion: str = "gini"
    random_splits: bool = False
    looks_ahead: bool = False
    max_depth: int | None = None
    min_samples_split: int | float = 2  # a float is a fraction of the rows
    min_samples_leaf: int | float = 1
    min_weight_fraction_leaf: float = 0.0
    max_features: int | None = None
    max_leaf_nodes: int | None = None
    min_impurity_decrease: float = 0.0
    directions: NDArray[np.int8] | None = None  # monotonic constraints
    max_bins: int | None = None
    guard_levels: bool = True
    n_trees: int | None = None  # of a forest
    derive: tuple[str, ...] = ()  # the kinds of column to derive: "calendar", "pairs"


class Limits(NamedTuple):
    """The stopping rules for one tree, in the kernels' units."""

    max_depth: int
    min_rows_split: float
    min_rows_leaf: float
    min_weight_leaf: float
    min_gain: float
    max_leaves: int
    max_nodes: int
    max_copies: int
    max_features: int
    skips_constant: bool
    random_splits: bool
    shuffle_columns: bool
    directions: NDArray[np.int8] | None
    coarse_rows: int = 0  # these two depend on how the table is stored
    presort_rows: int = 0


@cache
def _memory_size() -> int:
    try:
        return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    except (AttributeError, OSError, ValueError):
        return 16 << 30


def node_limit(settings: TreeSettings, n_values: int) -> int:
    """Return the most nodes that one tree may have; 0 for no limit. Each holds a number for every class."""
    affordable = _memory_size() // 2 // (n_values * (32 + 4 * (settings.n_trees or 1)))
    if settings.learner != "cart":
        return min(affordable, MAX_MULTIWAY_NODES)
    return affordable if n_values > 16 else 0


def check_room_for_scores(n_rows: int, n_classes: int) -> None:
    """Refuse to boost where a raw score and a gradient for each row and class would pass the machine's memory."""
    needed = 16 * n_rows * n_classes
    if n_classes > 2 and needed > _memory_size():
        raise ValueError(
            Message(
                "Boosting {n_rows:,} rows of {n_classes:,} classes takes {needed:,.1f} GB, and this machine has "
                "{size:,.1f}. Merge rare classes, or take fewer rows; or if y is a quantity, {regress}.",
                n_rows=n_rows,
                n_classes=n_classes,
                needed=needed / 1e9,
                size=_memory_size() / 1e9,
                regress=USE_A_REGRESSOR,
            )
        )


def least_rows(minimum: int | float, n_rows: int) -> int:
    """Return a minimum as a number of rows. A float is a share of `n_rows`."""
    return math.ceil(minimum * n_rows) if isinstance(minimum, float) else minimum


def limits_for(settings: TreeSettings, n_rows: int, target: Target, total_weight: float) -> Limits:
    min_gain = 0.0
    if settings.min_impurity_decrease:
        min_gain = settings.min_impurity_decrease * total_weight * target.loss_unit
    return Limits(
        max_depth=min(settings.max_depth or _UNLIMITED, _UNLIMITED),
        min_rows_split=max(2, least_rows(settings.min_samples_split, n_rows)),
        min_rows_leaf=least_rows(settings.min_samples_leaf, n_rows),
        min_weight_leaf=settings.min_weight_fraction_leaf * total_weight * (1 - 1e-12),
        min_gain=min_gain,
        max_leaves=min(settings.max_leaf_nodes or 0, _UNLIMITED),
        max_nodes=node_limit(settings, target.n_values),
        max_copies=MAX_ROW_COPIES,
        max_features=settings.max_features or _UNLIMITED,
        skips_constant=True,
        random_splits=settings.random_splits,
        shuffle_columns=settings.random_splits or settings.n_trees is not None,
        directions=settings.directions,
    )
