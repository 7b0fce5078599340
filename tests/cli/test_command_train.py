"""`fasttree train` and `fasttree rank`."""

import html
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import write_loans
from datasets import shared_path
from sklearn.metrics import mutual_info_score

import fasttree

TRAIN = "train loans.csv --target risk --categorical branch --ignore loss,date,client"


def fitted(cli, line):
    cli.ok(f"{line} --no-score --model m.ftree")
    return fasttree.load("m.ftree")


def test_titanic_needs_no_flag(cli):
    facts = cli.json(f"train {shared_path('data', 'titanic.csv')} --target Survived --model m.ftree")
    unused = {column["name"]: column["reason"] for column in facts["columns"] if column["role"] == "unused"}
    assert list(unused) == ["PassengerId", "Name", "Ticket", "Cabin"]
    assert all(f"--keep {name}" in reason for name, reason in unused.items())
    assert 3 <= facts["model"]["leaves"] <= 16
    assert next(iter(facts["model"]["importances"])) == "Sex"
    score = facts["score"]
    assert (score["splits"], score["constants"][0]["accuracy"]) == (25, pytest.approx(549 / 891, abs=1e-3))
    assert score["model"]["accuracy"] > score["one_split"]["accuracy"] == pytest.approx(701 / 891, abs=1e-3)
    assert 0.01 < score["model"]["spread"]["accuracy"]["sd"] < 0.05
    assert facts["notes"] == []


def test_the_report_says_how_each_column_was_read(cli):
    report = " ".join(cli.ok("train loans.csv --target RISK --ignore loss --repeats 1").split())
    for part in [
        "Read 200 rows from loans.csv",
        "id - left out: looks like an identifier (--keep id uses it)",
        "date dates 2024-01-01 to 2024-04-09",
        "branch categories",
        "owner true/false",
        "loss - ignored",
        "baseline: one split",
        "baseline: always",
    ]:
        assert part in report
    assert "codes such as '0" in report
    assert "--split-by-time date" in cli.notes


def test_free_text_is_left_out_unless_kept(cli):
    frame = pd.read_csv("loans.csv")
    frame["remark"] = [f"spoke with the client for {row % 70} minutes about it" for row in range(200)]
    frame.to_csv("loans.csv", index=False)
    assert "left out: looks like free text (--keep remark uses it)" in cli.ok(f"{TRAIN} --no-score")
    assert list(fitted(cli, f"{TRAIN} --keep remark,id").feature_names_in_) == [
        *("id", "income", "branch", "owner", "remark")
    ]


def test_text_with_few_rows_for_each_value_is_left_out(cli):
    pd.DataFrame({"town": [f"t{row // 2}" for row in range(300)], "x": 1, "y": [0, 1, 1] * 100}).to_csv("towns.csv")
    assert "left out: has under three rows for each value" in cli.ok("train towns.csv --target y --no-score")


def test_rows_with_no_target_are_dropped_and_counted(cli):
    frame = pd.read_csv("loans.csv")
    frame.loc[[3, 50, 51], "risk"] = None
    frame.to_csv("loans.csv", index=False)
    facts = cli.json(f"{TRAIN} --no-score")
    assert (facts["rows"], facts["dropped_rows"], facts["score"]) == (197, 3, None)
    assert "Dropped 3 rows" in cli.notes


