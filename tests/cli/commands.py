"""Running the command, and a table whose rule is known."""

import csv
import datetime
import io
import json
import random
import shlex

import pandas as pd

from fasttree.cli import main


def risk_of(income, branch):
    return "bad" if income < 30 or branch == "007" else "good"


def write_loans(path, n_rows=200, seed=0, noise=0.0):
    """No income is near the threshold of 30, so that any tree which finds the rule agrees with it on new rows."""
    draw = random.Random(seed)
    with open(path, "w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["id", "date", "client", "income", "branch", "owner", "loss", "risk"])
        for row in range(n_rows):
            income = draw.choice([draw.randrange(10, 26), draw.randrange(35, 60), draw.randrange(60, 90)])
            branch = draw.choice(["007", "010", "020", "300"])
            risk = draw.choice(["bad", "good"]) if draw.random() < noise else risk_of(income, branch)
            day = datetime.date(2024, 1, 1) + datetime.timedelta(row // 2)
            loss = round(100 - income + draw.gauss(0, 8), 2)
            writer.writerow([row + 1, day, f"c{draw.randrange(20)}", income, branch, draw.random() < 0.5, loss, risk])


def frame_of(name):
    return pd.read_csv(name, dtype={"branch": str})


def rows_in(text, separator=","):
    return list(csv.DictReader(io.StringIO(text, newline=""), delimiter=separator))


class Command:
    def __init__(self, capture):
        self._capture = capture
        self.notes = ""

    def _run(self, line):
        status = main(shlex.split(line))
        printed = self._capture.readouterr()
        self.notes = printed.err.decode()
        return status, printed.out.decode()

    def ok(self, line):
        status, out = self._run(line)
        assert status == 0, self.notes
        return out

    def json(self, line):
        return json.loads(self.ok(f"{line} --json"))

    def rows(self, line):
        return rows_in(self.ok(line))

    def error(self, line):
        """A mistake is one line, and there is no other output."""
        status, out = self._run(line)
        assert (status in (1, 2), out, self.notes.count("\n")) == (True, "", 1), self.notes
        assert self.notes.startswith("fasttree: error: ")
        assert "Unexpected" not in self.notes
        return self.notes
