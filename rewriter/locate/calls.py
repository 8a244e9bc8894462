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
    """Each `name(...)` and `anything.name(...)`. A file that does not parse has none."""

    def compute() -> list[dict[str, Any]]:
        try:
            return [asdict(call) for call in _find_calls(source, name)]
        except (SyntaxError, ValueError, RecursionError):
            return []

    return [Call(**row) for row in cache.remember(("calls", source.digest, name), compute)]


def _find_calls(source: Source, name: str) -> list[Call]:
    """Parses the module, and walks only those top-level statements whose text has the name."""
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
    """Counts a call's arguments. In the tree, `**kwargs` is a keyword without a name."""
    plain = [argument for argument in node.args if not isinstance(argument, ast.Starred)]
    keywords = tuple(keyword.arg for keyword in node.keywords if keyword.arg)
    return Call(
        line=node.lineno,
        within=within,
        receiver=_receiver(node.func),
        positional=len(plain),
        keywords=keywords,
        has_star=len(plain) < len(node.args) or len(keywords) < len(node.keywords),
    )


def _receiver(called: ast.expr) -> str:
    """What stands before the dot of a called name, in the form that `Call.receiver` describes."""
    if not isinstance(called, ast.Attribute):
        return ""
    receiver = called.value
    if isinstance(receiver, ast.Call):
        receiver = receiver.func
    return last_name(receiver) or "other"
