"""Fuzz the model loader: any file is refused with ModelFileError, or gives a model that can be used.

Usage: python ci/fuzz_model.py [SECONDS [libFuzzer flags]]

Random bytes would never pass the checksum. So an input is a list of edits to one of the files in
tests/saved or to `with_optional_entries()`, to its values or to its bytes, and the result is given a true checksum.
A finding is written to the current directory as crash-*, timeout-* or oom-*. Add its edit to
tests/model/file/test_damaged_files.py.
"""

import copy
import io
import json
import pickle
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import atheris
import numpy as np
import pandas as pd
import pyarrow as pa
import sklearn.metrics  # noqa: F401  (before instrumenting, which is slow)

# Only the loader guides the search. The exports are run too, but instrumenting them takes longer than a short run.
with atheris.instrument_imports(include=["fasttree"]):
    import fasttree
    from fasttree.data.schema import Column
    from fasttree.estimators.base_forest import Forest
    from fasttree.estimators.loading import read_estimator
    from fasttree.model.display import Display
    from fasttree.model.file import container
    from fasttree.model.file.state import model_state


def with_optional_entries() -> dict[str, Any]:
    """What no saved file has: derived columns, display labels, short thresholds and splits set by hand."""
    k = np.arange(200)
    seen = pd.to_datetime(k * 977, unit="h", utc=True).tz_convert("Europe/Paris")
    X = pd.DataFrame({"a": k * 37 % 101, "b": k * 53 % 103, "ward": np.array(["x", "y", "z"])[k % 3], "seen": seen})
    y = np.where((X["a"] > X["b"]) & (seen.day_of_week < 5), "ill", "well")
    tree = fasttree.DecisionTreeClassifier(derived_features=["calendar", "pairs"], max_depth=3).fit(X, y)
    model = tree.resplit(0, X, y, column="ward", levels=["x"], max_leaf_nodes=6)._fitted()
    model = replace(model, display=Display({"a": "A"}, {"ward": {"x": "X"}}, {"ill": "Ill"}))
    splits = model.trees[0]
    last = np.flatnonzero(~splits.is_leaf)[-1]
    model = replace(model, short_thresholds={(int(splits.feature[last]), float(splits.threshold[last])): 0.5})
    return contents_of(tree, model)


def contents_of(estimator: Any, model: Any) -> dict[str, Any]:
    facts = dict(estimator.fitted_model().attributes)
    return {"estimator": type(estimator).__name__, "parameters": {}, "model": model_state(model), "facts": facts}


