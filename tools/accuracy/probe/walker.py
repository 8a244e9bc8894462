"""Goes through a module's source with live objects in hand, and tries each use of the library.

Most of a project's functions cannot be called here: they need a request, a model or a GPU. But
in `def f(): from lib import a; a.b(1)` the import can be run by itself, then the read of `b`, and
the call can be bound. Tests on the way are run too, to see whether they guard what follows.
"""

import ast
import builtins
import contextlib
import importlib
import importlib.util
import sys
import types
import typing
from dataclasses import dataclass, field, replace

from accuracy.probe import guards, trials
from accuracy.probe.callers import shape_of
from accuracy.probe.files import Library, Project, Source
from accuracy.probe.guards import Guards
from accuracy.probe.observations import Observation, Outcome
from accuracy.probe.trials import Trial
from accuracy.probe.values import (
    Checked,
    Definition,
    Instance,
    Real,
    Super,
    Unbound,
    Value,
    class_in,
    first_line,
    same,
    stand_in,
)

EXITS = (ast.Return, ast.Raise, ast.Continue, ast.Break)


@dataclass(frozen=True)
class Place:
    """Where the walker is, and what it knows there."""

    source: Source
    names: dict[str, Value]
    guards: Guards = field(default_factory=Guards)
    statement: ast.stmt | ast.ExceptHandler | None = None
    within: tuple[str, ...] = ()  # The classes and functions around it.
    function: str = ""
    cls: type | None = None  # The class for `super()`.
    receiver: str = ""  # For the body of a replacement: the class in which it is installed.

    def lookup(self, name: str) -> Value:
        if name in self.names:
            return self.names[name]
        for space in (self.live, vars(builtins)):
            if name in space:
                return Real(space[name])
        return None

    @property
    def live(self) -> dict[str, object]:
        return getattr(sys.modules.get(self.source.module), "__dict__", {})

    def under(self, test: ast.expr, wanted: bool) -> "Place":
        names = dict(self.names)
        match test:
            case ast.Call(ast.Name("isinstance"), [ast.Name(name), tested]) if wanted:
                cls = guards.run(tested, self.lookup)
                names[name] = Instance(cls) if isinstance(cls, type) else None
        return replace(self, names=names, guards=self.guards.under(test, wanted, self.lookup))


@dataclass(frozen=True)
class Function:
    node: Definition
    place: Place  # Of its `def`.
    first_argument: Value


@dataclass(frozen=True)
class Subclass:
    node: ast.ClassDef
    place: Place
    cls: type


@dataclass(frozen=True)
class Assignment:
    """`owner.name = value`, where the owner is one of the library's modules or classes."""

    place: Place
    owner: object
    name: str
    value: Value

    @property
    def puts_back(self) -> bool:
        """Whether the value comes from where this file has saved the same attribute."""
        match self.place.statement:
            case ast.Assign(value=holder) | ast.Expr(ast.Call(ast.Name("setattr"), [_, _, holder])):
                return (ast.unparse(holder), self.name) in self.place.source.saved_attributes
        return False


class OtherPackage:
    """Among the errors of a `try`: it imports a package that one user has, and another lacks."""


@dataclass(frozen=True)
class Reference:
    """A read of a name, or an import of one of the project's modules."""

    name: str
    place: Place


