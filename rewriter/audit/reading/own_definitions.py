"""The project's `def`, `lambda` and `class`."""

import ast
from collections.abc import Iterator
from dataclasses import replace

from rewriter.audit.reading import paths, values
from rewriter.audit.reading.call_shapes import Style
from rewriter.audit.reading.call_stack import Given
from rewriter.audit.reading.conditions import ALWAYS, DOUBT, Condition
from rewriter.audit.reading.idiom_table import Invocation
from rewriter.audit.reading.invocation import invoke
from rewriter.audit.reading.machine import Frame, Machine
from rewriter.audit.reading.namespace import Namespace
from rewriter.audit.reading.own_files import OwnFile
from rewriter.audit.reading.paths import Entry, Path
from rewriter.audit.reading.stores import set_name
from rewriter.audit.reading.values import Class, Function, Ref, Value, just
from rewriter.locate.linearization import linearize
from rewriter.locate.parameters import parameters_of
from rewriter.locate.syntax import FunctionNode, dotted_name, last_name, receiver_name

# They give a class nothing that a project could come to rely on.
_EMPTY_BASES = {"object", "ABC", "Generic", "Protocol", "NamedTuple"}
_IMPLICIT_CLASS_METHODS = {"__new__", "__init_subclass__", "__class_getitem__"}
_STYLES = {"staticmethod": Style.STATIC, "classmethod": Style.CLASS}


def function_of(machine: Machine, node: FunctionNode | ast.Lambda) -> Function:
    """A function before its decorators. Its defaults are evaluated now, as Python does."""
    frame = machine.frame
    defaults = {}
    if node.args.defaults or node.args.kw_defaults:
        for parameter in parameters_of(node.args):
            if parameter.default is not None:
                defaults[parameter.name] = machine.evaluate(parameter.default)
    if frame.cls is None:
        return Function(node, frame.scope, defaults)
    assert frame.scope.outer is not None  # A method does not see the names of its class's body.
    return Function(node, frame.scope.outer, defaults, owner=frame.cls)


def define_function(machine: Machine, node: FunctionNode) -> None:
    frame = machine.frame
    function = function_of(machine, node)
    machine.run.effects += 1  # It may patch later, with what it closes over.
    if frame.scope.file.evaluates_annotations:
        _evaluate_annotations(machine, node)
    value, runs_when = _decorated(machine, node, just(function), Function)
    set_name(machine, node.name, value)

    undecorated = replace(function, style=_style_by_decorators(node))
    if frame.cls is not None:
        frame.cls.methods.append(undecorated)
    if function.scope.outer is None:
        machine.functions_of.setdefault(function.file, []).append(undecorated)
    with machine.guarded(runs_when):
        machine.observer.defined_function(undecorated)


def define_class(machine: Machine, node: ast.ClassDef) -> None:
    outer = machine.frame
    bases = [machine.evaluate(base) for base in node.bases]
    for keyword in node.keywords:
        machine.evaluate(keyword.value)
    cls = _derived_class(node, outer.scope.file, bases)
    cls.ancestors += _initialized_ancestors(machine, node, cls)
    # A class within a class sees the function or the module, and not the outer class's names.
    enclosing = outer.scope if outer.cls is None else outer.scope.outer
    body = Frame(Namespace(outer.scope.file, enclosing), outer.function, cls)
    body.end_of_branch = outer.end_of_branch
    body.first_line, body.last_line = outer.first_line, outer.last_line
    machine.run.frames.append(body)
    try:
        machine.execute(node.body)
    finally:
        machine.run.frames.pop()
    cls.names.update(body.scope.names)
    value, runs_when = _decorated(machine, node, just(cls), Class)
    with machine.guarded(runs_when):
        machine.observer.defined_class(cls)
    set_name(machine, node.name, value)


