"""What a copy has changed outside its body: in its parameters, its decorators, or `async`.

The `def` line has run by the time an edit is made, so the only such change that an edit can make
is a new keyword-only parameter. Each other change is a `Deviation`.
"""

import ast
from collections.abc import Callable, Iterator
from inspect import Parameter as Kinds

from rewriter.derive.deviation import Deviation, DeviationKind
from rewriter.derive.function_variables import Variables
from rewriter.locate import fingerprint
from rewriter.locate.parameters import Parameter, ParameterKind, parameters_of
from rewriter.locate.syntax import last_name
from rewriter.patterns import Tree
from rewriter.wording import shortened

_QUOTED_WIDTH = 80  # A message quotes at most this many characters of a default or a decorator.
# Decorators that a copy outside a class need not have: the patch applies them as it installs it.
_DESCRIPTORS = {"staticmethod", "classmethod", "property", "cached_property", "setter", "deleter"}
_POSITIONAL = (Kinds.POSITIONAL_ONLY, Kinds.POSITIONAL_OR_KEYWORD)
_STARS: dict[ParameterKind, str] = {Kinds.VAR_POSITIONAL: "*", Kinds.VAR_KEYWORD: "**"}
# How a message names each kind of parameter.
_KIND_NAMES: dict[ParameterKind, str] = {
    Kinds.POSITIONAL_ONLY: "positional-only",
    Kinds.POSITIONAL_OR_KEYWORD: "positional",
    Kinds.KEYWORD_ONLY: "keyword-only",
    **_STARS,
}
_STAYS = "the transform keeps the original's"


def _read_alike(old: ast.expr, new: ast.expr) -> bool:
    return fingerprint.digest(old, in_class=False) == fingerprint.digest(new, in_class=False)


