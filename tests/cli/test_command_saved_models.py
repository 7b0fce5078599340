"""`fasttree predict`, `evaluate` and `show`."""

import io
import sqlite3
from contextlib import closing
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from commands import frame_of, risk_of, rows_in, write_loans
from scipy.stats import binomtest
from sklearn import metrics

import fasttree

NEW = "OWNER;Branch;extra;income\ntrue;007;a;80\nFALSE;010;b;80\nfalse;300;c;12,5\n"
UNKNOWN = "income,branch,owner\n80,010,true\n80,999,true\n,010,true\n80,010,\n"


def predictions(rows):
    return [row["prediction"] for row in rows]


def test_columns_are_found_by_name_and_read_as_in_training(saved):
    Path("new.csv").write_text(NEW)
    assert saved.ok("predict loans.ftree new.csv --keep branch,extra") == (
        "Branch,extra,prediction\n007,a,bad\n010,b,good\n300,c,bad\n"
    )
    assert saved.notes == ""


def test_probabilities_and_explanations(saved):
    write_loans("loans.csv", noise=0.4)
    saved.ok("train loans.csv --target risk --categorical branch --max-depth 3 --no-score --model m.ftree")
    found = pd.read_csv(io.StringIO(saved.ok("predict m.ftree loans.csv --proba --explain --jobs 1")))
    model, X = fasttree.load("m.ftree"), pd.read_csv("loans.csv", dtype={"branch": str}, parse_dates=["date"])
    np.testing.assert_allclose(found[["probability_bad", "probability_good"]], model.predict_proba(X))
    assert list(found["rule_id"]) == list(model.apply(X))
    assert found["explanation"].str.contains("income|branch").all()


@pytest.mark.parametrize("name", ["out.csv", "out.tsv", "out.csv.gz", "out.parquet"])
def test_many_batches_keep_their_order(saved, name):
    frame = frame_of("loans.csv").sample(30_000, replace=True, random_state=0)
    frame.assign(id=range(len(frame)), padding="x" * 50).to_csv("many.csv", index=False)
    assert Path("many.csv").stat().st_size > 2 * 2**20
    assert saved.ok(f"predict loans.ftree many.csv --keep id -o {name}") == ""
    found = pd.read_parquet(name) if "parquet" in name else pd.read_csv(name, sep="\t" if "tsv" in name else ",")
    assert list(found["id"].astype(int)) == list(range(len(frame)))
    assert list(found["prediction"]) == list(map(risk_of, frame["income"], frame["branch"]))


def test_a_late_fault_leaves_the_old_output(saved):
    Path("many.csv").write_text("income,branch,owner,pad\n" + f"80,010,true,{'x' * 99}\n" * 30_000 + "oops,010,true,\n")
    Path("out.csv").write_text("old")
    before = set(Path().iterdir())
    assert "line 30,002: column 'income' holds 'oops'" in saved.error("predict loans.ftree many.csv -o out.csv")
    assert (Path("out.csv").read_text(), set(Path().iterdir())) == ("old", before)


def test_parquet_input(saved):
    pq.write_table(pa.table({"income": ["80", "12"], "branch": ["010", "010"], "owner": [True, None]}), "new.parquet")
    assert predictions(saved.rows("predict loans.ftree new.parquet")) == ["good", "bad"]


def test_a_row_of_empty_cells_keeps_its_place(saved):
    Path("new.csv").write_text("income,branch,owner\n80,010,true\n,,\n12,010,true\n")
    assert predictions(saved.rows("predict loans.ftree new.csv --on-unknown null")) == ["good", "", "bad"]


def test_no_rows_give_a_header(saved):
    Path("new.csv").write_text("income,branch,owner\n")
    assert saved.ok("predict loans.ftree new.csv --proba --explain").split() == [
        "prediction,probability_bad,probability_good,rule_id,explanation"
    ]


