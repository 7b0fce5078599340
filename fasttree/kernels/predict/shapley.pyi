from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from fasttree.kernels.base.team import Team
from fasttree.kernels.table.source import Source
from fasttree.model.tree import Tree

def summed_values(
    trees: Sequence[Tree],
    values: Sequence[NDArray[np.float64]],
    quadratures: Sequence[tuple[NDArray[np.float64], NDArray[np.float64]]],
    source: Source,
    team: Team,
) -> NDArray[np.float64]: ...
