"""The places where a project relies on another package: its patches and its uses.

A site says what the project's source shows, and nothing of any release.
"""

from dataclasses import dataclass
from enum import Enum
from typing import TypeAlias

from rewriter.audit.reading.call_shapes import Arguments, Style
from rewriter.audit.reading.conditions import Condition
from rewriter.audit.reading.paths import Path
from rewriter.audit.reading.places import Place, Reach
from rewriter.audit.string_patch import Operation
from rewriter.locate.parameters import ParameterRow


@dataclass(frozen=True, slots=True)
class OwnFunction:
    """A `def` or a lambda of the project's."""

    name: str
    place: Place  # Its first line, which is that of its first decorator if it has one.
    def_line: int
    last_line: int
    # `locate.parameters.signature_of` reads these. None where a decorator hides how it is called.
    parameters: tuple[ParameterRow, ...] | None
    style: Style = Style.PLAIN
    supplied: int = 0  # How many leading arguments it is given already, as a bound method is.
    supplied_keywords: tuple[str, ...] = ()  # By a partial.
    is_wrapper: bool = False  # It calls what it replaces or overrides.

    def __hash__(self) -> int:
        return hash((self.name, self.place))  # A parameter's row has a list in it.

    def has(self, place: Place) -> bool:
        return place.file == self.place.file and self.place.line <= place.line <= self.last_line


@dataclass(frozen=True, slots=True)
class OwnClass:
    """A class of the project's."""

    name: str
    place: Place
    initializer: OwnFunction | None  # Its `__init__`, if the project defines one.
    bases: tuple[Path, ...]  # Those in other packages, at any depth.


@dataclass(frozen=True, slots=True)
class EditedSource:
    """The function that `exec` made of a library's source, after a string patch."""

    path: Path  # Whose source was read.
    operations: tuple[Operation, ...]


@dataclass(frozen=True, slots=True)
class Borrowed:
    """Something of another package, or of the patched one."""

    path: Path


@dataclass(frozen=True, slots=True)
class Data:
    """A constant, a list, a table, or an instance of one of the project's classes."""

    is_none: bool = False


@dataclass(frozen=True, slots=True)
class Opaque:
    """Source does not show what it is."""

    is_parameter: bool = False  # A caller outside the project supplies it.


Replacement: TypeAlias = OwnFunction | OwnClass | EditedSource | Borrowed | Data | Opaque


@dataclass(frozen=True, slots=True)
class Alternative:
    """One thing that a patch may install, and when it does."""

    replacement: Replacement
    when: Condition


class Form(Enum):
    """What a patch does to the end of its path."""

    SET = "it sets an attribute or an entry"
    DELETE = "it deletes one"  # It then has no alternatives.
    MODULE = "it puts a module into `sys.modules`"  # The path is the module's name.
    CLASS_SWAP = "it sets an instance's `__class__`"  # The path leads to the instance.


@dataclass(frozen=True, slots=True, kw_only=True)
class Site:
    place: Place
    guard: Condition  # When it runs, its callers' and importers' conditions included.


@dataclass(frozen=True, slots=True, kw_only=True)
class Patch(Site):
    """One way in which a statement changes one target."""

    path: Path
    form: Form = Form.SET
    alternatives: tuple[Alternative, ...]
    # The statements that are running when it is made: `place`, and those in helpers below it.
    stack: tuple[Place, ...]
    is_read: bool = False  # The project reads the old value first, in a way that raises.
    may_create: bool = False  # The project says that the name may be absent: `create=True`.
    is_one_of: bool = False  # The statement has one of several targets, and source shows not which.
    is_used: bool = False  # The project also reads an attribute of this name, somewhere.
    is_temporary: bool = False  # A test makes it, and takes it back.
    is_by_method: bool = False  # As by `update`. It is a patch only if the object is a table.


@dataclass(frozen=True, slots=True, kw_only=True)
class Use(Site):
    """Something that a project expects of a package without changing it."""

    path: Path
    reach: Reach
    is_caught: bool = False  # An `except` takes the error that it would raise.


@dataclass(frozen=True, slots=True, kw_only=True)
class Import(Use):
    """`import a.b`, `import_module("a.b")`, or one name of `from a import b`."""

    takes_name: bool  # As `from` does. Otherwise each step of the path must be a module.


@dataclass(frozen=True, slots=True, kw_only=True)
class Attribute(Use):
    """A read of the path's last step. Each earlier step has a site of its own."""

    # For a plain name after several `import *`: the other modules, any of which may supply it.
    other_starred: tuple[Path, ...] = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class Call(Use):
    """A call of what the path leads to. `super().f()` is a call of `f` on an instance."""

    arguments: Arguments
    # It stands only for some keywords that get there through one of the project's `**kwargs`.
    is_relayed: bool = False
    # It calls a class of the project's that has annotated names, which a base may make parameters.
    has_fields: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class Subclass(Use):
    """A `class` statement with a base in another package. Its path is one step: its `Bases`."""

    name: str
    own_names: frozenset[str]  # What it and its ancestors in the project define.
    is_instantiated: bool  # The project calls it, or hands it to something that may.


@dataclass(frozen=True, slots=True, kw_only=True)
class Override(Use):
    """A method that comes before a class's bases in other packages, and so may override theirs.

    The path is `(Bases(...), name)`. The method may be a mixin's, and `place` is its `def` line.
    """

    function: OwnFunction
    class_name: str
    own_bases: tuple[str, ...]  # The names of that class's ancestors in the project.
    is_used: bool  # The project reads an attribute of this name, other than through `super()`.


@dataclass(frozen=True, slots=True)
class OwnImport:
    """An import of one of the project's own modules, which fails if importing that module does."""

    file: str  # The imported module's.
    reach: Reach


@dataclass(frozen=True)
class Sites:
    """All that was found in one project."""

    patches: tuple[Patch, ...]
    uses: tuple[Use, ...]  # Of the packages that were asked for, in all files that were read.
    # Those that no `except` guards. A module imports the packages above it, before its first line.
    own_imports: tuple[OwnImport, ...]
    skipped: tuple[str, ...]  # What could not be read or followed, in words.
    # One package's functions that are given another's module, class or function, and may patch it.
    helpers: frozenset[Path] = frozenset()


def functions_of(site: Site) -> list[OwnFunction]:
    """The project's functions that a site puts in the place of a library's."""
    if isinstance(site, Override):
        return [site.function]
    functions = []
    for alternative in site.alternatives if isinstance(site, Patch) else ():
        match alternative.replacement:
            case (OwnFunction() as function) | OwnClass(initializer=OwnFunction() as function):
                functions.append(function)
    return functions
