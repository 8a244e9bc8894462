"""Transforms: named edits, with the functions and releases that they are meant for."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, NoReturn

from rewriter.edits import Edit, Texts, as_edit, texts
from rewriter.errors import RewriteError
from rewriter.locate.target import Target

if TYPE_CHECKING:
    from libcst import CSTTransformer

    Edits = Edit | CSTTransformer | Iterable[Edit | CSTTransformer]

AT_IMPORT = "import"


class _Value:
    """Frozen, and compared by its fields. A dataclass would double the cost of importing this."""

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(f"a {type(self).__name__} cannot be changed")

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __hash__(self) -> int:
        return hash(tuple(vars(self).values()))


class Part(_Value):
    """The edits for one function, or for one range of releases, in a transform of several."""

    _targets: tuple[Target, ...]
    _edits: tuple[Edit, ...]
    _requires: tuple[str, ...]
    _unless: tuple[str, ...]
    _where: tuple[str, ...]

    def __init__(
        self,
        *,
        target: str | Iterable[str],
        edits: "Edits",
        requires: Texts = None,
        unless: Texts = None,
        where: Texts = None,
    ) -> None:
        several = isinstance(edits, Iterable) and not isinstance(edits, Edit | str)
        vars(self).update(
            _targets=tuple(map(Target.parse, texts("target=", target))),
            _edits=tuple(map(as_edit, edits if several else [edits])),  # type: ignore[arg-type]
            _requires=texts("requires=", requires),
            _unless=texts("unless=", unless),
            _where=texts("where=", where),
        )
        if not self._targets or not self._edits:
            raise RewriteError("a transform needs at least one target and one edit")


class Transform(_Value):
    """A named change to library code. Give `target` and `edits`, or else `parts`.

    `requires`, `unless` and `where` given beside `parts` hold for each of them.
    """

    name: str
    _parts: tuple[Part, ...]
    _phase: str
    _after: tuple[str, ...]
    _is_ad_hoc: bool = False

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
        for what, text in (("a transform's name", name), ("phase=", phase)):
            if not isinstance(text, str) or not text.strip() or not text.isprintable():
                raise RewriteError(f"{what} must be one line of text, not {text!r}")
        if parts is None and target is not None and edits is not None:
            parts = [Part(target=target, edits=edits)]
        elif parts is None or target is not None or edits is not None:
            raise RewriteError(f"{name}: give both target= and edits=, or else parts= alone")
        parts = list(parts) if isinstance(parts, Iterable) else []
        if not parts or not all(isinstance(part, Part) for part in parts):
            raise RewriteError(f"{name}: parts= takes a list of one or more Part(...)")
        requires = texts("requires=", requires)
        unless, where = texts("unless=", unless), texts("where=", where)
        guarded = tuple(
            Part(
                target=map(str, part._targets),
                edits=part._edits,
                requires=requires + part._requires,
                unless=unless + part._unless,
                where=part._where or where,
            )
            for part in parts
        )
        vars(self).update(name=name, _parts=guarded, _phase=phase, _after=texts("after=", after))

    def __repr__(self) -> str:
        return f"<Transform {self.name}>"


def ad_hoc(edits: list[Edit]) -> Transform:
    """Edits that were given without a transform. Its name describes it, and need not be unique."""
    transform = Transform("edits", target="any:function", edits=edits)
    vars(transform).update(name=", ".join(map(str, edits)), _is_ad_hoc=True)
    return transform


def targets(transform: Transform) -> list[Target]:
    """Every target of every part, each once."""
    return list(dict.fromkeys(t for part in transform._parts for t in part._targets))
