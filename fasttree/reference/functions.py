"""The parameters that functions share, in numpydoc's form. Defaults come from the signatures."""

ROWS = """
X : table
    An array, a list of rows, or a pandas, polars or Arrow table.
y : column
    The answer for each row.
sample_weight : column or None
    How much each row counts.
categorical_features : {"from_dtype", "all"}, or list of names, positions or booleans
    Columns to treat as levels, besides those of text, categories and booleans.
"""

WORDING = """
model : estimator
    One fitted tree, such as a forest's ``estimators_[0]``.
max_depth : int or None
    Stop at this depth, and say how many leaves are left out.
style : {"standard", "plain"}
    "plain" is for lay readers: "161 of 170 Survived", and no impurity.
positive : class or None
    A node reads as the share of its rows that are of this class: "1.1% bad, of 2,928".
feature_names : list, dict or None
    Labels for all columns in order, or for some by name.
class_names : list, dict or None
    Labels for all of `classes_` in order, or for some by class.
level_names : dict or None
    ``{column: {level: label}}``.
decimals : int or None
    Round thresholds and figures. By default a threshold is rounded only so far that no training row changes side.
max_levels : int or None
    Shorten longer lists of levels.
language : {"en", "zh"}
    English or Chinese.
"""

ANY_MODEL = """
model : estimator
    A fitted tree, forest or boosted model.
"""

HELD_OUT = """
X : table or None
    Rows to give the figures of, beside or in place of the training rows.
y : column or None
    Their answers.
data_name : str or None
    What to call those rows, in place of "held out".
"""

PICTURES = """
ax : matplotlib.axes.Axes or None
    Where to draw. By default in pyplot's current axes if they are empty, or else in a new figure made to fit.
label : {"all", "root", "none"}
    Which boxes name their figures.
filled : bool
    Colour each box by its class or value.
impurity : bool or None
    Show each node's impurity. None does, unless the style is plain.
node_ids : bool
    Show each node's number.
gains : bool
    Show each split's gain: the fall in impurity from its node to the branches, as `export_nodes` gives it.
proportion : bool
    Show shares in place of counts.
rounded : bool
    Round the boxes' corners.
precision : int or None
    scikit-learn's name for `decimals`.
"""
