"""A function's annotations, which from Python 3.14 are evaluated only when they are read."""

import sys
from functools import partial
from types import FunctionType
from typing import Any


def change(function: FunctionType, lazy: Any, gone: dict[str, Any], added: dict[str, Any]) -> None:
    """`lazy` is the stock function's `__annotate__`, which may raise and so is not called here."""
    if lazy:
        function.__annotate__ = partial(_both, lazy, added) if added else lazy  # type: ignore[attr-defined]
        return
    for name in gone:
        function.__annotations__.pop(name, None)
    function.__annotations__.update(added)


def _both(lazy: Any, added: dict[str, Any], form: int) -> dict[str, Any]:
    if sys.version_info >= (3, 14):
        import annotationlib

        if form == annotationlib.Format.STRING:
            added = annotationlib.annotations_to_string(added)
        return annotationlib.call_annotate_function(lazy, form) | added
    raise NotImplementedError
