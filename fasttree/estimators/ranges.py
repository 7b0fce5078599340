"""`predict_interval`, for the regressors that hold rows out as they learn."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree.estimators.base import Estimator


class PredictsRanges(Estimator):
    def predict_interval(self, X: Any, *, coverage: float = 0.8) -> NDArray[np.float64]:
        """Return the (rows, 2) lower and upper ends of ranges that hold the share `coverage` of fresh targets.

        A range is narrower where errors were small. The share holds over all rows, and only if fresh rows are like
        the training rows.
        """
        return self.fitted_model().predict_interval(X, coverage)
