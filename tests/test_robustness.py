"""Ctrl-C, lack of memory, forks, threads and leaks. Each risky one runs in a process of its own."""

import os
import shutil
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from generate import mixed_table
from sklearn.base import clone

import fasttree
from fasttree.model.threads import count_threads

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's signals, limits and /proc")
PRELUDE = """
import os, signal, sys, threading, warnings
import numpy as np
import fasttree
from generate import mixed_table, trees_of
warnings.simplefilter("ignore")
rng = np.random.default_rng(0)
def status(field):
    return next(int(line.split()[1]) for line in open("/proc/self/status") if line.startswith(field))
def scan_of(X, y):
    import pyarrow.csv, tempfile
    with tempfile.NamedTemporaryFile(suffix=".csv") as file:
        pyarrow.csv.write_csv(pyarrow.table({**{f"x{c}": x for c, x in enumerate(X.T)}, "y": y}), file.name)
        return fasttree.scan_table(file.name)
"""


def run(code, **environment):
    folders = [Path(fasttree.__file__).parents[1], Path(__file__).parent / "support"]
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(map(str, folders)), **environment}
    command = [sys.executable, "-P", "-X", "faulthandler", "-c", PRELUDE + textwrap.dedent(code)]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=600, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


@linux_only
def test_ctrl_c_stops_a_fit_that_would_take_hours():
    run("""
        x = np.arange(2_000_000.0)  # alternating classes peel off one row at a time
        X, y = np.column_stack([x, x]), x % 2
        for model in (
            fasttree.DecisionTreeClassifier(n_jobs=1),
            fasttree.DecisionTreeRegressor(n_jobs=3, max_leaf_nodes=10**6),
            fasttree.ID3Classifier(n_jobs=2),
            fasttree.RandomForestClassifier(50, bootstrap=False, n_jobs=2),
        ):
            before = model.fit(X[:10], y[:10]).apply(X[:10])
            threading.Timer(0.7, os.kill, (os.getpid(), signal.SIGINT)).start()
            try:
                model.fit(X, y)
                sys.exit("the fit ended by itself")
            except KeyboardInterrupt:
                assert np.array_equal(model.apply(X[:10]), before)
    """)


@linux_only
def test_ctrl_c_stops_boosting_and_lookahead():
    run("""
        X = rng.random((100_000, 200), dtype=np.float32)
        y = rng.integers(0, 30, len(X))
        for model, quick, slow in (
            (fasttree.HistGradientBoostingClassifier(n_iter_no_change=999), {"max_iter": 1}, {"max_iter": 999}),
            (fasttree.DecisionTreeClassifier(splitter="lookahead", n_jobs=2), {"max_depth": 1}, {"max_depth": 8}),
        ):
            before = model.set_params(**quick).fit(X[:99], y[:99] % 2).apply(X[:10])
            threading.Timer(1.5, os.kill, (os.getpid(), signal.SIGINT)).start()
            try:
                model.set_params(**slow).fit(X, y)
                sys.exit("the fit ended by itself")
            except KeyboardInterrupt:
                assert np.array_equal(model.apply(X[:10]), before)
    """)


@linux_only
def test_ctrl_c_stops_auto_models_and_scans_and_leaves_no_thread_or_file(tmp_path):
    run(
        """
        import gc, tempfile
        X = rng.random((40_000, 60), dtype=np.float32)
        y = (X[:, :30].sum(axis=1) * 9).astype(int) % 2 + (X[:, 0] * 10).astype(int) * 2
        scan = scan_of(X[:, :3], y)
        endless = {"max_iter": 10**5, "early_stopping": False, "multi_strategy": "multi_output_tree", "n_jobs": 2}
        for model, rows in (
            (fasttree.AutoBoostingClassifier(n_jobs=2), (X, y)),
            (fasttree.AutoTreeRegressor(n_jobs=2), (X, X.sum(axis=1))),
            (fasttree.HistGradientBoostingClassifier(**endless), (X, y)),
            (fasttree.HistGradientBoostingClassifier(**endless), (scan, "y")),
        ):
            quick = {"max_iter": 1} if "max_iter" in model.get_params() else {}
            options = model.get_params()
            before = model.set_params(**quick).fit(X[:20], y[:20] % 2).predict(X[:10])
            threading.Timer(0.4, os.kill, (os.getpid(), signal.SIGINT)).start()
            try:
                while True:  # a fast machine may end a fit first
                    model.set_params(**options).fit(*rows)
                    before = model.predict(X[:10])
            except KeyboardInterrupt:
                assert np.array_equal(model.predict(X[:10]), before)
        assert np.array_equal(scan["y"], y)
        del scan, rows
        gc.collect()
        assert os.listdir(tempfile.gettempdir()) == []
        assert all(isinstance(thread, threading.Timer) for thread in threading.enumerate()[1:])
        """,
        TMPDIR=str(tmp_path),
    )


