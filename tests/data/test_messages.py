import ast
import pickle
from pathlib import Path

import pytest

import fasttree
from fasttree.cli.flags import as_flag
from fasttree.data.alerts import did_you_mean
from fasttree.data.messages import Message, Parameter, message_of


def test_a_message_reads_as_python_or_as_flags():
    message = Message("`pruning={method}` needs `cv` of {n:,}, not `monotonic_cst`.", method="cv_1se", n=1000)
    assert message == "pruning='cv_1se' needs cv of 1,000, not monotonic_cst."
    assert message.spelled(as_flag) == "--pruning cv-1se needs --pruning-folds of 1,000, not monotonic_cst."


@pytest.mark.parametrize("text", ["`max_depth`", "{n}", "pruning='cv'", "use a regressor", "`", "{"])
def test_the_text_of_a_user_is_never_a_parameter(text):
    inner = Message("{text} and `n_jobs`", text=text)
    assert Message("Column {inner}", inner=inner).spelled(as_flag) == f"Column {text} and --jobs"
    assert message_of(ValueError(text)).spelled(as_flag) == text


def test_an_error_keeps_its_parameters_in_a_pickle():
    with pytest.raises(ValueError, match=r"^The 'max_depth' parameter of DecisionTreeClassifier must") as caught:
        fasttree.DecisionTreeClassifier(max_depth="{`").fit([[0], [1]], [0, 1])
    copy = pickle.loads(pickle.dumps(caught.value))
    assert str(copy) == str(caught.value)
    assert [part.name for part in message_of(copy).parts if isinstance(part, Parameter)] == ["max_depth"]


def test_every_template_is_a_literal_whose_fields_are_given():
    for path in Path(fasttree.__file__).parent.rglob("*.py"):
        source = path.read_text(encoding="utf-8")
        if "Message(" not in source:
            continue
        for call in ast.walk(ast.parse(source)):
            if isinstance(call, ast.Call) and getattr(call.func, "id", None) == "Message":
                assert isinstance(call.args[0], ast.Constant), f"{path}:{call.lineno}"
                assert "`" not in Message(call.args[0].value, **{keyword.arg: 1 for keyword in call.keywords})


def test_a_slip_gets_a_suggestion_and_another_code_does_not():
    assert did_you_mean("Bostn", ["Boston", "Austin"]) == " Did you mean 'Boston'?"
    assert did_you_mean("LEX", ["CLE", "LAX"]) == ""
