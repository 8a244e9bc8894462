"""What stands for a part in a cache key: all that its edited text can depend on."""

import builtins
from types import CodeType, FunctionType

from rewriter.compile.objects import nested
from rewriter.edits import Edit, Live
from rewriter.transform import Part

_PLAIN = (str, bytes, int, float, bool, type(None))
_PURE_BUILTINS = frozenset(
    {"all", "any", "bool", "dict", "enumerate", "float", "int", "isinstance", "len", "list"}
    | {"map", "max", "min", "range", "repr", "reversed", "sorted", "str", "sum", "tuple", "zip"}
)


class _UnkeyableError(Exception):
    pass


def fingerprint(part: Part) -> tuple[object, ...] | None:
    """None when the part runs code whose result may depend on anything else."""
    try:
        edits = [_edit(edit) for edit in part._edits]
    except _UnkeyableError:
        return None
    # Bound objects stay out of the text, but equal ones share a name in it.
    bound = [pair for edit in part._edits for pair in edit.bind]
    return edits, [bound.index(pair) for pair in bound], part._unless, part._where


def _edit(edit: Edit) -> tuple[object, ...]:
    template: object = edit.template
    if isinstance(template, Live):
        template = repr(template) if edit.kind == "wrap" else _value(template.value, depth=4)
    return *edit._replace(template="", bind=()), template, [name for name, _ in edit.bind]


def _value(value: object, depth: int) -> object:
    """Plain immutable data, or a function that reads nothing but such data and functions."""
    if type(value) in _PLAIN or value is ...:
        return repr(value)
    if type(value) is tuple:
        return [_value(item, depth) for item in value]
    if type(value) is frozenset:
        return "frozenset", sorted(repr(_value(item, depth)) for item in value)
    if isinstance(value, CodeType):
        constants = _value(value.co_consts, depth)
        return value.co_code, value.co_exceptiontable, value.co_names, value.co_varnames, constants
    if not isinstance(value, FunctionType) or not depth or vars(value):
        raise _UnkeyableError
    try:
        cells = tuple(cell.cell_contents for cell in value.__closure__ or ())
    except ValueError:
        raise _UnkeyableError from None
    defaults = value.__defaults__, tuple((value.__kwdefaults__ or {}).items())
    held = (value.__code__, cells, defaults, _globals(value))
    return _value(held, depth - 1)


def _globals(function: FunctionType) -> tuple[object, ...]:
    import dis

    found: list[object] = []
    for code in nested(function.__code__):
        for instruction in dis.get_instructions(code):
            action, name = instruction.opname, instruction.argval
            is_reflection = action in ("LOAD_ATTR", "LOAD_METHOD") and name.startswith("__")
            if is_reflection or action in ("IMPORT_NAME", "STORE_GLOBAL", "LOAD_BUILD_CLASS"):
                raise _UnkeyableError
            if action != "LOAD_GLOBAL":
                continue
            if name in function.__globals__:
                found.append((name, function.__globals__[name]))
            elif name not in _PURE_BUILTINS or not hasattr(builtins, name):
                raise _UnkeyableError
    return tuple(found)
