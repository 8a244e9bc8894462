"""Check: an attribute that the project reads, of a module, a class or an instance, is gone."""

from collections import defaultdict

from rewriter.audit.checks.catalogue import check
from rewriter.audit.checks.context import Context
from rewriter.audit.checks.differences import Differences, NameGone
from rewriter.audit.checks.library_callers import judged_callers
from rewriter.audit.checks.lookup import What
from rewriter.audit.checks.own_supply import is_supplied
from rewriter.audit.checks.verdicts import Verdict
from rewriter.audit.reading.paths import Hop, Path
from rewriter.audit.sites.site import Attribute, OwnFunction
from rewriter.changes.change import Gone


@check(Attribute, Verdict.TARGET_MISSING)
def attribute_is_gone(site: Attribute, context: Context) -> NameGone | None:
    gone = context.shared(Differences).last_step_gone(site.path) or _gone_from_self(site, context)
    if gone is None or is_supplied(site, context):
        return None
    elsewhere = (context.now.find((*module, site.path[-1])) for module in site.other_starred)
    if any(found.what is not What.GONE for found in elsewhere):
        return None
    return NameGone(gone)


def _gone_from_self(site: Attribute, context: Context) -> Gone | None:
    """For `self.name` in a function that is put on a class.

    It runs for every instance. So if the library makes some of that very class, it is no excuse
    that a subclass still has the attribute.
    """
    cls, steps, name = site.path[:-2], site.path[-2:-1], site.path[-1]
    if steps != (Hop.INSTANCE,):
        return None
    methods = context.shared(_methods_by_class).get(cls, [])
    if not any(method.has(site.place) for method in methods):
        return None
    gone = context.shared(Differences).last_step_gone((*cls, Hop.RESULT, name))
    home = context.now.find(cls).home
    if gone is None or home is None or not context.shared(judged_callers).graph.calls(home):
        return None
    return gone


def _methods_by_class(context: Context) -> dict[Path, list[OwnFunction]]:
    """The functions that the project sets, by the path of what it sets them on."""
    methods = defaultdict(list)
    for patch in context.sites.patches:
        for alternative in patch.alternatives:
            if isinstance(alternative.replacement, OwnFunction):
                methods[patch.path[:-1]].append(alternative.replacement)
    return methods
