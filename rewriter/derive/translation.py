"""The copy as it must read in the library's module, so that each name keeps its meaning.

The copy reads the globals of the user's file, but the edited function will read the library's. If
the user's file has `RATE = 10` and the library's has `RATE = 2`, the copy's `RATE` becomes
`RATE_1`, and the edits get `from mine import RATE as RATE_1`.
"""

import ast
import builtins
import re

from rewriter.compile.scaffold import global_reads
from rewriter.derive.copy_scope import CopyScope
from rewriter.derive.cutouts import Substitution, substituted
from rewriter.derive.pair import Copy, Original, RefusalError
from rewriter.derive.single_import import SingleImport, written_module
from rewriter.editing import new_names
from rewriter.locate import Source, definitions_named, fingerprint, nested_code
from rewriter.locate.resolver import Resolver
from rewriter.locate.syntax import compile_module, is_dotted_name
from rewriter.model import Target, import_as
from rewriter.patterns import Tree


class Translation:
    """Translates a copy's global names. The constructor does the work, and may refuse the copy.

    - `text` is the translated copy.
    - `imports` maps each name that `text` needs in the library's module to its import statement.
    - `global_names` are the globals that the copy reads, before any is renamed.
    - `notes` is what the user should know about those globals.
    """

    def __init__(self, copy: Copy, original: Original, defaults: list[ast.expr]) -> None:
        """`defaults` are the defaults of the copy's new parameters, which read globals too."""
        self._copy = copy
        self._original = original
        self._library_file = original.function.source
        self._library_names = self._library_file.outline.names
        self._scope = CopyScope(copy, original)
        self._resolver = Resolver(original.library)
        self.imports: dict[str, str] = {}
        self.notes: list[str] = []

        tree = Tree(copy.text)
        self._check_global_statements(tree)
        self.global_names = sorted(self._global_reads(tree) | names_in(defaults))
        aliases = {}  # From an imported global's name in the copy to its name in `text`.
        for name in self.global_names:
            if needed := self._decide_import_for_edits(name):
                self._check_and_note_import(name, needed)
                alias = self._choose_alias(name, tree)
                aliases[name] = alias
                self.imports[alias] = import_as(alias, str(needed))
        self.text = self._with_absolute_imports(Tree(new_names.with_names(tree, aliases)))

    def import_for_override(self, name: str) -> SingleImport | None:
        """The import that gives one of the copy's globals to the printed module of an `override`.

        That module is neither the user's nor the library's, so it has to import from one of them,
        or from wherever the user imports the name. None means that there is nothing to import, as
        for a builtin. Edits run in the library's module instead, so they need only `self.imports`.
        """
        from_library = SingleImport(self._library_file.module, name)
        is_in_library = name in self._library_names
        if is_in_library and self._copy.is_string_patch:  # Its text runs in the library's module.
            return from_library
        own = self._scope.import_of(name)
        if own is None:  # The user's file does not bind it, so it is a builtin or the library's.
            return from_library if is_in_library and not self._is_hidden_builtin(name) else None
        # A name that a fork of the library's module defines is taken to mean the library's own.
        if self._scope.is_fork and not self._scope.is_imported(name):
            return from_library
        return own

    # Which globals the copy uses

    def _check_global_statements(self, tree: Tree) -> None:
        """Refuse a `global` statement in the copy, unless it means a global of the library's.

        The edited function runs in the library's module, so it would assign there and not in the
        user's module.
        """
        statements = [node for node in tree.parents if isinstance(node, ast.Global)]
        for statement in statements:
            for name in statement.names:
                if name not in self._library_names or self._is_users_global(name):
                    raise RefusalError(
                        f"the copy assigns to its own module's `{name}`: keep that state in an "
                        "object, which an edit can import"
                    )

    def _is_users_global(self, name: str) -> bool:
        """Whether the user's file has a global of its own under this name.

        That is never so for a string patch or a fork, whose globals are taken for the library's.
        """
        if self._copy.is_string_patch or self._scope.is_fork:
            return False
        return name in self._copy.source.outline.names

    def _global_reads(self, tree: Tree) -> set[str]:
        """The globals that the copy's body reads, as the compiler sees it."""
        # A method's text is indented. Under an `if` it compiles without being dedented.
        text = f"if 1:\n{tree.text}" if tree.indent else tree.text
        try:
            module = compile_module(text, self._library_file.outline.future_flags)
        except SyntaxError as error:
            raise RefusalError(f"the copy cannot stand by itself: {error.msg}") from None
        function_code = next(
            code for code in nested_code(module) if code.co_name == tree.function.name
        )
        return global_reads(function_code)

    # Whether a name means the same in both files

    def _decide_import_for_edits(self, name: str) -> SingleImport | None:
        """The import that the edits need so that a global of the copy keeps its meaning.

        None means that no import is needed, and the name keeps the meaning that it has in the
        library's module. If a fork has changed the name's definition, that also adds a note.
        """
        is_in_library = name in self._library_names
        if is_in_library and self._copy.is_string_patch:  # Its text runs in the library's module.
            return None
        own = self._scope.import_of(name)
        if own is None:  # The user's file does not bind it, so it is a builtin or the library's.
            return SingleImport("builtins", name) if self._is_hidden_builtin(name) else None
        if not is_in_library:  # Only the user's file has it.
            return own
        # Both files bind it.
        if self._means_the_same(name, own):
            return None
        if self._scope.is_fork:  # The fork has changed the name, but only the function is derived.
            self.notes.append(f"not derived: outside the function, `{name}` has changed too")
            return None
        return own

    def _is_hidden_builtin(self, name: str) -> bool:
        """Whether the copy means a builtin, such as `filter`, that the library's module redefines.

        The user's file must not bind the name. If the original has the name too, or the user's file
        is a fork, the name was copied from the library and means the library's object.
        """
        library_hides_builtin = name in self._library_names and hasattr(builtins, name)
        if not library_hides_builtin or self._scope.is_fork:
            return False
        return name not in _words_in(self._original.function.text)

    def _means_the_same(self, name: str, own: SingleImport) -> bool:
        """For a name that both files bind: whether the library's object will do for the copy.

        `own` is the import that gives the copy's object. The answer is True in three cases:

        - In both files the name leads to the same definition.
        - The user imports the name from a place in the library that this release lacks. The object
          is then assumed to have moved.
        - Both files define the name, with the same code.
        """
        in_library = self._dotted_in_library(name)
        if self._lead_to_same_definition(own.dotted, in_library):
            return True
        if self._scope.is_imported(name):
            return self._is_from_library(own) and not self._may_exist(own.dotted)
        digests = _digests(self._copy.source, name)
        return bool(digests) and digests == _digests(self._library_file, name)

    def _lead_to_same_definition(self, one: str, other: str) -> bool:
        """Whether two dotted names mean one object, as "shop.Till" and "shop.till.Till" may."""
        return one == other or self._follow_imports(one) == self._follow_imports(other)

    def _dotted_in_library(self, name: str) -> str:
        """The dotted name of what a global means in the library's module.

        After `from a import b` it is "a.b". For a name that the module `m` defines, it is "m.name".
        """
        source = self._library_file
        imported = source.outline.origins.get(name)
        if imported is None:
            return f"{source.module}.{name}"
        return source.absolute(imported) or imported

    def _follow_imports(self, dotted: str) -> str:
        """Follow imports from a dotted name, and return the dotted name of its definition.

        If the definition cannot be found, the answer is the last import that could be followed, or
        else the given name.
        """
        module, _, name = dotted.rpartition(".")
        if not module:  # A top-level module, such as "torch".
            return dotted
        meaning = self._resolver.resolve(Target(module, name))
        place = meaning.home or meaning.last_import
        if place is None:
            return dotted
        return f"{place.module}.{place.qualname}" if place.qualname else place.module

    def _may_exist(self, dotted: str) -> bool:
        """Whether the release may have a dotted name. It is False only if source rules that out."""
        module, _, name = dotted.rpartition(".")
        if not module:  # A top-level module is not looked for.
            return True
        # `exists` is None where source cannot tell.
        return self._resolver.resolve(Target(module, name)).exists is not False

    def _is_from_library(self, imported: SingleImport) -> bool:
        return imported.package == self._original.target.package

    # What is done about a name that has to be imported

    def _check_and_note_import(self, name: str, needed: SingleImport) -> None:
        """Add a note if an import depends on something, and refuse an import that cannot work.

        `needed` is the import for the copy's global `name`. There are three cases:

        - It is from the library. There is a note if this release lacks the name.
        - It is a builtin, or the user's file imports it too. There is nothing to say.
        - Otherwise the edits import from the module that defines the name. There is a note that
          they depend on that module, or a refusal if Python cannot import its name.
        """
        if self._is_from_library(needed):
            if not self._may_exist(needed.dotted):
                self.notes.append(
                    f"this release has no {needed.dotted}, which the edits import: add it with "
                    "define(), or import it from a module of yours"
                )
            return
        if needed.module == "builtins" or self._scope.is_imported(name):
            return
        if not is_dotted_name(needed.module):
            raise RefusalError(
                f"the copy uses its file's `{name}`, but {needed.module} is no name that Python "
                "can import: rename the file"
            )
        caveat = "which has to stay"
        if name in self._copy.placeholders:
            caveat = "where you have to set it: the patch formats that value into its text"
        self.notes.append(f"the edits import `{name}` from {needed.module}, {caveat}")

    def _choose_alias(self, name: str, tree: Tree) -> str:
        """The name under which the edits import one of the copy's globals.

        It is `name` itself, unless the library's module or the builtins have that name. Then it is
        the first free one of `name_1`, `name_2` and so on. `tree` is the copy's.
        """
        taken = {*self._library_names, *vars(builtins)}
        if name not in taken:
            return name
        # The renaming ignores scopes, so it would also rename a nested function's variable of this
        # name. That variable is a third meaning, beside the user's global and the library's.
        if any(name in new_names.binds(node) for node in tree.parents):
            raise RefusalError(f"`{name}` means three things, here and upstream: rename one")
        taken |= _words_in(tree.text + self._original.function.text)
        number = 1
        while f"{name}_{number}" in taken:
            number += 1
        return f"{name}_{number}"

    def _with_absolute_imports(self, tree: Tree) -> str:
        """The copy's text, with the relative imports that the user has added made absolute.

        In the library's module, such imports would be relative to another package. An import that
        the original has too was written for the library, and stays. So do all the imports of a
        fork.
        """
        if self._scope.is_fork:
            return tree.text
        substitutions = []
        for node in tree.parents:
            if not isinstance(node, ast.ImportFrom) or node.level == 0:
                continue
            if tree.code(node) not in self._original.function.text:
                module = self._scope.absolute(written_module(node))
                statement = ast.unparse(ast.ImportFrom(module, node.names, level=0))
                substitutions.append(Substitution(tree.span(node), statement))
        return substituted(tree.text, substitutions)


def names_in(expressions: list[ast.expr]) -> set[str]:
    """Every variable's name in these expressions."""
    nodes = [node for expression in expressions for node in ast.walk(expression)]
    return {node.id for node in nodes if isinstance(node, ast.Name)}


def _words_in(text: str) -> set[str]:
    return set(re.findall(r"\w+", text))


def _digests(source: Source, name: str) -> list[str]:
    """A digest of each definition of a name in a file. Layout does not affect a digest."""
    try:
        trees = [Tree(definition.text) for definition in definitions_named(source, name)]
    except SyntaxError:  # An assignment that shares its line may not parse alone.
        return []  # The caller takes no digests for "not the same".
    return [fingerprint.digest(tree.body[0], in_class=False) for tree in trees]
