"""The base of the values that pass between the stages."""

from typing import Any, ClassVar, NoReturn, TypeVar, dataclass_transform

V = TypeVar("V", bound="Value")


@dataclass_transform(frozen_default=True)
class Value:
    """A frozen dataclass without code generation, which would take a quarter of a warm start.

        class Point(Value, ignoring=("label",)):
            x: int
            y: int = 0
            label: str = ""

    The fields named in `ignoring` are left out of `==`, `hash` and `repr`.
    """

    _defaults: ClassVar[dict[str, Any]] = {}  # Every field, in order. A required one has None.
    _required: ClassVar[frozenset[str]] = frozenset()
    _ignored: ClassVar[tuple[str, ...]] = ()

    def __init_subclass__(cls, ignoring: tuple[str, ...] = ()) -> None:
        """Adds a subclass's annotated names to the fields that it inherits.

        `y: int = 0` makes a class attribute, which is the default. `x: int` makes none, so `x` is
        required. `ignoring` comes from the `class` line, and adds to that of the base class.
        """
        own_names = cls.__annotations__
        # Not by `hasattr`, which on a class makes and drops an exception for each missing name.
        attributes = (vars(base) for base in cls.__mro__)
        cls._required = required = frozenset({*cls._defaults, *own_names}).difference(*attributes)
        own_fields = {name: None if name in required else getattr(cls, name) for name in own_names}
        cls._defaults = cls._defaults | own_fields  # A new dict: the old one is the base class's.
        cls._ignored += ignoring

    def __init__(self, /, *values: Any, **named: Any) -> None:
        """Sets the fields by position or by name. Raises `TypeError` as a dataclass would.

        With the fields `x`, `y = 0` and `label = ""`, the call `Point(1, label="a")` has `passed`
        `{"x": 1, "label": "a"}`, and `complete` adds `"y": 0`.
        """
        all_fields = self._defaults  # Their names are in the order of declaration.
        passed = dict(zip(all_fields, values, strict=False), **named)
        complete = self._defaults | passed
        # Thousands of values are made at each start, so mistakes are found by counting. An argument
        # is lost if there are too many by position, or if a field is given twice: `Point(1, x=2)`.
        is_argument_lost = len(passed) != len(values) + len(named)
        has_unknown_name = len(complete) != len(all_fields)
        has_all_required = passed.keys() >= self._required
        if is_argument_lost or has_unknown_name or not has_all_required:
            mistake = self._describe_mistake(len(values), list(named))
            raise TypeError(f"{type(self).__name__}() {mistake}")
        vars(self).update(complete)  # `__setattr__` would refuse.

    def _describe_mistake(self, positional: int, named: list[str]) -> str:
        """The end of the `TypeError` message for a constructor call that is known to be wrong.

        `positional` is the number of its positional arguments, and `named` has its keywords.
        """
        known = list(self._defaults)
        if positional > len(known):
            return f"got {positional} positional arguments, and its fields are ({', '.join(known)})"
        for name in named:
            if name not in known:
                return f"has no field {name!r}"
            if name in known[:positional]:
                return f"got the field {name!r} twice"
        unnamed = [name for name in known[positional:] if name not in named]
        return "is missing " + ", ".join(repr(name) for name in unnamed if name in self._required)

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(f"a {type(self).__name__} cannot be changed")

    def __eq__(self, other: Any) -> bool:
        """Whether `other` has the same class, and equal fields apart from the ignored ones."""
        if type(other) is not type(self):
            return False
        if self._ignored:
            return fields(other) == fields(self)
        return vars(other) == vars(self)  # With nothing to leave out, this is quicker.

    def __hash__(self) -> int:
        return hash(tuple(fields(self).values()))

    def __repr__(self) -> str:
        shown = ", ".join(f"{name}={value!r}" for name, value in fields(self).items())
        return f"{type(self).__name__}({shown})"


def fields(value: Value) -> dict[str, Any]:
    """A value's fields by name, without the ignored ones. The caller must not change the result."""
    own = vars(value)
    if not value._ignored:
        return own
    return {name: field for name, field in own.items() if name not in value._ignored}


def replaced(value: V, /, **new_values: Any) -> V:
    """A copy in which some fields have new values. The class's own `__init__` is not run."""
    for name in new_values:
        if name not in value._defaults:
            raise TypeError(f"{type(value).__name__} has no field {name!r}")
    copy = object.__new__(type(value))
    vars(copy).update(vars(value), **new_values)
    return copy
