"""The copy as it must read in the library's module, so that each name keeps its meaning.

The copy reads the globals of the user's file, but the edited function will read the library's. If
the user's file has `RATE = 10` and the library's has `RATE = 2`, the copy's `RATE` becomes
`RATE_1`, and the edits get `from mine import RATE as RATE_1`.
"""

import ast
import builtins
from collections.abc import Iterator

from rewriter.derive.copy_scope import Access, CopyScope, ModuleAttribute, plainly_imported
from rewriter.derive.cutouts import Substitution
from rewriter.derive.def_line_names import DefLineNames
from rewriter.derive.deviation import Deviation, DeviationKind
from rewriter.derive.enclosing import OuterVariable, class_binders
from rewriter.derive.function_variables import Variables, renaming, rewritten
from rewriter.derive.nested_annotations import annotations_of, has_live_annotations
from rewriter.derive.pair import Copy, Original, RefusalError
from rewriter.derive.single_import import SingleImport, written_module
from rewriter.derive.surroundings import Surroundings, has_lazy_annotations
from rewriter.editing.free_name import free_name
from rewriter.locate.meaning import mangled
from rewriter.locate.parameters import parameters_of
from rewriter.locate.syntax import FunctionNode, dotted_name, is_dotted_name
from rewriter.model import Target, import_as
from rewriter.patterns import Tree


