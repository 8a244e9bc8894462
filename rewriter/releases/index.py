"""The releases that pip's indexes and find-links entries offer, and their wheels."""

import functools
import io
import time
import zipfile
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple, Self

from packaging.tags import Tag, sys_tags
from packaging.utils import parse_wheel_filename
from packaging.version import Version

from rewriter.errors import RewriteError
from rewriter.releases import listing, pip_settings
from rewriter.releases.listing import File
from rewriter.releases.location import Location, local_path
from rewriter.releases.release import Release
from rewriter.releases.store import Store, digest
from rewriter.releases.transport import TooLargeError, Transport, TransportError
from rewriter.releases.wheel import UnavailableError

MAX_DOWNLOAD_BYTES = 2 * 2**30
_MAX_PAGE_BYTES = 64 * 2**20


class NoSuchPackageError(RewriteError):
    pass


class _Offer(NamedTuple):
    file: File
    location: Location


class Index:
    def __init__(self) -> None:
        settings = pip_settings.read()
        self.notices: list[str] = []  # What a user should know of an answer that was given.
        self._locations = [Location(given, False) for given in settings.find_links]
        self._locations += [Location(given, True) for given in settings.indexes]
        self._transport = Transport(settings)
        self._store = Store()
        self._offers: dict[str, dict[Version, list[_Offer]]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._store.close()
        self._transport.close()

    def releases(self, name: str) -> list[Release]:
        """Every release of a distribution, the oldest first."""
        found = []
        for version, offers in sorted(self._listed(name).items()):
            files = [offer.file for offer in offers]
            standing = [file for file in files if not file.yanked]
            wheels = [file for file in standing or files if file.name.endswith(".whl")]
            best = min(wheels, key=_preference, default=None)
            wheel, sha256 = (best.name, best.hashes.get("sha256")) if best else (None, None)
            found.append(Release(name, version, wheel, sha256, yanked=not standing))
        return found

    def fetch(self, release: Release) -> Path:
        """A release's wheel, verified, in a file that is named by its SHA-256."""
        if release.wheel is None:
            raise UnavailableError("the release has no wheel")
        if release.sha256 and (kept := self._store.wheel(release.sha256)):
            return kept
        offers = self._listed(release.name).get(release.version, [])
        offers = [offer for offer in offers if offer.file.name == release.wheel]
        if not offers:
            raise RewriteError(f"{release.wheel} is not offered by {self._everywhere()}")
        offer = max(offers, key=lambda each: each.file.hashes.get("sha256") == release.sha256)
        # A local file may have been built anew under its old name.
        if not release.sha256 and not local_path(offer.file.url):
            known = self._store.recall(offer.file)
            if known and (kept := self._store.wheel(known)):
                return kept
        try:
            return self._download(release, offer)
        except TooLargeError as error:
            raise UnavailableError(f"the wheel was not fetched: {error}") from None
        except (TransportError, OSError) as error:
            raise RewriteError(
                f"cannot fetch {release.wheel} from {offer.location}: {error}"
            ) from None

    def _download(self, release: Release, offer: _Offer) -> Path:
        partial = self._store.new_path()
        with partial.open("xb") as sink:
            self._transport.copy(offer.file.url, offer.location, sink, MAX_DOWNLOAD_BYTES)
        sha256 = digest(partial, "sha256")
        whole = zipfile.is_zipfile(partial)
        stated = offer.file.hashes | ({"sha256": release.sha256} if release.sha256 else {})
        for algorithm, expected in stated.items():
            found = sha256 if algorithm == "sha256" else digest(partial, algorithm)
            if found != expected:
                raise TransportError(
                    f"{'it has' if whole else 'it is truncated or no wheel, and has'} the wrong "
                    f"hash: {algorithm} {found}, where {expected!r} was expected"
                )
        if not whole:
            raise TransportError("it is truncated, or no wheel")
        if not release.sha256:
            self._store.note(offer.file, sha256)
        return self._store.keep_wheel(partial, sha256)

    def _listed(self, name: str) -> dict[Version, list[_Offer]]:
        if name not in self._offers:
            offers = defaultdict(list)
            notices: list[str] = []
            for location in self._locations:
                for file in self._files(location, name, notices):
                    if version := file.version(name):
                        offers[version].append(_Offer(file, location))
            if not offers:
                missing = f"no package named {name} was found in {self._everywhere()}"
                raise NoSuchPackageError("; ".join([missing, *notices]))
            self.notices += notices
            self._offers[name] = offers
        return self._offers[name]

    def _files(self, location: Location, name: str, notices: list[str]) -> list[File]:
        url = f"{location.url.rstrip('/')}/{name}/" if location.is_index else location.url
        if path := local_path(url):
            try:
                return _local_files(path, location.is_index)
            except (OSError, ValueError) as error:
                raise RewriteError(f"cannot list {name} in {location}: {error}") from None
        if not self._transport.trusts(location):
            notices.append(f"{location} is ignored, as by pip: it is neither HTTPS nor trusted")
            return []
        if url.endswith(".whl"):
            return [File(url, {}, False)]
        try:
            files = self._page(url, location)
        except TransportError as error:
            problem = f"cannot list {name} at {location}: {error}"
            remembered = self._store.recall(url)
            # Indexes in object stores answer 403 for what they lack.
            if error.status == 403 and not (remembered and remembered["files"]):
                notices.append(problem)
            elif error.status not in (404, 410):
                if remembered is None or error.status == 401:
                    raise RewriteError(problem) from None
                notices.append(f"{problem}; using its list of {remembered['date']}")
                return [File(*file) for file in remembered["files"]]
            files = []
        self._store.note(url, {"date": time.strftime("%Y-%m-%d %H:%M"), "files": files})
        return files

    def _page(self, url: str, location: Location) -> list[File]:
        page = io.BytesIO()
        answer = self._transport.copy(url, location, page, _MAX_PAGE_BYTES)
        try:
            files = listing.parse(page.getvalue(), answer.content_type, answer.url)
        except ValueError:
            raise TransportError("its answer is not a list of files") from None
        # A remote page has no business with this machine's files.
        return [file for file in files if file.url.startswith(("http://", "https://"))]

    def _everywhere(self) -> str:
        return ", ".join(map(str, self._locations)) or "any index, since pip's no-index is set"


def _local_files(path: Path, is_index: bool) -> list[File]:
    if is_index:
        paths = [path / "index.html"]
    else:
        paths = sorted(path.iterdir()) if path.is_dir() else [path]
    files = []
    for found in filter(Path.is_file, paths):
        if found.suffix in (".html", ".htm"):
            files += listing.parse(found.read_bytes(), "text/html", found.as_uri())
        else:
            files.append(File(found.as_uri(), {}, False))
    return files


def _preference(file: File) -> tuple[int, int, bool, str]:
    """The wheel that pip would take comes first. One for another platform serves as well."""
    _, _, build, tags = parse_wheel_filename(file.name)
    ranks = _tag_ranks()
    rank = min(ranks.get(tag, len(ranks)) for tag in tags)
    return rank, -build[0] if build else 1, "sha256" not in file.hashes, file.name


@functools.cache
def _tag_ranks() -> dict[Tag, int]:
    return {tag: rank for rank, tag in enumerate(dict.fromkeys(sys_tags()))}
