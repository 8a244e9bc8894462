"""Parsing and compiling a library's code without repeating the warnings that it earns."""

import ast
import warnings
from types import CodeType

_FILENAME = "<rewriter>"


def parse(text: str) -> ast.Module:
    _silence()
    return ast.parse(text, _FILENAME)


def compile_module(code: str | ast.Module, flags: int) -> CodeType:
    _silence()
    compiled: CodeType = compile(code, _FILENAME, "exec", flags, dont_inherit=True)
    return compiled


def _silence() -> None:
    # `catch_warnings` would swap the filters of every thread. This one fits only our filename.
    first = warnings.filters[0][3] if warnings.filters else None
    if getattr(first, "pattern", None) != _FILENAME:
        warnings.filterwarnings("ignore", module=_FILENAME)
