"""Where code went: what to say when a target or a pattern is no longer where it was."""

import difflib
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass

from rewriter.errors import DriftError, RewriteError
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

_MOST_SHOWN = 3  # Places or similar names in one message.
_MOST_PARSED = 12  # Files that one search parses, out of those that contain every word sought.
_CLOSE_ENOUGH = 0.8  # difflib's ratio from which another name is offered.


@dataclass(frozen=True)
class _Place:
    """What a search has found: a function, and a line of it in its file."""

    function: Target
    line: int


def why_missing(library: Library, target: Target) -> str:
    """The message for a target that names no function: why, and what may have been meant."""
    if target.is_glob:
        return f"no function fits {target}"
    origin = find_origin(library, target)  # The module and name that re-exports lead to.
    if origin is None:
        reason = f"there is no module {target.module} with Python source"
        return reason + _same_name_hint(library, target)

    home = Target(origin.source.module, origin.qualname)
    no_def = f"{origin.source.name} has no `def` for {origin.qualname}"

    def suggestions() -> str:
        return _similar_names_hint(origin.source, origin.qualname) + _same_name_hint(
            library, target
        )

    # The name is there, but as a class or an assignment.
    if others := find_definitions(library, target):
        return no_def + _other_kind_hint(others[0]) + suggestions()
    try:
        inherited = _inherited_definition(library, home)
        bases = [] if inherited else _bases_without_source(library, home)
    except DriftError as error:  # The file of a base class does not parse.
        return f"{no_def}; it may be inherited, but {error}"
    # A base class defines it, so there is nothing to guess.
    if inherited:
        return (
            f"{target.qualname} is inherited, and a change would reach every class that shares "
            f"it: target its owner, {inherited}"
        )
    # A base class that cannot be read may define it.
    if bases:
        maybe = f"; it may be inherited from {' or '.join(bases)}, whose source is not at hand"
        # Suggest no names for a dunder: nearly every class has some that are spelled alike.
        if _last_name(home).startswith("__"):
            return no_def + maybe
        return no_def + maybe + suggestions()
    return no_def + suggestions()


def moved(library: Library, target: Target, written: str) -> str:
    """Lines for a drift message that name other functions in which a pattern does match.

    `written` is the text of the pattern, which matched nothing in `target`. The search covers the
    nearest files of the target's package. Each line starts with a line break, and the result is
    empty if nothing is found.
    """
    wanted = pattern.read("the pattern", written)
    # `words` are the names that any match must contain. Without one, no file can be ruled out.
    if not wanted.words:
        return ""

    def first_matches(source: Source) -> Iterator[_Place]:
        for function in functions_in(source):
            is_other = function.target != target and function.is_targetable
            if is_other and all(word in function.text for word in wanted.words):
                tree = Tree(function.text)
                if matches := wanted.search(tree):
                    line_in_function = tree.line(matches[0].nodes[0])
                    yield _Place(function.target, function.line + line_in_function)

    places = _search(library, target, ("match", written), wanted.words, first_matches)
    return "".join(f"\nthe pattern does match in {place}" for place in places)


def _other_kind_hint(definition: Definition) -> str:
    """The end of a sentence that says what stands where a `def` was expected, and what to do."""
    kind = type(definition).__name__.lower()
    return f", but the {kind} at line {definition.line}. To give it another value, use assign()"


def _inherited_definition(library: Library, method: Target) -> str | None:
    """Names the base class's definition of an inherited method. None if it is not inherited."""
    resolver = Resolver(library)
    meaning = resolver.resolve(method)
    is_defined_elsewhere = meaning.home is not None and meaning.home != method
    if _class_of(resolver, method) is None or not is_defined_elsewhere:
        return None
    # If the base has `__call__ = _call_impl`, also name `_call_impl`, since only that has a `def`.
    aliased = resolver.through_aliases(meaning)
    if meaning.kind == Kind.VALUE and aliased.kind == Kind.FUNCTION:
        return f"{meaning.home} (assigned from the `def` {aliased.home})"
    return str(meaning.home)


def _bases_without_source(library: Library, method: Target) -> list[str]:
    """The names of the ancestors of a method's class that have no Python source to read."""
    resolver = Resolver(library)
    cls = _class_of(resolver, method)
    if cls is None:
        return []
    names = []
    for base in resolver.ancestors(cls):
        # `builtin` is set for Python's own classes. Of those, list the ones written in C, such as
        # `dict`. `object`, `ABC` and `Generic` are not worth naming.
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


def _similar_names_hint(source: Source, qualname: str) -> str:
    """The end of a sentence that offers the module's functions of a similar name, if it has any."""
    names = [function.qualname for function in functions_in(source)]
    close = difflib.get_close_matches(qualname, names, _MOST_SHOWN, _CLOSE_ENOUGH)
    return f"; the nearest names there: {', '.join(close)}" if close else ""


def _same_name_hint(library: Library, target: Target) -> str:
    """Lines for a message that list functions with the target's name in its package."""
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
    """Searches the package of `near`, and returns the first few places as "target (file:line)".

    `places_in` finds the places in one file. It is called for up to `_MOST_PARSED` files that may
    contain all of `words`, starting with the modules closest to `near`. The result is cached. A
    function cannot be in a cache key, so `question` must identify the search, as ("def", "forward")
    does.
    """

    def compute() -> list[str]:
        all_sources = library.walk(near.package)
        sources = [source for source in all_sources if all(map(source.may_mention, words))]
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
    """How many leading names two dotted paths share: 2 for "a.b.c" and "a.b.d"."""
    depth = 0
    for mine, theirs in zip(one.split("."), other.split("."), strict=False):
        if mine != theirs:
            break
        depth += 1
    return depth
