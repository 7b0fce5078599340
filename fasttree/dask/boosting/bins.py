"""Bins that do not depend on the partitions: those of the rows that one machine would sample."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree.dask.partitions import Partition
from fasttree.dask.shards import read_again
from fasttree.dask.shared_encoding import SharedEncoding
from fasttree.dask.tasks import compute, each, naming_partition, shared
from fasttree.kernels.base.team import Team
from fasttree.kernels.table.source import Source
from fasttree.kernels.table.table import Table
from fasttree.learn.bins import FEWEST_CODE_ROWS, binned_uppers, count_values, sample_rows, says_too_little


def _sample_partition(
    number: int, X: Any, y: Any, sample_weight: Any, rows: NDArray[np.intp], encoding: SharedEncoding
) -> NDArray[np.float64]:
    """Return the values that some rows have in the binned columns, as (columns, rows)."""
    with naming_partition(number):
        source = read_again(number, X, y, sample_weight, encoding).source.take(rows)
    return np.array([source.column(coding.column) for coding in encoding.numeric_codings if coding.binned])


def _rebinned(encoding: SharedEncoding, *parts: NDArray[np.float64], leaf_rows: int) -> SharedEncoding:
    max_bins, codings = encoding.reading.max_bins, list(encoding.numeric_codings)
    binned = [place for place, coding in enumerate(codings) if coding.binned]
    for j, place in enumerate(binned):
        values, least_rows = np.concatenate([part[j] for part in parts]), leaf_rows
        if len(values) < sum(encoding.n_rows):
            if says_too_little(*count_values(values), len(values), max_bins):
                continue
            # A code such as -999 is mostly the lowest or the highest value, and may be too rare for the sample.
            values = np.append(values, np.repeat(encoding.repeated_ends[place], FEWEST_CODE_ROWS))
            least_rows = FEWEST_CODE_ROWS
        (uppers,) = binned_uppers(Table(Source([values])), np.zeros(1, np.int32), max_bins, least_rows, Team(1))
        codings[place] = codings[place]._replace(n_codes=len(uppers), uppers=uppers)
    return replace(encoding, numeric_codings=codings)


def with_sampled_bins(partitions: list[Partition], encoding: SharedEncoding, leaf_rows: int) -> SharedEncoding:
    """Return the encoding with such bins. A column of which the sample says too little keeps those of its sketch."""
    if not any(coding.binned for coding in encoding.numeric_codings):
        return encoding
    first_rows, sent = encoding.first_rows(), shared(encoding)
    sample = sample_rows(first_rows[-1], encoding.reading.max_bins)
    by_partition = np.split(sample, np.searchsorted(sample, first_rows[1:-1]))
    inputs = [
        (*part, rows - first_rows[part.number], sent)
        for part, rows in zip(partitions, by_partition, strict=True)
        if len(rows)
    ]
    rebinned: SharedEncoding = compute(
        each(_rebinned, [(sent, *each(_sample_partition, inputs))], leaf_rows=leaf_rows)[0]
    )
    return rebinned