def test_unknown_values_on_a_rows_path(saved):
    Path("new.csv").write_text(UNKNOWN)
    assert all(predictions(saved.rows("predict loans.ftree new.csv")))
    assert "'branch' has unseen levels in 1 row: '999'" in saved.notes
    assert "'income' had no gaps in training" in saved.notes
    assert predictions(saved.rows("predict loans.ftree new.csv --on-unknown null")) == ["good", "", "", "good"]
    assert "Left 2 rows of 4 without a prediction" in saved.notes
    assert "line 3: column 'branch' holds '999'" in saved.error("predict loans.ftree new.csv --on-unknown error")


def test_a_model_remembers_its_policy_and_its_words_for_gaps(cli):
    cli.ok(
        "train loans.csv --target risk --ignore loss,date,client --on-unknown error --missing gone --folds 2 --model m"
    )
    Path("new.csv").write_text("income,branch,owner,risk\ngone,010,true,good\n")
    assert "column 'income' is empty" in cli.error("predict m new.csv")
    assert "column 'income' is empty" in cli.error("evaluate m new.csv")
    assert cli.json("evaluate m new.csv --on-unknown route")["rows"] == 1


def test_text_cannot_become_a_formula(cli):
    formulas = ["=1+1", "+A1", "-A1", "@SUM(A1)", " =1", "\t=1", "-1+1"]
    harmless = ["+", "-", "-5", "+1.5e3", "a=b", 'a,"b"', "a;=1", "two\nlines"]
    cells = formulas + harmless
    pd.DataFrame({"=note": cells, "x": [0, 1] * 7 + [0], "y": ["=A1", "-"] * 7 + ["=A1"]}).to_csv(
        "odd.csv", index=False
    )
    cli.ok("train odd.csv --target y --ignore =note --no-score --model m")
    text = cli.ok("predict m odd.csv --keep =note")
    assert [row["'=note"] for row in rows_in(text)] == [f"'{cell}" for cell in formulas] + harmless
    assert set(predictions(rows_in(text))) == {"'=A1", "-"}
    assert '"a;=1"' in text
    cli.ok("predict m odd.csv --keep =note -o out.parquet")
    assert pq.read_table("out.parquet")["=note"].to_pylist() == cells


def test_a_model_saved_from_python_without_names(cli):
    fasttree.DecisionTreeRegressor().fit([[0, 5], [1, 5]], [-1.5, 2.0]).save("m")
    Path("new.csv").write_text("a,b,y\n1,5,2\n0,5,0.5\n")
    assert predictions(cli.rows("predict m new.csv --keep y")) == ["2", "-1.5"]
    assert "matched by position" in cli.error("predict m new.csv")
    assert "Give --target" in cli.error("evaluate m new.csv")
    assert cli.json("evaluate m new.csv --target y")["mae"] == 1


@pytest.mark.parametrize("weighted", [False, True])
def test_class_figures_agree_with_scikit_learn(saved, weighted):
    write_loans("later.csv", 150, seed=1, noise=0.4)
    facts, frame = saved.json("evaluate loans.ftree later.csv" + " --weight income" * weighted), frame_of("later.csv")
    pair = frame["risk"], pd.Series(map(risk_of, frame["income"], frame["branch"]))
    weights = {"sample_weight": frame["income"] if weighted else None}
    assert facts["accuracy"] == pytest.approx(metrics.accuracy_score(*pair, **weights))
    rates = [float(row["probability_good"]) for row in saved.rows("predict loans.ftree later.csv --proba")]
    assert facts["auc"] == pytest.approx(metrics.roc_auc_score(pair[0], rates, **weights))
    assert facts["confusion_matrix"] == metrics.confusion_matrix(*pair, **weights).tolist()
    for name, measure in {"precision": metrics.precision_score, "recall": metrics.recall_score}.items():
        assert [each[name] for each in facts["per_class"]] == pytest.approx(measure(*pair, average=None, **weights))
    if not weighted:
        interval = binomtest(int((pair[0] == pair[1]).sum()), 150).proportion_ci(method="wilson")
        assert facts["accuracy_interval"] == pytest.approx(list(interval), abs=1e-4)
        report = saved.ok("evaluate loans.ftree later.csv")
        assert f"{interval.low:.1%} to {interval.high:.1%}" in report
        assert "bad {} {} good {} {}".format(*np.ravel(facts["confusion_matrix"])) in " ".join(report.split())


