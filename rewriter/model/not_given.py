"""A stand-in for a value that only the running program has."""

from types import FunctionType

from rewriter.model.live import held_objects
from rewriter.model.substitutes import Rebind, Redirect
from rewriter.model.transform import Part


class NotGiven:
    """With `NOT_GIVEN` in the place of a value, a transform can be checked and not installed."""

    def __reduce__(self) -> str:
        return "NOT_GIVEN"


NOT_GIVEN = NotGiven()


def lacks_a_value(part: Part) -> bool:
    """Whether it binds or assigns `NOT_GIVEN`, or has a function that closes over that."""
    held = [live.value for _, live in part.bound]
    for edit in part.edits:
        if isinstance(edit, Rebind) and edit.value is not None:
            held.append(edit.value.value)
        elif isinstance(edit, Redirect):
            held.append(getattr(edit.callee, "value", None))
    functions = [each for each in held if type(each) is FunctionType]
    held += [each for function in functions for each in held_objects(function)]
    return any(each is NOT_GIVEN for each in held)
