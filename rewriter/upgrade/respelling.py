"""Finds where a statement spells a path that has moved, and spells the new one there.

lib.a.f      "lib.a.f"      "lib.a:f"      setattr(lib.a, "f", ...)      wrap("lib.a", "f", ...)
"""

import ast
import itertools
from collections.abc import Iterator

from rewriter.audit.checks.context import Context
from rewriter.audit.reading.paths import Bases, Path, dotted
from rewriter.locate.objects.code.spot import Spot
from rewriter.locate.objects.code.variables import imported_by, is_own_receiver, statement_of
from rewriter.locate.syntax import (
    dotted_name,
    first_line,
    imported_name,
    is_type_checking,
    string_of,
)
from rewriter.upgrade.outcomes import CannotMendError
from rewriter.upgrade.spelled_paths import imports_of, path_of, stores_at
from rewriter.upgrade.typing_uses import DOTTED_NAME
from rewriter.upgrade.upstream_moves import Move
from rewriter.upgrade.user_file import TextEdit, UserFile


class Respelling:
    """One move in one file. Each method gives the edits for the places that it finds."""

    def __init__(self, file: UserFile, move: Move, context: Context) -> None:
        self._file = file
        self._move = move
        self._judged = context.now.shelf
        self._baseline = context.then.shelf
        self._name = str(move.old[-1])

    def by_imports(self, expressions: list[Spot]) -> list[TextEdit]:
        """The places that surely mean the path, by the file's imports or as a string."""
        edits = []
        for spot in expressions:
            if self._is_read(spot) and path_of(self._file, spot) == self._move.old:
                edits += self.of_attribute(spot)
            edits += self._whole_string(spot.node)
            for holder, name in _pairs(spot):
                text = string_of(holder.node)
                start = tuple(text.split(".")) if text else path_of(self._file, holder)
                edits += self._pair(holder, name, start) if start else []
        return edits

    def by_name(self, expressions: list[Spot]) -> list[TextEdit]:
        """The places with the path's last name on a variable, if that can only be one object."""
        reads = []
        for spot in expressions:
            if isinstance(spot.node, ast.Attribute) and self._is_read(spot):
                reads.append((spot.child(spot.node.value), spot))
            reads += [(h, name) for h, name in _pairs(spot) if string_of(name.node) == self._name]
        reads = [(holder, spot) for holder, spot in reads if not self._is_other(holder)]
        first, *between, _ = self._move.old
        if isinstance(first, Bases) and not any(isinstance(step, str) for step in between):
            reads = [each for each in reads if _is_self(each[0])] or reads
        holders = {"self" if _is_self(h) else ast.unparse(h.node) for h, _ in reads}
        if len(holders) != 1:
            return []
        edits = []
        for holder, spot in reads:
            if isinstance(spot.node, ast.Attribute):
                edits += self.of_attribute(spot)
            else:
                edits += self._pair(holder, spot, self._move.old[:-1])
        return edits

    def by_star(self, expressions: list[Spot]) -> list[TextEdit]:
        """For a plain name that `from module import *` gave: an import of it, after that one."""
        module, place = dotted(self._move.old[:-1]), self._move.place
        if not any(dotted_name(spot.node) == self._name for spot in expressions):
            return []
        for node in self._file.tree.body:
            match node:
                case ast.ImportFrom(starred, [ast.alias("*")], 0) if starred == module:
                    statement = f"from {place.module} import {place.qualname}"
                    if place.qualname != self._name:
                        statement += f" as {self._name}"
                    return [self._file.add_after(node, [statement])] if place.qualname else []
        return []

    def in_strings(self, expressions: list[Spot]) -> list[TextEdit]:
        """The dotted names in annotations that are written as strings."""
        edits = []
        for spot in expressions:
            if not isinstance(spot.node, ast.Constant) or string_of(spot.node) is None:
                continue
            for found in DOTTED_NAME.finditer(self._file.code(spot.node)):
                path = path_of(self._file, spot, found[0]) or ()
                names = found[0].split(".")
                count = len(names) - (len(path) - len(self._move.old))
                if path[: len(self._move.old)] == self._move.old and count > 1:
                    start = self._file.start(spot.node) + found.start()
                    end = start + len(".".join(names[:count]))
                    edits += self._dotted(spot, names[0], start, end)
        return edits

    def _is_read(self, spot: Spot) -> bool:
        return isinstance(spot.node, ast.Attribute) and spot.node.attr == self._name

    def _is_other(self, holder: Spot) -> bool:
        """Whether it is a string, or imports show that it is another module."""
        path = path_of(self._file, holder)
        is_module = path is not None and self._judged.has(dotted(path) or "")
        return (is_module and path != self._move.old[:-1]) or isinstance(holder.node, ast.Constant)

    def of_attribute(self, spot: Spot) -> list[TextEdit]:
        assert isinstance(spot.node, ast.Attribute)
        root = (dotted_name(spot.node) or "").partition(".")[0]
        return self._dotted(spot, root, self._file.start(spot.node), self._file.end(spot.node))

    def _dotted(self, spot: Spot, root: str, start: int, end: int) -> list[TextEdit]:
        """Respell the text between two offsets, which starts with the name `root`."""
        file, move = self._file, self._move
        # Python 3.11 gives wrong places within some f-strings.
        if not file.text.endswith(self._name, start, end):
            raise CannotMendError("its place in the f-string is not certain: respell it by hand")
        if move.keeps_holder:
            return [TextEdit(file.path, end - len(self._name), end, str(move.new[-1]))]
        module, imports = self._module_at(spot, root)
        text = f"{module}.{move.place.qualname}".removesuffix(".")
        return [TextEdit(file.path, start, end, text), *imports]

    def _whole_string(self, node: ast.AST) -> list[TextEdit]:
        text = string_of(node) or ""
        steps = tuple(text.replace(":", ".").split("."))
        if len(steps) < 2 or steps[: len(self._move.old)] != self._move.old:
            return []
        rest = steps[len(self._move.old) :]
        if ":" not in text:
            return [self._string(node, ".".join(map(str, [*self._move.new, *rest])))]
        module, *names = (self._move.place.module, self._move.place.qualname, *rest)
        return [self._string(node, f"{module}:{'.'.join(filter(None, names))}")]

    def _pair(self, holder: Spot, name: Spot, start: Path) -> list[TextEdit]:
        """For a holder that leads to `start`, and the string after it."""
        move = self._move
        steps = (*start, *(string_of(name.node) or "").split("."))
        if len(start) >= len(move.old) or steps[: len(move.old)] != move.old:
            return []
        rest = steps[len(move.old) :]
        if move.keeps_holder:
            return [self._string(name.node, dotted((*move.new[len(start) :], *rest)) or "")]
        if not move.place.qualname:
            return []
        edits = [self._string(name.node, dotted((move.place.qualname, *rest)) or "")]
        if string_of(holder.node):
            return [*edits, self._string(holder.node, move.place.module)]
        assert isinstance(holder.node, ast.expr)
        module, imports = self._module_at(holder, (dotted_name(holder.node) or "").split(".")[0])
        return [*edits, self._file.replace(holder.node, module), *imports]

    def _string(self, node: ast.AST, text: str) -> TextEdit:
        """Give a string another text. Its quotes stay, unless it is written in several parts."""
        assert isinstance(node, ast.Constant)
        code, old = self._file.code(node), str(node.value)
        opening, is_plain, closing = code.rpartition(old)
        return self._file.replace(node, f"{opening}{text}{closing}" if is_plain else f'"{text}"')

    def _module_at(self, spot: Spot, root: str) -> tuple[str, list[TextEdit]]:
        """How code at a spot can name the new module, and the import that it needs for that.

        The import goes beside the one that gave `root`, so it runs no earlier than the old one.
        """
        if not root:
            raise CannotMendError("its module is computed there: import the new one by hand")
        file, module = self._file, self._move.place.module
        package = module.partition(".")[0]
        imports = imports_of(file, spot, root)
        if any(map(self._is_of_lost_module, imports)):
            raise CannotMendError("the import of its module must be mended first")
        own = [each for each in imports_of(file, spot, package) if imported_by(each) == package]
        for item in own:
            is_there = module == package or f"{_item(item).name}.".startswith(f"{module}.")
            if is_there and (len(own) == 1 or _runs_before(item, spot)):
                return module, []
        spelling, statement = module, f"import {module}"
        anchor = next((each for each in imports if _runs_before(each, spot)), None)
        anchor = anchor or next(iter(imports), None)
        is_hidden = not own and bool(stores_at(spot, package))  # By a variable of the function's.
        is_free = not is_hidden and not self._is_taken(package, (anchor or spot).scope, anchor)
        if not is_free and not (own and root == package):
            spelling = module.replace(".", "_") + "_"
            statement += f" as {spelling}"
        if anchor is not None:
            return spelling, [file.add_after(_statement(anchor), [statement])]
        line = first_line(_statement(spot), file.source.lines)
        code = file.source.lines[line - 1]
        indent = file.indent_before(file.start(_statement(spot)))
        if indent is None or code.lstrip().startswith("elif"):
            raise CannotMendError(
                f"there is no place for `{statement}` before it: add that by hand"
            )
        return spelling, [file.insert(file.start_of_line(line), f"{indent}{statement}\n")]

    def _is_of_lost_module(self, item: Spot) -> bool:
        statement, name = _statement(item), _item(item).name
        if isinstance(statement, ast.ImportFrom):
            name = imported_by(item)
        is_on_the_way = self._move.old[: name.count(".") + 1] == tuple(name.split("."))
        return is_on_the_way and self._baseline.has(name) and not self._judged.has(name)

    def _is_taken(self, package: str, scope: Spot, anchor: Spot | None) -> bool:
        """Whether an import after `anchor` would change what a package's name means somewhere."""
        if scope.parent is not None:  # There, the import would make the name a local variable.
            return any(self._is_disturbed(spot, package, anchor) for spot in scope.search(package))
        stores = self._file.global_stores(package)
        return any(
            type(each.node) is not ast.alias or imported_by(each) != package for each in stores
        )

    def _is_disturbed(self, spot: Spot, package: str, anchor: Spot | None) -> bool:
        """For a spot that spells a package's name, in a function that gets an import of it."""
        if isinstance(spot.node, ast.Attribute | ast.Constant):
            return False
        if isinstance(spot.node, ast.alias):
            return imported_name(spot.node) == package and imported_by(spot) != package
        is_package = spot.is_read and path_of(self._file, spot) == (package,)
        return not (is_package and anchor is not None and _runs_before(anchor, spot))


