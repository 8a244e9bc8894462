"""A function's text as far as it has been edited."""

from typing import NamedTuple


class Draft(NamedTuple):
    text: str
    imports: tuple[tuple[str, str], ...] = ()  # A name in the new code, and what to import as it.
    bound: tuple[str, ...] = ()  # The names in the new code that stand for live objects.

    @property
    def given_names(self) -> frozenset[str]:
        return frozenset((*dict(self.imports), *self.bound))


def import_as(name: str, statement: str) -> str:
    """A statement of one import, made to bind `name`."""
    plain, renamed, _ = statement.partition(" as ")
    imported = plain.rpartition(" ")[2]
    if not renamed and name == imported.partition(".")[0]:
        return plain
    if not renamed and "." in imported:  # `import a.b` gives a, where `import a.b as c` gives b.
        return f"{name} = __import__({imported!r})"
    return f"{plain} as {name}"
