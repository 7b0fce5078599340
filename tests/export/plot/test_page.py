"""The page is opened in headless Chromium, and used."""

import itertools
import re

import numpy as np
import pytest
from awkward import MARKUP, deep_tree, loans, marked_up_tree, program
from chromium import new_tab
from datasets import titanic

import fasttree


@pytest.fixture(scope="module")
def tab(tmp_path_factory):
    with new_tab(program("chromium"), tmp_path_factory.mktemp("profile")) as tab:
        yield tab


@pytest.fixture
def show(tab, tmp_path):
    """Afterwards, the last page must have raised no error and asked for no other file."""
    numbers = itertools.count()

    def show(model, **options):
        path = tmp_path / f"{next(numbers)}.html"
        path.write_text(fasttree.export_html(model, **options), encoding="utf-8")
        tab.open(path)
        return tab

    yield show
    assert tab.events("Runtime.exceptionThrown", "Log.entryAdded") == []
    assert len(tab.events("Network.requestWillBeSent")) == 1


def test_the_tree_folds_and_unfolds(show):
    page = show(fasttree.C45Classifier().fit(*titanic()))
    everything = page.texts(".condition")
    assert (len(everything), everything[:3]) == (15, ["All rows", "Sex = Female", "Class = 1st"])
    page.click('[aria-label="Sex = Female"]')
    assert page.texts(".condition") == everything[:2] + everything[6:]
    page.click('[aria-label="Sex = Female"]')
    assert page.texts(".condition") == everything
    page.click("#collapse")
    assert page.texts(".condition") == ["All rows"]
    page.click("button.toggle")
    assert page.texts(".condition") == ["All rows", "Sex = Female", "Sex = Male"]
    page.click("#expand")
    assert page.texts(".condition") == everything


def test_rules_are_sorted_and_filtered_and_importances_ranked(show):
    X, y = titanic()
    model = fasttree.C45Classifier().fit(X, y)
    page, rules = show(model, X=X[::3], y=y[::3]), fasttree.export_rules(model, X=X[::3], y=y[::3])
    assert page.texts("#rules td:nth-child(2)") == [" and ".join(rule.conditions) for rule in rules]
    held_out = [text.partition(",")[0] for text in page.texts("#rules td:nth-child(5)")]
    assert held_out == [f"{rule.correct} of {rule.support}" for rule in rules]
    page.click("th:nth-child(4) button")
    by_size = sorted(rules, key=lambda rule: -rule.training_support)
    assert page.texts("#rules td:first-child") == [str(rule.id) for rule in by_size]
    page.type("#filter", "child")
    assert page.texts("#rules td:nth-child(3)") == ["Yes", "Yes"]
    assert page.texts("#importances > span") == X.columns[np.argsort(-model.feature_importances_)].tolist()


def test_markup_is_shown_as_typed(show):
    model, X = marked_up_tree()
    title = "</title><img src=x> $title &amp;"
    page = show(model, title=title)
    assert page.texts("h1") == [page.run("document.title")] == [title]
    assert page.texts("#legend > span") == page.texts("#rules td:nth-child(3)") == sorted(MARKUP)
    assert f"{X.columns[0]} = </script>" in page.texts(".condition")
    assert page.texts("#importances > span") == [X.columns[0]]
    assert page.texts("b, img") == []


def test_plain_words_give_real_counts_and_no_impurity(show):
    page = show(loans(costs={("bad", "good"): 5}), style="plain")
    assert page.texts(".leaf .summary") == ["treat as bad: 6 of 31 bad", "9 of 9 good"]
    bad, good = page.run(
        "[...document.querySelector('.leaf .bar').children].map((e) => e.getBoundingClientRect().width)"
    )
    assert bad / (bad + good) == pytest.approx(6 / 31, abs=0.01)
    assert [word for word in ("gini", "impurity", "least expected cost") if word in page.texts("body")[0]] == [
        "least expected cost"
    ]


def test_thousands_of_nodes_are_made_only_when_asked_for(show):
    X = np.random.default_rng(0).normal(size=(1500, 3))
    page = show(fasttree.DecisionTreeRegressor().fit(X, X.sum(axis=1)))
    assert page.run("document.querySelectorAll('.node').length") <= 40
    assert page.texts("#count") == ["Showing 100 of 1500"]
    page.click("#more")
    assert len(page.texts("#rules td:first-child")) == 200
    page.click("#expand")
    assert page.run("document.querySelectorAll('.node').length") == 2999


def test_a_tree_of_depth_over_a_thousand_opens(show):
    page = show(deep_tree(1100)[0])
    page.click("#expand")
    assert page.texts(".node:last-child .condition") == ["feature_0 > 1098.5"]


def test_a_depth_limit_says_what_was_left_out(show):
    text = show(deep_tree(40)[0], max_depth=2).texts("body")[0]
    assert "depth 39, shown to depth 2" in text
    assert "[38 leaves left out]" in text


def test_rules_sort_by_rate_and_the_filter_takes_whole_words(show):
    months, k = np.array(["nov", "no", "十一月"]), np.arange(300)
    X = {"month": months[k % 3], "age": k % 10}
    y = np.where(k % 10 + 3 * (k % 3 == 1) + k % 7 > 8 + 2 * (k % 3 == 2), "yes", "so")
    model = fasttree.DecisionTreeClassifier(max_leaf_nodes=8).fit(X, y)
    page, rules = show(model, target_name="bought"), fasttree.export_rules(model)
    assert page.texts("h1") == ["Decision tree for bought"]
    page.click("th:last-child button")
    assert page.texts("#rules td:last-child") == [f"{rule.rate:.1%}" for rule in rules.by_lift()]
    for typed in "no", "YES age nov", "一月":
        page.run(f"document.querySelector('#filter').value = '{typed}'; dispatchEvent(new Event('pageshow'))")  # Back
        words = {"十一月"} if typed == "一月" else set(typed.lower().split())
        wanted = [rule for rule in rules if words <= {rule.prediction, *re.findall(r"\w+", " ".join(rule.conditions))}]
        assert 0 < len(wanted) < 8
        assert set(page.texts("#rules td:first-child")) == {str(rule.id) for rule in wanted}
        assert page.texts("#count") == [f"Showing {len(wanted)} of {len(wanted)} matching, among 8 rules"]
    page.click(".condition")
    assert page.texts(".condition") == ["All rows"]


def test_printing_cuts_nothing(show):
    page = show(deep_tree(130)[0])
    folded = page.texts(".condition")
    page.emulate("print", 688)  # A4 less its margins
    page.run("dispatchEvent(new Event('beforeprint'))")
    assert (len(page.texts(".node")), len(page.texts("#rules tr"))) == (259, 130)
    assert (
        page.run("Math.max(...[...document.querySelectorAll('html, #tree, .wide')].map((e) => e.scrollWidth))") <= 688
    )
    page.run("dispatchEvent(new Event('afterprint'))")
    page.emulate("screen", 800)
    assert (page.texts(".condition"), len(page.texts("#rules tr"))) == (folded, 100)
