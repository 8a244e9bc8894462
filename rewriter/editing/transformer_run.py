"""Running a user's libcst transformer or codemod for the sake of one function.

A transformer is first shown the function alone, which is quick and keeps the rest of the module out
of its reach. If that changes nothing or fails, it is run on the whole module, as a codemod always
is. From that result, only the function's body and the new imports that it needs are kept.
"""

import ast
import copy
import dataclasses
from collections import ChainMap
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import libcst
from libcst import codemod, matchers, metadata
from libcst.codemod.visitors import AddImportsVisitor
from libcst.helpers import ModuleNameAndPackage

from rewriter.editing import layout, new_names, user_code
from rewriter.editing.module_contents import ModuleContents
from rewriter.editing.workpiece import Workpiece
from rewriter.errors import DriftError, RewriteError
from rewriter.locate import Source
from rewriter.locate.syntax import FunctionNode
from rewriter.model import WithNames, import_as
from rewriter.patterns import Tree
from rewriter.wording import listed

_MAX_LISTED = 5  # Statements or functions that one message names.


def run_transformer(transformer: Any, work: Workpiece) -> str | None:
    """Make a transformer's change in `work` and return None, or return why it is not needed.

    It is not needed if the transformer raises libcst's `SkipFile`. A transformer that just changes
    nothing in the function raises `DriftError`.
    """
    run = _TransformerRun(transformer, work)
    reason = None
    try:
        run.edit()
    except codemod.SkipFile as skip:
        reason = f"{run.name} skips it"
        if str(skip):
            reason += f": {skip}"
        work.notes.append(reason)
    work.matched = True  # Both an edit and a deliberate skip count as a match.
    return reason


class _FileMetadata:
    """What libcst's providers need to know of a file. It stands in for a `FullRepoManager`."""

    def __init__(self, source: Source) -> None:
        self._names = ModuleNameAndPackage(source.module, source.package)

    def get_cache_for_path(self, path: str) -> dict[Any, object]:
        return {
            metadata.FullyQualifiedNameProvider: self._names,
            metadata.FilePathProvider: Path(path),
        }


