"""Planning for scheduled transforms: live for modules that are loaded, from source for the rest."""

import sys
from collections.abc import Collection

from rewriter.locate import Definition, Installed
from rewriter.model import Target, fits
from rewriter.planning.stack import Subject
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
        return [name for name in names if fits(name, glob) and self.is_loaded(name)]

    def select(self, target: Target) -> list[Definition]:
        loaded = self.loaded(target.module)
        can_wait = "*" in target.module and (loaded or exists(target.module))
        if not can_wait and not target.is_open_ended:
            return super().select(target)
        narrowed = (Target(name, target.qualname) for name in loaded)
        return [function for each in narrowed for function in self.library.functions(each)]

    def reach(self, variants: list[Definition]) -> list[Subject]:
        if self.is_loaded(variants[0].source.module):
            return super().reach(variants)
        # Which of several definitions will run is not known yet, so none can be held against it.
        return [self.subject(variants[0])] if len(variants) == 1 else []


def exists(glob: str) -> bool:
    library = Installed()
    return any(map(library.has, library.modules(glob)))
