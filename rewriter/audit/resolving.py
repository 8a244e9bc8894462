"""From a path as a project spells it to what a library has there."""

import difflib
import functools
import re
from typing import NamedTuple

from rewriter import cache
from rewriter.audit import values as v
from rewriter.audit.shelf import Shelf
from rewriter.audit.values import Path
from rewriter.errors import DriftError
from rewriter.locate import Class, Function, defined, presence
from rewriter.locate.presence import Presence
from rewriter.model import Key, Target, replaced

_ALIAS = re.compile(r"\s*\w+(?:\s*:[^=]+)?\s*=\s*([A-Za-z_][\w.]*)\s*(?:#.*)?\s*")
_INSTANCE = re.compile(r"\w+(?:\s*:[^=]+)?\s*=\s*([A-Z]\w*)\(")


class Found(NamedTuple):
    # "module", "class", "function", "value" or "instance"; or else why there is none of them:
    # "gone", "unknown" or "unavailable".
    kind: str
    name: Target  # Where it is bound, with an empty qualified name for a module.
    home: Target | None = None  # Where it is defined.
    why: str = ""
    depth: int = 0  # How many steps of the path lead to it.
    is_exact: bool = True  # For an instance: whether it is known not to be of a subclass.

    @property
    def is_there(self) -> bool:
        return self.kind not in ("gone", "unknown", "unavailable")

    @property
    def shown(self) -> str:
        return str(self.name).removesuffix(":")


