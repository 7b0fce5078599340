"""Sums of regression trees, built by hand under each link, against NumPy and SciPy and in every export."""

import io
import pickle
from dataclasses import replace
from decimal import Decimal
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from runners import in_duckdb, in_onnx, in_python, in_sqlite, records
from scipy import sparse, special

import fasttree
from fasttree.estimators.base import Estimator
from fasttree.kernels.predict import links
from fasttree.model.combination import Combination
from fasttree.model.file import container
from fasttree.model.file.state import model_state, read_model
from fasttree.model.kinds import KINDS
from fasttree.model.model import Model

RNG = np.random.default_rng(0)
NUMBERS = np.where(RNG.random((60, 3)) < 0.1, np.nan, RNG.normal(size=(60, 3)))
MIXED = pd.DataFrame({"x": NUMBERS[:, 0], "town": RNG.choice(list("abcde"), 60), "z": RNG.normal(size=60)})
ORACLES = {
    "identity": lambda raw: raw,
    "exp": lambda raw: np.exp(raw.clip(-700, 700)),
    "logistic": lambda raw: special.expit(np.c_[-raw, raw]),
    "softmax": lambda raw: special.softmax(raw, axis=1),
}
every_link = pytest.mark.parametrize("link", ORACLES)


class Summed(Estimator):
    kind, n_jobs, on_unknown = KINDS["HistGradientBoostingRegressor"], 2, "route"


def by_hand(link, X=MIXED, scale=1.0, n_stages=4):
    """The model, and the raw scores after each stage from the trees' own predictions."""
    rng, n_classes = np.random.default_rng(1), {"logistic": 2, "softmax": 3}.get(link, 0)
    start = rng.normal(size=3 if link == "softmax" else 1)
    trees = [
        fasttree.DecisionTreeRegressor(max_depth=3).fit(X, scale * rng.normal(size=X.shape[0]))
        for _ in range(n_stages * len(start))
    ]
    terms = np.array([tree.predict(X) for tree in trees]).reshape(n_stages, len(start), -1).transpose(0, 2, 1)
    model = Model(
        trees[0]._fitted().schema,
        tuple(tree._fitted().trees[0] for tree in trees),
        (np.array(list("pqr")[:n_classes]),) if n_classes else (),
        combination=Combination(tuple(start.tolist()), link),
    )
    return model, np.cumsum([np.broadcast_to(start, terms[0].shape), *terms], axis=0)[1:]


def test_our_exp_is_within_one_place_of_the_true_value():
    x = np.concatenate([RNG.uniform(-700, 700, 2000), RNG.normal(size=2000), [0, 700, -700, 1e-300]])
    true = np.array([float(Decimal(each).exp()) for each in x.tolist()])
    assert np.all(abs(links.exp(x) - true) <= np.spacing(true))
    assert links.exp(np.array([0, -1e300, 1e300])).tolist() == [1, *links.exp(np.array([-700.0, 700]))]


@every_link
@pytest.mark.parametrize("n_stages", [1, 70])
@pytest.mark.parametrize("X", [MIXED, NUMBERS, sparse.csr_array(np.nan_to_num(NUMBERS).clip(0))], ids=type)
def test_scores_stages_and_predictions(link, n_stages, X):
    model, stages = by_hand(link, X, n_stages=n_stages)
    source = model.encode(X)
    assert_array_equal(model.raw_scores(source, 1), stages[-1])
    assert_array_equal(list(model.staged_raw_scores(source, 1)), stages)
    predictions = model.predictions(source, 1)
    assert_allclose(predictions, ORACLES[link](stages[-1]), rtol=1e-14)
    if X is NUMBERS:
        row = np.flatnonzero(~np.isnan(X).any(axis=1))[:1]
        assert_array_equal(model.predictions_of_one_row(X[row]), predictions[row])
        assert_array_equal(model.predict_one_row(X[row]), model.predict(source, 1)[row])
        for many in (np.tile(X, (500, 1)), np.asfortranarray(np.tile(X, (500, 1)))):
            assert_array_equal(model.predictions(model.encode(many), 3), np.tile(predictions, (500, 1)))


@every_link
def test_shap_values_add_up_to_the_raw_score(link):
    model, stages = by_hand(link)
    values, base = fasttree.shap_values(Summed()._adopt(model, {}), MIXED)
    assert values.shape == ((60, 3, 3) if link == "softmax" else (60, 3))
    assert_allclose((values.sum(axis=1) + base).reshape(60, -1), stages[-1], atol=1e-12)
    assert_allclose(np.ravel(base[0]), stages[-1].mean(axis=0), atol=1e-12)


