"""The condition under which a comparison is true."""

import ast
import itertools
import re

from rewriter.audit.reading import conditions, paths, values
from rewriter.audit.reading.conditions import DOUBT, SETTING, Condition, Sign
from rewriter.audit.reading.member_access import MODULES_TABLE
from rewriter.audit.reading.paths import Entry, Hop
from rewriter.audit.reading.values import (
    NONE,
    Atom,
    Const,
    Items,
    Option,
    ParsedVersion,
    Ref,
    SignatureOf,
    SourceOf,
    Test,
    Value,
    VersionOf,
    just,
)

_VERSION_TEXT = re.compile(r"[<>=!~ ]*v?\d+\.\d[\w.+*]*")
_SIGNS = {
    ast.Lt: Sign.LESS,
    ast.LtE: Sign.AT_MOST,
    ast.Eq: Sign.EQUAL,
    ast.Is: Sign.EQUAL,
    ast.NotEq: Sign.UNEQUAL,
    ast.IsNot: Sign.UNEQUAL,
    ast.GtE: Sign.AT_LEAST,
    ast.Gt: Sign.GREATER,
}
# The functions of `operator`, and the strings that stand for them.
OPERATORS: dict[str, ast.cmpop] = {
    "lt": ast.Lt(),
    "le": ast.LtE(),
    "eq": ast.Eq(),
    "ne": ast.NotEq(),
    "ge": ast.GtE(),
    "gt": ast.Gt(),
}
_SYMBOLS = {_SIGNS[type(operator)].value: operator for operator in OPERATORS.values()}
_PACKAGE_NAME = re.compile(r"[A-Za-z][\w-]*")
_MIRRORED = {
    Sign.LESS: Sign.GREATER,
    Sign.AT_MOST: Sign.AT_LEAST,
    Sign.AT_LEAST: Sign.AT_MOST,
    Sign.GREATER: Sign.LESS,
}


def is_version_text(atom: Atom) -> bool:
    """Whether it is a string such as "4.2" or ">=4.2"."""
    is_text = isinstance(atom, Const) and isinstance(atom.value, str)
    return is_text and _VERSION_TEXT.fullmatch(str(_literal(atom))) is not None


def compared(left: Value, operator: ast.cmpop, right: Value) -> Condition:
    if isinstance(operator, ast.Is | ast.IsNot) and right == NONE:
        is_set = values.truth(left, none_only=True)
        return conditions.negated(is_set) if isinstance(operator, ast.Is) else is_set
    # Where a version may also come from a setting, the release's own is the one that counts.
    if values.only(left, VersionOf):
        left = tuple(option for option in left if isinstance(option.atom, VersionOf))
    tests = []
    for one, other in itertools.islice(itertools.product(left, right), values.MOST_OPTIONS):
        if isinstance(operator, ast.In | ast.NotIn):
            test = _contained(one.atom, other.atom)
        else:
            test = _ordered(one.atom, _SIGNS[type(operator)], other.atom)
        # A doubt about how a source was tidied is no doubt about whether the test is made.
        is_tidied_somehow = isinstance(other.atom, SourceOf) and other.when is DOUBT
        when = conditions.all_of([one.when, SETTING if is_tidied_somehow else other.when])
        tests.append(Option(Test(test), when))
    is_true = values.truth(tuple(tests))
    return conditions.negated(is_true) if isinstance(operator, ast.NotIn) else is_true


def spelled_comparison(arguments: list[Value]) -> Condition | None:
    """The test that some arguments spell out, as in `compare("lib", operator.ge, "4.2")`.

    The first is a package's name or its version, and the second may be a string such as ">=".
    """
    if len(arguments) != 3 or any(len(value) != 1 for value in arguments):
        return None
    subject, sign, bound = (value[0].atom for value in arguments)
    if isinstance(subject, Const) and _PACKAGE_NAME.fullmatch(str(subject.value)):
        subject = VersionOf(str(subject.value))
    match sign:
        case Ref(("operator", str(name))):
            operator = OPERATORS.get(name)
        case Const(str(symbol)):
            operator = _SYMBOLS.get(symbol)
        case _:
            return None
    if operator is None or not isinstance(subject, VersionOf) or not is_version_text(bound):
        return None
    return compared(just(subject), operator, just(bound))


