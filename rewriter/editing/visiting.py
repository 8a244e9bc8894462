"""Running a libcst transformer or codemod for the sake of one function."""

import ast
import copy
import dataclasses
import traceback
from collections import ChainMap
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import libcst
from libcst import codemod, matchers, metadata
from libcst.codemod.visitors import AddImportsVisitor
from libcst.helpers import ModuleNameAndPackage

from rewriter.editing import new_names
from rewriter.editing.contents import Contents
from rewriter.editing.layout import step_of
from rewriter.editing.workpiece import Workpiece
from rewriter.errors import DriftError, RewriteError
from rewriter.model import WithNames, import_as
from rewriter.patterns import Tree

_LISTED = 5


def visit(transformer: Any, work: Workpiece) -> str | None:
    """Make a transformer's change, or say why it is not needed."""
    run = _Run(transformer, work)
    try:
        if not isinstance(transformer, codemod.Codemod) and (text := run.on_function()):
            work.advance(text)
        else:
            run.on_file()
    except codemod.SkipFile as skip:
        work.matched = True
        work.notes.append(said := f"{run.name} skips it" + f": {skip}" * bool(str(skip)))
        return said
    work.matched = True
    return None


class _Run:
    def __init__(self, transformer: Any, work: Workpiece) -> None:
        self.transformer, self.work, self.name = transformer, work, type(transformer).__name__
        self.source = source = work.function.source
        package = source.module if source.is_package else source.module.rpartition(".")[0]
        self.place = ModuleNameAndPackage(source.module, package)
        first, last = work.function.lines
        # What earlier edits import stands last, where it moves no line.
        given = "".join(f"{import_as(*each)}\n" for each in work.names.imports)
        self.text = "".join(
            (*source.lines[: first - 1], work.tree.text, *source.lines[last:], given)
        )
        self.line = first + work.tree.line(work.tree.function)

    def on_function(self) -> str | None:
        """Its text after a visit to a module that holds it alone, if just that is changed."""
        tree = self.work.tree
        # One that counts on a class around the function may well fail without it.
        with suppress(RewriteError), self._guarded():
            visitor = self._fresh()
            is_placed = isinstance(visitor, matchers.MatcherDecoratableTransformer)
            is_placed |= type(visitor).visit_ClassDef is not libcst.CSTTransformer.visit_ClassDef
            if is_placed or visitor.get_inherited_dependencies():
                module, around = self._placed(visitor)
                # One that keeps track of classes must know which it is in, and may stay out.
                classes = (node for node in around if isinstance(node, libcst.ClassDef))
                if any(visitor.visit_ClassDef(node) is False for node in classes):
                    return None
            else:
                module = self._parsed("if 1:\n" * bool(tree.indent) + tree.text)
                block = module.body[0].body if tree.indent else None
                if isinstance(block, libcst.IndentedBlock):
                    module = module.with_changes(body=block.body)
            # The comments around the function belong to its node, but not to its text.
            above, _, below = self._code(module).partition(tree.text)
            edited = module.visit(visitor)
            text = self._code(edited).removeprefix(above).removesuffix(below)
            return text if len(edited.body) == 1 and text != tree.text else None
        return None

    def on_file(self) -> None:
        """Run it on the whole module, and keep what it does to the function and its imports."""
        work, module = self.work, self._parsed(self.text)
        with self._guarded():
            visitor = self._fresh()
            if isinstance(visitor, codemod.Codemod):
                module = self._as_codemod(visitor, module)
            else:
                module = self._wrapper(module).visit(visitor)
            context = getattr(visitor, "context", None)
            if isinstance(context, codemod.CodemodContext):
                work.notes += (f"{self.name}: {warning}" for warning in context.warnings)
                if AddImportsVisitor.CONTEXT_KEY in context.scratch:  # Only a command adds them.
                    module = AddImportsVisitor(context).transform_module(module)
        old = Contents(self.text, work.name)
        try:
            new = Contents(module.code, work.name)
        except SyntaxError as error:
            raise DriftError(f"what {self.name} makes does not compile: {error.msg}") from None
        own = old.key_at(self.line)
        if own not in new.functions:
            raise DriftError(f"{self.name} removes, renames or moves {work.name} itself")
        edited = Tree(new.functions[own])
        bound = {name for node in edited.parents for name in new_names.binds(node)}
        read = {node.id for node in edited.parents if isinstance(node, ast.Name)} - bound
        gained = [pair for pair in new.imports if pair not in old.imports]
        imports = tuple(statement for name, statement in gained if name in read)
        others = [key[0] for key in old.changed_functions(new) if key != own]
        is_changed = bool(imports) or edited.text != old.functions[own]
        if outside := old.changed_statements(new):
            raise DriftError(
                f"{self.name} changes {_listed(outside)}, outside {work.name}: only a function's "
                "body can be edited. For a name of a module or a class, use assign() or define()"
            )
        if not is_changed:
            only = f": it changes {_listed(others)}, outside {work.name}" * bool(others)
            raise DriftError(f"{self.name} changes nothing in {work.name}{only}")
        if left := others + [f"`{statement}`" for name, statement in gained if name not in read]:
            work.notes.append(f"left alone: what {self.name} does to {_listed(left)}")
        aliases = work.names.give(WithNames(imports, ()), work.tree)
        work.advance(new_names.with_names(edited, aliases))

    def _as_codemod(self, visitor: codemod.Codemod, module: libcst.Module) -> libcst.Module:
        own: Any = self  # In the place of a FullRepoManager.
        visitor.context = dataclasses.replace(
            visitor.context,
            filename=self.source.path,
            full_module_name=self.place.name,
            full_package_name=self.place.package,
            metadata_manager=own,
            warnings=[],
        )
        return visitor.transform_module(module)

    def get_cache_for_path(self, path: str) -> dict[Any, object]:
        """What libcst's providers need to know of a file, beyond its text."""
        return {
            metadata.FullyQualifiedNameProvider: self.place,
            metadata.FilePathProvider: Path(path),
        }

    def _wrapper(self, module: libcst.Module) -> libcst.MetadataWrapper:
        cache = self.get_cache_for_path(self.source.path)
        return libcst.MetadataWrapper(module, unsafe_skip_copy=True, cache=cache)

    def _fresh(self) -> Any:
        # A copy, since the edit runs again whenever the changes on its function change.
        try:
            visitor = copy.deepcopy(self.transformer)
        except TypeError as error:
            raise RewriteError(f"each run needs a deep copy of {self.name}: {error}") from None
        # libcst's own answer is cached on a class, where its subclasses find it and lose theirs.
        declared = (getattr(kind, "METADATA_DEPENDENCIES", ()) for kind in type(visitor).__mro__)
        needed = frozenset(provider for providers in declared for provider in providers)
        vars(visitor)["get_inherited_dependencies"] = lambda: needed
        return visitor

    def _placed(self, visitor: Any) -> tuple[libcst.Module, list[libcst.CSTNode]]:
        """The function alone, with its file's metadata, and the nodes around it."""
        whole = self._parsed(self.text)
        functions = ast.FunctionDef, ast.AsyncFunctionDef
        before = (n for n in ast.walk(ast.parse(self.text)) if isinstance(n, functions))
        *around, function = list(_paths(whole))[sum(n.lineno < self.line for n in before)]
        alone = whole.with_changes(header=(), body=[function], footer=(), has_trailing_newline=True)
        resolved = self._wrapper(whole).resolve_many(visitor.get_inherited_dependencies())
        visitor.metadata = {
            provider: ChainMap({alone: known[whole]} if whole in known else {}, known)  # type: ignore[arg-type]
            for provider, known in resolved.items()
        }
        # `call_if_inside` asks this table, and libcst fills it only by calling the user's methods.
        for matcher in getattr(visitor, "_matchers", ()):
            matched = (node for node in around if visitor.matches(node, matcher))
            visitor._matchers[matcher] = next(matched, None)
        return alone, around

    def _parsed(self, text: str) -> libcst.Module:
        # New blocks take the default step, which must be the function's own.
        config = libcst.PartialParserConfig(default_indent=step_of(self.work.tree))
        try:
            return libcst.parse_module(text, config)
        except (libcst.ParserSyntaxError, RecursionError) as error:
            raise DriftError(f"libcst cannot parse {self.source.name}: {error}") from error

    def _code(self, module: libcst.Module) -> str:
        if not (indent := self.work.tree.indent):
            return module.code
        placed = libcst.If(libcst.Integer("1"), libcst.IndentedBlock(module.body, indent=indent))
        return module.code_for_node(placed).partition("\n")[2]

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except (codemod.SkipFile, RewriteError):
            raise
        except Exception as error:
            last = traceback.extract_tb(error.__traceback__)[-1]
            where = f"in {self.work.name}, at {last.filename}:{last.lineno}"
            said = f"{self.name} raised {type(error).__name__}: {error} ({where})"
            raise RewriteError(said) from error


def _paths(node: libcst.CSTNode) -> Iterator[list[libcst.CSTNode]]:
    """The nodes down to each `def`, in the file's order."""
    if isinstance(node, libcst.FunctionDef):
        yield [node]
    if not isinstance(node, libcst.BaseExpression | libcst.SimpleStatementLine):
        yield from ([node, *path] for child in node.children for path in _paths(child))


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - _LISTED} more" if len(names) > _LISTED else ""
    return ", ".join(names[:_LISTED]) + more
