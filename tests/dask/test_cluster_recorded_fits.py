"""The recorded models of a cluster, bit for bit."""

import cluster_tools  # noqa: F401 (skips without Dask)
from recorded import fits
from recorded.test_recorded_fits import RECORDED


def test_cluster_fits_give_the_recorded_trees(client):
    assert fits.digests(on_cluster=True) == RECORDED["cluster"]
