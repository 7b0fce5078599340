"""`train` on a table that is too large to hold.

A fit on a scan is allowed 32 bytes a row, and the rows' targets and folds would take as many again. So all the models
are fitted first, with nothing else in memory, and scored afterwards.
"""

import warnings
from argparse import Namespace
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree.assess.folds import FoldPlan
from fasttree.assess.refitting import prepared_copy
from fasttree.assess.scored_rows import LabelledRows
from fasttree.cli.training_table import TrainingTable
from fasttree.data.scan import Scan
from fasttree.estimators.streaming import obstacle
from fasttree.files.delimited import Delimited
from fasttree.files.parquet import Parquet
from fasttree.files.table_file import TableFile

# A smaller table takes under a gigabyte in memory, and is quicker there.
LARGE_CELLS, LARGE_TEXT_BYTES = 2**26, 2**29

RowBits = NDArray[np.uint8]  # a bit for each row of the table


def wants_scan(file: TableFile, arguments: Namespace) -> bool:
    """Tell whether the file is large, and the flags ask for a model that learns from bins."""
    has_bins = (
        arguments.algorithm == "auto" or "boosting" in arguments.algorithm or arguments.max_bins not in (None, "none")
    )
    if isinstance(file.source, Parquet):
        return has_bins and file.source.n_rows * len(file.names) > LARGE_CELLS
    return has_bins and isinstance(file.source, Delimited) and file.source.n_bytes > LARGE_TEXT_BYTES


def held_if_needed(table: TrainingTable, model: Any) -> TrainingTable:
    """Return the table; in memory, if it is a scan and some other flag makes the model need the values."""
    if isinstance(table.cells, Scan) and obstacle(model) is not None:
        return replace(table, cells=table.cells.collect().combine_chunks())
    return table


def training_bits(plan: FoldPlan | None, n_rows: int) -> list[RowBits]:
    """Return the training rows of each fold."""
    if plan is None:
        return []
    packed = []
    for fold in plan.folds:
        is_training = np.zeros(n_rows, dtype=bool)
        is_training[fold.train] = True
        packed.append(np.packbits(is_training))
    return packed


def fit_on_scan(
    model: Any, table: TrainingTable, training: RowBits | None, validation: LabelledRows | None, verbose: int
) -> Any:
    """Return a copy of the model, fitted as `fit_copy` would fit it on these rows, or with None on all."""
    rows, scan = table.rows(), table.cells
    weight: Any = table.parts.get("weight")
    if training is not None:
        rows = rows.take(np.flatnonzero(np.unpackbits(training, count=len(rows))))
        scan = scan.take(rows.numbers)
    estimator, held_out = prepared_copy(model, rows, validation, verbose=verbose)
    if weight in table.features:  # a column that is named as the weights is not split on
        weight, columns = rows.weights, [*table.features, table.target]
    else:
        columns = [*table.features, table.target, *filter(None, [weight])]
    del rows
    with warnings.catch_warnings():
        if training is not None:  # it would repeat those of the fit on all rows
            warnings.simplefilter("ignore")
        estimator.fit(scan.select(columns), table.target, weight, **held_out)
    if hasattr(model, "cv"):
        estimator.cv = model.cv
    return estimator
