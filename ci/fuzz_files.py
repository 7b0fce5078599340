"""Fuzz the file reader: any bytes give a table, or a ValueError of our own wording. A scan gives the same.

Usage: python ci/fuzz_files.py [SECONDS [libFuzzer flags]]

A finding is written to the current directory as crash-*, timeout-* or oom-*. Add it to FINDINGS in
tests/files/test_fuzzed_files.py.
"""

import gzip
import sys
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path

import atheris
import pyarrow as pa

with atheris.instrument_imports(include=["fasttree.files"]):
    from fasttree.files.reader import read_table
    from fasttree.files.scanning import scan_table

SEEDS = [
    b'a,b,c\n1,2.5,"x, ""y"""\n007,NA,"two\nlines"\n3,-1e5,z\n',
    "Report\r\n\r\nTag;Betrag;Ort\r\n31.01.2024;1.234,5 €;Zürich\r\n01.02.24 9:05;(7,25);Köln\r\nTotal;8;\r\n".encode(
        "cp1252"
    ),
    "编号\t色泽\t日期\n1\t青绿\t2024年1月5日\n2\t乌黑\t2024年2月5日\n".encode("gb18030"),
    "sep=|\nt|p|ok\n9:30 PM|12%|TRUE\n10:00|5.5%|false\n".encode("utf-16"),
    b'd,e\n2024-01-31T10:00:00+01:00,"Jan 5, 2024"\n2024-02-01T00:00:00Z,5-Feb-24\n',
    b"x,y,\nkg,,\n1,10,\n2,20,\n3,30,\n,,\n",
    b"x\n1\n\n2\n",
    b'"a" "b"\n"1"  2.5 "x \\"y"\n"2"\t3 NA\n',
    b"@relation r\n@attribute 'a b' {x,y}\n@attribute d date yyyy-MM-dd\n@attribute n real\n"
    b"@data\nx,2024-01-31,?\n{2 1}\n",
    b"# by hand\nitem,n,price\na,1,2.5\nb,2,3.5\nc,4,1\nd,8,2\nAll,15,9\nSource: a survey\n",
    gzip.compress(b"a,b\n1,2\n"),
]
SKIPPED = [None, None, None, None, None, 1, -1, [2, -2]]  # the length of the content picks one


def table_or_refusal(read: Callable[[], pa.Table], path: Path) -> pa.Table | str:
    try:
        table = read()
    except ValueError as error:
        if type(error) is not ValueError or not (str(path) in str(error) or "olumn " in str(error)):
            raise
        return str(error)
    table.validate(full=True)
    return table


def read(path: Path, content: bytes) -> None:
    path.write_bytes(content)
    skip_lines = SKIPPED[len(content) % len(SKIPPED)]
    whole = table_or_refusal(lambda: read_table(path, skip_lines=skip_lines), path)
    scanned = table_or_refusal(lambda: scan_table(path, skip_lines=skip_lines).collect(), path)
    if isinstance(whole, str) or isinstance(scanned, str):
        assert type(whole) is type(scanned), f"only one of reading and scanning refuses: {whole}, {scanned}"
    elif whole.num_columns:
        assert whole.schema == scanned.schema, "reading and scanning give other types"
        for own, other in zip(whole.columns, scanned.columns, strict=True):
            assert own.equals(other) or repr(own.to_pylist()) == repr(other.to_pylist()), "other cells"  # as of NaN


def main() -> None:
    seconds, *flags = sys.argv[1:] or ["60"]
    warnings.simplefilter("ignore", UserWarning)
    with tempfile.TemporaryDirectory() as folder:
        corpus = Path(folder, "corpus")
        corpus.mkdir()
        for number, seed in enumerate(SEEDS):
            (corpus / str(number)).write_bytes(seed)
        limits = [f"-max_total_time={seconds}", "-max_len=600", "-len_control=0", "-timeout=10", "-rss_limit_mb=2048"]
        atheris.Setup([sys.argv[0], str(corpus), *limits, *flags], lambda content: read(Path(folder, "table"), content))
        atheris.Fuzz()


if __name__ == "__main__":
    main()