def test_regression_figures_agree_with_scikit_learn(cli):
    assert "RMSE" in cli.ok("train loans.csv --target loss --ignore date --repeats 1 --model m")
    write_loans("later.csv", seed=1)
    facts, frame = cli.json("evaluate m later.csv"), frame_of("later.csv")
    pair = frame["loss"], fasttree.load("m").predict(frame)
    expected = [metrics.root_mean_squared_error(*pair), metrics.mean_absolute_error(*pair), metrics.r2_score(*pair)]
    assert [facts["rmse"], facts["mae"], facts["r2"]] == pytest.approx(expected)
    assert facts["constants"][0]["rmse"] == pytest.approx(
        np.sqrt(np.mean((frame["loss"] - frame_of("loans.csv")["loss"].mean()) ** 2))
    )
    assert "--proba is for a model of classes" in cli.error("predict m later.csv --proba")
    assert "--sql-output proba needs a classifier" in cli.error("show m --format sql --sql-output proba")


def test_a_label_for_a_level_that_the_model_does_not_hold_is_accepted(cli):
    cli.ok("train loans.csv --target risk --algorithm cart --max-depth 1 --no-score --model m")
    assert cli.ok("show m --level-label client:c1=Ann") == cli.ok("show m")


def test_cost_beside_the_best_constant(cli):
    write_loans("loans.csv", noise=0.5)
    cli.ok("train loans.csv --target risk --cost bad:good=4 --cost good:bad=2 --no-score --model m")
    facts, actual = cli.json("evaluate m loans.csv"), frame_of("loans.csv")["risk"]
    predicted = np.array(predictions(cli.rows("predict m loans.csv")))
    assert facts["cost"] == pytest.approx(np.where(actual == predicted, 0, np.where(actual == "bad", 4, 2)).mean())
    assert (facts["constants"][0]["answer"], facts["constants"][0]["cost"]) == ("bad", 2 * (actual == "good").mean())


def test_a_class_that_training_did_not_see_counts_as_wrong(saved):
    Path("new.csv").write_text("income,branch,owner,risk\n80,010,true,good\n80,010,true,fraud\n80,010,true,\n")
    facts = saved.json("evaluate loans.ftree new.csv")
    assert (facts["rows"], facts["accuracy"], facts["classes"]) == (2, 0.5, ["bad", "good", "fraud"])
    assert "fraud" in saved.notes


def test_importance_covers_text_columns(saved):
    line = "evaluate loans.ftree loans.csv --importance"
    harm = {each["column"]: each["accuracy"] for each in saved.json(line)["importance"]}
    assert (list(harm), harm["owner"]) == (["income", "branch", "owner"], 0)
    assert harm["branch"] > 0.15
    assert saved.ok(line) != saved.ok(f"{line} --seed 1")


def test_text_rules_and_their_held_out_figures(saved):
    model = fasttree.load("loans.ftree")
    assert saved.ok("show loans.ftree").strip() == fasttree.export_text(model).strip()
    assert saved.ok("show loans.ftree --format rules").strip() == str(fasttree.export_rules(model)).strip()
    assert "007" not in saved.ok("show loans.ftree --max-depth 1")
    Path("new.csv").write_text("income,branch,owner,truth\n80,010,true,good\n80,010,true,good\n80,020,true,bad\n")
    assert "then good (new.csv: 2 of 3" in saved.ok("show loans.ftree --data new.csv --target truth")


