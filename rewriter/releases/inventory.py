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
from rewriter.releases.location import REFUSAL_STATUSES, IndexLocation
from rewriter.releases.offers import OfferedFile, read_offers
from rewriter.releases.precedence import Group, Precedence, SearchOrder, describe_locations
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


@dataclass(frozen=True)
class _Answer:
    """What a location, or a group of locations, offers of a distribution."""

    files: list[OfferedFile]
    # Whether one of uv's indexes has a page for the distribution. uv then asks no later index, even
    # if the page lists no files.
    is_claimed: bool = False


class Inventory:
    """Tells which files the indexes offer. The files of a distribution are kept once found."""

    def __init__(self, precedence: Precedence, session: IndexSession, store: Store) -> None:
        self._precedence = precedence
        self._session = session
        self._store = store
        self._known: dict[str, FilesByVersion] = {}
        # The locations that the latest search has gone on without, each with the reason.
        self._passed_over: dict[IndexLocation, str] = {}
        self.notices: list[str] = []  # Which indexes were left out or out of reach, for the user.
        # The URLs for which a local page states a hash. Such a hash is the user's own pin.
        self.pinned_urls: set[str] = set()
        # The distributions for which a saved answer was used, each with the notices that say so.
        self.outdated: dict[str, list[str]] = {}

    def files(self, distribution: str) -> FilesByVersion:
        """The files of each release of a distribution. It is an error if there are none."""
        if distribution not in self._known:
            self._known[distribution] = self._ask_groups_in_order(distribution)
        return self._known[distribution]

    def forget(self, distribution: str) -> None:
        """Drop what was found of a distribution, so that `files` asks again."""
        self._known.pop(distribution, None)
        for notice in self.outdated.pop(distribution, ()):
            self.notices.remove(notice)

    def _ask_groups_in_order(self, distribution: str) -> FilesByVersion:
        """Search for a distribution's files, in the order that pip's and uv's settings give.

        If none are found, this raises `NoSuchPackageError`.
        """
        self._passed_over = {}
        order = self._precedence.search_order(distribution)
        added_files = self._ask_group(order.additions, distribution).files
        files, asked = self._ask_until_found(order, distribution)
        # The files from uv's find-links go first in their version, whichever index has that.
        for version, additions in _by_version(added_files).items():
            files[version] = [*additions, *files.get(version, [])]
        if files:
            return files
        raise NoSuchPackageError(self._why_none(distribution, [*order.additions, *asked]))

    def _why_none(self, distribution: str, asked: list[IndexLocation]) -> str:
        """Why a search has found nothing. Only a location that answered is said to lack it."""
        problems = [
            f"cannot list {distribution} at {location}: {reason}"
            for location, reason in self._passed_over.items()
        ]
        answered = [location for location in asked if location not in self._passed_over]
        if answered or not problems:
            where = describe_locations(answered)
            problems.insert(0, f"no package named {distribution} was found in {where}")
        return "; ".join(problems)

    def _ask_until_found(
        self, order: SearchOrder, distribution: str
    ) -> tuple[FilesByVersion, list[IndexLocation]]:
        """Ask one group of indexes after another. Return the files, and the locations asked.

        The search ends at the first group that has the distribution, unless uv's `index-strategy`
        says to ask all. Then each version comes from the first group that has that version.
        """
        files: FilesByVersion = {}
        asked: list[IndexLocation] = []
        for group in order.groups:
            answer = self._ask_group(group, distribution)
            asked += group
            for version, files_of_version in _by_version(answer.files).items():
                files.setdefault(version, files_of_version)
            has_distribution = bool(answer.files) or answer.is_claimed
            if has_distribution and not order.asks_every_group:
                break
        return files, asked

    def _ask_group(self, group: Group, distribution: str) -> _Answer:
        """The answers of all the locations in a group, merged."""
        answers = [self._ask_location(location, distribution) for location in group]
        return _Answer(
            files=[file for answer in answers for file in answer.files],
            is_claimed=any(answer.is_claimed for answer in answers),
        )

    def _ask_location(self, location: IndexLocation, distribution: str) -> _Answer:
        """Ask one location for a distribution's files, and save the answer on disk.

        A missing folder or an insecure URL is ignored, as by pip: it adds a notice, and gives no
        files. If the request fails, the answer that was saved earlier may be returned instead.
        """
        if location.obstacle is not None:  # A setting for it cannot be followed.
            raise RewriteError(f"cannot list {distribution} at {location}: {location.obstacle}")
        if location.is_missing:
            self._passed_over[location] = "there is no such folder"
            notice = f"{location} is ignored: there is no such folder"
            if notice not in self.notices:
                self.notices.append(notice)
            return _Answer([])
        try:
            files = self._session.attempt(
                lambda: read_offers(self._session, location, distribution)
            )
        except FetchError as error:
            return self._answer_after_error(location, distribution, error)
        if files is None:  # `read_offers` has not asked, since the location is insecure.
            self._passed_over[location] = "it is not HTTPS or trusted, so pip ignores it"
            self.notices.append(f"{location} is ignored, as by pip: it is not HTTPS or trusted")
            return _Answer([])
        return self._accept(location, distribution, files)

    def _accept(
        self, location: IndexLocation, distribution: str, files: list[OfferedFile]
    ) -> _Answer:
        """Save the files that a location has just listed, and make its answer from them."""
        is_users_own_page = location.page(distribution).is_file
        if is_users_own_page:  # So a hash on it is one that the user has pinned.
            self.pinned_urls.update(file.url for file in files if file.hashes)
        self._save(location, distribution, files)
        # uv asks no further index once one has a page for the distribution, even an empty one.
        is_claimed = location.follows_uv and location.has_page(distribution)
        return _Answer(files, is_claimed)

    def _answer_after_error(
        self, location: IndexLocation, distribution: str, error: FetchError
    ) -> _Answer:
        """What counts as a location's answer, when the request for its page has failed."""
        if location.means_not_found(error.status):
            self._save(location, distribution, [])  # "Not found" is an answer like any other.
            return _Answer([])
        return _Answer(self._fall_back_or_raise(location, distribution, error))

    def _fall_back_or_raise(
        self, location: IndexLocation, distribution: str, error: FetchError
    ) -> list[OfferedFile]:
        """After a request to a location has failed, return the files to go on with, or raise.

        The first case that fits decides:
        - The login was rejected (401), and the location does not tolerate that: raise.
        - The location's saved answer has files: add a notice, and return those files.
        - The location tolerates the status: add a notice, and return no files.
        - It is out of reach, and lacked the distribution when it last answered: the same.
        - Otherwise: raise, since a later index may have a stranger's package of the same name.
        """
        reason = location.explain(str(error), error.status)
        problem = f"cannot list {distribution} at {location}: {reason}"
        is_refusal = error.status in REFUSAL_STATUSES
        is_tolerated = error.status in location.tolerated_statuses
        if error.status == HTTPStatus.UNAUTHORIZED and not is_tolerated:
            raise RewriteError(problem) from None
        saved = self._load(location, distribution)
        if saved is not None and saved.files:
            notice = f"{problem}; using its list of {saved.date}"
            self.notices.append(notice)
            self.outdated.setdefault(distribution, []).append(notice)
            return saved.files
        lacked_it_before = saved is not None
        is_out_of_reach = not is_refusal
        if is_tolerated or (is_out_of_reach and lacked_it_before):
            self._passed_over[location] = reason
            self.notices.append(f"{location} is passed over for {distribution}: {reason}")
            return []
        raise RewriteError(problem) from None

    def _save(self, location: IndexLocation, distribution: str, files: list[OfferedFile]) -> None:
        """Save a location's answer with today's date, for a later run that cannot reach it."""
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


def _by_version(files: list[OfferedFile]) -> FilesByVersion:
    by_version: FilesByVersion = {}
    for file in files:
        by_version.setdefault(Version(file.version), []).append(file)
    return by_version


def _store_key(location: IndexLocation, distribution: str) -> str:
    """The key of a saved answer: the page's URL without its login, which may change over time."""
    _, url = location.page(distribution).split_auth()
    return url
