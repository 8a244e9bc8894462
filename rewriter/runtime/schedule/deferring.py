"""Planning for scheduled transforms: live for modules that are loaded, from source for the rest."""

import re
import sys
from collections.abc import Collection

from rewriter.locate import Binding, Definition, Installed, find_functions
from rewriter.model import Part, Rebind, Target, Transform, fits_glob, replaced
from rewriter.planning.subject import Subject
from rewriter.runtime.install.reaching import LivePlanner


class DeferringPlanner(LivePlanner):
    def __init__(self, imported: str | None, running: Collection[str], library: Installed) -> None:
        """`imported` has just run. The modules in `running` will be planned for when they have."""
        super().__init__()
        self.imported, self.running, self.library = imported, running, library

    def is_loaded(self, module: str) -> bool:
        if module == self.imported:
            return True
        if module not in sys.modules or module in self.running:
            return False
        # Outside an import it is safe to wait for a module that another thread is importing.
        spec = getattr(sys.modules[module], "__dict__", {}).get("__spec__")
        return self.imported is None or not getattr(spec, "_initializing", False)

    def loaded(self, glob: str) -> list[str]:
        """The modules that fit a glob and are this planner's to rewrite."""
        names = [self.imported] if self.imported else list(sys.modules) if "*" in glob else [glob]
        return [name for name in names if fits_glob(name, glob) and self.is_loaded(name)]

    def select(self, target: Target, part: Part) -> list[Definition]:
        loaded = self.loaded(target.module)
        can_wait = "*" in target.module and (loaded or exists(target.module))
        if not can_wait and not target.is_open_ended:
            return super().select(target, part)
        return [each for name in loaded for each in within(self.library, name, target, part)]

    def must_wait(self, transform: Transform, unfinished: Collection[str]) -> bool:
        """Whether it would give a value to, or take one from, a module that is half imported."""
        for part in (each for each in transform.parts if each.rebinds):
            own = [target.module for target in part.targets]
            if any(
                self.is_loaded(name) and fits_glob(name, glob)
                for name in unfinished
                for glob in own
            ):
                return True
            imports = (text for e in part.edits if isinstance(e, Rebind) for text in e.imports)
            named = set(re.findall(r"[\w.]+", " ".join(imports))).intersection(unfinished)
            # Its own packages go on to import the old object, so those are worth a try at once.
            if any(not any(glob.startswith(f"{name}.") for glob in own) for name in named):
                return True
        return False

    def reach(self, variants: list[Definition]) -> list[Subject]:
        if self.is_loaded(variants[0].source.module):
            return super().reach(variants)
        # Which of several definitions will run is not known yet, so none can be held against it.
        return [self.subject(variants[0])] if len(variants) == 1 else []


def within(library: Installed, module: str, glob: Target, part: Part) -> list[Definition]:
    """What a glob selects in one of its modules."""
    narrowed = replaced(glob, module=module)
    if not part.rebinds:
        return [*find_functions(library, narrowed)]
    from rewriter.locate.bindings import find_bindings

    names = find_bindings(library, narrowed, part.defines)
    return [Binding.at(name, library.source(module)) for name in names]


def exists(glob: str) -> bool:
    library = Installed()
    return any(map(library.has, library.modules(glob)))
