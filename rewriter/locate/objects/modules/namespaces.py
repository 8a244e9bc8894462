"""Whether a module has a name, also where the module makes names as it runs.

The resolver says "cannot tell" for any name in a lazy package or beside a `__getattr__`. Here that
is narrowed down by what such code spells.
"""

import ast
import functools
import re
from dataclasses import asdict
from types import ModuleType
from typing import Any

from rewriter.locate.meaning import Meaning
from rewriter.locate.objects.code.mentions import Mentions
from rewriter.locate.objects.code.name_scopes import Scopes
from rewriter.locate.objects.modules.module_supply import (
    GLOBALS,
    ModuleSupply,
    may_supply,
    read_supply,
)
from rewriter.locate.objects.presence import (
    ABSENT,
    UNKNOWN,
    UNSPELLED,
    Presence,
    Sighting,
    Supplier,
)
from rewriter.locate.source import Source
from rewriter.locate.statements import binders
from rewriter.locate.syntax import shared_tree
from rewriter.locate.text_search import modules_matching
from rewriter.model import Target

_GIVEN_BY_PYTHON = {
    *dir(ModuleType("any")),
    *dir(ModuleType),
    "__file__",
    "__path__",
    "__builtins__",
}


class Namespaces:
    def __init__(self, scopes: Scopes) -> None:
        self._scopes = scopes
        self._library = scopes.library
        self._imports = scopes.resolver.imports
        self._supply = functools.cache(self._read_supply)
        self._sightings: dict[Target, Sighting] = {}

    def find(self, module: str, name: str) -> Sighting:
        """Whether `from module import name` works. So a submodule counts, imported or not."""
        target = Target(module, name)
        if target not in self._sightings:
            self._sightings[target] = UNKNOWN  # Ends the recursion if modules lend to each other.
            self._sightings[target] = self._find(module, name)
        return self._sightings[target]

    def has_plainly(self, module: str, name: str) -> bool:
        """A quick test that opens no other module. False means only that `find` must be asked."""
        source = self._library.source(module)
        if source is None:
            return False
        if name in source.outline.names:
            return not _is_deleted(source, name)
        if name in source.outline.origins and _replaces_itself(source):
            return True
        return name in self._supply(module).mentions.spelled

    def suppliers(self, module: str) -> set[Supplier]:
        """What could give a module any name."""
        supply = self._supply(module)
        return {
            Supplier(way, borrows=way == GLOBALS or "" in supply.lenders)
            for way in supply.open_ways
        }

    def _find(self, module: str, name: str) -> Sighting:
        source = self._library.source(module)
        submodule = f"{module}.{name}"
        is_bound = source is not None and name in source.outline.names
        if not is_bound and self._library.has(submodule):
            is_starred = source is not None and submodule in self._imports.stars(source)
            if not is_starred:  # `from .tool import *` may put a function `tool` in its place.
                return Sighting(Presence.DECLARED, Target(submodule, ""))
        if source is None:
            is_plain_folder = bool(self._library.children(module))
            return UNKNOWN if self._library.has(module) and not is_plain_folder else ABSENT
        meaning = self._scopes.resolver.resolve(Target(module, name))
        if is_bound and not _is_deleted(source, name):
            return Sighting(Presence.DECLARED, meaning.home)
        if name in _GIVEN_BY_PYTHON:
            return Sighting(Presence.SUPPLIED)
        if not is_bound and source.outline.binds_any:
            starred = self._starred(source, name, meaning)
            if starred is not None:
                return starred
        return self._made(source, name)

    def _starred(self, source: Source, name: str, meaning: Meaning) -> Sighting | None:
        """What a module's `import *` statements show of a name. None if they do not bring it."""
        is_imported = meaning.home is not None or meaning.last_import is not None
        # An import of that very name binds nothing here, so it stands under `if TYPE_CHECKING`.
        if is_imported and name not in source.outline.origins:
            return Sighting(Presence.DECLARED, meaning.home)
        for module, starred in self._imports.starred_modules(source):
            if starred is None:
                is_own_and_missing = module.startswith(f"{source.module}.")
                if self._library.has(module) or not is_own_and_missing:
                    return UNKNOWN
            elif may_supply(starred):
                is_listed = starred.outline.exported is None or name in starred.outline.exported
                is_open = bool(self._supply(module).open_ways)
                if is_listed and is_open and not self.find(module, name).is_missing:
                    return UNKNOWN
                if is_listed and GLOBALS in self._supply(module).open_ways:
                    return UNKNOWN
        return None

    def _made(self, source: Source, name: str) -> Sighting:
        """Whether a module makes a name that none of its statements binds."""
        # A lazy package shows under `if TYPE_CHECKING` what it has.
        shown = self._scopes.resolver.resolve(Target(source.module, name))
        if shown.home is not None and _replaces_itself(source):
            return Sighting(Presence.SUPPLIED, shown.home)
        supply = self._supply(source.module)
        spellings = {name, f"{source.module}.{name}", f"{source.module}:{name}"}
        if spellings & supply.mentions.spelled:
            return Sighting(Presence.SUPPLIED, shown.home or self._shim(supply, name))
        if spellings & supply.mentions.refused or not supply.open_ways:
            return ABSENT
        if shown.home is not None or shown.last_import is not None:
            return Sighting(Presence.SUPPLIED, shown.home)
        lent = [self._lent(lender, name) for lender in sorted(supply.lenders) if lender]
        for sighting in lent:
            if sighting.is_there:
                return Sighting(Presence.SUPPLIED, sighting.home)
        is_annotated = re.search(rf"^\s*{re.escape(name)} *:", source.text, re.MULTILINE)
        if (
            UNKNOWN in lent
            or is_annotated
            or name in supply.mentions.stored
            or supply.mentions.fits_affix(name)
        ):
            return UNKNOWN
        return UNKNOWN if self._is_offered_below(source, name) else UNSPELLED

    def _lent(self, lender: str, name: str) -> Sighting:
        return self.find(lender, name) if self._library.has(lender) else UNKNOWN

    def _shim(self, supply: ModuleSupply, name: str) -> Target | None:
        """Where the definition is that a module's `__getattr__` gives for a name."""
        if name in supply.shims:
            return self._scopes.resolver.resolve(Target(*supply.shims[name])).home
        homes = (self._lent(lender, name).home for lender in sorted(supply.lenders) if lender)
        return next(filter(None, homes), None)

    def _is_offered_below(self, source: Source, name: str) -> bool:
        """Whether a lazy package may find a name by searching its files.

        Its `import *` statements under `if TYPE_CHECKING` show which folders it searches, but they
        may not list every file there.
        """
        folders = set()
        for module in self._imports.stars(source):
            is_folder = bool(self._library.children(module))
            folders.add(f"{module if is_folder else source.module}.")
        if not folders:
            return False
        package = source.module.partition(".")[0]
        regex = rf"^(?:class |def )?{re.escape(name)}\b"
        for module in modules_matching(self._library, package, regex, name):
            definer = self._library.source(module)
            if definer is not None and module.startswith(tuple(folders)):
                exported = definer.outline.exported
                if exported is None or name in exported:
                    return True
        return False

    def _read_supply(self, module: str) -> ModuleSupply:
        source = self._library.source(module)
        if source is None or not may_supply(source):
            return ModuleSupply()

        def compute() -> dict[str, Any]:
            source.outline  # noqa: B018  This raises `DriftError` if the file does not parse.
            return asdict(read_supply(self._scopes, source))

        package = module.partition(".")[0]
        stored = self._library.remember(package, ("supply", module), compute)
        mentions = Mentions(**stored.pop("mentions"))
        return ModuleSupply(mentions, **stored)


def _replaces_itself(source: Source) -> bool:
    return source.may_mention("sys.modules[__name__] = ")


def _is_deleted(source: Source, name: str) -> bool:
    """Whether a `del` that always runs comes after all that binds a name."""
    if name not in source.outline.deleted or name in source.outline.late_names:
        return False
    body = shared_tree(source.text).body
    last_bound = max((node.lineno for node in binders(body, name)), default=0)
    return any(
        isinstance(node, ast.Delete)
        and node.lineno > last_bound
        and name in map(ast.unparse, node.targets)
        for node in body
    )
