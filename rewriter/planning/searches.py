"""Searches: globs such as `lib.*:*.forward` that take every class, in a part with `where=`.

A search selects thousands of functions in order to edit a few. The others are none of the
transform's business: they get no result, and it does not matter if another patcher has them.
"""

from rewriter.locate import Definition, Function
from rewriter.model import Part, Target


def is_search(target: Target, part: Part) -> bool:
    return bool(part.where) and target.qualname.startswith("*.")


def worth_trying(definitions: list[Definition], part: Part) -> list[Definition]:
    """A search's definitions, without those that `where=` rules out by their text alone.

    If that leaves none, all are given, so that a result can say why nothing is edited.
    """
    candidates = [definition for definition in definitions if _may_match(definition, part)]
    return candidates or definitions


def _may_match(definition: Definition, part: Part) -> bool:
    """False only if each pattern is a dotted name, some word of which the class does not spell."""
    if not isinstance(definition, Function):
        return True
    text = definition.source.excerpt(*definition.context)
    for written in part.where:
        words = written.split(".")
        is_dotted_name = all(word.isidentifier() for word in words)
        if not is_dotted_name or all(word in text for word in words):
            return True
    return False
