"""What a target can name in a module: a class for each kind of definition."""

from collections.abc import Callable

from rewriter.locate.source import Source
from rewriter.model import Key, Target, Value

Lines = tuple[int, int]  # The first and the last, counted from 1.


class Definition(Value):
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
        return self.lines[0]

    @property
    def text(self) -> str:
        """Its lines as the file has them, decorators and indentation included."""
        return self.source.excerpt(*self.lines)


class Function(Definition):
    name: str
    def_line: int
    shells: tuple[str, ...]  # The headers of the classes around the outermost function.
    outermost: Lines  # The outermost function around this one, or itself.
    context: Lines  # The innermost class around this function, or itself.

    @property
    def is_method(self) -> bool:
        """Whether it stands in a class's body."""
        holder = self.qualname.removesuffix(".setter").removesuffix(".deleter").rpartition(".")[0]
        return bool(holder) and not holder.endswith("<locals>")


class Class(Definition):
    bases: tuple[str, ...]  # As written.


class Assignment(Definition):
    """One name of a module or a class that `=` binds."""


class Binding(Definition):
    """A name or an entry, which need not exist. Its text is what is added at the module's end."""

    key: Key | None

    @classmethod
    def at(cls, target: Target, source: Source | None) -> "Binding":
        source = source or Source(target.module, "", b"")
        try:
            end = len(source.lines)
        except (SyntaxError, ValueError):  # Its outline says so, to whoever needs the source.
            source, end = Source(target.module, "", b""), 1
        return cls(source, target.qualname, (end + 1, end), 0, True, target.key)

    @property
    def target(self) -> Target:
        return Target(self.source.module, self.qualname, self.key)


class Unparsed(Definition):
    """Whatever a glob would select in a module that does not parse."""

    problem: str


def defined(source: Source, wanted: Callable[[str], object] = bool) -> list[Definition]:
    """The definitions in a module whose qualified names are wanted."""
    kinds = {kind.__name__: kind for kind in Definition.__subclasses__()}
    rows = source.outline.definitions
    return [kinds[kind](source, name, *rest) for kind, name, rest in rows if wanted(name)]


def functions_in(source: Source, wanted: Callable[[str], object] = bool) -> list[Function]:
    return [each for each in defined(source, wanted) if isinstance(each, Function)]
