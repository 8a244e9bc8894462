"""Stage two: from a function's text to its edited text.

`ast` decides what matches and libcst lays statements out. New text is spliced in by position, so
the code around it keeps its bytes.
"""
