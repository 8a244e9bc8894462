"""Patches of one name. The later of two replaces the earlier, and their transforms may not.

Two sets of edits would be made on top of each other, and two overrides conflict. A `wrap` stays
around any other change, in whichever order they come. Only `assign` acts as the patches do.
"""

import ast
from collections import defaultdict
from collections.abc import Callable

from rewriter.audit.checks.guards import Guards, Truth
from rewriter.derive.project.derived_transform import DerivedTransform, Form, Left
from rewriter.derive.project.old_references import SavedOriginal
from rewriter.derive.project.own_code import shown
from rewriter.derive.project.patch_statement import PatchStatement
from rewriter.model import Target


class Rivals:
    def __init__(
        self,
        guards: Guards,
        as_binding: Callable[[PatchStatement], DerivedTransform],
        saved_original: Callable[[PatchStatement], SavedOriginal | None],
    ) -> None:
        self._guards = guards
        self._as_binding = as_binding
        self._saved_original = saved_original

    def reconciled(
        self, derived: dict[PatchStatement, DerivedTransform]
    ) -> dict[PatchStatement, DerivedTransform | Left]:
        """The same transforms, changed so that all of them can be in force together."""
        results: dict[PatchStatement, DerivedTransform | Left] = dict(derived)
        for group in _by_target(derived):
            if _has_conflict(group):
                results |= self._without_conflict(group)
        kept = {key: each for key, each in results.items() if isinstance(each, DerivedTransform)}
        assigned = {each.target: key for key, each in kept.items() if each.form is Form.ASSIGN}
        for group in _by_target(kept):
            results |= _without_second_define(group)
        for group in _by_target(kept):
            for statement, own in group.items():
                if isinstance(results[statement], DerivedTransform):
                    own = own.deviating(*_repetitions(statement, group))
                    own = own.deviating(*self._order_deviations(statement, group))
                    results[statement] = own.deviating(*_replaced_containers(own, assigned))
        return results

    def _without_conflict(
        self, group: dict[PatchStatement, DerivedTransform]
    ) -> dict[PatchStatement, DerivedTransform | Left]:
        """Those that do not run on this release give way, or else all are assigned."""
        answers = {each: self._guards.decide(each.patch.guard) for each in group}
        running = {each: group[each] for each in group if answers[each].truth is not Truth.NO}
        results: dict[PatchStatement, DerivedTransform | Left] = {}
        if running and not _has_conflict(running):
            for statement in group.keys() - running.keys():
                why = f"it does not run, since {answers[statement].why}, and another patch does"
                results[statement] = Left(why)
            return results
        for statement, derived in group.items():
            if derived.form.is_in_place:
                other = shown(next(each for each in group if each is not statement).patch.place)
                note = f"{other} patches it too, and only assignments replace each other"
                results[statement] = self._as_binding(statement).noting(note)
        return results

    def _order_deviations(
        self, statement: PatchStatement, group: dict[PatchStatement, DerivedTransform]
    ) -> list[str]:
        own = group[statement]
        deviations = []
        for rival, other in group.items():
            if rival is statement or Form.WRAP not in (own.form, other.form):
                continue
            place = shown(rival.patch.place)
            if own.form is not Form.WRAP:
                deviations.append(f"after the wrapper at {place}, it does not take that away")
            elif other.form is not Form.WRAP:
                deviations.append(
                    f"it stays around the change at {place}, even if that comes later"
                )
            elif not self._wraps_the_latest(statement, rival):
                deviations.append(f"it keeps the wrapper at {place}, which its original may lack")
        return deviations

    def _wraps_the_latest(self, statement: PatchStatement, rival: PatchStatement) -> bool:
        """Whether the rival cannot come between the saving of the original and the patch."""
        saved = self._saved_original(statement)
        if saved is None or saved.read.scope.node is not statement.spot.scope.node:
            return False
        is_in_same_file = rival.patch.place.file == statement.patch.place.file
        is_between = saved.read.line < rival.spot.line < statement.spot.line
        return not (is_in_same_file and is_between)


def _by_target(
    derived: dict[PatchStatement, DerivedTransform],
) -> list[dict[PatchStatement, DerivedTransform]]:
    groups: defaultdict[Target, dict[PatchStatement, DerivedTransform]] = defaultdict(dict)
    for statement, transform in derived.items():
        groups[transform.target][statement] = transform
    return list(groups.values())


def _has_conflict(group: dict[PatchStatement, DerivedTransform]) -> bool:
    in_place = [each for each in group.values() if each.form.is_in_place]
    if in_place and len(in_place) < len(group):
        return True
    wrappers = [each for each in in_place if each.form is Form.WRAP]
    # Equal wrappers would be one transform, which is installed once.
    if any(one.has_code_of(other) for i, one in enumerate(wrappers) for other in wrappers[:i]):
        return True
    replacing = [each for each in in_place if each.form is not Form.WRAP]
    return not all(each.has_code_of(replacing[0]) for each in replacing)


def _repetitions(
    statement: PatchStatement, group: dict[PatchStatement, DerivedTransform]
) -> list[str]:
    """`rewrite` does nothing with edits that are installed, even if others lie over them."""
    own = group[statement]
    twins = [each for each in group.values() if each.has_code_of(own)]
    if not statement.runs_again and len(twins) == 1:
        return []
    builds_on_the_old = own.form is Form.WRAP or isinstance(statement.spot.node, ast.AugAssign)
    may_change_back = len(twins) < len(group)
    # Two statements that assign a given value have a transform each, and so do not meet.
    is_one_of_a_pair = own.form is Form.ASSIGN and len(twins) == 2 and not statement.runs_again
    has_other_values = bool(own.variables) and not is_one_of_a_pair
    if builds_on_the_old or may_change_back or has_other_values:
        return ["the patch may be made again, and the transform only after `undo()`"]
    return []


def _without_second_define(
    group: dict[PatchStatement, DerivedTransform],
) -> dict[PatchStatement, Left]:
    defining = [statement for statement, each in group.items() if each.form is Form.DEFINE]
    return {
        statement: Left(f"{shown(defining[0].patch.place)} adds the name too, and only one can")
        for statement in defining[1:]
        if not group[statement].has_code_of(group[defining[0]])
    }


def _replaced_containers(
    own: DerivedTransform, assigned: dict[Target, PatchStatement]
) -> list[str]:
    return [
        f"{shown(statement.patch.place)} replaces {container.spelled}, so the order matters"
        for container, statement in assigned.items()
        if own.target.lies_in(container)
    ]
