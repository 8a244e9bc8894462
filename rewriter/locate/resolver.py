"""What a dotted name means in a library: through imports, lazy packages and base classes.

The planner, the audit and derive all ask here, so that they cannot disagree.
"""

import abc
import builtins
import re
import typing
from collections.abc import Iterator
from typing import Any

from rewriter import cache
from rewriter.locate.definition import Class, definitions_named
from rewriter.locate.facts import Facts
from rewriter.locate.imports import Imports, makes_names_at_run_time
from rewriter.locate.library import Library
from rewriter.locate.linearization import linearize
from rewriter.locate.meaning import Ancestor, Kind, Meaning
from rewriter.locate.source import Source
from rewriter.locate.syntax import is_dotted_name
from rewriter.locate.text_search import modules_matching
from rewriter.model import Target, fields, replaced

_MAX_DEPTH = 100  # Questions that wait for each other's answer, as along a chain of subclasses.
_ABSENT = Meaning(exists=False)
_ENDLESS = Meaning(exists=None, doubt="its imports or bases cannot be followed to the end")

# Common bases that need no source, which a published release would not have at hand.
_GENERIC: Any = typing.Generic
_PROTOCOL: Any = typing.Protocol
_WELL_KNOWN_BASES: dict[Target, type] = {
    Target("abc", "ABC"): abc.ABC,
    Target("typing", "Generic"): _GENERIC,
    Target("_typing", "Generic"): _GENERIC,
    Target("typing_extensions", "Generic"): _GENERIC,
    Target("typing", "Protocol"): _PROTOCOL,
    Target("typing_extensions", "Protocol"): _PROTOCOL,
}


