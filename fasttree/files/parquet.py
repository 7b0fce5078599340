"""One Parquet file, or the parts of one table."""

from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa
import pyarrow.parquet as pq

from fasttree.data.tables import repeated

_CELLS_A_BATCH = 2**20


class Parquet:
    def __init__(self, paths: list[str], label: str) -> None:
        self.paths, self._label = paths, label
        with self._opened(paths[0]) as file:
            self.schema = file.schema_arrow
        if repeated(self.schema.names):
            raise ValueError(f"{label} has more than one column named {repeated(self.schema.names)[0]!r}.")
        self.details = [f"{len(paths)} parts"] if len(paths) > 1 else []

    @contextmanager
    def _opened(self, path: str, names: list[str] | None = None) -> Iterator[pq.ParquetFile]:
        label = self._label if len(self.paths) == 1 else path
        with pa.OSFile(path) as source:  # given a name, pyarrow would also follow one such as s3://
            try:
                file = pq.ParquetFile(source, buffer_size=2**20, pre_buffer=False)
                absent = set(names or ()) - set(file.schema_arrow.names)
                if absent:
                    raise ValueError(f"{label} lacks the column {min(absent)!r}, which {self.paths[0]} has.")
                yield file
            except (pa.ArrowException, OSError, UnicodeError) as error:
                raise ValueError(f"{label} is not a whole Parquet file: {error}") from None

    def _joined(self, tables: list[pa.Table]) -> pa.Table:
        try:
            return pa.concat_tables(tables, promote_options="permissive").replace_schema_metadata()
        except pa.ArrowException as error:
            raise ValueError(f"The parts of {self._label} differ in their types: {error}") from None

    def table(self, names: list[str]) -> pa.Table:
        tables = []
        for path in self.paths:
            with self._opened(path, names) as file:
                tables.append(file.read(names).select(names))
        return self._joined(tables)

    def sample(self, n_parts: int, n_rows: int) -> pa.Table:
        """The first rows of some parts, from the first to the last."""
        tables = [self.schema.empty_table()]
        for place in sorted({round(k * (len(self.paths) - 1) / (n_parts - 1)) for k in range(n_parts)}):
            with self._opened(self.paths[place]) as file:
                first = next(file.iter_batches(n_rows), None)
            tables += [] if first is None else [pa.table(first)]
        return self._joined(tables)

    def batches(self, names: list[str]) -> Iterator[pa.Table]:
        for path in self.paths:
            with self._opened(path, names) as file:
                for batch in file.iter_batches(max(1, _CELLS_A_BATCH // len(names)), columns=names):
                    yield pa.table(batch).select(names)
