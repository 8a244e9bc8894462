"""What a function's name is bound to: the function, a wrapper around it, or something else.

Other patchers and reloads rebind names. This module tells whether a rewritten function still runs.
"""

import sys
from types import CodeType, FunctionType, ModuleType
from typing import Any

from rewriter.locate import Assignment, Function, definitions_named
from rewriter.model import Target
from rewriter.runtime.install import decorators, registry
from rewriter.runtime.install.reachability import can_call
from rewriter.runtime.install.registry import FunctionRecord


def why_displaced(
    live: FunctionType, record: FunctionRecord, reexport: Target | None = None
) -> str | None:
    """Why a call of a rewritten function's name no longer runs it, or None if it does.

    `reexport` is another module's name for the function, which has to lead to it as well.
    """
    function = record.function
    if live.__code__ is not record.state.code:
        return _code_was_swapped(function.qualname, live.__code__)
    if record.front.value is None:
        return None  # No name ever led to it, as with a closure, so none can have been taken.

    namespace = _module_namespace(live, record)
    if _is_front_unchanged(record, namespace, function.qualname):
        reason = _why_decorator_changed(live, record)
    else:
        reason = _why_name_misses(live, record, namespace, function.target)
    if reason is None and reexport is not None:
        return _why_reexport_misses(live, record, reexport)
    return reason


def _is_front_unchanged(record: FunctionRecord, namespace: dict[str, Any], qualname: str) -> bool:
    return decorators.value_named(namespace, qualname, inherited=True) is record.front.value


def _why_decorator_changed(live: FunctionType, record: FunctionRecord) -> str | None:
    """A reason if someone else has swapped the code of the outermost decorator."""
    outermost = decorators.without_descriptors(record.front.value)
    if type(outermost) is not FunctionType:
        return None
    is_ours = outermost is live or registry.record_of(outermost) is not None
    if is_ours or outermost.__code__ is record.front.code:
        return None
    what = f"the decorator around {record.function.qualname}"
    return _code_was_swapped(what, outermost.__code__)


def _why_reexport_misses(
    live: FunctionType, record: FunctionRecord, reexport: Target
) -> str | None:
    """A reason if another module's name for the function has stopped leading to it."""
    namespace = decorators.namespace_of(sys.modules.get(reexport.module))
    # A lazy package binds a name only when it is first asked for.
    if reexport.qualname.partition(".")[0] not in namespace:
        return None
    if _is_front_unchanged(record, namespace, reexport.qualname):
        return None
    return _why_name_misses(live, record, namespace, reexport)


def _why_name_misses(
    live: FunctionType, record: FunctionRecord, namespace: dict[str, Any], target: Target
) -> str | None:
    """For a name that has been rebound: a reason, unless the new value calls the function."""
    class_name, _, name = target.qualname.rpartition(".")
    front = decorators.value_named(namespace, target.qualname, inherited=True)
    owner = decorators.value_named(namespace, class_name, inherited=True)
    # The name is gone: by itself, or together with its class.
    if front is None:
        if owner is None or isinstance(owner, type):
            return f"{target} has been deleted"
        # Something else has taken the class's place, perhaps a factory of its instances.
        if can_call(owner, live, owner=None, method=name):
            return None
        return _was_rebound(f"{target.module}:{class_name}", owner)
    if can_call(front, live, owner):
        return None
    return _module_ran_again(live, record, front) or _was_rebound(str(target), front)


def _module_ran_again(live: FunctionType, record: FunctionRecord, front: object) -> str | None:
    """A reason if `front` leads to a second function from the same `def`."""
    stock = record.stock.code
    for other in decorators.functions_behind(front):
        code = other.__code__
        is_same_def = (
            code.co_filename == stock.co_filename and code.co_qualname == stock.co_qualname
        )
        if is_same_def and other is not live:
            how = "reloaded" if other.__globals__ is live.__globals__ else "imported anew"
            module = record.function.source.module
            return f"{module} was {how}, which has put another {code.co_qualname} in its place"
    return None


def _code_was_swapped(what: str, code: CodeType) -> str:
    return f"another patcher has swapped the code of {what}, for code from {code.co_filename}"


def _was_rebound(name: str, value: object) -> str:
    shown = _described(value)
    return f"{name} has been rebound to {shown}, which does not call the rewritten function"


def notes_on_new_wrappers(live: FunctionType, record: FunctionRecord) -> tuple[str, ...]:
    """Notes on the wrappers in front of a function, if its name was rebound after the rewrite."""
    namespace = _module_namespace(live, record)
    front = decorators.value_named(namespace, record.function.qualname, inherited=True)
    if record.front.value is None or front is None or front is record.front.value:
        return ()
    return notes_on_wrappers(live, record.function, front)


def notes_on_wrappers(live: FunctionType, function: Function, front: object) -> tuple[str, ...]:
    """A note on each wrapper that others have put between a function's name and the function."""
    wrappers = decorators.path_to(live, front)[:-1]
    if not wrappers:  # The front holds no way to the function, or is the function itself.
        wrappers = (decorators.without_descriptors(front),)
    owner = decorators.value_named(live.__globals__, function.qualname.rpartition(".")[0])
    notes = []
    for wrapper in wrappers:
        if wrapper is live or not _is_from_outside(wrapper, function):
            continue
        note = f"{_described(wrapper)} stands in front of {function.qualname}"
        if not can_call(wrapper, live, owner):
            note += ", and does not seem to call it"
        notes.append(note)
    return tuple(notes)


def _is_from_outside(wrapper: object, function: Function) -> bool:
    """Whether someone other than the library has put a wrapper around its function."""
    if decorators.function_attributes(wrapper):
        return False  # A `classmethod`, a `property` or the like is nobody's patch.
    package = _module_of(wrapper).partition(".")[0]
    if package == function.target.package:
        return False
    # The library may have taken a decorator from another package.
    imported_names = function.source.outline.origins.values()  # Dotted, as in "os.path.join".
    imported_packages = {dotted.partition(".")[0] for dotted in imported_names}
    is_at_hand = package in imported_packages or package in sys.stdlib_module_names
    return not (is_at_hand and _is_decorated_in_source(function))


def _is_decorated_in_source(function: Function) -> bool:
    """Whether the library has `@decorator` above the `def`, or `f = decorator(f)`."""
    if function.line < function.def_line:  # `line` is that of the first decorator.
        return True
    namesakes = definitions_named(function.source, function.qualname)
    return any(type(definition) is Assignment for definition in namesakes)


def _module_namespace(live: FunctionType, record: FunctionRecord) -> dict[str, Any]:
    """The namespace in which callers find the function: that of a module imported anew, if any."""
    module = sys.modules.get(record.function.source.module)
    if record.front.was_in_sys_modules and type(module) is ModuleType:
        return vars(module)
    return live.__globals__


def _module_of(value: object) -> str:
    if type(value) is FunctionType:
        return str(value.__globals__.get("__name__"))
    return str(type(value).__module__)


def _described(value: object) -> str:
    """A wrapper as a message names it: by its code, since `functools.wraps` changes its name."""
    function = decorators.without_descriptors(value)
    if type(function) is not FunctionType:
        return f"an instance of {type(function).__module__}.{type(function).__qualname__}"
    code = function.__code__
    return f"{_module_of(function)}:{code.co_qualname} ({code.co_filename}:{code.co_firstlineno})"
