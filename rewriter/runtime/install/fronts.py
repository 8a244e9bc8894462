"""What a function's name leads to: the function, a wrapper around it, or something in its place."""

import sys
from types import FunctionType, ModuleType
from typing import Any

from rewriter.locate import Assignment, Function, definitions_named
from rewriter.model import Target
from rewriter.runtime.install import registry, unwrapping
from rewriter.runtime.install.calling import leads_to
from rewriter.runtime.install.registry import Record


def displacement(live: FunctionType, record: Record, alias: Target | None = None) -> str | None:
    """Why a rewritten function is no longer what a call of its name, or of a re-export, runs."""
    module, qualname = record.function.source.module, record.function.qualname
    swapped = "another patcher has swapped the code of {}, for code from {.co_filename}"
    if live.__code__ is not record.state.code:
        return swapped.format(qualname, live.__code__)
    if record.front is None:
        return None
    namespace = _namespace(live, record)
    if unwrapping.named(namespace, qualname, inherited=True) is not record.front:
        if cause := _rebinding(live, record, namespace, record.function.target):
            return cause
    elif type(outer := unwrapping.first_function(record.front)) is FunctionType:
        is_ours = outer is live or registry.look_up(outer)[0] is not None
        if not is_ours and outer.__code__ is not record.front_code:
            return swapped.format(f"the decorator around {qualname}", outer.__code__)
    exporter = unwrapping.namespace_of(sys.modules.get(alias.module if alias else module))
    # A lazy package binds a name only when it is first asked for.
    if alias and alias.qualname.partition(".")[0] in exporter:
        is_same = unwrapping.named(exporter, alias.qualname, inherited=True) is record.front
        return None if is_same else _rebinding(live, record, exporter, alias)
    return None


def _rebinding(live: FunctionType, record: Record, namespace: Any, target: Target) -> str | None:
    holder, _, name = target.qualname.rpartition(".")
    now, owner = (unwrapping.named(namespace, n, inherited=True) for n in (target.qualname, holder))
    rebound = "{} has been rebound to {}, which does not call the rewritten function"
    if now is None and owner is not None and not isinstance(owner, type):  # Perhaps a factory.
        is_reached = leads_to(live, owner, None, also=name)
        return None if is_reached else rebound.format(f"{target.module}:{holder}", _shown(owner))
    if now is None:
        return f"{target} has been deleted"
    if leads_to(live, now, owner):
        return None
    stock = record.stock.code
    for *_, other in unwrapping.behind(now):
        if type(other) is FunctionType and other is not live:
            code, module = other.__code__, record.function.source.module
            if (code.co_filename, code.co_qualname) == (stock.co_filename, stock.co_qualname):
                how = "reloaded" if other.__globals__ is live.__globals__ else "imported anew"
                return f"{module} was {how}, which has put another {code.co_qualname} in its place"
    return rebound.format(target, _shown(now))


def arrivals(live: FunctionType, record: Record) -> tuple[str, ...]:
    """A note on a wrapper that has come since the function was rewritten."""
    now = unwrapping.named(_namespace(live, record), record.function.qualname, inherited=True)
    is_new = record.front is not None and now is not None and now is not record.front
    return remarks(live, record.function, now) if is_new else ()


def remarks(live: FunctionType, function: Function, front: object) -> tuple[str, ...]:
    """Notes on what others have put between a function's name and the function."""
    path = unwrapping.path_to(live, front)[:-1] or (unwrapping.first_function(front),)
    owner = unwrapping.named(live.__globals__, function.qualname.rpartition(".")[0])
    notes = []
    for other in (each for each in path if each is not live and _is_from_outside(each, function)):
        doubt = "" if leads_to(live, other, owner) else ", and does not seem to call it"
        notes.append(f"{_shown(other)} stands in front of {function.qualname}{doubt}")
    return tuple(notes)


def _is_from_outside(value: object, function: Function) -> bool:
    """False for the library's own code, and for a decorator that it has taken from elsewhere."""
    if unwrapping.held_as(value):
        return False
    source = function.source
    package = _module_of(value).partition(".")[0]
    imported = {origin.partition(".")[0] for origin in source.outline.origins.values()}
    is_assigned = any(type(d) is Assignment for d in definitions_named(source, function.qualname))
    is_decorated = function.line < function.def_line or is_assigned
    is_known = package in imported or package in sys.stdlib_module_names
    return package != function.target.package and not (is_decorated and is_known)


def _namespace(live: FunctionType, record: Record) -> dict[str, Any]:
    listed = sys.modules.get(record.function.source.module) if record.is_listed else None
    return vars(listed) if type(listed) is ModuleType else live.__globals__


def _module_of(value: object) -> str:
    is_function = type(value) is FunctionType
    return str(value.__globals__.get("__name__") if is_function else type(value).__module__)  # type: ignore[attr-defined]


def _shown(value: Any) -> str:
    """By its code, since `functools.wraps` gives it the name of another."""
    if type(value := unwrapping.first_function(value)) is not FunctionType:
        return f"an instance of {type(value).__module__}.{type(value).__qualname__}"
    code = value.__code__
    return f"{_module_of(value)}:{code.co_qualname} ({code.co_filename}:{code.co_firstlineno})"
