"""`help()` is the reference: it has every parameter and attribute, and its examples run."""

import doctest
import inspect
import re

import pytest
from matplotlib import pyplot

import fasttree
import fasttree.dask

PUBLIC = {name: getattr(module, name) for module in (fasttree, fasttree.dask) for name in module.__all__}
ESTIMATORS = [name for name in fasttree.__all__ if hasattr(PUBLIC[name], "fit")]
METHODS = {name: getattr(fasttree.DecisionTreeClassifier, name) for name in ("collapse", "resplit", "refit")}
FITS = {f"{name}.fit": PUBLIC[name].fit for name in ESTIMATORS}
RESULTS = {"Evaluation", "Explanation", "Expression", "Rule"}  # which a user does not construct


def described(thing, heading):
    section = re.search(rf"^{heading}\n-+\n(.*?)(\n\n|\Z)", inspect.getdoc(thing), re.DOTALL | re.MULTILINE)
    return [name for names in re.findall(r"(?m)^(\w.*) : .*\n    \S", section[1]) for name in names.split(", ")]


@pytest.mark.parametrize("name", sorted({*PUBLIC, *METHODS, *FITS} - RESULTS))
def test_every_parameter_is_described(name):
    thing = (PUBLIC | METHODS | FITS)[name]
    assert described(thing, "Parameters") == [each for each in inspect.signature(thing).parameters if each != "self"]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", ESTIMATORS)
def test_the_attributes_are_those_of_a_fit(name):
    model, wanted = PUBLIC[name](), {"pruning": "cv", "oob_score": True, "bootstrap": True, "n_estimators": 3}
    model.set_params(**{key: wanted[key] for key in wanted.keys() & model.get_params().keys()})
    model.fit({"x": range(40)}, [0, 1] * 20)
    fitted = {each for each in dir(model) if re.fullmatch(r"[a-z]\w*_", each)}
    assert set(described(PUBLIC[name], "Attributes")) == fitted


@pytest.mark.parametrize("name", [*(name for name in PUBLIC if not name.startswith("Dask")), *METHODS])
def test_the_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_example((PUBLIC | METHODS)[name])
    pyplot.close("all")


@pytest.mark.parametrize("name", fasttree.dask.__all__)
def test_cluster_examples_run(name):
    run_example(PUBLIC[name])


def run_example(thing):
    example = doctest.DocTestParser().get_doctest(inspect.getdoc(thing), {}, thing.__name__, None, 0)
    failed, attempted = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(example)
    assert (failed, attempted > 0) == (0, True)
