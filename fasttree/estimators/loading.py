"""Loading a model file as the estimator that wrote it."""

import os
from typing import Any, BinaryIO

import fasttree
from fasttree.data.alerts import warn
from fasttree.estimators.base import Estimator
from fasttree.estimators.parameters import ParameterError
from fasttree.model.file.container import ModelFileError
from fasttree.model.file.saving import opened, read_file
from fasttree.model.file.state import entry


def read_estimator(file: BinaryIO) -> Estimator:
    kind, contents = read_file(file)
    estimator: Estimator = getattr(fasttree, kind.name)()
    for parameter, value in entry(contents, "parameters", dict).items():
        if parameter in estimator._get_param_names():
            setattr(estimator, parameter, value)
        else:
            warn(f"The model file sets {parameter!r}, which {kind.name} lacks in this release. It is left out.")
    try:
        estimator.check_parameters()
    except ParameterError as error:
        raise ModelFileError(f"is damaged, or from a later release. {str(error).removesuffix('.')}") from None
    return estimator._restore(contents)


def load(path: str | os.PathLike[str]) -> Any:
    """The estimator that `save` wrote. The file runs no code, and is checked in full before it is used.

    Parameters
    ----------
    path : str or path
        A file from this release or an earlier one.

    Returns
    -------
    estimator

    Examples
    --------
    >>> import fasttree
    >>> tree = fasttree.DecisionTreeClassifier().fit({"age": [20, 30, 60]}, ["no", "no", "yes"])
    >>> tree.save("age.ftree")
    >>> fasttree.load("age.ftree").predict({"age": 70}).tolist()
    ['yes']
    """
    with opened(path) as file:
        return read_estimator(file)
