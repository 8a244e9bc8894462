"""Where a name or a module that is gone has gone to. A mend may follow this, so it is strict."""

import ast
import copy
import difflib
import re
from collections.abc import Iterator

from rewriter.changes.change import Destination, Evidence, Neighbour, last_part
from rewriter.locate import Definition, Library, Source, definitions_in, fingerprint
from rewriter.locate.definition import Assignment
from rewriter.locate.objects.code.name_scopes import Scope
from rewriter.locate.objects.surface import Surface
from rewriter.locate.objects.things import AClass, instance_of
from rewriter.locate.parameters import parameters_of
from rewriter.locate.syntax import FunctionNode, dotted_name, shared_tree
from rewriter.locate.text_search import modules_matching
from rewriter.model import Target

_LEAST_NODES = 12  # Smaller code, such as `pass` or `return self.x`, is the same by chance.
_MOST_NEIGHBOURS = 2
_LEAST_LIKENESS = 0.6


class Destinations:
    def __init__(self, old: Surface, new: Surface) -> None:
        self._old = old
        self._new = new

    def of_name(self, name: Target, home: Target | None) -> Destination | None:
        """Where a name went, given where the baseline defines it."""
        if home is None:
            return None
        if not home.qualname:
            if self._new.library.has(home.module):
                return Destination(home, Evidence.POINTER)
            return self.of_module(home.module)
        for pointed in self._pointed_at(home):
            is_inherited = pointed.container and last_part(pointed) == last_part(name)
            if pointed != name and not is_inherited and self._has(self._new, pointed):
                return Destination(pointed, Evidence.POINTER)
        namesakes = [] if home.container else self._new_namesakes(home)
        if len(namesakes) == 1:
            is_same = self._shapes(self._old, home) == self._shapes(self._new, namesakes[0]) != []
            return Destination(namesakes[0], Evidence.SAME_CODE if is_same else Evidence.SAME_NAME)
        shapes = self._shapes(self._old, home)
        candidates = namesakes or self._new_siblings(home)
        same = [each for each in candidates if shapes and self._shapes(self._new, each) == shapes]
        return Destination(same[0], Evidence.SAME_CODE) if len(same) == 1 else None

    def of_module(self, module: str) -> Destination | None:
        """The one new module that defines all the public functions and classes of an old one."""
        source = self._old.library.source(module)
        defined = [each for each in _top_level(source) if not isinstance(each, Assignment)]
        public = [each.target for each in defined if not each.qualname.startswith("_")]
        if not public:
            return None
        names = {target.qualname for target in public}
        modules = [
            namesake.module
            for namesake in self._new_namesakes(public[0])
            if not self._old.library.has(namesake.module)
            and names <= {each.qualname for each in _top_level(self._source(namesake.module))}
        ]
        if len(modules) != 1:
            return None
        moved = self._source(modules[0])
        is_same = source and moved and _module_shape(source) == _module_shape(moved)
        return Destination(
            Target(modules[0], ""), Evidence.SAME_CODE if is_same else Evidence.SAME_NAME
        )

    def _source(self, module: str) -> Source | None:
        return self._new.library.source(module)

    def _pointed_at(self, home: Target) -> Iterator[Target]:
        """A definition in the baseline, then what it is an alias of, or only hands its calls to."""
        yield home
        aliased = self._old.scopes.meaning_at(home).home
        if aliased is not None and aliased.qualname:
            yield aliased
        for function in self._old.scopes.functions(home):
            called = _sole_callee(function)
            if called is not None and home.container and called.startswith("self."):
                yield Target(home.module, home.container + called.removeprefix("self"))
            elif called is not None and not home.container:
                meaning = self._old.scopes.meaning(Scope.of(home.module, function), called)
                if meaning.home is not None:
                    yield meaning.home

    @staticmethod
    def _has(surface: Surface, target: Target) -> bool:
        holder = surface.holder_at(Target(target.module, target.container))
        if isinstance(holder, AClass):
            holder = instance_of(holder)
        return holder is not None and surface.find(holder, last_part(target)).is_there

    def _new_namesakes(self, home: Target) -> list[Target]:
        """The module-level definitions of a name that the judged package has, and the other not."""
        name = home.qualname
        regex = rf"^(?:(?:async +)?def +|class +)?{re.escape(name)}\b"
        found = []
        for module in modules_matching(self._new.library, home.package, regex, name):
            target = Target(module, name)
            if self._new.scopes.definitions(target) and not self._old.scopes.definitions(target):
                found.append(target)
        return found

    def _new_siblings(self, home: Target) -> list[Target]:
        """The definitions in the module or the class of `home` that the baseline has not."""

        def siblings(surface: Surface) -> set[Target]:
            source = surface.library.source(home.module)
            targets = (each.target for each in definitions_in(source)) if source else ()
            return {target for target in targets if target.container == home.container}

        return sorted(siblings(self._new) - siblings(self._old), key=str)

    @staticmethod
    def _shapes(surface: Surface, home: Target) -> list[str]:
        """Digests of a name's definitions that do not depend on the name. Empty for tiny code."""
        shapes = []
        for statement in surface.scopes.statements(home):
            nameless = _without_name(statement, last_part(home))
            if _size(nameless) < _LEAST_NODES:
                return []
            shapes.append(fingerprint.digest(nameless, in_class=False))
        return shapes


