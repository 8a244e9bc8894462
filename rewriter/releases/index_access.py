"""The user's indexes, for a command that should go on without a long wait when they are down."""

import functools
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING

from packaging.version import Version

from rewriter.errors import RewriteError
from rewriter.releases.archive import Archive
from rewriter.releases.limits import UnavailableError
from rewriter.releases.patience import Patience
from rewriter.releases.release import Release, ReleaseRange

if TYPE_CHECKING:
    from rewriter.releases.index import Index


class IndexAccess:
    """Asks briefly first, and waits out pip's timeout only where the cache is of no help.

    `is_needed` says that the user has asked for a release, so that it is worth such a wait. The
    index is opened when something is first asked of it, and is closed with `stack`.
    """

    def __init__(self, stack: ExitStack, *, is_offline: bool) -> None:
        self.is_offline = is_offline
        self._stack = stack
        self._is_open = False
        self._has_waited_in_vain = False  # Then no request is patient again.

    @property
    def notices(self) -> list[str]:
        """Warnings for the user, such as that a saved list was used."""
        return list(dict.fromkeys(self._index.notices)) if self._is_open else []

    def releases(self, name: str, *, is_needed: bool) -> list[Release]:
        """Every release of a distribution, the oldest first. The list may be a saved one."""
        try:
            return self._list(name, Patience.BRIEF)
        except RewriteError as error:
            if not is_needed or _is_an_answer(error):
                raise
        return self._list_patiently(name)

    def is_outdated(self, name: str) -> bool:
        """Whether the list of a distribution that `releases` has given is a saved one."""
        return self._index.is_outdated(name)

    def upload_times(self, name: str) -> dict[Version, float]:
        self.releases(name, is_needed=False)
        return self._index.upload_times(name)

    def opened(self, wanted: ReleaseRange, *, is_needed: bool) -> tuple[Release, Archive]:
        """The newest release in a range, with its archive. It raises if there is none to be had."""
        releases = self.releases(wanted.name, is_needed=is_needed)
        if is_needed and self.is_outdated(wanted.name):
            with suppress(RewriteError):
                return self._open_newest(wanted, releases)
            # The cache lacks it, and the index may only be slow.
            releases = self._list_patiently(wanted.name)
        return self._open_newest(wanted, releases)

    def open(self, release: Release) -> Archive:
        """Open a release that `releases` has listed. If its index is down, the cache must do."""
        with self._opening(release):
            return self._index.open(release)

    def open_dispensable(self, release: Release, whole_limit: int | None) -> Archive:
        """Like `open`, but every failure raises `UnavailableError`, now or in a later read."""
        try:
            with self._opening(release):
                return self._index.open_dispensable(release, whole_limit)
        except RewriteError as error:
            raise UnavailableError(str(error)) from None

    @contextmanager
    def _opening(self, release: Release) -> Iterator[None]:
        is_down = self.is_outdated(release.name)
        self._set_patience(Patience.BRIEF if is_down else Patience.FULL)
        try:
            yield
        except UnavailableError:
            raise  # The release is at fault, and not the index.
        except RewriteError:
            self._has_waited_in_vain |= not is_down
            raise
        finally:
            self._set_usual_patience()

    def _open_newest(
        self, wanted: ReleaseRange, releases: list[Release]
    ) -> tuple[Release, Archive]:
        # "==1.2" can also select local builds such as 1.2+cpu, of which the last is taken.
        release = wanted.select_or_raise(releases)[-1]
        try:
            return release, self.open(release)
        except UnavailableError as error:
            raise RewriteError(f"{release} cannot be read: {error}") from None

    def _list_patiently(self, name: str) -> list[Release]:
        self._index.forget(name)
        try:
            releases = self._list(name, Patience.FULL)
        except RewriteError as error:
            self._has_waited_in_vain |= not _is_an_answer(error)
            raise
        self._has_waited_in_vain |= self.is_outdated(name)
        return releases

    def _list(self, name: str, patience: Patience) -> list[Release]:
        self._set_patience(patience)
        try:
            return self._index.releases(name)
        finally:
            self._set_usual_patience()

    def _set_usual_patience(self) -> None:
        """For the files of a wheel that stays on its server, which are fetched as they are read."""
        self._set_patience(Patience.BRIEF if self._index.has_outdated_lists else Patience.FULL)

    def _set_patience(self, patience: Patience) -> None:
        if not self.is_offline:
            self._index.set_patience(Patience.BRIEF if self._has_waited_in_vain else patience)

    @functools.cached_property
    def _index(self) -> "Index":
        from rewriter.releases.index import Index  # Its client is slow to import.

        index = Index(Patience.OFFLINE if self.is_offline else Patience.FULL)
        self._is_open = True
        return self._stack.enter_context(index)


def _is_an_answer(error: RewriteError) -> bool:
    """Whether the indexes have said that there is no such package, which waiting cannot change."""
    from rewriter.releases.inventory import NoSuchPackageError  # It brings the client along.

    return isinstance(error, NoSuchPackageError)
