"""How a column's values or levels are turned into small codes."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree.data.schema import Schema

FEW_LEVELS = 10  # up to this many, every subset is tried and none needs guarding


class Coding(NamedTuple):
    column: int
    n_codes: int
    uppers: NDArray[np.float64] | None = None  # None for levels
    binned: bool = False
    cross_fitted: bool = False
    apart: bool = False


def level_codings(schema: Schema, guarded: bool) -> list[Coding]:
    return [
        Coding(c, len(column.levels), cross_fitted=guarded and len(column.levels) > FEW_LEVELS)
        for c, column in enumerate(schema.columns)
        if column.kind == "category"
    ]