def _pairs(spot: Spot) -> Iterator[tuple[Spot, Spot]]:
    """Each argument or item that is followed by a string, with that string."""
    items: list[ast.expr] = []
    if isinstance(spot.node, ast.Call):
        items = [*spot.node.args, *(keyword.value for keyword in spot.node.keywords)]
    elif isinstance(spot.node, ast.Tuple | ast.List):
        items = spot.node.elts
    for holder, name in itertools.pairwise(items):
        if string_of(name):
            yield spot.child(holder), spot.child(name)


def _is_self(spot: Spot) -> bool:
    is_super = isinstance(spot.node, ast.Call) and dotted_name(spot.node.func) == "super"
    return is_super or is_own_receiver(spot)


def _runs_before(item: Spot, spot: Spot) -> bool:
    """Whether an import stands above a spot, in a block that the spot lies in too."""
    statement = statement_of(item)
    assert statement.parent is not None
    owner = statement.parent.node
    if item.position > spot.position or is_type_checking(owner):
        return False
    around = {outer.node for outer in spot.outwards()}
    blocks = (block for _, block in ast.iter_fields(owner) if isinstance(block, list))
    return isinstance(owner, ast.Module) or any(
        statement.node in block and not around.isdisjoint(block) for block in blocks
    )


def _item(spot: Spot) -> ast.alias:
    assert isinstance(spot.node, ast.alias)
    return spot.node


def _statement(spot: Spot) -> ast.stmt:
    statement = statement_of(spot).node
    assert isinstance(statement, ast.stmt)
    return statement
