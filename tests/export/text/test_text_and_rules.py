"""Text, rules and explanations say what the model does."""

import datetime
import re

import numpy as np
import pandas as pd
import pytest
from awkward import SEVEN_LEVELS, SINGLE_TREES, deep_tree, fitted_case, loans, marked_up_tree, seeds
from datasets import public_table, titanic
from hypothesis import given, settings
from reading import meets
from scipy.stats import binomtest
from sklearn import tree as reference
from sklearn.datasets import load_iris
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline

import fasttree
from fasttree import DecisionTreeClassifier, DecisionTreeRegressor, explain, export_rules, export_text


def conditions(columns, y, kind=DecisionTreeClassifier, **options):
    model = kind().fit(pd.DataFrame(columns), y)
    return [" and ".join(rule.conditions) for rule in export_rules(model, **options)]


@pytest.mark.filterwarnings("ignore:pruning=")
@given(seeds)
@settings(max_examples=settings().max_examples // 2)
def test_each_training_row_meets_exactly_the_printed_rule_of_its_leaf(seed):
    rng, n = np.random.default_rng(seed), 50
    name = rng.choice([name for name in SINGLE_TREES if name.endswith("Classifier")])
    X = pd.DataFrame({"c0": rng.normal(size=n), "c1": rng.integers(0, 5, n), "c2": rng.choice(list("abcdefghijkl"), n)})
    X = X.mask(rng.random(X.shape) < (0.15 if "Tree" in name else 0)).assign(c3=rng.random(n) < 0.5)
    y = rng.integers(0, 3, n)
    model = getattr(fasttree, name)(max_depth=5, random_state=seed).fit(X, y)
    rules, leaves = export_rules(model, max_levels=None), model.apply(X)
    assert len(rules) == model.get_n_leaves()
    for row, leaf, label, told in zip(X.to_dict("records"), leaves, model.predict(X), explain(model, X), strict=True):
        (rule,) = (rule for rule in rules if all(meets(row, condition) for condition in rule.conditions))
        assert (rule.id, rule.prediction) == (told.rule_id, told.prediction) == (leaf, label)
        assert (rule.support, rule.correct) == (np.sum(leaves == leaf), np.sum(y[leaves == leaf] == label))
        assert [meets(row, condition) for condition in told.conditions] == [True] * len(rule.conditions)


@given(seeds)
@settings(max_examples=settings().max_examples // 2)
def test_every_kind_of_tree_and_column_is_read_out(seed):
    model, X, y, _, probes = fitted_case(seed, outputs=(1, 1, 2))
    tree, style = getattr(model, "estimators_", [model])[-1], ["standard", "plain"][seed % 2]
    lines = export_text(tree, max_depth=None, style=style).splitlines()
    assert len(lines) == tree.tree_.node_count - 1 + tree.get_n_leaves()
    table = export_rules(tree, X=X, y=y, style=style).to_arrow().to_pydict()
    assert table["support"] == np.bincount(tree.apply(X), minlength=tree.tree_.node_count)[table["id"]].tolist()
    told = explain(tree, probes, style=style)
    assert np.array([each.prediction for each in told]).tolist() == tree.predict(probes).tolist()
    assert [each.rule_id for each in told] == tree.apply(probes).tolist()


@pytest.mark.parametrize("options", [{}, {"spacing": 1, "decimals": 3}, {"max_depth": 1}])
def test_text_is_laid_out_as_scikit_learn_lays_it_out(options):
    iris = load_iris()
    X, names = iris.data[:, 3:], {"feature_names": ["width"], "class_names": iris.target_names, "decimals": 2}
    ours, theirs = (
        module.export_text(
            decision_tree=module.DecisionTreeClassifier(max_depth=3).fit(X, iris.target), **names | options
        )
        for module in (fasttree, reference)
    )
    ours = re.sub(r" \(\d+ of \d+\)|(?<=truncated branch).*", "", ours)
    assert ours == re.sub(r"(?<=truncated branch).*", "", theirs).replace(">  ", "> ")


def test_the_watermelon_tree_is_the_textbooks():
    rules = export_rules(fasttree.ID3Classifier().fit(*public_table("watermelon2")))
    found = {rule.conditions: (rule.prediction, rule.support, rule.confidence) for rule in rules}
    assert len(found) == 9
    assert found["纹理 = 清晰", "根蒂 = 蜷缩"] == ("是", 5, 1)
    assert found["纹理 = 清晰", "根蒂 = 稍蜷", "色泽 = 浅白"] == ("是", 0, None)


def test_conditions_on_a_column_are_merged():
    assert conditions({"age": [17, 19, 39, 41]}, list("abbc")) == ["age <= 18", "18 < age <= 40", "age > 40"]


def test_gaps_are_mentioned_where_training_sent_them():
    assert conditions({"x": [1, 2, np.nan]}, list("aba")) == ["x <= 1.5 or missing", "x > 1.5"]
    assert conditions({"x": [1, 2, np.nan]}, list("aab")) == ["x is not missing", "x is missing"]
    assert sorted(conditions({"x": ["u", "v", None]}, list("abb"))) == ["x = u", "x = v or missing"]
    divided = conditions({"x": ["u", "u", "u", "v", None]}, list("aaaba"), fasttree.ID3Classifier)
    assert divided == ["x = u or missing (75%)", "x = v or missing (25%)"]


@pytest.mark.parametrize("pair", [(20240100, 20240101), (1.6e308, 1.7e308), (1e-9, 2e-9), (0.1, np.nextafter(0.1, 1))])
def test_a_printed_threshold_is_the_models(pair):
    model = DecisionTreeClassifier().fit(pd.DataFrame({"x": pair}), ["L", "R"])
    for text in (
        export_text(model),
        str(export_rules(model)),
        fasttree.export_graphviz(model),
        fasttree.export_html(model),
    ):
        printed = float(re.search(r"x > ([-+.e\d]+)", text)[1])
        assert pair[0] <= printed == model.tree_.threshold[0] < pair[1]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (pd.to_datetime(["2024-01-01", "2024-01-04"]), "x <= 2024-01-02"),
        (pd.to_datetime(["2024-01-01 10:00", "2024-01-01 11:00"]), "x <= 2024-01-01 10:30:00"),
        (pd.to_datetime(["2024-01-01", "2024-01-03"]).tz_localize("Asia/Tokyo"), "x <= 2024-01-02 00:00:00+09:00"),
        ([datetime.time(9), datetime.time(10)], "x <= 09:30:00"),
        (pd.to_timedelta([1, 2], "D"), "x <= 1 day 12:00:00"),
        ([False, True], "x = False"),
    ],
)
def test_thresholds_are_in_the_columns_own_terms(cells, expected):
    assert conditions({"x": cells}, [0, 1])[0] == expected


