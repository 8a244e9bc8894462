"""The parameters that a dataclass, an attrs class or a named tuple gets from its fields."""

import ast
import inspect
import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum

from rewriter.locate.objects.classes.classes import Classes, is_named_tuple
from rewriter.locate.objects.code.name_scopes import Scope, Scopes
from rewriter.locate.objects.things import AClass
from rewriter.locate.parameters import Parameter
from rewriter.locate.statements import statements_of_scope
from rewriter.locate.syntax import called_name, dotted_name, string_of
from rewriter.model import Target


class Maker(Enum):
    """What writes a class's `__init__`."""

    DATACLASS = "`dataclasses.dataclass`"
    ATTRS = "`attrs.define` and its like, which take annotations for fields"
    OLD_ATTRS = "`attr.s`, which takes only `attr.ib()` for a field unless it is told otherwise"
    NAMED_TUPLE = "`typing.NamedTuple`"


_MAKERS = {
    "dataclasses.dataclass": Maker.DATACLASS,
    **dict.fromkeys(("attr.define", "attr.frozen", "attr.mutable", "attr.dataclass"), Maker.ATTRS),
    **dict.fromkeys(("attr.s", "attr.attrs", "attr.attributes"), Maker.OLD_ATTRS),
}
_FIELD_FUNCTIONS = {"dataclasses.field", "attr.field", "attr.ib", "attr.attrib", "attr.attr"}
_DEFAULT_KEYWORDS = ("default", "default_factory", "factory")
_OPTIONS_NOT_FOLLOWED = {"these", "field_transformer", None}  # None is `**options`.
_SOME_DEFAULT = ast.Constant(...)


@dataclass(frozen=True)
class Field:
    name: str  # As the class's body has it.
    parameter: Parameter | None  # None for `init=False`.
    owner: Target  # The class that declares it.


@dataclass(frozen=True)
class _Declaration:
    """A `class` statement that has fields."""

    home: Target
    statement: ast.ClassDef
    maker: Maker
    options: dict[str | None, ast.expr]  # The keywords of its decorator.


