"""Whether the library has stopped calling what a project patches or overrides.

Such a site raises no error: its code just no longer runs. One release cannot show that, since much
of a library is called only by its users. So it takes a baseline in which the name had a caller.
"""

import ast
from collections.abc import Iterator
from dataclasses import dataclass, replace

from rewriter.audit.checks.catalogue import check
from rewriter.audit.checks.context import Context
from rewriter.audit.checks.differences import Differences, NameGone
from rewriter.audit.checks.library_callers import LibraryCallers, judged_callers, old_callers
from rewriter.audit.checks.lookup import What
from rewriter.audit.checks.verdicts import Finding, Verdict
from rewriter.audit.reading.paths import Path, dotted, is_on_instance
from rewriter.audit.reading.places import Place
from rewriter.audit.sites.site import (
    Attribute,
    Call,
    Form,
    Import,
    Override,
    OwnFunction,
    Patch,
    Subclass,
)
from rewriter.changes.change import Gone, last_part
from rewriter.locate import Source
from rewriter.locate.callers.call_graph import Called, where
from rewriter.locate.callers.caller import Link, Reference
from rewriter.locate.callers.import_order import loads
from rewriter.locate.callers.method_reads import Method
from rewriter.locate.objects.things import AClass, AModule
from rewriter.locate.syntax import last_name, shared_tree
from rewriter.model import Target


@dataclass(frozen=True)
class Unreached(Finding):
    verdict = Verdict.UNREACHED
    name: Target
    former: Reference  # A caller on the baseline.
    holder: Reference | None = None  # A caller that now has a binding of its own.
    is_data: bool = False

    @property
    def verb(self) -> str:
        return "reads" if self.is_data else "calls"

    def reason(self) -> str:
        if self.holder is None:
            return f"nothing {self.verb} {self.name} now; on the baseline, {self.former.place} did"
        if self.holder.link is Link.CAPTURED:
            return f"{self.holder.place} now takes {self.name} on import, and keeps the original"
        return f"{self.holder.place} now {self.verb} {self.holder.binding}, which is not patched"

    def cause(self) -> str:
        if self.holder is None:
            return f"{self.name} is no longer {'read' if self.is_data else 'called'}"
        users = "readers" if self.is_data else "callers"
        return f"the {users} of {self.name} now hold their own binding"


@dataclass(frozen=True)
class PerhapsUnreached(Unreached):
    verdict = Verdict.UNKNOWN

    def reason(self) -> str:
        assert self.holder is not None
        return (
            f"{self.holder.place} now takes {self.name} on import; the patch reaches it only if"
            f" {self.holder.within.module} is imported afterwards"
        )


@dataclass(frozen=True, kw_only=True)
class Disinherited(Unreached):
    """The method is still there and may well be called, but in a base that the class has lost."""

    heir: Target

    def reason(self) -> str:
        return f"{self.cause()}; on the baseline, {self.former.place} called {self.name}"

    def cause(self) -> str:
        return f"{self.heir} no longer derives from {_owner(self.name)}"


@dataclass(frozen=True)
class LeftToUsers(Unreached):
    verdict = Verdict.UNKNOWN

    def reason(self) -> str:
        return (
            f"the library no longer {self.verb} {self.name}, as {self.former.place} did on the"
            " baseline; but its users may"
        )


@dataclass(frozen=True)
class RenamedAway(NameGone):
    """The library calls an overridden method by another name, whatever the project calls."""

    former: Reference

    def reason(self) -> str:
        return f"{self.gone}; on the baseline, {self.former.place} called the override"


@dataclass(frozen=True)
class LeftToProject(Finding):
    """An overridden method is gone, but the override may still serve the project's own calls."""

    verdict = Verdict.UNKNOWN
    is_always_listed = True
    gone: Gone
    former: Reference

    def reason(self) -> str:
        return (
            f"{self.gone}; the library no longer calls the override, as {self.former.place} did on"
            " the baseline; but the project may"
        )


@check(Override, Verdict.TARGET_MISSING)
def used_override_has_its_method(override: Override, context: Context) -> Finding | None:
    """One whose name the project reads is not `unreached`, yet it may have lost the library."""
    name = str(override.path[-1])
    if not override.is_used or not context.shared(old_callers).is_known_to_class(override, name):
        return None
    gone = context.shared(Differences).last_step_gone(override.path)
    lost = _unreached(override, context) if gone else None
    if gone is None or lost is None:
        return None
    if gone.is_renamed and gone.destination is not None:
        new_name = last_part(gone.destination.target)
        if _has_own(override, new_name, context):
            return None  # It serves both releases.
        successor = replace(override, path=(*override.path[:-1], new_name))
        is_method = context.now.find(successor.path).what is What.FUNCTION
        if is_method and context.shared(judged_callers).references(successor):
            return RenamedAway(gone, lost.former)
    may_run = context.shared(judged_callers).may_run(override.guard)
    return LeftToProject(gone, lost.former) if may_run else None


