"""Where a project's path should lead, now that upstream has moved or renamed what it named."""

import functools
import importlib
import re
import sys
from dataclasses import dataclass

from rewriter.audit.checks.context import Context
from rewriter.audit.checks.differences import Differences
from rewriter.audit.checks.library_callers import judged_callers, old_callers
from rewriter.audit.checks.lookup import What
from rewriter.audit.reading.paths import Path, dotted
from rewriter.changes.change import Evidence, Gone, last_part, shown
from rewriter.changes.kept_versions import kept_version
from rewriter.changes.pointers import pointed_at
from rewriter.changes.public_places import public_place
from rewriter.locate import Source, definitions_in, definitions_named
from rewriter.locate.callers.caller import Link, Reference
from rewriter.locate.definition import Assignment
from rewriter.locate.objects.surface import Surface
from rewriter.locate.objects.things import AClass, instance_of
from rewriter.model import Target
from rewriter.upgrade.outcomes import CannotMendError
from rewriter.upgrade.releases_between import ReleasesBetween
from rewriter.wording import listed

_NO_EVIDENCE = "nothing shows where it went: find what has taken its place, or do without it"
_MOST_LISTED = 4


@dataclass(frozen=True)
class Move:
    """The start of a path, and what takes its place."""

    old: Path
    new: Path
    place: Target  # What `new` names.

    @property
    def keeps_holder(self) -> bool:
        """Whether only the last name differs."""
        return self.old[:-1] == self.new[:-1]


def move_to(old: Path, place: Target) -> Move:
    if place.container:
        return Move(old, (*old[:-1], last_part(place)), place)
    return Move(old, tuple(filter(None, [*place.module.split("."), place.qualname])), place)


