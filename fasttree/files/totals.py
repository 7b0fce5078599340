"""Rows that sum up other rows. Their figures tell them, in any language."""

import re
from collections.abc import Callable, Iterable
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fasttree.files.layout import HEAD_ROWS, PADDING
from fasttree.files.read_options import ReadOptions
from fasttree.files.spelled_numbers import number_readings

_TOTAL = re.compile(r"(grand |sub)?totals?|sum|summe|gesamt|totale|totaal|合计|总计|合計|總計", re.IGNORECASE)
_ROUNDING = 1e-3  # by which a sum of rounded figures may miss, as a share of it
_ADDITIONS_THAT_PROVE, _ADDITIONS_THAT_SUGGEST = 4, 2  # fewer come out right by chance, as 1 + 2 = 3 does
_LONGEST_GROUP, _FEW_VALUES, _MOST_COLUMNS = 2000, 6, 20


def _numbers(cells: pa.ChunkedArray, mark: str) -> NDArray[np.float64]:
    """Return the finite numbers among the cells, under one decimal mark."""
    values = cells.combine_chunks()
    if pa.types.is_string(values.type):
        values = number_readings(pc.utf8_trim(values, PADDING), mark)[0][mark]
    elif not pa.types.is_floating(values.type):
        return np.empty(0)
    numbers = values.drop_null().cast(pa.float64(), safe=False).to_numpy()
    return numbers[np.isfinite(numbers)]


def _additions(figures: dict[str, float], batches: Iterable[pa.Table], mark: str) -> tuple[list[int], int]:
    """For each figure that is the sum of its column's other rows, count the additions. Also count the means."""
    tallies = {name: np.zeros(3) for name in figures}
    for batch in batches:
        for name, tally in tallies.items():
            numbers = _numbers(batch[name], mark)
            tally += np.array([numbers.sum(), np.count_nonzero(numbers), len(numbers)])
    additions, n_means = [], 0
    for name, figure in figures.items():
        total, n_addends, n_numbers = tallies[name] - (figure, 1, 1)
        if figure and n_addends > 1 and abs(total - figure) <= _ROUNDING * abs(figure):
            additions.append(int(n_addends) - 1)
        elif figure % 1 and n_numbers > 2 and abs(total / n_numbers - figure) <= _ROUNDING * abs(figure):
            n_means += 1
    return additions, n_means


def judge_last_row(
    last: pa.Table, above: pa.Table, all_rows: Callable[[], Iterable[pa.Table]], options: ReadOptions
) -> Literal["totals", "doubtful", "data"]:
    """`above` is the rows just before the last. `all_rows` gives the whole table, where those leave a doubt."""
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
        figures, n_beyond = {}, 0
        for name in [name for name in filled if name not in words][:_MOST_COLUMNS]:
            for figure in _numbers(last[name], mark):
                if len(others := _numbers(near[name], mark)):
                    figures[name] = float(figure)
                    n_beyond += abs(figure) > np.abs(others).max()
        is_small = stands_out and above.num_rows <= HEAD_ROWS
        if not figures or not (is_labelled or is_small or 2 * n_beyond >= len(figures)):
            continue
        additions, n_means = _additions(figures, all_rows(), mark)
        are_most = 2 * (len(additions) + n_means) >= len(figures)
        if additions and (is_labelled or (are_most and stands_out and sum(additions) >= _ADDITIONS_THAT_PROVE)):
            return "totals"
        are_all_sums = len(additions) == len(figures) and sum(additions) >= _ADDITIONS_THAT_SUGGEST + (not stands_out)
        are_all_means = bool(words) and n_means == len(figures) > 1
        if are_all_sums or are_all_means or (is_labelled and n_beyond):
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
    ends, row = ([n_rows - 1], n_rows - 1) if has_grand_total else ([], n_rows)
    while row in start_of:
        ends.append(row - 1)
        row = start_of[row]
    n_additions = np.count_nonzero(values) - 2 * len(ends) + has_grand_total
    return ends[::-1] if row == 0 and n_additions >= max(len(ends), _ADDITIONS_THAT_PROVE) else []


def subtotal_rows(column: pa.ChunkedArray) -> list[int]:
    """Return the rows that hold the sum of the group above them, or of that below, if all of the column is so."""
    if column.type not in (pa.int64(), pa.float64()):
        return []
    for step in 1, -1:
        edge = column[:_LONGEST_GROUP] if step == 1 else column[-_LONGEST_GROUP:]
        first = edge.fill_null(0).to_numpy()[::step].astype(np.float64)
        if not np.isfinite(first).all() or (first < 0).any() or len(np.unique(first)) < _FEW_VALUES:
            return []
        if np.isclose(np.cumsum(first), 2 * first)[first > 0].any():
            values = np.nan_to_num(column.fill_null(0).to_numpy()[::step].astype(np.float64), posinf=0, neginf=0)
            if ends := _group_ends(values):
                return ends if step == 1 else [len(values) - 1 - row for row in reversed(ends)]
    return []
