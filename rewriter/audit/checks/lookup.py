"""From a path as a project spells it to what a release has there, by asking `locate/`."""

import functools
from dataclasses import dataclass, replace
from enum import StrEnum

from rewriter.audit.reading.paths import Anything, Bases, Computed, Entry, Hop, Path, Step
from rewriter.audit.shelf import Shelf
from rewriter.errors import DriftError
from rewriter.locate import Definition, Function, definitions_named
from rewriter.locate.lazy_packages import is_named_nowhere
from rewriter.locate.meaning import Kind, Meaning
from rewriter.locate.resolver import Resolver
from rewriter.model import Key, Target, replaced

_NOWHERE = Target("", "")


class What(StrEnum):
    MODULE = "module"
    CLASS = "class"
    FUNCTION = "function"
    VALUE = "value"
    INSTANCE = "instance"
    # Or why it is none of those.
    GONE = "gone"
    UNKNOWN = "unknown"
    UNAVAILABLE = "unavailable"


@dataclass(frozen=True)
class Found:
    """What is at the end of a path, or else the first step that fails."""

    what: What
    name: Target  # Where it is bound, with an empty qualified name for a module.
    home: Target | None = None  # Where it is defined. For an instance, where its class is.
    why: str = ""  # What source leaves open.
    depth: int = 0  # How many steps of the path lead to it.
    is_exact: bool = True  # For an instance: whether it is known not to be of a subclass.
    missing_package: str = ""  # The package that is not at hand, if `why` says so.

    @property
    def is_there(self) -> bool:
        return self.what not in (What.GONE, What.UNKNOWN, What.UNAVAILABLE)

    @property
    def shown(self) -> str:
        return str(self.name).removesuffix(":")


