"""Choosing a name that is not in use."""

from collections.abc import Callable


def free_name(name: str, is_free: Callable[[str], bool]) -> str:
    """The first of `name`, `name_1`, `name_2` and so on that is free."""
    candidate = name
    number = 0
    while not is_free(candidate):
        number += 1
        candidate = f"{name}_{number}"
    return candidate
