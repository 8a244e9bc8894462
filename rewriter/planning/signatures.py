"""Whether one function accepts every call that another accepts.

Throughout, `old` belongs to the function that callers know, and `new` to its replacement. A "star"
is a `*args` or `**kwargs` parameter.
"""

import inspect
import sys
from collections.abc import Collection, Iterable
from inspect import Parameter, Signature
from types import FunctionType
from typing import Any

from rewriter.model import Value, held_objects

_POSITIONAL = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
_BY_KEYWORD = (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY)
_STARS = {Parameter.VAR_POSITIONAL: "*", Parameter.VAR_KEYWORD: "**"}


def of_object(function: Any) -> Signature:
    """The signature that decides which calls a callable really accepts.

    `inspect.signature` follows every `__wrapped__`. That is right for a decorator that passes its
    arguments on, and wrong for a replacement that used `functools.wraps` only to copy a name. So
    for plain functions, this follows `__wrapped__` only through decorators of the first kind.
    """
    while type(function) is FunctionType:
        own = stated(function, follow_wrapped=False)
        if not _passes_calls_on(function, own):
            return own
        function = vars(function)["__wrapped__"]
    return stated(function)


def _passes_calls_on(function: FunctionType, own: Signature) -> bool:
    """Whether a function looks like a decorator's wrapper that forwards its arguments.

    It must take both `*args` and `**kwargs`, and have its `__wrapped__` in its closure or its
    defaults. `own` is the function's own signature.
    """
    wrapped = vars(function).get("__wrapped__")
    if wrapped is None:
        return False
    takes_both_stars = all(_has_kind(own.parameters.values(), star) for star in _STARS)
    return takes_both_stars and any(held is wrapped for held in held_objects(function))


def stated(function: Any, follow_wrapped: bool = True) -> Signature:
    """`inspect.signature`, but an annotation that names something undefined does not raise.

    From Python 3.14, annotations are evaluated when the signature is read.
    """
    if sys.version_info >= (3, 14):
        import annotationlib

        form = annotationlib.Format.FORWARDREF
        return inspect.signature(function, follow_wrapped=follow_wrapped, annotation_format=form)
    return inspect.signature(function, follow_wrapped=follow_wrapped)


def differences(
    old: Signature, new: Signature, unnamed: int, ignored: Collection[str]
) -> list[str]:
    """Why `new` does not accept every call of `old`, in phrases such as "lacks `mask`".

    The list is empty if it does. `unnamed` is the number of leading arguments that always come by
    position, as `self` does, so that their names do not matter. Nothing is said of the parameters
    named in `ignored`.
    """
    olds = list(old.parameters.values())
    news = list(new.parameters.values())
    for index, parameter in enumerate(olds[:unnamed]):
        if parameter.kind in _POSITIONAL:
            olds[index] = parameter.replace(kind=Parameter.POSITIONAL_ONLY)
    as_written = _Comparison(olds, news).phrases(ignored)
    # An ignored parameter that only one side has shifts the positions of the later ones. So also
    # compare without the ignored parameters, and return the shorter list of differences.
    without_ignored = _Comparison(_without(olds, ignored), _without(news, ignored)).phrases(ignored)
    return min(as_written, without_ignored, key=len)


def with_additions(old: Signature, new: Signature) -> Signature:
    """The signature `old`, extended by the optional parameters that only `new` has.

    For `(a)` and `(x, scale=1)` that is `(a, scale=1)`: `x` is only another name for `a`.
    """
    olds = list(old.parameters.values())
    old_positions = len(_positional(olds))
    has_star_args = _has_kind(olds, Parameter.VAR_POSITIONAL)
    added = []
    for index, parameter in enumerate(new.parameters.values()):
        renames_an_old_one = parameter.kind in _POSITIONAL and index < old_positions
        is_addition = not renames_an_old_one and parameter.name not in old.parameters
        if not is_addition or _is_required(parameter):  # A star counts as required.
            continue
        if has_star_args:  # The old `*args` takes all further positional arguments.
            added.append(parameter.replace(kind=Parameter.KEYWORD_ONLY))
        else:
            added.append(parameter)
    # `Signature` wants positional parameters first, then `*args`, and so on. Kinds sort that way.
    return old.replace(parameters=sorted(olds + added, key=lambda parameter: parameter.kind))


class _Difference(Value):
    """One way in which `new` fails to accept a call of `old`."""

    phrase: str
    names: set[str]  # The parameters that it is about.


class _Counterparts(Value):
    """An old parameter, and the new ones that a caller's argument for it would reach."""

    old: Parameter
    by_position: Parameter | None  # The new parameter at its position.
    by_name: Parameter | None  # The new parameter of its name, if both take a keyword.

    @property
    def receiver(self) -> Parameter | None:
        """The new parameter that should get the argument, however it is passed."""
        if self.old.kind == Parameter.POSITIONAL_ONLY:
            return self.by_position
        return self.by_name


