"""The names that a module makes as it runs: by `__getattr__`, `globals()` or replacing itself.

This needs the syntax tree, and so runs only when the cache misses.
"""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from rewriter.locate.meaning import Kind
from rewriter.locate.objects.code.mentions import (
    Mentions,
    asked_name,
    is_filled_later,
    mentions_of,
    statements_with,
    unbranched,
)
from rewriter.locate.objects.code.name_scopes import Scope, Scopes
from rewriter.locate.objects.modules.module_hooks import listed_names, written_names
from rewriter.locate.source import Source
from rewriter.locate.statements import assigned_values, binders
from rewriter.locate.syntax import (
    FunctionNode,
    dotted_name,
    last_name,
    own_nodes,
    shared_tree,
    string_of,
)
from rewriter.model import Target

# A quick test of the text. A call that is given `__name__` and more may add to that module.
_MAY_SUPPLY = re.compile(
    rb"__getattr__|(?:globals|locals|vars)\(\)|\bexec\(|modules\[__name__\]"
    rb"|[(,=]\s*__name__\s*,|[,=]\s*__name__\s*\)"
)
_READING_METHODS = {"get", "keys", "values", "items", "copy"}
_READING_FUNCTIONS = {"getattr", "hasattr", "dir", "list", "set", "sorted", "dict", "eval"}

GETATTR = "its __getattr__"
GLOBALS = "its writes to globals()"
REPLACEMENT = "its entry in sys.modules"


@dataclass
class ModuleSupply:
    """Its fields are plain data, but for `mentions`."""

    mentions: Mentions = field(default_factory=Mentions)
    open_ways: set[str] = field(default_factory=set)  # Those that could make any name.
    # The modules whose names it hands on, as `getattr(other, name)` does. An object that source
    # does not show to be a module is "".
    lenders: set[str] = field(default_factory=set)
    # For a name that its `__getattr__` spells: the module and the qualified name that it gives.
    shims: dict[str, tuple[str, str]] = field(default_factory=dict)


def may_supply(source: Source) -> bool:
    return _MAY_SUPPLY.search(source.data) is not None


def read_supply(scopes: Scopes, source: Source) -> ModuleSupply:
    return _Reader(scopes, source).read()


