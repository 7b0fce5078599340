"""Boosting's settings in the form and the units that the kernels take."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree.data.messages import USE_A_REGRESSOR, Message
from fasttree.learn.boosting.settings import BoostingSettings
from fasttree.learn.boosting.target import TargetSummary

MAX_HISTOGRAM_BYTES = 1 << 30

# Where the raw score is a logarithm, a leaf's hessian can be nearly 0, and its step would blow up. So the step has a
# limit, and the hessian a floor. That is slight, but rises to 1 as the mean hessian of a row falls from _RARE_HESSIAN
# to 0, as for a rare class. Otherwise every tree would give each such row a leaf of its own.
_LARGEST_LOG_STEP = 10.0
_LEAST_HESSIAN = 1e-3
_RARE_HESSIAN = 0.02

_FEWEST_POOLED = 8  # columns. In a smaller pool, too few would meet in a tree.
_KEPT_HISTOGRAM_BYTES = 1 << 26
_UNLIMITED = 2**30


class TreeLimits(NamedTuple):
    """What kernels/boost/grower.pyx takes. Steps and hessians are in the units of `GradientUnits`."""

    max_leaves: int
    max_depth: int
    min_rows: int
    l2: float
    largest_step: float
    value_unit: float  # a leaf's value is its step times this
    n_outputs: int
    row_share: float
    columns: NDArray[np.int32]  # those that may be split
    n_pooled: int
    n_drawn: int
    random_cuts: bool
    directions: NDArray[np.int8] | None
    max_path_columns: int
    column_groups: NDArray[np.uint32] | None
    n_histograms: int


def _scaled(value: float, exponent: int) -> float:
    """Return `value` times 2 to this power, but finite."""
    with np.errstate(over="ignore"):
        return min(float(np.ldexp(value, exponent)), np.finfo(float).max)


@dataclass(frozen=True)
class GradientUnits:
    """Gradients pass through floats, so the units of y and of the weights are taken out first, as powers of two."""

    gradient_exponent: int
    hessian_exponent: int
    telling_hessian: float  # see `Loss.hessian_unit`; 0 where the raw score is not a logarithm
    floor_in_rows: float  # see `Loss.floor_in_rows`

    @classmethod
    def of(cls, settings: BoostingSettings, target: TargetSummary) -> "GradientUnits":
        loss = settings.loss
        gradient, hessian = (
            min(max(target.weight_exponent + round(degree * target.y_exponent), -1000), 1000) for degree in loss.degrees
        )
        telling = 0.0
        if loss.link != "identity":
            telling = _scaled(target.usual_weight(), -hessian) * loss.hessian_unit(target)
        return cls(gradient, hessian, telling, loss.floor_in_rows)

    @property
    def factors(self) -> tuple[float, float]:
        return 2.0**-self.gradient_exponent, 2.0**-self.hessian_exponent

    @property
    def worth_unit(self) -> float:
        return _scaled(1.0, 2 * self.gradient_exponent - self.hessian_exponent)

    def hessian_floor(self, mean_hessian: float) -> float:
        """Return the least that a leaf's hessian counts as."""
        mean_hessian = float(np.float32(mean_hessian))  # its last bits depend on the order of the rows
        for_rare_rows = self.telling_hessian - mean_hessian / _RARE_HESSIAN
        return max(for_rare_rows, _LEAST_HESSIAN * self.telling_hessian, self.floor_in_rows * mean_hessian)


def tree_limits(
    settings: BoostingSettings, units: GradientUnits, columns: NDArray[np.int32], n_bins: int, n_outputs: int
) -> TreeLimits:
    """Return the limits for trees that may split some `columns` of a table that has `n_bins` in all."""
    histogram_bytes = 16 * n_bins * n_outputs
    if histogram_bytes > MAX_HISTOGRAM_BYTES:
        raise ValueError(
            Message(
                "The columns have {n_bins:,} bins, which with {n_outputs:,} value(s) in a leaf pass the limit of "
                "{most:,} sums for a node. Lower `max_bins`, or drop columns of very many levels; or if y is a "
                "quantity, {regress}.",
                n_bins=n_bins,
                n_outputs=n_outputs,
                most=MAX_HISTOGRAM_BYTES // 16,
                regress=USE_A_REGRESSOR,
            )
        )
    max_leaves = min(settings.max_leaves or _UNLIMITED, _UNLIMITED)
    n_drawn = math.ceil(settings.column_share * len(columns))
    step_exponent = units.gradient_exponent - units.hessian_exponent
    return TreeLimits(
        max_leaves=max_leaves,
        max_depth=min(settings.max_depth or _UNLIMITED, _UNLIMITED),
        min_rows=min(settings.min_leaf_rows, 2 * _UNLIMITED),
        l2=min(_scaled(settings.l2, -units.hessian_exponent), 1e200),
        largest_step=math.inf if settings.loss.link == "identity" else _scaled(_LARGEST_LOG_STEP, -step_exponent),
        value_unit=_scaled(settings.learning_rate, step_exponent),
        n_outputs=n_outputs,
        row_share=settings.row_share,
        columns=columns,
        n_pooled=max(2 * n_drawn, _FEWEST_POOLED),
        n_drawn=n_drawn,
        random_cuts=settings.random_cuts,
        directions=settings.directions,
        max_path_columns=settings.interactions.max_columns,
        column_groups=settings.interactions.groups,
        # Of the open leaves, no more than half the limit can still be split.
        n_histograms=min(max_leaves // 2 + 2, _KEPT_HISTOGRAM_BYTES // histogram_bytes),
    )
