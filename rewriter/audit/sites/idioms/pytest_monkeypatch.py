"""The methods of pytest's `monkeypatch`. It comes as a parameter, so only their names show it."""

from rewriter.audit.reading import values
from rewriter.audit.reading.idiom_table import Invocation, method_idiom
from rewriter.audit.reading.machine import Intent
from rewriter.audit.reading.standard.module_loading import holders_named
from rewriter.audit.reading.stores import replace_attribute, set_entry
from rewriter.audit.reading.values import NONE, Const, Pattern, Ref, Value


def _is_of_fixture(call: Invocation) -> bool:
    """`builtins.setattr` and `operator.setitem` are not."""
    refs = values.only(call.receiver, Ref)
    return all(ref.path[0] in ("pytest", "_pytest") for ref in refs)


@method_idiom("setattr", "delattr")
def change_attribute(call: Invocation) -> Value | None:
    """`setattr(holder, "name", new)` or `setattr("lib.name", new)`, and the same for `delattr`."""
    if not _is_of_fixture(call):
        return None
    given = call.given
    first = given.at(0, "target")
    if any(isinstance(atom, Const | Pattern) for atom, _ in first):
        targets, position_of_new = holders_named(call.machine, first), 1
    else:
        targets, position_of_new = [(first, given.at(1, "name"))], 2
    new = given.at(position_of_new, "value") if call.name == "setattr" else ()
    may_create = "raising" in given.named and values.constant(given.named["raising"]) is not True
    intent = Intent.TEMPORARY | Intent.MAY_CREATE if may_create else Intent.TEMPORARY
    for holder, name in targets:
        replace_attribute(call.machine, holder, name, new, intent)
    return NONE


@method_idiom("setitem")
def change_entry(call: Invocation) -> Value | None:
    if len(call.given.positional) != 3:
        return None
    table, key, new = call.given.positional
    set_entry(call.machine, table, key, new, Intent.TEMPORARY)
    return NONE
