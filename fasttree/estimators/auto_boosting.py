"""Boosting with nothing to tune."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, ClassVar, Self

from fasttree.estimators import parameters
from fasttree.estimators.base import Regressor
from fasttree.estimators.base_boosting import BoostingClassifier, BoostingEstimator
from fasttree.estimators.boosting_goal import what_to_learn
from fasttree.estimators.ranges import PredictsRanges
from fasttree.learn.boosting.auto import learn_auto_boosting
from fasttree.learn.boosting.settings import BoostingSettings
from fasttree.learn.intervals import with_intervals
from fasttree.learn.training_rows import training_summary
from fasttree.model.kinds import KINDS
from fasttree.model.threads import team_for
from fasttree.reference import documented
from fasttree.reference.estimators import BOOSTING, FITTING, LOSS_PARAMETERS, OF_AUTO_BOOSTING, OF_CLASSIFIERS, TREES

_SEARCH_STAGES = 100  # roughly, for deciding whether threads pay


class AutoBoostingEstimator(BoostingEstimator):
    @documented(FITTING)
    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None, times: Any = None) -> Self:
        """Choose how to boost by held-out loss, and then learn from all the rows.

        Returns
        -------
        self
        """
        self.check_parameters()
        dataset = self._checked_dataset(X, y, sample_weight, groups, times, None)
        goal = BoostingSettings(**what_to_learn(self, dataset))
        costs = parameters.cost_matrix(self._setting("costs"), dataset.classes)
        seed = parameters.repeatable_seed(self.random_state)
        with team_for(self.n_jobs, dataset.n_rows * len(dataset.schema.columns) * _SEARCH_STAGES) as team:
            model, chosen, held_out, predictions = learn_auto_boosting(dataset, goal, seed, team, self.verbose)
            if not dataset.classes:
                model = with_intervals(model, held_out, predictions[:, 0], dataset.y, seed, team)
        attributes = {"seed": seed, "chosen_": chosen, **training_summary(model, dataset)}
        return self._adopt(replace(model, costs=costs), attributes)


@documented(TREES, BOOSTING, attributes=OF_CLASSIFIERS + OF_AUTO_BOOSTING)
class AutoBoostingClassifier(BoostingClassifier, AutoBoostingEstimator):
    """The best score for classes, with nothing to tune.

    It tries a few unlike ways of boosting on held-out rows, and fits the best blend of them on all the rows.

    Parameters
    ----------
    loss : {"log_loss"}
        Logistic for two classes, and softmax for more.

    Examples
    --------
    >>> import fasttree
    >>> X = {"age": list(range(20, 80)), "town": ["a", "b", None] * 20}
    >>> model = fasttree.AutoBoostingClassifier().fit(X, ["no"] * 30 + ["yes"] * 30)
    >>> model.predict([{"age": 75, "town": "b"}]).tolist()
    ['yes']
    """

    kind = KINDS["AutoBoostingClassifier"]
    _rules: ClassVar = {**parameters.BOOSTING_RULES, "loss": [parameters.one_of("log_loss")]}

    def __init__(
        self,
        *,
        loss: str = "log_loss",
        monotonic_cst: Any = None,
        interaction_cst: Any = None,
        offset_feature: str | int | None = None,
        categorical_features: Any = "from_dtype",
        ordered_features: Any = "from_dtype",
        class_weight: Any = None,
        costs: Mapping[tuple[Any, Any], float] | None = None,
        on_unknown: str = "route",
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._store(AutoBoostingClassifier, locals())


@documented(TREES, BOOSTING, LOSS_PARAMETERS, attributes=OF_AUTO_BOOSTING)
class AutoBoostingRegressor(Regressor, PredictsRanges, AutoBoostingEstimator):
    """The best score for a quantity, with nothing to tune, and a range around each prediction.

    It tries a few unlike ways of boosting on held-out rows, and fits the best blend of them on all the rows.

    Examples
    --------
    >>> import fasttree
    >>> X = {"age": list(range(20, 80)), "town": ["a", "b", None] * 20}
    >>> model = fasttree.AutoBoostingRegressor().fit(X, [10] * 30 + [50] * 30)
    >>> model.predict([{"age": 75, "town": "b"}]).round(-1).tolist()
    [50.0]
    """

    kind = KINDS["AutoBoostingRegressor"]
    _rules = parameters.BOOSTING_RULES

    def __init__(
        self,
        *,
        loss: str | Callable[..., Any] = "squared_error",
        quantile: float | None = None,
        power: float = 1.5,
        delta: float | None = None,
        monotonic_cst: Any = None,
        interaction_cst: Any = None,
        offset_feature: str | int | None = None,
        categorical_features: Any = "from_dtype",
        ordered_features: Any = "from_dtype",
        on_unknown: str = "route",
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._store(AutoBoostingRegressor, locals())
