"""Judging columns: which to leave out, and what kind of target it is."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fasttree.cli.inputs import as_doubles, gaps, is_numeric
from fasttree.data.encoding import looks_like_identifier
from fasttree.files.reader import is_text

MOST_NUMERIC_CLASSES = 10

_SAMPLE = 2000
_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid|index|key|no|nr)\.?$|^id[\W_]|^(#|row|row[ _]?(id|number|names?)|unnamed: ?0)$)"
    r"|[a-z](Id|ID)$|编号$|序号$|學號$|学号$"
)


def _is_row_number(name: str, values: pa.ChunkedArray) -> bool:
    if not is_numeric(values.type) or values.null_count or len(values) < 4:
        return False
    if _ID_NAME.search(name):
        numbers = as_doubles(values)
        return bool(np.all(numbers == np.rint(numbers))) and pc.count_distinct(values).as_py() >= 0.95 * len(values)
    return len(values) >= 10 and values[0].as_py() in (0, 1) and bool(np.all(np.diff(as_doubles(values)) == 1))


def _text_fault(values: pa.ChunkedArray) -> str | None:
    filled = values.cast(pa.large_string()).drop_null()
    distinct = pc.unique(filled)
    if len(distinct) >= 10 and len(distinct) > len(filled) / 5:
        texts = distinct[:_SAMPLE].to_pylist()
        # Chinese has no spaces, and about two characters to a word.
        words = sum(len(text.split()) + len(re.findall(r"[\u4e00-\u9fff]", text)) / 2 for text in texts)
        if words >= 6 * len(texts):
            return "looks like free text"
    if len(distinct) == len(values) >= 10 or looks_like_identifier(tuple(distinct.to_pylist()), len(filled)):
        return "looks like an identifier"
    if len(distinct) > max(100, len(filled) / 3):
        return "has under three rows for each value"
    return None


def reason_to_leave_out(name: str, values: pa.ChunkedArray) -> str | None:
    """A tree would learn these by heart, or could learn nothing from them."""
    if gaps(values).all():
        return "is empty"
    if is_text(values.type):
        return _text_fault(values)
    return "looks like an identifier" if _is_row_number(name, values) else None


def has_classes(target: pa.ChunkedArray) -> bool:
    """Numbers name classes if they are whole, few and repeated."""
    if not is_numeric(target.type):
        return True
    distinct = as_doubles(pa.chunked_array([pc.unique(target)]))
    few = len(distinct) <= min(MOST_NUMERIC_CLASSES, max(2, len(target) / 2))
    return few and bool(np.all(distinct == np.rint(distinct)))
