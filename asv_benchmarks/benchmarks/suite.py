"""Time, peak memory and hold-out score of fit and predict, for asv."""

from collections.abc import Callable
from functools import partial
from typing import Any

import fasttree

from . import real
from .memory import peak_bytes
from .prediction import sparse
from .workloads import dense, discrete, gappy, regression, wide

Tables = Callable[[], tuple[Any, Any]]


def seeded(workload: Callable[..., Any], rows: int) -> Tables:
    return lambda: (workload(rows), workload(min(rows, 100_000), seed=1))


def covertype() -> tuple[Any, Any]:
    return real.split(real.public("covertype_100k"))


tree = fasttree.DecisionTreeClassifier
forest = partial(fasttree.RandomForestClassifier, 50, random_state=0)
WORK: dict[str, tuple[Tables, Any]] = {
    "tree dense depth 10": (seeded(dense, 1_000_000), tree(max_depth=10)),
    "tree dense depth 10 one thread": (seeded(dense, 1_000_000), tree(max_depth=10, n_jobs=1)),
    "tree dense depth 10 entropy": (seeded(dense, 1_000_000), tree(max_depth=10, criterion="entropy")),
    "tree dense depth 10 binned": (seeded(dense, 1_000_000), tree(max_depth=10, max_bins=255)),
    "tree dense": (seeded(dense, 1_000_000), tree()),
    "tree dense entropy": (seeded(dense, 1_000_000), tree(criterion="entropy")),
    "tree discrete": (seeded(discrete, 500_000), tree()),
    "tree dense 32 leaves cv": (seeded(dense, 1_000_000), tree(max_leaf_nodes=32, pruning="cv", random_state=0)),
    "tree regression depth 10": (seeded(regression, 500_000), fasttree.DecisionTreeRegressor(max_depth=10)),
    "tree regression": (seeded(regression, 500_000), fasttree.DecisionTreeRegressor()),
    "tree absolute error": (seeded(regression, 100_000), fasttree.DecisionTreeRegressor(criterion="absolute_error")),
    "tree wide": (seeded(wide, 10_000), tree()),
    "tree flights": (lambda: real.split(real.flights()), tree(max_leaf_nodes=256)),
    "tree covertype": (covertype, tree()),
    "forest dense": (seeded(dense, 100_000), forest()),
    "forest dense million rows": (seeded(dense, 1_000_000), fasttree.RandomForestClassifier(10, random_state=0)),
    "forest dense binned": (seeded(dense, 100_000), forest(max_bins=255)),
    "forest discrete": (seeded(discrete, 100_000), forest()),
    "forest flights": (lambda: real.split(real.flights()), forest(min_samples_leaf=20)),
    "forest covertype": (covertype, forest()),
    "extra trees dense": (seeded(dense, 100_000), fasttree.ExtraTreesClassifier(50, random_state=0)),
    "forest sparse": (lambda: (sparse(),) * 2, fasttree.RandomForestClassifier(4, random_state=0)),  # scored as trained
    "id3 dense": (seeded(dense, 1_000_000), fasttree.ID3Classifier()),
    "c45 dense": (seeded(dense, 1_000_000), fasttree.C45Classifier()),
    "id3 adult": (lambda: real.split(real.public("adult")), fasttree.ID3Classifier()),
    "c45 adult": (lambda: real.split(real.public("adult")), fasttree.C45Classifier()),
    "id3 gappy": (seeded(gappy, 1_000_000), fasttree.ID3Classifier()),
    "c45 gappy": (seeded(gappy, 1_000_000), fasttree.C45Classifier()),
}
if hasattr(fasttree, "HistGradientBoostingClassifier"):  # release 0.1 runs the rest
    boosting = partial(fasttree.HistGradientBoostingClassifier, early_stopping=False)
    WORK |= {
        "boosting dense": (seeded(dense, 1_000_000), boosting()),
        "boosting covertype": (covertype, boosting()),
        "lookahead dense": (seeded(dense, 1_000_000), tree(splitter="lookahead", max_leaf_nodes=32)),
        "lookahead covertype": (covertype, tree(splitter="lookahead", max_leaf_nodes=32)),
    }


class _Work:
    params = (list(WORK),)
    param_names = ("work",)
    rounds = 1
    repeat = (1, 5, 10.0)
    warmup_time = 0

    def setup(self, work: str) -> None:
        tables, self.model = WORK[work]
        try:
            self.train, self.test = tables()
        except FileNotFoundError as error:
            raise NotImplementedError(error) from None  # asv's way to skip


class Fit(_Work):
    number = 1

    def time_fit(self, work: str) -> None:
        self.model.fit(*self.train)

    def peakmem_fit(self, work: str) -> None:
        self.model.fit(*self.train)


class RankFeatures:
    number = 1

    def setup(self) -> None:
        self.table = dense()

    def time_rank_features(self) -> None:
        fasttree.rank_features(*self.table)


class Predict(_Work):
    def setup(self, work: str) -> None:
        super().setup(work)
        self.row = self.test[0][:1]
        self.model.fit(*self.train).predict(self.row)

    def time_predict(self, work: str) -> None:
        self.model.predict(self.train[0])

    def time_predict_one_row(self, work: str) -> None:
        self.model.predict(self.row)

    def track_peak_bytes_to_predict(self, work: str) -> int:
        return peak_bytes(lambda: self.model.predict(self.train[0]))

    track_peak_bytes_to_predict.unit = "bytes"

    def track_score(self, work: str) -> float:
        return self.model.score(*self.test)

    track_score.unit = "accuracy or R²"
