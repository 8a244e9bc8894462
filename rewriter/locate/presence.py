"""Whether a name or an entry exists, and the code behind it, as far as source can tell."""

import builtins
from collections.abc import Callable, Iterator
from typing import Any

from rewriter import cache
from rewriter.errors import DriftError
from rewriter.locate.definition import Class, Function, defined, functions_in
from rewriter.locate.library import Library
from rewriter.locate.source import Source
from rewriter.model import Target, Value, fits, replaced

_MAX_VISITS = 300  # Names to look at, for one answer.
_PLAIN_BASES = {"ABC", "Generic", "Protocol", "abc.ABC", "typing.Generic", "typing.Protocol"}


class Excerpt(Value):
    """One statement that defines a name, or the expression that an entry has."""

    module: str
    file: str
    line: int
    text: str  # Its lines, as the file has them.
    digest: str
    code: str  # It alone, without layout.


class Facts(Value):
    """What one module says."""

    bound: bool | None
    doubt: str  # Why there may be such a name all the same.
    excerpts: list[tuple[Any, ...]]
    aliases: list[str]  # The dotted names that it is assigned from.
    bases: tuple[str, ...] = ()  # Those of the class that it would lie in.
    makers: tuple[str, ...] = ()  # Its decorators and its metaclass.
    in_class: bool = False
    is_read_only: bool = False


class Presence(Value):
    exists: bool | None  # None: source cannot tell.
    doubt: str = ""
    excerpts: tuple[Excerpt, ...] = ()  # Through re-exports, base classes and other names.
    home: Target | None = None  # Where it is defined.
    obstacle: str = ""  # Why nothing can be put there.


def look_up(library: Library, target: Target, with_code: bool = True) -> Presence:
    """Without `with_code`, excerpts have only their places, and their text if it is short."""
    return _Search(library, with_code).find(target)


def excerpts_of(function: Function) -> tuple[Excerpt, ...]:
    """Of each `def` of its name, since only running the module shows which one counts."""
    alike = functions_in(function.source, function.qualname.__eq__)
    lines = [each.line for each in alike if each.is_targetable == function.is_targetable]
    return tuple(Excerpt(*row) for row in _asked("of_functions", function.source, lines))


def selected(library: Library, glob: Target, is_new: bool) -> Iterator[Target]:
    """The names that fit a glob and may exist, or else the places for a new one."""
    holder, _, last = glob.qualname.rpartition(".")
    is_free = is_new and not glob.key  # Only its holder has to be there.
    sought = holder if is_free else glob.qualname
    words = [word.encode() for word in sought.partition(".")[0].split("*") if word.isascii()]
    for source in filter(None, map(library.source, dict.fromkeys(library.modules(glob.module)))):
        if not all(word in source.data for word in words):
            continue
        try:
            names = list(dict.fromkeys(_names(source, holder, last, is_free)))
            found = [Target(source.module, name, glob.key) for name in names]
            yield from [each for each in found if _is_wanted(look_up(library, each, False), is_new)]
        except DriftError:  # Planning for it says why.
            yield replaced(glob, module=source.module)


def _is_wanted(presence: Presence, is_new: bool) -> bool:
    return presence.exists is not False or (is_new and not presence.obstacle)


def _names(source: Source, holder: str, last: str, is_free: bool) -> list[str]:
    bound = source.outline.names
    if not holder:
        return [last] if is_free else sorted(name for name in bound if fits(name, last))
    if "*" in last:
        found = defined(source, lambda name: fits(name, f"{holder}.{last}"))
        return [each.qualname for each in found if each.is_targetable]
    if "*" not in holder:
        return [f"{holder}.{last}"] if holder.partition(".")[0] in bound else []
    found = defined(source, lambda name: fits(name, holder))
    return [
        f"{each.qualname}.{last}" for each in found if type(each) is Class and each.is_targetable
    ]


def _asked(question: str, source: Source, *arguments: object) -> Any:
    def compute() -> object:
        from rewriter.locate import statements

        source.outline  # noqa: B018  It raises for a file that does not parse.
        answer: Callable[..., object] = getattr(statements, question)
        return answer(source, *arguments)

    return cache.remember((question, source.digest, source.module, arguments), compute)


