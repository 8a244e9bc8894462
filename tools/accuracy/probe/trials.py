"""Single reads and calls, tried on the real library."""

import contextlib
import dis
import functools
import inspect
import sys
import types
from dataclasses import dataclass, field
from unittest import mock

from accuracy.probe.files import Library, Project
from accuracy.probe.observations import Outcome
from accuracy.probe.values import Instance, Real, Super, Value, function_in


@dataclass(frozen=True)
class Trial:
    outcome: Outcome
    value: Value = None
    error: type[BaseException] | None = None
    cause: str = ""
    of_library: bool = True
    on_instance: bool = False
    named: list[str] = field(default_factory=list)
    is_partial: bool = False


@dataclass(frozen=True)
class Shape:
    """The arguments of a call, without their values."""

    positional: int
    keywords: tuple[str, ...]
    spreads: bool  # Whether `*` or `**` may add more.

    def refusal(self, signature: inspect.Signature) -> str:
        """Why these arguments do not bind, or nothing if they do."""
        bind = signature.bind_partial if self.spreads else signature.bind
        try:
            bind(*[None] * self.positional, **dict.fromkeys(self.keywords))
        except TypeError as error:
            return str(error)
        return ""


def gone(name: str) -> str:
    return f"{name} is gone"


def read(owner: Value, name: str, project: Project, library: Library) -> Trial | None:
    """Read an attribute. There is no trial if the owner has nothing to do with the library."""
    match owner:
        case Real(value):
            return _read_real(value, name, library)
        case Instance(cls) if library.is_base_of(cls):
            return _read_instance(cls, name, project, library)
        case Super(cls) if library.is_base_of(cls):
            trial = _read_inherited(cls, cls.__mro__[1:], name, library)
            return trial or Trial(Outcome.FAILS, None, AttributeError, gone(name), on_instance=True)
    return None


def _read_real(owner: object, name: str, library: Library) -> Trial | None:
    is_class = issubclass(type(owner), type)
    cls = owner if is_class else type(owner)
    if not library.defines(owner) and not library.is_base_of(cls):
        return None
    try:
        value = getattr(owner, name)
    except (AttributeError, ImportError) as error:
        is_object = not is_class and not library.defines(owner)
        if is_object and (hasattr(cls, name) or hasattr(cls, "__getattr__")):
            return Trial(Outcome.UNSURE)  # A property failed, or a proxy has nothing behind it yet.
        if isinstance(owner, types.ModuleType) and library.may_bind(owner, name):
            return Trial(Outcome.UNSURE)
        return Trial(Outcome.FAILS, None, type(error), gone(name), on_instance=is_class)
    except Exception:
        return Trial(Outcome.UNSURE)
    holder = next((base for base in cls.__mro__ if name in vars(base)), owner)
    of_library = library.defines(holder) or library.defines(owner)
    return Trial(Outcome.WORKS, Real(value), of_library=of_library)


def _read_inherited(
    cls: type, bases: tuple[type, ...], name: str, library: Library
) -> Trial | None:
    for base in bases:
        if name in vars(base):
            member = vars(base)[name]
            value = None
            if type(member) is staticmethod:
                value = Real(member.__func__)
            elif function := function_in(member):
                value = Real(types.MethodType(function, cls))
            return Trial(Outcome.WORKS, value, of_library=library.defines(base), on_instance=True)
    return None


def _read_instance(cls: type, name: str, project: Project, library: Library) -> Trial:
    """There is no instance to ask, so ask the real classes, and the bytecode of their methods."""
    if trial := _read_inherited(cls, cls.__mro__, name, library):
        return trial
    setters = [base for base in cls.__mro__ if name in _names_in(base).stored]
    if setters:
        of_library = all(library.defines(base) for base in setters)
        return Trial(Outcome.WORKS, of_library=of_library, on_instance=True)
    for base in cls.__mro__[:-1]:
        is_dynamic = any(function_in(vars(base).get(hook)) for hook in _HOOKS)
        # torch's modules have such a hook, but it only finds what was set or registered by name.
        is_torch = base.__module__ == "torch.nn.modules.module"
        if name in _names_in(base).strings or (is_dynamic and not is_torch):
            return Trial(Outcome.UNSURE, of_library=False)
    if name in project.stored_on_others or name in library.stored_on_others:
        return Trial(Outcome.UNSURE, of_library=False)
    if _a_subclass_has(cls, name):
        return Trial(Outcome.UNSURE, of_library=False)
    return Trial(Outcome.FAILS, None, AttributeError, gone(name), on_instance=True)


