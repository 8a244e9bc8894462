"""Whether a name that a project sets, and the judged release lacks, was in an earlier release.

That tells a dead patch from a name that is added on purpose. The releases are those of `--history`,
and at most `SAMPLE_SIZE` others. Of each, only the files on the way to the name are read.
"""

import functools
from contextlib import suppress
from dataclasses import dataclass, field

from packaging.version import InvalidVersion, Version

from rewriter import cache
from rewriter.audit.checks.context import Context
from rewriter.audit.checks.lookup import Lookup, What
from rewriter.audit.checks.own_writes import OwnWrites
from rewriter.audit.reading.paths import Path, is_standard
from rewriter.audit.shelf import Shelf
from rewriter.changes.change import last_part
from rewriter.locate import ReleaseId, Source
from rewriter.model import Target
from rewriter.releases.limits import UnavailableError
from rewriter.releases.release import Release

SAMPLE_SIZE = 8


@dataclass(frozen=True)
class Retrospect:
    """What earlier releases show of one name."""

    was_possible: bool  # Whether any of them could be read.
    last_seen: Release | None = None  # The newest of them that has it.
    is_in_history: bool = False  # Whether that one is in `--history`.


@dataclass(frozen=True)
class _Question:
    name: Target
    paths: tuple[Path, ...]  # As the project spells it, and as the judged release does.
    modules: tuple[
        str, ...
    ]  # Where the judged release defines its holder, then the holder's bases.


@dataclass
class _Answers:
    """What the earlier releases of one distribution show."""

    has_read_any: bool = False
    last_seen: dict[Target, Release] = field(default_factory=dict)


class LookBack:
    """Get it by `context.shared`. It opens each release once, for all names that are missing."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._releases = context.releases
        self._answers = functools.cache(self._search)

    def at(self, path: Path) -> Retrospect:
        """For a patch's path, of which only the last step is missing."""
        name = self._context.now.find(path).name
        judged = None if is_standard(path) else self._releases.shelf.release(name.module)
        if judged is None:
            return Retrospect(was_possible=False)
        answers = self._answers(judged, self._releases.baseline(name.package))
        last_seen = answers.last_seen.get(name)
        is_in_history = last_seen in self._releases.history(judged.name)
        return Retrospect(answers.has_read_any, last_seen, is_in_history)

    def _search(self, judged: ReleaseId, baseline: ReleaseId | None) -> _Answers:
        # What came after the baseline cannot be what the project's author meant.
        start = baseline or judged
        questions = self._questions(judged)
        answers = _Answers()
        history = [each for each in self._releases.history(judged.name) if precedes(each, start)]
        for release in history:
            try:
                self._ask(release, questions, answers)
            except UnavailableError as error:
                self._releases.remark(f"skipped {release}: {error}")
        if len(answers.last_seen) == len(questions):
            return answers
        published = self._releases.published_before(start)
        readable = [each for each in published or [] if each.filename and each not in history]
        for release in sample_of(readable):
            with suppress(UnavailableError):  # The user has not asked for this one.
                self._ask(release, questions, answers)
        if published is not None and baseline is None and not answers.has_read_any:
            self._releases.remark(
                f"no release of {judged.name} before {judged.version} can be read,"
                " so a name that is missing is judged by one release"
            )
        return answers

    def _questions(self, judged: ReleaseId) -> list[_Question]:
        """One for each missing name that the project sets, unless the baseline has it."""
        context = self._context
        paths_by_name: dict[Target, dict[Path, None]] = {}
        for patch in context.shared(OwnWrites).of_missing_names():
            name = context.now.find(patch.path).name
            is_settled = context.has_baseline(patch.path) and context.then.find(patch.path).is_there
            is_attribute = name.key is None and bool(name.qualname)
            if is_attribute and not is_settled and context.now.shelf.release(name.module) == judged:
                paths_by_name.setdefault(name, {})[patch.path] = None
        return [self._question(name, list(paths)) for name, paths in paths_by_name.items()]

    def _question(self, name: Target, paths: list[Path]) -> _Question:
        modules = [name.module]
        if name.container:
            bases = self._context.now.resolver.ancestors(Target(name.module, name.container))
            modules += [base.name.module for base in bases if base.name.package == name.package]
        at_home = (*name.module.split("."), *name.qualname.split("."))
        return _Question(
            name, tuple(dict.fromkeys([*paths, at_home])), tuple(dict.fromkeys(modules))
        )

    def _ask(self, release: Release, questions: list[_Question], answers: _Answers) -> None:
        """Put the questions that are still open to one release. Raises `UnavailableError`."""
        still_open = [each for each in questions if each.name not in answers.last_seen]
        if not still_open:
            return

        def compute() -> list[bool]:
            shelf = SingleFiles(release, self._releases.shelf_with(release))
            shelf.archive(release).prefetch(each for one in still_open for each in one.modules)
            lookup = Lookup(shelf)
            return [_has(question, lookup) for question in still_open]

        # By the index's hash, so that a later audit need not open the release at all.
        key = ("look back", release.sha256, still_open)
        results = cache.remember(key, compute) if release.sha256 else compute()
        answers.has_read_any = True
        for question, has_name in zip(still_open, results, strict=True):
            if has_name:
                answers.last_seen[question.name] = release