@linux_only
def test_running_out_of_memory_at_any_point_is_a_memory_error():
    output = run(
        """
        import resource
        X = rng.random((100_000, 4))
        X[:, 1] = np.floor(X[:, 1] * 30)
        X[rng.random(X.shape) < 0.02] = np.nan
        y = rng.integers(0, 3, len(X))
        for model in (
            fasttree.DecisionTreeClassifier(n_jobs=2, categorical_features=[1], max_depth=40),
            fasttree.DecisionTreeRegressor(n_jobs=2, criterion="absolute_error", max_leaf_nodes=99),
            fasttree.C45Classifier(n_jobs=2, categorical_features=[1], max_depth=12),
            fasttree.RandomForestRegressor(2, n_jobs=2, max_bins=64, random_state=0),
            fasttree.HistGradientBoostingClassifier(max_iter=2, n_jobs=2, categorical_features=[1], random_state=0),
            fasttree.DecisionTreeClassifier(splitter="lookahead", max_leaf_nodes=3, n_jobs=2, categorical_features=[1]),
        ):
            expected = model.fit(X, y).predict(X)
            failures = 0
            for megabytes in 0, 1, 2, 3, 4, 6, 8, 10, 12, 16, 20:
                resource.setrlimit(resource.RLIMIT_AS, ((status("VmSize") << 10) + (megabytes << 20), -1))
                try:
                    model.fit(X, y)
                except MemoryError:
                    failures += 1
                finally:
                    resource.setrlimit(resource.RLIMIT_AS, (-1, -1))
                assert np.array_equal(model.predict(X), expected)
            print(failures)
        """,
        MALLOC_ARENA_MAX="1",  # so that freed memory is returned, and counts against the limit again
        MALLOC_MMAP_THRESHOLD_="16384",
    )
    assert min(map(int, output.split())) >= 3


@linux_only
def test_running_out_of_memory_in_auto_models_and_scans_is_a_memory_error():
    output = run(
        """
        import contextlib, resource
        X = rng.random((20_000, 4))
        y = (X[:, 0] * 3).astype(int)
        scan = scan_of(X, y)
        vector = {"max_iter": 2, "multi_strategy": "multi_output_tree", "subsample": 0.5, "random_state": 0}
        fits = (
            (fasttree.AutoBoostingRegressor(n_jobs=2), (X[:3000], y[:3000])),
            (fasttree.AutoTreeClassifier(n_jobs=2), (X[:3000], y[:3000])),
            (fasttree.HistGradientBoostingClassifier(n_jobs=2, **vector), (X, y)),
            (fasttree.HistGradientBoostingClassifier(n_jobs=2, **vector), (scan, "y")),
        )
        fits[3][0].fit(scan_of(X[:99], y[:99]), "y")  # an import that lacks memory fails in other ways
        for number, (model, rows) in enumerate(fits):
            before = model.fit(X[:40], y[:40]).predict(X[:99])
            for kilobytes in 0, 200, 400, 800, 1600:
                if os.fork() == 0:
                    signal.alarm(60)  # a child that hangs must not outlive the test
                    # NumPy itself crashes if it gets no 64 kB buffer for a cast, so holes of 72 kB stay free.
                    ballast = [bytes(72 << 10) for _ in range(600)]
                    del ballast[::2]
                    size = status("VmSize")
                    resource.setrlimit(resource.RLIMIT_AS, (size << 10, -1))
                    with contextlib.suppress(MemoryError):  # what the imports freed could serve a whole fit
                        while True:
                            ballast.append(bytes(80 << 10))
                    resource.setrlimit(resource.RLIMIT_AS, ((size + kilobytes) << 10, -1))
                    try:
                        model.fit(*rows)
                    except MemoryError:
                        resource.setrlimit(resource.RLIMIT_AS, (-1, -1))
                        assert np.array_equal(model.predict(X[:99]), before)
                        print(number, flush=True)
                    os._exit(0)
                assert os.wait()[1] == 0
        """,
        MALLOC_ARENA_MAX="1",
        MALLOC_MMAP_THRESHOLD_="80000",
        ARROW_DEFAULT_MEMORY_POOL="system",  # the others reserve their addresses beforehand
    )
    assert set(output.split()) == {"0", "1", "2", "3"}


