"""Warnings for input that is valid, but was probably not meant as it is read."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import chain
from typing import Any

from fasttree.data.alerts import warn


def reordered(X: Any, others: Mapping[str, Any]) -> list[str]:
    """Which of `others` are pandas objects with the row labels of X, in another order."""
    found = []
    index: Any = getattr(X, "index", None)
    for name, other in others.items() if hasattr(index, "nlevels") else ():
        own: Any = getattr(other, "index", None)
        alike = hasattr(own, "nlevels") and (len(own), own.nlevels) == (len(index), index.nlevels)
        if alike and not own.equals(index) and own.isin(index).all() and index.isin(own).all():
            found.append(name)
    return found


def warn_of_reordered(names: Iterable[str]) -> None:
    for name in names:
        warn(
            f"The index of {name} has the labels of X's in another order. Rows are paired by position, not by "
            "label. To pair them by label, reorder it with .loc[X.index]; if the positions are right, pass .to_numpy()."
        )


def warn_if_reordered(X: Any, others: Mapping[str, Any]) -> None:
    warn_of_reordered(reordered(X, others))


def warn_of_stray_keys(rows: Sequence[Mapping[Any, Any]], expected: Collection[str] | None = None) -> None:
    """Name a row that lacks an expected key and has one that other rows lack. By default, most rows' are expected."""
    counts = Counter(map(str, chain.from_iterable(rows)))
    wanted = {key for key, count in counts.items() if 2 * count > len(rows)} if expected is None else set(expected)
    strays = {key for key, count in counts.items() if count < len(rows)} - wanted
    for number, row in enumerate(rows if strays else ()):
        keys = set(map(str, row))
        if keys & strays and wanted - keys:
            lacking, extra = (", ".join(map(repr, sorted(some)[:3])) for some in (wanted - keys, keys & strays))
            warn(
                f"Row {number} of X has the key {extra} but not {lacking}, which is taken as missing. Mend the key "
                "if it is misspelt, or else give None for the missing value."
            )
            return
