"""Reading a CSV file, and boosting on a Parquet file that is streamed or read whole."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv, parquet

from . import peers, tables, workloads
from .measuring import THREADS, Figures, Measured, timed, tracked

_MODEL = f"model = fasttree.HistGradientBoostingClassifier(early_stopping=False, n_jobs={THREADS})"
_FLAGS = f"--target y --algorithm boosting --trees 100 --no-early-stopping --jobs {THREADS}".split()
PROGRAMS = {
    "read_table": f"{_MODEL}; table = fasttree.read_table(path); model.fit(table.drop_columns('y'), table['y'])",
    "scan_table": f"{_MODEL}; model.fit(fasttree.scan_table(path), 'y')",
    "fasttree train": f"from fasttree.cli import main; assert not main(['train', path, *{_FLAGS}])",
}
# The child reads its own peak, since the one that wait4 gives starts from the parent's.
_PRINT_PEAK = "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"


def dense_file(millions: int) -> Path:
    """Return a Parquet file of that many million rows of `dense`, which is written on first use."""
    path = tables.CACHE / f"dense_{millions}m.parquet"
    if path.exists():
        return path
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_suffix(".part")
    schema = pa.schema([*((f"x{c}", pa.float32()) for c in range(28)), ("y", pa.int64())])
    with parquet.ParquetWriter(unfinished, schema, use_dictionary=False) as writer:
        for seed in range(millions):
            X, y = workloads.dense(1_000_000, seed)
            writer.write_table(pa.table([*X.T, y], schema=schema))
    return unfinished.rename(path)


class Streaming(Measured):
    """Each way runs in a fresh Python, whose start is in the time and in the peak."""

    params = ([1, 10, 100], list(PROGRAMS))
    param_names = ("million rows", "way")
    timeout = 3600

    @staticmethod
    def measure(millions: int, way: str) -> Figures:
        if sys.platform != "linux":
            raise NotImplementedError("the peak is read from /proc")
        if millions == 100 and way == "read_table":
            raise NotImplementedError("the table alone takes 11 GB")
        peers.find("fasttree", "scan_table")
        program = f"import sys, fasttree; path = sys.argv[1]; {PROGRAMS[way]}; {_PRINT_PEAK}"
        command = [sys.executable, "-c", program, dense_file(millions)]
        printed, seconds = timed(lambda: subprocess.check_output(command, text=True))
        return {"seconds": seconds, "peak": 1024 * int(printed.split()[-1])}

    track_seconds = tracked("seconds", "seconds")
    track_peak = tracked("peak", "bytes")


def _mixed_table(n_rows: int) -> pa.Table:
    rng = np.random.default_rng(0)
    columns = {f"x{c}": rng.normal(size=n_rows).round(5) for c in range(3)}
    columns["gappy"] = pa.array(rng.normal(size=n_rows).round(5), mask=rng.random(n_rows) < 0.1)
    columns["count"] = rng.integers(0, 1000, n_rows)
    columns["day"] = np.datetime64("2020-01-01") + rng.integers(0, 1500, n_rows)
    columns["flag"] = rng.random(n_rows) < 0.5
    for name, n_levels in {"city": 300, "kind": 5, "label": 2}.items():
        columns[name] = pa.array([f"level {k}" for k in range(n_levels)]).take(rng.integers(0, n_levels, n_rows))
    return pa.table(columns)


class ReadCsv(Measured):
    """A clean file of a million rows, with ten columns of numbers, dates and text."""

    params = (["fasttree", "pyarrow"],)
    param_names = ("library",)

    @staticmethod
    def measure(library: str) -> Figures:
        path = Path("mixed.csv")
        if not path.exists():
            csv.write_csv(_mixed_table(1_000_000), path)
        read = peers.find("fasttree", "read_table") if library == "fasttree" else csv.read_csv
        return {"seconds": timed(lambda: read(path), budget=1)[1]}

    track_seconds = tracked("seconds", "seconds")
