from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree.kernels.split.problem import SplitProblem

def best_split(
    split_problem: SplitProblem,
    rows: float,
    weight: float,
    loss: float,
    statistics: NDArray[np.float64],
    bins: NDArray[np.float64],
) -> tuple[int, int, Any, float] | None: ...
