"""The parameters that say what a boosted model is to learn, as against how: its loss, constraints and offset."""

from typing import Any

from fasttree.data.alerts import did_you_mean
from fasttree.data.messages import Message, Parameter
from fasttree.estimators import parameters
from fasttree.kernels.boost.losses import LOSSES, Loss, log_loss
from fasttree.learn.boosting.function_loss import FunctionLoss
from fasttree.learn.boosting.settings import Interactions
from fasttree.learn.boosting.target import TargetSummary
from fasttree.learn.dataset import Dataset

_LOSS_PARAMETERS = {"quantile": None, "power": 1.5, "delta": None}  # with their defaults


def check_target(loss: Loss, loss_name: Any, target: TargetSummary, name: str) -> None:
    """Refuse a target for which the loss is not defined. The user knows it by `name`."""
    if need := loss.unmet_need(target):
        raise ValueError(
            Message(
                "`loss={loss}` requires {need} {y}. The least is {least:g}.",
                loss=loss_name,
                need=need,
                y=Parameter(name),
                least=target.least,
            )
        )


def _check_loss_parameters(estimator: Any, taken: tuple[str, ...]) -> None:
    for name, default in _LOSS_PARAMETERS.items():
        value = getattr(estimator, name)
        if name not in taken and value != default:
            raise ValueError(
                Message(
                    "{given} has no effect with `loss={loss}`. Set `loss={owner}` too.",
                    given=Parameter(name, value),
                    loss=getattr(estimator.loss, "__name__", estimator.loss),
                    owner=next(loss for loss, kind in LOSSES.items() if name in kind.parameters),
                )
            )
    if "quantile" in taken and estimator.quantile is None:
        raise ValueError(Message("`loss='quantile'` needs `quantile`, a number between 0 and 1."))


def make_loss(estimator: Any, target: TargetSummary) -> Loss:
    """Return the estimator's loss, once it is known to suit the target."""
    if target.n_classes:
        return log_loss(target.n_classes)
    loss: Loss
    if callable(estimator.loss):
        _check_loss_parameters(estimator, ())
        loss = FunctionLoss(estimator.loss)
    else:
        kind = LOSSES[estimator.loss]
        _check_loss_parameters(estimator, kind.parameters)
        loss = kind(*(getattr(estimator, name) for name in kind.parameters))
    check_target(loss, estimator.loss, target, "y")
    if loss.link == "exp" and target.largest == 0:
        raise ValueError(Message("`loss={loss}` requires sum(y) > 0, and every y is 0.", loss=estimator.loss))
    if target.n_outputs > 1 and (loss.reads_residuals or isinstance(loss, FunctionLoss)):
        name = getattr(estimator.loss, "__name__", estimator.loss)
        raise ValueError(Message("`loss={loss}` takes a y of one column. Fit a model for each.", loss=name))
    return loss


def _offset_position(offset_feature: str | int | None, dataset: Dataset) -> int | None:
    if offset_feature is None:
        return None
    schema = dataset.schema
    position = schema.names.index(offset_feature) if offset_feature in schema.names else offset_feature
    if isinstance(position, str) or position >= schema.n_inputs:
        hint = did_you_mean(offset_feature, schema.names)
        raise ValueError(
            Message("`offset_feature={given}` is not a column of X.{hint}", given=offset_feature, hint=hint)
        )
    if schema.columns[position].kind != "number":
        raise ValueError(Message("`offset_feature={given}` must be a column of numbers.", given=offset_feature))
    if dataset.y.shape[1] > 1 or dataset.n_classes not in (0, 2):
        raise ValueError(
            Message("`offset_feature` is added to one raw score, so it takes one quantity or two classes.")
        )
    return int(position)


def what_to_learn(estimator: Any, dataset: Dataset) -> dict[str, Any]:
    """Return those fields of `BoostingSettings`."""
    schema, n_outputs = dataset.schema.inputs, dataset.y.shape[1]
    return {
        "loss": make_loss(estimator, TargetSummary.of(dataset)),
        "directions": parameters.monotonic_directions(estimator.monotonic_cst, schema, n_outputs, dataset.n_classes),
        "interactions": Interactions(*parameters.interaction_limits(estimator.interaction_cst, schema)),
        "offset": _offset_position(estimator.offset_feature, dataset),
    }
