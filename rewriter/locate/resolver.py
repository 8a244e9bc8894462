"""What a dotted name means in a library: through imports, lazy packages and base classes.

The planner, the audit and derive all ask here, so that they cannot disagree.
"""

from typing import Any

from rewriter import cache
from rewriter.locate.definition import Class, Function, definitions_named
from rewriter.locate.facts import Facts
from rewriter.locate.hierarchy import Hierarchy
from rewriter.locate.imports import Imports, doubt_of_unbound, makes_names_at_run_time
from rewriter.locate.library import Library
from rewriter.locate.meaning import Ancestor, Kind, Meaning, mangled, member_of
from rewriter.locate.source import Source
from rewriter.locate.syntax import is_dotted_name
from rewriter.model import Target, fields, replaced

_MAX_DEPTH = 100  # Questions that wait for each other's answer, as along a chain of subclasses.
_ABSENT = Meaning(exists=False)
_ENDLESS = Meaning(exists=None, doubt="its imports or bases cannot be followed to the end")


class Resolver:
    """Answers questions about one library, and remembers the answers.

    Any method raises `DriftError` if it meets a file that this Python cannot parse.
    """

    def __init__(self, library: Library, *, follows_aliases: bool = True) -> None:
        """Without `follows_aliases`, nothing is known of `B.name` after `B = A`."""
        self._library = library
        self._follows_aliases = follows_aliases
        self.imports = Imports(library)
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
        # back to itself. An error removes it, so that it is not taken for the answer.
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
        """Follows assignments such as `B = A`: given the meaning of `B`, returns that of `A`.

        It follows a chain of them as far as it can. A name that is no such alias keeps its meaning.
        If any link of the chain could be something else, the answer has `has_alternatives` set.
        """
        visited = []
        while meaning.home and meaning.kind == Kind.VALUE and meaning.home not in visited:
            visited.append(meaning.home)
            facts = self._facts_at(meaning.home)
            if facts.alias_of is None:
                break
            aliased = self.resolve(self._name_in_scope_of(meaning.home, facts.alias_of))
            if aliased.home is None and aliased.last_import is None:
                break  # Nothing is known of `A`, so `B` is the better answer.
            may_be_something_else = meaning.has_alternatives or not facts.is_always_alias
            if may_be_something_else:  # As when `B = A` is in an `if`, and `B = C` in its `else`.
                aliased = replaced(aliased, has_alternatives=True)
            meaning = aliased
        return meaning

    def ancestors(self, cls: Target) -> list[Ancestor]:
        """A class's bases at any depth, in the order in which Python searches them.

        `cls` is where the class is defined. A base without source is listed, but of its own bases
        only `object` is known.
        """
        return self._hierarchy.ancestors(cls)

    def order_of(self, bases: tuple[Target, ...]) -> list[Ancestor]:
        """The ancestors that a class with these bases would have. For one class, its own order."""
        return self._hierarchy.order_of(bases)

    # Names in modules

    def _resolve(self, target: Target) -> Meaning:
        """Works out what a target means, without the cache and the recursion guard of `resolve`.

        In the answer, `exists` is None where source cannot tell. The cases, in their order:

        1. The target's module has no source.
        2. That module defines the target.
        3. The target is `A.b` or `A[key]`, so the answer depends on what `A` is.
        4. It is a plain name that the module imports.
        5. It is a plain name that no statement binds.
        """
        source = self._library.source(target.module)
        if source is None:
            if self._library.has(target.module):
                return Meaning(exists=None, doubt=f"{target.module} has no Python source")
            return Meaning(exists=False, obstacle=f"there is no module {target.module}")
        facts = _facts(source, target)
        if facts.kind is not None:  # The module itself defines it.
            is_ambiguous = source.outline.is_ambiguous(target.qualname)
            return replaced(_meaning_of_definition(target, facts), has_alternatives=is_ambiguous)
        if target.container:  # It may be inherited, or its container may come from elsewhere.
            return self._resolve_member(source, target, facts)
        imported = self._follow_imports(source, target.qualname)
        if facts.is_bound is not False:
            # An import binds it: always (True), or only on some paths (None).
            return replaced(imported, exists=facts.is_bound, doubt=facts.doubt)
        # No statement binds it. It is absent, unless there is a reason to doubt that.
        doubt = facts.doubt or self._doubt_of_unbound(source, target.qualname, imported)
        return replaced(imported, exists=None, doubt=doubt) if doubt else _ABSENT

    def _follow_imports(self, source: Source, name: str) -> Meaning:
        """Follows a name's imports to the module or the definition that they lead to.

        If they lead to neither, the answer has only `last_import`, the place where they end. The
        caller sets `exists`, since that depends on whether the first import runs.
        """
        last_import = None
        # Whether any module on the way so far may bind the name to something else.
        is_ambiguous = source.outline.is_ambiguous(name)
        for place in self.imports.trail(source, name):
            last_import = place
            if not place.qualname:  # The name stands for a whole module.
                if self._library.has(place.module):
                    return Meaning(exists=True, home=place, kind=Kind.MODULE)
                continue
            place_source = self._library.source(place.module)
            if place_source is None:
                continue
            is_ambiguous = is_ambiguous or place_source.outline.is_ambiguous(place.qualname)
            facts = _facts(place_source, place)
            if facts.kind is not None:  # This module defines the name.
                return replaced(_meaning_of_definition(place, facts), has_alternatives=is_ambiguous)
        return Meaning(exists=None, last_import=last_import)

    def _doubt_of_unbound(self, source: Source, name: str, imported: Meaning) -> str:
        """Why a module may have a name that it neither defines nor imports by that name.

        The result is empty if it cannot. There are three reasons:

        - An `import *` leads to the name. `imported`, from `_follow_imports`, then has a place.
        - An `import *` takes from a module whose names cannot all be read.
        - The name is that of a submodule, which becomes an attribute once anyone imports it.
        """
        is_submodule = source.is_package and self._library.has(f"{source.module}.{name}")
        runs_star_import = source.outline.binds_any
        if runs_star_import:
            # `_follow_imports` finds a submodule too, though no `import *` need bring that.
            is_imported = imported.home is not None or imported.last_import is not None
            is_found_by_star = is_imported and not is_submodule
            if is_found_by_star or self._has_unreadable_star(source):
                return "it may come from an `import *`"
        return "it is a module, which may not have been imported" if is_submodule else ""

    def _has_unreadable_star(self, source: Source) -> bool:
        """Whether a module star-imports, at any depth, a module whose names cannot all be read."""
        for module, module_source in self.imports.starred_modules(source):
            if module_source is not None:
                if makes_names_at_run_time(module_source):
                    return True
                continue
            is_compiled = self._library.has(module)  # It exists, but has no Python source.
            if is_compiled:
                return True
            # The module was not found. The importing package is at hand whole, so a missing
            # submodule of it does not exist, and brings no names.
            is_own_submodule = module.startswith(f"{source.module}.")
            if not is_own_submodule:  # It may exist at run time, and just not be at hand here.
                return True
        return False

    # Names in classes and other objects, and entries of tables

    def _resolve_member(self, source: Source, target: Target, facts: Facts) -> Meaning:
        """Resolves `A.b` or `A[key]` by way of `A`, when no statement in `source` defines it.

        `facts` are what `source`, the target's own module, says of the target.
        """
        container = self.resolve(Target(target.module, target.container))
        if container.exists is False:
            obstacle = container.obstacle or f"{target.module} has no {target.container}"
            return Meaning(exists=False, obstacle=obstacle)
        if self._follows_aliases and target.key is None:
            container = self.through_aliases(container)
        meaning = self._look_in_container(source, target, container, doubt_of_entry=facts.doubt)
        if container.has_alternatives and meaning.exists is False:
            doubt = f"{target.container} has one of several definitions, and another may have it"
            return Meaning(exists=None, doubt=doubt)
        return meaning

    def _look_in_container(
        self, source: Source, target: Target, container: Meaning, doubt_of_entry: str
    ) -> Meaning:
        """Resolves `A.b` or `A[key]`, which no statement in `source`, the target's module, defines.

        `container` is the meaning of `A`, which exists or may exist. `doubt_of_entry` says why a
        table may have the entry all the same, and is empty if it cannot. If `A` is:

            defined elsewhere          the question is asked again there
            a table of this module     the entry is absent, unless there is that doubt
            a class of this module     its ancestors are searched
            anything else              source cannot tell
        """
        local_container = Target(target.module, target.container)
        place = container.home or container.last_import
        if place is None:  # Source does not show what `A` is.
            doubt = container.doubt or f"the source of {target.container} is not at hand"
            return Meaning(exists=None, doubt=doubt)
        if place != local_container:  # `A` is imported, or is another name for something.
            return self._resolve_where_container_is(target, place)
        if target.key:
            if _facts(source, local_container).is_read_only:
                return Meaning(exists=None, obstacle=f"{target.qualname} is a read-only table")
            return Meaning(exists=None, doubt=doubt_of_entry) if doubt_of_entry else _ABSENT
        if container.kind == Kind.CLASS:
            attribute = target.qualname.removeprefix(f"{target.container}.")
            return self._find_in_mro(local_container, attribute)
        doubt = f"{target.container} is an object that is made at run time"
        return Meaning(exists=None, doubt=doubt)

    def _resolve_where_container_is(self, target: Target, container: Target) -> Meaning:
        """Resolves a target whose container is really defined at another place, `container`.

        If module `a` has `from b import B as A`, then `a:A.size` is resolved as `b:B.size`. If it
        has `import b as A`, then `container` is the whole module, and that is resolved as `b:size`.
        """
        attribute = target.qualname.removeprefix(target.container)
        # A container that is a whole module has an empty name, which would leave a leading dot.
        qualname = (container.qualname + attribute).removeprefix(".")
        moved = Target(container.module, qualname, target.key)
        is_entry_of_module = not qualname  # As in `A[key]`, where `A` stands for a module.
        if is_entry_of_module or not self._library.has(moved.module):
            doubt = f"the source of {moved.module} is not at hand"
            return Meaning(exists=None, doubt=doubt, last_import=moved)
        meaning = self.resolve(moved)
        has_place = meaning.home is not None or meaning.last_import is not None
        if has_place or meaning.exists is not None:
            return meaning
        # Nothing is known there either, so at least say how far the name was followed.
        return replaced(meaning, last_import=moved)

    def _find_in_mro(self, cls: Target, name: str) -> Meaning:
        """Searches a class and its ancestors for an attribute, as Python does.

        The first class that has or defines the attribute gives the answer. A class that only may
        have it adds a doubt. Take `class C(A, B)`, where `A` has no source and may have anything:

            C defines it     it exists
            B defines it     it exists, with the doubt that it may be inherited from A instead
            neither does     source cannot tell, with that same doubt
        """
        name = mangled(cls, name)
        doubt_if_not_found = ""  # That of the first class which may have the attribute.
        doubt_if_found = ""  # That of the first base without source, which may hide a later one's.
        for ancestor in (Ancestor(cls, written=cls, has_source=True), *self.ancestors(cls)):
            own = self._own_attribute(ancestor, name)
            if own.exists is True or own.home is not None:
                return replaced(own, doubt=own.doubt or doubt_if_found)
            if own.exists is False:
                continue
            # This class may have it. The search goes on, since a later one may surely have it.
            doubt = own.doubt
            if ancestor.name != cls:
                doubt = f"it may be inherited from {ancestor.written.qualname}"
            doubt_if_not_found = doubt_if_not_found or doubt
            if not ancestor.has_source:
                doubt_if_found = doubt_if_found or doubt
        return Meaning(exists=None, doubt=doubt_if_not_found) if doubt_if_not_found else _ABSENT

    def _own_attribute(self, ancestor: Ancestor, name: str) -> Meaning:
        """Resolves an attribute in one class, without searching its bases.

        In the answer, `exists` is None if the class may have the attribute.
        """
        if ancestor.builtin is not None:
            return Meaning(exists=name in vars(ancestor.builtin))
        if added := self._added_by_subclass_module(ancestor, name):
            return added
        if not ancestor.has_source:
            return Meaning(exists=None)
        attribute = member_of(ancestor.name, name)
        facts = self._facts_at(attribute)
        if facts.kind is not None:  # The class defines it.
            return _meaning_of_definition(attribute, facts)
        if facts.is_bound is not False:  # By an import in the class's body.
            return Meaning(exists=facts.is_bound, doubt=facts.doubt)
        if facts.doubt:  # No statement binds it, but `__slots__` or `setattr` may.
            return Meaning(exists=None, doubt=facts.doubt)
        for maker in facts.class_makers:  # Its decorators and its metaclass.
            if self._may_add_attribute(Target(attribute.module, maker), name):
                doubt = f"its decorator or metaclass `{maker}` may add it"
                return Meaning(exists=None, doubt=doubt)
        return _ABSENT

    def _added_by_subclass_module(self, base: Ancestor, name: str) -> Meaning | None:
        """An attribute that a base gets in the module of its subclass. None if it gets none there.

        A module with `class Model(nn.Module)` may also have `nn.Module.size = 1`. `base.written` is
        the base as that module spells it.
        """
        attribute = member_of(base.written, name)
        source = self._library.source(attribute.module)
        if source is None or not is_dotted_name(attribute.qualname):
            return None
        if not source.may_mention(attribute.qualname):  # A quick test, which saves parsing.
            return None
        facts = _facts(source, attribute)
        return _meaning_of_definition(attribute, facts) if facts.kind is not None else None

    def _may_add_attribute(self, maker: Target, name: str) -> bool:
        """Whether a class's decorator or metaclass may give it an attribute.

        `maker` is the decorator or metaclass, as the class's module spells it. The answer is True
        if its source cannot be found, looks like a metaclass, or has `setattr(` or `.name`. Only
        the maker's own text is read, not that of the functions which it calls.
        """
        _, _, maker_name = maker.qualname.rpartition(".")
        if maker_name in ("dataclass", "ABCMeta"):
            # These add only names with an underscore, such as `__eq__` and `_abc_impl`.
            return name.startswith("_")
        if not is_dotted_name(maker.qualname):  # It is computed, and so cannot be looked up.
            return True
        home = self.through_aliases(self.resolve(maker)).home
        source = self._library.source(home.module) if home else None
        definitions = definitions_named(source, home.qualname) if source and home else []
        if not definitions:  # The maker's source was not found, so it could add anything.
            return True
        for definition in definitions:
            header, _, _ = definition.text.partition("\n")
            # As in `class Meta(type):`, which can put anything in a class's namespace.
            may_be_metaclass = "type" in header
            if may_be_metaclass or "setattr(" in definition.text or f".{name}" in definition.text:
                return True
        return False

    def _meaning_of_base(self, cls: Target, written: str) -> Meaning:
        """What one of a class's bases means, given as its `class` statement spells it."""
        meaning = self.resolve(self._name_in_scope_of(cls, written))
        return self.through_aliases(meaning) if self._follows_aliases else meaning

    # What single modules say

    def _name_in_scope_of(self, home: Target, dotted: str) -> Target:
        """The target that the name `dotted` refers to in the statement that defines `home`.

        In a class's body, the class's own names come before the module's. So for `size = limit` in
        class `A`, "limit" is `A.limit` if `A` defines that. `home` itself is not bound yet, so in
        `size = size` the right side is the module's.
        """
        if home.container:
            first_name, _, _ = dotted.partition(".")
            sibling = Target(home.module, f"{home.container}.{first_name}")
            if sibling != home and self._facts_at(sibling).kind is not None:  # The class has it.
                return Target(home.module, f"{home.container}.{dotted}")
        return Target(home.module, dotted)

    def _facts_at(self, target: Target) -> Facts:
        """What its own module says of a target. That module must be known to have source."""
        source = self._library.source(target.module)
        assert source is not None
        return _facts(source, target)


