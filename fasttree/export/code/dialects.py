"""How each database spells names and values, so that it compares exactly what `predict` does."""

import datetime
import math
import re
from collections.abc import Callable, Sequence
from decimal import Decimal
from fractions import Fraction
from typing import Any

from fasttree.data.schema import TEMPORAL, Column
from fasttree.data.spelled import level_key
from fasttree.export.code.decisions import fixed_offset, required_offset
from fasttree.export.text import printed_values

_EXACT_INTEGERS = 2**53
_LARGEST_STEP = 62  # a power of two that is still an integer to SQLite
_LONGEST_CHAIN = 500  # databases count each operator of a chain as a level, and allow 1,000
_MOST_ARGUMENTS = 100  # of a function, in SQLite
_SHORT_NUMBER = 15  # characters
_BYTEWISE = '"C"'  # a column's own collation may take "a" for "A", which `predict` tells apart
_MICROSECOND = datetime.timedelta(microseconds=1)
_EPOCH = datetime.datetime(1970, 1, 1)

# Dates that are taken as levels are kept as this text.
_MOMENT = re.compile(r"\d{4}-\d\d-\d\d( \d\d:\d\d:\d\d(\.\d{6})?([+-]\d\d:\d\d)?)?")

Speller = Callable[[Any], str]


def chain(operator: str, terms: Sequence[str]) -> str:
    """Join terms by an operator; in bracketed groups, if there are too many for one chain."""
    if len(terms) > _LONGEST_CHAIN:
        size = math.isqrt(len(terms))
        terms = [f"({operator.join(terms[start : start + size])})" for start in range(0, len(terms), size)]
    return operator.join(terms)


def _moment(level: Any) -> int | None:
    """The microseconds since 1970 that a level spells, if it does."""
    if not (isinstance(level, str) and _MOMENT.fullmatch(level)):
        return None
    try:
        moment = datetime.datetime.fromisoformat(level)
    except ValueError:
        return None
    return (moment.replace(tzinfo=None) - _EPOCH - (moment.utcoffset() or datetime.timedelta())) // _MICROSECOND


def _length(level: Any) -> int | None:
    """The microseconds of the duration or time of day that a level spells, if it does."""
    key = level_key(level)
    return key[1] if isinstance(key, tuple) and key[0] == "duration" else None


def _all_are(read: Callable[[Any], int | None], column: Column) -> bool:
    """Return whether `read` makes a different number of every level."""
    numbers = set(map(read, column.levels))
    return None not in numbers and len(numbers) == len(column.levels) > 0


def levels_are_moments(column: Column) -> bool:
    return _all_are(_moment, column)


def _checked(text: str) -> str:
    if "\0" in text or any("\ud800" <= character <= "\udfff" for character in text):
        raise ValueError(f"SQL cannot hold the text {text!r}, which has a null or an unpaired surrogate. Rename it.")
    return text


def _quoted(text: str, quote: str) -> str:
    """Return text in quotes. A line break follows any control of direction, or it would reorder the SQL after it."""
    quoted = quote + _checked(text).replace(quote, 2 * quote) + quote
    return quoted if set(text).isdisjoint(printed_values.DIRECTION_CONTROLS) else f"{quoted}\n"


def _could_be_double(level: Any) -> bool:
    return type(level) is float or (type(level) is int and abs(level) < _EXACT_INTEGERS)