class Translation:
    """Translates the names that a copy reads from outside. The constructor may refuse the copy.

    - `text` is the translated copy.
    - `imports` maps each name that `text` needs in the library's module to its import statement.
    - `bound` maps each name that `text` needs from `bind=` to the variable that has its value.
    - `global_names` are the names that the copy's body reads from outside, before any is renamed.
    - `notes` is what the user should know about those, and `deviations` what cannot be translated.
    - `is_portable` says whether imports alone let the copy's own text run in a third module.
    """

    def __init__(
        self,
        copy: Copy,
        original: Original,
        scope: CopyScope,
        def_lines: DefLineNames,
        added: list[str],
    ) -> None:
        """`added` names the copy's new parameters, whose defaults are translated too."""
        self._copy = copy
        self._original = original
        self._library_file = original.function.source
        self._scope = scope
        self._def_lines = def_lines
        self._tree = Tree(copy.text)
        self._variables = Variables(self._tree)
        self._old_tree = Tree(original.function.text)
        self._old_variables = Variables(self._old_tree)
        self._aliases: dict[Access, str] = {}
        self.imports: dict[str, str] = {}
        self.bound: dict[str, str] = {}
        self.notes: list[str] = []
        self.is_portable = not any(isinstance(node, ast.Global) for node in self._tree.parents)

        body_reads = self._reads_in(self._evaluated_in_body())
        self.global_names = sorted(body_reads)
        surroundings = Surroundings(self._variables, original, scope, def_lines)
        self.deviations = list(surroundings.deviations(body_reads))
        substitutions = [*self._private_attributes(), *self._absolute_imports()]
        self.is_portable &= not substitutions
        substitutions += self._quoted_annotations()
        for reads in (self._reads_in_defaults(added), body_reads):
            for name in sorted(reads):
                substitutions += self._translate(name, reads[name])
        self.text = rewritten(self._tree, substitutions)

    def imports_for_override(self, name: str) -> list[SingleImport]:
        """The imports that give one of the copy's globals to the printed module of an `override`.

        That module is neither the user's nor the library's, so it has to import from one of them,
        or from wherever the user imports the name. Edits need only `self.imports`.
        """
        access = self._scope.access(name)
        is_ready = isinstance(access, SingleImport) and access.module != self._scope.source.module
        if self._scope.runs_in_library or self._scope.is_missing(access):
            is_ready = False
        if self._is_in_library(name) and not is_ready:
            return [SingleImport(self._library_file.module, name)]
        if access is None or access == SingleImport("builtins", name):
            return []
        if not isinstance(access, SingleImport):  # Only a default gets here, and is read once.
            return [SingleImport(self._scope.source.module, name)]
        return [SingleImport("", module) for module in self._scope.submodules(name)] or [access]

    # Which names the copy reads

    def _evaluated_in_body(self) -> set[ast.AST]:
        """The nodes of the body, less the annotations that never run or that nothing reads."""
        nodes = {node for statement in self._tree.function.body for node in ast.walk(statement)}
        is_lazy = has_lazy_annotations(self._library_file)
        for owner in list(nodes):
            if is_lazy or not has_live_annotations(self._tree, owner):
                for annotation in filter(None, annotations_of(owner)):
                    nodes.difference_update(ast.walk(annotation))
        return nodes

    def _reads_in(self, nodes: set[ast.AST]) -> dict[str, list[ast.Name]]:
        """The names that these nodes read from outside the copy, each with its nodes."""
        reads: dict[str, list[ast.Name]] = {}
        for written, uses in self._variables.outer_reads.items():
            if among := [node for node in uses if node in nodes]:
                reads.setdefault(self._real_name(written), []).extend(among)
        return reads

    def _reads_in_defaults(self, added: list[str]) -> dict[str, list[ast.Name]]:
        """What the defaults of the new parameters read. They were evaluated once, at the `def`."""
        parameters = parameters_of(self._tree.function.args)
        defaults = [each.default for each in parameters if each.name in added and each.default]
        reads = self._reads_in({node for default in defaults for node in ast.walk(default)})
        for name in reads:
            if class_binders(self._def_lines.new_class, name):
                raise RefusalError(
                    f"a default of the copy reads its class's `{name}`: spell it out"
                )
            access = self._scope.access(name)
            may_change = isinstance(access, OuterVariable) and access.may_change
            if may_change or isinstance(access, ModuleAttribute):
                difference = f"has `{name}` in a default, which may be bound again"
                self._deviate(difference, "the transform reads it when it is installed")
        return reads

    # How each is written in the library's module

    def _translate(self, name: str, nodes: list[ast.Name]) -> Iterator[Substitution]:
        """The substitutions for the nodes that read one name. It records what they need."""
        access = self._scope.access(name)
        self.is_portable &= not isinstance(access, OuterVariable | ModuleAttribute)
        is_libraries = self._scope.is_libraries(name)
        fork = self._scope.fork
        if is_libraries and fork and access and self._is_changed_in_fork(name):
            self.notes.append(f"not derived: outside the function, `{name}` has changed too")
        for node in nodes:
            self.is_portable &= node.id == name
            if substitution := self._of_submodule(node):
                yield substitution
            elif not is_libraries or self._is_hidden(name, node):
                from_library = SingleImport(self._library_file.module, name)
                needed = from_library if self._is_in_library(name) else access
                code = self._code_for(name, needed) if needed else node.id
                if code != node.id:
                    yield self._renaming(node, code)

    def _renaming(self, node: ast.Name, code: str) -> Substitution:
        # Before Python 3.12, a node that is not found in its f-string has the whole string's span.
        if not self._tree.code(node).isidentifier():
            raise RefusalError(
                f"`{node.id}` cannot be renamed in its f-string: take it out of that"
            )
        return renaming(self._tree, node, code)

    def _is_in_library(self, name: str) -> bool:
        """Whether the library's module binds a name, and to what the copy means by it."""
        return self._scope.is_libraries(name) and name in self._library_file.outline.names

    def _is_changed_in_fork(self, name: str) -> bool:
        assert self._scope.fork is not None
        is_same = self._scope.referent(name) == self._scope.referent_in_library(name)
        return not is_same and self._scope.fork.has_changed(name)

    def _is_hidden(self, name: str, node: ast.Name) -> bool:
        """Whether a node would miss a global, for a parameter or the class of the original."""
        is_private = _is_private(node.id) or _is_private(name)
        if is_private and name != _mangled(self._def_lines.old_class, node.id):
            return True
        return any(each.name == node.id for each in parameters_of(self._old_tree.function.args))

    def _of_submodule(self, node: ast.Name) -> Substitution | None:
        """For `a` in `a.b.f`, where only the user's code has `import a.b`: a name for `a.b`."""
        chain: dict[str | None, ast.AST] = {}
        for _, around in self._tree.ancestors(node):
            if not isinstance(around, ast.Attribute):
                break
            chain[dotted_name(around)] = around
        submodules = self._scope.submodules(node.id) if chain else []
        module = next((each for each in submodules if each in chain), None)
        if module is None or self._scope.runs_in_library:
            return None
        if self._scope.is_libraries(node.id) and self._library_loads(module):
            return None
        if isinstance(self._scope.access(node.id), ModuleAttribute | OuterVariable):
            return None
        _, _, last = module.rpartition(".")
        alias = self._code_for(last, SingleImport("", module, as_name=last), must_be_new=True)
        return Substitution(self._tree.span(chain[module]), alias)

    def _library_loads(self, module: str) -> bool:
        """Whether the original uses a submodule too, or its file imports it."""
        if module in map(dotted_name, self._old_tree.parents):
            return True
        return module in plainly_imported(self._library_file)

    def _code_for(self, name: str, access: Access, *, must_be_new: bool = False) -> str:
        """The code that means `name` in the edits. It records the import or the `bind=` for it."""
        if isinstance(access, ModuleAttribute):
            self._note_own_import(name)
            _, _, last = access.module.rpartition(".")
            module = SingleImport.of_dotted(access.module, last)
            return f"{self._code_for(last, module, must_be_new=True)}.{name}"
        if access not in self._aliases:
            is_variable = isinstance(access, OuterVariable)
            alias = self._choose_alias(name, must_be_new=must_be_new, is_variable=is_variable)
            self._aliases[access] = alias
            if isinstance(access, OuterVariable):
                self.bound[alias] = name
            else:
                self._note_import(name, access)
                self.imports[alias] = import_as(alias, str(access))
        return self._aliases[access]

    def _choose_alias(self, name: str, *, must_be_new: bool, is_variable: bool) -> str:
        """The name under which the edits get an object: `name`, or else `name_1` and so on.

        An import may keep a name that the original has as a local, as when the user has moved
        `import json` out of the function. `must_be_new` says that the copy does not read `name`.
        """
        old_parameters = [each.name for each in parameters_of(self._old_tree.function.args)]
        taken = {*self._library_file.outline.names, *vars(builtins), *self._aliases.values()}
        taken.update(self._variables.bound, old_parameters)
        if is_variable:
            taken |= self._old_variables.names
        if not must_be_new and name not in taken and not name.startswith("__"):
            return name
        taken |= self._variables.names | self._old_variables.names
        # In a class, Python would change a name that starts with two underscores.
        stem = name.strip("_") if name.startswith("__") else name
        return free_name(stem, lambda candidate: candidate not in taken)

    def _note_import(self, name: str, needed: SingleImport) -> None:
        """Add a note if an import depends on something."""
        if self._scope.is_missing(needed):
            self.notes.append(
                f"this release has no {needed.dotted}, which the edits import: add it with "
                "define(), or import it from a module of yours"
            )
        elif needed.module == self._scope.source.module != self._library_file.module:
            self._note_own_import(name)

    def _note_own_import(self, name: str) -> None:
        """Note that the edits depend on the user's module. Refuse if Python cannot import that."""
        module = self._scope.source.module
        if not is_dotted_name(module):
            raise RefusalError(
                f"the copy uses its file's `{name}`, but {module} is no name that Python "
                "can import: rename the file"
            )
        caveat = "which has to stay"
        if name in self._copy.placeholders:
            caveat = "where you have to set it: the patch formats that value into its text"
        self.notes.append(f"the edits import `{name}` from {module}, {caveat}")

    # What else depends on the module or the class

    def _real_name(self, written: str) -> str:
        """The name that Python makes of one such as `__size`, where the copy stands."""
        if not _is_private(written):
            return written
        names = self._def_lines
        return _mangled(
            names.old_class if self._scope.runs_in_library else names.new_class, written
        )

    def _private_attributes(self) -> Iterator[Substitution]:
        """Respell attributes such as `self.__size`, whose real name depends on the class."""
        old_attributes = [n.attr for n in self._old_tree.parents if isinstance(n, ast.Attribute)]
        spellings = {
            _mangled(self._def_lines.old_class, each): each
            for each in old_attributes
            if _is_private(each)
        }
        for node in self._tree.parents:
            if not isinstance(node, ast.Attribute) or self._is_in_nested_class(node):
                continue
            real = self._real_name(node.attr)
            spelled = spellings.get(real, real)
            if _is_private(spelled) and _mangled(self._def_lines.old_class, spelled) != real:
                difference = f"has the attribute `{real}` outside a class"
                self._deviate(difference, "in the transform, it is private to the library's")
            elif spelled != node.attr or _is_private(spelled):
                yield renaming(self._tree, node, spelled)

    def _is_in_nested_class(self, node: ast.Attribute) -> bool:
        around = (parent for _, parent in self._tree.ancestors(node))
        return "__" in node.attr and any(isinstance(each, ast.ClassDef) for each in around)

    def _quoted_annotations(self) -> Iterator[Substitution]:
        """Make a string of each idle annotation that would fail in the library's module."""
        if has_lazy_annotations(self._library_file):
            return
        for node in self._tree.parents:
            is_nested = isinstance(node, FunctionNode) and node is not self._tree.function
            if not is_nested or has_live_annotations(self._tree, node):
                continue
            for annotation in filter(None, annotations_of(node)):
                names = self._reads_in(set(ast.walk(annotation)))
                if not all(self._is_ready_in_library(name) for name in names):
                    yield Substitution(self._tree.span(annotation), repr(ast.unparse(annotation)))

    def _is_ready_in_library(self, name: str) -> bool:
        return self._scope.is_libraries(name) and self._scope.referent_in_library(name) is not None

    def _absolute_imports(self) -> Iterator[Substitution]:
        """Spell out the relative imports that would lead elsewhere from the library's module."""
        for node in self._tree.parents:
            if not isinstance(node, ast.ImportFrom) or node.level == 0:
                continue
            written = written_module(node)
            module = self._scope.absolute(written)
            # An import that the original has too was written for the library, unless the user's
            # project has such a module.
            is_copied = self._tree.code(node) in self._original.function.text
            is_own = not is_copied or self._scope.has_module(module)
            self.is_portable = False
            if is_own and module != self._library_file.absolute(written):
                statement = ast.unparse(ast.ImportFrom(module, node.names, level=0))
                yield Substitution(self._tree.span(node), statement)

    def _deviate(self, difference: str, effect: str) -> None:
        self.deviations.append(Deviation(DeviationKind.NAME, difference, effect))


def names_in(expressions: list[ast.expr]) -> set[str]:
    """Every variable's name in these expressions."""
    nodes = [node for expression in expressions for node in ast.walk(expression)]
    return {node.id for node in nodes if isinstance(node, ast.Name)}


def _is_private(name: str) -> bool:
    return name.startswith("__") and not name.endswith("__")


def _mangled(cls: ast.ClassDef | None, name: str) -> str:
    return mangled(Target("", cls.name), name) if cls else name
