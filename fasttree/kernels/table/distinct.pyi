from typing import Any

import numpy as np
from numpy.typing import NDArray

def distinct_objects(items: list[Any]) -> tuple[list[Any], NDArray[np.int32]]: ...
