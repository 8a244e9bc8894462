"""Where something stands in a project."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True, order=True)
class Place:
    file: str  # As in `Project.sources`.
    line: int


@dataclass(frozen=True, slots=True)
class Reach:
    """The code that cannot run once a statement has raised: the rest of the statement's block.

    The block is the module, function, branch or loop that the statement stands directly in.
    """

    start: Place  # The statement.
    last_line: int
    is_whole_module: bool  # It runs whenever its module is imported, so no function there can run.
