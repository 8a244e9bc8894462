"""Where code went: what to say when a target or a pattern is no longer where it was."""

import difflib
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass

from rewriter.errors import RewriteError
from rewriter.locate import (
    Definition,
    Library,
    Source,
    find_definitions,
    find_origin,
    functions_in,
)
from rewriter.locate.meaning import Kind
from rewriter.locate.resolver import Resolver
from rewriter.model import Target
from rewriter.patterns import Tree, pattern

_MOST_SHOWN = 3
_MOST_PARSED = 12  # Files, the nearest first, among those that hold every word sought.
_CLOSE_ENOUGH = 0.8  # difflib's ratio from which another name is offered.


@dataclass(frozen=True)
class _Place:
    function: Target
    line: int


def why_missing(library: Library, target: Target) -> str:
    """Why a target names no function, and what may have been meant."""
    if target.is_glob:
        return f"no function fits {target}"
    origin = find_origin(library, target)
    if origin is None:
        reason = f"there is no module {target.module} with Python source"
        return reason + _namesakes(library, target)

    home = Target(origin.source.module, origin.qualname)
    no_def = f"{origin.source.name} has no `def` for {origin.qualname}"

    def suggestions() -> str:
        return _near_names(origin.source, origin.qualname) + _namesakes(library, target)

    # The name is there, but as a class or an assignment.
    if others := find_definitions(library, target):
        return no_def + _other_kind(others[0]) + suggestions()
    # A base class defines it, so there is nothing to guess.
    if inherited := _inherited_definition(library, home):
        return (
            f"{target.qualname} is inherited, and a change would reach every class that shares "
            f"it: target its owner, {inherited}"
        )
    # A base class that cannot be read may define it.
    if bases := _bases_without_source(library, home):
        maybe = f"; it may be inherited from {' or '.join(bases)}, whose source is not at hand"
        # Suggest no names for a dunder: nearly every class has some that are spelled alike.
        if _last_name(home).startswith("__"):
            return no_def + maybe
        return no_def + maybe + suggestions()
    return no_def + suggestions()


def moved(library: Library, target: Target, written: str) -> str:
    """Lines that say in which other functions of the target's package a pattern matches.

    `written` is the pattern's text. The result is empty if there are none.
    """
    wanted = pattern.read("the pattern", written)
    if not wanted.words:  # With no word to pick files by, the whole package would be parsed.
        return ""

    def first_matches(source: Source) -> Iterator[_Place]:
        for function in functions_in(source):
            is_other = function.target != target and function.is_targetable
            if is_other and all(word in function.text for word in wanted.words):
                tree = Tree(function.text)
                if matches := wanted.search(tree):
                    yield _Place(function.target, function.line + tree.line(matches[0].nodes[0]))

    places = _search(library, target, ("match", written), wanted.words, first_matches)
    return "".join(f"\nthe pattern does match in {place}" for place in places)


def _other_kind(definition: Definition) -> str:
    """The end of a sentence that says what stands where a `def` was expected, and what to do."""
    kind = type(definition).__name__.lower()
    return f", but the {kind} at line {definition.line}. To give it another value, use assign()"


def _inherited_definition(library: Library, method: Target) -> str | None:
    """Where a method is defined, if its class inherits it."""
    resolver = Resolver(library)
    meaning = resolver.resolve(method)
    is_defined_elsewhere = meaning.home is not None and meaning.home != method
    if _class_of(resolver, method) is None or not is_defined_elsewhere:
        return None
    # After `__call__ = _call_impl`, only the other name has a `def`.
    aliased = resolver.through_aliases(meaning)
    if meaning.kind == Kind.VALUE and aliased.kind == Kind.FUNCTION:
        return f"{meaning.home} (assigned from the `def` {aliased.home})"
    return str(meaning.home)


def _bases_without_source(library: Library, method: Target) -> list[str]:
    """The bases of a method's class whose source is not at hand."""
    resolver = Resolver(library)
    cls = _class_of(resolver, method)
    if cls is None:
        return []
    names = []
    for base in resolver.ancestors(cls):
        # A base such as `dict` is written in C. `object`, `ABC` and `Generic` are not worth naming.
        is_in_c = base.name.module == "builtins" and base.builtin is not object
        is_unknown = base.builtin is None and not base.has_source
        if is_in_c or is_unknown:
            names.append(base.written.qualname)
    return names


def _class_of(resolver: Resolver, method: Target) -> Target | None:
    """The home of the class that a target lies in. None if it lies in no class."""
    if not method.container:
        return None
    container = resolver.resolve(Target(method.module, method.container))
    return container.home if container.kind == Kind.CLASS else None


def _near_names(source: Source, qualname: str) -> str:
    """The end of a sentence that offers the module's functions of a similar name, if it has any."""
    names = [function.qualname for function in functions_in(source)]
    close = difflib.get_close_matches(qualname, names, _MOST_SHOWN, _CLOSE_ENOUGH)
    return f"; the nearest names there: {', '.join(close)}" if close else ""


def _namesakes(library: Library, target: Target) -> str:
    """Lines that name the functions of the target's package that are called as it is."""
    name = _last_name(target)

    def definitions(source: Source) -> Iterator[_Place]:
        for function in functions_in(source):
            if function.name == name and function.is_targetable:
                yield _Place(function.target, function.def_line)

    places = _search(library, target, ("def", name), [f"def {name}("], definitions)
    return "".join(f"\na function of that name is {place}" for place in places)


def _last_name(target: Target) -> str:
    return target.qualname.rpartition(".")[2]


def _search(
    library: Library,
    near: Target,
    question: tuple[str, str],
    words: Collection[str],
    places_in: Callable[[Source], Iterator[_Place]],
) -> list[str]:
    """The first few places that `places_in` finds, each as "target (file:line)".

    It is given the files of `near`'s package that hold all these words, the closest to `near`
    first. `question` stands for `words` and `places_in` in the cache's key.
    """

    def compute() -> list[str]:
        every = library.walk(near.package)
        sources = [source for source in every if all(map(source.may_mention, words))]
        sources.sort(key=lambda source: (-_shared_depth(source.module, near.module), source.module))
        shown = []
        for source in sources[:_MOST_PARSED]:
            try:
                for place in places_in(source):
                    shown.append(f"{place.function} ({source.name}:{place.line})")
                    if len(shown) == _MOST_SHOWN:
                        return shown
            except RewriteError:  # A file that this Python cannot parse.
                continue
        return shown

    return library.remember(near.package, ("where", near, question), compute)


def _shared_depth(one: str, other: str) -> int:
    """How many leading parts two modules' names have in common."""
    depth = 0
    for mine, theirs in zip(one.split("."), other.split("."), strict=False):
        if mine != theirs:
            break
        depth += 1
    return depth