@pytest.mark.parametrize(
    ("flags", "kind", "parameters"),
    [
        ("--algorithm cart", "DecisionTreeClassifier", {"pruning": "cv_1se", "max_leaf_nodes": 32, "random_state": 0}),
        (
            "--splitter lookahead --pruning none",
            "DecisionTreeClassifier",
            {"splitter": "lookahead", "max_leaf_nodes": 32},
        ),
        ("--teacher forest --pruning none --max-depth 2", "DecisionTreeClassifier", {"teacher": "forest"}),
        ("--merge-leaves", "DecisionTreeClassifier", {"merge_leaves": True, "pruning": "cv_1se"}),
        ("--algorithm id3", "ID3Classifier", {"pruning": "cv_1se"}),
        ("--algorithm c45", "C45Classifier", {"pruning": "error_based"}),
        ("--algorithm c45 --confidence 0.1 --no-subtree-raising", "C45Classifier", {"confidence": 0.1}),
        ("--no-subtree-raising", "DecisionTreeClassifier", {"pruning": "error_based", "subtree_raising": False}),
        ("--algorithm forest --trees 3 --jobs 1", "RandomForestClassifier", {"n_estimators": 3, "n_jobs": 1}),
        ("--algorithm extra-trees --trees 2 --max-samples 0.5", "ExtraTreesClassifier", {"max_samples": 0.5}),
        ("--criterion entropy --max-depth 2", "DecisionTreeClassifier", {"criterion": "entropy", "max_depth": 2}),
        ("--max-leaf-nodes 4 --seed 7", "DecisionTreeClassifier", {"max_leaf_nodes": 4, "random_state": 7}),
        ("--min-samples-split 9", "DecisionTreeClassifier", {"min_samples_split": 9, "max_leaf_nodes": None}),
        ("--min-samples-leaf 0.1", "DecisionTreeClassifier", {"min_samples_leaf": 0.1}),
        ("--min-impurity-decrease 0.01", "DecisionTreeClassifier", {"min_impurity_decrease": 0.01}),
        ("--max-features sqrt --max-bins 16", "DecisionTreeClassifier", {"max_features": "sqrt", "max_bins": 16}),
        ("--categorical-split exact", "DecisionTreeClassifier", {"categorical_split": "exact"}),
        ("--pruning none", "DecisionTreeClassifier", {"pruning": None, "max_leaf_nodes": None}),
        ("--pruning pre --validation-fraction 0.4", "DecisionTreeClassifier", {"validation_fraction": 0.4}),
        ("--pruning reduced-error", "DecisionTreeClassifier", {"pruning": "reduced_error"}),
        ("--pruning cv --pruning-folds 3", "DecisionTreeClassifier", {"pruning": "cv", "cv": 3}),
        ("--pruning-metric log-loss", "DecisionTreeClassifier", {"pruning_metric": "log_loss"}),
        ("--ccp-alpha 0.02", "DecisionTreeClassifier", {"ccp_alpha": 0.02, "pruning": None}),
        ("--class-weight balanced", "DecisionTreeClassifier", {"class_weight": "balanced"}),
        ("--on-unknown error", "AutoTreeClassifier", {"on_unknown": "error"}),
        ("--cost bad:good=5", "AutoTreeClassifier", {"costs": {("bad", "good"): 5}}),
        ("--algorithm cart --cost bad:good=5", "DecisionTreeClassifier", {"pruning_metric": "cost"}),
        ("--algorithm cart --split-by-time date", "DecisionTreeClassifier", {"pruning": "cv", "cv": 5}),
        ("--group client --pruning reduced-error", "DecisionTreeClassifier", {"pruning": "reduced_error"}),
    ],
)
def test_flags_reach_the_estimator(cli, flags, kind, parameters):
    model = fitted(cli, f"{TRAIN} {flags}")
    assert type(model).__name__ == kind
    assert {name: model.get_params()[name] for name in parameters} == parameters


@pytest.mark.parametrize(
    ("flags", "kind"),
    [
        ("--target loss", "AutoTreeRegressor"),
        ("--target loss --algorithm forest --trees 2", "RandomForestRegressor"),
        ("--target owner", "AutoTreeClassifier"),
        ("--target owner --task regression", "AutoTreeRegressor"),
        ("--target branch", "AutoTreeClassifier"),
        ("--target income --criterion absolute-error", "DecisionTreeRegressor"),
        ("--target income --task classification", "AutoTreeClassifier"),
    ],
)
def test_the_task(cli, flags, kind):
    assert type(fitted(cli, f"train loans.csv {flags}")).__name__ == kind


def test_weights_give_the_tree_that_python_gives(cli):
    write_loans("loans.csv", noise=0.5)
    model = fitted(cli, "train loans.csv --target risk --ignore date,client,loss --weight income --pruning none")
    frame = pd.read_csv("loans.csv")
    X = frame[["branch", "owner"]]
    expected = fasttree.DecisionTreeClassifier().fit(X, frame["risk"], frame["income"])
    np.testing.assert_allclose(model.predict_proba(X), expected.predict_proba(X))