@pytest.mark.parametrize("pair", [(100, 600), (100, 300), (300, 900), (-900, -100)])
@pytest.mark.parametrize(
    "origin", [pd.Timestamp("2024-01-01 10:00"), pd.Timestamp("2024-01-01", tz="Asia/Tokyo"), pd.Timedelta(hours=1)]
)
def test_a_printed_time_separates_nanoseconds(origin, pair):
    cells = origin + pd.to_timedelta(pair, "ns")
    printed = type(origin)(conditions({"x": cells}, [0, 1])[0].removeprefix("x <= "))
    assert cells[0] <= printed < cells[1]


def test_a_rounded_threshold_keeps_the_rows_on_their_sides_or_is_marked():
    assert conditions({"x": [3, 4]}, [0, 1], decimals=0) == ["x <= 3", "x > 3"]
    assert conditions({"x": [-3, -2]}, [0, 1], decimals=0) == ["x <= -3", "x > -3"]
    assert conditions({"x": [3.25, 3.75]}, [0, 1], decimals=2)[0] == "x <= 3.50"
    assert conditions({"x": [3.25, 3.75]}, [0, 1], decimals=0)[0] == "x <= ~4"
    assert conditions({"x": [3.25, 3.75]}, [0, 1], decimals=0, style="plain")[0] == "x <= about 4"