class _Reader:
    def __init__(self, scopes: Scopes, source: Source) -> None:
        self._scopes = scopes
        self._source = source
        self._body = shared_tree(source.text).body
        self._supply = ModuleSupply()
        self._listed: set[str] = set()  # What its closed hooks answer for.

    def read(self) -> ModuleSupply:
        hooks = binders(self._body, "__getattr__")
        suppliers: list[ast.AST] = []
        for hook in hooks:
            suppliers.append(hook if isinstance(hook, FunctionNode | ast.Assign) else _HOOK)
            self._note_hook(hook)
        for statement in unbranched(self._body):
            if statement not in hooks and self._note_ways(statement):
                suppliers.append(statement)
                if isinstance(statement, FunctionNode):  # Its callers give it the names.
                    suppliers += statements_with(self._body, statement.name)
        if self._supply.open_ways:  # What the module says that it has, it most likely makes.
            suppliers += statements_with(self._body, "__all__")
        self._supply.mentions = mentions_of(self._scopes, self._source.module, suppliers)
        self._supply.mentions.spelled |= self._listed
        return self._supply

    def _note_ways(self, statement: ast.stmt) -> bool:
        """Notes how a statement may add names to its module, and says whether it may."""
        is_run_on_import = not isinstance(statement, FunctionNode | ast.ClassDef)
        ways = set()
        names_module = False
        for parent in ast.walk(statement):
            for node in ast.iter_child_nodes(parent):
                if _is_namespace(node, is_run_on_import):
                    if not _only_reads(parent, node) and not self._helper_only_reads(parent, node):
                        ways.add(GLOBALS)
                elif _is_own_entry(node) and not _only_reads(parent, node):
                    ways.add(REPLACEMENT if _is_replacement(parent, node) else GLOBALS)
                elif is_run_on_import and isinstance(node, ast.Call):
                    names_module |= _is_given_own_name(node)
                    if dotted_name(node.func) == "exec":
                        ways.add(GLOBALS)
        self._supply.open_ways |= ways
        if GLOBALS in ways:
            self._supply.lenders.update(self._lenders(statement, asked=None))
        return bool(ways) or names_module

    def _helper_only_reads(self, call: ast.AST, namespace: ast.AST) -> bool:
        """For `helper(globals())`: whether that is the package's own, and only reads them."""
        if not isinstance(call, ast.Call) or not (dotted := dotted_name(call.func)):
            return False
        module = self._source.module
        home = self._scopes.meaning(Scope(module), dotted).home
        if home is None or home.package != module.partition(".")[0] or home.container:
            return False
        if any(isinstance(argument, ast.Starred) for argument in call.args):
            return False
        match self._scopes.statements(home):
            case [ast.FunctionDef(args=parameters, decorator_list=[]) as helper]:
                given = zip([*parameters.posonlyargs, *parameters.args], call.args, strict=False)
                names = [parameter.arg for parameter, value in given if value is namespace]
                return bool(names) and all(
                    _only_reads(parent, node)
                    for parent in ast.walk(helper)
                    for node in ast.iter_child_nodes(parent)
                    if isinstance(node, ast.Name) and node.id in names
                )
        return False

    def _note_hook(self, hook: ast.stmt) -> None:
        """Notes what a statement that binds `__getattr__` lets through, and where that leads."""
        listed = listed_names(self._scopes, self._source, hook)
        if listed is None:
            self._supply.open_ways.add(GETATTR)
        else:
            self._listed |= listed
        if not isinstance(hook, FunctionNode):
            return
        asked = asked_name(hook)
        if listed is None:
            self._supply.lenders.update(self._lenders(hook, asked))
            if not self._supply.lenders and not _may_refuse(hook):
                self._supply.lenders.add("")
        scope = Scope.of(self._source.module, hook)
        for name, value in self._answers(hook, asked):
            if target := self._destination(scope, name, value):
                self._supply.shims.setdefault(name, (target.module, target.qualname))

    def _written_out(self, node: ast.expr) -> ast.expr | None:
        """The literal that a node is or names, if that has strings as its items or keys."""
        if isinstance(node, ast.Name):
            values = assigned_values(binders(self._body, node.id))
            if len(values) != 1 or is_filled_later(self._source, node.id):
                return None
            node = values[0]
        return node if written_names(node) else None

    def _lenders(self, code: ast.stmt, asked: str | None) -> Iterator[str]:
        """The module in each `getattr(module, name)`, where `name` is `asked`, or any variable."""
        scope = Scope.of(self._source.module, code)
        for node in ast.walk(code):
            match node:
                case ast.Call(ast.Name("getattr"), [lender, ast.Name(name), *_]):
                    if asked in (name, None):
                        yield self._module_of(scope, lender)

    def _module_of(self, scope: Scope, node: ast.expr) -> str:
        """The module that `a.b` or `import_module("a.b")` gives. Empty for anything else."""
        match node:
            case ast.Call(called, [ast.Constant(str(module)), *_]):
                if last_name(called) == "import_module":
                    return self._source.absolute(module) or ""
        dotted = dotted_name(node)
        meaning = self._scopes.meaning(scope, dotted) if dotted else None
        if meaning and meaning.home and meaning.kind is Kind.MODULE:
            return meaning.home.module
        return ""

    def _answers(self, hook: FunctionNode, asked: str | None) -> Iterator[tuple[str, ast.expr]]:
        """Each name that a `__getattr__` spells, with the code that says what it gives for that.

        That is `New` for `if name == "Old": return New`, and for a table `{"Old": New}`.
        """
        for node in own_nodes(hook):
            match node:
                case ast.If(ast.Compare(ast.Name(left), [ast.Eq()], [ast.Constant(str(name))])):
                    last = node.body[-1]
                    if left == asked and isinstance(last, ast.Return) and last.value:
                        yield name, last.value
                case ast.Name(ctx=ast.Load()) if isinstance(
                    table := self._written_out(node), ast.Dict
                ):
                    for key, value in zip(table.keys, table.values, strict=True):
                        yield string_of(key) or "", value

    def _destination(self, scope: Scope, name: str, value: ast.expr) -> Target | None:
        """What a shim gives for a name: `New`, "New", "lib.a.New", "lib.a:New", or "lib.a"."""
        if dotted := dotted_name(value):
            return self._scopes.target(scope, dotted)
        text = (string_of(value) or "").replace(":", ".")
        if not all(part.isidentifier() for part in text.lstrip(".").split(".")):
            return None
        if text in self._source.outline.names:
            return Target(self._source.module, text)
        absolute = self._source.absolute(text) or ""
        if not self._scopes.library.has(absolute.partition(".")[0]):  # It may omit the package.
            absolute = f"{self._source.package}.{text}"
        target = self._scopes.split(absolute)
        return target if target.qualname else Target(target.module, name)


# Stands for a `__getattr__` that is imported, so that its definition is read.
_HOOK = ast.Name("__getattr__", ast.Load())


def _may_refuse(hook: FunctionNode) -> bool:
    """Whether a `__getattr__` raises, or looks the name up in a table or among modules."""
    for node in own_nodes(hook):
        is_import = isinstance(node, ast.Call) and last_name(node.func) == "import_module"
        if is_import or isinstance(node, ast.Raise | ast.Subscript):
            return True
    return False


def _is_namespace(node: ast.AST, is_run_on_import: bool) -> bool:
    """Whether a node is `globals()`. Outside functions, `locals()` and `vars()` are that too."""
    match node:
        case ast.Call(ast.Name(called), []):
            return called == "globals" or (is_run_on_import and called in ("locals", "vars"))
    return False


def _is_own_entry(node: ast.AST) -> bool:
    """Whether a node is `sys.modules[__name__]`."""
    match node:
        case ast.Subscript(table, ast.Name("__name__")):
            return last_name(table) == "modules"
    return False


def _is_replacement(parent: ast.AST, entry: ast.AST) -> bool:
    """Whether `sys.modules[__name__]` is assigned to, or its `__class__` is."""
    is_class = isinstance(parent, ast.Attribute) and parent.attr == "__class__"
    return is_class or isinstance(getattr(entry, "ctx", None), ast.Store)


def _only_reads(parent: ast.AST, node: ast.AST) -> bool:
    """Whether the code around a module's namespace, `node`, leaves that as it is."""
    match parent:
        case ast.Subscript(value=table, ctx=context):
            return table is node and not isinstance(context, ast.Store)
        case ast.Attribute(attr=method):
            return method in _READING_METHODS
        case ast.Call(func=called):
            return dotted_name(called) in _READING_FUNCTIONS
    return isinstance(parent, ast.Compare | ast.For | ast.comprehension | ast.BinOp)


def _is_given_own_name(call: ast.Call) -> bool:
    values = [*call.args, *(keyword.value for keyword in call.keywords)]
    return len(values) > 1 and "__name__" in map(dotted_name, values)
