"""From one copy and its original to the text of a module that declares a transform."""

from dataclasses import dataclass

from rewriter.derive import whole_copy
from rewriter.derive.conversion import Converter, within_depth
from rewriter.derive.module_text import module_text
from rewriter.derive.pair import Copy, Original, RefusalError
from rewriter.model import Transform

_INEXACT_ADVICE = (
    "no edit makes that as the copy has it: use wrap() or override() for it, or --body-only for "
    "the closest edits"
)
_OVERRIDE_NOTE = "the copy shares little with the original, so it is kept whole as an override"


@dataclass(frozen=True)
class Derivation:
    """What `rewriter derive` prints: a module with a transform, and notes for the user."""

    module: str  # The module's source text.
    notes: list[str]
    # The transform that the module declares. None for an override: that module is never run here,
    # since it may import the user's code.
    transform: Transform | None = None


def derive(copy: Copy, original: Original, body_only: bool = False) -> Derivation:
    """Write a transform that turns the original into the copy, or raise `RefusalError`.

    A copy is refused if the transform would be inexact. With `body_only`, the deviations are only
    listed in the notes. A copy that shares little with the original gives an `override`.
    """
    return within_depth(lambda: _derive(copy, original, body_only))


def _derive(copy: Copy, original: Original, body_only: bool) -> Derivation:
    converter = Converter(copy, original, is_one_site=True)
    if converter.deviations and not body_only:
        raise RefusalError("\n".join([*map(str, converter.deviations), _INEXACT_ADVICE]))
    # An override installs the copy's `def` line too. If there are deviations, the user has asked to
    # leave that line's differences out.
    may_override = not converter.deviations and converter.translation.is_portable
    if may_override and converter.shares_little:
        module = whole_copy.override_module(copy, original, converter.translation)
        return Derivation(module, [*copy.notes, _OVERRIDE_NOTE])
    conversion = converter.conversion()
    module = module_text(original, list(conversion.calls), variables=conversion.variables)
    notes = [*(f"not derived: {each}" for each in conversion.deviations), *conversion.notes]
    if conversion.variables:
        names = ", ".join(f"`{name}`" for name in conversion.variables)
        notes.append(f"call `make_transform` where the copy stands, with its {names}")
    return Derivation(module, notes, conversion.transform)
