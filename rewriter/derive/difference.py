"""One place where the body of a copy differs from that of the original."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass, field

from rewriter.patterns.sequences import Item


@dataclass(frozen=True)
class KeptBlock:
    """Statements that stay, although the statement around them is added, removed or replaced.

    `old` and `new` need not be equal. What differs between them is found by a later comparison,
    once the surrounding statement has been edited.
    """

    old: list[ast.stmt]
    new: list[ast.stmt]


@dataclass(eq=False)
class Difference:
    """`old` must become `new`. It has one of three forms:

    - One expression or simple statement takes the place of another.
    - One header, such as `if x:`, takes the place of another. The nodes are the whole statements.
    - A run in a list is replaced: statements of a block, arguments of a call, and the like. Then
      `parent` is set, `old` is empty for an insertion, and `new` is empty for a removal.

    The lists have `piece.Code`: statements, expressions, keyword arguments or a dict's items. They
    are typed as `Item`, which is `Any`, since the form says which of those a reader may expect.

    It is not frozen, since the comparison finds the small ones first and links them afterwards.
    """

    old: list[Item]
    new: list[Item]
    parent: ast.AST | None = None  # The node that has the list.
    siblings: list[Item] = field(default_factory=list)  # The whole old list, with `old` in it.
    index: int = 0  # Where the run starts in `siblings`.
    is_header: bool = False
    # The last three are set afterwards: `kept` by `Comparison`, `merged` by `Interior`, and
    # `enclosing` by `put_within`.
    kept: list[KeptBlock] = field(default_factory=list)  # The blocks in `old` that stay.
    # A difference that replaces a whole expression or simple statement, with this difference and
    # others in it. It is set only where one edit reads better than several.
    merged: "Difference | None" = None
    enclosing: "Difference | None" = None  # The one that replaces the statement around this one.

    @property
    def is_of_statements(self) -> bool:
        """Whether whole statements differ, and not a header or something within a statement."""
        items = self.old or self.new  # One side may be empty.
        return not self.is_header and isinstance(items[0], ast.stmt)

    @property
    def smallest_node(self) -> ast.AST:
        """The smallest old node around the difference: the list's node, or the replaced node."""
        node: ast.AST = self.parent or self.old[0]
        return node

    def ever_wider(self) -> Iterator["Difference"]:
        """The differences that replace each statement around this one, the innermost first."""
        wider = self.enclosing
        while wider:
            yield wider
            wider = wider.enclosing

    def put_within(self, whole: "Difference") -> None:
        """Record that this difference lies within the statement that `whole` replaces.

        `enclosing` links a difference to ever wider ones, in a chain. The comparison finishes inner
        statements first, so `whole` is appended at the chain's outer end.

        Take two differences in one `if`, inside a `for`. Both chains end at the `if`. The call for
        the first difference links the `if` to the `for`, and so the call for the second finds the
        `for` at the end of its chain already.
        """
        chain = [self, *self.ever_wider()]
        outermost = chain[-1]
        if outermost is not whole:
            outermost.enclosing = whole
