"""fasttree beside whichever peers are installed, as a Markdown table.

    python -m asv_benchmarks.side_by_side [WORDS...] [--scale 0.1] [--seed 1] [--alone]

WORDS keep the rows whose titles hold one of them. All rows take about ten minutes.
"""

import argparse
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import sklearn.ensemble
import sklearn.tree

import fasttree
from asv_benchmarks import peers
from asv_benchmarks.benchmarks import real
from asv_benchmarks.benchmarks.workloads import dense, discrete, regression, wide
from asv_benchmarks.timing import best_seconds, print_head, print_row, print_versions, shown

Tables = Callable[[], tuple[Any, Any]]
Maker = Callable[[], Any]


class Row(NamedTuple):
    title: str
    tables: Tables
    ours: Maker
    peer_name: str
    peer: Maker
    work: str = "fit"


class Figures(NamedTuple):
    seconds: float
    nodes: int
    score: float


@dataclass(frozen=True)
class Seeded:
    workload: Callable[..., Any]
    rows: int
    seed: int
    as_frame: bool = False

    def __call__(self) -> tuple[Any, Any]:
        tables = self.workload(self.rows, self.seed), self.workload(min(self.rows, 100_000), self.seed + 1)
        return tuple((pd.DataFrame(X, dtype=np.float64).add_prefix("x") if self.as_frame else X, y) for X, y in tables)


def scikit_learn(title: str, tables: Tables, ours: partial[Any], work: str = "fit") -> Row:
    """A row against scikit-learn's estimator of the same name and parameters."""
    name, parameters = ours.func.__name__, {"random_state": 0, **ours.keywords}
    if hasattr(sklearn.tree, name):
        del parameters["n_jobs"]
    peer = _estimator(name, tuple(parameters.items()))
    return Row(title, tables, ours, "scikit-learn", peer, work)


@lru_cache
def _estimator(name: str, parameters: tuple[tuple[str, Any], ...]) -> Maker:
    """One maker for equal estimators, so that a slow peer is fitted once."""
    return partial(getattr(sklearn.tree, name, None) or getattr(sklearn.ensemble, name), **dict(parameters))


def rows(scale: float, seed: int) -> Iterator[Row]:
    def seeded(workload: Callable[..., Any], n_rows: int, as_frame: bool = False) -> Tables:
        return Seeded(workload, int(n_rows * scale), seed, as_frame)

    tree = partial(fasttree.DecisionTreeClassifier, n_jobs=peers.THREADS)
    shallow = partial(tree, max_depth=10)
    regressor = partial(fasttree.DecisionTreeRegressor, n_jobs=peers.THREADS)
    in_forest = {"n_estimators": 50, "n_jobs": peers.THREADS, "random_state": 0}
    forest = partial(fasttree.RandomForestClassifier, **in_forest)
    binned_forest = partial(forest, max_bins=255)
    large, small = seeded(dense, 1_000_000), seeded(dense, 100_000)

    yield scikit_learn("tree, `dense`, depth 10", large, shallow)
    yield scikit_learn("tree, `dense`, depth 10, one thread", large, partial(shallow, n_jobs=1))
    yield Row("tree, `dense`, depth 10", large, shallow, "XGBoost exact", peers.XGBoostTree)
    yield Row("tree, `dense`, depth 10", large, shallow, "LightGBM (binned)", peers.LightGBMTree)
    yield Row("entropy tree, `dense`, depth 10", large, partial(shallow, criterion="entropy"), "our Gini", shallow)
    yield Row("binned tree, `dense`, depth 10", large, partial(shallow, max_bins=255), "LightGBM", peers.LightGBMTree)
    yield scikit_learn("predict, tree, `dense`, depth 10", large, shallow, "predict")
    yield scikit_learn("predict one row, tree", large, shallow, "one row")
    yield scikit_learn("tree, `dense`, no limit", large, tree)
    yield scikit_learn("tree, `dense` as a float64 frame, depth 10", seeded(dense, 1_000_000, True), shallow)
    yield scikit_learn("tree, `discrete`, no limit", seeded(discrete, 500_000), tree)
    yield scikit_learn("tree, `regression`, no limit", seeded(regression, 500_000), regressor)
    yield scikit_learn("tree, `wide`, no limit", seeded(wide, 10_000), tree)
    yield scikit_learn("forest, `dense`", small, forest)
    yield scikit_learn("extra trees, `dense`", small, partial(fasttree.ExtraTreesClassifier, **in_forest))
    yield Row("binned forest, `dense`", small, binned_forest, "oneDAL", peers.onedal_forest)
    yield Row("predict, forest, `dense`", small, binned_forest, "oneDAL", peers.onedal_forest, "predict")
    yield Row("predict one row, forest", small, binned_forest, "oneDAL", peers.onedal_forest, "one row")
    yield scikit_learn("forest, `discrete`", seeded(discrete, 100_000), forest)
    for name, table in ("flights", real.flights), ("covertype", partial(real.public, "covertype_100k")):
        tables = partial(lambda table: real.split(real.numbered(table()), seed), table)
        yield scikit_learn(f"tree, {name}", tables, tree)
        yield scikit_learn(f"forest, {name}", tables, forest)
        if name == "covertype":  # oneDAL takes no gaps
            yield Row(f"binned forest, {name}", tables, binned_forest, "oneDAL", peers.onedal_forest)
    c45 = partial(fasttree.C45Classifier, n_jobs=peers.THREADS)
    yield Row("C4.5, adult, scored on its training rows", lambda: (real.public("adult"),) * 2, c45, "Weka", peers.j48)


@lru_cache(maxsize=1)
def load(tables: Tables) -> tuple[Any, Any]:
    fitted.cache_clear()
    return tables()


@lru_cache
def fitted(make: Maker, tables: Tables) -> tuple[Any, Figures]:
    train, test = load(tables)
    if make is peers.j48:
        return None, Figures(*peers.j48(train, test))
    model = make()
    seconds = best_seconds(lambda: model.fit(*train), 8)
    return model, Figures(seconds, peers.count_nodes(model), model.score(*test))


def measure(make: Maker, row: Row) -> Figures:
    X = load(row.tables)[0][0]
    model, figures = fitted(make, row.tables)
    if row.work == "fit":
        return figures
    X = X[:1] if row.work == "one row" else X
    return figures._replace(seconds=best_seconds(lambda: model.predict(X), 2))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--scale", type=float, default=1, help="of the seeded tables' rows")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--alone", action="store_true", help="leave the peers out")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    print_versions("xgboost", "xgboost-cpu", "lightgbm", "scikit-learn-intelex")
    print_head("work", "peer", "peer's time", "ours", "ratio", "nodes: peer, ours", "score: peer, ours")
    skipped = []
    for row in rows(options.scale, options.seed):
        if options.words and not any(word in row.title for word in options.words):
            continue
        try:
            ours = measure(row.ours, row)
            peer = ours if options.alone else measure(row.peer, row)
        except (ImportError, FileNotFoundError) as error:
            skipped.append(f"\nSkipped: {row.title}, against {row.peer_name}: {error}")
            continue
        print_row(
            row.title,
            "itself" if options.alone else row.peer_name,
            shown(peer.seconds),
            shown(ours.seconds),
            f"**{peer.seconds / ours.seconds:.3g}**",
            f"{peer.nodes:,}; {ours.nodes:,}",
            f"{peer.score:.4f}; {ours.score:.4f}",
        )
    print(*skipped, sep="")


if __name__ == "__main__":
    main()
