"""A definition's text as far as it has been edited, and how its code reaches the names it gains."""

from rewriter.model.value import Value

# New code reads the objects of `imports=` and `bind=` as attributes of one global, the holder. This
# stands for its name until installation chooses one. No source can spell it, so it hides nothing.
HOLDER = "<bound>"


class Draft(Value):
    """The text of a definition, with the names that edits have given to its new code."""

    text: str
    imports: tuple[tuple[str, str], ...] = ()  # A name in the new code, and its import statement.
    bound: tuple[str, ...] = ()  # The names in the new code that stand for live objects.

    @property
    def given_names(self) -> frozenset[str]:
        """The names that come from `imports=` and `bind=`, and so are read from the holder."""
        imported = [name for name, _ in self.imports]
        return frozenset([*imported, *self.bound])


def holder_attribute(name: str) -> str:
    """The holder's attribute for a given name: "bound_n" for "n".

    With the prefix, a name such as `__n` is not mangled inside a class.
    """
    return f"bound_{name}"


def import_as(name: str, statement: str) -> str:
    """Rewords a statement that imports one thing, so that it binds that thing to `name`.

        name   statement              result
        x      from a import b        from a import b as x
        x      from a import b as c   from a import b as x
        a      import a.b             import a.b
        x      import a.b             x = __import__('a.b')

    In the last row, the statement imports the package `a`. `import a.b as x` would bind its module
    `b` instead, while `__import__` returns the package.
    """
    without_alias, _, alias = statement.partition(" as ")
    if alias:
        return f"{without_alias} as {name}"
    _, _, imported = statement.rpartition(" ")  # The last word: "b", or "a.b".
    bound_name, _, submodule = imported.partition(".")
    if name == bound_name:
        return statement
    if submodule:
        return f"{name} = __import__({imported!r})"
    return f"{statement} as {name}"
