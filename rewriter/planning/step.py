"""What one part of a transform makes of one definition's text."""

from types import CodeType

from rewriter.model import Draft, Value


class Build(Value):
    """An edited function, as its installation needs it."""

    code: CodeType
    needs_class: bool  # Whether `__class__` and `super` must be given, for an added `super()`.
    new_globals: tuple[str, ...]
    binds: dict[int, str]  # The name that each of `Part.bound` goes by, by its index.
    parameters: list[tuple[str, str, str | None]]  # Name, default and annotation.
    line_map: str  # Comments that lead from the edited module's lines to the library's.


class Step(Value):
    draft: Draft
    build: Build | None = None  # None: the step changed nothing.
    matched: bool = True  # Whether an edit or `unless` matched anything.
    notes: tuple[str, ...] = ()
    reason: str = ""  # Why it drifted, or why it was not needed.
    drifted: bool = False
    unmatched: str | None = None  # The pattern that was nowhere in the function.
    rebinds: bool = False  # It gives a binding a value, for which nothing is built.

    @property
    def is_made(self) -> bool:
        return self.rebinds or self.build is not None
