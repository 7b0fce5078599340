"""Decides how each column is stored for growing, and has the kernels store it so."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree.data.encoding import find_infinity
from fasttree.data.schema import Schema
from fasttree.kernels.base.constants import HAS_FRACTIONS, HAS_GAPS, HAS_INFINITY
from fasttree.kernels.base.team import Team
from fasttree.kernels.histogram.flag_columns import pack_flags
from fasttree.kernels.split.criteria import traits
from fasttree.kernels.table import encode, ranking
from fasttree.kernels.table.source import Source
from fasttree.kernels.table.table import Table
from fasttree.learn.bins import binned_uppers, coarse_uppers
from fasttree.learn.coded_scan import given_bins
from fasttree.learn.codings import Coding, level_codings
from fasttree.learn.dataset import Dataset
from fasttree.learn.kernel_target import Target
from fasttree.learn.settings import TreeSettings, least_rows

_FEW_VALUES = 255
_SOME_VALUES = 8191
_FEW_CLASSES = 8  # with more, counting and bounding cost as much as sorting
_FOREST_BLOCK_ROWS = 1 << 16
_SHORT_ROW = 256  # bytes. Stored row by row, such rows stay in cache all through a small subtree.
_VALUES_AT_ONCE = 2**22  # times the limit on values


def serves_any_rows(dataset: Dataset, settings: TreeSettings) -> bool:
    """Whether some rows of the prepared table grow the tree that a table of those alone would.

    Bins, derived pairs, the halves that guard levels, fractional minimums and C4.5's rules depend on all the rows;
    and Poisson must refuse rows that add up to 0.
    """
    return (
        settings.learner == "cart"
        and not (settings.max_bins or settings.derive or traits(settings.criterion)["needs_sum"])
        and not any(coding.cross_fitted for coding in level_codings(dataset.schema, settings.guard_levels))
        and not any(isinstance(least, float) for least in (settings.min_samples_split, settings.min_samples_leaf))
    )


def _rank_sparse(table: Table, source: Source, team: Team) -> None:
    from scipy.sparse import csr_array

    starts, indices, values, n_columns = source.data
    rows = csr_array((values, indices, starts), shape=(len(starts) - 1, n_columns))
    columns = (rows if source.picked is None else rows[source.picked]).tocsc().astype(np.float64, copy=False)
    columns.sum_duplicates()
    columns.eliminate_zeros()
    ranking.rank_sparse(table, columns.indptr.astype(np.int64), columns.indices.astype(np.int32), columns.data, team)


class Storage(NamedTuple):
    """How a dense table's numeric columns are kept. No choice here changes the tree."""

    few_values: int  # a column with no more than this gets a code for each
    ranked: bool  # the others get ranks, or else stay in the source
    coarse_rows: int = 0  # unless 0 they also get coarse bins, by which a node of this many rows is searched
    presort_rows: int = 0  # a node of no more than this sorts them for its whole subtree


def _searches_most_columns(settings: TreeSettings, n_columns: int) -> bool:
    return not settings.random_splits and 3 * (settings.max_features or n_columns) >= n_columns


def _has_short_rows_of_floats(source: Source) -> bool:
    """Then ranks, stored row by row, would be no quicker to reach."""
    X = source.data
    return isinstance(X, np.ndarray) and X.dtype == np.float32 and X.flags.c_contiguous and X[0].nbytes <= _SHORT_ROW


