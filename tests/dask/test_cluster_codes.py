"""A repeated code, such as -999, has a bin of its own however its rows are spread over the partitions."""

import dask.array
import numpy as np
import pytest

from fasttree.dask import DaskDecisionTreeRegressor


@pytest.mark.usefixtures("client")
@pytest.mark.parametrize(("code", "n_partitions"), [(-999, 30), (40.5, 4)])
def test_a_repeated_code_has_a_bin_of_its_own(code, n_partitions):
    x = np.random.default_rng(0).uniform(0, 100, 30_000)
    x[np.arange(24) * 1250] = code
    X, y = (dask.array.from_array(part, chunks=30_000 // n_partitions) for part in (x[:, None], 50.0 * (x == code)))
    model = DaskDecisionTreeRegressor(max_bins=255, max_depth=4).fit(X, y)
    assert np.array_equal(model.predict(x[:, None]), 50 * (x == code))
