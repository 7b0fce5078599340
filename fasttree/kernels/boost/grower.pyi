from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree.kernels.base.team import Team
from fasttree.kernels.boost.binned import BinnedTable
from fasttree.kernels.boost.tree import GrownTree

class Grower:
    def __init__(
        self,
        table: BinnedTable,
        limits: Any,
        training: NDArray[np.uint32] | None,
        held_out: NDArray[np.uint32] | None,
        n_threads: int,
        spread: Any = None,
    ) -> None: ...
    def grow(
        self,
        gradients: NDArray[np.float32],
        sizes: tuple[float, float, float, float],
        floor: float,
        seed: int,
        row_seed: int,
        team: Team,
    ) -> GrownTree: ...
    def rows_of(self, leaf: int) -> NDArray[np.uint32]: ...
    def add_values(self, raw: NDArray[np.float64], team: Team) -> None: ...
