"""Applying a model to a scan, a batch at a time."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree.data.column_readers import from_arrow
from fasttree.data.matching import find_columns
from fasttree.data.scan import as_scan
from fasttree.data.tables import InputTable, as_table
from fasttree.model.model import Model


def by_batch(
    model: Model, X: Any, owner: str, of_rows: Callable[[Any], NDArray[Any]], inputs: list[int] | None = None
) -> NDArray[Any]:
    """Returns `of_rows(X)`, which has an entry for each row. A scan is given to it in batches.

    It may read the model's `inputs` at these positions, which by default are those that some split tests.
    """
    scan = X.scan if isinstance(X, InputTable) else as_scan(X)
    if scan is None or scan.num_rows == 0:
        return of_rows(X)
    table, names = as_table(scan), scan.column_names
    positions = find_columns(model.schema, table, owner)
    needed = [names[positions[c]] for c in (model.tested_inputs if inputs is None else inputs)]
    results, start = None, 0
    for batch in scan.batches(needed or names[:1]):
        rows = replace(table, n_rows=batch.num_rows, read=_reader(batch, names), scan=None)
        try:
            own = of_rows(rows)
        except ValueError as error:
            if start == 0:
                raise
            raise ValueError(f"In the batch whose row 0 is row {start:,} of the scan: {error}") from None
        if results is None:
            results = np.empty((scan.num_rows, *own.shape[1:]), dtype=own.dtype)
        results[start : start + len(own)] = own
        start += len(own)
    assert results is not None
    return results


def _reader(batch: Any, names: list[str]) -> Callable[[int, str], Any]:
    return lambda c, name: from_arrow(name, batch[names[c]])
