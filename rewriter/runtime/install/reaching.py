"""Planning for the objects that run in this process."""

import importlib
import inspect
from types import FunctionType, MethodType

from rewriter.errors import DriftError, RewriteError
from rewriter.locate import Definition, Function, Installed
from rewriter.model import Part, Target, Transform
from rewriter.planning.planner import Planner
from rewriter.planning.stack import Subject
from rewriter.runtime.install import running, unwrapping
from rewriter.runtime.install.running import Running, Unreachable

_LISTED = 3
# The functions that the caller holds, each with the object that led to it.
_Given = dict[Target, tuple[FunctionType, object]]
_Aimed = dict[Transform, tuple[Part, ...]]  # Parts with the targets that the caller has chosen.


class LivePlanner(Planner):
    """Imports the targets' modules if need be."""

    library: Installed

    def __init__(self, given: _Given | None = None, aimed: _Aimed | None = None) -> None:
        super().__init__(Installed())
        self.given, self.aimed = given or {}, aimed or {}

    def parts(self, transform: Transform) -> tuple[Part, ...]:
        return self.aimed.get(transform, transform.parts)

    def find(self, target: Target) -> list[Subject]:
        if target in self.given:
            live, reached_by = self.given[target]
            subject = Running(live, running.locate(live), reached_by)
            subject.sharers = _sharers(live, subject.definition.qualname, reached_by)
            return [self._once(subject)]
        variants: dict[Target, list[Definition]] = {}
        for definition in self.select(target):
            variants.setdefault(definition.target, []).append(definition)
        return [subject for group in variants.values() for subject in self.reach(group)]

    def reach(self, variants: list[Definition]) -> list[Subject]:
        """The one of a name's definitions that runs."""
        functions = [each for each in variants if isinstance(each, Function)]
        if not functions:
            return [self.subject(variants[0])]
        name = variants[0].source.module
        try:
            module = self.library.unlisted.get(name) or importlib.import_module(name)
        except RewriteError:
            raise
        except (Exception, SystemExit) as error:
            reason = f"{name} cannot be imported: {type(error).__name__}: {error}"
            return [Unreachable(functions[0], DriftError(reason))]
        return [self._once(running.reach(vars(module), functions))]

    def _once(self, subject: Subject) -> Subject:
        return self.staged.setdefault(getattr(subject, "live", subject), subject)


def _sharers(live: FunctionType, qualname: str, given: object) -> tuple[str, ...]:
    """`model.forward` and `Child.forward` are the function of the class that defines it."""
    owner_name, _, name = qualname.rpartition(".")
    owner = unwrapping.named(live.__globals__, owner_name)
    notes = []
    # Hooks put a wrapper of the bound method on the instance.
    given = inspect.unwrap(given, stop=inspect.ismethod) if callable(given) else given
    if isinstance(given, MethodType) and not isinstance(given.__self__, type):
        notes.append(f"a bound method was given, and {qualname} changes for all instances")
    if isinstance(owner, type):
        subclasses: list[type] = type.__subclasses__(owner)
        heirs = sorted(each.__qualname__ for each in subclasses if name not in vars(each))
        listed = ", ".join(heirs[:_LISTED]) + (
            f" and {len(heirs[_LISTED:])} more" * bool(heirs[_LISTED:])
        )
        notes += [f"{qualname} changes for all classes that inherit it: {listed}"] * bool(heirs)
    return tuple(notes)
