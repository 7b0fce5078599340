"""A loss of the user's own: `function(y, raw) -> (gradient, hessian)`."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree.kernels.base.team import Team
from fasttree.kernels.boost.losses import Loss

_FLOAT_RANGE = 1e30
_STEPS_OF_A_WALK = 32


class FunctionLoss(Loss):
    """Raw scores start at 0, as in LightGBM, and are the predictions."""

    floor_in_rows = 1.0  # its hessians may be 0 over a whole leaf

    def __init__(self, function: Callable[[NDArray[np.float64], NDArray[np.float64]], Any]) -> None:
        self.function = function

    def start(self, target: Any) -> NDArray[np.float64]:
        return np.zeros(1)

    def hessian_unit(self, target: Any) -> float:
        y, _ = target.values()
        return float(self.derivatives(y, np.zeros(len(y)))[1].mean())

    def derivatives(self, y: NDArray[np.float64], raw: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return the checked gradients and hessians, as (2, rows). The function gets copies, which it may change."""
        returned = self.function(y.copy(), raw.copy())
        if not (isinstance(returned, tuple | list) and len(returned) == 2):
            raise ValueError(f"The loss function must return (gradient, hessian), not a {type(returned).__name__}.")
        derivatives = np.empty((2, len(y)))
        for name, given, checked in zip(("gradient", "hessian"), returned, derivatives, strict=True):
            values = np.asarray(given)
            if values.shape != y.shape or values.dtype.kind not in "fiub":
                raise ValueError(
                    f"The loss function returned a {name} of shape {values.shape} and type {values.dtype}. It must "
                    f"have a number for each row: shape {y.shape}."
                )
            checked[:] = values
            if not (is_finite := np.isfinite(checked)).all():
                row = int(is_finite.argmin())
                raise ValueError(
                    f"The loss function returned a {name} that is NaN or infinite, for y={y[row]:g} and "
                    f"raw={raw[row]:g}."
                )
        if derivatives[1].min() < 0:
            row = int(derivatives[1].argmin())
            raise ValueError(
                f"The loss function returned a negative hessian, {derivatives[1, row]:g}, for y={y[row]:g} and "
                f"raw={raw[row]:g}. Where the loss is not convex, return a positive bound on its curvature."
            )
        if not derivatives[1].any():
            raise ValueError("The loss function returned a hessian of 0 for every row. Without curvature, return 1.")
        return derivatives


class FunctionScores:
    """Does for a `FunctionLoss` what kernels/boost/scores.pyx does for the others.

    The function gives no loss, so each row's is followed from 0: it changes by the change in the raw score times the
    mean of the gradients before and after. That is exact for squared error, and close for small steps.
    """

    def __init__(self, raw: NDArray[np.float64], y: NDArray[np.float64], weights: NDArray[np.float64] | None) -> None:
        self.raw, self.y = raw[0], y[0]
        self.weights = np.ones(len(self.y)) if weights is None else weights
        self.losses = np.zeros(len(self.y))
        self.known: tuple[NDArray[np.float64], NDArray[np.float64]] | None = None  # raw scores, and their derivatives

    def _derivatives(self, loss: Any) -> NDArray[np.float64]:
        """Return those of the present raw scores. The function is called once for each stage, with all the rows."""
        if self.known is not None and np.array_equal(self.known[0], self.raw):
            return self.known[1]
        derivatives = loss.derivatives(self.y, self.raw)
        if self.known is not None:
            earlier_raw, earlier = self.known
            self.losses += (self.raw - earlier_raw) * (earlier[0] + derivatives[0]) / 2
        self.known = self.raw.copy(), derivatives
        return derivatives

    def walk_to(self, raw: NDArray[np.float64], loss: Loss) -> None:
        """Follow the losses anew from raw scores of 0 to these, in small steps."""
        self.known, self.losses = None, np.zeros(len(self.y))
        for step in range(_STEPS_OF_A_WALK + 1):
            self.raw[:] = raw * (step / _STEPS_OF_A_WALK)
            self._derivatives(loss)

    def total_loss(self, loss: Loss, rows: NDArray[np.uint32] | None, team: Team) -> float:
        self._derivatives(loss)
        weighted = self.losses * self.weights
        return float((weighted if rows is None else weighted[rows]).sum())

    def find_gradients(
        self,
        loss: Loss,
        rows: NDArray[np.uint32] | None,
        gradients: NDArray[np.float32],
        by_row: bool,
        factors: tuple[float, float],
        team: Team,
    ) -> list[tuple[float, float, float, float]]:
        pairs = (self._derivatives(loss) * self.weights).T * (-factors[0], factors[1])
        largest = np.abs(pairs).max(axis=0)
        if largest.max() > _FLOAT_RANGE or largest[1] < 1 / _FLOAT_RANGE:
            raise ValueError(
                f"The loss function returned gradients or hessians beyond {1 / _FLOAT_RANGE:g} to {_FLOAT_RANGE:g}. "
                "Rescale y; or if they grow from stage to stage, check the sign of the gradient."
            )
        gradients.reshape(-1, 2)[:] = pairs
        sizes = np.abs(gradients.reshape(-1, 2)[slice(None) if rows is None else rows], dtype=np.float64)
        largest_gradient, largest_hessian = sizes.max(axis=0).tolist()
        all_gradients, all_hessians = sizes.sum(axis=0).tolist()
        return [(largest_gradient, largest_hessian, all_gradients, all_hessians)]
