"""Target strings: `module:Qual.name`, where `*` stands for any text within one dotted part."""

from fnmatch import fnmatchcase

from rewriter.errors import RewriteError
from rewriter.model.value import Value

_ACCESSORS = {"fget": "", "getter": "", "fset": ".setter", "fdel": ".deleter"}


class Target(Value):
    module: str
    qualname: str

    @classmethod
    def parse(cls, text: object) -> "Target":
        if not isinstance(text, str):
            raise RewriteError(f"a target is a string such as 'module:Class.method', not {text!r}")
        module, _, qualname = (side.strip() for side in text.partition(":"))
        if "<locals>" in qualname:
            raise RewriteError(
                f"the target {text!r} is made anew by each call of the function around it: "
                "target that function, whose edits reach the code nested in it"
            )
        parts = f"{module}.{qualname}".split(".")
        if not all(part.replace("*", "_").isidentifier() for part in parts):
            raise RewriteError(f"the target {text!r} is not of the form 'module:Class.method'")
        if "*" in parts[0]:
            raise RewriteError(f"the target {text!r} must name its top-level package without '*'")
        owner, _, last = qualname.rpartition(".")
        if "." in owner and last in _ACCESSORS:
            qualname = owner + _ACCESSORS[last]
        return cls(module, qualname)

    def __str__(self) -> str:
        return f"{self.module}:{self.qualname}"

    @property
    def package(self) -> str:
        return self.module.partition(".")[0]

    @property
    def is_glob(self) -> bool:
        return "*" in self.module or "*" in self.qualname

    def covers(self, other: "Target") -> bool:
        return fits(other.module, self.module) and fits(other.qualname, self.qualname)


def fits(name: str, glob: str) -> bool:
    """Whether a dotted name fits a glob, part by part."""
    if "*" not in glob:
        return name == glob
    return name.count(".") == glob.count(".") and fnmatchcase(name, glob)
