"""Following a module's name back through imports, to the module that it comes from."""

import functools
import re
from collections.abc import Iterator

from rewriter.locate.library import Library
from rewriter.locate.source import Source
from rewriter.locate.star_offers import StarOffers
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
        self._star_source = functools.cache(library.source)
        self._offers = StarOffers(library, heeds_all=not stars_take_all)

    def trail(self, source: Source, name: str) -> Iterator[Target]:
        """The places that a module's name is imported from, the nearest first.

        If `lib` has `from .models import Model`, and that has `from .big import Big as Model`,
        the trail of `Model` in `lib` is `lib.models:Model`, `lib.models.big:Big`.

        The trail ends at a module that does not import the name, or that has no source. If the name
        stands for a module, the last place has an empty `qualname`. A module on the way may both
        import and define the name, so callers stop at the first definition that they want.
        """
        visited = [Target(source.module, name)]
        while origin := self._direct_origin(source, name):
            if origin in visited:
                # The imports go round, as `from . import name` does in a package's own file. Python
                # then imports the submodule of that name.
                yield from self._first_submodule(visited)
                return
            visited.append(origin)
            yield origin
            if not origin.qualname:  # The name stands for a module.
                return
            next_source = self._library.source(origin.module)
            if next_source is None:
                # It may be a folder without an `__init__.py`, and the name a module in that folder.
                yield from self._first_submodule([origin])
                return
            source, name = next_source, origin.qualname

    def stars(self, source: Source) -> list[str]:
        """The full name of the module of each `import *`, in the file's order."""
        modules = (source.absolute(written) for written in source.outline.stars)
        return [module for module in modules if module]

    def star_origins(self, source: Source, name: str) -> list[Target]:
        """The name in each module whose `import *` brings it, in the file's order."""
        modules = self._stars_that_mention(source, name)
        offering = [each for each in modules if self._exports(each, name, visited={source.module})]
        return [Target(module, name) for module in offering]

    def starred_modules(self, source: Source) -> Iterator[tuple[str, Source | None]]:
        """The name and the source of each module that `source` star-imports, directly or not.

        The source is None for a module that is compiled or missing.
        """
        waiting = self.stars(source)
        seen = set()
        while waiting:
            module = waiting.pop()
            if module in seen:
                continue
            seen.add(module)
            module_source = self._star_source(module)
            yield module, module_source
            if module_source is not None and _may_have_star(module_source):
                waiting += self.stars(module_source)

    def _direct_origin(self, source: Source, name: str) -> Target | None:
        """The place that a module gets a name from directly. None if it does not import it.

        There are three ways, of which the first that applies counts. For the name `x` in `lib`:

            `from a import b as x`                 a:b
            there is a submodule `lib.x`           the module lib.x
            `from a import *`, and `a` has `x`     a:x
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
            if submodule in self.stars(source) and self._exports(submodule, name, visited=set()):
                return Target(submodule, name)
            return module_itself(submodule)
        for module in reversed(self._stars_that_mention(source, name)):  # The last one wins.
            if self._exports(module, name, visited={source.module}):
                return Target(module, name)
        return None

    def _first_submodule(self, names: list[Target]) -> list[Target]:
        """Finds the first of some names that is a submodule: `a:b` is one if module `a.b` exists.

        The result is a list with just that module, or an empty list.
        """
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
            has_computed_all = "__all__" in outline.names  # That could list any name.
            if name.startswith("_") and not has_computed_all:  # `import *` skips private names.
                return False
        if name in outline.names or name in outline.origins:
            return True
        if source.is_package and self._library.has(f"{module}.{name}"):
            # A submodule becomes an attribute of its package once it is imported. A mention in the
            # package's file is taken for such an import.
            return source.may_mention(name)
        inner_modules = self._stars_that_mention(source, name)
        return any(self._exports(inner, name, visited) for inner in inner_modules)

    def _stars_that_mention(self, source: Source, name: str) -> list[str]:
        """The star-imported modules that are worth parsing, in the search for a name.

        See `StarOffers`.
        """
        if not source.outline.stars:
            return []
        package = source.module.partition(".")[0]

        def compute() -> list[str]:
            starred = self.stars(source)
            return [module for module in starred if self._offers.may_bind(module, name, package)]

        key = ("stars", source.module, name, self._stars_take_all)
        return self._library.remember(package, key, compute)


def _may_have_star(source: Source) -> bool:
    """A quick test for `import *`, which saves parsing the many modules that have none."""
    return re.search(rb"import[\s\\]*\*", source.data) is not None


def makes_names_at_run_time(source: Source) -> bool:
    """Whether a module may have names that no statement binds, as a lazy package has."""
    if source.may_mention("globals()") or source.may_mention("sys.modules[__name__]"):
        return True
    return source.may_mention("__getattr__") and "__getattr__" in source.outline.names


def doubt_of_unbound(source: Source, name: str) -> str:
    """Why a module may have a name that none of its statements binds. Empty if it cannot."""
    # Python itself sets such names as `__file__`.
    is_special = name.startswith("__") and name.endswith("__")
    if is_special or makes_names_at_run_time(source):
        return f"{source.name} makes names as it runs"
    return ""
