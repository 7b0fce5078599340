"""Numbers as people write them."""

import re
from collections import Counter
from collections.abc import Collection
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc

_CURRENCIES = "$€£¥₹₩元"
_LETTERS = "a-zA-Zµ-ӿ一-鿿"  # the class of all letters takes milliseconds to compile, at each use
_EXPONENT = r"(?:[eE][+-]?\d+)?"
_BARE = rf"^[+-]?[\d.,]+{_EXPONENT}$"
_INFINITY = r"(?i:inf(?:inity)?)"
_WITH_UNIT = (  # a number with its sign, brackets, currency or unit
    rf"^(?P<open>\(?)(?P<sign>[+-]?)(?P<prefix>[{_CURRENCIES}]?) ?(?P<late_sign>[+-]?)"
    rf"(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?\.?{_EXPONENT}|{_INFINITY})(?P<minus>-?)"
    rf"(?P<unit> ?(?:[%{_CURRENCIES}]|[°{_LETTERS}][{_LETTERS}/²³]{{0,7}}))?(?P<close>\)?)$"
)
_WELL_FORMED = {
    mark: (
        rf"^[+-]?(?:(?:(?:\d+|[1-9]\d{{0,2}}(?:[{group}]\d{{3}})+|[1-9]\d{{0,2}}(?:[ ']\d{{3}})+{lakhs})"
        rf"(?:[{mark}]\d+|{bare_point})|[{mark}]\d+){_EXPONENT}|{_INFINITY})$"
    )
    for mark, group, lakhs, bare_point in ((".", ",", r"|[1-9]\d?(?:,\d\d)+,\d{3}", r"\.?"), (",", ".", "", ""))
}
_TO_ASCII = str.maketrans(
    {"−": "-", "–": "-", "\xa0": " ", "\u2009": " ", "\u202f": " ", "’": "'", "￥": "¥", "℃": "°C"}
    | {chr(0xFEE0 + ord(sign)): sign for sign in "0123456789+-.,%()/:$"}
)
_FEW = 10


def in_ascii(cells: pa.Array) -> pa.Array:
    """Return the cells with full-width digits, typographic minus signs and the like as their plain forms."""
    if pc.all(pc.string_is_ascii(cells)).as_py() is not False:
        return cells
    return pa.array([cell and cell.translate(_TO_ASCII) for cell in cells.to_pylist()], pa.string())


def where(condition: pa.Array, values: pa.Array) -> pa.Array:
    """Return the values, with null where the condition does not hold."""
    if not pa.types.is_string(values.type):
        return pc.if_else(condition, values, pa.scalar(None, values.type))
    # Not if_else, which in pyarrow 16 gives other memory for the text of a sliced array.
    return values.filter(pc.or_kleene(condition, pa.scalar(None, pa.bool_())), null_selection_behavior="emit_null")


def _stem(unit: str) -> str:
    """Return what "days", " day" and " days" share."""
    unit = unit.strip()
    return unit.removesuffix("s") if len(unit) > 3 else unit


def _accepted_units(units: Counter[str]) -> set[str]:
    """Return the commonest unit, since cells are comparable only under one. A currency sign may be left off."""
    (unit, count), *_ = units.most_common()
    if unit.strip() in _CURRENCIES:  # which holds for no unit, too
        sign = next((other.strip() for other, _ in units.most_common() if other and other.strip() in _CURRENCIES), "")
        return {"", sign}
    if unit.isalpha() and unit.isascii() and count <= _FEW:  # "3G" and "4G" are names
        return {""}
    return {_stem(unit)}


def named_groups(found: pa.StructArray) -> dict[str, pa.Array]:
    """Return what `extract_regex` found, by the name of each group."""
    return {field.name: group for field, group in zip(found.type, found.flatten(), strict=True)}


def _number_parts(cells: pa.Array) -> tuple[dict[str, pa.Array], pa.Array]:
    """Return the parts of each number by name, and its unit, whether that is before or after the digits."""
    part = named_groups(pc.extract_regex(cells, _WITH_UNIT))
    return part, pc.binary_join_element_wise(part["prefix"], part["unit"], "")