def test_a_spreadsheet_export_gives_the_same_model(cli):
    frame = pd.read_csv("loans.csv", parse_dates=["date"]).replace({"client": {"c1": "客户"}})
    frame.to_csv("loans.csv", index=False)
    text = frame.to_csv(index=False, sep=";", decimal=",", date_format="%d.%m.%Y", lineterminator="\r\n")
    Path("export.csv").write_bytes(f"贷款\r\n\r\n{text}".encode("gb18030"))
    trees = [fitted(cli, f"train {name} --target loss --pruning none") for name in ("loans.csv", "export.csv")]
    assert fasttree.export_python(trees[0]) == fasttree.export_python(trees[1])
    assert "(separated by semicolons, GB18030)" in cli.ok("train export.csv --target loss --no-score")


def test_the_reading_flags(cli):
    rows = "".join(f"0{k}/02/2024:1.00{k}:{'-' if k == 1 else 'NA'}:{'はい' * (k % 2)}x\n" for k in range(1, 5))
    Path("odd.txt").write_bytes(f"a:b:c:d\nday:n:land:y\n{rows}".encode("shift_jis"))
    flags = "--separator : --decimal , --date-order mdy --encoding shift_jis --header-line 2"
    columns = cli.json(f"train odd.txt --target y --no-score {flags} --missing=- --not-missing NA")["columns"]
    assert [(column["contents"], column["missing"]) for column in columns] == [
        *(("2024-01-02 to 2024-04-02", 0), ("1001 to 1004", 0), ("NA", 1), ("x (2), はいx (2)", 0))
    ]


def test_a_workbook(cli):
    pytest.importorskip("python_calamine")
    pd.read_csv("loans.csv").to_excel("loans.xlsx", sheet_name="Q1", index=False)
    assert "Read 200 rows from loans.xlsx (sheet 'Q1')" in cli.ok(
        "train loans.xlsx --sheet Q1 --target risk --no-score"
    )


def test_labels(cli):
    labels = "--column-label income=Pay --level-label branch:007=Docks --class-label bad=refuse"
    report = cli.ok(f"{TRAIN} --no-score {labels}")
    assert all(word in report for word in ("Pay <=", "branch is Docks", " refuse\n"))
    assert "class: bad" in cli.ok(f"{TRAIN} --no-score --style standard")


@pytest.mark.parametrize(
    ("flags", "method", "n_splits"),
    [
        ("--folds 3 --repeats 2", "3-fold cross-validation, repeated 2 times", 6),
        ("--holdout 0.3", "a random hold-out of 60 rows", 1),
        ("--split-by-time date", "the latest 40 rows (date from 2024-03-21 on)", 1),
        ("--group client --repeats 1", "5-fold cross-validation, keeping each client together", 5),
    ],
)
def test_ways_to_hold_rows_out(cli, flags, method, n_splits):
    score = cli.json(f"{TRAIN} {flags}")["score"]
    assert (score["method"], score["splits"]) == (method, n_splits)
    assert score["model"]["accuracy"] > 0.95


def test_a_test_file_scores_the_saved_model(cli):
    write_loans("later.csv", 80, seed=1, noise=0.5)
    score = cli.json(f"{TRAIN} --test later.csv --model m.ftree")["score"]
    later = pd.read_csv("later.csv", dtype={"branch": str})
    assert 1 > score["model"]["accuracy"] == fasttree.load("m.ftree").score(later, later["risk"])


def test_groups_take_away_what_was_learnt_by_heart(cli):
    generator = np.random.default_rng(0)
    people = pd.DataFrame({"who": range(60), "height": generator.random(60), "y": generator.integers(0, 2, 60)})
    pd.concat([people] * 8).to_csv("visits.csv", index=False)
    line = "train visits.csv --target y --ignore who --pruning none --repeats 1"
    assert cli.json(line)["score"]["model"]["accuracy"] > 0.95
    assert cli.json(f"{line} --group who")["score"]["model"]["accuracy"] < 0.7


def test_the_same_seed_gives_the_same_report_on_any_number_of_threads(cli):
    write_loans("loans.csv", noise=0.5)
    line = f"{TRAIN} --algorithm forest --trees 5 --holdout 0.3"
    assert cli.ok(f"{line} --jobs 1") == cli.ok(f"{line} --jobs 3") != cli.ok(f"{line} --seed 1")


