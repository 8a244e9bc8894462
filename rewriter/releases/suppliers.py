"""Which distribution supplies the top-level package that a target lies in.

Usually the distribution and the package have the same name. Where they differ, as with PyYAML and
yaml, only the files in a release can tell.
"""

import sys
from collections.abc import Iterable
from contextlib import suppress

from rewriter.errors import RewriteError
from rewriter.locate import distributions
from rewriter.releases.catalog import Catalog
from rewriter.releases.inventory import NoSuchPackageError
from rewriter.releases.limits import UnavailableError


class Suppliers:
    """Finds and remembers the *supplier* of each targeted package: the distribution that has it.

    A search opens releases, so it has two stages. `look_among_named` runs for every transform,
    to tell which transforms concern the user's ranges. `settle` runs only when a package's source
    is needed.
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

        Only such a distribution's source is needed. For any other, the version is enough.
        """
        return distribution in self._by_package.values()

    def look_among_named(self, package: str) -> None:
        """Record a package's supplier, if the first stage of the search finds one.

        A distribution with the package's own name is taken if the user has given a range for it,
        or a transform requires it. Otherwise the archives of the user's distributions are searched
        for the package. If none has it, the supplier stays unknown.
        """
        same_name = distributions.canonical(package)
        if same_name in self._catalog.named or same_name in self._required:
            self._by_package[package] = same_name
        elif package not in self._by_package:
            supplier = self._find_supplier_among(package, self._catalog.named)
            if supplier:
                self._by_package[package] = supplier

    def settle(self, package: str) -> str:
        """Return a package's supplier. If that is still unknown, decide on one and record it.

        This second stage of the search looks in the archives of the required distributions that are
        not yet the supplier of any package. If none has the package, the supplier is assumed to
        have the package's name.
        """
        if package not in self._by_package:
            if package in sys.stdlib_module_names:
                raise RewriteError(f"{package} is part of Python, and has no published releases")
            unclaimed = [name for name in self._required if not self.supplies_a_target(name)]
            supplier = self._find_supplier_among(package, unclaimed)
            self._by_package[package] = supplier or distributions.canonical(package)
        return self._by_package[package]

    def _find_supplier_among(self, package: str, names: Iterable[str]) -> str | None:
        """The first of these distributions whose archive has the package, or None if none has."""
        for name in names:
            with suppress(NoSuchPackageError):
                if self._newest_archive_has(name, package):
                    return name
        return None

    def _newest_archive_has(self, distribution: str, package: str) -> bool:
        """Whether the package is in the distribution's newest archive that can be read."""
        for release in reversed(self._catalog.candidates(distribution)):
            with suppress(UnavailableError):
                return self._catalog.open_archive(release).holds(package)
        return False