def test_labels_in_another_order_than_the_models_are_refused(recwarn):
    model = DecisionTreeClassifier().fit(pd.DataFrame({"a": ["u", "v"], "b": [0, 1]}), ["no", "yes"])
    export_text(model, class_names=["No", "Yes"], feature_names={"a": "b", "b": "a"})
    export_text(DecisionTreeClassifier().fit([[0], [1]], [0, 1]), class_names=["1", "2"])
    assert not recwarn.list
    for labels in ({"class_names": ["Yes", "No"]}, {"feature_names": ["b", "a"]}, {"level_names": {"a": ["v", "w"]}}):
        with pytest.raises(ValueError, match="must be in the model's order"):
            export_text(model, **labels)


def test_plain_words_do_not_deny_the_gaps_along_with_the_levels():
    assert sorted(conditions({"x": [*"abcdefgh", None]}, [0, 0, *[1] * 7], style="plain")) == [
        "x is a or b",
        "x is missing or is anything but a or b",
    ]
    assert conditions({"x": ["a or b", "not c"]}, [0, 1], fasttree.ID3Classifier, style="plain") == [
        'x is "a or b"',
        'x is "not c"',
    ]


def test_a_branch_lists_only_levels_that_can_arrive():
    model = DecisionTreeRegressor().fit(pd.DataFrame({"c": list("abcdefghij")}), [100, 10, *[0] * 8])
    assert sorted(re.findall("c [!=n].*", export_text(model))) == ["c != a", "c != b", "c = a", "c = b"]
    assert ("c not in {a, b}",) in [rule.conditions for rule in export_rules(model)]


def test_classes_that_are_dates_print_as_dates():
    model = DecisionTreeClassifier().fit([[0], [1]], pd.to_datetime(["2024-01-01", "2025-01-01"]))
    assert str(explain(model, [[1]])) == "2025-01-01, because feature_0 > 0.5"


def test_long_lists_of_levels_are_shortened():
    columns, y = {"x": [f"v{k:02}" for k in range(60)] * 8}, [0, 1] * 240
    assert all(text.endswith(", ... 20 more}") for text in conditions(columns, y))
    assert all(text.count(",") == 29 for text in conditions(columns, y, max_levels=None))


def test_awkward_levels_can_be_told_apart():
    shown = conditions({"x": SEVEN_LEVELS}, SEVEN_LEVELS, fasttree.ID3Classifier)
    assert shown == ['x = ""', "x = ?", 'x = "a,b"', "x = nan", "x = two words", "x = x:y", "x = é"]


def test_control_characters_cannot_break_a_line():
    model, X = marked_up_tree()
    assert len(str(export_rules(model)).splitlines()) == len(str(explain(model, X[:11])).splitlines()) == 11
    assert conditions({"a\x1b[2J": [0, 1]}, [0, 1])[0] == "a\\x1b[2J <= 0.5"


def test_a_tree_of_depth_over_a_thousand():
    model, X = deep_tree()
    assert [rule.support for rule in export_rules(model)] == [1] * 3000
    assert export_text(model, max_depth=None, spacing=1).count("class:") == 3000
    assert explain(model, X[1500:1501])[0].conditions == ("1499.5 < feature_0 <= 1500.5",)


def test_a_depth_limit_says_what_was_left_out():
    model, X = deep_tree(40)
    assert "truncated branch, 37 leaves left out" in export_text(model, max_depth=2)
    rules = export_rules(model, max_depth=2, X=X[::2])
    assert [(rule.support, rule.training_support) for rule in rules] == [(1, 1), (0, 1), (19, 38)]
    assert str(rules[2]).endswith("[38 leaves left out]")


