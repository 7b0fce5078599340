"""How each database spells names and values, so that it compares exactly what `predict` does."""

import math
from decimal import Decimal
from fractions import Fraction
from typing import Any

from fasttree.data.schema import TEMPORAL, Column
from fasttree.export import values

_EXACT_INTEGERS = 2**53
_LARGEST_STEP = 62  # a power of two that is still an integer to SQLite


def _checked(text: str) -> str:
    if "\0" in text or any("\ud800" <= character <= "\udfff" for character in text):
        raise ValueError(f"SQL cannot hold the text {text!r}, which has a null or an unpaired surrogate. Rename it.")
    return text


def _could_be_double(level: Any) -> bool:
    return type(level) is float or (type(level) is int and abs(level) < _EXACT_INTEGERS)


class Dialect:
    """What PostgreSQL and DuckDB share."""

    ignores_case = True
    fence = ""  # ends a subquery, so that its columns are worked out once and not at each use

    def name(self, name: str) -> str:
        if not name:
            raise ValueError("SQL cannot name a column whose name is empty. Rename it.")
        return '"' + _checked(name).replace('"', '""') + '"'

    def text(self, text: str) -> str:
        return "'" + _checked(text).replace("'", "''") + "'"

    def double(self, number: float) -> str:
        raise NotImplementedError

    def boolean(self, truth: bool) -> str:
        return "TRUE" if truth else "FALSE"

    def literal(self, value: Any) -> str:
        if isinstance(value, bool):
            return self.boolean(value)
        if isinstance(value, int):
            return int.__repr__(value)
        if isinstance(value, float):
            if math.isinf(value):
                raise ValueError("SQL cannot hold a level that is infinite. Rename it.")
            return self.double(value)
        return self.text(value.decode("utf-8", "backslashreplace") if isinstance(value, bytes) else str(value))

    def level(self, level: Any, among_text: bool) -> str:
        return self.text(str(level)) if among_text else self.literal(level)

    def category(self, column: Column, among_text: bool) -> str:
        if column.levels and all(map(_could_be_double, column.levels)):  # then a gap may be NaN
            return self.ordered(Column(column.name))
        return self.name(column.name) + "::text" * among_text  # an enum would refuse a level that it lacks

    def duration(self, name: str) -> str:
        raise NotImplementedError

    def ordered(self, column: Column) -> str:
        """A column as what is compared with `threshold`, and NULL for a gap."""
        name = self.name(column.name)
        if column.kind == "number":
            return f"NULLIF({name}::float8, 'NaN')"  # or NaN would count as the largest number
        return (
            f"{name}::int" if column.kind == "boolean" else self.duration(name) if column.kind == "duration" else name
        )

    def threshold(self, column: Column, threshold: float) -> str:
        if column.kind not in TEMPORAL:
            return self.double(threshold)
        if column.kind == "duration":
            return str(math.floor(threshold))
        moment = values.instant(threshold)
        if column.kind == "time":
            return f"TIME '{moment.partition(' ')[2]}'"
        return f"TIMESTAMP '{moment}'" if column.timezone is None else f"TIMESTAMPTZ '{moment}+00'"


class DuckDB(Dialect):
    def double(self, number: float) -> str:
        text = values.exact(number)
        return text if "e" in text else f"{text}e0"  # without an exponent it would be a decimal

    def duration(self, name: str) -> str:
        return f"epoch_us({name})"


class PostgreSQL(Dialect):
    ignores_case = False
    fence = " OFFSET 0"

    def text(self, text: str) -> str:
        quoted = super().text(text)  # with a backslash, its meaning would rest on standard_conforming_strings
        return "E" + quoted.replace("\\", "\\\\") if "\\" in text else quoted

    def double(self, number: float) -> str:
        return f"{values.exact(number)}::float8"

    def duration(self, name: str) -> str:
        return f"EXTRACT(EPOCH FROM {name}) * 1000000"


class SQLite(Dialect):
    def name(self, name: str) -> str:
        """In backticks, since SQLite takes a double-quoted name that it cannot find for text."""
        return "`" + _checked(name).replace("`", "``") + "`"

    def double(self, number: float) -> str:
        """SQLite may misread the last bit of a decimal, but it multiplies and divides exactly."""
        decimal = Decimal(repr(float(number)))
        places = max(0, -int(decimal.as_tuple().exponent))
        digits = int(Fraction(decimal) * 10**places)
        if abs(digits) < _EXACT_INTEGERS and places <= 15:
            return f"{decimal:f}" if decimal == Decimal(number) else f"({digits} / {10**places}.0)"
        fraction, exponent = math.frexp(number)
        steps, rest = divmod(abs(exponent - 53), _LARGEST_STEP)
        sign = " * " if exponent > 53 else " / "
        factors = [f"CAST({int(fraction * _EXACT_INTEGERS)} AS REAL)", *[str(2**_LARGEST_STEP)] * steps, str(2**rest)]
        return f"({sign.join(factors)})"

    def boolean(self, truth: bool) -> str:
        return str(int(truth))

    def level(self, level: Any, among_text: bool) -> str:
        return self.literal(level)

    def category(self, column: Column, among_text: bool) -> str:
        return self.name(column.name)

    def ordered(self, column: Column) -> str:
        name = self.name(column.name)
        if column.kind not in TEMPORAL:
            return f"CAST(NULLIF({name}, '') AS REAL)"  # an imported CSV file has text, and '' for a gap
        if column.kind == "duration":
            raise ValueError(f"SQLite has no type for the durations in column {column.name!r}. Train on seconds.")
        text = f"'1970-01-01 ' || {name}" if column.kind == "time" else name
        # SQLite's own functions round to milliseconds, so the fraction of a second is read apart.
        seconds = f"strftime('%s', substr({text}, 1, 19) || ltrim(substr({text}, 20), '.0123456789'))"
        return f"({seconds} * 1000000 + round(('0' || substr({text}, 20)) * 1000000))"

    def threshold(self, column: Column, threshold: float) -> str:
        return str(math.floor(threshold)) if column.kind in TEMPORAL else self.double(threshold)


DIALECTS = {"sqlite": SQLite(), "postgresql": PostgreSQL(), "duckdb": DuckDB()}
