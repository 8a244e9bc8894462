"""Check: a class that the project instantiates lacks a method which has become abstract."""

from dataclasses import dataclass

from rewriter.audit.checks.catalogue import check
from rewriter.audit.checks.context import Context
from rewriter.audit.checks.differences import Differences
from rewriter.audit.checks.verdicts import Finding, Verdict
from rewriter.audit.sites.site import Subclass
from rewriter.changes.change import NewAbstractMethod, last_part
from rewriter.errors import DriftError
from rewriter.locate.objects.things import AClass


@dataclass(frozen=True)
class AbstractMethodsLacking(Finding):
    verdict = Verdict.SIGNATURE
    class_name: str
    methods: tuple[NewAbstractMethod, ...]

    def reason(self) -> str:
        names = ", ".join(f"`{last_part(each.method)}`" for each in self.methods)
        return f"{self.class_name} cannot be instantiated without {names}, now abstract"

    def cause(self) -> str:
        return self.methods[0].cause


@check(Subclass, Verdict.SIGNATURE)
def abstract_method_is_lacking(site: Subclass, context: Context) -> AbstractMethodsLacking | None:
    if not site.is_instantiated:
        return None
    question = ("abstract methods", site.path, context.then.spelled(site.path), site.own_names)
    methods = context.answers.to(question, lambda: _newly_lacking(site, context))
    return AbstractMethodsLacking(site.name, tuple(methods)) if methods else None


def _newly_lacking(site: Subclass, context: Context) -> list[NewAbstractMethod]:
    after = context.now.thing(site.path)
    if not isinstance(after, AClass):
        return []
    try:
        if not context.now.surface.classes.lacking(after, site.own_names):
            return []
        before = context.then.thing(site.path)
        if not isinstance(before, AClass):
            return []
        pair = context.shared(Differences).pair
        return pair.new_abstract_methods(before, after, site.own_names)
    except DriftError:
        return []
