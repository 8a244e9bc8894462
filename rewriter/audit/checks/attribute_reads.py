"""Check: an attribute that the project reads, of a module, a class or an instance, is gone."""

from rewriter.audit.checks.catalogue import check
from rewriter.audit.checks.context import Context
from rewriter.audit.checks.differences import Differences, NameGone
from rewriter.audit.checks.own_supply import is_supplied
from rewriter.audit.checks.verdicts import Verdict
from rewriter.audit.sites.site import Attribute


@check(Attribute, Verdict.TARGET_MISSING)
def attribute_is_gone(site: Attribute, context: Context) -> NameGone | None:
    gone = context.shared(Differences).last_step_gone(site.path)
    if gone is None or is_supplied(site, context):
        return None
    return NameGone(gone)
