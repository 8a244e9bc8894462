"""Which modules of a package define or read a method's name, by their text alone."""

import re
from dataclasses import dataclass, field

from rewriter.locate.library import Library


@dataclass(frozen=True)
class Census:
    definers: list[str] = field(default_factory=list)  # They have `def name`.
    readers: list[str] = field(default_factory=list)  # They have `.name`, or the string "name".
    # Those readers that have it other than in `self.name` and `super().name`.
    outside_readers: list[str] = field(default_factory=list)


def census_of(library: Library, package: str, name: str) -> Census:
    """One pass answers all three questions, since a pass over a large package takes long."""

    def compute() -> dict[str, list[str]]:
        # A regular expression is far quicker if it starts with plain text, so these look back.
        word = re.escape(name)
        read = rf"""{word}(?<=[."']{word})\b"""
        defines = re.compile(rf"{word}(?<=def {word})\b".encode())
        reads = re.compile(read.encode())
        reads_outside = re.compile(rf"{read}(?<!self\.{word})(?<!super\(\)\.{word})".encode())
        census = Census()
        for source in library.walk(package):
            if not source.may_mention(name):
                continue
            if defines.search(source.data):
                census.definers.append(source.module)
            if reads.search(source.data):
                census.readers.append(source.module)
                if reads_outside.search(source.data):
                    census.outside_readers.append(source.module)
        return vars(census)

    return Census(**library.remember(package, ("census", name), compute))