def test_a_leak_is_named(cli):
    frame = pd.read_csv("loans.csv")
    frame["letter"] = frame["risk"].map({"bad": "reminder"})
    frame.to_csv("loans.csv", index=False)
    (note,) = cli.json(f"{TRAIN} --no-score")["notes"]
    assert "Possible leak: column 'letter'" in note
    assert cli.json(f"{TRAIN} --no-score --ignore letter")["notes"] == []


def test_notes_of_the_estimators_name_flags(cli):
    cli.ok("train loans.csv --target owner --ignore date --no-score --algorithm cart")
    assert "--pruning cv-1se left only the root" in cli.notes


@pytest.mark.parametrize("rows", ["1,a\n2,b\n", "1,a\n2,a\n3,b\n", "1,0.5\n2,0.7\n3,0.1\n", "1,a\n" * 60 + "2,b\n"])
@pytest.mark.parametrize("algorithm", ["cart", "forest --trees 2"])
def test_tiny_tables_and_rare_classes(cli, rows, algorithm):
    Path("tiny.csv").write_text(f"x,y\n{rows}")
    facts = json.loads(cli.ok(f"train tiny.csv --target y --repeats 1 --algorithm {algorithm} --json"))
    assert facts["rows"] == rows.count("\n")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("trian loans.csv", "Did you mean 'train'"),
        ("train loans.csv", "required: --target"),
        ("train loans.csv --targt risk", "Did you mean '--target'"),
        ("train loan.csv --target risk", "Did you mean 'loans.csv'"),
        ("train loans.csv --target rsk", "Did you mean 'risk'"),
        ("train loans.csv --target risk --task regression", "needs a target of numbers"),
        ("train loans.csv --target loss --algorithm c45", "--task classification"),
        ("train loans.csv --target loss --class-weight balanced", "--class-weight does not apply"),
        (f"{TRAIN} --ignore incme", "Did you mean 'income'"),
        (f"{TRAIN} --ignore risk", "two parts"),
        (f"{TRAIN} --ignore income,branch,owner", "no column to predict 'risk' from"),
        (f"{TRAIN} --max-depth 0", "--max-depth: must be a whole number of at least 1"),
        (f"{TRAIN} --jobs 0", "--jobs"),
        (f"{TRAIN} --trees 5", "--trees does not apply to --algorithm cart"),
        (f"{TRAIN} --algorithm forest --pruning cv", "--pruning does not apply"),
        (f"{TRAIN} --pruning cv --confidence 0.1", "--confidence does not apply to --pruning cv"),
        (f"{TRAIN} --pruning-metric cost", "needs --cost"),
        (f"{TRAIN} --cost bad=5", "expected ACTUAL:PREDICTED=COST"),
        (f"{TRAIN} --cost bad:fine=5", "The classes are: bad, good"),
        (f"{TRAIN} --class-label fine=ok", "The classes are: bad, good"),
        (f"{TRAIN} --weight client", "--weight needs a column of numbers"),
        (f"{TRAIN} --split-by-time client", "needs dates or numbers"),
        (f"{TRAIN} --holdout 0.2 --folds 3", "--folds cannot be used with --holdout"),
        (f"{TRAIN} --group client --folds 21", "more than the 20 groups"),
        (f"{TRAIN} --test absent.csv --model m.ftree", "no file absent.csv"),
        (f"{TRAIN} --model loans.csv", "would overwrite an input"),
        (f"{TRAIN} --model absent/m.ftree", "there is no folder absent"),
        (f"{TRAIN} --scheduler local", "needs Parquet files"),
        ("rank loans.csv --target loss", "rank needs a target of classes"),
    ],
)
def test_a_mistake_is_one_line_and_writes_nothing(cli, line, cause):
    before = Path("loans.csv").read_bytes()
    assert cause in cli.error(line)
    assert [path.read_bytes() for path in Path().iterdir()] == [before]


