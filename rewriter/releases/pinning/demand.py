"""What one line or entry of a project's files asks of one distribution."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Self

from packaging.markers import Marker
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

_QUOTED = re.compile(r"""["']([^"']*)["']""")
_ABOUT_EXTRAS = re.compile(r"\b(extra|extras|dependency_groups)\b")


@dataclass(frozen=True)
class Demand:
    name: str  # The distribution's, in canonical form.
    specifier: SpecifierSet
    file: str  # As messages show it.
    markers: tuple[str, ...] = ()  # It counts where any of them holds, or if there is none.
    is_locked: bool = False
    is_optional: bool = False  # It belongs to an extra or a group, or is one of several choices.
    # The URL or path that it is taken from in place of an index. That may hold a password.
    origin: str | None = field(default=None, repr=False)

    @classmethod
    def parse(cls, text: str, file: str, *, is_optional: bool = False) -> Self:
        """From a text such as "Lib[fast]==1.2; os_name == 'nt'". A bad one raises `ValueError`."""
        requirement = Requirement(text.strip())
        marker = str(requirement.marker or "")
        return cls(
            canonicalize_name(requirement.name),
            requirement.specifier,
            file,
            markers=(marker,) if marker else (),
            is_optional=is_optional or bool(_ABOUT_EXTRAS.search(marker)),
            origin=requirement.url,
        )

    @property
    def version(self) -> Version | None:
        """The one release that it asks for, as "==1.2" does and "==1.*" does not."""
        for clause in self.specifier:
            if clause.operator in ("==", "===") and self.origin is None:
                with suppress(InvalidVersion):
                    return Version(clause.version)
        return None

    def applies_to(self, environment: Mapping[str, str]) -> bool:
        """Whether it counts for a Python whose marker variables have these values."""
        return not self.markers or any(_may_hold(marker, environment) for marker in self.markers)


def _may_hold(marker: str, environment: Mapping[str, str]) -> bool:
    """Whether a marker holds with no extra, or with one that it names: any may be installed."""
    names = _QUOTED.findall(marker) if _ABOUT_EXTRAS.search(marker) else []
    for name in ("", *names):
        chosen: dict[str, Any] = {"extra": name, "extras": {name}, "dependency_groups": {name}}
        try:
            if Marker(marker).evaluate({**environment, **chosen}):
                return True
        except (ValueError, KeyError):  # The installed `packaging` cannot decide it.
            return True
    return False
