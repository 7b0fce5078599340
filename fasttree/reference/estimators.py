"""The parameters and attributes of estimators, in numpydoc's form. Defaults come from the signatures."""

TREES = """
criterion : {"gini", "entropy", "log_loss"}
    The impurity that splits lower. The last two are the same.
splitter : {"best", "random", "lookahead"}
    "best" tries every split of each column, and "random" one. "lookahead" searches for the best whole tree of
    `max_leaf_nodes` (up to 256) or `max_depth` (up to 8), which pays on large tables.
teacher : "forest", estimator or None
    Steadies a tree on a small table: it grows on the real rows and on made-up ones that the teacher answers.
    Its counts and predictions are of real rows. Set `max_leaf_nodes` too. Up to a million rows.
max_depth : int or None
    The most splits on a path.
min_samples_split : int or float
    The fewest rows in a node that is split. A float is a share of all rows.
min_samples_leaf : int or float
    The fewest rows in a branch. A float is a share of all rows.
min_weight_fraction_leaf : float
    The least share of the total weight in a branch.
max_features : int, float, {"sqrt", "log2"} or None
    How many columns are drawn at each node, as a count or a share. None takes all.
max_leaf_nodes : int or None
    Grow the best splits first, up to this many leaves.
min_impurity_decrease : float
    The least fall in impurity that a split must bring, weighted by its node's share of the total weight.
monotonic_cst : list or dict of {1, 0, -1}, or None
    For each column, or some by name: whether predictions must rise with it, are free, or must fall.
categorical_features : {"from_dtype", "all"}, or list of names, positions or booleans
    Columns to treat as levels, besides those of text and categories.
ordered_features : "from_dtype", dict or None
    Columns of levels to cut once along their order: ordered pandas and Arrow categories and polars Enums, or
    ``{column: [levels, lowest first]}``.
derived_features : {"calendar", "pairs"}, a list of both, or None
    More columns, which the model makes from yours: the hour, weekday, day and month of dates; and comparisons,
    differences and ratios of a few pairs.
categorical_split : {"auto", "exact"}
    "auto" scores a column with over 10 levels on rows that did not choose its subset, so that it cannot win by
    chance. "exact" does not.
max_bins : int or None
    From 2 to 65,535: try only the thresholds between this many bins of each column. None tries all.
class_weight : dict, list of dict, "balanced" or None
    A factor on the weight of each class's rows; a list has a dictionary for each output.
pruning : {"pre", "reduced_error", "error_based", "cv", "cv_1se"} or None
    The first two judge splits on held-out rows, and "error_based" by C4.5's estimate. "cv" takes the size with
    the least cross-validated loss, and "cv_1se" the smallest within a standard error of that.
pruning_metric : {"auto", "error", "brier", "log_loss", "cost"}
    What held-out rows are scored by. "auto" is Brier for "cv" and "cv_1se"; otherwise cost if there are
    `costs`, or else error.
cv : int, splitter or list of splits
    The folds for "cv" and "cv_1se".
validation_fraction : float
    The share of the rows, or of the `groups`, that "pre" and "reduced_error" set aside if `fit` has no `X_val`.
confidence : float
    For "error_based", as J48's -C. Lower prunes more.
subtree_raising : bool
    Whether "error_based" may put a node's largest branch in its place.
ccp_alpha : float
    After `pruning`, drop subtrees that lower the impurity by no more than this for each leaf that they add.
merge_leaves : bool
    Last of all, drop each split below which every leaf makes the same decision.
costs : dict or None
    ``{(actual, predicted): cost}``, for `predict` to take the class of least expected cost. A mistake that is
    not listed costs 1.
on_unknown : {"route", "error"}
    For an unseen level, or a gap in a column that had none: treat it as missing, or refuse a row whose path
    tests it.
random_state : int, numpy.random.RandomState or None
    For all that is drawn: columns, splits, rows and folds.
n_jobs : int or None
    Threads. None and -1 use every core. The model does not depend on it.
verbose : int
    1 shows a progress bar.
"""

REGRESSION = """
criterion : {"squared_error", "absolute_error", "poisson", "friedman_mse"}
    The loss that splits lower. A leaf predicts its mean, or for "absolute_error" its median. The last is the
    first by another name.
pruning : {"pre", "reduced_error", "cv", "cv_1se"} or None
    The first two judge splits on held-out rows. "cv" takes the size with the least cross-validated loss, and
    "cv_1se" the smallest within a standard error of that.
pruning_metric : {"auto"}
    Held-out rows are scored by the criterion's loss.
"""