@pytest.mark.parametrize(
    ("content", "flags", "cause"),
    [
        ("x,y\n", "", "no rows"),
        ("x,y\n1,\n2,\n", "", "the target, is empty in every row"),
        ("x,y\n1,a\n2,a\n", "", "nothing to learn"),
        ("x,y\n1,a\ninf,b\n", "", "line 3: column 'x' holds infinity"),
        ("x,w,y\n1,1,a\n2,-1,b\n", "--weight w", "line 3: the weight (w) is missing or negative"),
        ("x,y\n01/02/2024,a\n", "", "--date-order dmy"),
        ("x y\n1 a\n", "", "--separator"),
    ],
)
def test_a_table_that_cannot_be_learnt_from(cli, content, flags, cause):
    Path("bad.csv").write_text(content)
    assert cause in cli.error(f"train bad.csv --target y {flags}")


def test_rank_agrees_with_mutual_information(cli):
    frame = pd.read_csv("loans.csv")
    ranked = cli.json("rank loans.csv --target risk --categorical branch --ignore loss")["columns"]
    gains = [column["gain"] for column in ranked]
    by_name = {column["column"]: column for column in ranked}
    assert gains == sorted(gains, reverse=True)
    assert 25 <= by_name["income"]["threshold"] < 35
    assert by_name["date"]["threshold"].startswith("2024-")
    for name, branches in {"income": frame["income"] < 30, "branch": frame["branch"]}.items():
        assert by_name[name]["gain"] == pytest.approx(mutual_info_score(branches, frame["risk"]) / np.log(2))
    assert "'id' is left out" in cli.notes


def test_rank_gives_the_textbooks_figures(cli):
    report = " ".join(cli.ok(f"rank {shared_path('data', 'watermelon3.csv')} --target 好瓜").split())
    assert "纹理 0.3806 0.2631 3 levels 0.2771 3 levels 含糖率 0.3493" in report
    assert "<= 0.3815" in report


@pytest.mark.parametrize("method", ["pre", "reduced-error"])
def test_rows_set_aside_for_pruning_are_counted(cli, method):
    assert "fitted on all but 50 rows set aside" in cli.ok(f"{TRAIN} --no-score --pruning {method}")


def test_classes_of_a_test_file_that_training_never_saw_are_named(cli):
    frame = pd.read_csv("loans.csv", dtype=str)
    frame.assign(risk=frame["risk"] + ".").to_csv("later.csv", index=False)
    assert cli.json(f"{TRAIN} --test later.csv --report r.html")["score"]["model"]["accuracy"] == 0
    assert "training did not see: 'bad.', 'good.'" in cli.notes


def test_the_sizes_of_the_scored_trees_are_said(cli):
    generator = np.random.default_rng(2)
    frame = pd.DataFrame(generator.random((400, 2)), columns=["a", "b"])
    frame["y"] = generator.random(400) < np.where((frame["a"] > 0.6) & (frame["b"] > 0.6), 0.35, 0.02)
    frame.to_csv("rare.csv", index=False)
    sizes = cli.json(line := "train rare.csv --target y --algorithm cart")["score"]["leaves"]
    assert sizes["min"] == 1 < sizes["max"]
    assert f"those that were scored have 1 to {sizes['max']}" in cli.notes
    assert f"The 25 trees that were scored have 1 to {sizes['max']} leaves" in cli.ok(line)


def test_scored_trees_of_one_size_are_not_given_a_range(cli):
    pd.DataFrame({"a": [0, 1] * 10, "y": ["no", "yes"] * 10}).to_csv("few.csv", index=False)
    cli.ok("train few.csv --target y --min-samples-leaf 10 --pruning none")
    assert "This tree has 2 leaves, and each that was scored has 1." in cli.notes


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--splitter lookahead --max-depth 9", "--splitter lookahead needs --max-leaf-nodes of up to 256, or --max-d"),
        ("--splitter lookahead --max-features 1", "cannot be used with --max-features. Use --splitter best."),
        ("--algorithm boosting --trees 5001", "--trees 5001 with 200 classes asks for over 1,000,000 trees"),
    ],
)
def test_a_limit_is_told_in_flags(cli, flags, message):
    pd.DataFrame({"a": range(800), "b": 0.5, "y": [f"c{k // 4}" for k in range(800)]}).to_csv("many.csv", index=False)
    assert message in cli.error(f"train many.csv --target y --keep a --no-score {flags}")