def boosted_with_controls() -> list[dict[str, Any]]:
    """Sums with an offset, with vector leaves for classes and for quantities, and with ranges."""
    k = np.arange(90)
    X, vector = np.c_[k % 11, k % 7, k % 5], {"max_iter": 2, "multi_strategy": "multi_output_tree"}
    estimators = [
        fasttree.HistGradientBoostingClassifier(max_iter=2, offset_feature=1).fit(X, k % 11 > 5),
        fasttree.HistGradientBoostingClassifier(**vector).fit(X, k % 11 // 4),
        fasttree.HistGradientBoostingRegressor(**vector).fit(X, X[:, :2]),
        fasttree.AutoBoostingRegressor().fit(X, k % 11 * (k % 4)),
    ]
    return [contents_of(each, each.fitted_model().model) for each in estimators]


SAVED = sorted(Path(__file__).parents[1].glob("tests/saved/*/*.ftree"))
SEEDS = [container.unpack(io.BytesIO(path.read_bytes())) for path in SAVED]
SEEDS += boosted_with_controls() * 2 + [with_optional_entries()] * 6
INTEGERS = [0, 1, 2, -1, -2, 3, 4, 8, 16, 18, 63, 64, 255, 2**31 - 1, 2**31, 2**32, 2**63 - 1, 2**63, 10**400]
FLOATS = [0.5, -0.5, 5e-324, 1e-300, 1e19, -1e19, 1e154, 1.7e308, -1.7e308, np.inf, -np.inf, np.nan]
WORDS = ["", "\0", "\ud800", "number", "boolean", "category", "date", "datetime", "time", "duration", "UTC", "../x"]
WORDS += ["gini", "entropy", "poisson", "error", "cv", "cost", "cv_results_", "classes_", "kept", "trained_from"]
WORDS += ["ordered", "hour", "weekday", "greater", "difference", "ratio", "newton", "exp", "logistic", "softmax"]
VALUES = [None, True, [], {}, (), [[]], {"": 0}, np.zeros(0), np.ones((2, 2)), np.zeros((2**40, 0)), np.array(1)]
VALUES += [*INTEGERS, *FLOATS, *WORDS, *(seed["estimator"] for seed in SEEDS)]
DTYPES = ["?", "i1", "u8", "i8", "f2", "f4", "f8", "U3", "S3", "M8[D]", "M8[ns]", "m8[s]", "m8[Y]", "O"]
REFUSAL = re.compile("SQL|ONNX|database|several outputs")
UNITS = {
    "date": pa.timestamp("us"),
    "datetime": pa.timestamp("us"),
    "time": pa.time64("us"),
    "duration": pa.duration("us"),
}


def places(holder: Any) -> Iterator[tuple[Any, Any]]:
    for key in holder if isinstance(holder, dict) else range(len(holder)):
        yield holder, key
        if isinstance(holder[key], dict | list):
            yield from places(holder[key])


def edit_array(array: np.ndarray, choose: Callable[[Any], Any]) -> np.ndarray:
    match choose(range(8)):
        case 0:
            return array.astype(choose(DTYPES))
        case 1:
            return choose([array[1:], array[:-1], array[::-1], array.T, array[None], np.concatenate([array, array])])
        case 2:
            return array * choose(FLOATS)
    number = choose([*INTEGERS, *FLOATS, *array.flat[:50]])
    array = array.astype(np.result_type(array, np.min_scalar_type(number)), order="C")
    array.flat[choose(range(array.size))] = number
    return array


def edit_values(contents: dict[str, Any], choose: Callable[[Any], Any]) -> None:
    everywhere = list(places(contents))
    arrays = [(holder, key) for holder, key in everywhere if isinstance(holder[key], np.ndarray)]
    match choose(range(8)):
        case 0:
            holder, key = choose(everywhere)
            del holder[key]
        case 1:
            choose([contents["facts"], contents["parameters"], contents["facts"].get("bagging", {})])[choose(WORDS)] = (
                copy.deepcopy(choose(VALUES))
            )
        case 2 | 3 | 4:
            holder, key = choose(everywhere)
            holder[key] = copy.deepcopy(choose(VALUES))
        case _:
            holder, key = choose(arrays)
            holder[key] = edit_array(holder[key], choose)


def damaged_file(instructions: bytes) -> bytes | None:
    """None if the edits make no sense, such as a product of text."""
    provider = atheris.FuzzedDataProvider(instructions)

    def choose(options: Any) -> Any:
        return options[provider.ConsumeIntInRange(0, max(len(options) - 1, 0))]

    contents, data = copy.deepcopy(choose(SEEDS)), bytearray()
    try:
        for _ in range(choose([1, 1, 2, 4])):
            edit_values(contents, choose)
        header = bytearray(json.dumps(container.encode(contents, data)), "ascii")
        for _ in range(choose([0, 0, 0, 0, 1, 3])):
            part = choose([header, data])
            start = choose(range(len(part)))
            part[start : start + choose([1, 1, 0, 8])] = provider.ConsumeBytes(choose([1, 1, 0, 8]))
    except (ArithmeticError, AttributeError, LookupError, MemoryError, TypeError, ValueError):
        return None
    return b"".join(container.seal(bytes(header), data))


def cells(column: Column, rng: np.random.Generator) -> Any:
    gaps = rng.random(12) < 0.2
    if column.kind in UNITS:
        is_zoned = column.timezone is not None and pa.types.is_timestamp(UNITS[column.kind])
        unit = pa.timestamp("us", "UTC") if is_zoned else UNITS[column.kind]
        return pa.array(rng.integers(0, 86_400_000_000, 12), unit, mask=gaps).to_pylist()
    if column.has_levels:
        return [[*column.levels, None][k] for k in rng.integers(0, len(column.levels) + 1, 12)]
    return np.where(gaps, np.nan, rng.integers(0, 2 if column.kind == "boolean" else 11, 12))


def use(model: Any) -> None:
    rng, columns = np.random.default_rng(0), model._fitted().schema.inputs.columns
    X = pd.concat([pd.Series(cells(column, rng), dtype=object) for column in columns], axis=1)
    X.columns = pd.Index([column.name for column in columns], dtype=object)
    if (offset := model._fitted().combination.offset) is not None:  # in which a gap is refused
        X[columns[offset].name] = rng.random(12)
    model.on_unknown = "route"
    model.predict(X)
    with suppress(UnicodeEncodeError):  # Arrow refuses an unpaired surrogate, which a Python name or level may have
        fasttree.export_nodes(model, X=X)
    if model.kind.family == "boosting":
        list(model.staged_predict(X))
    if (intervals := model._fitted().intervals) is not None and intervals.n_rows >= 9:  # fewer allow no such range
        model.fitted_model().predict_interval(X, 0.8)
    pickle.dumps(model)
    compile(fasttree.export_python(model), "exported", "exec")
    bagging = isinstance(model, Forest) and model.fitted_model().attributes["bagging"]
    if bagging and (bagging["n_draws"] or bagging["n_rows"]) < 10**6:  # more is a fair reason to need memory
        assert len(model.estimators_samples_) == len(model)
    tree = getattr(model, "estimators_", [model])[0]
    tree.on_unknown = "route"
    tree.decision_path(X)
    tree.collapse(0).predict(X)
    fasttree.explain(tree, X)
    fasttree.export_html(tree, X=X, style="plain")
    fasttree.export_text(tree, show_weights=True)
    fasttree.export_rules(tree)
    fasttree.export_graphviz(tree, filled=True, proportion=True)
    may_refuse = [partial(fasttree.export_sql, dialect=dialect) for dialect in ("sqlite", "postgresql")]
    for export in (*may_refuse, fasttree.export_onnx, partial(fasttree.shap_values, X=X)):
        try:
            export(model)
        except ValueError as error:
            if not REFUSAL.search(str(error)):
                raise


def try_one(instructions: bytes) -> None:
    content = damaged_file(instructions)
    if content is None:
        return
    try:
        model = read_estimator(io.BytesIO(content))
    except container.ModelFileError:
        return
    use(model)


def main() -> None:
    seconds, *flags = sys.argv[1:] or ["60"]
    warnings.simplefilter("ignore")
    use(read_estimator(io.BytesIO(b"".join(container.pack(SEEDS[-1])))))  # late imports must not count as a timeout
    limits = [f"-max_total_time={seconds}", "-max_len=64", "-len_control=0", "-timeout=10", "-rss_limit_mb=2048"]
    atheris.Setup([sys.argv[0], *limits, *flags], try_one)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
