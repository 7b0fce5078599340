from typing import Any

import numpy as np
from numpy.typing import NDArray

LARGEST_VALUE: float

class GrownTree:
    @property
    def values(self) -> NDArray[np.float64]: ...
    def arrays(self, worth_unit: float) -> dict[str, Any]: ...
