"""What is done to strings: to names, to versions, and to a function's source."""

import re
import textwrap
from collections.abc import Callable
from typing import Any

from rewriter.audit.reading import conditions, paths, string_values, values
from rewriter.audit.reading.conditions import DOUBT, Condition, Sign
from rewriter.audit.reading.idiom_table import Invocation, function_idiom, method_idiom
from rewriter.audit.reading.paths import WILD
from rewriter.audit.reading.values import (
    UNKNOWN,
    Atom,
    Const,
    Items,
    Option,
    Pattern,
    Ref,
    SourceOf,
    Value,
    VersionOf,
    just,
)
from rewriter.audit.string_patch import Action, Operation

_FIELD = re.compile(r"([{}])\1|\{([^{}]*)\}")  # Of `str.format`, or a brace that is doubled.
_LONGEST_TEXT = 100_000
# These depend on nothing but their arguments, so the audit can call them on constants.
_PURE: dict[str, Callable[..., Any]] = {
    method.__name__: method
    for method in (
        *(str.lower, str.upper, str.capitalize, str.title, str.strip, str.lstrip, str.rstrip),
        *(str.split, str.rsplit, str.partition, str.rpartition, str.startswith, str.endswith),
        *(str.removeprefix, str.removesuffix, str.replace),
    )
}


@method_idiom(*_PURE, "splitlines", "expandtabs", "format")
def of_source(call: Invocation) -> Value | None:
    sources = values.only(call.receiver, SourceOf)
    if not sources:
        return None
    if call.name != "replace":
        return values.union(just(source.blurred()) for source in sources)
    options = {"count": call.given.at(2, "count")} if call.given.has(2, "count") else {}
    return _edited(Action.REPLACE, call.receiver, call.given.at(0), call.given.at(1), options)


@function_idiom("re.sub")
def substituted(call: Invocation) -> Value:
    given = call.given
    text = given.at(2, "string")
    if not values.only(text, SourceOf):
        return text if values.only(text, VersionOf) else values.derived(given.positional)
    places = {"count": 3, "flags": 4}
    options = {name: given.at(n, name) for name, n in places.items() if given.has(n, name)}
    return _edited(Action.SUBSTITUTE, text, given.at(0, "pattern"), given.at(1, "repl"), options)


def _edited(
    action: Action, text: Value, old: Value, new: Value, options: dict[str, Value]
) -> Value:
    """A function's source after one replacement, with an option for each value of `old`."""
    new_text = values.constant(new)
    patterns = values.only(new, Pattern)
    constants = {name: values.constant(value) for name, value in options.items()}
    operations = []
    for atom, _ in old:
        if atom == Const(None):
            continue  # It stands for "none of several anchors was found", and is never used.
        old_text = values.constant(just(atom))
        if old_text is None and new_text == "":  # It removes computed text, such as a margin.
            operations.append(Operation(Action.UNFOLLOWED))
            continue
        operation = Operation(
            action,
            old=old_text if isinstance(old_text, str) else None,
            new=new_text if isinstance(new_text, str) else None,
            count=constants.get("count"),
            flags=constants.get("flags"),
            has_computed_option=None in constants.values(),
            form=patterns[0].form if len(new) == 1 and patterns else "",
        )
        operations.append(operation)
    sources = values.only(text, SourceOf)
    return values.union(just(source.after(each)) for source in sources for each in operations)


@function_idiom("textwrap.dedent")
def dedented(call: Invocation) -> Value:
    found = []
    for atom, when in call.given.at(0):
        if isinstance(atom, SourceOf):
            found.append(values.under(just(atom.after(Operation(Action.DEDENT))), when))
        elif isinstance(atom, Const) and isinstance(atom.value, str):
            found.append(values.under(just(Const(textwrap.dedent(atom.value))), when))
        else:
            found.append(UNKNOWN)
    return values.union(found)


@function_idiom("builtins.str", "builtins.int", "builtins.compile", "sys.intern")
def converted(call: Invocation) -> Value:
    value = call.given.at(0)
    keeps_its_meaning = SourceOf | VersionOf | Const | Pattern
    if all(isinstance(atom, keeps_its_meaning) for atom, _ in value):
        return value
    return value if values.only(value, SourceOf) else values.derived([value])


@method_idiom("split", "partition", "strip", "lstrip", "startswith")
def of_version(call: Invocation) -> Value | None:
    versions = values.only(call.receiver, VersionOf) or _constants_as_versions(call)
    if not versions:
        return None
    version = just(versions[0])
    if call.name == "startswith":
        prefixes = values.items_of(call.given.at(0)) or [call.given.at(0)]
        return values.as_test(conditions.any_of(_starts(versions[0], each) for each in prefixes))
    if call.name in ("split", "partition") and values.constant(call.given.at(0)) != ".":
        return just(Items((version, UNKNOWN, UNKNOWN)))  # It cuts off a suffix such as "+cpu".
    return values.PROBING if call.name == "partition" else version


