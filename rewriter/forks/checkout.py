"""One file that a codemod is given, with the files around it, as a `Library`."""

from collections.abc import Iterator
from pathlib import Path

from rewriter.locate import Library, ReleaseId, Source, distributions


class Checkout(Library):
    def __init__(self, file: Source, root: Path | None) -> None:
        """`root` is the folder that holds the file's top-level package, if that is known."""
        self.file = file
        self.root = root
        # For distributions whose version the files do not state: the one to plan with.
        self.assumed_versions: dict[str, str] = {}

    def source(self, module: str) -> Source | None:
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
        """Only the child on the way to the file, so that a glob selects nothing in any other."""
        if not self.file.module.startswith(f"{package}."):
            return []
        child, _, _ = self.file.module.removeprefix(f"{package}.").partition(".")
        return [f"{package}.{child}"]

    def version(self, distribution: str, module: str) -> str | None:
        if self.root and (stated := distributions.version(distribution, module, self.source)):
            return stated
        return self.assumed_versions.get(distribution)

    def release(self, module: str) -> ReleaseId | None:
        package, _, _ = module.partition(".")
        name = distributions.canonical(package)
        if name in self.assumed_versions:  # No message should name a release that was made up.
            return None
        version = self.version(name, module)
        return ReleaseId(name, version) if version else None


def possible_checkouts(path: Path, data: bytes, packages: set[str]) -> Iterator[Checkout]:
    """A checkout for each module of these packages that a file may be, the shortest name first.

    A repository often has its package's name, so `shop/shop/till.py` may be `shop.till` or
    `shop.shop.till`.
    """
    parts = path.with_suffix("").parts
    for index in reversed(range(len(parts))):
        if parts[index] not in packages:
            continue
        root = Path(*parts[:index]) if path.is_absolute() else None
        if root and _is_package(root):  # The folder is only a namesake inside another package.
            continue
        module = ".".join(parts[index:]).removesuffix(".__init__")
        yield Checkout(Source(module, str(path), data), root)


def _is_package(folder: Path) -> bool:
    """Some repositories have a stray `src/__init__.py`, which does not count."""
    return folder.name != "src" and (folder / "__init__.py").exists()
