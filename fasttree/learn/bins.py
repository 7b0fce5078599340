"""The bins of a numeric column: for `max_bins`, or the coarse ones by which the exact search finds its bounds."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree.kernels.base.team import Team
from fasttree.kernels.table.repeats import REPEATED_ROWS, may_repeat
from fasttree.kernels.table.source import Source
from fasttree.kernels.table.table import Table

_SAMPLE_ROWS = 50_000
_SAMPLE_ROWS_A_BIN = 50
_ROWS_FOR_THREADS = 8192  # with fewer, threads only wait for one another to leave Python
FEWEST_CODE_ROWS = 4  # measurements are in two or three rows by chance
_PROMINENT = 4  # times the usual count or distance
COARSE_BINS = 255
_COARSE_SAMPLE_ROWS = 32 * COARSE_BINS  # uneven coarse bins cost only a little time


def spread_rows(n_rows: int, size: int) -> NDArray[np.intp]:
    """One row from each of `size` equal stretches of the table, the same for every seed."""
    if n_rows <= 2 * size:
        return np.arange(n_rows)
    steps = np.arange(size + 1, dtype=np.int64)
    ends = steps * n_rows // size
    jitter = (steps[:-1] * 2654435761 % 2**32) / 2**32  # a fixed stride would be fooled by periodic rows
    return (ends[:-1] + (np.diff(ends) * jitter).astype(np.int64)).astype(np.intp)


def sample_rows(n_rows: int, max_bins: int) -> NDArray[np.intp]:
    return spread_rows(n_rows, max(_SAMPLE_ROWS, _SAMPLE_ROWS_A_BIN * max_bins))


def count_values(values: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
    """The sorted finite values, each once, and the number of rows of each."""
    with np.errstate(over="ignore"):
        narrow = values.astype(np.float32)
    are_floats = not np.any((narrow != values) & (values == values))  # which sort in half the time
    in_order = np.sort(narrow if are_floats else values)
    lowest, highest = np.array([-np.inf, np.inf], dtype=in_order.dtype)
    finite = in_order[in_order.searchsorted(lowest, side="right") : in_order.searchsorted(highest)]
    is_edge = np.ones(len(finite) + 1, dtype=bool)
    np.not_equal(finite[1:], finite[:-1], out=is_edge[1:-1])
    edges = np.flatnonzero(is_edge)
    return np.add(finite[edges[:-1]], 0.0, dtype=np.float64), edges[1:] - edges[:-1]


def find_codes(values: NDArray[np.float64], counts: NDArray[Any], least_rows: int, max_bins: int) -> NDArray[np.intp]:
    """The places, among sorted distinct values, of those that look like codes, such as -999 for "unknown".

    A code is in at least `least_rows` rows, and stands out: it is far commoner than the usual value, or far
    further from a neighbour. Those that stand out most come first, and together they take few of the bins.
    """
    repeated = np.flatnonzero(counts >= least_rows)
    if len(repeated) == 0 or len(values) < 2:
        return repeated[:0]
    distances = np.diff(values / 2)
    widest = np.maximum(distances[np.maximum(repeated - 1, 0)], distances[np.minimum(repeated, len(distances) - 1)])
    with np.errstate(all="ignore"):
        prominence = np.fmax(counts[repeated] / np.median(counts), widest / np.median(distances))
    order = np.argsort(-prominence, kind="stable")[: most_codes(max_bins)]
    return repeated[order[prominence[order] >= _PROMINENT]]


def most_codes(max_bins: int) -> int:
    """Each takes up to two of the bins."""
    return max_bins // 8


def _even_cuts(counts: NDArray[Any], n_bins: int) -> NDArray[np.intp]:
    """The places of the last values of bins of about equal count."""
    # A value that fills more than a bin counts as one bin, which leaves the rest to the others.
    size = counts.sum() / n_bins
    heavy = counts > size
    while heavy.any() and heavy.sum() < n_bins:
        size = counts[~heavy].sum() / (n_bins - heavy.sum())
        heavy_before, heavy = heavy, counts > size
        if np.array_equal(heavy_before, heavy):
            break
    running = np.cumsum(np.minimum(counts, size) if heavy.any() else counts)
    wanted = np.arange(1, n_bins) * (running[-1] / n_bins)
    # A cut follows the value in which its wanted count is reached, if that is past the value's middle.
    places = np.searchsorted(running, wanted)
    before = np.where(places > 0, running[places - 1], 0)
    middles = running[places] - (running[places] - before) / 2
    return np.where(middles < wanted, places, places - 1)


def bin_uppers(
    values: NDArray[np.float64], counts: NDArray[Any], max_bins: int, codes: Sequence[int] | NDArray[np.intp] = ()
) -> NDArray[np.float64]:
    """The upper ends of up to `max_bins` bins of about equal count, for sorted distinct values.

    Each end but the last, which is the largest value, lies midway between two values. The values at the places in
    `codes` have bins of their own.
    """
    if len(values) <= max_bins:
        last = np.arange(len(values) - 1)
    elif len(codes) == 0:
        last = np.unique(_even_cuts(counts, max_bins))
        last = last[(last >= 0) & (last < len(values) - 1)]
    else:
        places = np.asarray(codes, dtype=np.intp)
        around_codes = np.union1d(places - 1, places)
        # A code that fills a bin has its cuts among the even ones already.
        light = places[counts[places] <= counts.sum() / max_bins]
        for reserved in np.union1d(light - 1, light), around_codes:
            last = np.union1d(around_codes, _even_cuts(counts, max_bins - len(reserved)))
            last = last[(last >= 0) & (last < len(values) - 1)]
            if len(last) < max_bins:
                break
    low, high = values[last], values[last + 1]
    middle = low / 2 + high / 2
    return np.append(np.where((low <= middle) & (middle < high), middle, low), values[-1])


def says_too_little(distinct: NDArray[np.float64], counts: NDArray[np.intp], n_sampled: int, max_bins: int) -> bool:
    """Whether a sample with these values is mostly gaps, or may miss values that would get bins."""
    return bool(counts.sum() < n_sampled / 8 or len(distinct) < max_bins)


def _sampled_counts(
    source: Source, column: int, rows: NDArray[np.intp], max_bins: int
) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
    """As `count_values`, of these rows; or of all, if these say too little."""
    distinct, counts = count_values(source.take(rows).column(column))
    if len(rows) < source.n_rows and says_too_little(distinct, counts, len(rows), max_bins):
        return count_values(source.column(column))
    return distinct, counts


def binned_uppers(
    table: Table, columns: NDArray[np.int32], max_bins: int, leaf_rows: int, team: Team
) -> list[NDArray[np.float64]]:
    """The bins of each of some columns. They come from a sample, unless that could miss a code."""
    source, rows = table.source, sample_rows(table.n_rows, max_bins)
    least_rows = min(max(leaf_rows, FEWEST_CODE_ROWS), REPEATED_ROWS)
    read_whole = may_repeat(table, columns, team) if len(rows) < source.n_rows else np.ones(len(columns), dtype=bool)

    def uppers_of(i: int, _: Team) -> NDArray[np.float64]:
        if read_whole[i]:
            values, counts = count_values(source.column(columns[i]))
        else:
            values, counts = _sampled_counts(source, columns[i], rows, max_bins)
        return bin_uppers(values, counts, max_bins, find_codes(values, counts, least_rows, max_bins))

    if source.n_rows < _ROWS_FOR_THREADS:
        return [uppers_of(i, team) for i in range(len(columns))]
    return team.map(uppers_of, len(columns))


def coarse_ends(quantiles: NDArray[np.float64]) -> NDArray[np.float64]:
    """Upper ends at up to 254 sorted values. One that is there twice gets a bin that no other value can be in."""
    quantiles = quantiles + 0.0
    repeated = quantiles[1:][quantiles[1:] == quantiles[:-1]]
    return np.unique(np.concatenate([quantiles, np.nextafter(repeated, -np.inf), [np.inf]]))


def coarse_uppers(source: Source, columns: NDArray[np.int32], team: Team) -> list[NDArray[np.float64]]:
    sample = source.take(spread_rows(source.n_rows, _COARSE_SAMPLE_ROWS))

    def uppers_of(i: int, _: Team) -> NDArray[np.float64]:
        values = sample.column(columns[i])
        values = np.sort(values[np.isfinite(values)])
        return coarse_ends(values[np.arange(1, COARSE_BINS if len(values) else 1) * len(values) // COARSE_BINS])

    return team.map(uppers_of, len(columns))
