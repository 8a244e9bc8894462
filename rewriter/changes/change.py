"""The ways in which a release can differ from its baseline, as values that word themselves.

Each has a `cause`: a text that is equal for all sites which the same upstream change breaks, so
that a report can name the change once. `str()` gives the cause with what else is known.
"""

from dataclasses import dataclass
from enum import StrEnum

from rewriter.locate.objects.argument_fit import Fault, Misfit
from rewriter.model import Target
from rewriter.wording import counted, listed

_MOST_NAMES = 6  # Of parameters, in one phrase.


def shown(target: Target) -> str:
    """A name as reports spell it: "lib.models:Model.forward", or "lib.models" for a module."""
    return str(target) if target.qualname else target.module


class Evidence(StrEnum):
    """How it is known where a name went. A similar name is no evidence."""

    POINTER = "pointer"  # A shim, an alias or a re-export on the baseline leads there.
    SAME_CODE = "same code"  # Exactly one new definition has the code that the name had.
    SAME_NAME = "same name"  # Exactly one new definition has the name, though with other code.


@dataclass(frozen=True)
class Destination:
    """Where a name or a module that is gone can be found in the judged release."""

    target: Target
    evidence: Evidence


@dataclass(frozen=True)
class Neighbour:
    """A name in the judged release that is spelled much like one that is gone."""

    name: str
    file: str = ""  # Empty for a submodule.
    line: int = 0

    def __str__(self) -> str:
        return f"{self.name} ({self.file}:{self.line})" if self.file else self.name


@dataclass(frozen=True)
class Gone:
    """A module, a name or an attribute that the baseline has, and the judged release has not."""

    name: Target  # What was asked for. A module has an empty `qualname`.
    # What upstream removed: `name` itself, the definition that `name` re-exported or inherited, or
    # a class, module or package around that.
    removed: Target
    destination: Destination | None = None  # Of `name`.
    nearest: tuple[Neighbour, ...] = ()  # Only where there is no destination.

    @property
    def cause(self) -> str:
        return f"{shown(self.removed)} is gone"

    @property
    def is_renamed(self) -> bool:
        """Whether its destination has another name. If not, it was only moved."""
        if self.destination is None:
            return False
        return last_part(self.destination.target) != last_part(self.name)

    @property
    def hint(self) -> str:
        """Where it went, or else what is nearest. Empty if neither is known."""
        if self.destination:
            verb = "was renamed" if self.is_renamed else "has moved"
            return f"it {verb} to {shown(self.destination.target)}"
        if self.nearest:
            return f"the nearest there: {', '.join(map(str, self.nearest))}"
        return ""

    def __str__(self) -> str:
        said = f"{shown(self.name)} is gone"
        return f"{said}; {self.hint}" if self.hint else said


@dataclass(frozen=True)
class Renaming:
    old: str
    new: str


@dataclass(frozen=True)
class ParameterChange:
    """A function or a class has other parameters. `*args` and `**kwargs` keep their stars."""

    function: Target  # Where the judged release defines it.
    added: tuple[str, ...] = ()
    removed: tuple[str, ...] = ()
    # These are neither added nor removed. The evidence is a deprecation that names both, or a body
    # that uses the new one as the baseline's used the old one. Position is no evidence.
    renamed: tuple[Renaming, ...] = ()
    now_required: tuple[str, ...] = ()  # They have lost their defaults.
    now_keyword_only: tuple[str, ...] = ()
    now_positional_only: tuple[str, ...] = ()
    is_reordered: bool = False  # Whether the positional parameters of both have another order.

    @property
    def cause(self) -> str:
        phrases = [f"renamed `{each.old}` to `{each.new}`" for each in self.renamed]
        for wording, names in (
            ("gained {}", self.added),
            ("lost {}", self.removed),
            ("now requires {}", self.now_required),
            ("takes {} only by keyword", self.now_keyword_only),
            ("takes {} only by position", self.now_positional_only),
        ):
            if names:
                phrases.append(wording.format(listed([f"`{name}`" for name in names], _MOST_NAMES)))
        if self.is_reordered:
            phrases.append("has its parameters in another order")
        return f"{self.function} {' and '.join(phrases) or 'takes other arguments'}"

    def __str__(self) -> str:
        return self.cause


@dataclass(frozen=True)
class BrokenCall:
    """Arguments that the baseline takes, and the judged release does not."""

    misfit: Misfit
    change: ParameterChange

    @property
    def cause(self) -> str:
        return self.change.cause

    def __str__(self) -> str:
        callee = self.misfit.callee
        names = ", ".join(f"`{name}`" for name in self.misfit.names)
        match self.misfit.fault:
            case Fault.UNEXPECTED:
                return f"{callee.home} no longer takes {names}"
            case Fault.TOO_MANY:
                most = counted(len(callee.positional), "positional argument")
                return f"{callee.home} now takes at most {most}"
            case Fault.TWICE:
                return f"{callee.home} now gets {names} both by position and by keyword"
            case Fault.MISSING:
                return f"{callee.home} now requires {names}"


@dataclass(frozen=True)
class CodeChange:
    """A definition does something else. Layout, comments, docstrings and types do not count."""

    definition: Target  # Where the judged release has it.

    @property
    def cause(self) -> str:
        return f"the code of {shown(self.definition)} changed"

    def __str__(self) -> str:
        return self.cause


@dataclass(frozen=True)
class NewAbstractMethod:
    """A method that subclasses must now define, or they cannot be instantiated."""

    method: Target

    @property
    def cause(self) -> str:
        return f"{self.method} is a new abstract method"

    def __str__(self) -> str:
        return self.cause


def last_part(target: Target) -> str:
    """A name without what it lies in: "f" for `lib.a:C.f`, and "a" for the module `lib.a`."""
    return (target.qualname or target.module).rpartition(".")[2]
