"""One tree's predictions from each form of input, which runs on release 0.1 too; and boosting's, beside its peers.

python -m asv_benchmarks.predict_speed [forms] [boosting]
"""

import sys
from contextlib import suppress
from functools import partial

from sklearn.ensemble import HistGradientBoostingClassifier

import fasttree
from asv_benchmarks.benchmarks.prediction import FORMS, fitted
from asv_benchmarks.benchmarks.workloads import dense
from asv_benchmarks.timing import best_seconds, print_head, print_row, print_versions, shown


def forms() -> None:
    print_head("rows", "time")
    for form in FORMS:
        with suppress(FileNotFoundError):
            model, rows = fitted(form)
            print_row(form, shown(best_seconds(partial(model.predict, rows), 1)))


def boosting() -> None:
    from lightgbm import LGBMClassifier
    from xgboost import XGBClassifier

    models = {
        "ours": fasttree.HistGradientBoostingClassifier(early_stopping=False, n_jobs=2),
        "XGBoost": XGBClassifier(max_leaves=31, max_depth=0, grow_policy="lossguide", learning_rate=0.1, n_jobs=2),
        "LightGBM": LGBMClassifier(verbose=-1, n_jobs=2),
        "scikit-learn": HistGradientBoostingClassifier(early_stopping=False),
    }
    training, (X, _) = dense(50_000), dense(seed=1)
    print_head("100 trees of 31 leaves", "predict_proba, `dense`", "one row")
    for name, model in models.items():
        model.fit(*training)
        print_row(name, *(shown(best_seconds(partial(model.predict_proba, rows), 0.6)) for rows in (X, X[:1])))
    print_row("LightGBM's `Booster`", "", shown(best_seconds(partial(models["LightGBM"].booster_.predict, X[:1]), 0.6)))


if __name__ == "__main__":
    print_versions("pandas", "pyarrow", "xgboost", "xgboost-cpu", "lightgbm")
    for part in (forms, boosting):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()
