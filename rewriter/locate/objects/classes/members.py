"""Whether a class or its instances have an attribute."""

import ast
import functools
import re
import sys
from dataclasses import dataclass, field

from rewriter.locate.meaning import Ancestor, member_of
from rewriter.locate.objects.classes.class_body import HOOKS, ClassBody
from rewriter.locate.objects.classes.classes import Classes, is_named_tuple
from rewriter.locate.objects.code.mentions import Mentions, mentions_of, statements_with
from rewriter.locate.objects.code.name_scopes import Scope, Scopes
from rewriter.locate.objects.presence import (
    ABSENT,
    UNKNOWN,
    UNSPELLED,
    Presence,
    Sighting,
    Supplier,
)
from rewriter.locate.objects.things import AClass, AnInstance, Receiver, class_of, instance_of
from rewriter.locate.syntax import shared_tree
from rewriter.model import Target

# These give a class only special names, such as `__eq__`, or those of its annotations.
_PLAIN_MAKERS = {"attr", *sys.stdlib_module_names}
_MARKS = {"_abc_impl", "_is_protocol"}  # `abc` and `typing` leave these on classes.
_NAMED_TUPLE = {"_asdict", "_replace", "_make", "_fields", "_field_defaults", *dir(tuple)}


@dataclass
class _Supply:
    """How a class or an instance may get attributes that no statement of the class names."""

    suppliers: set[Supplier] = field(default_factory=set)
    mentions: list[Mentions] = field(default_factory=list)  # Of the code that could make any name.
    stored: set[str] = field(default_factory=set)  # What its decorators set on anything.


