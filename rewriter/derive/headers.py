"""What a copy has changed outside its body: new keyword parameters, and what no edit can make."""

import ast
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import NamedTuple

from rewriter.derive.shapes import Code
from rewriter.locate.syntax import last_name

# A patch that is no method of a class gets these where it is installed.
_DESCRIPTORS = {"staticmethod", "classmethod", "property", "cached_property", "setter", "deleter"}
_KINDS = ("positional-only", "positional", "*", "keyword-only", "**")


class Parameter(NamedTuple):
    name: str
    kind: str
    default: ast.expr | None

    def __str__(self) -> str:
        return self.kind * (self.kind in ("*", "**")) + self.name


class Header:
    def __init__(self, old: Code, new: Code, is_method: bool) -> None:
        """`is_method` says whether the copy stands in a class."""
        self.old, self.new, self.is_method = old, new, is_method
        self.olds, self.news = _parameters(old), _parameters(new)
        trailing = list(self.news)
        if not any(each.kind == "*" for each in self.news.values()):
            known = [i for i, name in enumerate(trailing) if self._is_old_positional(name)]
            trailing = trailing[max(known, default=-1) + 1 :]
        else:
            trailing = [name for name in trailing if self.news[name].kind == "keyword-only"]
        fresh = (self.news[name] for name in trailing if name not in self.olds)
        self.added = [each for each in fresh if each.default and each.kind != "positional-only"]

    def obstacles(self) -> Iterator[str]:
        """Each continues "the copy ..."."""
        old, new = self.old.tree.function, self.new.tree.function
        if type(old) is not type(new):
            yield f"is {'not ' * isinstance(new, ast.FunctionDef)}`async`"
        yield from self._decorators()
        news = {name: each for name, each in self.news.items() if each not in self.added}
        lost = [each for name, each in self.olds.items() if name not in news]
        gained = [each for name, each in news.items() if name not in self.olds]
        for mine, theirs in zip_longest(lost, gained):
            if mine and theirs:
                yield f"has the parameter `{theirs}`, where the original has `{mine}`"
            elif mine:
                yield f"lacks the parameter `{mine}`"
            elif theirs.default:
                yield f"adds the parameter `{theirs}` before others that can be given by position"
            else:
                yield f"adds the parameter `{theirs}`, which has no default"
        for name in (name for name in self.olds if name in news):
            mine, theirs = self.olds[name], news[name]
            if mine.kind != theirs.kind:
                yield f"makes the parameter `{name}` {theirs.kind}, which was {mine.kind}"
            if self.old.number(mine.default) != self.new.number(theirs.default):
                was, now = (_shown(each.default) for each in (mine, theirs))
                if was and now:
                    yield f"changes the default of `{name}` from {was} to {now}"
                else:
                    yield f"{'gives' if now else 'takes from'} `{name}` the default {was or now}"
        both = [name for name in self.olds if self._is_old_positional(name) and name in news]
        if both != [name for name in news if name in both]:
            yield f"has the parameters in another order than ({', '.join(both)})"

    def _is_old_positional(self, name: str) -> bool:
        return name in self.olds and self.olds[name].kind in _KINDS[:2]

    def _decorators(self) -> Iterator[str]:
        sides = []
        for code in (self.old, self.new):
            ignored = {"wraps"} | (set() if self.is_method else _DESCRIPTORS)
            every = code.tree.function.decorator_list
            kept = (d for d in every if last_name(getattr(d, "func", d)) not in ignored)
            sides.append([(code.number(each), _shown(each, "@")) for each in kept])
        mine, theirs = map(dict, sides)
        yield from (f"lacks the decorator {mine[key]}" for key in mine if key not in theirs)
        yield from (f"adds the decorator {theirs[key]}" for key in theirs if key not in mine)
        if mine.keys() == theirs.keys() and [k for k, _ in sides[0]] != [k for k, _ in sides[1]]:
            yield "has the decorators in another order"


def _parameters(code: Code) -> dict[str, Parameter]:
    given = code.tree.function.args
    defaults = dict(zip(given.kwonlyargs, given.kw_defaults, strict=True))
    defaults |= zip((given.posonlyargs + given.args)[::-1], given.defaults[::-1], strict=False)
    groups: list[Sequence[ast.arg | None]]
    groups = [given.posonlyargs, given.args, [given.vararg], given.kwonlyargs, [given.kwarg]]
    return {
        each.arg: Parameter(each.arg, kind, defaults.get(each))
        for kind, group in zip(_KINDS, groups, strict=True)
        for each in group
        if each
    }


def _shown(node: ast.expr | None, sign: str = "") -> str:
    code = ast.unparse(node) if node else ""
    return f"`{sign}{code if len(code) <= 80 else code[:77] + '...'}`" if node else ""