class HeaderComparison:
    """Compares the `def` lines and decorators of an original and its copy.

    - `renamed` has the original's name for each parameter that the copy calls otherwise.
    - `extra` are the copy's parameters that the original lacks.
    - `added` are those of them that `add_parameter` is to give the original.
    - `emptied` are an extra `*args` and `**kwargs` that the body reads.
    """

    def __init__(
        self,
        old: Tree,
        new: Tree,
        *,
        is_method: bool,
        has_receiver: bool = False,
        adds_unread: bool = True,
        are_same: Callable[[ast.expr, ast.expr], bool] = _read_alike,
    ) -> None:
        """`are_same` compares a default or a decorator of the original's with one of the copy's.

        `is_method` says that the copy is defined in a class, and `has_receiver` that the original
        takes `self` or `cls`. With `adds_unread`, a parameter that the body does not read is added
        too, where that makes the transform exact.
        """
        self._old = old
        self._new = new
        self._is_method = is_method
        self._has_receiver = has_receiver
        self._are_same = are_same
        self._olds = _parameters_by_name(old)
        self._news = _parameters_by_name(new)
        self.renamed = self._find_renamed()
        self.extra = [each for each in self._news.values() if self._counterpart(each) is None]
        read = self._read_extras()
        self.emptied = [each for each in read if each.kind in _STARS]
        self.added = [
            each
            for each in self.extra
            if each.kind not in _STARS and (each in read or (adds_unread and self._fits(each)))
        ]
        self.deviations = list(self._find_deviations())

    def position_of(self, parameter: Parameter) -> int | None:
        """The index at which the copy takes a parameter. None if it takes it only by keyword."""
        return list(self._news).index(parameter.name) if parameter.kind in _POSITIONAL else None

    def _counterpart(self, new: Parameter) -> Parameter | None:
        return self._olds.get(self.renamed.get(new.name, new.name))

    def _find_renamed(self) -> dict[str, str]:
        """Pair the parameters that only one side has, where they get the same arguments.

        That is so for two `*args`, two `**kwargs`, and two at one position. But an optional one
        that may be given by keyword is a new parameter, wherever it stands.
        """
        lost = [each for each in self._olds.values() if each.name not in self._news]
        renamed = {}
        for new in self._news.values():
            if new.name in self._olds:
                continue
            is_optional_keyword = new.default is not None and new.kind != Kinds.POSITIONAL_ONLY
            for old in lost:
                position = list(self._olds).index(old.name)
                is_in_place = old.kind in _POSITIONAL and position == self.position_of(new)
                is_same_star = old.kind == new.kind and old.kind in _STARS
                if is_same_star or (is_in_place and not is_optional_keyword):
                    renamed[new.name] = old.name
        return renamed

    def _read_extras(self) -> list[Parameter]:
        if not self.extra:
            return []
        variables = Variables(self._new)

        def is_used(name: str) -> bool:
            uses = [node for node in variables.mentions(name) if not isinstance(node, ast.arg)]
            return any(variables.owner(node, name) is self._new.function for node in uses)

        return [each for each in self.extra if variables.is_inspected or is_used(each.name)]

    def _fits(self, extra: Parameter) -> bool:
        """Whether a parameter is optional, and making it keyword-only shifts no other argument."""
        if extra.default is None or extra.kind == Kinds.POSITIONAL_ONLY:
            return False
        position = self.position_of(extra)
        if position is None:
            return True
        later = list(self._news.values())[position + 1 :]
        if any(each.kind == Kinds.VAR_POSITIONAL for each in later):
            return False
        counterparts = filter(None, map(self._counterpart, later))
        return not any(old.kind in _POSITIONAL for old in counterparts)

    # Deviations

    def _find_deviations(self) -> Iterator[Deviation]:
        if type(self._old.function) is not type(self._new.function):
            is_async = isinstance(self._new.function, ast.AsyncFunctionDef)
            difference = "is `async`" if is_async else "is not `async`"
            yield Deviation(DeviationKind.DEF_LINE, difference, "the original stays as it is")
        yield from self._in_decorators()
        yield from self._in_lost_parameters()
        yield from filter(None, map(self._in_extra_parameter, self.extra))
        for new in self._news.values():
            if old := self._counterpart(new):
                yield from self._in_shared_parameter(old, new)
        yield from self._in_order()

    def _in_lost_parameters(self) -> Iterator[Deviation]:
        effect = "the transform keeps it, and does not read it"
        for new in self._news.values():
            if new.kind == Kinds.VAR_KEYWORD:
                effect += f", nor does it reach {_spelled(new)}"
        for name, old in self._olds.items():
            if name not in self._news and name not in self.renamed.values():
                difference = f"lacks the parameter {_spelled(old)}"
                yield Deviation(DeviationKind.LACKS_PARAMETER, difference, effect)

    def _in_extra_parameter(self, extra: Parameter) -> Deviation | None:
        difference = f"adds the parameter {_spelled(extra)}"
        effect = "the transform takes it only by keyword"
        if extra.kind in _STARS:
            effect = "the transform takes no such arguments"
        elif extra.default is None:
            difference += ", which has no default"
            effect += ", and None without it"
        elif extra.kind == Kinds.POSITIONAL_ONLY:
            difference += ", which is positional-only"
        elif not self._fits(extra):
            difference += " before others that can be given by position"
        elif extra in self.added:
            return None
        if extra.kind not in _STARS and extra not in self.added:
            effect = "its body does not read it, so the transform does not take it"
        return Deviation(DeviationKind.ADDS_PARAMETER, difference, effect)

    def _in_shared_parameter(self, old: Parameter, new: Parameter) -> Iterator[Deviation]:
        """The deviations in a parameter that both sides have: its name, kind and default."""
        differences = []
        is_receiver = self._has_receiver and self.position_of(new) == 0
        if old.name != new.name and old.kind == Kinds.POSITIONAL_OR_KEYWORD and not is_receiver:
            differences.append(
                f"has the parameter {_spelled(new)}, where the original has {_spelled(old)}"
            )
        if old.kind != new.kind:
            was, now = _KIND_NAMES[old.kind], _KIND_NAMES[new.kind]
            differences.append(f"makes the parameter `{new.name}` {now}, which was {was}")
        if difference := self._difference_in_default(new.name, old.default, new.default):
            differences.append(difference)
        for difference in differences:
            yield Deviation(DeviationKind.DEF_LINE, difference, _STAYS)

    def _difference_in_default(
        self, name: str, old: ast.expr | None, new: ast.expr | None
    ) -> str | None:
        if old is None:
            return f"gives `{name}` the default {_quoted(new)}" if new else None
        if new is None:
            return f"takes from `{name}` the default {_quoted(old)}"
        if self._are_same(old, new):
            return None
        if _read_alike(old, new):
            return f"has its own meaning for {_quoted(new)}, the default of `{name}`"
        return f"changes the default of `{name}` from {_quoted(old)} to {_quoted(new)}"

    def _in_order(self) -> Iterator[Deviation]:
        """A deviation if the positional parameters that both sides have are in another order."""
        shared = [old.name for old in map(self._counterpart, self._news.values()) if old]
        positional = [name for name, old in self._olds.items() if old.kind in _POSITIONAL]
        old_order = [name for name in positional if name in shared]
        if old_order != [name for name in shared if name in positional]:
            difference = f"has the parameters in another order than ({', '.join(old_order)})"
            yield Deviation(DeviationKind.DEF_LINE, difference, _STAYS)

    def _in_decorators(self) -> Iterator[Deviation]:
        """The deviations in decorators: one is lost, one is added, or their order differs."""
        ignored = {"wraps"}  # It only helps to install a copy.
        has_descriptor = any(_name_of(each) in _DESCRIPTORS for each in _decorators(self._new))
        if not self._is_method and not has_descriptor:
            ignored |= _DESCRIPTORS
        olds = [each for each in _decorators(self._old) if _name_of(each) not in ignored]
        news = [each for each in _decorators(self._new) if _name_of(each) not in ignored]
        lost = [old for old in olds if not any(self._are_same(old, new) for new in news)]
        gained = [new for new in news if not any(self._are_same(old, new) for old in olds)]
        for old in lost:
            if not any(_read_alike(old, new) for new in gained):
                difference = f"lacks the decorator {_quoted(old, prefix='@')}"
                yield Deviation(DeviationKind.LACKS_DECORATOR, difference, "the transform keeps it")
        for new in gained:
            if any(_read_alike(old, new) for old in lost):
                difference = f"has its own meaning for the decorator {_quoted(new, prefix='@')}"
                yield Deviation(DeviationKind.DEF_LINE, difference, _STAYS)
            else:
                difference = f"adds the decorator {_quoted(new, prefix='@')}"
                yield Deviation(DeviationKind.DEF_LINE, difference, "the transform lacks it")
        is_in_order = len(olds) == len(news) and all(map(self._are_same, olds, news))
        if not lost and not gained and not is_in_order:
            yield Deviation(DeviationKind.DEF_LINE, "has the decorators in another order", _STAYS)


def _decorators(tree: Tree) -> list[ast.expr]:
    return tree.function.decorator_list


def _name_of(decorator: ast.expr) -> str | None:
    return last_name(decorator.func if isinstance(decorator, ast.Call) else decorator)


def _parameters_by_name(tree: Tree) -> dict[str, Parameter]:
    return {parameter.name: parameter for parameter in parameters_of(tree.function.args)}


def _spelled(parameter: Parameter) -> str:
    """A parameter as a message shows it: in backticks, and with its stars if it has any."""
    return f"`{_STARS.get(parameter.kind, '')}{parameter.name}`"


def _quoted(node: ast.expr, prefix: str = "") -> str:
    return f"`{prefix}{shortened(ast.unparse(node), _QUOTED_WIDTH)}`"
