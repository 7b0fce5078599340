from typing import Any

import numpy as np
from numpy.typing import NDArray

def weakest_links(
    tree: Any, risks: NDArray[np.float64]
) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.bool_]]: ...
def useful_splits(tree: Any, losses: NDArray[np.float64]) -> NDArray[np.bool_]: ...
def regression_losses(
    tree: Any,
    criterion_name: str,
    leaves: NDArray[np.int64],
    targets: NDArray[np.float64],
    weights: NDArray[np.float64],
) -> NDArray[np.float64]: ...
