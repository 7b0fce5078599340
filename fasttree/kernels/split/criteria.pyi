import numpy as np
from numpy.typing import NDArray

def class_impurity(weights: NDArray[np.float64], criterion: int) -> NDArray[np.float64]: ...
