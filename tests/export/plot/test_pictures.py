"""Pictures are drawn, by Graphviz or matplotlib, and then measured."""

import inspect
import io
import itertools
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from awkward import MARKUP, SINGLE_TREES, deep_tree, fitted_case, loans, marked_up_tree, program, unavailable
from datasets import titanic
from matplotlib import font_manager, pyplot
from matplotlib.patches import PathPatch
from numpy.testing import assert_allclose
from sklearn import tree as reference
from sklearn.datasets import load_iris

import fasttree

ignore_fonts = pytest.mark.filterwarnings("ignore:No font", "ignore:Glyph")
SVG = "{http://www.w3.org/2000/svg}"


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    pyplot.close("all")


def drawn_by_dot(source):
    """The text of each node and of each edge."""
    done = subprocess.run([program("dot"), "-Tsvg"], input=source.encode(), capture_output=True, check=True)
    assert done.stderr == b""
    groups = list(ElementTree.fromstring(done.stdout).iter(f"{SVG}g"))
    return [
        ["\n".join(text.text for text in group.iter(f"{SVG}text")) for group in groups if group.get("class") == kind]
        for kind in ("node", "edge")
    ]


def test_dot_shows_markup_as_typed():
    model, X = marked_up_tree()
    nodes, edges = drawn_by_dot(fasttree.export_graphviz(model))
    assert sorted(node.partition("class = ")[2] for node in nodes[1:]) == sorted(MARKUP)
    assert sorted(edge.removeprefix(f"{X.columns[0]} = ").replace('"`{0}%s`"', "`{0}%s`") for edge in edges) == sorted(
        MARKUP
    )


def test_dot_reads_every_option_and_a_very_long_name():
    switches = ["filled", "leaves_parallel", "node_ids", "proportion", "rotate", "rounded", "special_characters"]
    options = {"impurity": False, "label": "root", "precision": 1, "class_names": ["B", "G"], "fontname": "DejaVu Sans"}
    nodes, edges = drawn_by_dot(fasttree.export_graphviz(loans(), **options, **dict.fromkeys(switches, True)))
    assert nodes[:2] == ["node #0\nsamples = 100.0%\nvalue = [0.1, 0.8]\nclass = G", "#1\n77.5%\n[0.2, 0.8]\nG"]
    assert edges == ["months ≤ 15.0", "months > 15.0"]
    name = "long\n" * 4000
    assert drawn_by_dot(fasttree.export_graphviz(loans(), feature_names=[name]))[1][0] == f"{name} <= 15"


def test_dot_goes_to_a_path_or_a_file(tmp_path):
    model, file = marked_up_tree()[0], io.StringIO()
    assert fasttree.export_graphviz(model, file) is fasttree.export_graphviz(model, out_file=tmp_path / "t") is None
    assert file.getvalue() == (tmp_path / "t").read_text(encoding="utf-8") == fasttree.export_graphviz(model)


def test_dot_of_a_tree_of_depth_over_a_thousand():
    model = deep_tree()[0]
    assert fasttree.export_graphviz(model).count(" -> ") == 5998
    assert drawn_by_dot(fasttree.export_graphviz(model, max_depth=2))[0][-1].endswith("(2,998 leaves left out)")


@pytest.mark.parametrize("name", ["export_text", "export_graphviz", "plot_tree"])
def test_scikit_learns_arguments_are_all_taken(name):
    ours, theirs = (set(inspect.signature(getattr(module, name)).parameters) for module in (fasttree, reference))
    assert theirs - ours == {"decision_tree"}
    assert getattr(fasttree, name)(decision_tree=loans())


def test_boxes_hold_scikit_learns_figures():
    X, y = load_iris(return_X_y=True)
    options = {"class_names": ["a", "b", "c"], "precision": 3}
    ours, theirs = (
        module.plot_tree(module.DecisionTreeClassifier(max_depth=2).fit(X[:, 3:], y), **options)
        for module in (fasttree, reference)
    )
    expected = [text.get_text().replace(".0\n", "\n").splitlines()[-4:] for text in theirs if "gini" in text.get_text()]
    assert [text.get_text().splitlines() for text in ours] == expected


def assert_tidy(texts):
    """Each text is in its box, and boxes, branch labels and the legend are apart and in the figure."""
    ax = texts[0].axes
    ax.figure.draw_without_rendering()
    boxes = [patch.get_window_extent() for patch in ax.get_children() if isinstance(patch, PathPatch)]
    for box, text in zip(boxes, texts, strict=True):
        assert box.count_contains(text.get_window_extent().corners()) == 4, text
    everything = boxes + [text.get_window_extent() for text in ax.texts[len(texts) :]]
    assert not any(first.overlaps(second) for first, second in itertools.combinations(everything, 2))
    assert all(ax.figure.bbox.count_contains(extent.corners()) == 4 for extent in everything)


@ignore_fonts
@pytest.mark.parametrize("seed", range(8))
def test_nothing_overlaps_in_awkward_trees(seed):
    model = fitted_case(seed, SINGLE_TREES, outputs=(1, 2)).model
    assert_tidy(fasttree.plot_tree(model, max_depth=3, filled=True, style=["standard", "plain"][seed % 2]))


def test_nothing_overlaps_in_given_axes_or_after_resizing():
    model = fasttree.C45Classifier().fit(*titanic())
    figure, (left, right) = pyplot.subplots(1, 2, figsize=(24, 7))
    texts = fasttree.plot_tree(model, ax=right, rounded=True)
    assert (len(right.texts), len(left.texts)) == (15 + 14 + 2, 0)
    assert_tidy(texts)
    figure.set_size_inches(18, 9)
    assert_tidy(texts)


