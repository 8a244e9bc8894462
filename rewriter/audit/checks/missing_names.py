"""What it means that a project sets an attribute which the judged release lacks.

`lib.Runner.step = mine`, where `Runner` has no `step`, is a dead patch, a new method, or a note
that the project keeps for itself. It is dead only if some release had `step`. So this asks the
baseline, then earlier releases, and goes by signs alone only where none can be had.
"""

import difflib
from dataclasses import dataclass

from rewriter.audit.checks import purposes
from rewriter.audit.checks.absences import (
    absence,
    container_of,
    gone_since_baseline,
    missing_name,
)
from rewriter.audit.checks.context import Context
from rewriter.audit.checks.guards import Guards, Truth
from rewriter.audit.checks.look_back import LookBack, Retrospect
from rewriter.audit.checks.lookup import Lookup, What
from rewriter.audit.checks.own_writes import OwnWrites, fills_a_placeholder, tests_for_absence
from rewriter.audit.checks.purposes import Added, Purpose, name_of
from rewriter.audit.checks.verdicts import Finding, NoSite, Verdict
from rewriter.audit.reading.paths import is_standard
from rewriter.audit.sites.site import Patch
from rewriter.changes.change import Neighbour, last_part, shown
from rewriter.changes.destinations import nearest
from rewriter.model import Target
from rewriter.releases.limits import UnavailableError

_VERY_CLOSE = 0.85  # As "stepp" is to "step", and "run_step" is not.


@dataclass(frozen=True)
class PerhapsMisspelled(Finding):
    verdict = Verdict.UNKNOWN
    name: Target
    neighbour: Neighbour

    def reason(self) -> str:
        return (
            f"no release that was read has {shown(self.name)}: it is a new name,"
            f" or a slip for {self.neighbour}"
        )


@dataclass(frozen=True)
class HoldsEitherWay(Finding):
    """Source does not show whether the name exists, but the patch works without it too."""

    verdict = Verdict.HOLDS
    if_missing: Added

    def reason(self) -> str:
        return self.if_missing.reason()


def judge_missing_name(patch: Patch, context: Context) -> Finding:
    """For a patch whose class or module is there, and whose name is not, or may not be."""
    if gone_since_baseline(patch.path, context):
        return _gone_since_baseline(patch, context)
    if context.now.find(patch.path).what is What.GONE:
        return _not_in_baseline(patch, context)
    finding = purposes.evident_purpose(patch) or _by_signs(patch, context)
    return HoldsEitherWay(finding) if isinstance(finding, Added) else finding


def is_evident_note(patch: Patch, context: Context) -> bool:
    """Whether, if the library lacks the name, the project's source shows that it is only a note.

    That is an original which it stores, or a flag which it tests: `if not getattr(lib, "done", 0)`.
    """
    if purposes.installs_code(patch):
        return False
    is_flag = _is_private(patch) and purposes.installs_data(patch) and tests_for_absence(patch)
    return is_flag or context.shared(OwnWrites).saves_an_original(patch)


def _not_in_baseline(patch: Patch, context: Context) -> Finding:
    """For a name that is surely missing, where the baseline lacks it too, or there is none."""
    if is_evident_note(patch, context):
        return NoSite()
    if finding := purposes.evident_purpose(patch):
        return finding
    has_baseline = context.has_baseline(patch.path)
    retrospect = context.shared(LookBack).at(patch.path)
    if retrospect.last_seen:
        return _gone_earlier(patch, retrospect, context)
    if retrospect.was_possible or has_baseline:
        return _never_there(patch, context)
    if is_standard(patch.path):
        return _in_python_itself(patch, context)
    return _by_signs(patch, context)


def _in_python_itself(patch: Patch, context: Context) -> Finding:
    """Python's library has no releases to look back on. But it seldom drops a name."""
    finding = _by_signs(patch, context)
    is_a_slip = _very_close_name(context.now.find(patch.path).name, context) is not None
    if finding.verdict.is_alarm and not is_a_slip:
        return Added(Purpose.TO_PYTHON)
    return finding


