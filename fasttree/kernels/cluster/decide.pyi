from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree.kernels.cluster.summed import SummedNodes

def root_seed(seed: int) -> int: ...
def decide_nodes(
    summed: SummedNodes, live: NDArray[np.int64], fetched: Any, results: NDArray[Any], successors: NDArray[Any]
) -> NDArray[np.int32]: ...
