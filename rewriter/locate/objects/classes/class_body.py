"""What one `class` statement says of the attributes of the class and of its instances."""

import ast
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from typing import Any

from rewriter import cache
from rewriter.locate.meaning import mangled
from rewriter.locate.objects.code.mentions import asked_name, strings_in
from rewriter.locate.statements import statements_of_scope
from rewriter.locate.syntax import (
    FunctionNode,
    ImportNode,
    called_name,
    dotted_name,
    imported_name,
    last_name,
    parse_statement,
    receiver_name,
    stored_names,
    string_of,
)
from rewriter.model import Target

HOOKS = ("__getattr__", "__getattribute__")
_SETTERS = ("setattr", "__setattr__")
# These set names that they are given, and so add none of their own.
_PASSIVE_METHODS = {"__setattr__", "__setstate__", "__copy__", "__deepcopy__", "__delattr__"}


@dataclass
class ClassBody:
    """Private names are mangled, as in `_Class__name`. All is plain data, for the cache."""

    bound: set[str] = field(default_factory=set)  # In the class's namespace, slots included.
    annotated: dict[str, str] = field(default_factory=dict)  # The code of each annotation.
    # For each `self.x = ...`: the methods that have one.
    assigned: dict[str, list[str]] = field(default_factory=dict)
    assigned_on_class: set[str] = field(default_factory=set)  # By `cls.x = ...`.
    assigned_on_others: set[str] = field(default_factory=set)  # As by `copy.x = ...`.
    read: set[str] = field(default_factory=set)  # As `self.x`.
    probed: set[str] = field(default_factory=set)  # By `hasattr(self, "x")` or `getattr`.
    registered: set[str] = field(default_factory=set)  # The "x" of each `self.method("x", ...)`.
    # The names that it gives to other code: strings in its tables and decorators, keywords for
    # `super()` or its own methods, and parameters of `__init__` that only a decorator may use.
    handed_on: set[str] = field(default_factory=set)
    # The methods that set computed names, as `setattr(self, key, value)` does. "" is its body.
    setters: set[str] = field(default_factory=set)
    # The `a` of each `getattr(self.a, name)` in its `__getattr__`, and "" for any other lender.
    lenders: set[str] = field(default_factory=set)
    decorators: dict[str, list[str]] = field(default_factory=dict)  # Dotted names, by method.
    makers: list[str] = field(default_factory=list)  # Its own decorators. "" if one is computed.
    metaclass: str | None = None


def class_body(texts: list[str]) -> ClassBody:
    """Reads the `class` statements of one name, given their texts. An `if` may hold several."""

    def compute() -> dict[str, Any]:
        body = ClassBody()
        for text in texts:
            statement = parse_statement(text)
            if isinstance(statement, ast.ClassDef):
                _Reader(statement, body).read()
        return asdict(body)

    return ClassBody(**cache.remember(("class body", texts), compute))


