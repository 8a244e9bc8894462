"""Planning for a name or a table's entry."""

from collections.abc import Collection
from functools import cached_property
from typing import Any

from rewriter.errors import DriftError
from rewriter.locate import Binding, Library, definitions_in
from rewriter.locate.excerpt import Excerpt, excerpts_behind
from rewriter.locate.meaning import Meaning
from rewriter.locate.resolver import Resolver
from rewriter.model import Define, Draft, Part, Rebind, Target, Value, replaced
from rewriter.planning import keys
from rewriter.planning.step import Step
from rewriter.planning.subject import Layer, Subject, changes_made


class Expression(Value):
    """The `code=` of an edit."""

    code: str
    old: str | None  # The name in it that stands for `$MATCH`.
    imports: list[tuple[str, str]]  # A name, and what to import as it.
    reads: list[str]  # The globals that it needs.
    shown: str  # The statements that would do the same in the file.


class BindingSubject(Subject):
    definition: Binding

    def __init__(self, binding: Binding, library: Library) -> None:
        super().__init__(binding)
        self.library, self.target = library, binding.target
        self.is_obscured = False  # Whether the same plan puts something else in its holder's place.

    @cached_property
    def meaning(self) -> Meaning:
        if self.is_obscured:
            return Meaning(None, f"{self.target.container} gets a new value first")
        return Resolver(self.library).resolve(self.target)

    @cached_property
    def excerpts(self) -> tuple[Excerpt, ...]:
        return () if self.is_obscured else excerpts_behind(self.library, self.target)

    def exists(self) -> bool | None:
        """Before any change. Raises `DriftError` where nothing can be put."""
        if self.meaning.obstacle:
            raise DriftError(self.meaning.obstacle)
        return self.meaning.exists

    def siblings(self) -> Collection[str]:
        """The other names or keys in its holder."""
        holder, source = self.target.container, self.definition.source
        if self.target.key or not holder:
            return () if self.target.key else source.outline.names
        found = definitions_in(source, lambda name: name.rpartition(".")[0] == holder)
        return [each.qualname.rpartition(".")[2] for each in found]

    def take(self, draft: Draft, part: Part) -> Step:
        try:
            exists = bool(draft.text) or self.exists()
            if exists is False and not part.defines:
                raise DriftError(self._missing())
            if (part.unless or part.where) and (reason := self._exemption(part)):
                return Step(draft, reason=reason)
        except DriftError as error:
            return Step(draft, matched=False, reason=str(error), drifted=True)
        text = draft.text
        for edit, expression in self.values(part):
            if isinstance(edit, Define) and exists:
                return Step(draft, reason=self._present(), drifted=True)
            text += expression.shown if expression else f"{self.target.spelled} = {edit.shown}\n"
            exists = True
        return Step(Draft(text), rebinds=True)

    def values(self, part: Part) -> list[tuple[Rebind, Expression | None]]:
        """Each edit of a part, with its `code=`."""

        def compute() -> list[dict[str, Any]]:
            from rewriter.editing import assignments

            return [assignments.expression(self.definition, edit) for edit in edits if edit.code]

        edits = [edit for edit in part.edits if isinstance(edit, Rebind)]
        key = "expressions", keys.definition(self.definition), str(self.target)
        found = iter(keys.remember(part, key, compute) if any(e.code for e in edits) else ())
        return [(edit, Expression(**next(found)) if edit.code else None) for edit in edits]

    def admit(self, layers: tuple[Layer, ...]) -> None:
        for change in changes_made(layers):
            for _, expression in self.values(change.part):
                self.check_names(expression.reads if expression else (), "code=")

    def defines(self, name: str) -> bool:
        return Resolver(self.library).resolve(Target(self.target.module, name)).exists is not False

    def remarks(self) -> tuple[str, ...]:
        if self.exists() is not None or len(self.layers) > 1:
            return ()
        said = f"source cannot show whether {self.target.spelled} exists"
        return (f"{said} ({self.meaning.doubt}): installing it will tell",)

    def _exemption(self, part: Part) -> str:
        def compute() -> str:
            from rewriter.editing import assignments

            return assignments.exemption(part, self.target.spelled, own, around or own)

        holder = replaced(self.target, qualname=self.target.container, key=None)
        outer = excerpts_behind(self.library, holder) if holder.qualname else ()
        own, around = ([each.code for each in some] for some in (self.excerpts, outer))
        return keys.remember(part, ("exemption", self.target.spelled, own, around), compute)

    def _missing(self) -> str:
        from difflib import get_close_matches

        target = self.target
        name = target.key.code if target.key else target.qualname.rpartition(".")[2]
        close = ", ".join(get_close_matches(name, sorted(set(self.siblings()) - {name}), 3, 0.7))
        where = f"{target.module}:{target.container}".rstrip(":")
        said = f"{where} has no {'entry ' * bool(target.key)}{name}"
        return f"{said}{close and f'; the nearest there: {close}'}. To add it, use define()"

    def _present(self) -> str:
        places = [f", from {each.file}:{each.line}" for each in self.excerpts[:1]]
        return f"{self.target} exists already{''.join(places)}. To replace it, use assign()"
