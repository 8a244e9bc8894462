"""The modules of one release, whether they lie in a wheel or in a source archive.

A *member* is a file in the archive. Nothing is extracted, so no member's name becomes a real path.
"""

import functools
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import suppress
from email.message import Message
from email.parser import BytesHeaderParser

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from rewriter.locate import Source
from rewriter.releases.module_paths import ModulePaths, module_name


class Archive(ABC):
    """An open wheel or source archive, in which modules are looked up by name."""

    def __init__(
        self, name: str, identity: str, modules: dict[str, str], metadata_member: str | None
    ) -> None:
        """`name` is the published file's name, and `identity` a hash that stands for its content.

        `modules` maps each module's path in site-packages to its member, as "lib/a.py" to
        "lib-1.0/src/lib/a.py". A path that does not end in ".py" is a compiled module.
        """
        self.name = name
        self.identity = identity
        self.metadata_member = metadata_member
        self.python_members = {path: modules[path] for path in modules if path.endswith(".py")}
        # "lib/_fast.cpython-312-x86_64-linux-gnu.so" is the module at "lib/_fast".
        extensions = {path.partition(".")[0] for path in modules if not path.endswith(".py")}
        self._paths = ModulePaths(self.python_members, extensions)

    @abstractmethod
    def read(self, member: str) -> bytes:
        """The content of a member that is a Python file or the metadata."""

    def prefetch_members(self, members: list[str]) -> None:  # noqa: B027
        """Get ready to read these members. Only an archive that is still on a server has to."""

    def prefetch(self, modules: Iterable[str]) -> None:
        """Get ready to read these modules. Names that have no Python source are ignored."""
        paths = [self._paths.file_of(module) for module in modules]
        self.prefetch_members([self.python_members[path] for path in paths if path is not None])

    # A `Source` remembers its digest and outline, so reusing the object saves working them out.
    @functools.lru_cache(maxsize=16)  # noqa: B019
    def source(self, module: str) -> Source | None:
        """A module's source, under a path that starts with the archive's name."""
        path = self._paths.file_of(module)
        if path is None:
            return None
        return Source(module, f"{self.name}/{path}", self.read(self.python_members[path]))

    def sources(self, package: str = "") -> Iterator[Source]:
        """The source of each module in a package, or in the whole archive by default.

        Each has a path such as "lib/train.py", without the archive's name in front.
        """
        paths = self._paths.files_in(package)
        self.prefetch_members([self.python_members[path] for path in paths])
        for path in paths:
            yield Source(module_name(path), path, self.read(self.python_members[path]))

    def children(self, package: str) -> list[str]:
        """The full names of the modules and packages directly in a package, sorted."""
        return self._paths.children(package)

    def holds(self, package: str) -> bool:
        """Whether the archive has Python source of a top-level package."""
        return self._paths.has_top_level(package)

    def has(self, module: str) -> bool:
        """Whether there is such a module, with or without Python source."""
        return self._paths.has(module)

    @property
    def requires_python(self) -> str | None:
        """The metadata's `Requires-Python`, such as ">=3.12". None if it has none."""
        stated = self._metadata["Requires-Python"]
        return None if stated is None else str(stated)

    @property
    def requirements(self) -> list[str]:
        """The metadata's `Requires-Dist` lines."""
        return [str(line) for line in self._metadata.get_all("Requires-Dist", ())]

    @property
    def packages(self) -> set[str]:
        """The top-level packages and modules of which it has Python source."""
        return {path.partition("/")[0].removesuffix(".py") for path in self.python_members}

    def versions_allowed(self, distribution: str) -> SpecifierSet:
        """The versions of another distribution that the metadata's `Requires-Dist` lines allow.

        Requirements of extras and of other platforms are ignored. An empty set allows any version.
        """
        allowed = SpecifierSet()
        for line in self.requirements:
            with suppress(ValueError):  # Old releases have requirements that no longer parse.
                requirement = Requirement(line)
                marker = requirement.marker
                applies = marker is None or marker.evaluate({"extra": ""})
                if applies and canonicalize_name(requirement.name) == distribution:
                    allowed &= requirement.specifier
        return allowed

    @functools.cached_property
    def _metadata(self) -> Message:
        """The headers of METADATA or PKG-INFO. There are none if the archive lacks that file."""
        if self.metadata_member is None:
            return Message()
        return BytesHeaderParser().parsebytes(self.read(self.metadata_member))
