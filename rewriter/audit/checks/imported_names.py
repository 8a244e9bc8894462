"""Check: the module or the name that an import statement asks for is gone."""

from rewriter.audit.checks.catalogue import check
from rewriter.audit.checks.context import Context
from rewriter.audit.checks.differences import Differences, NameGone
from rewriter.audit.checks.own_supply import is_supplied
from rewriter.audit.checks.verdicts import Verdict
from rewriter.audit.reading.paths import dotted
from rewriter.audit.sites.site import Import
from rewriter.model import Target


@check(Import, Verdict.TARGET_MISSING)
def import_is_gone(site: Import, context: Context) -> NameGone | None:
    spelled = dotted(site.path)
    if spelled is None:
        return None
    module, _, name = spelled.rpartition(".")
    target = Target(module, name) if site.takes_name else Target(spelled, "")
    gone = context.shared(Differences).target_gone(target)
    if gone is None or is_supplied(site, context):
        return None
    return NameGone(gone)