def _derived_class(node: ast.ClassDef, file: OwnFile, bases: list[Value]) -> Class:
    orders: list[list[Class | Path]] = []
    is_open = False
    for atom, _ in (option for base in bases for option in base):
        if isinstance(atom, Class):
            orders.append([atom, *atom.ancestors])
            is_open = is_open or atom.is_open
        elif isinstance(atom, Ref) and not paths.is_on_instance(atom.path):
            # `Base[T]` is `Base`.
            path = atom.path[:-1] if isinstance(atom.path[-1], Entry) else atom.path
            if not (paths.is_standard(path) and path[-1] in _EMPTY_BASES):
                orders.append([path])
        else:
            is_open = True
    # Alternatives for one base, as from the branches of an `if`, may allow no common order.
    ancestors = linearize(orders) or [ancestor for order in orders for ancestor in order]
    unique = tuple(dict.fromkeys(ancestors))[: values.MOST_OPTIONS]
    metaclasses = [each.value for each in node.keywords if each.arg == "metaclass"]
    return Class(
        node.name,
        file,
        node.lineno,
        unique,
        is_open,
        is_decorated=bool(node.decorator_list),
        has_metaclass=any(last_name(each) != "ABCMeta" for each in metaclasses),
    )


def _initialized_ancestors(machine: Machine, node: ast.ClassDef, cls: Class) -> tuple[Path, ...]:
    """The `Base` of each `Base.__init__(self, ...)`, unless it is of a base's own package.

    It shows what a base derives from, even if that base's package is not at hand.
    """
    packages = {base[0] for base in cls.foreign_bases if not paths.is_standard(base)}
    found: dict[Path, None] = {}
    for name in _initialized_classes(node) if packages else ():
        with machine.never_running():
            named = machine.evaluate(name)
        for ref in values.only(named, Ref):
            if ref.path[0] not in packages and not paths.is_standard(ref.path):
                found[ref.path] = None
    return tuple(path for path in found if paths.dotted(path))


def _initialized_classes(node: ast.ClassDef) -> Iterator[ast.expr]:
    for method in node.body:
        if isinstance(method, ast.FunctionDef) and method.name == "__init__":
            for statement in method.body:
                match statement:
                    case ast.Expr(
                        ast.Call(ast.Attribute(owner, "__init__"), [ast.Name(first), *_])
                    ):
                        if first == receiver_name(method) and dotted_name(owner):
                            yield owner


def _decorated(
    machine: Machine,
    node: FunctionNode | ast.ClassDef,
    value: Value,
    kind: type[Function] | type[Class],
) -> tuple[Value, Condition]:
    """A definition after its decorators, and the condition under which they let it run.

    A decorator that is not understood is taken to give back what it is given.
    """
    frame = machine.frame
    runs_when = DOUBT if _is_marked_by_a_test(frame.scope) else ALWAYS
    own_lines = frame.first_line, frame.last_line
    for decorator in reversed(node.decorator_list):
        frame.first_line = decorator.lineno  # It is the statement, if it makes a patch.
        callee = machine.evaluate(decorator)
        is_given_a_test = isinstance(decorator, ast.Call) and _is_given_a_test(machine, decorator)
        if is_given_a_test or _is_about_release(callee):
            runs_when = DOUBT  # As in `@skipif(lib.__version__ < "2")`.
        result = invoke(callee, Invocation(machine, Given([value])))
        if any(isinstance(atom, kind | values.Wrapped) for atom, _ in result):
            value = result
    frame.first_line, frame.last_line = own_lines
    return value, runs_when


def _is_marked_by_a_test(scope: Namespace[Value]) -> bool:
    """pytest takes the `pytestmark` of a module or a class for decorators of all in there."""
    marks = scope.names.get("pytestmark")
    if marks is None:
        return False
    return any(map(_is_about_release, values.items_of(marks) or [marks]))


def _is_given_a_test(machine: Machine, decorator: ast.Call) -> bool:
    if not decorator.args or isinstance(decorator.args[0], ast.Constant | ast.Starred):
        return False
    with machine.never_running():
        first = machine.evaluate(decorator.args[0])
    return _is_about_release(first)


def _is_about_release(value: Value) -> bool:
    return value is values.PROBING or bool(values.only(value, values.Test))


def _style_by_decorators(node: FunctionNode) -> Style:
    """What a method's first parameter is, for a run of its body."""
    for decorator in node.decorator_list:
        if style := _STYLES.get(last_name(decorator) or ""):
            return style
    return Style.CLASS if node.name in _IMPLICIT_CLASS_METHODS else Style.PLAIN


def _evaluate_annotations(machine: Machine, node: FunctionNode) -> None:
    arguments = node.args
    parameters = [*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs]
    for annotation in [*(parameter.annotation for parameter in parameters), node.returns]:
        if annotation is not None and not isinstance(annotation, ast.Name | ast.Constant):
            machine.evaluate(annotation)
