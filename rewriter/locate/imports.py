"""Following a module's name back through imports, to the module that it comes from."""

import functools
import re
from collections.abc import Iterator

from rewriter.locate.library import Library
from rewriter.locate.source import Source
from rewriter.model import Target


def module_itself(module: str) -> Target:
    """The target that stands for a whole module: it has no qualified name."""
    return Target(module, "")


class Imports:
    """Follows `import`, `from ... import` and `import *` between the modules of one library."""

    def __init__(self, library: Library, *, stars_take_all: bool = False) -> None:
        """With `stars_take_all`, `import *` also takes private names and ignores `__all__`."""
        self._library = library
        self._stars_take_all = stars_take_all
        # A package such as transformers star-imports thousands of modules, for every name.
        self._star_source = functools.cache(library.source)

    def trail(self, source: Source, name: str) -> Iterator[Target]:
        """The places that a module's name is imported from, the nearest first.

        If `lib` has `from .models import Model`, and that has `from .big import Big as Model`,
        the trail of `Model` in `lib` is `lib.models:Model`, `lib.models.big:Big`.

        It ends where the name is not imported, at a module without source, or at `module_itself`
        if the name stands for a module. A module on the way may define the name as well, so
        callers stop where they find what they look for.
        """
        current = Target(source.module, name)
        visited = []
        while current not in visited:
            visited.append(current)
            origin = self._origin(source, current.qualname)
            if origin is None:
                return
            if origin not in visited:  # Otherwise the loop is about to end.
                yield origin
            following = self._library.source(origin.module) if origin.qualname else None
            # With no source to go on in, the trail ends. But the name may be a module in a folder
            # that has no `__init__.py`.
            if following is None:
                yield from self._submodules([origin])
                return
            source, current = following, origin
        # The imports go round, as `from . import name` does in a package's own file. Python then
        # imports the submodule of that name.
        yield from self._submodules(visited)

    def stars(self, source: Source) -> list[str]:
        """The full name of the module of each `import *`, in the file's order."""
        modules = (source.absolute(written) for written in source.outline.stars)
        return [module for module in modules if module]

    def starred_modules(self, source: Source) -> Iterator[tuple[str, Source | None]]:
        """Each module whose names `import *` may bring here, at any depth, with its source."""
        waiting = self.stars(source)
        seen = set()
        while waiting:
            module = waiting.pop()
            if module in seen:
                continue
            seen.add(module)
            starred = self._star_source(module)
            yield module, starred
            if starred and _may_have_star(starred):
                waiting += self.stars(starred)

    def _origin(self, source: Source, name: str) -> Target | None:
        """The place that a module gets a name from directly. None if it does not import it.

        It looks for an import of that very name, then a submodule, and then an `import *`.
        """
        if name in source.outline.origins:
            dotted = source.absolute(source.outline.origins[name])
            if dotted is None:  # A relative import that leaves the top-level package.
                return None
            module, _, imported = dotted.rpartition(".")
            return Target(module, imported) if module else module_itself(dotted)
        submodule = f"{source.module}.{name}"
        if source.is_package and self._library.has(submodule):
            # `from .tool import *` puts the function `tool` in the place of its module.
            if submodule in self.stars(source) and self._exports(submodule, name, set()):
                return Target(submodule, name)
            return module_itself(submodule)
        for module in reversed(self._stars_that_mention(source, name)):  # The last one wins.
            if self._exports(module, name, {source.module}):
                return Target(module, name)
        return None

    def _submodules(self, names: list[Target]) -> list[Target]:
        """The first of these names that is a submodule of its package, in a list, or else []."""
        for name in names:
            submodule = f"{name.module}.{name.qualname}"
            if name.qualname and self._library.has(submodule):
                return [module_itself(submodule)]
        return []

    def _exports(self, module: str, name: str, visited: set[str]) -> bool:
        """Whether source shows that `from module import *` binds a name.

        `visited` has the modules that were asked already, since star imports can go in a circle.
        """
        source = self._star_source(module)
        if source is None or module in visited:
            return False
        visited.add(module)
        outline = source.outline
        if not self._stars_take_all:
            if outline.exported is not None:  # A written-out `__all__` settles it.
                return name in outline.exported
            # A private name is left out, unless an `__all__` that cannot be read may list it.
            if name.startswith("_") and "__all__" not in outline.names:
                return False
        if name in outline.names or name in outline.origins:
            return True
        if source.is_package and self._library.has(f"{module}.{name}"):
            return source.may_mention(name)  # A submodule is an attribute once it is imported.
        inner = self._stars_that_mention(source, name)
        return any(self._exports(starred, name, visited) for starred in inner)

    def _stars_that_mention(self, source: Source, name: str) -> list[str]:
        """The star-imported modules that are worth parsing, in the search for a name.

        Those are the ones whose text has the name, or that star-import such a module in turn.
        """
        if not source.outline.stars:
            return []
        package = source.module.partition(".")[0]

        def mentions(module: str, visited: set[str]) -> bool:
            if module.partition(".")[0] != package:
                # Kept without a look, since the answer is cached by this package's files alone.
                return True
            starred = self._star_source(module)
            if starred is None or module in visited:
                return False
            visited.add(module)
            if starred.may_mention(name):
                return True
            inner = self.stars(starred) if _may_have_star(starred) else []
            return any(mentions(other, visited) for other in inner)

        def compute() -> list[str]:
            return [module for module in self.stars(source) if mentions(module, set())]

        return self._library.remember(package, ("stars", source.module, name), compute)


def _may_have_star(source: Source) -> bool:
    """A quick test for `import *`, which saves parsing the many modules that have none."""
    return re.search(rb"import[\s\\]*\*", source.data) is not None


def makes_names_at_run_time(source: Source) -> bool:
    """Whether a module may have names that no statement binds, as a lazy package has."""
    if source.may_mention("globals()") or source.may_mention("sys.modules[__name__]"):
        return True
    return source.may_mention("__getattr__") and "__getattr__" in source.outline.names
