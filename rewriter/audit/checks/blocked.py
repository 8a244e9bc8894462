"""Whether a patch is never reached, because an import or a read before it raises."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

from rewriter.audit.checks.catalogue import check
from rewriter.audit.checks.context import Context, Judgement
from rewriter.audit.checks.verdicts import Finding, Verdict
from rewriter.audit.reading.paths import is_vague
from rewriter.audit.reading.places import Place, Reach
from rewriter.audit.sites.site import Attribute, Call, Import, OwnImport, Patch, Use
from rewriter.errors import DriftError
from rewriter.locate import functions_in


@dataclass(frozen=True)
class Blocked(Finding):
    verdict = Verdict.BLOCKED
    broken: Judgement  # The use that raises.
    by_way_of: Place | None  # The import of one of the project's own modules that leads to it.

    def reason(self) -> str:
        failing = _shown(self.broken.site.place)
        if self.by_way_of is not None:
            failing += f", which the import at {_shown(self.by_way_of)} leads to,"
        return f"it cannot be installed, since {failing} fails; {self.broken.finding.reason()}"

    def cause(self) -> str | None:
        return self.broken.finding.cause()

    def details(self) -> list[str]:
        return self.broken.finding.details()


@dataclass(frozen=True)
class _Obstacle:
    """A statement that raises: a broken use, or an import of a module that runs one."""

    reach: Reach
    broken: Judgement
    is_direct: bool


@check(Patch, Verdict.BLOCKED)
def check_way(patch: Patch, context: Context) -> Finding | None:
    # Of a patch whose target is not known, nobody can say that it would fit.
    if not context.broken_uses or is_vague(patch.path):
        return None
    obstacle = context.shared(_Obstacles).first_before(patch)
    if obstacle is None:
        return None
    return Blocked(obstacle.broken, None if obstacle.is_direct else obstacle.reach.start)


class _Obstacles:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._at_import: dict[str, _Obstacle] = {}  # The first that importing a file meets.
        # For each line, the obstacles of each block that it lies in. A block's list is shared by
        # its lines, so that the table grows with the file, and not with its obstacles too.
        self._blocks_at: dict[Place, list[list[_Obstacle]]] = {}
        self._broken_paths = {
            each.site.path for each in context.broken_uses if isinstance(each.site, Use)
        }
        self._uses_by_statement: dict[Place, list[Use]] = {}
        for use in context.sites.uses:
            self._uses_by_statement.setdefault(use.reach.start, []).append(use)
        blocks: dict[tuple[str, int], list[_Obstacle]] = {}
        for obstacle in sorted(_all_obstacles(context), key=lambda each: each.reach.start):
            reach = obstacle.reach
            blocks.setdefault((reach.start.file, reach.last_line), []).append(obstacle)
            if reach.is_whole_module:
                self._at_import.setdefault(reach.start.file, obstacle)
        for (file, last_line), block in blocks.items():
            for line in range(block[0].reach.start.line, last_line + 1):
                self._blocks_at.setdefault(Place(file, line), []).append(block)

    def first_before(self, patch: Patch) -> _Obstacle | None:
        for place in dict.fromkeys([patch.place, *patch.stack]):
            for obstacle in self._before(place):
                if self._stops(obstacle, patch):
                    return obstacle
        return None

    def _before(self, place: Place) -> Iterator[_Obstacle]:
        """The obstacles that run before a statement does, the earliest first."""
        at_import = self._at_import.get(place.file)
        if at_import and at_import.reach.start > place and self._is_in_function(place):
            yield at_import  # It stands further down, but no function can be called before it.
        for block in self._blocks_at.get(place, []):
            for obstacle in block:
                if obstacle.reach.start > place:
                    break
                yield obstacle

    def _is_in_function(self, place: Place) -> bool:
        try:
            functions = functions_in(self._context.project.sources[place.file])
        except DriftError:
            return False
        return any(function.line <= place.line <= function.last_line for function in functions)

    def _stops(self, obstacle: _Obstacle, patch: Patch) -> bool:
        """Whether the statement raises on the way to this patch, and not just on some other run."""
        use = obstacle.broken.site
        assert isinstance(use, Use)
        if not obstacle.is_direct or (isinstance(use, Import) and use.takes_name):
            return True
        others = self._uses_by_statement[use.reach.start]
        return not any(
            self._is_another_run(other, use, patch) for other in others if type(other) is type(use)
        )

    def _is_another_run(self, other: Use, broken: Use, patch: Patch) -> bool:
        """Whether a use shows that the statement of a broken one also runs with other values.

        A helper or a loop runs `old = getattr(cls, name)` for many targets. That it fails for one
        of them does not stop the patch of another.
        """
        if other.path in self._broken_paths or broken.path[: len(other.path)] == other.path:
            return False
        leads_to_target = patch.path[: len(other.path)] == other.path
        return leads_to_target or other.path[-1] == broken.path[-1]


def _all_obstacles(context: Context) -> Iterator[_Obstacle]:
    """The broken uses that raise, and the imports of each module that fails by one of them."""
    importers: dict[str, list[OwnImport]] = {}
    for own_import in context.sites.own_imports:
        importers.setdefault(own_import.file, []).append(own_import)
    raising = [
        _Obstacle(judgement.site.reach, judgement, is_direct=True)
        for judgement in context.broken_uses
        if isinstance(judgement.site, Import | Attribute | Call)
    ]
    waiting = deque(sorted(raising, key=lambda obstacle: obstacle.reach.start))
    while waiting:
        obstacle = waiting.popleft()
        yield obstacle
        if obstacle.reach.is_whole_module:
            for own_import in importers.pop(obstacle.reach.start.file, []):
                waiting.append(_Obstacle(own_import.reach, obstacle.broken, is_direct=False))


def _shown(place: Place) -> str:
    return f"{place.file}:{place.line}"
