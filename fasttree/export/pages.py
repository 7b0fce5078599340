"""HTML from Jinja2 templates. Every value is escaped, unless a template marks it as safe."""

from functools import cache
from importlib import resources
from typing import TYPE_CHECKING, Any

from fasttree.export.text.printed_values import printable

if TYPE_CHECKING:
    import jinja2


def package_text(path: str) -> str:
    """Return the text of a file that ships in the package. Its path starts below fasttree/."""
    return resources.files("fasttree").joinpath(*path.split("/")).read_text(encoding="utf-8")


def _without_control_characters(value: Any) -> Any:
    is_text = isinstance(value, str) and not hasattr(value, "__html__")
    return printable(value) if is_text else value


@cache
def _environment() -> "jinja2.Environment":
    import jinja2

    return jinja2.Environment(
        loader=jinja2.FunctionLoader(package_text),
        autoescape=True,
        finalize=_without_control_characters,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )


def render(template: str, /, **values: Any) -> str:
    """Return a template, named by its path below fasttree/, filled with these values."""
    return _environment().get_template(template).render(values)
