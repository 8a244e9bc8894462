"""The releases between the baseline and the judged one, in which a library announces its changes.

A name is often deprecated after the baseline, and removed before the judged release. So this looks
for the last release that still has it, by bisection, and reads only single files.
"""

import bisect
import functools
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from rewriter.audit.checks.context import Context
from rewriter.audit.checks.look_back import SingleFiles, WholePackageNeededError, precedes
from rewriter.errors import DriftError
from rewriter.locate import Source
from rewriter.locate.objects.surface import Surface
from rewriter.releases.limits import UnavailableError
from rewriter.releases.release import Release

T = TypeVar("T")


class ReleasesBetween:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._surface = functools.cache(self._open)

    def ask_last(
        self, module: str, has_it: Callable[[Source], bool], ask: Callable[[Surface], T]
    ) -> T | None:
        """Put a question to the last release whose module passes a test. None if there is none."""

        def lacks_it(release: Release) -> bool:
            source = self._surface(release).library.source(module)
            return source is None or not has_it(source)

        releases = self._oldest_first(module)
        with suppress(UnavailableError, WholePackageNeededError, DriftError):
            if count := bisect.bisect_left(releases, True, key=lacks_it):
                return ask(self._surface(releases[count - 1]))
        return None

    def _oldest_first(self, module: str) -> list[Release]:
        releases = self._context.releases
        baseline = releases.baseline(module.partition(".")[0])
        judged = releases.shelf.release(module.partition(".")[0])
        if baseline is None or judged is None:
            return []
        earlier = releases.published_before(judged) or releases.history(judged.name)
        readable = (each for each in reversed(earlier) if each.filename)
        return [each for each in readable if not precedes(each, baseline, or_equals=True)]

    def _open(self, release: Release) -> Surface:
        return Surface(SingleFiles(release, self._context.releases.shelf_with(release)))
