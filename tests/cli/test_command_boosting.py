"""`--algorithm boosting`, and every command on its model."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import frame_of, write_loans
from sklearn import metrics, model_selection

import fasttree
from fasttree.assess.scored_rows import LabelledRows
from fasttree.cli.describing import _chosen_boosting
from fasttree.export.text.languages import Phrasebook

COLUMNS = "loans.csv --algorithm boosting --categorical branch --ignore date,client"
TRAIN = f"train {COLUMNS},loss --target risk --model m"


@pytest.mark.parametrize(
    ("flags", "parameters"),
    [
        (
            "--target risk --max-depth 9",
            {"early_stopping": True, "max_iter": 1000, "min_samples_leaf": 10, "loss": "log_loss"},
        ),
        ("--target risk --no-early-stopping", {"early_stopping": False, "max_iter": 100}),
        ("--target risk --trees 7 --learning-rate 0.5", {"max_iter": 7, "learning_rate": 0.5}),
        ("--target loss --quantile 0.9 --max-iter 5", {"loss": "quantile", "quantile": 0.9, "max_iter": 5}),
        ("--target owner --loss tweedie --power 1.2 --trees 5", {"loss": "tweedie", "power": 1.2}),
        ("--target loss --loss huber --delta 2 --trees 5", {"loss": "huber", "delta": 2}),
        ("--target risk --subsample 0.5 --splitter random --trees 5", {"subsample": 0.5, "splitter": "random"}),
        ("--target branch --multi-strategy multi-output-tree --trees 5", {"multi_strategy": "multi_output_tree"}),
        ("--target loss --offset-feature ID --trees 5", {"offset_feature": "id"}),  # though it is an identifier
        ("--target owner --loss poisson --l2-regularization 2", {"loss": "poisson", "l2_regularization": 2}),
    ],
)
def test_flags_reach_the_estimator(cli, flags, parameters):
    cli.ok(f"train {COLUMNS} {flags} --no-score --model m")
    assert {name: fasttree.load("m").get_params()[name] for name in parameters} == parameters


def test_with_no_flag_that_says_how_to_grow_it_tunes_itself(cli):
    printed = cli.ok(f"{TRAIN} --no-score --cost bad:good=3")
    model, frame = fasttree.load("m"), frame_of("loans.csv")
    twin = fasttree.AutoBoostingClassifier(**model.get_params()).fit(frame[model.feature_names_in_], frame["risk"])
    assert type(model) is fasttree.AutoBoostingClassifier
    np.testing.assert_allclose(model.predict_proba(frame), twin.predict_proba(frame))
    assert f"Chosen by the held-out loss of 200 rows: {model.chosen_['members'][0]['max_iter']} stages of" in printed
    assert "fitted on all rows" in printed
    facts = cli.json(f"train {COLUMNS} --target owner --loss poisson --holdout 0.3 --model m")
    assert facts["model"]["chosen"] == fasttree.load("m").chosen_


@pytest.mark.parametrize(("leaves", "said"), [([1], "Chosen: a constant"), ([1, 8], "200 rows: 5 stages of 8 leaves.")])
def test_a_blend_is_called_a_constant_only_if_every_member_is_one(leaves, said):
    members = [{"max_leaf_nodes": n, "max_iter": 5, "splitter": "best"} for n in leaves]
    chosen = {"members": members, "derived_features": [], "held_out_rows": 200}
    assert said in _chosen_boosting(chosen, Phrasebook())


def test_the_score_is_that_of_copies_that_stop_early(cli):
    write_loans("loans.csv", noise=0.5)
    facts = cli.json(f"{TRAIN} --trees 1000 --folds 3 --repeats 1 --report r.html")
    model, frame = fasttree.load("m"), frame_of("loans.csv")
    rows = LabelledRows.of(frame[model.feature_names_in_], frame["risk"], None, classifies=True)
    folds = rows.units.folds(3, seed=0)
    areas = model_selection.cross_val_score(
        model, frame[model.feature_names_in_], frame["risk"], cv=folds, scoring="roc_auc"
    )
    assert facts["score"]["model"]["auc"] == pytest.approx(areas.mean())
    assert (facts["model"]["rows_set_aside"], facts["model"]["stages"]) == (20, model.n_iter_)
    assert f"stopped early after {model.n_iter_} stages" in cli.ok(f"{TRAIN} --trees 1000 --no-score")
    assert "A gradient-boosted model of" in Path("r.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("flags", ["--split-by-time date --trees 1000", "--validation more.csv"])
def test_it_stops_by_the_latest_rows_or_by_a_file(cli, flags):
    write_loans("loans.csv", noise=0.5)
    write_loans("more.csv", seed=1, noise=0.5)
    cli.ok(f"{TRAIN} --no-score {flags}")
    model, held = fasttree.load("m"), frame_of("more.csv") if "more" in flags else frame_of("loans.csv")[180:]
    assert -model.validation_score_[-1] == pytest.approx(metrics.log_loss(held["risk"], model.predict_proba(held)))


def test_a_class_that_only_the_latest_rows_have(cli):
    frame = frame_of("loans.csv")
    frame.loc[199, "risk"] = "fraud"
    frame.to_csv("loans.csv", index=False)
    assert cli.json(f"{TRAIN} --split-by-time date --trees 5")["score"]["model"]["accuracy"] > 0.6
    assert "'fraud'" in cli.notes


def test_the_other_commands(cli):
    cli.ok(f"{TRAIN} --no-score --trees 4 --cost bad:good=3 --column-label income=Pay")
    assert "reached 4 stages" in cli.notes
    model, frame = fasttree.load("m"), frame_of("loans.csv")
    found = pd.read_csv(io.StringIO(cli.ok("predict m loans.csv --proba")))
    np.testing.assert_allclose(found[["probability_bad", "probability_good"]], model.predict_proba(frame))
    assert list(found["prediction"]) == list(model.predict(frame))
    assert cli.json("evaluate m loans.csv --importance")["accuracy"] == model.score(frame, frame["risk"])
    assert cli.ok("show m --tree 2") == fasttree.export_text(model.estimators_[1])
    assert "Pay <=" in cli.ok("show m --tree 2 --format rules")
    assert cli.ok("show m --format sql").strip() == fasttree.export_sql(model).strip()
    assert cli.ok("show m --format python") == fasttree.export_python(model)
    assert "This model is boosted. Choose one of its trees" in cli.error("show m")
    assert "Pay = " in cli.ok("predict m loans.csv --explain")
    assert "only adds to a score" in cli.error("show m --tree 1 --data loans.csv")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (f"{TRAIN} --pruning cv", "--pruning does not apply to --algorithm boosting"),
        (f"{TRAIN} --no-early-stopping --validation-fraction 0.2", "cannot be used with --no-early-stopping"),
        (f"{TRAIN} --learning-rate 0", "--learning-rate must be"),
        (f"{TRAIN} --scheduler local", "needs Parquet files"),
        (f"train {COLUMNS} --target loss --loss quantile", "go together"),
        ("train loans.csv --target risk --learning-rate 0.1", "does not apply to --algorithm cart"),
    ],
)
def test_a_mistake_is_one_line(cli, line, cause):
    assert cause in cli.error(line)


def test_refusals_of_boosting_name_the_flag_at_fault(cli):
    frame_of("loans.csv").replace({"bad": "poor"}).to_csv("other.csv", index=False)
    line = "train loans.csv --target risk --algorithm boosting --no-score"
    assert "--validation has a label that is not among those of DATA" in cli.error(f"{line} --validation other.csv")
    assert "--quantile is for regression" in cli.error(f"{line} --quantile 0.5 --task classification")


def test_effects_and_reasons_are_those_of_python(cli):
    cli.ok(f"{TRAIN} --trees 5 --no-score")
    model, frame = fasttree.load("m"), frame_of("loans.csv")
    X = frame[model.feature_names_in_]
    shown = cli.rows("show m --format effects --data loans.csv --positive bad")
    expected = fasttree.column_effects(model, X, positive="bad").to_pylist()
    assert [(row["condition"], float(row["effect"])) for row in shown] == [
        (row["condition"], row["effect"]) for row in expected
    ]
    cli.ok("show m --format effects --data loans.csv -o effects.png")
    assert Path("effects.png").read_bytes().startswith(b"\x89PNG")
    assert "--data" in cli.error("show m --format effects")
    told = [row["explanation"] for row in cli.rows("predict m loans.csv --explain --language zh")]
    assert told == [each.grounds for each in fasttree.explain(model, X, language="zh")]


def test_a_missing_offset_is_refused_by_its_line(cli):
    train = "--target loss --algorithm boosting --ignore date,client --offset-feature income --trees 2"
    cli.ok(f"train loans.csv {train} --model m --report r.html")
    assert "income is added to its score" in Path("r.html").read_text(encoding="utf-8")
    frame = frame_of("loans.csv")
    frame.assign(income=frame["income"].mask(frame.index == 5)).to_csv("gap.csv", index=False)
    for command in f"train gap.csv {train}", "predict m gap.csv", "evaluate m gap.csv":
        assert "line 7: column 'income' is the offset" in cli.error(command)
    assert "exclude each other" in cli.error(f"train loans.csv {train} --ignore income")


def test_ranges_are_those_of_python(cli):
    frame = frame_of("loans.csv")
    model = fasttree.AutoBoostingRegressor().fit(frame[["income"]], frame["loss"])
    model.save("ranged")
    found = pd.read_csv(io.StringIO(cli.ok("predict ranged loans.csv --interval 0.9")))
    np.testing.assert_allclose(found[["lower", "upper"]], model.predict_interval(frame, coverage=0.9))
    assert "held-out rows" in cli.error("predict ranged loans.csv --interval 0.9999")
    cli.ok(f"{TRAIN} --trees 2 --no-score")
    assert "needs a model with ranges" in cli.error("predict m loans.csv --interval 0.8")
