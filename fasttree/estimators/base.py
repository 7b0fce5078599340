"""What every estimator shares: parameters, fitted state and prediction."""

import inspect
import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from fasttree.data import targets
from fasttree.data.pairing import check_row_labels
from fasttree.data.tables import as_table, with_named_columns
from fasttree.estimators import parameters
from fasttree.estimators.streaming import check_streams
from fasttree.kernels.table.source import Source
from fasttree.learn.coded_scan import Binning
from fasttree.learn.dataset import Dataset, make_dataset
from fasttree.learn.settings import TreeSettings
from fasttree.model.by_batch import by_batch
from fasttree.model.file import saving
from fasttree.model.file.container import ModelFileError, check_version
from fasttree.model.file.state import entry
from fasttree.model.fitted import FittedModel, HoldsFittedModel
from fasttree.model.kinds import Kind
from fasttree.model.model import Model

_CRITERION_ALIASES = {"log_loss": "entropy", "friedman_mse": "squared_error"}
_BINS_OF_A_BYTE = 255
_FITTED = "_fitted_state"  # the key under which a pickle holds what a model file would


@cache
def _argument_names(constructor: Callable[..., None]) -> tuple[str, ...]:
    """Return a constructor's sorted arguments. It is cached, since inspecting takes longer than a small fit."""
    arguments = inspect.signature(constructor).parameters.values()
    return tuple(
        sorted(p.name for p in arguments if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL) and p.name != "self")
    )


def parameter_names(estimator_class: Any) -> tuple[str, ...]:
    return _argument_names(estimator_class.__init__)


def _added_parameters(estimator_class: type, pickled: dict[str, Any]) -> dict[str, Any]:
    """Return the defaults of the parameters that did not exist when a pickle was made."""
    added: dict[str, Any] = {}
    for owner in estimator_class.__mro__:  # a subclass's constructor may not list them
        if "__init__" not in vars(owner) or not issubclass(owner, Estimator):
            continue
        for name in parameter_names(owner):
            if name not in pickled and not hasattr(estimator_class, name):
                default = inspect.signature(owner.__init__).parameters[name].default
                if default is not inspect.Parameter.empty:
                    added.setdefault(name, default)
    return added


