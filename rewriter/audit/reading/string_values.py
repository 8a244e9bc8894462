"""Strings that a project puts together, such as the name of a module."""

import itertools
import re

from rewriter.audit.reading import conditions, values
from rewriter.audit.reading.conditions import ALWAYS
from rewriter.audit.reading.paths import WILD
from rewriter.audit.reading.values import UNKNOWN, Const, Option, Pattern, SourceOf, Value, just

_LONGEST_TEXT = 100_000
_LONGEST_PATTERN = 300  # One serves only as a name.


def concatenated(pieces: list[Value]) -> Value:
    """The string that these make: a `Const` if all are known, and else a `Pattern`."""
    sources = [source for piece in pieces for source in values.only(piece, SourceOf)]
    if sources:
        return just(sources[0].blurred())
    if not any(_is_text(atom) for piece in pieces for atom, _ in piece):
        return values.derived(pieces)
    choices = [_choices(piece) for piece in pieces]
    found = []
    for chosen in itertools.islice(itertools.product(*choices), values.MOST_OPTIONS):
        atoms = [atom for atom, _ in chosen]
        text = "".join(atom.text if isinstance(atom, Pattern) else _text(atom) for atom in atoms)
        is_known = all(isinstance(atom, Const) for atom in atoms)
        if len(text) > (_LONGEST_TEXT if is_known else _LONGEST_PATTERN):
            return UNKNOWN
        whole = Const(text) if is_known else Pattern(re.sub(r"\*+", WILD, text))
        found.append((Option(whole, conditions.all_of(when for _, when in chosen)),))
    return values.union(found)


def _choices(piece: Value) -> list[Option]:
    """What a piece may be, with a pattern for all that is no known text."""
    choices = []
    for atom, when in piece:
        if _is_text(atom):
            choices.append(Option(atom, when))
        elif not isinstance(atom, Const):
            choices.append(Option(Pattern(WILD), when))
    return choices or [Option(Pattern(WILD), ALWAYS)]


def _is_text(atom: object) -> bool:
    return isinstance(atom, Pattern) or (isinstance(atom, Const) and isinstance(atom.value, str))


def _text(atom: object) -> str:
    assert isinstance(atom, Const) and isinstance(atom.value, str)
    return atom.value


def percent_formatted(form: str, arguments: list[Value]) -> Value:
    """`form % arguments`, where each field is a plain `%s`."""
    literals = form.split("%s")
    if len(literals) != len(arguments) + 1 or "%" in "".join(literals):
        return values.derived(arguments)
    pieces = [just(Const(literals[0]))]
    for argument, literal in zip(arguments, literals[1:], strict=True):
        pieces += [argument, just(Const(literal))]
    return concatenated(pieces)