@pytest.mark.parametrize("extension", ["txt", "rules", "dot", "html", "svg"])
def test_formats_for_readers_take_labels(saved, extension):
    saved.ok(f"show loans.ftree -o tree.{extension} --style plain --column-label income=Wages")
    assert "Wages" in Path(f"tree.{extension}").read_text(encoding="utf-8")


def test_pictures_and_the_page(saved):
    saved.ok("show loans.ftree -o tree.png")
    assert Path("tree.png").read_bytes().startswith(b"\x89PNG")
    assert ElementTree.fromstring(saved.ok("show loans.ftree --format svg")).tag.endswith("svg")
    assert "<title>A &amp; B</title>" in saved.ok("show loans.ftree --format html --title 'A & B' --data loans.csv")


def test_python_code(saved):
    code, names, frame = saved.ok("show loans.ftree --format python --on-unknown error"), {}, frame_of("loans.csv")
    exec(code, names)
    assert [names["predict"](row) for row in frame.to_dict("records")] == list(frame["risk"])
    with pytest.raises(ValueError, match="branch"):
        names["predict"]({"income": 80, "branch": "999", "owner": True})


def test_sql(saved):
    Path("new.csv").write_text(UNKNOWN)
    expected = saved.rows("predict loans.ftree new.csv --proba --explain --on-unknown null")
    outputs = {"class": "prediction", "rule-id": "rule_id", "proba --of-class bad": "probability_bad"}
    with closing(sqlite3.connect(":memory:")) as database:
        frame_of("new.csv").to_sql("loans", database)
        for output, column in outputs.items():
            sql = saved.ok(f"show loans.ftree --format sql --dialect sqlite --on-unknown null --sql-output {output}")
            found = [value for (value,) in database.execute(f"SELECT {sql} FROM loans")]
            assert ["" if v is None else str(v).removesuffix(".0") for v in found] == [row[column] for row in expected]


def test_onnx(saved):
    runtime, frame = pytest.importorskip("onnxruntime"), frame_of("loans.csv")
    saved.ok("show loans.ftree --format onnx -o model.bin")
    session = runtime.InferenceSession("model.bin")
    kinds = {"tensor(string)": object, "tensor(double)": np.float64, "tensor(float)": np.float32}
    inputs = {
        each.name: frame[each.name].to_numpy(kinds[each.type]).reshape(-1, *each.shape[1:])
        for each in session.get_inputs()
    }
    assert list(np.ravel(session.run(None, inputs)[0])) == list(frame["risk"])


def test_a_forest(cli):
    report = cli.ok("train loans.csv --target risk --ignore date --algorithm forest --trees 3 --no-score --model m")
    forest = fasttree.load("m")
    assert f"{forest.feature_importances_.max():.1%}" in report
    assert predictions(cli.rows("predict m loans.csv")) == list(forest.predict(pd.read_csv("loans.csv")))
    assert cli.ok("show m --tree 2").strip() == fasttree.export_text(forest.estimators_[1], max_depth=None).strip()
    assert "--tree N, from 1 to 3" in cli.error("show m")
    assert "raises the chance of good" in cli.ok("predict m loans.csv --explain")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("predict loans.csv loans.ftree", "not a fasttree model file"),
        ("predict absent.ftree loans.csv", "absent.ftree"),
        ("predict loans.ftree short.csv", "no column 'income', which the model needs. Did you mean 'incom'"),
        ("predict loans.ftree loans.csv --keep clent", "Did you mean 'client'"),
        ("predict loans.ftree loans.csv -o loans.csv", "would overwrite an input"),
        ("predict loans.ftree loans.csv -o out.xls", "the output can be .csv"),
        ("evaluate loans.ftree short.csv", "no column 'risk', the target"),
        ("show loans.ftree -o tree.jpg", "Give --format"),
        ("show loans.ftree --format sql --max-depth 2", "--max-depth is for --format"),
        ("show loans.ftree --format sql --dialect cobol", "'sqlite'"),
        ("show loans.ftree --format sql --sql-output proba --of-class fine", "The classes are: bad, good"),
        ("show loans.ftree --format python --on-unknown null", "takes --on-unknown route or error"),
        ("show loans.ftree --target risk", "--target needs --data"),
        ("show loans.ftree --tree 1", "--tree is for a forest"),
    ],
)
def test_a_mistake_is_one_line(saved, line, cause):
    Path("short.csv").write_text("incom,branch,owner\n1,007,true\n")
    assert cause in saved.error(line)


