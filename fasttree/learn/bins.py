"""The bins of a numeric column: for `max_bins`, or the coarse ones by which the exact search finds its bounds."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree.kernels.base.team import Team
from fasttree.kernels.table.source import Source

_SAMPLE_ROWS = 50_000
_SAMPLE_ROWS_A_BIN = 50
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


def bin_uppers(values: NDArray[np.float64], counts: NDArray[Any], max_bins: int) -> NDArray[np.float64]:
    """The upper ends of up to `max_bins` bins of about equal count, for sorted distinct values.

    Each end but the last, which is the largest value, lies midway between two values.
    """
    last = np.arange(len(values) - 1)
    if len(values) > max_bins:
        # A value that fills more than a bin counts as one bin, which leaves the rest to the others.
        size = counts.sum() / max_bins
        heavy = counts > size
        while heavy.any() and heavy.sum() < max_bins:
            size = counts[~heavy].sum() / (max_bins - heavy.sum())
            if np.array_equal(heavy, heavy := counts > size):
                break
        running = np.cumsum(np.minimum(counts, size))
        middles = running - np.diff(running, prepend=0) / 2
        last = np.unique(np.searchsorted(middles, np.arange(1, max_bins) * (running[-1] / max_bins))) - 1
        last = last[(last >= 0) & (last < len(values) - 1)]
    low, high = values[last], values[last + 1]
    middle = low / 2 + high / 2
    return np.append(np.where((low <= middle) & (middle < high), middle, low), values[-1])


def sampled_uppers(source: Source, column: int, rows: NDArray[np.intp], max_bins: int) -> NDArray[np.float64]:
    values = source.take(rows).column(column)
    known = values[np.isfinite(values)]
    if len(known) < len(values) / 8:  # mostly gaps: the sample would say too little
        values = source.column(column)
        known = values[np.isfinite(values)]
    distinct, counts = np.unique(known + 0.0, return_counts=True)
    if len(distinct) < max_bins and len(values) < source.n_rows:  # the sample missed rare values
        values = source.column(column)
        distinct, counts = np.unique(values[np.isfinite(values)] + 0.0, return_counts=True)
    return bin_uppers(distinct, counts, max_bins)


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
