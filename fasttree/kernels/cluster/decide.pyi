from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree.kernels.grow.grower import Grower

def root_seed(seed: int) -> int: ...
def decide_nodes(
    grower: Grower,
    nodes: NDArray[Any],
    node_sums: Any,
    place_of_column: NDArray[np.int64],
    results: NDArray[Any],
    successors: NDArray[Any],
) -> NDArray[np.int32]: ...