class Resolver:
    def __init__(self, shelf: Shelf) -> None:
        self.shelf = shelf
        self.find = functools.cache(self._find)
        self.added: set[Target] = set()  # The names that the project gives the library.
        self.replaced: set[Target] = set()  # The functions whose bodies it puts out of use.

    def functions(self, found: Found) -> list[Function]:
        """The `def`s of what was found."""
        source = found.home and self.shelf.source(found.home.module)
        named = defined(source, found.home.qualname.__eq__) if source and found.home else []
        return [each for each in named if isinstance(each, Function) and each.is_targetable]

    def spelling(self, package: str, pattern: str, word: str) -> list[str]:
        """A package's modules whose text has a match. Only those that hold `word` are tried."""

        def compute() -> list[str]:
            sought, needed = re.compile(pattern.encode(), re.MULTILINE), word.encode()
            return [
                s.module
                for s in self.shelf.texts(package)
                if needed in s.data and sought.search(s.data)
            ]

        identity = self.shelf.identity(package)
        return (
            cache.remember(("spelling", identity, package, pattern), compute)
            if identity
            else compute()
        )

    def nearest(self, holder: Found, name: str) -> str:
        """What upstream has now, to go after the words that a name is gone."""
        home = holder.home or holder.name
        source, prefix = (
            self.shelf.source(home.module),
            f"{home.qualname}." * (holder.kind != "module"),
        )
        names = {
            child.rpartition(".")[2] for child in self.shelf.children(home.module) if not prefix
        }
        inside = defined(source, lambda each: each.startswith(prefix)) if source else []
        lines = {each.qualname.removeprefix(prefix): each.line for each in inside}
        close = difflib.get_close_matches(
            name, sorted(n for n in {*names, *lines} if "." not in n), 2, 0.6
        )
        places = (f"{n} ({source.name}:{lines[n]})" if source and n in lines else n for n in close)
        said = f"; the nearest there: {', '.join(places)}" if close else ""
        homes = (
            []
            if prefix
            else self.spelling(home.package, rf"^(?:class|def) {re.escape(name)}\b", name)
        )
        return said + (f"; it is defined in {homes[0]}" if len(homes) == 1 else "")

    def _find(self, path: Path) -> Found:
        """Where it is not there, the first step that fails."""
        if len(path) == 1:
            name = Target(path[0], "")
            if not path[0]:
                return Found("unknown", name, why="source does not show whose object this is")
            if v.WILD in path[0] or not self.shelf.has(path[0]):
                return Found("unavailable", name, why=f"{path[0]} is not at hand", depth=1)
            return Found("module", name, name, depth=1)
        holder = self.find(path[:-1])
        if not holder.is_there:
            return holder
        try:
            return self._step(holder, path[-1])._replace(depth=len(path))
        except DriftError as error:  # A file that this Python cannot parse.
            return Found("unknown", holder.name, why=str(error), depth=len(path))

    def _step(self, holder: Found, step: str) -> Found:
        home = holder.home or holder.name
        if step in ("__module__", "__globals__"):
            return Found("module", module := Target(home.module, ""), module)
        if step in (v.CALLED, v.INSTANCE):
            if holder.kind == "class":
                return holder._replace(kind="instance", is_exact=step == v.CALLED)
            return Found(
                "unknown", Target("", ""), why=f"source does not show what {holder.shown} gives"
            )
        if step == "__class__" and holder.kind == "instance":
            return holder._replace(kind="class")
        if step in ("__dict__", "[module]"):
            return holder
        if step.startswith("["):
            return self._entry(holder, step[1:-1])
        name = Target(home.module, f"{home.qualname}.{step}".lstrip("."))
        if v.WILD in step:
            return Found("unknown", name, why="a name in it is computed at run time")
        if holder.kind in ("value", "function"):
            return Found(
                "unknown", name, why=f"{holder.shown} is an object that is made at run time"
            )
        found = self._attribute(holder, name, step)
        source = self.shelf.source(home.module)
        if (
            not found.is_there
            and holder.kind == "instance"
            and source
            and f"self.{step} = " in source.text
        ):
            return Found("value", name)
        if found.kind == "gone" and not holder.is_exact:
            return Found("unknown", name, why=f"the object may be of a subclass of {holder.shown}")
        return found

    def _entry(self, table: Found, key: str) -> Found:
        name = replaced(table.name, key=Key.parse(key) or Key(key, False, key))
        if key == v.WILD or not table.home or table.kind != "value":
            return Found("unknown", name, why="source does not show the table's keys")
        there = presence.look_up(self.shelf, replaced(table.home, key=name.key), False)
        return Found(
            {True: "value", False: "gone", None: "unknown"}[there.exists], name, why=there.doubt
        )

    def _attribute(self, holder: Found, name: Target, step: str) -> Found:
        inner = f"{name.module}.{step}"
        if holder.kind == "module" and self.shelf.has(inner):
            source = self.shelf.source(name.module)
            # `from .tool import tool` binds a module's name to something else.
            if not source or not source.outline.origins.get(step, "").endswith(f"{step}.{step}"):
                return Found("module", module := Target(inner, ""), module)
        source = self.shelf.source(name.module)
        is_hub = (
            holder.kind == "module"
            and source
            and source.outline.stars
            and step not in source.outline.names
        )
        exporter = (
            self._exporter(name.module, step)
            if is_hub and source and step not in source.outline.origins
            else None
        )
        there = presence.look_up(self.shelf, Target(exporter, step) if exporter else name, False)
        if there.home:
            return self._defined(name, there)
        if holder.kind == "module" and source and step in source.outline.origins:
            return self._imported(name, source.outline.origins[step], source.is_package)
        if there.exists:
            return Found("value", name)
        if there.exists is None and holder.kind == "module" and source:
            # A lazy package can only give what one of its modules defines, or what it names itself.
            is_named = re.search(rf"\b{re.escape(step)}\b", source.text) or step.startswith("__")
            is_lazy = "sys.modules[__name__]" in source.text or not source.outline.binds_any
            is_dynamic = "__getattr__" in source.outline.names or re.search(
                r"globals\(\)(?:\[[^\n]*\] *=[^=]|\.update)", source.text
            )
            if is_lazy and not (
                is_named
                or is_dynamic
                or (source.outline.stars and self._definers(name.module, step))
            ):
                return Found("gone", name)
        return Found("gone" if there.exists is False else "unknown", name, why=there.doubt)

    def _definers(self, package: str, name: str) -> list[str]:
        pattern = rf"^\s*(?:class |def ){re.escape(name)}\b|^{re.escape(name)}\b"
        found = self.spelling(package.partition(".")[0], pattern, name)
        return [module for module in found if module.startswith(f"{package}.")]

    def _exporter(self, package: str, name: str) -> str | None:
        """Where a chain of `import *` leads. Following each of hundreds would parse them all."""

        def is_passed_up(module: str) -> bool:
            above, _, last = module.rpartition(".")
            source = self.shelf.source(above)
            is_taken = bool(
                source and any(star.endswith(f".{last}.*") for star in source.outline.stars)
            )
            return module == package or (is_taken and is_passed_up(above))

        return next(filter(is_passed_up, self._definers(package, name)), None)

    def _defined(self, name: Target, there: Presence) -> Found:
        assert there.home
        source = self.shelf.source(there.home.module)
        kinds = (
            {type(each) for each in defined(source, there.home.qualname.__eq__)}
            if source
            else set()
        )
        if kinds & {Class, Function}:
            return Found("class" if Class in kinds else "function", name, there.home)
        alias = _ALIAS.fullmatch(there.excerpts[0].text)
        if alias and "." not in there.home.qualname and alias[1] != there.home.qualname:
            other = presence.look_up(self.shelf, Target(there.home.module, alias[1]), False)
            if (
                other.home
                and other.home != there.home
                and not _ALIAS.fullmatch(other.excerpts[0].text)
            ):
                return self._defined(name, other)
        made = _INSTANCE.match(there.excerpts[0].text)
        kind = (
            presence.look_up(self.shelf, Target(there.home.module, made[1]), False)
            if made
            else None
        )
        if (
            kind
            and kind.home
            and kind.excerpts[0].text[:1] in ("", "c", "@")
            and self._defined(name, kind).kind == "class"
        ):
            return Found("instance", name, kind.home, is_exact=False)
        return Found("value", name, there.home)

    def _imported(self, name: Target, origin: str, is_package: bool) -> Found:
        """A name that is bound, to a module or to something whose source is not at hand."""
        level = len(origin) - len(origin.lstrip("."))
        above = name.module.split(".")
        path = (
            *above[: len(above) - level + is_package] * bool(level),
            *origin.lstrip(".").split("."),
        )
        if self.shelf.has(".".join(path)):
            return Found("module", module := Target(".".join(path), ""), module)
        is_at_hand = self.shelf.has(path[0])
        return Found("value", name, why="" if is_at_hand else f"{path[0]} is not at hand")
