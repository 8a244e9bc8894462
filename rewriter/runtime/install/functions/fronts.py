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
    """Why a call of a rewritten function's name no longer runs our code, or None if it still does.

    `reexport` is another module's name for the function, which has to lead to the function as well.
    """
    function = record.function
    if live.__code__ is not record.state.code:
        return _explain_swapped_code(function.qualname, live.__code__)
    if record.front.value is None:
        return None  # No name led to the function, as with a closure, so none can be rebound.

    namespace = _module_namespace(live, record)
    if _is_front_unchanged(record, namespace, function.qualname):
        reason = _why_decorator_changed(live, record)
    else:
        reason = _why_name_misses(live, record, namespace, function.target)
    if reason is None and reexport is not None:
        return _why_reexport_misses(live, record, reexport)
    return reason


def why_hidden_in(cls: type, live: FunctionType, record: FunctionRecord) -> str | None:
    """Why instances of `cls` no longer reach `live`, a method that they inherit, or else None.

    Say `live` is `Base.forward`, and `cls` is a subclass `Model`. `Model.forward = other` then
    hides it, unless `other` calls it, as by `super()`.
    """
    owner_path, _, name = record.function.qualname.rpartition(".")
    owner_name = owner_path.rpartition(".")[2]
    # `cls` goes by the owner's name here, since a private method is stored under that name.
    front = decorators.value_named({owner_name: cls}, f"{owner_name}.{name}", inherited=True)
    if record.front.value is None or front is None:
        return None  # The instance never reached the function by this name.
    if front is record.front.value or can_call(front, live, cls):
        return None
    return _explain_rebinding(f"{cls.__module__}:{cls.__qualname__}.{name}", front)


def _is_front_unchanged(record: FunctionRecord, namespace: dict[str, Any], qualname: str) -> bool:
    """Whether a name is bound to the object that was the front when the function was changed."""
    return decorators.value_named(namespace, qualname, inherited=True) is record.front.value


def _why_decorator_changed(live: FunctionType, record: FunctionRecord) -> str | None:
    """A reason if someone else has swapped the code of the outermost decorator, or else None.

    After `lib.f.__code__ = other` on a decorated `f`, the name and our inner function are both
    untouched, but the wrapper between them may no longer call that function.
    """
    outermost = decorators.without_descriptors(record.front.value)
    if type(outermost) is not FunctionType:
        return None
    is_rewritten_by_us = outermost is live or registry.record_of(outermost) is not None
    if is_rewritten_by_us or outermost.__code__ is record.front.code:
        return None
    what = f"the decorator around {record.function.qualname}"
    return _explain_swapped_code(what, outermost.__code__)


def _why_reexport_misses(
    live: FunctionType, record: FunctionRecord, reexport: Target
) -> str | None:
    """A reason if another module's name for the function no longer leads to it, or else None."""
    namespace = decorators.namespace_of(sys.modules.get(reexport.module))
    if reexport.qualname.partition(".")[0] not in namespace:
        return None  # A lazy package binds a name only when it is first asked for.
    if _is_front_unchanged(record, namespace, reexport.qualname):
        return None
    return _why_name_misses(live, record, namespace, reexport)


def _why_name_misses(
    live: FunctionType, record: FunctionRecord, namespace: dict[str, Any], target: Target
) -> str | None:
    """Why a name that was rebound or deleted no longer leads to `live`, or None if it still may.

    `target` is that name, and `namespace` is its module's.
    """
    class_name, _, name = target.qualname.rpartition(".")
    front = decorators.value_named(namespace, target.qualname, inherited=True)
    owner = decorators.value_named(namespace, class_name, inherited=True)
    if front is not None:  # The name has a new value, which may be a wrapper.
        if can_call(front, live, owner):
            return None
        return _explain_reload(live, record, front) or _explain_rebinding(str(target), front)

    is_class_replaced = owner is not None and not isinstance(owner, type)
    if is_class_replaced:  # Perhaps by a factory, whose instances still have the method.
        if can_call(owner, live, owner=None, method=name):
            return None
        return _explain_rebinding(f"{target.module}:{class_name}", owner)
    return f"{target} has been deleted"


