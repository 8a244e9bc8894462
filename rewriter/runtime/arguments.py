"""From the arguments of `rewrite` and `plan` to transforms, and a planner for them.

In `rewrite(MyModel.forward, transform)` the caller names a target, though the transform has targets
of its own. To *aim* the transform is to choose which of its parts are meant, and to put the
caller's target in those parts.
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
    """What one call of `rewrite` or `plan` asks for."""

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
        return _request_for_instance(what, patches)
    is_transform_name = isinstance(what, str) and ":" not in what  # Every target has a colon.
    if isinstance(what, Transform) or is_transform_name:
        if patches:
            raise RewriteError(
                f"{what!r} is taken as a transform, which stands alone. Before edits, give a "
                "function or a target string such as 'module:Class.method'"
            )
        return Request([providers.as_transform(what)], LivePlanner)
    return _request_for_target(what, patches)


def _request_for_target(what: object, patches: tuple[object, ...]) -> Request:
    """The request to make `patches` on what the caller has named or passed as `what`.

    rewrite("lib:f", replace(...))    a target string
    rewrite(lib.Model, assign(Mine))  an object whose name is to get another value
    rewrite(lib.f, replace(...))      a function to edit
    """
    passed_function = None  # Without one, the planner looks the target up by its name.
    if isinstance(what, str):
        target = Target.parse(what)
    elif any(isinstance(patch, Rebind) for patch in patches):
        target = _binding_of(what)
    else:
        live = decorators.real_function(what)
        target = _target_of(live, needs_source=not patches)
        passed_function = PassedFunction(target=target, live=live, passed=what)
    transforms = _as_transforms(target, patches)
    aimed = _aim(transforms, target)
    return Request(transforms, partial(LivePlanner, passed_function, aimed))


def _request_for_instance(what: object, patches: tuple[object, ...]) -> Request:
    """The request for `only_instance=True`, where `what` is an object's method.

    Raises `RewriteError` if a transform would change anything but that method.
    """
    # Imported here, for the sake of a warm start.
    from rewriter.runtime.install.instances import eligibility
    from rewriter.runtime.install.variants import InstancePlanner

    method = eligibility.bound_method(what)
    target = _target_of(method.live, needs_source=not patches)
    transforms = _as_transforms(target, patches)
    aimed = _aim(transforms, target)
    for transform in transforms:
        eligibility.check_parts(transform, aimed.get(transform, transform.parts), target)
    return Request(transforms, partial(InstancePlanner, method, aimed))


def _binding_of(value: object) -> Target:
    """The target for the name under which a class or a function was defined."""
    module = getattr(value, "__module__", None)
    qualname = getattr(value, "__qualname__", None)
    # No module binds a name with "<" in it: "<lambda>", or "f.<locals>.g".
    if not isinstance(module, str) or not isinstance(qualname, str) or "<" in qualname:
        raise RewriteError(
            f"{value!r} does not say which name it goes by: for assign() and define(), "
            "give a target string such as 'module:NAME'"
        )
    return Target(module, qualname)


def _target_of(live: FunctionType, needs_source: bool) -> Target:
    """The target of the `def` that made a function.

    A foreign function has no such `def` in its module's source. With `needs_source`, that raises
    `ForeignError`; without it, the function's `__module__` and `__qualname__` give the target.
    Callers set `needs_source` when the target will choose the default transforms, since those two
    attributes can say anything.
    """
    try:
        return source_lookup.definition_of(live).target
    except ForeignError:
        if needs_source:
            raise
        # The planner meets the same error, and reports it as an outcome.
        return Target(str(live.__module__), live.__qualname__)


def _as_transforms(target: Target, patches: tuple[object, ...]) -> list[Transform]:
    """The patches as transforms, in order. Adjacent edits become one `AdHoc` transform on `target`.

    So `(edit1, edit2, "my-fix", edit3)` gives `AdHoc(edit1, edit2)`, my-fix and `AdHoc(edit3)`.
    With no patches, the result is the default transforms that name the target.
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
    defaults = [
        transform for transform in providers.defaults() if _targets_naming(target, transform)
    ]
    if not defaults:
        raise RewriteError(
            f"no default transform names {target}: give edits or a transform too. "
            "For a transform of your own, pass the object alone"
        )
    return defaults


def _aim(transforms: list[Transform], target: Target) -> AimedParts:
    """For each transform, the parts to install on the target that the caller has chosen.

    An `AdHoc` transform is left out, since it was made for that target.
    """
    return {
        transform: _aimed_parts(transform, target)
        for transform in transforms
        if not isinstance(transform, AdHoc)
    }


def _aimed_parts(transform: Transform, target: Target) -> tuple[Part, ...]:
    """The parts to install when a caller has passed this target with a transform.

    Say the transform has parts for `lib:A.f` and `lib:B.g`. Passing `A.f`, which it names, keeps
    both parts. Passing the user's own `Mine.f` keeps only the parts that suit that method, each
    with `Mine.f` as its only target.
    """
    own_names = _targets_naming(target, transform)
    if not own_names:
        return tuple(replaced(part, targets=(target,)) for part in _parts_for(target, transform))
    aimed = []
    for part in transform.parts:
        # An own name may be a re-export, and the planner knows the passed function as `target`.
        targets = tuple(target if own in own_names else own for own in part.targets)
        aimed.append(replaced(part, targets=targets))
    return tuple(aimed)


def _parts_for(target: Target, transform: Transform) -> list[Part]:
    """The parts to use on a target that the transform does not name.

    The first rule that gives any parts decides, and `RewriteError` is raised if none does:

    - the parts with a glob that covers the target;
    - the first part, if all parts have the same edits;
    - the parts with a glob for methods of the target's name.
    """
    covering = [part for part in transform.parts if any(own.covers(target) for own in part.targets)]
    if covering:
        return covering
    first = transform.parts[0]
    if all(part.edits == first.edits for part in transform.parts):
        return [first]
    for_namesakes = [part for part in transform.parts if _has_glob_for_namesakes(part, target)]
    if for_namesakes:
        return list(dict.fromkeys(for_namesakes))
    targets = ", ".join(map(str, transform.targets))
    raise RewriteError(f"{transform.name} has several parts, and none is for {target}: {targets}")


def _has_glob_for_namesakes(part: Part, method: Target) -> bool:
    """Whether a part has a glob for methods of this name: `*Model.forward`, for `Mine.forward`."""
    _, _, name = method.qualname.rpartition(".")
    return any(own.is_glob and own.qualname.endswith(f".{name}") for own in part.targets)


def _targets_naming(target: Target, transform: Transform) -> list[Target]:
    """The transform's targets, globs aside, that name `target` directly or through a re-export.

    For example, `lib:Model.forward` names `lib.models:Model.forward` if `lib` imports that class.
    """
    names = []
    for part in transform.parts:
        for own in part.targets:
            if own.is_glob:
                continue
            # For `assign` and `define`, each module's name is a binding of its own.
            if own == target or (not part.rebinds and _is_same_definition(own, target)):
                names.append(own)
    return names


def _is_same_definition(one: Target, other: Target) -> bool:
    """Whether two targets have the same name, and their modules take it from the same module."""
    has_same_name = one.qualname == other.qualname and one.key == other.key
    return has_same_name and _home_module(one) == _home_module(other)


def _home_module(target: Target) -> str:
    """The module that defines what a target names, or the target's own if source cannot tell."""
    origin = find_origin(Installed(), target)
    return origin.source.module if origin else target.module