class UpstreamMoves:
    """It reads only the releases. Its methods raise `CannotMendError` where evidence is lacking."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._differences = context.shared(Differences)
        self._destinations = self._differences.pair.destinations
        self._old, self._new = context.then.surface, context.now.surface
        self._sought = functools.cache(self._seek)

    def gone_start(self, path: Path) -> Path:
        """A path up to its first name that is gone. After a module, the name in it is taken too."""
        lengths = range(1, len(path) + 1)
        length = next((n for n in lengths if self._differences.last_step_gone(path[:n])), 0)
        while 0 < length < len(path) and self._context.then.find(path[:length]).what is What.MODULE:
            length += 1
        return path[:length] if length and isinstance(path[length - 1], str) else ()

    def for_reading(self, old: Path) -> Move:
        """To its public place. `old` is what `gone_start` gives."""
        name, place = self._destination(old)
        if place.container or not place.qualname:
            return self._checked(move_to(old, place))
        trail = self._trail(name)
        # What the library took from another package keeps the name that it was imported by.
        if foreign := next((each for each in trail if each.package != name.package), None):
            return self._checked(move_to(old, foreign))
        return self._checked(move_to(old, public_place(self._new, place, trail)))

    def for_patching(self, old: Path) -> Move:
        """To the binding that the library's callers read."""
        name, place = self._destination(old)
        if place.container or not place.qualname:
            return self._checked(move_to(old, place))
        binding = self._binding(name, place) or self.for_reading(old).place
        return self._checked(move_to(old, binding))

    def past_shim(self, on_baseline: Path, old: Path) -> Move | None:
        """For a name that is still there, but now only stands in for what the library calls."""
        then, now = self._context.then.find(on_baseline), self._context.now.find(old)
        if then.home is None or now.home is None:
            return None
        places = [each for each in pointed_at(self._new, now.home) if each != then.home]
        if not places or bool(places[-1].container) != bool(now.name.container):
            return None
        place = places[-1]
        binding = place if place.container else self._binding(then.name, place)
        return self._checked(move_to(old, binding)) if binding and binding != now.name else None

    def home_module(self, old: Path) -> str:
        """The module that now defines a name, under the same name. Empty if there is none."""
        place = self._place(old)
        return place.module if place and place.qualname == old[-1] else ""

    def _destination(self, old: Path) -> tuple[Target, Target]:
        """What a path named on the baseline, and where that is now."""
        gone = self._differences.gone(old)
        place = self._place(old)
        if gone is not None and place is not None:
            self._refuse_kept_version(gone.name, place)
            return gone.name, place
        if gone is not None and gone.destination is not None:
            raise CannotMendError(
                f"nothing shows that {shown(gone.destination.target)} does the same:"
                " compare the two, and take it if it does"
            )
        raise CannotMendError(_NO_EVIDENCE)

    def _refuse_kept_version(self, name: Target, place: Target) -> None:
        home = _home(self._old, name) or name
        old, new = self._old.library, self._new.library
        if package := kept_version(old, new, home.module, place.module):
            raise CannotMendError(
                f"{package} is the former version, whose objects may not suit the new one:"
                " take all names from there, or find what the new version has instead"
            )

    def _place(self, old: Path) -> Target | None:
        gone = self._differences.gone(old)
        return self._sought(gone) if gone else None

    def _seek(self, gone: Gone) -> Target | None:
        name, found = gone.name, gone.destination
        home = _home(self._old, name)
        if home is not None and not home.qualname:
            is_known = found is not None and found.evidence is not Evidence.SAME_NAME
            return found.target if found and is_known else self._module_in_place_of(home.module)
        if name.qualname and not name.container:
            trail = self._trail(name)
            if any(map(self._is_ambiguous, [name, *trail])):
                return None
            # Python's own modules, and packages at hand, may define a name without source.
            if foreign := next((each for each in trail if each.package != name.package), None):
                return foreign
        if found is not None and found.evidence is not Evidence.SAME_NAME:
            return found.target
        if home is None:
            return None
        if found is not None and self._destinations.is_followed(home, found.target):
            return found.target
        return self._destinations.twin_anywhere(home) or self._announced(name, home)

    def _trail(self, name: Target) -> list[Target]:
        """The baseline's imports of a name, as far as the first from another package."""
        source = self._old.library.source(name.module)
        trail = []
        for place in self._old.resolver.imports.trail(source, name.qualname) if source else ():
            trail.append(place)
            if place.package != name.package:
                break
        return trail

    def _is_ambiguous(self, name: Target) -> bool:
        """Whether the baseline binds a name in several ways, as for one Python or another."""
        source = self._old.library.source(name.module)
        if source is None or self._context.releases.baseline(name.package) is None:
            return False
        definitions = definitions_named(source, name.qualname)
        is_assigned = any(isinstance(each, Assignment) for each in definitions)
        is_imported = name.qualname in source.outline.origins
        return name.qualname in source.outline.ambiguous or (is_imported and is_assigned)

    def _announced(self, name: Target, home: Target) -> Target | None:
        """What a name stood in for, in the last release that had it."""

        def pointed_to(earlier: Surface) -> Target | None:
            later_home = _home(earlier, home)
            return later_home and self._destinations.pointed_to(name, later_home, earlier)

        between = self._context.shared(ReleasesBetween)
        return between.ask_last(home.module, lambda source: _may_bind(source, home), pointed_to)

    def _module_in_place_of(self, module: str) -> Target | None:
        """The one module that has all that a module defined, or else all that it imported."""
        source = self._old.library.source(module)
        if source is None:
            return None
        package = module.partition(".")[0]
        defined = definitions_in(source, lambda name: "." not in name and name[0] != "_")
        names = [each.qualname for each in defined if not isinstance(each, Assignment)]
        if names:
            modules = {self.home_module((*module.split("."), name)) for name in names}
        else:
            origins = filter(None, map(source.absolute, source.outline.origins.values()))
            stars = self._old.resolver.imports.stars(source)
            imported = stars or [origin.rpartition(".")[0] for origin in origins]
            modules = {each for each in imported if each.partition(".")[0] == package}
        if len(modules) != 1 or "" in modules:
            return None
        return Target(modules.pop(), "")

    def _binding(self, name: Target, place: Target) -> Target | None:
        """What the callers that read a name on the baseline now read. None if nothing reads it."""
        before = self._context.shared(old_callers).graph.readers(name)
        now = self._context.shared(judged_callers).graph.readers(place)
        former = [each for each in before if each.link in (Link.LIVE, Link.CAPTURED)]
        heirs = [each for each in now if any(self._is_heir(each, other) for other in former)]
        was_home = _home(self._old, name) == name
        if not former and was_home:
            return place if before or now else None
        if not former and not now:
            return None
        # Where the definition itself has moved, its callers may have been reworked with it.
        readers = heirs or (now if was_home else [])
        bindings = sorted({each.binding for each in readers if each.binding}, key=str)
        if not bindings:
            raise CannotMendError(
                f"it is now {place}, which none of its former callers reads: decide what to patch"
            )
        if len(bindings) > 1:
            names = listed(list(map(str, bindings)), _MOST_LISTED)
            raise CannotMendError(f"its callers now read {names}: decide which of them to patch")
        return bindings[0]

    def _is_heir(self, reader: Reference, former: Reference) -> bool:
        """Whether both stand in the same function, which may have moved too."""
        if reader.within == former.within:
            return True
        is_namesake = reader.within.qualname == former.within.qualname != ""
        return is_namesake and _home(self._new, former.within) in (None, reader.within)

    def _checked(self, move: Move) -> Move:
        """An audit would not miss a name that the baseline lacks too, so this asks for it."""
        found = self._context.now.find(move.new)
        if found.missing_package and not found.is_there:
            raise CannotMendError(
                f"the library took it from {dotted(move.new)}, which is not at hand:"
                " depend on that package, and import it from there"
            )
        if not found.is_there and not (found.what is What.UNKNOWN and _is_pythons(move.place)):
            raise CannotMendError(f"source does not show that {shown(move.place)} can be reached")
        return move


def _is_pythons(name: Target) -> bool:
    """Whether Python's own library has a name. It is asked, since much of it has no source."""
    if name.package not in sys.stdlib_module_names:
        return False
    try:
        return not name.qualname or hasattr(importlib.import_module(name.module), name.qualname)
    except ImportError:
        return False


def _may_bind(source: Source, name: Target) -> bool:
    """By the text alone, since each release that is asked would have to be parsed."""
    word, text = re.escape(last_part(name)), source.text
    if name.container:
        _, _, cls = name.container.rpartition(".")
        body = re.search(rf"^( *)class {cls}\b.*?(?=^\1(?:class|def) |\Z)", text, re.M | re.S)
        member = rf"\bdef {word}\b|\bself\.{word}(?::[^=\n]*)? =|^    {word}(?: =|:)"
        return body is not None and re.search(member, body[0], re.MULTILINE) is not None
    if "def __getattr__" in text and re.search(rf"""["']{word}["']""", text):
        return True
    statement = rf"\b(?:def|class|import.*) {word}\b|^(?:\w+ = )?{word}(?: =|:)|^    {word},$"
    return re.search(statement, text, re.MULTILINE) is not None


def _home(surface: Surface, name: Target) -> Target | None:
    """Where a release defines a name or a module."""
    if not name.qualname:
        return name
    holder = surface.holder_at(Target(name.module, name.container))
    if isinstance(holder, AClass):
        holder = instance_of(holder)
    return surface.find(holder, last_part(name)).home if holder else None
