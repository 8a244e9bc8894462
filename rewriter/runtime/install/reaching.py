"""Planning for the objects that run in this process."""

import importlib
import inspect
from collections.abc import Iterator
from types import FunctionType, MethodType, ModuleType

from rewriter.errors import DriftError, RewriteError
from rewriter.locate import Binding, Definition, Function, Installed
from rewriter.model import Part, Target, Transform
from rewriter.planning.planner import Planner
from rewriter.planning.subject import Change, Subject, changes_made
from rewriter.runtime.install import registry, running, unwrapping
from rewriter.runtime.install.running import Running, Unreachable

_LISTED = 3
# The functions that the caller holds, each with the object that led to it.
_Given = dict[Target, tuple[FunctionType, object]]
_Aimed = dict[Transform, tuple[Part, ...]]  # Parts with the targets that the caller has chosen.


class LivePlanner(Planner):
    """Imports the targets' modules if need be."""

    library: Installed
    can_wait = False  # Whether new code that fails may be tried again, after an import.

    def __init__(self, given: _Given | None = None, aimed: _Aimed | None = None) -> None:
        super().__init__(Installed())
        self.given, self.aimed = given or {}, aimed or {}

    def parts(self, transform: Transform) -> tuple[Part, ...]:
        return self.aimed.get(transform, transform.parts)

    def find(self, target: Target, part: Part) -> list[Subject]:
        if target in self.given and not part.rebinds:
            live, reached_by = self.given[target]
            subject = Running(live, running.locate(live), reached_by)
            subject.sharers = _sharers(live, subject.definition.qualname, reached_by)
            return [self._once(subject)]
        variants: dict[Target, list[Definition]] = {}
        for definition in self.select(target, part):
            variants.setdefault(definition.target, []).append(definition)
        found = [subject for group in variants.values() for subject in self.reach(group)]
        if not part.rebinds or not target.is_glob or not found:
            return found
        # Source could not rule these out.
        if present := [each for each in found if not each.lacks(part)]:
            return present
        raise DriftError(f"nothing fits {target}")

    def reach(self, variants: list[Definition]) -> list[Subject]:
        """The one of a name's definitions that runs."""
        first, name = variants[0], variants[0].source.module
        if not isinstance(first, Function | Binding):
            return [self.subject(first)]
        try:
            module = self.library.unlisted.get(name) or importlib.import_module(name)
        except RewriteError:
            raise
        except (Exception, SystemExit) as error:
            reason = f"{name} cannot be imported: {type(error).__name__}: {error}"
            return [Unreachable(first, DriftError(reason))]
        if isinstance(first, Binding):
            return [self._rebinding(first)]
        functions = [each for each in variants if isinstance(each, Function)]
        return [self._once(running.reach(_before_assigning(module), functions))]

    def standing(self, rebinding: bool) -> Iterator[tuple[Target, Change]]:
        yield from super().standing(rebinding)
        if rebinding:
            yield from _assigned()
        else:
            for _, target, changes in edited(self):
                yield from ((target, change) for change in changes)

    def check_conflicts(self, subject: Subject, change: Change) -> None:
        super().check_conflicts(subject, change)
        for bound, rebinding in _assigned() if isinstance(subject, Running) else ():
            from rewriter.runtime.install import hiding

            assert isinstance(subject, Running)
            hiding.check(bound, rebinding, [(subject.live, subject.definition.target, [change])])

    def _rebinding(self, binding: Binding) -> Subject:
        from rewriter.runtime.install.rebinding import Rebinding

        subject = Rebinding(binding, self.library, self.can_wait)
        if not self.is_obscured(binding.target):  # Or else its place is not there yet.
            subject.look()
        return self.staged.setdefault(subject.slot or binding.target, subject)

    def _once(self, subject: Subject) -> Subject:
        return self.staged.setdefault(getattr(subject, "live", subject), subject)


def edited(planner: Planner) -> Iterator[tuple[FunctionType, Target, list[Change]]]:
    """The functions whose changes are in force, or that a planner is about to change."""
    from rewriter.runtime.install.fronts import displacement

    for live, record in registry.installed():
        if not displacement(live, record):
            stacks = (record.layers, *(variant.layers for variant in registry.variants(record)))
            yield (
                live,
                record.function.target,
                [c for layers in stacks for c in changes_made(layers)],
            )
    for subject in planner.staged.values():
        if isinstance(subject, Running) and subject.layers != subject.installed:
            yield subject.live, subject.definition.target, changes_made(subject.layers)


def _assigned() -> Iterator[tuple[Target, Change]]:
    for record in registry.rebound():
        if record.slot.holds(record.seen):
            yield from ((record.binding.target, change) for change in changes_made(record.layers))


def _before_assigning(module: ModuleType) -> dict[str, object]:
    """A target string names a `def` in the source, also in a class that has been swapped."""
    own = (each for each in registry.rebound() if each.slot.holder is module)
    classes = (r for r in own if isinstance(r.stock, type) and r.slot.holds(r.seen))
    swapped = {record.slot.key: record.stock for record in classes}
    return vars(module) | swapped if swapped else vars(module)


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
