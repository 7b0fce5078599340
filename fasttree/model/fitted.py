"""All that a fit leaves, as one object. Exports, scores and the command line take this, and not an estimator."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree.data.matching import as_rows
from fasttree.kernels.table.source import Source
from fasttree.model.by_batch import by_batch
from fasttree.model.kinds import KINDS, Kind
from fasttree.model.model import Model
from fasttree.model.unknown import refuse_unknowns


@dataclass(frozen=True, eq=False)
class FittedModel:
    """A model, with what made it and how it is to be used. `dataclasses.replace` gives a copy with changes."""

    model: Model
    kind: Kind
    parameters: Mapping[str, Any]  # the estimator's, as they were when it got this model
    attributes: Mapping[str, Any]  # the rest of what `fit` learnt; the estimator shows those that end in "_"
    name: str  # what messages call it: the estimator's class, which may be a subclass of the kind's
    on_unknown: str = "route"
    n_jobs: int | None = None

    @property
    def target_name(self) -> str | None:
        """The name of what is predicted, if `fasttree train` read it from a file."""
        origin = self.attributes.get("trained_from")
        name = origin.get("target") if isinstance(origin, dict) else None
        return name if isinstance(name, str) else None

    def encode(self, X: Any) -> Source:
        """Return X as the kernels read it. Unless `on_unknown` routes them, rows with unknown values are refused."""
        table = as_rows(self.model.schema, X)
        source = self.model.encode(table, self.name, self.n_jobs)
        if self.on_unknown != "route":
            refuse_unknowns(self.model, table, self.n_jobs)
        return source

    def predict(self, X: Any) -> NDArray[Any]:
        """Return each row's class or value."""
        return self.model.predict(self.encode(X), self.n_jobs)

    def predictions(self, X: Any) -> NDArray[np.float64]:
        """Return each row's probabilities or values, as a matrix."""
        return self.model.predictions(self.encode(X), self.n_jobs)

    def predict_interval(self, X: Any, coverage: float) -> NDArray[np.float64]:
        """Return the (rows, 2) ends of ranges that hold this share of fresh targets."""
        if self.model.intervals is None:
            raise ValueError(
                f"This {self.name} has no ranges. They come from AutoBoostingRegressor and AutoTreeRegressor, and do "
                "not survive an edit of the tree."
            )
        intervals = self.model.intervals

        def of_rows(rows: Any) -> NDArray[np.float64]:
            source = self.encode(rows)
            return intervals.around(self.model.predict(source, self.n_jobs), source, coverage, self.n_jobs)

        return by_batch(self.model, X, self.name, of_rows)

    def apply(self, X: Any) -> NDArray[np.int64]:
        """Return each row's leaf: (rows,) for a single tree, and (rows, trees) for an ensemble."""
        leaves = self.model.leaves(self.encode(X), self.n_jobs)
        return leaves[:, 0] if self.kind.family == "tree" else leaves

    def member(self, t: int) -> "FittedModel":
        """Return one tree of an ensemble by itself, without the ensemble's parameters and attributes."""
        if self.kind.member is None:
            raise TypeError(f"A {self.name} is a single tree, and has no members.")
        kind = KINDS[self.kind.member]
        return FittedModel(self.model.member(t), kind, {}, {}, kind.name, self.on_unknown, self.n_jobs)

    def with_attributes(self, **attributes: Any) -> "FittedModel":
        """Return a copy that has these attributes too."""
        return replace(self, attributes={**self.attributes, **attributes})


class HoldsFittedModel:
    """An estimator, as the packages that know nothing of scikit-learn see it."""

    def fitted_model(self) -> FittedModel:
        """Return what `fit` left, or raise if there has been no fit."""
        raise NotImplementedError


def as_fitted(given: Any) -> FittedModel:
    """Return the fitted model of what a user passed as a model."""
    if isinstance(given, FittedModel):
        return given
    if isinstance(given, HoldsFittedModel):
        return given.fitted_model()
    hint = ""
    if hasattr(given, "best_estimator_"):
        hint = " Pass its best_estimator_."
    elif hasattr(given, "steps"):
        hint = " Pass its last step, pipeline[-1]."
    given_class = f"{type(given).__module__}.{type(given).__name__}"
    raise TypeError(f"Expected a fitted fasttree estimator, not a {given_class}.{hint}")


def as_fitted_tree(given: Any) -> FittedModel:
    """Return the fitted model of a single tree, and refuse an ensemble."""
    fitted = as_fitted(given)
    if fitted.kind.family != "tree":
        raise TypeError(
            f"This reads one tree, and the {fitted.name} has {len(fitted.model.trees)}. column_effects, "
            "plot_effects and explain describe the whole model. model.estimators_[0] is only one tree."
        )
    return fitted
