"""Counting a tree that was grown on a sample on all the rows of a scan."""

from dataclasses import replace
from typing import Any

import numpy as np

from fasttree.kernels.base.team import Team
from fasttree.kernels.table.source import Source
from fasttree.learn.coded_scan import CodedSource, scan_codes, values_of_codes
from fasttree.learn.codings import Coding
from fasttree.learn.dataset import Dataset
from fasttree.learn.tree.recount import recounted
from fasttree.model.model import Model


def _coding_for(model: Model, position: int) -> Coding:
    """Return a coding that keeps no more of a column than the tree needs to route it: bins between thresholds."""
    column, tree = model.schema.columns[position], model.trees[0]
    if column.kind == "category":
        return Coding(position, len(column.levels))
    thresholds = tree.threshold[(tree.feature == position) & np.isfinite(tree.threshold)]
    uppers = np.union1d(thresholds, [np.finfo(np.float64).max])
    return Coding(position, len(uppers), uppers, binned=True)


def counted_on_scan(model: Model, dataset: Dataset, team: Team) -> Model:
    """Return the same splits, with the counts and predictions of a whole scan. It is read once more for that."""
    assert isinstance(dataset.source, CodedSource)
    coded = dataset.source.coded
    schema = model.schema.with_inputs_observed_as(coded.schema)
    columns: list[Any] = [np.broadcast_to(np.float32(0), dataset.n_rows)] * len(schema.columns)
    if codings := [_coding_for(model, position) for position in model.tested_columns]:
        schema, codes = scan_codes(coded.scan, schema, codings, team)
        for coding, own in zip(codings, codes, strict=True):
            columns[coding.column] = own, values_of_codes(coding)
    counted = recounted(model, replace(dataset, source=Source(columns), schema=schema), team.size)
    return replace(counted, schema=schema)
