from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree.kernels.base.team import Team
from fasttree.kernels.boost.losses import Loss

class Scores:
    def __init__(
        self,
        raw: NDArray[np.float64],
        y: NDArray[Any],
        weights: NDArray[np.float64] | None,
        per_unit: float,
        n_threads: int,
    ) -> None: ...
    def total_loss(self, loss: Loss, rows: NDArray[np.uint32] | None, team: Team) -> float: ...
    def find_gradients(
        self,
        loss: Loss,
        rows: NDArray[np.uint32] | None,
        gradients: NDArray[np.float32],
        by_row: bool,
        factors: tuple[float, float],
        team: Team,
    ) -> list[tuple[float, float, float, float]]: ...
