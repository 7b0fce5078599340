"""Which estimators can learn from a scan, of which only the bins are kept."""

from typing import Any

from fasttree.data.messages import Message, Parameter
from fasttree.estimators.parameters import BY_CROSS_VALIDATION, ParameterError


def obstacle(estimator: Any) -> Parameter | None:
    """Return a parameter, with its value, that needs the values themselves; None if bins are enough."""
    given, chooses = vars(estimator), estimator.kind.chooses
    derives_from_values = estimator.kind.family == "boosting" or chooses
    needs_values = {
        "max_bins": given.get("max_bins") is None and not chooses,
        "derived_features": bool(given.get("derived_features")) and not derives_from_values,
        "teacher": given.get("teacher") is not None,
        "splitter": given.get("splitter") == "lookahead",
        "cv": given.get("pruning") in BY_CROSS_VALIDATION and hasattr(given.get("cv"), "split"),
        "warm_start": bool(given.get("warm_start")) and estimator.__sklearn_is_fitted__(),
    }
    return next((Parameter(name, given.get(name)) for name, needs in needs_values.items() if needs), None)


def check_streams(estimator: Any) -> None:
    """Refuse an estimator that cannot learn from a scan."""
    setting = obstacle(estimator)
    if setting is None:
        return
    if not hasattr(estimator, "max_bins"):
        cause = Message(
            "{owner} needs the values themselves. Use a model that has `max_bins`", owner=type(estimator).__name__
        )
    elif estimator.max_bins is None:
        cause = Message("the exact search needs the values themselves. Set `max_bins=255`")
    else:
        cause = Message("{setting} needs more than those of `max_bins`. Leave it out", setting=setting)
    raise ParameterError(
        Message("Only the bins of a scan are kept, and {cause}, or read the table into memory.", cause=cause)
    )
