"""Prediction from each form in which rows arrive, for asv and for asv_benchmarks.predict_speed."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse

import fasttree

from . import real
from .workloads import dense


def sparse() -> tuple[Any, Any]:
    rng = np.random.default_rng(0)
    X = scipy.sparse.random(20_000, 100_000, 0.001, "csr", np.float32, rng)
    return X, X[:, :2000] @ rng.standard_normal(2000) > 0


@cache
def adult() -> tuple[Any, Any]:
    return real.public("adult")


def repeated(X: pd.DataFrame, dtype: Any) -> pd.DataFrame:
    return pd.concat([X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), dtype))] * 20, ignore_index=True)


# The table to fit on, the tree's depth, and the rows to predict.
FORMS: dict[str, tuple[Callable[[], tuple[Any, Any]], int, Callable[[Any], Any]]] = {
    "dense": (dense, 10, lambda X: X),
    "sparse": (sparse, 50, lambda X: X),
    "adult 20 times over, pandas text": (adult, 10, lambda X: repeated(X, pd.StringDtype("pyarrow"))),
    "adult 20 times over, Python objects": (adult, 10, lambda X: repeated(X, object)),
    "adult 20 times over, pandas categories": (adult, 10, lambda X: repeated(X, "category")),
    "one row of adult, a pandas frame": (adult, 10, lambda X: X[:1]),
    "one row of adult, a dictionary": (adult, 10, lambda X: X[:1].to_dict("records")),
}


def fitted(form: str) -> tuple[Any, Any]:
    table, depth, rows = FORMS[form]
    X, y = table()
    return fasttree.DecisionTreeClassifier(max_depth=depth).fit(X, y), rows(X)


class PredictBoosted:
    def setup(self) -> None:
        self.model = fasttree.HistGradientBoostingClassifier(early_stopping=False).fit(*dense(50_000))
        self.rows = dense(seed=1)[0]

    def time_predict_proba(self) -> None:
        self.model.predict_proba(self.rows)

    def time_predict_proba_of_one_row(self) -> None:
        self.model.predict_proba(self.rows[:1])


class PredictFrom:
    params = (list(FORMS),)
    param_names = ("form",)

    def setup(self, form: str) -> None:
        try:
            self.model, self.rows = fitted(form)
        except FileNotFoundError as error:
            raise NotImplementedError(error) from None  # asv's way to skip

    def time_predict(self, form: str) -> None:
        self.model.predict(self.rows)
