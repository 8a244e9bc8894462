"""The note on an edit whose new code reads an attribute of `self` that a release has lost.

A pattern guards the code that it matches. What the new code reads may go with no drift at all, and
then raises `AttributeError` at the first call. Only `check` and `diff` look for that.
"""

import ast
import re
from contextlib import suppress
from dataclasses import replace

from rewriter.errors import DriftError
from rewriter.locate import Function, ReleaseId
from rewriter.locate.meaning import mangled, member_of
from rewriter.locate.syntax import (
    FunctionNode,
    has_decorator,
    parse_statement,
    receiver_name,
    string_of,
)
from rewriter.model import Target, replaced
from rewriter.planning.decision import Decision
from rewriter.planning.subject import Revision
from rewriter.releases.limits import UnavailableError
from rewriter.releases.trial import Trial


class LostAttributes:
    """Give it a distribution's releases from old to new: it remembers what each class had."""

    def __init__(self) -> None:
        self._last_seen: dict[Target, ReleaseId | None] = {}

    def added_to(self, trial: Trial) -> Trial:
        revisions = [revision for decision in trial.decisions for revision in decision.revisions]
        edited = "\n".join(revision.after.text for revision in revisions)
        decisions = [self._with_notes(decision, trial, edited) for decision in trial.decisions]
        return replace(trial, decisions=decisions)

    def _with_notes(self, decision: Decision, trial: Trial, edited: str) -> Decision:
        """`edited` is the text of all functions as the trial's transforms leave them."""
        notes: tuple[str, ...] = ()
        for revision in decision.revisions:
            for receiver, name in _new_reads(revision):
                is_added = any(_last_part(each) == name for each in trial.planner.promised)
                if is_added or _assigns(edited, name):
                    continue
                with suppress(DriftError, UnavailableError):  # A base's file cannot be read.
                    if loss := self._loss(revision, name, trial):
                        notes += (f"the new code reads `{receiver}.{name}`, which {loss}",)
        if not notes:
            return decision
        result = replaced(decision.result, notes=decision.result.notes + notes)
        return replaced(decision, result=result, doubts=decision.doubts + notes)

    def _loss(self, revision: Revision, name: str, trial: Trial) -> str | None:
        """In words, that the method's class lacks an attribute. None if it may have it."""
        function = revision.definition
        assert isinstance(function, Function)
        method = function.qualname.removesuffix(".setter").removesuffix(".deleter")
        owner = Target(function.source.module, method.rpartition(".")[0])
        attribute = member_of(owner, name)
        # Most attributes are plainly there, and the search through the bases is slow.
        if not _assigns(function.source.excerpt(*function.context), name):
            from rewriter.locate.objects.surface import Surface
            from rewriter.locate.objects.things import AnInstance

            surface, instance = Surface(trial.library), AnInstance(owner, is_exact=True)
            sighting = surface.find(instance, mangled(owner, name))
            if sighting.is_missing and (earlier := self._last_seen.get(attribute)):
                # This holds even if a base is in a package that is not at hand.
                return f"{owner.qualname} had in {earlier} and has lost"
            if not sighting.is_there:
                lacks = surface.lacks(instance, mangled(owner, name))
                return f"{owner.qualname} does not have" if lacks else None
        self._last_seen[attribute] = trial.library.release(owner.module)
        return None


def _new_reads(revision: Revision) -> list[tuple[str, str]]:
    """The name of `self`, with each attribute that only the edited method reads of it unasked."""
    function = revision.definition
    if not isinstance(function, Function) or not function.is_method:
        return []
    before, after = revision.before.text, revision.after.text
    if set(re.findall(r"\w+\.\w+", after)) <= set(re.findall(r"\w+\.\w+", before)):
        return []  # There is no need to parse.
    method = parse_statement(after)
    assert isinstance(method, FunctionNode)
    receiver = receiver_name(method)
    if receiver is None or has_decorator(method, "classmethod"):
        return []
    nodes = list(ast.walk(method))
    if sum(isinstance(node, ast.arg) and node.arg == receiver for node in nodes) > 1:
        return []  # A class or a function in it has a `self` of its own.
    asked_for = {string_of(node) for node in nodes}  # As by `hasattr(self, "size")`.
    names = _attributes(method, receiver) - _attributes(parse_statement(before), receiver)
    return [(receiver, name) for name in sorted(names) if name not in asked_for]


def _attributes(method: ast.AST, receiver: str) -> set[str]:
    found = set()
    for node in ast.walk(method):
        match node:
            case ast.Attribute(ast.Name(holder), name, ast.Load()) if holder == receiver:
                found.add(name)
    return found


def _assigns(code: str, name: str) -> bool:
    """Whether some code plainly has `x.name = ...` or `def name`."""
    return re.search(rf"\w\.{name} *(?::[^=\n]+)?=(?!=)|def {name}\(", code) is not None


def _last_part(target: Target) -> str:
    return target.qualname.rpartition(".")[2]