class Estimator(BaseEstimator, HoldsFittedModel):
    """All that `fit` learns is one FittedModel. `_adopt` derives scikit-learn's attributes from it, and is
    the only place that changes an estimator, so a fit that fails leaves it as it was."""

    kind: ClassVar[Kind]
    _rules: ClassVar[Mapping[str, list[parameters.Rule]]]
    _fitted_model: FittedModel

    class_weight: Any = None  # regressors have it too, as scikit-learn's do
    n_jobs: int | None
    verbose: int
    on_unknown: str
    random_state: Any
    categorical_features: Any
    ordered_features: Any

    def _store(self, owner: type, arguments: Mapping[str, Any]) -> None:
        """Keep the arguments of `owner.__init__`, from its `locals()`, as attributes."""
        for name in parameter_names(owner):
            setattr(self, name, arguments[name])

    @classmethod
    def _get_param_names(cls) -> list[str]:
        return list(parameter_names(cls))

    def _setting(self, name: str, default: Any = None) -> Any:
        """Return a parameter that only some estimators have."""
        return getattr(self, name, default)

    def check_parameters(self) -> None:
        """Raise if a parameter has a value that `fit` would refuse."""
        parameters.check_parameters(type(self).__name__, vars(self), self._rules)

    def _dataset(self, X: Any, y: Any, sample_weight: Any, **options: Any) -> Dataset:
        own = {
            "categorical_features": self.categorical_features,
            "ordered_features": self.ordered_features,
            "class_weight": "balanced" if isinstance(self.class_weight, str) else self.class_weight,
            "balance_by_weight": self.kind.family == "forest",
            "nominal_booleans": self.kind.algorithm != "cart",
        }
        table = as_table(X)
        if table.scan is not None and "like" not in options:
            own["binning"] = self._binning()
        return make_dataset(table, y, sample_weight, classify=self.kind.classifies, **own | options)

    def _binning(self) -> Binning:
        """Return how to encode a scan, or refuse a parameter that needs more than its bins."""
        check_streams(self)
        guards_levels = self._setting("categorical_split", "auto") == "auto"
        return Binning(int(self._setting("max_bins", _BINS_OF_A_BYTE)), guards_levels, self.n_jobs, self.verbose)

    def _earlier(self) -> Model | None:
        """The model that a warm start goes on from."""
        return self._fitted() if self._setting("warm_start") and self.__sklearn_is_fitted__() else None

    def _derivations(self) -> tuple[str, ...]:
        kinds = self._setting("derived_features")
        return (kinds,) if isinstance(kinds, str) else tuple(kinds or ())

    def _tree_settings(self, dataset: Dataset, *, random_splits: bool, n_trees: int | None = None) -> TreeSettings:
        setting = self._setting
        criterion, n_columns = setting("criterion", "entropy"), len(dataset.schema.columns)
        return TreeSettings(
            learner=self.kind.algorithm,
            criterion=_CRITERION_ALIASES.get(criterion, criterion),
            random_splits=random_splits,
            looks_ahead=setting("splitter") == "lookahead",
            max_depth=setting("max_depth"),
            min_samples_split=parameters.count_or_fraction(setting("min_samples_split")),
            min_samples_leaf=parameters.count_or_fraction(setting("min_samples_leaf")),
            min_weight_fraction_leaf=float(setting("min_weight_fraction_leaf")),
            max_features=min(parameters.count_features(setting("max_features"), n_columns), n_columns),
            max_leaf_nodes=setting("max_leaf_nodes"),
            min_impurity_decrease=float(setting("min_impurity_decrease")),
            directions=parameters.monotonic_directions(
                setting("monotonic_cst"), dataset.schema, dataset.y.shape[1], dataset.n_classes
            ),
            max_bins=None if setting("max_bins") is None else int(setting("max_bins")),
            guard_levels=setting("categorical_split") == "auto",
            n_trees=n_trees,
            derive=self._derivations(),
        )

    def _derived(self, model: Model, attributes: Mapping[str, Any]) -> dict[str, Any]:
        """Return scikit-learn's fitted attributes. They include the `attributes` whose names end in an underscore."""
        state = {name: value for name, value in attributes.items() if name.endswith("_")}
        state.update(n_features_in_=model.schema.n_inputs, n_outputs_=model.n_outputs)
        if model.schema.named:
            state["feature_names_in_"] = model.schema.inputs.name_array
        if len(model.classes) == 1:
            state.update(classes_=model.classes[0], n_classes_=len(model.classes[0]))
        elif model.classes:
            state.update(classes_=list(model.classes), n_classes_=np.array(list(map(len, model.classes))))
        return state

    def _adopt(self, model: Model, attributes: Mapping[str, Any]) -> Self:
        """Replace whatever an earlier fit left."""
        kept = {name: value for name, value in vars(self).items() if not name.endswith("_") or name.startswith("_")}
        given = {name: value for name, value in kept.items() if not name.startswith("_")}
        # One step, so that even Ctrl-C leaves the old state or the new.
        self.__dict__ = kept | self._state_after_fit(model, given, attributes)
        return self

    def _state_after_fit(self, model: Model, given: Mapping[str, Any], attributes: Mapping[str, Any]) -> dict[str, Any]:
        """Return all that a fit with the `given` parameters adds to an estimator."""
        fitted = FittedModel(model, self.kind, given, attributes, type(self).__name__, self.on_unknown, self.n_jobs)
        return self._derived(model, attributes) | {"_fitted_model": fitted}

    def fitted_model(self) -> FittedModel:
        """Return what `fit` left, for fasttree's own exports, scores and command line."""
        fitted = self._kept()
        if self.on_unknown != "route":
            parameters.check_parameters(type(self).__name__, {"on_unknown": self.on_unknown}, self._rules)
        if (fitted.on_unknown, fitted.n_jobs) == (self.on_unknown, self.n_jobs):
            return fitted
        return replace(fitted, on_unknown=self.on_unknown, n_jobs=self.n_jobs)  # these two may be set after a fit

    def set_fitted_model(self, fitted: FittedModel) -> Self:
        """Take over the model and the attributes of `fitted`. The parameters stay the estimator's own."""
        return self._adopt(fitted.model, fitted.attributes)

    def __sklearn_is_fitted__(self) -> bool:
        return "_fitted_model" in self.__dict__

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        is_cart = self.kind.algorithm == "cart"
        tags.input_tags.sparse = is_cart and not self._setting("max_bins") and not self._setting("derived_features")
        tags.target_tags.multi_output = is_cart and self._setting("pruning") != "error_based"
        if tags.classifier_tags is not None:
            tags.classifier_tags.multi_label = tags.target_tags.multi_output
        return tags

    def _kept(self) -> FittedModel:
        """Return the fitted model as it is stored: `on_unknown` and `n_jobs` may have been set since."""
        try:
            return self._fitted_model
        except AttributeError:
            raise NotFittedError(f"This {type(self).__name__} instance is not fitted yet. Call 'fit' first.") from None

    def _fitted(self) -> Model:
        return self._kept().model

    def _encode(self, model: Model, X: Any) -> Source:
        return self.fitted_model().encode(X)

    def _check_row_labels(self, X: Any, y: Any, sample_weight: Any) -> None:
        labelled = as_table(X) if isinstance(X, Mapping) else X  # a dictionary's labels are those of its Series
        check_row_labels(labelled, {"y": y, "sample_weight": sample_weight})

    def _on_rows(self, method: Callable[[Source, int | None], NDArray[Any]], X: Any) -> NDArray[Any]:
        """Return what a method of the model gives for the rows of X, which may be a scan."""
        model = self._fitted()
        return by_batch(model, X, type(self).__name__, lambda rows: method(self._encode(model, rows), self.n_jobs))

    def _predictions(self, X: Any) -> NDArray[np.float64]:
        model = self._fitted()
        of_one_row = model.predictions_of_one_row(X, self.on_unknown == "route")
        return self._on_rows(model.predictions, X) if of_one_row is None else of_one_row

    def _predict(self, X: Any) -> NDArray[Any]:
        model = self._fitted()
        of_one_row = model.predict_one_row(X, self.on_unknown == "route")
        return self._on_rows(model.predict, X) if of_one_row is None else of_one_row

    def _leaves(self, X: Any) -> NDArray[np.int64]:
        return self._on_rows(self._fitted().leaves, X)

    def _paths(self, X: Any) -> list[Any]:
        model = self._fitted()
        return model.paths(self._encode(model, X), self.n_jobs)

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """Each column's share of the fall in impurity; for a column with many levels, of the cross-fitted fall."""
        return self._fitted().importances()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model to a file that `fasttree.load` reads. A failure leaves any old file.

        A parameter that is not plain data, such as a splitter, is written as its default, with a warning.
        """
        fitted = self._kept()
        saved_as = saving.public_class(type(self))
        defaults = {name: parameter.default for name, parameter in inspect.signature(saved_as).parameters.items()}
        given = {name: getattr(self, name, default) for name, default in defaults.items()}
        settings = defaults | saving.plain(given, "the file has its default")
        saved_as(**settings).check_parameters()  # or the file could not be loaded
        saving.write_file(path, saved_as.__name__, settings, fitted.model, fitted.attributes)

    def _restore(self, state: Any) -> Self:
        """Adopt the model and the attributes of a file or a pickle, once they are checked."""
        return self._adopt(*saving.read_fitted(state, self.kind))

    def __getstate__(self) -> dict[str, Any]:
        if not self.__sklearn_is_fitted__():
            return dict(vars(self))
        fitted = self._kept()
        derived = {"_fitted_model", *self._derived(fitted.model, fitted.attributes)}
        attributes = {name: value for name, value in vars(self).items() if name not in derived}
        return attributes | {_FITTED: saving.pickled_state(fitted.model, fitted.attributes)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        attributes = {name: value for name, value in state.items() if name != _FITTED}
        self.__dict__.update(_added_parameters(type(self), attributes), **attributes)
        if _FITTED in state:
            try:
                check_version(entry(state[_FITTED], "version", int))
                self._restore(state[_FITTED])
            except ModelFileError as error:
                raise ModelFileError(f"The pickled {type(self).__name__} {error}.") from None
            self.__dict__.update(attributes)  # a subclass's own fitted attributes, which `_adopt` drops


class Classifier(ClassifierMixin, Estimator):
    _rules = parameters.CLASSIFIER_RULES

    def _by_output(self, predictions: NDArray[np.float64]) -> Any:
        model = self._fitted()
        if len(model.classes) == 1:
            return predictions
        return [np.ascontiguousarray(model.probabilities(predictions, k)) for k in range(len(model.classes))]

    def predict_log_proba(self, X: Any) -> Any:
        """The natural logarithm of `predict_proba`; minus infinity where that is 0."""
        with np.errstate(divide="ignore"):
            return self._by_output(np.log(self._predictions(X)))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy: the share of rows that `predict` gets right, in every output."""
        X, y, sample_weight = with_named_columns(X, y, sample_weight)
        self._check_row_labels(X, y, sample_weight)
        predicted = np.asarray(self.predict(X))
        if len(predicted) == 0:
            raise ValueError("X has no rows to score.")
        wrong = targets.mistakes(targets.target_columns(y, len(predicted))[0], predicted, self._fitted().classes)
        return float(np.average(~wrong, weights=targets.check_weights(sample_weight, len(wrong))))


class Regressor(RegressorMixin, Estimator):
    _rules = parameters.REGRESSOR_RULES

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², the coefficient of determination; for several outputs, its mean."""
        from sklearn.metrics import r2_score

        X, y, sample_weight = with_named_columns(X, y, sample_weight)
        self._check_row_labels(X, y, sample_weight)
        predicted = np.asarray(self.predict(X))
        if len(predicted) == 0:
            raise ValueError("X has no rows to score.")
        actual = targets.numeric_targets(targets.target_columns(y, len(predicted))[0])
        targets.check_output_count(actual.shape[1], predicted.size // len(predicted))
        unit = np.array([targets.unit_of(output) for output in actual.T])
        weights = targets.check_weights(sample_weight, len(actual))
        return float(r2_score(actual / unit, predicted.reshape(actual.shape) / unit, sample_weight=weights))
