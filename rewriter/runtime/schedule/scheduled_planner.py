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
        # Planning imports the module, and so waits if another thread is still running it. That is
        # safe outside an import. Inside one it could deadlock, so the module has to be complete.
        # `__dict__` is read, since asking a lazy module for an attribute would load it.
        spec = getattr(sys.modules[module], "__dict__", {}).get("__spec__")
        is_outside_import = self.just_run is None
        return is_outside_import or not is_initializing(spec)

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

        If a glob without `**` fits no loaded or installed module, the base class's selection is
        used, which reports that as drift.
        """
        modules = self.due_modules(target.module)
        is_glob_with_modules = "*" in target.module and (modules or is_installed(target.module))
        if not is_glob_with_modules and not target.is_open_ended:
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


def _imports_from(part: Part, modules: Collection[str]) -> bool:
    """Whether a part's `imports=` name one of these half-imported modules.

    A package around one of the part's targets does not count. Its `__init__.py` may be about to
    import the old value, so the part is tried at once, and postponed only if that fails.
    """
    words: set[str] = set()  # "from a.b import c" gives "from", "a.b", "import" and "c".
    for edit in part.edits:
        if isinstance(edit, Rebind):
            words.update(re.findall(r"[\w.]+", " ".join(edit.imports)))
    for module in words.intersection(modules):
        contains_a_target = any(target.module.startswith(f"{module}.") for target in part.targets)
        if not contains_a_target:
            return True
    return False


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
