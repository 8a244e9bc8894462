"""Targets: how a user names something in a library.

lib.models:Model.forward      a function, a class or any other name
lib.*.layers:*Norm.forward    `*` stands for any text within one segment (between dots)
lib.**:helper                 `**` stands for any number of segments
lib.registry:TABLE["key"]     a table's entry
"""

import ast
import re
from functools import lru_cache

from rewriter.errors import RewriteError
from rewriter.model.value import Value

_ANY_SEGMENTS = "**"
# Other names for a property's functions, and the suffix that a definition has for each.
_ACCESSORS = {"fget": "", "getter": "", "fset": ".setter", "fdel": ".deleter"}
_NOT_IN_MODULES = frozenset("/\\?[]")  # Characters that no module's name may have.


class Key(Value, ignoring=("written",)):
    """What stands between the brackets of a target that names a table's entry."""

    code: str  # As `ast.unparse` spells it, so that 'a' and "a" are one key.
    is_name: bool  # A dotted name in the target's module, and not a literal.
    written: str  # As the user spelled it, for messages.

    @classmethod
    def parse(cls, written: str) -> "Key | None":
        """Parses the text between a target's brackets, such as `"relu"` or `Mode.FAST`.

        Returns None unless it is a dotted name or a hashable literal.
        """
        written = written.strip()
        try:
            node = ast.parse(written, mode="eval").body
            code = ast.unparse(node)
            # `True` and `None` look like names, and are constants.
            is_name = _is_dotted_name(code) and not isinstance(node, ast.Constant)
            if not is_name:
                literal = ast.literal_eval(node)  # It raises for other code, such as `f(x)`.
                hash(literal)  # It raises for what cannot be a key, such as `[1]`.
        except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
            return None  # The last two are how Python's parser refuses very deep nesting.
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
        """Parses a string such as "module:Class.method". Raises `RewriteError` if it is invalid.

        'lib.mod:TABLE["a"]' has the module "lib.mod", the qualname "TABLE" and the key `"a"`.
        """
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
        """The class, object or table that the target lies in: "A" for both `A.f` and `A["key"]`.

        It is empty for a module-level name.
        """
        if self.key:
            return self.qualname
        container, _, _ = self.qualname.rpartition(".")
        return container

    def lies_in(self, other: "Target") -> bool:
        """Whether `other` is a container of this target: `m:A.B.f` lies in `m:A.B` and in `m:A`."""
        if other.module != self.module or other.key:
            return False
        is_directly_inside = self.container == other.qualname
        is_further_inside = self.container.startswith(f"{other.qualname}.")
        return is_directly_inside or is_further_inside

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
        return _ANY_SEGMENTS in f"{self.module}.{self.qualname}".split(".")

    def covers(self, other: "Target") -> bool:
        """Whether this is `other`, or a glob that `other` fits."""
        return (
            fits_glob(other.module, self.module)
            and fits_glob(other.qualname, self.qualname)
            and self.key == other.key
        )


def fits_glob(name: str, glob: str) -> bool:
    """Whether a dotted name fits a glob: "a.b.c" fits "a.*.c" and "a.**", but not "a.*"."""
    if "*" not in glob:
        return name == glob
    return re.fullmatch(as_regex(glob), f"{name}.") is not None


@lru_cache
def as_regex(glob: str) -> str:
    """Turns a glob into a regular expression, to be matched against a name with a dot appended.

    With that dot, every segment ends in one, so `**` is simply any number of segments, even none:
    the expression for "a.**" matches both "a." and "a.b.c.".
    """
    return "".join(_segment_regex(segment) for segment in glob.split("."))


def _segment_regex(segment: str) -> str:
    r"""The regular expression for one segment of a dotted glob, with the dot that follows it.

    In "*Norm", the star is any text without a dot, which gives `[^.]*Norm\.`.
    """
    if segment == _ANY_SEGMENTS:
        return r"(?:[^.]+\.)*"
    between_stars = re.split(r"\*+", segment)
    return "[^.]*".join(map(re.escape, between_stars)) + r"\."


def _parse_key(text: str, after_bracket: str) -> Key:
    """Parses what follows the `[` of a target. `text` is the whole target, for the error."""
    key = Key.parse(after_bracket.removesuffix("]")) if after_bracket.endswith("]") else None
    if key is None:
        raise RewriteError(
            f"the target {text!r} must end in one [KEY], where KEY is a literal such as "
            '"name" or 3, or a dotted name in that module'
        )
    return key


def _check_names(text: str, module: str, qualname: str) -> None:
    """Raises `RewriteError` if `module` or `qualname` is malformed. `text` is the whole target."""
    if "<locals>" in qualname:
        raise RewriteError(
            f"the target {text!r} is made anew by each call of the function around it: "
            "target that function, whose edits reach the code nested in it"
        )
    without_stars = qualname.replace("*", "_")  # So that a glob passes as a name.
    if not _is_module_name(module) or not _is_dotted_name(without_stars):
        raise RewriteError(f"the target {text!r} is not of the form 'module:Class.method'")
    package, _, _ = module.partition(".")
    if "*" in package:
        raise RewriteError(f"the target {text!r} must name its top-level package without '*'")


def _is_module_name(module: str) -> bool:
    """Whether this can name a module, or a glob of modules, and is no path to a file."""
    # The segments need not be identifiers. A package is named after its folder, and downloaded
    # model code lies in folders that are named after a repository or a hash.
    if not module.isprintable() or " " in module or not _NOT_IN_MODULES.isdisjoint(module):
        return False
    return "" not in module.split(".")


def _is_dotted_name(text: str) -> bool:
    return all(segment.isidentifier() for segment in text.split("."))


def _with_standard_accessor(qualname: str) -> str:
    """Gives a property's function the one name that rewriter knows it by. Other names stay.

    "A.size.fset" gives "A.size.setter". The getter has no suffix: "A.size.fget" gives "A.size".
    """
    attribute, _, accessor = qualname.rpartition(".")
    is_in_class = "." in attribute  # In "A.fset", `fset` is an ordinary method of A.
    if is_in_class and accessor in _ACCESSORS:
        return attribute + _ACCESSORS[accessor]
    return qualname
