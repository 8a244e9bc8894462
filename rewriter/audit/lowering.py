"""From a file's syntax to the little that the audit follows, as tuples that the cache can keep.

A tuple starts with its kind. `walking` has a method for each kind of statement, and `expressions`
for each kind of expression.
"""

import ast
import io
import marshal
import re
import tokenize
from collections import Counter
from typing import Any, NamedTuple

from rewriter.locate.parameters import rows_of
from rewriter.locate.syntax import last_name, parse

Node = tuple[Any, ...]
OTHER: Node = ("other", ())

_WRITERS = {"setattr", "__setattr__", "exec", "patch", "object", "register"}
_NAMESPACES = {"modules", "__dict__", "__globals__", "vars", "getattr"}
_GROWERS = {"update", "append", "add", "extend", "setdefault", "insert"}
_LOOKING = {"import_module", "__import__", "find_spec", "getsource", "signature", "exec", "eval"}
_LOOKING |= {"hasattr", "dedent", "version", "Version", "parse"}
_SHORT = 3  # Statements. Such a function is followed whatever it does.
_IGNORE = re.compile(r"#.*\brewriter:\s*ignore\b", re.IGNORECASE)
_Def = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda


class Code(NamedTuple):
    """A function, or a module's own statements. What it says includes its nested functions."""

    name: str
    lines: tuple[int, int]
    rows: list[tuple[str, int, list[object]]]  # Its parameters.
    hints: dict[str, Node]  # Their annotations.
    body: bytes  # Most are never run, and so stay packed.
    writes: bool  # Whether it has a statement that may be a patch.
    helps: bool  # Whether it may patch what it is given.
    gives: bool  # Whether it may return code, a library's object, or an answer about one.
    nests: bool  # Whether it has a function, a class or an import in it.
    calls: frozenset[str]
    names: frozenset[str]


class Lowered(NamedTuple):
    code: tuple[Any, ...]
    functions: list[tuple[str, bool, frozenset[str]]]  # Name, `helps` and `calls` of each.
    loads: dict[str, int]  # How often it reads an attribute of each name, and each plain "=name".
    ignored: frozenset[int]  # The lines with the comment that silences a site.


def lower(text: str) -> tuple[Any, ...]:
    """The fields of a `Lowered`."""
    lowering = _Lowering()
    code = lowering.code("<module>", (1, 1), None, parse(text).body)
    tokens = tokenize.generate_tokens(io.StringIO(text).readline) if _IGNORE.search(text) else ()
    ignored = frozenset(
        t.start[0] for t in tokens if t.type == tokenize.COMMENT and _IGNORE.search(t.string)
    )
    return code, lowering.functions, dict(lowering.loads), ignored


class _Seen:
    """In the function that is being lowered."""

    def __init__(self) -> None:
        self.writes = self.returns = self.defines = False
        self.sets: set[str] = set()  # The names of objects on which it may put code.
        self.calls: set[str] = set()
        self.names: set[str] = set()
        self.attributes: list[str] = []


