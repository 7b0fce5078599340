"""Applying a model to a scan, a batch at a time."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree.data.matching import find_columns
from fasttree.data.tables import as_table, batches_of, scan_of
from fasttree.model.model import Model


def by_batch(
    model: Model, X: Any, owner: str, of_rows: Callable[[Any], NDArray[Any]], inputs: list[int] | None = None
) -> NDArray[Any]:
    """Return `of_rows(X)`, which has an entry for each row. A scan is given to it in batches.

    It may read the model's `inputs` at these positions, which by default are those that some split tests.
    """
    scan = scan_of(X)
    if scan is None or scan.num_rows == 0:
        return of_rows(X)
    names, positions = scan.column_names, find_columns(model.schema, as_table(scan), owner)
    needed = [names[positions[c]] for c in (model.tested_inputs if inputs is None else inputs)]
    results = None
    for stretch, rows in batches_of(scan, needed):
        try:
            own = of_rows(rows)
        except ValueError as error:
            if stretch.start == 0:
                raise
            raise ValueError(f"In the batch whose row 0 is row {stretch.start:,} of the scan: {error}") from None
        if results is None:
            results = np.empty((scan.num_rows, *own.shape[1:]), dtype=own.dtype)
        results[stretch] = own
    assert results is not None
    return results
