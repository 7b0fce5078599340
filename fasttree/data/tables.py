"""Any table a user may pass, behind one interface. Columns are converted only when asked for."""

import sys
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree.data.columns import RawColumn, from_arrow, from_numpy, from_pandas, readable


@dataclass(frozen=True)
class InputTable:
    n_rows: int
    n_columns: int
    names: list[str] | None
    read: Callable[[int, str], RawColumn]  # a column by position, under a name
    matrix: NDArray[Any] | None = None  # the whole table, if it is a matrix of plain numbers
    sparse: Any = None  # or a SciPy matrix in canonical CSR form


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
    """SciPy's own check is slower than a prediction, and may change the matrix."""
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
    names = [str(label) for label in labels] if any(isinstance(label, str) for label in labels) else None
    if len(labels) > 64 and len(dtypes := set(frame.dtypes)) == 1:  # a call for each column would cost more
        (dtype,) = dtypes
        if isinstance(dtype, np.dtype) and dtype.kind in "biuf":
            whole = _from_array(frame.to_numpy())
            return InputTable(whole.n_rows, whole.n_columns, names, whole.read, whole.matrix)
    if frame.columns.is_unique:
        return InputTable(len(frame), len(labels), names, lambda c, name: from_pandas(name, frame[labels[c]]))
    return InputTable(len(frame), len(labels), names, lambda c, name: from_pandas(name, frame.iloc[:, c]))


def _from_mapping(columns: Mapping[Any, Any]) -> InputTable:
    values = list(columns.values())
    if not all(hasattr(column, "__len__") and not isinstance(column, str) for column in values):
        raise TypeError(
            "A dictionary given as X must map each name to a column. For one row, put each value in a list."
        )
    if len({len(column) for column in values}) > 1:
        raise ValueError("The columns of X differ in length.")
    return InputTable(
        len(values[0]) if values else 0,
        len(values),
        list(map(str, columns)),
        lambda c, name: as_column(name, values[c]),
    )


def _from_rows(rows: Sequence[Any]) -> InputTable:
    if len(rows) and all(isinstance(row, Mapping) for row in rows):
        names = dict.fromkeys(name for row in rows for name in row)
        return _from_mapping({name: [row.get(name) for row in rows] for name in names})
    try:
        array = np.asarray(rows)
    except ValueError:
        raise ValueError("The rows of X differ in length, or a cell is itself a list.") from None
    if array.ndim == 2 and array.size:
        # NumPy would turn numbers beside text into text, booleans into numbers, and round large integers.
        coerced = array.dtype.kind in "US" or any(isinstance(cell, bool | np.bool_) for cell in rows[0])
        if coerced or (array.dtype.kind == "f" and np.any(abs(array) >= 2**53)):
            array = np.array(rows, dtype=object)
    return _from_array(array)


def _arrow_table(X: Any) -> Any:
    """An Arrow table for any data frame that is not pandas'; None for anything else."""
    import narwhals
    import pyarrow as pa

    if isinstance(X, pa.Table | pa.RecordBatch):
        return X
    if type(X).__module__.startswith("dask") and hasattr(X, "columns"):
        raise TypeError("X is a Dask frame. Compute it first, or use the estimators of fasttree.dask.")
    frame = narwhals.from_native(X, pass_through=True)
    if isinstance(frame, narwhals.LazyFrame):
        raise TypeError("X is a lazy frame. Collect it first.")
    if isinstance(frame, narwhals.DataFrame):
        return frame.to_arrow()
    return pa.table(X) if hasattr(X, "__arrow_c_stream__") and hasattr(X, "columns") else None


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
    table = _arrow_table(X)
    if table is None:
        return _from_array(np.asarray(X))
    return InputTable(
        table.num_rows, table.num_columns, table.schema.names, lambda c, name: from_arrow(name, table.column(c))
    )


def as_column(name: str, values: Any) -> RawColumn:
    if is_pandas(values, "Series"):
        return from_pandas(name, values)
    if isinstance(values, list | tuple):
        objects = np.empty(len(values), dtype=object)
        objects[:] = values
        return from_numpy(name, objects)
    if type(values).__module__.startswith("pyarrow"):
        return from_arrow(name, values)
    if hasattr(values, "to_arrow"):
        return from_arrow(name, values.to_arrow())
    return from_numpy(name, np.asanyarray(values))


def repeated(names: Sequence[str]) -> list[str]:
    return [name for name, count in Counter(names).items() if count > 1]
