"""Which distribution supplies the top-level package that a target lies in.

Mostly the two have one name. Where they do not, as PyYAML supplies yaml, only a wheel can tell.
"""

import sys
from collections.abc import Iterable
from contextlib import suppress

from rewriter.errors import RewriteError
from rewriter.locate import distributions
from rewriter.releases.catalog import Catalog
from rewriter.releases.inventory import NoSuchPackageError
from rewriter.releases.wheel import UnavailableError


class Suppliers:
    """Finds the distribution of each package, and remembers it.

    A search downloads wheels, so it has two stages. `look_among_named` runs for every transform,
    to tell which concern the user's ranges. `settle` runs only when a package's source is needed.
    """

    def __init__(self, catalog: Catalog, required: list[str]) -> None:
        """`required` has the distributions that the transforms name in `requires`."""
        self._catalog = catalog
        self._required = required
        self._by_package: dict[str, str] = {}

    def known(self, package: str) -> str | None:
        """The supplier of a package, if it has been found already."""
        return self._by_package.get(package)

    def supplies_a_target(self, distribution: str) -> bool:
        """Whether a distribution is known to have a package that some transform targets.

        Only then is its source needed. Of any other, the version is enough.
        """
        return distribution in self._by_package.values()

    def look_among_named(self, package: str) -> None:
        """The first stage of the search, which may leave the supplier unknown.

        It is the distribution of the package's own name, if the user or a `requires` names that.
        Otherwise it is the first that the user has named whose wheel has the package.
        """
        same_name = distributions.canonical(package)
        if same_name in self._catalog.named or same_name in self._required:
            self._by_package[package] = same_name
        elif package not in self._by_package:
            supplier = self._first_with(package, self._catalog.named)
            if supplier:
                self._by_package[package] = supplier

    def settle(self, package: str) -> str:
        """The supplier of a package, after the second stage of the search if it is still unknown.

        That looks in the wheels of the required distributions that supply nothing yet. If none has
        the package, the supplier is taken to have the package's name.
        """
        if package not in self._by_package:
            if package in sys.stdlib_module_names:
                raise RewriteError(f"{package} is part of Python, and has no published releases")
            unclaimed = [name for name in self._required if not self.supplies_a_target(name)]
            supplier = self._first_with(package, unclaimed)
            self._by_package[package] = supplier or distributions.canonical(package)
        return self._by_package[package]

    def _first_with(self, package: str, names: Iterable[str]) -> str | None:
        """The first of these distributions that has the package."""
        for name in names:
            with suppress(NoSuchPackageError):
                if self._newest_wheel_has(name, package):
                    return name
        return None

    def _newest_wheel_has(self, distribution: str, package: str) -> bool:
        """Whether the package is in the distribution's newest wheel that can be read."""
        for release in reversed(self._catalog.candidates(distribution)):
            with suppress(UnavailableError):
                return self._catalog.wheel(release).holds(package)
        return False
