"""Rows whose prediction rests on a value that training gave no guidance for."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree.data.matching import as_rows, find_columns
from fasttree.data.tables import InputTable
from fasttree.kernels.table.source import Source
from fasttree.model.model import Model

_CELLS_A_BLOCK = 2**22


def _first_tested(model: Model, source: Source, unknown: NDArray[np.bool_], n_jobs: int | None) -> NDArray[np.intp]:
    """Return for each row the first column on its paths in which it has an `unknown` cell, or -1."""
    columns = np.full(source.n_rows, -1, dtype=np.intp)
    for t, tree in reversed(list(enumerate(model.trees))):
        alone, parents = model.member(t), tree.parents()
        rows, nodes, _ = alone.run(source, n_jobs, alone.predictor.parts)
        while len(nodes):  # from the leaves up, so that the test nearest the root is the one reported
            rows, nodes = rows[nodes > 0], parents[nodes[nodes > 0]].astype(np.int64)
            tested = unknown[rows, tree.feature[nodes]]
            columns[rows[tested]] = tree.feature[nodes[tested]]
    return columns


def gaps_among_levels(model: Model, table: InputTable) -> dict[int, NDArray[np.bool_]]:
    """For each tested column of levels, its gaps. Once encoded, they cannot be told from unseen levels."""
    schema = model.schema
    positions = find_columns(schema, table, "the model")
    return {
        c: table.read(positions[c], schema.names[c]).gaps()
        for c in model.tested_columns
        if schema.columns[c].has_levels and c < schema.n_inputs
    }


def unknown_columns(model: Model, X: Any, n_jobs: int | None = None) -> NDArray[np.intp]:
    """For each row, a column that its path tests and in which it has an unseen level, or a gap where
    training had none; -1 if there is no such column."""
    schema, table = model.schema, as_rows(model.schema, X)
    source = model.encode(table)
    expected_gaps = {c: gaps for c, gaps in gaps_among_levels(model, table).items() if schema.had_gaps[c]}
    columns = np.full(source.n_rows, -1, dtype=np.intp)
    step = max(1, _CELLS_A_BLOCK // source.n_columns)
    for start in range(0, source.n_rows, step):
        gaps = np.isnan(source.rows(start, start + step))
        unknown = gaps & ~schema.had_gaps
        for c, expected in expected_gaps.items():
            unknown[:, c] = gaps[:, c] & ~expected[start : start + step]
        rows = np.flatnonzero(unknown.any(axis=1))
        if len(rows):
            columns[start + rows] = _first_tested(model, source.take(start + rows), unknown[rows], n_jobs)
    return columns


def refuse_unknowns(model: Model, X: Any, n_jobs: int | None) -> None:
    """Raise if some row's prediction depends on an unknown value, and name the first."""
    table = as_rows(model.schema, X)
    columns = unknown_columns(model, table, n_jobs)
    rows = np.flatnonzero(columns >= 0)
    if len(rows) == 0:
        return
    row, position = int(rows[0]), int(columns[rows[0]])
    name = model.schema.names[position]
    places = find_columns(model.schema, table, "the model")
    raw = table.read(places[position], name) if position < len(places) else None
    if raw is None or raw.gaps()[row]:
        problem = f"a gap in column {name!r}, which had none in training"
    else:
        level = raw.levels[raw.values[row]] if raw.kind == "category" else raw.values[row].item()
        problem = f"the level {level!r} in column {name!r}, which training did not see"
    raise ValueError(
        f"Row {row} has {problem}, and its prediction depends on it ({len(rows):,} such row(s) in all). "
        "Mend the rows, or set on_unknown='route' to send them the way of missing values."
    )
