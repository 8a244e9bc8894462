"""Where a name or a module that is gone has gone to. A mend may follow this, so it is strict."""

import ast
import copy
import difflib
import re

from rewriter.changes.change import Destination, Evidence, Neighbour, last_part
from rewriter.changes.pointers import pointed_at
from rewriter.locate import Definition, Library, Source, definitions_in, fingerprint
from rewriter.locate.definition import Assignment
from rewriter.locate.objects.surface import Surface
from rewriter.locate.objects.things import AClass, instance_of
from rewriter.locate.syntax import FunctionNode, shared_tree
from rewriter.locate.text_search import modules_matching
from rewriter.model import Target

_LEAST_NODES = 12  # A smaller value, such as `10` or `[]`, is the same by chance.
_MOST_MODULES = 12  # That are parsed for one name.
_CODE_LINE = re.compile(r"(?:return|if|for|while|with|yield) [^#]*$|[\w.]+(?: = |\()[^#]*$")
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
        if pointed := self.pointed_to(name, home, self._old):
            return Destination(pointed, Evidence.POINTER)
        namesakes = [] if home.container else self._new_namesakes(home)
        if len(namesakes) == 1:
            is_same = self._shapes(self._old, home) == self._shapes(self._new, namesakes[0]) != []
            return Destination(namesakes[0], Evidence.SAME_CODE if is_same else Evidence.SAME_NAME)
        twin = self._only_twin(home, namesakes or self._new_siblings(home))
        return Destination(twin, Evidence.SAME_CODE) if twin else None

    def pointed_to(self, name: Target, home: Target, earlier: Surface) -> Target | None:
        """What a name stands in for, given where an earlier release defines it."""
        for pointed in pointed_at(earlier, home):
            is_inherited = pointed.container and last_part(pointed) == last_part(name)
            if pointed != name and not is_inherited and self._has(self._new, pointed):
                return pointed
        return None

    def twin_anywhere(self, home: Target) -> Target | None:
        """The one new definition in the package with a module-level name's code, under any name."""
        texts = [each.text for each in self._old.scopes.definitions(home)]
        # Only a module with the definition's most telling word, and a line of its code, is parsed.
        lines = [line.strip() for text in texts for line in text.splitlines()[1:]]
        code = [line for line in lines if _CODE_LINE.match(line) and home.qualname not in line]
        if home.container or not code:
            return None
        line = max(code, key=len)
        word = max(re.findall(r"\w+", line), key=len)
        regex = r"\W+".join(re.findall(r"\w+", line, re.ASCII))
        modules = modules_matching(self._new.library, home.package, regex, word)
        if len(modules) > _MOST_MODULES:
            return None
        newcomers = (self._new_siblings(Target(module, home.qualname)) for module in modules)
        return self._only_twin(home, [each for in_module in newcomers for each in in_module])

    def is_followed(self, home: Target, namesake: Target) -> bool:
        """Whether a module that imported a name from its old home now imports it from there."""
        name = home.qualname
        regex = rf"(?:\bimport\b.*|^\s+)\b{re.escape(name)}(?: as \w+)? *(?:[,)#]|\r?$)"
        modules = modules_matching(self._old.library, home.package, regex, name)
        for module in sorted(modules, key=lambda each: each.count("."))[:_MOST_MODULES]:
            if module != namesake.module and self._new.library.has(module):
                before = self._old.namespaces.find(module, name).home
                if before == home and self._new.namespaces.find(module, name).home == namesake:
                    return True
        return False

    def _only_twin(self, home: Target, candidates: list[Target]) -> Target | None:
        """The one candidate with a definition's code, unless the code is too plain to tell."""
        statements = self._old.scopes.statements(home)
        if not statements or any(map(_is_commonplace, statements)):
            return None
        shapes = self._shapes(self._old, home)
        same = [each for each in candidates if self._shapes(self._new, each) == shapes]
        return same[0] if len(same) == 1 else None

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
        """Digests of a name's definitions that do not depend on the name."""
        statements = surface.scopes.statements(home)
        nameless = (_without_name(statement, last_part(home)) for statement in statements)
        return [fingerprint.digest(statement, in_class=False) for statement in nameless]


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


def _is_commonplace(definition: ast.stmt) -> bool:
    """Whether another definition may have the same code by chance: a stub, or a small value."""
    if not isinstance(definition, FunctionNode | ast.ClassDef):
        nodes = ast.walk(definition)
        return sum(isinstance(node, ast.stmt | ast.expr) for node in nodes) < _LEAST_NODES
    for statement in definition.body:
        match statement:
            case ast.Pass() | ast.Raise() | ast.Expr(ast.Constant()):
                continue
            case ast.Return(None | ast.Constant(None | True | False) | ast.Name("self")):
                continue
            case ast.FunctionDef() | ast.AsyncFunctionDef() if _is_commonplace(statement):
                continue
        return False
    return True
