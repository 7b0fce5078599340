"""A numeric column in a bounded number of points, from which bins are agreed."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree.kernels.base.team import Team
from fasttree.kernels.table import encode
from fasttree.kernels.table.source import Source
from fasttree.kernels.table.table import Table
from fasttree.learn.bins import bin_uppers, coarse_ends
from fasttree.learn.table import Coding

_SAMPLE_ROWS = 100_000  # over all partitions,
_SAMPLE_ROWS_A_BIN = 32  # but in each at least this many
_POINTS_A_BIN = 8
_FEWEST_POINTS = 1024


class Sketch(NamedTuple):
    """Sorted values, and about how many rows each stands for. Up to `max_bins` values are all that there are."""

    values: NDArray[np.float64]
    counts: NDArray[np.float64]

    def thinned(self, max_bins: int) -> "Sketch":
        n_points = max(_POINTS_A_BIN * max_bins, _FEWEST_POINTS)
        if len(self.values) <= 2 * n_points:
            return self
        ends = np.searchsorted(self.values, bin_uppers(self.values, self.counts, n_points), side="right")
        return Sketch(self.values[ends - 1], np.add.reduceat(self.counts, np.append(0, ends[:-1])))

    def coding(self, column: int, max_bins: int, *, coarse: bool) -> Coding:
        if len(self.values) <= max_bins:
            return Coding(column, len(self.values), self.values)
        if coarse:
            running = np.cumsum(self.counts)
            uppers = coarse_ends(self.values[np.searchsorted(running, np.arange(1, max_bins) * running[-1] / max_bins)])
        else:
            uppers = bin_uppers(self.values, self.counts, max_bins)
        return Coding(column, len(uppers), uppers, binned=True)


def merge_sketches(sketches: Sequence[Sketch]) -> Sketch:
    values, places = np.unique(np.concatenate([sketch.values for sketch in sketches]), return_inverse=True)
    counts = np.bincount(places, np.concatenate([sketch.counts for sketch in sketches]), len(values))
    return Sketch(values, counts.astype(np.float64))


def _counted(values: NDArray[np.float64], n_rows: int) -> Sketch:
    distinct, counts = np.unique(values[np.isfinite(values)] + 0.0, return_counts=True)
    return Sketch(distinct, counts.astype(np.float64) * (n_rows / max(len(values), 1)))


def sketch_columns(source: Source, max_bins: int, partition: int, n_partitions: int) -> list[Sketch]:
    n_rows, sample = source.n_rows, source
    size = max(_SAMPLE_ROWS // n_partitions, _SAMPLE_ROWS_A_BIN * max_bins)
    if size < n_rows:
        sample = source.take(np.sort(np.random.default_rng(partition).choice(n_rows, size, replace=False)))
    columns = np.arange(source.n_columns, dtype=np.int32)
    sketches = []
    for c, distinct in enumerate(encode.distinct_values(Table(source), columns, min(max_bins, n_rows), Team(1))):
        sketch = _counted(sample.column(c), n_rows)
        if distinct is not None:  # a value that the sample missed still gets its bin
            sketch = merge_sketches([sketch, _counted(distinct, 1)])
        elif len(sketch.values) <= max_bins or sketch.counts.sum() < n_rows / 8:  # the sample says too little
            sketch = _counted(source.column(c), n_rows)
        sketches.append(sketch.thinned(max_bins))
    return sketches
