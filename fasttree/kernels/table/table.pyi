import numpy as np
from numpy.typing import NDArray

from fasttree.kernels.table.source import Source

class Table:
    source: Source
    n_rows: int
    n_columns: int
    def __init__(self, source: Source) -> None: ...
    def facts(self) -> NDArray[np.uint8]: ...
    def values(self, column: int) -> NDArray[np.float64] | None: ...
