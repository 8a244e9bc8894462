"""A table of uv's settings, whose values are checked for their types as they are read."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self, TypeVar

from rewriter.errors import RewriteError

T = TypeVar("T")

_KINDS: dict[type, str] = {
    str: "a string",
    bool: "true or false",
    int: "a number",
    list: "an array",
    dict: "a table",
}


@dataclass(frozen=True, repr=False)  # The values may hold passwords.
class SettingsTable:
    """Settings from one place: a table in a TOML file, or an environment variable."""

    origin: str  # The file or the variable, for messages.
    folder: Path  # Where a relative path in a value starts.
    values: dict[str, object]
    is_from_variable: bool = False
    prefix: str = ""  # The keys that lead to this table in its file, such as "tool.uv.".

    def get(self, key: str, kind: type[T]) -> T | None:
        """The value of a setting, which must be of type `kind`. None if it is not set."""
        value = self.values.get(key)
        if value is None:
            return None
        if not isinstance(value, kind):
            raise self.invalid(key, _KINDS[kind])
        return value

    def array(self, key: str, kind: type[T]) -> list[T]:
        """The items of an array, which must be of type `kind`. Empty if it is not set."""
        items = self.get(key, list) or []
        if not all(isinstance(item, kind) for item in items):
            raise self.invalid(key, f"an array, each of whose items is {_KINDS[kind]}")
        return items

    def choice(self, key: str, choices: Sequence[str]) -> str | None:
        """The value of a setting, which must be one of `choices`. None if it is not set."""
        value = self.get(key, str)
        if value is not None and value not in choices:
            raise self.invalid(key, f"one of {', '.join(choices)}")
        return value

    def table(self, key: str) -> Self:
        """The table under a key. It is empty if the key is not set."""
        return self._under(key, self.get(key, dict) or {})

    def tables(self, key: str) -> list[Self]:
        """The tables in an array of tables, such as `[[index]]`."""
        if isinstance(self.values.get(key), dict):
            raise self.invalid(key, f"written `[[{self.spelling(key)}]]`, with double brackets")
        return [self._under(key, values) for values in self.array(key, dict)]

    def _under(self, key: str, values: dict[str, object]) -> Self:
        return replace(self, values=values, prefix=f"{self.spelling(key)}.")

    def nested(self, values: dict[str, object]) -> Self:
        """A table with other values, from the same file or variable."""
        return replace(self, values=values)

    def spelling(self, key: str) -> str:
        """A key's full name in its file, such as "tool.uv.index"."""
        return self.prefix + key

    def invalid(self, key: str, expected: str) -> RewriteError:
        """The error for a setting's value. It does not quote the value, which may be a secret."""
        return self.error(f"`{self.spelling(key)}` must be {expected}")

    def error(self, problem: str) -> RewriteError:
        return RewriteError(f"cannot read uv's indexes from {self.origin}: {problem}")