def nearest(library: Library, container: Target, name: str) -> tuple[Neighbour, ...]:
    """The names in a module or a class that look most like `name`. They are no evidence."""
    neighbours = {}
    prefix = f"{container.qualname}." if container.qualname else ""
    if not prefix:
        names = (child.rpartition(".")[2] for child in library.children(container.module))
        neighbours = {child: Neighbour(child) for child in names}
    if source := library.source(container.module):
        for definition in definitions_in(source, lambda each: each.startswith(prefix)):
            own = definition.qualname.removeprefix(prefix)
            neighbours[own] = Neighbour(own, source.name, definition.line)
    others = sorted(each for each in neighbours if "." not in each and each != name)
    close = difflib.get_close_matches(name, others, _MOST_NEIGHBOURS, _LEAST_LIKENESS)
    return tuple(neighbours[each] for each in close)


def _top_level(source: Source | None) -> list[Definition]:
    return definitions_in(source, lambda qualname: "." not in qualname) if source else []


def _module_shape(source: Source) -> str:
    return fingerprint.digest(shared_tree(source.text), in_class=False)


def _without_name(statement: ast.stmt, name: str) -> ast.stmt:
    """A copy of a definition with a placeholder for its own name, wherever it is used."""
    nameless = copy.deepcopy(statement)
    for node in ast.walk(nameless):
        for field in ("name", "id", "attr"):
            if getattr(node, field, None) == name:
                setattr(node, field, "<itself>")
    return nameless


def _size(statement: ast.stmt) -> int:
    """How many statements and expressions a definition has in its body, or in its value."""
    parts = getattr(statement, "body", [statement])
    nodes = (node for part in parts for node in ast.walk(part))
    return sum(isinstance(node, ast.stmt | ast.expr) for node in nodes)


def _sole_callee(function: FunctionNode) -> str | None:
    """The function to which a deprecated one hands its very arguments, after a warning.

    The warning is a call of its own, or a decorator. Without one, the function is no shim.
    """
    *others, last = function.body
    warnings = [
        node for node in others if isinstance(node, ast.Expr) and type(node.value) is ast.Call
    ]
    is_plain = all(isinstance(node, ast.Expr | ast.Import | ast.ImportFrom) for node in others)
    if not is_plain or not (warnings or function.decorator_list):
        return None
    if not isinstance(last, ast.Return) or not isinstance(last.value, ast.Call):
        return None
    call = last.value
    called = dotted_name(call.func) or ""
    parameters = [each.name for each in parameters_of(function.args)]
    if called.startswith("self."):
        parameters = parameters[1:]
    passed = [ast.unparse(argument).lstrip("*") for argument in call.args]
    for keyword in call.keywords:
        value = ast.unparse(keyword.value)
        passed.append(value if keyword.arg in (None, value) else "")
    return called if called and passed == parameters else None
