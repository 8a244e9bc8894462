"""Transforms: named edits, with the definitions and releases that they are meant for."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from rewriter.errors import RewriteError
from rewriter.model.edits import Edit, Texts, WithNames, as_edit, one_or_more, texts
from rewriter.model.live import Live
from rewriter.model.substitutes import Define, Rebind
from rewriter.model.target import Target
from rewriter.model.value import Value, replaced

if TYPE_CHECKING:
    from libcst import CSTTransformer
    from libcst.codemod import Codemod

    Edits = Edit | CSTTransformer | Codemod | Iterable[Edit | CSTTransformer | Codemod]

AT_IMPORT = "import"  # The phase that is open from the start.
ALL_OTHERS = "*"  # In `after=`, it stands for every other transform.


class Part(Value):
    """The edits for one target, or for one range of releases, in a transform of several."""

    targets: tuple[Target, ...]
    edits: tuple[Edit, ...]
    requires: tuple[str, ...] = ()
    unless: tuple[str, ...] = ()
    where: tuple[str, ...] = ()

    def __init__(
        self,
        *,
        target: str | Iterable[str],
        edits: "Edits",
        requires: Texts = None,
        unless: Texts = None,
        where: Texts = None,
    ) -> None:
        """Checks and parses the arguments. Each takes one item or several."""
        super().__init__(
            targets=tuple(map(Target.parse, texts("target=", target))),
            edits=tuple(map(as_edit, one_or_more(edits))),
            requires=texts("requires=", requires),
            unless=texts("unless=", unless),
            where=texts("where=", where),
        )
        if not self.targets or not self.edits:
            raise RewriteError("a transform needs at least one target and one edit")
        self.check()

    def check(self) -> None:
        """Raises `RewriteError` unless the edits suit each other and the targets.

        - Either all the edits are `assign` or `define`, or none is.
        - A table's entry takes only `assign` or `define`.
        - `define` cannot add a name that has a `*` in it.
        """
        first = self.edits[0]
        for edit in self.edits:
            if isinstance(edit, Rebind) != self.rebinds:
                raise RewriteError(
                    f"{first} and {edit} cannot share a target, since one would hide the "
                    "other: give each its own Part(...)"
                )
        for target in self.targets:
            if target.key and not self.rebinds:
                raise RewriteError(
                    f"{target} is a table's entry, which takes assign() or define(): "
                    f"for {first}, target the `def`"
                )
            _, _, name = target.qualname.rpartition(".")
            if self.defines and not target.key and "*" in name:
                raise RewriteError(f"define() needs the new name in full, and {target} has a '*'")

    @property
    def rebinds(self) -> bool:
        """Whether its edits are `assign` or `define`, whose targets are bindings."""
        return isinstance(self.edits[0], Rebind)

    @property
    def defines(self) -> bool:
        """Whether it starts with `define`, so that its targets must not exist yet."""
        return isinstance(self.edits[0], Define)

    @property
    def bound(self) -> list[tuple[str, Live]]:
        """The names and objects that `bind=` gives, in all the edits."""
        bound: list[tuple[str, Live]] = []
        for edit in self.edits:
            if isinstance(edit, WithNames):
                bound.extend(edit.bind)
        return bound


class Transform(Value):
    """A named change to library code. Give `target` and `edits`, or else `parts`.

    `requires`, `unless` and `where` given beside `parts` hold for each of them.
    """

    name: str
    parts: tuple[Part, ...]
    phase: str = AT_IMPORT
    after: tuple[str, ...] = ()

    def __init__(
        self,
        name: str,
        *,
        target: str | Iterable[str] | None = None,
        edits: "Edits | None" = None,
        requires: Texts = None,
        unless: Texts = None,
        where: Texts = None,
        parts: Iterable[Part] | None = None,
        phase: str = AT_IMPORT,
        after: Texts = (),
    ) -> None:
        """Checks the arguments, and copies `requires`, `unless` and `where` into each part."""
        _check_one_line("a transform's name", name)
        _check_one_line("phase=", phase)
        own_parts = _declared_parts(name, target, edits, parts)
        requires = texts("requires=", requires)
        unless = texts("unless=", unless)
        where = texts("where=", where)
        guarded_parts = tuple(
            replaced(
                part,
                requires=requires + part.requires,
                unless=unless + part.unless,
                where=part.where or where,  # A part's own `where=` replaces the transform's.
            )
            for part in own_parts
        )
        super().__init__(name=name, parts=guarded_parts, phase=phase, after=texts("after=", after))

    def __repr__(self) -> str:
        return f"<Transform {self.name}>"

    @property
    def targets(self) -> list[Target]:
        """Every target of every part, each once."""
        return list(dict.fromkeys(target for part in self.parts for target in part.targets))


class AdHoc(Transform):
    """Edits that were given without a transform. Its name describes it, and need not be unique."""

    def __init__(self, target: Target, edits: tuple[Edit, ...]) -> None:
        """Makes a transform of one part, named after its edits, as for `rewrite(function, edit)`.

        `Part(...)` and `Transform(...)` parse their targets from strings, and would reject that of
        a nested function, "f.<locals>.g". So both are passed by, and the `__init__` of their base
        class, `Value`, sets the fields directly.
        """
        part = Part.__new__(Part)  # It has no fields yet.
        Value.__init__(part, targets=(target,), edits=edits)
        part.check()
        name = ", ".join(str(edit) for edit in edits)
        Value.__init__(self, name=name, parts=(part,))


def _check_one_line(what: str, text: object) -> None:
    if not isinstance(text, str) or not text.strip() or not text.isprintable():
        raise RewriteError(f"{what} must be one line of text, not {text!r}")


def _declared_parts(
    name: str,
    target: str | Iterable[str] | None,
    edits: "Edits | None",
    parts: Iterable[Part] | None,
) -> list[Part]:
    """The parts of the transform `name`: those in `parts`, or one made of `target` and `edits`."""
    if parts is None and target is not None and edits is not None:
        return [Part(target=target, edits=edits)]
    has_parts_alone = parts is not None and target is None and edits is None
    if not has_parts_alone:
        raise RewriteError(f"{name}: give both target= and edits=, or else parts= alone")
    listed = list(parts) if isinstance(parts, Iterable) else []
    if not listed or not all(isinstance(part, Part) for part in listed):
        raise RewriteError(f"{name}: parts= takes a list of one or more Part(...)")
    return listed
