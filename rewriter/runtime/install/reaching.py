"""Planning for the objects that run in this process."""

import importlib
from types import FunctionType

from rewriter.errors import DriftError, RewriteError
from rewriter.locate import Definition, Function, Installed
from rewriter.model import Part, Target, Transform
from rewriter.planning.planner import Planner
from rewriter.planning.stack import Subject
from rewriter.runtime.install import running
from rewriter.runtime.install.running import Running, Unreachable

# The functions that the caller holds, each with the object that led to it.
_Given = dict[Target, tuple[FunctionType, object]]
_Aimed = dict[Transform, tuple[Part, ...]]  # Parts with the targets that the caller has chosen.


class LivePlanner(Planner):
    """Imports the targets' modules if need be."""

    def __init__(self, given: _Given | None = None, aimed: _Aimed | None = None) -> None:
        super().__init__(Installed())
        self.given, self.aimed = given or {}, aimed or {}

    def parts(self, transform: Transform) -> tuple[Part, ...]:
        return self.aimed.get(transform, transform.parts)

    def find(self, target: Target) -> list[Subject]:
        if target in self.given:
            live, reached_by = self.given[target]
            return [self._once(Running(live, running.locate(live), reached_by))]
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
            module = importlib.import_module(name)
        except RewriteError:
            raise
        except (Exception, SystemExit) as error:
            reason = f"{name} cannot be imported: {type(error).__name__}: {error}"
            return [Unreachable(functions[0], DriftError(reason))]
        return [self._once(running.reach(vars(module), functions))]

    def _once(self, subject: Subject) -> Subject:
        return self.staged.setdefault(getattr(subject, "live", subject), subject)