class Dialect:
    """How a database spells SQL. The defaults are what PostgreSQL and DuckDB share."""

    fence = ""  # ends a subquery, so that its columns are worked out once and not at each use
    mirrors_tree = False  # one CASE for each split; otherwise nesting is kept shallow
    parses_times = False  # from text, which is then done once for each row and not at each split
    compiles = False  # whether it turns long expressions into machine code, unless they are in `interpreted`
    greatest, least = "GREATEST", "LEAST"
    alike = "but for case"  # how names are alike that `folded` makes equal

    def folded(self, name: str) -> str:
        return name.encode("utf-8", "replace").lower().decode()  # of ASCII only, as databases do

    def name(self, name: str) -> str:
        if not name:
            raise ValueError("SQL cannot name a column whose name is empty. Rename it.")
        return _quoted(name, '"')

    def text(self, text: str) -> str:
        return _quoted(text, "'")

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

    def total(self, terms: Sequence[str], may_be_null: bool) -> str:
        """Return the terms' sum, in the order of `predict` where the database allows. One NULL makes it NULL."""
        return f"({chain(' + ', terms)})"

    def weighted_sums(self, terms: Sequence[str], weights: Sequence[Sequence[float]]) -> list[str]:
        """For each row of `weights`, the sum of its products with the terms. One NULL makes it NULL."""
        products = (
            [f"{term} * {self.double(weight)}" for term, weight in zip(terms, row, strict=True)] for row in weights
        )
        return [chain(" + ", row) for row in products]

    def packed(self, terms: Sequence[str]) -> list[str]:
        """The columns that `weighted_sums` takes for these terms."""
        return list(terms)

    def interpreted(self, columns: Sequence[str], names: Sequence[str], source: str, alias: str) -> str:
        """A query for these columns that the database does not compile. `source` is a FROM clause, or empty."""
        raise NotImplementedError

    def extreme(self, function: str, terms: Sequence[str]) -> str:
        while len(terms) > 1:
            groups = (terms[start : start + _MOST_ARGUMENTS] for start in range(0, len(terms), _MOST_ARGUMENTS))
            terms = [f"{function}({', '.join(group)})" if len(group) > 1 else group[0] for group in groups]
        return terms[0]

    def _by_type(self, column: Column, read: Callable[[Any], int | None], types: dict[str, str]) -> tuple[str, Speller]:
        """Return what `category` does, for levels that spell times.

        The model does not know if the column holds text, so the query asks, and reads other types as microseconds.
        """
        name = self.name(column.name)
        whens = " ".join(
            f"WHEN pg_typeof({name})::text LIKE '{kind}' THEN ({number.format(f'{name}::text')})::bigint::text || 'us'"
            for kind, number in types.items()
        )
        return (
            f"CASE {whens} ELSE {name}::text END COLLATE {_BYTEWISE}",
            lambda level: f"{self.text(level)}, '{read(level)}us'",
        )

    def category(self, column: Column) -> tuple[str, Speller]:
        """A column as what is looked for in a list, and NULL for a gap; and how the list spells a level."""
        if levels_are_moments(column):
            zoned, plain = self.duration("{}::timestamptz"), self.duration("{}::timestamp")
            return self._by_type(column, _moment, {"timestamp with time zone": zoned, "timestamp%": plain})
        if _all_are(_length, column):
            length = self.duration("{}::interval")
            return self._by_type(column, _length, {"interval": length, "time%": length})
        if any(isinstance(level, str) for level in column.levels):  # an enum would refuse a level that it lacks
            return f"{self.name(column.name)}::text COLLATE {_BYTEWISE}", lambda level: self.text(str(level))
        if column.levels and all(map(_could_be_double, column.levels)):  # then a gap may be NaN
            return self.ordered(Column(column.name)), self.literal
        return self.name(column.name), self.literal

    def duration(self, name: str) -> str:
        """Return a duration in microseconds; or for a timestamp, those since 1970."""
        raise NotImplementedError

    def ordered(self, column: Column) -> str:
        """A column as what is compared with `threshold`, and NULL for a gap."""
        name = self.name(column.name)
        if column.kind == "number":
            return f"NULLIF({name}::float8, 'NaN')"  # or NaN would count as the largest number
        if column.kind == "boolean":
            return f"{name}::int"
        return self.duration(name) if column.kind == "duration" else name

    def finite(self, column: Column) -> str:
        """Return a column of numbers as a term of a sum: NULL for a gap or for infinity."""
        number = self.ordered(column)
        return f"CASE WHEN {number} - {number} = 0 THEN {number} END"

    def microseconds(self, column: Column) -> str:
        return f"({self.duration(self.name(column.name))})::float8"

    def calendar_part(self, part: str, column: Column) -> str:
        """Return an hour, weekday, day or month. Weekdays and months count from 1, at Monday and January."""
        moment = self.name(column.name)
        if column.timezone is not None:
            offset = fixed_offset(column.timezone)  # as the name of a zone, PostgreSQL would turn its sign
            shift = f" + INTERVAL '{offset} seconds'" if offset else ""
            moment = f"(({moment} AT TIME ZONE {self.text(column.timezone if offset is None else 'UTC')}){shift})"
        return f"EXTRACT({'ISODOW' if part == 'weekday' else part.upper()} FROM {moment})"

    def derived(self, operation: str, *sources: Column) -> str:
        """A derived column as a number, and NULL for a gap."""
        if len(sources) == 1:
            return self.calendar_part(operation, *sources)
        first, second = (self.microseconds(each) if each.kind in TEMPORAL else self.ordered(each) for each in sources)
        if operation == "greater":
            return f"CAST({first} > {second} AS INTEGER)"
        return f"({first} / NULLIF({second}, 0))" if operation == "ratio" else f"({first} - {second})"

    def threshold(self, column: Column, threshold: float, whole: bool) -> str:
        """Return a threshold as a literal. `whole` says that training had only whole numbers, or microseconds."""
        if column.kind not in TEMPORAL:
            return self.double(threshold)
        if column.kind == "duration":
            return str(math.floor(threshold))
        moment = printed_values.instant(threshold)
        if column.kind == "time":
            return f"TIME '{moment.partition(' ')[2]}'"
        return f"TIMESTAMP '{moment}'" if column.timezone is None else f"TIMESTAMPTZ '{moment}+00'"

    def comparison(self, operand: str, sign: str, column: Column, threshold: float, whole: bool) -> str:
        return f"{operand} {sign} {self.threshold(column, threshold, whole)}"


