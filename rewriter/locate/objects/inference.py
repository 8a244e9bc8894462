"""What an expression in a library may be, as far as annotations and constructors show it."""

import ast
import sys
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from rewriter.errors import DriftError
from rewriter.locate.definition import Class, Function, definitions_named
from rewriter.locate.meaning import Ancestor, Kind, Meaning, mangled, member_of
from rewriter.locate.objects.classes.classes import Classes
from rewriter.locate.objects.classes.field_lists import FieldLists
from rewriter.locate.objects.code.decoration import Access, Decorations
from rewriter.locate.objects.code.name_scopes import Scope, Scopes
from rewriter.locate.objects.code.spot import Spot
from rewriter.locate.objects.code.variables import (
    binds,
    gets_class,
    imported_by,
    is_own_receiver,
    receiver_of,
    returned,
    stores_of,
)
from rewriter.locate.objects.modules.namespaces import Namespaces
from rewriter.locate.objects.things import (
    NOTHING,
    UNSEEN,
    AClass,
    ACollection,
    AFunction,
    AModule,
    AnInstance,
    ASuper,
    Foreign,
    Options,
    Receiver,
    Thing,
    class_of,
    instance_of,
    perhaps,
    surely,
    union,
)
from rewriter.locate.syntax import FunctionNode, dotted_name, own_nodes, parse
from rewriter.model import Target

_MAX_DEPTH = 24  # Questions that wait for each other, as along a chain of variables.
_MAX_STEPS = 400  # Questions that are asked in order to answer one.
_ELEMENT_TAKERS = {"get", "pop", "setdefault"}
# In an annotation, these stand for the first item in their brackets.
_TRANSPARENT = {"typing.Optional", "typing.Final", "typing.ClassVar", "typing.Annotated"}
_CLASS_TYPES = {"builtins.type", "typing.Type"}


