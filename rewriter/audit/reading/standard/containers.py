"""Lists and dicts that the project writes out, and loops over."""

import ast

from rewriter.audit.reading import conditions, member_access, paths, values
from rewriter.audit.reading.conditions import ALWAYS, SETTING
from rewriter.audit.reading.idiom_table import Invocation, function_idiom, method_idiom
from rewriter.audit.reading.stores import replace_container
from rewriter.audit.reading.values import UNKNOWN, Const, Items, Ref, Value, VersionOf, just


@function_idiom(
    *(f"builtins.{name}" for name in ("tuple", "list", "set", "frozenset", "sorted", "iter")),
    "builtins.reversed",
)
def same_items(call: Invocation) -> Value:
    value = call.given.at(0)
    return UNKNOWN if values.only(value, Ref) else value


@function_idiom("builtins.map")
def mapped(call: Invocation) -> Value:
    """`map(int, version.split("."))` is still that version."""
    items = call.given.at(1)
    return items if values.only(items, VersionOf) else values.derived([items])


@function_idiom("builtins.dict", "collections.OrderedDict")
def table_of(call: Invocation) -> Value:
    given = call.given
    if given.positional:
        return given.at(0) if values.only(given.at(0), Items) and not given.named else UNKNOWN
    keys = tuple(just(Const(name)) for name in given.named)
    return just(Items(keys, tuple(given.named.values())))


@function_idiom("builtins.zip")
def zipped(call: Invocation) -> Value:
    columns = [values.items_of(value) or [] for value in call.given.positional]
    return _rows(list(zip(*columns, strict=False)))


@function_idiom("builtins.enumerate")
def enumerated(call: Invocation) -> Value:
    return _rows([(UNKNOWN, item) for item in values.items_of(call.given.at(0)) or []])


@function_idiom("itertools.chain")
def chained(call: Invocation) -> Value:
    lists = [values.items_of(value) or [UNKNOWN] for value in call.given.positional]
    return just(Items(tuple(item for items in lists for item in items)))


def _rows(rows: list[tuple[Value, ...]]) -> Value:
    return just(Items(tuple(just(Items(row, is_complete=True)) for row in rows)))


@function_idiom("builtins.any", "builtins.all")
def any_or_all(call: Invocation) -> Value:
    items = values.items_of(call.given.at(0))
    if items is None:
        return values.derived(call.given.positional)
    join = conditions.any_of if call.name == "any" else conditions.all_of
    return values.as_test(join(map(values.truth, items)))


@function_idiom("builtins.next")
def first_item(call: Invocation) -> Value:
    items = values.items_of(call.given.at(0))
    if items is None:
        return values.derived(call.given.positional)
    if len(call.given.positional) < 2:
        return values.union(items)
    whens = (SETTING if when is ALWAYS else when for item in items for _, when in item)
    has_none = conditions.negated(conditions.any_of(whens))
    return values.union([*items, values.under(call.given.at(1), has_none)])


@method_idiom("items", "keys", "values")
def view_of_table(call: Invocation) -> Value | None:
    tables = values.options_of(call.receiver, Items)
    if not tables:
        return None
    rows = []
    for table, when in tables:
        for key, entry in zip(table.keys, table.values or (), strict=False):
            views = {"keys": key, "values": entry}
            row = views.get(call.name) or just(Items((key, entry), is_complete=True))
            rows.append(values.under(row, when))
    return just(Items(tuple(row for row in rows if row)))


@method_idiom("get")
def entry_or_default(call: Invocation) -> Value | None:
    key = call.given.at(0)
    name = values.constant(key)
    if isinstance(name, str):  # The table may be an object's `__dict__`.
        call.machine.observer.read_attribute(name, UNKNOWN, call.machine.frame.first_line)
    is_own = bool(values.only(call.receiver, Items))
    is_foreign = any(_may_be_a_table(ref) for ref in values.only(call.receiver, Ref))
    if len(call.given.positional) not in (1, 2) or call.given.named or not (is_own or is_foreign):
        return None
    value = member_access.entry(call.machine, call.receiver, key, is_soft=True)
    return values.union([value, UNKNOWN]) if is_own and name is None else value


def _may_be_a_table(ref: Ref) -> bool:
    """A top-level package or an object that was made here has a `get` of its own."""
    return len(ref.path) > 1 and not paths.is_on_instance(ref.path)


@method_idiom("append", "add", "insert", "extend", "update", "setdefault", "pop", "remove", "clear")
def changed(call: Invocation) -> Value | None:
    """A method that changes one of the project's own lists or dicts."""
    tables = values.only(call.receiver, Items)
    if not tables or call.node is None or not isinstance(call.node.func, ast.Attribute):
        return None
    old = values.items_of(call.receiver) or []
    given = call.given
    if call.name in ("append", "add", "insert") and given.positional:
        item = values.under(given.positional[-1], call.machine.condition) or UNKNOWN
        new = just(Items((*old, item)))
    elif call.name == "extend":
        new = just(Items((*old, *(values.items_of(given.at(0)) or [UNKNOWN]))))
    else:
        new = UNKNOWN
    replace_container(call.machine, call.node.func.value, new)
    return UNKNOWN
