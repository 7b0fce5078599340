"""How a column is spelled: settled once, applied to each batch, and saved with a model."""

from typing import Any, NamedTuple

from fasttree.files.read_options import DATE_ORDERS


class Spelling(NamedTuple):
    """A field is None until something settles it."""

    decimal: str | None = None
    date_order: str | None = None
    units: tuple[str, ...] | None = None  # that its numbers have, with "" for none
    zone: str | None = None  # that has the offsets of its times

    def to_plain(self) -> dict[str, Any]:
        """Return the settled fields, as JSON can hold them."""
        settled = {name: value for name, value in self._asdict().items() if value is not None}
        if self.units is not None:
            settled["units"] = list(self.units)
        return settled

    @classmethod
    def from_plain(cls, plain: Any) -> "Spelling":
        """Raise ValueError unless `to_plain` could have written this."""
        if not isinstance(plain, dict) or not plain.keys() <= set(cls._fields):
            raise ValueError(plain)
        spelling, units = cls(**plain), plain.get("units", [""])
        if not (
            spelling.decimal in (None, ".", ",")
            and spelling.date_order in (None, *DATE_ORDERS)
            and isinstance(spelling.zone, str | None)
            and isinstance(units, list)
            and {type(unit) for unit in units} == {str}
        ):
            raise ValueError(plain)
        return spelling._replace(units=tuple(units)) if "units" in plain else spelling
