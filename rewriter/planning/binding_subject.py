"""Planning for a binding: a name or a table's entry that `assign` or `define` gives a value."""

from collections.abc import Collection
from functools import cached_property
from typing import Any

from rewriter.errors import DriftError, NewerSyntaxError
from rewriter.locate import Binding, Library, definitions_in
from rewriter.locate.excerpt import Excerpt, excerpts_behind
from rewriter.locate.meaning import Meaning
from rewriter.locate.resolver import Resolver
from rewriter.model import Define, Draft, Part, Rebind, Target, Value
from rewriter.planning import keys
from rewriter.planning.step import Step
from rewriter.planning.subject import Layer, Subject, changes_made

_MOST_SUGGESTED = 3  # Similar names that are offered for a missing one.
_CLOSE_ENOUGH = 0.7  # difflib's ratio from which another name is suggested.


class Expression(Value):
    """The `code=` of an edit, ready to be evaluated."""

    code: str
    old: str | None  # The name in it that stands for `$MATCH`. None if it has no `$MATCH`.
    imports: list[tuple[str, str]]  # A name, and the statement that imports it.
    reads: list[str]  # The globals that it needs.
    shown: str  # The statements that would do the same in the file.


class BindingSubject(Subject):
    """A binding with its changes, as far as source can tell.

    Its draft holds the statements that would make those changes at the end of the module, and so
    is empty at first.
    """

    definition: Binding

    def __init__(self, binding: Binding, library: Library) -> None:
        super().__init__(binding)
        self.library = library
        self.target = binding.target
        # Whether the same plan replaces its container, so that the library's source says nothing.
        # The planner sets it.
        self.is_obscured = False

    @cached_property
    def meaning(self) -> Meaning:
        """What the library's source says of the target."""
        if self.is_obscured:
            return Meaning(exists=None, doubt=f"{self.target.container} gets a new value first")
        return Resolver(self.library).resolve(self.target)

    @cached_property
    def excerpts(self) -> tuple[Excerpt, ...]:
        """The code that gives the target its stock value. Empty if source does not show it."""
        if self.is_obscured:
            return ()
        return excerpts_behind(self.library, self.target)

    def exists(self) -> bool | None:
        """Whether the target exists before any change, or None if source cannot tell.

        Raises `DriftError` if the target could not even be added, as when its class is gone.
        """
        if self.meaning.obstacle:
            raise DriftError(self.meaning.obstacle)
        return self.meaning.exists

    def siblings(self) -> Collection[str]:
        """The names in the target's class or module, to suggest in the place of a missing name."""
        if self.target.key:  # Nothing to suggest: an outline does not list a table's keys.
            return ()
        source = self.definition.source
        if not self.target.container:
            return source.outline.names
        names = []
        for definition in definitions_in(source):
            container, _, name = definition.qualname.rpartition(".")
            if container == self.target.container:
                names.append(name)
        return names

    def apply(self, draft: Draft, part: Part) -> Step:
        """Adds to the draft a statement, such as `LIMIT = 5`, for each of the part's edits.

        The draft stays as it is if `unless=` or `where=` exempts the target, or if the part drifts:
        `assign` on a target that surely does not exist, or `define` on one that surely does. Where
        source cannot tell (`exists` is None), both are let through, and `remarks` tells the user.
        """
        try:
            # The draft starts empty, so any text means that an earlier change gave it a value.
            exists = True if draft.text else self.exists()
            if exists is False and not part.defines:
                raise DriftError(self._missing_reason())
            if reason := self._exemption_reason(part):
                return Step(draft, reason=reason)  # Not needed, which is no drift.
        except DriftError as error:
            # The target is missing, or cannot take a value. With `matched=False`, the planner
            # passes this target over if another one fits.
            return Step(
                draft,
                matched=False,
                reason=str(error),
                drifted=True,
                has_newer_syntax=isinstance(error, NewerSyntaxError),
            )
        text = draft.text
        for edit, expression in self.edits_and_expressions(part):
            if isinstance(edit, Define) and exists is True:
                return Step(draft, reason=self._exists_already_reason(), drifted=True)
            if expression is not None:
                statements = expression.shown
            else:
                statements = f"{self.target.spelled} = {edit.shown_value}\n"
            text += statements
            exists = True  # For the part's next edit.
        return Step(Draft(text), rebinds=True)

    def edits_and_expressions(self, part: Part) -> list[tuple[Rebind, Expression | None]]:
        """Pairs each edit of a part with its parsed `code=`, or with None if it has a plain value.

        Parsing is cached. The cache takes only plain data, so it keeps the fields of each
        `Expression` as a dict, under the index of the edit.
        """
        edits = [edit for edit in part.edits if isinstance(edit, Rebind)]
        if not any(edit.code for edit in edits):  # Nothing to parse, so the cache is not asked.
            return [(edit, None) for edit in edits]

        def compute() -> dict[int, dict[str, Any]]:
            from rewriter.editing import assignments

            return {
                index: assignments.expression(self.definition, edit)
                for index, edit in enumerate(edits)
                if edit.code
            }

        key = "expressions", keys.definition_key(self.definition), str(self.target)
        fields_by_index = keys.remember(part, key, compute)
        expressions = {index: Expression(**fields) for index, fields in fields_by_index.items()}
        return [(edit, expressions.get(index)) for index, edit in enumerate(edits)]

    def admit(self, layers: tuple[Layer, ...]) -> None:
        """Raises `DriftError` if a `code=` reads a global that its module does not have."""
        for change in changes_made(layers):
            for _, expression in self.edits_and_expressions(change.part):
                if expression is not None:
                    self.check_names(expression.reads, reader="code=")

    def defines(self, name: str) -> bool:
        """Whether the module may have this global: False only if source shows that it does not."""
        meaning = Resolver(self.library).resolve(Target(self.target.module, name))
        return meaning.exists is not False

    def remarks(self) -> tuple[str, ...]:
        """A note, on the first change only, if source cannot show whether the target exists."""
        source_can_tell = self.exists() is not None
        has_earlier_change = len(self.layers) > 1  # The newest change is among the layers.
        if source_can_tell or has_earlier_change:
            return ()
        unknown = f"source cannot show whether {self.target.spelled} exists"
        return (f"{unknown} ({self.meaning.doubt}): installing it will tell",)

    def _exemption_reason(self, part: Part) -> str:
        """Why the part's `unless=` or `where=` says that it is not needed. Empty if it is needed.

        `unless=` is matched against the target's own code, and `where=` against the code of its
        class or table. Without such code, as for a module-level name, `where=` uses the target's
        own too.
        """
        if not part.unless and not part.where:
            return ""
        around = self._container_code()
        own = [excerpt.code for excerpt in self.excerpts]

        def compute() -> str:
            from rewriter.editing import assignments

            return assignments.exemption(part, self.target.spelled, own, around or own)

        return keys.remember(part, ("exemption", self.target.spelled, own, around), compute)

    def _container_code(self) -> list[str]:
        """The code that defines the target's class or table. Empty for a module-level name."""
        if not self.target.container:
            return []
        container = Target(self.target.module, self.target.container)
        return [excerpt.code for excerpt in excerpts_behind(self.library, container)]

    def _missing_reason(self) -> str:
        """The reason why `assign` drifts on a target that does not exist, with similar names."""
        from difflib import get_close_matches

        target = self.target
        place = f"{target.module}:{target.container}" if target.container else target.module
        if target.key:
            name = target.key.code
            reason = f"{place} has no entry {name}"
        else:
            _, _, name = target.qualname.rpartition(".")
            reason = f"{place} has no {name}"
        others = sorted(set(self.siblings()) - {name})
        if nearest := get_close_matches(name, others, _MOST_SUGGESTED, _CLOSE_ENOUGH):
            reason += f"; the nearest there: {', '.join(nearest)}"
        return f"{reason}. To add it, use define()"

    def _exists_already_reason(self) -> str:
        """The reason why `define` drifts on a target that exists."""
        reason = f"{self.target} exists already"
        if self.excerpts:
            first = self.excerpts[0]
            reason += f", from {first.file}:{first.line}"
        return f"{reason}. To replace it, use assign()"
