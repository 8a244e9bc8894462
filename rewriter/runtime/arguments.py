"""From the arguments of `rewrite` and `plan` to transforms, and a planner aimed as asked."""

from collections.abc import Callable
from functools import partial
from itertools import groupby
from types import FunctionType

from rewriter.errors import ForeignError, RewriteError
from rewriter.loading import providers
from rewriter.locate import Installed, find_origin
from rewriter.model import AdHoc, Part, Rebind, Target, Transform, as_edit, replaced
from rewriter.runtime.install import running, unwrapping
from rewriter.runtime.install.reaching import LivePlanner


def read(
    what: object, changes: tuple[object, ...], only_instance: bool
) -> tuple[list[Transform], Callable[[], LivePlanner]]:
    if only_instance:
        from rewriter.runtime.install import instances

        live, instance = instances.method_of(what)
        transforms, aimed = _transforms(target := _name(live, strict=not changes), changes)
        instances.check_aim(transforms, aimed, target)
        return transforms, partial(
            instances.InstancePlanner, live, vars(instance), aimed, None, type(instance)
        )
    if isinstance(what, Transform) or (isinstance(what, str) and ":" not in what):
        if changes:
            raise RewriteError(
                f"{what!r} is taken as a transform, which stands alone. Before edits, give a "
                "function or a target string such as 'module:Class.method'"
            )
        return [providers.as_transform(what)], LivePlanner
    given = {}
    if isinstance(what, str):
        target = Target.parse(what)
    elif any(isinstance(each, Rebind) for each in changes):
        target = _home_of(what)
    else:
        live = unwrapping.real_function(what)
        target = _name(live, strict=not changes)
        given[target] = (live, what)
    transforms, aimed = _transforms(target, changes)
    return transforms, lambda: LivePlanner(given, aimed)


def _transforms(
    target: Target, changes: tuple[object, ...]
) -> tuple[list[Transform], dict[Transform, tuple[Part, ...]]]:
    changes = changes or tuple(each for each in providers.defaults() if _naming(each, target))
    if not changes:
        raise RewriteError(
            f"no default transform names {target}: give edits or a transform too. "
            "For a transform of your own, pass the object alone"
        )
    transforms: list[Transform] = []
    for is_named, group in groupby(changes, lambda each: isinstance(each, Transform | str)):
        if is_named:
            transforms += map(providers.as_transform, group)
        else:
            transforms.append(AdHoc(target, tuple(map(as_edit, group))))
    aimed = {each: _aimed(each, target) for each in transforms if not isinstance(each, AdHoc)}
    return transforms, aimed


def _home_of(value: object) -> Target:
    """The name under which a class or a function was defined."""
    module, qualname = (getattr(value, name, None) for name in ("__module__", "__qualname__"))
    if not isinstance(module, str) or not isinstance(qualname, str) or "<" in qualname:
        raise RewriteError(
            f"{value!r} does not say which name it goes by: for assign() and define(), "
            "give a target string such as 'module:NAME'"
        )
    return Target(module, qualname)


def _name(live: FunctionType, strict: bool) -> Target:
    try:
        return running.locate(live).target
    except ForeignError:
        if strict:
            raise
        # The planner meets the same error, and reports it as an outcome.
        return Target(str(live.__module__), live.__qualname__)


def _aimed(chosen: Transform, target: Target) -> tuple[Part, ...]:
    """The whole of a transform that names the target; else its edits on that target alone."""
    if names := _naming(chosen, target):
        return tuple(
            replaced(part, targets=tuple(target if t in names else t for t in part.targets))
            for part in chosen.parts
        )
    parts = [part for part in chosen.parts if any(t.covers(target) for t in part.targets)]
    if not parts and any(part.edits != chosen.parts[0].edits for part in chosen.parts):
        # A part for any `*Model.forward` is the one for the `forward` of a user's own class.
        name = target.qualname.rpartition(".")[2]
        globs = ((part, t) for part in chosen.parts for t in part.targets if t.is_glob)
        parts = [*{part: None for part, t in globs if t.qualname.endswith(f".{name}")}]
        if not parts:
            listed = ", ".join(map(str, chosen.targets))
            raise RewriteError(
                f"{chosen.name} has several parts, and none is for {target}: {listed}"
            )
    return tuple(replaced(part, targets=(target,)) for part in parts or chosen.parts[:1])


def _naming(chosen: Transform, target: Target) -> list[Target]:
    """Those of a transform's targets that are this one, perhaps by way of a re-export."""
    edited = [t for part in chosen.parts for t in part.targets if not part.rebinds or t == target]
    alike = [t for t in edited if t.spelled == target.spelled and not t.is_glob]
    return [each for each in alike if each == target or _home(each) == _home(target)]


def _home(target: Target) -> str:
    found = find_origin(Installed(), target)
    return found.source.module if found else target.module
