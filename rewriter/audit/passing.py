"""Whether a replacement takes what the original requires, and what the library passes to it."""

import re
from collections.abc import Iterator
from inspect import Parameter, Signature

from rewriter.audit.recording import New
from rewriter.audit.resolving import Found, Paths
from rewriter.locate import Function, Source, functions_in
from rewriter.locate.calls import Call, calls_of
from rewriter.locate.parameters import interface_of, signature_of
from rewriter.locate.text_search import modules_matching
from rewriter.planning import signatures

_POSITIONAL = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
_STARS = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
_RARE = 12  # Modules that define a method's name. With more, a call of that name tells nothing.
_MAX_MODULES = 40


def mismatch(resolver: Paths, found: Found, original: Function, new: New, is_used: bool) -> str:
    """Why calls that the original takes would fail. Empty if none is known to."""
    interface = interface_of(original.text)
    decorators = interface.decorators
    if new.style == "property" or not {"property", "cached_property"}.isdisjoint(decorators):
        return ""
    is_static = interface.is_static
    old = _bound(interface.signature, int(original.is_method and not is_static), ())
    is_on_class = "." in found.name.qualname and found.kind == "function" and new.supplied[0] == 0
    takes_self = is_on_class and new.style in ("", "class") and not (is_static and not new.style)
    own = _bound(signature_of(new.rows), new.supplied[0] + takes_self, new.supplied[1])
    if not signatures.differences(old, own, 0, ()):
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
        count = call.positional - (
            original.is_method
            and call.receiver == original.qualname.split(".")[-2]
            and not is_static
            and "classmethod" not in decorators
        )
        is_valid = count >= 0 and _takes(old, count, call.keywords, call.has_star)
        if is_valid and (lacked := _lacked(old, own, count, call.keywords)):
            place = f"{source.name}:{call.line}"
            return f"{new.name} lacks {_listed(lacked)}, which {place} passes; {upstream}"
        if is_valid and not call.has_star and not _takes(own, count, call.keywords, is_open=False):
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


def _calls(resolver: Paths, found: Found, original: Function) -> Iterator[tuple[Source, Call]]:
    """Those that may be taken to reach the patched name."""
    module, (owner, _, name) = found.name.module, found.name.qualname.rpartition(".")
    if name == "__init__":
        owner, name = "", owner
    package, word = found.name.package, re.escape(name)
    is_rare = (
        not owner
        or len(modules_matching(resolver.shelf, package, rf"\bdef {word}\b", name)) <= _RARE
    )
    others = modules_matching(resolver.shelf, package, rf"\.{word}\(", name) if is_rare else []
    homes = module, original.source.module
    for source in filter(
        None, map(resolver.shelf.source, dict.fromkeys([*homes, *others[:_MAX_MODULES]]))
    ):
        for call in calls_of(source, name):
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
            is_own = source.module == homes[1] and original.line <= call.line <= original.last_line
            replaced = (f for f in functions_in(source) if f.target in resolver.replaced)
            if (
                reaches
                and not is_own
                and not any(f.line <= call.line <= f.last_line for f in replaced)
            ):
                yield source, call


def _shown(signature: Signature) -> str:
    own = (
        p if p.default is p.empty else p.replace(default=...) for p in signature.parameters.values()
    )
    return str(Signature(list(own))).replace("=Ellipsis", "=...")


def _listed(names: list[str] | tuple[str, ...]) -> str:
    return " and ".join(f"`{name}`" for name in names)
