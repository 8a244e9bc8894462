"""Two releases of a library, and the questions about what differs between them."""

import functools
from dataclasses import replace

from rewriter.changes.change import (
    BrokenCall,
    CodeChange,
    Gone,
    NewAbstractMethod,
    ParameterChange,
    last_part,
)
from rewriter.changes.destinations import Destinations, nearest
from rewriter.changes.parameter_changes import compare_functions, compare_parameters
from rewriter.changes.removals import Removals
from rewriter.locate import fingerprint
from rewriter.locate.excerpt import excerpts_behind
from rewriter.locate.meaning import Kind, member_of
from rewriter.locate.memo import Memo
from rewriter.locate.objects.argument_fit import Callee, Fault, Misfit, Passed
from rewriter.locate.objects.callees import Fit
from rewriter.locate.objects.surface import Surface
from rewriter.locate.objects.things import (
    AClass,
    AModule,
    AnInstance,
    Holder,
    Thing,
    instance_of,
    place_of,
)
from rewriter.locate.syntax import parse_statement
from rewriter.model import Target


class ReleasePair:
    """Compares a judged release with its baseline, and remembers the answers.

    A target may be spelled as a project would: through re-exports, aliases and subclasses. Each
    answer is None where nothing differs, and also where source cannot tell. Any method raises
    `DriftError` if it meets a file that this Python cannot parse.
    """

    def __init__(self, old: Surface, new: Surface, memo: Memo = functools.cache) -> None:
        self.old = old
        self.new = new
        self.baseline = old.library
        self.judged = new.library
        self._removals = Removals(self.old, self.new)
        self.destinations = Destinations(self.old, self.new)
        self.gone = functools.cache(self._gone)
        self.attribute_gone = functools.cache(self._attribute_gone)
        self.parameters = memo(self._parameters)
        self.code_differs = memo(self._code_differs)

    def _gone(self, target: Target) -> Gone | None:
        """Whether a module (an empty `qualname`) or a name is gone, or something that it lies in.

        `lib:Class.x` is the class's attribute. For an instance's, ask `attribute_gone`.
        """
        if not self.judged.has(target.module):
            return self._gone_with_module(target)
        before: Thing | None = AModule(target.module)
        after = before
        names = target.qualname.split(".") if target.qualname and target.key is None else []
        for count, name in enumerate(names, start=1):
            if not isinstance(before, Holder) or not isinstance(after, Holder):
                return None
            gone = self.attribute_gone(before, after, name)
            if count == len(names):
                return gone and replace(gone, name=target)
            if gone:
                return gone
            before = self.old.inference.attribute(before, name).only
            after = self.new.inference.attribute(after, name).only
        return None

    def _gone_with_module(self, target: Target) -> Gone | None:
        outermost = self._removals.removed_module(target.module)
        if outermost is None:
            return None
        removed = Target(outermost, "")
        name = Target(target.module, target.qualname.partition(".")[0])
        if name.qualname and self.baseline.has(name.module):
            sighting = self.old.namespaces.find(name.module, name.qualname)
            if sighting.is_missing:  # It did not work on the baseline either.
                return None
            destination = self.destinations.of_name(name, sighting.home)
        else:
            destination = self.destinations.of_module(target.module)
        if destination is not None:
            return Gone(name, removed, destination)
        parent = Target(outermost.rpartition(".")[0], "")
        near = nearest(self.judged, parent, last_part(removed)) if parent.module else ()
        return Gone(name, removed, nearest=near)

    def _attribute_gone(self, before: Holder, after: Holder, attribute: str) -> Gone | None:
        """Whether an attribute is gone, given what holds it in the baseline and in the other."""
        if not self._removals.is_gone(before, after, attribute):
            return None
        container = place_of(after)
        name = member_of(container, attribute)
        home = self.old.find(before, attribute).home
        removed = self._removed_with(home, name, isinstance(before, AnInstance))
        if destination := self.destinations.of_name(name, home):
            return Gone(name, removed, destination)
        is_inherited = (
            home is not None
            and home.container
            and self.new.scopes.definitions(Target(home.module, home.container))
        )
        if home is not None and is_inherited:
            container = Target(home.module, home.container)
        return Gone(name, removed, nearest=nearest(self.judged, container, attribute))

    def _removed_with(self, home: Target | None, name: Target, is_of_instance: bool) -> Target:
        """What upstream removed, given a name that is gone and its definition in the baseline.

        That is the definition, or whatever is gone around it. If the definition is still there,
        only the way to it was removed: a re-export, or a base.
        """
        if home is None:
            return name
        if not self.judged.has(home.module):
            outermost = self._removals.removed_module(home.module)
            return Target(outermost, "") if outermost else name
        if not home.qualname or home == name:
            return name
        first = Target(home.module, home.qualname.partition(".")[0])
        if self.new.namespaces.find(first.module, first.qualname).is_missing:
            return first
        owner = self.new.holder_at(Target(home.module, home.container)) if home.container else None
        if isinstance(owner, AClass):
            holder = instance_of(owner) if is_of_instance else owner
            if not self.new.find(holder, last_part(home)).is_there:
                return member_of(owner.home, last_part(home))
        return name

    def _parameters(self, target: Target) -> ParameterChange | None:
        """How the parameters of a function, a method or a class's constructor differ."""
        before, after = self.old.thing_at(target), self.new.thing_at(target)
        old = self.old.callees.of(before) if before else []
        new = self.new.callees.of(after) if after else []
        return self._compare(old[-1], new[-1]) if old and new else None

    def _compare(self, old: Callee, new: Callee) -> ParameterChange | None:
        old_defs, new_defs = (
            self.old.scopes.functions(old.home),
            self.new.scopes.functions(new.home),
        )
        if old_defs and new_defs:
            return compare_functions(new.home, old_defs[-1], new_defs[-1])
        return compare_parameters(new.home, old.parameters, new.parameters)

    def broken_call(self, before: Thing, after: Thing, passed: Passed) -> BrokenCall | None:
        """Whether a call no longer binds, given what is called in the baseline and in the other."""
        now = self.new.callees.fit(after, passed)
        if now is None or now.misfit is None or not now.surely_fails:
            return None
        then = self.old.callees.fit(before, passed)
        if then is None or then.surely_fails:
            return None
        if then.misfit and (then.misfit.fault, then.misfit.names) == (
            now.misfit.fault,
            now.misfit.names,
        ):
            return (
                None  # Only a decorator or a metaclass differs, and nothing shows that it helped.
            )
        return BrokenCall(now.misfit, self._change_behind(then, now, now.misfit))

    def _change_behind(self, then: Fit, now: Fit, misfit: Misfit) -> ParameterChange:
        """The change that has broken a call. It may be in a function that `**kwargs` go to."""
        lost = misfit.names if misfit.fault is Fault.UNEXPECTED else ()
        # A keyword was lost by the function that took it, though a later one now refuses it.
        takers = [each for each in then.callees if lost and lost[0] in each.keywords | each.handled]
        depth = then.callees.index(takers[0]) if takers else len(now.callees) - 1
        old = then.callees[min(depth, len(then.callees) - 1)]
        same = (callee for callee in now.callees if callee.home == old.home)
        new = next(same, now.callees[min(depth, len(now.callees) - 1)])
        # A field is one class's, whichever of its subclasses is called.
        if lost and lost[0] in old.owners:
            return ParameterChange(old.owners[lost[0]], removed=lost[:1])
        if misfit.fault is Fault.MISSING and misfit.names[0] in new.owners:
            return ParameterChange(new.owners[misfit.names[0]], now_required=misfit.names[:1])
        change = self._compare(old, new)
        named = [*change.removed, *(each.old for each in change.renamed)] if change else []
        if lost and lost[0] in old.handled and lost[0] not in named:  # Only a decorator took it.
            return ParameterChange(new.home, removed=lost[:1])
        return change or ParameterChange(new.home, removed=lost[:1])

    def new_abstract_methods(
        self, before: AClass, after: AClass, own_names: frozenset[str]
    ) -> list[NewAbstractMethod]:
        """What a subclass with these names now lacks, if it could be instantiated before."""
        if self.old.classes.lacking(before, own_names):
            return []
        return list(map(NewAbstractMethod, self.new.classes.lacking(after, own_names)))

    def _code_differs(self, target: Target) -> bool | None:
        """Whether the code behind a name differs. None unless both releases show that code."""
        before, after = self.old.scopes.meaning_at(target), self.new.scopes.meaning_at(target)
        if before.home is None or after.home is None:
            return None
        if Kind.VALUE in (before.kind, after.kind):
            old_digests = [each.digest for each in excerpts_behind(self.baseline, target)]
            new_digests = [each.digest for each in excerpts_behind(self.judged, target)]
            return old_digests != new_digests if old_digests and new_digests else None
        old = [each.text for each in self.old.scopes.definitions(before.home)]
        new = [each.text for each in self.new.scopes.definitions(after.home)]
        if not old or not new:
            return None
        return old != new and list(map(_digest, old)) != list(map(_digest, new))

    def code(self, target: Target) -> CodeChange | None:
        """The change of the code behind a name, if `code_differs`."""
        if not self.code_differs(target):
            return None
        return CodeChange(self.new.scopes.meaning_at(target).home or target)


def _digest(text: str) -> str:
    return fingerprint.digest(parse_statement(text), in_class=False)
