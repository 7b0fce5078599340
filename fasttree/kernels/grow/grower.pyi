from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree.kernels.base.team import Team
from fasttree.kernels.split.problem import SplitProblem

class TreeTooLargeError(ValueError): ...

class Grower:
    def __init__(self, problem: SplitProblem, packed_rows: NDArray[np.uint32], team: Team) -> None: ...
    def grow(self, seed: int) -> dict[str, Any]: ...
    def score(self, criteria: tuple[str, ...]) -> NDArray[np.float64]: ...
