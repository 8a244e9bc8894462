"""The guards of an edit that reads no text: the function's parameters, and `reviewed=`."""

import hashlib
from inspect import Parameter, Signature

from rewriter.errors import DriftError
from rewriter.locate import Binding, Definition, Function, Installed, Library, find_functions
from rewriter.locate.excerpt import Excerpt, excerpts_behind, excerpts_of
from rewriter.locate.parameters import interface_of
from rewriter.model import Live, Override, Part, Rebind, Redirect, Target, Value
from rewriter.model.substitutes import DIGEST_LENGTH
from rewriter.planning import signatures


class Stale(Value):
    """A definition that is none of those that were reviewed."""

    excerpts: tuple[Excerpt, ...]
    reviewed: tuple[tuple[str, str], ...]
    names: tuple[Target, ...]  # What it may have been called in the reviewed release.
    rebinds: bool


class OutdatedError(DriftError):
    cause = ""  # In a few words, which stay the same from release to release.
    stale: Stale | None = None


def check(definition: Definition, text: str, part: Part, library: Library) -> tuple[str, ...]:
    """Notes on a part that fits a definition, whose text is now `text`. Or else it raises."""
    notes, lines, causes = [], [], []
    stale = None
    for edit in (each for each in part.edits if isinstance(each, Redirect | Rebind)):
        if isinstance(edit, Redirect) and isinstance(definition, Function):
            found = _differences(definition, text, edit, library)
            said = f"{edit.callee} cannot take every call of {definition.qualname}"
            if found is None:
                notes.append(f"the parameters of {edit.callee} cannot be read, and are not checked")
            elif found and isinstance(edit, Override):
                causes += found
                lines.append(f"{said}: it {', '.join(found)}")
                lines.append("follow upstream, or name the parameter in ignore_parameters=")
            elif found:
                notes.append(f"{said}: it {', '.join(found)}")
        if edit.reviewed is not None and not stale:
            excerpts = _behind(definition, library)
            if fingerprint(excerpts) not in (digest for _, digest in edit.reviewed):
                names = definition.target, *(each for each in part.targets if not each.is_glob)
                stale = Stale(excerpts, edit.reviewed, names, part.rebinds)
    if stale:
        causes.append("is not as reviewed" if stale.reviewed else "is not reviewed yet")
        first, release = stale.excerpts[0], library.release(stale.excerpts[0].module)
        mark = f"{release[1]}:" if release else ""
        lines.append(f"{definition.target.spelled} {causes[-1]}: see {first.file}:{first.line}")
        lines.append(
            f'if your change fits it, write reviewed="{mark}{fingerprint(stale.excerpts)}"'
        )
    if lines:
        error = OutdatedError("\n".join(lines))
        error.cause, error.stale = ", ".join(causes).removeprefix("is "), stale
        raise error
    return tuple(notes)


def fingerprint(excerpts: tuple[Excerpt, ...]) -> str:
    digests = " ".join(excerpt.digest for excerpt in excerpts)
    return hashlib.sha256(digests.encode()).hexdigest()[:DIGEST_LENGTH]


def signature(callee: Live | Target, library: Library) -> Signature | None:
    """None if it cannot be told. Nothing is imported."""
    if isinstance(callee, Live):
        try:
            return signatures.of_object(callee.value)
        except (TypeError, ValueError):
            return None
    home = library if library.has(callee.package) else Installed()
    if functions := find_functions(home, callee):
        return interface_of(functions[-1].text).signature
    from rewriter.locate.resolver import Resolver

    found = Resolver(home).resolve(callee)
    if found.exists is False:
        raise DriftError(f"there is no {callee} to call{found.obstacle and f': {found.obstacle}'}")
    return None


def _differences(
    function: Function, text: str, edit: Redirect, library: Library
) -> list[str] | None:
    new = signature(edit.callee, library)
    if new is None:
        return None
    interface = interface_of(text)
    old, is_static = interface.signature, interface.is_static
    # No caller names `self`, nor the `original` that a wrapper is given.
    unnamed = int(function.is_method and not is_static)
    if isinstance(edit, Override):
        return signatures.differences(old, new, unnamed, edit.ignore_parameters)
    name = "original_" if "original" in old.parameters else "original"
    first = Parameter(name, Parameter.POSITIONAL_ONLY)
    return signatures.differences(
        Signature([first, *old.parameters.values()]), new, unnamed + 1, ()
    )


def _behind(definition: Definition, library: Library) -> tuple[Excerpt, ...]:
    if isinstance(definition, Function):
        return excerpts_of(definition)
    assert isinstance(definition, Binding)
    excerpts = excerpts_behind(library, definition.target)
    if not excerpts:
        from rewriter.locate.resolver import Resolver

        found = Resolver(library).resolve(definition.target)
        why = f" ({found.doubt})" if found.doubt else ""
        raise DriftError(
            f"reviewed= needs the code behind {definition.target}, which source does not show"
            f"{why}: target the place where it is written out, or leave reviewed= out"
        )
    return excerpts