class Lookup:
    """Follows paths in the releases of one shelf, and remembers the answers."""

    def __init__(self, shelf: Shelf) -> None:
        self.shelf = shelf
        self.resolver = Resolver(shelf)
        self.find = functools.cache(self._find)

    def originals(self, path: Path) -> list[Definition]:
        """The `def` or `class` statements that a path leads to. There may be several."""
        found = self.find(path)
        return self._definitions(found) if found.what in (What.FUNCTION, What.CLASS) else []

    def functions(self, found: Found) -> list[Function]:
        """The `def`s of what was found."""
        return [each for each in self._definitions(found) if isinstance(each, Function)]

    def _definitions(self, found: Found) -> list[Definition]:
        source = self.shelf.source(found.home.module) if found.home else None
        if source is None or found.home is None:
            return []
        named = definitions_named(source, found.home.qualname)
        return [definition for definition in named if definition.is_targetable]

    def _find(self, path: Path) -> Found:
        if isinstance(path[0], Bases):
            return self._inherited(path[0], path[1:])
        if len(path) == 1:
            return self._package(path[0])
        holder = self.find(path[:-1])
        if not holder.is_there:
            return holder
        try:
            return replace(self._step(holder, path[-1]), depth=len(path))
        except DriftError as error:  # A file that no Python can parse.
            return Found(What.UNKNOWN, holder.name, why=str(error), depth=len(path))

    def _package(self, step: Step) -> Found:
        if not isinstance(step, str):
            return Found(What.UNKNOWN, _NOWHERE, why="source does not show whose object this is")
        if not self.shelf.has(step):
            why = f"{step} is not at hand"
            return Found(What.UNAVAILABLE, Target(step, ""), why=why, depth=1, missing_package=step)
        return replace(_module(step), depth=1)

    def _inherited(self, bases: Bases, rest: Path) -> Found:
        """What the first base that has it gives. It is gone only if it is gone from every base."""
        answers = []
        for base in bases.paths:
            found = self.find((*base, *rest))
            # The base's own steps count as the one step `Bases`.
            answers.append(replace(found, depth=max(found.depth - len(base), 0) + 1))
        # The base with which the path gets furthest is the one that Python would use.
        furthest = max(answers, key=lambda found: found.depth + found.is_there)
        if furthest.what is What.GONE:
            doubts = (found for found in answers if found.what is not What.GONE)
            return next(doubts, furthest)
        return furthest

    def _step(self, holder: Found, step: Step) -> Found:
        home = holder.home or holder.name
        match step:
            case Hop.MODULE:
                return _module(home.module)
            case Hop.RESULT | Hop.INSTANCE if holder.what is What.CLASS:
                return replace(holder, what=What.INSTANCE, is_exact=step is Hop.RESULT)
            case Hop.CLASS if holder.what is What.INSTANCE:
                return replace(holder, what=What.CLASS, name=home)
            case Hop.NAMESPACE:
                return holder
            case Entry(key):
                return self._entry(holder, key)
            case Computed(pattern):
                why = "a name in it is computed at run time"
                return Found(What.UNKNOWN, _within(home, pattern), why=why)
            case str(name):
                return self._named(holder, name)
            case Hop() | Bases() | Anything():
                why = f"source does not show what {holder.shown} gives"
                return Found(What.UNKNOWN, _NOWHERE, why=why)

    def _named(self, holder: Found, step: str) -> Found:
        home = holder.home or holder.name
        name = _within(home, step)
        if holder.what in (What.VALUE, What.FUNCTION):
            why = f"{holder.shown} is an object that is made at run time"
            return Found(What.UNKNOWN, name, why=why)
        found = self._attribute(holder, name, step)
        if not found.is_there and holder.what is What.INSTANCE:
            source = self.shelf.source(home.module)
            if source and f"self.{step} = " in source.text:
                return Found(What.VALUE, name)
        if found.what is What.GONE and not holder.is_exact:
            why = f"the object may be of a subclass of {holder.shown}"
            return Found(What.UNKNOWN, name, why=why)
        return found

    def _entry(self, table: Found, key: str | None) -> Found:
        written = "*" if key is None else key
        name = replaced(table.name, key=Key.parse(written) or Key(written, False, written))
        if key is None or table.home is None or table.what is not What.VALUE:
            return Found(What.UNKNOWN, name, why="source does not show the table's keys")
        meaning = self.resolver.resolve(replaced(table.home, key=name.key))
        if meaning.exists is None:
            return Found(What.UNKNOWN, name, why=meaning.doubt)
        return Found(What.VALUE if meaning.exists else What.GONE, name, why=meaning.doubt)

    def _attribute(self, holder: Found, name: Target, step: str) -> Found:
        is_of_module = holder.what is What.MODULE
        if is_of_module and self._is_submodule(name.module, step):
            return _module(f"{name.module}.{step}")
        meaning = self.resolver.resolve(name)
        if meaning.home:
            return self._defined(name, meaning)
        if meaning.last_import and (meaning.exists or self._is_imported(name)):
            package = meaning.last_import.package
            if self.shelf.has(package):
                return Found(What.VALUE, name)
            return Found(What.VALUE, name, why=f"{package} is not at hand", missing_package=package)
        if meaning.exists:
            return Found(What.VALUE, name)
        if meaning.exists is False or (is_of_module and is_named_nowhere(self.shelf, name)):
            return Found(What.GONE, name)
        return Found(What.UNKNOWN, name, why=meaning.doubt)

    def _is_submodule(self, package: str, step: str) -> bool:
        """A path does not say whether it comes from `import a.b` or from reading `a.b`.

        So a submodule comes first, unless its package has `from .tool import tool`.
        """
        if not self.shelf.has(f"{package}.{step}"):
            return False
        source = self.shelf.source(package)
        origin = source.outline.origins.get(step, "") if source else ""
        return not origin.endswith(f"{step}.{step}")

    def _is_imported(self, name: Target) -> bool:
        source = self.shelf.source(name.module)
        return source is not None and name.qualname in source.outline.origins

    def _defined(self, name: Target, meaning: Meaning) -> Found:
        """What a name is, given that a statement defines it."""
        assert meaning.home is not None
        if not meaning.home.container:
            aliased = self.resolver.through_aliases(meaning)
            if aliased.home is not None and aliased.kind is not Kind.MODULE:
                meaning = aliased
        assert meaning.home is not None and meaning.kind is not None
        if meaning.kind is Kind.MODULE:
            return _module(meaning.home.module)
        cls = self.resolver.class_of(meaning)
        if cls is not None and not cls.qualname.startswith("_"):  # No report names a private class.
            return Found(What.INSTANCE, name, cls, is_exact=False)
        return Found(What(meaning.kind), name, meaning.home)


def _module(name: str) -> Found:
    return Found(What.MODULE, Target(name, ""), Target(name, ""))


def _within(container: Target, name: str) -> Target:
    return Target(container.module, f"{container.qualname}.{name}".removeprefix("."))
