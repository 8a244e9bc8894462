"""`only_instance=True`: planning for the method of one object."""

from collections.abc import Iterator
from functools import partial
from types import FunctionType, MethodType
from typing import Any

from rewriter.errors import DriftError, RewriteError
from rewriter.locate import Definition, Function, find_functions
from rewriter.model import Part, Target, Transform
from rewriter.planning.subject import Layer, Subject
from rewriter.runtime.install import applying, registry, running, undoing, unwrapping
from rewriter.runtime.install.reaching import LivePlanner
from rewriter.runtime.install.registry import Swap
from rewriter.runtime.install.running import Running
from rewriter.runtime.install.variants import Variant, key_for


class Single(Running):
    """A method as one instance has it. `own` is that instance's `__dict__`."""

    hazards: tuple[str, ...] = ()

    def __init__(
        self, live: FunctionType, function: Function, own: dict[str, Any], blank: Variant | None
    ) -> None:
        super().__init__(live, function)
        self.own, self.blank, self.key = own, blank, key_for(function.target)
        self.beneath = self.layers
        self.layers = self.installed = own[self.key].layers if self.key in own else ()

    def check_variants(self, layers: tuple[Layer, ...]) -> None:
        """Those of other instances stay as they are."""

    def remarks(self) -> tuple[str, ...]:
        return "for one instance alone", *self.hazards, *super().remarks()

    def swap(self) -> Swap:
        if not self.layers and not self.blank:
            return self.swap_to(self.beneath, [], partial(self.own.pop, self.key, None))
        variant = self.blank or Variant()  # A new one, since copies share the old.
        variant.target, variant.layers = self.definition.target, self.layers
        variant.function = self.function_of(self.beneath + self.layers)
        return self.swap_to(self.beneath, [variant], partial(self.own.update, {self.key: variant}))


class InstancePlanner(LivePlanner):
    def __init__(
        self,
        live: FunctionType,
        own: dict[str, Any],
        aimed: dict[Transform, tuple[Part, ...]],
        blank: Variant | None = None,
        kind: type = object,
    ) -> None:
        super().__init__(aimed=aimed)
        self.live, self.own, self.blank, self.kind = live, own, blank, kind

    def find(self, target: Target, part: Part) -> list[Subject]:
        subject = Single(self.live, running.locate(self.live), self.own, self.blank)
        subject.hazards = tuple(_hazards(self.kind))
        return [self.staged.setdefault(self.live, subject)]


def method_of(given: object) -> tuple[FunctionType, object]:
    """The function and the instance, also from a wrapper that a hook has put there."""
    bound = [path[-1] for path in unwrapping.behind(given) if type(path[-1]) is MethodType]
    if not bound or isinstance(bound[0].__self__, type):
        what = "a class method" if bound else repr(given)
        raise RewriteError(
            f"only_instance=True takes an object's method, as in model.forward, not {what}"
        )
    instance, live = bound[0].__self__, unwrapping.real_function(given)
    # A wrapper without `functools.wraps` hides which method it stands for.
    classes = {each.__qualname__ for each in type(instance).__mro__}
    inner = (path[-1] for path in unwrapping.behind(given) if type(path[-1]) is FunctionType)
    methods = (f for f in (live, *inner) if f.__code__.co_qualname.rpartition(".")[0] in classes)
    live, kind = next(methods, live), type(instance).__name__
    if (name := live.__code__.co_name).startswith("__") and name.endswith("__"):
        raise RewriteError(
            f"only_instance=True cannot change {name}, which Python looks up on the class: "
            f"change it for every {kind}, or change a method that it calls"
        )
    if not type(instance).__dictoffset__:
        raise RewriteError(
            f"this {kind} has no __dict__, in which only_instance=True keeps a change"
        )
    return live, instance


def _hazards(kind: type) -> Iterator[str]:
    """Notes on a class that copies only a part of an instance's `__dict__`, or saves all of it."""
    methods = {name: each for base in kind.__mro__[::-1] for name, each in vars(base).items()}
    for name, method in methods.items():
        spelled = getattr(getattr(method, "__code__", None), "co_names", None)
        if type(method) is not FunctionType or spelled is None:
            continue
        takes_all = not {"__dict__", "vars", "super"}.isdisjoint(spelled)
        if name in ("__getstate__", "__reduce__", "__reduce_ex__") and not takes_all:
            yield f"copies and pickles may run stock, since {kind.__name__} has its own {name}"
        elif (
            name.endswith("_dict") and "__dict__" in spelled and not name.startswith(("_", "load"))
        ):
            yield f"{kind.__name__}.{name}() may hold the change: undo it before saving"


def check_aim(
    transforms: list[Transform], parts: dict[Transform, tuple[Part, ...]], at: Target
) -> None:
    for transform in transforms:
        for part in parts.get(transform, transform.parts):
            if part.rebinds:
                raise RewriteError(
                    f"only_instance=True changes a method, which {part.edits[0]} does not: "
                    "use override(), or set the instance's attribute yourself"
                )
            if at not in part.targets:
                raise RewriteError(
                    f"{transform.name} changes {part.targets[0]} too, so it cannot be installed "
                    "with only_instance=True"
                )


def remove(live: FunctionType, instance: object, units: set[object] | None = None) -> None:
    """Take these changes, or all, from one instance. Its copies keep theirs."""
    own = vars(instance)
    while (record := registry.look_up(live)[0]) and key_for(record.function.target) in own:
        subject = Single(live, record.function, own, None)
        gone = {layer.change.unit for layer in subject.layers} if units is None else units
        if registry.commit([undoing.without(subject, gone)]):
            break
    # With the last variant gone, the class's function need not look for one any more.
    while (record := registry.look_up(live)[0]) and not registry.variants(record):
        if not record.variants or registry.commit([Running(live, record.function).swap()]):
            break


def revive(blank: Variant, target: Target, transforms: list[Transform]) -> None:
    """Fill a variant that is being unpickled."""
    looking = LivePlanner()
    definitions: list[Definition] = [*find_functions(looking.library, target)]
    found = looking.reach(definitions)[0] if definitions else None
    if not isinstance(found, Running):
        raise DriftError(f"the pickled object has changes on {target}, which is not running here")
    planner = partial(InstancePlanner, found.live, {}, {}, blank)
    applying.install(transforms, planner)
    while not hasattr(blank, "function"):  # None is needed on this release.
        registry.commit([Single(found.live, found.definition, {}, blank).swap()])
