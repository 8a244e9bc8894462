"""The calls of a name in a module, and which arguments each passes."""

import ast
from dataclasses import asdict, dataclass
from typing import Any

from rewriter import cache
from rewriter.locate.source import Source
from rewriter.locate.syntax import FunctionNode, last_name, shared_tree


@dataclass(frozen=True)
class Call:
    line: int
    within: str  # The name of the top-level class or function that it stands in, if any.
    # The last name before the dot: "b" in `a.b.f()`, "super" in `super().f()`, and "other" where
    # that is no name. Empty for a plain `f()`.
    receiver: str
    positional: int  # How many arguments it passes by position, those with a star aside.
    keywords: tuple[str, ...]
    has_star: bool  # Whether it also has `*args` or `**kwargs`, which may hold anything.


def calls_of(source: Source, name: str) -> list[Call]:
    """A module's calls `name(...)` and `anything.name(...)`. Empty if it does not parse."""

    def compute() -> list[dict[str, Any]]:
        try:
            return [asdict(call) for call in _find_calls(source, name)]
        except (SyntaxError, ValueError, RecursionError):
            return []

    return [Call(**row) for row in cache.remember(("calls", source.digest, name), compute)]


def _find_calls(source: Source, name: str) -> list[Call]:
    """Finds the calls of a name. For speed, it skips top-level statements whose text lacks it."""
    calls = []
    for statement in shared_tree(source.text).body:
        if name not in source.excerpt(statement.lineno, statement.end_lineno or 0):
            continue
        within = statement.name if isinstance(statement, ast.ClassDef | FunctionNode) else ""
        for node in ast.walk(statement):
            if isinstance(node, ast.Call) and last_name(node.func) == name:
                calls.append(_read_call(node, within))
    return calls


def _read_call(node: ast.Call, within: str) -> Call:
    """Describes one call, which stands in the top-level class or function named `within`."""
    plain = [argument for argument in node.args if not isinstance(argument, ast.Starred)]
    # In the tree, `**kwargs` is a keyword without a name.
    keywords = tuple(keyword.arg for keyword in node.keywords if keyword.arg)
    has_star_args = len(plain) < len(node.args)
    has_star_kwargs = len(keywords) < len(node.keywords)
    return Call(
        line=node.lineno,
        within=within,
        receiver=_receiver(node.func),
        positional=len(plain),
        keywords=keywords,
        has_star=has_star_args or has_star_kwargs,
    )


def _receiver(called: ast.expr) -> str:
    """The last name before the dot of a called name.

    That is "b" for `a.b.f`, "super" for `super().f`, "other" for `a[0].f`, and "" for a plain `f`.
    """
    if not isinstance(called, ast.Attribute):
        return ""
    receiver = called.value
    if isinstance(receiver, ast.Call):
        receiver = receiver.func
    return last_name(receiver) or "other"