def _constants_as_versions(call: Invocation) -> list[VersionOf]:
    """A package's constant is its version, if it is split at dots or tested for leading digits."""
    argument = values.constant((values.items_of(call.given.at(0)) or [call.given.at(0)])[0])
    if not isinstance(argument, str):
        return []
    if not (argument[:1].isdigit() if call.name == "startswith" else argument == "."):
        return []
    constants = (ref.path for ref in values.only(call.receiver, Ref) if paths.dotted(ref.path))
    # A module's or a class's own name is split at dots too.
    return [
        VersionOf(str(path[0]))
        for path in constants
        if not paths.is_standard(path) and path[-1] not in ("__name__", "__module__")
    ]


def _starts(version: VersionOf, prefix: Value) -> Condition:
    numbers = str(values.constant(prefix)).removesuffix(".").split(".")
    if not all(number.isdigit() for number in numbers):
        return DOUBT
    return conditions.VersionIs(version.package, Sign.EQUAL, ".".join(numbers), 0, len(numbers))


@method_idiom(*_PURE)
def of_constant(call: Invocation) -> Value | None:
    if not any(isinstance(each.value, str) for each in values.only(call.receiver, Const)):
        return None
    arguments = [_plain(value) for value in call.given.positional]
    keywords = {name: _plain(value) for name, value in call.given.named.items()}
    if ... in arguments or ... in keywords.values():
        return values.derived(call.given.positional)
    found = []
    for atom, when in call.receiver:
        found.append(values.under(_applied(_PURE[call.name], atom, arguments, keywords), when))
    return values.union(found)


def _plain(value: Value) -> object:
    """The constant or the tuple of constants that a value surely is, and else `...`."""
    atom = value[0].atom
    if len(value) == 1 and isinstance(atom, Const):
        return atom.value
    if len(value) == 1 and isinstance(atom, Items):
        items = tuple(map(_plain, atom.keys))
        return ... if ... in items else items
    return ...


def _applied(
    method: Callable[..., Any], atom: Atom, arguments: list[object], keywords: dict[str, object]
) -> Value:
    if not isinstance(atom, Const) or not isinstance(atom.value, str):
        return UNKNOWN
    longest_argument = max((len(each) for each in arguments if isinstance(each, str)), default=1)
    if len(atom.value) * longest_argument > _LONGEST_TEXT**1.5:  # `replace` could fill the memory.
        return UNKNOWN
    try:
        result = method(atom.value, *arguments, **keywords)
    except (TypeError, ValueError, OverflowError):
        return UNKNOWN
    if isinstance(result, list | tuple):
        return just(Items(tuple(just(Const(part)) for part in result), is_complete=True))
    return (
        UNKNOWN if isinstance(result, str) and len(result) > _LONGEST_TEXT else just(Const(result))
    )


@method_idiom("join")
def joined(call: Invocation) -> Value | None:
    if not isinstance(values.constant(call.receiver), str):
        return None
    given = call.given.at(0)
    if values.only(given, VersionOf):
        return given
    table = given[0].atom
    if len(given) > 1 or not isinstance(table, Items) or not table.keys:
        return None
    pieces = [piece for item in table.keys for piece in (call.receiver, item)]
    return string_values.concatenated(pieces[1:])


@method_idiom("format")
def formatted(call: Invocation) -> Value | None:
    forms = values.options_of(call.receiver, Const)
    if not forms:
        return None
    return tuple(Option(_filled(str(form.value), call), when) for form, when in forms)


def _filled(form: str, call: Invocation) -> Const | Pattern:
    """`form.format(...)`, with `WILD` for each field that is not known."""
    by_position = {str(n): value for n, value in enumerate(call.given.positional)}
    fields = by_position | call.given.named
    unnumbered = iter(by_position)
    is_whole = True

    def fill(field: re.Match[str]) -> str:
        nonlocal is_whole
        brace, name = field.groups()
        if brace:
            return str(brace)
        text = values.constant(fields.get(name or next(unnumbered, ""), UNKNOWN))
        is_whole = is_whole and isinstance(text, str)
        return text if isinstance(text, str) else WILD

    filled = _FIELD.sub(fill, form)
    return Const(filled) if is_whole and len(filled) <= _LONGEST_TEXT else Pattern(filled, form)
