"""A library's modules, searched as text and parsed only when they are wanted."""

import ast
import functools
import itertools
import re
from collections.abc import Iterable, Iterator

from rewriter.errors import DriftError
from rewriter.locate.meaning import Ancestor, Meaning, member_of
from rewriter.locate.objects.argument_fit import Callee
from rewriter.locate.objects.code.spot import Spot
from rewriter.locate.objects.surface import Surface
from rewriter.locate.objects.things import Thing
from rewriter.locate.syntax import is_type_checking
from rewriter.locate.text_search import modules_matching
from rewriter.model import Target

_UNREADABLE = Meaning(exists=None, doubt="a file on the way does not parse")


class Corpus:
    """No method raises for a file that does not parse: such a file just shows nothing."""

    def __init__(self, surface: Surface) -> None:
        self.library = surface.library
        self.parsed = surface.scopes.parsed
        self.matching = functools.cache(self._matching)
        self._scopes = surface.scopes
        self._classes = surface.classes
        self._callees = surface.callees

    def text(self, module: str) -> bytes:
        source = self.library.source(module)
        return source.data if source else b""

    def search(self, module: str, word: str) -> list[Spot]:
        """The nodes of a module that spell a word, in code that may run once it is imported."""
        source = self.library.source(module)
        parsed = self.parsed(module) if source and source.may_mention(word) else None
        return [spot for spot in parsed.top.search(word) if _may_run(spot)] if parsed else []

    def definitions(self, home: Target) -> list[Spot]:
        """The `def` or `class` statements at a place."""
        try:
            return self._scopes.spots(home)
        except DriftError:
            return []

    def meaning(self, target: Target) -> Meaning:
        """What a name means, through imports, base classes and aliases."""
        try:
            return self._scopes.meaning_at(target)
        except DriftError:
            return _UNREADABLE

    def callees(self, called: Thing) -> list[Callee]:
        try:
            return self._callees.of(called)
        except DriftError:
            return []

    def ancestors(self, cls: Target) -> list[Ancestor]:
        try:
            return self._scopes.resolver.ancestors(cls)
        except DriftError:
            return []

    def lineage(self, cls: Target) -> list[Target]:
        """A class, and those of its ancestors that have source, in the order of Python's search."""
        return [cls, *(each.name for each in self.ancestors(cls) if each.has_source)]

    def unread_bases(self, cls: Target) -> set[Target]:
        """A class's ancestors that have no source, and are not Python's own."""
        return {each.name for each in self.ancestors(cls) if not (each.has_source or each.builtin)}

    def owner(self, order: list[Target], name: str) -> Target | None:
        """The first of some classes whose own body binds a name."""
        try:
            return next((cls for cls in order if name in self._classes.body(cls).bound), None)
        except DriftError:
            return None

    def member(self, cls: Target, name: str) -> Target | None:
        """Where the attribute is defined that a class has under a name."""
        owner = self.owner(self.lineage(cls), name)
        return member_of(owner, name) if owner else None

    def _matching(self, package: str, regex: str, word: str) -> list[str]:
        """See `modules_matching`."""
        return modules_matching(self.library, package, regex, word)

    def mentioning(self, package: str, word: str) -> list[str]:
        """The modules of a top-level package whose text has a word."""
        # A regular expression is far quicker if it starts with plain text, so it looks back later.
        escaped = re.escape(word)
        return self.matching(package, rf"{escaped}(?<!\w{escaped})(?!\w)", word)

    def without_strays(self, modules: Iterable[str], home: str) -> Iterator[str]:
        """Leaves out the modules that most likely never run, except those beside `home`.

        A package that star-imports its modules lists them all. One that is not in that list, and
        that no listed module imports, is a script or a template from which code is generated.
        """
        own_package, _, _ = home.rpartition(".")
        for module in modules:
            package, _, _ = module.rpartition(".")
            if package in (own_package, "") or not self._is_stray(module):
                yield module

    def _is_stray(self, module: str) -> bool:
        package, _, name = module.rpartition(".")
        index = self.text(package)
        listed = re.findall(rb"from \.(\w+) import \*", index)
        if not listed or name.encode() in index or self.library.children(module):
            return False
        imports = re.compile(rf"\.{name} import|import .*\b{name}\b".encode())
        texts = (self.text(f"{package}.{sibling.decode()}") for sibling in listed)
        return not any(map(imports.search, texts))


def _may_run(spot: Spot) -> bool:
    """False under `if TYPE_CHECKING:` and `if __name__ == "__main__":`."""
    inner = spot
    for outer in spot.outwards():
        match outer.node:
            case ast.If(ast.Compare(ast.Name("__name__"), [ast.Eq()]), body) if inner.node in body:
                return False
            case ast.If(body=body) if is_type_checking(outer.node) and inner.node in body:
                return False
        inner = outer
    return True


def nearest_first(modules: Iterable[str], home: str) -> list[str]:
    """Modules without repeats, first those that share the most packages with `home`."""

    def distance(module: str) -> tuple[int, int]:
        parts = module.split(".")
        shared = itertools.takewhile(bool, map(str.__eq__, parts, home.split(".")))
        return -len(list(shared)), len(parts)

    return sorted(dict.fromkeys(modules), key=distance)
