"""The files of a distribution, collected from all the configured indexes.

Each index's answer is saved on disk. When a later request to that index fails, the saved answer is
used instead.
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
    """Tells which files the indexes offer. The files of a distribution are kept once found."""

    def __init__(self, precedence: Precedence, session: IndexSession, store: Store) -> None:
        self._precedence = precedence
        self._session = session
        self._store = store
        self._known: dict[str, FilesByVersion] = {}
        self.notices: list[str] = []  # Which indexes were left out or out of reach, for the user.

    def files(self, distribution: str) -> FilesByVersion:
        """The files of each release of a distribution. It is an error if there are none."""
        if distribution not in self._known:
            self._known[distribution] = self._ask_groups_in_order(distribution)
        return self._known[distribution]

    def _ask_groups_in_order(self, distribution: str) -> FilesByVersion:
        """The files from the first group of locations that has any for the distribution.

        Later groups are not asked. If no group has files, this raises `NoSuchPackageError`.
        """
        earlier_notice_count = len(self.notices)
        for group in self._precedence.groups(distribution):
            if files := self._ask_group(group, distribution):
                return files
        indexes_asked = self._precedence.describe(distribution)
        problem = f"no package named {distribution} was found in {indexes_asked}"
        # Asking adds a notice for a location that is ignored or down, which may be the cause.
        new_notices = self.notices[earlier_notice_count:]
        raise NoSuchPackageError("; ".join([problem, *new_notices]))

    def _ask_group(self, group: Group, distribution: str) -> FilesByVersion:
        """The files of all the locations in a group, merged."""
        files: FilesByVersion = {}
        for location in group:
            for file in self._ask_location(location, distribution):
                files.setdefault(Version(file.version), []).append(file)
        return files

    def _ask_location(self, location: IndexLocation, distribution: str) -> list[OfferedFile]:
        """Ask one location for a distribution's files, and save the answer on disk.

        A missing folder or an insecure URL is ignored, as by pip: it adds a notice, and gives no
        files. If the request fails, the answer that was saved earlier may be returned instead.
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
            lacks_distribution = error.status in (HTTPStatus.NOT_FOUND, HTTPStatus.GONE)
            if not lacks_distribution:
                return self._fall_back_or_raise(location, distribution, error)
            files = []  # "Not found" is a valid answer, and is saved like any other.
        if files is None:  # `read_offers` has not asked, since the location is insecure.
            self.notices.append(f"{location} is ignored, as by pip: it is not HTTPS or trusted")
            return []
        self._save(location, distribution, files)
        return files

    def _fall_back_or_raise(
        self, location: IndexLocation, distribution: str, error: FetchError
    ) -> list[OfferedFile]:
        """After a request to a location has failed, return the files to go on with, or raise.

        The first case that fits decides:
        - The login was rejected (401), and the location is not one of pip's extra ones: raise.
        - The location's saved answer has files: add a notice, and return those files.
        - No answer is saved, and the status is not 401 or 403: raise, since releases may be missed.
        - Otherwise: add a notice, and return no files.
        """
        problem = f"cannot list {distribution} at {location}: {error}"
        if error.status == HTTPStatus.UNAUTHORIZED and not location.is_extra:
            raise RewriteError(problem) from None
        saved = self._load(location, distribution)
        if saved is not None and saved.files:
            self.notices.append(f"{problem}; using its list of {saved.date}")
            return saved.files
        # A refusal is tolerated, since an index in an object store answers 403 for what it lacks.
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
    """The key of a saved answer: the page's URL without its login, which may change over time."""
    _, url = location.page(distribution).split_auth()
    return url
