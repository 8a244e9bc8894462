"""The Python files in a package, a directory or a file, each with the name of its module."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from rewriter.errors import RewriteError
from rewriter.locate import Installed, Source
from rewriter.locate.distributions import canonical


class File(NamedTuple):
    module: str
    path: str
    size: int
    data: bytes | None = None  # Given for a member of an archive, which `open` cannot reach.

    def read(self) -> Source:
        data = Path(self.path).read_bytes() if self.data is None else self.data
        return Source(self.module, self.path, data)


def files(place: str, complain: Callable[[OSError], None]) -> list[File]:
    """The files at a path, or else in the installed package of that name."""
    path = os.path.expanduser(place)
    if os.path.isdir(path):
        found = list(in_directory(path, complain))
    elif os.path.isfile(path):
        package = _package_of(Path(path).absolute().parent)
        found = [File(_module(package, os.path.basename(path)), path, os.path.getsize(path))]
    else:
        found = [file for package in _packages(place) for file in _in_package(package, complain)]
    if not found:
        raise RewriteError(f"{place} holds no Python source")
    return found


def _packages(name: str) -> list[str]:
    """The packages that a name means, as one imports them or as one installs them."""
    library = Installed()
    if all(part.isidentifier() for part in name.split(".")):
        for spelling in (name, name.lower()):
            if library.source(spelling) or library.children(spelling):
                return [spelling]
        if "." not in name and library.has(name):
            return [name]
    from importlib.metadata import packages_distributions

    owned = packages_distributions().items()
    if packages := [p for p, owners in owned if canonical(name) in map(canonical, owners)]:
        return sorted(filter(str.isidentifier, packages))
    raise RewriteError(f"{name!r} is neither a file, a directory nor an installed package")


def _in_package(package: str, complain: Callable[[OSError], None]) -> Iterator[File]:
    library = Installed()
    top = library.source(package)
    if top and top.is_package and os.path.isfile(top.path):
        # By path, which also reaches files whose names no `import` could spell.
        return in_directory(os.path.dirname(top.path), complain, tuple(package.split(".")))
    return (File(s.module, s.path, len(s.data), s.data) for s in library.walk(package))


def is_entered(folder: str) -> bool:
    return not os.path.basename(folder).startswith((".", "__pycache__"))


def in_directory(
    top: str,
    complain: Callable[[OSError], None],
    package: tuple[str, ...] = (),
    enters: Callable[[str], bool] = is_entered,
) -> Iterator[File]:
    package = package or _package_of(Path(os.path.abspath(top)))
    # For each folder, its dotted name and whether a regular package holds it.
    known = {top: (package, bool(package))}
    for folder, folders, names in os.walk(top, onerror=complain):
        parts, is_held = known[folder]
        if "__init__.py" in names and not is_held:  # What is above, such as `src`, is no package.
            parts, is_held = parts[-1:], True
        folders[:] = [name for name in sorted(folders) if enters(os.path.join(folder, name))]
        known |= {os.path.join(folder, name): ((*parts, name), is_held) for name in folders}
        for name in sorted(name for name in names if name.endswith(".py")):
            path = os.path.join(folder, name)
            if os.path.isfile(path):
                yield File(_module(parts, name), path, os.path.getsize(path))
            else:
                complain(OSError(0, "not a regular file", path))


def _package_of(folder: Path) -> tuple[str, ...]:
    if folder.name and os.path.isfile(folder / "__init__.py"):
        return *_package_of(folder.parent), folder.name
    return ()


def _module(package: tuple[str, ...], filename: str) -> str:
    return ".".join(package if filename == "__init__.py" else (*package, Path(filename).stem))
