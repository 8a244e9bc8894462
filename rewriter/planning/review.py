"""The review of edits that have no pattern: `wrap`, `override`, `assign` and `define`.

A pattern stops matching when the library changes. These edits would go on applying, so two other
things guard them. The callee (the wrapper or the replacement) must accept every call that the
function accepts, and the library's code must have one of the fingerprints in `reviewed=`.
"""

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
    """A definition whose code has none of the fingerprints in `reviewed=`."""

    excerpts: tuple[Excerpt, ...]  # Its code in this release.
    reviewed: tuple[tuple[str, str], ...]  # Each reviewed release, with the digest that it had.
    names: tuple[Target, ...]  # What it may have been called in a reviewed release.
    rebinds: bool  # Whether it is a binding, and not a function.


class Review(Value):
    """What a review has found. The part has passed if there is no complaint."""

    notes: tuple[str, ...]
    complaint: str
    cause: str  # The complaint in a few words, which stay the same from release to release.
    stale: Stale | None  # None if `reviewed=` fits, or was not given.


def review(definition: Definition, text: str, part: Part, library: Library) -> Review:
    """Checks the callees' parameters and the `reviewed=` of a part's edits on one definition.

    `text` is the definition's text after those edits. What is wrong is returned as a complaint.
    `DriftError` is raised only if a callee does not exist, or if source does not show the code that
    `reviewed=` guards.
    """
    reviewer = _Reviewer(definition, part, library)
    for edit in part.edits:
        if isinstance(edit, Redirect) and isinstance(definition, Function):
            reviewer.check_parameters(edit, definition, text)
        if isinstance(edit, Redirect | Rebind) and edit.reviewed is not None:
            reviewer.check_fingerprint(edit.reviewed)
    return reviewer.conclude()


class _Reviewer:
    """Gathers what is wrong with the edits of one part on one definition."""

    def __init__(self, definition: Definition, part: Part, library: Library) -> None:
        self.definition = definition
        self.part = part
        self.library = library
        self.notes: list[str] = []
        self.complaints: list[str] = []
        self.causes: list[str] = []
        self.stale: Stale | None = None

    def check_parameters(self, edit: Redirect, function: Function, text: str) -> None:
        """Checks that the wrapper or replacement accepts every call that the function accepts.

        If it does not, an `override` gets a complaint and so fails, while a `wrap` only gets a
        note. `text` is the function's edited text, which may have added parameters.
        """
        callee_signature = signature(edit.callee, self.library)
        if callee_signature is None:
            self.notes.append(
                f"the parameters of {edit.callee} cannot be read, and are not checked"
            )
            return
        differences = _differences(function, text, edit, callee_signature)
        if not differences:
            return
        problem = f"{edit.callee} cannot take every call of {function.qualname}"
        problem += f": it {', '.join(differences)}"
        if isinstance(edit, Override):
            self.causes += differences
            self.complaints.append(problem)
            self.complaints.append("follow upstream, or name the parameter in ignore_parameters=")
        else:
            self.notes.append(problem)

    def check_fingerprint(self, reviewed: tuple[tuple[str, str], ...]) -> None:
        """Sets `self.stale` if the library's code has none of the digests in `reviewed=`.

        `reviewed` has (release, digest) pairs. Only the first stale edit of a part is reported.
        """
        if self.stale is not None:
            return
        excerpts = _guarded_code(self.definition, self.library)
        digests = [digest for _, digest in reviewed]
        if fingerprint(excerpts) in digests:
            return
        named_in_full = [target for target in self.part.targets if not target.is_glob]
        self.stale = Stale(
            excerpts=excerpts,
            reviewed=reviewed,
            names=(self.definition.target, *named_in_full),
            rebinds=self.part.rebinds,
        )

    def conclude(self) -> Review:
        """Returns the review, once every edit has been checked."""
        # This complaint is added last, so that the message ends with the `reviewed=` to paste.
        if self.stale is not None:
            self._add_stale_complaint(self.stale)
        return Review(
            notes=tuple(self.notes),
            complaint="\n".join(self.complaints),
            cause=", ".join(self.causes),
            stale=self.stale,
        )

    def _add_stale_complaint(self, stale: Stale) -> None:
        """Tells the user where to read the code, and which `reviewed=` to paste afterwards."""
        state = "not as reviewed" if stale.reviewed else "not reviewed yet"
        # Causes are joined by commas, so a later one needs a verb: "lacks `x`, is not as reviewed".
        self.causes.append(f"is {state}" if self.causes else state)
        name = self.definition.target.spelled
        first = stale.excerpts[0]
        to_paste = fingerprint(stale.excerpts)
        if release := self.library.release(first.module):
            to_paste = f"{release.version}:{to_paste}"
        self.complaints.append(f"{name} is {state}: see {first.file}:{first.line}")
        self.complaints.append(f'if your change fits it, write reviewed="{to_paste}"')


