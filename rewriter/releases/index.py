"""The releases that pip's and uv's indexes offer, and their wheels."""

import os
import time
import zipfile
from functools import partial
from http import HTTPStatus
from pathlib import Path
from typing import Self

from packaging.version import Version

from rewriter.errors import RewriteError
from rewriter.releases import pip_settings, uv_settings
from rewriter.releases.location import Location
from rewriter.releases.offers import Offer, collect
from rewriter.releases.release import Release
from rewriter.releases.session import Session, TransportError
from rewriter.releases.store import Store, digest
from rewriter.releases.wheel import UnavailableError

MAX_DOWNLOAD_BYTES = 2 * 2**30


class NoSuchPackageError(RewriteError):
    pass


class Index:
    def __init__(self) -> None:
        pip, uv = pip_settings.Settings(), uv_settings.Settings()
        self.notices: list[str] = []  # What a user should know of an answer that was given.
        flat = [Location(url, is_flat=True) for url in pip.find_links]
        main = [Location(pip.indexes[0], is_extra=False)] if uv.default is None else uv.default
        # The first group that has a distribution gives all its releases.
        groups = [*([each] for each in uv.ahead), [*flat, *main, *map(Location, pip.indexes[1:])]]
        self._groups, self._pinned = ([flat], {}) if pip.no_index else (groups, uv.pinned)
        urls = [each.url for group in (*groups, *uv.pinned.values()) for each in group]
        self._session, self._store = Session(pip, urls), Store()
        self._offers: dict[str, dict[Version, list[Offer]]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._store.close()
        self._session.close()

    def releases(self, name: str) -> list[Release]:
        """Every release of a distribution, the oldest first."""
        found = []
        for version, offers in sorted(self._offered(name).items()):
            standing = [offer for offer in offers if not offer.yanked]
            wheels = [offer for offer in standing or offers if offer.name.endswith(".whl")]
            best = min(wheels, key=Offer.preference, default=None)
            wheel, sha256 = (best.name, best.hashes.get("sha256")) if best else (None, None)
            found.append(Release(name, version, wheel, sha256, yanked=not standing))
        return found

    def fetch(self, release: Release) -> Path:
        """A release's wheel, verified, in a file that is named by its SHA-256."""
        if release.wheel is None:
            raise UnavailableError("the release has no wheel")
        if kept := self._store.wheel(release.sha256):
            return kept
        offers = self._offered(release.name).get(release.version, [])
        if not (offers := [offer for offer in offers if offer.name == release.wheel]):
            raise RewriteError(f"{release.wheel} is not offered by {self._asked(release.name)}")
        offer = max(offers, key=lambda each: each.hashes.get("sha256") == release.sha256)
        bare, download = offer.without_secrets(), partial(self._download, offer, release.sha256)
        # A local file may have been built anew under its old name.
        known = None if release.sha256 or bare.url.startswith("file:") else self._store.recall(bare)
        try:
            path = self._store.wheel(known) or self._session.attempt(download)
        except TransportError as error:
            if error.status == HTTPStatus.REQUEST_ENTITY_TOO_LARGE:
                raise UnavailableError(f"the wheel was not fetched: {error}") from None
            raise RewriteError(f"cannot fetch {release.wheel} from {bare.url!r}: {error}") from None
        if not release.sha256:
            self._store.note(bare, path.stem)
        return path

    def _download(self, offer: Offer, pinned: str | None) -> Path:
        path = self._store.scratch / os.urandom(8).hex()
        with path.open("xb") as sink:
            self._session.copy(offer.url, sink, MAX_DOWNLOAD_BYTES)
        if not zipfile.is_zipfile(path):
            raise TransportError("it is truncated, or no wheel")
        stated = offer.hashes | ({"sha256": pinned} if pinned else {})
        found = {algorithm: digest(path, algorithm) for algorithm in {*stated, "sha256"}}
        if not stated.items() <= found.items():
            raise TransportError(f"it has the wrong hash: {found}, where {stated} was expected")
        return self._store.keep_wheel(path, found["sha256"])

    def _offered(self, name: str) -> dict[Version, list[Offer]]:
        if name not in self._offers:
            offers: dict[Version, list[Offer]] = {}
            earlier = len(self.notices)
            for group in self._groups_for(name):
                for offer in (each for location in group for each in self._list(location, name)):
                    offers.setdefault(Version(offer.version), []).append(offer)
                if offers:
                    return self._offers.setdefault(name, offers)
            missing = f"no package named {name} was found in {self._asked(name)}"
            raise NoSuchPackageError("; ".join([missing, *self.notices[earlier:]]))
        return self._offers[name]

    def _list(self, location: Location, name: str) -> list[Offer]:
        if location.is_missing:
            self.notices += {f"{location} is ignored: there is no such folder"} - set(self.notices)
            return []
        key = location.page(name).split_auth()[1]
        try:
            offers = self._session.attempt(lambda: collect(self._session, location, name))
        except TransportError as error:
            if error.status not in (HTTPStatus.NOT_FOUND, HTTPStatus.GONE):
                problem = f"cannot list {name} at {location}: {error}"
                date, last = self._store.recall(key) or (None, [])
                # Indexes in object stores answer 403 for what they lack.
                refused = error.status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN)
                locked_out = error.status == HTTPStatus.UNAUTHORIZED and not location.is_extra
                if locked_out or not (date or refused):
                    raise RewriteError(problem) from None
                self.notices.append(f"{problem}; using its list of {date}" if last else problem)
                return [Offer(*offer) for offer in last]
            offers = []
        if offers is None:
            self.notices.append(f"{location} is ignored, as by pip: it is not HTTPS or trusted")
            return []
        bare = [offer.without_secrets() for offer in offers]
        self._store.note(key, (time.strftime("%Y-%m-%d %H:%M"), bare))
        return offers

    def _groups_for(self, name: str) -> list[list[Location]]:
        return [self._pinned[name]] if name in self._pinned else self._groups

    def _asked(self, name: str) -> str:
        locations = ", ".join(str(each) for group in self._groups_for(name) for each in group)
        return locations or (
            "any index, since pip's no-index or uv's settings leave none: "
            "an index named in [tool.uv.sources] must be declared in the same file"
        )
