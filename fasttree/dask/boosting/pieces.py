"""A partition as boosting takes it: the codes of training rows, or the values of rows that only judge the stages."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree.dask.shards import as_dataset, read_again
from fasttree.dask.shared_encoding import SharedEncoding
from fasttree.dask.tasks import Payload, naming_partition
from fasttree.data.pairing import refuse_reordered, reordered
from fasttree.data.schema import Schema
from fasttree.kernels.base.team import Team
from fasttree.kernels.table.table import Table
from fasttree.learn.boosting.binned import encode_columns
from fasttree.learn.boosting.settings import BoostingSettings
from fasttree.learn.boosting.watching import raw_scores_of
from fasttree.model.model import Model, read_offsets


@dataclass(frozen=True, eq=False)
class TrainingPiece(Payload):
    schema: Schema  # with what was found in these rows
    codes: list[NDArray[Any]]  # by column
    y: NDArray[Any]
    weights: NDArray[np.float64] | None
    offsets: NDArray[np.float64] | None
    raw: NDArray[np.float64] | None  # the scores of the stages so far, if there are any


@dataclass(frozen=True, eq=False)
class ValidationPiece(Payload):
    values: NDArray[np.float64]  # (rows, columns)
    y: NDArray[Any]
    weights: NDArray[np.float64]


def training_piece(
    number: int, X: Any, y: Any, weight: Any, encoding: SharedEncoding, model: Model | None, settings: BoostingSettings
) -> TrainingPiece:
    """Read a partition again, and encode it. `model` has the stages so far."""
    with naming_partition(number):
        dataset = read_again(number, X, y, weight, encoding)
        source, schema = dataset.source, dataset.schema
        offsets = None if settings.offset is None else read_offsets(source, settings.offset, schema)
        codings, first_row = encoding.codings(settings.guard_levels), sum(encoding.n_rows[:number])
        columns = encode_columns(Table(source), schema, codings, Team(1), first_row)
    raw = None if model is None else raw_scores_of(model, dataset, 1)
    return TrainingPiece(columns.schema, columns.codes, dataset.y, dataset.weights, offsets, raw)


def validation_piece(number: int, X: Any, y: Any, weight: Any, encoding: SharedEncoding) -> ValidationPiece | None:
    """Return the rows of a partition of X_val that have weight, or None if it has none."""
    with naming_partition(f"{number} of X_val"):
        rows = encoding.reading.read(X, y, weight)
        if rows is None or len(rows.y) == 0:
            return None
        refuse_reordered(reordered(rows.table, {"y_val": y, "sample_weight_val": weight}))
        if rows.y.shape[1] != encoding.n_outputs:
            raise ValueError(f"y_val has {rows.y.shape[1]} output(s), but y has {encoding.n_outputs}.")
        dataset = as_dataset(rows, encoding, "y_val has a label that is not among those of y.")
    return ValidationPiece(dataset.source.rows(0, dataset.n_rows), dataset.y, dataset.row_weights())


def least_target(piece: ValidationPiece | None) -> float | None:
    return None if piece is None else float(piece.y.min())
