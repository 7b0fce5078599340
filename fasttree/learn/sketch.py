"""A numeric column in a bounded number of points, from which the bins of all partitions are chosen."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree.kernels.base.team import Team
from fasttree.kernels.table import encode
from fasttree.kernels.table.repeats import may_repeat
from fasttree.kernels.table.source import Source
from fasttree.kernels.table.table import Table
from fasttree.learn.bins import FEWEST_CODE_ROWS, bin_uppers, coarse_ends, count_values, find_codes, most_codes
from fasttree.learn.codings import Coding

_SAMPLE_ROWS = 100_000  # over all partitions,
_SAMPLE_ROWS_A_BIN = 32  # but in each at least this many
_POINTS_A_BIN = 8
_FEWEST_POINTS = 1024
_NONE = np.empty(0)


class Sketch(NamedTuple):
    """Sorted values, and about how many rows each stands for. Up to `max_bins` values are all that there are.

    `codes` are the sorted values that may need a bin of their own (see `find_codes`), and `code_counts` their rows.
    """

    values: NDArray[np.float64]
    counts: NDArray[np.float64]
    codes: NDArray[np.float64] = _NONE
    code_counts: NDArray[np.float64] = _NONE

    def thinned(self, max_bins: int) -> "Sketch":
        """Return the sketch with no more points than `max_bins` bins need."""
        n_points = max(_POINTS_A_BIN * max_bins, _FEWEST_POINTS)
        kept = _likeliest_codes(self.code_counts, n_points)
        values, counts = self.values, self.counts
        if len(values) > 2 * n_points:
            ends = np.searchsorted(values, bin_uppers(values, counts, n_points), side="right")
            values, counts = values[ends - 1], np.add.reduceat(counts, np.append(0, ends[:-1]))
        return Sketch(values, counts, self.codes[kept], self.code_counts[kept])

    def repeated_ends(self) -> NDArray[np.float64]:
        """Return the lowest and the highest value, if enough rows have them for a code. Their counts are exact."""
        if len(self.codes) < 2:
            return self.codes[self.code_counts >= FEWEST_CODE_ROWS]
        ends = [0, -1]
        return self.codes[ends][self.code_counts[ends] >= FEWEST_CODE_ROWS]

    def coding(self, column: int, max_bins: int, *, coarse: bool) -> Coding:
        """Return the column's bins: one for each value if they are few, and otherwise about equally full."""
        if len(self.values) <= max_bins:
            return Coding(column, len(self.values), self.values)
        if coarse:
            running = np.cumsum(self.counts)
            uppers = coarse_ends(self.values[np.searchsorted(running, np.arange(1, max_bins) * running[-1] / max_bins)])
        else:
            repeated = self.code_counts >= FEWEST_CODE_ROWS
            codes = self.codes[repeated][_likeliest_codes(self.code_counts[repeated], most_codes(max_bins))]
            # A code's neighbours may not be in the sketch, so its bin holds nothing but itself.
            around_codes = np.union1d(np.nextafter(codes, -np.inf), codes)
            uppers = np.union1d(around_codes, bin_uppers(self.values, self.counts, max_bins - len(around_codes)))
        return Coding(column, len(uppers), uppers, binned=True)


def _likeliest_codes(counts: NDArray[np.float64], n: int) -> NDArray[np.intp]:
    """Return the places, in rising order, of up to `n` sorted codes: the lowest, the highest, then the commonest."""
    likelihood = counts.copy()
    likelihood[:1] = likelihood[-1:] = np.inf
    return np.sort(np.argsort(-likelihood, kind="stable")[:n])


def _added_up(values: Sequence[NDArray[Any]], counts: Sequence[NDArray[Any]]) -> tuple[NDArray[Any], NDArray[Any]]:
    distinct, places = np.unique(np.concatenate(values), return_inverse=True)
    return distinct, np.bincount(places, np.concatenate(counts), len(distinct)).astype(np.float64)


def merge_sketches(sketches: Sequence[Sketch]) -> Sketch:
    values, counts, codes, code_counts = zip(*sketches, strict=True)
    return Sketch(*_added_up(values, counts), *_added_up(codes, code_counts))


def _counted(values: NDArray[np.float64], n_rows: int) -> Sketch:
    """Return the sketch of a sample, with its counts scaled to `n_rows`."""
    distinct, counts = count_values(values)
    return Sketch(distinct, counts.astype(np.float64) * (n_rows / max(len(values), 1)))


def _codes_of(column: NDArray[np.float64], max_bins: int, *, repeats: bool) -> Sketch:
    """Return the values that may be codes. One may be rare in a partition, so its two extremes are always taken."""
    if not repeats:
        column = column[(column == np.fmin.reduce(column)) | (column == np.fmax.reduce(column))]
    values, counts = count_values(column)
    if len(values) == 0:
        return Sketch(_NONE, _NONE)
    places = np.union1d(find_codes(values, counts, 2, max_bins), [0, len(values) - 1])
    return Sketch(_NONE, _NONE, values[places], counts[places].astype(np.float64))


def sketch_columns(
    source: Source, max_bins: int, partition: int, n_partitions: int, team: Team | None = None
) -> list[Sketch]:
    """Return the sketch of each column in one partition."""
    n_rows, sample, team = source.n_rows, source, team or Team(1)
    size = max(_SAMPLE_ROWS // n_partitions, _SAMPLE_ROWS_A_BIN * max_bins)
    if size < n_rows:
        sample = source.take(np.sort(np.random.default_rng(partition).choice(n_rows, size, replace=False)))
    columns = np.arange(source.n_columns, dtype=np.int32)
    repeats = may_repeat(Table(source), columns, team) | (n_rows <= _SAMPLE_ROWS)
    few_values = encode.distinct_values(Table(source), columns, min(max_bins, n_rows), team)

    def sketch_of(c: int, _: Team) -> Sketch:
        sketch, distinct = _counted(sample.column(c), n_rows), few_values[c]
        if distinct is not None:  # a value that the sample missed still gets its bin
            sketch = merge_sketches([sketch, _counted(distinct, 1)])
        elif len(sketch.values) <= max_bins or sketch.counts.sum() < n_rows / 8:  # the sample says too little
            sketch = _counted(source.column(c), n_rows)
        codes = _codes_of(source.column(c), max_bins, repeats=repeats[c])
        return sketch._replace(codes=codes.codes, code_counts=codes.code_counts).thinned(max_bins)

    return team.map(sketch_of, source.n_columns)
