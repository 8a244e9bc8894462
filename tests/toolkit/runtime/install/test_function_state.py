"""An annotation that cannot be evaluated: Python 3.14 allows it, and earlier ones with an import."""

import inspect
import sys

import pytest

from rewriter import add_parameter, replace, rewrite, status, wrap

IS_LAZY = sys.version_info >= (3, 14)
SOURCE = f"""{"" if IS_LAZY else "from __future__ import annotations"}
def f(a: Missing) -> Missing:
    return a
"""
EDITS = {
    "a parameter": lambda: [add_parameter("k: int = 1"), replace("return a", "return a + k")],
    "a bare parameter": lambda: [add_parameter("k=1"), replace("return a", "return a + k")],
    "a wrapper": lambda: [wrap(lambda original, a: original(a) + 1)],
    "both": lambda: [add_parameter("k: int = 1"), wrap(lambda original, a: original(a) + 1)],
}


def annotations(function):
    if not IS_LAZY:
        return function.__annotations__
    import annotationlib

    return annotationlib.get_annotations(function, format=annotationlib.Format.STRING)


@pytest.mark.parametrize("case", EDITS)
def test_it_is_rewritten_and_undone(toy, case):
    lib = toy.load(SOURCE.encode())
    stock = {"a": "Missing", "return": "Missing"}
    added = {"k": "int"} if case in ("a parameter", "both") else {}
    with rewrite(lib.f, *EDITS[case]()):
        assert (lib.f(1), annotations(lib.f)) == (2, stock | added)
        assert "return a" in inspect.getsource(lib.f)
    assert (lib.f(1), annotations(lib.f), lib.f.__kwdefaults__, status()) == (1, stock, None, [])
    rewrite(lib.f, *EDITS[case]())
    lib.Missing = float
    evaluated = inspect.get_annotations(lib.f, eval_str=True)
    assert evaluated == {"a": float, "return": float} | dict.fromkeys(added, int)
