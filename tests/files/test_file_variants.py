"""Three tables, saved in the ways that people and spreadsheets save them, give the values of the clean file."""

import bz2
import csv
import datetime
import gzip
import io
import itertools
import lzma
import random
import re
import unicodedata
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from datasets import shared_path
from saving import as_csv, read_quietly, read_with_notices


def public(name, numbers):
    with open(shared_path("data", name), encoding="utf-8", newline="") as file:
        header, *rows = csv.reader(file)
    columns = zip(header, zip(*rows, strict=True), strict=True)
    return {n: [(float(c) if n in numbers else c.strip()) if c else None for c in cells] for n, cells in columns}


def orders():
    draw = random.Random(0)
    days = [datetime.date(2023, 1, 1) + datetime.timedelta(draw.randrange(500)) for _ in range(60)]
    return {
        "city": [draw.choice(["Zürich", "Köln", "São Paulo", "Washington, D.C."]) for _ in days],
        "ordered": days,
        "shipped": [datetime.datetime.combine(day, datetime.time(draw.randrange(24), 30)) for day in days],
        "amount": [None if row % 9 == 4 else round(draw.uniform(-50, 9000), 2) for row in range(60)],
        "units": [float(draw.randrange(3000)) for _ in days],
        "express": [draw.random() < 0.5 for _ in days],
    }


TABLES = {
    "titanic": lambda: public("titanic.csv", {"PassengerId", "Survived", "Pclass", "Age", "SibSp", "Parch", "Fare"}),
    "watermelon": lambda: public("watermelon3.csv", {"编号", "密度", "含糖率"}),
    "orders": orders,
}


@pytest.fixture(scope="module", params=TABLES)
def table(request):
    return TABLES[request.param]()


def plain(number):
    return f"{number:.12g}"


def rows_of(table, number=plain, text=str, gap="", truth=lambda value: str(value).lower(), date=str, moment=str):
    writers = {float: number, str: text, bool: truth, datetime.date: date, datetime.datetime: moment}
    rows = zip(*table.values(), strict=True)
    return [list(table), *([gap if value is None else writers[type(value)](value) for value in row] for row in rows)]


def lines_of(table):
    return as_csv(rows_of(table)).splitlines()


def with_line(table, line):
    lines = lines_of(table)
    return "\n".join([*lines[:5], line, *lines[5:]]) + "\n"


def continental(number, thousands=""):
    return f"{number:,.12g}".translate({ord(","): thousands, ord("."): ","})


def zipped(content):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as file:
        file.writestr("table.csv", content)
    return archive.getvalue()


def parquet(table):
    content = io.BytesIO()
    pq.write_table(pa.table(table), content)
    return content.getvalue()


def workbook(table):
    pytest.importorskip("python_calamine")
    book, content = pytest.importorskip("openpyxl").Workbook(), io.BytesIO()
    for row in [list(table), *zip(*table.values(), strict=True)]:
        book.active.append(row)
    book.save(content)
    return content.getvalue()


def legacy(table):
    return as_csv(rows_of(table)).encode("gb18030" if "密度" in table else "cp1252")


