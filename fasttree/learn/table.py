"""Decides how each column is stored for growing, and has the kernels store it so."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree.data.encoding import find_infinity
from fasttree.data.schema import Schema
from fasttree.kernels.base.constants import HAS_FRACTIONS, HAS_GAPS, HAS_INFINITY
from fasttree.kernels.base.team import Team
from fasttree.kernels.grow import flags
from fasttree.kernels.split.criteria import traits
from fasttree.kernels.table import encode, rank
from fasttree.kernels.table.source import Source
from fasttree.kernels.table.table import Table
from fasttree.learn.bins import sample_rows, sampled_uppers
from fasttree.learn.dataset import Dataset
from fasttree.learn.recipe import Recipe
from fasttree.learn.target import Target

FEW_LEVELS = 10  # up to this many, every subset is tried and none needs guarding
_FEW_VALUES = 255
_SOME_VALUES = 8191
_SHORT_ROW = 256  # bytes. Stored row by row, such rows stay in cache all through a small subtree.
_VALUES_AT_ONCE = 2**22  # times the limit on values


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


def _rank_sparse(table: Table, source: Source, team: Team) -> None:
    from scipy.sparse import csr_array

    starts, indices, values, n_columns = source.data
    rows = csr_array((values, indices, starts), shape=(len(starts) - 1, n_columns))
    columns = (rows if source.picked is None else rows[source.picked]).tocsc().astype(np.float64, copy=False)
    columns.sum_duplicates()
    columns.eliminate_zeros()
    rank.rank_sparse(table, columns.indptr.astype(np.int64), columns.indices.astype(np.int32), columns.data, team)


def _store_dense(table: Table, dataset: Dataset, target: Target, recipe: Recipe, one_tree: bool, team: Team) -> None:
    source, n_columns = dataset.source, dataset.source.n_columns
    searching = recipe.learner == "cart" and not recipe.random_splits
    # Partitioning every column at every node pays only if most are then searched.
    all_columns = searching and 3 * (recipe.max_features or n_columns) >= n_columns
    presorted = one_tree and all_columns
    codings = level_codings(dataset.schema, searching and recipe.guard_levels)
    numeric = np.setdiff1d(np.arange(n_columns), [coding.column for coding in codings]).astype(np.int32)
    limit = min(recipe.max_bins or _FEW_VALUES, source.n_rows)
    if not (presorted or recipe.max_bins or recipe.random_splits):  # two-byte codes can be counted; ranks cannot
        limit = max(limit, min(source.n_rows // 8, _SOME_VALUES))
    if presorted and not recipe.max_bins:
        limit = min(limit, max(2, source.n_rows // (16 * max(target.n_classes, 2))))
        limit = limit if traits(recipe.criterion)["adds_up"] else 2
    with_flags = searching and target.n_classes > 0
    flags_apart = with_flags and (dataset.weights is None or not all_columns)  # then counting seldom reads their codes

    many = []
    step = max(1, _VALUES_AT_ONCE // limit)
    for start in range(0, len(numeric), step):
        columns = numeric[start : start + step]
        for c, values in zip(columns.tolist(), encode.distinct_values(table, columns, limit, team), strict=True):
            if values is None:
                many.append(c)
            else:
                codings.append(Coding(c, len(values), values, apart=len(values) == 2 and flags_apart))
    if recipe.max_bins and many:
        rows, max_bins = sample_rows(source.n_rows, recipe.max_bins), recipe.max_bins
        uppers = team.map(lambda i, _: sampled_uppers(source, many[i], rows, max_bins), len(many))
        codings += [Coding(c, len(ends), ends, binned=True) for c, ends in zip(many, uppers, strict=True)]
        many = []
    if codings:
        encode.encode(table, sorted(codings), all_columns or len(codings) <= _SHORT_ROW, team)
    if with_flags:
        flags.pack_flags(table, team)
    columns = np.array(many, dtype=np.int32)
    if many and presorted:
        rank.presort(table, columns, target.tag_of_row, target.row_mask, team)
    elif many and recipe.random_splits:
        rank.leave_raw(table, columns, team)
    elif many:
        rank.rank(table, columns, recipe.learner == "c45", 4 * len(many) <= _SHORT_ROW, team)


def prepare_table(
    dataset: Dataset, target: Target, recipe: Recipe, team: Team, *, one_tree: bool
) -> tuple[Table, Schema]:
    """The table, and the schema with what was found in it. A table for `one_tree` serves only once."""
    table = Table(dataset.source)
    if not dataset.source.is_sparse:
        _store_dense(table, dataset, target, recipe, one_tree, team)
    elif recipe.max_bins or recipe.learner != "cart":
        culprit = "max_bins" if recipe.max_bins else "ID3, C4.5 and the feature scores"
        raise TypeError(f"A sparse matrix is not supported by {culprit}. Pass dense data, with X.toarray().")
    else:
        _rank_sparse(table, dataset.source, team)
    facts = table.facts()
    if np.any(facts & HAS_INFINITY):
        raise find_infinity(dataset.schema, dataset.source)
    return table, dataset.schema.with_facts((facts & HAS_GAPS) > 0, (facts & HAS_FRACTIONS) == 0)
