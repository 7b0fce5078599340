"""`fasttree train --scheduler`, from the command line to the model file."""

import json
import os
import socket

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from cluster_tools import assert_same_model, coarse_table, cut, on_cluster

import fasttree
from fasttree.cli import cluster as on_files
from fasttree.cli import main
from fasttree.files.parquet import Parquet

X, Y = coarse_table(3000)
X["day"] = X["day"].dt.date
LABELS = np.array(["low", "middle", "high"], dtype=object)[Y]
LABELS[::100] = None
KNOWN = np.arange(3000) % 100 > 0
WEIGHTS = 1 + np.arange(3000) % 3


@pytest.fixture(scope="module")
def parts(tmp_path_factory):
    """Three files of several row groups, and an empty one."""
    folder = tmp_path_factory.mktemp("parts")
    table = pa.Table.from_pandas(X.assign(y=LABELS, w=WEIGHTS))
    for number, (start, size) in enumerate([(0, 1200), (1200, 0), (1200, 300), (1500, 1500)]):
        pq.write_table(table.slice(start, size), folder / f"{number}.parquet", row_group_size=500)
    return str(folder / "*.parquet")


def test_training_at_an_address_gives_the_model_of_one_machine(cluster, parts, tmp_path, capsys):
    flags = ["--target", "y", "--weight", "w", "--max-depth", "4", "--model", str(tmp_path / "m.ft"), "--json"]
    assert not main(["train", parts, "--scheduler", cluster.scheduler_address, *flags])
    report = json.loads(capsys.readouterr().out)
    assert (report["rows"], report["dropped_rows"]) == (2970, 30)
    assert report["score"]
    local = fasttree.DecisionTreeClassifier(max_depth=4, max_bins=255).fit(X[KNOWN], LABELS[KNOWN], WEIGHTS[KNOWN])
    assert_same_model(fasttree.load(tmp_path / "m.ft"), local)


def test_boosting_gives_the_model_of_one_machine(cluster, parts, tmp_path, capsys):
    train = ["train", parts, "--target", "y", "--weight", "w", "--algorithm", "boosting", "--trees", "3"]
    train += ["--no-early-stopping", "--subsample", "0.7", "--json"]
    assert not main([*train, "--scheduler", cluster.scheduler_address, "--model", str(tmp_path / "cluster.ft")])
    assert json.loads(capsys.readouterr().out)["score"]
    assert not main([*train, "--no-score", "--model", str(tmp_path / "local.ft")])
    assert_same_model(fasttree.load(tmp_path / "cluster.ft"), fasttree.load(tmp_path / "local.ft"))


def test_max_bins_none_gives_the_exact_tree(cluster, tmp_path):
    rng = np.random.default_rng(0)
    table = pa.table({"x": rng.standard_normal(3000), "y": rng.choice(["no", "yes"], 3000)})
    pq.write_table(table, tmp_path / "all.parquet")
    train = ["train", str(tmp_path / "all.parquet"), "--target", "y", "--max-depth", "3", "--no-score"]
    exact = fasttree.DecisionTreeClassifier(max_depth=3).fit(table.select(["x"]), table["y"])
    for place in ["--scheduler", cluster.scheduler_address], ["--pruning", "none"]:
        assert not main([*train, *place, "--max-bins", "none", "--model", str(tmp_path / "m.ft")])
        assert_same_model(fasttree.load(tmp_path / "m.ft"), exact)


def test_the_scored_model_never_sees_the_held_out_rows(cluster, tmp_path):
    pq.write_table(pa.table({"x": np.arange(200), "y": np.arange(200.0) ** 2}), tmp_path / "all.parquet")
    options = {"target": "y", "features": ["x"], "weight": None, "kind": fasttree.DecisionTreeRegressor, "seed": 0}
    fit = on_files.train_on_cluster(
        Parquet([str(tmp_path / "all.parquet")], "all"),
        cluster.scheduler_address,
        parameters={},
        holdout=0.25,
        **options,
    )
    wrong = np.flatnonzero(fit.scored.predict(np.arange(200)[:, None]) != np.arange(200.0) ** 2)
    assert 30 < len(wrong) < 70
    assert wrong.tolist() == fit.held_out["x"].to_pylist()
    assert fit.estimator.get_n_leaves() == 200


def test_a_forest_for_a_quantity(cluster, parts, tmp_path, capsys):
    flags = ["--algorithm", "forest", "--trees", "3", "--max-depth", "2", "--no-score", "--model", str(tmp_path / "m")]
    assert not main(["train", parts, "--target", "b", "--scheduler", cluster.scheduler_address, *flags])
    assert "3,000 rows" in capsys.readouterr().out
    forest = fasttree.load(tmp_path / "m")
    assert (type(forest), len(forest)) == (fasttree.RandomForestRegressor, 3)


def test_a_local_cluster_listens_on_loopback_only(cluster):
    psutil = pytest.importorskip("psutil", reason="it comes with the dask extra")
    for pid in os.getpid(), *(nanny.pid for nanny in cluster.workers.values()):
        sockets = psutil.Process(pid).net_connections()
        assert {one.laddr.ip for one in sockets if one.status == psutil.CONN_LISTEN} == {"127.0.0.1"}


def test_a_damaged_part_is_named(cluster, tmp_path, capsys):
    pq.write_table(pa.table({"x": [1, 2], "y": ["a", "b"]}), tmp_path / "all.parquet")
    (tmp_path / "cut.parquet").write_bytes(b"PAR1")
    assert main(["train", str(tmp_path), "--target", "y", "--scheduler", cluster.scheduler_address])
    assert "cut.parquet is not a whole Parquet file" in capsys.readouterr().err


def test_hive_folders_and_parts_of_different_types(cluster, tmp_path):
    for year in range(2022, 2025):
        levels = pa.array([f"{year}-{row}" for row in range(100)] * 3).dictionary_encode()
        note = [np.nan] * 300 if year == 2022 else ["p", "q", "r"] * 100
        columns = {"c": levels.cast(pa.dictionary(pa.int8(), pa.string())), "note": note, "y": [str(year > 2023)] * 300}
        (tmp_path / f"year={year}").mkdir()
        pq.write_table(pa.table(columns), tmp_path / f"year={year}" / "0.parquet")
    flags = ["--target", "y", "--scheduler", cluster.scheduler_address, "--model", str(tmp_path / "m")]
    assert not main(["train", str(tmp_path), *flags])
    model, table = fasttree.load(tmp_path / "m"), fasttree.read_table(tmp_path)
    assert list(model.feature_names_in_) == ["c", "note", "year"]
    assert model.predict(table).tolist() == ["False"] * 600 + ["True"] * 300


def test_without_a_client_fit_says_how_to_get_one():
    with pytest.raises(RuntimeError, match=r"There is no Dask client\. Connect to a cluster first"):
        on_cluster.DaskDecisionTreeRegressor().fit(cut(X, []), cut(Y, []))


def test_errors_are_one_line(parts, capsys, monkeypatch):
    monkeypatch.setattr(on_files, "_SECONDS_TO_CONNECT", 0.2)
    with socket.socket() as closed:  # bound and not listening, so the port is ours and refuses
        closed.bind(("127.0.0.1", 0))
        nobody = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        for flags, message in [
            (["--scheduler", nobody], "No Dask scheduler answers"),
            (["--scheduler", nobody, "--pruning", "cv"], "cannot honour --pruning cv"),
        ]:
            assert main(["train", parts, "--target", "y", *flags])
            assert message in capsys.readouterr().err.splitlines()[-1]
