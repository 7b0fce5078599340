"""Any table a user may pass, behind one interface. Columns are converted only when asked for."""

import sys
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree.data.column_readers import from_arrow, from_numpy, from_pandas, from_series
from fasttree.data.columns import RawColumn, readable
from fasttree.data.pairing import check_row_labels
from fasttree.data.scan import Scan, as_scan


@dataclass(frozen=True)
class InputTable:
    n_rows: int
    n_columns: int
    names: list[str] | None
    read: Callable[[int, str], RawColumn]  # a column by position, under a name
    matrix: NDArray[Any] | None = None  # the whole table, if it is a matrix of plain numbers
    sparse: Any = None  # or a SciPy matrix in canonical CSR form
    labels: list[str] | None = None  # column labels that are no names, such as years or tuples, as text
    index: Any = None  # a pandas frame's row labels
    uneven_rows: Sequence[Mapping[Any, Any]] = ()  # the rows, if they are dictionaries that differ in their keys
    numbers: Mapping[int, NDArray[Any]] | None = None  # by position, columns of numbers that are converted already
    scan: Scan | None = None  # if the table is one. Then `read` reads its files, each time


def name_of(values: Any) -> str | None:
    """Return the name of a series, or of a table's only column."""
    names = getattr(values, "column_names", getattr(values, "columns", None))
    name = getattr(values, "name", None) if names is None else names[0]
    return name if isinstance(name, str) and name else None


def made_up_name(position: int) -> str:
    return f"feature_{position}"


def is_sparse(X: object) -> bool:
    scipy_sparse = sys.modules.get("scipy.sparse")
    return scipy_sparse is not None and scipy_sparse.issparse(X)


def is_pandas(X: object, kind: str) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(X, getattr(pandas, kind))