class Standard(Dialect):
    """For people to review. With no casts, it takes each column to have the type that it had in training."""

    mirrors_tree = True

    def double(self, number: float) -> str:
        """Give a long number an exponent: without one it is a decimal, which a database may round in two steps."""
        text = repr(float(number) + 0.0).upper()
        return text if "E" in text or len(text) <= _SHORT_NUMBER else f"{text}E0"

    def _interval(self, microseconds: int) -> str:
        return f"INTERVAL '{Decimal(microseconds).scaleb(-6).normalize():f}' SECOND"

    def category(self, column: Column) -> tuple[str, Speller]:
        has_text = any(isinstance(level, str) for level in column.levels)
        return self.name(column.name), (lambda level: self.text(str(level))) if has_text else self.literal

    def ordered(self, column: Column) -> str:
        return self.name(column.name)

    def derived(self, operation: str, *sources: Column) -> str:
        if operation == "weekday" or (operation == "difference" and sources[0].kind in TEMPORAL):
            raise ValueError(
                f"Databases share no standard SQL for the {operation} of column {sources[0].name!r}. Choose your "
                "database's dialect."
            )
        if len(sources) == 1:
            return self.calendar_part(operation, *sources)
        first, second = map(self.ordered, sources)
        if operation == "ratio":  # whole numbers would be divided without a remainder
            return f"(1E0 * {first} / NULLIF({second}, 0))"
        return f"({first} {'>' if operation == 'greater' else '-'} {second})"

    def threshold(self, column: Column, threshold: float, whole: bool) -> str:
        if column.kind == "duration":
            return self._interval(math.floor(threshold))
        if column.kind == "date":
            return f"DATE '{printed_values.temporal(column, threshold, whole)}'"
        if column.kind == "datetime" and column.timezone is not None:
            return f"TIMESTAMP WITH TIME ZONE '{printed_values.instant(threshold)}+00:00'"
        return super().threshold(column, threshold, whole).removesuffix(".0")

    def comparison(self, operand: str, sign: str, column: Column, threshold: float, whole: bool) -> str:
        if column.kind == "boolean" and 0 <= threshold < 1:
            return f"{operand} = {self.boolean(sign == '>')}"
        return super().comparison(operand, sign, column, threshold, whole)


