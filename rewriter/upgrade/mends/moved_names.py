"""Mend: a name or a module was moved or renamed. Imports, reads and patches follow it."""

import ast
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from rewriter.audit.checks.lookup import What
from rewriter.audit.checks.own_supply import is_supplied
from rewriter.audit.checks.unreached import Unreached
from rewriter.audit.checks.verdicts import Verdict
from rewriter.audit.reading.paths import Path, dotted
from rewriter.audit.reading.places import Place
from rewriter.audit.report.rows import Row
from rewriter.audit.sites.site import Attribute, Form, Import, Override, Patch
from rewriter.changes.change import shown
from rewriter.locate.objects.code.spot import Spot
from rewriter.locate.objects.code.variables import statement_of
from rewriter.locate.syntax import FunctionNode, dotted_name, imported_name
from rewriter.model import Target
from rewriter.upgrade.from_import import redirected
from rewriter.upgrade.mend_table import Turn, mend
from rewriter.upgrade.outcomes import CannotMendError, Mended
from rewriter.upgrade.own_callers import sure_reads
from rewriter.upgrade.respelling import Respelling
from rewriter.upgrade.site_index import SiteIndex
from rewriter.upgrade.spelled_paths import path_of
from rewriter.upgrade.typing_uses import DOTTED_NAME, is_for_typing
from rewriter.upgrade.upstream_moves import Move, UpstreamMoves, move_to
from rewriter.upgrade.user_file import TextEdit, UserFile, UserFiles


@mend(Turn.NAMES)
def follow_name(row: Row, files: UserFiles) -> Mended | None:
    site, follower = row.judgement.site, _Follower(row, files)
    if not row.context.has_baseline(row.library_path):
        return None
    is_unreached = isinstance(row.judgement.finding, Unreached)
    if row.verdict is not Verdict.TARGET_MISSING and not is_unreached:
        return None
    match site:
        case Import():
            return follower.of_import(site)
        case Attribute():
            return follower.of_read(site)
        case Patch():
            return follower.of_patch(site)
        case Override():
            return follower.of_override(site)
    return None