def fingerprint(excerpts: tuple[Excerpt, ...]) -> str:
    """The digest of this code in `reviewed=`. Users keep it, so it must never change."""
    digests = " ".join(excerpt.digest for excerpt in excerpts)
    return hashlib.sha256(digests.encode()).hexdigest()[:DIGEST_LENGTH]


def signature(callee: Live | Target, library: Library) -> Signature | None:
    """The signature of a wrapper or a replacement, or None if it cannot be told.

    A callee that is given as "module:function" is read from source, and not imported. Raises
    `DriftError` if that name surely does not exist.
    """
    if isinstance(callee, Live):
        try:
            return signatures.of_object(callee.value)
        except (TypeError, ValueError):
            return None
    # The callee is often the user's own code, which is not in a published release.
    callee_library = library if library.has(callee.package) else Installed()
    if functions := find_functions(callee_library, callee):
        return interface_of(functions[-1].text).signature  # A later `def` replaces an earlier one.
    from rewriter.locate.resolver import Resolver

    # No `def` has that name. It may still exist, say as a class, with an unknown signature.
    meaning = Resolver(callee_library).resolve(callee)
    if meaning.exists is False:
        why = f": {meaning.obstacle}" if meaning.obstacle else ""
        raise DriftError(f"there is no {callee} to call{why}")
    return None


def _differences(function: Function, text: str, edit: Redirect, callee: Signature) -> list[str]:
    """Why the callee of `edit` cannot accept every call of a function. Empty if it can.

    `text` is the function's edited text, and `callee` the signature of the wrapper or replacement.
    The reasons are phrases such as "lacks `mask`".
    """
    interface = interface_of(text)
    own_signature = interface.signature
    # How many leading arguments always come by position. No caller passes `self` by name, so the
    # callee may give that parameter any name.
    always_positional = 1 if function.is_method and not interface.is_static else 0
    if isinstance(edit, Override):
        return signatures.differences(
            own_signature, callee, always_positional, edit.ignore_parameters
        )
    # A wrapper is given the original function first, also by position. Its name here only has to
    # differ from the function's own parameters.
    name = "original_" if "original" in own_signature.parameters else "original"
    original = Parameter(name, Parameter.POSITIONAL_ONLY)
    as_wrapper_is_called = Signature([original, *own_signature.parameters.values()])
    return signatures.differences(as_wrapper_is_called, callee, always_positional + 1, ignored=())


def _guarded_code(definition: Definition, library: Library) -> tuple[Excerpt, ...]:
    """The code that `reviewed=` is about. Raises `DriftError` if source does not show it."""
    if isinstance(definition, Function):
        return excerpts_of(definition)
    assert isinstance(definition, Binding)
    if excerpts := excerpts_behind(library, definition.target):
        return excerpts
    from rewriter.locate.resolver import Resolver

    # The resolver is asked only for the reason to give.
    meaning = Resolver(library).resolve(definition.target)
    why = f" ({meaning.doubt})" if meaning.doubt else ""
    raise DriftError(
        f"reviewed= needs the code behind {definition.target}, which source does not show"
        f"{why}: target the place where it is written out, or leave reviewed= out"
    )
