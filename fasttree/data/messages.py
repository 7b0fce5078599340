"""Messages that know which parameters they name, so that the command line can name its flags in their place."""

import ast
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from string import Formatter
from typing import Any


@dataclass(frozen=True)
class Parameter:
    """A parameter that a message names. In Python it reads as `name` or `name=value`, unless it has `words`."""

    name: str
    value: Any = None
    words: str | None = None

    def __str__(self) -> str:
        if self.words is not None:
            return self.words
        return self.name if self.value is None else f"{self.name}={self.value!r}"


USE_A_REGRESSOR = Parameter("regressor", words="use a regressor")


class Message(str):
    """The text of an error or warning, which keeps its parameters apart from the other words.

    The template is a literal, never an f-string. Backticks mark its parameters, and braces are filled as by
    `str.format`. A value may be a `Parameter` or a `Message`; any other is plain text, whatever it holds.

    >>> Message("`splitter='lookahead'` needs `max_depth` of up to {most:,}.", most=8)
    "splitter='lookahead' needs max_depth of up to 8."
    >>> Message("`pruning={method}` left only the root.", method="cv").parts[0]
    Parameter(name='pruning', value='cv', words=None)
    """

    parts: tuple[str | Parameter, ...]

    def __new__(cls, template: str, /, **values: Any) -> "Message":
        parts: list[str | Parameter] = []
        for position, piece in enumerate(template.split("`")):
            is_in_backticks = position % 2 == 1
            if is_in_backticks:
                parts.append(_marked_parameter(piece, values))
            else:
                parts.extend(_filled(piece, values))
        return _from_parts(tuple(parts))

    def __reduce__(self) -> tuple[Any, ...]:
        return _from_parts, (self.parts,)

    @staticmethod
    def joined(separator: str, messages: Iterable["Message"]) -> "Message":
        """Join as `str.join` does, but keep the parameters."""
        parts = [part for message in messages for part in (separator, *message.parts)]
        return _from_parts(tuple(parts[1:]))

    def spelled(self, spell: Callable[[Parameter], str]) -> str:
        """Return the text with each parameter as `spell` writes it."""
        return "".join(spell(part) if isinstance(part, Parameter) else part for part in self.parts)


def _from_parts(parts: tuple[str | Parameter, ...]) -> Message:
    message = str.__new__(Message, "".join(map(str, parts)))
    message.parts = parts
    return message


def _marked_parameter(marked: str, values: dict[str, Any]) -> Parameter:
    """Read what stands between backticks: name, name='literal' or name={field}."""
    name, _, value = marked.partition("=")
    if not value:
        return Parameter(name)
    if value.startswith("{"):
        return Parameter(name, values[value.strip("{}")])
    return Parameter(name, ast.literal_eval(value))


def _filled(template: str, values: dict[str, Any]) -> Iterator[str | Parameter]:
    formatter = Formatter()
    for literal, field, specification, conversion in formatter.parse(template):
        yield literal
        if field is None:
            continue
        value = values[field]
        if isinstance(value, Message):
            yield from value.parts
        elif isinstance(value, Parameter):
            yield value
        else:
            yield format(formatter.convert_field(value, conversion), specification or "")


def message_of(error: BaseException) -> Message:
    """Return what an error or warning says, with the parameters that it carries, if any."""
    if len(error.args) == 1 and isinstance(error.args[0], Message):
        return error.args[0]
    return _from_parts((str(error),))
