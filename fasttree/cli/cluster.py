"""`fasttree train --scheduler`: fitting Parquet files that only the workers of a Dask cluster read."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fasttree.assess.default_settings import default_boosting
from fasttree.files.parquet import Parquet, Part

if TYPE_CHECKING:
    from fasttree.estimators.base import Estimator

_MOST_HELD_OUT = 200_000  # that come to the client to be scored
_SECONDS_TO_CONNECT = 10
_PIECE_BYTES = 128 << 20

# For a LocalCluster. Even without a dashboard its scheduler serves HTTP, by default on a port that may be taken.
LOOPBACK: dict[str, Any] = {
    "host": "127.0.0.1",
    "dashboard_address": None,
    "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    "silence_logs": logging.CRITICAL,
}


class ClusterFit(NamedTuple):
    estimator: "Estimator"  # fitted on all the rows that have a target
    n_rows: int
    n_without_target: int
    scored: "Estimator | None"  # fitted without the held-out rows
    held_out: pa.Table | None  # those, or a sample of them


class Piece(NamedTuple):
    """Some row groups of a file."""

    part: Part
    row_groups: list[int]
    n_rows: int


class PieceReader(NamedTuple):
    """Reads pieces on a worker. Each row has a fixed random draw in [0, 1), by which it is held out or not."""

    features: list[str]
    target: str
    weight: str | None
    seed: int
    schema: pa.Schema  # of those columns, and the same for all parts

    def rows(self, number: int, piece: Piece, columns: list[str]) -> tuple[pa.Table, NDArray[np.float64]]:
        """Return the rows that have a target, and their draws."""
        table = piece.part.read(pa.schema(map(self.schema.field, columns)), piece.row_groups)
        draws = np.random.default_rng([self.seed, number]).random(table.num_rows)
        known = ~pc.is_null(table[self.target], nan_is_null=True).to_numpy()
        return (table, draws) if known.all() else (table.filter(known), draws[known])

    def count_rows(self, number: int, piece: Piece) -> int:
        return len(self.rows(number, piece, [self.target])[1])

    def held_out(self, number: int, piece: Piece, share: float) -> pa.Table:
        table, draws = self.rows(number, piece, self.schema.names)
        return table.filter(draws < share)

    def training(self, number: int, piece: Piece, holdout: float) -> Any:
        import pandas as pd

        table, draws = self.rows(number, piece, self.schema.names)
        table = table.filter(draws >= holdout) if holdout else table
        return table.to_pandas(types_mapper=pd.ArrowDtype, ignore_metadata=True)  # every type stays as it is


def _pieces(part: Part, columns: list[str]) -> list[Piece]:
    """Group a file's row groups into pieces of about `_PIECE_BYTES`."""
    with part.opened() as file:
        metadata = file.metadata
    groups = [metadata.row_group(g) for g in range(metadata.num_row_groups)]
    # Encoded sizes understate columns with few values, so a cell counts for at least 4 bytes.
    sizes = [max(group.total_byte_size, 4 * len(columns) * group.num_rows) for group in groups]
    piece_of_group = np.cumsum(sizes) // _PIECE_BYTES
    listed = [np.flatnonzero(piece_of_group == piece).tolist() for piece in np.unique(piece_of_group)]
    return [Piece(part, numbers, sum(groups[g].num_rows for g in numbers)) for numbers in listed]


@contextmanager
def _connected(scheduler: str) -> Iterator[Any]:
    from distributed import Client, LocalCluster

    with ExitStack() as stack:
        if scheduler == "local":
            scheduler = stack.enter_context(LocalCluster(**LOOPBACK)).scheduler_address
        try:
            client = stack.enter_context(Client(scheduler, timeout=_SECONDS_TO_CONNECT))
        except (OSError, ValueError) as error:
            raise OSError(f"No Dask scheduler answers at {scheduler!r}: {error}") from None
        try:
            client.wait_for_workers(1, timeout=6 * _SECONDS_TO_CONNECT)
        except TimeoutError:
            raise OSError(f"The Dask scheduler at {scheduler!r} has no workers.") from None
        yield client


def _estimator(kind: type, parameters: dict[str, Any]) -> Any:
    import fasttree.dask

    estimator = getattr(fasttree.dask, f"Dask{kind.__name__}")().set_params(**parameters)
    estimator.check_parameters()  # before a cluster is started
    return estimator


def _fit(estimator: Any, reader: PieceReader, pieces: list[Piece], holdout: float) -> "Estimator":
    import dask
    import dask.dataframe as dd
    import pandas as pd

    outline = pd.DataFrame(columns=reader.schema.names)
    with dask.config.set({"dataframe.convert-string": False}):  # the outline's types are not the files'
        frame = dd.from_map(
            reader.training, range(len(pieces)), pieces, holdout=holdout, meta=outline, enforce_metadata=False
        )
    weights = None if reader.weight is None else frame[reader.weight]
    return estimator.fit(frame[reader.features], frame[reader.target], weights).to_local()


def train_on_cluster(
    source: Parquet,
    scheduler: str,
    *,
    target: str,
    features: list[str],
    weight: str | None,
    kind: type,
    parameters: dict[str, Any],
    holdout: float,
    seed: int,
) -> ClusterFit:
    """Fit the namesake of the class `kind` on the cluster at `scheduler`, or for "local" on one made for this call."""
    schema = source.schema([*features, target, *([weight] if weight else [])])
    estimator = _estimator(kind, parameters)
    reader = PieceReader(features, target, weight, seed, schema)
    with _connected(scheduler) as client:
        by_file = client.gather(client.map(_pieces, source.parts, columns=reader.schema.names, pure=False))
        pieces = [piece for listed in by_file for piece in listed]
        numbers = range(len(pieces))
        n_rows = sum(client.gather(client.map(reader.count_rows, numbers, pieces, pure=False)))
        if n_rows == 0:
            raise ValueError(f"No row has a value in the target column {target!r}.")
        if estimator.kind.family == "boosting":
            estimator.set_params(**default_boosting(n_rows, parameters.get("early_stopping")) | parameters)
        scored, held_out = None, None
        if holdout:
            share = min(holdout, _MOST_HELD_OUT / n_rows)
            parts = client.gather(client.map(reader.held_out, numbers, pieces, share=share, pure=False))
            held_out = pa.concat_tables(parts)
            scored = _fit(estimator, reader, pieces, holdout)
        fitted = _fit(estimator, reader, pieces, 0)
    return ClusterFit(fitted, n_rows, sum(piece.n_rows for piece in pieces) - n_rows, scored, held_out)
