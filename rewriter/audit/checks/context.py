"""What every check is given beside its site: the releases, and the rest of the project."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, TypeVar, cast

from rewriter.audit.checks.answers import Answers
from rewriter.audit.checks.guards import Guards
from rewriter.audit.checks.lookup import BeforeMoves, Lookup, Moves, What
from rewriter.audit.checks.verdicts import Finding
from rewriter.audit.project import Project
from rewriter.audit.reading.paths import Bases, Path, packages_of
from rewriter.audit.reading.places import Place
from rewriter.audit.shelf import Shelf
from rewriter.audit.sites.site import OwnFunction, Site, Sites
from rewriter.locate import ReleaseId
from rewriter.releases.release import Release

T = TypeVar("T")


class Releases(Protocol):
    """The releases that one project is audited against."""

    @property
    def shelf(self) -> Shelf:
        """Those that are judged."""

    @property
    def baseline_shelf(self) -> Shelf:
        """The same, with each baseline in place of its distribution's judged release."""

    def baseline(self, package: str) -> ReleaseId | None:
        """The baseline of a top-level package, if it has one."""

    def history(self, distribution: str) -> list[Release]:
        """The releases in `--history` that are older than the judged one, the newest first."""

    def published_before(self, release: ReleaseId) -> list[Release] | None:
        """All final releases before this one, the newest first. It asks the index.

        None if they cannot be had, as under `--offline`. The user has then been told so, once.
        """

    def shelf_with(self, release: Release) -> Shelf:
        """`shelf`, with another release of one distribution. Reading may raise UnavailableError."""

    def remark(self, message: str) -> None:
        """Tell the user something, on standard error."""


@dataclass(frozen=True)
class Past:
    """What `--history` shows of a broken site."""

    held_on: ReleaseId | None
    broke_in: ReleaseId

    def __str__(self) -> str:
        if self.held_on is None:
            return "it held on no release in --history"
        return f"it last held on {self.held_on}, and broke in {self.broke_in.version}"


@dataclass(frozen=True)
class Judgement:
    """The finding that has won at a site, once its guard has been decided."""

    site: Site
    finding: Finding
    past: Past | None = None

    def reason(self) -> str:
        reason = self.finding.reason()
        return f"{reason}; {self.past}" if self.past else reason


@dataclass(frozen=True)
class Edited:
    """What an audit knows of a project that has been mended since its first audit."""

    first: "Context"  # What that has learned of the releases still holds.
    moves: Moves
    origin: Callable[[Place], Place]  # Where a line stood in the first audit's files.


class Context:
    def __init__(
        self, project: Project, sites: Sites, releases: Releases, edited: Edited | None = None
    ) -> None:
        self.project = project
        self.sites = sites
        self.releases = releases
        self.answers: Answers
        self.now: Lookup
        self.then: Lookup  # Ask it only where `has_baseline`.
        if edited is None:
            self.answers = Answers(project, [releases.shelf, releases.baseline_shelf])
            self.now = Lookup(releases.shelf, self.answers.memo("now"))
            self.then = Lookup(releases.baseline_shelf, self.answers.memo("then"))
        else:
            self.answers, self.now = edited.first.answers, edited.first.now
            self.then = BeforeMoves(edited.first.then, edited.moves)
        self.edited = edited
        self.first: Context = edited.first if edited else self
        self.guards = Guards(self.now)
        # Uses are judged first, so a check of a patch finds every use with an alarm here.
        self.broken_uses: list[Judgement] = []
        self._inherits_baseline = functools.cache(self._has_ancestor_with_baseline)
        self._shared: dict[object, object] = {}

    def has_baseline(self, path: Path) -> bool:
        """Whether a path starts in a package with a baseline, or in a class that inherits from one.

        So `class Mine(plugin.Runner)` is judged for `lib`, if `plugin.Runner` derives from `lib`'s.
        """
        if any(self.releases.baseline(package) for package in packages_of(path)):
            return True
        return isinstance(path[0], Bases) and any(map(self._inherits_baseline, path[0].paths))

    def _has_ancestor_with_baseline(self, base: Path) -> bool:
        found = self.now.find(base)
        if found.what is not What.CLASS or found.home is None:
            return False
        homes = (ancestor.name for ancestor in self.now.resolver.ancestors(found.home))
        return any(self.releases.baseline(home.package) for home in [found.home, *homes])

    def shared(self, make: Callable[["Context"], T]) -> T:
        """What `make` gives, made once in an audit: a check keeps its tables and memos so."""
        if make not in self._shared:
            self._shared[make] = make(self)
        return cast(T, self._shared[make])

    def text_of(self, function: OwnFunction) -> str:
        """A function's lines in the project, with its decorators."""
        source = self.project.sources[function.place.file]
        return source.excerpt(function.place.line, function.last_line)
