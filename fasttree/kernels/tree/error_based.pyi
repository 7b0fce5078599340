from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree.kernels.base.team import Team
from fasttree.kernels.table.source import Source

def prune_by_errors(
    tree: Any,
    source: Source,
    labels: NDArray[np.int32],
    weights: NDArray[np.float64] | None,
    confidence: float,
    z: float,
    raising: bool,
    team: Team,
) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.int32]]: ...
def estimated_errors(n: float, errors: float, confidence: float, z: float) -> float: ...
