"""The files that all the indexes together offer of a distribution.

Each index's answer is saved, and stands in for it when it cannot be reached.
"""

import time
from dataclasses import astuple, dataclass
from http import HTTPStatus

from packaging.version import Version

from rewriter.errors import RewriteError
from rewriter.releases.faults import FetchError
from rewriter.releases.location import IndexLocation
from rewriter.releases.offers import OfferedFile, read_offers
from rewriter.releases.precedence import Group, Precedence
from rewriter.releases.session import IndexSession
from rewriter.releases.store import Store

FilesByVersion = dict[Version, list[OfferedFile]]


class NoSuchPackageError(RewriteError):
    """No index has any release of a distribution."""


@dataclass(frozen=True)
class _SavedAnswer:
    """What one location offered of a distribution when it last answered."""

    date: str
    files: list[OfferedFile]


class Inventory:
    """Tells which files the indexes offer. It asks them about each distribution only once."""

    def __init__(self, precedence: Precedence, session: IndexSession, store: Store) -> None:
        self._precedence = precedence
        self._session = session
        self._store = store
        self._known: dict[str, FilesByVersion] = {}
        self.notices: list[str] = []  # Which indexes were left out or out of reach, for the user.

    def files(self, distribution: str) -> FilesByVersion:
        """The files of each release of a distribution. It is an error if there are none."""
        if distribution not in self._known:
            self._known[distribution] = self._from_first_group(distribution)
        return self._known[distribution]

    def _from_first_group(self, distribution: str) -> FilesByVersion:
        """Ask one group of locations after another, until one has the distribution."""
        earlier_notice_count = len(self.notices)
        for group in self._precedence.groups(distribution):
            if files := self._from_group(group, distribution):
                return files
        asked = self._precedence.describe(distribution)
        problem = f"no package named {distribution} was found in {asked}"
        new_notices = self.notices[earlier_notice_count:]  # They may explain why.
        raise NoSuchPackageError("; ".join([problem, *new_notices]))

    def _from_group(self, group: Group, distribution: str) -> FilesByVersion:
        """The files of all the locations in a group, merged."""
        files: FilesByVersion = {}
        for location in group:
            for file in self._from_location(location, distribution):
                files.setdefault(Version(file.version), []).append(file)
        return files

    def _from_location(self, location: IndexLocation, distribution: str) -> list[OfferedFile]:
        """The files of a distribution at one location, which are also saved for a later failure.

        A location that pip would ignore, as missing or insecure, gives a notice and no files.
        """
        if location.is_missing:
            notice = f"{location} is ignored: there is no such folder"
            if notice not in self.notices:
                self.notices.append(notice)
            return []
        try:
            files = self._session.attempt(
                lambda: read_offers(self._session, location, distribution)
            )
        except FetchError as error:
            if error.status not in (HTTPStatus.NOT_FOUND, HTTPStatus.GONE):
                return self._after_failure(location, distribution, error)
            files = []  # No failure: the index says that it lacks the distribution.
        if files is None:  # `read_offers` has not asked, since the location is insecure.
            self.notices.append(f"{location} is ignored, as by pip: it is not HTTPS or trusted")
            return []
        self._save(location, distribution, files)
        return files

    def _after_failure(
        self, location: IndexLocation, distribution: str, error: FetchError
    ) -> list[OfferedFile]:
        """The files to go on with when a request to a location has failed.

        The first case that fits decides:
        - An index that is not an extra one rejects the login: an error, for the user to mend.
        - Its last answer had files: those, with a notice.
        - It has never answered, and does not refuse access: an error, since it may have releases.
        - Its last answer had no files, or it refuses access: no files, with a notice.
        """
        problem = f"cannot list {distribution} at {location}: {error}"
        if error.status == HTTPStatus.UNAUTHORIZED and not location.is_extra:
            raise RewriteError(problem) from None
        saved = self._load(location, distribution)
        if saved is not None and saved.files:
            self.notices.append(f"{problem}; using its list of {saved.date}")
            return saved.files
        # Indexes in object stores answer 403 for what they lack.
        is_refusal = error.status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN)
        if saved is None and not is_refusal:
            raise RewriteError(problem) from None
        self.notices.append(problem)
        return []

    def _save(self, location: IndexLocation, distribution: str, files: list[OfferedFile]) -> None:
        date = time.strftime("%Y-%m-%d %H:%M")
        rows = [astuple(file.without_secrets()) for file in files]
        self._store.write_json(_store_key(location, distribution), [date, rows])

    def _load(self, location: IndexLocation, distribution: str) -> _SavedAnswer | None:
        """What `_save` last stored for this location and distribution, if anything."""
        stored = self._store.read_json(_store_key(location, distribution))
        if not stored:
            return None
        date, rows = stored
        return _SavedAnswer(date, [OfferedFile(*row) for row in rows])


def _store_key(location: IndexLocation, distribution: str) -> str:
    """The URL of the page without its login, so that a new password loses no saved answer."""
    _, url = location.page(distribution).split_auth()
    return url
