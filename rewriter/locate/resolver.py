"""What a dotted name means in a library: through imports, lazy packages and base classes.

The planner, the audit and derive all ask here, so that they cannot disagree.
"""

from typing import Any

from rewriter import cache
from rewriter.locate.definition import definitions_named
from rewriter.locate.facts import Facts
from rewriter.locate.hierarchy import Hierarchy
from rewriter.locate.imports import Imports, makes_names_at_run_time
from rewriter.locate.library import Library
from rewriter.locate.meaning import Ancestor, Kind, Meaning
from rewriter.locate.source import Source
from rewriter.locate.syntax import is_dotted_name
from rewriter.model import Target, fields, replaced

_MAX_DEPTH = 100  # Questions that wait for each other's answer, as along a chain of subclasses.
_ABSENT = Meaning(exists=False)
_ENDLESS = Meaning(exists=None, doubt="its imports or bases cannot be followed to the end")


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
        self._hierarchy = Hierarchy(library, self._meaning_of_base)
        self._depth = 0

    def resolve(self, target: Target) -> Meaning:
        """Whether a name or an entry exists, what it is, and where it is defined."""
        if target in self._meanings:
            return self._meanings[target]
        if self._depth >= _MAX_DEPTH:
            return _ENDLESS
        # A stand-in while the answer is worked out, which ends the recursion if the question leads
        # back to itself. It must not outlast an error.
        self._meanings[target] = _ENDLESS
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
            facts = self._facts_at(meaning.home)
            if facts.alias_of is None:
                break
            aliased = self.resolve(self._name_in_scope_of(meaning.home, facts.alias_of))
            if aliased.home is None and aliased.last_import is None:
                break  # Nothing is known of `A`, so `B` is the better answer.
            if meaning.has_alternatives or not facts.is_always_alias:
                aliased = replaced(aliased, has_alternatives=True)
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
        return self._hierarchy.ancestors(cls)

    # Names in modules

    def _resolve(self, target: Target) -> Meaning:
        """Works out the answer that `resolve` remembers."""
        source = self._library.source(target.module)
        if source is None:
            if self._library.has(target.module):
                return Meaning(exists=None, doubt=f"{target.module} has no Python source")
            return Meaning(exists=False, obstacle=f"there is no module {target.module}")
        facts = _facts(source, target)
        if facts.kind is not None:  # The module itself defines it.
            is_ambiguous = source.outline.is_ambiguous(target.qualname)
            return replaced(_defined(target, facts), has_alternatives=is_ambiguous)
        if target.container:  # It may be inherited, or its container may come from elsewhere.
            return self._in_container(source, target, facts)
        imported = self._imported(source, target.qualname)
        if facts.is_bound is not False:
            # An import binds it: always (True), or only on some paths (None).
            return replaced(imported, exists=facts.is_bound, doubt=facts.doubt)
        # No statement binds it. It is absent, unless there is a reason to doubt that.
        doubt = facts.doubt or self._doubt_of_unbound(source, target.qualname, imported)
        return replaced(imported, exists=None, doubt=doubt) if doubt else _ABSENT

    def _imported(self, source: Source, name: str) -> Meaning:
        """What a name's imports lead to. Whether they run is for the caller to say.

        That is the first place on their trail that is a module or defines the name. If there is
        none, the answer says only where the trail ended.
        """
        last_import = None
        is_ambiguous = source.outline.is_ambiguous(name)
        for place in self._imports.trail(source, name):
            last_import = place
            if not place.qualname:  # The name stands for a whole module.
                if self._library.has(place.module):
                    return Meaning(exists=True, home=place, kind=Kind.MODULE)
                continue
            origin = self._library.source(place.module)
            if origin is None:
                continue
            is_ambiguous = is_ambiguous or origin.outline.is_ambiguous(place.qualname)
            facts = _facts(origin, place)
            if facts.kind is not None:
                return replaced(_defined(place, facts), has_alternatives=is_ambiguous)
        return Meaning(exists=None, last_import=last_import)

    def _doubt_of_unbound(self, source: Source, name: str, imported: Meaning) -> str:
        """Why a module may have a name that it neither defines nor imports by that name.

        Empty if it cannot have it. `imported` is what following the name's imports has found.
        """
        is_submodule = source.is_package and self._library.has(f"{source.module}.{name}")
        if source.outline.binds_any:
            is_imported = imported.home is not None or imported.last_import is not None
            is_found_by_star = is_imported and not is_submodule
            if is_found_by_star or self._has_unreadable_star(source):
                return "it may come from an `import *`"
        return "it is a module, which may not have been imported" if is_submodule else ""

    def _has_unreadable_star(self, source: Source) -> bool:
        """Whether an `import *` may bring names that no source shows."""
        for module, starred in self._imports.starred_modules(source):
            if starred is not None:
                if makes_names_at_run_time(starred):
                    return True
            # It has no source: it is compiled, or lies elsewhere and is not at hand. Only a missing
            # submodule of this very package is known to bring nothing.
            elif self._library.has(module) or not module.startswith(f"{source.module}."):
                return True
        return False

    # Names in classes and other objects, and entries of tables

    def _in_container(self, source: Source, target: Target, facts: Facts) -> Meaning:
        """For `A.b` or `A[key]`, where the module has no statement that defines it."""
        container = self.resolve(Target(target.module, target.container))
        if container.exists is False:
            obstacle = container.obstacle or f"{target.module} has no {target.container}"
            return Meaning(exists=False, obstacle=obstacle)
        if self._follows_aliases and target.key is None:
            container = self.through_aliases(container)
        meaning = self._in_possible_container(source, target, facts, container)
        if container.has_alternatives and meaning.exists is False:
            doubt = f"{target.container} has one of several definitions, and another may have it"
            return Meaning(exists=None, doubt=doubt)
        return meaning

    def _in_possible_container(
        self, source: Source, target: Target, facts: Facts, container: Meaning
    ) -> Meaning:
        """Looks for `A.b` or `A[key]` in `A`, which exists or may, and means `container`.

        `facts` are what the target's own module says of the target.
        """
        spelled = Target(target.module, target.container)
        place = container.home or container.last_import
        if place is None:  # Source does not show what `A` is.
            doubt = container.doubt or f"the source of {target.container} is not at hand"
            return Meaning(exists=None, doubt=doubt)
        if place != spelled:  # `A` is imported, or is another name for something.
            return self._at_other_place(target, place)
        if target.key:  # `A` is a table of this module, and the entry is not written in it.
            if _facts(source, spelled).is_read_only:
                return Meaning(exists=None, obstacle=f"{target.qualname} is a read-only table")
            return Meaning(exists=None, doubt=facts.doubt) if facts.doubt else _ABSENT
        if container.kind != Kind.CLASS:  # Only a class's attributes can be read from source.
            doubt = f"{target.container} is an object that is made at run time"
            return Meaning(exists=None, doubt=doubt)
        return self._inherited(spelled, target.qualname.removeprefix(f"{target.container}."))

    def _at_other_place(self, target: Target, container: Target) -> Meaning:
        """Asks the same question of the module that the target's container comes from.

        After `from b import B as A`, the question for `a:A.size` becomes that for `b:B.size`.
        """
        attribute = target.qualname.removeprefix(target.container)
        # A container that is a whole module has an empty name, which would leave a leading dot.
        qualname = (container.qualname + attribute).removeprefix(".")
        moved = Target(container.module, qualname, target.key)
        if not qualname or not self._library.has(moved.module):
            doubt = f"the source of {moved.module} is not at hand"
            return Meaning(exists=None, doubt=doubt, last_import=moved)
        meaning = self.resolve(moved)
        if meaning.home or meaning.last_import or meaning.exists is not None:
            return meaning
        # Nothing is known there either, so at least say how far it was followed.
        return replaced(meaning, last_import=moved)

    def _inherited(self, cls: Target, name: str) -> Meaning:
        """Searches a class and its ancestors for an attribute, as Python does.

        The first that has it gives the answer. If none has, it is absent, unless one of them may
        have it: then the first such doubt is given.
        """
        name = _mangled(cls, name)
        doubt = ""
        doubt_of_earlier_base = ""
        for ancestor in (Ancestor(cls, written=cls, has_source=True), *self.ancestors(cls)):
            found = self._own_attribute(ancestor, name)
            if found.exists is True or found.home is not None:
                # Where a base that is searched earlier has no source, that may define it too.
                return replaced(found, doubt=found.doubt or doubt_of_earlier_base)
            if found.exists is None:  # This one may have it, and a later one may surely have it.
                inherited = f"it may be inherited from {ancestor.written.qualname}"
                doubt = doubt or (found.doubt if ancestor.name == cls else inherited)
                if not ancestor.has_source:
                    doubt_of_earlier_base = doubt_of_earlier_base or inherited
        return Meaning(exists=None, doubt=doubt) if doubt else _ABSENT

    def _own_attribute(self, ancestor: Ancestor, name: str) -> Meaning:
        """What a class itself has under a name, its bases aside."""
        if ancestor.builtin is not None:
            return Meaning(exists=name in vars(ancestor.builtin))
        # A subclass's module may add to a base that it imports: `Base.name = ...`.
        added = _attribute_of(ancestor.written, name)
        importer = self._library.source(added.module)
        if importer and is_dotted_name(added.qualname) and importer.may_mention(added.qualname):
            facts = _facts(importer, added)
            if facts.kind is not None:
                return _defined(added, facts)
        if not ancestor.has_source:
            return Meaning(exists=None)
        attribute = _attribute_of(ancestor.name, name)
        facts = self._facts_at(attribute)
        if facts.kind is not None:  # The class defines it.
            return _defined(attribute, facts)
        if facts.is_bound is not False:  # By an import in the class's body.
            return Meaning(exists=facts.is_bound, doubt=facts.doubt)
        if facts.doubt:  # No statement binds it, but `__slots__` or `setattr` may.
            return Meaning(exists=None, doubt=facts.doubt)
        for maker in facts.class_makers:
            if self._may_add(Target(attribute.module, maker), name):
                doubt = f"its decorator or metaclass `{maker}` may add it"
                return Meaning(exists=None, doubt=doubt)
        return _ABSENT

    def _may_add(self, maker: Target, name: str) -> bool:
        """Whether a class's decorator or metaclass may give it an attribute.

        It may if its source cannot be found, or if that has `setattr(` or `.name`. One that hands
        the class on to other code is taken to add only what its own text says.
        """
        _, _, maker_name = maker.qualname.rpartition(".")
        if maker_name in ("dataclass", "ABCMeta"):  # They add only such as `__eq__` or `_abc_impl`.
            return name.startswith("_")
        if not is_dotted_name(maker.qualname):  # It is computed, and so cannot be looked up.
            return True
        home = self.through_aliases(self.resolve(maker)).home
        source = self._library.source(home.module) if home else None
        definitions = definitions_named(source, home.qualname) if source and home else []
        for definition in definitions:
            header, _, _ = definition.text.partition("\n")
            # As in `class Meta(type):`, which can put anything in a class's namespace.
            may_be_metaclass = "type" in header
            if may_be_metaclass or "setattr(" in definition.text or f".{name}" in definition.text:
                return True
        return not definitions

    def _meaning_of_base(self, cls: Target, written: str) -> Meaning:
        """What one of a class's bases means, given as its `class` statement spells it."""
        meaning = self.resolve(self._name_in_scope_of(cls, written))
        return self.through_aliases(meaning) if self._follows_aliases else meaning

    # What single modules say

    def _name_in_scope_of(self, home: Target, dotted: str) -> Target:
        """What a name means in the statement that defines `home`, which may stand in a class.

        In a class's body, the class's own names come before the module's. `home` itself is not
        bound yet, so in `size = size` the right side is the module's.
        """
        if home.container:
            first = Target(home.module, f"{home.container}.{dotted.partition('.')[0]}")
            if first != home and self._facts_at(first).kind is not None:
                return Target(home.module, f"{home.container}.{dotted}")
        return Target(home.module, dotted)

    def _facts_at(self, target: Target) -> Facts:
        """What its own module says of a target. That module must be known to have source."""
        source = self._library.source(target.module)
        assert source is not None
        return _facts(source, target)


def _facts(source: Source, target: Target) -> Facts:
    """What one module's own statements say of a name or an entry, from the cache if possible."""

    def compute() -> dict[str, Any]:
        from rewriter.locate.statements import NameInModule
        from rewriter.locate.tables import EntryInModule

        source.outline  # noqa: B018  It raises the proper error for a file that does not parse.
        if target.key:
            return fields(EntryInModule(source, target.qualname, target.key.code).facts())
        return fields(NameInModule(source, target.qualname).facts())

    return Facts(**cache.remember(("facts", source.digest, target), compute))


def _defined(home: Target, facts: Facts) -> Meaning:
    """The meaning of a name that a statement at `home` defines, as `facts` show."""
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
