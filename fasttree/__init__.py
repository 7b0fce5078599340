"""Exact, fast decision trees and forests.

Only the names in `__all__`, and the classes of `fasttree.dask`, are public. Each is imported when
first used, so that `import fasttree` loads neither scikit-learn nor pyarrow.
"""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"

if find_spec("fasttree.kernels.grow.grower") is None:
    raise ImportError(
        f"fasttree was imported from {__path__[0]}, where its kernels are not compiled. This is the source folder, "
        "which hides any installed copy. Start Python in another directory (or with `python -P`), or compile in "
        "place with `pip install -e .`"
    )

_HOMES = {
    "C45Classifier": "estimators.multiway",
    "DecisionTreeClassifier": "estimators.cart",
    "DecisionTreeRegressor": "estimators.cart",
    "Evaluation": "assess.evaluation",
    "Explanation": "export.explanations",
    "Expression": "export.logic",
    "ExtraTreeClassifier": "estimators.cart",
    "ExtraTreeRegressor": "estimators.cart",
    "ExtraTreesClassifier": "estimators.forests",
    "ExtraTreesRegressor": "estimators.forests",
    "HistGradientBoostingClassifier": "estimators.boosting",
    "HistGradientBoostingRegressor": "estimators.boosting",
    "ID3Classifier": "estimators.multiway",
    "RandomForestClassifier": "estimators.forests",
    "RandomForestRegressor": "estimators.forests",
    "Rule": "export.rules",
    "check_columns": "assess.checks",
    "classification_error": "learn.scores",
    "conditional_entropy": "learn.scores",
    "entropy": "learn.scores",
    "evaluate": "assess.evaluator",
    "explain": "export.explanations",
    "export_graphviz": "export.graphviz",
    "export_html": "export.html",
    "export_nodes": "export.node_table",
    "export_onnx": "export.onnx",
    "export_python": "export.python",
    "export_report": "assess.report",
    "export_rules": "export.rules",
    "export_sql": "export.sql",
    "export_text": "export.text",
    "gain_ratio": "learn.scores",
    "gini": "learn.scores",
    "gini_index": "learn.scores",
    "information_gain": "learn.scores",
    "load": "estimators.persistence",
    "plot_importances": "export.charts",
    "plot_pruning": "export.charts",
    "plot_tree": "export.picture",
    "rank_features": "learn.scores",
    "rank_splits": "export.rivals",
    "read_table": "files.reader",
    "shap_values": "export.shapley",
    "to_sklearn": "export.scikit_learn",
}
__all__ = sorted(_HOMES)

if TYPE_CHECKING:
    from fasttree.assess.checks import check_columns as check_columns
    from fasttree.assess.evaluation import Evaluation as Evaluation
    from fasttree.assess.evaluator import evaluate as evaluate
    from fasttree.assess.report import export_report as export_report
    from fasttree.estimators.boosting import HistGradientBoostingClassifier as HistGradientBoostingClassifier
    from fasttree.estimators.boosting import HistGradientBoostingRegressor as HistGradientBoostingRegressor
    from fasttree.estimators.cart import DecisionTreeClassifier as DecisionTreeClassifier
    from fasttree.estimators.cart import DecisionTreeRegressor as DecisionTreeRegressor
    from fasttree.estimators.cart import ExtraTreeClassifier as ExtraTreeClassifier
    from fasttree.estimators.cart import ExtraTreeRegressor as ExtraTreeRegressor
    from fasttree.estimators.forests import ExtraTreesClassifier as ExtraTreesClassifier
    from fasttree.estimators.forests import ExtraTreesRegressor as ExtraTreesRegressor
    from fasttree.estimators.forests import RandomForestClassifier as RandomForestClassifier
    from fasttree.estimators.forests import RandomForestRegressor as RandomForestRegressor
    from fasttree.estimators.multiway import C45Classifier as C45Classifier
    from fasttree.estimators.multiway import ID3Classifier as ID3Classifier
    from fasttree.estimators.persistence import load as load
    from fasttree.export.charts import plot_importances as plot_importances
    from fasttree.export.charts import plot_pruning as plot_pruning
    from fasttree.export.explanations import Explanation as Explanation
    from fasttree.export.explanations import explain as explain
    from fasttree.export.graphviz import export_graphviz as export_graphviz
    from fasttree.export.html import export_html as export_html
    from fasttree.export.logic import Expression as Expression
    from fasttree.export.node_table import export_nodes as export_nodes
    from fasttree.export.onnx import export_onnx as export_onnx
    from fasttree.export.picture import plot_tree as plot_tree
    from fasttree.export.python import export_python as export_python
    from fasttree.export.rivals import rank_splits as rank_splits
    from fasttree.export.rules import Rule as Rule
    from fasttree.export.rules import export_rules as export_rules
    from fasttree.export.scikit_learn import to_sklearn as to_sklearn
    from fasttree.export.shapley import shap_values as shap_values
    from fasttree.export.sql import export_sql as export_sql
    from fasttree.export.text import export_text as export_text
    from fasttree.files.reader import read_table as read_table
    from fasttree.learn.scores import classification_error as classification_error
    from fasttree.learn.scores import conditional_entropy as conditional_entropy
    from fasttree.learn.scores import entropy as entropy
    from fasttree.learn.scores import gain_ratio as gain_ratio
    from fasttree.learn.scores import gini as gini
    from fasttree.learn.scores import gini_index as gini_index
    from fasttree.learn.scores import information_gain as information_gain
    from fasttree.learn.scores import rank_features as rank_features


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'fasttree' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"fasttree.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