class _Comparison:
    """Compares two lists of parameters when it is made. `phrases` then gives the differences."""

    def __init__(self, olds: list[Parameter], news: list[Parameter]) -> None:
        """Records what is wrong for each old parameter, then each new one that no call fills."""
        self.olds = olds
        self.news = news
        self.new_positional = _positional(news)
        self.new_by_name = {new.name: new for new in news if new.kind in _BY_KEYWORD}
        self.altered: list[_Difference] = []  # Renamed, or without its default.
        self.unpaired: list[_Difference] = []  # Only one of the two functions has it.
        self.moved: list[_Difference] = []  # At another position, or of another kind.
        self.paired: set[str] = set()  # The new parameters that stand for an old one.
        for index, old in enumerate(olds):
            if old.kind not in _STARS:
                self._record_difference(self._counterparts(old, index))
            elif not _has_kind(news, old.kind):
                star = _STARS[old.kind]
                self.unpaired.append(_Difference(f"lacks `{star}{old.name}`", {old.name}))
        for new in news:
            if new.kind not in _STARS and _is_required(new) and new.name not in self.paired:
                self.unpaired.append(_Difference(f"requires `{new.name}`", {new.name}))

    def phrases(self, ignored: Collection[str]) -> list[str]:
        """The differences in words, leaving out each that is about an ignored parameter."""
        # An added or removed parameter moves all later ones, so then moves are not worth listing.
        found = self.altered + (self.unpaired or self.moved)
        return [difference.phrase for difference in found if difference.names.isdisjoint(ignored)]

    def _counterparts(self, old: Parameter, index: int) -> _Counterparts:
        """Finds the new parameters at the position (`index`) and with the name of an old one."""
        by_position = None
        if old.kind in _POSITIONAL and index < len(self.new_positional):
            by_position = self.new_positional[index]
        by_name = self.new_by_name.get(old.name) if old.kind in _BY_KEYWORD else None
        return _Counterparts(old, by_position, by_name)

    def _record_difference(self, counterparts: _Counterparts) -> None:
        """Records what is wrong, if anything, for one old parameter that is not a star.

        The cases, in order:

        - Its argument arrives however it is passed, so only a default can be missing.
        - `new` has its name, but at another position or as another kind: it has moved.
        - A name that `old` lacks stands at its position: it was renamed.
        - Otherwise `new` lacks it.
        """
        name = counterparts.old.name
        in_place = counterparts.by_position
        if partner := counterparts.by_name or in_place:
            self.paired.add(partner.name)
        if self._fits_by_position(counterparts) and self._fits_by_name(counterparts):
            self._record_missing_default(counterparts)
        elif counterparts.by_name or (in_place and in_place.name == name):
            phrase = f"takes `{name}` in another place, or in another way"
            self.moved.append(_Difference(phrase, {name}))
        elif in_place and not self._is_old_name(in_place.name):
            phrase = f"has `{in_place.name}` in the place of `{name}`"
            self.altered.append(_Difference(phrase, {name, in_place.name}))
        else:
            self.unpaired.append(_Difference(f"lacks `{name}`", {name}))

    def _fits_by_position(self, counterparts: _Counterparts) -> bool:
        """Whether positional arguments still go to the right place, for this one old parameter."""
        # If a new parameter has this position, it must be the one that should get the argument.
        if counterparts.by_position is not None:
            return counterparts.by_position is counterparts.receiver
        # No new parameter has this position, so a positional argument could only go to `*args`.
        needs_star_args = counterparts.old.kind in _POSITIONAL
        if needs_star_args and not _has_kind(self.news, Parameter.VAR_POSITIONAL):
            return False
        # The new parameter of the same name must not catch some other positional argument. With
        # the old f(a, *, b) and the new f(b, a), the call f(1, b=2) would give `b` two values.
        namesake = counterparts.by_name
        return namesake is None or not self._can_be_filled_by_position(namesake)

    def _can_be_filled_by_position(self, new: Parameter) -> bool:
        """Whether an old call can have enough positional arguments to reach this parameter."""
        if new.kind not in _POSITIONAL:
            return False
        if _has_kind(self.olds, Parameter.VAR_POSITIONAL):
            return True
        return self.new_positional.index(new) < len(_positional(self.olds))

    def _fits_by_name(self, counterparts: _Counterparts) -> bool:
        """Whether calls that pass this argument by name still work. True if no call can."""
        if counterparts.old.kind == Parameter.POSITIONAL_ONLY or counterparts.by_name:
            return True
        return _has_kind(self.news, Parameter.VAR_KEYWORD)

    def _record_missing_default(self, counterparts: _Counterparts) -> None:
        """Records a difference if the new parameter is required and an old call may omit it."""
        old = counterparts.old
        receiver = counterparts.receiver
        if receiver is None or not _is_required(receiver):  # A star gets it, or it has a default.
            return
        # A call leaves `receiver` unfilled if its argument lands in `*args`, or if the call relies
        # on the old default.
        may_go_to_star_args = old.kind in _POSITIONAL and counterparts.by_position is None
        if may_go_to_star_args or not _is_required(old):
            phrase = f"has no default for `{old.name}`"
            self.altered.append(_Difference(phrase, {old.name, receiver.name}))

    def _is_old_name(self, name: str) -> bool:
        return any(old.name == name and old.kind not in _STARS for old in self.olds)


def _positional(parameters: list[Parameter]) -> list[Parameter]:
    return [parameter for parameter in parameters if parameter.kind in _POSITIONAL]


def _without(parameters: list[Parameter], names: Collection[str]) -> list[Parameter]:
    return [parameter for parameter in parameters if parameter.name not in names]


def _has_kind(parameters: Iterable[Parameter], kind: int) -> bool:
    return any(parameter.kind == kind for parameter in parameters)


def _is_required(parameter: Parameter) -> bool:
    """Whether a parameter has no default. That is also true of `*args` and `**kwargs`."""
    return parameter.default is Parameter.empty
