from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree.kernels.grow.grower import Grower

def best_trees(
    grower: Grower,
    given: Any,
    costs: NDArray[np.float64] | None,
    error_share: float,
    impurity_share: float,
    sizes: Sequence[int],
) -> list[dict[str, Any]]: ...
