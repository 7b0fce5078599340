"""The installed command, as a process among others."""

import gzip
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import tqdm
from commands import rows_in

import fasttree

SCRIPT = Path(sys.executable).with_name("fasttree")
COMMAND = [str(SCRIPT)] if SCRIPT.exists() else [sys.executable, "-m", "fasttree"]
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and terminals")


def run(line, content=b"", **environment):
    return subprocess.run([*COMMAND, *line.split()], input=content, env=os.environ | environment, timeout=120, **PIPES)


def write_many():
    Path("many.csv").write_text("income,branch,owner\n" + "80,010,true\n" * 1_000_000)


@pytest.mark.parametrize("command", ["", "train", "predict", "evaluate", "show", "rank"])
def test_help_has_examples_and_imports_nothing_heavy(command):
    done = run(f"{command} --help", PYTHONPROFILEIMPORTTIME="1")
    imported = {line.rpartition("|")[2].strip().split(".")[0] for line in done.stderr.decode().splitlines()}
    assert (done.returncode, imported & {"fasttree", "sklearn", "pyarrow", "numpy"}) == (0, {"fasttree"})
    assert f"examples:\n  fasttree {command}" in done.stdout.decode().replace("\r", "")


@pytest.mark.parametrize("line", ["predict loans.ftree loans.csv --explain", "show loans.ftree --data loans.csv"])
def test_a_saved_model_is_used_without_the_slowest_imports(saved, line):
    done = run(line, PYTHONPROFILEIMPORTTIME="1")
    imported = {line.rpartition("|")[2].strip().rpartition(".")[0] for line in done.stderr.decode().splitlines()}
    assert (done.returncode, imported & {"fasttree", "sklearn", "scipy", "pandas"}) == (0, {"fasttree"})
    assert done.stdout.decode() == saved.ok(line)


def test_the_version_and_the_status_of_a_mistake():
    assert run("--version").stdout.decode().split() == ["fasttree", fasttree.__version__]
    done = run("train --frobnicate")
    assert (done.returncode, done.stdout, done.stderr.count(b"\n")) == (2, b"", 1)


def test_from_standard_input_to_predictions_in_an_ascii_locale(cli):
    content = ("色泽,好瓜\n" + "青绿,是\n乌黑,否\n" * 5).encode("gb18030")
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    trained = run("train - --target 好瓜 --repeats 1 --json --model m.ftree", gzip.compress(content))
    assert (trained.returncode, trained.stderr.count(b"\n")) == (0, 1)
    assert b"is read as GB18030" in trained.stderr
    assert json.loads(trained.stdout)["score"]["model"]["accuracy"] == 1
    predicted = run("predict m.ftree -", content, **ascii_only)
    assert (predicted.returncode, predicted.stderr) == (0, b"")
    assert [row["prediction"] for row in rows_in(predicted.stdout.decode())] == ["是", "否"] * 5


@posix_only
def test_a_closed_pipe_is_quiet(saved):
    write_many()
    with subprocess.Popen([*COMMAND, "predict", "loans.ftree", "many.csv"], **PIPES) as process:
        assert process.stdout.readline() == b"prediction\n"
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


@posix_only
@pytest.mark.parametrize("sent", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_an_interruption_is_quiet_and_leaves_no_file(saved, sent):
    sent = getattr(signal, sent)
    write_many()
    before = set(Path().iterdir())
    line = [*COMMAND, "predict", "loans.ftree", "many.csv", "--explain", "-o", "out.csv"]
    # A test run that was started in the background would pass on its deafness to Ctrl-C.
    with subprocess.Popen(line, preexec_fn=lambda: signal.signal(sent, signal.SIG_DFL), **PIPES) as process:
        while process.poll() is None and set(Path().iterdir()) == before:
            time.sleep(0.01)
        process.send_signal(sent)
        assert (*process.communicate(), process.returncode) == (b"", b"", 128 + sent)
    assert set(Path().iterdir()) == before


def test_progress_shows_only_on_a_terminal(saved, monkeypatch):
    monkeypatch.setattr(tqdm, "tqdm", lambda bar=tqdm.tqdm, **settings: bar(**settings | {"delay": 0}))
    quiet = saved.ok("predict loans.ftree loans.csv")
    assert saved.notes == ""
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert saved.ok("predict loans.ftree loans.csv") == quiet
    assert "Predicting" in saved.notes