def _contained(item: Atom, container: Atom) -> Condition:
    """When `item in container` is true."""
    if isinstance(item, VersionOf) and isinstance(container, Items):
        members = (atom for key in container.keys for atom, _ in key)
        return conditions.any_of(_ordered(item, Sign.EQUAL, member) for member in members)
    text = item.value if isinstance(item, Const) else None
    if not isinstance(text, str):
        return _unfollowed(item, container)
    match container:
        case SourceOf(path, operations):
            return conditions.Contains(path, operations, text)
        case SignatureOf(path):
            return conditions.Takes(path, text)
        case Ref() if container == MODULES_TABLE:
            return conditions.all_of([conditions.Exists(tuple(text.split("."))), SETTING])
        case Ref((*holder, Hop.NAMESPACE)):
            return conditions.Exists((*holder, text))
        case Ref(path) if not paths.is_standard(path) and not paths.is_on_instance(path):
            return conditions.Exists((*path, Entry(repr(text))))
        case Const(str(whole)):
            return conditions.fixed(text in whole)
        case Items(is_complete=True) if isinstance(literal := _literal(container), tuple):
            return conditions.fixed(text in literal)
    return _unfollowed(item, container)


def _ordered(left: Atom, sign: Sign, right: Atom) -> Condition:
    """When `left < right` is true, or the like."""
    is_equality = sign not in _MIRRORED
    if _literal(left) is not ... and _literal(right) is ...:
        return _ordered(right, _MIRRORED.get(sign, sign), left)
    literal = _literal(right)
    if isinstance(left, Ref) and (version := _as_version(left, literal)):
        left = version
    if isinstance(left, VersionOf) and literal is not ...:
        bound = ".".join(map(str, literal)) if isinstance(literal, tuple) else str(literal)
        return conditions.VersionIs(left.package, sign, bound, left.start, left.stop)
    if is_equality and isinstance(left, SignatureOf) and isinstance(literal, tuple):
        has_them = conditions.HasParameters(left.path, tuple(map(str, literal)))
        return has_them if sign is Sign.EQUAL else conditions.negated(has_them)
    if is_equality and isinstance(left, Const) and isinstance(right, Const):
        return conditions.fixed((left.value == right.value) == (sign is Sign.EQUAL))
    # Whatever is compared with "4.2", or is less than (4, 2) or "4", is some version.
    is_numeral = _is_numbers(literal) or (isinstance(literal, str) and literal.isdecimal())
    if is_version_text(right) or (is_numeral and not is_equality):
        return DOUBT
    if isinstance(left, Ref) and _is_constant_of_release(left) and isinstance(literal, int):
        package = left.path[0]  # As in `lib.API_LEVEL >= 3`.
        if is_equality or not isinstance(package, str):
            return DOUBT
        return conditions.VersionIs(package, sign, conditions.UNKNOWN_BOUND)
    return _unfollowed(left, right)


def _as_version(ref: Ref, literal: object) -> VersionOf | None:
    """The version that a package's constant is, to judge by what it is compared with.

    `lib.VERSION >= (4, 2)` tests the whole version, and `lib.VERSION[0] >= 4` its first number.
    """
    package, last = ref.path[0], ref.path[-1]
    if not isinstance(package, str) or not _is_constant_of_release(ref):
        return None
    if isinstance(last, Entry):
        is_number = isinstance(literal, int) and last.key is not None and last.key.isdigit()
        position = int(last.key or 0) if is_number else None
        return None if position is None else VersionOf(package, position, position + 1)
    if _is_numbers(literal) or is_version_text(Const(literal)):
        return VersionOf(package)
    return None


def _is_constant_of_release(ref: Ref) -> bool:
    return not paths.is_standard(ref.path) and not paths.is_on_instance(ref.path)


def _is_numbers(literal: object) -> bool:
    return isinstance(literal, tuple) and all(type(item) is int for item in literal)


def _unfollowed(left: Atom, right: Atom) -> Condition:
    return values.truth(values.derived([just(left), just(right)]))


def _literal(atom: Atom) -> object:
    """A constant, or a tuple of constants. `...` for anything else."""
    if isinstance(atom, Const):
        return atom.value
    if isinstance(atom, ParsedVersion):
        return atom.text
    if not isinstance(atom, Items) or not atom.keys:
        return ...
    items = tuple(_literal(key[0].atom) if len(key) == 1 else ... for key in atom.keys)
    return ... if ... in items else items
