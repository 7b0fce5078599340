from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree.kernels.grow.grower import Grower
from fasttree.kernels.table.table import Table

class Bootstrap:
    def __init__(self, first_row: int, n_rows: int, rate: float, weights: NDArray[np.float64] | None) -> None: ...
    def counts(self, seed: int) -> NDArray[np.float64]: ...

def detach_codes(table: Table) -> tuple[list[NDArray[np.uint8]], NDArray[np.int64]]: ...
def attach_codes(
    table: Table,
    blocks: list[NDArray[np.uint8]],
    layout: NDArray[np.int64],
    coarse: NDArray[np.int32],
    uppers: list[NDArray[np.float64]],
) -> None: ...
def move_rows(
    grower: Grower,
    packed_rows: NDArray[np.uint32],
    starts: NDArray[np.int64],
    moves: NDArray[Any],
    subsets: NDArray[np.int32],
) -> tuple[NDArray[np.uint32], NDArray[np.int64]]: ...
def count_nodes(
    grower: Grower,
    packed_rows: NDArray[np.uint32],
    starts: NDArray[np.int64],
    nodes: NDArray[Any],
    place_of_column: NDArray[np.int64],
    bootstrap: Bootstrap | None,
) -> tuple[
    NDArray[np.float64], NDArray[np.float64], tuple[NDArray[np.int64], NDArray[np.uint32], NDArray[np.float64]]
]: ...
def fetch_values(
    grower: Grower,
    packed_rows: NDArray[np.uint32],
    starts: NDArray[np.int64],
    nodes: NDArray[Any],
    live: NDArray[np.int64],
    bootstrap: Bootstrap | None,
) -> tuple[NDArray[np.int64], NDArray[np.float64]]: ...
