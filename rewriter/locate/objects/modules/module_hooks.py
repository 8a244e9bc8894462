"""Whether a module's `__getattr__` gives only names that are written out, and which those are.

The hook is followed along the path that any other name would take. It is *closed* if that path
can return nothing:

    def make_hook(module):
        def hook(name):
            if f"{module}:{name}" in MOVED:    # False for any other name,
                return load(name)
            raise AttributeError(name)         # which therefore ends here.
        return hook

    __getattr__ = make_hook(__name__)
"""

import ast
from collections import deque
from dataclasses import dataclass, field

from rewriter.locate.objects.code.mentions import always_raises, is_filled_later
from rewriter.locate.objects.code.name_scopes import Scope, Scopes
from rewriter.locate.parameters import parameters_of
from rewriter.locate.source import Source
from rewriter.locate.statements import assigned_values, binders
from rewriter.locate.syntax import (
    FunctionNode,
    ImportNode,
    dotted_name,
    last_name,
    own_nodes,
    shared_tree,
    string_of,
)

_MOST_STEPS = 8  # Of variables, or of functions, that lead one to the next.
_ASKED = ast.Constant(...)  # Stands for the name that the hook is asked for.
_UNKNOWN = ast.Constant(...)


@dataclass(frozen=True)
class _Frame:
    """Where code stands: in a module, or in one call of a function."""

    source: Source
    function: FunctionNode | None = None
    arguments: "dict[str, _Code]" = field(default_factory=dict)
    outer: "_Frame | None" = None


@dataclass(frozen=True)
class _Code:
    """An expression or a `def`, with the frame whose names it reads."""

    node: ast.AST
    frame: _Frame


def listed_names(scopes: Scopes, source: Source, hook: ast.stmt) -> set[str] | None:
    """All that a statement which binds `__getattr__` may answer for. None if it is not closed.

    A name may have its module before it, as in "lib.a:name" or "lib.a.name".
    """
    tracer = _Tracer(scopes, source)
    return tracer.listed if tracer.is_closed(hook) else None


def written_names(node: ast.AST) -> list[str]:
    """The string that a literal is, or its items or keys. Empty unless all are strings."""
    match node:
        case ast.Dict(keys):
            texts = [string_of(key) for key in keys]
        case ast.List(items) | ast.Tuple(items) | ast.Set(items):
            texts = [string_of(item) for item in items]
        case ast.Constant(str(text)):
            texts = [text]
        case _:
            return []
    return list(filter(None, texts)) if all(texts) else []


