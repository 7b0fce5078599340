"""Rows that sum up other rows. Their figures tell them, in any language."""

import math
import re
from collections.abc import Callable, Iterable
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fasttree.files.read_options import ReadOptions
from fasttree.files.spelled_numbers import number_readings
from fasttree.files.table_bounds import HEAD_ROWS
from fasttree.files.text_rows import PADDING

_TOTAL = re.compile(r"(grand |sub)?totals?|sum|summe|gesamt|totale|totaal|合计|总计|合計|總計", re.IGNORECASE)
_ROUNDING = 1e-3  # by which a sum of rounded figures may miss, as a share of it
_ADDITIONS_THAT_PROVE, _ADDITIONS_THAT_SUGGEST = 4, 2  # fewer come out right by chance, as 1 + 2 = 3 does
_LONGEST_GROUP, _MOST_ROWS_AFTER = 2000, 3
_FEW_VALUES = 6
_MOST_COLUMNS = 20  # whose sums are worked out


def _numbers(cells: pa.ChunkedArray, mark: str) -> NDArray[np.float64]:
    """Return the finite numbers among the cells, under one decimal mark."""
    values = cells.combine_chunks()
    if pa.types.is_string(values.type):
        values = number_readings(pc.utf8_trim(values, PADDING), mark)[0][mark]
    elif not pa.types.is_floating(values.type):
        return np.empty(0)
    numbers = values.drop_null().cast(pa.float64(), safe=False).to_numpy()
    return numbers[np.isfinite(numbers)]


class _Matches(NamedTuple):
    """How the figures of a last row agree with the columns above them."""

    additions: list[int]  # for each figure that is its column's sum: how many additions gave it
    are_exact: bool  # those sums, to the last digit shown
    means: list[float]  # the figures that are their column's mean


def _matches(figures: dict[str, float], batches: Iterable[pa.Table], mark: str) -> _Matches:
    """Compare the last row's figures with the sums and means of their columns. The `batches` include that row."""
    tallies = {name: np.zeros(3) for name in figures}
    for batch in batches:
        for name, tally in tallies.items():
            numbers = _numbers(batch[name], mark)
            tally += np.array([numbers.sum(), np.count_nonzero(numbers), len(numbers)])
    additions, are_exact, means = [], True, []
    for name, figure in figures.items():
        total, n_addends, n_numbers = tallies[name] - (figure, 1, 1)
        if figure and n_addends > 1 and math.isclose(total, figure, rel_tol=_ROUNDING):
            additions.append(int(n_addends) - 1)
            n_decimals = len(np.format_float_positional(figure).partition(".")[2])
            are_exact &= math.isclose(total, figure, abs_tol=0.5 * 10.0**-n_decimals)
        elif n_numbers > 2 and math.isclose(total / n_numbers, figure, rel_tol=_ROUNDING):
            means.append(figure)
    return _Matches(additions, are_exact, means)


