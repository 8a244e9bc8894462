"""Patterns, which are Python with holes: parsing them, matching them, and explaining a near miss.

`$X` stands for one expression or name, and `$$$X` for a run of arguments, elements, operands or
statements. So `min($A, $$$REST)` matches `min(x + 1, y, key=abs)`, however that is laid out.
"""

from rewriter.patterns.holes import WHOLE_MATCH, Hole, hole_in, run_in
from rewriter.patterns.lexer import STRING, depths, tokens
from rewriter.patterns.matcher import Capture, Run
from rewriter.patterns.pattern import Match, Pattern, blocks
from rewriter.patterns.sequences import Separator
from rewriter.patterns.snippet import Snippet, SnippetKind, quote
from rewriter.patterns.spans import Replacement, Span, insertion, splice
from rewriter.patterns.tree import BLOCKS, FIELD, INTERPOLATED, Tree, blocks_of, is_compound
