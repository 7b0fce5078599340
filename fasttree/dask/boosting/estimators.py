"""The boosting estimators for a cluster."""

from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from dask.base import is_dask_collection
from sklearn.utils import check_random_state

from fasttree.dask.boosting.bins import with_sampled_bins
from fasttree.dask.boosting.fitting import ClusterBoosting
from fasttree.dask.boosting.member import BoostingJob
from fasttree.dask.boosting.pieces import least_target, validation_piece
from fasttree.dask.estimators import REFUSALS, ClassifierOnCluster, OnCluster
from fasttree.dask.partitions import Partition, aligned_partitions, empty_like
from fasttree.dask.shared_encoding import SharedEncoding
from fasttree.dask.tasks import current_client, each, shared, start
from fasttree.data.encoding import MAX_ROWS
from fasttree.data.matching import find_columns
from fasttree.estimators import parameters
from fasttree.estimators.boosting import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from fasttree.estimators.boosting_goal import check_target
from fasttree.estimators.hist_boosting import HistBoostingEstimator
from fasttree.kernels.boost.losses import LOSSES, Loss
from fasttree.kernels.table.source import Source
from fasttree.learn.boosting.target import TargetSummary
from fasttree.model.model import Model
from fasttree.reference import documented
from fasttree.reference.estimators import (
    BOOSTING,
    CLUSTER_THREADS,
    FITTING,
    LOSS_PARAMETERS,
    OF_BOOSTING,
    OF_CLASSIFIERS,
    TREES,
)


def _needs_the_rows(loss: Any) -> bool:
    return callable(loss) or (loss in LOSSES and LOSSES[loss].reads_residuals)


class BoostingOnCluster(OnCluster, HistBoostingEstimator):
    _refusals: ClassVar = {
        **{name: REFUSALS[name] for name in ("derived_features", "warm_start", "n_jobs")},
        "loss": (
            _needs_the_rows,
            "it needs the rows in one place. Use 'squared_error', 'poisson', 'gamma' or 'tweedie'",
        ),
        "scoring": (lambda value: value != "loss", "a scorer needs the rows in one place. Use 'loss'"),
    }

    def _validation(self, given: tuple[Any, Any, Any], encoding: SharedEncoding, loss: Loss) -> list[Partition]:
        """Return the partitions of X_val that have rows, once they are checked."""
        if given[0] is None or given[1] is None:
            raise ValueError("X_val and y_val must be given together.")
        partitions, sent = aligned_partitions(*given, suffix="_val"), shared(encoding)
        find_columns(encoding.schema, empty_like(given[0]), type(self).__name__)
        pieces = each(validation_piece, [(*part, sent) for part in partitions])
        leasts = current_client().gather(start(each(least_target, [(piece,) for piece in pieces])))
        found = [[least] for least in leasts if least is not None]
        if not found:
            raise ValueError("X_val has no rows with a weight above 0.")
        check_target(loss, self.loss, TargetSummary(np.array(found), None, 0), "y_val")
        return [part for part, least in zip(partitions, leasts, strict=True) if least is not None]

    @documented(FITTING)
    def fit(  # type: ignore[override]
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
    ) -> Self:
        """Add stages of trees on the current client's cluster, until `max_iter` or until the score stops rising.

        Parameters
        ----------
        X : Dask array or data frame
            The table. All other inputs are Dask collections too.

        Returns
        -------
        self
        """
        self.check_parameters()
        partitions, encoding = self._survey(X, y, sample_weight)
        n_rows, extremes = sum(encoding.n_rows), encoding.extreme_rows()
        if n_rows > MAX_ROWS:
            raise ValueError(f"Boosting takes at most {MAX_ROWS:,} rows, and X has {n_rows:,}. Fit a sample of them.")
        self._check_outputs(extremes)
        settings = self._settings(extremes)
        costs = parameters.cost_matrix(self._setting("costs"), encoding.classes)
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))

        given = X_val, y_val, sample_weight_val
        has_validation = any(part is not None for part in given)
        stopping = self._stopping(n_rows, has_validation)
        validation = self._validation(given, encoding, settings.loss) if has_validation else []
        share = None if stopping is None or has_validation else self._share_set_aside(n_rows)
        if share is not None and n_rows < 2:
            raise ValueError("Holding rows out needs at least 2 rows, and there is 1 sample.")

        encoding = with_sampled_bins(partitions, encoding, settings.min_leaf_rows)
        job = BoostingJob(settings, seed, stopping, share, has_validation, self.verbose)
        model, training_scores, held_out_scores = ClusterBoosting(partitions, validation, encoding, job).run()
        attributes = {
            "seed": seed,
            "do_early_stopping_": stopping is not None,
            "train_score_": training_scores,
            "validation_score_": held_out_scores,
        }
        return self._adopt(replace(model, costs=costs), attributes)

    def _raw_scores(self, X: Any) -> Any:
        return self._lazily(X, "raw_scores") if is_dask_collection(X) else super()._raw_scores(X)

    def _encode(self, model: Model, X: Any) -> Source:
        if is_dask_collection(X):
            raise TypeError("Staged predictions need rows in memory. Compute some, or use `predict`, which is lazy.")
        return super()._encode(model, X)


@documented(TREES, BOOSTING, CLUSTER_THREADS, attributes=OF_CLASSIFIERS + OF_BOOSTING)
class DaskHistGradientBoostingClassifier(ClassifierOnCluster, BoostingOnCluster, HistGradientBoostingClassifier):
    """A HistGradientBoostingClassifier that fits Dask arrays and data frames on the current client's cluster.

    Given those, `predict` and its kin return lazy Dask arrays. `fit` refuses, by name, a parameter that a cluster
    cannot honour, such as `warm_start`.

    Parameters
    ----------
    loss : {"log_loss"}
        Logistic for two classes, and softmax for more.

    Examples
    --------
    >>> import dask.array as da
    >>> from distributed import Client
    >>> from fasttree.dask import DaskHistGradientBoostingClassifier
    >>> X = da.arange(200, chunks=100)[:, None]
    >>> with Client(processes=False, dashboard_address=None):
    ...     model = DaskHistGradientBoostingClassifier(max_iter=5).fit(X, X[:, 0] >= 100)
    >>> model.to_local().predict([[3], [180]]).tolist()
    [False, True]
    """

    _local_class = HistGradientBoostingClassifier


@documented(TREES, BOOSTING, LOSS_PARAMETERS, CLUSTER_THREADS, attributes=OF_BOOSTING)
class DaskHistGradientBoostingRegressor(BoostingOnCluster, HistGradientBoostingRegressor):
    """A HistGradientBoostingRegressor that fits Dask arrays and data frames on the current client's cluster.

    Given those, `predict` and `apply` return lazy Dask arrays. `fit` refuses, by name, a parameter that a cluster
    cannot honour, such as `loss="quantile"`.

    Examples
    --------
    >>> import dask.array as da
    >>> from distributed import Client
    >>> from fasttree.dask import DaskHistGradientBoostingRegressor
    >>> X = da.arange(200, chunks=100)[:, None]
    >>> with Client(processes=False, dashboard_address=None):
    ...     model = DaskHistGradientBoostingRegressor(max_iter=1, learning_rate=1).fit(X, X[:, 0] // 100)
    >>> model.to_local().predict([[3], [180]]).tolist()
    [0.0, 1.0]
    """

    _local_class = HistGradientBoostingRegressor