class _Follower:
    def __init__(self, row: Row, files: UserFiles) -> None:
        self._row = row
        self._files = files
        self._context = row.context
        self._file = files[row.place.file]
        self._index = row.context.shared(SiteIndex)
        self._moves = row.context.first.shared(UpstreamMoves)

    def _mended(self, moves: list[Move], edits: list[TextEdit]) -> Mended:
        if not edits:
            raise CannotMendError(
                f"it is now {shown(moves[0].place)}, but the project does not spell it out here:"
                " change what this is computed from"
            )
        notes = [note for move in moves for note in self._unchecked_calls(move)]
        for package in dict.fromkeys(move.place.package for move in moves):
            if (
                not self._context.releases.baseline(package)
                and package not in sys.stdlib_module_names
            ):
                notes.append(f"the project now depends on {package} itself")
        return Mended(
            f"followed it to {' and '.join(dict.fromkeys(shown(move.place) for move in moves))}",
            tuple(edits),
            works_on_baseline=self._works_on_baseline(moves),
            notes=tuple(notes),
            moves=tuple((move.new, self._context.then.spelled(move.old)) for move in moves),
        )

    def _works_on_baseline(self, moves: list[Move]) -> bool | None:
        paths = (move.new for move in moves if move.new[0] not in sys.stdlib_module_names)
        found = [self._context.first.then.find(path) for path in paths]
        if all(each.is_there for each in found):
            return True
        is_gone = any(each.what is What.GONE for each in found)
        return False if is_gone and not is_for_typing(self._row) else None

    def _unchecked_calls(self, move: Move) -> Iterator[str]:
        """A shim may have had keywords of its own. The next audit judges them, where it can."""
        call, now, then = (
            self._index.keyword_calls.get((self._file.path, move.old)),
            self._context.now,
            self._context.then,
        )
        before, after = (then.thing(move.old), now.thing(move.new)) if call else (None, None)
        was_shown = before is not None and then.surface.callees.of(before)
        if call and was_shown and not (after and now.surface.callees.of(after)):
            place = f"{call.place.file}:{call.place.line}"
            yield f"source does not show whether it takes the keywords at {place} there"

    def _gone_start(self, path: Path) -> tuple[Path, Path]:
        """The start of a path that is gone: as the project and as the baseline spell it."""
        earlier = self._context.then.spelled(path)
        start = self._moves.gone_start(earlier)
        return path[: len(path) - (len(earlier) - len(start))] if start else (), start

    def _move(self, path: Path, *, is_patched: bool = False) -> Move | None:
        """A read goes where the project's patches of that name go, so that it still sees them."""
        old, on_baseline = self._gone_start(path)
        if not old:
            return None
        if is_patched and old == path:
            return move_to(old, self._moves.for_patching(on_baseline).place)
        if old in self._index.patches_of:
            with suppress(CannotMendError):
                return move_to(old, self._moves.for_patching(on_baseline).place)
        return move_to(old, self._moves.for_reading(on_baseline).place)

    # Imports

    def of_import(self, site: Import) -> Mended | None:
        spelled = dotted(site.path)
        for spot in self._file.statements_at(site.place.line):
            match spot.node:
                case ast.ImportFrom(str(module), aliases, 0) as statement:
                    wanted = [f"{module}.{each.name}".removesuffix(".*") for each in aliases]
                    if spelled in wanted:
                        return self._from_import(site, spot, statement)
                case ast.Import(aliases):
                    for alias in aliases:
                        if alias.name == spelled:
                            return self._plain_import(site, spot, alias)
        move = self._move(site.path)  # As by `import_module`.
        return self._mended([move], self._edits_for(move, [site.place])) if move else None

    def _from_import(self, site: Import, spot: Spot, statement: ast.ImportFrom) -> Mended:
        """All of a statement's names are mended at once, and each site asks for the same edits."""
        if not site.takes_name:
            move = move_to(site.path, self._moves.for_reading(site.path).place)
            return self._mended([move], redirected(self._file, statement, {"*": move.place}))
        moves: dict[str, Move] = {}
        for alias in statement.names:
            path = (*site.path[:-1], alias.name)
            if path == site.path:
                moves[alias.name] = self._move_of_item(path, spot, alias)
            elif self._moves.gone_start(path) and not is_supplied(
                replace(site, path=path), self._context
            ):
                with suppress(CannotMendError):
                    moves[alias.name] = self._move_of_item(path, spot, alias)
        origins = {name: _origin(move.place) for name, move in moves.items()}
        return self._mended([moves[str(site.path[-1])]], redirected(self._file, statement, origins))

    def _move_of_item(self, path: Path, statement: Spot, alias: ast.alias) -> Move:
        if self._context.first.then.shelf.has(dotted(path) or ""):
            moves = self._moves_of_module(path, statement, alias)
            move = moves[0]
            if len(moves) > 1:
                raise CannotMendError(_split(moves))
        else:
            move = self._moves.for_reading(path)
        if len(move.new) == 1:
            raise CannotMendError(f"it is the module {move.place.module}: import that by hand")
        return move

    def _plain_import(self, site: Import, statement: Spot, alias: ast.alias) -> Mended:
        moves = self._moves_of_module(site.path, statement, alias)
        modules = [move.place.module for move in moves]
        if alias.asname is None:
            if any(move.new[0] != site.path[0] for move in moves):
                raise CannotMendError(_split(moves))
            text = ", ".join(modules)
        elif len(moves) == 1:
            text = f"{modules[0]} as {alias.asname}"
        else:
            raise CannotMendError(_split(moves))
        return self._mended(moves, [self._file.replace(alias, text)])

    def _moves_of_module(self, path: Path, statement: Spot, alias: ast.alias) -> list[Move]:
        """Where a module went as a whole, or else where the names went that the file reads."""
        try:
            return [self._moves.for_reading(path)]
        except CannotMendError:
            names = set(_names_read(self._file, statement, alias, path))
            modules = {self._moves.home_module((*path, name)) for name in names}
            if not modules or "" in modules:
                raise
            return [move_to(path, Target(module, "")) for module in sorted(modules)]

    # Reads and patches

    def of_read(self, site: Attribute) -> Mended | None:
        # For a module that is gone, what the project reads in it says where to go.
        reads = (each.path for each in self._index.at[site.place] if isinstance(each, Attribute))
        paths = {site.path, *(path for path in reads if path[: len(site.path)] == site.path)}
        longest = [path for path in paths if not any(each[:-1] == path for each in paths)]
        found = (self._move(path) for path in sorted(longest, key=str))
        moves = [move for move in dict.fromkeys(found) if move]
        if not moves:
            return None
        self._refuse_own_override(site, moves[0])
        edits = [edit for move in moves for edit in self._edits_for(move, [site.place])]
        return self._mended(moves, edits)

    def _refuse_own_override(self, site: Attribute, move: Move) -> None:
        """`super().new()` in a method that is still named `old` would work, and never be called."""
        for statement in self._file.statements_at(site.place.line):
            method = statement.scope
            is_namesake = isinstance(method.node, FunctionNode) and method.node.name == move.old[-1]
            if is_namesake and move.place.container and type(method.scope.node) is ast.ClassDef:
                raise CannotMendError(
                    f"the method around it overrode it: rename that to `{move.new[-1]}` too,"
                    " with its callers"
                )

    def of_patch(self, site: Patch) -> Mended | None:
        if self._row.verdict is Verdict.TARGET_MISSING:
            move = self._move(site.path, is_patched=site.form is not Form.MODULE)
        else:
            move = self._past_shim(site.path)
        if move is None:
            return None
        edits = self._edits_for(move, list(site.stack)) or self._in_table(move)
        if edits and move.old == site.path:
            edits += self._put_backs(move)
        return self._mended([move], edits)

    def _past_shim(self, path: Path) -> Move | None:
        move = self._moves.past_shim(self._context.then.spelled(path), path)
        return move_to(path, move.place) if move else None

    def _edits_for(self, move: Move, places: list[Place]) -> list[TextEdit]:
        """At the first of these statements that spells the path."""
        for place in places:
            file = self._files[place.file]
            respelling = Respelling(file, move, self._context)
            expressions = file.expressions_at(place.line)
            if is_for_typing(self._row):
                code = [each for each in expressions if isinstance(each.node, ast.Attribute)]
                return respelling.by_imports(code) + respelling.in_strings(expressions)
            edits = respelling.by_imports(expressions) or respelling.by_star(expressions)
            if not edits and place == self._row.place and self._is_unrivalled(move):
                edits = respelling.by_name(expressions)
            if edits:
                return edits
        return []

    def _is_unrivalled(self, move: Move) -> bool:
        """False if the statement also runs, as in a loop, for a holder that keeps the name."""
        for site in self._index.at[self._row.place]:
            for length, step in enumerate(site.path, start=1):
                start = site.path[:length]
                if step == move.old[-1] and start != move.old:
                    other = self._move(start) if move.keeps_holder else None
                    if other is None or other.new != (*start[:-1], move.new[-1]):
                        return False
        return True

    def _in_table(self, move: Move) -> list[TextEdit]:
        """A string or a pair among the file's constants, which a loop or a helper then takes."""
        if self._has_guarded_patch(move, self._file):
            return []
        constants = [
            node for node in self._file.tree.body if type(node) in (ast.Assign, ast.AnnAssign)
        ]
        around = self._file.statements_at(self._row.place.line)
        loops = [each for spot in around for each in spot.outwards() if type(each.node) is ast.For]
        lines = [*(node.lineno for node in constants), *(loop.line for loop in loops)]
        respelling = Respelling(self._file, move, self._context)
        edits = []
        for line in lines:
            if not self._file.is_ignored(line):
                expressions = self._file.expressions_at(line)
                data = [e for e in expressions if not isinstance(e.node, ast.Attribute | ast.Call)]
                edits += respelling.by_imports(data)
        return edits

    def _put_backs(self, move: Move) -> list[TextEdit]:
        """The statements that save and restore the original follow too. No audit lists them.

        Those in a file go with its first patch of the name, and those elsewhere with the project's.
        """
        patches = self._index.patches_of[move.old]
        files = []
        if self._row.place == patches[self._file.path][0].place:
            files.append(self._file)
            if self._file.path == next(iter(patches)) and dotted(move.old):
                mentioning = self._files.mentioning(str(move.old[-1]), str(move.old[0]))
                files += [file for file in mentioning if file.path not in patches]
        return [edit for file in files for edit in self._put_backs_in(file, move)]

    def _put_backs_in(self, file: UserFile, move: Move) -> Iterator[TextEdit]:
        if self._has_guarded_patch(move, file):
            return
        respelling = Respelling(file, move, self._context)
        for spot in file.top.search(str(move.old[-1])):
            line = statement_of(spot).line
            write = _write_at(spot)
            # A read of a name that is gone is a site of its own.
            is_saved = self._row.verdict is not Verdict.TARGET_MISSING and _is_saved(spot)
            is_site = any(type(each) is Patch for each in self._index.at[Place(file.path, line)])
            if (write or is_saved) and not is_site and not file.is_ignored(line):
                yield from respelling.by_imports([write or spot])

    def _has_guarded_patch(self, move: Move, file: UserFile) -> bool:
        guards, finding = self._context.guards, self._row.judgement.finding
        patches = self._index.patches_of.get(move.old, {}).get(file.path, [])
        return any(guards.applied(patch, finding).verdict is Verdict.GUARDED for patch in patches)

    # Overrides

    def of_override(self, site: Override) -> Mended | None:
        """A method that the library now calls by another name."""
        move = (
            self._move(site.path) if self._gone_start(site.path)[0] else self._past_shim(site.path)
        )
        if move is None or move.old != site.path or not move.keeps_holder:
            return None
        old, new = str(move.old[-1]), str(move.new[-1])
        (method,) = self._file.statements_at(site.function.def_line)[:1]
        assert isinstance(method.node, FunctionNode)
        if any(spot.scope.node is method.scope.node for spot in method.scope.search(new)):
            raise CannotMendError(f"it is now `{new}`, which the class has too: decide which stays")
        if sum(spot.scope.node is method.scope.node for spot in method.scope.search(old)) > 1:
            raise CannotMendError(
                f"it is now `{new}`, and the class uses its name: rename it by hand"
            )
        start = self._file.text.index(
            old, self._file.text.index("def", self._file.start(method.node)) + 3
        )
        edits = [TextEdit(self._file.path, start, start + len(old), new)]
        # A shim that is still there would call the new name, and so this method again.
        inherited = [spot for spot in method.search(old) if isinstance(spot.node, ast.Attribute)]
        edits += Respelling(self._file, move, self._context).by_name(inherited)
        for file, read in sure_reads(method, new, self._files) if site.is_used else ():
            edits += Respelling(file, move, self._context).of_attribute(read)
        return self._mended([move], edits)