class _Tracer:
    def __init__(self, scopes: Scopes, source: Source) -> None:
        self.listed: set[str] = set()
        self._scopes = scopes
        self._module = _Frame(source)

    def is_closed(self, hook: ast.stmt) -> bool:
        asked = _Code(_ASKED, self._module)
        if isinstance(hook, FunctionNode):
            frame = _called(_Code(hook, self._module), [asked], {})
            return frame is not None and self._gives_nothing(hook.body, frame, depth=0)
        values = assigned_values([hook]) or [ast.Name("__getattr__")]  # Else it is imported.
        return self._refuses(_Code(values[0], self._module), [asked], depth=0)

    # The path of a name that is not listed

    def _refuses(self, called: _Code, arguments: list[_Code], depth: int) -> bool:
        """Whether a call raises for a name that is not listed."""
        function = self._function(called)
        frame = _called(function, arguments, {}) if function and depth < _MOST_STEPS else None
        if frame is None or frame.function is None:
            return False
        return self._gives_nothing(frame.function.body, frame, depth + 1)

    def _gives_nothing(self, block: list[ast.stmt], frame: _Frame, depth: int) -> bool:
        ahead = deque(block)
        while ahead:
            node = ahead.popleft()
            if isinstance(node, ast.If):
                if always_raises(node.body):  # Whatever it tests, this branch gives no name.
                    if self._outcome(node.test, frame, lists_if=True):
                        return True
                    ahead.extendleft(reversed(node.orelse))
                    continue
                outcome = self._outcome(node.test, frame)
                if outcome is not None:
                    ahead.extendleft(reversed(node.body if outcome else node.orelse))
                    continue
            match node:
                case ast.Raise():
                    return True
                case ast.Try([first, *_], handlers, finalbody=[]) if self._misses(first, frame):
                    blocks = ([*handler.body, *ahead] for handler in handlers)
                    return all(self._gives_nothing(each, frame, depth) for each in blocks)
                case ast.Return(ast.Call(called, arguments, keywords=[])):
                    given = [_Code(argument, frame) for argument in arguments]
                    return self._refuses(_Code(called, frame), given, depth)
            if any(isinstance(inner, ast.Return) for inner in ast.walk(node)):
                return False
        # A module's own `def` that runs off its end has most likely called something that raises.
        return depth == 0

    def _outcome(self, test: ast.expr, frame: _Frame, lists_if: bool | None = None) -> bool | None:
        """How a test comes out for a name that is not listed. None if source does not show it.

        With `lists_if`, the names in its table count as listed only if it comes out so.
        """
        is_negated = False
        while isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
            test, is_negated = test.operand, not is_negated
        match test:
            case ast.Compare(entry, [ast.Is() | ast.IsNot() as sign], [ast.Constant(None)]):
                names = self._names_for_get(_Code(entry, frame))
                outcome = isinstance(sign, ast.Is)
            case ast.Compare(key, [ast.In() | ast.Eq() | ast.NotIn() | ast.NotEq() as sign], [of]):
                names = self._names_for(_Code(key, frame), _Code(of, frame))
                outcome = isinstance(sign, ast.NotIn | ast.NotEq)
            case _:
                names = self._names_for_get(_Code(test, frame))
                outcome = False
        if names is None:
            return None
        outcome = outcome != is_negated
        if lists_if in (None, outcome):
            self.listed.update(names)
        return outcome

    def _misses(self, statement: ast.stmt, frame: _Frame) -> bool:
        """Whether a statement reads `TABLE[name]`, which raises for a name that is not listed."""
        match statement:
            case ast.Assign(value=ast.Subscript(table, key)) | ast.Return(
                ast.Subscript(table, key)
            ):
                names = self._names_for(_Code(key, frame), _Code(table, frame))
                self.listed.update(names or ())
                return names is not None
        return False

    def _names_for_get(self, entry: _Code) -> list[str] | None:
        """The names for which `TABLE.get(name)` has an entry. None for any other code."""
        entry = self._value(entry)
        match entry.node:
            case ast.Call(ast.Attribute(table, "get"), [key] | [key, ast.Constant(None)], []):
                return self._names_for(_Code(key, entry.frame), _Code(table, entry.frame))
        return None

    def _names_for(self, key: _Code, table: _Code) -> list[str] | None:
        """The names in a table in which the asked name is looked up. None if they are not known."""
        table = self._value(table)
        match table.node:
            case ast.Call(ast.Attribute(whole, "keys"), []):
                table = self._value(_Code(whole, table.frame))
        if not self._is_asked(key):
            return None
        if self._is_own_namespace(table):
            return []  # Python asks the hook only for what is not in there.
        # An empty table is filled from elsewhere.
        return written_names(table.node) or self._comprehended(table) or None

    def _comprehended(self, table: _Code) -> list[str]:
        """The keys of a table such as `{f"lib.a:{x}": 1 for x in ("b", "c")}`. Else empty."""
        match table.node:
            case ast.DictComp(key, _, [loop]) | ast.SetComp(key, [loop]):
                items = self._value(_Code(loop.iter, table.frame)).node
            case _:
                return []
        if isinstance(items, ast.Constant):  # A loop over a string gives its letters.
            return []
        match key:
            case ast.Name(variable):
                prefix = ""
            case ast.JoinedStr(
                [ast.Constant(str(prefix)), ast.FormattedValue(ast.Name(variable), -1, None)]
            ):
                pass
            case _:
                return []
        if variable != dotted_name(loop.target):
            return []
        return [prefix + name for name in written_names(items)]

    def _is_asked(self, key: _Code) -> bool:
        """Whether it is the asked name, alone or after that of the module."""
        key = self._value(key)
        match key.node:
            case ast.JoinedStr(
                [
                    ast.FormattedValue(module, conversion=-1, format_spec=None),
                    ast.Constant(":" | "."),
                    ast.FormattedValue(name, conversion=-1, format_spec=None),
                ]
            ):
                is_asked = self._value(_Code(name, key.frame)).node is _ASKED
                return is_asked and self._is_own_name(_Code(module, key.frame))
        return key.node is _ASKED

    def _is_own_name(self, code: _Code) -> bool:
        code = self._value(code)
        is_here = code.frame.source is self._module.source
        return is_here and isinstance(code.node, ast.Name) and code.node.id == "__name__"

    def _is_own_namespace(self, code: _Code) -> bool:
        match code.node:
            case ast.Call(ast.Name("globals"), []):
                return code.frame.source is self._module.source
            case ast.Attribute(ast.Subscript(table, module), "__dict__"):
                is_module = last_name(table) == "modules"
                return is_module and self._is_own_name(_Code(module, code.frame))
        return False

    # What names stand for

    def _function(self, code: _Code) -> _Code | None:
        """The `def` that some code stands for, or that the factory which it calls makes."""
        code = self._value(code)
        if isinstance(code.node, ast.Call):
            positional = [_Code(each, code.frame) for each in code.node.args]
            named = {each.arg: _Code(each.value, code.frame) for each in code.node.keywords}
            factory = self._value(_Code(code.node.func, code.frame))
            frame = _called(factory, positional, named) if _is_plain_def(factory.node) else None
            made = _made_by(frame.function) if frame and frame.function else None
            if frame is None or made is None:
                return None
            code = _Code(made, frame)
        return code if _is_plain_def(code.node) else None

    def _value(self, code: _Code) -> _Code:
        """What an expression stands for, through the variables that are set only once."""
        for _ in range(_MOST_STEPS):
            if isinstance(code.node, ast.NamedExpr):
                code = _Code(code.node.value, code.frame)
            dotted = dotted_name(code.node) if isinstance(code.node, ast.expr) else None
            if dotted is None or dotted == "__name__":
                return code
            code = self._variable(dotted, code.frame)
        return _Code(_UNKNOWN, code.frame)

    def _variable(self, dotted: str, innermost: _Frame) -> _Code:
        name = dotted.partition(".")[0]
        frame: _Frame | None = innermost
        while frame is not None and frame.function is not None:
            local = _local(name, frame.function, frame)
            if local is not None:
                return local if name == dotted else _Code(_UNKNOWN, frame)
            frame = frame.outer
        return self._global(dotted, innermost) or _Code(_UNKNOWN, innermost)

    def _global(self, dotted: str, frame: _Frame) -> _Code | None:
        """The one definition of a name. It must be in the same package, as all that is cached."""
        source, module = frame.source, frame.source.module
        scope = Scope.of(module, frame.function) if frame.function else Scope(module)
        name = dotted
        if dotted in source.outline.names and is_filled_later(source, dotted):
            return None
        is_imported = dotted in source.outline.origins or dotted in dict(scope.imports)
        if is_imported or dotted not in source.outline.names:
            home = self._scopes.meaning(scope, dotted).home
            if home is None or home.package != module.partition(".")[0] or home.container:
                return None
            other = self._scopes.library.source(home.module)
            if other is None or is_filled_later(other, home.qualname):
                return None
            source, name = other, home.qualname
        match binders(shared_tree(source.text).body, name):
            case [ast.FunctionDef() as node] | [ast.Assign(value=node) | ast.AnnAssign(value=node)]:
                return _Code(node or _UNKNOWN, _Frame(source))
        return None


