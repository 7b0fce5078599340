"""Arrow's own files and streams, which Feather files are too; and any typed table that is held whole."""

from collections.abc import Iterator, Sequence

import pyarrow as pa

from fasttree.files.parquet import refuse_repeated_names, stored_type
from fasttree.files.read_options import ReadOptions
from fasttree.files.unpacking import unpacking_limit


class HeldTable:
    """A file whose columns have types of their own, and that is read into memory at once."""

    def __init__(self, table: pa.Table, format_name: str) -> None:
        self._table, self.names = table, table.column_names
        self.details, self.notices = [format_name], list[str]()

    def schema(self, names: Sequence[str]) -> pa.Schema:
        return self.table(names).schema

    def table(self, names: Sequence[str]) -> pa.Table:
        return self._table.select(names)

    def batches(self, names: Sequence[str]) -> Iterator[pa.Table]:
        yield self.table(names)


def read_arrow(path: str, label: str, options: ReadOptions) -> HeldTable:
    limit, too_large = unpacking_limit(path, label, options)
    batches, size = [], 0
    try:
        with pa.OSFile(path) as file:
            if file.read_at(6, 0) == b"ARROW1":
                file.seek(0)
                reader = pa.ipc.open_file(file)
                stored = map(reader.get_batch, range(reader.num_record_batches))
            else:
                file.seek(0)
                reader = stored = pa.ipc.open_stream(file)
            for batch in stored:
                batches.append(batch)
                size += batch.get_total_buffer_size()
                if size > limit:
                    raise too_large
        table = pa.Table.from_batches(batches, reader.schema)
        table.validate(full=True)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise ValueError(f"{label} is not a whole Arrow file: {error}") from None
    refuse_repeated_names(label, table.column_names)
    names = [name for name in table.column_names if not name.startswith("__index_level_")]
    try:
        columns = {name: _without_views(table[name]) for name in names}
    except pa.ArrowNotImplementedError:
        raise ValueError(
            f"{label} holds text as views, as polars writes it, which pyarrow {pa.__version__} cannot convert. "
            "Upgrade pyarrow, or write the table as Parquet."
        ) from None
    return HeldTable(pa.table(columns), "Arrow")


def _without_views(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """Cast the views in which polars writes text, which few of Arrow's functions take."""
    kind = stored_type(values.type)
    if pa.types.is_dictionary(values.type):
        kind = pa.dictionary(values.type.index_type, kind, values.type.ordered)
    return values.cast(kind)