def judge_last_row(
    last: pa.Table, above: pa.Table, all_rows: Callable[[], Iterable[pa.Table]], options: ReadOptions
) -> Literal["totals", "doubtful", "data"]:
    """Tell whether the last row holds the totals of the others, may do so, or is data.

    `above` is the rows just before it. `all_rows` gives the whole table, where those leave a doubt.
    """
    near = above[-HEAD_ROWS:]
    cells = {name: str(cell).strip(PADDING) for name, cell in last.to_pylist()[0].items() if cell is not None}
    filled = {name: cell for name, cell in cells.items() if cell not in options.gap_words}
    words = [name for name, cell in filled.items() if not re.match(r"\W*\d", cell)]
    if above.num_rows < 2 or any(pc.any(pc.equal(near[name], last[name][0])).as_py() for name in words):
        return "data"
    is_labelled = any(_TOTAL.fullmatch(filled[name].rstrip(":：")) for name in words)
    stands_out = bool(words) or len(filled) < last.num_columns
    verdict: Literal["doubtful", "data"] = "data"
    for mark in options.decimal or ".,":
        figures, is_beyond, reaches_sum = {}, False, False
        for name in [name for name in filled if name not in words][:_MOST_COLUMNS]:
            own, others = _numbers(last[name], mark), _numbers(near[name], mark)
            if len(own) and len(others):
                figures[name] = float(own[0])
                if abs(own[0]) > np.abs(others).max():
                    is_beyond = True
                    reaches_sum |= abs(own[0]) >= (1 - _ROUNDING) * abs(others.sum())
        is_small = stands_out and above.num_rows <= HEAD_ROWS
        if not figures or not (is_labelled or is_small or reaches_sum):
            continue
        additions, are_exact, means = _matches(figures, all_rows(), mark)
        are_many = sum(additions) >= _ADDITIONS_THAT_PROVE
        are_most = 2 * (len(additions) + len(means)) >= len(figures)
        if (additions and is_labelled) or (are_many and are_most and are_exact and stands_out):
            return "totals"
        fewest_additions = _ADDITIONS_THAT_SUGGEST if stands_out else _ADDITIONS_THAT_SUGGEST + 1
        are_all_sums = len(additions) == len(figures) and sum(additions) >= fewest_additions
        are_all_means = bool(words) and len(means) == len(figures) > 1 and any(mean % 1 for mean in means)
        if are_all_sums or are_all_means or (is_beyond and (is_labelled or (are_many and (stands_out or are_most)))):
            verdict = "doubtful"
    return verdict


def _group_ends(values: NDArray[np.float64]) -> list[int]:
    """Cut the rows into groups that each end in their sum, with a grand total after them or not. Return those ends."""
    sums = np.round(np.append(0, np.cumsum(values)), 6)
    starts = np.round(sums[:-1] - values, 6)  # the running sum at which a group starts, if this row ends it
    start_at, start_of = {0.0: 0}, {}  # by running sum, the row after a group; by that row, where the group began
    latest = 0
    for row, start in enumerate(starts.tolist()):
        if values[row] > 0 and start in start_at:
            latest = start_at[sums[row + 1]] = row + 1
            start_of[latest] = start_at[start]
        elif row > latest + _LONGEST_GROUP:
            return []
    n_rows = len(values)
    has_grand_total = n_rows - 1 in start_of and np.isclose(sums[-2], 2 * values[-1])
    ends, row = ([n_rows - 1], n_rows - 1) if has_grand_total else ([], latest)
    n_after = 0 if has_grand_total else n_rows - latest  # such as a row of means
    if n_after > min(_MOST_ROWS_AFTER, n_rows // 7):
        return []
    while row in start_of:
        ends.append(row - 1)
        row = start_of[row]
    n_additions = np.count_nonzero(values[: n_rows - n_after]) - 2 * len(ends) + has_grand_total
    return ends[::-1] if row == 0 and n_additions >= max(len(ends), _ADDITIONS_THAT_PROVE) else []


def _amounts(column: pa.ChunkedArray) -> NDArray[np.float64]:
    """Return the numbers, with 0 for a gap and for any that would overflow a sum."""
    values = column.to_numpy()
    return np.where(np.abs(values) < 1e100, values, 0.0)


def _are_telling(amounts: NDArray[np.float64]) -> bool:
    """Tell whether a sum would mean something. Few values, many zeros and mixed signs all add up by chance."""
    are_mostly_positive = amounts.min() >= 0 and 3 * np.count_nonzero(amounts) >= 2 * len(amounts)
    return bool(are_mostly_positive) and len(np.unique(amounts)) >= _FEW_VALUES


def subtotal_rows(column: pa.ChunkedArray) -> list[int]:
    """Return the rows that hold the sum of the group above them, or of that below, if all of the column is so."""
    if column.type not in (pa.int64(), pa.float64()):
        return []
    for step, edge in (1, column[:_LONGEST_GROUP]), (-1, column[max(len(column) - _LONGEST_GROUP, 0) :]):
        first = _amounts(edge)[::step]
        ends_a_group = (np.abs(first.cumsum() - 2 * first) < 1e-6) & (first > 0)
        if ends_a_group.any() and _are_telling(first):
            ends = _group_ends(_amounts(column)[::step])
            if ends:
                return ends if step == 1 else [len(column) - 1 - row for row in reversed(ends)]
    return []