class Walker:
    def __init__(self, project: Project, library: Library) -> None:
        self.project, self.library = project, library
        self.observed: dict[str, tuple[Observation, Place]] = {}
        self.functions: dict[tuple[str, int], Function] = {}
        self.subclasses: list[Subclass] = []
        self.assignments: list[Assignment] = []
        self.references: list[Reference] = []
        self.imports: list[Reference] = []
        self.places: dict[tuple[str, int], Place] = {}  # Of each statement, by its first line.
        self._pending: list[Function] = []
        self._errors: list[type | None] = []  # One for each import and trial.
        self._failed_imports: dict[str, BaseException] = {}

    def walk_module(self, source: Source) -> None:
        self._block(source.tree.body, Place(source, {}))
        self._walk_pending()

    def walk_replacement(self, function: Function, cls: type) -> None:
        """Walk a function again, now that its first parameter is known to be one of this class."""
        place = replace(function.place, receiver=cls.__qualname__)
        self._pending.append(Function(function.node, place, Instance(cls)))
        self._walk_pending()

    def observe(self, place: Place, at: str, kind: str, name: str, trial: Trial) -> Observation:
        around = place.guards
        error = trial.error or Exception
        span = place.source.span(place.statement)
        observation = Observation(
            key=f"{span.path}:{span.first}:{at}:{kind}:{name}:{place.receiver}",
            span=span,
            kind=kind,
            name=name,
            outcome=trial.outcome,
            error=trial.error.__name__ if trial.error else "",
            cause=trial.cause,
            of_library=trial.of_library,
            on_instance=trial.on_instance,
            named=trial.named,
            is_partial=trial.is_partial,
            function=place.function,
            closed_by=list(around.closed_by),
            checked=around.checked,
            caught=issubclass(error, around.caught),
            doubtful=around.doubtful or issubclass(error, around.raised_anew),
            conditional=around.conditional,
        )
        self.observed[observation.key] = (observation, place)
        if not around.closed_by:
            self._errors.append(trial.error if trial.outcome is Outcome.FAILS else None)
        return observation

    # Statements

    def _block(self, body: list[ast.stmt], place: Place) -> None:
        for statement in body:
            place = replace(place, statement=statement)
            self.places[place.source.path, place.source.span(statement).first] = place
            start = len(self._errors)
            after = self._statement(statement, place) or place.guards
            if any(issubclass(each, place.guards.caught) for each in self._errors[start:] if each):
                after = after.closed(statement, checked=True)  # The rest of the `try` is skipped.
            place = replace(place, guards=after)

    def _statement(self, node: ast.stmt, place: Place) -> Guards | None:
        """Walk one statement. If it can leave its block, return the guards of what follows."""
        match node:
            case ast.Import() | ast.ImportFrom():
                for alias in node.names:
                    self._import(node, alias, place)
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                self._define(node, place, None)
            case ast.ClassDef():
                self._class(node, place)
            case ast.If():
                return self._if(node, place)
            case ast.Try():
                return self._try(node, place)
            case ast.With() | ast.AsyncWith():
                self._with(node, place)
            case ast.Assign(targets, value):
                result = self._computed(value, place)
                for target in targets:
                    self._assign(target, result, place)
            case ast.AnnAssign(target, annotation, value):
                declared = self._annotation(annotation, place, runs=not place.function)
                if value:
                    self._assign(target, self._computed(value, place) or declared, place)
            case _:
                self._parts(node, place)
        return None

    def _parts(self, node: ast.AST, place: Place) -> None:
        """Walk a statement that needs no care of its own, such as a loop or a `return`."""
        for _, part in ast.iter_fields(node):
            parts = part if isinstance(part, list) else [part]
            if parts and isinstance(parts[0], ast.stmt):
                self._block(parts, replace(place, guards=replace(place.guards, conditional=True)))
                continue
            for each in parts:
                if isinstance(each, ast.expr):
                    self._expression(each, place)
                elif isinstance(each, ast.AST):
                    self._parts(each, place)

    def _if(self, node: ast.If, place: Place) -> Guards | None:
        self._expression(node.test, place)
        yes, no = place.under(node.test, True), place.under(node.test, False)
        self._block(node.body, yes)
        self._block(node.orelse, no)
        going_on = [
            branch
            for branch, body in ((yes, node.body), (no, node.orelse))
            if not (body and isinstance(body[-1], EXITS))
        ]
        taken = [each for each in going_on if each.guards.closed_by == place.guards.closed_by]
        if "TYPE_CHECKING" in ast.unparse(node.test):
            place.names.update(yes.names | no.names)  # Annotations need these names.
        else:
            _merge(place.names, [branch.names for branch in taken or going_on])
        return going_on[0].guards if len(going_on) == 1 else None

    def _try(self, node: ast.Try, place: Place) -> Guards | None:
        around = place.guards
        handled = {handler: _handled_by(handler, place) for handler in node.handlers}
        for handler, errors in handled.items():
            if isinstance(handler.body[-1], ast.Raise):
                around = replace(around, raised_anew=around.raised_anew + errors)
            else:
                around = replace(around, caught=around.caught + errors)
        start = len(self._errors)
        self._block(node.body, replace(place, guards=around))
        tried = self._errors[start:]
        self._errors[start:] = [None] * len(tried)
        after, failed = None, False
        for handler, errors in handled.items():
            if handler.type:
                rarely = replace(place.guards, conditional=True)
                self._expression(handler.type, replace(place, statement=handler, guards=rarely))
            names = dict(place.names) | {handler.name or "": None}
            inside = replace(
                place.guards, conditional=True, doubtful=around.doubtful or bool(tried)
            )
            if not failed and any(issubclass(each, errors) for each in tried if each):
                names, inside, failed = place.names, place.guards, True
                if isinstance(handler.body[-1], EXITS):
                    after = place.guards.closed(node, checked=True)
            elif OtherPackage in tried:
                inside = replace(inside, doubtful=around.doubtful or None in tried)
            elif tried and all(issubclass(each, ImportError | AttributeError) for each in errors):
                inside = place.guards.closed(handler, checked=True)
            self._block(handler.body, replace(place, names=names, guards=inside))
        otherwise = place.guards.closed(node, checked=True) if failed else place.guards
        self._block(node.orelse, replace(place, guards=otherwise))
        self._block(node.finalbody, place)
        return after

    def _with(self, node: ast.With | ast.AsyncWith, place: Place) -> None:
        caught = place.guards.caught
        for item in node.items:
            self._parts(item, place)
            match item.context_expr:
                case ast.Call(ast.Name(name) | ast.Attribute(attr=name), arguments):
                    if name in ("suppress", "raises"):
                        errors = [guards.run(each, place.lookup) for each in arguments]
                        caught += tuple(each for each in errors if isinstance(each, type))
        self._block(node.body, replace(place, guards=replace(place.guards, caught=caught)))

    def _assign(self, target: ast.expr, value: Value, place: Place) -> None:
        match target:
            case ast.Name(name):
                is_live = not place.within and name in place.live
                place.names[name] = Real(place.live[name]) if is_live else value
            case ast.Attribute(owner, name):
                self._patch(self._expression(owner, place), name, value, place)
            case _:
                self._expression(target, place)

    def _patch(self, owner: Value, name: str, value: Value, place: Place) -> None:
        if isinstance(owner, Unbound):
            self.observe(place, "", "patch", name, Trial(Outcome.FOLLOWS, cause=owner.cause))
        elif isinstance(owner, Real) and self.library.defines(owner.value):
            is_holder = isinstance(owner.value, type | types.ModuleType)
            if is_holder and not place.receiver:
                self.assignments.append(Assignment(place, owner.value, name, value))

    # Imports

    def _import(self, node: ast.Import | ast.ImportFrom, alias: ast.alias, place: Place) -> None:
        if isinstance(node, ast.Import):
            module, name = alias.name, ""
            bound = alias.asname or module.partition(".")[0]
        else:
            module, name, bound = "." * node.level + (node.module or ""), alias.name, alias.name
            bound = alias.asname or name
            with contextlib.suppress(ImportError):
                module = importlib.util.resolve_name(module, place.source.package)
        for each in (module, f"{module}.{name}"):
            if each in self.project.modules:
                self.imports.append(Reference(each, place))
        trial = self._try_import(module, name)
        value = trial.value
        if value and isinstance(node, ast.Import) and not alias.asname:
            value = Real(sys.modules[bound])
        if self.library.has_module(module):
            last = name or module.rpartition(".")[2]
            observation = self.observe(place, module, "import", last, trial)
            value = value or _unbound(observation)
        elif not place.guards.closed_by:
            package = module.partition(".")[0]
            is_certain = package in sys.stdlib_module_names or module in self.project.modules
            self._errors.append(trial.error if is_certain else OtherPackage)
        if value is None and not place.within and bound in place.live:
            value = Real(place.live[bound])
        place.names[bound] = value

    def _try_import(self, module: str, name: str) -> Trial:
        if not all(map(self.project.may_import, (module, f"{module}.{name}"))):
            return Trial(Outcome.UNSURE)
        try:
            if module in self._failed_imports:
                raise self._failed_imports[module]
            value = importlib.import_module(module)
        except BaseException as error:
            self._failed_imports[module] = error
            missing = error.name if isinstance(error, ModuleNotFoundError) else None
            if missing and f"{module}.".startswith(f"{missing}."):
                return Trial(Outcome.FAILS, None, type(error), trials.gone(missing))
            return Trial(Outcome.UNSURE, None, type(error))  # Something that it needs is missing.
        if name in ("", "*"):
            return Trial(Outcome.WORKS, Real(value))
        space: dict[str, object] = {}
        try:
            exec(f"from {module} import {name} as value", space)
        except BaseException as error:
            is_missing = type(error) is ImportError and error.name in (module, None)
            if is_missing and not self.library.may_bind(value, name):
                return Trial(Outcome.FAILS, None, ImportError, trials.gone(name))
            return Trial(Outcome.UNSURE, None, type(error))
        return Trial(Outcome.WORKS, Real(space["value"]))

    # Definitions

    def _define(self, node: Definition, place: Place, first_argument: Value) -> None:
        place = replace(place, statement=node)
        for each in [*node.decorator_list, *node.args.defaults, *node.args.kw_defaults]:
            if each:
                self._expression(each, place)
        self._annotation(node.returns, place, runs=True)
        function = Function(node, place, first_argument)
        if not place.receiver:
            self.functions[place.source.filename, first_line(node)] = function
        self._pending.append(function)
        made = Real(stand_in(node, place.source.filename))
        self._assign(ast.Name(node.name), made, place)

    def _walk_pending(self) -> None:
        """Walk the bodies of functions. They wait until the names around them are all bound."""
        while self._pending:
            function = self._pending.pop(0)
            node, outer = function.node, function.place
            nodes = list(ast.walk(node))
            stored = [n for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)]
            names = outer.names | dict.fromkeys(each.id for each in stored)
            arguments = node.args
            positional = arguments.posonlyargs + arguments.args
            for each in positional + arguments.kwonlyargs:
                names[each.arg] = self._annotation(each.annotation, outer, runs=True)
            names |= {each.arg: None for each in (arguments.vararg, arguments.kwarg) if each}
            if positional and function.first_argument:
                names[positional[0].arg] = function.first_argument
            around = outer.guards.in_function()
            if any(guards.may_skip(each, outer.lookup) for each in node.decorator_list):
                around = replace(around, doubtful=True)
            within, label = (*outer.within, node.name), f"{node.lineno}:{node.name}"
            inner = replace(outer, names=names, guards=around, within=within, function=label)
            self._block(node.body, inner)

    def _class(self, node: ast.ClassDef, place: Place) -> None:
        bases = [self._expression(base, place) for base in node.bases]
        for each in [*node.decorator_list, *(keyword.value for keyword in node.keywords)]:
            self._expression(each, place)
        cls = _real_class(node, place, bases)
        if cls and self.library.is_base_of(cls) and not place.receiver:
            self.subclasses.append(Subclass(node, place, cls))
        inner = replace(place, within=(*place.within, node.name), cls=cls)
        body = replace(inner, names=dict(place.names))
        for statement in node.body:
            if isinstance(statement, Definition):
                # A method sees the names around its class, and not those in it.
                before = dict(place.names)
                self._define(statement, inner, _first_argument(statement, cls))
                place.names.clear()
                place.names.update(before)
            else:
                self._block([statement], body)
        unbound = next((base for base in bases if isinstance(base, Unbound)), None)
        place.names[node.name] = Real(cls) if cls else unbound

    def _annotation(self, node: ast.expr | None, place: Place, runs: bool) -> Value:
        """An instance of the class that an annotation names, if it names just one."""
        if node is None:
            return None
        if not runs or place.source.postpones_annotations:
            place = replace(place, guards=place.guards.closed(node, checked=True))
        self._expression(node, place)
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            with contextlib.suppress(SyntaxError):
                node = ast.parse(node.value, mode="eval").body
        named = guards.run(node, place.lookup)
        if typing.get_origin(named) in (typing.Union, types.UnionType):
            members = [each for each in typing.get_args(named) if each is not types.NoneType]
            named = members[0] if len(members) == 1 else None
        return Instance(named) if issubclass(type(named), type) else None

    # Expressions

    def _computed(self, node: ast.expr, place: Place) -> Value:
        """The value of an assignment. A flag is really computed, since a guard may test it."""
        value = self._expression(node, place)
        is_check = guards.is_checked(node, place.lookup)
        if value is None or is_check:
            asks = is_check or guards.NAME_TEST.search(ast.unparse(node))
            if asks or isinstance(node, ast.Call):
                real = guards.run(node, place.lookup)
                if real is not guards.UNKNOWN and not isinstance(real, list | set | dict):
                    return Real(real)
            if is_check and value is None:
                return Checked()
        return value

    def _expression(self, node: ast.expr, place: Place) -> Value:
        match node:
            case ast.Name(name, ast.Load()):
                self.references.append(Reference(name, place))
                value = place.lookup(name)
                if isinstance(value, Unbound):
                    self.observe(
                        place, "", "attribute", name, Trial(Outcome.FOLLOWS, cause=value.cause)
                    )
                return value
            case ast.Name(name):
                place.names[name] = None
            case ast.Attribute(ctx=ast.Load()):
                return self._attribute(node, place)
            case ast.Call():
                return self._call(node, place)
            case ast.Subscript(ast.Attribute(ast.Name("sys"), "modules"), ast.Constant(module)):
                if self.library.has_module(module):
                    return self._try_import(module, "").value
            case ast.IfExp(test, yes, no):
                self._expression(test, place)
                values = {
                    True: self._expression(yes, place.under(test, True)),
                    False: self._expression(no, place.under(test, False)),
                }
                return values.get(guards.decide(test, place.lookup))
            case ast.BoolOp(operator, operands):
                for operand in operands:
                    self._expression(operand, place)
                    place = place.under(operand, isinstance(operator, ast.And))
            case (
                ast.Lambda() | ast.ListComp() | ast.SetComp() | ast.DictComp() | ast.GeneratorExp()
            ):
                own = [each.arg for each in ast.walk(node) if isinstance(each, ast.arg)]
                for each in ast.walk(node):
                    if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store):
                        own.append(each.id)
                around = replace(place.guards, conditional=True)
                self._parts(
                    node, replace(place, names=place.names | dict.fromkeys(own), guards=around)
                )
            case _:
                self._parts(node, place)
        return None

    def _attribute(self, node: ast.Attribute, place: Place) -> Value:
        owner, name = self._expression(node.value, place), node.attr
        self.references.append(Reference(name, place))
        if isinstance(owner, Unbound):
            return owner
        if name.startswith("__") and not name.endswith("__"):
            return None  # Python mangles it.
        trial = trials.read(owner, name, self.project, self.library)
        if trial is None:
            if isinstance(owner, Real) and issubclass(type(owner.value), type | types.ModuleType):
                with contextlib.suppress(Exception):
                    return Real(getattr(owner.value, name))
            return None
        observation = self.observe(place, _position(node), "attribute", name, trial)
        return trial.value or _unbound(observation)

    def _call(self, node: ast.Call, place: Place) -> Value:
        callee = self._expression(node.func, place)
        arguments = [self._expression(each, place) for each in node.args]
        for keyword in node.keywords:
            self._expression(keyword.value, place)
        if not isinstance(callee, Real):
            return None
        match node.args:
            case [] | [_, _] if callee.value is super:
                cls = class_in(arguments[0]) if arguments else place.cls
                return Super(cls) if cls else None
            case [_, ast.Constant(str(name)), _] if callee.value is setattr:
                self._patch(arguments[0], name, arguments[2], place)
            case [owner, ast.Constant(str(name))] if callee.value is getattr:
                read = ast.copy_location(ast.Attribute(owner, name, ast.Load()), node)
                return self._attribute(read, place)
        if trial := trials.call(callee.value, shape_of(node), self.library):
            name = getattr(node.func, "attr", getattr(node.func, "id", ""))
            self.observe(place, _position(node), "call", name, trial)
        cls = class_in(callee)
        return Instance(cls) if cls and self.library.is_base_of(cls) else None


