"""`rewriter find`: searching a whole library for a pattern or a preset, mostly without parsing it.

Parsing every file of a large library would take far longer than a search may. So each step passes
on as little as it can:

1. A file that lacks a word or a sign of the pattern is passed over (`query`).
2. The rest are cut into logical lines by one regular expression (`lines`, `scopes`).
3. Lines that differ only in names and strings share a skeleton (`skeleton`).
4. Each distinct skeleton is parsed once, and given to the matcher (`pattern_search`).
"""