class FieldLists:
    def __init__(self, scopes: Scopes, classes: Classes) -> None:
        self._scopes = scopes
        self._classes = classes

    def maker(self, module: str, decorator: str) -> Maker | None:
        """Which of the known makers a class's decorator is, given its dotted name."""
        return _MAKERS.get(self._scopes.identity(Scope(module), decorator)) if decorator else None

    def writes_constructor(self, home: Target) -> bool:
        """Whether the class at `home` itself gets a constructor from fields."""
        declaration = self._declaration(home)
        if declaration is None or _is_literally(declaration.options.get("init"), False):
            return False
        is_written = "__init__" in self._classes.body(home).bound
        return not is_written or declaration.maker is Maker.OLD_ATTRS  # That one overwrites it.

    def fields(self, home: Target) -> list[Field] | None:
        """A class's fields in order, with those that it inherits. None if some may be hidden."""
        by_name: dict[str, Field] = {}
        for ancestor in reversed(self._classes.order(AClass(home))):
            if ancestor.builtin is not None or is_named_tuple(ancestor):
                continue
            if not ancestor.has_source:
                return None
            declaration = self._declaration(ancestor.name)
            if declaration is None:
                continue
            if declaration.options.keys() & _OPTIONS_NOT_FOLLOWED:
                return None
            for field in self._own_fields(declaration):
                if declaration.maker is not Maker.DATACLASS:  # There it keeps its first place.
                    by_name.pop(field.name, None)
                by_name[field.name] = field
        return list(by_name.values())

    def _declaration(self, home: Target) -> _Declaration | None:
        makers = [self.maker(home.module, each) for each in self._classes.body(home).makers]
        bases = self._classes.order(AClass(home))[1:]
        is_tuple = any(is_named_tuple(base) for base in bases[:1])
        if not is_tuple and not any(makers):
            return None
        statement = self._scopes.statements(home)[-1]
        if not isinstance(statement, ast.ClassDef):
            return None
        for decorator in statement.decorator_list:
            if maker := self.maker(home.module, called_name(decorator)):
                options = {each.arg: each.value for each in getattr(decorator, "keywords", ())}
                return _Declaration(home, statement, maker, options)
        return _Declaration(home, statement, Maker.NAMED_TUPLE, {}) if is_tuple else None

    def _own_fields(self, declaration: _Declaration) -> Iterator[Field]:
        is_keyword_only = _is_literally(declaration.options.get("kw_only"), True)
        for name, annotation, value in self._declared(declaration):
            if re.search(r"\bKW_ONLY$", annotation):
                is_keyword_only = True
            elif not re.match(r"['\"]?(?:\w+\.)?ClassVar\b", annotation):
                parameter = self._parameter(declaration, name, value, is_keyword_only)
                yield Field(name, parameter, declaration.home)

    def _declared(self, declaration: _Declaration) -> list[tuple[str, str, ast.expr | None]]:
        """The name, the annotation and the value of each statement that may declare a field."""
        entries: list[tuple[str, str, ast.expr | None]] = []
        for node in statements_of_scope(declaration.statement.body):
            match node:
                case ast.AnnAssign(ast.Name(name), annotation, value):
                    entries.append((name, ast.unparse(annotation), value))
                case ast.Assign([ast.Name(name)], value) if self._field_call(declaration, value):
                    entries.append((name, "", value))
        if declaration.maker is Maker.OLD_ATTRS:
            by_annotation = _is_literally(declaration.options.get("auto_attribs"), True)
        else:  # attrs turns to the calls if one of them has no annotation.
            by_annotation = all(annotation for _, annotation, _ in entries)
        if by_annotation:
            return entries
        return [entry for entry in entries if self._field_call(declaration, entry[-1])]

    def _field_call(self, declaration: _Declaration, value: ast.expr | None) -> ast.Call | None:
        """The value, if it is `field(...)` or its like."""
        if isinstance(value, ast.Call) and (dotted := dotted_name(value.func)):
            identity = self._scopes.identity(Scope(declaration.home.module), dotted)
            return value if identity in _FIELD_FUNCTIONS else None
        return None

    def _parameter(
        self, declaration: _Declaration, name: str, value: ast.expr | None, is_keyword_only: bool
    ) -> Parameter | None:
        default = value
        alias = None
        if call := self._field_call(declaration, value):
            options = {keyword.arg: keyword.value for keyword in call.keywords}
            if _is_literally(options.get("init"), False):
                return None
            if "kw_only" in options:
                is_keyword_only = _is_literally(options["kw_only"], True)
            alias = string_of(options.get("alias"))
            defaults = [*call.args, *(options.get(key) for key in (*_DEFAULT_KEYWORDS, None))]
            default = next(filter(None, defaults), None)
        if default is None and self._has_default_elsewhere(declaration, name, value):
            default = _SOME_DEFAULT
        if declaration.maker in (Maker.ATTRS, Maker.OLD_ATTRS):
            name = alias or name.lstrip("_")
        if is_keyword_only:
            return Parameter(name, inspect.Parameter.KEYWORD_ONLY, default)
        return Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD, default)

    def _has_default_elsewhere(
        self, declaration: _Declaration, name: str, value: ast.expr | None
    ) -> bool:
        """attrs takes a method under `@name.default`, and a dataclass an inherited attribute."""
        bodies = self._classes.bodies(AClass(declaration.home))
        if value is None and declaration.maker is Maker.DATACLASS:
            return any(name in body.bound for _, body in bodies)
        decorators = self._classes.body(declaration.home).decorators.values()
        return any(f"{name}.default" in written for written in decorators)


def _is_literally(node: ast.expr | None, value: bool) -> bool:
    return isinstance(node, ast.Constant) and node.value is value