def sample_of(newest_first: list[Release]) -> list[Release]:
    """The newest, the oldest, and some between, with ever wider gaps.

    Of 128 releases those are the 1st, 2nd, 4th, 8th and so on. A name lives through many releases
    in a row, and most dead patches died lately. Names seldom go within a series such as 1.2.*, so
    where there are enough series, the newest release of each stands for it.
    """
    by_series: dict[tuple[int, ...], Release] = {}
    for release in newest_first:
        by_series.setdefault(release.version.release[:2], release)
    if len(by_series) >= SAMPLE_SIZE:
        newest_first = list(by_series.values())
    count = len(newest_first)
    if count <= SAMPLE_SIZE:
        return newest_first
    positions = [1]
    for step in range(1, SAMPLE_SIZE):
        spread = round(count ** (step / (SAMPLE_SIZE - 1)))
        positions.append(max(spread, positions[-1] + 1))
    return [newest_first[position - 1] for position in positions]


class WholePackageNeededError(Exception):
    pass


class SingleFiles(Shelf):
    """One release, which refuses to be read whole."""

    def __init__(self, release: Release, shelf: Shelf) -> None:
        super().__init__([release], shelf.archive, shelf.rest)

    def walk(self, package: str) -> list[Source]:
        raise WholePackageNeededError


def _has(question: _Question, lookup: Lookup) -> bool:
    if _is_spelled_nowhere(question, lookup.shelf):
        return False
    for path in question.paths:
        with suppress(WholePackageNeededError):
            found = lookup.find(path)
            if found.is_there:
                return True
            if found.what is What.GONE and found.depth == len(path):
                return False  # Its holder is there, so another way to that would say the same.
    return False


def _is_spelled_nowhere(question: _Question, shelf: Shelf) -> bool:
    """Whether the text alone shows that a release lacks the name. That spares most parsing."""
    name = question.name
    sources = [shelf.source(module) for module in question.modules]
    home = sources[0]
    if home is None:
        return False
    if name.container:
        if not home.may_mention(f"class {name.container.rpartition('.')[2]}"):
            return False
    elif home.may_mention("import *") or shelf.has(f"{name.module}.{name.qualname}"):
        return False
    return not any(source.may_mention(last_part(name)) for source in sources if source)


def precedes(release: Release, other: ReleaseId, *, or_equals: bool = False) -> bool:
    """A version that cannot be parsed counts as the newest. 1.2 is equal to 1.2+cpu."""
    try:
        version = Version(Version(other.version).public)
    except InvalidVersion:
        return True
    return release.version <= version if or_equals else release.version < version