class DuckDB(Dialect):
    def double(self, number: float) -> str:
        text = printed_values.exact(number)
        return text if "e" in text else f"{text}e0"  # without an exponent it would be a decimal

    def duration(self, name: str) -> str:
        return f"epoch_us({name})"

    def total(self, terms: Sequence[str], may_be_null: bool) -> str:
        """Add the terms as a list, in the same order. The time to plan a chain of + outgrows its length."""
        if not may_be_null:
            return f"list_sum([{', '.join(terms)}])"
        marked = [f"coalesce({term}, 'NaN'::float8)" for term in terms]  # list_sum would pass over a NULL
        return f"NULLIF({self.total(marked, False)}, 'NaN')"

    def packed(self, terms: Sequence[str]) -> list[str]:
        marked = ", ".join(f"coalesce({term}, 'NaN'::float8)" for term in terms)  # an inner product refuses a NULL
        return [f"[{marked}]"]

    def weighted_sums(self, terms: Sequence[str], weights: Sequence[Sequence[float]]) -> list[str]:
        """Each row is one constant, since planning a product for every weight takes minutes."""
        (packed,) = terms
        rows = (", ".join(map(printed_values.exact, row)) for row in weights)
        return [f"NULLIF(list_inner_product({packed}, '[{row}]'::float8[]), 'NaN')" for row in rows]

    def threshold(self, column: Column, threshold: float, whole: bool) -> str:
        if column.kind == "datetime" and column.timezone is None and not whole:
            return f"TIMESTAMP_NS '{printed_values.temporal(column, threshold, whole)}'"
        return super().threshold(column, threshold, whole)


class PostgreSQL(Dialect):
    fence = " OFFSET 0"
    alike = "in their first 63 bytes"
    compiles = True

    def interpreted(self, columns: Sequence[str], names: Sequence[str], source: str, alias: str) -> str:
        """PostgreSQL's JIT takes minutes over a model that runs in seconds, and an expression cannot turn it off.

        It never compiles the rows of a VALUES list, which stays a list only with two rows or more. A row that holds a
        subquery is prepared once; any other would be prepared again for each row of the table.
        """
        wanted, nulls = ",\n".join(columns), ", ".join(["NULL"] * len(columns))
        rows = f"(VALUES (1 IN (SELECT 1), {wanted}), (FALSE, {nulls})) AS {alias} ({alias}_wanted, {', '.join(names)})"
        start = f"{source}, LATERAL" if source else " FROM"
        return f"SELECT {', '.join(f'{alias}.{name}' for name in names)}{start} {rows} WHERE {alias}_wanted"

    def folded(self, name: str) -> str:
        return name.encode("utf-8", "replace")[:63].decode(errors="ignore")

    def text(self, text: str) -> str:
        quoted = super().text(text)  # with a backslash, its meaning would rest on standard_conforming_strings
        return "E" + quoted.replace("\\", "\\\\") if "\\" in text else quoted

    def double(self, number: float) -> str:
        return f"{printed_values.exact(number)}::float8"

    def duration(self, name: str) -> str:
        return f"EXTRACT(EPOCH FROM {name}) * 1000000"


def _clock_seconds(digits: str) -> str:
    """SQLite's expression for the seconds in text that starts as HH, HHMM or HHMMSS."""
    return f"substr({digits}, 1, 2) * 3600 + substr({digits}, 3, 2) * 60 + substr({digits}, 5, 2)"


