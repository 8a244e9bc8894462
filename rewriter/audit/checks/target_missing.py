"""Whether what a patch replaces, and what it takes from a library, is in the judged release."""

from rewriter.audit.checks.absences import absence, gone_since_baseline
from rewriter.audit.checks.catalogue import check
from rewriter.audit.checks.context import Context
from rewriter.audit.checks.lookup import Found, What
from rewriter.audit.checks.missing_names import is_evident_note, judge_missing_name
from rewriter.audit.checks.own_writes import OwnWrites, needs_its_target, tests_for_absence
from rewriter.audit.checks.purposes import Added, Purpose, hides_a_builtin, installs_code, name_of
from rewriter.audit.checks.verdicts import (
    Addition,
    Finding,
    NoSite,
    Unavailable,
    Undecided,
    Verdict,
)
from rewriter.audit.reading.paths import Entry
from rewriter.audit.sites.site import Borrowed, EditedSource, Form, Patch, Replacement
from rewriter.locate.objects.things import AClass, AModule

_OBJECTS = (What.VALUE, What.FUNCTION, What.INSTANCE)


@check(Patch, Verdict.TARGET_MISSING)
def check_target(patch: Patch, context: Context) -> Finding | None:
    if _only_changes_state(patch, context):
        return NoSite()
    finding = _of_target(patch, context)
    if finding is None or isinstance(finding, Addition):
        return _of_replacements(patch, context) or finding
    return finding


def is_addition(patch: Patch, context: Context) -> bool:
    """Whether a patch adds a name on purpose, even if a guard or a graver finding hides that."""
    return isinstance(check_target(patch, context), Addition)


def _only_changes_state(patch: Patch, context: Context) -> bool:
    """Whether it gives data to one of the library's objects, as `lib.config.size = 2` does."""
    if installs_code(patch) or patch.form in (Form.MODULE, Form.CLASS_SWAP):
        return False
    is_entry = isinstance(patch.path[-1], Entry)
    path = patch.path[:-1] if is_entry else patch.path
    if is_entry and context.now.find(path).home:
        return False  # A table that the library's source defines.
    if any(isinstance(step, Entry) for step in path):
        return True
    holders = (context.now.find(path[:count]) for count in range(2, len(path)))
    return any(_is_object(holder) and not holder.why for holder in holders)


def _is_object(found: Found) -> bool:
    """Whether it is neither a module nor a class, nor another name for one."""
    return found.what in _OBJECTS and not isinstance(found.thing, AModule | AClass)


def _of_target(patch: Patch, context: Context) -> Finding | None:
    """None if the target is there."""
    found = context.now.find(patch.path)
    if found.is_there:
        return None
    if patch.form is Form.CLASS_SWAP:
        return absence(patch.path, context)
    if patch.form is Form.MODULE:
        return _of_entry(patch, found, context)
    holder = context.now.find(patch.path[:-1])
    if not holder.is_there or holder.missing_package:
        return _of_holder(patch, holder, context)
    if isinstance(patch.path[-1], Entry):
        return _of_entry(patch, found, context)
    is_on_value = holder.what is What.VALUE and _is_object(holder)
    if found.what is What.UNAVAILABLE or not name_of(patch) or is_on_value:
        return absence(patch.path, context)
    if hides_a_builtin(patch, context):
        return Added(Purpose.BUILTIN)
    if patch.form is Form.DELETE or needs_its_target(patch):
        return _of_needed_name(patch, found, context)
    return judge_missing_name(patch, context)


def _of_holder(patch: Patch, holder: Found, context: Context) -> Finding:
    """For a patch whose module, class or table is not there."""
    if name_of(patch).startswith("_") and is_evident_note(patch, context):
        return NoSite()  # The patch that it goes with has the finding.
    if patch.is_by_method and _was_no_table(patch, context):
        return NoSite()  # The read of it has the finding.
    if holder.missing_package:
        return Unavailable(holder.why, holder.missing_package)
    if context.shared(OwnWrites).creating(holder.name):
        is_own_table = isinstance(patch.path[-1], Entry)
        return NoSite() if is_own_table else Undecided(f"the project itself adds {holder.shown}")
    return absence(patch.path[:-1], context)


def _was_no_table(patch: Patch, context: Context) -> bool:
    """For `lib.Thing.register(...)`, where the baseline shows that `Thing` is a class, say."""
    if not context.has_baseline(patch.path):
        return False
    holder = context.then.find(patch.path[:-1])
    return holder.what in (What.CLASS, What.MODULE, What.FUNCTION)


def _of_entry(patch: Patch, found: Found, context: Context) -> Finding | None:
    """For an entry of a table, or of `sys.modules`. Tables are there to be added to."""
    if found.what is What.UNKNOWN:
        return None
    if found.what is What.UNAVAILABLE:
        return absence(patch.path, context)
    if needs_its_target(patch) and not context.shared(OwnWrites).creating(found.name):
        return absence(patch.path, context)
    is_foreseen = patch.may_create or tests_for_absence(patch)
    if not is_foreseen and gone_since_baseline(patch.path, context):
        return absence(patch.path, context)
    return None if patch.form is Form.DELETE else Added(Purpose.ENTRY)


def _of_needed_name(patch: Patch, found: Found, context: Context) -> Finding | None:
    """For a name that the patch reads or deletes. That needs no look back."""
    creators = context.shared(OwnWrites).creating(found.name)
    if creators:
        # It may meet the project's own value. Then all depends on why the project sets that.
        finding = judge_missing_name(creators[0], context)
        if patch.form is Form.DELETE and not finding.verdict.is_alarm:
            return NoSite()
        return finding
    if patch.may_create:
        return None if patch.form is Form.DELETE else Added(Purpose.FORESEEN)
    return absence(patch.path, context)


def _of_replacements(patch: Patch, context: Context) -> Finding | None:
    """The finding if all that a patch may install comes from something that is not there."""
    alternatives = context.guards.alternatives(patch)
    findings = [_of_replacement(each.replacement, context) for each in alternatives]
    if None in findings:
        return None
    return max(filter(None, findings), key=lambda finding: finding.verdict.rank, default=None)


def _of_replacement(replacement: Replacement, context: Context) -> Finding | None:
    if not isinstance(replacement, Borrowed | EditedSource):
        return None
    found = context.now.find(replacement.path)
    if found.is_there or context.shared(OwnWrites).creating(found.name):
        return None
    # A string patch needs the text. Anything else is installed, whether or not source shows it.
    if isinstance(replacement, EditedSource) or found.what is What.GONE:
        return absence(replacement.path, context)
    return None
