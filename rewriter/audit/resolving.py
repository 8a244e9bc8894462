"""From a path as a project spells it to what a library has there, by asking `locate/`."""

import difflib
import functools
import re
from typing import NamedTuple

from rewriter.audit import values as v
from rewriter.audit.shelf import Shelf
from rewriter.audit.values import Path
from rewriter.errors import DriftError, NewerSyntaxError
from rewriter.locate import Function, definitions_in, definitions_named
from rewriter.locate.lazy_packages import is_named_nowhere
from rewriter.locate.meaning import Kind, Meaning
from rewriter.locate.resolver import Resolver
from rewriter.locate.text_search import modules_matching
from rewriter.model import Key, Target, replaced


class Found(NamedTuple):
    # "module", "class", "function", "value" or "instance"; or else why there is none of them:
    # "gone", "unknown" or "unavailable".
    kind: str
    name: Target  # Where it is bound, with an empty qualified name for a module.
    home: Target | None = None  # Where it is defined.
    why: str = ""
    depth: int = 0  # How many steps of the path lead to it.
    is_exact: bool = True  # For an instance: whether it is known not to be of a subclass.
    missing_package: str = ""  # The package that is not at hand, if `why` says so.

    @property
    def is_there(self) -> bool:
        return self.kind not in ("gone", "unknown", "unavailable")

    @property
    def shown(self) -> str:
        return str(self.name).removesuffix(":")


class Paths:
    def __init__(self, shelf: Shelf) -> None:
        self.shelf = shelf
        self.names = Resolver(shelf)
        self.find = functools.cache(self._find)
        self.added: set[Target] = set()  # The names that the project gives the library.
        self.replaced: set[Target] = set()  # The functions whose bodies it puts out of use.

    def functions(self, found: Found) -> list[Function]:
        """The `def`s of what was found."""
        source = found.home and self.shelf.source(found.home.module)
        named = definitions_named(source, found.home.qualname) if source and found.home else []
        return [each for each in named if isinstance(each, Function) and each.is_targetable]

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
        inside = definitions_in(source, lambda each: each.startswith(prefix)) if source else []
        lines = {each.qualname.removeprefix(prefix): each.line for each in inside}
        close = difflib.get_close_matches(
            name, sorted(n for n in {*names, *lines} if "." not in n), 2, 0.6
        )
        places = (f"{n} ({source.name}:{lines[n]})" if source and n in lines else n for n in close)
        said = f"; the nearest there: {', '.join(places)}" if close else ""
        homes = (
            []
            if prefix
            else modules_matching(
                self.shelf, home.package, rf"^(?:class|def) {re.escape(name)}\b", name
            )
        )
        return said + (f"; it is defined in {homes[0]}" if len(homes) == 1 else "")

    def _find(self, path: Path) -> Found:
        """Where it is not there, the first step that fails."""
        if len(path) == 1:
            name = Target(path[0], "")
            if not path[0]:
                return Found("unknown", name, why="source does not show whose object this is")
            if v.WILD in path[0] or not self.shelf.has(path[0]):
                why = f"{path[0]} is not at hand"
                return Found("unavailable", name, why=why, depth=1, missing_package=path[0])
            return Found("module", name, name, depth=1)
        holder = self.find(path[:-1])
        if not holder.is_there:
            return holder
        try:
            return self._step(holder, path[-1])._replace(depth=len(path))
        except NewerSyntaxError as error:
            return Found("unavailable", holder.name, why=str(error), depth=len(path))
        except DriftError as error:  # A file that no Python can parse.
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
        there = self.names.resolve(replaced(table.home, key=name.key))
        return Found(
            {True: "value", False: "gone", None: "unknown"}[there.exists], name, why=there.doubt
        )

    def _attribute(self, holder: Found, name: Target, step: str) -> Found:
        if holder.kind == "module" and self._is_submodule(name.module, step):
            return _module(f"{name.module}.{step}")
        meaning = self.names.resolve(name)
        if meaning.home:
            return self._defined(name, meaning)
        if meaning.last_import and (meaning.exists or self._is_imported(name)):
            package = meaning.last_import.package
            if self.shelf.has(package):
                return Found("value", name)
            return Found("value", name, why=f"{package} is not at hand", missing_package=package)
        if meaning.exists:
            return Found("value", name)
        if meaning.exists is False:
            return Found("gone", name)
        if holder.kind == "module" and is_named_nowhere(self.shelf, name):
            return Found("gone", name)
        return Found("unknown", name, why=meaning.doubt)

    def _is_submodule(self, package: str, step: str) -> bool:
        """A path does not say whether it comes from `import a.b` or from reading `a.b`.

        So a submodule comes first, unless its package has `from .tool import tool`.
        """
        source = self.shelf.source(package)
        origin = source.outline.origins.get(step, "") if source else ""
        return self.shelf.has(f"{package}.{step}") and not origin.endswith(f"{step}.{step}")

    def _is_imported(self, name: Target) -> bool:
        source = self.shelf.source(name.module)
        return source is not None and name.qualname in source.outline.origins

    def _defined(self, name: Target, meaning: Meaning) -> Found:
        assert meaning.home and meaning.kind
        aliased = meaning if meaning.home.container else self.names.through_aliases(meaning)
        if aliased.home and aliased.kind != Kind.MODULE:
            meaning = aliased
        if meaning.home and meaning.kind == Kind.MODULE:
            return _module(meaning.home.module)
        cls = self.names.class_of(meaning)
        if cls and cls.qualname[0].isupper():  # A report should not name a private class.
            return Found("instance", name, cls, is_exact=False)
        return Found(str(meaning.kind), name, meaning.home)


def _module(name: str) -> Found:
    return Found("module", Target(name, ""), Target(name, ""))