class Inference:
    """No method raises for a file that does not parse: such a file just shows nothing."""

    def __init__(
        self,
        scopes: Scopes,
        namespaces: Namespaces,
        classes: Classes,
        decorations: Decorations,
        field_lists: FieldLists,
        crosses_packages: bool,
    ) -> None:
        self._scopes = scopes
        self._namespaces = namespaces
        self._classes = classes
        self._decorations = decorations
        self._field_lists = field_lists
        self._crosses_packages = crosses_packages
        self._known: dict[Hashable, Options] = {}
        self._waiting: list[Hashable] = []
        self._steps = 0
        self._times_given_up = 0
        self._receivers: dict[Target, Receiver] = {}  # What `self` is, in the methods of a class.

    def of(self, spot: Spot) -> Options:
        """What an expression may be."""
        return self._limited(spot.node, lambda: self._of(spot))

    def of_within(self, method: AFunction, spot: Spot) -> Options:
        """The same for an expression in a method, which may have been read from a subclass."""
        with self._receiving(_owner(method.home), method.read_from):
            return self.of(spot)

    def attribute(self, thing: Thing, name: str) -> Options:
        """What `thing.name` may be."""
        return self._remembered((thing, name), lambda: self._attribute(thing, name))

    def result(self, called: Thing) -> Options:
        """What calling something may give."""
        return self._remembered(called, lambda: self._result(called))

    def _limited(self, question: Hashable, answer: Callable[[], Options]) -> Options:
        """Gives up on a question that leads back to itself, or that takes too long."""
        self._steps = self._steps + 1 if self._waiting else 0
        is_too_far = len(self._waiting) >= _MAX_DEPTH or self._steps > _MAX_STEPS
        if is_too_far or question in self._waiting:
            self._times_given_up += 1
            return UNSEEN
        self._waiting.append(question)
        try:
            return answer()
        except DriftError:
            return UNSEEN
        finally:
            self._waiting.pop()

    def _remembered(self, question: Hashable, answer: Callable[[], Options]) -> Options:
        if question in self._known:
            return self._known[question]
        times_given_up = self._times_given_up
        options = self._limited(question, answer)
        # An answer that was cut short for another question's sake may be better by itself.
        if self._times_given_up == times_given_up or not self._waiting:
            self._known[question] = options
        return options

    @contextmanager
    def _receiving(self, owner: Target, receiver: Receiver | None) -> Iterator[None]:
        before = self._receivers
        self._receivers = {owner: receiver} if receiver else {}
        try:
            yield
        finally:
            self._receivers = before

    def _of(self, spot: Spot) -> Options:
        match spot.node:
            case ast.Name():
                return self._variable(spot)
            case ast.Attribute(value, name):
                private = mangled(_owner(spot.within), name) if name.startswith("__") else name
                return self._attributes(spot.child(value), private)
            case ast.Call():
                return self._call(spot)
            case ast.NamedExpr(value=value):
                return self.of(spot.child(value))
            case ast.Subscript(value, ast.Slice()) | ast.Await(value):
                return perhaps(self.of(spot.child(value)))
            case ast.Subscript(value) | ast.Starred(value):
                return _elements(self.of(spot.child(value)))
            case ast.IfExp(_, body, orelse):
                return self._any_of(spot, [body, orelse])
            case ast.BoolOp(_, values):
                return self._any_of(spot, values)
            case ast.List(items) | ast.Tuple(items) | ast.Set(items) | ast.Dict(values=items):
                return perhaps([Foreign(), *map(ACollection, self._any_of(spot, items))])
            case ast.ListComp(item) | ast.GeneratorExp(item) | ast.DictComp(value=item):
                return perhaps([Foreign(), *map(ACollection, self.of(spot.child(item)))])
            case ast.Constant(str() | bytes()) | ast.JoinedStr():
                return surely(Foreign())
            case ast.Constant(None):
                return NOTHING
        return UNSEEN

    def _any_of(self, parent: Spot, nodes: Iterable[ast.expr]) -> Options:
        return union(self.of(parent.child(node)) for node in nodes)

    # Names

    def _variable(self, read: Spot) -> Options:
        assert isinstance(read.node, ast.Name)
        if narrowed := self._narrowed(read):
            return narrowed
        if stores := stores_of(read):
            return union(map(self._stored, stores))
        name = Target(read.module.name, read.node.id)
        return self._foreign_global(name) or self._defined(self._scopes.meaning_at(name))

    def _narrowed(self, read: Spot) -> Options:
        """The classes that an `if isinstance(x, ...):` around a read of `x` gives it."""
        inner = read
        for outer in read.outwards():
            match outer.node:
                case ast.If(ast.Call(ast.Name("isinstance"), [tested, classes]) as test, body):
                    if inner.node in body and ast.dump(tested) == ast.dump(read.node):
                        return self.annotated(outer.child(test).child(classes))
            inner = outer
        return UNSEEN

    def _foreign_global(self, name: Target) -> Options:
        """What a module's name is, if it is imported from a package that is not read."""
        source = self._scopes.library.source(name.module)
        origin = source.outline.origins.get(name.qualname) if source else None
        dotted = source.absolute(origin) if source and origin else None
        return surely(Foreign(dotted)) if dotted and self._is_foreign(dotted, name) else UNSEEN

    def _is_foreign(self, dotted: str, importer: Target) -> bool:
        package, _, _ = dotted.partition(".")
        if package == importer.package:
            return False
        if not self._crosses_packages or package in sys.stdlib_module_names:
            return True
        return not self._scopes.library.has(package)

    def _defined(self, meaning: Meaning, read_from: Receiver | None = None) -> Options:
        """What the statements that define a name in a module or a class make it."""
        home = meaning.home
        if home is None:
            return UNSEEN
        if meaning.kind is Kind.MODULE:
            return surely(AModule(home.module))
        kinds = {type(definition) for definition in self._scopes.definitions(home)}
        if meaning.kind is Kind.CLASS:
            options = Options((AClass(home),), is_complete=kinds == {Class})
        elif meaning.kind is Kind.FUNCTION:
            options = Options((AFunction(home, read_from),), is_complete=kinds == {Function})
        else:
            options = self._assigned_at(home)
        return perhaps(options) if meaning.has_alternatives else options

    def _assigned_at(self, home: Target) -> Options:
        """What the assignments in a module's or a class's body give a name."""
        _, _, name = home.qualname.rpartition(".")
        module = self._scopes.parsed(home.module)
        if module is None:
            return UNSEEN
        stores = [spot for spot in module.top.search(name) if binds(spot.node, name)]
        options = self._all_stored([spot for spot in stores if spot.within == _owner(home)])
        is_set_by_function = home.qualname in module.source.outline.late_names
        return perhaps(options) if is_set_by_function else options

    def _all_stored(self, stores: list[Spot]) -> Options:
        """What some stores give one name. An annotation at one of them holds for all."""
        if not stores:
            return UNSEEN
        options = union(map(self._stored, stores))
        for store in stores:
            match store.parent:
                case Spot(node=ast.AnnAssign(annotation=annotation)) as statement:
                    declared = self.annotated(statement.child(annotation))
                    return replace(options, is_complete=declared.is_complete)
        return options

    def _stored(self, store: Spot) -> Options:
        """What a parameter, an import, or the left side of an assignment or a loop is given."""
        if isinstance(store.node, ast.arg):
            return self._parameter(store)
        if isinstance(store.node, ast.alias):
            return self._imported(store)
        statement = store.parent
        is_unpacked = False
        while statement is not None and isinstance(statement.node, ast.Tuple):
            statement = statement.parent
            is_unpacked = True
        if statement is None:
            return UNSEEN
        match statement.node:
            case ast.For(iter=values) | ast.AsyncFor(iter=values) | ast.comprehension(iter=values):
                # `for i, x in enumerate(xs)` is taken like `for x in xs`.
                return _elements(self.of(statement.child(values)))
            case ast.Assign(value=value) | ast.NamedExpr(value=value) if not is_unpacked:
                return self.of(statement.child(value))
            case ast.withitem(value):  # Most `__enter__` methods return `self`.
                return perhaps(self.of(statement.child(value)))
            case ast.AnnAssign(_, annotation, assigned):
                given = self.of(statement.child(assigned)) if assigned else NOTHING
                return Options(given.known) | self.annotated(statement.child(annotation))
        return UNSEEN

    def _parameter(self, store: Spot) -> Options:
        assert isinstance(store.node, ast.arg) and store.parent is not None
        if own := receiver_of(store):
            cls = class_of(self._receivers.get(class_of(own).home, own))
            return surely(cls if isinstance(own, AClass) else instance_of(cls))
        if store.node.annotation is None:
            return UNSEEN
        annotated = self.annotated(store.child(store.node.annotation))
        parameters = store.parent.node
        assert isinstance(parameters, ast.arguments)
        is_starred = store.node in (parameters.vararg, parameters.kwarg)
        return perhaps(map(ACollection, annotated)) if is_starred else annotated

    def _imported(self, item: Spot) -> Options:
        """What an item of an import inside a function is."""
        dotted = imported_by(item)
        if not dotted:
            return UNSEEN
        if self._is_foreign(dotted, item.within):
            return surely(Foreign(dotted))
        module, _, name = dotted.rpartition(".")
        return self.attribute(AModule(module), name) if module else surely(AModule(name))

    # Annotations

    def annotated(self, annotation: Spot) -> Options:
        """What a value with this annotation may be."""
        match annotation.node:
            case ast.Constant(str(code)):
                expression = _expression_in(code)
                return self.annotated(annotation.child(expression)) if expression else UNSEEN
            case ast.Constant(None):
                return NOTHING
            case ast.BinOp(left, ast.BitOr(), right):
                return self._any_annotated(annotation, [left, right])
            case ast.Tuple(items):
                return self._any_annotated(annotation, items)
            case ast.Subscript():
                return self._generic(annotation)
        if self._identity(annotation) == "typing.Self":
            receiver = self._receivers.get(_owner(_function_around(annotation)))
            return surely(instance_of(class_of(receiver))) if receiver else UNSEEN
        named = self.of(annotation)
        classes = [thing for thing in named if isinstance(thing, AClass)]
        instances = [AnInstance(cls.home, is_exact=False) for cls in classes]
        if len(classes) == 1 and named.only and not self._classes.is_structural(classes[0]):
            return surely(instances[0])
        return perhaps(instances)

    def _any_annotated(self, parent: Spot, nodes: list[ast.expr]) -> Options:
        return union(self.annotated(parent.child(node)) for node in nodes)

    def _generic(self, annotation: Spot) -> Options:
        """What a value with an annotation such as `Optional[A]` or `list[A]` may be."""
        assert isinstance(annotation.node, ast.Subscript)
        generic = annotation.child(annotation.node.value)
        inside = annotation.node.slice
        items = inside.elts if isinstance(inside, ast.Tuple) else [inside]
        identity = self._identity(generic)
        if identity in _TRANSPARENT:
            return self._any_annotated(annotation, items[:1])
        if identity == "typing.Literal":
            return UNSEEN
        things = self._any_annotated(annotation, items)
        if identity == "typing.Union":
            return things
        if identity in _CLASS_TYPES:
            return perhaps(class_of(each) for each in things if isinstance(each, AnInstance))
        return self.annotated(generic) or perhaps(map(ACollection, things))

    def _identity(self, spot: Spot) -> str:
        dotted = dotted_name(spot.node)
        return self._scopes.standard_identity(Scope(spot.module.name), dotted) if dotted else ""

    # Attributes

    def _attributes(self, receiver: Spot, name: str) -> Options:
        holders = self.of(receiver)
        options = union(self.attribute(thing, name) for thing in holders)
        return options if holders and holders.is_complete else perhaps(options)

    def _attribute(self, thing: Thing, name: str) -> Options:
        match thing:
            case AModule(module):
                return self._foreign_global(Target(module, name)) or self._of_module(module, name)
            case Foreign(dotted) if dotted:
                return surely(Foreign(f"{dotted}.{name}"))
            case AnInstance() if name == "__class__":
                return surely(class_of(thing))
            case AClass() | AnInstance():
                return self._inherited(thing, name, self._classes.order(class_of(thing)))
            case ASuper(cls, receiver):
                receiver = receiver or AnInstance(cls, is_exact=False)
                order = self._classes.order(class_of(receiver))
                homes = [ancestor.name for ancestor in order]
                if cls in homes:
                    return self._inherited(receiver, name, order[homes.index(cls) + 1 :])
        return UNSEEN

    def _of_module(self, module: str, name: str) -> Options:
        home = self._namespaces.find(module, name).home
        if home is None:
            return UNSEEN
        if not home.qualname:
            return surely(AModule(home.module))
        options = self._defined(self._scopes.meaning_at(home))
        is_one_of = self._scopes.resolver.resolve(Target(module, name)).has_alternatives
        return perhaps(options) if is_one_of else options

    def _inherited(self, holder: Receiver, name: str, order: list[Ancestor]) -> Options:
        """What an attribute may be, by the first class in an order that has it."""
        options = NOTHING
        is_assigned = False  # Whether a method sets it on the instance.
        for ancestor in order:
            if not ancestor.has_source:
                if not is_assigned and self._classes.binds(ancestor, name) is not False:
                    options |= UNSEEN
                continue
            owner, body = ancestor.name, self._classes.body(ancestor.name)
            if name in body.assigned_on_class or name in self._classes.added_by_module(owner):
                options |= UNSEEN
            if name == "__init__" and self._field_lists.writes_constructor(owner):
                return options | surely(AFunction(member_of(owner, name), holder))
            if isinstance(holder, AnInstance) and name not in body.decorators:
                if name in body.annotated:
                    return options | self._set_in(owner, name, holder)
                if name in body.assigned:
                    options |= self._set_in(owner, name, holder)
                    is_assigned = True
            if name in body.bound:
                return options | self._of_class(owner, name, holder)
        return options if is_assigned else perhaps(options)

    def _of_class(self, owner: Target, name: str, holder: Receiver) -> Options:
        """What a name in the body of the class `owner` gives, when it is read from `holder`."""
        home = member_of(owner, name)
        body = self._classes.body(owner)
        if name not in body.decorators:  # It is no method. A subclass may have another value.
            options = self._defined(self._scopes.meaning_at(home), holder)
            # An instance in a class's body may be a descriptor, or a field for a metaclass.
            is_plain = not any(isinstance(thing, AnInstance) for thing in options)
            return options if holder.is_exact and is_plain else perhaps(options)
        method = AFunction(home, holder)
        functions = self._scopes.functions(home) if body.decorators[name] else []
        for function in functions:
            if self._decorations.access(home.module, function.decorator_list) is Access.PROPERTY:
                return self.result(method) if isinstance(holder, AnInstance) else UNSEEN
        is_only_method = {type(each) for each in self._scopes.definitions(home)} == {Function}
        return Options((method,), is_complete=is_only_method and name not in body.assigned)

    def _set_in(self, owner: Target, name: str, instance: AnInstance) -> Options:
        """What one class's `self.name = ...` and `name: Kind` give an instance."""
        spots = [spot for cls in self._scopes.spots(owner) for spot in cls.search(name)]
        with self._receiving(owner, instance):
            options = self._all_stored([spot for spot in spots if _is_store_of_attribute(spot)])
            appended = [thing for spot in spots for thing in self._appended(spot)]
        return options | perhaps(map(ACollection, appended)) if appended else options

    def _appended(self, collection: Spot) -> Options:
        """What `x` may be, if a spot is the `collection` of `collection.append(x)`."""
        method = collection.parent
        call = method.parent if method else None
        match call:
            case Spot(node=ast.Call(ast.Attribute(value, "append" | "add"), [element])):
                if value is collection.node:
                    return self.of(call.child(element))
        return NOTHING

    # Calls

    def _call(self, call: Spot) -> Options:
        assert isinstance(call.node, ast.Call)
        match call.node:
            case ast.Call(ast.Name("super")):
                return self._super(call)
            case ast.Call(ast.Name("type"), [instance]):
                return self._attributes(call.child(instance), "__class__")
            case ast.Call(ast.Name("getattr"), [receiver, ast.Constant(str(name)), *_]):
                return perhaps(self._attributes(call.child(receiver), name))
        function = call.child(call.node.func)
        if isinstance(function.node, ast.Attribute):
            collections = _collections(self.of(function.child(function.node.value)))
            if collections:
                takes_one = function.node.attr in _ELEMENT_TAKERS
                return _elements(collections) if takes_one else collections
        callees = self.of(function)
        if any(not isinstance(callee, Foreign) for callee in callees):
            options = union(map(self.result, callees))
            return options if callees.is_complete else perhaps(options)
        # Whatever else is made of a collection, as by `list` or `sorted`, has the same elements.
        return _collections(self._any_of(call, call.node.args[:1]))

    def _super(self, call: Spot) -> Options:
        assert isinstance(call.node, ast.Call)
        classes = (each.target for each in call.scopes() if type(each.node) is ast.ClassDef)
        cls = next(classes, None)
        if cls is None:
            return UNSEEN
        starts_at_own_class = all(dotted_name(each) == cls.qualname for each in call.node.args[:1])
        receiver = self._receivers.get(cls)
        # After `Class.method(instance)` too, `super()` is bound to the instance.
        if isinstance(receiver, AClass) and not gets_class(call.scope.node):
            receiver = replace(instance_of(receiver), is_exact=False)
        return Options((ASuper(cls, receiver),), is_complete=starts_at_own_class)

    def _result(self, called: Thing) -> Options:
        if isinstance(called, AClass):
            # A `__new__` of its own may choose a subclass.
            has_new = any("__new__" in body.bound for _, body in self._classes.bodies(called))
            return surely(replace(instance_of(called), is_exact=called.is_exact and not has_new))
        if not isinstance(called, AFunction):
            return UNSEEN
        with self._receiving(_owner(called.home), called.read_from):
            functions = self._scopes.spots(called.home)
            options = union(self._returned(called, function) for function in functions)
        source = self._scopes.library.source(called.home.module)
        named = definitions_named(source, called.home.qualname) if source else []
        has_overloads = not all(definition.is_targetable for definition in named)
        return options if options and not has_overloads else perhaps(options)

    def _returned(self, called: AFunction, function: Spot) -> Options:
        """What one `def` gives, by its annotation or else by its `return` statements."""
        node = function.node
        if not isinstance(node, FunctionNode):
            return UNSEEN
        options = self.annotated(function.child(node.returns)) if node.returns else UNSEEN
        if not options:
            options = union(map(self.of, returned(function)))
            may_be_overridden = called.read_from is not None and not called.read_from.is_exact
            if may_be_overridden or not self._is_called_as_written(function):
                options = perhaps(options)
        is_generator = any(isinstance(each, ast.Yield | ast.YieldFrom) for each in own_nodes(node))
        is_deferred = is_generator or isinstance(node, ast.AsyncFunctionDef)
        return perhaps(options) if is_deferred else options

    def _is_called_as_written(self, function: Spot) -> bool:
        assert isinstance(function.node, FunctionNode)
        return self._decorations.of(function.module.name, function.node.decorator_list).is_clear


