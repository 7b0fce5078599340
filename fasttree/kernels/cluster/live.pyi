from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree.kernels.cluster.summed import SummedNodes

def list_live_bins(summed: SummedNodes) -> NDArray[np.int64]: ...
def merge_values(parts: Sequence[Any]) -> tuple[NDArray[np.int64], NDArray[np.float64]]: ...
def thin_values(
    summed: SummedNodes, live: NDArray[np.int64], fetched: Any
) -> tuple[NDArray[np.int64], NDArray[np.float64]]: ...