def _origin(place: Target) -> Target:
    """The module and the name in `from ... import`, for a name or a module."""
    module, _, name = place.module.rpartition(".")
    return place if place.qualname else Target(module, name)


def _split(moves: list[Move]) -> str:
    modules = " and ".join(move.place.module for move in moves)
    return f"what the file reads in it is now in {modules}: import that by hand"


def _names_read(file: UserFile, statement: Spot, alias: ast.alias, module: Path) -> Iterator[str]:
    """The names that code and annotations read in a module, by what an import binds."""
    root = imported_name(alias)
    spelled = [spot for spot in statement.scope.search(root) if spot.is_read]
    texts = []
    for spot in spelled:
        chain = [each.node for each in (spot, *spot.outwards()) if dotted_name(each.node)]
        texts.append((spot, dotted_name(chain[-1])))
    if not texts:  # It may be imported for annotations that are strings.
        texts = [(statement, found) for found in DOTTED_NAME.findall(file.text)]
    for spot, text in texts:
        path = path_of(file, spot, text) or ()
        if path[: len(module)] == module and len(path) > len(module):
            yield str(path[len(module)])


def _write_at(spot: Spot) -> Spot | None:
    """The attribute that is assigned to, or the call of `setattr`, in which a name is spelled."""
    if isinstance(spot.node, ast.Attribute):
        return None if spot.is_read else spot
    call = spot.parent
    is_setattr = (
        call and isinstance(call.node, ast.Call) and dotted_name(call.node.func) == "setattr"
    )
    return call if is_setattr else None


def _is_saved(spot: Spot) -> bool:
    return spot.is_read and spot.parent is not None and isinstance(spot.parent.node, ast.Assign)
