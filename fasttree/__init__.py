"""Fast decision trees, forests and boosting, from tables as they are.

Start with `AutoTreeClassifier` for a small tree to read, or `AutoBoostingClassifier` for the best
score. Neither has anything to tune, and each has a regressor for a quantity.

Only the names in `__all__`, and the classes of `fasttree.dask`, are public. Each is imported when
first used, so that `import fasttree` loads neither scikit-learn nor pyarrow.
"""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

__version__ = "0.3.0"

if find_spec("fasttree.kernels.grow.grower") is None:
    raise ImportError(
        f"fasttree was imported from {__path__[0]}, where its kernels are not compiled. This is the source folder, "
        "which hides any installed copy. Start Python in another directory (or with `python -P`), or compile in "
        "place with `pip install -e .`"
    )

_HOMES = {
    "AutoBoostingClassifier": "estimators.auto_boosting",
    "AutoBoostingRegressor": "estimators.auto_boosting",
    "AutoTreeClassifier": "estimators.auto_tree",
    "AutoTreeRegressor": "estimators.auto_tree",
    "C45Classifier": "estimators.multiway",
    "DecisionTreeClassifier": "estimators.cart",
    "DecisionTreeRegressor": "estimators.cart",
    "Evaluation": "assess.results",
    "Explanation": "export.text.explanations",
    "Expression": "export.text.expressions",
    "ExtraTreeClassifier": "estimators.cart",
    "ExtraTreeRegressor": "estimators.cart",
    "ExtraTreesClassifier": "estimators.forests",
    "ExtraTreesRegressor": "estimators.forests",
    "HistGradientBoostingClassifier": "estimators.boosting",
    "HistGradientBoostingRegressor": "estimators.boosting",
    "ID3Classifier": "estimators.multiway",
    "RandomForestClassifier": "estimators.forests",
    "RandomForestRegressor": "estimators.forests",
    "Rule": "export.text.rules",
    "check_columns": "assess.columns",
    "classification_error": "learn.tree.textbook",
    "column_effects": "export.tables.effects",
    "conditional_entropy": "learn.tree.textbook",
    "entropy": "learn.tree.textbook",
    "evaluate": "assess.evaluate",
    "explain": "export.text.explanations",
    "export_graphviz": "export.plot.graphviz",
    "export_html": "export.plot.explorer",
    "export_nodes": "export.tables.node_table",
    "export_onnx": "export.code.onnx",
    "export_python": "export.code.python",
    "export_report": "assess.report.page",
    "export_rules": "export.text.rules",
    "export_sql": "export.code.sql",
    "export_text": "export.text.tree_text",
    "gain_ratio": "learn.tree.textbook",
    "gini": "learn.tree.textbook",
    "gini_index": "learn.tree.textbook",
    "information_gain": "learn.tree.textbook",
    "load": "estimators.loading",
    "plot_effects": "export.plot.effect_charts",
    "plot_importances": "export.plot.model_charts",
    "plot_pruning": "export.plot.model_charts",
    "plot_tree": "export.plot.picture",
    "rank_features": "learn.tree.textbook",
    "rank_splits": "estimators.ranked_splits",
    "read_table": "files.reader",
    "scan_table": "files.scanning",
    "shap_values": "export.tables.shapley",
    "to_sklearn": "export.code.scikit_learn",
}
__all__ = sorted(_HOMES)

if TYPE_CHECKING:
    from fasttree.assess.columns import check_columns as check_columns
    from fasttree.assess.evaluate import evaluate as evaluate
    from fasttree.assess.report.page import export_report as export_report
    from fasttree.assess.results import Evaluation as Evaluation
    from fasttree.estimators.auto_boosting import AutoBoostingClassifier as AutoBoostingClassifier
    from fasttree.estimators.auto_boosting import AutoBoostingRegressor as AutoBoostingRegressor
    from fasttree.estimators.auto_tree import AutoTreeClassifier as AutoTreeClassifier
    from fasttree.estimators.auto_tree import AutoTreeRegressor as AutoTreeRegressor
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
    from fasttree.estimators.loading import load as load
    from fasttree.estimators.multiway import C45Classifier as C45Classifier
    from fasttree.estimators.multiway import ID3Classifier as ID3Classifier
    from fasttree.estimators.ranked_splits import rank_splits as rank_splits
    from fasttree.export.code.onnx import export_onnx as export_onnx
    from fasttree.export.code.python import export_python as export_python
    from fasttree.export.code.scikit_learn import to_sklearn as to_sklearn
    from fasttree.export.code.sql import export_sql as export_sql
    from fasttree.export.plot.effect_charts import plot_effects as plot_effects
    from fasttree.export.plot.explorer import export_html as export_html
    from fasttree.export.plot.graphviz import export_graphviz as export_graphviz
    from fasttree.export.plot.model_charts import plot_importances as plot_importances
    from fasttree.export.plot.model_charts import plot_pruning as plot_pruning
    from fasttree.export.plot.picture import plot_tree as plot_tree
    from fasttree.export.tables.effects import column_effects as column_effects
    from fasttree.export.tables.node_table import export_nodes as export_nodes
    from fasttree.export.tables.shapley import shap_values as shap_values
    from fasttree.export.text.explanations import Explanation as Explanation
    from fasttree.export.text.explanations import explain as explain
    from fasttree.export.text.expressions import Expression as Expression
    from fasttree.export.text.rules import Rule as Rule
    from fasttree.export.text.rules import export_rules as export_rules
    from fasttree.export.text.tree_text import export_text as export_text
    from fasttree.files.reader import read_table as read_table
    from fasttree.files.scanning import scan_table as scan_table
    from fasttree.learn.tree.textbook import classification_error as classification_error
    from fasttree.learn.tree.textbook import conditional_entropy as conditional_entropy
    from fasttree.learn.tree.textbook import entropy as entropy
    from fasttree.learn.tree.textbook import gain_ratio as gain_ratio
    from fasttree.learn.tree.textbook import gini as gini
    from fasttree.learn.tree.textbook import gini_index as gini_index
    from fasttree.learn.tree.textbook import information_gain as information_gain
    from fasttree.learn.tree.textbook import rank_features as rank_features


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'fasttree' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"fasttree.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
