from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree.kernels.table.source import Source

def value_ranges(
    tree: Any, source: Source, columns: list[int], leaves: NDArray[np.int64], rows: NDArray[np.uint32] | None = None
) -> NDArray[np.float64]: ...
