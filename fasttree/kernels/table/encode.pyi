from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree.kernels.base.team import Team
from fasttree.kernels.table.table import Table

def distinct_values(
    table: Table, columns: NDArray[np.int32], limit: int, team: Team
) -> list[NDArray[np.float64] | None]: ...
def encode(table: Table, codings: Sequence[Any], by_row: bool, team: Team, first_row: int = 0) -> None: ...
def code_size(coding: Any) -> int: ...
def encode_into(
    table: Table, codings: Sequence[Any], arrays: Sequence[NDArray[Any]], team: Team, first_row: int = 0
) -> None: ...
