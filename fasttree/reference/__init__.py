"""Completes the docstrings of public names, so that the text of a parameter that several share is written once."""

import inspect
import re
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

Documented = TypeVar("Documented", bound=Callable[..., Any])

_HEADING = re.compile(r"^(\w[\w ]*)\n-{3,}\n", re.MULTILINE)
_ENTRY = re.compile(r"^(\w+) : (.*)\n((?: +.*\n)+)", re.MULTILINE)
_ORDER = ("Parameters", "Attributes", "Returns", "Notes", "Examples")


def _entries(text: str) -> dict[str, tuple[str, str]]:
    """Return the type and the description of each parameter in a text, by name."""
    return {name: (kind, description) for name, kind, description in _ENTRY.findall(text.rstrip() + "\n")}


def _parameters(signature: Mapping[str, inspect.Parameter], entries: dict[str, tuple[str, str]]) -> str:
    lines = []
    for name, parameter in signature.items():
        if name in entries:
            kind, description = entries[name]
            if parameter.default is not parameter.empty:
                kind += ", default=" + repr(parameter.default).replace("'", '"')
            lines.append(f"{name} : {kind}\n{description}")
    return "".join(lines)


def documented(*glossaries: str, attributes: str = "", notes: str = "") -> Callable[[Documented], Documented]:
    """Write the Parameters section in the order of the signature, and with its defaults.

    Each text is the docstring's own, or else that of the last glossary that has one.
    """

    def complete(target: Documented) -> Documented:
        if target.__doc__ is None:  # under python -OO
            return target
        summary, *parts = _HEADING.split(inspect.cleandoc(target.__doc__) + "\n")
        sections = dict(zip(parts[::2], parts[1::2], strict=True))
        entries = _entries("".join([*glossaries, sections.get("Parameters", "")]))
        sections["Parameters"] = _parameters(inspect.signature(target).parameters, entries)
        sections["Attributes"] = (sections.get("Attributes", "").strip() + attributes).replace("\n\n", "\n")
        sections["Notes"] = sections.get("Notes", "") + notes
        written = (f"{name}\n{'-' * len(name)}\n{sections[name].strip()}" for name in _ORDER if sections.get(name))
        target.__doc__ = "\n\n".join([summary.strip(), *written]) + "\n"
        return target

    return complete
