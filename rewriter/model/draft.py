"""A definition's text as far as it has been edited, and how its code reaches the names it gains."""

from rewriter.model.value import Value

# The global through which new code reaches its given names, until installation gives it a name of
# its own. No source can spell it, so it hides nothing.
HOLDER = "<bound>"


class Draft(Value):
    text: str
    imports: tuple[tuple[str, str], ...] = ()  # A name in the new code, and what to import as it.
    bound: tuple[str, ...] = ()  # The names in the new code that stand for live objects.

    @property
    def given_names(self) -> frozenset[str]:
        return frozenset((*dict(self.imports), *self.bound))


def holder_attribute(name: str) -> str:
    """The holder's attribute for a given name. The prefix keeps a class from mangling it."""
    return f"bound_{name}"


def import_as(name: str, statement: str) -> str:
    """A statement of one import, made to bind `name`."""
    plain, renamed, _ = statement.partition(" as ")
    imported = plain.rpartition(" ")[2]
    if not renamed and name == imported.partition(".")[0]:
        return plain
    if not renamed and "." in imported:  # `import a.b` gives a, where `import a.b as c` gives b.
        return f"{name} = __import__({imported!r})"
    return f"{plain} as {name}"
