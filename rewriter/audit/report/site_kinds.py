"""What kind of patch or use a site is. That is the same whichever release is judged."""

from enum import StrEnum

from rewriter.audit.checks.context import Context
from rewriter.audit.checks.stale_copy import is_copy
from rewriter.audit.checks.target_missing import is_addition
from rewriter.audit.checks.verdicts import Addition, Finding, Verdict
from rewriter.audit.reading.paths import Anything, Entry, is_on_instance
from rewriter.audit.sites import site as sites
from rewriter.audit.sites.site import EditedSource, Form, OwnClass, OwnFunction, Patch, Site


class SiteKind(StrEnum):
    FUNCTION = "function"
    COPY = "copy"
    WRAPPER = "wrapper"
    STRING = "string"
    CLASS = "class"
    NEW = "new"
    VALUE = "value"
    ENTRY = "entry"
    MODULE = "module"
    INSTANCE = "instance"
    DELETION = "deletion"
    # The uses.
    IMPORT = "import"
    ATTRIBUTE = "attribute"
    CALL = "call"
    SUBCLASS = "subclass"


_KINDS_OF_USES = {
    sites.Import: SiteKind.IMPORT,
    sites.Attribute: SiteKind.ATTRIBUTE,
    sites.Call: SiteKind.CALL,
    sites.Subclass: SiteKind.SUBCLASS,
    sites.Override: SiteKind.SUBCLASS,
}
_KINDS_OF_FORMS = {
    Form.DELETE: SiteKind.DELETION,
    Form.MODULE: SiteKind.MODULE,
    Form.CLASS_SWAP: SiteKind.CLASS,
}


def kind_of(site: Site, finding: Finding, context: Context) -> SiteKind:
    """The project's source decides, except that only a library can show `new` and `copy`."""
    if not isinstance(site, Patch):
        return next(kind for use, kind in _KINDS_OF_USES.items() if isinstance(site, use))
    if site.form in _KINDS_OF_FORMS:
        return _KINDS_OF_FORMS[site.form]
    if isinstance(site.path[-1], Entry):
        return SiteKind.ENTRY
    if isinstance(site.path[0], Anything) or is_on_instance(site.path):
        return SiteKind.INSTANCE
    may_hide_addition = finding.verdict in (Verdict.GUARDED, Verdict.BLOCKED)
    if isinstance(finding, Addition) or (may_hide_addition and is_addition(site, context)):
        return SiteKind.NEW
    kind = _kind_of_replacement(site)
    return SiteKind.COPY if kind is SiteKind.FUNCTION and is_copy(site, context) else kind


def _kind_of_replacement(patch: Patch) -> SiteKind:
    """Of all that it may install, under whatever guard."""
    replacements = [alternative.replacement for alternative in patch.alternatives]
    if any(isinstance(each, EditedSource) for each in replacements):
        return SiteKind.STRING
    if any(isinstance(each, OwnClass) for each in replacements):
        return SiteKind.CLASS
    functions = [each for each in replacements if isinstance(each, OwnFunction)]
    if any(function.is_wrapper for function in functions):
        return SiteKind.WRAPPER
    return SiteKind.FUNCTION if functions else SiteKind.VALUE
