"""Python can build the model that `train` gives by default."""

import pytest
from commands import write_loans

import fasttree
from fasttree.assess.default_settings import default_boosting, default_pruning
from fasttree.learn.tree.auto import readable_leaves


@pytest.mark.parametrize("algorithm", ["cart", "boosting --learning-rate 0.1"])
def test_the_default_settings_give_the_commands_model(algorithm, cli):
    write_loans("loans.csv", noise=0.5)
    cli.ok(f"train loans.csv --target risk --algorithm {algorithm} --no-score --model m")
    trained, frame = fasttree.load("m"), fasttree.read_table("loans.csv")
    if algorithm == "cart":
        pruning = default_pruning("cart", len(frame), classifies=True, in_time=False)
        own = fasttree.DecisionTreeClassifier(pruning=pruning, max_leaf_nodes=readable_leaves(2), random_state=0)
    else:
        own = fasttree.HistGradientBoostingClassifier(**default_boosting(len(frame)), random_state=0)
    X = frame.select(list(trained.feature_names_in_))
    assert own.fit(X, frame["risk"]).predict_proba(X).tolist() == trained.predict_proba(X).tolist()
