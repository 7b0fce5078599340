"""A damaged file is refused, with its fault named, even where its checksum is true."""

import io
import pickle
import struct
import tracemalloc

import numpy as np
import pytest
from saved import make

import fasttree
from fasttree.estimators.loading import read_estimator
from fasttree.model.file import container

TREE, REGRESSOR, ID3, FOREST = (
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "ID3Classifier",
    "ExtraTreesClassifier",
)
ABSENT = object()


def saved(name=TREE):
    return (make.FOLDER / "version-1" / f"{name}.ftree").read_bytes()


def edited(name, place, value):
    """A saved file with a true checksum and one entry changed: to `value`, or by it if it is a function."""
    holder = contents = container.unpack(io.BytesIO(saved(name)))
    *way, last = (int(key) if key.isdigit() else key for key in place.split("."))
    for key in way:
        if isinstance(holder[key], np.ndarray):
            holder[key] = holder[key].astype(np.result_type(holder[key], np.asarray(value)))
        holder = holder[key]
    if value is ABSENT:
        del holder[last]
    else:
        holder[last] = value(holder[last]) if callable(value) else value
    return b"".join(container.pack(contents))


@pytest.fixture
def load(tmp_path):
    def load(content):
        (tmp_path / "odd.ftree").write_bytes(content)
        return fasttree.load(tmp_path / "odd.ftree")

    return load


