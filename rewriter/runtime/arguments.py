"""From the arguments of `rewrite` and `plan` to transforms, and a planner that is aimed as asked.

A caller may name a target and give a transform that has targets of its own. Aiming decides which of
the transform's parts are then meant, and puts the caller's target in them.
"""

from collections.abc import Callable
from functools import partial
from itertools import groupby
from types import FunctionType

from rewriter.errors import ForeignError, RewriteError
from rewriter.loading import providers
from rewriter.locate import Installed, find_origin
from rewriter.model import AdHoc, Part, Rebind, Target, Transform, Value, as_edit, replaced
from rewriter.runtime.install import decorators
from rewriter.runtime.install.functions import source_lookup
from rewriter.runtime.install.live_planner import AimedParts, GivenFunction, LivePlanner


class Request(Value):
    """What one call asks for."""

    transforms: list[Transform]
    make_planner: Callable[[], LivePlanner]  # Installing may have to plan more than once.


def read(what: object, changes: tuple[object, ...], only_instance: bool) -> Request:
    """The request of `rewrite(what, *changes, only_instance=...)`."""
    if only_instance:
        return _for_instance(what, changes)
    if isinstance(what, Transform) or (isinstance(what, str) and ":" not in what):
        if changes:
            raise RewriteError(
                f"{what!r} is taken as a transform, which stands alone. Before edits, give a "
                "function or a target string such as 'module:Class.method'"
            )
        return Request([providers.as_transform(what)], LivePlanner)

    given = None
    if isinstance(what, str):
        target = Target.parse(what)
    elif any(isinstance(change, Rebind) for change in changes):
        target = _binding_of(what)
    else:
        live = decorators.real_function(what)
        target = _target_of(live, needs_source=not changes)
        given = GivenFunction(target=target, live=live, passed=what)
    transforms = _transforms(target, changes)
    return Request(transforms, partial(LivePlanner, given, _aim(transforms, target)))


def _for_instance(what: object, changes: tuple[object, ...]) -> Request:
    # Imported here, for the sake of a warm start.
    from rewriter.runtime.install.instances import eligibility
    from rewriter.runtime.install.variants import InstancePlanner

    method = eligibility.bound_method(what)
    target = _target_of(method.live, needs_source=not changes)
    transforms = _transforms(target, changes)
    aimed = _aim(transforms, target)
    for transform in transforms:
        eligibility.check_parts(transform, aimed.get(transform, transform.parts), target)
    return Request(transforms, partial(InstancePlanner, method, aimed))


def _binding_of(value: object) -> Target:
    """The name under which a class or a function was defined."""
    module = getattr(value, "__module__", None)
    qualname = getattr(value, "__qualname__", None)
    # "<" stands in the name of a lambda, and of all that is defined inside a function.
    if not isinstance(module, str) or not isinstance(qualname, str) or "<" in qualname:
        raise RewriteError(
            f"{value!r} does not say which name it goes by: for assign() and define(), "
            "give a target string such as 'module:NAME'"
        )
    return Target(module, qualname)


def _target_of(live: FunctionType, needs_source: bool) -> Target:
    """A function's target. For foreign code, what it calls itself will do unless `needs_source`."""
    try:
        return source_lookup.definition_of(live).target
    except ForeignError:
        if needs_source:
            raise
        # The planner meets the same error, and reports it as an outcome.
        return Target(str(live.__module__), live.__qualname__)


def _transforms(target: Target, changes: tuple[object, ...]) -> list[Transform]:
    """The changes as transforms. Each run of bare edits becomes one."""
    if not changes:
        return _default_transforms(target)
    transforms: list[Transform] = []
    for are_transforms, run in groupby(changes, lambda change: isinstance(change, Transform | str)):
        if are_transforms:
            transforms += [providers.as_transform(change) for change in run]
        else:
            transforms.append(AdHoc(target, tuple(as_edit(change) for change in run)))
    return transforms


def _default_transforms(target: Target) -> list[Transform]:
    defaults = [transform for transform in providers.defaults() if _names_for(target, transform)]
    if not defaults:
        raise RewriteError(
            f"no default transform names {target}: give edits or a transform too. "
            "For a transform of your own, pass the object alone"
        )
    return defaults


def _aim(transforms: list[Transform], target: Target) -> AimedParts:
    return {
        transform: _aimed_parts(transform, target)
        for transform in transforms
        if not isinstance(transform, AdHoc)
    }


def _aimed_parts(transform: Transform, target: Target) -> tuple[Part, ...]:
    """The whole of a transform that names the target. Of any other, its edits for that target."""
    names = _names_for(target, transform)
    if not names:
        return tuple(replaced(part, targets=(target,)) for part in _parts_for(target, transform))
    aimed = []
    for part in transform.parts:
        targets = tuple(target if own in names else own for own in part.targets)
        aimed.append(replaced(part, targets=targets))
    return tuple(aimed)


def _parts_for(target: Target, transform: Transform) -> list[Part]:
    """The parts to use on a target that the transform does not name."""
    covering = [part for part in transform.parts if any(own.covers(target) for own in part.targets)]
    if covering:
        return covering
    first = transform.parts[0]
    if all(part.edits == first.edits for part in transform.parts):
        return [first]

    # A part for any `*Model.forward` is the one for the `forward` of a user's own class.
    ending = "." + target.qualname.rpartition(".")[2]
    for_namesakes = [
        part
        for part in transform.parts
        if any(own.is_glob and own.qualname.endswith(ending) for own in part.targets)
    ]
    if not for_namesakes:
        targets = ", ".join(map(str, transform.targets))
        raise RewriteError(
            f"{transform.name} has several parts, and none is for {target}: {targets}"
        )
    return list(dict.fromkeys(for_namesakes))


def _names_for(target: Target, transform: Transform) -> list[Target]:
    """The transform's own targets that mean this one, directly or by way of a re-export."""
    names = []
    for part in transform.parts:
        for own in part.targets:
            if own.is_glob or own.spelled != target.spelled:
                continue
            # A re-export is the same function, but another binding.
            if own == target or (not part.rebinds and _home_module(own) == _home_module(target)):
                names.append(own)
    return names


def _home_module(target: Target) -> str:
    """The module that defines what a target names."""
    origin = find_origin(Installed(), target)
    return origin.source.module if origin else target.module
