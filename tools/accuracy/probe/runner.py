"""Imports the project and calls its patchers, and notes what raises.

One failed import would hide all that follows it. So a module of the project runs one top-level
statement at a time, and goes on after a failure.
"""

import __future__

import ast
import fnmatch
import importlib
import inspect
import sys
import traceback
import types
from collections.abc import Callable, Iterator
from functools import partial
from importlib.machinery import SourceFileLoader
from pathlib import Path

from accuracy.probe import sandbox
from accuracy.probe.changes import HOOK, Changes
from accuracy.probe.files import Library, Project, Source
from accuracy.probe.guards import VERSION_TEST
from accuracy.probe.observations import Raised
from accuracy.probe.trials import gone

SECONDS = 600  # For one module or one patcher. The first also imports the library.


class Runner:
    def __init__(self, project: Project, library: Library, changes: Changes) -> None:
        self.project, self.library, self.changes = project, library, changes
        self.raised: list[Raised] = []
        self.called: list[str] = []
        self._damaged: set[str] = set()
        whole = SourceFileLoader.exec_module

        def exec_module(loader: SourceFileLoader, module: types.ModuleType) -> None:
            if loader.path in project.files:
                self._run_module(project.files[loader.path], module)
            else:
                whole(loader, module)

        SourceFileLoader.exec_module = exec_module

    def import_all(self) -> None:
        for name in self.project.modules:
            if self.project.may_import(name):
                self._attempt(partial(importlib.import_module, name))

    def call_patchers(self, patterns: list[str], statements: list[str]) -> None:
        for statement in statements:
            self.called.append(statement)
            self._attempt(partial(exec, statement, {}))
        for name, function in list(self._functions()):
            is_named = any(fnmatch.fnmatchcase(name, pattern) for pattern in patterns)
            if is_named and _needs_no_argument(function):
                self.called.append(name)
                self._attempt(function)

    def _functions(self) -> Iterator[tuple[str, types.FunctionType]]:
        for name in self.project.modules:
            for key, value in getattr(sys.modules.get(name), "__dict__", {}).items():
                if type(value) is types.FunctionType and value.__module__ == name:
                    yield f"{name}:{key}", value

    def _attempt(self, action: Callable[[], object]) -> None:
        try:
            with sandbox.time_limit(SECONDS):
                action()
        except BaseException as error:
            self._note(error)

    def _run_module(self, source: Source, module: types.ModuleType) -> None:
        flags = __future__.annotations.compiler_flag if source.postpones_annotations else 0
        module.__doc__ = ast.get_docstring(source.tree, clean=False)
        tree = ast.fix_missing_locations(
            _Instrumenter().visit(ast.parse(Path(source.filename).read_bytes()))
        )

        def run(tree: ast.Module | ast.Expression, mode: str) -> object:
            code = compile(tree, source.filename, mode, flags, dont_inherit=True)
            return eval(code, vars(module))

        pending = list(_single_statements(tree.body))
        while pending:
            statement = pending.pop(0)
            try:
                if not isinstance(statement, ast.If):
                    run(ast.Module([statement], []), "exec")
                elif run(ast.Expression(statement.test), "eval"):
                    pending[:0] = _single_statements(statement.body)
                else:
                    pending[:0] = _single_statements(statement.orelse)
            except Exception as error:
                if self._importer_may_catch():
                    raise
                self._note(error)
                self._damaged.add(source.filename)

    def _importer_may_catch(self) -> bool:
        """Whether the project imports this module under a `try`, which must see the failure."""
        for frame, line in traceback.walk_stack(sys._getframe()):
            source = self.project.files.get(frame.f_code.co_filename)
            for node in ast.walk(source.tree) if source else ():
                has_handler = isinstance(node, ast.Try) and node.handlers
                if has_handler and node.lineno <= line <= node.body[-1].end_lineno:
                    return True
        return False

    def _note(self, error: BaseException) -> None:
        frames = list(traceback.walk_tb(error.__traceback__))
        own = [pair for pair in frames if pair[0].f_code.co_filename in self.project.files]
        if not own:
            print(f"Outside the project: {error!r:.200}", file=sys.__stderr__)
            return
        frame, line = own[-1]
        filename = frame.f_code.co_filename
        deeper = [each for each, _ in frames[frames.index(own[-1]) + 1 :]]
        in_library = [each for each in deeper if each.f_code.co_filename in self.library.texts]
        statement = self.project.files[filename].statements.get(line)
        missing = self._missing_name(error, statement)
        direct = bool(in_library or missing)
        if any(each.f_code.co_name == "<module>" for each in deeper):
            direct = False  # Another module failed to load.
        if filename in self._damaged or isinstance(statement, ast.Raise | ast.Assert):
            direct = False
        if isinstance(statement, ast.Expr) and VERSION_TEST.search(ast.unparse(statement)):
            direct = False  # The project refuses this release on purpose.
        spans = [self.project.span_at(each.f_code.co_filename, at) for each, at in reversed(own)]
        inside = in_library[-1].f_code.co_qualname if in_library else "the library"
        cause = gone(missing) if missing else f"{type(error).__name__} from {inside}"
        self.raised.append(Raised(spans[0], type(error).__name__, cause, direct, spans[1:]))
        print(f"{spans[0].path}:{line}: {error!r:.200}", file=sys.__stderr__)

    def _missing_name(self, error: BaseException, statement: ast.stmt | None) -> str | None:
        """What the library lacks, if that is the error. A string may be all that names it."""
        if isinstance(error, AttributeError) and self.library.defines(error.obj):
            return error.name
        if isinstance(statement, ast.Import | ast.ImportFrom):
            return None  # The survey tries those, with their guards.
        if isinstance(error, ModuleNotFoundError) and self.library.has_module(error.name):
            return error.name
        return None


def _single_statements(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    """These statements, with `from m import a, b` as two."""
    for node in body:
        if isinstance(node, ast.ImportFrom):
            for alias in node.names:
                yield ast.copy_location(ast.ImportFrom(node.module, [alias], node.level), node)
        elif not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
            yield node  # A string on its own would become the module's docstring.


def _needs_no_argument(function: types.FunctionType) -> bool:
    try:
        inspect.signature(function).bind()
    except TypeError:
        return False
    return True


class _Instrumenter(ast.NodeTransformer):
    """Has each assignment to an attribute announce itself."""

    def visit_Attribute(self, node: ast.Attribute) -> ast.Attribute:
        self.generic_visit(node)
        on_self = isinstance(node.value, ast.Name) and node.value.id == "self"
        if isinstance(node.ctx, ast.Store) and not on_self:
            call = ast.Call(ast.Name(HOOK, ast.Load()), [node.value, ast.Constant(node.attr)], [])
            node.value = ast.copy_location(call, node.value)
        return node
