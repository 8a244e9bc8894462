"""From a path as a project spells it to what a release has there, by asking `locate/`."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import TypeAlias

from rewriter.audit.reading.paths import Bases, Computed, Entry, Hop, Path, Step
from rewriter.audit.shelf import Shelf
from rewriter.changes.change import last_part
from rewriter.errors import DriftError, NewerSyntaxError
from rewriter.locate import Class, Definition, Function
from rewriter.locate.meaning import Kind, Meaning, member_of
from rewriter.locate.memo import Memo
from rewriter.locate.objects.argument_fit import Callee
from rewriter.locate.objects.presence import Presence, Sighting
from rewriter.locate.objects.surface import Surface
from rewriter.locate.objects.things import (
    AClass,
    AFunction,
    AModule,
    AnInstance,
    Holder,
    Receiver,
    Thing,
    class_of,
    instance_of,
    place_of,
)
from rewriter.locate.python_version import unmet_python_requirement
from rewriter.model import Key, Target, replaced

_NOWHERE = Target("", "")

Moves: TypeAlias = Mapping[Path, Path]  # For a path in the judged release, that on the baseline.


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
    missing_package: str = ""  # The package that is not at hand, if `why` says so.
    # What reading it gives, from which the path goes on. For a property, that is its result.
    thing: Thing | None = None
    # False if a name on the way has several definitions, and `thing` comes from one of them.
    is_certain: bool = True

    @property
    def is_there(self) -> bool:
        return self.what not in (What.GONE, What.UNKNOWN, What.UNAVAILABLE)

    @property
    def is_exact(self) -> bool:
        """For an instance or its class: whether that is known not to be a subclass."""
        return not isinstance(self.thing, Receiver) or self.thing.is_exact

    @property
    def shown(self) -> str:
        return str(self.name).removesuffix(":")


class Lookup:
    """Follows paths in the releases of one shelf, and remembers the answers."""

    def __init__(self, shelf: Shelf, memo: Memo = functools.cache) -> None:
        self.shelf = shelf
        self.surface = Surface(shelf)
        self.resolver = self.surface.resolver
        self.find = memo(self._find)
        self.callees = memo(self._callees)

    def spelled(self, path: Path) -> Path:
        """The path that `find` follows for this one."""
        return path

    def originals(self, path: Path) -> list[Definition]:
        """The `def` or `class` statements that a path leads to. There may be several."""
        found = self.find(path)
        return self._definitions(found) if found.what in (What.FUNCTION, What.CLASS) else []

    def functions(self, found: Found) -> list[Function]:
        """The `def`s of what was found."""
        return [each for each in self._definitions(found) if isinstance(each, Function)]

    def thing(self, path: Path) -> Thing | None:
        """What a path surely leads to."""
        found = self.find(path)
        return found.thing if found.is_certain else None

    def _callees(self, function: Target) -> list[Callee]:
        """What a call of a function binds to. A method is read from an instance."""
        owner = Target(function.module, function.container)
        instance = AnInstance(owner, is_exact=True) if owner.qualname else None
        try:
            return self.surface.callees.of(AFunction(function, instance))
        except DriftError:  # The file of one of its decorators does not parse.
            return []

    def _definitions(self, found: Found) -> list[Definition]:
        return self.surface.scopes.definitions(found.home) if found.home else []

    def _find(self, path: Path) -> Found:
        if len(path) == 1:
            return self._start(path[0])
        holder = self.find(path[:-1])
        if not holder.is_there:
            return holder
        try:
            found = self._step(holder, path[-1])
        except NewerSyntaxError as error:
            found = Found(What.UNAVAILABLE, holder.name, why=str(error))
        except DriftError as error:  # A file that no Python can parse.
            found = Found(What.UNKNOWN, holder.name, why=str(error))
        return replace(found, depth=len(path), is_certain=holder.is_certain and found.is_certain)

    def _start(self, step: Step) -> Found:
        if isinstance(step, Bases):
            return replace(self._heir(step), depth=1)
        if not isinstance(step, str):
            return Found(What.UNKNOWN, _NOWHERE, why="source does not show whose object this is")
        if not self.shelf.has(step):
            why = f"{step} is not at hand"
            return Found(What.UNAVAILABLE, Target(step, ""), why=why, depth=1, missing_package=step)
        if unmet := unmet_python_requirement(self.shelf, step):
            return Found(What.UNAVAILABLE, Target(step, ""), why=unmet, depth=1)
        return replace(_module(step), depth=1)

    def _heir(self, bases: Bases) -> Found:
        """A class that has these bases and nothing else. It goes by the name of the first."""
        answers = [self.find(base) for base in bases.paths]
        gone = [found for found in answers if found.what is What.GONE]
        classes = [found for found in answers if isinstance(found.thing, AClass)]
        if not classes:
            return (gone or answers)[0]
        # A project may name a base as two releases spell it, of which each has one.
        answers = [found for found in answers if found not in gone]
        # A base that is not found keeps its place in the order, as a class without source.
        home, *mixins = dict.fromkeys(
            found.thing.home if isinstance(found.thing, AClass) else found.name for found in answers
        )
        is_certain = all(found.is_certain for found in classes)
        return replace(classes[0], thing=AClass(home, mixins=tuple(mixins)), is_certain=is_certain)

    def _step(self, holder: Found, step: Step) -> Found:
        home = holder.home or holder.name
        match step, holder.thing:
            case Hop.MODULE, _:
                return _module(home.module)
            case Hop.INSTANCE, AClass() as cls:
                # An instance of the project's own class is of no other class of the library.
                instance = replace(instance_of(cls), is_exact=holder.depth == 1)
                return replace(holder, what=What.INSTANCE, thing=instance)
            case Hop.RESULT, called if called and (made := self._result(called)):
                name = holder.name if holder.what is What.CLASS else made.cls
                return Found(What.INSTANCE, name, made.cls, thing=made)
            case Hop.CLASS, AnInstance() as instance:
                return Found(What.CLASS, instance.cls, instance.cls, thing=class_of(instance))
            case Hop.NAMESPACE, _:
                return holder
            case Entry(key), _:
                return self._entry(holder, key)
            case Computed(pattern), _:
                why = "a name in it is computed at run time"
                return Found(What.UNKNOWN, member_of(home, pattern), why=why)
            case str(name), AModule() | AClass() | AnInstance() as thing:
                return self._attribute(thing, name)
            case str(name), _:
                why = f"{holder.shown} is an object that is made at run time"
                return Found(What.UNKNOWN, member_of(home, name), why=why)
        return Found(What.UNKNOWN, _NOWHERE, why=f"source does not show what {holder.shown} gives")

    def _result(self, called: Thing) -> AnInstance | None:
        result = self.surface.inference.result(called).only
        return result if isinstance(result, AnInstance) else None

    def _entry(self, table: Found, key: str | None) -> Found:
        written = "*" if key is None else key
        name = replaced(table.name, key=Key.parse(written) or Key(written, False, written))
        if key is None or table.home is None or table.what is not What.VALUE:
            return Found(What.UNKNOWN, name, why="source does not show the table's keys")
        meaning = self.resolver.resolve(replaced(table.home, key=name.key))
        if meaning.exists is None:
            return Found(What.UNKNOWN, name, why=meaning.doubt)
        return Found(What.VALUE if meaning.exists else What.GONE, name, why=meaning.doubt)

    def _attribute(self, holder: Holder, step: str) -> Found:
        if isinstance(holder, AModule) and self._is_submodule(holder.name, step):
            return _module(f"{holder.name}.{step}")
        name = member_of(self._base_with(holder, step), step)
        sighting = self.surface.find(holder, step)
        if not sighting.is_there:
            return self._not_there(holder, name, sighting)
        if isinstance(holder, AModule):
            found = self._of_module(name, self.resolver.resolve(sighting.home or name))
        else:
            found = self._of_class(name, sighting.home)
        if found.what is What.MODULE:
            return found
        return _with_thing(found, self.surface.inference.attribute(holder, step).only)

    def _base_with(self, holder: Holder, name: str) -> Target:
        """Where a holder is. Of the several bases of a project's class, the one with the name."""
        if isinstance(holder, Receiver) and holder.mixins:
            for home in class_of(holder).homes:
                if self.surface.find(AnInstance(home, is_exact=True), name).is_there:
                    return home
        return place_of(holder)

    def _is_submodule(self, package: str, step: str) -> bool:
        """A path does not say whether it comes from `import a.b` or from reading `a.b`.

        So a submodule comes first, unless its package has `from .tool import tool`.
        """
        if not self.shelf.has(f"{package}.{step}"):
            return False
        source = self.shelf.source(package)
        origin = source.outline.origins.get(step, "") if source else ""
        return not origin.endswith(f"{step}.{step}")

    def _of_module(self, name: Target, meaning: Meaning) -> Found:
        """What a name is, given that its module has it."""
        aliased = self.resolver.through_aliases(meaning)
        if aliased.home is not None and aliased.kind is not Kind.MODULE:
            meaning = aliased
        if meaning.home is not None and meaning.kind is Kind.MODULE:
            return _module(meaning.home.module)
        if meaning.home is not None and meaning.kind is not None:
            return Found(What(meaning.kind), name, meaning.home)
        package = meaning.last_import.package if meaning.last_import else name.package
        if self.shelf.has(package):
            return Found(What.VALUE, name)
        return Found(What.VALUE, name, why=f"{package} is not at hand", missing_package=package)

    def _of_class(self, name: Target, home: Target | None) -> Found:
        """What an attribute is, given that a class or its instances have it."""
        definitions = self.surface.scopes.definitions(home) if home else []
        if any(isinstance(definition, Class) for definition in definitions):
            return Found(What.CLASS, name, home)
        if any(isinstance(definition, Function) for definition in definitions):
            return Found(What.FUNCTION, name, home)
        return Found(What.VALUE, name, home if definitions else None)

    def _not_there(self, holder: Holder, name: Target, sighting: Sighting) -> Found:
        """Gone or unknown, for a name that source does not show to be there."""
        if not self._surely_lacks(holder, name, sighting):
            return Found(What.UNKNOWN, name, why=self._doubt(holder, name))
        if isinstance(holder, AModule) and self.shelf.source(holder.name) is None:
            why = f"{holder.name} is a namespace, to which any distribution may add"
            return Found(What.UNKNOWN, name, why=why)
        if isinstance(holder, Receiver) and not holder.is_exact:
            why = f"the object may be of a subclass of {place_of(holder)}"
            return Found(What.UNKNOWN, name, why=why)
        return Found(What.GONE, name)

    def _doubt(self, holder: Holder, name: Target) -> str:
        """Why a holder may have a name that source does not show."""
        if isinstance(holder, AnInstance):  # The resolver knows only its class.
            order = self.surface.classes.order(class_of(holder))
            unread = [base for base in order if not base.has_source and base.builtin is None]
            doubt = f"it may be inherited from {unread[0].written.qualname}" if unread else ""
        else:
            doubt = self.resolver.resolve(name).doubt
        return doubt or "it may be set at run time"

    def _surely_lacks(self, holder: Holder, name: Target, sighting: Sighting) -> bool:
        if sighting.presence is Presence.ABSENT:
            return True
        if not self.surface.lacks(holder, last_part(name)):
            return False
        if isinstance(holder, AClass):
            return not holder.mixins and self.resolver.resolve(name).exists is False
        # A lazy package has only the names that it spells. An instance takes any from its user.
        return isinstance(holder, AModule)


