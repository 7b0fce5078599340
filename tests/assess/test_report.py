"""The report, as text and in a real browser."""

import html
import pickle
import re
import sys

import numpy as np
import pandas as pd
import pytest
from awkward import deep_tree, marked_up_tree, program
from chromium import new_tab

import fasttree
from fasttree import DecisionTreeClassifier, evaluate, export_report


@pytest.fixture(scope="module")
def tab(tmp_path_factory):
    with new_tab(program("chromium"), tmp_path_factory.mktemp("profile")) as opened:
        yield opened


def show(tab, tmp_path, page):
    (tmp_path / "report.html").write_text(page, encoding="utf-8")
    tab.open(tmp_path / "report.html")


def rows(n_classes=2, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"收入": rng.random(900), "城市": rng.choice(["北京", "上海", "广州"], 900)})
    y = np.where(rng.random(900) < 0.1, 0, X["收入"] * n_classes).astype(int)
    return X, pd.Series([chr(0x4E00 + k) for k in y], name="等级")


def test_rules_are_judged_on_the_scored_rows_only_if_those_met_this_tree(tab, tmp_path):
    model, (X, y) = DecisionTreeClassifier(max_leaf_nodes=4).fit(*rows()), rows(seed=1)
    evaluation = evaluate(model, X, y)
    show(tab, tmp_path, export_report(model, evaluation))
    rules = fasttree.export_rules(model, X=X, y=y, style="plain", positive=evaluation.positive).by_lift()
    assert tab.texts("h1") == ["Predicting 等级"]
    assert f"{model.score(X, y):.1%}" in tab.texts("#score td")
    assert tab.texts("#rules td:nth-child(3)") == [str(rule.support) for rule in rules]
    assert tab.texts("#rules td:last-child") == [f"{rule.lift:.2f}" for rule in rules]
    assert tab.run("document.querySelectorAll('.tree rect[rx]').length") == 7
    other = DecisionTreeClassifier(max_leaf_nodes=3).fit(X, y)
    assert "are of the training rows" in export_report(other, evaluation)


def test_users_text_stays_text(tab, tmp_path):
    model, X = marked_up_tree()
    odd = "</title><img src=x onerror=alert(1)> & \"'"
    words = {"title": odd, "target_name": odd, "data_name": odd, "notes": [odd]}
    show(tab, tmp_path, export_report(model, evaluate(model, X, model.predict(X), positive=model.classes_[0]), **words))
    assert tab.texts("h1") == tab.texts("#warnings li")[-1:] == [tab.run("document.title")] == [odd]
    assert tab.run("document.querySelectorAll('script, img, link, b, i').length") == 0
    assert len(tab.events("Network.requestWillBeSent")) == 1
    assert tab.events("Log.entryAdded") == []
    assert {str(label).replace("\n", "\\n") for label in model.classes_} <= set(tab.texts("#rules td.then"))


@pytest.mark.parametrize("n_classes", [2, 26])
def test_nothing_is_cut_off_on_a_phone_or_on_paper(tab, tmp_path, n_classes):
    X, y = rows(n_classes)
    model = DecisionTreeClassifier().fit(X, y)
    page = export_report(model, evaluate(model, X, y, cv=2), language="zh")
    for media, width, within in ("screen", 360, "html"), ("print", 688, "html, .scrolls"):  # A4 less its margins
        tab.emulate(media, width)
        show(tab, tmp_path, page)
        assert tab.run(f"[...document.querySelectorAll('{within}')].filter((e) => e.scrollWidth > {width}).length") == 0
    boxes = tab.run("[...document.querySelectorAll('.tree text')].map((e) => e.getBoundingClientRect().toJSON())")
    left, right, top, bottom = (np.array([box[side] for box in boxes]) for side in ("left", "right", "top", "bottom"))
    middle = (top + bottom)[:, None] / 2
    assert (
        np.sum((left[:, None] < right) & (left < right[:, None]) & (top < middle) & (middle < bottom))
        == len(boxes)
        > 20
    )
    assert set(re.findall("[A-Za-z]{2,}", tab.texts("body")[0])) <= {"AUC", "Brier", "ROC", "fasttree"}


