"""The short way for one row of plain values. Whatever needs converting, a warning or an error takes the long way."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree.data.schema import Schema
from fasttree.data.tables import is_pandas

_NUMBERS = {float, int, bool, np.float64, np.float32, np.int64, np.int32, np.bool_}
_LEVELS = {str, int, bool, np.int64}


def _cells_of(X: Any) -> dict[Any, Any] | None:
    if type(X) is list and len(X) == 1:
        X = X[0]
    elif is_pandas(X, "DataFrame") and len(X) == 1 and X.columns.is_unique:
        return dict(zip(X.columns.tolist(), X.iloc[0].tolist(), strict=True))
    return X if type(X) is dict else None


class RowReader:
    def __init__(self, schema: Schema, positions: Iterable[int]) -> None:
        """Only the columns at `positions` are read."""
        self._names, self._width = set(schema.inputs.names), len(schema.columns)
        columns = [(c, schema.columns[c]) for c in positions]
        self._numbers = [(c, column.name) for c, column in columns if column.kind in ("number", "boolean")]
        self._levels = [(c, column.name, schema.level_places(c).exact) for c, column in columns if column.has_levels]
        has_derived = any(c >= schema.n_inputs for c, _ in columns)
        has_temporal = len(self._numbers) + len(self._levels) < len(columns)
        self._suits = schema.named and bool(columns) and not has_derived and not has_temporal

    def read(self, X: Any) -> NDArray[np.float64] | None:
        """Return a dictionary, a list of one or a pandas frame of one row as a matrix; None for anything else."""
        cells = _cells_of(X) if self._suits else None
        if cells is None or not self._names <= cells.keys():
            return None
        row = [0.0] * self._width
        for c, name in self._numbers:
            row[c] = cell = cells[name]
            if cell is not None and type(cell) not in _NUMBERS:
                return None
        for c, name, places in self._levels:
            cell = cells[name]
            if type(cell) in _LEVELS and cell in places:
                row[c] = places[cell]
            elif cell is None or (type(cell) is float and cell != cell):
                row[c] = np.nan
            else:
                return None
        try:
            return np.array([row], dtype=np.float64)
        except OverflowError:
            return None