FULL_WIDTH = str.maketrans("0123456789", "０１２３４５６７８９")
VARIANTS = {
    "clean": lambda t: as_csv(rows_of(t)),
    "semicolons": lambda t: as_csv(rows_of(t), ";"),
    "tabs": lambda t: as_csv(rows_of(t), "\t"),
    "bars": lambda t: as_csv(rows_of(t), "|"),
    "declared separator": lambda t: "sep=;\n" + as_csv(rows_of(t), ";"),
    "all quoted": lambda t: as_csv(rows_of(t), quoting=csv.QUOTE_ALL),
    "separator at line ends": lambda t: as_csv([[*row, ""] for row in rows_of(t)]),
    "space after separators": lambda t: "".join(
        ", ".join(as_csv([[cell]]).strip() if cell else "" for cell in row) + "\n" for row in rows_of(t)
    ),
    "spaces around cells": lambda t: as_csv([[f" {cell}  " for cell in row] for row in rows_of(t)]),
    "no-break spaces": lambda t: as_csv([[f"{cell}\xa0" for cell in row] for row in rows_of(t)]),
    "crlf": lambda t: as_csv(rows_of(t), end="\r\n"),
    "cr": lambda t: as_csv(rows_of(t), end="\r"),
    "mixed line ends": lambda t: "".join(map(str.__add__, lines_of(t), itertools.cycle(["\n", "\r\n", "\r"]))),
    "no last line end": lambda t: "\n".join(lines_of(t)),
    "blank lines around": lambda t: "\n\n" + as_csv(rows_of(t)) + "\n\n\n",
    "blank line": lambda t: with_line(t, ""),
    "line of spaces": lambda t: with_line(t, "   "),
    "row of empty cells": lambda t: with_line(t, "," * (len(t) - 1)),
    "fenced": lambda t: as_csv(rows_of(t)) + "```\n",
    "utf-8 with a mark": lambda t: as_csv(rows_of(t)).encode("utf-8-sig"),
    "utf-16": lambda t: as_csv(rows_of(t), "\t", "\r\n").encode("utf-16"),
    "utf-16 with no mark": lambda t: as_csv(rows_of(t)).encode("utf-16-be"),
    "utf-32": lambda t: as_csv(rows_of(t)).encode("utf-32"),
    "the region's code page": legacy,
    "decomposed accents": lambda t: unicodedata.normalize("NFD", as_csv(rows_of(t))),
    "decimal commas": lambda t: as_csv(rows_of(t, continental), ";"),
    "quoted decimal commas": lambda t: as_csv(rows_of(t, continental)),
    "exponents": lambda t: as_csv(rows_of(t, lambda number: f"{number:.9E}")),
    "whole numbers with a point": lambda t: as_csv(rows_of(t, repr)),
    "full-width digits": lambda t: as_csv(rows_of(t, lambda number: plain(number).translate(FULL_WIDTH))),
    "capital booleans": lambda t: as_csv(rows_of(t, truth=lambda value: str(value).upper())),
    **{f"gaps as {gap}": lambda t, gap=gap: as_csv(rows_of(t, gap=gap)) for gap in ("NA", "N/A", "?", "null", "NaN")},
    "gzip": lambda t: gzip.compress(as_csv(rows_of(t)).encode()),
    "bzip2": lambda t: bz2.compress(as_csv(rows_of(t)).encode()),
    "zstd": lambda t: pa.compress(as_csv(rows_of(t)).encode(), "zstd", asbytes=True),
    "runs of spaces": lambda t: "".join(
        " " + "   ".join(as_csv([[cell]], " ").strip() for cell in row) + "\n" for row in rows_of(t, gap="?")
    ),
    "xz": lambda t: lzma.compress(as_csv(rows_of(t)).encode(), preset=0),
    "zip": lambda t: zipped(legacy(t)),
    "parquet": parquet,
    "workbook": workbook,
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_variant_gives_the_clean_values(table, variant, tmp_path):
    columns, notices = read_with_notices(tmp_path, VARIANTS[variant](table))
    assert columns == table
    # Titanic's tickets mix numbers and text.
    assert all(re.search("'Ticket'|is read as (GB18030|Windows-1252)", notice) for notice in notices.splitlines())


def units_row(table):
    header, *rows = rows_of(table)
    units = itertools.cycle(["kg", "cm"])
    return as_csv([header, [next(units) if isinstance(cells[0], float) else "" for cells in table.values()], *rows])


def totals_row(table):
    sums = [plain(sum(filter(None, cells))) if isinstance(cells[0], float) else "" for cells in table.values()]
    return as_csv([*rows_of(table), ["Total", *sums[1:]]])


ANNOUNCED = {
    "title": (lambda t: "Quarterly report\n\n" + as_csv(rows_of(t)), "took line 3 for the column names"),
    "padded title": (lambda t: as_csv([["Report"] + [""] * (len(t) - 1), *rows_of(t)]), "took line 2"),
    "facts above": (lambda t: "Author,Ann\nDate,2024-01-05\n\n" + as_csv(rows_of(t)), "took line 4"),
    "comments above": (lambda t: "# one, two\n# three\n" + as_csv(rows_of(t)), "took line 3"),
    "two header rows": (lambda t: as_csv([["Who", "", "What"] + [""] * (len(t) - 3), *rows_of(t)]), "took line 2"),
    "units": (units_row, "skipped line 2, which looks like a row of units"),
    "totals": (totals_row, "left out the last row"),
}


@pytest.mark.parametrize("variant", ANNOUNCED)
def test_rows_that_are_not_data_are_left_out_with_a_notice(table, variant, tmp_path):
    write, notice = ANNOUNCED[variant]
    columns, notices = read_with_notices(tmp_path, write(table))
    assert columns == table
    assert notice in notices


@pytest.mark.parametrize(
    ("number", "separator"),
    [
        (lambda number: f"{number:,.12g}", ","),
        (lambda number: f"{number:,.12g}".replace(",", "'"), ","),
        (lambda number: continental(number, "."), ";"),
        (lambda number: continental(number, " "), ";"),
        (lambda number: continental(number, "\u202f"), "\t"),
    ],
    ids=["commas", "apostrophes", "points", "spaces", "narrow spaces"],
)
def test_thousands_separators(number, separator, tmp_path):
    columns, notices = read_with_notices(tmp_path, as_csv(rows_of(orders(), number), separator))
    assert columns == orders()
    assert notices == "" or re.match("Column 'units' could be read in two ways, and follows the file's other", notices)


@pytest.mark.parametrize(
    "form", ["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y", "%Y/%m/%d", "%d %b %Y", "%B %d, %Y", "%Y年%m月%d日"]
)
@pytest.mark.parametrize("clock", [" %H:%M", " %I:%M:%S %p"])
def test_date_spellings(form, clock, tmp_path):
    rows = rows_of(orders(), date=lambda day: day.strftime(form), moment=lambda moment: moment.strftime(form + clock))
    assert read_quietly(tmp_path, as_csv(rows)) == orders()


def test_one_stray_word_is_refused_with_its_line(table, tmp_path):
    name = [name for name, cells in table.items() if isinstance(cells[0], float)][-1]
    rows = rows_of(table)
    rows[7][rows[0].index(name)] = "about 5"
    with pytest.raises(ValueError, match=rf"line 8: column '{name}' holds 'about 5'.*missing=.*categorical="):
        read_quietly(tmp_path, as_csv(rows))
    expected = table | {name: [*table[name][:6], None, *table[name][7:]]}
    assert read_with_notices(tmp_path, as_csv(rows), missing="about 5")[0] == expected