def test_an_empty_current_figure_is_used_and_a_full_one_is_left_alone():
    figure = pyplot.figure(figsize=(6, 4))
    assert fasttree.plot_tree(loans())[0].figure is figure
    assert fasttree.plot_tree(loans())[0].figure is not figure


@pytest.mark.parametrize("parameters", [{"class_weight": {"bad": 5}}, {"costs": {("bad", "good"): 5}}])
def test_bars_and_words_give_real_counts_and_the_real_decision(parameters):
    texts = fasttree.plot_tree(loans(**parameters), style="plain")
    assert [text.get_text() for text in texts[1:]] == ["treat as bad\n6 of 31 bad", "9 of 9 good"]
    bars = texts[0].axes.collections[-1]
    bad, good = (np.ptp(path.vertices[:, 0]) for path in bars.get_paths()[4:6])  # after the legend's and the root's
    assert bad / (bad + good) == pytest.approx(6 / 31)
    assert_allclose(bars.get_facecolor()[4:6], bars.get_facecolor()[:2])


def test_a_tree_too_large_to_read_says_what_to_do():
    with pytest.warns(UserWarning, match="too small to read. Pass max_depth"):
        assert len(fasttree.plot_tree(deep_tree(1020)[0], impurity=False, label="none")) == 2039
    with pytest.warns(UserWarning, match="does not fit"):
        fasttree.plot_tree(loans(), fontsize=40, ax=pyplot.subplots(figsize=(2, 2))[1])


@ignore_fonts
def test_plots_show_markup_as_typed():
    model, X = marked_up_tree()
    for figure in (fasttree.plot_tree(model)[0].figure, fasttree.plot_importances(model).figure):
        with pyplot.rc_context({"svg.fonttype": "none"}):
            figure.savefig(file := io.BytesIO(), format="svg")
        shown = "\n".join(text.text for text in ElementTree.fromstring(file.getvalue()).iter(f"{SVG}text"))
        assert X.columns[0] in shown


def chinese_tree():
    return fasttree.ID3Classifier().fit(pd.DataFrame({"色泽": ["青绿", "乌黑"]}), ["是", "否"])


@pytest.mark.filterwarnings("error")
def test_chinese_is_drawn_where_a_font_exists():
    if not any("CJK" in font.name for font in font_manager.fontManager.ttflist):
        unavailable("matplotlib knows no Noto CJK font")
    assert_tidy(fasttree.plot_tree(chinese_tree()))  # matplotlib warns of any glyph that it lacks
    fasttree.plot_importances(chinese_tree()).figure.draw_without_rendering()


def test_a_hint_is_given_where_no_font_has_chinese(monkeypatch):
    own = [font for font in font_manager.fontManager.ttflist if font.name == "DejaVu Sans"]
    monkeypatch.setattr(font_manager.fontManager, "ttflist", own)
    with pytest.warns(UserWarning, match="No font .*色.*fonts-noto-cjk"):
        fasttree.plot_tree(chinese_tree())


def test_importances_are_bars_with_the_largest_on_top():
    X, y = titanic()
    forest = fasttree.RandomForestClassifier(5, random_state=0).fit(X, y)
    expected = pd.Series(forest.feature_importances_, X.columns).sort_values(ascending=False)
    ax = fasttree.plot_importances(forest, max_columns=2, style="plain")
    shown = [(label.get_text(), bar.get_width()) for label, bar in zip(ax.get_yticklabels(), ax.patches, strict=True)]
    assert shown == list(expected[:2].items())
    assert ax.yaxis_inverted()
    assert "1 more left out" in ax.get_xlabel()
    assert "impurity" not in ax.get_xlabel()


def test_the_pruning_chart_is_the_cross_validated_loss():
    model = fasttree.DecisionTreeClassifier(pruning="cv_1se", random_state=0).fit(*load_iris(return_X_y=True))
    ax, results = fasttree.plot_pruning(model), model.cv_results_
    assert_allclose(ax.lines[0].get_data(), [results["leaves"], results["loss"]])
    assert_allclose(
        ax.lines[1].get_xydata(), [[model.get_n_leaves(), *results["loss"][results["alpha"] == model.ccp_alpha_]]]
    )
    assert ax.get_ylabel() == "cross-validated Brier score"


def test_the_pruning_chart_is_otherwise_scikit_learns_path():
    X, y = np.split(np.random.default_rng(0).normal(size=(12, 2)), 2, axis=1)
    path = reference.DecisionTreeRegressor().cost_complexity_pruning_path(X, y)
    leaves, loss = fasttree.plot_pruning(fasttree.DecisionTreeRegressor().fit(X, y)).lines[0].get_data()
    assert_allclose(loss, path.impurities, atol=1e-12)
    assert (leaves[0], leaves[-1]) == (12, 1)


@pytest.mark.filterwarnings("error")
def test_a_single_leaf_can_be_drawn():
    model = fasttree.DecisionTreeRegressor().fit([[0], [1]], [2, 2])
    assert_tidy(fasttree.plot_tree(model, filled=True))
    assert fasttree.plot_importances(model).patches[0].get_width() == 0
    assert fasttree.plot_pruning(model).lines[0].get_xydata().tolist() == [[1, 0]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"label": "some"}, "label must be one of"),
        ({"fontsize": 0}, "fontsize must be"),
        ({"precision": 1, "decimals": 1}, "only one"),
        ({"style": "plain", "impurity": True}, "cannot take impurity"),
    ],
)
def test_a_bad_argument_is_named_before_anything_is_drawn(options, message):
    with pytest.raises(ValueError, match=message):
        fasttree.plot_tree(loans(), **options)
    assert pyplot.get_fignums() == []


def test_the_extra_to_install_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ImportError, match=r"\.\[plot\]"):
        fasttree.plot_tree(loans())
