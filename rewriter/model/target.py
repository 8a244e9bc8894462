"""Target strings: `module:Qual.name`, with `*` within a dotted part and `**` for any parts.

A table's entry ends in `[KEY]`.
"""

import ast
import re
from functools import lru_cache

from rewriter.errors import RewriteError
from rewriter.model.value import Value

_ANY_PARTS = "**"
_ACCESSORS = {"fget": "", "getter": "", "fset": ".setter", "fdel": ".deleter"}


class Key(Value, ignoring=("written",)):
    code: str  # As `ast.unparse` spells it.
    is_name: bool  # A dotted name in the target's module, and not a literal.
    written: str

    @classmethod
    def parse(cls, written: str) -> "Key | None":
        try:
            node = ast.parse(written := written.strip(), mode="eval").body
            code = ast.unparse(node)
            is_name = not isinstance(node, ast.Constant)
            is_name = is_name and all(part.isidentifier() for part in code.split("."))
            if not is_name:
                hash(ast.literal_eval(node))
        except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
            return None
        return cls(code, is_name, written if written.isprintable() else code)


class Target(Value):
    module: str
    qualname: str
    key: Key | None = None

    @classmethod
    def parse(cls, text: object) -> "Target":
        if not isinstance(text, str):
            raise RewriteError(f"a target is a string such as 'module:Class.method', not {text!r}")
        module, _, qualname = (side.strip() for side in text.partition(":"))
        qualname, bracket, rest = qualname.partition("[")
        key = Key.parse(rest[:-1]) if rest.endswith("]") else None
        if bracket and not key:
            raise RewriteError(
                f"the target {text!r} must end in one [KEY], where KEY is a literal such as "
                '"name" or 3, or a dotted name in that module'
            )
        qualname = qualname.rstrip()
        if "<locals>" in qualname:
            raise RewriteError(
                f"the target {text!r} is made anew by each call of the function around it: "
                "target that function, whose edits reach the code nested in it"
            )
        # A module is named after its folder, which for remote code is a repository or a hash.
        is_named = all(part and part == "".join(part.split()) for part in module.split("."))
        is_named = is_named and module.isprintable() and set(module).isdisjoint("/\\?[]")
        if not is_named or not all(p.replace("*", "_").isidentifier() for p in qualname.split(".")):
            raise RewriteError(f"the target {text!r} is not of the form 'module:Class.method'")
        if "*" in module.partition(".")[0]:
            raise RewriteError(f"the target {text!r} must name its top-level package without '*'")
        owner, _, last = qualname.rpartition(".")
        if "." in owner and last in _ACCESSORS and not key:
            qualname = owner + _ACCESSORS[last]
        return cls(module, qualname, key)

    def __str__(self) -> str:
        return f"{self.module}:{self.spelled}"

    @property
    def spelled(self) -> str:
        """As code in its module would say it."""
        return f"{self.qualname}[{self.key.written}]" if self.key else self.qualname

    @property
    def container(self) -> str:
        """The qualified name of the class, object or table that it lies in. Empty in a module."""
        return self.qualname if self.key else self.qualname.rpartition(".")[0]

    def lies_in(self, other: "Target") -> bool:
        is_near = other.module == self.module and not other.key
        return is_near and f"{self.container}.".startswith(f"{other.qualname}.")

    @property
    def package(self) -> str:
        return self.module.partition(".")[0]

    @property
    def is_glob(self) -> bool:
        return "*" in self.module or "*" in self.qualname

    @property
    def is_open_ended(self) -> bool:
        """Whether it has `**`, which may stand for modules that do not exist yet."""
        return _ANY_PARTS in f"{self.module}.{self.qualname}".split(".")

    def covers(self, other: "Target") -> bool:
        is_named = fits_glob(other.module, self.module) and fits_glob(other.qualname, self.qualname)
        return is_named and self.key == other.key


def fits_glob(name: str, glob: str) -> bool:
    """Whether a dotted name fits a glob, part by part."""
    return re.fullmatch(as_regex(glob), f"{name}.") is not None if "*" in glob else name == glob


@lru_cache
def as_regex(glob: str) -> str:
    """For a name with a dot after it."""
    return "".join(
        r"(?:[^.]+\.)*"
        if part == _ANY_PARTS
        else re.sub(r"(\\\*)+", "[^.]*", re.escape(f"{part}."))
        for part in glob.split(".")
    )
