"""Rows with the raw scores that a growing model gives them."""

from dataclasses import replace

import numpy as np

from fasttree.data.derived import with_derived_columns
from fasttree.kernels.base.team import Team
from fasttree.kernels.boost.losses import Loss
from fasttree.kernels.boost.scores import Scores
from fasttree.learn.boosting.target import TargetSummary
from fasttree.learn.dataset import Dataset
from fasttree.model.combination import Combination
from fasttree.model.model import Model
from fasttree.model.tree import Tree


class ScoredRows:
    def __init__(self, dataset: Dataset, model: Model, y_exponent: int, team: Team) -> None:
        self.dataset = dataset = replace(dataset, source=with_derived_columns(model.schema, dataset.source))
        self.team, self.schema = team, model.schema
        if model.trees:
            self.raw = np.ascontiguousarray(model.raw_scores(dataset.source, team.size).T)
        else:
            self.raw = np.repeat(np.array(model.combination.start)[:, None], dataset.n_rows, axis=1)
        self.scores = Scores(self.raw, np.ascontiguousarray(dataset.y.T), dataset.weights, 2.0**-y_exponent, team.size)
        self.target = TargetSummary.of(dataset)

    def mean_loss(self, loss: Loss) -> float:
        return self.scores.total_loss(loss, None, self.team) / self.target.total_weight

    def add(self, stage: list[Tree]) -> None:
        alone = Model(self.schema, tuple(stage), combination=Combination((0.0,) * len(stage)))
        self.raw += alone.raw_scores(self.dataset.source, self.team.size).T