def test_every_cut_and_every_flipped_byte_is_noticed():
    content = saved()
    for place in range(len(content)):
        with pytest.raises(container.ModelFileError, match="cut short"):
            read_estimator(io.BytesIO(content[:place]))
        flipped = content[:place] + bytes([content[place] ^ 1 << place % 8]) + content[place + 1 :]
        with pytest.raises(container.ModelFileError, match="checksum" if place >= 32 else None):
            read_estimator(io.BytesIO(flipped))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty or cut short"),
        (b"a,b\n1,2\n", "not a fasttree model file"),
        (pickle.dumps([1]), "looks like a pickle"),
        (saved()[:500], "cut short, with 500 bytes"),
        (saved() + b"\0", "is oversized"),
        (saved()[:12] + struct.pack("<I", 4) + b"\xff" * 99, "format version 4, .* up to version 3. Upgrade fasttree"),
        (saved()[:12] + bytes(4) + saved()[16:], "no format version"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_error_names_the_file_and_the_fault(content, message, load):
    with pytest.raises(ValueError, match=rf"odd\.ftree' .*{message}"):
        load(content)


def array(dtype, shape, offset=0):
    return f'{{"$array": {{"dtype": "{dtype}", "shape": {shape}, "offset": {offset}}}}}'


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ("[]", "'estimator' is absent"),
        ("{", "header cannot be read"),
        ("[" * 100_000, "header cannot be read"),
        ('{"$set": [[]]}', "header cannot be read"),
        ('{"$call": "print"}', "unknown kind"),
        (array("|O", [1]), "unknown type"),
        (array("<f8", [-1]), "impossible shape"),
        (array("<f8", [2**31]), "larger than the file"),
        (array("<U1", [2]), "impossible values"),
        (f"[{array('<f8', [1])}, {array('<f8', [1])}]", "out of place"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_header_is_refused(header, message, load):
    with pytest.raises(ValueError, match=message):
        load(b"".join(container.seal(header.encode(), b"\xff" * 8)))


@pytest.mark.parametrize(
    "content",
    [saved()[:24] + struct.pack("<Q", 2**31) + saved()[32:], edited(TREE, "model.trees.n_nodes.0", 2**31 - 1)],
    ids=["bytes", "nodes"],
)
def test_a_declared_size_takes_no_memory(content, load):
    load(saved())
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match="short"):
            load(content)
        assert tracemalloc.get_traced_memory()[1] < 2**20
    finally:
        tracemalloc.stop()


DAMAGE = [
    (TREE, "model.trees.first_child.0", 10_000, "child index is out of range"),
    (TREE, "model.trees.first_child.0", 2**32 + 1, "index in 'first_child' is out of range"),
    (TREE, "model.trees.first_child.0", 0, "child index is out of range"),
    (TREE, "model.trees.first_child.0", 2, "not exactly one parent"),
    (TREE, "model.trees.first_child", lambda a: np.where(a < 0, -2, a), "child index is out of range"),
    (TREE, "model.trees.feature.0", 5, "column index is out of range"),
    (TREE, "model.trees.feature.0", -1, "column index is out of range"),
    (TREE, "model.trees.feature", lambda a: 0 * a, "does not suit its column"),
    (TREE, "model.trees.route.0", 64, "unknown kind"),
    (TREE, "model.trees.threshold.0", np.nan, "not a number"),
    (TREE, "model.trees.threshold", lambda a: a + 1000, "subset is out of range"),
    (TREE, "model.trees.subsets.0", 1000, "wrong sizes"),
    (TREE, "model.trees.subsets.1", 1000, "level that its column lacks"),
    (TREE, "model.trees.value", lambda a: a[:, 1:], "wrong type or shape"),
    (TREE, "model.trees.value", lambda a: a[1:], "too short"),
    (TREE, "model.trees.value", lambda a: np.vstack([a, a]), "too long"),
    (TREE, "model.trees.value", lambda a: -a, "negative or not finite"),
    (TREE, "model.trees.value", lambda a: 0 * a, "no weight"),
    (TREE, "model.trees.criteria.0", "poisson", "criterion is unknown"),
    (TREE, "model.trees.rows", ABSENT, "'rows' is absent"),
    (TREE, "model.schema.names.0", "ward", "name is wrong"),
    (TREE, "model.schema.kinds.0", "complex", "unknown kind"),
    (TREE, "model.schema.levels.1", ["a", "a", "b"], "levels are wrong"),
    (TREE, "model.classes.0", np.array([1, 1, 2]), "classes are wrong"),
    (TREE, "model.costs", np.ones((2, 2)), "'costs' has the wrong type or shape"),
    (TREE, "model.n_outputs", 2, "do not match the outputs"),
    (TREE, "estimator", "read_table", "does not have"),
    (TREE, "estimator", ID3, "do not suit the estimator"),
    (TREE, "parameters.n_jobs", "many", "'n_jobs' parameter"),
    (TREE, "facts.__class__", 1, "misnamed"),
    (ID3, "model.trees.threshold", lambda a: a + 1, "one branch for each level"),
    (REGRESSOR, "model.trees.value.0", np.inf, "not finite"),
    (REGRESSOR, "facts.cv_results_", [], "'leaves' is absent"),
    (REGRESSOR, "facts.cv_results_.loss", np.zeros(0), "'loss' has the wrong type or shape"),
    (FOREST, "facts.seeds", lambda a: a[1:], "'seeds' has the wrong type or shape"),
    (FOREST, "facts.seeds.0", 2**62, "seed is out of range"),
    (FOREST, "facts.bagging.n_rows", 0, "size of the samples"),
    (FOREST, "facts.bagging.weights", np.ones(3), "'weights' has the wrong type or shape"),
    (FOREST, "facts.bagging.other", 1, "unknown entry"),
]


@pytest.mark.filterwarnings("ignore:The model file sets")
@pytest.mark.parametrize(("name", "place", "value", "message"), DAMAGE, ids=[row[1] for row in DAMAGE])
def test_damage_under_a_true_checksum_is_refused(name, place, value, message, load):
    with pytest.raises(ValueError, match=rf"odd\.ftree' .*{message}"):
        load(edited(name, place, value))


@pytest.mark.parametrize(
    ("options", "entries", "message"),
    [
        ({}, {"offset": 3}, "offset is wrong"),
        ({}, {"offset": -1}, "offset is wrong"),
        ({}, {"offset": True}, "offset is wrong"),
        ({}, {"offset": 2}, "offset is wrong"),  # a column of levels
        ({"multi_strategy": "multi_output_tree"}, {"offset": 0}, "offset is wrong"),
        ({"multi_strategy": "multi_output_tree"}, {"vector_leaves": 1}, "'vector_leaves' is wrong"),
        ({"multi_strategy": "multi_output_tree"}, {"vector_leaves": False}, "'value' has the wrong type or shape"),
        ({"multi_strategy": "multi_output_tree"}, {"start": np.zeros(2)}, "'value' has the wrong type or shape"),
    ],
)
def test_a_wrong_offset_or_width_of_leaves_is_refused(options, entries, message, load, tmp_path):
    k = np.arange(60)
    X, y = {"a": k, "b": k % 7, "c": np.array(["x", "y"])[k % 2]}, k // (20 if options else 30)
    fasttree.HistGradientBoostingClassifier(max_iter=3, **options).fit(X, y).save(tmp_path / "sound.ftree")
    contents = container.unpack(io.BytesIO((tmp_path / "sound.ftree").read_bytes()))
    contents["model"]["sum"] |= entries
    with pytest.raises(ValueError, match=message):
        load(b"".join(container.pack(contents)))


@pytest.fixture(scope="module")
def with_ranges(tmp_path_factory):
    k, path = np.arange(90), tmp_path_factory.mktemp("ranges") / "sound.ftree"
    fasttree.AutoBoostingRegressor().fit({"a": k % 11}, k % 11 * (k % 4)).save(path)
    return path.read_bytes()


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"columns": [7]}, "ranges do not suit"),
        ({"errors": np.array([2.0, 1.0])}, "errors of the ranges"),
        ({"errors": np.zeros(0)}, "errors of the ranges"),
        ({"n_rows": 1}, "errors of the ranges"),
        ({"least": np.array([np.nan])}, "errors of the ranges"),
        ({"start": np.array([np.inf])}, "could be infinite"),
        ({"trees": {}}, "'criteria' is absent"),
    ],
)
def test_wrong_ranges_are_refused(entries, message, with_ranges, load):
    contents = container.unpack(io.BytesIO(with_ranges))
    contents["model"]["intervals"] |= entries
    with pytest.raises(ValueError, match=message):
        load(b"".join(container.pack(contents)))


def test_classes_that_onnx_cannot_hold_are_refused(load):
    with pytest.raises(ValueError, match="no type for classes such as 1"):
        fasttree.export_onnx(load(edited(TREE, "model.classes.0", np.array([1, "a", "b"], object))))


def test_parameters_of_other_releases_do_no_harm(load):
    expected = make.outputs(load(saved()))
    assert make.outputs(load(edited(TREE, "parameters.max_bins", ABSENT))) == expected
    with pytest.warns(UserWarning, match="sets 'novelty'"):
        assert make.outputs(load(edited(TREE, "parameters.novelty", 1))) == expected


def test_a_pickle_is_checked_as_a_file_is(load):
    model, blank = load(saved()), fasttree.DecisionTreeClassifier()
    later, damaged = model.__getstate__(), model.__getstate__()
    later["_fitted_state"]["version"] += 1
    damaged["_fitted_state"]["model"]["trees"]["first_child"][0] = 100
    with pytest.raises(ValueError, match="pickled DecisionTreeClassifier has format version 4"):
        blank.__setstate__(later)
    with pytest.raises(ValueError, match="pickled DecisionTreeClassifier is damaged: a child index"):
        blank.__setstate__(damaged)
