"""What a notebook shows."""

from xml.etree import ElementTree

import nbclient
import nbformat
import numpy as np
import sklearn
from datasets import ROOT

import fasttree
from fasttree import DecisionTreeClassifier


def texts(html, tag):
    return [element.text or "" for element in ElementTree.fromstring(html).iter(tag)]


def test_the_example_notebook_runs():
    notebook = nbformat.read(ROOT / "examples" / "titanic.ipynb", as_version=4)
    nbclient.execute(notebook, cwd=str(ROOT / "examples"), timeout=120)
    shown = [
        output.get("data", {}).get("text/html", "") for cell in notebook.cells for output in cell.get("outputs", [])
    ]
    assert sum("<svg" in html for html in shown) == 2
    assert sum("<table" in html for html in shown) == 4


def test_users_text_stays_text():
    X, y = {"<b>&": ["</td>", "$x$"]}, ["<script>", "'ok'"]
    tree = DecisionTreeClassifier().fit(X, y)
    assert {"<b>& = $x$", "#2 <script>"} <= set(texts(tree._repr_mimebundle_()["text/html"], "text"))
    assert texts(fasttree.export_rules(tree)._repr_html_(), "td")[4:7] == ["2", "<b>& = </td>", "<script>"]
    assert texts(fasttree.explain(tree, X)[0]._repr_html_(), "td") == ["<script>", "<b>& = </td>", "2"]


def test_large_things_are_shortened():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(600, 3)), rng.normal(size=(600, 2))
    tree = fasttree.DecisionTreeRegressor().fit(X, y)
    assert "Only the top" in tree._repr_html_()
    for thing in (fasttree.export_rules(tree), fasttree.explain(tree, X)):
        assert len(texts(thing._repr_html_(), "tr")) == 31
        assert "first 30 of 600" in thing._repr_html_()
    assert len(tree._repr_html_()) < 50_000


def test_an_unfitted_tree_and_plain_text_are_left_to_scikit_learn():
    assert "DecisionTreeClassifier" in DecisionTreeClassifier()._repr_html_()
    with sklearn.config_context(display="text"):
        assert list(DecisionTreeClassifier().fit([[0], [1]], [0, 1])._repr_mimebundle_()) == ["text/plain"]
