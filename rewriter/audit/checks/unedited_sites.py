"""For a project that is being mended: what a site was before, when it worked on the baseline.

A mended function no longer fits the baseline. If it were compared with that as it is now, each of
its remaining flaws would look like an old one, and raise no alarm.
"""

from collections import defaultdict
from dataclasses import replace

from rewriter.audit.checks.context import Context
from rewriter.audit.checks.verdicts import Finding
from rewriter.audit.reading.paths import Path
from rewriter.audit.reading.places import Place
from rewriter.audit.sites.site import Call, OwnClass, OwnFunction, Replacement, functions_of


class _FirstAudit:
    def __init__(self, first: Context) -> None:
        self.functions: dict[tuple[str, str], list[OwnFunction]] = defaultdict(list)
        for site in [*first.sites.patches, *first.sites.uses]:
            for function in functions_of(site):
                self.functions[function.place.file, function.name].append(function)
        self.broken_calls: dict[tuple[Place, Path], Finding] = {
            (each.site.place, each.site.path): each.finding
            for each in first.broken_uses
            if isinstance(each.site, Call)
        }


def unedited(replacement: Replacement, context: Context) -> Replacement:
    """With the parameters that it had in the user's file."""
    if context.edited is None:
        return replacement
    if isinstance(replacement, OwnClass) and replacement.initializer:
        initializer = unedited(replacement.initializer, context)
        assert isinstance(initializer, OwnFunction)
        return replace(replacement, initializer=initializer)
    if not isinstance(replacement, OwnFunction):
        return replacement
    origin = context.edited.origin(Place(replacement.place.file, replacement.def_line))
    namesakes = context.first.shared(_FirstAudit).functions[origin.file, replacement.name]
    nearest = min(namesakes, key=lambda each: abs(each.def_line - origin.line), default=replacement)
    return replace(replacement, parameters=nearest.parameters)


def first_finding(call: Call, context: Context) -> Finding | None:
    """What was the matter with a call in the user's file."""
    if context.edited is None:
        return None
    key = (context.edited.origin(call.place), context.then.spelled(call.path))
    return context.first.shared(_FirstAudit).broken_calls.get(key)
