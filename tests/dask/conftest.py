import pytest

from fasttree.cli.cluster import LOOPBACK


@pytest.fixture(scope="session")
def cluster():
    """Two worker processes on loopback, shared by all tests."""
    import dask
    from distributed import LocalCluster

    # A cluster gives up a killed worker that is not back in 15 seconds, and a busy machine can take longer.
    patience = dask.config.set({"distributed.deploy.lost-worker-timeout": "10 minutes"})
    with patience, LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **LOOPBACK) as running:
        yield running


@pytest.fixture(scope="module")
def client(cluster):
    """The default client, but only within a module: other tests must not find one."""
    from distributed import Client

    with Client(cluster) as connected:
        connected.wait_for_workers(2, timeout=60)
        yield connected