class _Search:
    def __init__(self, library: Library, with_code: bool) -> None:
        self.library, self.with_code = library, with_code
        self.known: dict[Target, Presence] = {}

    def find(self, target: Target) -> Presence:
        if target not in self.known:
            self.known[target] = Presence(
                None, "its imports or bases cannot be followed to the end"
            )
            if len(self.known) < _MAX_VISITS:
                self.known[target] = self._find(target)
        return self.known[target]

    def _find(self, target: Target) -> Presence:
        source = self.library.source(target.module)
        if source is None and self.library.has(target.module):
            return Presence(None, f"{target.module} has no Python source")
        if source is None:
            return Presence(False, obstacle=f"there is no module {target.module}")
        if target.key:
            facts = Facts(**_asked("of_entry", source, target.qualname, target.key.code))
        else:
            facts = Facts(**_asked("of_name", source, target.qualname, self.with_code))
        if facts.excerpts:
            named = (self.find(Target(target.module, alias)) for alias in facts.aliases)
            own = (Excerpt(*row) for row in facts.excerpts)
            excerpts = (*own, *(excerpt for each in named for excerpt in each.excerpts))
            return Presence(facts.bound, facts.doubt, excerpts, target)
        if not target.holder:
            return self._in_module(source, target, facts)
        return self._in_holder(source, target, facts)

    def _imported(self, source: Source, target: Target) -> list[Presence]:
        """What each import that may bind its first name leads to."""
        origins = self.library.origins(source, target.qualname)
        is_own = target.qualname.partition(".")[0] in source.outline.names
        found = []
        for origin in (replaced(each, key=target.key) for each in origins):
            if self.library.has(origin.module):
                found.append(self.find(origin))
            elif is_own or not origin.module.startswith(f"{source.module}."):
                found.append(Presence(None, f"the source of {origin.module} is not at hand"))
        return sorted(found, key=lambda each: (not each.excerpts, each.exists is False))

    def _in_module(self, source: Source, target: Target, facts: Facts) -> Presence:
        origin = next(iter(self._imported(source, target)), Presence(False))
        if facts.bound is not False:
            return replaced(origin, exists=facts.bound, doubt=facts.doubt, obstacle="")
        doubt = facts.doubt
        if source.outline.binds_any and origin.exists is not False:
            doubt = doubt or "it may come from an `import *`"
        if source.is_package and self.library.has(f"{source.module}.{target.qualname}"):
            doubt = doubt or "it is a module, which may not have been imported"
        return replaced(origin, exists=None, doubt=doubt, obstacle="") if doubt else Presence(False)

    def _in_holder(self, source: Source, target: Target, facts: Facts) -> Presence:
        holder = self.find(Target(target.module, target.holder))
        if holder.exists is False:
            gone = holder.obstacle or f"{target.module} has no {target.holder}"
            return Presence(False, obstacle=gone)
        if holder.home and holder.home != Target(target.module, target.holder):
            rest = target.qualname.removeprefix(target.holder)
            return self.find(Target(holder.home.module, holder.home.qualname + rest, target.key))
        if not holder.home:  # Perhaps a module.
            unread = Presence(None, holder.doubt or f"the source of {target.holder} is not at hand")
            return next(iter(self._imported(source, target)), unread)
        if target.key:
            if Facts(**_asked("of_name", source, target.qualname, self.with_code)).is_read_only:
                return Presence(None, obstacle=f"{target.qualname} is a read-only table")
            return Presence(None if facts.doubt else False, facts.doubt)
        if not facts.in_class:
            return Presence(None, f"{target.holder} is an object that is made at run time")
        return self._inherited(target, facts)

    def _inherited(self, target: Target, facts: Facts) -> Presence:
        name, doubt = target.qualname.rpartition(".")[2], facts.doubt
        for base in (*(each for each in facts.bases if each not in _PLAIN_BASES), "object"):
            if isinstance(builtin := vars(builtins).get(base), type):
                found = Presence(any(name in vars(each) for each in builtin.__mro__))
            elif all(part.isidentifier() for part in base.split(".")):
                found = self.find(Target(target.module, f"{base}.{name}"))
            else:
                found = Presence(None)
            if found.exists or found.excerpts:
                return found
            if found.exists is None or found.obstacle:
                doubt = doubt or f"it may be inherited from {base}"
        for maker in (each for each in facts.makers if self._may_add(target.module, each, name)):
            doubt = doubt or f"its decorator or metaclass `{maker}` may add it"
        return Presence(None if doubt else False, doubt)

    def _may_add(self, module: str, maker: str, name: str) -> bool:
        if maker.rpartition(".")[2] in ("dataclass", "ABCMeta"):
            return name.startswith("_")
        is_named = all(part.isidentifier() for part in maker.split("."))
        texts = [e.text for e in self.find(Target(module, maker)).excerpts] if is_named else []
        # One that hands the class on to other code is taken to add only what its own text says.
        return not texts or any(
            not t or "setattr(" in t or f".{name}" in t or "type" in t.partition("\n")[0]
            for t in texts
        )
