"""Whether a replacement takes what the original requires, and what the library passes to it."""

import ast
import re
from collections.abc import Iterator
from inspect import Parameter, Signature
from typing import NamedTuple

from rewriter import cache
from rewriter.audit.recording import New
from rewriter.audit.resolving import Found, Resolver
from rewriter.locate import Function, Source, functions_in
from rewriter.locate.syntax import last_name, parse
from rewriter.planning import calls

_POSITIONAL = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
_STARS = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
_RARE = 12  # Modules that define a method's name. With more, a call of that name tells nothing.
_MAX_MODULES = 40


class _Call(NamedTuple):
    line: int
    within: str  # The class that it stands in.
    receiver: str  # The last name before the dot, "super" for `super()`, or empty.
    count: int  # type: ignore[assignment]
    keywords: tuple[str, ...]
    is_open: bool  # Whether it has a star, which may hold anything.


def mismatch(resolver: Resolver, found: Found, original: Function, new: New, is_used: bool) -> str:
    """Why calls that the original takes would fail. Empty if none is known to."""
    rows, decorators = calls.read(original.text)
    if new.style == "property" or not {"property", "cached_property"}.isdisjoint(decorators):
        return ""
    is_static = "staticmethod" in decorators
    old = _bound(calls.of_rows(rows), int(original.is_method and not is_static), ())
    is_on_class = "." in found.name.qualname and found.kind == "function" and new.supplied[0] == 0
    takes_self = is_on_class and new.style in ("", "class") and not (is_static and not new.style)
    own = _bound(calls.of_rows(new.rows), new.supplied[0] + takes_self, new.supplied[1])
    if not calls.differences(old, own, 0, ()):
        return ""
    upstream = (
        f"upstream has {original.name}{_shown(old)} at {original.source.name}:{original.def_line}"
    )
    required = [p for p in old.parameters.values() if p.default is p.empty and p.kind not in _STARS]
    count = sum(each.kind in _POSITIONAL for each in required)
    names = tuple(each.name for each in required[count:])
    lacked = _lacked(old, own, count, names)
    if (
        lacked
        and lacked != _lacked(old, own, 0, tuple(each.name for each in required))
        and "**" in str(own)
    ):
        lacked = []  # It takes them by name, and how the library calls is yet to be seen.
    if lacked:
        return f"{new.name} lacks {_listed(lacked)}, which the original requires; {upstream}"
    # A project that calls it itself may have replaced its callers too.
    if not is_used and not any(each.kind in _STARS for each in old.parameters.values()):
        places = sum(each.kind in _POSITIONAL for each in old.parameters.values())
        extra = [
            p
            for n, p in enumerate(own.parameters.values())
            if n >= places or p.kind not in _POSITIONAL
        ]
        if names := tuple(
            p.name
            for p in extra
            if p.default is p.empty and p.kind not in _STARS and p.name not in old.parameters
        ):
            return f"{new.name} requires {_listed(names)}, which no caller passes; {upstream}"
    for source, call in _calls(resolver, found, original):
        # A call through the class passes `self` too.
        count = call.count - (
            original.is_method
            and call.receiver == original.qualname.split(".")[-2]
            and not is_static
            and "classmethod" not in decorators
        )
        is_valid = count >= 0 and _takes(old, count, call.keywords, call.is_open)
        if is_valid and (lacked := _lacked(old, own, count, call.keywords)):
            place = f"{source.name}:{call.line}"
            return f"{new.name} lacks {_listed(lacked)}, which {place} passes; {upstream}"
        if is_valid and not call.is_open and not _takes(own, count, call.keywords, is_open=False):
            return f"{new.name} cannot take the call at {source.name}:{call.line}; {upstream}"
    return ""


def _bound(signature: Signature, count: int, keywords: tuple[str, ...]) -> Signature:
    """As a caller sees it, once these arguments are supplied."""
    own = list(signature.parameters.values())
    own = [p for n, p in enumerate(own) if n >= count or p.kind not in _POSITIONAL]
    own = [p.replace(default=None) if p.name in keywords else p for p in own]
    return Signature(own, __validate_parameters__=False)


