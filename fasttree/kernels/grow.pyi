from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree.kernels.table import Table
from fasttree.kernels.team import Team

class TreeTooLargeError(ValueError): ...

class Grower:
    def __init__(
        self,
        table: Table,
        target: Any,
        tags: NDArray[np.uint32],
        weights: NDArray[np.float64] | None,
        whole: bool,
        count_classes: bool,
        learner: int,
        limits: Any,
        team: Team,
    ) -> None: ...
    def grow(self, seed: int) -> dict[str, Any]: ...
    def score(self) -> NDArray[np.float64]: ...
