"""Which parameter has taken the place of one that a function has lost. Position is no evidence."""

import ast
import functools
import re
from collections.abc import Sequence

from rewriter.audit.checks.context import Context
from rewriter.changes.deprecated_parameters import advised, converts, handed_over, is_announced_in
from rewriter.changes.parameter_changes import compare_functions, renamed_with_attribute
from rewriter.changes.pointers import default_of
from rewriter.locate import Definition, Function, Source
from rewriter.locate.definition import definitions_named
from rewriter.locate.objects.argument_fit import Callee
from rewriter.locate.objects.surface import Surface
from rewriter.locate.parameters import interface_of
from rewriter.model import Target
from rewriter.upgrade.outcomes import CannotMendError
from rewriter.upgrade.releases_between import ReleasesBetween
from rewriter.upgrade.value_trail import ValueTrail


class Successors:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._old, self._new = context.then.surface, context.now.surface
        self._last_word = functools.cache(self._read_last_word)

    def of(self, name: str, before: Callee, after: Callee) -> str | None:
        """For a keyword that `before` took, and that is no parameter of `after`.

        It raises `CannotMendError` if one only looks like its successor.
        """
        old_home = before.owners.get(name, before.home)
        old, new = self._old.scopes.statements(old_home), self._new.scopes.statements(after.home)
        if announced := _announced([*old, *new], name, before, after):
            return announced
        alike = self._by_use(name, before, after) or self._by_use_in_class(name, before, after)
        if alike and self._is_handed_on_alike(name, alike, before, after):
            return alike
        announced = self._announced_elsewhere(name, before, after) or _announced(
            self._last_word(old_home, name), name, before, after
        )
        if alike and not announced:
            raise CannotMendError(
                f"`{alike}` is not shown to be used as `{name}` was, in the function and in what it"
                " is handed on to: decide whether the two mean the same"
            )
        return announced

    def _is_handed_on_alike(self, name: str, successor: str, before: Callee, after: Callee) -> bool:
        old = ValueTrail(self._old, before.home, name)
        new = ValueTrail(self._new, after.home, successor)
        return old.is_complete and new.is_complete and old.steps == new.steps

    def _by_use(self, name: str, before: Callee, after: Callee) -> str | None:
        old, new = self._old.scopes.functions(before.home), self._new.scopes.functions(after.home)
        change = compare_functions(after.home, old[-1], new[-1]) if old and new else None
        return (
            next((each.new for each in change.renamed if each.old == name), None)
            if change
            else None
        )

    def _by_use_in_class(self, name: str, before: Callee, after: Callee) -> str | None:
        """For a constructor, or a class that gets one from its fields."""
        old = self._old.scopes.statements(_without_constructor(before.home))
        new = self._new.scopes.statements(_without_constructor(after.home))
        lost = [each for each in before.parameters if each.name == name]
        names = _with_same_default(name, before, after) - before.keywords
        gained = [each for each in after.parameters if each.name in names]
        match old, new, lost:
            case [ast.ClassDef() as old_class], [ast.ClassDef() as new_class], [parameter] if (
                gained
            ):
                return renamed_with_attribute(old_class, new_class, parameter, gained)
        return None

    def _announced_elsewhere(self, name: str, before: Callee, after: Callee) -> str | None:
        """A library that renames a parameter throughout deprecates it only where users pass it."""
        if name not in before.keywords:
            return None
        gained = _with_same_default(name, before, after) - before.keywords
        package = after.home.package
        named = [each for each in gained if is_announced_in(self._new.library, package, name, each)]
        return named[0] if len(named) == 1 else None

    def _read_last_word(self, home: Target, name: str) -> list[ast.stmt]:
        """The definition in the last release in which it has the parameter."""

        def has_it(source: Source) -> bool:
            definitions = (
                definitions_named(source, home.qualname) if source.may_mention(name) else []
            )
            return any(_may_take(each, name) for each in definitions)

        def read(surface: Surface) -> list[ast.stmt]:
            return surface.scopes.statements(home)

        return self._context.shared(ReleasesBetween).ask_last(home.module, has_it, read) or []


def _without_constructor(home: Target) -> Target:
    return Target(home.module, home.qualname.removesuffix(".__init__"))


def _may_take(definition: Definition, name: str) -> bool:
    """As a parameter or a field, or by a string: a decorator's, or a key of `**kwargs`."""
    if re.search(rf"""["']{name}["']""", definition.text):
        return True
    if isinstance(definition, Function):
        return name in interface_of(definition.text).signature.parameters
    return bool(re.search(rf"^\s+{name} *:", definition.text, re.MULTILINE))


def _announced(
    definitions: Sequence[ast.stmt], name: str, before: Callee, after: Callee
) -> str | None:
    """Words alone count only for a parameter with the same default."""
    named: set[str] = set()
    for definition in definitions:
        named |= handed_over(definition, name) & after.keywords
        named |= advised(definition, name) & _with_same_default(name, before, after)
    if len(named) != 1:
        return None
    (successor,) = named
    return None if any(converts(each, name, successor) for each in definitions) else successor


def _with_same_default(name: str, before: Callee, after: Callee) -> set[str]:
    """All keywords, if the old one had no default to compare, as when `**kwargs` took it."""
    defaults = [default_of(each) for each in before.parameters if each.name == name]
    same = {each.name for each in after.parameters if defaults in ([], [default_of(each)])}
    return same & after.keywords
