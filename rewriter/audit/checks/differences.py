"""What differs at a project's path between the baseline and the judged release."""

import functools
from dataclasses import dataclass, replace

from rewriter.audit.checks.context import Context
from rewriter.audit.checks.lookup import Lookup, What
from rewriter.audit.checks.verdicts import Finding, Verdict
from rewriter.audit.reading.paths import Entry, Path, dotted
from rewriter.changes.change import Gone, shown
from rewriter.changes.release_pair import ReleasePair
from rewriter.errors import DriftError
from rewriter.locate.memo import Memo
from rewriter.locate.objects.things import Holder, Receiver
from rewriter.model import Target


@dataclass(frozen=True)
class NameGone(Finding):
    """A module, a name or an attribute that the project reads is gone."""

    verdict = Verdict.TARGET_MISSING
    gone: Gone

    def reason(self) -> str:
        return str(self.gone)

    def cause(self) -> str:
        return self.gone.cause

    def details(self) -> list[str]:
        return [f"{shown(self.gone.name)}: {self.gone.hint}"] if self.gone.hint else []


class Differences:
    """Asks `changes/` in terms of paths. A check gets it by `context.shared(Differences)`."""

    def __init__(self, context: Context, then: Lookup | None = None) -> None:
        """`then` is an earlier release to compare with, in place of the baseline."""
        self._then = then or context.then
        self._now = context.now
        memo: Memo = functools.cache
        if then is None:
            memo = context.answers.memo("differences")
        self.pair = ReleasePair(self._then.surface, self._now.surface, memo)
        self._remembered = memo(self._last_step_gone)
        self.target_gone = memo(self._target_gone)

    def last_step_gone(self, path: Path) -> Gone | None:
        """Whether a path's last step is gone, while all before it is still there."""
        return self._remembered(path, self._then.spelled(path))

    def gone(self, path: Path) -> Gone | None:
        """What is gone at the first step of a path that worked before, and does not now.

        A module that is gone is named with what the path wants of it, so as to say where that went.
        """
        for length in range(1, len(path) + 1):
            if gone := self.last_step_gone(path[:length]):
                return self._within_module(path, length) or gone
        return None

    def _within_module(self, path: Path, length: int) -> Gone | None:
        """If the first steps of a path name a module that is gone: what the path reads in there."""
        baseline = self.pair.baseline
        module = dotted(path[:length])
        if module is None or not baseline.has(module):
            return None
        for step in path[length:]:
            if not isinstance(step, str):
                break
            if not baseline.has(f"{module}.{step}"):
                return self.target_gone(Target(module, step))
            module += f".{step}"
        return self.target_gone(Target(module, ""))

    def _target_gone(self, target: Target) -> Gone | None:
        """`ReleasePair.gone`, where both releases can be read."""
        package = (target.package,)
        if not self._then.find(package).is_there or self._needs_newer_python(package):
            return None
        try:
            return self.pair.gone(target)
        except DriftError:
            return None

    def _needs_newer_python(self, package: Path) -> bool:
        found = self._now.find(package)
        return found.what is What.UNAVAILABLE and not found.missing_package

    def _last_step_gone(self, path: Path, _on_baseline: Path) -> Gone | None:
        """The answer depends on both spellings, so both are in its key."""
        match path:
            case [str(package)]:
                return self.target_gone(Target(package, ""))
            case [_, *_, str(name)]:
                return self._attribute_gone(path, name)
            case [_, *_, Entry()]:
                now = self._now.find(path)
                is_gone = now.what is What.GONE and now.depth == len(path)
                if is_gone and self._then.find(path).is_there:
                    return Gone(now.name, removed=now.name)
        return None

    def _attribute_gone(self, path: Path, name: str) -> Gone | None:
        after = self._now.thing(path[:-1])
        try:
            # Most names are still there, and then the baseline need not be read at all.
            if not isinstance(after, Holder) or self._now.surface.may_have(after, name):
                return None
            before = self._then.thing(path[:-1])
            if not isinstance(before, Holder) or _has_lost_a_base(before, after):
                return None
            gone = self.pair.attribute_gone(before, after, name)
        except DriftError:
            return None
        if gone and isinstance(before, Receiver) and before.mixins:
            return replace(gone, name=self._then.find(path).name)  # In the base that had it.
        return gone


def _has_lost_a_base(before: Holder, after: Holder) -> bool:
    """Whether a base of the project's class is gone. Its import is the break, if any."""
    if not isinstance(before, Receiver) or not isinstance(after, Receiver):
        return False
    return len(after.mixins) < len(before.mixins)