class Resolver:
    """Answers questions about one library, and remembers the answers.

    Any of them raises `DriftError` if it meets a file that this Python cannot parse.
    """

    def __init__(self, library: Library, *, follows_aliases: bool = True) -> None:
        """Without `follows_aliases`, nothing is known of `B.name` after `B = A`."""
        self._library = library
        self._follows_aliases = follows_aliases
        self._imports = Imports(library)
        self._meanings: dict[Target, Meaning] = {}
        self._ancestors: dict[Target, list[Ancestor]] = {}
        self._depth = 0

    def resolve(self, target: Target) -> Meaning:
        """Whether a name or an entry exists, what it is, and where it is defined."""
        if target in self._meanings:
            return self._meanings[target]
        if self._depth >= _MAX_DEPTH:
            return _ENDLESS
        self._meanings[target] = _ENDLESS  # The answer for whoever asks again on the way.
        self._depth += 1
        try:
            self._meanings[target] = self._resolve(target)
        except BaseException:
            del self._meanings[target]
            raise
        finally:
            self._depth -= 1
        return self._meanings[target]

    def through_aliases(self, meaning: Meaning) -> Meaning:
        """The meaning of `A` for that of `B` after `B = A`. Any other is given back as it is."""
        visited = []
        while meaning.home and meaning.kind == Kind.VALUE and meaning.home not in visited:
            visited.append(meaning.home)
            alias_of = self._facts_at(meaning.home).alias_of
            if alias_of is None:
                break
            aliased = self.resolve(self._name_in_scope_of(meaning.home, alias_of))
            if aliased.home is None and aliased.last_import is None:
                break
            meaning = aliased
        return meaning

    def class_of(self, meaning: Meaning) -> Target | None:
        """For the meaning of `x` after `x = Class(...)`: where that class is defined."""
        if meaning.home is None or meaning.kind != Kind.VALUE:
            return None
        made_by = self._facts_at(meaning.home).made_by
        if made_by is None:
            return None
        called = self.through_aliases(self.resolve(Target(meaning.home.module, made_by)))
        return called.home if called.kind == Kind.CLASS else None

    def ancestors(self, cls: Target) -> list[Ancestor]:
        """A class's bases at any depth, in the order in which Python searches them.

        `cls` is the class's home. A base without source is listed, but its own bases cannot be.
        """
        if cls not in self._ancestors:
            self._ancestors[cls] = [_unknown_ancestor(cls)]  # For a class that is its own base.
            try:
                self._ancestors[cls] = self._linearized(cls)
            except RecursionError:
                pass
            except BaseException:
                del self._ancestors[cls]
                raise
        return self._ancestors[cls]

    def is_named_nowhere(self, target: Target) -> bool:
        """For a module's name that may exist: whether nothing in the source speaks for it.

        A lazy package puts an object in its own place, of which source cannot rule out any name.
        In practice it gives only what it spells itself, or what one of its modules defines.
        """
        source = self._library.source(target.module)
        name = re.escape(target.qualname)
        if source is None or name.startswith("__") or re.search(rf"\b{name}\b", source.text):
            return False
        outline = source.outline
        writes_globals = re.search(r"globals\(\)(?:\[[^\n]*\] *=[^=]|\.update)", source.text)
        if writes_globals or "__getattr__" in outline.names:
            return False
        if outline.binds_any and "sys.modules[__name__]" not in source.text:
            return False
        if not outline.stars:
            return True
        defines_it = rf"^\s*(?:class |def ){name}\b|^{name}\b"
        definers = modules_matching(self._library, target.package, defines_it, target.qualname)
        return not any(module.startswith(f"{target.module}.") for module in definers)

    # Names in modules

    def _resolve(self, target: Target) -> Meaning:
        source = self._library.source(target.module)
        if source is None:
            if self._library.has(target.module):
                return Meaning(exists=None, doubt=f"{target.module} has no Python source")
            return Meaning(exists=False, obstacle=f"there is no module {target.module}")
        facts = _facts(source, target)
        if facts.kind:
            return _defined(target, facts)
        if target.container:
            return self._in_container(source, target, facts)
        imported = self._imported(source, target.qualname)
        if facts.is_bound is not False:
            return replaced(imported, exists=facts.is_bound, doubt=facts.doubt)
        doubt = facts.doubt or self._doubt_of_unbound(source, target.qualname, imported)
        return replaced(imported, exists=None, doubt=doubt) if doubt else _ABSENT

    def _imported(self, source: Source, name: str) -> Meaning:
        """What a name's imports lead to. Whether they run is for the caller to say."""
        last_import = None
        for step in self._imports.trail(source, name):
            last_import = step
            if not step.qualname:
                if self._library.has(step.module):
                    return Meaning(exists=True, home=step, kind=Kind.MODULE)
                continue
            origin = self._library.source(step.module)
            if origin and (facts := _facts(origin, step)).kind:
                return _defined(step, facts)
        return Meaning(exists=None, last_import=last_import)

    def _doubt_of_unbound(self, source: Source, name: str, imported: Meaning) -> str:
        """Why a module may have a name that it neither defines nor imports by that name."""
        is_submodule = source.is_package and self._library.has(f"{source.module}.{name}")
        if source.outline.binds_any:
            is_found = (imported.home or imported.last_import) and not is_submodule
            if is_found or self._has_unreadable_star(source):
                return "it may come from an `import *`"
        return "it is a module, which may not have been imported" if is_submodule else ""

    def _has_unreadable_star(self, source: Source) -> bool:
        """Whether an `import *` may bring names that no source shows."""
        for module, starred in self._imports.starred_modules(source):
            if starred is not None:
                if makes_names_at_run_time(starred):
                    return True
            elif self._library.has(module) or not module.startswith(f"{source.module}."):
                return True
        return False

    # Names in classes and other objects, and entries of tables

    def _in_container(self, source: Source, target: Target, facts: Facts) -> Meaning:
        """For `A.b` or `A[key]`, where the module has no statement that defines it."""
        spelled = Target(target.module, target.container)
        container = self.resolve(spelled)
        if container.exists is False:
            obstacle = container.obstacle or f"{target.module} has no {target.container}"
            return Meaning(exists=False, obstacle=obstacle)
        if self._follows_aliases and not target.key:
            container = self.through_aliases(container)
        place = container.home or container.last_import
        if place is None:
            doubt = container.doubt or f"the source of {target.container} is not at hand"
            return Meaning(exists=None, doubt=doubt)
        if place != spelled:
            return self._at_other_place(target, place)
        if target.key:
            if _facts(source, spelled).is_read_only:
                return Meaning(exists=None, obstacle=f"{target.qualname} is a read-only table")
            return Meaning(exists=None, doubt=facts.doubt) if facts.doubt else _ABSENT
        if container.kind != Kind.CLASS:
            doubt = f"{target.container} is an object that is made at run time"
            return Meaning(exists=None, doubt=doubt)
        return self._inherited(spelled, target.qualname.removeprefix(f"{target.container}."))

    def _at_other_place(self, target: Target, container: Target) -> Meaning:
        """Ask the same question of the module that the target's container comes from."""
        attribute = target.qualname.removeprefix(target.container)
        qualname = (container.qualname + attribute).removeprefix(".")
        moved = Target(container.module, qualname, target.key)
        if not qualname or not self._library.has(moved.module):
            doubt = f"the source of {moved.module} is not at hand"
            return Meaning(exists=None, doubt=doubt, last_import=moved)
        meaning = self.resolve(moved)
        if meaning.home or meaning.last_import or meaning.exists is not None:
            return meaning
        return replaced(meaning, last_import=moved)

    def _inherited(self, cls: Target, name: str) -> Meaning:
        """Search a class and its ancestors for an attribute, as Python does."""
        name = _mangled(cls, name)
        doubt = ""
        unread_base = ""
        for ancestor in (Ancestor(cls, written=cls, has_source=True), *self.ancestors(cls)):
            found = self._own_attribute(ancestor, name)
            if found.exists or found.home:
                # Where a base that is searched earlier has no source, that may define it too.
                return replaced(found, doubt=found.doubt or unread_base)
            if found.exists is None:
                inherited = f"it may be inherited from {ancestor.written.qualname}"
                doubt = doubt or (found.doubt if ancestor.name == cls else inherited)
                if not ancestor.has_source:
                    unread_base = unread_base or inherited
        return Meaning(exists=None, doubt=doubt) if doubt else _ABSENT

    def _own_attribute(self, ancestor: Ancestor, name: str) -> Meaning:
        """What a class itself has under a name, its bases aside."""
        if ancestor.builtin:
            return Meaning(exists=name in vars(ancestor.builtin))
        # A subclass's module may add to a base that it imports: `Base.name = ...`.
        added = _attribute_of(ancestor.written, name)
        importer = self._library.source(added.module)
        if importer and is_dotted_name(added.qualname) and importer.may_mention(added.qualname):
            facts = _facts(importer, added)
            if facts.kind:
                return _defined(added, facts)
        if not ancestor.has_source:
            return Meaning(exists=None)
        attribute = _attribute_of(ancestor.name, name)
        facts = self._facts_at(attribute)
        if facts.kind:
            return _defined(attribute, facts)
        if facts.is_bound is not False:  # By an import in the class's body.
            return Meaning(exists=facts.is_bound, doubt=facts.doubt)
        if facts.doubt:
            return Meaning(exists=None, doubt=facts.doubt)
        for maker in facts.class_makers:
            if self._may_add(Target(attribute.module, maker), name):
                doubt = f"its decorator or metaclass `{maker}` may add it"
                return Meaning(exists=None, doubt=doubt)
        return _ABSENT

    def _may_add(self, maker: Target, name: str) -> bool:
        """Whether a class's decorator or metaclass may give it an attribute.

        One that hands the class on to other code is taken to add only what its own text says.
        """
        if maker.qualname.rpartition(".")[2] in ("dataclass", "ABCMeta"):
            return name.startswith("_")
        if not is_dotted_name(maker.qualname):
            return True
        home = self.through_aliases(self.resolve(maker)).home
        source = self._library.source(home.module) if home else None
        definitions = definitions_named(source, home.qualname) if source and home else []
        for definition in definitions:
            header, _, _ = definition.text.partition("\n")
            if "setattr(" in definition.text or f".{name}" in definition.text or "type" in header:
                return True
        return not definitions

    # Base classes

    def _linearized(self, cls: Target) -> list[Ancestor]:
        source = self._library.source(cls.module)
        definitions = definitions_named(source, cls.qualname) if source else []
        alternatives = []
        for written_bases in {found.bases: None for found in definitions if type(found) is Class}:
            orders = [self._order_of(base) for base in self._bases(cls, written_bases)]
            alternatives.append(linearize(orders) or [_unknown_ancestor(cls)])
        if len(alternatives) == 1:
            return alternatives[0]
        # Source does not show which of several `class` statements runs, so any base may count.
        possible = [ancestor for order in alternatives for ancestor in order]
        last_places = reversed(dict.fromkeys(reversed(possible)))
        return [_unknown_ancestor(cls), *last_places]

    def _bases(self, cls: Target, written_bases: tuple[str, ...]) -> Iterator[Ancestor]:
        """The direct bases of a class. `Base[int]` counts as `Base`."""
        bases = [self._base(cls, written.partition("[")[0]) for written in written_bases]
        if not bases:
            yield _builtin_ancestor(object)
        is_protocol = any(base.builtin is _PROTOCOL for base in bases)
        for index, base in enumerate(bases):
            # `Generic[T]` steps aside where another base brings it along.
            is_generic_later = any("[" in later for later in written_bases[index + 1 :])
            if base.builtin is not _GENERIC or not (is_protocol or is_generic_later):
                yield base

    def _base(self, cls: Target, code: str) -> Ancestor:
        written = Target(cls.module, code)
        if not is_dotted_name(code):
            return Ancestor(written, written)
        meaning = self.resolve(self._name_in_scope_of(cls, code))
        if self._follows_aliases:
            meaning = self.through_aliases(meaning)
        place = meaning.home or meaning.last_import
        if place in _WELL_KNOWN_BASES:
            return _builtin_ancestor(_WELL_KNOWN_BASES[place])
        if place is None and isinstance(builtin := vars(builtins).get(code), type):
            return _builtin_ancestor(builtin)
        if place is None or place == cls:  # As in `class Model(Model)`, after an import.
            return Ancestor(written, written)
        return Ancestor(place, written, has_source=meaning.kind == Kind.CLASS)

    def _order_of(self, base: Ancestor) -> list[Ancestor]:
        """A base's own method resolution order."""
        if base.builtin:
            return [_builtin_ancestor(kind) for kind in base.builtin.__mro__]
        if base.has_source:
            return [base, *self.ancestors(base.name)]
        return [base, _builtin_ancestor(object)]

    # What single modules say

    def _name_in_scope_of(self, home: Target, dotted: str) -> Target:
        """What a name means in the statement that defines `home`, which may stand in a class."""
        if home.container:
            first = Target(home.module, f"{home.container}.{dotted.partition('.')[0]}")
            if first != home and self._facts_at(first).kind:
                return Target(home.module, f"{home.container}.{dotted}")
        return Target(home.module, dotted)

    def _facts_at(self, target: Target) -> Facts:
        """For a target in a module that is known to have source."""
        source = self._library.source(target.module)
        assert source is not None
        return _facts(source, target)


