"""Which judged sites the user gets to see. Some statements only look like patches."""

from rewriter.audit.checks.context import Context, Judgement
from rewriter.audit.checks.lookup import What
from rewriter.audit.checks.verdicts import Finding, NoSite, Verdict
from rewriter.audit.reading import paths
from rewriter.audit.reading.paths import Entry, Path
from rewriter.audit.reading.places import Place
from rewriter.audit.sites.site import Attribute, Import, Opaque, OwnClass, OwnFunction, Patch


def is_listed(patch: Patch, finding: Finding, context: Context) -> bool:
    if isinstance(finding, NoSite):
        return False
    if patch.is_by_method and patch.path[-1] == Entry(None):
        return False  # Neither a key nor a table shows, so it is only a use of the object.
    if finding.verdict.is_alarm:
        return True
    if patch.is_by_method and not _adds_to_a_table(patch, context):
        return False
    # `def undo(original): Runner.step = original`. Its callers, if any, are the sites.
    installs = {alternative.replacement for alternative in patch.alternatives}
    if installs == {Opaque(is_parameter=True)} and len(patch.stack) == 1:
        return False
    # Much of Python's own library has no source, and none of it has releases to audit.
    return not (finding.verdict is Verdict.UNKNOWN and paths.is_standard(patch.path))


def _adds_to_a_table(patch: Patch, context: Context) -> bool:
    """For a call such as `lib.thing.register("name", mine)`, where `thing` may be anything."""
    holder = context.now.find(patch.path[:-1])
    if holder.what is What.UNAVAILABLE:
        installs = (alternative.replacement for alternative in patch.alternatives)
        return any(isinstance(each, OwnFunction | OwnClass) for each in installs)
    return holder.what in (What.VALUE, What.INSTANCE)


def without_repeats(judgements: list[Judgement]) -> list[Judgement]:
    """`lib.Gone.step = mine` is a broken patch, and not also a broken read of `lib.Gone`."""
    on_the_way: set[tuple[Place, Path]] = set()
    for judgement in judgements:
        patch = judgement.site
        if isinstance(patch, Patch):
            starts = (patch.path[:length] for length in range(1, len(patch.path) + 1))
            on_the_way.update((patch.place, start) for start in starts)
    kept = []
    for judgement in judgements:
        use = judgement.site
        if not isinstance(use, Attribute | Import) or (use.reach.start, use.path) not in on_the_way:
            kept.append(judgement)
    return kept
