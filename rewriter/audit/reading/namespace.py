"""The names of one module, class or function call.

Both branches of an `if` start from the same names. To copy them all for each branch would make a
module with many `if`s quadratic. So a branch keeps a journal of its changes, and is rolled back.
"""

from typing import Generic, TypeVar

from rewriter.audit.reading.own_files import OwnFile
from rewriter.audit.reading.paths import Path

V = TypeVar("V")


class Namespace(Generic[V]):
    def __init__(self, file: OwnFile, outer: "Namespace[V] | None" = None) -> None:
        self.file = file
        self.outer = outer
        self.module: Namespace[V] = outer.module if outer else self
        self.names: dict[str, V] = {}
        # Set in a branch that has since returned. A closure that was made there still sees them.
        self.left_behind: dict[str, V] = {}
        self.starred: list[str] = []  # The project's modules that it imports with `*`.
        self.foreign_starred: list[Path] = []
        self._journals: list[dict[str, V | None]] = []  # Each name's value before the branch.

    @property
    def open_branches(self) -> int:
        return len(self._journals)

    def set(self, name: str, value: V) -> None:
        if self._journals:
            self._journals[-1].setdefault(name, self.names.get(name))
        self.names[name] = value

    def open_branch(self) -> None:
        self._journals.append({})

    def close_branch(self) -> dict[str, V]:
        """Undo all that was set since `open_branch`, and give the values that it had."""
        changes = {}
        for name, before in self._journals.pop().items():
            changes[name] = self.names[name]
            if before is None:
                self.left_behind[name] = self.names.pop(name)
            else:
                self.names[name] = before
        return changes

    def changes_within(self, open_branches: int) -> dict[str, V]:
        """What was set in the branches that were opened after the first `open_branches`."""
        journals = self._journals[open_branches:]
        return {name: self.names[name] for journal in journals for name in journal}