def choose_storage(dataset: Dataset, target: Target, settings: TreeSettings, *, one_tree: bool) -> Storage:
    """The numbers were measured on the tables of the benchmarks. Tests replace this function to force a kind."""
    n_rows, criterion, width = dataset.n_rows, traits(settings.criterion), max(target.n_classes, 2)
    few_values = min(settings.max_bins or _FEW_VALUES, n_rows)
    if settings.max_bins or settings.random_splits:
        return Storage(few_values, ranked=False)
    if settings.learner != "cart":
        return Storage(few_values, ranked=settings.learner == "c45", presort_rows=n_rows)
    tight = criterion["adds_up"] and not criterion["needs_sum"] and target.n_outputs == 1 and width <= _FEW_CLASSES
    presorts = _searches_most_columns(settings, dataset.source.n_columns)  # or sorting them all does not pay
    coarse_rows = 128 * width if tight and n_rows >= (20_000 if presorts else 8192) * width else 0
    if not presorts:
        few_values = max(few_values, min(n_rows // 8, _SOME_VALUES))
        short_ranks = not one_tree and n_rows <= 1 << 15  # they sort in fewer passes than floats
        return Storage(few_values, short_ranks or not _has_short_rows_of_floats(dataset.source), coarse_rows)
    few_values = min(few_values, max(2, n_rows // (16 * width))) if criterion["adds_up"] else 2
    if coarse_rows:  # under a limit on leaves, threads share no subtrees, but only the columns of a large node
        return Storage(few_values, False, coarse_rows, (4096 if settings.max_leaf_nodes and one_tree else 1024) * width)
    # In a forest, every thread would hold a sorted copy of the table.
    return Storage(few_values, False, 0, n_rows) if one_tree else Storage(few_values, True, 0, _FOREST_BLOCK_ROWS)


def _code_few_values(table: Table, numeric: NDArray[np.int32], limit: int, team: Team) -> list[Coding]:
    codings = []
    step = max(1, _VALUES_AT_ONCE // limit)
    for start in range(0, len(numeric), step):
        columns = numeric[start : start + step]
        found = zip(columns.tolist(), encode.distinct_values(table, columns, limit, team), strict=True)
        codings += [Coding(c, len(values), values) for c, values in found if values is not None]
    return codings


def binned_codings(
    table: Table, schema: Schema, max_bins: int, leaf_rows: int, guard_levels: bool, team: Team
) -> list[Coding]:
    """Return the coding of every column, in order: its levels, its values if they are few, or else bins."""
    given = given_bins(table.source)
    is_numeric = [column.kind != "category" for column in schema.columns]
    numeric = np.setdiff1d(np.flatnonzero(is_numeric), [coding.column for coding in given]).astype(np.int32)
    few = _code_few_values(table, numeric, min(max_bins, table.n_rows), team)
    many = np.setdiff1d(numeric, [coding.column for coding in few]).astype(np.int32)
    uppers = binned_uppers(table, many, max_bins, leaf_rows, team)
    binned = [Coding(c, len(ends), ends, binned=True) for c, ends in zip(many.tolist(), uppers, strict=True)]
    return sorted([*level_codings(schema, guard_levels), *given, *few, *binned])


def _store_dense(table: Table, dataset: Dataset, storage: Storage, settings: TreeSettings, team: Team) -> None:
    def uncoded() -> NDArray[np.int32]:
        return np.delete(np.arange(source.n_columns, dtype=np.int32), [coding.column for coding in codings])

    source = dataset.source
    searching = settings.learner == "cart" and not settings.random_splits
    most_columns = searching and _searches_most_columns(settings, source.n_columns)
    with_flags = searching and dataset.n_classes > 0
    codings = level_codings(dataset.schema, searching and settings.guard_levels) + given_bins(source)
    few = _code_few_values(table, uncoded(), storage.few_values, team)
    if with_flags and (dataset.weights is None or not most_columns):  # then counting seldom reads their codes
        few = [coding._replace(apart=coding.n_codes == 2) for coding in few]
    codings += few
    many = uncoded()
    if len(many) and settings.max_bins:
        leaf_rows = least_rows(settings.min_samples_leaf, source.n_rows)
        uppers = binned_uppers(table, many, settings.max_bins, leaf_rows, team)
    else:
        uppers = coarse_uppers(source, many, team) if len(many) and storage.coarse_rows else []
    codings += [Coding(c, len(ends), ends, binned=True) for c, ends in zip(many.tolist(), uppers, strict=False)]
    if codings:
        encode.encode(table, sorted(codings), most_columns or len(codings) <= _SHORT_ROW, team)
    if len(many) and not settings.max_bins:
        if storage.coarse_rows:
            table.coarsen(many)
        if storage.ranked:
            by_row = 4 * len(many) <= _SHORT_ROW and settings.learner == "cart"
            ranking.rank(table, many, settings.learner == "c45", by_row, team)
        elif not storage.coarse_rows:
            ranking.leave_raw(table, many, team)
    if with_flags:
        pack_flags(table, team)


def prepare_table(dataset: Dataset, storage: Storage, settings: TreeSettings, team: Team) -> tuple[Table, Schema]:
    """The table, and the schema with what was found in it."""
    table = Table(dataset.source)
    if not dataset.source.is_sparse:
        _store_dense(table, dataset, storage, settings, team)
    elif settings.max_bins or settings.learner != "cart":
        culprit = "max_bins" if settings.max_bins else "ID3, C4.5 and the feature scores"
        raise TypeError(f"A sparse matrix is not supported by {culprit}. Pass dense data, with X.toarray().")
    else:
        _rank_sparse(table, dataset.source, team)
    return table, schema_of(table, dataset.schema)


def schema_of(table: Table, schema: Schema) -> Schema:
    """Return the schema with what storing the table found in it, and refuse an infinite value."""
    found = table.contents()
    if np.any(found & HAS_INFINITY):
        raise find_infinity(schema, table.source)
    whole = (found & HAS_FRACTIONS) == 0
    for coding in given_bins(table.source):  # the ends of its bins do not tell
        whole[coding.column] = schema.whole[coding.column]
    return schema.with_observed((found & HAS_GAPS) > 0, whole)
