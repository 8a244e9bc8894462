"""Where code went: what to say when a target or a pattern is no longer where it was."""

import difflib
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice, takewhile

from rewriter import cache
from rewriter.errors import RewriteError
from rewriter.locate import Assignment, Class, Library, Source, defined, functions_in
from rewriter.model import Target
from rewriter.patterns import Tree, pattern

_SHOWN = 3
_Look = Callable[[Source], Iterator[tuple[Target, int]]]
_PARSED = 12  # Files, the nearest first, among those that hold every name sought.


def missing(library: Library, target: Target) -> str:
    """Why a target names no function."""
    if target.is_glob:
        return f"no function fits {target}"
    found = library.follow(target)
    is_own = found and library.definitions(target)
    if found and not is_own and (owner := _inherited_from(library, *found, depth=10)):
        return (
            f"{target.qualname} is inherited, and a change would reach every class that shares "
            f"it: target its owner, {owner}"
        )
    if found:
        source, qualname = found
        reason = f"{source.name} has no `def` for {qualname}"
        for other in library.definitions(target)[:1]:
            reason += f", but the {type(other).__name__.lower()} at line {other.line}"
            reason += ". To give it another value, use assign()"
        owner, _, last = qualname.rpartition(".")
        bases = (
            [] if is_own else [b for b in _bases(source, owner) if not _is_read(library, source, b)]
        )
        if bases:
            reason += (
                f"; it may be inherited from {' or '.join(bases)}, whose source is not at hand"
            )
        if bases and last.startswith("__"):  # Every class has some that look alike.
            return reason
        names = [function.qualname for function in functions_in(source)]
        if close := difflib.get_close_matches(qualname, names, _SHOWN, 0.8):
            reason += f"; the nearest names there: {', '.join(close)}"
    else:
        reason = f"there is no module {target.module} with Python source"
    name = target.qualname.rpartition(".")[2]

    def namesakes(source: Source) -> Iterator[tuple[Target, int]]:
        for function in functions_in(source):
            if function.name == name and function.is_targetable:
                yield function.target, function.def_line

    places = _search(library, target, ("def", name), {f"def {name}("}, namesakes)
    return reason + "".join(f"\na function of that name is {place}" for place in places)


def moved(library: Library, target: Target, written: str) -> str:
    """Lines that say where else in the package a pattern matches."""
    wanted = pattern.read("the pattern", written)

    def matches(source: Source) -> Iterator[tuple[Target, int]]:
        for other in functions_in(source):
            is_other = other.target != target and other.is_targetable
            if is_other and all(word in other.text for word in wanted.words):
                tree = Tree(other.text)
                for match in wanted.search(tree)[:1]:
                    yield other.target, other.line + tree.line(match.nodes[0])

    if not wanted.words:
        return ""
    places = _search(library, target, ("match", written), set(wanted.words), matches)
    return "".join(f"\nthe pattern does match in {place}" for place in places)


def _search(library: Library, near: Target, key: object, words: set[str], look: _Look) -> list[str]:
    def distance(source: Source) -> tuple[int, str]:
        pairs = zip(source.module.split("."), near.module.split("."), strict=False)
        return -len(list(takewhile(lambda pair: pair[0] == pair[1], pairs))), source.module

    def places(sources: list[Source]) -> Iterator[str]:
        for source in sources:
            with suppress(RewriteError):  # A file that this Python cannot parse.
                yield from (f"{target} ({source.name}:{line})" for target, line in look(source))

    def compute() -> list[str]:
        encoded = [word.encode() for word in words]
        sources = [s for s in library.walk(near.package) if all(w in s.data for w in encoded)]
        return list(islice(places(sorted(sources, key=distance)[:_PARSED]), _SHOWN))

    identity = library.identity(near.package)
    return cache.remember(("where", identity, near, key), compute) if identity else compute()


def _bases(source: Source, qualname: str) -> tuple[str, ...]:
    classes = [each for each in defined(source, qualname.__eq__) if isinstance(each, Class)]
    return classes[-1].bases if classes else ()


def _is_read(library: Library, source: Source, base: str) -> bool:
    return base == "object" or bool(library.definitions(Target(source.module, base)))


def _inherited_from(library: Library, source: Source, qualname: str, depth: int) -> str | None:
    owner, _, name = qualname.rpartition(".")
    for base in _bases(source, owner) if depth else ():
        target = Target(source.module, f"{base}.{name}")
        for definition in library.definitions(target):
            if not isinstance(definition, Assignment):
                return str(definition.target)
            # As in `__call__ = _call_impl`, where only the other name has a `def`.
            named = definition.text.rpartition("=")[2].partition("#")[0].strip()
            sibling = f"{definition.qualname.rpartition('.')[0]}.{named}"
            aliased = functions_in(definition.source, sibling.__eq__)
            also = f" (assigned from the `def` {aliased[-1].target})" if aliased else ""
            return f"{definition.target}{also}"
        found = library.follow(target)
        if found and (further := _inherited_from(library, *found, depth - 1)):
            return further
    return None
