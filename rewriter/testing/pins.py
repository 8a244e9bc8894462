"""The releases that golden files are about, pinned in a file with the hash of each one's file."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.version import Version

from rewriter.errors import RewriteError
from rewriter.locate import ReleaseId
from rewriter.releases.archive import Archive
from rewriter.releases.index import Index
from rewriter.releases.inventory import NoSuchPackageError
from rewriter.releases.limits import UnavailableError
from rewriter.releases.release import Release
from rewriter.testing import toml_files
from rewriter.testing.toml_files import Table

FILE_NAME = "releases.toml"


@dataclass(frozen=True, order=True)
class _PinKey:
    """Identifies a pin, and gives it its place in the file."""

    distribution: str
    version: Version


_Pins = dict[_PinKey, Release]


class PinnedIndex(Index):
    """An index that lists only the pinned releases, so that a new release fails no test.

    With `update`, it also lists the real indexes' other releases, which `pin` can add to the file.
    """

    def __init__(self, folder: Path, *, update: bool) -> None:
        self._path = folder / FILE_NAME
        self._update = update
        self._pinned = _read_pins(self._path)
        self._gained: _Pins = {}  # What `releases` has taken from the real indexes, for `pin`.
        super().__init__()

    def releases(self, name: str) -> list[Release]:
        """The pinned releases of a distribution, the oldest first.

        With `update`, the real indexes' other releases are listed too, and remembered for `pin`.
        """
        listed = {key: release for key, release in self._pinned.items() if release.name == name}
        if self._update:
            gained = _gained_releases(listed, super().releases(name))
            self._gained |= gained
            listed |= gained
        if not listed:
            raise NoSuchPackageError(
                f"{self._path} pins no release of {name}: run pytest with --update-golden"
            )
        return [listed[key] for key in sorted(listed)]

    def open(self, release: Release) -> Archive:
        """A release, always read whole, since the pinned hash covers only the whole file."""
        return self.open_whole(release)

    def pin(self, used: Iterable[ReleaseId]) -> None:
        """Add releases to the file of pins. `used` has the releases that a test has depended on.

        Only those are added that an update has gained from the real indexes. So a file that was
        already pinned keeps its hash, even if the index now has another under its name.
        """
        new: _Pins = {}
        for release in used:
            key = _PinKey(release.name, Version(release.version))
            if key in self._gained:
                new[key] = self._with_hash(self._gained[key])
        # The file is read again, since another test may have added to it meanwhile.
        _write_pins(self._path, _read_pins(self._path) | new)

    def _with_hash(self, release: Release) -> Release:
        """The release with its file's hash filled in, which may take a download.

        If the file is unavailable, the release is returned as one without a file.
        """
        if release.sha256:
            return release
        try:
            # The index states no hash, but a fetched file is named by it.
            return replace(release, sha256=self.fetch(release).stem)
        except UnavailableError:
            return replace(release, filename=None)


def _gained_releases(pinned: _Pins, published: list[Release]) -> _Pins:
    """The published releases that are not pinned, or were pinned when they had no file yet."""
    gained: _Pins = {}
    for release in published:
        key = _PinKey(release.name, release.version)
        has_pinned_file = key in pinned and pinned[key].filename is not None
        if not has_pinned_file:
            gained[key] = release
    return gained


def _read_pins(path: Path) -> _Pins:
    """The pins in a file's `[releases.NAME]` tables. A missing file has none."""
    content = toml_files.read(path) or {}
    pins: _Pins = {}
    try:
        for name, pins_by_version in content.get("releases", {}).items():
            for version, pin in pins_by_version.items():
                release = _pinned_release(name, Version(version), pin)
                pins[_PinKey(name, release.version)] = release
    except (AttributeError, KeyError, TypeError, ValueError):
        raise RewriteError(
            f'{path} is malformed: a pin is "1.2" = {{ wheel = "...", sha256 = "..." }}'
        ) from None
    return pins


def _pinned_release(name: str, version: Version, pin: Table) -> Release:
    """Make a `Release` from a pin such as `{ wheel = "...", sha256 = "..." }`.

    `wheel` may name a source archive too. An empty pin stands for a release without a file. A
    malformed one raises an error such as `KeyError` or `ValueError`, which the caller rewords.
    """
    if not pin:
        return Release(name, version)
    sha256 = pin["sha256"]
    if not isinstance(sha256, str) or not sha256.isalnum():
        raise ValueError(f"{sha256!r} is not a hash")
    return Release(name, version, filename=pin["wheel"], sha256=sha256)


def _write_pins(path: Path, pins: _Pins) -> None:
    """Write the pins in order. A release without a file gets an empty table."""
    tables: dict[str, Table] = {}
    for key in sorted(pins):
        release = pins[key]
        pin = {"wheel": release.filename, "sha256": release.sha256} if release.filename else {}
        tables.setdefault(key.distribution, {})[str(key.version)] = pin
    toml_files.write(path, {"releases": tables})
