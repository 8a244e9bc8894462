"""What upstream has changed in a definition since the release that a user reviewed.

`reviewed=` keeps only a version and a digest of the code. A definition whose code no longer has
that digest is *stale*. The reviewed text is then read from that version's archive, so that the user
sees a diff.
"""

import functools
from dataclasses import dataclass, replace
from difflib import unified_diff

from packaging.version import InvalidVersion, Version

from rewriter.errors import RewriteError
from rewriter.locate import Library, ReleaseId, find_functions, split_lines
from rewriter.locate.excerpt import Excerpt, excerpts_behind, excerpts_of
from rewriter.model import replaced
from rewriter.planning.decision import Decision
from rewriter.planning.review import Stale, fingerprint
from rewriter.releases.index import Index
from rewriter.releases.published import Published
from rewriter.releases.release import Release
from rewriter.releases.trial import Trial

_Excerpts = tuple[Excerpt, ...]  # All the code that one digest stands for.


@dataclass(frozen=True)
class _Review:
    """One release in `reviewed=`, with the digest that the code had there."""

    version: str  # As the user wrote it.
    parsed_version: Version
    digest: str


class UpstreamDiffs:
    """Adds upstream's diff to the reason of each decision whose review is out of date."""

    def __init__(self, index: Index) -> None:
        self._index = index
        # An error is cached too, so that an index that is down is asked only once.
        self._open_or_get_error = functools.cache(self._try_to_open)

    def added_to(self, trial: Trial) -> Trial:
        """The trial, with a diff in the reason of each stale decision that can have one."""
        decisions = [
            self._with_upstream_diff(decision, trial.library) for decision in trial.decisions
        ]
        return replace(trial, decisions=decisions)

    def _with_upstream_diff(self, decision: Decision, library: Library) -> Decision:
        """A copy of a stale decision, with upstream's diff inserted into its reason.

        If the reviewed code cannot be fetched, a line that says why is inserted instead. In the
        cases that return early, there is nothing to compare, and the decision is unchanged.
        """
        stale = decision.stale
        if stale is None:  # The code is as reviewed, or has no `reviewed=`.
            return decision
        current = library.release(stale.excerpts[0].module)
        if current is None:  # The code belongs to no distribution, and so has no other releases.
            return decision
        review = _nearest_review(stale, current.version)
        if review is None:  # `reviewed=` has digests, but no version to fetch.
            return decision
        try:
            lines = self._describe_changes(stale, current, review)
        except RewriteError as error:
            lines = [f"upstream's changes since {review.version} cannot be shown: {error}"]
        # The reason's last line has the new digest for the user to paste, so it stays last.
        *first_lines, last_line = decision.result.reason.split("\n")
        reason = "\n".join([*first_lines, *lines, last_line])
        return replaced(decision, result=replaced(decision.result, reason=reason))

    def _describe_changes(self, stale: Stale, current: ReleaseId, review: _Review) -> list[str]:
        """Fetch the reviewed release, and return a diff from its code to the current, as lines.

        A warning comes first if the published code does not have the digest that the user reviewed.
        This raises `RewriteError` if the release cannot be fetched, or lacks the definition.
        """
        reviewed = ReleaseId(current.name, review.version)
        package, _, _ = stale.excerpts[0].module.partition(".")
        library = self._open_or_get_error(reviewed, package)
        if isinstance(library, RewriteError):
            raise library
        old_excerpts = _find_excerpts(stale, library)
        if old_excerpts is None:
            raise RewriteError(f"{reviewed} has no {stale.names[0]}")
        lines = []
        old_digest = fingerprint(old_excerpts)
        if old_digest != review.digest:  # What the user reviewed is not what was published.
            lines.append(f"{reviewed} has the digest {old_digest}, not {review.digest}")
        return lines + _diff_lines(old_excerpts, review.version, stale.excerpts, current.version)

    def _try_to_open(self, wanted: ReleaseId, package: str) -> Library | RewriteError:
        """Fetch a release, and return a library that has only its top-level `package`.

        An error is returned and not raised, so that `functools.cache` remembers it too.
        """
        try:
            release = self._find_release(wanted)
            archive = self._index.open(release)
        except RewriteError as error:
            return error
        # There is only one release and one archive, so the last two lookups ignore their argument.
        return Published(
            distribution_of=lambda asked: wanted.name if asked == package else None,
            release_of=lambda distribution: release,
            archive_of=lambda release: archive,
        )

    def _find_release(self, wanted: ReleaseId) -> Release:
        """The published release of a version. For a local build such as 1.2+cpu, 1.2 will do."""
        version = Version(wanted.version)
        releases = {release.version: release for release in self._index.releases(wanted.name)}
        release = releases.get(version) or releases.get(Version(version.public))
        if release is None:
            raise RewriteError(f"{wanted} is not published")
        return release


def _nearest_review(stale: Stale, current_version: str) -> _Review | None:
    """Choose the entry of `reviewed=` with which to compare the current release.

    It is the newest that is not newer than `current_version`, or else the oldest of all. Of 1.0
    and 1.4, that is 1.0 for both 1.2 and 0.9. If `current_version` cannot be parsed, it is the
    newest of all. Entries without a valid version are ignored, and the result is None if all are.
    """
    reviews = []
    for version, digest in stale.reviewed:
        parsed = _parse_version(version)
        if parsed is not None:
            reviews.append(_Review(version, parsed, digest))
    current = _parse_version(current_version)
    earlier = [review for review in reviews if current is None or review.parsed_version <= current]
    if earlier:
        return max(earlier, key=lambda review: review.parsed_version)
    return min(reviews, key=lambda review: review.parsed_version, default=None)


def _parse_version(text: str) -> Version | None:
    try:
        return Version(text)
    except InvalidVersion:
        return None


def _find_excerpts(stale: Stale, library: Library) -> _Excerpts | None:
    """Find a stale definition's code in `library`, another release. None if it is absent there.

    The definition may have had another name there, so each of `stale.names` is tried in order.
    """
    if stale.rebinds:  # The target is a binding, whose value need not come from a `def`.
        candidates = [excerpts_behind(library, name) for name in stale.names]
    else:
        functions = [function for name in stale.names for function in find_functions(library, name)]
        candidates = [excerpts_of(function) for function in functions]
    for excerpts in candidates:
        if excerpts:
            return excerpts
    return None


def _diff_lines(old: _Excerpts, old_version: str, new: _Excerpts, new_version: str) -> list[str]:
    """An indented unified diff under a heading, or nothing if the texts are the same."""
    old_text = "".join(excerpt.text for excerpt in old)
    new_text = "".join(excerpt.text for excerpt in new)
    if old_text == new_text:
        return []
    diff = unified_diff(
        split_lines(old_text),
        split_lines(new_text),
        fromfile=f"{old[0].file}:{old[0].line} in {old_version}",
        tofile=f"{new[0].file}:{new[0].line} in {new_version}",
    )
    heading = f"upstream's changes from {old_version} to {new_version}:"
    return [heading, *(f"    {line}".rstrip() for line in diff)]