def _require_two_dimensions(shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        raise ValueError(
            f"Expected a 2D table, got a {len(shape)}D array of shape {shape}. Reshape your data with "
            "X.reshape(-1, 1) if it is one column, or X.reshape(1, -1) if it is one row."
        )


def _from_array(array: NDArray[Any]) -> InputTable:
    if array.dtype.names and array.ndim == 1:
        return _from_mapping({name: array[name] for name in array.dtype.names})
    _require_two_dimensions(array.shape)
    plain = array.dtype.kind in "biuf" and not isinstance(array, np.ma.MaskedArray)
    matrix = readable(array) if plain else None
    n_rows, n_columns = array.shape
    return InputTable(n_rows, n_columns, None, lambda c, name: from_numpy(name, array[:, c]), matrix)


def _check_structure(rows: Any) -> None:
    """Refuse a damaged CSR matrix. SciPy's own check is slower than a prediction, and may change the matrix."""
    starts, indices = rows.indptr, rows.indices
    in_order = len(starts) == rows.shape[0] + 1 and starts[0] == 0 and np.all(starts[:-1] <= starts[1:])
    if not in_order or starts[-1] > min(len(indices), len(rows.data)):
        raise ValueError("X is a damaged sparse matrix: its indptr does not divide its values into rows.")
    if starts[-1] and indices[: starts[-1]].view(f"u{indices.itemsize}").max() >= rows.shape[1]:
        raise ValueError(f"X is a damaged sparse matrix: its indices are not all among its {rows.shape[1]} columns.")


def _from_sparse(X: Any) -> InputTable:
    _require_two_dimensions(X.shape)
    if X.dtype.kind == "c":
        raise ValueError("Complex data not supported: complex numbers have no order.")
    rows = X.tocsr()
    _check_structure(rows)
    if not rows.has_canonical_format:
        rows = rows.copy()
        rows.sum_duplicates()
    n_rows, n_columns = rows.shape
    return InputTable(
        n_rows, n_columns, None, lambda c, name: from_numpy(name, rows[:, [c]].toarray()[:, 0]), sparse=rows
    )


def _from_pandas(frame: Any) -> InputTable:
    labels = frame.columns.tolist()
    texts, named = list(map(str, labels)), any(isinstance(label, str) for label in labels)
    unique = frame.columns.is_unique and frame.columns.nlevels == 1
    table = InputTable(
        len(frame),
        len(labels),
        texts if named else None,
        lambda c, name: from_pandas(name, frame[labels[c]] if unique else frame.iloc[:, c]),
        labels=None if named else texts,
        index=frame.index,
    )
    if len(labels) > 64 and len(dtypes := set(frame.dtypes)) == 1:  # a call for each column would cost more
        (dtype,) = dtypes
        if isinstance(dtype, np.dtype) and dtype.kind in "biuf":
            whole = _from_array(frame.to_numpy())
            return replace(table, read=whole.read, matrix=whole.matrix)
    return table


def _from_mapping(columns: Mapping[Any, Any]) -> InputTable:
    values = list(columns.values())
    is_column = [hasattr(column, "__len__") and not isinstance(column, str | bytes) for column in values]
    if values and not any(is_column):
        return _from_dictionaries([columns])
    if not all(is_column):
        raise TypeError(
            f"A dictionary given as X must map each name to a column, or each to one row's value, but "
            f"{list(columns)[is_column.index(True)]!r} has a column and {list(columns)[is_column.index(False)]!r} "
            "a value."
        )
    if len({len(column) for column in values}) > 1:
        raise ValueError("The columns of X differ in length.")
    series = {f"column {name!r}": column for name, column in columns.items() if is_pandas(column, "Series")}
    first = next(iter(series.values()), None)
    check_row_labels(first, series)
    return InputTable(
        len(values[0]) if values else 0,
        len(values),
        list(map(str, columns)),
        lambda c, name: as_column(name, values[c]),
        index=None if first is None else first.index,
    )


def _from_dictionaries(rows: Sequence[Mapping[Any, Any]]) -> InputTable:
    keys = list(dict.fromkeys(chain.from_iterable(rows)))
    return InputTable(
        len(rows),
        len(keys),
        list(map(str, keys)),
        lambda c, name: as_column(name, [row.get(keys[c]) for row in rows]),
        uneven_rows=rows if min(map(len, rows)) < len(keys) else (),
    )


def _has_text(rows: Sequence[Any]) -> bool:
    """Tell whether any cell is text.

    A first row of numbers without a gap speaks for the rest: a look at every cell would double the time.
    """
    if len(rows) and isinstance(rows[0], list | tuple) and all(isinstance(x, Real) and x == x for x in rows[0]):
        return False
    cells = chain.from_iterable(row if isinstance(row, list | tuple) else [row] for row in rows)
    return any(issubclass(kind, str | bytes) for kind in set(map(type, cells)))


def _from_rows(rows: Sequence[Any]) -> InputTable:
    if len(rows) and all(is_pandas(row, "Series") and row.index.inferred_type == "string" for row in rows):
        rows = [row.to_dict() for row in rows]
    if len(rows) and all(isinstance(row, Mapping) for row in rows):
        return _from_dictionaries(rows)
    # NumPy would turn numbers beside text into text, and make every cell as wide as the longest.
    has_text = _has_text(rows)
    try:
        array = np.array(rows, dtype=object if has_text else None)
        if array.ndim == 1 and has_text and any(isinstance(row, list | tuple) for row in rows):
            raise ValueError
    except ValueError:
        raise ValueError("The rows of X differ in length, or a cell is itself a list.") from None
    if array.ndim != 2 or array.size == 0:
        return _from_array(array)
    # It would also turn booleans into numbers, and round large integers.
    coerced = array.dtype.kind in "US" or any(isinstance(cell, bool | np.bool_) for cell in rows[0])
    if coerced or (array.dtype.kind == "f" and np.any(abs(array) >= 2**53)):
        array = np.array(rows, dtype=object)
    fields = getattr(rows[0], "_fields", None)  # of a named tuple
    return replace(_from_array(array), labels=fields and list(fields))


def _from_arrow(table: Any) -> InputTable:
    return InputTable(
        table.num_rows, table.num_columns, table.schema.names, lambda c, name: from_arrow(name, table.column(c))
    )


def _from_scan(scan: Scan) -> InputTable:
    names = scan.column_names
    return InputTable(scan.num_rows, len(names), names, lambda c, name: from_arrow(name, scan[names[c]]), scan=scan)


def scan_of(X: Any) -> Scan | None:
    """Return the scan that X is or stands for, or None if it is in memory."""
    return X.scan if isinstance(X, InputTable) else as_scan(X)


def batches_of(scan: Scan, readable_names: Sequence[str]) -> Iterator[tuple[slice, InputTable]]:
    """Yield each batch's place in the scan, and the batch. It has all the columns, but only these can be read."""
    names, start = scan.column_names, 0
    for batch in scan.batches(readable_names or names[:1]):
        read = partial(_read_named, batch, names)
        yield slice(start, start + batch.num_rows), InputTable(batch.num_rows, len(names), names, read)
        start += batch.num_rows


def _read_named(batch: Any, names: list[str], position: int, name: str) -> RawColumn:
    return from_arrow(name, batch[names[position]])


def with_named_columns(X: Any, y: Any, *others: Any) -> tuple[Any, ...]:
    """Return the arguments. If X is a scan, those that name its columns become these, and X is left the rest.

    `y` may be a list of names. The `others` are such as the weights.
    """
    scan = scan_of(X)
    if scan is None:
        return X, y, *others
    names = [given for given in (y, *others) if isinstance(given, str)]
    if isinstance(y, list | tuple) and 0 < len(y) != scan.num_rows and all(isinstance(name, str) for name in y):
        names += y
        y = scan.select(y).collect()
    if isinstance(y, str) and names.count(y) > 1:
        raise ValueError(f"Column {y!r} is the target, and cannot be the weights, groups or times too.")
    columns = [scan[given] if isinstance(given, str) else given for given in (y, *others)]
    return _from_scan(scan.drop_columns(names)), *columns


def _from_other_frame(X: Any) -> InputTable | None:
    """Read any data frame that is not pandas'. Return None for anything else."""
    import pyarrow as pa

    if isinstance(X, pa.Table | pa.RecordBatch):
        return _from_arrow(X)
    import narwhals

    if type(X).__module__.startswith("dask") and hasattr(X, "columns"):
        raise TypeError("X is a Dask frame. Compute it first, or use the estimators of fasttree.dask.")
    frame = narwhals.from_native(X, pass_through=True)
    if isinstance(frame, narwhals.LazyFrame):
        raise TypeError("X is a lazy frame. Collect it first.")
    if not isinstance(frame, narwhals.DataFrame):
        return _from_arrow(pa.table(X)) if hasattr(X, "__arrow_c_stream__") and hasattr(X, "columns") else None
    if not frame.implementation.is_polars():
        return _from_arrow(frame.to_arrow())
    native = frame.to_native()
    return InputTable(len(frame), native.width, native.columns, lambda c, name: from_series(name, native.to_series(c)))


def as_table(X: Any) -> InputTable:
    if isinstance(X, InputTable):
        return X
    if isinstance(X, np.ndarray):
        return _from_array(X if isinstance(X, np.ma.MaskedArray) else np.asarray(X))
    if is_pandas(X, "DataFrame"):
        return _from_pandas(X)
    if is_sparse(X):
        return _from_sparse(X)
    if isinstance(X, list | tuple):
        return _from_rows(X)
    if isinstance(X, Mapping):
        return _from_mapping(X)
    if X is None or isinstance(X, str):
        raise TypeError(f"X must be a table, such as an array or a data frame, not {X!r}.")
    if (scan := as_scan(X)) is not None:
        return _from_scan(scan)
    return _from_other_frame(X) or _from_array(np.asarray(X))


def as_column(name: str, values: Any) -> RawColumn:
    if is_pandas(values, "Series"):
        return from_pandas(name, values)
    if is_pandas(values, "Categorical") or is_pandas(values, "Index"):
        return from_pandas(name, sys.modules["pandas"].Series(values))
    if isinstance(values, list | tuple):
        return from_numpy(name, np.fromiter(values, object, len(values)))
    if type(values).__module__.startswith("pyarrow"):
        return from_arrow(name, values)
    if hasattr(values, "to_arrow"):
        return from_series(name, values)
    return from_numpy(name, np.asanyarray(values))


def repeated(names: Sequence[Any]) -> list[Any]:
    """Return the names that occur more than once."""
    return [name for name, count in Counter(names).items() if count > 1]
