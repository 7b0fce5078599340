import numpy as np
from numpy.typing import NDArray

from fasttree.kernels.table.source import Source

HASH_FACTOR: int

def mix_column(hashes: NDArray[np.uint64], source: Source, column: int) -> None: ...
