"""Refusals of input whose rows or keys could be paired in two ways."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from itertools import chain
from typing import Any


def reordered(X: Any, others: Mapping[str, Any]) -> list[str]:
    """Return those of `others` that are pandas objects with the row labels of X, in another order.

    Where X has no labels, the first of the others that has some stands for it.
    """
    indexes = (getattr(each, "index", None) for each in (X, *others.values()))
    index: Any = next((each for each in indexes if hasattr(each, "nlevels")), None)
    if index is None:
        return []
    found = []
    for name, other in others.items():
        own: Any = getattr(other, "index", None)
        alike = hasattr(own, "nlevels") and (len(own), own.nlevels) == (len(index), index.nlevels)
        if alike and not own.equals(index) and own.isin(index).all() and index.isin(own).all():
            found.append(name)
    return found


def refuse_reordered(names: Sequence[str]) -> None:
    if names:
        raise ValueError(
            f"The index of {names[0]} has the labels of X's in another order, so its rows could be paired by label "
            "or by position. To pair them by label, reorder it with .loc[X.index]; if the positions are right, "
            "pass .to_numpy()."
        )


def check_row_labels(X: Any, others: Mapping[str, Any]) -> None:
    refuse_reordered(reordered(X, others))


def _stray_key_error(number: int, extra: set[str], lacking: set[str]) -> ValueError:
    has, lacks = (", ".join(map(repr, sorted(keys)[:3])) for keys in (extra, lacking))
    return ValueError(
        f"Row {number} of X has the key {has} but not {lacks}. Mend the key if it is misspelt, or else give None "
        "for the missing value."
    )


def _refuse_rows(rows: Sequence[Mapping[Any, Any]], strays: set[str], needed: set[str]) -> None:
    if not strays:
        return
    for number, row in enumerate(rows):
        keys = set(map(str, row))
        if keys & strays and needed - keys:
            raise _stray_key_error(number, keys & strays, needed - keys)


def check_training_keys(rows: Sequence[Mapping[Any, Any]]) -> None:
    """Refuse a row with a rare key in place of one that most rows have, or with another spelling of a key."""
    counts = Counter(map(str, chain.from_iterable(rows)))
    usual = {key for key, count in counts.items() if 2 * count > len(rows)}
    _refuse_rows(rows, set(counts) - usual, usual)
    spellings: dict[str, str] = {}
    for key, _ in counts.most_common():
        commonest = spellings.setdefault(key.strip().casefold(), key)
        if commonest != key:
            _refuse_rows(rows, {key}, {commonest})


def check_keys(rows: Sequence[Mapping[Any, Any]], known: Collection[str], needed: Collection[str]) -> None:
    """Refuse a row that lacks a `needed` key, and has one that neither the model nor all other rows have."""
    counts = Counter(map(str, chain.from_iterable(rows)))
    _refuse_rows(rows, {key for key, count in counts.items() if count < len(rows)} - set(known), set(needed))
