"""One file as a codemod is given it, among the files that lie around it."""

from collections.abc import Iterator
from pathlib import Path

from rewriter.locate import Library, ReleaseId, Source, distributions


class Checkout(Library):
    def __init__(self, own: Source, root: Path | None) -> None:
        """`root` is the folder that holds the file's top-level package, if that is known."""
        self.own, self.root = own, root
        self.assumed: dict[str, str] = {}  # Versions that the files do not state.

    def source(self, module: str) -> Source | None:
        if module == self.own.module:
            return self.own
        place = self.root and self.root.joinpath(*module.split("."))
        files = (place / "__init__.py", Path(f"{place}.py")) if place else ()
        found = next(filter(Path.is_file, files), None)
        return Source(module, str(found), found.read_bytes()) if found else None

    def children(self, package: str) -> list[str]:
        """Only the way to its own file, so that a glob selects nothing in any other."""
        inner = self.own.module.removeprefix(f"{package}.")
        return [f"{package}.{inner.partition('.')[0]}"] if inner != self.own.module else []

    def version(self, distribution: str, module: str) -> str | None:
        stated = distributions.version(distribution, module, self.source) if self.root else None
        return stated or self.assumed.get(distribution)

    def release(self, module: str) -> ReleaseId | None:
        name = distributions.canonical(module.partition(".")[0])
        version = None if name in self.assumed else self.version(name, module)
        return ReleaseId(name, version) if version else None


def readings(path: Path, data: bytes, packages: set[str]) -> Iterator[Checkout]:
    """Each module of these packages that a file may be. A repository often has its name too."""
    parts = path.with_suffix("").parts
    for index in reversed(range(len(parts))):
        if parts[index] in packages:
            module = ".".join(parts[index:]).removesuffix(".__init__")
            root = Path(*parts[:index]) if path.is_absolute() else None
            is_inner = root and root.name != "src" and (root / "__init__.py").exists()
            if not is_inner:
                yield Checkout(Source(module, str(path), data), root)
