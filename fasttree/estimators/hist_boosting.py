"""What the two `HistGradientBoosting` estimators share: their parameters as settings, and their `fit`."""

from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_random_state

from fasttree.data.messages import USE_A_REGRESSOR, Message, Parameter
from fasttree.estimators import held_out, parameters
from fasttree.estimators.base_boosting import BoostingEstimator
from fasttree.estimators.boosting_goal import check_target, what_to_learn
from fasttree.estimators.stage_scorer import StageScorer
from fasttree.kernels.boost.losses import Loss
from fasttree.learn import holdout
from fasttree.learn.boosting.learner import learn_boosting
from fasttree.learn.boosting.settings import BoostingSettings
from fasttree.learn.boosting.stages import RowSplit
from fasttree.learn.boosting.stopping import EarlyStopping
from fasttree.learn.boosting.target import TargetSummary
from fasttree.learn.dataset import Dataset
from fasttree.learn.settings import MAX_TREES
from fasttree.learn.training_rows import training_summary
from fasttree.model.file.withheld import with_levels_from
from fasttree.model.model import Model
from fasttree.model.threads import team_for
from fasttree.reference import documented
from fasttree.reference.estimators import FITTING

ROWS_FOR_EARLY_STOPPING = 10_000  # more than this, with early_stopping="auto"


