"""A record of what the project really sets in the library, and from which line."""

import builtins
import inspect
import sys
import types
from dataclasses import dataclass

from accuracy.probe.files import Library, Project
from accuracy.probe.observations import Span

ABSENT = object()
HOOK = "__probe_change__"  # The runner turns `a.b = c` into `HOOK(a, "b").b = c`.
SETTERS = ("wrapt", "unittest.mock", "mock", "_pytest.monkeypatch")


@dataclass(frozen=True)
class Change:
    owner: object
    name: str
    stack: tuple[Span, ...]  # The project's statements that were running, the innermost first.


class Changes:
    def __init__(self, project: Project, library: Library) -> None:
        self.project, self.library = project, library
        self.made: list[Change] = []
        self._stock: dict[tuple[int, str], object] = {}
        self._values: dict[int, object] = {}
        self._latest: dict[tuple[int, str], int] = {}
        real_setattr = builtins.setattr

        def noting_setattr(owner: object, name: str, value: object, /) -> None:
            real_setattr(self.note(owner, name), name, value)

        builtins.setattr = noting_setattr
        setattr(builtins, HOOK, self.note)

    def note(self, owner: object, name: str) -> object:
        """Called just before an attribute is set. It returns the owner."""
        if not issubclass(type(owner), type | types.ModuleType) or not self.library.defines(owner):
            return owner
        stack = self._project_stack(sys._getframe(1))
        if stack:
            key = (id(owner), name)
            if key in self._latest:
                self._values[self._latest[key]] = vars(owner).get(name, ABSENT)
            self._stock[key] = self.stock(owner, name)
            self._latest[key] = len(self.made)
            self.made.append(Change(owner, name, stack))
        return owner

    def stock(self, owner: object, name: str) -> object:
        """What the library had under a name before the project set it, or `ABSENT`."""
        for holder in owner.__mro__ if isinstance(owner, type) else [owner]:
            value = self.own_stock(holder, name)
            if value is not ABSENT:
                return value
        if (id(owner), name) in self._stock:
            return ABSENT
        try:
            return getattr(owner, name)  # A lazy module, or a metaclass.
        except Exception:
            return ABSENT

    def own_stock(self, holder: object, name: str) -> object:
        return self._stock.get((id(holder), name), vars(holder).get(name, ABSENT))

    def value(self, index: int) -> object:
        """What one of the changes put there."""
        change = self.made[index]
        now = inspect.getattr_static(change.owner, change.name, ABSENT)
        return self._values.get(index, now)

    def _project_stack(self, frame: types.FrameType | None) -> tuple[Span, ...]:
        """The project's statements above a frame, if it is the project that sets the name."""
        spans: list[Span] = []
        while frame:
            filename = frame.f_code.co_filename
            module = str(frame.f_globals.get("__name__"))
            if filename in self.project.files:
                spans.append(self.project.span_at(filename, frame.f_lineno))
                if frame.f_code.co_name == "<module>":
                    break
            elif not spans and not module.startswith((__name__, *SETTERS)):
                break
            frame = frame.f_back
        return tuple(spans)
