"""The table that boosting reads: bins for each column, laid out in panels."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree.data.schema import Schema
from fasttree.kernels.base.team import Team
from fasttree.kernels.boost.binned import BinnedTable
from fasttree.kernels.table.encode import code_size, encode_into
from fasttree.kernels.table.table import Table
from fasttree.learn.coded_scan import CodedScan
from fasttree.learn.codings import Coding
from fasttree.learn.dataset import Dataset
from fasttree.learn.panels import Panel, make_panels
from fasttree.learn.storage import binned_codings, schema_of

_COPIED_SHARE = 2 / 3
_COPIED_BYTES_OF_A_SCAN = 2**26


@dataclass(frozen=True, eq=False)
class BinnedColumns:
    schema: Schema
    codings: list[Coding]  # of every column, in order
    codes: list[NDArray[Any]]  # likewise: the bin of each row


def bin_columns(dataset: Dataset, max_bins: int, leaf_rows: int, guard_levels: bool, team: Team) -> BinnedColumns:
    """Return the bins of a dataset's columns, and its schema with what was found in them."""
    table = Table(dataset.source)
    codings = binned_codings(table, dataset.schema, max_bins, leaf_rows, guard_levels, team)
    return encode_columns(table, dataset.schema, codings, team)


def encode_columns(
    table: Table, schema: Schema, codings: list[Coding], team: Team, first_row: int = 0
) -> BinnedColumns:
    """Return the columns in the given bins. `first_row` is the number of the table's row 0 among all rows."""
    codes = [np.empty(table.n_rows, dtype=f"u{code_size(coding)}") for coding in codings]
    encode_into(table, codings, codes, team, first_row)
    return BinnedColumns(schema_of(table, schema), codings, codes)


def make_table(columns: BinnedColumns, team: Team, copied_share: float = _COPIED_SHARE) -> BinnedTable:
    """Return the table. It empties `columns.codes` as it goes, so that only one panel is ever held twice.

    Up to `copied_share` of the lanes may later be copied, which makes partitioning quicker.
    """
    n_rows = len(columns.codes[0])
    panels = make_panels(columns.codings, columns.codes, team)
    return BinnedTable(columns.codings, panels, n_rows, int(copied_share * _count_lanes(panels)))


def _count_lanes(panels: list[Panel]) -> int:
    return sum(len(lanes) for _, lanes in panels)


def table_of_scan(coded: CodedScan) -> BinnedTable:
    """Return the table that counts from a scan's own codes, and copy only a bounded number of them."""
    n_rows = coded.scan.num_rows
    most_copies = min(int(_COPIED_SHARE * _count_lanes(coded.panels)), _COPIED_BYTES_OF_A_SCAN // n_rows)
    return BinnedTable(coded.codings, coded.panels, n_rows, most_copies)
