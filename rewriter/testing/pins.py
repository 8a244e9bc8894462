"""The releases that golden files are about, each with its wheel's hash."""

from pathlib import Path

from packaging.version import Version

from rewriter.errors import RewriteError
from rewriter.releases.index import Index, NoSuchPackageError
from rewriter.releases.release import Release
from rewriter.releases.wheel import UnavailableError
from rewriter.testing import storage

FILE_NAME = "releases.toml"


class Pins(Index):
    """Lists the pinned releases, and with `update` the index's newer ones too."""

    def __init__(self, folder: Path, update: bool) -> None:
        self._path, self._update = folder / FILE_NAME, update
        self._known = self._read()
        self._new: dict[tuple[str, Version], Release] = {}
        super().__init__()

    def releases(self, name: str) -> list[Release]:
        found = {key: release for key, release in self._known.items() if release.name == name}
        for release in super().releases(name) if self._update else ():
            key = name, release.version
            if key not in found or not found[key].wheel:  # A hash, once pinned, is never replaced.
                found[key] = self._new[key] = release
        if not found:
            raise NoSuchPackageError(
                f"{self._path} pins no release of {name}: run pytest with --update-golden"
            )
        return [found[key] for key in sorted(found)]

    def add(self, used: set[tuple[str, str]]) -> None:
        """Pin those of these releases that are new, and write the file."""
        new = [self._new.get((name, Version(version))) for name, version in used]
        hashed = {(r.name, r.version): self._hashed(r) for r in new if r}
        pinned = self._read() | hashed  # Another test may have added some meanwhile.
        table: dict[str, dict[str, object]] = {}
        for (name, version), each in sorted(pinned.items()):
            pin = {"wheel": each.wheel, "sha256": each.sha256} if each.wheel else {}
            table.setdefault(name, {})[str(version)] = pin
        storage.write(self._path, {"releases": table})

    def _hashed(self, release: Release) -> Release:
        try:
            return release._replace(sha256=release.sha256 or self.fetch(release).stem)
        except UnavailableError:
            return release._replace(wheel=None)

    def _read(self) -> dict[tuple[str, Version], Release]:
        content = storage.read(self._path) or {}
        try:
            releases = [
                Release(name, Version(version), *((pin["wheel"], pin["sha256"]) if pin else ()))
                for name, versions in content.get("releases", {}).items()
                for version, pin in versions.items()
            ]
            if not all(r.wheel is None or str.isalnum(r.sha256 or "") for r in releases):
                raise ValueError
        except (AttributeError, KeyError, TypeError, ValueError):
            raise RewriteError(
                f'{self._path} is malformed: a pin is "1.2" = {{ wheel = "...", sha256 = "..." }}'
            ) from None
        return {(release.name, release.version): release for release in releases}
