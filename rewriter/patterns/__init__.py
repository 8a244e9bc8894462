"""Python with holes: parsing it, matching it, and explaining a near miss."""

from rewriter.patterns.matching import Capture, Run
from rewriter.patterns.pattern import Match, Pattern, blocks
from rewriter.patterns.snippet import STRING, Snippet, depths, quote, run_in, tokens
from rewriter.patterns.tree import BLOCKS, FIELD, INTERPOLATED, Span, Tree, splice
