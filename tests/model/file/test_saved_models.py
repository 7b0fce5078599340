"""What is saved or pickled comes back the same, and a failed save harms nothing."""

import copy
import errno
import hashlib
import json
import os
import pickle
import stat
import struct
import threading

import joblib
import numpy as np
import pandas as pd
import pytest
from awkward import AUTO, ESTIMATORS, SEVEN_LEVELS, deep_tree, fitted_case, marked_up_tree, seeds
from generate import same_trees
from hypothesis import given, settings
from numpy.testing import assert_array_equal, assert_equal
from saved import make
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import KFold

import fasttree
from fasttree.model.file.withheld import without_unread_levels

BY_ROW = {"oob_prediction_", "oob_decision_function_"}
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files and limits")


@pytest.fixture(scope="module")
def reloaded(tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "model.ftree"

    def reload(model):
        model.save(path)
        return fasttree.load(path)

    return reload


def assert_same(twin, model, X):
    assert type(twin) is type(model)
    assert_equal(twin.get_params(), model.get_params())
    assert same_trees(twin, model)
    saved = [without_unread_levels(each._fitted()) for each in (twin, model)]
    assert (saved[0].schema.columns, saved[0].withheld) == (saved[1].schema.columns, saved[1].withheld)
    assert vars(twin).keys() - BY_ROW == vars(model).keys() - BY_ROW
    for name in [*vars(twin), "feature_importances_"]:
        if name.endswith("_") and name not in ("tree_", "estimator_", "estimators_"):
            assert_equal(getattr(twin, name), getattr(model, name))
    for method in ("predict", "predict_proba", "apply"):
        if hasattr(model, method):
            assert_equal(getattr(twin, method)(X), getattr(model, method)(X))
    assert twin.predict(X).dtype == model.predict(X).dtype


def test_every_public_estimator_is_covered():
    public = [name for name in fasttree.__all__ if name.endswith(("Classifier", "Regressor"))]
    files = {path.stem for path in make.FOLDER.glob("*/*.ftree")}
    pickles = {path.stem for path in make.FOLDER.glob("*/*.pickle")}
    assert sorted(AUTO + ESTIMATORS) == public == sorted(files) == sorted(pickles - set(make.CLUSTER_OPTIONS))


@pytest.mark.parametrize("path", sorted(make.FOLDER.glob("*/*.ftree")), ids=lambda path: path.stem)
def test_files_of_earlier_releases_predict_what_they_did(path):
    model = fasttree.load(path)
    assert type(model).__name__ == path.stem
    assert make.outputs(model) == json.loads(path.with_suffix(".json").read_text(encoding="ascii"))


@pytest.mark.parametrize("path", sorted(make.FOLDER.glob("*/*.pickle")), ids=lambda path: path.stem)
def test_pickles_of_earlier_releases_open_whole(path, reloaded):
    if path.stem.startswith("Dask"):
        pytest.importorskip("distributed")
    if np.lib.NumpyVersion(np.__version__) < "2.0.0":
        pytest.skip("NumPy 1 cannot open the arrays that NumPy 2 pickled")
    model, expected = pickle.loads(path.read_bytes()), json.loads(path.with_suffix(".json").read_text(encoding="ascii"))
    assert type(model).__name__ == path.stem
    assert make.outputs(model) == make.outputs(reloaded(model)) == expected
    settings = clone(model).get_params()
    if path.parent.name == "version-1-pickles":
        assert settings["ordered_features"] is None
    else:
        given = (make.OPTIONS | make.CLUSTER_OPTIONS)[path.stem]
        assert {name: settings[name] for name in given} == given


@pytest.mark.parametrize("name", AUTO + ESTIMATORS)
def test_every_estimator_comes_back_bit_for_bit(name, reloaded, tmp_path):
    model, X = make.fitted(name), make.table(60, 120)
    joblib.dump(model, tmp_path / "dump")
    mapped = joblib.load(tmp_path / "dump", mmap_mode="r")
    for twin in (reloaded(model), pickle.loads(pickle.dumps(model)), copy.deepcopy(model), mapped):
        assert_same(twin, model, X)
    model.save(tmp_path / "first")
    reloaded(model).save(tmp_path / "second")
    assert (tmp_path / "first").read_bytes() == (tmp_path / "second").read_bytes()


@given(seed=seeds)
@settings(max_examples=settings().max_examples // 2)
def test_awkward_models_come_back_bit_for_bit(reloaded, seed):
    model, _, _, _, probes = fitted_case(seed, outputs=(1, 1, 2))
    assert_same(reloaded(model), model, probes)


def test_a_tree_of_depth_over_a_thousand(reloaded):
    model, X = deep_tree()
    assert model.get_depth() > 1000
    assert_same(reloaded(model), model, X)
    assert_same(pickle.loads(pickle.dumps(model)), model, X)


@pytest.mark.parametrize("kind", [fasttree.DecisionTreeClassifier, fasttree.ID3Classifier, fasttree.C45Classifier])
def test_levels_are_still_matched_by_value(kind, reloaded):
    X = pd.DataFrame({"level": pd.Categorical(SEVEN_LEVELS * 3)})
    twin = reloaded(kind().fit(X, SEVEN_LEVELS * 3))
    for level in SEVEN_LEVELS:
        for cell in ([level], pd.Categorical([level], categories=SEVEN_LEVELS[::-1])):
            assert twin.predict(pd.DataFrame({"level": cell})).tolist() == [level]


def test_markup_is_kept(reloaded):
    model, X = marked_up_tree()
    assert_same(reloaded(model), model, X)


@pytest.mark.parametrize(
    "y",
    [
        np.array([True, False]),
        np.array([-3, 7], np.int8),
        np.array([2**63 + 1, 5], np.uint64),
        np.array([1, 2], np.float32),
        np.array([b"a", b"bc"]),
        np.array(["", "b"]),
        np.array(["a", "b"], object),
        np.array(["2024-01-01", "2025-01-01"], "M8[D]"),
    ],
    ids=lambda y: str(y.dtype),
)
def test_labels_keep_their_type(y, reloaded):
    model = fasttree.DecisionTreeClassifier().fit([[0], [1]], y)
    assert_same(reloaded(model), model, [[0], [1]])


def test_a_forest_keeps_its_samples_and_can_grow_on(reloaded):
    X, y = make.table(0, 60), np.arange(60) % 3
    model = fasttree.RandomForestClassifier(25, oob_score=True, warm_start=True, random_state=0).fit(X, y)
    twin = reloaded(model)
    assert_same(twin, model, X)
    assert_array_equal(twin.estimators_samples_, model.estimators_samples_)
    assert_same(*(forest.set_params(n_estimators=27).fit(X, y) for forest in (twin, model)), X)
    assert_same(reloaded(model[3]), model[3], X)
    del model.estimators_[2:]
    assert_same(reloaded(model), model, X)


@pytest.mark.parametrize(
    ("kind", "options", "name"),
    [
        (fasttree.DecisionTreeClassifier, {"pruning": "cv", "cv": KFold(3)}, "cv"),
        (fasttree.ExtraTreeClassifier, {"random_state": np.random.RandomState(0)}, "random_state"),
        (fasttree.RandomForestClassifier, {"n_estimators": 30, "random_state": 0, "oob_score": np.dot}, "oob_score"),
    ],
)
def test_a_parameter_that_is_not_plain_is_saved_as_its_default_and_pickled_as_it_is(kind, options, name, reloaded):
    X = make.table(0, 40)
    model = kind(**options).fit(X, X["smokes"])
    with pytest.warns(UserWarning, match=f"^{name} holds a .*the file has its default"):
        twin = reloaded(model)
    assert twin.get_params() == model.get_params() | {name: kind().get_params()[name]}
    assert_array_equal(twin.predict_proba(X), model.predict_proba(X))
    assert type(getattr(pickle.loads(pickle.dumps(model)), name)) is type(options[name])


@pytest.mark.filterwarnings("error")
def test_plain_parameters_of_every_kind_are_kept(reloaded):
    X = make.table(0, 40).drop(columns="seen")
    folds = [(np.arange(20), np.arange(20, 40)), (np.arange(20, 40), np.arange(20))]
    model = fasttree.DecisionTreeClassifier(
        max_depth=np.int64(3),
        class_weight={True: 2.0},
        costs={(True, False): 3},
        categorical_features=("smokes",),
        monotonic_cst={"dose": 1},
        pruning="cv",
        cv=folds,
    ).fit(X, X["smokes"])
    assert_same(reloaded(model), model, X)


class Subclass(fasttree.DecisionTreeClassifier):
    def fit(self, X, y):
        super().fit(X, y)
        self.note_ = "kept"
        return self


def test_a_subclass_loads_as_its_base_and_unpickles_as_itself(reloaded):
    model = Subclass().fit([[0], [1]], [0, 1])
    with pytest.warns(UserWarning, match="will load as a DecisionTreeClassifier"):
        assert type(reloaded(model)) is fasttree.DecisionTreeClassifier
    assert_same(pickle.loads(pickle.dumps(model)), model, [[0], [1]])


def test_a_subclass_that_predicts_otherwise_is_not_saved(tmp_path):
    class Doubling(fasttree.DecisionTreeRegressor):
        def predict(self, X):
            return 2 * super().predict(X)

    with pytest.raises(TypeError, match=r"Doubling has its own predict.*Use pickle"):
        Doubling().fit([[0], [1]], [0, 1]).save(tmp_path / "model")


def test_an_unfitted_estimator_pickles_but_does_not_save(tmp_path):
    model = clone(make.fitted("C45Classifier"))
    assert pickle.loads(pickle.dumps(model)).get_params() == model.get_params()
    with pytest.raises(NotFittedError):
        model.save(tmp_path / "model")
    assert list(tmp_path.iterdir()) == []


def test_the_bytes_are_as_documented(tmp_path):
    fasttree.DecisionTreeClassifier().fit(pd.DataFrame({"x": [1, 2, 2]}), ["a", "b", "b"]).save(tmp_path / "model")
    content = (tmp_path / "model").read_bytes()
    magic, version, header_size, data_size = struct.unpack_from("<12sIQQ", content)
    assert (magic, version, len(content)) == (b"\x89fasttree\r\n\x1a", 3, 64 + header_size + data_size)
    assert content[-32:] == hashlib.sha256(content[:-32]).digest()
    trees = json.loads(content[32 : 32 + header_size])["model"]["trees"]

    def array(name):
        dtype, shape, offset = map(trees[name]["$array"].get, ("dtype", "shape", "offset"))
        return np.ndarray(shape, dtype, content, 32 + header_size + offset).tolist()

    assert list(map(array, ("first_child", "feature", "threshold", "rows"))) == [[1, -1, -1], [0], [1.5], [3, 1, 2]]
    assert array("value") == [[1, 2], [1, 0], [0, 2]]


@posix_only
def test_a_write_that_runs_out_of_room_leaves_the_old_file(tmp_path):
    """The system's limit on a file's size stops a write part of the way, as a full disk does."""
    import resource

    path = tmp_path / "model"
    path.write_bytes(b"old")
    model, limits = deep_tree(500)[0], resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (5000, limits[1]))
    try:
        with pytest.raises(OSError, match="too large") as caught:
            model.save(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert caught.value.filename == str(path)
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], b"old")


