"""What the names in a copy mean in its own file, and whether they mean that in the library's."""

import ast
import builtins
import importlib.util
from contextlib import suppress
from functools import cached_property
from itertools import count

from rewriter.compile.scaffold import global_reads
from rewriter.derive.imitation import Copy, Original, RefusalError
from rewriter.editing import new_names
from rewriter.locate import (
    Source,
    definitions_named,
    find_origin,
    fingerprint,
    nested_code,
)
from rewriter.locate.resolver import Resolver
from rewriter.locate.syntax import compile_module, single_imports
from rewriter.model import Target, import_as
from rewriter.patterns import Tree, splice
from rewriter.patterns.tree import FunctionNode

_FORK = 10, 1 / 3  # Lines, and their share of the library's module, that a copy of it all has.


class Meanings:
    """`text` is the copy as it must read in the library's module, given `imports`."""

    def __init__(self, copy: Copy, original: Original, defaults: list[ast.expr]) -> None:
        """`defaults` are those of the parameters that it adds."""
        self.copy, self.original, self.home = copy, original, original.function.source
        self.imports: dict[str, str] = {}
        self.notes: list[str] = []
        tree = Tree(copy.text)
        names = (n for each in defaults for n in ast.walk(each) if isinstance(n, ast.Name))
        self.reads = sorted(self._reads(tree) | {name.id for name in names})
        aliases = {}
        for name in self.reads:
            if statement := self._import(name):
                aliases[name] = self._alias(name, tree)
                self.imports[aliases[name]] = import_as(aliases[name], statement)
        self.text = self._with_absolute_imports(Tree(new_names.with_names(tree, aliases)))

    def from_elsewhere(self, name: str) -> str | None:
        """The import by which another module reaches what a name means in the copy."""
        is_librarys = name in self.home.outline.names and name not in self.imports
        if statement := (None if is_librarys and not self.copy.function else self._own(name)):
            return statement if self._is_imported(name) or not self._is_fork else self._shared(name)
        return self._shared(name) if is_librarys else None

    def _shared(self, name: str) -> str:
        return f"from {self.home.module} import {name}"

    def _reads(self, tree: Tree) -> set[str]:
        for node in tree.parents:
            for name in node.names if isinstance(node, ast.Global) else ():
                is_own = self.copy.function and name in self.copy.source.outline.names
                if name not in self.home.outline.names or (is_own and not self._is_fork):
                    raise RefusalError(
                        f"the copy assigns to its own module's `{name}`: keep that state in an "
                        "object, which an edit can import"
                    )
        try:
            opened = "if 1:\n" * bool(tree.indent) + tree.text
            module = compile_module(opened, self.home.outline.future_flags)
        except SyntaxError as error:
            raise RefusalError(f"the copy cannot stand by itself: {error.msg}") from None
        own = (code for code in nested_code(module) if code.co_name == tree.function.name)
        return global_reads(next(own))

    def _import(self, name: str) -> str | None:
        """The statement that the library's module would need for a name."""
        is_there = name in self.home.outline.names
        if is_there and not self.copy.function:
            return None
        if (statement := self._own(name)) is None:
            is_hidden = is_there and hasattr(builtins, name) and not self._is_fork
            is_hidden = is_hidden and name not in self._words(self.original.function.text)
            return f"from builtins import {name}" if is_hidden else None
        if is_there and self._is_same(name, statement):
            return None
        self._remark(name, statement)
        return statement

    def _own(self, name: str) -> str | None:
        """An import of what a name is in the copy's file, if that binds it."""
        if name in self.copy.awaited:
            return f"from {self._module} import {name}"
        if name in self._enclosing:
            if node := self._enclosing[name]:
                return self._absolute(single_imports(node)[name])
            raise RefusalError(
                f"the copy reads `{name}`, a variable of the function around it: make that a "
                "name of its module, or write the edit by hand and give the value with bind="
            )
        source = self.copy.source
        outline = source.outline
        if name in outline.plain_imports and not definitions_named(source, name):
            return self._absolute(outline.plain_imports[name])
        if name in outline.names and self._is_imported(name):
            return self._absolute(_statement(name, outline.origins[name]))
        is_starred = outline.binds_any and name not in {*self.home.outline.names, *vars(builtins)}
        return f"from {self._module} import {name}" if name in outline.names or is_starred else None

    def _is_imported(self, name: str) -> bool:
        """Whether nothing but imports bind it, in the copy's file."""
        source = self.copy.source
        is_only = name in source.outline.origins and not definitions_named(source, name)
        return is_only or name in self._enclosing

    def _is_same(self, name: str, statement: str) -> bool:
        mine, outline = _dotted(statement), self.home.outline
        theirs = f"{self.home.module}.{name}"
        if name in outline.origins:
            theirs = _resolved(outline.origins[name], self.home)
        if mine == theirs or self._followed(mine) == self._followed(theirs):
            return True
        is_imported = self._is_imported(name)
        own = None if is_imported else _digests(self.copy.source, name)
        if own and own == _digests(self.home, name):
            return True
        # What the library has moved since is still the library's.
        is_near = mine.partition(".")[0] == self.original.target.package
        if is_imported and is_near and not self._exists(mine):
            return True
        if self._is_fork:
            self.notes.append(f"not derived: outside the function, `{name}` has changed too")
        return self._is_fork

    def _remark(self, name: str, statement: str) -> None:
        dotted = _dotted(statement)
        module = dotted.rpartition(".")[0]
        if dotted.partition(".")[0] == self.original.target.package:
            if not self._exists(dotted):
                self.notes.append(
                    f"this release has no {dotted}, which the edits import: add it with define(), "
                    "or import it from a module of yours"
                )
        elif not self._is_imported(name):
            if not all(part.isidentifier() for part in module.split(".")):
                raise RefusalError(
                    f"the copy uses its file's `{name}`, but {module} is no name that Python can "
                    "import: rename the file"
                )
            fate = "which has to stay"
            if name in self.copy.awaited:
                fate = "where you have to set it: the patch formats that value into its text"
            self.notes.append(f"the edits import `{name}` from {module}, {fate}")

    def _exists(self, dotted: str) -> bool:
        module, _, name = dotted.rpartition(".")
        library = self.original.library
        if library.has(dotted) or not module:
            return True
        is_there = library.has(module)
        return is_there and Resolver(library).resolve(Target(module, name)).exists is not False

    def _followed(self, dotted: str) -> str:
        module, _, name = dotted.rpartition(".")
        found = find_origin(self.original.library, Target(module, name)) if module else None
        if not found:
            return dotted
        source, name = found.source, found.qualname
        if name in source.outline.origins and not definitions_named(source, name):
            return _resolved(source.outline.origins[name], source)
        return f"{source.module}.{name}"

    def _alias(self, name: str, tree: Tree) -> str:
        """Its own name, unless that means something else in the library's module."""
        taken = {*self.home.outline.names, *vars(builtins)}
        if name in taken and any(name in new_names.binds(node) for node in tree.parents):
            raise RefusalError(f"`{name}` means three things, here and upstream: rename one")
        taken |= self._words(tree.text + self.original.function.text) - {name}
        candidates = (f"{name}_{number}" if number else name for number in count())
        return next(each for each in candidates if each not in taken)

    def _with_absolute_imports(self, tree: Tree) -> str:
        """A relative import in the body would start from the library's package."""
        relative = (n for n in tree.parents if isinstance(n, ast.ImportFrom) and n.level)
        own = (n for n in relative if tree.code(n) not in self.original.function.text)
        changes = ((*tree.span(node), self._absolute(ast.unparse(node))) for node in own)
        return tree.text if self._is_fork else splice(tree.text, changes)

    def _absolute(self, statement: str) -> str:
        first, module, rest = statement.split(" ", 2) if "from ." in statement else ("", "", "")
        base = self.home if self._is_fork or not _package(self.copy.source) else self.copy.source
        return f"{first} {_resolved(module, base)} {rest}" if module else statement

    @property
    def _module(self) -> str:
        return self.copy.source.module

    @cached_property
    def _is_fork(self) -> bool:
        """Whether its file is a copy of the library's whole module, whose names are those."""
        own, theirs = self.copy.function, self.original.function
        if not own or own.qualname != theirs.qualname:
            return False
        rest = {line.strip() for line in self.home.lines} - {
            *map(str.strip, theirs.text.split("\n"))
        }
        shared = len(rest.intersection(map(str.strip, own.source.lines)))
        return own.source.module == self.home.module or shared >= max(
            _FORK[0], _FORK[1] * len(rest)
        )

    @cached_property
    def _enclosing(self) -> dict[str, ast.Import | ast.ImportFrom | None]:
        """The names that the functions around the copy bind, each with its import if it is one."""
        function = self.copy.function
        if not function or function.outermost == function.lines:
            return {}
        around = Tree(function.source.excerpt(*function.outermost))
        line = function.def_line - function.outermost[0]
        own = next(
            n for n in around.parents if isinstance(n, FunctionNode) and around.line(n) == line
        )
        found: dict[str, ast.Import | ast.ImportFrom | None] = {}
        for _, scope in around.ancestors(own):
            pending = [scope.args, *scope.body] if isinstance(scope, FunctionNode) else []
            bound: dict[str, ast.Import | ast.ImportFrom | None] = {}
            outer: set[str] = set()
            for node in pending:
                if isinstance(node, ast.Import | ast.ImportFrom):
                    bound = dict.fromkeys(single_imports(node), node) | bound
                    continue
                outer.update(node.names if isinstance(node, ast.Global) else ())
                bound |= dict.fromkeys(new_names.binds(node))
                if not isinstance(
                    node, FunctionNode | ast.ClassDef | ast.Lambda | ast.comprehension
                ):
                    pending += ast.iter_child_nodes(node)
            found = {name: node for name, node in bound.items() if name not in outer} | found
        return found

    @staticmethod
    def _words(text: str) -> set[str]:
        return set("".join(each if each.isalnum() or each == "_" else " " for each in text).split())


def _statement(name: str, origin: str) -> str:
    """An import that binds `name` to a dotted name, which may be relative."""
    bare = origin.lstrip(".")
    module, _, last = bare.rpartition(".")
    module = origin[: len(origin) - len(bare)] + module
    return import_as(name, f"from {module} import {last}" if module else f"import {last}")


def _dotted(statement: str) -> str:
    """What an import of one name binds that name to."""
    words = statement.split()
    if words[0] == "from":
        return f"{words[1]}.{words[3]}"
    return words[1] if "as" in words else words[1].partition(".")[0]


def _package(source: Source) -> str:
    return source.module if source.is_package else source.module.rpartition(".")[0]


def _resolved(dotted: str, source: Source) -> str:
    with suppress(ImportError):
        return importlib.util.resolve_name(dotted, _package(source))
    return dotted


def _digests(source: Source, name: str) -> list[str]:
    try:
        trees = [Tree(each.text) for each in definitions_named(source, name)]
    except SyntaxError:  # An assignment that shares its line.
        return []
    return [fingerprint.digest(tree.body[0], in_class=False) for tree in trees]
