"""The command-line page and the worked guides run, and print what they show. "..." stands for what is left out."""

import argparse
import re
import shutil
from unittest import mock

import datasets
import pytest
from datasets import ROOT, shared_path

from fasttree.cli import main

BLOCK = re.compile(r"```(sh|python)\n(.*?)```(?:\n\n```text\n(.*?)```)?", re.DOTALL)
PUBLIC_TABLES = {
    "command-line.md": [],
    "guides/titanic.md": ["titanic.csv", "titanic3.csv"],
    "guides/loans.md": ["credit_g.csv"],
    "guides/flights.md": [],
}


@pytest.mark.parametrize("page", PUBLIC_TABLES)
def test_a_page_prints_what_it_shows(page, cli, tmp_path, capsysbinary):
    if "flights" in page:
        datasets.flights()  # which skips where they are absent
    for name in PUBLIC_TABLES[page]:
        shutil.copy(shared_path("data", name), tmp_path)
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    blocks, names = BLOCK.findall((ROOT / "docs" / page).read_text(encoding="utf-8")), {}
    assert len(blocks) > 3
    for language, code, shown in blocks:
        if language == "python":
            exec(code, names)
            printed = capsysbinary.readouterr().out.decode()
        else:
            printed = "".join(cli.ok(line.removeprefix("fasttree ")) + cli.notes for line in code.splitlines())
        for part in shown.split("...\n"):
            assert part.strip() in printed, printed


def test_the_manual_names_every_flag():
    add = argparse._ActionsContainer.add_argument
    with mock.patch.object(argparse._ActionsContainer, "add_argument", autospec=True, side_effect=add) as spy:
        main(["--help"])
    flags = {word for call in spy.call_args_list for word in call.args[1:] if word.startswith("--")}
    manual = "".join((ROOT / "docs" / page).read_text(encoding="utf-8") for page in ("command-line.md", "files.md"))
    assert len(flags) > 50
    assert flags - set(re.findall(r"--[a-z0-9-]+", manual)) == set()