class Members:
    def __init__(self, scopes: Scopes, classes: Classes) -> None:
        self._scopes = scopes
        self._classes = classes
        self._own_supply = functools.cache(self._read_own_supply)

    def find(self, holder: Receiver, name: str) -> Sighting:
        """What source shows of an attribute. What a `__getattr__` hands on is not followed here."""
        cls = class_of(holder)
        is_instance = isinstance(holder, AnInstance)
        for ancestor in self._classes.order(cls):
            if self._declares(ancestor, name, is_instance):
                home = member_of(ancestor.name, name) if ancestor.has_source else None
                return Sighting(Presence.DECLARED, home)
        if not is_instance and (sighting := self._of_metaclass(cls, name)):
            return sighting
        return self._set_by_metaclass(cls, name) or self._made(holder, name)

    def suppliers(self, holder: Receiver) -> set[Supplier]:
        """What could give a class or an instance any attribute."""
        return {supplier for supply in self._supplies(holder) for supplier in supply.suppliers}

    def _declares(self, ancestor: Ancestor, name: str, is_instance: bool) -> bool:
        """Whether one class, without its bases, gives itself or its instances an attribute."""
        if ancestor.builtin is not None:
            return name in vars(ancestor.builtin)
        if is_named_tuple(ancestor):
            return name in _NAMED_TUPLE
        if not ancestor.has_source:
            return False
        body = self._classes.body(ancestor.name)
        if name in body.bound or name in body.assigned_on_class:
            return True
        if is_instance and (name in body.annotated or name in body.assigned):
            return True
        return name in self._classes.added_by_module(ancestor.name)

    def _of_metaclass(self, cls: AClass, name: str) -> Sighting | None:
        """A class is an instance of its metaclass, and so has that one's attributes too."""
        if hasattr(type, name):
            return Sighting(Presence.DECLARED)
        for metaclass in self._classes.metaclasses(cls):
            if metaclass == "abc.ABCMeta" and name == "register":
                return Sighting(Presence.DECLARED)
            if isinstance(metaclass, AClass) and metaclass != cls:
                sighting = self.find(instance_of(metaclass), name)
                if sighting.is_there:
                    return sighting
        return None

    def _set_by_metaclass(self, cls: AClass, name: str) -> Sighting | None:
        """For `new_class.x = ...` or `namespace["x"] = ...` in a metaclass."""
        for metaclass in self._classes.metaclasses(cls):
            bodies = self._classes.bodies(metaclass) if isinstance(metaclass, AClass) else ()
            for _, body in bodies:
                if name in body.assigned_on_others or name in body.assigned:
                    return Sighting(Presence.SUPPLIED)
        return None

    def _made(self, holder: Receiver, name: str) -> Sighting:
        """Whether something may supply an attribute that no class declares."""
        # Python and decorators add many special names.
        if (name.startswith("__") and name.endswith("__")) or name in _MARKS:
            return UNKNOWN
        is_instance = isinstance(holder, AnInstance)
        bodies = dict(self._classes.bodies(class_of(holder)))
        supplies = self._supplies(holder)
        if any(name in supply.stored for supply in supplies):
            return UNKNOWN
        for body in bodies.values():
            # Slots and named tuples give the class an attribute for each annotation.
            if name in body.assigned_on_others or (
                name in body.annotated and self._has_fields(holder)
            ):
                return UNKNOWN
        if not any(supply.suppliers for supply in supplies):
            return ABSENT
        for home, body in bodies.items():
            if is_instance and name in body.registered:
                return Sighting(Presence.SUPPLIED, member_of(home, name))
        mentions = [each for supply in supplies for each in supply.mentions]
        if any(name in each.spelled or each.fits_affix(name) for each in mentions):
            return UNKNOWN
        if any(_expects(body, name) for body in bodies.values()):
            return UNKNOWN
        return UNSPELLED

    def _has_fields(self, holder: Receiver) -> bool:
        """Whether something may turn a class's annotations into attributes of the class."""
        cls = class_of(holder)
        if any(map(is_named_tuple, self._classes.order(cls))):
            return True
        texts = (each.text for home in cls.homes for each in self._scopes.definitions(home))
        is_attrs = any(
            self._scopes.identity(Scope(home.module), maker).startswith("attr.")
            for home, body in self._classes.bodies(cls)
            for maker in filter(None, body.makers)
        )
        return is_attrs or any("slots=" in text for text in texts)

    def _supplies(self, holder: Receiver) -> list[_Supply]:
        cls = class_of(holder)
        supplies = []
        for ancestor in self._classes.order(cls):
            if ancestor.has_source:
                supplies.append(self._own_supply(ancestor.name, isinstance(holder, AnInstance)))
            elif ancestor.builtin is None and not is_named_tuple(ancestor):
                label = f"the base {ancestor.name.qualname}"
                is_foreign = not self._scopes.library.has(ancestor.name.package)
                is_call = ancestor.written.qualname.endswith(")")
                base = Supplier(
                    label, has_source=False, is_foreign=is_foreign, needs_spelling=is_call
                )
                supplies.append(_Supply({base}))
        for metaclass in self._classes.metaclasses(cls):
            if isinstance(metaclass, AClass):
                supplies.append(self._supply_of_metaclass(metaclass))
            elif metaclass not in ("abc.ABCMeta", "builtins.type"):
                supplies.append(_Supply({Supplier(f"the metaclass {metaclass}")}))
        return supplies

    def _supply_of_metaclass(self, metaclass: AClass) -> _Supply:
        """A metaclass can put anything into a class's namespace."""
        mentions = [self._classes.mentions(home) for home, _ in self._classes.bodies(metaclass)]
        return _Supply(
            suppliers={Supplier(f"the metaclass {metaclass.home.qualname}")},
            mentions=mentions,
            stored={name for each in mentions for name in each.stored},
        )

    def _read_own_supply(self, home: Target, is_instance: bool) -> _Supply:
        """What one class, without its bases, may supply to itself or to its instances."""
        body = self._classes.body(home)
        supply = _Supply()
        for method in sorted(body.setters | (body.bound & set(HOOKS))):
            decorators = self._classes.decorators(home, method)
            is_of_class = (
                method in ("", "__init_subclass__") or "builtins.classmethod" in decorators
            )
            if is_instance or is_of_class:
                borrows = method in HOOKS and bool(body.lenders)
                # The class is not named, so that renaming it makes no new supplier.
                label = f"the method {method}"
                only_sets = method not in HOOKS
                supply.suppliers.add(Supplier(label, borrows, only_sets, is_of_class))
                supply.mentions.append(
                    self._classes.mentions(member_of(home, method) if method else home)
                )
        for maker in body.makers:
            self._add_decorator(supply, home.module, maker)
        for decorator in body.decorators.get("__init__", ()) if is_instance else ():
            self._add_decorator(supply, home.module, decorator)
        self._add_module_setters(supply, home)
        return supply

    def _add_decorator(self, supply: _Supply, module: str, dotted: str) -> None:
        """Adds what a decorator of a class, or of its `__init__`, may supply."""
        identity = self._scopes.identity(Scope(module), dotted) if dotted else ""
        if identity.partition(".")[0] in _PLAIN_MAKERS:
            return
        home = self._scopes.meaning(Scope(module), dotted).home if dotted else None
        mentions = self._classes.mentions(home) if home else None
        if mentions is not None:
            supply.stored |= mentions.stored
        if mentions is None or mentions.sets_computed_names:
            is_foreign = identity.partition(".")[0] not in ("", module.partition(".")[0])
            needs_spelling = is_foreign and mentions is None
            label = f"the decorator {identity or dotted}"
            supply.suppliers.add(Supplier(label, needs_spelling=needs_spelling))
            supply.mentions += [mentions] if mentions else []

    def _add_module_setters(self, supply: _Supply, home: Target) -> None:
        """Adds what `setattr(Class, name, ...)` or `helper(Class)` in its module may supply."""
        source = self._scopes.library.source(home.module)
        is_argument = rf"\(\s*{re.escape(home.qualname)}\s*[,)]"
        if source is None or not re.search(is_argument, source.text):
            return
        body = shared_tree(source.text).body
        statements: list[ast.AST] = [
            node
            for node in statements_with(body, home.qualname)
            if type(node) in (ast.Expr, ast.For)
        ]
        if re.search(rf"setattr{is_argument}", source.text):
            statements += [
                node
                for node in body
                if isinstance(node, ast.FunctionDef)
                and re.search(
                    f"setattr{is_argument}", source.excerpt(node.lineno, node.end_lineno or 0)
                )
            ]
        mentions = mentions_of(self._scopes, home.module, statements, skipping=home)
        supply.stored |= mentions.stored
        if mentions.sets_computed_names:
            supply.suppliers.add(Supplier("the code in its module", borrows=True))
            supply.mentions.append(mentions)


def _expects(body: ClassBody, name: str) -> bool:
    """Whether a class counts on an attribute that it does not declare, or names it to others."""
    is_needed = name in body.read and name not in body.probed
    return is_needed or name in body.handed_on or name in body.annotated