def _position(node: ast.expr) -> str:
    return f"{node.end_lineno}.{node.end_col_offset}"


def _unbound(observation: Observation) -> Unbound | None:
    is_guarded = observation.caught or observation.closed_by or observation.doubtful
    if observation.outcome is Outcome.FAILS and not is_guarded and not observation.on_instance:
        return Unbound(observation.cause)
    return None


def _merge(names: dict[str, Value], branches: list[dict[str, Value]]) -> None:
    """After an `if`, a name is known where all the branches that have it agree."""
    changed = {
        name for branch in branches for name in branch if branch[name] is not names.get(name, ...)
    }
    for name in changed:
        first, *others = [branch[name] for branch in branches if name in branch]
        if names.get(name) is None:
            # A local that only one branch binds can only be used after that branch.
            first, *others = [each for each in (first, *others) if each] or [None]
            if isinstance(first, Instance) and len(branches) > len(others) + 1:
                first = None
        names[name] = first if all(same(first, other) for other in others) else None


def _handled_by(handler: ast.ExceptHandler, place: Place) -> tuple[type, ...]:
    if handler.type is None:
        return (BaseException,)
    named = handler.type.elts if isinstance(handler.type, ast.Tuple) else [handler.type]
    errors = [guards.run(each, place.lookup) for each in named]
    return tuple(each for each in errors if isinstance(each, type))


