"""Subjects: a definition with the changes on it, each a layer over the text of the one before.

When the set of changes alters, they are replayed from the stock source. That is why they can be
undone in any order.
"""

import builtins
import itertools
from collections.abc import Collection, Iterable, Iterator

from rewriter.errors import DriftError
from rewriter.locate import Definition, Source
from rewriter.model import Draft, Part, Target, Transform, Value
from rewriter.planning.order import ordered
from rewriter.planning.step import Build, Step

_numbers = itertools.count()  # The source of `Change.number`.
# Globals that a module may have without any statement that binds them.
_IMPLICIT_GLOBALS = {"__file__", "__path__", "__cached__", "__builtins__", "__annotations__"}


class Change:
    """One part of a transform on one definition."""

    def __init__(self, transform: Transform, part: Part, unit: object) -> None:
        self.transform = transform
        self.part = part
        self.unit = unit  # Changes that share this token are installed and removed together.
        self.number = next(_numbers)  # A later change has a higher one.
        # These two are filled in by `attempt.py`, as the change is planned.
        self.reexport: Target | None = None  # What the transform targets, if it is a re-export.
        self.remarks: tuple[str, ...] = ()  # Notes that are not about the text.


class Layer(Value):
    """A change, with what it made of the text beneath it."""

    change: Change
    step: Step


class Revision(Value):
    """A definition's text before and after a change. Its diff is made only when asked for."""

    definition: Definition
    before: Draft
    after: Draft

    @staticmethod
    def diff(revisions: list["Revision"]) -> str:
        return "".join(text for _, text in diffs(revisions))


class Subject:
    """A definition with its changes. Each kind of definition has a subclass."""

    is_live = False  # Whether it stands for an object in this process, and not for source alone.
    # For one instance's variant, the layers of its class's method. `runtime/` sets it.
    beneath: tuple[Layer, ...] = ()
    # The names that the same plan adds to modules. The planner sets it before it calls `admit`.
    promised: Collection[Target] = ()

    def __init__(self, definition: Definition) -> None:
        self.definition = definition
        self.layers: tuple[Layer, ...] = ()

    def apply(self, draft: Draft, part: Part) -> Step:
        """Applies a part to a draft. A part that does not fit gives a step marked `drifted`."""
        raise NotImplementedError

    def lacks(self, part: Part) -> bool:
        """Whether a glob selected this subject from source, but the live module does not have it.

        Only the subject of a live binding can tell, and overrides this.
        """
        return False

    def verify(self) -> None:
        """Raises `ForeignError` if what runs is not what the source defines.

        Source alone shows nothing of that, so only live subjects override this.
        """

    def is_current(self) -> bool:
        """Whether the changes in force are still those that this subject started from.

        Another thread may install or undo some. Only live subjects override this.
        """
        return True

    def remarks(self) -> tuple[str, ...]:
        """Notes on the newest change: what else it reaches, or what may keep it from running."""
        return ()

    def admit(self, layers: tuple[Layer, ...]) -> None:
        """Raises `DriftError` if the code that these layers make could not run.

        The planner calls this before it stages them. Subclasses add the checks.
        """

    def check_names(self, names: Iterable[str], reader: str) -> None:
        """Raises `DriftError` if one of the global names that new code reads would be undefined.

        A name passes if the module may have it, if it is a builtin, or if a `define` in the same
        plan adds it. `reader` is what the message calls the new code, such as "the edited
        function".
        """
        module = self.definition.source.module
        for name in names:
            if self.defines(name) or hasattr(builtins, name):
                continue
            if not any(promised.covers(Target(module, name)) for promised in self.promised):
                raise DriftError(
                    f"{reader} would read the name {name}, which {module} does not define: "
                    "give it with imports= or bind="
                )

    def defines(self, name: str) -> bool:
        """Whether the definition's module has this global, or may have it by an `import *`."""
        outline = self.definition.source.outline
        return name in outline.names or outline.binds_any or name in _IMPLICIT_GLOBALS

    def draft(self, layers: tuple[Layer, ...]) -> Draft:
        """The text after the last of these layers.

        With no layers, it is the text that this subject starts from: the stock text or, for an
        instance's variant, the text of the class's method with its changes (`beneath`).
        """
        layers = layers or self.beneath
        if not layers:
            return Draft(self.definition.text)
        return layers[-1].step.draft

    def revision(self, before: tuple[Layer, ...], after: tuple[Layer, ...]) -> Revision:
        return Revision(self.definition, self.draft(before), self.draft(after))

    def replay(self, changes: Iterable[Change]) -> tuple[Layer, ...]:
        """Applies these changes in order, and returns the layers that they make.

        The subject is not altered. The replay stops at a change that drifts, whose layer is then
        the last.
        """
        in_order = _in_order(changes)
        layers = self._reusable_layers(in_order)
        for change in in_order[len(layers) :]:
            step = self.apply(self.draft(layers), change.part)
            layers += (Layer(change, step),)
            if step.drifted:
                break
        return layers

    def _reusable_layers(self, changes: list[Change]) -> tuple[Layer, ...]:
        """The subject's first layers, as far as their changes are also the first of `changes`.

        With layers for a, b and c, and the changes a, c, only the layer of a can be reused.
        """
        count = 0
        for layer, change in zip(self.layers, changes, strict=False):
            if layer.change is not change:
                break
            count += 1
        return self.layers[:count]


