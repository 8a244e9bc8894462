"""Planning for scheduled transforms: live for modules that are loaded, from source for the rest."""

import re
import sys
from collections.abc import Collection

from rewriter.locate import Binding, Definition, Installed, find_functions
from rewriter.model import Part, Rebind, Target, Transform, fits_glob, replaced
from rewriter.planning.subject import Subject
from rewriter.runtime.install.live_planner import LivePlanner
from rewriter.runtime.schedule.import_stack import is_initializing


class ScheduledPlanner(LivePlanner):
    """A live planner that does not load its targets' modules.

    Targets in modules that are not loaded are only checked against their source.
    """

    def __init__(self, just_run: str | None, running: Collection[str], library: Installed) -> None:
        """`just_run` is the module that the import hook is reporting, or None outside the hook.

        `running` are the watched modules that are still being imported. They do not count as
        loaded, since the hook will report each when it has run.
        """
        super().__init__()
        self.just_run = just_run
        self.running = running
        self.library = library

    def is_loaded(self, module: str) -> bool:
        """Whether a module has run, so that its live objects can be planned for."""
        if module == self.just_run:
            return True
        if module not in sys.modules or module in self.running:
            return False
        # Another thread may still be running the module. Planning imports it, and so would wait for
        # that thread. That is safe, except within the import hook, where it could deadlock.
        is_within_import_hook = self.just_run is not None
        if is_within_import_hook:
            return not _is_being_imported(module)
        return True

    def due_modules(self, glob: str) -> list[str]:
        """The loaded modules that fit a name or a glob, and that this planner is to rewrite.

        Inside the import hook, only the module that has just run is due.
        """
        if self.just_run is not None:
            candidates = [self.just_run]
        elif "*" in glob:
            candidates = list(sys.modules)
        else:
            candidates = [glob]
        return [name for name in candidates if fits_glob(name, glob) and self.is_loaded(name)]

    def select(self, target: Target, part: Part) -> list[Definition]:
        """The definitions that a target selects. A glob over modules looks only in `due_modules`.

        The base class selects for a target in one module, such as `lib.mod:f`. It also gets a glob
        such as `lib.gone.*:f` that fits no module at all, and reports that as drift. A target with
        `**` is never drift for that reason, since its modules may be generated later.
        """
        modules = self.due_modules(target.module)
        if not target.is_open_ended:
            names_one_module = "*" not in target.module
            if names_one_module or not (modules or is_installed(target.module)):
                return super().select(target, part)
        # Finding nothing is no drift here, since another module may yet be imported.
        definitions = []
        for module in modules:
            definitions += select_in_module(self.library, module, target, part)
        return definitions

    def subject_among(self, definitions: list[Definition]) -> Subject | None:
        """The subject for these definitions of one name: live if their module is loaded.

        Otherwise it is a subject for source alone. With several definitions it is None, which
        leaves the name out of the plan.
        """
        if self.is_loaded(definitions[0].source.module):
            return super().subject_among(definitions)
        if len(definitions) == 1:
            return self.subject(definitions[0])
        # Which of them will run is not known yet, so none can be held against the transform.
        return None

    def must_wait(self, transform: Transform, unfinished: Collection[str]) -> bool:
        """Whether an `assign` or `define` of a transform targets or imports a half-imported module.

        `unfinished` are the names of the modules that this thread is in the middle of importing.
        """
        return any(
            self._assigns_in(part, unfinished) or _imports_from(part, unfinished)
            for part in transform.parts
            if part.rebinds
        )

    def _assigns_in(self, part: Part, modules: Collection[str]) -> bool:
        """Whether a part has a target in one of these modules, and would be installed there now."""
        loaded = [module for module in modules if self.is_loaded(module)]
        return any(fits_glob(module, target.module) for module in loaded for target in part.targets)


def _is_being_imported(module: str) -> bool:
    """Whether the body of a module in `sys.modules` is still being run, by any thread."""
    # `__dict__` is read, since asking a lazy module for an attribute would load it.
    namespace = getattr(sys.modules[module], "__dict__", {})
    return is_initializing(namespace.get("__spec__"))


def _imports_from(part: Part, half_imported: Collection[str]) -> bool:
    """Whether a part's `imports=` name one of these half-imported modules, so that it must wait.

    A package around one of the part's targets does not count. Say that the target is `lib.a:X`, and
    `lib/__init__.py` is running. It may be about to do `from lib.a import X`, and would get the old
    value if the part waited. So the part is tried at once, and postponed only if that fails.
    """
    for module in _words_in_imports(part).intersection(half_imported):
        contains_a_target = any(target.module.startswith(f"{module}.") for target in part.targets)
        if not contains_a_target:
            return True
    return False


def _words_in_imports(part: Part) -> set[str]:
    """The words in the `imports=` of a part's `assign` and `define` edits, with dotted names whole.

    "from a.b import c" gives "from", "a.b", "import" and "c". Its module is among them.
    """
    words: set[str] = set()
    for edit in part.edits:
        if isinstance(edit, Rebind):
            words.update(re.findall(r"[\w.]+", " ".join(edit.imports)))
    return words


def select_in_module(library: Installed, module: str, glob: Target, part: Part) -> list[Definition]:
    """The definitions that a glob selects in one of the modules that it fits."""
    narrowed = replaced(glob, module=module)
    if not part.rebinds:
        return [*find_functions(library, narrowed)]
    from rewriter.locate.bindings import find_bindings

    names = find_bindings(library, narrowed, part.defines)
    return [Binding.at(name, library.source(module)) for name in names]


def is_installed(module_glob: str) -> bool:
    """Whether any module that could be imported fits a glob."""
    library = Installed()
    return any(library.has(module) for module in library.modules(module_glob))