def units_of(numbers: pa.Array) -> tuple[str, ...]:
    """Return the units that these cells have, with "" for none."""
    units = pc.unique(_number_parts(in_ascii(numbers))[1]).drop_null()
    return tuple(sorted({_stem(unit) for unit in units.to_pylist()}))


def without_mark(number: str) -> str:
    """Spell a float's repr so that it has the same value under either decimal mark: 1.001 is 1001e-3."""
    sign, digits, exponent = Decimal(number).as_tuple()
    return f"{'-' if sign else ''}{''.join(map(str, digits))}e{exponent}"


def _without_units(cells: pa.Array, stems: Collection[str] | None) -> tuple[pa.Array, str, list[str]]:
    """Return the signed digits, their unit, and remarks on what was taken off."""
    part, units = _number_parts(cells)
    if units.null_count == len(units):
        return pa.nulls(len(cells), pa.string()), "", []
    counts = Counter(units.drop_null().to_pylist())
    stems = stems or _accepted_units(counts)
    accepted = [unit for unit in counts if _stem(unit) in stems]
    signs = pc.binary_join_element_wise(*(part[name] for name in ("open", "sign", "late_sign", "minus", "close")), "")
    valid = pc.and_(pc.is_in(units, pa.array(accepted, pa.string())), pc.is_in(signs, pa.array(["", "+", "-", "()"])))
    negative = pc.is_in(signs, pa.array(["-", "()"]))
    digits = where(valid, pc.binary_join_element_wise(pc.if_else(negative, "-", ""), part["digits"], ""))
    unit = next((unit.strip() for unit, _ in counts.most_common() if unit and unit in accepted), "")
    remarks = []
    if unit:
        remarks.append("per cent, so 50% is 0.5" if unit == "%" else f"the unit {unit!r} is left off")
    unusual = cells.filter(pc.and_(valid, pc.or_(pc.equal(part["open"], "("), pc.equal(part["minus"], "-"))))
    if len(unusual):
        remarks.append("a number in brackets or with a minus after it is negative")
    return digits, unit, remarks


def _values(digits: pa.Array, mark: str, percent: bool) -> pa.Array:
    plain = where(pc.match_substring_regex(digits, _WELL_FORMED[mark]), digits)
    for ignored in ("," if mark == "." else ".", " ", "'"):
        plain = pc.replace_substring(plain, ignored, "")
    plain = pc.utf8_ltrim(pc.replace_substring(plain, mark, "."), "+")
    if percent:  # moving the point in the text rounds once, where dividing would round twice
        shifted = pc.replace_substring_regex(plain, r"^([-\d.]+)$", r"\1e-2")
        return pc.if_else(
            pc.equal(shifted, plain), pc.divide(plain.cast(pa.float64()), 100), shifted.cast(pa.float64())
        )
    if pc.all(pc.match_substring_regex(plain, r"^-?\d+$")).as_py():
        try:
            return plain.cast(pa.int64())
        except pa.ArrowInvalid:
            pass
    return plain.cast(pa.float64())


def number_readings(
    cells: pa.Array, decimal: str | None, units: Collection[str] | None = None
) -> tuple[dict[str, pa.Array], list[str]]:
    """Return the values under each possible decimal mark, null where a cell is no number; and remarks for the user.

    A number must have one of the `units`, or by default the commonest.
    """
    digits, unit, remarks = in_ascii(cells), "", list[str]()
    if (units and "" not in units) or pc.all(pc.match_substring_regex(digits, _BARE)).as_py() is False:
        digits, unit, remarks = _without_units(digits, units)
    return {mark: _values(digits, mark, unit == "%") for mark in decimal or ".,"}, remarks


def plain_number_type(cells: list[str]) -> pa.DataType | None:
    """Return the type, if these are numbers as programs write them and a point in them cannot be between thousands."""
    if all(re.fullmatch(r"-?(0|[1-9][0-9]{0,17})", cell) for cell in cells):
        return pa.int64()
    if not all(re.fullmatch(r"-?(0|[1-9][0-9]{0,17})(\.[0-9]+)?([eE][+-]?[0-9]+)?", cell) for cell in cells):
        return None
    certain = any("." in cell and not re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", cell) for cell in cells)
    return pa.float64() if certain else None
