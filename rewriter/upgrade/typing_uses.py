"""Names that are gone, in code that never runs: under `if TYPE_CHECKING:`, and in annotations.

The audit raises no alarm for them, but they follow a moved name like any other.
"""

import ast
import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass

from rewriter.audit.checks.context import Context, Judgement
from rewriter.audit.checks.differences import Differences, NameGone
from rewriter.audit.reading.conditions import ALWAYS
from rewriter.audit.reading.paths import Path
from rewriter.audit.reading.places import Place, Reach
from rewriter.audit.report.rows import Row, rows_of
from rewriter.audit.sites.site import Attribute, Import, Use
from rewriter.locate import Source
from rewriter.locate.syntax import is_type_checking
from rewriter.upgrade.spelled_paths import path_of
from rewriter.upgrade.user_file import UserFile, UserFiles

DOTTED_NAME = re.compile(r"(?<![\w.])[^\W\d]\w*(?:\.\w+)+")
_MAY_HAVE_TYPES = re.compile(rb"""TYPE_CHECKING|(?::|->) *["']?[\w.\[\]|, "']*\w\.\w""")
_GUARDS = ast.If | ast.Try | ast.TryStar


@dataclass(frozen=True)
class TypeNameGone(NameGone):
    pass


def is_for_typing(row: Row) -> bool:
    return isinstance(row.judgement.finding, TypeNameGone)


def typing_rows(context: Context, audited: list[Row], files: UserFiles) -> list[Row]:
    """Those that are not among the `audited` rows, as an annotation that is evaluated is."""
    known = {(row.place, row.library_path) for row in audited}
    scanner = context.first.shared(_Scanner)
    differences = context.shared(Differences)
    judgements = []
    for member in context.project.members:
        for use in scanner.uses_in(member.source, files) if member.is_audited else []:
            starts = ((use.place, use.path[:length]) for length in range(1, len(use.path) + 1))
            gone = differences.gone(use.path) if known.isdisjoint(starts) else None
            if gone is not None:
                judgements.append(Judgement(use, TypeNameGone(gone)))
    return rows_of(judgements, context)


class _Scanner:
    """It goes through each text once, however many rounds there are."""

    def __init__(self, context: Context) -> None:
        self._is_compared = functools.cache(lambda name: bool(context.releases.baseline(name)))
        self._uses: dict[Source, list[Use]] = {}

    def uses_in(self, source: Source, files: UserFiles) -> list[Use]:
        if source not in self._uses:
            try:
                uses = list(_uses(files[source.path])) if self._may_have_some(source) else []
            except (SyntaxError, ValueError, LookupError, RecursionError):  # The audit says so.
                uses = []
            self._uses[source] = [use for use in uses if self._is_compared(use.path[0])]
        return self._uses[source]

    def _may_have_some(self, source: Source) -> bool:
        imported = re.findall(rb"\b(?:from|import) +(\w+)", source.data)
        is_user = any(self._is_compared(name.decode()) for name in set(imported))
        return is_user and _MAY_HAVE_TYPES.search(source.data) is not None


def _uses(file: UserFile) -> Iterator[Use]:
    statements = [file.top]
    for spot in statements:  # The list grows as it is read.
        node = spot.node
        # Which release a branch is for, only the audit could tell.
        if isinstance(node, _GUARDS) and not is_type_checking(node):
            continue
        statements += map(spot.child, getattr(node, "body", []))
        if not isinstance(node, ast.stmt) or file.is_ignored(node.lineno):
            continue
        is_unrun = spot.parent is not None and is_type_checking(spot.parent.node)
        if is_unrun:
            yield from _imports(Place(file.path, node.lineno), node)
        for annotation in _types_in(node, is_unrun):
            for found in DOTTED_NAME.finditer(file.code(annotation)):
                if path := path_of(file, spot, found[0]):
                    place = Place(file.path, file.line_of(file.start(annotation) + found.start()))
                    yield Attribute(place=place, guard=ALWAYS, path=path, reach=_no_reach(place))


def _imports(place: Place, statement: ast.stmt) -> Iterator[Import]:
    def site(path: Path, takes_name: bool) -> Import:
        reach = _no_reach(place)
        return Import(place=place, guard=ALWAYS, path=path, reach=reach, takes_name=takes_name)

    match statement:
        case ast.Import(aliases):
            yield from (site(tuple(each.name.split(".")), False) for each in aliases)
        case ast.ImportFrom(str(module), aliases, 0):
            for alias in aliases:
                names = [] if alias.name == "*" else [alias.name]
                yield site((*module.split("."), *names), bool(names))


def _types_in(statement: ast.stmt, is_unrun: bool) -> list[ast.expr]:
    types: list[ast.expr | None] = []
    match statement:
        case ast.FunctionDef() | ast.AsyncFunctionDef():
            parameters = (each for each in ast.walk(statement.args) if isinstance(each, ast.arg))
            types = [*(each.annotation for each in parameters), statement.returns]
        case ast.AnnAssign():
            types = [statement.annotation, statement.value if is_unrun else None]
        case ast.Assign() if is_unrun:
            types = [statement.value]
        case ast.ClassDef() if is_unrun:
            types = [*statement.bases]
    return [each for each in types if each is not None]


def _no_reach(place: Place) -> Reach:
    return Reach(place, place.line, is_whole_module=False)