@pytest.mark.parametrize("parameters", [{"class_weight": {"bad": 5}}, {"costs": {("bad", "good"): 5}}])
def test_weights_and_costs_change_the_decision_but_not_the_counts(parameters):
    model = loans(**parameters)
    rule = export_rules(model)[0]
    assert (rule.prediction, rule.correct, rule.support, rule.confidence) == ("bad", 6, 31, 6 / 31)
    assert rule.interval == pytest.approx(tuple(binomtest(6, 31).proportion_ci(method="wilson")))
    assert str(rule) == "Rule 1: if months <= 15 then bad (6 of 31, 19%; 95% interval 9% to 36%)"
    assert "class: bad (6 of 31)" in export_text(model)
    assert "treat as bad: 6 of 31 bad" in export_text(model, style="plain")


def test_weights_are_shown_on_request():
    assert "weights: [30, 25] class: bad" in export_text(loans(class_weight={"bad": 5}), show_weights=True)


def test_a_tree_of_a_forest_counts_draws_but_trusts_only_distinct_rows():
    X, y = titanic()
    forest = fasttree.RandomForestClassifier(2, random_state=0).fit(X, y)
    drawn = forest.estimators_samples_[1]
    rules = export_rules(forest[1], max_depth=1)
    as_drawn, once = (export_rules(forest[1], max_depth=1, X=X.iloc[k], y=y.iloc[k]) for k in (drawn, np.unique(drawn)))
    for rule, repeated, distinct in zip(rules, as_drawn, once, strict=True):
        assert f"({repeated.correct} of {repeated.support} draws," in str(rule)
        assert np.ptp(rule.interval) == pytest.approx(np.ptp(distinct.interval), rel=0.08)
        assert f"samples = {distinct.support}\\n" in fasttree.export_graphviz(forest[1], max_depth=1)


def test_held_out_figures_are_those_of_the_rows_given():
    X, y = titanic()
    model = fasttree.C45Classifier().fit(X[::2], y[::2])
    X, y = X[1::2], y[1::2]
    expected = (model.predict(X) == y).groupby(model.apply(X)).agg(["size", "mean"])
    frame = export_rules(model, X=X, y=y).to_arrow().to_pandas().set_index("id").loc[expected.index]
    assert frame[["support", "confidence"]].to_numpy().tolist() == expected.to_numpy().tolist()
    assert np.all((frame["interval_low"] <= frame["confidence"]) & (frame["confidence"] <= frame["interval_high"]))
    assert frame["training_support"].sum() == 1101


def test_regression_rules_give_their_error():
    model = DecisionTreeRegressor(max_depth=1).fit([[0], [0], [1]], [1, 3, 10])
    assert str(export_rules(model)[0]) == "Rule 1: if feature_0 <= 0.5 then 2 (2 rows, RMSE 1)"
    assert [(rule.support, rule.rmse) for rule in export_rules(model, X=[[0]], y=[5])] == [(1, 3), (0, None)]


def test_a_single_leaf_is_one_rule():
    model = DecisionTreeClassifier().fit([[0], [1]], ["a", "a"])
    assert str(export_rules(model)).startswith("Rule 0: always a (2 of 2")
    assert (export_text(model), str(explain(model, [[5]]))) == ("|--- class: a (2 of 2)\n", "a, as for every row")


def test_plain_words():
    X, y = public_table("titanic")
    model = DecisionTreeClassifier(max_depth=2).fit(X[["Sex", "Pclass"]], y)
    labels = {"class_names": ["Died", "Survived"], "level_names": {"Sex": {"female": "a woman"}}}
    text = export_text(model, style="plain", feature_names={"Sex": "Passenger"}, **labels)
    assert text.startswith("|--- Passenger is a woman\n|   |--- Pclass <= 2\n|   |   |--- 161 of 170 Survived\n")


def test_plain_words_for_whole_numbers():
    assert conditions({"n": [-2, -1, 0]}, list("abc"), style="plain") == ["n <= -2", "n = -1", "n > -1"]


