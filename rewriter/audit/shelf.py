"""The libraries that patches are judged against: some releases, and else what is installed."""

import functools
import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from rewriter.errors import RewriteError
from rewriter.locate import Library, ReleaseId, Source
from rewriter.locate.distributions import canonical
from rewriter.releases.archive import Archive
from rewriter.releases.release import Release

# Run by the other Python. Finding a top-level package imports nothing of it.
_QUESTION = """
import json, sys
sys.path[:] = [folder for folder in sys.path if folder]
from importlib import util
name = sys.argv[1]
spec, release = util.find_spec(name), None
if spec and sys.argv[2:]:
    from importlib import metadata
    try:
        release = name, metadata.version(name)
    except metadata.PackageNotFoundError:
        owners = getattr(metadata, "packages_distributions", dict)().get(name)
        release = owners and (owners[0], metadata.version(owners[0]))
folders = list(spec and spec.submodule_search_locations or ())
print(json.dumps([spec and spec.origin, folders, release]))
"""


class Shelf(Library):
    def __init__(
        self, releases: list[Release], archive: Callable[[Release], Archive], rest: Library
    ) -> None:
        self.releases, self.rest = releases, rest
        self.archive = functools.cache(archive)
        self.holder = functools.cache(self._holder)
        self._walk = functools.lru_cache(maxsize=2)(self._texts)
        self._source = functools.lru_cache(maxsize=256)(self._read)
        self._has = functools.cache(self._is_there)

    def source(self, module: str) -> Source | None:
        return self._source(module)

    def has(self, module: str) -> bool:
        return self._has(module)

    def children(self, package: str) -> list[str]:
        held = self.holder(package.partition(".")[0])
        return self.archive(held).children(package) if held else self.rest.children(package)

    def version(self, distribution: str, module: str) -> str | None:
        named = (each for each in self.releases if each.name == distribution)
        return next((str(each.version) for each in named), None) or self.rest.version(
            distribution, module
        )

    def release(self, module: str) -> ReleaseId | None:
        held = self.holder(module.partition(".")[0])
        return ReleaseId(held.name, str(held.version)) if held else self.rest.release(module)

    def requires_python(self, module: str) -> str | None:
        release = self.holder(module.partition(".")[0])
        return (
            self.archive(release).requires_python if release else self.rest.requires_python(module)
        )

    def walk(self, package: str) -> list[Source]:
        return self._walk(package)

    def identity(self, package: str) -> str | None:
        return self.archive(held).identity if (held := self.holder(package)) else None

    def _holder(self, package: str) -> Release | None:
        alike = sorted(self.releases, key=lambda each: each.name != canonical(package))
        return next((each for each in alike if self.archive(each).holds(package)), None)

    def _read(self, module: str) -> Source | None:
        held = self.holder(module.partition(".")[0])
        with suppress(ImportError, ValueError):  # A name that no finder can take.
            return self.archive(held).source(module) if held else self.rest.source(module)
        return None

    def _is_there(self, module: str) -> bool:
        if held := self.holder(module.partition(".")[0]):
            return self.archive(held).has(module)
        with suppress(ImportError, ValueError):
            return self.rest.has(module)
        return False

    def _texts(self, package: str) -> list[Source]:
        """Every module of a package."""
        held = self.holder(package)
        if package in sys.stdlib_module_names and not held:
            return list(filter(None, [self.source(package)]))
        return list(self.archive(held).sources(package) if held else self.rest.walk(package))


class Elsewhere(Library):
    """What is installed for another Python, which is asked only where each package lies."""

    def __init__(self, python: str) -> None:
        inside = (os.path.join(python, each) for each in ("bin/python", "Scripts/python.exe"))
        self.python = next(filter(os.path.isfile, inside), os.path.expanduser(python))
        self._about = functools.cache(self._ask)
        self._about("sys")  # A wrong path should be an error, and not make every site unavailable.

    def source(self, module: str) -> Source | None:
        package, *rest = module.split(".")
        origin, _, _ = self._about(package)
        files = [str(origin)] if not rest else []
        files += (
            f"{place}{end}"
            for place in self._places(module)
            if rest
            for end in ("/__init__.py", ".py")
        )
        found = next(
            (file for file in files if file.endswith(".py") and os.path.isfile(file)), None
        )
        return Source(module, found, Path(found).read_bytes()) if found else None

    def has(self, module: str) -> bool:
        above, _, _ = module.rpartition(".")
        return module in self.children(above) if above else any(self._about(module)[:2])

    def children(self, package: str) -> list[str]:
        entries = (
            e for place in self._places(package) if os.path.isdir(place) for e in os.scandir(place)
        )
        names = {
            e.name.partition(".")[0]
            for e in entries
            if e.is_dir() or e.name.endswith((".py", ".so", ".pyd"))
        }
        return sorted(f"{package}.{name}" for name in names - {"__init__", "__pycache__", ""})

    def version(self, distribution: str, module: str) -> str | None:
        return found.version if (found := self.release(distribution)) else None

    def release(self, module: str) -> ReleaseId | None:
        found = self._about(module.partition(".")[0].replace("-", "_"), "release")[2]
        return ReleaseId(canonical(found[0]), found[1]) if found else None

    def _places(self, module: str) -> Iterator[str]:
        package, *rest = module.split(".")
        return (os.path.join(folder, *rest) for folder in self._about(package)[1])

    def _ask(self, package: str, *more: str) -> tuple[str | None, list[str], list[str] | None]:
        try:
            command = [self.python, "-c", _QUESTION, package, *more]
            done = subprocess.run(
                command, capture_output=True, check=True, timeout=60, stdin=subprocess.DEVNULL
            )
            origin, folders, release = json.loads(done.stdout.splitlines()[-1])
        except (OSError, ValueError, IndexError, subprocess.SubprocessError):
            cause = "it is neither a Python nor a virtual environment"
            raise RewriteError(f"--python {self.python} cannot be used: {cause}") from None
        return origin, folders, release