def test_the_default_size_of_a_lookahead_tree_is_within_its_limit(cli):
    pd.DataFrame({"a": np.arange(520) // 4, "y": [f"c{k // 4}" for k in range(520)]}).to_csv("many.csv", index=False)
    assert fitted(cli, "train many.csv --target y --splitter lookahead --pruning none").max_leaf_nodes == 256


@pytest.mark.filterwarnings("ignore:This tree has")
def test_the_command_prints_what_python_evaluates(cli):
    write_loans("loans.csv", noise=0.5)
    line = f"{TRAIN} --algorithm cart --folds 3 --repeats 2 --positive good --model m --report r.html"
    table = fasttree.read_table("loans.csv", categorical="branch")
    score, X = cli.json(line)["score"], table.select(["income", "branch", "owner"])
    evaluation = fasttree.evaluate(fasttree.load("m"), X, table["risk"], cv=3, repeats=2, positive="good")
    assert score == evaluation.to_dict() | {"target": "risk"}
    assert str(evaluation).partition("\nWarnings")[0] in cli.ok(line)


def test_a_validation_file_prunes_as_x_val_does(cli):
    write_loans("loans.csv", noise=0.5)
    write_loans("more.csv", seed=1, noise=0.5)
    assert "fitted on all rows" in cli.ok(f"{TRAIN} --validation more.csv --folds 2 --repeats 1 --model m")
    rows, more = (pd.read_csv(name, dtype={"branch": str}) for name in ("loans.csv", "more.csv"))
    expected = fasttree.DecisionTreeClassifier(max_leaf_nodes=32, pruning="reduced_error")
    expected.fit(rows[["income", "branch", "owner"]], rows["risk"], X_val=more, y_val=more["risk"])
    assert fasttree.export_text(fasttree.load("m")) == fasttree.export_text(expected)
    assert "--validation does not apply to --pruning cv" in cli.error(f"{TRAIN} --validation more.csv --pruning cv")
    assert "rows of its own" in cli.error(f"{TRAIN} --validation loans.csv")
    more.drop(columns="owner").to_csv("more.csv", index=False)
    assert "no column 'owner'" in cli.error(f"{TRAIN} --validation more.csv")


def test_the_report_names_the_file_and_what_was_left_out(cli):
    frame = pd.read_csv("loans.csv", dtype=str)
    frame.assign(letter=frame["risk"].str.upper()).to_csv("loans.csv", index=False)
    assert "Saved the report to r.html" in cli.ok(f"{TRAIN} --no-score --report r.html --model m")
    page = html.unescape(Path("r.html").read_text(encoding="utf-8"))
    for part in (
        "200 rows of loans.csv, to predict risk",
        "'id' was left out",
        "'letter': possible leak",
        "not been scored",
    ):
        assert part in page
    cli.ok("evaluate m loans.csv --report r.html --title Loans")
    assert "<h1>Loans</h1>" in Path("r.html").read_text(encoding="utf-8")
    assert "ends in .html" in cli.error(f"{TRAIN} --report r.pdf")


def test_chinese(cli):
    report = cli.ok(f"{TRAIN} --folds 2 --repeats 1 --language zh")
    assert all(part in report for part in ("自动选择", "交叉验证", "混淆矩阵", "提升度", "疑似标识符"))
    assert "列 信息增益 增益率" in " ".join(cli.ok("rank loans.csv --target risk --language zh").split())


def test_a_quantity_taken_for_classes_is_told_before_the_fit(cli, monkeypatch):
    def stop(*_, **__):
        raise KeyboardInterrupt

    Path("prices.csv").write_text("x,price\n" + "".join(f"{k % 7},{k % 120}.5\n" for k in range(300)))
    line = "train prices.csv --target price --criterion gini --max-depth 1 --pruning none --no-score"
    told = "y has 120 classes in 300 rows. If it is a quantity, give --task regression."
    assert (cli.json(line)["notes"], cli.notes) == ([told], f"fasttree: note: {told}\n")
    monkeypatch.setattr("fasttree.cli.train.fit_copy", stop)
    assert (cli._run(line), cli.notes) == ((130, ""), f"fasttree: note: {told}\n")
