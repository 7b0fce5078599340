from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

SCOPES: dict[str, int]
OUTCOMES: dict[str, int]
N_FIGURES: int

def add_histograms(
    terms: Sequence[tuple[Any, NDArray[Any], int]], n_places: int
) -> tuple[NDArray[np.int64], NDArray[np.uint32], NDArray[np.float64]]: ...