@pytest.mark.parametrize("origin", [5, {"target": "risk"}, {"target": "risk", "missing": [1], "not_missing": []}])
def test_a_damaged_note_of_origin_is_named(saved, origin):
    model = fasttree.load("loans.ftree")
    model.fitted_model().attributes["trained_from"] = origin
    model.save("loans.ftree")
    assert "damaged: 'trained_from'" in saved.error("predict loans.ftree loans.csv")


def test_a_column_that_no_split_reads_may_be_absent(saved):
    Path("new.csv").write_text("income,branch,risk\n80,007,bad\n80,010,good\n")
    assert predictions(saved.rows("predict loans.ftree new.csv --explain --on-unknown error")) == ["bad", "good"]
    assert saved.json("evaluate loans.ftree new.csv --importance")["accuracy"] == 1
    assert "new.csv: 1 of 1" in saved.ok("show loans.ftree --data new.csv")
    fasttree.DecisionTreeRegressor().fit({"x": [1, 1]}, [1, 2]).save("root")
    assert predictions(saved.rows("predict root new.csv")) == ["1.5", "1.5"]


@pytest.mark.parametrize("first", [pa.array(["a"]).dictionary_encode().cast(pa.dictionary("int8", "string")), [None]])
def test_a_kept_column_whose_type_differs_between_parts(saved, first):
    Path("parts").mkdir()
    second = pa.array([f"v{k}" for k in range(300)]).dictionary_encode().cast(pa.dictionary("int16", "string"))
    for number, kept in enumerate([pa.array(first), second]):
        rows = {"income": [80] * len(kept), "branch": ["010"] * len(kept), "c": kept}
        pq.write_table(pa.table(rows), f"parts/{number}.parquet")
    saved.ok("predict loans.ftree parts --keep c -o out.parquet")
    assert pq.read_table("out.parquet")["c"].to_pylist() == pa.array(first).to_pylist() + second.to_pylist()


def test_characters_that_no_font_has_get_one_note(saved):
    saved.ok("show loans.ftree -o tree.png --column-label income=\U000f1234\U000f1235")
    assert (saved.notes.count("\n"), "No font" in saved.notes) == (1, True)


def test_labels_given_to_train_are_saved(cli):
    labels = "--column-label income=Pay --level-label branch:007=Docks --class-label bad=refuse"
    cli.ok(f"train loans.csv --target risk --categorical branch --ignore loss,date --no-score --model m {labels}")
    for text in (cli.ok("show m"), fasttree.export_text(fasttree.load("m"))):
        assert all(word in text for word in ("Pay <=", "branch = Docks", "class: refuse"))
    assert all(word in cli.ok("show m --column-label income=Wage") for word in ("Wage <=", "Docks"))
    rows = cli.rows("predict m loans.csv --explain --language zh")
    assert set(predictions(rows)) == {"bad", "good"}
    assert any("Pay > " in row["explanation"] and " 且 " in row["explanation"] for row in rows)


def test_a_workbook_of_predictions_holds_text_as_text(cli):
    openpyxl = pytest.importorskip("openpyxl")
    cells = ["=1+1", "{=A1}", "http://example.org", "007", "客户é", "-A1"]
    pd.DataFrame({"=note": cells, "x": [0, 1] * 3, "y": ["=A1", "好"] * 3}).to_csv("odd.csv", index=False)
    cli.ok("train odd.csv --target y --ignore =note --no-score --model m")
    cli.ok("predict m odd.csv --keep =note --proba -o out.xlsx")
    sheet = openpyxl.load_workbook("out.xlsx").active
    assert [cell.value for cell in sheet["A"]] == ["=note", *cells]
    assert [cell.value for cell in sheet[2]] == ["=1+1", "=A1", 0.875, 0.125]
    assert {(cell.data_type, cell.hyperlink) for cell in sheet["A"] + sheet["B"]} == {("s", None)}


