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
from rewriter.runtime.install.live_planner import AimedParts, LivePlanner, PassedFunction


class Request(Value):
    """What one call asks for."""

    transforms: list[Transform]
    make_planner: Callable[[], LivePlanner]  # Installing may have to plan more than once.


def read(what: object, patches: tuple[object, ...], only_instance: bool) -> Request:
    """Turn the arguments of `rewrite(what, *patches, only_instance=...)` into a request.

    `patches` are the edits and transforms that follow `what`, which is one of:

    - an object's method, with `only_instance`;
    - a transform or its name, which brings its own targets;
    - a target string;
    - a class or function whose name is to get another value, by `assign` or `define`;
    - a function to edit.
    """
    if only_instance:
        return _for_instance(what, patches)
    is_transform_name = isinstance(what, str) and ":" not in what  # Every target has a colon.
    if isinstance(what, Transform) or is_transform_name:
        if patches:
            raise RewriteError(
                f"{what!r} is taken as a transform, which stands alone. Before edits, give a "
                "function or a target string such as 'module:Class.method'"
            )
        return Request([providers.as_transform(what)], LivePlanner)

    passed_function = None  # Without one, the planner looks the target up by its name.
    if isinstance(what, str):
        target = Target.parse(what)
    elif any(isinstance(patch, Rebind) for patch in patches):
        target = _binding_of(what)
    else:
        live = decorators.real_function(what)
        target = _target_of(live, needs_source=not patches)
        passed_function = PassedFunction(target=target, live=live, passed=what)
    transforms = _transforms(target, patches)
    return Request(transforms, partial(LivePlanner, passed_function, _aim(transforms, target)))


def _for_instance(what: object, patches: tuple[object, ...]) -> Request:
    """The request for `only_instance=True`, where `what` is an object's method."""
    # Imported here, for the sake of a warm start.
    from rewriter.runtime.install.instances import eligibility
    from rewriter.runtime.install.variants import InstancePlanner

    method = eligibility.bound_method(what)
    target = _target_of(method.live, needs_source=not patches)
    transforms = _transforms(target, patches)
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
    """The target of a function's `def`.

    Foreign code has no `def`, so the name that it states is used, unless `needs_source`. Callers
    set that if the target is to choose the default transforms, for which a stated name is not
    enough.
    """
    try:
        return source_lookup.definition_of(live).target
    except ForeignError:
        if needs_source:
            raise
        # The planner meets the same error, and reports it as an outcome.
        return Target(str(live.__module__), live.__qualname__)


def _transforms(target: Target, patches: tuple[object, ...]) -> list[Transform]:
    """The patches as transforms, in order. Edits that stand side by side become one transform.

    With no patches, it gives the default transforms that name the target.
    """
    if not patches:
        return _default_transforms(target)
    transforms: list[Transform] = []
    for are_transforms, group in groupby(patches, lambda patch: isinstance(patch, Transform | str)):
        if are_transforms:
            transforms += [providers.as_transform(patch) for patch in group]
        else:
            transforms.append(AdHoc(target, tuple(as_edit(patch) for patch in group)))
    return transforms


def _default_transforms(target: Target) -> list[Transform]:
    """The default transforms that name a target. Raises if there is none."""
    defaults = [transform for transform in providers.defaults() if _names_for(target, transform)]
    if not defaults:
        raise RewriteError(
            f"no default transform names {target}: give edits or a transform too. "
            "For a transform of your own, pass the object alone"
        )
    return defaults


def _aim(transforms: list[Transform], target: Target) -> AimedParts:
    """Each transform's parts, aimed at the target. An `AdHoc` one was made for it already."""
    return {
        transform: _aimed_parts(transform, target)
        for transform in transforms
        if not isinstance(transform, AdHoc)
    }


def _aimed_parts(transform: Transform, target: Target) -> tuple[Part, ...]:
    """The parts to install when a caller has passed this target with a transform.

    A transform that names the target is kept whole, with the caller's spelling of that name. Any
    other gives only the parts that suit the target, and those get it as their one target.
    """
    names = _names_for(target, transform)
    if not names:
        return tuple(replaced(part, targets=(target,)) for part in _parts_for(target, transform))
    aimed = []
    for part in transform.parts:
        targets = tuple(target if own in names else own for own in part.targets)
        aimed.append(replaced(part, targets=targets))
    return tuple(aimed)


def _parts_for(target: Target, transform: Transform) -> list[Part]:
    """The parts to use on a target that the transform does not name.

    The first of these that exists is taken: the parts with a glob that covers the target; the first
    part, if all have the same edits; the parts with a glob for methods of the same name.
    """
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
            if own.is_glob or own.spelled != target.spelled:  # `spelled` leaves out the module.
                continue
            # A re-export is the same function, but another binding.
            if own == target or (not part.rebinds and _home_module(own) == _home_module(target)):
                names.append(own)
    return names


def _home_module(target: Target) -> str:
    """The module that defines what a target names, or the target's own if source cannot tell."""
    origin = find_origin(Installed(), target)
    return origin.source.module if origin else target.module