def test_it_needs_no_extra_and_stays_small(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    page = html.unescape(export_report(deep_tree()[0]))
    assert len(page) < 100_000
    assert all(part in page for part in ("has not been scored", "Only the top of the tree", "each rule stops after 63"))


def test_an_evaluation_of_another_model_is_refused():
    X, y = rows()
    evaluation = evaluate(DecisionTreeClassifier(max_depth=2), X, y, cv=2)
    for other in fasttree.DecisionTreeRegressor().fit(X, X["收入"]), fasttree.RandomForestClassifier(2).fit(X, y):
        with pytest.raises(ValueError, match="of another model"):
            export_report(other, evaluation)


def test_it_opens_with_the_answer_and_explains_its_figures(tab, tmp_path):
    X, _ = rows()
    y = 100 * X["收入"] + np.random.default_rng(0).normal(size=900)
    model = fasttree.DecisionTreeRegressor(max_leaf_nodes=6).fit(X[:600], y[:600])
    tab.emulate("screen", 390)
    show(tab, tmp_path, export_report(model, evaluate(model, X[600:], y[600:])))
    own, constant = (np.abs(y[600:] - guess).mean() for guess in (model.predict(X[600:]), y[:600].mean()))
    assert f"typically off by {own:.3g}, against {constant:.3g} for guessing the mean" in tab.texts("#answer")[0]
    best = fasttree.export_rules(model, X=X[600:], y=y[600:]).by_lift()[0]
    assert tab.texts("#highlights li")[0].startswith(best.conditions[0])
    assert tab.run("document.querySelector('#highlights').getBoundingClientRect().bottom") < 700
    assert tab.texts("dt") == ["RMSE", "MAE", "R²"]
    assert tab.run("document.querySelectorAll('#actual circle').length") > 3
    # A phone gets the tree as a list, whole and in text that it can show.
    assert tab.run("document.querySelector('svg.tree').getBoundingClientRect().width") == 0
    sizes = "(e) => [e.getBoundingClientRect().right, parseFloat(getComputedStyle(e).fontSize)]"
    listed = tab.run(f"[...document.querySelectorAll('.listed li')].map({sizes})")
    assert len(listed) == 11
    assert all(0 < right <= 390 and size >= 13 for right, size in listed)


def test_many_trees_are_shown_by_their_effects(tab, tmp_path):
    X, y = rows()
    X = X.rename(columns={"收入": "<b>income</b>"})
    model = fasttree.HistGradientBoostingClassifier(max_iter=5).fit(X, y)
    evaluation = evaluate(model, X, y, cv=2, shuffles=0)
    for media, width in ("screen", 360), ("print", 688):
        tab.emulate(media, width)
        show(tab, tmp_path, export_report(model, evaluation))
        assert tab.run("document.documentElement.scrollWidth") <= width
    assert tab.texts("#tree, #rules, b") == []
    assert tab.texts("#effects caption")[0] == f"<b>income</b> → the chance of {evaluation.positive}"
    assert sum(map(int, tab.texts("#effects table:first-child td.note"))) == 900
    without_rows = pickle.loads(pickle.dumps(evaluation))
    assert 'id="effects"' not in export_report(model, without_rows)
    assert export_report(model, without_rows, X=X) == export_report(model, evaluation)


def test_the_columns_that_matter_are_those_of_the_model_shown(tab, tmp_path):
    X, y = rows()
    model = DecisionTreeClassifier(max_depth=1).fit(X, y)
    show(tab, tmp_path, export_report(model, evaluate(DecisionTreeClassifier(), X, y, cv=2)))
    assert tab.texts("#columns td.words") == ["收入"]


def test_a_list_that_is_cut_short_is_given_in_full():
    X = {"code": [f"c{k % 30:02}" for k in range(300)]}
    model = DecisionTreeClassifier(categorical_split="exact").fit(X, [k % 2 for k in range(300)])
    for page in export_report(model), fasttree.export_html(model):
        assert "5 more" in page
        assert "c26" in page.partition('<section id="long-lists">')[2].partition("</section>")[0]
