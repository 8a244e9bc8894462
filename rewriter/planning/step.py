"""What one part of a transform makes of one definition's text."""

from types import CodeType

from rewriter.model import Draft, Value


class Build(Value):
    """An edited function's code, with all that is needed to install it."""

    code: CodeType
    needs_class: bool  # Whether `__class__` and `super` must be given, for an added `super()`.
    new_globals: tuple[str, ...]  # The globals that it reads and the stock code does not.
    binds: dict[int, str]  # For each index in `Part.bound`, that object's name in the new code.
    parameters: list[tuple[str, str, str | None]]  # The added ones: name, default and annotation.
    line_map: str  # Comments that lead from the edited module's lines to the library's.


class Misfit(Value):
    """One edit of a part that does not fit a function."""

    index: int  # Its place among the part's edits.
    reason: str
    unmatched: str | None  # The text of its pattern, if that matches nowhere in the function.
    absent_names: tuple[str, ...]  # The names in that pattern that the function has nowhere.


class Step(Value):
    """The draft after a part, or the reason why the part left it as it was."""

    draft: Draft
    build: Build | None = None  # None unless a function was edited.
    # False if neither an edit nor `unless=` matched anything in a function, or if a binding is not
    # there. Such a target is passed over if the part matches in another of its targets.
    matched: bool = True
    notes: tuple[str, ...] = ()  # One for each match that was left alone.
    reason: str = ""  # Why the part drifted, or why it was not needed.
    drifted: bool = False
    # Each edit that does not fit. Empty if the part drifted as a whole, as when the edited function
    # does not compile. Otherwise `reason` is that of the first.
    misfits: tuple[Misfit, ...] = ()
    breakdown: str | None = None  # If an edit broke down, the `summary` of its `EditError`.
    has_newer_syntax: bool = False  # It drifted since a file is written for a later Python.
    rebinds: bool = False  # The part gave a binding a value, which needs no `build`.

    @property
    def is_made(self) -> bool:
        """Whether the part changed something: it fitted, and it was needed."""
        return self.rebinds or self.build is not None
