import numpy as np
from numpy.typing import NDArray

def splits_taken(
    gains: NDArray[np.float64], children: NDArray[np.int64], n_roots: int, max_leaves: int
) -> NDArray[np.bool_]: ...