def _owner(member: Target) -> Target:
    """The class that a name lies in, or else its module."""
    return Target(member.module, member.container)


def _function_around(annotation: Spot) -> Target:
    """The function that an annotation belongs to, which does not lie in that function's scope."""
    functions = (each.target for each in annotation.outwards() if each.target)
    return next(functions, annotation.within)


def _is_store_of_attribute(spot: Spot) -> bool:
    """Whether a node in a class is the `x` of `self.x = ...`, or of `x: Kind` in its body."""
    match spot.node:
        case ast.Attribute(receiver, _, ast.Store()):
            return is_own_receiver(spot.child(receiver))
        case ast.Name(_, ast.Store()):
            return isinstance(spot.scope.node, ast.ClassDef)
    return False


def _collections(things: Options) -> Options:
    return perhaps(thing for thing in things if isinstance(thing, ACollection))


def _elements(things: Options) -> Options:
    """Only a guess: a loop over a table gives its keys, and a tuple's items differ."""
    return perhaps(thing.element for thing in things if isinstance(thing, ACollection))


def _expression_in(annotation: str) -> ast.expr | None:
    """The expression in an annotation that is written as a string."""
    try:
        statements = parse(annotation.strip()).body
    except (SyntaxError, ValueError):
        return None
    return statements[0].value if statements and isinstance(statements[0], ast.Expr) else None
