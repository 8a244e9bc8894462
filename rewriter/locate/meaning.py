"""The resolver's answers: what a name means, and what a class inherits from."""

from enum import StrEnum

from rewriter.model import Target, Value


class Kind(StrEnum):
    MODULE = "module"
    CLASS = "class"
    FUNCTION = "function"
    VALUE = "value"  # Anything that is assigned.


class Meaning(Value):
    """What source shows of a name or a table's entry."""

    exists: bool | None  # Whether it is there once its module is imported. None: cannot tell.
    doubt: str = ""  # What source leaves open, in words for the user.
    obstacle: str = ""  # Why nothing can be put there either, as when its class is gone.
    # These two are None where no statement that defines it was found.
    home: Target | None = None  # Where it is defined, through imports and base classes.
    kind: Kind | None = None
    has_alternatives: bool = False  # Whether a module on the way may bind it to something else.
    # For an imported name without a home: where its imports end, as in a package not at hand.
    last_import: Target | None = None


class Ancestor(Value, ignoring=("written", "has_alternatives")):
    """A class in a method resolution order. Two are equal if they are the same class."""

    name: Target  # Where it is defined, or else the furthest that its name can be followed.
    written: Target  # How the subclass's module spells it, as in `nn.Module`.
    has_source: bool = False
    has_alternatives: bool = False  # Whether the written name may mean another class.
    builtin: type | None = None  # For a class of Python's own, such as `dict`: the class itself.


def member_of(container: Target, name: str) -> Target:
    """The target of a name in a class, or in a module if `container` has no qualified name."""
    return Target(container.module, f"{container.qualname}.{name}".removeprefix("."))


def mangled(cls: Target, name: str) -> str:
    """The attribute that `__name` means in the body of a class: `_Class__name`."""
    if cls.qualname and name.startswith("__") and not name.endswith("__"):
        class_name = cls.qualname.rpartition(".")[2]
        return f"_{class_name.lstrip('_')}{name}"
    return name