def _has_own(override: Override, name: str, context: Context) -> bool:
    """Whether the project defines a name in an override's class, or in one of its own bases."""
    classes = (override.class_name, *override.own_bases)
    for use in context.sites.uses:
        if isinstance(use, Subclass) and use.name in classes and name in use.own_names:
            return True
        # A class with a base that is not known has no site of its own.
        if isinstance(use, Override) and use.class_name in classes and use.path[-1] == name:
            return True
    return False


@check(Override, Verdict.UNREACHED)
def override_is_called(override: Override, context: Context) -> Finding | None:
    if override.is_used:
        return None
    # Most methods of a subclass are its own, and mean nothing to the library.
    if not context.shared(old_callers).is_known_to_class(override, str(override.path[-1])):
        return None
    return _unreached(override, context)


@check(Patch, Verdict.UNREACHED)
def patch_is_called(patch: Patch, context: Context) -> Finding | None:
    is_of_name = patch.form is Form.SET and isinstance(patch.path[-1], str)
    if not is_of_name or not context.has_baseline(patch.path):
        return None
    found = context.now.find(patch.path)
    if found.what is What.MODULE or not found.is_there:
        return None
    # Data on a class or an instance has too many readers that source does not show.
    if found.name.container and found.what not in (What.FUNCTION, What.CLASS):
        return None
    finding = _unreached(patch, context)
    if finding is None or _is_called_in_project(patch, context):
        return None
    is_data = found.what in (What.VALUE, What.INSTANCE) and not found.missing_package
    return replace(finding, is_data=is_data)


def _unreached(site: Patch | Override, context: Context) -> Unreached | None:
    now, old = context.shared(judged_callers), context.shared(old_callers)
    called = now.called(site)
    if not called or len(called) < len(old.called(site)) or not old.may_run(site.guard):
        return None
    references = now.references(site)
    if any(each.link is Link.LIVE for each in references):
        return None
    # A project that patches the callers' own bindings too has what it wants.
    if any(each.binding and now.is_patched(each.binding) for each in _copies(references)):
        return None
    takers = [each for each in references if each.link is not Link.BYPASS]
    for name, former in _former_callers(site, old):
        if former.link is Link.LIVE:
            if late := next((e for e in takers if _may_come_later(e, site, now, context)), None):
                return PerhapsUnreached(name, former, late)
        # A caller that took the name on import counts as long as any caller does that.
        elif takers or not _may_come_later(former, site, old, context):
            continue
        if any(_is_left_to_a_base(each, context) for each in called):
            return None
        if not references and any(_is_offered(each, former, now) for each in called):
            return LeftToUsers(name, former)
        if not references and (heir := _disinherited(called, name, context)):
            return Disinherited(name, former, heir=heir)
        return Unreached(name, former, next(iter(references), None))
    return None


def _disinherited(called: list[Called], name: Target, context: Context) -> Target | None:
    """The topmost class that has lost the base of the method `name`, if that still has it."""
    now, then, base = context.now.surface, context.then.surface, _owner(name)
    if (
        not name.container
        or now.thing_at(base) is None
        or not now.may_have(AClass(base), last_part(name))
    ):
        return None
    classes = [AClass(each.cls) for each in called if isinstance(each, Method)]
    order = [each.name for cls in classes for each in now.classes.order(cls)]
    if base in order:
        return None
    heirs = (cls for cls in reversed(order) if then.thing_at(cls) == AClass(cls))
    return next(
        (cls for cls in heirs if base in (each.name for each in then.resolver.ancestors(cls))), None
    )


def _owner(method: Target) -> Target:
    return Target(method.module, method.container)


def _is_left_to_a_base(called: Called, context: Context) -> bool:
    """Whether a method that source no longer shows may lie in an unread base, with its callers."""
    if not isinstance(called, Method):
        return False
    cls, now = AClass(called.cls), context.now.surface
    if now.find(cls, called.name).is_there or all(each.has_source for each in now.suppliers(cls)):
        return False
    return context.shared(Differences).pair.attribute_gone(cls, cls, called.name) is None


