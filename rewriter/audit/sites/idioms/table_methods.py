"""Methods that add to another package's table: `register`, `update` and `setdefault`.

Any object may have a method of such a name. The release shows whether this one is a table.
"""

from rewriter.audit.reading import values
from rewriter.audit.reading.idiom_table import Invocation, method_idiom
from rewriter.audit.reading.machine import Intent
from rewriter.audit.reading.member_access import MODULES_TABLE
from rewriter.audit.reading.paths import Hop
from rewriter.audit.reading.stores import set_entry
from rewriter.audit.reading.values import UNKNOWN, Const, Items, Ref, Value, just


@method_idiom("register", "setdefault", "update")
def add_entries(call: Invocation) -> None:
    """It gives None, so that the call also counts as a use."""
    for ref, when in values.options_of(call.receiver, Ref):
        if len(ref.path) == 1:  # A package's own function, such as `atexit.register`.
            continue
        is_surely_a_table = ref.path[-1] is Hop.NAMESPACE or ref == MODULES_TABLE
        intent = Intent.NONE if is_surely_a_table else Intent.BY_METHOD
        if is_surely_a_table and call.name == "setdefault":
            intent = Intent.MAY_CREATE
        for key, new in _entries(call) or [(UNKNOWN, UNKNOWN)]:
            set_entry(call.machine, values.under(just(ref), when), key, new, intent)


def _entries(call: Invocation) -> list[tuple[Value, Value]]:
    """The keys and values that the call shows."""
    given = call.given
    if call.name in ("register", "setdefault") and len(given.positional) == 2:
        return [(given.at(0), given.at(1))]
    if call.name != "update":
        return []
    entries = [(just(Const(name)), new) for name, new in given.named.items()]
    for table in values.only(given.at(0), Items):
        entries += zip(table.keys, table.values or (), strict=False)
    return entries
