"""From the arguments of `rewrite` and `plan` to what is asked of the planner."""

from collections.abc import Iterator
from itertools import groupby
from types import FunctionType
from typing import NamedTuple

from rewriter import providers
from rewriter.edits import as_edit
from rewriter.errors import ForeignError, RewriteError
from rewriter.install import running, unwrapping
from rewriter.locate.installed import Installed
from rewriter.locate.target import Target
from rewriter.planning.planner import Request
from rewriter.transform import Transform, ad_hoc, targets


class Call(NamedTuple):
    requests: list[Request]
    given: dict[Target, tuple[FunctionType, object]]


def read(what: object, changes: tuple[object, ...]) -> Call:
    if isinstance(what, Transform) or (isinstance(what, str) and ":" not in what):
        if changes:
            raise RewriteError(
                f"{what!r} is taken as a transform, which stands alone. Before edits, give a "
                "function or a target string such as 'module:Class.method'"
            )
        return Call([Request.whole(transform(what))], {})
    given = {}
    if isinstance(what, str):
        target = Target.parse(what)
    else:
        live = unwrapping.real_function(what)
        target = _name(live, strict=not changes)
        given[target] = (live, what)
    if not changes:
        changes = tuple(each for each in providers.defaults() if _naming(each, target))
    if not changes:
        raise RewriteError(f"no default transform names {target}: give edits or a transform too")
    return Call(list(_requests(target, changes)), given)


def transform(given: object) -> Transform:
    if isinstance(given, str):
        return providers.by_name(given)
    if not isinstance(given, Transform):
        raise RewriteError(f"expected a Transform or its name, not {given!r}")
    return given


def _name(live: FunctionType, strict: bool) -> Target:
    try:
        return running.locate(live).target
    except ForeignError:
        if strict:
            raise
        # The planner meets the same error, and reports it as an outcome.
        return Target(str(live.__module__), live.__qualname__)


def _requests(target: Target, changes: tuple[object, ...]) -> Iterator[Request]:
    for is_named, group in groupby(changes, lambda each: isinstance(each, Transform | str)):
        if is_named:
            yield from (_aimed(transform(each), target) for each in group)
        else:
            yield _aimed(ad_hoc([as_edit(each) for each in group]), target)


def _aimed(chosen: Transform, target: Target) -> Request:
    """The whole of a transform that names the target; else its edits on that target alone."""
    if names := _naming(chosen, target):
        aims = ((p, tuple(target if t in names else t for t in p._targets)) for p in chosen._parts)
        return Request(chosen, tuple(aims))
    parts = [p for p in chosen._parts if any(t.covers(target) for t in p._targets)]
    if not parts and any(part._edits != chosen._parts[0]._edits for part in chosen._parts):
        listed = ", ".join(map(str, targets(chosen)))
        raise RewriteError(f"{chosen.name} has several parts, and none is for {target}: {listed}")
    return Request(chosen, tuple((part, (target,)) for part in parts or chosen._parts[:1]))


def _naming(chosen: Transform, target: Target) -> list[Target]:
    """Those of a transform's targets that are this one, perhaps by way of a re-export."""
    if chosen._is_ad_hoc:
        return []
    alike = [t for t in targets(chosen) if t.qualname == target.qualname and not t.is_glob]
    return [each for each in alike if each == target or _home(each) == _home(target)]


def _home(target: Target) -> str:
    found = Installed().follow(target)
    return found[0].module if found else target.module
