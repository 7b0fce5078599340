"""How a model's training file was read. It is saved with the model, so that no later file is guessed at."""

from argparse import Namespace
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from fasttree.data.derived import CALENDAR
from fasttree.files.read_options import ReadOptions
from fasttree.files.spelling import Spelling
from fasttree.files.table_file import TableFile
from fasttree.model.fitted import as_fitted
from fasttree.model.model import Model

_ORIGIN = "trained_from"


def remember_origin(estimator: Any, file: TableFile, target: str, arguments: Namespace) -> None:
    """Keep with the model how its training file was read, so that no later file is guessed at."""
    model = as_fitted(estimator).model
    refuse_foreign_clocks(file, model, dict(enumerate(model.schema.inputs.names)))
    names = [column.name for column in model.schema.inputs.columns if not column.is_text]
    spellings = {name: file.spelling(name).to_plain() for name in [*names, target]}
    origin = {
        "target": target,
        "missing": list(arguments.missing),
        "not_missing": list(arguments.not_missing),
        "encoding": file.encoding,
        "spellings": {name: plain for name, plain in spellings.items() if plain},
    }
    estimator.set_fitted_model(estimator.fitted_model().with_attributes(**{_ORIGIN: origin}))


def origin_of(estimator: Any) -> dict[str, Any]:
    """Return what `train` knew about its file; nothing for a model saved from Python."""
    match as_fitted(estimator).attributes.get(_ORIGIN):
        case None:
            return {}
        case {"target": str(), "missing": [*missing], "not_missing": [*kept]} as origin if all(
            isinstance(word, str) for word in (*missing, *kept)
        ):
            with suppress(ValueError, TypeError, AttributeError):
                ReadOptions(encoding=origin.get("encoding"))
                spellings = {name: Spelling.from_plain(plain) for name, plain in origin.get("spellings", {}).items()}
                return origin | {"spellings": spellings}
    raise ValueError(f"The model file is damaged: {_ORIGIN!r} is not as `fasttree train` writes it.")


def refuse_foreign_clocks(file: TableFile, model: Model, names: Mapping[int, str]) -> None:
    """Refuse a time whose offset is not that of the zone in which the model works out hours and weekdays.

    `names` has the file's column for each input to check.
    """
    for operation, (c, *_) in model.schema.derived:
        if operation in CALENDAR["datetime"] and c in names and (row := file.foreign_clock(names[c])) is not None:
            raise ValueError(
                f"{file.locate(row)}: the time in column {names[c]!r} has an offset that its zone, "
                f"{model.schema.columns[c].timezone}, does not, so its hour and weekday would not be the file's own. "
                "Write the times in one zone, or train on local times without offsets."
            )
