"""The sites of a `class` statement that has a base in another package."""

import ast
from collections.abc import Iterator
from dataclasses import replace

from rewriter.audit.reading import conditions, values
from rewriter.audit.reading.call_shapes import Style
from rewriter.audit.reading.conditions import ALWAYS, Condition
from rewriter.audit.reading.paths import Bases, Path
from rewriter.audit.reading.places import Place, Reach
from rewriter.audit.reading.values import Class, Function
from rewriter.audit.sites.replacements import own_function
from rewriter.audit.sites.site import Override, OwnFunction, Subclass
from rewriter.locate.syntax import last_name


def subclass_site(cls: Class) -> Subclass | None:
    """None if a base is not known, since that may supply any method."""
    if cls.is_open or cls.place.line in cls.file.ignored_lines:
        return None
    own_names = frozenset(name for each in cls.own_order for name in (*each.names, *each.fields))
    return Subclass(
        place=cls.place,
        guard=ALWAYS,
        path=(Bases(cls.foreign_bases),),
        reach=_nothing_after(cls.place),
        name=cls.name,
        own_names=own_names,
        is_instantiated=False,  # Only the whole project shows that.
    )


def override_sites(cls: Class) -> Iterator[Override]:
    """The class's own methods, and those of its mixins that now come before other bases."""
    order = [cls, *cls.ancestors]
    hidden: set[str] = set()
    for position, definer in enumerate(order):
        if not isinstance(definer, Class):
            continue
        bases = tuple(base for base in order[position:] if not isinstance(base, Class))
        has_new_bases = definer is cls or bases != definer.foreign_bases
        if bases and has_new_bases:
            for name in definer.names:
                if name not in hidden:
                    yield from _overrides(definer, name, bases, cls)
        hidden.update(definer.names)


def _overrides(
    definer: Class, name: str, bases: tuple[Path, ...], cls: Class
) -> Iterator[Override]:
    for method, function, when in _methods(definer, name):
        header = range(function.place.line, _first_line_of_body(method))
        if method.file.ignored_lines.isdisjoint([function.def_line, *header]):
            yield Override(
                place=method.place,
                guard=when,
                path=(Bases(bases), name),
                reach=_nothing_after(method.place),
                function=function,
                class_name=cls.name,
                own_bases=tuple(each.name for each in cls.own_order[1:]),
                is_used=False,  # Only the whole project shows that.
            )


def _methods(cls: Class, name: str) -> Iterator[tuple[Function, OwnFunction, Condition]]:
    """The `def`s that a name in a class's body may stand for, and when."""
    defined = [method for method in cls.methods if method.name == name]
    final = values.options_of(cls.names[name], Function)
    for function, when in final:
        method = next((each for each in defined if each.node is function.node), None)
        if method is not None:
            style = method.style if function.style is Style.PLAIN else function.style
            styled = replace(method, style=style)
            yield method, own_function(styled, is_wrapper=_calls_inherited(method)), when
    nodes = {function.node for function, _ in final}
    if defined and nodes.isdisjoint(method.node for method in defined):
        # One of the project's decorators has put another function in its place.
        method = defined[-1]
        hidden = own_function(method, is_wrapper=_calls_inherited(method), shows_parameters=False)
        yield method, hidden, conditions.any_of(when for _, when in cls.names[name])


def _calls_inherited(method: Function) -> bool:
    """Whether it has `super().name` or `Base.name(self, ...)` in it."""
    node = method.node
    if f".{method.name}" not in method.file.source.excerpt(node.lineno, node.end_lineno or 0):
        return False
    receiver = [parameter.arg for parameter in (*node.args.posonlyargs, *node.args.args)][:1]
    for inner in ast.walk(node):
        match inner:
            case ast.Attribute(ast.Call(ast.Name("super")), name) if name == method.name:
                return True
            case ast.Call(ast.Attribute(holder, name), arguments) if name == method.name:
                is_static = method.style is Style.STATIC and last_name(holder) not in receiver
                if is_static or (arguments and last_name(arguments[0]) in receiver):
                    return True
    return False


def _first_line_of_body(method: Function) -> int:
    body = method.node.body
    return body[0].lineno if isinstance(body, list) else body.lineno


def _nothing_after(place: Place) -> Reach:
    """A `class` or a `def` itself does not raise: the error comes with a later call."""
    return Reach(place, place.line, is_whole_module=False)
