"""A model file opened for predicting and exporting only. It needs no scikit-learn, which takes seconds to import."""

import os
from dataclasses import dataclass, replace
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from fasttree.kernels.table.source import Source
from fasttree.model.file import saving
from fasttree.model.file.container import require
from fasttree.model.file.state import entry
from fasttree.model.model import Model


@dataclass(eq=False)
class SavedModel:
    """What the exports ask of an estimator. It routes unknown values: `on_unknown` is only what the file says."""

    _model: Model
    _facts: dict[str, Any]
    _learner: str
    _is_forest: bool
    on_unknown: str
    n_jobs: int | None = None

    def _fitted(self) -> Model:
        return self._model

    def _adopt(self, model: Model, facts: dict[str, Any]) -> None:
        self._model, self._facts = model, facts

    def _encode(self, model: Model, X: Any) -> Source:
        return model.encode(X, n_jobs=self.n_jobs)

    def apply(self, X: Any) -> NDArray[np.int64]:
        return self._model.leaves(self._encode(self._model, X), self.n_jobs)[:, 0]

    def member(self, t: int) -> "SavedModel":
        return replace(self, _model=self._model.member(t), _facts={}, _is_forest=False)


def _read(file: BinaryIO) -> SavedModel:
    name, contents = saving.read_file(file)
    learner = {"C45Classifier": "c45", "ID3Classifier": "id3"}.get(name, "cart")
    is_forest, sums = name.startswith(("RandomForest", "ExtraTrees")), name.startswith("HistGradientBoosting")
    model, facts = saving.read_fitted(
        contents, learner, classifies=name.endswith("Classifier"), is_forest=is_forest, sums=sums
    )
    policy = entry(contents, "parameters", dict).get("on_unknown", "route")
    require(isinstance(policy, str) and policy in ("route", "error"), "'on_unknown' is wrong")
    return SavedModel(model, facts, learner, is_forest, policy)


def open_model(path: str | os.PathLike[str]) -> SavedModel:
    with saving.opened(path) as file:
        return _read(file)