class _TransformerRun:
    """One use of a user's transformer on one function. `edit` does it."""

    def __init__(self, transformer: Any, work: Workpiece) -> None:
        self.name = type(transformer).__name__
        self._transformer = transformer
        self._work = work
        self._source = work.function.source
        self._module_text = _module_text(work)
        self._def_line = work.function.line + work.tree.line(work.tree.function)

    def edit(self) -> None:
        """Try the function alone, and else the whole module. A codemod always needs the module."""
        if not isinstance(self._transformer, codemod.Codemod):
            text = self._try_function_alone()
            if text:
                self._work.advance(text)
                return
        self._keep_what_concerns_function(self._transform_module())

    def _try_function_alone(self) -> str | None:
        """The result of `_visit_function_alone`, or None if the transformer fails there."""
        visitor = self._fresh_visitor()
        try:
            with self._blaming_transformer():
                return self._visit_function_alone(visitor)
        except RewriteError:
            # The transformer may need the class around the function. If the error is real, the run
            # on the whole module raises it again.
            return None

    def _visit_function_alone(self, visitor: Any) -> str | None:
        """Run `visitor` on a module that holds only the function, and return the new text.

        None if that gives no answer: the transformer does not enter the function's class, changes
        nothing, or leaves more or less than one statement.
        """
        if _needs_surroundings(visitor):
            module, around = self._function_in_surroundings(visitor)
            # Call `visit_ClassDef` for each enclosing class, as libcst would on its way down. A
            # visitor returns False from it to skip the class's contents.
            for node in around:
                if isinstance(node, libcst.ClassDef) and visitor.visit_ClassDef(node) is False:
                    return None
        else:
            module = self._function_as_module()

        old_text = self._work.tree.text
        # libcst's node includes the comments around the function, and `old_text` does not. Find
        # them, to cut them off the result.
        above, _, below = self._code_in_place(module).partition(old_text)
        edited = module.visit(visitor)
        text = self._code_in_place(edited).removeprefix(above).removesuffix(below)
        if len(edited.body) != 1 or text == old_text:
            return None
        return text

    def _function_as_module(self) -> libcst.Module:
        """A module whose one statement is the function. An indented one parses only in a block."""
        tree = self._work.tree
        if not tree.indent:
            return self._parse(tree.text)
        module = self._parse(f"if 1:\n{tree.text}")
        wrapper = libcst.ensure_type(module.body[0], libcst.If)
        return module.with_changes(body=wrapper.body.body)

    def _function_in_surroundings(self, visitor: Any) -> tuple[libcst.Module, list[libcst.CSTNode]]:
        """A module with only the function in it, and the nodes that enclose it in the real file.

        This also changes `visitor`, so that it acts as if it had come down through the real file:
        it gets that file's metadata, and learns which of its matchers the enclosing nodes fit.
        """
        whole = self._parse(self._module_text)
        *around, function = self._path_to_function(whole)
        alone = whole.with_changes(header=(), body=[function], footer=(), has_trailing_newline=True)

        resolved = self._with_metadata(whole).resolve_many(visitor.get_inherited_dependencies())
        visitor.metadata = {}
        for provider, values in resolved.items():
            # Metadata is looked up by node, so give the new module's node the value of the old one.
            of_module = {alone: values[whole]} if whole in values else {}
            visitor.metadata[provider] = ChainMap(of_module, values)  # type: ignore[arg-type]

        # For `@call_if_inside`, libcst keeps in `_matchers` the enclosing node that fits each
        # matcher. It would fill that in while visiting those nodes, which are not visited here.
        if isinstance(visitor, matchers.MatcherDecoratableTransformer):
            for matcher in visitor._matchers:
                fitting = (node for node in around if visitor.matches(node, matcher))
                visitor._matchers[matcher] = next(fitting, None)
        return alone, around

    def _path_to_function(self, whole: libcst.Module) -> list[libcst.CSTNode]:
        """The nodes from the module down to the edited `def`.

        libcst's nodes have no line numbers. So `ast` counts the functions that come before the
        edited one, and that count is its index among libcst's functions.
        """
        functions_before = [
            node
            for node in ast.walk(ast.parse(self._module_text))
            if isinstance(node, FunctionNode) and node.lineno < self._def_line
        ]
        return list(_paths_to_functions(whole))[len(functions_before)]

    def _code_in_place(self, module: libcst.Module) -> str:
        """The code of a module's statements, at the function's indentation."""
        indent = self._work.tree.indent
        if not indent:
            return module.code
        return layout.code_of_block(module, libcst.IndentedBlock(module.body, indent=indent))

    def _transform_module(self) -> ModuleContents:
        """Run the transformer on the whole module, and return the contents of the result.

        A codemod's warnings are added to the workpiece's notes.
        """
        module = self._parse(self._module_text)
        visitor = self._fresh_visitor()
        with self._blaming_transformer():
            if isinstance(visitor, codemod.Codemod):
                visitor.context = self._context_for_file(visitor.context)
                module = visitor.transform_module(module)
            else:
                module = self._with_metadata(module).visit(visitor)
            context = getattr(visitor, "context", None)  # A plain transformer may have one too.
            if isinstance(context, codemod.CodemodContext):
                self._work.notes += [f"{self.name}: {warning}" for warning in context.warnings]
                # This key shows that the visitor has asked for imports. libcst adds them by itself
                # only for a `CodemodCommand`.
                if AddImportsVisitor.CONTEXT_KEY in context.scratch:
                    module = AddImportsVisitor(context).transform_module(module)
            new_text = module.code  # This fails if the transformer has put a non-node in the tree.
        try:
            return ModuleContents(new_text, self._work.name)
        except SyntaxError as error:
            raise DriftError(f"what {self.name} makes does not compile: {error.msg}") from None

    def _context_for_file(self, context: codemod.CodemodContext) -> codemod.CodemodContext:
        """A codemod's context, filled in for this file as libcst's command line would do it."""
        manager: Any = _FileMetadata(self._source)
        return dataclasses.replace(
            context,
            filename=self._source.path,
            full_module_name=self._source.module,
            full_package_name=self._source.package,
            metadata_manager=manager,
            warnings=[],
        )

    def _keep_what_concerns_function(self, new: ModuleContents) -> None:
        """Put the function and its new imports from the transformed module into the workpiece.

        Changes to other functions, and imports that the function does not read, are left out with a
        note. A change to any other statement raises `DriftError`, since the function may depend on
        it. So does a run that leaves the function and its imports as they were.
        """
        work = self._work
        old = ModuleContents(self._module_text, work.name)
        own_key = old.key_at(self._def_line)
        if own_key not in new.functions:
            raise DriftError(f"{self.name} removes, renames or moves {work.name} itself")
        if statements := old.changed_statements(new):
            raise DriftError(
                f"{self.name} changes {listed(statements, _MAX_LISTED)}, outside {work.name}: only "
                "a function's body can be edited. For a name of a module or a class, use assign() "
                "or define()"
            )

        edited = Tree(new.functions[own_key])
        names_read = _free_names(edited)
        gained = [added for added in new.imports if added not in old.imports]
        needed_imports = tuple(added.statement for added in gained if added.name in names_read)
        other_imports = [f"`{added.statement}`" for added in gained if added.name not in names_read]
        other_functions = [key.qualname for key in old.changed_functions(new) if key != own_key]
        if not needed_imports and edited.text == old.functions[own_key]:
            raise self._no_change_error(other_functions)
        if left_out := other_functions + other_imports:
            work.notes.append(
                f"left alone: what {self.name} does to {listed(left_out, _MAX_LISTED)}"
            )

        # Treat the needed imports like an edit's `imports=`, so that they hide no other name.
        aliases = work.names.give(WithNames(imports=needed_imports, bind=()), work.tree)
        work.advance(new_names.with_names(edited, aliases))

    def _no_change_error(self, other_functions: list[str]) -> DriftError:
        message = f"{self.name} changes nothing in {self._work.name}"
        if other_functions:
            others = listed(other_functions, _MAX_LISTED)
            message += f": it changes {others}, outside {self._work.name}"
        return DriftError(message)

    def _fresh_visitor(self) -> Any:
        """A deep copy of the user's transformer, for one run.

        A transformer may keep state, and it is run again whenever the function's changes are
        replayed.
        """
        try:
            visitor = copy.deepcopy(self._transformer)
        except Exception as error:  # No `EditError`, since copying would fail on any release.
            raise RewriteError(f"each run needs a deep copy of {self.name}: {error}") from None
        # libcst caches `get_inherited_dependencies()` on the class, so a subclass can inherit its
        # base's answer and lose its own metadata. Override the method on this instance with one
        # that collects the metadata providers of all its classes.
        providers: set[object] = set()
        for base in type(visitor).__mro__:
            providers.update(getattr(base, "METADATA_DEPENDENCIES", ()))
        vars(visitor)["get_inherited_dependencies"] = lambda: frozenset(providers)
        return visitor

    def _with_metadata(self, module: libcst.Module) -> libcst.MetadataWrapper:
        cache = _FileMetadata(self._source).get_cache_for_path(self._source.path)
        return libcst.MetadataWrapper(module, unsafe_skip_copy=True, cache=cache)

    def _parse(self, text: str) -> libcst.Module:
        # libcst indents new blocks by the default, which must be what the function uses.
        config = libcst.PartialParserConfig(default_indent=layout.blanks_per_level(self._work.tree))
        try:
            return libcst.parse_module(text, config)
        except (libcst.ParserSyntaxError, RecursionError) as error:
            raise DriftError(f"libcst cannot parse {self._source.name}: {error}") from error

    @contextmanager
    def _blaming_transformer(self) -> Iterator[None]:
        """Turn an exception from the user's code into an `EditError` that says where it arose.

        `SkipFile` and `DriftError` are the transformer's ways to answer, and so pass unchanged.
        """
        try:
            yield
        except (codemod.SkipFile, DriftError, KeyboardInterrupt):
            raise
        except BaseException as raised:
            headline = f"{self.name} raised {type(raised).__name__}: {raised}"
            error = user_code.error_for(raised, headline, self._work.name)
            if isinstance(raised, RewriteError):  # A caller may catch it by a class of its own.
                error.passed_on = raised
            raise error from raised


