import numpy as np
from numpy.typing import NDArray

def few_spellings(
    chunks: list[tuple[NDArray[np.int32], NDArray[np.uint8], NDArray[np.bool_] | None]],
) -> list[bytes | None] | None: ...