class _Lowering:
    def __init__(self) -> None:
        self.functions: list[tuple[str, bool, frozenset[str]]] = []
        self.loads: Counter[str] = Counter()
        self.imported: set[str] = set()
        self.seen = _Seen()

    def code(self, name: str, lines: tuple[int, int], node: _Def | None, body: Any) -> Node:
        outer, self.seen = self.seen, (seen := _Seen())
        given = node.args.posonlyargs + node.args.args + node.args.kwonlyargs if node else []
        hints = {each.arg: self.hint(each.annotation) for each in given if each.annotation}
        packed = marshal.dumps(self.block(body))
        calls, rows = frozenset(seen.calls), rows_of(node.args) if node else []
        takes = {each.arg for each in given} - {"self", "cls"}
        helps = bool(takes) and seen.writes and bool(seen.sets - {"self", ""} or _WRITERS & calls)
        looks = seen.defines or not _LOOKING.isdisjoint(calls) or "modules" in seen.attributes
        gives = seen.returns and (looks or sum(type(n) is not ast.Expr for n in body) <= _SHORT)
        self.functions.append((name, helps, calls))
        self.loads.update(seen.attributes)
        self.seen, outer.defines, outer.writes = outer, True, outer.writes or seen.writes
        outer.calls |= calls
        outer.names |= seen.names
        return (
            name,
            lines,
            rows,
            hints,
            packed,
            seen.writes,
            helps,
            gives,
            seen.defines,
            calls,
            frozenset(seen.names),
        )

    def hint(self, node: ast.expr) -> Node:
        if isinstance(node, ast.Constant) and str(node.value).replace(".", "_").isidentifier():
            node = ast.Name(str(node.value)) if "." not in str(node.value) else node
        if isinstance(node, ast.BinOp):  # As in `Model | None`.
            return self.hint(node.left)
        if isinstance(node, ast.Subscript) and last_name(node.value) == "Optional":
            return self.hint(node.slice)
        return self.expression(node) if isinstance(node, ast.Name | ast.Attribute) else OTHER

    def block(self, body: list[ast.stmt]) -> list[Node]:
        return [(*each, n.lineno, n.end_lineno) for n in body for each in self.statement(n)]

    def statement(self, node: ast.stmt) -> list[Node]:
        lowered = self.expression
        if isinstance(node, ast.Import | ast.ImportFrom):
            self.imported.update(each.asname or each.name.partition(".")[0] for each in node.names)
        self.seen.defines |= isinstance(node, ast.Import | ast.ImportFrom | ast.ClassDef)
        match node:
            case ast.Assign(targets, value):
                if isinstance(value, ast.Name | ast.Call | ast.Lambda):
                    self.seen.sets |= {
                        _root(each) for each in targets if type(each) is not ast.Name
                    }
                return [("assign", list(map(self.target, targets)), lowered(value))]
            case ast.AnnAssign(target, _, value) if value:
                return [("assign", [self.target(target)], lowered(value))]
            case ast.AugAssign(target, _, value):
                return [("assign", [self.target(target)], ("add", lowered(target), lowered(value)))]
            case ast.Expr(value) if not isinstance(value, ast.Constant):
                return [("do", lowered(value))]
            case ast.Import(names):
                return [("import", each.name, each.asname) for each in names]
            case ast.ImportFrom(module, names, level):
                if not level and node.col_offset:  # A late import may be of a name that is added.
                    self.seen.attributes += (each.name for each in names)
                return [("from", module or "", level, each.name, each.asname) for each in names]
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                start = min([node.lineno, *(each.lineno for each in node.decorator_list)])
                code = self.code(node.name, (start, node.end_lineno or start), node, node.body)
                return [("def", code, list(map(lowered, node.decorator_list)))]
            case ast.ClassDef(name, bases, _, body):
                return [("class", name, list(map(lowered, bases)), self.block(body))]
            case ast.If(test, body, orelse):
                return [("if", lowered(test), self.block(body), self.block(orelse))]
            case ast.While(_, body):
                return [("for", OTHER, OTHER, self.block(body), [])]
            case ast.For(target, items, body, orelse) | ast.AsyncFor(target, items, body, orelse):
                return [
                    ("for", self.target(target), lowered(items), *map(self.block, (body, orelse)))
                ]
            case ast.Try() | ast.TryStar():
                handlers = [(_caught(each.type), self.block(each.body)) for each in node.handlers]
                rest = map(self.block, (node.orelse, node.finalbody))
                return [("try", self.block(node.body), handlers, *rest)]
            case ast.With(items, body) | ast.AsyncWith(items, body):
                return self.with_(items, body)
            case ast.Match(subject, cases):
                return [
                    ("if", ("other", [lowered(subject)]), self.block(each.body), [])
                    for each in cases
                ]
            case ast.Return(value):
                self.seen.returns |= value is not None
                return [("return", lowered(value) if value else ("const", None))]
            case ast.Raise():
                return [("raise",)]
            case ast.Break() | ast.Continue():
                return [("leave",)]
            case ast.Global(names):
                return [("global", names)]
        return []

    def with_(self, items: list[ast.withitem], body: list[ast.stmt]) -> list[Node]:
        found: list[Node] = []
        caught: list[str] = []
        for item in items:
            entered = item.context_expr
            if isinstance(entered, ast.Call) and last_name(entered.func) in ("suppress", "raises"):
                caught += (name for each in entered.args for name in _caught(each))
            found.append(("do", self.expression(entered)))
            if item.optional_vars:
                found.append(("assign", [self.target(item.optional_vars)], OTHER))
        return [*found, ("try", self.block(body), [(caught, [])] * bool(caught), [], [])]

    def target(self, node: ast.expr) -> Node:
        if isinstance(node, ast.Tuple | ast.List):
            return "seq", list(map(self.target, node.elts))
        if not isinstance(node, ast.Attribute | ast.Subscript):
            return ("name", node.id) if isinstance(node, ast.Name) else OTHER
        holder = last_name(node.value) or last_name(getattr(node.value, "func", node)) or ""
        if isinstance(node, ast.Attribute):
            self.seen.writes |= holder not in ("self", "ctx")
            return "attr", self.expression(node.value), node.attr
        is_table = holder.isupper() or holder in _NAMESPACES or holder in self.imported
        is_table = (
            is_table or _root(node) in self.imported or holder.endswith(("mapping", "registry"))
        )
        self.seen.writes |= is_table and holder != "environ"
        return "item", self.expression(node.value), self.expression(node.slice)

    def expression(self, node: Any) -> Node:
        lowered, kind = self.expression, type(node)
        if kind is ast.Name:
            self.seen.names.add(node.id)
            self.seen.attributes.append(f"={node.id}")
            return "name", node.id
        if kind is ast.Attribute:
            self.seen.attributes.append(node.attr)
            return "attr", lowered(node.value), node.attr
        if kind is ast.Constant:
            return "const", node.value
        if kind is ast.Call:
            return self.call(node)
        match node:
            case ast.Subscript(value, key):
                return "item", lowered(value), lowered(key)
            case ast.Tuple(items) | ast.List(items) | ast.Set(items):
                return "seq", list(map(lowered, items))
            case ast.Dict(keys, values):
                pairs = zip(keys, values, strict=True)
                return "dict", [(lowered(k) if k else OTHER, lowered(v)) for k, v in pairs]
            case ast.JoinedStr(parts):
                return "text", [
                    lowered(getattr(p, "value", p) if type(p) is ast.FormattedValue else p)
                    for p in parts
                ]
            case ast.BinOp(left, ast.Add(), right):
                return "add", lowered(left), lowered(right)
            case ast.UnaryOp(ast.Not(), operand):
                return "not", lowered(operand)
            case ast.BoolOp(operator, values):
                return "join", isinstance(operator, ast.And), list(map(lowered, values))
            case ast.Compare(left, operators, others):
                sides = list(map(lowered, [left, *others]))
                tests = zip(operators, sides, sides[1:], strict=False)
                return "join", True, [("compare", type(op).__name__, a, b) for op, a, b in tests]
            case ast.IfExp(test, body, orelse):
                return "choice", lowered(test), lowered(body), lowered(orelse)
            case ast.NamedExpr(target, value):
                return "bind", target.id, lowered(value)
            case ast.Starred(value):
                return "star", lowered(value)
            case ast.Lambda():
                result = [ast.copy_location(ast.Return(node.body), node)]
                return "lambda", self.code("<lambda>", (node.lineno, 0), node, result)
            case (
                ast.ListComp(item, [loop])
                | ast.GeneratorExp(item, [loop])
                | ast.SetComp(item, [loop])
            ):
                tests = ("join", True, list(map(lowered, loop.ifs)))  # type: ignore[assignment]
                return "each", self.target(loop.target), lowered(loop.iter), tests, lowered(item)
        children = [each for each in ast.iter_child_nodes(node) if each._fields]
        return "other", [lowered(each) for each in children]

    def call(self, node: ast.Call) -> Node:
        name = last_name(node.func) or ""
        self.seen.calls.add(name)
        table = last_name(getattr(node.func, "value", node)) or ""
        self.seen.writes |= name in _WRITERS or (name in _GROWERS and table.isupper())
        if name in ("getattr", "hasattr") and node.args[1:] and type(node.args[1]) is ast.Constant:
            self.loads[str(node.args[1].value)] += 1
        if name == "get" and node.args and type(node.args[0]) is ast.Constant:
            self.loads[str(node.args[0].value)] += 1
        keywords = [(each.arg, self.expression(each.value)) for each in node.keywords]
        return "call", self.expression(node.func), list(map(self.expression, node.args)), keywords


def _root(node: Any) -> str:
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return getattr(node, "id", "")


def _caught(node: ast.expr | None) -> list[str]:
    kinds = node.elts if isinstance(node, ast.Tuple) else [node]
    return [last_name(each) or "" if each else "Exception" for each in kinds]