class SQLite(Dialect):
    fence = " LIMIT -1 OFFSET 0"
    greatest, least = "max", "min"
    parses_times = True

    def name(self, name: str) -> str:
        """In backticks, since SQLite takes a double-quoted name that it cannot find for text."""
        return _quoted(name, "`")

    def double(self, number: float) -> str:
        """Write a double as a quotient or product of integers, since SQLite may misread a decimal's last bit."""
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

    def category(self, column: Column) -> tuple[str, Speller]:
        name = self.name(column.name)
        as_text = f"CAST({name} AS TEXT) COLLATE BINARY"  # whatever the column's own type and collation
        if levels_are_moments(column):  # ISO 8601 has several spellings of one moment
            moment = self.ordered(Column(column.name, "datetime"))
            is_extended = f"{name} GLOB '????-??-??' OR {name} GLOB '????-??-??[ T]??:*'"  # as `level_key` demands
            operand = f"coalesce(CASE WHEN {is_extended} THEN {moment} END, '' || {name})"
            return operand, lambda level: str(_moment(level))
        if _all_are(_length, column):
            return as_text, self._among_times
        if any(isinstance(level, str) for level in column.levels):
            return as_text, self._among_text
        return name, self._among_numbers

    def _among_times(self, level: Any) -> str:
        """Spell a time of day both as the model keeps it, 9:00:00, and as ISO 8601 writes it, 09:00:00."""
        has_short_hour = level[1] == ":"
        return f"{self.text(level)}, '0{level}'" if has_short_hour else self.text(level)

    def _among_text(self, level: Any) -> str:
        """Spell a level of a column that is compared as text. SQLite stores a truth as 0 or 1, so both are listed."""
        return f"'{level}', '{int(level)}'" if isinstance(level, bool) else self.text(str(level))

    def _among_numbers(self, level: Any) -> str:
        """Spell a whole number as text too, which is how an imported CSV file has it."""
        return f"{level}, '{level}'" if type(level) is int else self.literal(level)

    def ordered(self, column: Column) -> str:
        name = self.name(column.name)
        if column.kind not in TEMPORAL:
            return f"CAST(NULLIF({name}, '') AS REAL)"  # an imported CSV file has text, and '' for a gap
        if column.kind == "duration":
            raise ValueError(f"SQLite has no type for the durations in column {column.name!r}. Train on seconds.")
        return self.microseconds(column)

    def finite(self, column: Column) -> str:
        """Return NULL for text such as 'NA' too, which a cast would take for 0."""
        name = self.name(column.name)
        return f"CASE WHEN {name} = CAST({name} AS REAL) THEN {super().finite(column)} END"

    def _from_text(self, column: Column, result: str) -> str:
        """An expression of `whole`, the seconds since 1970, and their `fraction`; NULL unless the text is ISO 8601.

        SQLite's own functions round to milliseconds, and know neither the offsets +01 and +0100 nor 20240131T1345.
        """
        name = self.name(column.name)
        if column.kind == "time":
            day, rest, offset = "'1970-01-01'", name, "0"  # `predict` takes a time of day as the clock shows it
        else:
            extended = f"substr({name}, 5, 1) = '-'"
            basic_day = f"substr({name}, 1, 4) || '-' || substr({name}, 5, 2) || '-' || substr({name}, 7, 2)"
            day = f"CASE WHEN {extended} THEN substr({name}, 1, 10) ELSE {basic_day} END"
            rest = f"substr({name}, CASE WHEN {extended} THEN 12 ELSE 10 END)"
            offset = f"(substr(zone, 1, 1) || '1') * ({_clock_seconds('substr(zone, 2)')})"
        cut = f"SELECT {day} AS day, {rest} AS rest{self.fence}"
        digits = "replace(replace(rest, ':', ''), ',', '.')"
        is_clock = "rest GLOB '[0-2][0-9]*'" if column.kind == "time" else "(rest = '' OR rest GLOB '[0-2][0-9]*')"
        zone = f"ltrim({digits}, '.0123456789')"
        parts = (
            f"SELECT day, substr({digits}, 1, length({digits}) - length({zone})) AS clock, trim({zone}) AS zone "
            f"FROM ({cut}) WHERE {is_clock}{self.fence}"
        )
        numbers = (
            f"SELECT strftime('%s', day) + {_clock_seconds('clock')} - {offset} AS whole, '0' || substr(clock, 7) AS "
            f"fraction FROM ({parts}) WHERE zone IN ('', 'Z', 'z') OR zone GLOB '[-+][0-9][0-9]*'"
        )
        return f"(SELECT {result} FROM ({numbers}))"

    def microseconds(self, column: Column) -> str:
        return self._from_text(column, "whole * 1000000 + round(fraction * 1000000000) / 1000")

    def calendar_part(self, part: str, column: Column) -> str:
        offset = required_offset(part, column, "SQLite")
        code = {"hour": "H", "weekday": "w", "day": "d", "month": "m"}[part]
        number = self._from_text(column, f"CAST(strftime('%{code}', whole + {offset}, 'unixepoch') AS INTEGER)")
        return f"(({number} + 6) % 7 + 1)" if part == "weekday" else number

    def threshold(self, column: Column, threshold: float, whole: bool) -> str:
        return self.double(threshold)


DIALECTS = {"sqlite": SQLite(), "postgresql": PostgreSQL(), "duckdb": DuckDB(), "standard": Standard()}
