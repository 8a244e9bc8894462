"""One file that a codemod is given, with the files around it, as a `Library`."""

from collections.abc import Iterator
from pathlib import Path

from rewriter.locate import Library, ReleaseId, Source, distributions


class Checkout(Library):
    """A library in which one file is being edited, and the others are read from disk."""

    def __init__(self, file: Source, root: Path | None) -> None:
        """`root` is the folder that holds the file's top-level package, if that is known."""
        self.file = file
        self.root = root
        # The version to assume for each distribution whose version the files do not state. `port`
        # sets this again for each version that it tries.
        self.assumed_versions: dict[str, str] = {}

    def source(self, module: str) -> Source | None:
        """The file that is being edited, or another module under `root`. None if there is none."""
        if module == self.file.module:
            return self.file
        if self.root is None:
            return None
        stem = self.root.joinpath(*module.split("."))
        for path in (stem / "__init__.py", Path(f"{stem}.py")):
            if path.is_file():
                return Source(module, str(path), path.read_bytes())
        return None

    def children(self, package: str) -> list[str]:
        """The submodules of a package, which the planner searches for a glob's targets.

        Only the submodule that is or contains the edited file is listed, so that a glob selects
        nothing in other files.
        """
        if not self.file.module.startswith(f"{package}."):
            return []
        child, _, _ = self.file.module.removeprefix(f"{package}.").partition(".")
        return [f"{package}.{child}"]

    def version(self, distribution: str, module: str) -> str | None:
        """The version that the checkout states, or else the assumed one, if there is any."""
        if self.root is not None:
            stated = distributions.version(distribution, module, self.source)
            if stated:
                return stated
        return self.assumed_versions.get(distribution)

    def release(self, module: str) -> ReleaseId | None:
        """The release for messages to name. None unless the checkout states its version."""
        package, _, _ = module.partition(".")
        name = distributions.canonical(package)
        if name in self.assumed_versions:  # No message should name a release that was made up.
            return None
        version = self.version(name, module)
        return ReleaseId(name, version) if version else None


def possible_checkouts(path: Path, data: bytes, packages: set[str]) -> Iterator[Checkout]:
    """A checkout for each module name that a file may have, the shortest name first.

    `data` is the file's content. A module name starts at a segment of the path that is one of the
    top-level `packages`. There may be several such segments, since a repository often has its
    package's name: `shop/shop/till.py` may be `shop.till` or `shop.shop.till`.
    """
    segments = path.with_suffix("").parts
    for index in reversed(range(len(segments))):
        if segments[index] not in packages:
            continue
        folders_above, module_segments = segments[:index], segments[index:]
        # A relative path was made up from a module's name, so there is no folder to read.
        root = Path(*folders_above) if path.is_absolute() else None
        if root is not None and _is_package(root):
            continue  # This segment lies inside a package, so it is no top-level package.
        module = ".".join(module_segments).removesuffix(".__init__")
        yield Checkout(Source(module, str(path), data), root)


def _is_package(folder: Path) -> bool:
    """Whether a folder is a package. A stray `src/__init__.py` does not make `src` one."""
    return folder.name != "src" and (folder / "__init__.py").exists()
