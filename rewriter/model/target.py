"""Targets: how a user names something in a library.

lib.models:Model.forward      a function, a class or any other name
lib.*.layers:*Norm.forward    `*` stands for any text within one dotted part
lib.**:helper                 `**` stands for any number of parts
lib.registry:TABLE["key"]     a table's entry
"""

import ast
import re
from functools import lru_cache

from rewriter.errors import RewriteError
from rewriter.model.value import Value

_ANY_PARTS = "**"
# Other names for a property's functions, and the suffix that a definition has for each.
_ACCESSORS = {"fget": "", "getter": "", "fset": ".setter", "fdel": ".deleter"}
_NOT_IN_MODULES = frozenset("/\\?[]")


class Key(Value, ignoring=("written",)):
    """What stands between the brackets of a target that names a table's entry."""

    code: str  # As `ast.unparse` spells it, so that 'a' and "a" are one key.
    is_name: bool  # A dotted name in the target's module, and not a literal.
    written: str  # As the user spelled it, for messages.

    @classmethod
    def parse(cls, written: str) -> "Key | None":
        """None unless the text is a dotted name or a literal that can be a dictionary's key."""
        written = written.strip()
        try:
            node = ast.parse(written, mode="eval").body
            code = ast.unparse(node)
            # `True` and `None` look like names, and are constants.
            is_name = _is_dotted_name(code) and not isinstance(node, ast.Constant)
            if not is_name:
                hash(ast.literal_eval(node))  # It raises unless this is a hashable literal.
        except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
            return None
        if not written.isprintable():  # A line break, say, would spoil the messages.
            written = code
        return cls(code=code, is_name=is_name, written=written)


class Target(Value):
    """A name in a library, or a glob that stands for many."""

    module: str
    qualname: str
    key: Key | None = None

    @classmethod
    def parse(cls, text: object) -> "Target":
        """Takes a user's string apart. Raises `RewriteError` if it is not a target."""
        if not isinstance(text, str):
            raise RewriteError(f"a target is a string such as 'module:Class.method', not {text!r}")
        module, _, name = text.partition(":")
        module = module.strip()
        qualname, bracket, after_bracket = name.strip().partition("[")
        qualname = qualname.rstrip()
        key = _parse_key(text, after_bracket) if bracket else None
        _check_names(text, module, qualname)
        if key is None:
            qualname = _with_standard_accessor(qualname)
        return cls(module, qualname, key)

    def __str__(self) -> str:
        return f"{self.module}:{self.spelled}"

    @property
    def spelled(self) -> str:
        """The target as code in its own module would write it, such as `TABLE["key"]`."""
        if self.key:
            return f"{self.qualname}[{self.key.written}]"
        return self.qualname

    @property
    def container(self) -> str:
        """The qualified name of the class, object or table that it lies in. Empty in a module."""
        if self.key:
            return self.qualname
        container, _, _ = self.qualname.rpartition(".")
        return container

    def lies_in(self, other: "Target") -> bool:
        """Whether `other` names its container, or a container further out."""
        if other.module != self.module or other.key:
            return False
        # With the dots, "A.B" lies in "A", and "AB" does not.
        return f"{self.container}.".startswith(f"{other.qualname}.")

    @property
    def package(self) -> str:
        """The top-level package."""
        package, _, _ = self.module.partition(".")
        return package

    @property
    def is_glob(self) -> bool:
        return "*" in self.module or "*" in self.qualname

    @property
    def is_open_ended(self) -> bool:
        """Whether it has `**`, which may stand for modules that do not exist yet."""
        return _ANY_PARTS in f"{self.module}.{self.qualname}".split(".")

    def covers(self, other: "Target") -> bool:
        """Whether this is `other`, or a glob that `other` fits."""
        return (
            fits_glob(other.module, self.module)
            and fits_glob(other.qualname, self.qualname)
            and self.key == other.key
        )


def fits_glob(name: str, glob: str) -> bool:
    """Whether a dotted name fits a glob, part by part."""
    if "*" not in glob:
        return name == glob
    return re.fullmatch(as_regex(glob), f"{name}.") is not None


@lru_cache
def as_regex(glob: str) -> str:
    """A regular expression for the names that fit a glob, each with a dot added at its end.

    That dot makes all parts alike, so that `**` can stand for none of them.
    """
    regex = ""
    for part in glob.split("."):
        if part == _ANY_PARTS:
            regex += r"(?:[^.]+\.)*"
        else:
            literals = [re.escape(literal) for literal in re.split(r"\*+", part)]
            regex += "[^.]*".join(literals) + r"\."
    return regex


def _parse_key(text: str, after_bracket: str) -> Key:
    """The key of the target `text`, from what follows its opening bracket."""
    key = Key.parse(after_bracket.removesuffix("]")) if after_bracket.endswith("]") else None
    if key is None:
        raise RewriteError(
            f"the target {text!r} must end in one [KEY], where KEY is a literal such as "
            '"name" or 3, or a dotted name in that module'
        )
    return key


def _check_names(text: str, module: str, qualname: str) -> None:
    """Raises `RewriteError` unless these two sides of the target `text` can name something."""
    if "<locals>" in qualname:
        raise RewriteError(
            f"the target {text!r} is made anew by each call of the function around it: "
            "target that function, whose edits reach the code nested in it"
        )
    if not _is_module_name(module) or not _is_dotted_name(qualname.replace("*", "_")):
        raise RewriteError(f"the target {text!r} is not of the form 'module:Class.method'")
    package, _, _ = module.partition(".")
    if "*" in package:
        raise RewriteError(f"the target {text!r} must name its top-level package without '*'")


def _is_module_name(module: str) -> bool:
    """Whether this can name a module, or a glob of modules, and is no path to a file."""
    # Its parts need not be identifiers. A module is named after its folder, which for remote code
    # is a repository or a hash.
    if not module.isprintable() or " " in module or not _NOT_IN_MODULES.isdisjoint(module):
        return False
    return "" not in module.split(".")


def _is_dotted_name(text: str) -> bool:
    return all(part.isidentifier() for part in text.split("."))


def _with_standard_accessor(qualname: str) -> str:
    """Names a property's function as definitions do: "A.size.fset" gives "A.size.setter"."""
    attribute, _, accessor = qualname.rpartition(".")
    is_in_class = "." in attribute  # In "A.fset", `fset` is an ordinary method of A.
    if is_in_class and accessor in _ACCESSORS:
        return attribute + _ACCESSORS[accessor]
    return qualname
