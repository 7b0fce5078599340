"""Lazy predictions that `frame.assign` can take after a merge or a shuffle.

Dask fails to assign any array to such a frame. Where it succeeds, it computes the frame twice, and relies on
getting the rows in the same order. But it calls a value that can be called, and that makes the column a part
of the frame's own computation.
"""

from collections.abc import Callable
from typing import Any

import dask.array as da
from dask.delayed import Delayed
from numpy.typing import NDArray

Predict = Callable[..., NDArray[Any]]  # of a partition's number, its rows and the model


def _as_series(
    part: Any, rows: Any, model: Any, predict: Predict, column: int | None, dtype: Any, partition_info: Any = None
) -> Any:
    import pandas as pd

    found = predict(partition_info["number"], rows, model)
    if len(found) != len(part):
        raise ValueError(f"A partition of {len(part):,} rows cannot take {len(found):,} predictions. Take X from it.")
    return pd.Series(found if column is None else found[:, column], index=part.index, dtype=dtype)


class AssignableArray(da.Array):
    """The predictions for the rows of a Dask data frame, or one column of them."""

    _rows: Any
    _model: Delayed
    _predict: Predict
    _column: int | None
    _first_name: str

    @classmethod
    def of(
        cls, array: da.Array, rows: Any, model: Delayed, predict: Predict, column: int | None = None
    ) -> "AssignableArray":
        made = cls(array.dask, array.name, array.chunks, meta=array._meta)
        made._rows, made._model, made._predict, made._column = rows.copy(), model, predict, column
        made._first_name = array.name
        return made

    @property
    def _is_changed(self) -> bool:
        """Whether some items were set since it was made."""
        return bool(self.name != self._first_name)

    def __getitem__(self, index: Any) -> Any:
        picked = super().__getitem__(index)
        match index:
            case (slice(start=None, stop=None, step=None), int(column)) if picked.ndim == 1 and not self._is_changed:
                return self.of(picked, self._rows, self._model, self._predict, column)
        return picked

    def __call__(self, frame: Any) -> Any:
        """The predictions as a series on the frame's index. Rows are paired by position, as an array's are."""
        if self.ndim != 1 or self.npartitions != frame.npartitions:
            raise ValueError(
                f"A frame of {frame.npartitions} partition(s) takes one column of predictions in as many, not "
                f"{self.ndim} dimension(s) in {self.numblocks[0]}. Take X from this frame, and a column with [:, k]."
            )
        if self._is_changed:
            return self.to_dask_dataframe(index=frame.index)
        meta = self.to_dask_dataframe()._meta  # Dask has its own type for text
        options = {"predict": self._predict, "column": self._column, "dtype": meta.dtype, "meta": meta}
        return frame.map_partitions(_as_series, self._rows, self._model, enforce_metadata=False, **options)
