"""A program that reads a module's text, and prints the newest syntax in it as JSON.

libcst parses the syntax of later Pythons than the one that runs it. `newer_syntax.py` runs this
file in a process of its own, since libcst's parser can crash on code that is nested very deeply.
"""

import ast
import json
import sys
from dataclasses import asdict, dataclass

import libcst

# The nodes that exist only for one new feature: the minor version of Python 3 that brought it, and
# its name. The keys are names and not classes, since an older libcst lacks some of the classes.
_NEW_NODES = {
    "TypeAlias": (12, "a `type` statement"),
    "TypeParameters": (12, "a type parameter list"),
    "TemplatedString": (14, "a t-string"),
    "LazyImport": (15, "a lazy import"),
    "LazyImportFrom": (15, "a lazy import"),
    "StarredDictComp": (15, "unpacking in a comprehension"),
}


@dataclass(frozen=True, order=True)
class _Feature:
    """A piece of syntax that not every supported Python has."""

    minor_version: int  # The first Python 3 that has it: 12 for Python 3.12.
    name: str


class _FeatureCollector(libcst.CSTVisitor):
    """Lists in `features` the new syntax in the tree that it visits."""

    def __init__(self) -> None:
        self.features: list[_Feature] = []

    def on_visit(self, node: libcst.CSTNode) -> bool:
        if feature := _feature_of(node):
            self.features.append(feature)
        return True  # Visit the node's children too.


def _feature_of(node: libcst.CSTNode) -> _Feature | None:
    """The new syntax that a node itself stands for. None for any older syntax."""
    match node:
        case _ if type(node).__name__ in _NEW_NODES:
            return _Feature(*_NEW_NODES[type(node).__name__])
        case libcst.TypeParam(default=libcst.BaseExpression()):
            return _Feature(13, "a default for a type parameter")
        case libcst.FormattedString() if not _parses_here(node):
            return _Feature(12, "an f-string in the syntax of PEP 701")
        case libcst.ExceptHandler() | libcst.ExceptStarHandler() if _has_bare_tuple(node):
            return _Feature(14, "an `except` with several types and no parentheses")
        case libcst.ListComp() | libcst.SetComp() | libcst.GeneratorExp():
            if isinstance(node.elt, libcst.StarredElement):
                return _Feature(15, "unpacking in a comprehension")
    return None


def _parses_here(string: libcst.FormattedString) -> bool:
    try:
        ast.parse(libcst.Module([]).code_for_node(string))
    except SyntaxError:
        return False
    return True


def _has_bare_tuple(handler: libcst.ExceptHandler | libcst.ExceptStarHandler) -> bool:
    """Whether a clause reads like `except KeyError, OSError:`.

    Python 2's `except KeyError, error:` has the same form. It is told by its variable's lower case.
    """
    types = handler.type
    if not isinstance(types, libcst.Tuple) or types.lpar:
        return False
    last = types.elements[-1].value
    is_python_2 = isinstance(last, libcst.Name) and last.value.islower()
    return not is_python_2


def main() -> None:
    """Prints the newest feature. Fails if libcst cannot parse the text, or finds no new syntax."""
    collector = _FeatureCollector()
    libcst.parse_module(sys.stdin.buffer.read().decode()).visit(collector)
    if not collector.features:
        sys.exit("the text has no new syntax")
    print(json.dumps(asdict(max(collector.features))))


if __name__ == "__main__":
    main()