def test_csv_has_a_byte_order_mark_only_if_excel_needs_one(saved):
    rows = "income,branch,pad\n" + f"80,010,{'x' * 99}\n" * 30_000
    for last, start in {"e": b"pad,", "é": b"\xef\xbb\xbfpad,"}.items():
        Path("new.csv").write_text(f"{rows}12,010,{last}\n", encoding="utf-8")
        saved.ok("predict loans.ftree new.csv --keep pad -o out.csv")
        assert Path("out.csv").read_bytes().startswith(start)
        assert Path("out.csv").read_text(encoding="utf-8-sig") == saved.ok("predict loans.ftree new.csv --keep pad")


@pytest.mark.parametrize("name", ["rules.csv", "rules.xlsx", "rules.csv --format rules"])
def test_rules_as_a_table(saved, name):
    saved.ok(f"show loans.ftree --positive GOOD -o {name}")
    table = pd.read_excel(name, engine="openpyxl") if "xlsx" in name else pd.read_csv("rules.csv")
    assert list(table["prediction"]) == ["good", "bad", "bad"]
    assert list(table["lift"]) == pytest.approx([200 / (frame_of("loans.csv")["risk"] == "good").sum(), 0, 0])


def test_each_class_as_an_expression(saved):
    assert saved.ok("show loans.ftree --format by-class").splitlines() == [
        "bad: income <= 30 or branch = 007",
        "good: income > 30 and branch in {010, 020, 300}",
    ]


def test_the_pruning_curve(saved):
    saved.ok("show loans.ftree --format pruning -o curve.svg")
    assert "cross-validated Brier score" in Path("curve.svg").read_text(encoding="utf-8")
    assert "Name a .png or .svg" in saved.error("show loans.ftree --format pruning")


def test_nodes_as_csv_and_parquet(saved):
    expected = fasttree.export_nodes(fasttree.load("loans.ftree"))
    rows = saved.rows("show loans.ftree --format nodes")
    assert [row["condition"] or None for row in rows] == expected["condition"].to_pylist()
    assert '["007"]' in [row["levels"] for row in rows]
    saved.ok("show loans.ftree --format nodes -o nodes.parquet")
    assert fasttree.read_table("nodes.parquet").to_pylist() == expected.to_pylist()
    write_loans("new.csv", 30, seed=1)
    root = saved.rows("show loans.ftree --format nodes --data new.csv")[0]
    assert (root["rows"], root["training_rows"], int(root["count_bad"]) + int(root["count_good"])) == ("30", "200", 30)


def test_rank_at_a_node(saved):
    nodes = saved.rows("show loans.ftree --format nodes")
    for node in (node for node in nodes if node["column"]):
        ranked = saved.json(f"rank loans.csv --model loans.ftree --node {node['node']}")["columns"]
        assert (ranked[0]["column"], sum(ranked[0]["branch_rows"])) == (node["column"], int(node["rows"]))
        assert {rival["column"]: bool(rival["condition"]) for rival in ranked}["owner"]  # which no split reads
    assert nodes[1]["condition"] in saved.ok("rank loans.csv --model loans.ftree")
    assert "no node 99" in saved.error("rank loans.csv --model loans.ftree --node 99")
    assert "--node needs --model" in saved.error("rank loans.csv --target risk --node 1")
    assert "--target" in saved.error("rank loans.csv")


def test_rule_ids_of_a_forest_ask_for_one_tree(cli):
    cli.ok("train loans.csv --target risk --algorithm forest --trees 2 --no-score --model forest.ftree")
    assert "--tree N, from 1 to 2" in cli.error("show forest.ftree --format sql --sql-output rule-id")
