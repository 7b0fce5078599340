import numpy as np
from numpy.typing import NDArray

from fasttree.kernels.base.team import Team
from fasttree.kernels.table.table import Table

REPEATED_ROWS: int

def may_repeat(table: Table, columns: NDArray[np.int32], team: Team) -> NDArray[np.bool_]: ...
