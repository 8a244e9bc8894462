"""`unittest.mock.patch` with its `object`, `multiple` and `dict`, and pytest-mock's `mocker`."""

import ast

from rewriter.audit.reading import name_takers, values
from rewriter.audit.reading.idiom_table import Invocation, function_idiom, method_idiom
from rewriter.audit.reading.machine import Intent
from rewriter.audit.reading.standard.module_loading import holders_named, object_or_named
from rewriter.audit.reading.stores import replace_attribute, set_entry
from rewriter.audit.reading.values import UNKNOWN, Const, Items, Value, just
from rewriter.locate.syntax import last_name

_HOMES = ("unittest.mock", "mock", "mock.mock")
# The keywords of `patch.multiple` that are not names to patch.
_OPTIONS = {"target", "spec", "create", "spec_set", "autospec", "new_callable"}

name_takers.add_words(["patch"])


def _names(suffix: str) -> list[str]:
    return [f"{home}.patch{suffix}" for home in _HOMES]


def _intent(call: Invocation) -> Intent:
    named = call.given.named
    may_create = "create" in named and values.constant(named["create"]) is not False
    return Intent.TEMPORARY | Intent.MAY_CREATE if may_create else Intent.TEMPORARY


@function_idiom(*_names(""))
def patch_by_name(call: Invocation) -> Value:
    new = call.given.at(1, "new")
    for holder, name in holders_named(call.machine, call.given.at(0, "target")):
        replace_attribute(call.machine, holder, name, new, _intent(call))
    return UNKNOWN


@function_idiom(*_names(".object"))
def patch_object(call: Invocation) -> Value:
    given = call.given
    holder, name, new = given.at(0, "target"), given.at(1, "attribute"), given.at(2, "new")
    replace_attribute(call.machine, holder, name, new, _intent(call))
    return UNKNOWN


@function_idiom(*_names(".multiple"))
def patch_multiple(call: Invocation) -> Value:
    holder = object_or_named(call.machine, call.given.at(0, "target"))
    for name, new in call.given.named.items():
        if name not in _OPTIONS:
            replace_attribute(call.machine, holder, just(Const(name)), new, _intent(call))
    return UNKNOWN


@function_idiom(*_names(".dict"))
def patch_table(call: Invocation) -> Value:
    table = object_or_named(call.machine, call.given.at(0, "in_dict"))
    for entries in values.only(call.given.at(1, "values"), Items):
        for key, new in zip(entries.keys, entries.values or (), strict=False):
            set_entry(call.machine, table, key, new, Intent.TEMPORARY)
    return UNKNOWN


@method_idiom("patch")
def patch_by_fixture(call: Invocation) -> Value | None:
    """`mocker.patch("lib.f")`. The dotted name tells it from an HTTP client's `patch`."""
    target = values.constant(call.given.at(0))
    is_dotted = isinstance(target, str) and all(map(str.isidentifier, target.split(".")))
    if not is_dotted or not values.is_unknown(call.receiver):
        return None
    return patch_by_name(call)


@method_idiom("object", "multiple", "dict")
def variant_by_fixture(call: Invocation) -> Value | None:
    """`mocker.patch.object(...)` and its two siblings."""
    if call.node is None or not isinstance(call.node.func, ast.Attribute):
        return None
    if last_name(call.node.func.value) != "patch" or not values.is_unknown(call.receiver):
        return None
    variants = {"object": patch_object, "multiple": patch_multiple, "dict": patch_table}
    return variants[call.name](call)
