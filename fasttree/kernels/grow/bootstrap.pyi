import numpy as np
from numpy.typing import NDArray

def draw_rows(
    seed: int, n_rows: int, n_draws: int, running_weights: NDArray[np.float64] | None
) -> NDArray[np.uint32]: ...
def count_draws(
    rows: NDArray[np.uint32], packed_rows: NDArray[np.uint32]
) -> tuple[NDArray[np.float64], NDArray[np.uint32]]: ...
