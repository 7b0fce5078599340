"""The words for a model, from one table for each language. Every table has the same keys and fields."""

import tomllib
from functools import cache
from importlib import resources
from typing import Any

LANGUAGES = ("en", "zh")

Phrase = tuple[str, dict[str, Any]]  # a key and its fields, to be said later in any language


@cache
def phrases_of(language: str) -> dict[str, Any]:
    return tomllib.loads(resources.files(__name__).joinpath(f"{language}.toml").read_text(encoding="utf-8"))


class Phrasebook:
    def __init__(self, language: str = "en") -> None:
        if not (isinstance(language, str) and language in LANGUAGES):
            raise ValueError(f"language must be one of {', '.join(map(repr, LANGUAGES))}, not {language!r}.")
        self.language, self._phrases = language, phrases_of(language)

    def __call__(self, key: str, /, **fields: Any) -> str:
        """Return a phrase with its fields filled in. Of a singular and a plural, the field `n` chooses one."""
        phrase = self._phrases[key]
        if not isinstance(phrase, str):
            singular, plural = phrase
            phrase = singular if fields["n"] in (1, "1") else plural
        return phrase.format(**fields)

    def term(self, name: str) -> str:
        """Translate a name that programs use too, such as a criterion's. English leaves it as it is."""
        return self._phrases["terms"].get(name, name)
