"""A table of uv's settings, whose values are checked for their types as they are read."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self, TypeVar

from rewriter.errors import RewriteError

T = TypeVar("T")


@dataclass(frozen=True, repr=False)  # The values may hold passwords.
class SettingsTable:
    """Settings from one place: a table in a TOML file, or an environment variable."""

    origin: str  # The file or the variable, for messages.
    folder: Path  # Where a relative path in a value starts.
    values: dict[str, object]
    is_from_variable: bool = False

    def get(self, key: str, kind: type[T]) -> T | None:
        """The value of a setting, which must be of type `kind`. None if it is not set."""
        value = self.values.get(key)
        if value is None:
            return None
        if not isinstance(value, kind):
            raise self.invalid(key)
        return value

    def array(self, key: str, kind: type[T]) -> list[T]:
        """The items of an array, which must be of type `kind`. Empty if it is not set."""
        items = self.get(key, list) or []
        if not all(isinstance(item, kind) for item in items):
            raise self.invalid(key)
        return items

    def table(self, key: str) -> Self:
        """The table under a key. It is empty if the key is not set."""
        return self.nested(self.get(key, dict) or {})

    def tables(self, key: str) -> list[Self]:
        """The tables in an array of tables, such as `[[index]]`."""
        return [self.nested(values) for values in self.array(key, dict)]

    def nested(self, values: dict[str, object]) -> Self:
        """A table with other values, from the same file or variable."""
        return type(self)(self.origin, self.folder, values, self.is_from_variable)

    def invalid(self, key: str) -> RewriteError:
        """The error for a setting's value. It does not quote the value, which may be a secret."""
        return RewriteError(
            f"cannot read uv's indexes from {self.origin}: `{key}` is missing or not valid"
        )
