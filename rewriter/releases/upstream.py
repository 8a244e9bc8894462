"""What upstream has changed in a definition since the release that was reviewed."""

import functools
from contextlib import suppress
from difflib import unified_diff

from packaging.version import InvalidVersion, Version

from rewriter.errors import RewriteError
from rewriter.locate import Library, find_functions, split_lines
from rewriter.locate.excerpt import Excerpt, excerpts_behind, excerpts_of
from rewriter.model import replaced
from rewriter.planning.decision import Decision
from rewriter.planning.review import Stale, fingerprint
from rewriter.releases.index import Index
from rewriter.releases.published import Published
from rewriter.releases.wheel import Wheel

_Excerpts = tuple[Excerpt, ...]


class History:
    def __init__(self, index: Index) -> None:
        self._index = index
        self._library = functools.cache(self._open)

    def explained(self, decision: Decision, library: Library) -> Decision:
        """With upstream's diff before the last line of its reason, which has the text to paste."""
        stale = decision.stale
        release = stale and library.release(stale.excerpts[0].module)
        if not stale or not release or not (chosen := _nearest(stale.reviewed, release[1])):
            return decision
        try:
            lines = self._changes(stale, release, *chosen)
        except RewriteError as error:
            lines = [f"upstream's changes since {chosen[0]} cannot be shown: {error}"]
        *head, last = decision.result.reason.split("\n")
        reason = "\n".join([*head, *lines, last])
        return replaced(decision, result=replaced(decision.result, reason=reason))

    def _changes(self, stale: Stale, now: tuple[str, str], version: str, digest: str) -> list[str]:
        package = stale.excerpts[0].module.partition(".")[0]
        then = self._library(now[0], version, package)
        if isinstance(then, RewriteError):
            raise then
        old = next(filter(None, _candidates(stale, then)), None)
        if old is None:
            raise RewriteError(f"{now[0]} {version} has no {stale.names[0]}")
        lines = []
        if fingerprint(old) != digest:
            lines.append(f"{now[0]} {version} has the digest {fingerprint(old)}, not {digest}")
        before, after = ("".join(e.text for e in some) for some in (old, stale.excerpts))
        source = f"{old[0].file}:{old[0].line} in {version}"
        result = f"{stale.excerpts[0].file}:{stale.excerpts[0].line} in {now[1]}"
        if before != after:
            lines.append(f"upstream's changes from {version} to {now[1]}:")
        diff = unified_diff(split_lines(before), split_lines(after), source, result)
        return lines + [f"    {line}".rstrip() for line in diff]

    def _open(self, name: str, version: str, package: str) -> Library | RewriteError:
        """An error is kept too, so that an index that is down is asked once."""
        try:
            wanted = Version(version)
            releases = {each.version: each for each in self._index.releases(name)}
            release = releases.get(wanted) or releases.get(Version(wanted.public))
            if release is None:
                return RewriteError(f"{name} {version} is not published")
            wheel = Wheel(self._index.fetch(release), release.wheel or "")
        except RewriteError as error:
            return error
        return Published({package: name}.get, lambda _: release, lambda _: wheel)


def _candidates(stale: Stale, library: Library) -> list[_Excerpts]:
    if stale.rebinds:
        return [excerpts_behind(library, name) for name in stale.names]
    return [excerpts_of(f) for name in stale.names for f in find_functions(library, name)]


def _nearest(reviewed: tuple[tuple[str, str], ...], version: str) -> tuple[str, str] | None:
    """The last one up to this release, or else the first after it."""
    known = {}
    for pair in (*reviewed, (version, "")):
        with suppress(InvalidVersion):
            known[pair] = Version(pair[0])
    now = known.pop((version, ""), None)
    earlier = [pair for pair in known if now is None or known[pair] <= now]
    return (
        max(earlier, key=known.__getitem__)
        if earlier
        else min(known, key=known.__getitem__, default=None)
    )
