"""The answers to "who calls it?": places in a library, and what is passed there."""

from dataclasses import dataclass
from enum import Enum, IntEnum

from rewriter.locate.objects.argument_fit import Passed
from rewriter.model import Target


class Likelihood(IntEnum):
    """When a key is in a dict that a call unpacks, from the least sure to the most."""

    IF_ACCEPTED = 0  # Under an `if`, in a module that looks at what functions accept.
    SOMETIMES = 1  # Under an `if`.
    ALWAYS = 2


@dataclass(frozen=True)
class Unpacked:
    """A keyword that a call does not spell, and that arrives through its `**`."""

    name: str
    likelihood: Likelihood


@dataclass(frozen=True)
class Traced(Passed):
    """The arguments of a call, with what is known of its `**`. The instance is not counted."""

    unpacked: tuple[Unpacked, ...] = ()  # The keys that the code nearby shows.
    # If it hands on its own function's `**kwargs`: the names that cannot be among them, since that
    # function takes them as parameters or removes them. Else None.
    withheld: frozenset[str] | None = None

    @property
    def is_only_handed_on(self) -> bool:
        """Whether the call has nothing but `*args` and `**kwargs`, as in a `__call__`."""
        has_stars = self.has_more_positional and self.has_more_keywords
        return has_stars and not self.positional and not self.keywords

    @property
    def is_spelled(self) -> bool:
        """Whether the call shows all its arguments."""
        return not self.has_more_positional and not self.has_more_keywords


class Link(Enum):
    """How the name that a place reads is tied to the name that was asked about."""

    LIVE = "it reads that name each time that it runs"
    IMPORTED = "it reads its module's own binding, made by `from ... import`"
    CAPTURED = "it is read once, on import, as into a table or a default"
    BYPASS = "it reads the same object under a name that does not come from that one"


@dataclass(frozen=True, kw_only=True)
class Reference:
    """A place that keeps a function in use, or may."""

    within: Target  # The outermost function around it, or else its class or its module.
    file: str
    line: int
    link: Link = Link.LIVE
    binding: Target | None = None  # The module's name that it reads, unless it reads a method.
    is_sure: bool = True  # False where the name is right, and source does not show whose it is.

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}"


@dataclass(frozen=True, kw_only=True)
class Caller(Reference):
    """A call that reaches a function."""

    passed: Traced
    own_class: Target | None = None  # For a method: the class that was asked about.
    is_tentative: bool = False  # The library first looks at the signature, or catches `TypeError`.
