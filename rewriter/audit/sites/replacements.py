"""What a patch installs: from a value of the walk to a `Replacement`, which can be stored."""

from collections.abc import Iterator

from rewriter.audit.reading import paths, values
from rewriter.audit.reading.call_shapes import Style
from rewriter.audit.reading.machine import Machine
from rewriter.audit.reading.paths import Path
from rewriter.audit.reading.places import Place
from rewriter.audit.reading.values import (
    Atom,
    BoundMethod,
    Class,
    Const,
    Function,
    Instance,
    Items,
    Pattern,
    Ref,
    Scope,
    SourceOf,
    Unknown,
    Value,
    Wrapped,
)
from rewriter.audit.sites.site import (
    Borrowed,
    Data,
    EditedSource,
    Opaque,
    OwnClass,
    OwnFunction,
    Replacement,
)
from rewriter.locate.parameters import rows_of


def holds_code(value: Value) -> bool:
    """Whether a value may be a function or a class that the project supplies."""
    kinds = Function | Class | Wrapped | BoundMethod
    return any(isinstance(atom, kinds) or _is_edited_source(atom) for atom, _ in value)


def _is_edited_source(atom: Atom) -> bool:
    """Source that nothing was done to is only a text, which a project may keep for itself."""
    return isinstance(atom, SourceOf) and bool(atom.operations)


def replacement_of(atom: Atom, *, is_wrapper: bool) -> Replacement:
    match atom:
        case Function():
            return own_function(atom, is_wrapper=is_wrapper)
        case Wrapped(Function() as wrapper):
            return own_function(wrapper, is_wrapper=True, shows_parameters=False)
        case Class():
            return OwnClass(atom.name, atom.place, _initializer(atom), atom.foreign_bases)
        case SourceOf(path, operations) if operations:
            return EditedSource(path, operations)
        case Ref(path, is_soft=False) if not paths.is_on_instance(path):
            return Borrowed(path)
        case Const(value):
            return Data(is_none=value is None)
        case Items() | Pattern() | Instance() | SourceOf():
            return Data()
    return Opaque(is_parameter=isinstance(atom, Unknown) and atom.is_parameter)


def own_function(
    function: Function, *, is_wrapper: bool = False, shows_parameters: bool = True
) -> OwnFunction:
    node = function.node
    decorators = getattr(node, "decorator_list", [])  # A lambda has none.
    return OwnFunction(
        name=function.name,
        place=Place(function.file.path, decorators[0].lineno if decorators else node.lineno),
        def_line=node.lineno,
        last_line=node.end_lineno or node.lineno,
        parameters=tuple(rows_of(node.args)) if shows_parameters else None,
        style=function.style,
        supplied=len(function.given),
        supplied_keywords=tuple(name for name, _ in function.given_by_name),
        is_wrapper=is_wrapper,
    )


def _initializer(cls: Class) -> OwnFunction | None:
    """The `__init__` that a call of the class runs, if that is surely one of the project's."""
    for ancestor in (cls, *cls.ancestors):
        if not isinstance(ancestor, Class):
            return None
        if "__init__" in ancestor.names:
            functions = values.only(ancestor.names["__init__"], Function)
            is_plain = len(functions) == 1 and functions[0].style is Style.PLAIN
            return own_function(functions[0]) if is_plain else None
    return None


def calls_original(
    machine: Machine, function: Function, path: Path, saved: dict[str, set[Path]]
) -> bool:
    """Whether a replacement has a hold on what it replaces, and so is a wrapper.

    That may be a name that it sees, a default, an argument of a partial, or an attribute or an
    entry in which the project has saved it. `saved` has those last ones, by their names.
    """
    words = function.file.words(function.node)
    if any(path in saved[word] for word in words & saved.keys()):
        return True
    held = [*function.given, *function.defaults.values()]
    held += (value for _, value in function.given_by_name)
    for scope in _scopes_in_sight(machine, function):
        held += (scope.names[word] for word in words if word in scope.names)
    return any(ref.path == path for value in held for ref in values.only(value, Ref))


def _scopes_in_sight(machine: Machine, function: Function) -> Iterator[Scope]:
    scope: Scope | None = function.scope
    while scope is not None:
        yield scope
        scope = scope.outer
    if machine.frame.declared_global:  # The patching function may have saved it in a global.
        yield machine.frame.scope
