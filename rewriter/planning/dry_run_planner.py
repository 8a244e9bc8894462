"""The planner of `check`, `diff` and golden tests, which one failing edit must not end."""

from rewriter.errors import EditError
from rewriter.model import Draft
from rewriter.planning.function_subject import FunctionSubject
from rewriter.planning.planner import Planner
from rewriter.planning.step import Step


class _DryRunFunction(FunctionSubject):
    """A function on which a part drifts if one of its edits breaks down."""

    def handle_breakdown(self, draft: Draft, error: EditError) -> Step:
        return Step(draft, reason=str(error), drifted=True, breakdown=error.summary)


class DryRunPlanner(Planner):
    """Plans from source, and reports an `EditError` as a drift where any other planner raises."""

    function_subject_class = _DryRunFunction