@pytest.mark.parametrize("step", ["fsync", "replace"])
@pytest.mark.parametrize("failure", [OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()], ids=repr)
def test_a_late_failure_leaves_the_old_file(step, failure, tmp_path, monkeypatch):
    def fail(*_):
        raise failure

    path = tmp_path / "model"
    path.write_bytes(b"old")
    monkeypatch.setattr(os, step, fail)
    with pytest.raises(type(failure)):
        deep_tree(4)[0].save(path)
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], b"old")


def test_a_bad_path_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent.*model"):
        deep_tree(4)[0].save(tmp_path / "absent" / "model")
    with pytest.raises(OSError, match=tmp_path.name):
        deep_tree(4)[0].save(tmp_path)


@posix_only
def test_saving_keeps_links_and_permissions(tmp_path):
    target, link = tmp_path / "model", tmp_path / "link"
    target.touch(0o600)
    link.symlink_to(target)
    deep_tree(4)[0].save(link)
    assert (link.is_symlink(), stat.S_IMODE(target.stat().st_mode)) == (True, 0o600)
    assert fasttree.load(target).get_n_leaves() == 4


@posix_only
def test_a_model_goes_through_a_pipe(tmp_path):
    model, X = deep_tree(4)
    os.mkfifo(tmp_path / "pipe")
    writer = threading.Thread(target=model.save, args=[tmp_path / "pipe"])
    writer.start()
    assert_same(fasttree.load(tmp_path / "pipe"), model, X)
    writer.join()
