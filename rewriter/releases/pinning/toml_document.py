"""A TOML file whose shape is checked as it is read."""

import tomllib
from typing import Any, TypeVar

T = TypeVar("T")
Table = dict[str, Any]


def parse_toml(content: bytes) -> Table:
    """Raises `ValueError`. A byte order mark is allowed, as uv allows it."""
    return tomllib.loads(content.decode("utf-8-sig"))


def value_at(table: Table, dotted_key: str, kind: type[T]) -> T:
    """The value at a key such as "tool.uv.sources", or an empty one if there is none.

    One of another kind raises `ValueError`.
    """
    above, _, key = dotted_key.rpartition(".")
    holder = value_at(table, above, dict) if above else table
    value = holder.get(key, kind())
    if not isinstance(value, kind):
        raise ValueError(f"`{dotted_key}` is no {kind.__name__}")
    return value


def items_at(table: Table, dotted_key: str, kind: type[T]) -> list[T]:
    """Like `value_at`, for a list whose items are all of one kind."""
    items = value_at(table, dotted_key, list)
    if not all(isinstance(item, kind) for item in items):
        raise ValueError(f"an item of `{dotted_key}` is no {kind.__name__}")
    return items
