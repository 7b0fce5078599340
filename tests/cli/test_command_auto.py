"""`--algorithm auto`, on tables whose truth is known."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import fasttree

TRAIN = "train t.csv --target y"


def write(rule, n_rows, n_columns=4, seed=0, path="t.csv"):
    generator = np.random.default_rng(seed)
    X = generator.normal(size=(n_rows, n_columns)).round(3)
    frame = pd.DataFrame(X).add_prefix("x").assign(y=rule(X.T, generator))
    frame.to_csv(path, index=False)
    return frame.drop(columns="y"), frame["y"]


def noisy(x, generator):
    return x[0] + x[1] + generator.normal(size=len(x[0])) > 0


def fraud(x, generator):
    return generator.random(len(x[0])) < np.where(x[0] > 1, 0.035, 0.002)


def test_the_default_is_pythons_auto_tree_and_every_format_shows_it(cli):
    X, y = write(noisy, 300)
    report = cli.ok(f"{TRAIN} --no-score --model m")
    assert "best follows a boosted model" in report
    model = fasttree.load("m")
    assert type(model) is fasttree.AutoTreeClassifier
    again = fasttree.AutoTreeClassifier(random_state=0).fit(X, y)
    assert again.predict_proba(X).tolist() == model.predict_proba(X).tolist()
    for kind in ("text", "rules", "by-class", "csv", "nodes", "dot", "html", "python", "sql"):
        assert "x0" in cli.ok(f"show m --format {kind}")
    pytest.importorskip("matplotlib")
    cli.ok("show m --format pruning -o p.svg")


def test_a_flag_for_growing_gives_the_greedy_tree_and_the_same_keys(cli):
    X, y = write(noisy, 300)
    auto, cart = cli.json(f"{TRAIN} --holdout 0.2"), cli.json(f"{TRAIN} --holdout 0.2 --criterion gini --model m")
    assert (auto["algorithm"], auto["chosen"]["method"]) == ("auto", "taught")
    assert (cart["algorithm"], cart["chosen"]) == ("cart", None)
    assert all(auto[part].keys() == cart[part].keys() for part in ("model", "score"))
    greedy = fasttree.DecisionTreeClassifier(max_leaf_nodes=32, pruning="cv_1se", random_state=0).fit(X, y)
    assert fasttree.export_text(fasttree.load("m")) == fasttree.export_text(greedy)
    assert "--max-depth cannot be used with --algorithm auto" in cli.error(f"{TRAIN} --algorithm auto --max-depth 2")
    assert "--teacher does not apply to --algorithm c45" in cli.error(f"{TRAIN} --algorithm c45 --teacher forest")
    assert "in regression" in cli.error("train t.csv --target x0 --merge-leaves")


def test_costs_and_a_limit_on_leaves_reach_the_auto_tree(cli):
    X, y = write(lambda x, generator: np.where(noisy(x, generator), "bad", "good"), 600)
    cli.ok(f"{TRAIN} --algorithm auto --max-leaf-nodes 3 --cost bad:good=5 --no-score --model m")
    expected = fasttree.AutoTreeClassifier(max_leaf_nodes=3, costs={("bad", "good"): 5}, random_state=0).fit(X, y)
    assert fasttree.export_text(fasttree.load("m")) == fasttree.export_text(expected)
    assert expected.get_n_leaves() == 3


@pytest.mark.parametrize(
    ("rule", "figure", "chance"),
    [
        (lambda x, generator: generator.random(len(x[0])) < 0.5, "accuracy", 0.5),
        (lambda x, generator: generator.random(len(x[0])) < 0.05, "auc", 0.5),
        (lambda x, generator: generator.normal(size=len(x[0])), "r2", 0),
    ],
)
def test_a_target_of_pure_noise_scores_as_chance(cli, rule, figure, chance):
    write(rule, 800)
    facts = cli.json(f"{TRAIN} --repeats 1")
    assert facts["model"]["leaves"] <= 2
    assert facts["score"]["model"][figure] == pytest.approx(chance, abs=0.05)
    assert "clearly better" not in json.dumps(facts["notes"])


def test_positive_reaches_the_leaves_of_text_pictures_and_pages(cli):
    write(lambda x, generator: np.where(noisy(x, generator), "bad", "good"), 200)
    rate = re.compile(r"\d% bad, of")
    assert rate.search(cli.ok(f"{TRAIN} --no-score --positive bad --model m --report r.html"))
    assert "% bad, of" in Path("r.html").read_text(encoding="utf-8")
    for kind in ("text", "dot", "html"):
        assert rate.search(cli.ok(f"show m --format {kind} --positive bad"))
        assert not rate.search(cli.ok(f"show m --format {kind}"))
    assert "The classes are" in cli.error("show m --positive ugly")


def test_a_classroom_table_has_numbered_nodes_with_gains_and_no_deciles(cli):
    write(lambda x, _: x[0] > 0, 17)
    report = cli.ok(f"{TRAIN} --model m")
    assert "x0 <=" in report or "x0 is" in report
    assert not re.search("decile|threshold|calibration", report, re.IGNORECASE)
    dot = cli.ok("show m --format dot --node-ids --gains")
    assert (dot.count("node #"), dot.count("gain = ")) == (3, 1)
    assert "is for --format dot, svg, png" in cli.error("show m --gains")


def test_a_rare_class_is_ranked(cli):
    write(fraud, 8000)
    cli.ok(f"{TRAIN} --no-score --model m")
    X, y = write(fraud, 30_000, seed=1)
    rates = fasttree.load("m").predict_proba(X)[:, 1]
    assert roc_auc_score(y, rates) > 0.75  # the true rule gets 0.83, and some 60 cases cannot place it exactly
    assert rates.mean() == pytest.approx(y.mean(), rel=0.4)


def test_a_rare_class_takes_no_leaves_that_gain_by_chance(cli):
    generator, n = np.random.default_rng(3), 30_000
    frame = pd.DataFrame({"amount": generator.lognormal(3, 1, n).round(2)})
    frame = frame.assign(hour=generator.integers(0, 24, n), day=generator.integers(0, 7, n))
    frame = frame.assign(shop=generator.choice(list("ABC"), n), a=generator.random(n), b=generator.random(n))
    at_night = (frame["hour"] < 5) & (frame["day"] > 4)
    chance = 0.003 + 0.05 * at_night + 0.02 * (frame["amount"] > 150) + 0.003 * (frame["shop"] != "C")
    frame.assign(y=generator.random(n) < chance).to_csv("t.csv", index=False)
    facts = cli.json(f"{TRAIN} --no-score")
    assert 3 <= facts["model"]["leaves"] <= 10


def test_leaves_that_differ_only_in_their_rates_are_kept_if_that_is_all_the_tree_says(cli):
    write(lambda x, generator: generator.random(len(x[0])) < np.where(x[0] > 0, 0.35, 0.05), 6000)
    assert cli.json(f"{TRAIN} --no-score")["model"]["importances"]["x0"] > 0.9


def test_a_clean_table_gets_a_searched_tree_and_a_pointer_to_better_models(cli):
    write(lambda x, _: x[0] + x[1] + x[2] > 0, 8000, seed=1)
    facts = cli.json(TRAIN)
    assert (facts["chosen"]["at_limit"], facts["model"]["leaves"] <= 32) == (True, True)
    promised = {flag: float(score) for score, flag in re.findall(r"([\d.]+)% against .*give (.+)\.", cli.notes)}
    assert promised.keys() == {"--max-leaf-nodes 256", "--algorithm boosting"}
    larger = 100 * cli.json(f"{TRAIN} --max-leaf-nodes 256")["score"]["accuracy"]
    assert larger == pytest.approx(promised["--max-leaf-nodes 256"], abs=0.051)
    assert min(promised.values()) > 100 * facts["score"]["accuracy"] + 1.9


def test_two_columns_that_say_nothing_apart_are_found(cli):
    write(lambda x, _: (x[10] > 0) ^ (x[20] > 0), 1000, 30, seed=3)
    facts = cli.json(f"{TRAIN} --no-score")
    assert facts["model"]["leaves"] == 4
    assert {name for name, share in facts["model"]["importances"].items() if share} == {"x10", "x20"}


def test_what_holds_only_within_a_group_is_not_learnt(cli):
    generator, group = np.random.default_rng(0), np.arange(600) // 10
    frame = pd.DataFrame(generator.random((60, 3))[group]).add_prefix("x")
    frame.assign(g=group, y=(generator.random(60) < 0.5)[group]).to_csv("t.csv", index=False)
    assert cli.json(f"{TRAIN} --group g --no-score")["model"]["leaves"] <= 3
    assert cli.json(f"{TRAIN} --ignore g --no-score")["model"]["leaves"] <= 3  # since a group's rows are copies