class BeforeMoves(Lookup):
    """A baseline, for a project that has been mended to spell some names as a later release does.

    After `lib.old.f` has become `lib.new.f`, this finds `lib.new.f` where it was. So what the
    project does with it is still compared with what worked.
    """

    def __init__(self, baseline: Lookup, moves: Moves) -> None:
        self.shelf, self.surface, self.resolver = (
            baseline.shelf,
            baseline.surface,
            baseline.resolver,
        )
        self.callees = baseline.callees
        self.find = lambda path: baseline.find(self.spelled(path))
        self._baseline = baseline
        self._moves = moves

    def spelled(self, path: Path) -> Path:
        if isinstance(path[0], Bases):
            path = (Bases(tuple(map(self.spelled, path[0].paths))), *path[1:])
        for length in range(len(path), 0, -1):
            if start := self._moves.get(path[:length]):
                earlier = (*start, *path[length:])
                # A module that has taken another's place may have had names of its own.
                if self._baseline.find(earlier).is_there or not self._baseline.find(path).is_there:
                    return earlier
        return path


def _module(name: str) -> Found:
    return Found(What.MODULE, Target(name, ""), Target(name, ""), thing=AModule(name))


def _with_thing(found: Found, thing: Thing | None) -> Found:
    """Adds what reading a name surely gives, or else what the definition that was found gives."""
    if thing is None and found.home is not None and found.what is What.CLASS:
        return replace(found, thing=AClass(found.home), is_certain=False)
    if not isinstance(thing, AnInstance) or found.what is not What.VALUE:
        return replace(found, thing=thing if isinstance(thing, Holder | AFunction) else None)
    if thing.cls.qualname.startswith("_"):  # No report names a private class.
        return found
    # Any code may have put another object there since.
    return replace(found, what=What.INSTANCE, home=thing.cls, thing=replace(thing, is_exact=False))
