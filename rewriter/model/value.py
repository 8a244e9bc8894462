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
        """Adds a subclass's annotated names to the fields that it inherits."""
        declared = cls.__annotations__
        cls._defaults = cls._defaults | {name: getattr(cls, name, None) for name in declared}
        cls._required = frozenset(name for name in cls._defaults if not hasattr(cls, name))
        cls._ignored += ignoring

    def __init__(self, /, *values: Any, **named: Any) -> None:
        """Sets the fields by position or by name. Raises `TypeError` as a dataclass would.

        For `Point(1, label="a")`, `passed` is `{"x": 1, "label": "a"}`, and `complete` adds `y`.
        In `Point(1, x=2)`, two arguments make one entry of `passed`. In `Point(1, z=2)`, `complete`
        gets four entries for three fields.
        """
        # `_defaults` has every field, in the order of declaration.
        passed = dict(zip(self._defaults, values, strict=False), **named)
        complete = self._defaults | passed
        # Thousands of values are made at each start, so mistakes are found by counting.
        if (
            len(passed) != len(values) + len(named)  # Too many by position, or one twice.
            or len(complete) != len(self._defaults)  # A name that is no field.
            or not passed.keys() >= self._required  # A required field is missing.
        ):
            raise TypeError(
                f"{type(self).__name__}() {self._describe_mistake(len(values), list(named))}"
            )
        vars(self).update(complete)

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
        if type(other) is not type(self):
            return False
        if self._ignored:
            return fields(other) == fields(self)
        return vars(other) == vars(self)  # The same, without two calls.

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