@linux_only
def test_a_thread_that_starts_without_memory_does_not_end_the_process():
    output = run("""
        import resource
        X = rng.random((120_000, 6))
        forest = fasttree.RandomForestRegressor(8, max_bins=64, max_depth=2, n_jobs=8)
        forest.fit(X[:99], X[:99, 0])
        for megabytes in range(0, 120, 6):
            if (child := os.fork()) == 0:
                resource.setrlimit(resource.RLIMIT_AS, ((status("VmSize") << 10) + (megabytes << 20), -1))
                try:
                    forest.fit(X, X[:, 0])
                except MemoryError:
                    pass
                os._exit(0)
            print(os.waitpid(child, 0)[1])
    """)
    assert output.split() == ["0"] * 20


@linux_only
def test_a_forked_child_fits_and_predicts():
    run("""
        X, y = rng.random((30_000, 5)), rng.integers(0, 2, 30_000)
        models = fasttree.DecisionTreeClassifier(n_jobs=2), fasttree.RandomForestClassifier(2, n_jobs=2, random_state=0)
        expected = [model.fit(X, y).predict(X) for model in models]
        if os.fork() == 0:
            os._exit(int(not np.array_equal([model.fit(X, y).predict(X) for model in models], expected)))
        assert os.wait()[1] == 0
    """)


@linux_only
def test_a_forked_child_fits_auto_models_and_its_parent_s_scan():
    run("""
        X = rng.random((300, 3))
        y = (X[:, 0] * 3).astype(int)
        scan = scan_of(X, y)
        models = fasttree.AutoBoostingClassifier(n_jobs=2), fasttree.AutoTreeClassifier(n_jobs=2)
        def answers():
            return [model.fit(scan, "y").predict_proba(X) for model in models]
        expected = answers()
        if os.fork() == 0:
            signal.alarm(60)  # a child that hangs must not outlive the test
            sys.exit(not np.array_equal(answers(), expected))  # which runs its finalizers
        assert os.wait()[1] == 0
        assert np.array_equal(scan["y"], y)
    """)


@linux_only
def test_a_thousand_fits_leak_neither_memory_nor_threads():
    run("""
        import ctypes, gc, time
        class Heap(ctypes.Structure):
            _fields_ = [(name, ctypes.c_size_t) for name in "a b c d mapped f g used i j".split()]
        heap = ctypes.CDLL(None).mallinfo2
        heap.restype = Heap
        X, y = np.floor(rng.random((1000, 24)) * np.geomspace(3, 3000, 24)), rng.integers(0, 3, 1000)
        X[rng.random(X.shape) < 0.02] = np.nan
        shared = {"max_depth": 3, "n_jobs": 2, "categorical_features": [5]}
        models = [
            fasttree.DecisionTreeClassifier(max_leaf_nodes=6, **shared),
            fasttree.DecisionTreeRegressor(criterion="absolute_error", ccp_alpha=1e-9, **shared),
            fasttree.C45Classifier(**shared),
            fasttree.RandomForestRegressor(2, max_bins=8, **shared),
            fasttree.HistGradientBoostingClassifier(max_iter=2, **shared),
            fasttree.HistGradientBoostingClassifier(
                max_iter=2, multi_strategy="multi_output_tree", subsample=0.5, splitter="random", **shared
            ),
            fasttree.DecisionTreeClassifier(splitter="lookahead", max_leaf_nodes=2, **shared),
        ]
        def in_use_after(n_fits):
            for i in range(n_fits):
                models[i % len(models)].fit(X, y).predict(X)
            gc.collect()
            time.sleep(0.5)  # for the last threads to end
            return heap().used + heap().mapped, status("Threads")
        (before, threads_before), (after, threads_after) = in_use_after(100), in_use_after(1000)
        assert after - before < 100_000, after - before
        assert threads_after == threads_before
    """)