class _Reader:
    def __init__(self, statement: ast.ClassDef, body: ClassBody) -> None:
        self._class = statement
        self._body = body

    def read(self) -> None:
        self._body.makers += map(called_name, self._class.decorator_list)
        self._body.handed_on |= strings_in([*self._class.decorator_list, *self._class.keywords])
        for keyword in self._class.keywords:
            if keyword.arg == "metaclass":
                self._body.metaclass = dotted_name(keyword.value) or ""
        for node in statements_of_scope(self._class.body, with_types=True):
            self._read_statement(node)

    def _name(self, written: str) -> str:
        return mangled(Target("", self._class.name), written)

    def _read_statement(self, node: ast.stmt) -> None:
        names = []
        match node:
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                names = [node.name]
                decorators = self._body.decorators.setdefault(self._name(node.name), [])
                decorators += map(called_name, node.decorator_list)
                self._body.handed_on |= strings_in(node.decorator_list)
                _MethodReader(node, self._class.name, self._body).read()
            case ast.ClassDef(name):
                names = [name]
            case ast.AnnAssign(ast.Name(name), annotation, value):
                self._body.annotated[self._name(name)] = ast.unparse(annotation)
                names = [name] if value else []
            case ast.Assign() | ast.AugAssign():
                names = stored_names(node)
            case ast.For(target):
                names = stored_names(target)
            case _ if isinstance(node, ImportNode):
                names = list(map(imported_name, node.names))
        if isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign | ast.Expr | ast.For):
            self._read_code(node, is_slots="__slots__" in names)
        self._body.bound.update(map(self._name, names))

    def _read_code(self, node: ast.stmt, is_slots: bool) -> None:
        """Notes the strings of a statement in the class's body, and whether it computes names."""
        strings = strings_in([node])
        if is_slots:
            self._body.bound.update(map(self._name, strings))
        self._body.handed_on |= strings
        value = getattr(node, "value", None)
        is_written_out = isinstance(value, ast.Tuple | ast.List | ast.Set | ast.Dict | ast.Constant)
        calls = (dotted_name(inner.func) for inner in ast.walk(node) if isinstance(inner, ast.Call))
        if (is_slots and not is_written_out) or {"locals", "vars", "exec"} & set(calls):
            self._body.setters.add("")


