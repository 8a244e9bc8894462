"""What a target can name in a module: a class for each kind of definition."""

from collections.abc import Callable

from rewriter.errors import DriftError, NewerSyntaxError
from rewriter.locate.source import Source
from rewriter.model import Key, Target, Value

Lines = tuple[int, int]  # The first and the last, counted from 1.


class Definition(Value):
    """A statement that gives a name its value, and where it stands."""

    source: Source
    qualname: str  # A property's setter and deleter end in ".setter" and ".deleter".
    lines: Lines  # With the decorators.
    import_line: int  # The line after which a new import could stand.
    is_targetable: bool  # No name leads to an `@overload` stub, or into a function.

    @property
    def target(self) -> Target:
        return Target(self.source.module, self.qualname)

    @property
    def line(self) -> int:
        first, _ = self.lines
        return first

    @property
    def last_line(self) -> int:
        _, last = self.lines
        return last

    @property
    def text(self) -> str:
        """Its lines as the file has them, decorators and indentation included."""
        return self.source.excerpt(self.line, self.last_line)


class Function(Definition):
    name: str
    def_line: int  # Below the decorators.
    class_headers: tuple[str, ...]  # "class A:" for each class around the outermost function.
    outermost: Lines  # The outermost function around this one, or itself.
    context: Lines  # The innermost class around this function, or itself.

    @property
    def is_method(self) -> bool:
        """Whether it stands in a class's body."""
        qualname = self.qualname.removesuffix(".setter").removesuffix(".deleter")
        container, _, _ = qualname.rpartition(".")
        return bool(container) and not container.endswith("<locals>")


class Class(Definition):
    bases: tuple[str, ...]  # As written. `Resolver.ancestors` tells what they mean.


class Assignment(Definition):
    """One name of a module or a class that `=` binds."""


class Binding(Definition):
    """A name or a table's entry that is to get a value. It need not exist yet.

    A diff shows the new value as a statement at the module's end. So a binding stands there, and
    has no lines until it is edited.
    """

    key: Key | None

    @classmethod
    def at(cls, target: Target, source: Source | None) -> "Binding":
        """Makes the binding for a target, placed just past the end of its module's `source`.

        An empty source is used if the module has none, as an extension module, or if its file
        cannot be decoded.
        """
        empty = Source(target.module, path="", data=b"")
        source = source or empty
        try:
            end = len(source.lines)
        except (SyntaxError, ValueError):  # This is reported when the file's outline is read.
            source = empty
            end = len(empty.lines)
        return cls(
            source=source,
            qualname=target.qualname,
            lines=(end + 1, end),  # An empty range, just past the last line.
            import_line=0,
            is_targetable=True,
            key=target.key,
        )

    @property
    def target(self) -> Target:
        return Target(self.source.module, self.qualname, self.key)


class Unparsed(Definition):
    """Stands for whatever a glob would select in a module that does not parse."""

    problem: str
    has_newer_syntax: bool  # Whether a later Python could parse the module.

    @classmethod
    def at(cls, source: Source, glob: str, error: DriftError) -> "Unparsed":
        """`error` is what reading the module's outline has raised."""
        return cls(
            source=source,
            qualname=glob,
            lines=(1, 0),  # An empty range.
            import_line=0,
            is_targetable=True,
            problem=str(error),
            has_newer_syntax=isinstance(error, NewerSyntaxError),
        )


_KINDS = {kind.__name__: kind for kind in (Function, Class, Assignment)}


def definitions_in(source: Source, is_wanted: Callable[[str], object] = bool) -> list[Definition]:
    """All definitions in a module, or those for whose qualified name `is_wanted` is true."""
    return [
        _KINDS[kind](source, qualname, **fields)
        for kind, qualname, fields in source.outline.definitions
        if is_wanted(qualname)
    ]


def definitions_named(source: Source, qualname: str) -> list[Definition]:
    """The definitions of one name. It can have several, as in the branches of an `if`."""
    return definitions_in(source, lambda other: other == qualname)


def functions_in(source: Source, is_wanted: Callable[[str], object] = bool) -> list[Function]:
    """Like `definitions_in`, for the functions alone."""
    return [found for found in definitions_in(source, is_wanted) if isinstance(found, Function)]
