"""The changes on one definition. They are replayed from the stock source when the set changes."""

import builtins
import itertools
from collections.abc import Collection, Iterable, Iterator

from rewriter.errors import DriftError
from rewriter.locate import Definition, Source
from rewriter.model import Draft, Part, Target, Transform, Value
from rewriter.planning.order import ordered
from rewriter.planning.step import Build, Step

_numbers = itertools.count()
_MODULE_NAMES = {"__file__", "__path__", "__cached__", "__builtins__", "__annotations__"}


class Change:
    """One part of a transform on one definition."""

    def __init__(self, transform: Transform, part: Part, unit: object) -> None:
        self.transform, self.part = transform, part
        self.unit = unit  # Changes of one unit are installed and removed together.
        self.number = next(_numbers)
        self.alias: Target | None = None  # The re-export by which the transform names it.
        self.remarks: tuple[str, ...] = ()  # Notes that are not about the text.


class Layer(Value):
    change: Change
    step: Step


class Revision(Value):
    definition: Definition
    before: Draft
    after: Draft

    @staticmethod
    def diff(revisions: list["Revision"]) -> str:
        return "".join(text for _, text in diffs(revisions))


class Subject:
    """A definition to plan for. Each kind of definition has a subclass."""

    is_live = False  # Whether it stands for an object in this process, and not for source alone.
    beneath: tuple[Layer, ...] = ()  # Under the layers of one instance, those of its class.
    promised: Collection[Target] = ()  # The names that the same plan adds to modules.

    def __init__(self, definition: Definition) -> None:
        self.definition = definition
        self.layers: tuple[Layer, ...] = ()

    def take(self, draft: Draft, part: Part) -> Step:
        """What a part makes of the text as it stands."""
        raise NotImplementedError

    def lacks(self, part: Part) -> bool:
        """Whether a glob has selected it in vain."""
        return False

    def verify(self) -> None:
        """Raise `ForeignError` if what runs is not what the source defines."""

    def remarks(self) -> tuple[str, ...]:
        """What else a change here reaches, or what may keep it from running."""
        return ()

    def admit(self, layers: tuple[Layer, ...]) -> None:
        """Raise `DriftError` if the code of these layers could not run."""

    def check_names(self, names: Iterable[str], reader: str) -> None:
        """Raise `DriftError` unless new code can read these as globals."""
        module = self.definition.source.module
        for name in (each for each in names if not self.defines(each)):
            is_promised = any(each.covers(Target(module, name)) for each in self.promised)
            if not is_promised and not hasattr(builtins, name):
                raise DriftError(
                    f"{reader} would read the name {name}, which {module} does not define: "
                    "give it with imports= or bind="
                )

    def defines(self, name: str) -> bool:
        outline = self.definition.source.outline
        return name in outline.names or outline.binds_any or name in _MODULE_NAMES

    def draft(self, layers: tuple[Layer, ...]) -> Draft:
        layers = layers or self.beneath
        return layers[-1].step.draft if layers else Draft(self.definition.text)

    def revision(self, before: tuple[Layer, ...], after: tuple[Layer, ...]) -> Revision:
        return Revision(self.definition, self.draft(before), self.draft(after))

    def replay(self, changes: Iterable[Change]) -> tuple[Layer, ...]:
        """These changes in their order, up to and with the first that drifts."""
        in_order = sorted(changes, key=lambda change: change.number)
        if any(change.transform.after for change in in_order):
            waiting, in_order = in_order, []
            for each in ordered(change.transform for change in waiting):
                in_order += [waiting.pop([c.transform is each for c in waiting].index(True))]
        pairs = zip(in_order, self.layers, strict=False)
        kept = sum(1 for _ in itertools.takewhile(lambda pair: pair[0] is pair[1].change, pairs))
        layers = self.layers[:kept]
        for change in in_order[kept:]:
            layers += (layer := Layer(change, self.take(self.draft(layers), change.part)),)
            if layer.step.drifted:
                break
        return layers

    def culprit(self, layers: tuple[Layer, ...]) -> Change | None:
        """The earlier change because of which the last layer drifts, if it is not the library."""
        part = layers[-1].change.part
        for index in reversed(range(len(layers) - 1)):
            if not self.take(self.draft(layers[:index]), part).drifted:
                return layers[index].change
        return None


def changes_made(layers: Iterable[Layer]) -> list[Change]:
    """The changes that were needed."""
    return [layer.change for layer in layers if layer.step.is_made]


def last_build(layers: tuple[Layer, ...]) -> Build | None:
    """The one that stands for all the layers."""
    return next((layer.step.build for layer in reversed(layers) if layer.step.build), None)


def diffs(revisions: Iterable[Revision]) -> Iterator[tuple[Source, str]]:
    """One diff for each file. Revisions of one definition are given in the order they were made."""
    from rewriter.editing import unified_diff

    files: dict[str, dict[object, list[Revision]]] = {}
    for each in (each for each in revisions if each.definition.source.path):
        histories = files.setdefault(each.definition.source.path, {})
        histories.setdefault((each.definition.line, each.definition.target), []).append(each)
    for histories in files.values():
        before = [(history[0].definition, history[0].before) for history in histories.values()]
        after = [(history[-1].definition, history[-1].after) for history in histories.values()]
        source = after[0][0].source
        yield source, unified_diff.diff(source, before, after)