def test_the_portable_kernels_give_the_same_bits_as_avx2():
    code = """
        import hashlib
        X, y = mixed_table(20_000)
        numbers = X.select_dtypes("number").to_numpy(np.float32)
        for kind in fasttree.DecisionTreeRegressor, fasttree.ExtraTreeRegressor, fasttree.RandomForestClassifier:
            model = kind(random_state=0, **({"n_estimators": 2} if "Forest" in kind.__name__ else {}))
            tree = trees_of(model.fit(numbers, y, rng.random(len(y))))[0]
            for array in tree.threshold, tree.value, model.predict(numbers):
                print(hashlib.sha256(array.tobytes()).hexdigest())
        boosted = fasttree.HistGradientBoostingClassifier(max_iter=3, random_state=0).fit(X, y)
        print(hashlib.sha256(boosted.predict_proba(X).tobytes() + boosted.train_score_.tobytes()).hexdigest())
    """
    assert run(code) == run(code, FASTTREE_NO_AVX2="1") != ""


@pytest.mark.parametrize(
    "model",
    [
        fasttree.C45Classifier(),
        fasttree.RandomForestClassifier(10),
        fasttree.HistGradientBoostingClassifier(max_iter=9),
        fasttree.HistGradientBoostingClassifier(max_iter=9, multi_strategy="multi_output_tree"),
    ],
    ids=["c45", "forest", "boosting", "vector leaves"],
)
def test_predicting_from_several_threads(model):
    X, y = mixed_table(4000)
    model.fit(X, y)
    with ThreadPoolExecutor(8) as pool:  # the first calls also race to make the prediction layout
        found = list(pool.map(lambda i: model.predict_proba(X[i:]), range(32)))
    expected = model.predict_proba(X)
    assert all(np.array_equal(part, expected[i:]) for i, part in enumerate(found))


@pytest.mark.parametrize(
    "model",
    [
        fasttree.HistGradientBoostingClassifier(max_iter=5, n_jobs=2),
        fasttree.DecisionTreeClassifier(splitter="lookahead", max_leaf_nodes=4, n_jobs=2),
    ],
    ids=["boosting", "lookahead"],
)
def test_fitting_from_several_threads(model):
    X, y = mixed_table(4000)
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda _: clone(model).fit(X, y).predict_proba(X), range(4)))
    assert all(np.array_equal(part, model.fit(X, y).predict_proba(X)) for part in found)


@pytest.mark.parametrize("kind", [fasttree.AutoBoostingRegressor, fasttree.AutoTreeRegressor])
def test_several_threads_share_a_scan_and_a_model_with_ranges(kind, tmp_path):
    X, _ = mixed_table(200)
    X.assign(y=X.select_dtypes("number").sum(axis=1)).to_csv(tmp_path / "rows.csv", index=False)
    scan = fasttree.scan_table(tmp_path / "rows.csv")
    with ThreadPoolExecutor(3) as pool:
        models = list(pool.map(lambda _: kind(n_jobs=2).fit(scan, "y"), range(3)))
        found = list(pool.map(lambda model: model.predict_interval(scan), models * 3))
    expected = kind(n_jobs=1).fit(scan, "y").predict_interval(scan)
    assert all(np.array_equal(part, expected) for part in found)


def test_thread_counts(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    cores = count_threads(-1)
    assert (count_threads(None), count_threads(-2), count_threads(5)) == (cores, max(cores - 1, 1), 5)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert (count_threads(None), count_threads(-1)) == (1, cores)


def test_a_tree_with_many_classes_is_refused_before_it_fills_the_machine(monkeypatch):
    monkeypatch.setattr("fasttree.learn.settings._memory_size", lambda: 2**24)
    rng = np.random.default_rng(0)
    with pytest.raises(ValueError, match=r"500 classes.*use a regressor"):
        fasttree.DecisionTreeClassifier().fit(rng.random((5000, 2)), np.arange(5000) % 500)


def test_an_unbuilt_source_folder_says_what_to_do(tmp_path):
    shutil.copytree(
        Path(fasttree.__file__).parent, tmp_path / "fasttree", ignore=shutil.ignore_patterns("*.so", "*.pyd")
    )
    done = subprocess.run([sys.executable, "-S", "-c", "import fasttree"], cwd=tmp_path, capture_output=True, text=True)
    assert "not compiled" in done.stderr
    assert "pip install -e ." in done.stderr
