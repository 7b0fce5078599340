"""Forces each way of storing numeric columns, whatever the size of the table."""

from contextlib import contextmanager
from unittest import mock

from fasttree.kernels.split.criteria import traits
from fasttree.learn import bins
from fasttree.learn.storage import Storage, choose_storage
from fasttree.learn.tree import grow

ANY_SIZE = 2**40
STORAGES = {
    "chosen": None,
    "codes": Storage(65535, ranked=False),
    "ranks": Storage(2, ranked=True),
    "presorted ranks": Storage(2, ranked=True, presort_rows=16),
    "presorted": Storage(2, ranked=False, presort_rows=ANY_SIZE),
    "bounds": Storage(2, ranked=False, coarse_rows=1),
    "bounds and ranks": Storage(2, ranked=True, coarse_rows=12),
    "bounds, then presorted": Storage(2, ranked=False, coarse_rows=8, presort_rows=20),
}


@contextmanager
def forced(name, coarse_bins=bins.COARSE_BINS):
    def choose(dataset, target, settings, **options):
        storage = STORAGES[name]
        if storage is None or settings.max_bins:
            return choose_storage(dataset, target, settings, **options)
        if settings.learner != "cart":  # these have no bounds, and C4.5 needs every value of a column
            ranked = storage.ranked or settings.learner == "c45"
            return Storage(storage.few_values, ranked, 0, storage.presort_rows if ranked else ANY_SIZE)
        storage = storage._replace(few_values=min(storage.few_values, dataset.n_rows))
        return storage if traits(settings.criterion)["adds_up"] else storage._replace(coarse_rows=0)

    with mock.patch.object(grow, "choose_storage", choose), mock.patch.object(bins, "COARSE_BINS", coarse_bins):
        yield