def _facts(source: Source, target: Target) -> Facts:
    """What one module's own statements say of a name or an entry, from the cache if possible."""
    if not target.container and (plain := _facts_in_outline(source, target.qualname)):
        return plain

    def compute() -> dict[str, Any]:
        from rewriter.locate.statements import NameInModule
        from rewriter.locate.tables import EntryInModule

        source.outline  # noqa: B018  Reading this raises `DriftError` if the file does not parse.
        if target.key:
            return fields(EntryInModule(source, target.qualname, target.key.code).facts())
        return fields(NameInModule(source, target.qualname).facts())

    return Facts(**cache.remember(("facts", source.digest, target), compute))


def _facts_in_outline(source: Source, name: str) -> Facts | None:
    """The facts of a module's name where its outline has them all, as it does for most names."""
    outline = source.outline
    if name not in outline.names:
        return Facts(is_bound=False, doubt=doubt_of_unbound(source, name), kind=None)
    if name not in outline.settled:
        return None
    if name in outline.plain_imports:
        return Facts(is_bound=True, doubt="", kind=None)
    match definitions_named(source, name):
        case [Class()]:
            return Facts(is_bound=True, doubt="", kind=Kind.CLASS.value)
        case [Function(is_targetable=True)]:
            return Facts(is_bound=True, doubt="", kind=Kind.FUNCTION.value)
    return None


def _meaning_of_definition(home: Target, facts: Facts) -> Meaning:
    """The meaning of a name that a statement at `home` defines, as `facts` show."""
    assert facts.kind is not None
    return Meaning(exists=facts.is_bound, doubt=facts.doubt, home=home, kind=Kind(facts.kind))
