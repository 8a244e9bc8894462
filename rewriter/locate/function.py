"""One `def` in its module: what the first stage hands to the others."""

from typing import NamedTuple

from rewriter.locate.outline import Definition, Lines
from rewriter.locate.source import Source
from rewriter.locate.target import Target


class Function(NamedTuple):
    source: Source
    definition: Definition

    @property
    def target(self) -> Target:
        return Target(self.source.module, self.definition.qualname)

    @property
    def line(self) -> int:
        return self.definition.lines[0]

    @property
    def text(self) -> str:
        """Its lines as the file has them, decorators and indentation included."""
        return self.excerpt(self.definition.lines)

    def excerpt(self, lines: Lines) -> str:
        return "".join(self.source.lines[lines[0] - 1 : lines[1]])