def _continued(earlier: Any, later: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the scores of an earlier fit and of its warm start, which begins with the stage that it ended on."""
    return np.concatenate([earlier, later[1:]]) if len(earlier) else later


class HistBoostingEstimator(BoostingEstimator):
    """Its attributes hold the `seed` of its draws and of its held-out rows, which a warm start goes on with."""

    loss: Any
    subsample: float
    splitter: str
    multi_strategy: str
    learning_rate: float
    max_iter: int
    max_leaf_nodes: int | None
    max_depth: int | None
    min_samples_leaf: int
    l2_regularization: float
    max_features: float
    max_bins: int
    monotonic_cst: Any
    interaction_cst: Any
    warm_start: bool
    early_stopping: str | bool
    scoring: Any
    validation_fraction: int | float | None
    n_iter_no_change: int
    tol: float
    categorical_split: str

    def _settings(self, dataset: Dataset) -> BoostingSettings:
        has_tree_for_each = dataset.n_classes > 2 and self.multi_strategy != "multi_output_tree"
        if has_tree_for_each and self.max_iter * dataset.n_classes > MAX_TREES:
            raise ValueError(
                Message(
                    "{stages} with {n:,} classes asks for over {most:,} trees, the limit. Lower `max_iter`; or if y "
                    "is a quantity, {regress}.",
                    stages=Parameter("max_iter", self.max_iter, words=f"max_iter={self.max_iter:,}"),
                    n=dataset.n_classes,
                    most=MAX_TREES,
                    regress=USE_A_REGRESSOR,
                )
            )
        if self.interaction_cst is not None and self.derived_features:
            raise ValueError("interaction_cst cannot be used with derived_features. Leave one of them at None.")
        return BoostingSettings(
            learning_rate=float(self.learning_rate),
            max_stages=int(self.max_iter),
            max_leaves=self.max_leaf_nodes,
            max_depth=self.max_depth,
            min_leaf_rows=int(self.min_samples_leaf),
            l2=float(self.l2_regularization),
            column_share=self.max_features,
            row_share=float(self.subsample),
            random_cuts=self.splitter == "random",
            vector_leaves=self.multi_strategy == "multi_output_tree",
            max_bins=int(self.max_bins),
            guard_levels=self.categorical_split == "auto",
            derive=self._derivations(),
            **what_to_learn(self, dataset),
        )

    def _check_warm_start(self, earlier: Model, settings: BoostingSettings) -> None:
        before = earlier.combination
        if settings.offset != before.offset:
            raise ValueError("warm_start cannot go on with another offset_feature than that of the first fit.")
        if len(before.start) > 1 and settings.vector_leaves != before.vector_leaves:
            raise ValueError("warm_start cannot go on with another multi_strategy than that of the first fit.")
        if settings.loss.link != earlier.combination.link:
            raise ValueError(f"warm_start cannot go on with loss={self.loss!r} from the loss of the first fit.")
        if self.max_iter < self.n_iter_:
            raise ValueError(
                f"max_iter={self.max_iter} must be larger than or equal to n_iter_={self.n_iter_} when warm_start==True"
            )

    def _stopping(self, n_rows: int, has_validation: bool) -> EarlyStopping | None:
        if isinstance(self.early_stopping, str):
            stops = has_validation or n_rows > ROWS_FOR_EARLY_STOPPING
        else:
            stops = bool(self.early_stopping)
        if has_validation and not stops:
            raise ValueError("X_val and y_val are passed to fit while early_stopping is False. Set it to True.")
        if not stops:
            return None
        watches_loss = isinstance(self.scoring, str) and self.scoring == "loss"
        return EarlyStopping(self.n_iter_no_change, self.tol, None if watches_loss else partial(StageScorer, self))

    def _given_rows(self, dataset: Dataset, validation: tuple[Any, Any, Any], loss: Loss) -> Dataset:
        rows = held_out.given_rows(dataset, *validation, type(self).__name__)
        if dataset.classes and rows.y.min() < 0:
            classes = dataset.classes[0][:20].tolist()
            raise ValueError(Message("`y_val` has a label that is not among those of `y`, {classes}.", classes=classes))
        check_target(loss, self.loss, TargetSummary.of(rows), "y_val")
        return rows

    def _share_set_aside(self, n_rows: int) -> float | None:
        if self.validation_fraction is None or not parameters.is_integer(self.validation_fraction):
            return self.validation_fraction
        if self.validation_fraction >= n_rows:
            raise ValueError(f"validation_fraction={self.validation_fraction} holds out all of the {n_rows} rows.")
        return self.validation_fraction / n_rows

    @documented(FITTING)
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
        groups: Any = None,
        times: Any = None,
    ) -> Self:
        """Add stages of trees until `max_iter`, or until the score stops rising.

        Returns
        -------
        self
        """
        self.check_parameters()
        earlier = self._earlier()
        if earlier is not None:
            earlier = with_levels_from(earlier, X, self.ordered_features)
        dataset = self._checked_dataset(X, y, sample_weight, groups, times, earlier)
        settings = self._settings(dataset)
        costs = parameters.cost_matrix(self._setting("costs"), dataset.classes)
        if earlier is None:
            before, seed = {}, int(check_random_state(self.random_state).randint(2**31 - 1))
        else:
            self._check_warm_start(earlier, settings)
            before, seed = dict(self._kept().attributes), self._kept().attributes["seed"]

        validation = X_val, y_val, sample_weight_val
        has_validation = any(part is not None for part in validation)
        stopping = self._stopping(dataset.n_rows, has_validation)
        split, held = None, None
        if has_validation:
            held = self._given_rows(dataset, validation, settings.loss)
        elif stopping is not None and (share := self._share_set_aside(dataset.n_rows)):
            split = RowSplit.of(holdout.set_aside(dataset, share, seed))

        with team_for(self.n_jobs, dataset.n_rows * len(dataset.schema.columns)) as team:
            model, training_scores, held_out_scores = learn_boosting(
                dataset,
                settings,
                seed,
                team,
                stopping=stopping,
                split=split,
                validation=held,
                earlier=earlier,
                verbose=self.verbose,
            )
        attributes = {
            "seed": seed,
            "do_early_stopping_": stopping is not None,
            "train_score_": _continued(before.get("train_score_", ()), training_scores),
            "validation_score_": _continued(before.get("validation_score_", ()), held_out_scores),
        }
        return self._adopt(replace(model, costs=costs), attributes | training_summary(model, dataset))