def _is_offered(called: Called, former: Reference, callers: LibraryCallers) -> bool:
    """Whether a library may keep a public name for its users, and not as a step of its own work.

    A docstring is a sign of that, and so is an export. `former` is a caller on the baseline.
    """
    name, surface = where(called), callers.lookup.surface
    holder = AClass(called.cls) if isinstance(called, Method) else AModule(name.module)
    sighting = surface.find(holder, last_part(name))
    if last_part(name).startswith("_") or not sighting.is_there:
        return False
    functions = surface.scopes.functions(sighting.home) if sighting.home else []
    if not former.is_sure or any(map(ast.get_docstring, functions)):
        return True
    source = surface.library.source(name.module)
    if isinstance(called, Method) or source is None:
        return False
    package, _, _ = name.module.rpartition(".")
    is_in_package = bool(package) and surface.find(AModule(package), name.qualname).is_there
    return is_in_package or name.qualname in (source.outline.exported or ())


def _copies(references: list[Reference]) -> list[Reference]:
    """Those that read another name of the same object."""
    return [each for each in references if each.link in (Link.IMPORTED, Link.BYPASS)]


def _former_callers(
    site: Patch | Override, old: LibraryCallers
) -> Iterator[tuple[Target, Reference]]:
    """The places that used a site's name on the baseline, each with the name as it was defined."""
    for called in old.called(site):
        references: list[Reference] = [*old.graph.sure_references(called)]
        if not references and isinstance(called, Method):
            references += old.graph.calls(called) or _reads_of_property(called, old)
        for reference in references:
            if not old.is_dropped(reference, site):
                yield _defined_name(called, old), reference


def _reads_of_property(method: Method, callers: LibraryCallers) -> list[Reference]:
    """A decorator may make a property of a method, which is then used without a call."""
    home = _defined_name(method, callers)
    functions = callers.lookup.surface.scopes.functions(home)
    if not any(function.decorator_list for function in functions):
        return []
    return [each for each in callers.graph.references(method) if each.line]


def _defined_name(called: Called, callers: LibraryCallers) -> Target:
    """For a method, the class that defines it, so that all its subclasses share one cause."""
    name = where(called)
    home = callers.lookup.resolver.resolve(name).home if isinstance(called, Method) else None
    return home or name


def _may_come_later(
    reference: Reference, site: Patch | Override, callers: LibraryCallers, context: Context
) -> bool:
    """Whether a place that takes a name on import may be imported after the patch is made."""
    if reference.link is Link.BYPASS or not isinstance(site, Patch):
        return False
    taker = reference.binding if reference.link is Link.IMPORTED else reference.within
    assert taker is not None
    imported = []
    for path in [site.path[:-1], *_imports_before(site, context)]:
        home = callers.lookup.find(path).home
        imported += [dotted(path) or "", home.module if home else ""]
    return not loads(callers.lookup.shelf, imported, taker.module)


def _imports_before(patch: Patch, context: Context) -> Iterator[Path]:
    """What is surely imported when a patch is made, by the statements above it."""
    for use in context.sites.uses:
        if isinstance(use, Import):
            start, last_line = use.reach.start, use.reach.last_line
            lines = (place.line for place in patch.stack if place.file == start.file)
            if any(start.line <= line <= last_line for line in lines):
                yield use.path


def _is_called_in_project(patch: Patch, context: Context) -> bool:
    """Whether the project uses the patched name, other than to get at the original."""
    name = patch.path[-1]
    assert isinstance(name, str)
    # `saved = lib.Runner.step` and `wraps(lib.Runner.step)` keep nothing in use.
    uses = [use for use in context.sites.uses if use.path[-1] == name]
    reads = (use for use in uses if isinstance(use, Attribute))
    takers = {use.place for use in reads if use.path == patch.path or not is_on_instance(use.path)}
    calls = {use.place for use in uses if isinstance(use, Call)}
    for source in context.project.sources.values():
        calls.update(place for place in _reads_in(source, name) if place not in takers)
    return any(not _is_in_replacement(place, patch) for place in calls)


def _reads_in(source: Source, name: str) -> Iterator[Place]:
    """The places in a project's file that read an attribute of a name, but not from `super()`."""
    try:
        nodes = ast.walk(shared_tree(source.text)) if source.may_mention(name) else ()
    except (SyntaxError, ValueError, RecursionError):
        return
    for node in nodes:
        match node:
            case ast.Attribute(ast.Call(function)) if last_name(function) == "super":
                continue
            case ast.Attribute(_, attribute, ast.Load()) if attribute == name:
                yield Place(source.path, node.lineno)


def _is_in_replacement(place: Place, patch: Patch) -> bool:
    installed = (alternative.replacement for alternative in patch.alternatives)
    return any(each.has(place) for each in installed if isinstance(each, OwnFunction))