def _explain_reload(live: FunctionType, record: FunctionRecord, front: object) -> str | None:
    """A reason if the module has run a second time, or else None.

    That shows when `front`, the name's present value, leads to another function from the same
    `def`.
    """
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


def _explain_swapped_code(what: str, code: CodeType) -> str:
    return f"another patcher has swapped the code of {what}, for code from {code.co_filename}"


def _explain_rebinding(name: str, value: object) -> str:
    shown = _describe(value)
    return f"{name} has been rebound to {shown}, which does not call the rewritten function"


def notes_on_new_wrappers(live: FunctionType, record: FunctionRecord) -> tuple[str, ...]:
    """Notes on the wrappers in front of a function, if its name was rebound after the rewrite."""
    namespace = _module_namespace(live, record)
    front = decorators.value_named(namespace, record.function.qualname, inherited=True)
    if record.front.value is None or front is None or front is record.front.value:
        return ()
    return notes_on_wrappers(live, record.function, front)


def notes_on_wrappers(live: FunctionType, function: Function, front: object) -> tuple[str, ...]:
    """A note on each wrapper that others have put between a function's name and the function.

    `front` is what that name is bound to. The library's own decorators get no note.
    """
    wrappers = decorators.path_to(live, front)[:-1]
    if not wrappers:  # The front does not lead to the function, or is the function itself.
        wrappers = (decorators.without_descriptors(front),)
    owner = decorators.value_named(live.__globals__, function.qualname.rpartition(".")[0])
    notes = []
    for wrapper in wrappers:
        if wrapper is live or not _is_from_outside(wrapper, function):
            continue
        note = f"{_describe(wrapper)} stands in front of {function.qualname}"
        if not can_call(wrapper, live, owner):
            note += ", and does not seem to call it"
        notes.append(note)
    return tuple(notes)


def _is_from_outside(wrapper: object, function: Function) -> bool:
    """Whether a wrapper seems to have been put around a function by others than its library.

    A wrapper from `torch` is taken for the library's own if the module imports `torch` and the
    `def` has a decorator. One from a package that the module never imports is a patcher's.
    """
    if decorators.function_attributes(wrapper):
        return False  # A `classmethod`, a `property` or the like is nobody's patch.
    package = _module_of(wrapper).partition(".")[0]
    if package == function.target.package:
        return False
    # The library may have taken a decorator from another package.
    imported_names = function.source.outline.origins.values()  # Dotted, as in "os.path.join".
    imported_packages = {dotted.partition(".")[0] for dotted in imported_names}
    is_available_to_library = package in imported_packages or package in sys.stdlib_module_names
    is_own_decorator = is_available_to_library and _is_decorated_in_source(function)
    return not is_own_decorator


def _is_decorated_in_source(function: Function) -> bool:
    """Whether the library has `@decorator` above the `def`, or `f = decorator(f)`."""
    if function.line < function.def_line:  # `line` is that of the first decorator.
        return True
    namesakes = definitions_named(function.source, function.qualname)
    return any(type(definition) is Assignment for definition in namesakes)


def _module_namespace(live: FunctionType, record: FunctionRecord) -> dict[str, Any]:
    """The module namespace in which callers look the function up.

    That is the function's own globals, unless another module has replaced its module in
    `sys.modules`.
    """
    module = sys.modules.get(record.function.source.module)
    if record.front.was_in_sys_modules and type(module) is ModuleType:
        return vars(module)
    return live.__globals__


def _module_of(value: object) -> str:
    if type(value) is FunctionType:
        return str(value.__globals__.get("__name__"))
    return str(type(value).__module__)


def _describe(value: object) -> str:
    """A wrapper as a message names it: by its code, since `functools.wraps` changes its name."""
    function = decorators.without_descriptors(value)
    if type(function) is not FunctionType:
        return f"an instance of {type(function).__module__}.{type(function).__qualname__}"
    code = function.__code__
    return f"{_module_of(function)}:{code.co_qualname} ({code.co_filename}:{code.co_firstlineno})"