def _module_text(work: Workpiece) -> str:
    """The function's module as the edits so far have left it."""
    function = work.function
    above = function.source.lines[: function.line - 1]
    below = function.source.lines[function.last_line :]
    # The imports of earlier edits go at the end, so that the function keeps its line number.
    imports = [f"{import_as(name, statement)}\n" for name, statement in work.names.imports]
    return "".join([*above, work.tree.text, *below, *imports])


def _needs_surroundings(visitor: Any) -> bool:
    """Whether what a visitor does can depend on where in its file the function stands."""
    has_matchers = isinstance(visitor, matchers.MatcherDecoratableTransformer)
    tracks_classes = type(visitor).visit_ClassDef is not libcst.CSTTransformer.visit_ClassDef
    return has_matchers or tracks_classes or bool(visitor.get_inherited_dependencies())


def _paths_to_functions(node: libcst.CSTNode) -> Iterator[list[libcst.CSTNode]]:
    """For each `def` in the file's order, the nodes from this one down to it."""
    if isinstance(node, libcst.FunctionDef):
        yield [node]
    if isinstance(node, libcst.BaseExpression | libcst.SimpleStatementLine):
        return  # These cannot hold a `def`.
    for child in node.children:
        for path in _paths_to_functions(child):
            yield [node, *path]


def _free_names(tree: Tree) -> set[str]:
    """The names that a function reads and does not bind."""
    names = {node.id for node in tree.parents if isinstance(node, ast.Name)}
    return names - new_names.bound_in(tree)
