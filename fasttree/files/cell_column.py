"""One column of text cells, held so that work is done once for each distinct spelling."""

import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from fasttree.files.spelled_numbers import where
from fasttree.files.text_rows import PADDING, offsets_and_bytes
from fasttree.kernels.table.spellings import few_spellings

SAMPLE_CELLS, _RUN = 500, 20  # cells, taken in runs


def without_words(cells: pa.Array, words: list[str]) -> pa.Array:
    return unless(pc.is_in(cells, pa.array(words, pa.string())), cells)


def unless(unwanted: pa.Array, cells: pa.Array) -> pa.Array:
    """Return the cells, with null for those that are unwanted."""
    return where(pc.invert(unwanted), cells) if pc.any(unwanted).as_py() else cells


def composed(text: str) -> str:
    """Return one spelling for texts that look the same."""
    return unicodedata.normalize("NFC", text).replace("\xa0", " ")


def tidied(cells: pa.Array, gap_words: list[str]) -> pa.Array:
    cells = pc.utf8_trim(cells, PADDING)
    if pc.all(pc.string_is_ascii(cells)).as_py() is False:
        cells = pa.array([cell and composed(cell) for cell in cells.to_pylist()], pa.string())
    return without_words(cells, gap_words)


class _once:
    """`functools.cached_property`, without the lock by which Python 3.11 has all columns wait for one."""

    def __init__(self, compute: Callable[[Any], Any]) -> None:
        self._compute = compute

    def __get__(self, cells: Any, owner: type) -> Any:
        value = vars(cells)[self._compute.__name__] = self._compute(cells)
        return value


@dataclass
class CellColumn:
    """One column of one batch. Work is done on its distinct spellings, and then spread over the rows."""

    name: str
    raw: pa.ChunkedArray
    gap_words: list[str]
    first_row: int
    notices: list[str] = field(default_factory=list)

    @_once
    def spellings(self) -> pa.Array:
        """The distinct cells, in the order of their first rows."""
        chunks = [
            (*offsets_and_bytes(cells), cells.is_null().to_numpy(zero_copy_only=False) if cells.null_count else None)
            for cells in filter(len, self.raw.chunks)
        ]
        few = few_spellings(chunks)
        return pc.unique(self.raw) if few is None else pa.array(few, pa.string())

    @_once
    def tidy(self) -> pa.Array:
        """Each spelling without its padding; null for a gap."""
        return tidied(self.spellings, self.gap_words)

    @_once
    def _places(self) -> pa.ChunkedArray:
        return pc.index_in(self.raw, self.spellings, skip_nulls=False)

    @_once
    def sample(self) -> pa.Array:
        """Filled cells from all parts of the column."""
        step = max(_RUN, len(self.raw) * _RUN // SAMPLE_CELLS)
        runs = [run for start in range(0, len(self.raw), step) for run in self.raw[start : start + _RUN].chunks]
        cells = tidied(pa.chunked_array(runs, self.raw.type).combine_chunks(), self.gap_words).drop_null()
        return cells if step == _RUN or len(cells) > SAMPLE_CELLS // 10 else self.tidy.drop_null()[:SAMPLE_CELLS]

    def spread(self, by_spelling: pa.Array) -> pa.ChunkedArray:
        """Give each row the value of its spelling."""
        return self.raw if by_spelling.equals(self.spellings) else by_spelling.take(self._places)

    def count(self, marked: pa.Array) -> int:
        """Count the rows whose spellings are marked."""
        return pc.sum(self.spread(marked)).as_py() or 0

    def row_of(self, spelling: int) -> int:
        return self.first_row + pc.index(self._places, spelling).as_py()
