from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree.kernels.split.problem import SplitProblem

def root_seed(seed: int) -> int: ...
def decide_nodes(
    split_problem: SplitProblem, nodes: NDArray[Any], node_sums: Any, results: NDArray[Any], successors: NDArray[Any]
) -> NDArray[np.int32]: ...
