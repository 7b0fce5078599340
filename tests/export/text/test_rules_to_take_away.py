"""Expressions by class, lift, and rules as a table."""

import numpy as np
import pandas as pd
import pytest
from awkward import SINGLE_TREES, fitted_case, seeds
from datasets import public_table
from hypothesis import given, settings
from reading import meets
from scipy import stats

import fasttree
from fasttree import DecisionTreeClassifier, DecisionTreeRegressor, export_rules

CLASSIFIERS = [name for name in SINGLE_TREES if name.endswith("Classifier")]
pytestmark = pytest.mark.filterwarnings("ignore:pruning=", "ignore:This tree divides")


def random_table(rng, n, gaps):
    X = pd.DataFrame({"c0": rng.normal(size=n), "c1": rng.integers(0, 5, n), "c2": rng.choice(list("abcdefghijkl"), n)})
    return X.mask(rng.random(X.shape) < gaps).assign(c3=rng.random(n) < 0.5)


@given(seeds)
@settings(max_examples=settings().max_examples // 2)
def test_a_printed_expression_is_true_exactly_where_its_class_is_predicted(seed):
    rng = np.random.default_rng(seed)
    name = rng.choice(CLASSIFIERS)
    gaps = 0.2 * ("Tree" in name) * (seed % 2)
    X = random_table(rng, 120, gaps).assign(c2=lambda X: [*"abcdefghijkl", *X["c2"][12:]])
    y = np.where(rng.random(120) < 0.2, rng.integers(0, 3, 120), (X["c0"] > 0) * 1 + (X["c1"] > 2) * X["c3"])
    model = getattr(fasttree, name)(max_depth=4, costs={(0, 1): 1 + seed % 3}, random_state=seed).fit(X, y)
    rules, fresh = export_rules(model), random_table(rng, 60, gaps)
    for label, expression in rules.by_class().items():
        read = [
            any(all(meets(row, test) for test in term) for term in expression.terms) for row in fresh.to_dict("records")
        ]
        assert read == list(model.predict(fresh) == label)
        own = [rule for rule in rules if rule.prediction == label]
        assert sum(map(len, expression.terms)) <= sum(len(rule.conditions) for rule in own)


@given(seeds)
@settings(max_examples=settings().max_examples // 2)
def test_an_expression_holds_as_predict_says_on_every_kind_of_column(seed):
    model, *_, probes = fitted_case(seed, CLASSIFIERS)
    predicted = np.array(model.predict(probes).tolist(), dtype=object)
    whole = np.array([not told.divided for told in fasttree.explain(model, probes)])
    for label, expression in export_rules(model).by_class().items():
        holds = expression.holds(probes)
        assert list(holds[whole]) == list(predicted[whole] == label)
        assert all(predicted[holds] == label)


def test_needless_conditions_are_dropped():
    X = pd.DataFrame([[k >> bit & 1 == 1 for bit in range(4)] for k in range(16)], columns=list("abcd"))
    found = export_rules(DecisionTreeClassifier().fit(X, (X.a & X.b) | (X.c & X.d))).by_class()
    assert sorted(map(sorted, found[True].terms)) == [["a = True", "b = True"], ["c = True", "d = True"]]
    assert sorted(map(len, found[False].terms)) == [2, 2, 2, 2]


def test_the_textbooks_expression_for_playing_tennis():
    X, y = public_table("weather_nominal")
    assert str(export_rules(fasttree.ID3Classifier().fit(X, y)).by_class()["no"]) == (
        "(outlook = sunny and humidity = high) or (outlook = rainy and windy = TRUE)"
    )


def test_a_list_names_no_level_that_another_term_covers():
    X = {"c": [*"aabbbccc"], "x": [0, 1, 0, 0, 1, 0, 1, 1]}
    found = export_rules(fasttree.ID3Classifier().fit(X, [1, 1, 1, 1, 0, 0, 0, 0])).by_class()
    assert sorted(found[1].terms) == [("c = a",), ("c = b", "x <= 0.5")]


def test_one_leaf_and_what_has_no_classes():
    found = export_rules(DecisionTreeClassifier().fit([[1]] * 3, ["a", "a", "b"])).by_class()
    assert repr(found) == "{'a': always, 'b': never}"
    with pytest.raises(ValueError, match="for a classifier"):
        export_rules(DecisionTreeRegressor().fit([[0], [1]], [0, 1])).by_class()


@pytest.mark.parametrize(("n_classes", "positive"), [(2, None), (2, 0), (3, None), (3, 2)])
@pytest.mark.parametrize("held_out", [False, True])
def test_rate_and_lift_are_those_of_the_rows(n_classes, positive, held_out):
    rng = np.random.default_rng(0)
    X = rng.random((600, 2))
    y = (rng.random(600) < X[:, 0] ** 2) * rng.integers(1, n_classes, 600)
    model = DecisionTreeClassifier(max_leaf_nodes=5, min_samples_leaf=20).fit(X[:300], y[:300])
    X, y = (X[300:], y[300:]) if held_out else (X[:300], y[:300])
    rules = export_rules(model, positive=positive, **({"X": X, "y": y} if held_out else {})).by_lift()
    for rule in rules:
        hits = y == (positive if positive is not None else 1 if n_classes == 2 else rule.prediction)
        own = hits[model.apply(X) == rule.id]
        assert (rule.rate, rule.lift) == pytest.approx((own.mean(), own.mean() / hits.mean()))
        assert rule.rate_interval == pytest.approx(stats.binomtest(own.sum(), len(own)).proportion_ci(method="wilson"))
    assert [rule.lift for rule in rules] == sorted((rule.lift for rule in rules), reverse=True)


def test_a_regression_rule_gives_its_mean_with_a_t_interval(tmp_path):
    rng = np.random.default_rng(0)
    X, y = rng.random((80, 1)), rng.random(80)
    model = DecisionTreeRegressor(max_depth=1, min_samples_leaf=10).fit(X[:40], y[:40])
    export_rules(model, X=X[40:], y=y[40:]).save(tmp_path / "rules.csv")
    for row in pd.read_csv(tmp_path / "rules.csv").itertuples():
        own = y[40:][model.apply(X[40:]) == row.rule]
        assert (row.mean, row.lift) == pytest.approx((own.mean(), own.mean() / y[40:].mean()))
        assert (row.interval_low, row.interval_high) == pytest.approx(stats.ttest_1samp(own, 0).confidence_interval())


def test_no_cell_of_the_rules_is_a_formula(tmp_path):
    openpyxl = pytest.importorskip("openpyxl")
    rules = export_rules(DecisionTreeClassifier().fit({"=价格": [0, 1]}, ["@a", "=B1"]))
    rules.save(tmp_path / "rules.xlsx")
    rules.save(tmp_path / "rules.csv")
    sheet = openpyxl.load_workbook(tmp_path / "rules.xlsx").active
    assert [(cell.value, cell.data_type) for cell in sheet[2][1:3]] == [("=价格 <= 0.5", "s"), ("@a", "s")]
    assert (tmp_path / "rules.csv").read_text(encoding="utf-8").startswith("\ufeffrule,")
    assert list(pd.read_csv(tmp_path / "rules.csv")["conditions"]) == ["'=价格 <= 0.5", "'=价格 > 0.5"]
