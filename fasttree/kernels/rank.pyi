
import numpy as np
from numpy.typing import NDArray

from fasttree.kernels.table import Table
from fasttree.kernels.team import Team

def presort(table: Table, columns: NDArray[np.int32], tags: NDArray[np.uint32], row_mask: int, team: Team) -> None: ...
def rank(table: Table, columns: NDArray[np.int32], keep_values: bool, team: Team) -> None: ...
def rank_sparse(
    table: Table, starts: NDArray[np.int64], rows: NDArray[np.int32], data: NDArray[np.float64], team: Team
) -> None: ...