AUTO_TREES = """
max_leaf_nodes : int or None
    The most leaves. None allows 32, or two for each class if that is more. The tree may have far fewer.
random_state : int, numpy.random.RandomState or None
    For the folds and the made-up rows. None gives the same tree every time.
"""

MULTIWAY = """
min_samples_leaf : int or float
    The fewest rows in two of a split's branches; in C4.5, their least weight, as J48's -M. A row that a gap
    divides counts by its fraction. A float is a share of all rows.
"""

FORESTS = """
n_estimators : int
    The number of trees.
bootstrap : bool
    Draw each tree's rows, with replacement. Weights then set the chances, and are not applied again.
max_samples : int, float or None
    The draws for each tree, as a count or a share of the total weight. None draws as many as there are rows.
oob_score : bool or callable
    Score each row by the trees that did not draw it: by accuracy or R², or by a function of (y_true, y_pred).
warm_start : bool
    `fit` adds the trees that the forest lacks.
class_weight : dict, list of dict, {"balanced", "balanced_subsample"} or None
    A factor on the weight of each class's rows. "balanced_subsample" balances each tree's own draws.
"""

BOOSTING = """
learning_rate : float
    The share of each tree's step that is taken.
max_iter : int
    The most stages. A stage has one tree, or beyond two classes one for each class.
min_samples_leaf : int
    The fewest rows in a branch.
l2_regularization : float
    Added to the hessian of each leaf.
max_features : float
    The share of the columns drawn at each node.
subsample : float
    The share of the rows drawn for each stage.
splitter : {"best", "random"}
    "random" tries one random threshold for each column.
multi_strategy : {"one_output_per_tree", "multi_output_tree"}
    The latter grows one tree a stage for all classes, or for a y of several quantities.
offset_feature : str, int or None
    A column of X, by name or position, that is added to the raw score and never split on, such as the logarithm of
    exposure.
max_bins : int
    For each numeric column, up to 65,535.
interaction_cst : list of sets, {"pairwise", "no_interactions"} or None
    The sets of columns, by position or name, that may share a path.
warm_start : bool
    `fit` goes on from the stages that the model has.
early_stopping : "auto" or bool
    Stop when the score stalls, and keep the stages up to the best. "auto" does above 10,000 rows, or if `fit`
    has `X_val`.
scoring : "loss", scorer, a scorer's name, or None
    What early stopping watches. None is the estimator's `score`.
validation_fraction : float, int or None
    The share or number of rows that early stopping sets aside; with `groups`, the share of those. None scores
    the training rows.
n_iter_no_change : int
    The score has stalled when so many stages gain no more than `tol`.
tol : float
    The least gain in the score that counts. For a quantity it is a share of the score.
"""

LOSS_PARAMETERS = """
loss : {"squared_error", "absolute_error", "huber", "quantile", "poisson", "tweedie", "gamma"} or function
    "poisson" and "tweedie" need a y that is never negative, and "gamma" one that is positive. A function is
    ``function(y, raw) -> (gradient, hessian)``, and predictions are then raw scores.
quantile : float or None
    Which one the loss "quantile" predicts, between 0 and 1.
power : float
    For the loss "tweedie": between 1, which is Poisson, and 2, which is gamma.
delta : float or None
    The error at which the loss "huber" turns from squared to absolute. None takes it from the residuals' spread.
"""

OTHER_NAMES = """
Parameters that LightGBM and XGBoost name otherwise:

=========================================  ==========================================
theirs                                     ours
=========================================  ==========================================
n_estimators, num_boost_round              max_iter
eta                                        learning_rate
num_leaves, max_leaves                     max_leaf_nodes
min_child_samples, min_data_in_leaf        min_samples_leaf
reg_lambda, lambda_l2                      l2_regularization
colsample_bynode, colsample_bytree         max_features
bagging_fraction                           subsample
extra_trees=True                           splitter="random"
max_bin                                    max_bins
objective                                  loss
tweedie_variance_power                     power
alpha, quantile_alpha, huber_slope         quantile, delta
eval_set                                   fit(X_val=, y_val=)
early_stopping_rounds                      n_iter_no_change, with early_stopping=True
eval_metric                                scoring
init_score, base_margin                    offset_feature
scale_pos_weight, is_unbalance             class_weight
monotone_constraints                       monotonic_cst
interaction_constraints                    interaction_cst
categorical_feature, enable_categorical    categorical_features
=========================================  ==========================================
"""

