import numpy as np
from numpy.typing import NDArray

from fasttree.kernels.base.team import Team
from fasttree.kernels.table.table import Table

def rank(table: Table, columns: NDArray[np.int32], keep_values: bool, by_row: bool, team: Team) -> None: ...
def rank_sparse(
    table: Table, starts: NDArray[np.int64], rows: NDArray[np.int32], data: NDArray[np.float64], team: Team
) -> None: ...
def leave_raw(table: Table, columns: NDArray[np.int32], team: Team) -> None: ...