def test_an_explanation_names_the_gap_or_unseen_level_that_decided():
    model = DecisionTreeClassifier().fit(pd.DataFrame({"colour": ["red", "red", "green"]}), list("aab"))
    told = explain(model, pd.DataFrame({"colour": ["green", "blue", None]}))
    assert str(told).splitlines() == [
        "b, because colour = green",
        "a, because colour has an unseen level",
        "a, because colour is missing",
    ]
    with pytest.raises(ValueError, match="'blue'"):
        explain(model.set_params(on_unknown="error"), pd.DataFrame({"colour": ["blue"]}))


def test_an_explanation_says_when_a_row_was_divided():
    model = fasttree.C45Classifier().fit([[1]] * 6 + [[2]] * 4, list("AAAAAABBBB"))
    whole, divided = explain(model, [[2], [np.nan]])
    assert (whole.divided, str(divided)) == (False, "A, because feature_0 is missing (blended with other branches)")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"style": "fancy"}, "style must be one of"),
        ({"max_depth": -1}, "max_depth must be"),
        ({"decimals": 0.5}, "decimals must be"),
        ({"feature_names": ["a", "b"]}, "has 2 item.*1 columns"),
        ({"feature_names": {"month": "a"}}, "names 'month'.*'months'"),
        ({"class_names": "ab"}, "must be a list or a dictionary"),
        ({"level_names": {"months": {6: "short"}}}, "has no levels"),
        ({"y": ["bad"]}, "without X"),
        ({"X": [[6]], "y": [1]}, "none of the model's classes"),
        ({"X": [[6]], "y": ["bad", "bad"]}, "1 rows but y has 2"),
    ],
)
def test_a_bad_argument_is_named(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        export_rules(loans(), **options)


@pytest.mark.parametrize("export", ["export_text", "export_rules", "export_graphviz", "export_html", "plot_tree"])
def test_what_is_not_one_fitted_tree_is_refused(export):
    export = getattr(fasttree, export)
    with pytest.raises(NotFittedError):
        export(DecisionTreeClassifier())
    with pytest.raises(TypeError, match=r"estimators_\[0\]"):
        export(fasttree.RandomForestClassifier(2).fit([[0], [1]], [0, 1]))
    with pytest.raises(TypeError, match="last step"):
        export(make_pipeline(loans()))


def test_training_rows_are_not_called_held_out():
    rng = np.random.default_rng(0)
    X, y = rng.random((400, 2)), rng.integers(0, 2, 400)
    fitted = DecisionTreeClassifier(max_leaf_nodes=8).fit(X[:200], y[:200])
    for model, own, fresh in (
        (fitted, slice(200), slice(200, 400)),
        (fitted.refit(X[200:], y[200:]), slice(200, 400), slice(200)),
    ):
        assert "held out" not in str(export_rules(model, X=X[own], y=y[own]))
        assert "Held-out" not in fasttree.export_html(model, X=X[own], y=y[own])
        assert "held out" in str(export_rules(model, X=X[fresh], y=y[fresh]))


def test_positive_gives_each_leaf_the_rate_of_its_real_rows():
    X, y = {"debt": [1] * 2928 + [9] * 3000}, ["bad"] * 31 + ["good"] * 2897 + ["bad"] * 2999 + ["good"]
    tree = fasttree.DecisionTreeClassifier(class_weight={"bad": 2}).fit(X, y)
    text = fasttree.export_text(tree, positive="bad", style="plain")
    assert "1.1% bad, of 2,928" in text
    assert "99.97% bad, of 3,000" in text
    assert "class: good (1.1% bad, of 2,928)" in fasttree.export_text(tree, positive="bad")
    dot = fasttree.export_graphviz(tree, positive="bad", gains=True, decimals=3)
    assert "1.1% bad, of 2,928" in dot
    assert f"gain = {fasttree.export_nodes(tree)['gain'][0].as_py():.3f}" in dot
    with pytest.raises(ValueError, match="not among the classes"):
        fasttree.export_text(tree, positive="ugly")
