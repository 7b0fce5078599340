"""A table that is never held whole: it is read again for each use, a batch of rows or one column at a time.

Every reading gives the same rows in the same order, or raises. That is what pairs a column that was read by itself,
such as the target, with the batches of the others.
"""

import mmap
import os
import shutil
import sys
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fasttree.data.alerts import did_you_mean

if TYPE_CHECKING:
    import pyarrow as pa

# Given the names of some columns and a number of rows, it yields the table in pieces of at most about that many.
Reader = Callable[[list[str], int], Iterable["pa.Table"]]

CELLS_A_BATCH = 2**22
_MOST_ROWS_A_BATCH = 2**19
_ROOM_FOR_A_THREAD = 2**25  # bytes: its stack, and some to spare


def rows_to_hold(n_columns: int) -> int:
    """Return how many rows of a scan may be in memory at once: a batch, or a sample."""
    return min(max(CELLS_A_BATCH // max(n_columns, 1), 1), _MOST_ROWS_A_BATCH)


class TemporaryFolder:
    """A folder that only this user can read, and that is deleted once nothing refers to it."""

    def __init__(self) -> None:
        self.path = tempfile.mkdtemp(prefix="fasttree-")
        weakref.finalize(self, _delete_own, self.path, os.getpid())


def _delete_own(path: str, process: int) -> None:
    if os.getpid() == process:  # a forked child must leave it to its parent
        shutil.rmtree(path, ignore_errors=True)


def _has_room_for_a_thread() -> bool:
    """Tell whether a thread can be started. Python waits for ever for one that runs out of memory as it starts."""
    try:
        mmap.mmap(-1, _ROOM_FOR_A_THREAD).close()
    except OSError:
        return False
    return True


def _read_ahead(pieces: Iterator["pa.Table"]) -> Iterator["pa.Table"]:
    """Yield the pieces, and read each while the one before it is in use."""
    if not _has_room_for_a_thread():
        yield from pieces
        return
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, pieces, None)
        while (piece := coming.result()) is not None:
            coming = pool.submit(next, pieces, None)
            yield piece


@dataclass(frozen=True, eq=False, repr=False)
class Scan:
    """What `scan_table` returns. Where it has a name of `pyarrow.Table`, that means the same."""

    label: str
    schema: "pa.Schema"
    num_rows: int
    reader: Reader
    stamp: Callable[[], object] = lambda: None  # it gives something else than `first_stamp` once a file has changed
    first_stamp: object = None
    on_cells: Callable[[int], object] = lambda _: None  # for a progress bar

    def __repr__(self) -> str:
        return f"<scan of {self.label}: {self.num_rows:,} rows, {len(self.schema):,} columns>"

    def __reduce__(self) -> Any:
        raise TypeError("A scan cannot be pickled or sent to another process. Call scan_table there.")

    @property
    def column_names(self) -> list[str]:
        return list(self.schema.names)

    @property
    def batch_rows(self) -> int:
        return rows_to_hold(len(self.schema))

    @property
    def n_batches(self) -> int:
        """About how many batches there are."""
        return -(-self.num_rows // self.batch_rows)

    def first_rows(self) -> "pa.Table":
        """Return a few rows. Unlike the schema, they have the levels of an ordered type."""
        pieces = (piece for _, piece in self._pieces(self.column_names, min(self.batch_rows, 1000)))
        return next((piece for piece in pieces if piece.num_rows), self.schema.empty_table())

    def _known(self, names: str | Iterable[str]) -> list[str]:
        listed = [names] if isinstance(names, str) else list(names)
        for name in listed:
            if not isinstance(name, str) or not self.schema.get_all_field_indices(name):
                raise ValueError(f"{self.label} has no column {name!r}.{did_you_mean(name, self.column_names)}")
        return listed

    def select(self, names: str | Iterable[str]) -> "Scan":
        """Return a scan of these columns only."""
        import pyarrow as pa

        return replace(self, schema=pa.schema([self.schema.field(name) for name in self._known(names)]))

    def drop_columns(self, names: str | Iterable[str]) -> "Scan":
        """Return a scan of the other columns."""
        dropped = set(self._known(names))
        return self.select(name for name in self.column_names if name not in dropped)

    def set_column(self, position: int, name: str, values: "pa.ChunkedArray") -> "Scan":
        """Return a scan in which the column of this position and name has other values, which are held in memory."""

        def reader(names: list[str], n_rows: int) -> Iterator["pa.Table"]:
            for start, piece in self._pieces(names, n_rows):
                if name in names:
                    piece = piece.set_column(names.index(name), name, values.slice(start, piece.num_rows))
                yield piece

        schema = self.schema.set(position, self.schema.field(name).with_type(values.type))
        return replace(self, schema=schema, reader=reader)

    def take(self, rows: NDArray[np.integer]) -> "Scan":
        """Return a scan of some rows, whose numbers must rise. It holds a bit for each row of this one."""
        import pyarrow as pa

        if np.any(rows[1:] <= rows[:-1]):
            raise ValueError("A scan gives its rows in their order, each once. Sort the row numbers.")
        is_taken = np.zeros(self.num_rows, dtype=bool)
        is_taken[rows] = True
        mask = pa.array(is_taken)

        def reader(names: list[str], n_rows: int) -> Iterator["pa.Table"]:
            for start, piece in self._pieces(names, n_rows):
                yield piece.filter(mask.slice(start, piece.num_rows))

        return replace(self, num_rows=len(rows), reader=reader)

    def _changed(self) -> ValueError:
        return ValueError(f"{self.label} has changed since it was scanned. Scan it again, once nothing writes to it.")

    def _check_stamp(self) -> None:
        if self.stamp() != self.first_stamp:
            raise self._changed()

    def _pieces(self, names: list[str], n_rows: int) -> Iterator[tuple[int, "pa.Table"]]:
        """Yield what the reader gives, with the number of each piece's first row."""
        self._check_stamp()
        start = 0
        try:
            for piece in self.reader(names, n_rows):
                if start + piece.num_rows > self.num_rows:
                    raise self._changed()
                yield start, piece
                start += piece.num_rows
        except (ValueError, OSError):
            self._check_stamp()  # a file that is being rewritten looks damaged
            raise
        self._check_stamp()
        if start != self.num_rows:
            raise self._changed()

    def _gathered(self, names: list[str]) -> Iterator["pa.Table"]:
        """Yield the pieces, with small ones joined."""
        import pyarrow as pa

        n_rows, waiting, n_waiting = self.batch_rows, [], 0
        for _, piece in self._pieces(names, n_rows):
            waiting.append(piece)
            n_waiting += piece.num_rows
            if 2 * n_waiting >= n_rows:
                yield pa.concat_tables(waiting)
                waiting, n_waiting = [], 0
        if n_waiting:
            yield pa.concat_tables(waiting)

    def batches(self, names: Sequence[str] | None = None) -> Iterator["pa.Table"]:
        """Yield the rows in order, a bounded number at a time, of some columns or by default of all."""
        import pyarrow as pa

        for batch in _read_ahead(self._gathered(self.column_names if names is None else self._known(names))):
            self.on_cells(batch.num_rows * batch.num_columns)
            yield batch
        pa.default_memory_pool().release_unused()

    def __getitem__(self, name: str) -> "pa.ChunkedArray":
        """Return one whole column."""
        if not isinstance(name, str):
            raise TypeError(f"A scan gives a column by its name, and no rows by {name!r}. Use read_table for that.")
        return self.select(name).collect().column(0)

    def collect(self, rows: NDArray[np.integer] | None = None) -> "pa.Table":
        """Return some rows in memory, in any order, or by default all."""
        import pyarrow as pa

        if rows is not None:
            distinct, places = np.unique(rows, return_inverse=True)
            return self.take(distinct).collect().take(places)
        return pa.concat_tables(list(self.batches()) or [self.schema.empty_table()])


def _frugal_options(dataset: Any) -> dict[str, Any]:
    """Return options for reading a pyarrow Dataset. The usual ones read far ahead, and hold whole row groups."""
    import pyarrow.dataset as ds

    options: dict[str, Any] = {"batch_readahead": 0, "fragment_readahead": 0}
    if not isinstance(getattr(dataset, "format", None), ds.ParquetFileFormat):
        return options
    own = dataset.format.default_fragment_scan_options
    with suppress(NotImplementedError):  # from a build without encryption
        if any(getattr(own, keys, None) for keys in ("decryption_properties", "parquet_decryption_config")):
            return options
    options["fragment_scan_options"] = ds.ParquetFragmentScanOptions(
        pre_buffer=False,
        use_buffered_stream=True,
        buffer_size=2**20,
        page_checksum_verification=own.page_checksum_verification,
    )
    return options


def _of_dataset(dataset: Any, label: str, owner: object = None) -> Scan:
    """Return the scan of a pyarrow Dataset, which keeps the `owner` of its files alive."""
    import pyarrow as pa

    options = _frugal_options(dataset)

    def reader(names: list[str], n_rows: int, _: object = owner) -> Iterator["pa.Table"]:
        for batch in dataset.to_batches(columns=names, batch_size=n_rows, **options):
            yield pa.Table.from_batches([batch])

    def stamp() -> object:
        if not hasattr(dataset, "files"):
            return None
        return [(file.size, file.mtime_ns) for file in dataset.filesystem.get_file_info(dataset.files)]

    first_stamp = stamp()
    scan = Scan(label, dataset.schema, dataset.count_rows(), reader, stamp, first_stamp)
    return scan.drop_columns(name for name in scan.column_names if name.startswith("__index_level_"))


def _of_lazy_frame(frame: Any) -> Scan:
    """Run the query once, into a temporary file: a join or a grouping gives its rows in another order each time."""
    import pyarrow.dataset as ds

    folder = TemporaryFolder()
    path = os.path.join(folder.path, "rows.parquet")
    frame.sink_parquet(path, compression="lz4", statistics=False)
    return _of_dataset(ds.dataset(path), "The lazy frame", folder)


def as_scan(X: Any) -> Scan | None:
    """Return X as a scan if it is one, or a pyarrow Dataset, or a polars LazyFrame; and otherwise None."""
    if isinstance(X, Scan):
        return X
    datasets, polars = sys.modules.get("pyarrow.dataset"), sys.modules.get("polars")
    if datasets is not None and isinstance(X, datasets.Dataset):
        return _of_dataset(X, "The dataset")
    if polars is not None and isinstance(X, polars.LazyFrame):
        return _of_lazy_frame(X)
    return None
