"""Writing files for the reader's tests."""

import csv
import io
import warnings

from fasttree import read_table


def as_csv(rows, separator=",", end="\n", **settings):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator=end, **settings).writerows(rows)
    return text.getvalue()


def saved(folder, content, name="table.csv"):
    path = folder / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def read_with_notices(folder, content, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        table = read_table(saved(folder, content), **options)
    return table.to_pydict(), "\n".join(str(each.message) for each in caught if each.category is UserWarning)


def read_quietly(folder, content, **options):
    columns, notices = read_with_notices(folder, content, **options)
    assert notices == ""
    return columns
