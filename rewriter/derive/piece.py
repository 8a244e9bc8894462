"""The types that say what a piece of a function's syntax tree can be."""

import ast
from collections.abc import Sequence
from types import EllipsisType

from rewriter.patterns.sequences import DictItem

# A piece that has a place in the text: a node, or the `key: value` of a dict, which `ast` has no
# node for. Statements, arguments, elements and operands are all of this type.
Code = ast.AST | DictItem

# What a field has that is no node: the name in `x.name`, a literal's value, or None if left out.
PlainValue = str | bytes | int | float | complex | EllipsisType | None

# Whatever a field of a node can have, which may be a list.
Piece = Code | PlainValue | Sequence["Piece"]

# The expressions with a list whose items are separated by commas, `and` or `or`. An edit can add
# and remove such items, and a `$$$` hole can take a run of them.
ListExpression = ast.Call | ast.List | ast.Tuple | ast.Set | ast.Dict | ast.BoolOp