def _facts(source: Source, target: Target) -> Facts:
    def compute() -> dict[str, Any]:
        from rewriter.locate.statements import NameInModule
        from rewriter.locate.tables import EntryInModule

        source.outline  # noqa: B018  It raises the proper error for a file that does not parse.
        if target.key:
            return fields(EntryInModule(source, target.qualname, target.key.code).facts())
        return fields(NameInModule(source, target.qualname).facts())

    return Facts(**cache.remember(("facts", source.digest, target), compute))


def _defined(home: Target, facts: Facts) -> Meaning:
    assert facts.kind is not None
    return Meaning(exists=facts.is_bound, doubt=facts.doubt, home=home, kind=Kind(facts.kind))


def _attribute_of(cls: Target, name: str) -> Target:
    return Target(cls.module, f"{cls.qualname}.{name}")


def _mangled(cls: Target, name: str) -> str:
    """The attribute that `__name` means in the body of a class: `_Class__name`."""
    if name.startswith("__") and not name.endswith("__"):
        class_name = cls.qualname.rpartition(".")[2]
        return f"_{class_name.lstrip('_')}{name}"
    return name


def _builtin_ancestor(kind: type) -> Ancestor:
    name = Target(kind.__module__, kind.__qualname__)
    return Ancestor(name, written=name, builtin=kind)


def _unknown_ancestor(cls: Target) -> Ancestor:
    """Stands for the bases of a class whose order source does not show."""
    bases = Target(cls.module, f"the bases of {cls.qualname}")
    return Ancestor(bases, written=bases)