def _takes(signature: Signature, count: int, keywords: tuple[str, ...], is_open: bool) -> bool:
    try:
        (signature.bind_partial if is_open else signature.bind)(
            *range(count), **dict.fromkeys(keywords)
        )
    except TypeError:
        return False
    return True


def _lacked(old: Signature, new: Signature, count: int, keywords: tuple[str, ...]) -> list[str]:
    """The arguments of a call that `new` has no place for, by their names in `old`."""
    kinds = [each.kind for each in new.parameters.values()]
    places = sum(kind in _POSITIONAL for kind in kinds)
    passed = [p.name for p in old.parameters.values() if p.kind in _POSITIONAL][:count]
    surplus = [] if Parameter.VAR_POSITIONAL in kinds else passed[places:]
    # Where upstream has put one in the middle, that is the one to name.
    unknown = [name for name in passed if name not in new.parameters]
    surplus = unknown if surplus and len(unknown) == len(surplus) else surplus
    return surplus + [
        k for k in keywords if k not in new.parameters and Parameter.VAR_KEYWORD not in kinds
    ]


def _calls(resolver: Resolver, found: Found, original: Function) -> Iterator[tuple[Source, _Call]]:
    """Those that may be taken to reach the patched name."""
    module, (owner, _, name) = found.name.module, found.name.qualname.rpartition(".")
    if name == "__init__":
        owner, name = "", owner
    package, word = found.name.package, re.escape(name)
    is_rare = not owner or len(resolver.spelling(package, rf"\bdef {word}\b", name)) <= _RARE
    others = resolver.spelling(package, rf"\.{word}\(", name) if is_rare else []
    homes = module, original.source.module
    for source in filter(
        None, map(resolver.shelf.source, dict.fromkeys([*homes, *others[:_MAX_MODULES]]))
    ):
        for call in (_Call(*row) for row in _calls_in(source, name)):
            if not owner:
                reaches = call.receiver == module.rpartition(".")[2] or (
                    not call.receiver and source.module == module
                )
            elif call.receiver in ("self", "cls"):
                reaches = source.module in homes and call.within in (
                    owner,
                    original.qualname.rpartition(".")[0],
                )
            else:
                reaches = call.receiver == owner or (
                    is_rare
                    and call.receiver not in ("", "super")
                    and not call.receiver[0].isupper()
                )
            is_own = source.module == homes[1] and original.line <= call.line <= original.lines[1]
            replaced = (f for f in functions_in(source) if f.target in resolver.replaced)
            if (
                reaches
                and not is_own
                and not any(f.line <= call.line <= f.lines[1] for f in replaced)
            ):
                yield source, call


def _calls_in(source: Source, name: str) -> list[tuple[int, str, str, int, tuple[str, ...], bool]]:
    def compute() -> list[tuple[int, str, str, int, tuple[str, ...], bool]]:
        try:
            tree = parse(source.text)
        except (SyntaxError, ValueError, RecursionError):
            return []
        found = []
        lines = [number for number, line in enumerate(source.lines, 1) if name in line]
        for top in (
            t for t in tree.body if any(t.lineno <= n <= (t.end_lineno or 0) for n in lines)
        ):
            for node in ast.walk(top):
                if isinstance(node, ast.Call) and last_name(node.func) == name:
                    before = getattr(node.func, "value", None)
                    receiver = before and (last_name(getattr(before, "func", before)) or "other")
                    plain = [each for each in node.args if not isinstance(each, ast.Starred)]
                    keywords = tuple(each.arg for each in node.keywords if each.arg)
                    is_open = len(plain) + len(keywords) < len(node.args) + len(node.keywords)
                    found.append(
                        (
                            node.lineno,
                            getattr(top, "name", ""),
                            receiver or "",
                            len(plain),
                            keywords,
                            is_open,
                        )
                    )
        return found

    return cache.remember(("calls", source.digest, name), compute)


def _shown(signature: Signature) -> str:
    own = (
        p if p.default is p.empty else p.replace(default=...) for p in signature.parameters.values()
    )
    return str(Signature(list(own))).replace("=Ellipsis", "=...")


def _listed(names: list[str] | tuple[str, ...]) -> str:
    return " and ".join(f"`{name}`" for name in names)