def _local(name: str, function: FunctionNode, frame: _Frame) -> _Code | None:
    """What a parameter or a variable of a function is. None if it has none of that name."""
    is_parameter = any(parameter.name == name for parameter in parameters_of(function.args))
    nodes = own_nodes(function)
    stores = [node for node in nodes if _binds(node, name)]
    if not stores:
        return frame.arguments.get(name, _Code(_UNKNOWN, frame)) if is_parameter else None
    for node in nodes if len(stores) == 1 and not is_parameter else ():
        match node:
            case (
                ast.Assign([target], value)
                | ast.AnnAssign(target, value=ast.expr() as value)
                | ast.NamedExpr(target, value)
            ) if target is stores[0]:
                may_grow = isinstance(
                    value, ast.Dict | ast.List | ast.Set | ast.DictComp | ast.SetComp
                )
                return _Code(_UNKNOWN if may_grow else value, frame)
    return _Code(_UNKNOWN, frame)


def _binds(node: ast.AST, name: str) -> bool:
    if isinstance(node, ast.Name):
        return node.id == name and not isinstance(node.ctx, ast.Load)
    return isinstance(node, FunctionNode | ast.ClassDef) and node.name == name


def _called(
    function: _Code, positional: list[_Code], named: dict[str | None, _Code]
) -> _Frame | None:
    """The frame of a call. None if it has `*` or `**`, which hide what each parameter gets."""
    node = function.node
    is_unpacked = None in named or any(isinstance(each.node, ast.Starred) for each in positional)
    if is_unpacked or not isinstance(node, FunctionNode):
        return None
    names = [each.arg for each in (*node.args.posonlyargs, *node.args.args)]
    arguments = dict(zip(names, positional, strict=False))
    arguments.update((name, code) for name, code in named.items() if name)
    return _Frame(function.frame.source, node, arguments, function.frame)


def _is_plain_def(node: ast.AST) -> bool:
    return isinstance(node, ast.FunctionDef) and not node.decorator_list


def _made_by(factory: FunctionNode) -> ast.FunctionDef | None:
    """The function that a factory returns. None if it does more, such as to fill a table."""
    body = factory.body[1:] if ast.get_docstring(factory) else factory.body
    match [node for node in body if not isinstance(node, ImportNode)]:
        case [ast.FunctionDef() as made, ast.Return(ast.Name(returned))] if returned == made.name:
            return made
    return None
