"""On real loans, costs lead to cheaper decisions. The worked guides are run by cli/test_command_pages.py."""

import json

import numpy as np
import pandas as pd
from datasets import public_table, shared_path
from sklearn.model_selection import RepeatedStratifiedKFold

import fasttree
from fasttree.cli import main

COSTS = {("bad", "good"): 5}
REFUSING_EVERYONE = 0.7


def nested_cost(model):
    """Pruning cross-validates within each training fold, and never sees the rows that are scored."""
    X, y = public_table("credit_g")
    costs = []
    for kept, held in RepeatedStratifiedKFold(n_splits=5, n_repeats=3, random_state=0).split(X, y):
        actual, predicted = y.iloc[held], model.fit(X.iloc[kept], y.iloc[kept]).predict(X.iloc[held])
        costs.append(np.where(actual == predicted, 0, np.where(actual == "bad", 5, 1)).mean())
    return np.mean(costs)


def test_nested_cross_validation_with_costs():
    model = fasttree.DecisionTreeClassifier(costs=COSTS, pruning="cv", pruning_metric="cost", random_state=0)
    assert nested_cost(model) <= 0.65


def test_a_tree_tuned_for_accuracy_loses_to_refusing_everyone():
    model = fasttree.DecisionTreeClassifier(pruning="cv", pruning_metric="error", random_state=0)
    assert nested_cost(model) > REFUSING_EVERYONE


def test_the_command_reports_a_cost_below_the_best_constant(capsys):
    data = str(shared_path("data", "credit_g.csv"))
    assert main(["train", data, "--target", "class", "--cost", "bad:good=5", "--json"]) == 0
    score = json.loads(capsys.readouterr().out)["score"]
    assert score["model"]["cost"] <= 0.65
    assert (score["constants"][0]["answer"], round(score["constants"][0]["cost"], 9)) == ("bad", REFUSING_EVERYONE)


def test_exported_code_makes_the_costly_decisions_too():
    X, y = public_table("credit_g")
    model, names = fasttree.DecisionTreeClassifier(costs=COSTS, max_leaf_nodes=12).fit(X, y), {}
    exec(fasttree.export_python(model), names)
    decided = pd.Series([names["predict"](row) for row in X.to_dict("records")])
    assert list(decided) == list(model.predict(X))
    assert list(decided == "bad") == list(model.predict_proba(X)[:, 0] >= 1 / 6)
    assert (decided != model.classes_[model.predict_proba(X).argmax(axis=1)]).sum() > 100