@every_link
@pytest.mark.parametrize(("scale", "costly", "strict"), [(1, False, False), (1, True, True), (1e4, False, True)])
def test_every_export_agrees(link, scale, costly, strict, in_postgresql):
    model, _ = by_hand(link, scale=scale)
    if costly and model.classes:
        model = replace(model, costs=(1 - np.eye(model.n_classes)) * np.arange(1, model.n_classes + 1)[:, None] ** 2)
    X = pd.concat([MIXED, MIXED[:5].assign(town="new")], ignore_index=True)
    estimator, source = Summed()._adopt(model, {}), model.encode(X)
    wanted = [model.predict(source, 1), *model.predictions(source, 1).T[: model.n_classes]]

    def check(answers, n_rows=65):
        for answer, expected in zip(answers, wanted, strict=True):
            same = (
                assert_array_equal if expected.dtype.kind == "U" else partial(assert_allclose, rtol=1e-12, atol=1e-300)
            )
            same(list(answer)[:n_rows], expected[:n_rows])

    code, (labels, *shares) = in_python(estimator), in_onnx(estimator, X)
    check([labels.tolist(), *(shares[0].T if shares else ())])
    shares = zip(*map(code["predict_proba"], records(X)), strict=True) if model.classes else ()
    check([map(code["predict"], records(X)), *shares])
    outputs = [{}, *({"output": "proba", "of_class": label} for known in model.classes for label in known)]
    policy = "null" if strict else "route"
    for dialect, run in {"sqlite": in_sqlite, "duckdb": in_duckdb, "postgresql": in_postgresql}.items():
        answers = run([fasttree.export_sql(estimator, dialect=dialect, on_unknown=policy, **o) for o in outputs], X)
        check(answers, 60 if strict else 65)
        assert all((None in answer[60:]) == strict for answer in answers)


def test_one_tree_reads_as_what_it_adds():
    model, stages = by_hand("logistic", n_stages=1)
    with pytest.raises(TypeError, match="This reads one tree"):
        fasttree.export_text(Summed()._adopt(model, {}))
    tree = fasttree.DecisionTreeRegressor()._adopt(model.member(0), {})
    assert_array_equal(model.combination.start + tree.predict(MIXED), stages[0][:, 0])
    assert {rule.prediction for rule in fasttree.export_rules(tree)} == set(tree.predict(MIXED))


def test_a_boosted_tree_is_drawn_without_an_impurity_and_cannot_be_refitted():
    y = MIXED["z"]
    tree = fasttree.HistGradientBoostingRegressor(max_iter=1).fit(MIXED, y).estimators_[0]
    drawn = fasttree.export_graphviz(tree) + fasttree.export_html(tree)
    assert "z <= " in drawn
    assert "newton" not in drawn
    for call in (tree.refit, partial(tree.resplit, 0), partial(fasttree.rank_splits, tree)):
        with pytest.raises(ValueError, match="one tree of a boosted model"):
            call(MIXED, y)


def test_a_summed_tree_counts_by_its_gain():
    X = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    first, second = (fasttree.DecisionTreeRegressor().fit(X, y)._fitted() for y in (3 * X[:, 0], X[:, 1]))
    model = Model(first.schema, first.trees + second.trees, combination=Combination((0.0,)))
    assert_allclose(model.importances(), [0.9, 0.1])


@every_link
def test_a_sum_comes_back_from_a_file_and_a_pickle(link):
    model, _ = by_hand(link)
    file = io.BytesIO(b"".join(container.pack(model_state(model))))
    for twin in (read_model(container.unpack(file)), pickle.loads(pickle.dumps(model))):
        assert_array_equal(twin.predictions(twin.encode(MIXED), 1), model.predictions(model.encode(MIXED), 1))


@pytest.mark.parametrize(
    ("link", "start", "new_link", "message"),
    [
        ("exp", [0.0], "cube", "unknown link"),
        ("exp", [], "exp", "no start"),
        ("exp", [np.nan], "exp", "could be infinite or not a number"),
        ("exp", [0.0], "logistic", "does not suit"),
        ("exp", [0.0, 0.0], "exp", "does not suit"),
        ("logistic", [0.0], "identity", "does not suit"),
        ("softmax", [0.0, 0.0], "softmax", "does not suit"),
    ],
)
def test_a_damaged_sum_is_refused(link, start, new_link, message):
    state = model_state(by_hand(link)[0]) | {"sum": {"start": np.array(start), "link": new_link}}
    with pytest.raises(container.ModelFileError, match=message):
        read_model(state)


def test_a_sum_needs_whole_stages_and_its_own_estimator():
    model, _ = by_hand("softmax")
    with pytest.raises(container.ModelFileError, match="last stage lacks trees"):
        read_model(model_state(replace(model, trees=model.trees[:-1])))
    state = {"model": model_state(by_hand("identity", n_stages=1)[0]), "facts": {}}
    with pytest.raises(container.ModelFileError, match="do not suit the estimator"):
        fasttree.DecisionTreeRegressor()._restore(state)
