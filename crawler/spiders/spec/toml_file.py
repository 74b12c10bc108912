"""Reading a TOML file so that each mistake is reported by its line or its key."""

import re
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self, TypeVar

from crawler.errors import UsageError, suggestion
from crawler.model.decoding import decode

T = TypeVar("T")

_KINDS = {str: "text in quotes", bool: "true or false", dict: "a table"}


def spec_text(data: bytes, name: str) -> str:
    """A spec's text, which is the same in UTF-8 or UTF-16 and with any kind of line end."""
    # UTF-8 is declared, because a wrong guess would make selectors and patterns quietly match nothing.
    text, _ = decode(data, "text/plain; charset=utf-8")
    if bad := re.search("[\0\ufffd]", text):
        line = text.count("\n", 0, bad.start()) + 1
        raise UsageError(f"{name} line {line}: the text is not UTF-8; save it as UTF-8")
    return re.sub(r"\r+\n|\r", "\n", text.lstrip("\ufeff").rstrip("\x1a"))


@dataclass(frozen=True)
class TomlTable:
    """One table of a spec, which knows where in the file it is."""

    file: str
    path: str
    values: dict[str, Any]

    @classmethod
    def parse(cls, text: str, file: str) -> Self:
        try:
            return cls(file, "", tomllib.loads(text))
        except tomllib.TOMLDecodeError as error:
            raise _syntax_error(str(error), text, file) from None

    def error(self, key: str, problem: str) -> UsageError:
        return UsageError(f"{self.file}: {self.dotted_key(key)}: {problem}")

    def dotted_key(self, key: str) -> str:
        return ".".join(filter(None, (self.path, key)))

    def check_keys(self, *known: str) -> None:
        for key in self.values:
            if key not in known:
                hint = suggestion(key.lower(), known) or f"; the keys here are {', '.join(known)}"
                raise self.error(key, f"unknown key{hint}")

    def get(self, key: str, kind: type[T]) -> T | None:
        value = self.values.get(key)
        if value is not None and not isinstance(value, kind):
            raise self.error(key, f"must be {_KINDS[kind]}")
        if value == "":
            raise self.error(key, "is empty; give it a value, or leave it out")
        return value

    def choice(self, key: str, choices: Iterable[str], default: str) -> str:
        value = self.get(key, str)
        if value is not None and value not in choices:
            hint = suggestion(value, choices) or f"; choose from {', '.join(map(repr, choices))}"
            raise self.error(key, f'"{value}" is unknown{hint}')
        return default if value is None else value

    def table(self, key: str) -> "TomlTable":
        return TomlTable(self.file, self.dotted_key(key), self.get(key, dict) or {})

    def entries(self, key: str) -> "TomlTable":
        """A list as a table with the keys key[1], key[2] and so on. A single value is a list of one."""
        value = self.values.get(key, [])
        if not isinstance(value, list):
            return TomlTable(self.file, self.path, {key: value})
        return TomlTable(
            self.file, self.path, {f"{key}[{number}]": one for number, one in enumerate(value, 1)}
        )


def _syntax_error(message: str, text: str, file: str) -> UsageError:
    lines = text.split("\n")
    found = re.search(r" \(at (?:line (\d+), column \d+|end of document)\)", message)
    number = int(found[1]) if found and found[1] else len(lines)
    line = lines[number - 1]
    hint = ""
    if re.search("[“”‘’]", line):
        hint = "; use straight quotes, not curly ones"
    elif re.search("[\xa0\u200b\u3000\ufeff]", line):
        hint = "; the line holds an invisible character, such as a no-break space, so type it again"
    elif line.startswith("```"):
        hint = "; remove the ``` lines that came with the text"
    elif "\\" in line:
        hint = "; put text with backslashes in single quotes, like '\\d+'"
    elif message.startswith("Invalid value"):
        hint = "; text needs quotes, and true and false are in lower case"
    problem = message[: found.start()] if found else message
    return UsageError(f"{file} line {number}: not valid TOML: {problem}{hint}")