class _MethodReader:
    def __init__(self, method: FunctionNode, class_name: str, body: ClassBody) -> None:
        self._method = method
        self._class_name = class_name
        self._body = body
        self._receiver = receiver_name(method)
        decorators = set(map(dotted_name, method.decorator_list))
        self._is_of_class = "classmethod" in decorators or method.name == "__init_subclass__"
        self._selves = {self._receiver}  # With the instances that `__new__` makes.
        self._replacing: set[ast.AST] = set()  # Calls of `setattr` for a name that is there.

    def read(self) -> None:
        # A walk comes to `self = super().__new__(cls)` before the statements after it.
        used = set()
        for node in ast.walk(self._method):
            match node:
                case ast.Attribute():
                    self._read_attribute(node)
                case ast.If():
                    self._replacing.update(_replacing_calls(node))
                case ast.Call() if node not in self._replacing:
                    self._read_call(node)
                case ast.Name(name):
                    used.add(name)
                case ast.Subscript(table, key, ast.Store()) if self._is_namespace(table):
                    self._set(key)
                case ast.Subscript(ast.Name(table), ast.Constant(str(name)), ast.Store()):
                    if table == self._class_namespace():
                        self._body.assigned_on_others.add(name)
                case ast.Assign([ast.Name(name)], ast.Call(ast.Attribute(attr="__new__"))):
                    self._selves.add(name)
        if self._method.name == "__init__":
            parameters = {each.arg for each in ast.walk(self._method.args) if type(each) is ast.arg}
            is_seen_by_others = self._method.decorator_list or "locals" in used
            self._body.handed_on |= parameters if is_seen_by_others else parameters - used

    def _class_namespace(self) -> str | None:
        """The parameter in which a metaclass's `__new__` gets the names of a class's body."""
        match self._method.name, [*self._method.args.posonlyargs, *self._method.args.args]:
            case "__new__", [_metaclass, _name, _bases, namespace, *_]:
                return namespace.arg
        return None

    def _is_self(self, node: ast.expr) -> bool:
        return isinstance(node, ast.Name) and node.id in self._selves

    def _is_class(self, node: ast.expr) -> bool:
        """Whether a node is `cls`, the class's name, `type(self)` or `self.__class__`."""
        match node:
            case ast.Name(name):
                is_receiver = name == self._receiver
                gets_class = self._is_of_class or self._method.name == "__new__"
                return name == self._class_name or (is_receiver and gets_class)
            case ast.Attribute(inner, "__class__") | ast.Call(ast.Name("type"), [inner]):
                return self._is_self(inner)
        return False

    def _is_namespace(self, node: ast.expr) -> bool:
        """Whether a node is `self.__dict__` or `vars(self)`."""
        match node:
            case ast.Attribute(inner, "__dict__") | ast.Call(ast.Name("vars"), [inner]):
                return self._is_self(inner)
        return False

    def _read_attribute(self, node: ast.Attribute) -> None:
        name = mangled(Target("", self._class_name), node.attr)
        if isinstance(node.ctx, ast.Load) and self._is_self(node.value):
            self._body.read.add(name)
        elif not isinstance(node.ctx, ast.Store):
            return
        elif self._is_namespace(node):
            self._set(None)
        elif self._is_class(node.value):
            self._body.assigned_on_class.add(name)
        elif self._is_self(node.value):
            self._assign(name)
        elif isinstance(node.value, ast.Name):
            self._body.assigned_on_others.add(name)

    def _read_call(self, call: ast.Call) -> None:
        match call:
            case ast.Call(called, [owner, key, _]) if last_name(called) in _SETTERS:
                if self._is_self(owner) or self._is_class(owner):
                    self._set(key, is_on_class=self._is_class(owner))
            case ast.Call(ast.Attribute(_, "__setattr__"), [key, _]):
                self._set(key)
            case ast.Call(ast.Name("getattr" | "hasattr"), [owner, key, *_]):
                self._read_lookup(owner, key)
            case ast.Call(ast.Attribute(owner, "update" | "setdefault")) if self._is_namespace(
                owner
            ):
                self._read_update(call)
            case ast.Call(ast.Attribute(owner, method), arguments, keywords):
                is_super = isinstance(owner, ast.Call) and dotted_name(owner.func) == "super"
                if self._is_self(owner) or is_super or method == "__init__":
                    self._body.handed_on.update(each.arg for each in keywords if each.arg)
                    self._body.handed_on |= strings_in(filter(string_of, arguments))
                if self._is_self(owner) and len(arguments) + len(keywords) > 1:
                    self._body.registered |= strings_in(filter(string_of, arguments[:1]))

    def _read_lookup(self, owner: ast.expr, key: ast.expr) -> None:
        """Notes a call `getattr(owner, key)` or `hasattr(owner, key)`."""
        if self._is_self(owner):
            self._body.probed |= strings_in([key])
        elif self._method.name in HOOKS and dotted_name(key) == asked_name(self._method):
            is_own = isinstance(owner, ast.Attribute) and self._is_self(owner.value)
            lender = last_name(owner) if is_own else None
            self._body.lenders.add(mangled(Target("", self._class_name), lender or ""))

    def _read_update(self, call: ast.Call) -> None:
        """Notes what `self.__dict__.update(...)` or `.setdefault(...)` sets."""
        for keyword in call.keywords:
            self._set(ast.Constant(keyword.arg))
        for argument in call.args[:1]:
            for key in argument.keys if isinstance(argument, ast.Dict) else [argument]:
                self._set(key)

    def _set(self, key: ast.expr | None, is_on_class: bool = False) -> None:
        """Notes an attribute that is set by a name in a string, which may be computed."""
        name = string_of(key)
        if name and is_on_class:
            self._body.assigned_on_class.add(name)
        elif name:
            self._assign(name)
        elif self._method.name not in (*_PASSIVE_METHODS, *HOOKS):
            self._body.setters.add(self._method.name)

    def _assign(self, name: str) -> None:
        methods = self._body.assigned.setdefault(name, [])
        if self._method.name not in methods:
            methods.append(self._method.name)


def _replacing_calls(node: ast.If) -> Iterator[ast.Call]:
    """Each `setattr(x, name, ...)` right under `if hasattr(x, name):`. It adds no attribute."""
    match node.test:
        case ast.Call(ast.Name("hasattr"), tested):
            for statement in node.body:
                match statement:
                    case ast.Expr(ast.Call(ast.Name("setattr"), [*place, _]) as call):
                        if list(map(ast.dump, place)) == list(map(ast.dump, tested)):
                            yield call