def _in_order(changes: Iterable[Change]) -> list[Change]:
    """Sorts changes as their transforms' `after=` asks, and otherwise from old to new."""
    waiting = sorted(changes, key=lambda change: change.number)
    if not any(change.transform.after for change in waiting):
        return waiting
    in_order = []
    # `ordered` sorts transforms, not changes. A transform with two changes here is passed twice,
    # and so comes back twice. Each time, take the oldest of its changes that is still waiting.
    for transform in ordered([change.transform for change in waiting]):
        oldest = next(change for change in waiting if change.transform is transform)
        waiting.remove(oldest)
        in_order.append(oldest)
    return in_order


def changes_made(layers: Iterable[Layer]) -> list[Change]:
    """The changes in these layers, without those that were not needed."""
    return [layer.change for layer in layers if layer.step.is_made]


def last_build(layers: tuple[Layer, ...]) -> Build | None:
    """The newest build in these layers, if any. Its code includes the edits of earlier layers."""
    for layer in reversed(layers):
        if layer.step.build is not None:
            return layer.step.build
    return None


def diffs(revisions: Iterable[Revision]) -> Iterator[tuple[Source, str]]:
    """Yields each file that these revisions touch, with one unified diff for all of them.

    The revisions of one definition must come in the order in which they were made.
    """
    from rewriter.editing import unified_diff

    by_file: dict[str, list[Revision]] = {}
    for revision in revisions:
        # A binding in a module without source has no path, and so no file to show a diff of.
        if path := revision.definition.source.path:
            by_file.setdefault(path, []).append(revision)
    for in_file in by_file.values():
        merged = _merge_by_definition(in_file)
        source = merged[0].definition.source
        before = [(revision.definition, revision.before) for revision in merged]
        after = [(revision.definition, revision.after) for revision in merged]
        yield source, unified_diff.diff(source, before, after)


def _merge_by_definition(revisions: list[Revision]) -> list[Revision]:
    """Merges a file's revisions into one for each definition, from its first to its last draft."""
    merged: dict[tuple[int, Target], Revision] = {}
    for revision in revisions:
        definition = revision.definition
        # The line tells apart two `def`s of one name, and the target tells apart bindings, which
        # all count as being on the same line.
        place = definition.line, definition.target
        first = merged.get(place, revision)
        merged[place] = Revision(definition, before=first.before, after=revision.after)
    return list(merged.values())