CLUSTER = """
max_bins : int or None
    From 2 to 65,535: the bins of each numeric column, between which thresholds are tried. None gives the exact
    tree of one machine, for which the workers keep the values of columns that have many.
memory_budget : int, str or None
    Bytes, or text such as "500MB", for the histograms of one pass on each worker, and for the values that
    the exact search fetches at once. None is an eighth of a worker's memory limit, up to 1 GiB.
    The model does not depend on it.
"""

CLUSTER_THREADS = """
n_jobs : None or -1
    The workers' own threads are used.
"""

FITTING = """
X : table
    An array, a list of rows, a sparse matrix, or a pandas, polars or Arrow table. Text, dates and gaps need no
    encoding.
y : column or table
    The target of each row, with a column for each output.
sample_weight : column or None
    How much each row counts. Rows of weight 0 are dropped.
check_input : bool
    Has no effect: input is checked as it is read.
X_val : table or None
    Held-out rows, in place of setting some aside.
y_val : column or None
    Their targets.
sample_weight_val : column or None
    Their weights.
groups : column or None
    Rows with the same label stay on one side of every fold and hold-out.
times : column of dates or numbers, or None
    Rows are held out from the end of this order, and rows of one time stay together. No value may be missing.
    Giving both `groups` and `times` is an error.
node : int
    As `export_nodes` and `apply` number it.
"""

_FITTED = """
n_features_in_ : int
    The number of columns in training.
feature_names_in_ : ndarray of str
    Their names, if they had any.
n_outputs_ : int
    The number of columns of y.
feature_importances_ : ndarray of float
    Each column's share of the fall in loss.
"""

OF_CLASSIFIERS = """
classes_ : ndarray, or a list of them for several outputs
    The sorted labels, in the order of the columns of `predict_proba`.
n_classes_ : int, or ndarray for several outputs
    Their number.
"""

OF_TREES = f"""{_FITTED}
max_features_ : int
    The number of columns drawn at each node.
tree_ : object
    The tree's sizes and, if all its splits are numeric, scikit-learn's arrays. `export_nodes` reads any tree.
ccp_alpha_ : float
    After "cv" or "cv_1se", the alpha that was chosen.
cv_results_ : dict of ndarray
    After "cv" or "cv_1se", the `alpha`, `leaves`, `loss` and `standard_error` of each size.
"""

OF_AUTO_TREES = f"""{_FITTED}
chosen_ : dict
    The `method` ("taught", or for a very large or small table "lookahead" or "greedy"), the `criterion`, the
    `max_leaf_nodes` that held, whether the size was `at_limit`, and the `shrinkage` of the rates, in rows.
tree_ : object
    The tree's sizes and, if all its splits are numeric, scikit-learn's arrays. `export_nodes` reads any tree.
cv_results_ : dict of ndarray
    If rows were held out, the `loss` and `standard_error` of the folds' trees at each number of `leaves`.
"""

OF_FORESTS = f"""{_FITTED}
estimator_ : estimator
    An unfitted tree of the kind that was grown.
estimators_ : list of estimator
    The trees. Each can predict, and be drawn or exported.
estimators_samples_ : list of ndarray
    The rows that each tree drew. Not kept by a cluster or by `refit`.
oob_score_ : float
    With `oob_score`, the score of the out-of-bag predictions.
"""

OF_FOREST_CLASSIFIERS = f"""{OF_CLASSIFIERS}{OF_FORESTS}
oob_decision_function_ : ndarray
    With `oob_score`, each row's out-of-bag probabilities; NaN if every tree drew it.
"""

OF_FOREST_REGRESSORS = f"""{OF_FORESTS}
oob_prediction_ : ndarray
    With `oob_score`, each row's out-of-bag prediction; NaN if every tree drew it.
"""

_OF_ALL_BOOSTING = f"""{_FITTED}
estimators_ : list of estimator
    The trees, each predicting what it adds to the raw score.
n_iter_ : int
    The number of stages.
n_trees_per_iteration_ : int
    The trees in a stage.
is_categorical_ : ndarray of bool or None
    Which columns are levels; None if none is.
"""

OF_BOOSTING = f"""{_OF_ALL_BOOSTING}
do_early_stopping_ : bool
    Whether the score was watched.
train_score_ : ndarray
    With early stopping, the score on training rows at the start and after each stage.
validation_score_ : ndarray
    The same on held-out rows.
"""

OF_AUTO_BOOSTING = f"""{_OF_ALL_BOOSTING}
chosen_ : dict
    The `members` whose raw scores are averaged, each with its `share` and its settings; the `derived_features` that
    the trees read; and the number of `held_out_rows` that chose them.
"""
