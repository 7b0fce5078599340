"""Rows that are copies of one another, as against different cases that happen to be alike.

Equal rows prove nothing where the columns have few values: many passengers are adult men in third class. They are
copies where they are far commoner than the columns' own frequencies explain, and where their targets agree too.
"""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree.kernels.table.hashes import HASH_FACTOR, mix_column
from fasttree.kernels.table.source import Source

ColumnReader = Callable[[int], NDArray[Any]]  # gives a column as numbers, by its position

_HASH_FACTOR = np.uint64(HASH_FACTOR)
_LEAST_PATTERNS = 30  # fewer different rows are kinds of case, however many columns describe them
_LEAST_SHARE = 0.01  # of the rows: fewer copies move no score by more than that
_TIMES_CHANCE = 3
_TIMES_LIKELIER = 100  # that two rows share a value if they share all others, at most
_MOST_DISAGREEMENT = 0.1  # between the targets of equal rows, over that between any two
_FOLDED_COLUMNS = 64


def mix_in(hashes: NDArray[np.uint64], values: NDArray[Any]) -> NDArray[np.uint64]:
    """Mix one more column into the rows' hashes, in place, and return them."""
    mix_column(hashes, Source(np.asarray(values, dtype=np.float64).reshape(-1, 1)), 0)
    return hashes


def row_hashes(columns: Iterable[NDArray[Any]], n_rows: int) -> NDArray[np.uint64]:
    """Return a number for each row, which equal rows share."""
    hashes = np.full(n_rows, _HASH_FACTOR)
    for values in columns:
        hashes = mix_in(hashes, values)
    return hashes


def folded_columns(matrix: Any) -> NDArray[np.float64]:
    """Return a few dense columns, in which only the equal rows of a sparse matrix are equal."""
    from scipy.sparse import csr_array

    n_columns = matrix.shape[1]
    positions = np.arange(n_columns)
    factors = np.where(positions < _FOLDED_COLUMNS, 1, np.random.RandomState(0).uniform(1, 2, n_columns))
    return (matrix @ csr_array((factors, (positions, positions % _FOLDED_COLUMNS)))).toarray()


def _patterns(read: ColumnReader, n_columns: int, n_rows: int) -> NDArray[np.uint64] | None:
    """Return the rows' hashes, or None as soon as some columns show that nearly all rows differ."""
    hashes = np.full(n_rows, _HASH_FACTOR)
    for position in range(n_columns):
        hashes = mix_in(hashes, read(position))
        is_time_to_look = (position + 1).bit_count() == 1 or position + 1 == n_columns
        if is_time_to_look and n_rows - _count_distinct(hashes) < _LEAST_SHARE * n_rows:
            return None
    return hashes


def _chances(values: NDArray[Any]) -> NDArray[np.float64]:
    """Return, for each value of a column, the chance that another row has it."""
    distinct, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    chances = counts / len(values)
    steps = np.diff(distinct[np.isfinite(distinct)] / 2)
    if len(steps) >= _LEAST_PATTERNS and (usual_step := np.median(steps)) > 0:
        # A fine measurement could have had many values between those that occur.
        chances[chances < 1 / _LEAST_PATTERNS] *= steps.min() / usual_step
    return chances[places]


def _count_distinct(hashes: NDArray[np.uint64]) -> int:
    if len(hashes) == 0:
        return 0
    in_order = np.sort(hashes)
    return 1 + int(np.count_nonzero(in_order[1:] != in_order[:-1]))


def _repeats_like_near_ones(read: ColumnReader, n_columns: int, rows: NDArray[np.intp]) -> float:
    """Return how many repeats chance would give, to judge by those of the distinct `rows` that differ in one column.

    This holds where columns depend on each other, as the votes of one party's members do.
    """

    def part(position: int) -> NDArray[np.uint64]:
        return mix_in(np.full(len(rows), position + 1, dtype=np.uint64) * _HASH_FACTOR, read(position)[rows])

    whole, most = sum(map(part, range(n_columns))), 0.0
    for position in range(n_columns):
        n_near = len(rows) - _count_distinct(whole - part(position))
        # Rows that agree in all else may well agree in this column too, unless it is a fine measurement.
        alike = _chances(np.asarray(read(position), dtype=np.float64)[rows]).mean()
        most = max(most, n_near * min(_TIMES_LIKELIER * alike, 1))
    return most


def _targets_agree(hashes: NDArray[np.uint64], targets: NDArray[np.uint64], chosen: NDArray[np.bool_]) -> bool:
    """Tell whether, among the `chosen` rows, those with equal cells nearly always have equal targets."""
    n_patterns = _count_distinct(hashes[chosen])
    n_other_targets = _count_distinct((hashes ^ (targets >> np.uint64(1)))[chosen]) - n_patterns
    shares = np.unique(targets, return_counts=True)[1] / len(targets)
    return bool(n_other_targets <= _MOST_DISAGREEMENT * (1 - np.sum(shares**2)) * (chosen.sum() - n_patterns))


def copy_groups(read: ColumnReader, n_columns: int, y: NDArray[Any]) -> NDArray[np.intp] | None:
    """Return a number for each row, which it shares with its copies only; None if chance explains the equal rows."""
    n_rows = len(y)
    hashes = _patterns(read, n_columns, n_rows)
    if hashes is None:
        return None
    _, firsts, patterns = np.unique(hashes, return_index=True, return_inverse=True)
    if len(firsts) < _LEAST_PATTERNS:
        return None
    expected = np.full(len(firsts), float(n_rows))  # by pattern, the further rows that chance would give it
    for position in range(n_columns):
        expected *= _chances(np.asarray(read(position), dtype=np.float64)[firsts])
    # Columns that depend on each other make equal rows commoner. The more rows a pattern has, the likelier that is.
    is_unlikely = expected < min(1, 2 * (len(firsts) / n_rows) ** 2)
    repeats = is_unlikely[patterns]
    repeats[firsts] = False
    least = max(_LEAST_SHARE * n_rows, _TIMES_CHANCE * (expected[is_unlikely].sum() + 1))
    if repeats.sum() < least:
        return None
    if not _targets_agree(hashes, row_hashes(y.reshape(n_rows, -1).T, n_rows), is_unlikely[patterns]):
        return None
    if repeats.sum() < _repeats_like_near_ones(read, n_columns, firsts[is_unlikely]):
        return None
    return np.unique(np.where(repeats, firsts[patterns], np.arange(n_rows)), return_inverse=True)[1]
