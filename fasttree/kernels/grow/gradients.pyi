import numpy as np
from numpy.typing import NDArray

from fasttree.kernels.base.team import Team

def start_tree(
    gradients: NDArray[np.int32], descent_factor: float, hessian_factor: float, tags: NDArray[np.uint32], team: Team
) -> None: ...
def row_starts(first_children: NDArray[np.int32], node_rows: NDArray[np.float64]) -> NDArray[np.int64]: ...
def add_leaves(
    raw: NDArray[np.float64],
    tags: NDArray[np.uint32],
    starts: NDArray[np.int64],
    ends: NDArray[np.int64],
    values: NDArray[np.float64],
    team: Team,
) -> None: ...
