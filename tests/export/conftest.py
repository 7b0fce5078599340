import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

import pyarrow as pa
import pytest
from awkward import plain_environment, program
from runners import as_stored, quoted, records


@pytest.fixture(scope="session")
def ask_postgresql():
    """Runs a script on a server of its own, at its default settings, which listens only on a temporary socket."""
    folder = Path(program("initdb", *sorted(Path("/usr/lib/postgresql").glob("*/bin")))).resolve().parent
    owner = {"user": "nobody"} if os.geteuid() == 0 else {}  # the server refuses to run as root
    environment = plain_environment() | {"PGCLIENTENCODING": "UTF8"}
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with tempfile.TemporaryDirectory() as home:
        os.chmod(home, 0o777)
        setup = [folder / "initdb", "-N", "-A", "trust", "-U", "test", "-E", "UTF8", "--no-locale", f"{home}/data"]
        subprocess.run(setup, check=True, cwd=home, env=environment, **owner, **quiet)
        start = [folder / "postgres", "-D", f"{home}/data", "-k", home, "-h", "", "-F"]
        client = [folder / "psql", "-h", home, "-U", "test", "-XAtq", "-v", "ON_ERROR_STOP=1", "postgres"]

        def ask(script):
            return subprocess.run(client, input=script, capture_output=True, encoding="utf-8", env=environment)

        with subprocess.Popen(start, cwd=home, env=environment, **owner, **quiet) as server:
            try:
                while ask("SELECT 1").returncode:
                    assert server.poll() is None, "the server did not start"
                    time.sleep(0.05)
                yield ask
            finally:
                server.terminate()


@pytest.fixture(scope="session")
def in_postgresql(ask_postgresql):
    def run(expressions, X):
        types = {"double": "float8", "bool": "boolean", "time": "time", "duration": "interval"}
        columns = []
        for name in X.columns:
            kind = pa.array(X[name]).type
            spelt = "timestamptz" if getattr(kind, "tz", None) else "timestamp" * pa.types.is_timestamp(kind)
            spelt = spelt or next((sql for start, sql in types.items() if str(kind).startswith(start)), "text")
            columns.append(f"{quoted(name)} {spelt}")
        cells = [[as_stored(cell) for cell in (place, *row.values())] for place, row in enumerate(records(X))]
        rows = ", ".join(f"({', '.join('NULL' if c is None else f'$q${c}$q$' for c in row)})" for row in cells)
        script = f"CREATE TEMP TABLE t (place int, {', '.join(columns)}); INSERT INTO t VALUES {rows};"
        answer = ask_postgresql(
            script + "".join(f"SELECT to_json(array_agg({sql} ORDER BY place)) FROM t;" for sql in expressions)
        )
        assert answer.returncode == 0, answer.stderr
        return list(map(json.loads, answer.stdout.splitlines()))

    return run
