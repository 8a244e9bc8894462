"""Which of a library's modules have surely run, once some of them are imported."""

import ast
from collections.abc import Iterable, Iterator

from rewriter import cache
from rewriter.locate.library import Library
from rewriter.locate.source import Source
from rewriter.locate.syntax import import_origin, shared_tree

_MAX_MODULES = 400  # That are read for one question. Past that, the answer is no.


def loads(library: Library, imported: Iterable[str], module: str) -> bool:
    """Whether importing some modules runs another, by imports that stand under no condition.

    Only the modules of that one's top-level package are followed.
    """
    package, _, _ = module.partition(".")
    waiting = [each for name in imported for each in _with_packages(name)]
    seen: set[str] = set()
    for name in waiting:  # It grows, so the nearest come first.
        if name == module:
            return True
        if name in seen or name.partition(".")[0] != package or len(seen) >= _MAX_MODULES:
            continue
        if source := library.source(name):
            seen.add(name)
            waiting += [each for inner in _imports_of(source) for each in _with_packages(inner)]
    return False


def _with_packages(module: str) -> list[str]:
    """Gives "a", "a.b" and "a.b.c" for "a.b.c": Python imports them all."""
    parts = module.split(".")
    return [".".join(parts[:count]) for count in range(1, len(parts) + 1)]


def _imports_of(source: Source) -> list[str]:
    def compute() -> list[str]:
        try:
            return list(_imported_names(source, shared_tree(source.text)))
        except (SyntaxError, ValueError, RecursionError):
            return []

    return cache.remember(("imports", source.module, source.is_package, source.digest), compute)


def _imported_names(source: Source, tree: ast.Module) -> Iterator[str]:
    """`from a import b` gives "a.b", since `b` may be a module."""
    for node in tree.body:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            origins = (source.absolute(import_origin(node, alias)) for alias in node.names)
            yield from filter(None, origins)