def _a_subclass_has(cls: type, name: str) -> bool:
    return any(
        any(name in vars(base) for base in each.__mro__) or _a_subclass_has(each, name)
        for each in type.__subclasses__(cls)
    )


_HOOKS = ("__getattr__", "__getattribute__")


@dataclass(frozen=True)
class _Names:
    stored: set[str]
    strings: set[str]


@functools.cache
def _names_in(cls: type) -> _Names:
    """The attributes that a class declares or its methods set, and the strings in its methods."""
    annotations = vars(cls).get("__annotations__")
    names = _Names(set(annotations) if isinstance(annotations, dict) else set(), set())
    codes = []
    for member in vars(cls).values():
        parts = [member.fget, member.fset] if isinstance(member, property) else [member]
        for function in filter(None, map(function_in, parts)):
            codes += [each.__code__ for each in _enclosed(function)]
    while codes:
        code = codes.pop()
        codes += [each for each in code.co_consts if isinstance(each, types.CodeType)]
        names.strings.update(each for each in code.co_consts if isinstance(each, str))
        stores = (each for each in dis.get_instructions(code) if each.opname == "STORE_ATTR")
        names.stored.update(each.argval for each in stores)
    return names


def _enclosed(function: types.FunctionType) -> list[types.FunctionType]:
    """A function, and those in its closure: a decorator need not use `functools.wraps`."""
    found = _layers(function)
    for each in found:
        for cell in each.__closure__ or ():
            with contextlib.suppress(ValueError):  # The cell is empty.
                inner = function_in(cell.cell_contents)
                if inner and inner not in found:
                    found.append(inner)
    return found


def _layers(function: types.FunctionType) -> list[types.FunctionType]:
    """A function, and those that it wraps."""
    layers = [function]
    while inner := function_in(vars(layers[-1]).get("__wrapped__")):
        layers.append(inner)
    return layers


def call(callee: object, shape: Shape, library: Library) -> Trial | None:
    """Bind a call's arguments, if what takes them is the library's."""
    function, bound = callee, 0
    if issubclass(type(callee), type):
        function, bound = function_in(inspect.getattr_static(callee, "__init__")), 1
        if function is None and library.defines(callee):
            function = function_in(inspect.getattr_static(callee, "__new__"))
    elif type(callee) is types.MethodType:
        function, bound = callee.__func__, 1
    if type(function) is not types.FunctionType:
        return None
    # A dataclass's `__init__` is generated, but carries the name of its module all the same.
    if not library.defines(function):
        return None
    shape = Shape(shape.positional + bound, shape.keywords, shape.spreads)
    signature = inspect.signature(function)
    named = [keyword for keyword in shape.keywords if keyword in signature.parameters]
    refusal = shape.refusal(signature)
    if not refusal:
        is_partial = shape.spreads or len(named) < len(shape.keywords)
        return Trial(Outcome.WORKS, named=named, is_partial=is_partial)
    is_plain = "__wrapped__" not in vars(function)
    outcome = Outcome.FAILS if is_plain else _call_through(function, shape, refusal)
    return Trial(outcome, None, TypeError, f"{function.__qualname__}: {refusal}", named=named)


class _Entered(BaseException):
    pass


def _call_through(function: types.FunctionType, shape: Shape, refusal: str) -> Outcome:
    """A decorator may rename or supply arguments. So really call it, and stop at the inner body."""
    inner = _layers(function)[-1]

    def stop(frame: types.FrameType, event: str, argument: object) -> None:
        if event == "call" and frame.f_code is inner.__code__:
            raise _Entered

    arguments = [mock.MagicMock() for _ in range(shape.positional)]
    keywords = {name: mock.MagicMock() for name in shape.keywords}
    sys.setprofile(stop)
    try:
        function(*arguments, **keywords)
    except _Entered:
        return Outcome.WORKS
    except TypeError as error:
        # Python has no error class for arguments that do not bind: only the text names the callee.
        is_refused = f"{inner.__name__}()" in str(error) or str(error) == refusal
        if is_refused and not (shape.spreads and "missing" in str(error)):
            return Outcome.FAILS
    except Exception:
        pass
    finally:
        sys.setprofile(None)
    return Outcome.UNSURE
