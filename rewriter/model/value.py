"""The base of the values that pass between the stages."""

from typing import Any, ClassVar, NoReturn, TypeVar, dataclass_transform

V = TypeVar("V", bound="Value")


@dataclass_transform(frozen_default=True)
class Value:
    """A frozen dataclass without generated code, which took a quarter of a warm start.

    The fields named in `ignoring` play no part in comparisons and are not shown.
    """

    _blank: ClassVar[dict[str, Any]] = {}
    _ignored: ClassVar[tuple[str, ...]] = ()

    def __init_subclass__(cls, ignoring: tuple[str, ...] = ()) -> None:
        cls._blank = cls._blank | {name: getattr(cls, name, None) for name in cls.__annotations__}
        cls._ignored += ignoring

    def __init__(self, *values: Any, **named: Any) -> None:
        vars(self).update(self._blank | dict(zip(self._blank, values, strict=False)), **named)

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(f"a {type(self).__name__} cannot be changed")

    def __eq__(self, other: Any) -> bool:
        if self._ignored:
            return type(other) is type(self) and fields(other) == fields(self)
        return type(other) is type(self) and other.__dict__ == self.__dict__

    def __hash__(self) -> int:
        return hash(tuple(fields(self).values()))

    def __repr__(self) -> str:
        shown = ", ".join(f"{name}={value!r}" for name, value in fields(self).items())
        return f"{type(self).__name__}({shown})"


def fields(value: Value) -> dict[str, Any]:
    own = vars(value)
    return {n: own[n] for n in own if n not in value._ignored} if value._ignored else own


def replaced(value: V, **changes: Any) -> V:
    copy = object.__new__(type(value))
    vars(copy).update(vars(value), **changes)
    return copy
