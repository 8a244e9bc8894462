"""What must be true for a statement to run, as far as that depends on a library's release.

A condition is a tuple: its kind, its size, and its operands.
"""

from collections.abc import Iterable
from typing import Any

Condition = tuple[Any, ...]

TRUE: Condition = ("true", 1)
FALSE: Condition = ("false", 1)
MAYBE: Condition = ("maybe", 1)  # It depends on something else, such as a setting.
DOUBT: Condition = ("doubt", 1)  # It looks at a version or at code, in a way that is not followed.

_MAX_SIZE = 200


def fact(kind: str, *operands: object) -> Condition:
    """ "exists", "set" (to something true), "version", "contains", "parameters" or "takes"."""
    return kind, 1, *operands


def of(truth: object) -> Condition:
    return TRUE if truth else FALSE


def negated(condition: Condition) -> Condition:
    if condition in (TRUE, FALSE):
        return of(condition == FALSE)
    if condition in (MAYBE, DOUBT):
        return condition
    return condition[2] if condition[0] == "not" else ("not", condition[1] + 1, condition)


def all_of(conditions: Iterable[Condition]) -> Condition:
    return _joined("and", conditions, TRUE, FALSE)


def any_of(conditions: Iterable[Condition]) -> Condition:
    return _joined("or", conditions, FALSE, TRUE)


def _joined(kind: str, given: Iterable[Condition], idle: Condition, final: Condition) -> Condition:
    given = [each for each in given if each is not idle]
    if len(given) <= 1:
        return given[0] if given else idle
    flat = (part for each in given for part in (each[2:] if each[0] == kind else [each]))
    parts = [each for each in dict.fromkeys(flat) if each != idle]
    if final in parts:
        return final
    if len(parts) <= 1:
        return parts[0] if parts else idle
    size = sum(each[1] for each in parts)
    return (kind, size, *parts) if size <= _MAX_SIZE else DOUBT