def _gone_since_baseline(patch: Patch, context: Context) -> Finding:
    added = purposes.evident_purpose(patch)
    if added and not fills_a_placeholder(patch, context.then):
        return added
    name = context.now.find(patch.path).name
    if _is_only_for_releases_without_it(patch, context.then, context):
        return Added(Purpose.BACK_FILL, str(context.then.shelf.release(name.module) or "it"))
    if purposes.is_probed_by_its_class(patch, context):
        return Added(Purpose.READ_UPSTREAM, name.module)
    return absence(patch.path, context)


def _gone_earlier(patch: Patch, retrospect: Retrospect, context: Context) -> Finding:
    """For a name that was gone before the baseline, if there is one."""
    release = retrospect.last_seen
    assert release is not None
    name = context.now.find(patch.path).name
    back_fill = Added(Purpose.BACK_FILL, str(release))
    if purposes.own_purpose(patch, context):
        return back_fill
    if purposes.is_probed_by_its_class(patch, context):
        return Added(Purpose.READ_UPSTREAM, name.module)
    try:
        earlier = Lookup(context.releases.shelf_with(release))
        if _is_only_for_releases_without_it(patch, earlier, context):
            return back_fill
        for twin in purposes.twins(patch, context):
            if not earlier.find(twin.path).is_there:  # The project has followed a renaming.
                return Added(Purpose.TWIN, name_of(twin))
    except UnavailableError:  # The look back's answer came from the cache.
        pass
    # For a release of --history, the judge says where the patch last held.
    return missing_name(name, context.now.shelf, None if retrospect.is_in_history else release)


def _is_only_for_releases_without_it(patch: Patch, with_name: Lookup, context: Context) -> bool:
    """Whether its guard keeps the patch from a release that has the name, and not from this one."""
    if context.guards.decide(patch.guard).truth is Truth.NO:
        return False
    return Guards(with_name).decide(patch.guard).truth is Truth.NO


def _never_there(patch: Patch, context: Context) -> Finding:
    if _is_private(patch) and not purposes.installs_code(patch):
        return NoSite()
    if added := purposes.own_purpose(patch, context):
        return added
    name = context.now.find(patch.path).name
    neighbour = _very_close_name(name, context)
    if neighbour is None:
        return Added(Purpose.NEW)
    return _sign_in_the_library(patch, context) or PerhapsMisspelled(name, neighbour)


def _very_close_name(name: Target, context: Context) -> Neighbour | None:
    holders = [container_of(name)]
    if name.container:
        bases = context.now.resolver.ancestors(holders[0])
        holders += [base.name for base in bases if base.has_source and base.name != holders[0]]
    step = last_part(name)
    for holder in holders:
        for neighbour in nearest(context.now.shelf, holder, step):
            if difflib.SequenceMatcher(None, step, neighbour.name).ratio() >= _VERY_CLOSE:
                return neighbour
    return None


def _by_signs(patch: Patch, context: Context) -> Finding:
    """The rules for one release: the name is missing, unless there is a sign of a purpose."""
    # A counter is set to 0 in one place, and to something computed in another.
    setters = context.shared(OwnWrites).creating(context.now.find(patch.path).name)
    is_plain = any(map(purposes.installs_data, setters)) or purposes.is_alias(patch, context)
    is_unneeded = (is_plain or patch.is_used) and not purposes.installs_code(patch)
    # A name in capitals is a constant, which the library may well have had.
    if _is_private(patch) and is_unneeded and not name_of(patch).isupper():
        return NoSite()
    added = purposes.own_purpose(patch, context) or _sign_in_the_library(patch, context)
    return added or absence(patch.path, context)


def _sign_in_the_library(patch: Patch, context: Context) -> Added | None:
    for twin in purposes.twins(patch, context):
        return Added(Purpose.TWIN, name_of(twin))
    reader = purposes.likely_reader(patch, context)
    return Added(Purpose.READ_UPSTREAM, reader) if reader else None


def _is_private(patch: Patch) -> bool:
    """By Python's convention. Such a name offers nothing to the library's users."""
    return name_of(patch).startswith("_")
