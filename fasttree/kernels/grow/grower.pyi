from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree.kernels.base.team import Team
from fasttree.kernels.table.table import Table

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