def _first_argument(node: Definition, cls: type | None) -> Value:
    decorators = {ast.unparse(each) for each in node.decorator_list}
    if cls is None or "staticmethod" in decorators:
        return None
    if "classmethod" in decorators or node.name in ("__new__", "__init_subclass__"):
        return Real(cls)
    return Instance(cls)


def _real_class(node: ast.ClassDef, place: Place, bases: list[Value]) -> type | None:
    """The class that the import made, or else one built now on the real bases."""
    live = place.live.get(node.name)
    is_own = issubclass(type(live), type) and live.__module__ == place.source.module
    if is_own and not place.within and not place.guards.closed_by:
        return live
    if not all(map(class_in, bases)):
        return None
    members: dict[str, object] = {"__module__": place.source.module}
    stored = {}
    for each in ast.walk(node):
        if isinstance(each, ast.Attribute) and isinstance(each.ctx, ast.Store):
            stored[each.attr] = object
    for statement in node.body:
        match statement:
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name):
                function = stand_in(statement, place.source.filename)
                kinds = {
                    "staticmethod": staticmethod,
                    "classmethod": classmethod,
                    "property": property,
                }
                for decorator in map(ast.unparse, statement.decorator_list):
                    function = kinds[decorator](function) if decorator in kinds else function
                members[name] = function
            case ast.Assign([ast.Name(name)]) | ast.AnnAssign(ast.Name(name)) | ast.ClassDef(name):
                stored[name] = object
    members["__annotations__"] = stored
    try:
        real_bases = tuple(base.value for base in bases)
        return types.new_class(node.name, real_bases, exec_body=lambda space: space.update(members))
    except Exception:
        return None
