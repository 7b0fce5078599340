import pytest
from commands import Command, write_loans


@pytest.fixture
def cli(tmp_path, monkeypatch, capsysbinary):
    """The command, in this process and in a scratch folder that holds loans.csv."""
    monkeypatch.chdir(tmp_path)
    write_loans(tmp_path / "loans.csv")
    return Command(capsysbinary)


@pytest.fixture
def saved(cli):
    """Also loans.ftree, which has learnt the rule exactly."""
    cli.ok(
        "train loans.csv --target risk --categorical branch --ignore loss,date,client --no-score --model loans.ftree"
    )
    return cli
