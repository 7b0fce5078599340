"""A dataset made ready for boosting, once for any number of models."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree.data.derived import with_derived_columns
from fasttree.data.schema import Schema
from fasttree.kernels.base.team import Team
from fasttree.kernels.boost.binned import BinnedTable
from fasttree.learn.boosting.binned import bin_columns, make_table, table_of_scan
from fasttree.learn.boosting.peers import ALONE, Peers
from fasttree.learn.boosting.rows import ScoredRows, best_start, starting_scores
from fasttree.learn.boosting.settings import BoostingSettings
from fasttree.learn.boosting.stages import LocalStages, RowSplit
from fasttree.learn.boosting.target import TargetSummary
from fasttree.learn.coded_scan import CodedSource, exact_columns, with_derived_codes
from fasttree.learn.dataset import Dataset
from fasttree.model.combination import Combination
from fasttree.model.model import Model, read_offsets


@dataclass(frozen=True, eq=False)
class BoostingProblem:
    """It holds the bins of the columns, and not their values."""

    table: BinnedTable
    schema: Schema
    y: NDArray[Any]
    classes: tuple[NDArray[Any], ...]
    weights: NDArray[np.float64] | None
    offsets: NDArray[np.float64] | None
    peers: Peers = ALONE  # that have the rest of the rows

    @classmethod
    def of(cls, dataset: Dataset, schema: Schema, settings: BoostingSettings, team: Team) -> "BoostingProblem":
        """Bins a dataset's columns, and those that `schema` derives from them."""
        source, offsets = dataset.source, None
        if settings.offset is not None:
            offsets = read_offsets(exact_columns(source, [settings.offset]), settings.offset, schema)
        if isinstance(source, CodedSource):
            source = with_derived_codes(source, schema, team)
            schema = source.coded.schema
            if source.picked is None and source.coded.binning.guard_levels == settings.guard_levels:
                return cls(table_of_scan(source.coded), schema, dataset.y, dataset.classes, dataset.weights, offsets)
        dataset = replace(dataset, schema=schema, source=with_derived_columns(schema, source))
        columns = bin_columns(dataset, settings.max_bins, settings.min_leaf_rows, settings.guard_levels, team)
        return cls(make_table(columns, team), columns.schema, dataset.y, dataset.classes, dataset.weights, offsets)

    def target_of(self, rows: NDArray[np.uint32] | None) -> TargetSummary:
        """Return the summary of some rows, or with None of all."""
        n_classes = len(self.classes[0]) if self.classes else 0
        if rows is None:
            return TargetSummary(self.y, self.weights, n_classes, self.peers)
        weights = None if self.weights is None else self.weights[rows]
        return TargetSummary(self.y[rows], weights, n_classes, self.peers)

    def begin(
        self,
        settings: BoostingSettings,
        split: RowSplit,
        seed: int,
        team: Team,
        earlier: tuple[Model, NDArray[np.float64]] | None = None,
    ) -> tuple[Model, LocalStages]:
        """Return the model so far, and the stages that will follow it. `earlier` is a model and its raw scores."""
        loss, target = settings.loss, self.target_of(split.training)
        if earlier is None:
            offsets = self.offsets
            if offsets is not None and split.training is not None:
                offsets = offsets[split.training]
            start = best_start(loss, target, offsets)
            vector_leaves = settings.vector_leaves and len(start) > 1
            combination = Combination(tuple(start.tolist()), loss.link, settings.offset, vector_leaves)
            model = Model(self.schema, (), self.classes, combination=combination)
            raw = starting_scores(start, len(self.y), self.offsets)
        else:
            model, raw = earlier
            model = replace(model, schema=self.schema.including(model.schema))
        # The unit of the errors is that of all rows, so that the losses of different splits can be added.
        rows = ScoredRows(raw, self.y, self.weights, loss, self.target_of(None).error_exponent(loss), team.size)
        unused = {settings.offset, *settings.unused_columns}
        columns = np.array([c for c in range(len(self.schema.columns)) if c not in unused], dtype=np.int32)
        if settings.directions is not None:  # derived columns are free
            settings = replace(settings, directions=np.pad(settings.directions, (0, len(self.schema.derived))))
        n_earlier = len(model.trees) // model.combination.n_groups
        return model, LocalStages(self.table, columns, rows, split, target, settings, seed, team, n_earlier)
