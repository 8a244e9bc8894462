"""Planning for a module that a glob reaches and that this Python cannot parse."""

from rewriter.locate import Unparsed
from rewriter.model import Draft, Part
from rewriter.planning.step import Step
from rewriter.planning.subject import Layer, Subject


class UnparsedSubject(Subject):
    """Every change fails on it, so that the module is reported and not skipped in silence."""

    definition: Unparsed

    def draft(self, layers: tuple[Layer, ...]) -> Draft:
        return Draft("")

    def apply(self, draft: Draft, part: Part) -> Step:
        return Step(
            draft,
            reason=self.definition.problem,
            drifted=True,
            has_newer_syntax=self.definition.has_newer_syntax,
        )
