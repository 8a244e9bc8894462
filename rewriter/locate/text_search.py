"""Searching the text of a whole package, which is far quicker than parsing it."""

import re

from rewriter.locate.library import Library


def modules_matching(library: Library, package: str, regex: str, word: str) -> list[str]:
    """The modules of a top-level package in whose text a regular expression is found.

    `word` is plain text that every match must contain. For speed, files without it are skipped.
    """

    def compute() -> list[str]:
        sought = re.compile(regex.encode(), re.MULTILINE)
        candidates = (source for source in library.walk(package) if source.may_mention(word))
        return [source.module for source in candidates if sought.search(source.data)]

    return library.remember(package, ("matching", regex), compute)
