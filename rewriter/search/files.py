"""The Python files in a package, a directory or a file, each with the name of its module."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from rewriter.errors import RewriteError
from rewriter.locate import Installed, Source
from rewriter.locate.distributions import canonical
from rewriter.locate.syntax import is_dotted_name

Complain = Callable[[OSError], None]  # Is told of each file or folder that cannot be read.
Package = tuple[str, ...]  # The parts of a dotted name.


class File(NamedTuple):
    """A file that has not been read yet. It is a tuple, which is quick to send to a worker."""

    module: str
    path: str
    size: int
    data: bytes | None = None  # Given for a member of an archive, which `open` cannot reach.

    @classmethod
    def holding(cls, source: Source) -> "File":
        """A file whose content is at hand already, as a member of an archive is."""
        return cls(source.module, source.path, size=len(source.data), data=source.data)

    def read(self) -> Source:
        data = Path(self.path).read_bytes() if self.data is None else self.data
        return Source(self.module, self.path, data)


def files(place: str, complain: Complain) -> list[File]:
    """The Python files to search in `place`: a directory, a file, or else an installed package.

    `complain` is called with the error for each folder or file that has to be skipped.
    """
    path = os.path.expanduser(place)
    if os.path.isdir(path):
        found = list(in_directory(path, complain))
    elif os.path.isfile(path):
        found = [_file_at(path, _package_of(Path(path).absolute().parent))]
    else:
        found = []
        for package in _installed_packages(place):
            found += _files_in_package(package, complain)
    if not found:
        raise RewriteError(f"{place} holds no Python source")
    return found


def _installed_packages(name: str) -> list[str]:
    """The importable packages for an import name (`yaml`) or a distribution's name (`PyYAML`)."""
    library = Installed()
    if is_dotted_name(name):
        for spelling in (name, name.lower()):
            if library.source(spelling) or library.children(spelling):
                return [spelling]
        if "." not in name and library.has(name):
            return [name]  # A compiled module. The caller will report that it has no source.

    from importlib.metadata import packages_distributions  # It is slow to import.

    packages = [
        package
        for package, distributions in packages_distributions().items()
        if canonical(name) in map(canonical, distributions)
    ]
    if not packages:
        raise RewriteError(f"{name!r} is neither a file, a directory nor an installed package")
    return sorted(package for package in packages if package.isidentifier())


def _files_in_package(package: str, complain: Complain) -> Iterator[File]:
    """The files of an installed package or module."""
    library = Installed()
    init_source = library.source(package)
    if init_source and init_source.is_package and os.path.isfile(init_source.path):
        # A regular package on disk. Walking its folder also finds files that cannot be imported.
        folder = os.path.dirname(init_source.path)
        yield from in_directory(folder, complain, tuple(package.split(".")))
        return
    # It is a single module, a namespace package, or in an archive.
    for source in library.walk(package):
        yield File.holding(source)


def is_entered(folder: str) -> bool:
    """Whether a search enters a folder. It enters all but hidden ones and `__pycache__`."""
    return not os.path.basename(folder).startswith((".", "__pycache__"))


@dataclass(frozen=True)
class _Folder:
    package: Package
    is_in_regular_package: bool  # Whether it, or a folder above it, has an `__init__.py`.


def in_directory(
    top: str,
    complain: Complain,
    package: Package = (),
    enters: Callable[[str], bool] = is_entered,
) -> Iterator[File]:
    """The `.py` files under a folder, in order, each named as a module.

    `package` has the parts of the dotted name of `top`, if known. `enters` says which subfolders to
    search. `complain` is called with the error for each folder or file that has to be skipped.
    """
    package = package or _package_of(Path(os.path.abspath(top)))
    folders = {top: _Folder(package, is_in_regular_package=bool(package))}
    for path, subfolders, filenames in os.walk(top, onerror=complain):
        folder = folders[path]
        if "__init__.py" in filenames and not folder.is_in_regular_package:
            # A top-level package starts here. So keep only this folder's name: `src/lib` is "lib".
            folder = _Folder(folder.package[-1:], is_in_regular_package=True)
        # `os.walk` descends only into the subfolders that are left in this list.
        subfolders[:] = [name for name in sorted(subfolders) if enters(os.path.join(path, name))]
        for name in subfolders:
            inner = _Folder((*folder.package, name), folder.is_in_regular_package)
            folders[os.path.join(path, name)] = inner
        for filename in sorted(name for name in filenames if name.endswith(".py")):
            file_path = os.path.join(path, filename)
            if os.path.isfile(file_path):
                yield _file_at(file_path, folder.package)
            else:
                complain(OSError(0, "not a regular file", file_path))


def _package_of(folder: Path) -> Package:
    """A folder's dotted name, by the `__init__.py` files in it and above it."""
    if folder.name and os.path.isfile(folder / "__init__.py"):
        return (*_package_of(folder.parent), folder.name)
    return ()


def _file_at(path: str, package: Package) -> File:
    filename = os.path.basename(path)
    parts = package if filename == "__init__.py" else (*package, Path(filename).stem)
    return File(module=".".join(parts), path=path, size=os.path.getsize(path))
