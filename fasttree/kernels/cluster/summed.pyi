from typing import Any

from numpy.typing import NDArray

from fasttree.kernels.split.problem import SplitProblem

class SummedNodes:
    def __init__(self, split_problem: SplitProblem, nodes: NDArray[Any], node_sums: Any) -> None: ...
