"""What one transform comes to on one release, as plain data that holds on to no source."""

import hashlib
from typing import NamedTuple

from rewriter import cache
from rewriter.locate import Library, guard, split_lines
from rewriter.model import Outcome, Transform, gravest
from rewriter.planning import keys
from rewriter.planning.decision import Decision
from rewriter.planning.subject import Revision


class Site(NamedTuple):
    """One definition's share in a verdict."""

    target: str
    outcome: Outcome
    reason: str = ""
    notes: tuple[str, ...] = ()
    change: str = ""  # The lines removed and added, with `@@` between places.
    place: str = ""  # A digest of the unchanged lines that touch them.
    by_glob: bool = False
    objections: tuple[guard.Objection, ...] = ()
    left: int = 0  # The number of sites left alone.
    cause: str | None = None  # Which guard has failed.
    doubts: tuple[str, ...] = ()  # Those of its notes that say what is not certain.


class Verdict(NamedTuple):
    transform: str
    release: tuple[str, str] | None
    versions: dict[str, str]
    sites: tuple[Site, ...]
    diff: str = ""

    @property
    def outcome(self) -> Outcome:
        return gravest(site.outcome for site in self.sites)

    @property
    def deciding(self) -> list[Site]:
        """The functions that have the gravest outcome."""
        outcome = self.outcome
        return [site for site in self.sites if site.outcome == outcome]

    @property
    def exceptions(self) -> list[str]:
        """Why a glob passes over some functions, if it changes most. Otherwise it is a search."""
        sites = [site for site in self.sites if site.by_glob]
        passed = [site for site in sites if site.outcome == Outcome.NOT_NEEDED]
        is_few = len(passed) < sum(bool(site.change) for site in sites)
        return [site.reason for site in passed if is_few]

    @property
    def reason(self) -> str:
        return "\n".join(dict.fromkeys(site.reason for site in self.deciding if site.reason))


def judge(transform: Transform, found: list[Decision], library: Library, of: str = "") -> Verdict:
    """From the decisions of a plan. `of` names the distribution, else it is the first target's."""
    own = [decision for decision in found if decision.result.transform == transform.name]
    sites = []
    for decision in own:
        result = decision.result
        lines = changed_lines(_diff([decision]))
        said = result.target, result.outcome, result.reason, result.notes
        site = Site(*said, *lines, decision.alone, decision.objections, decision.left)
        sites.append(site._replace(cause=decision.cause, doubts=decision.doubts))
    module = own[0].target.module
    release = (of, str(library.version(of, module))) if of else library.release(module)
    versions = dict([release] if release else []) | consulted(transform, own, library)
    return Verdict(transform.name, release, versions, tuple(sites), _diff(own))


def on_function(decision: Decision, library: Library, versions: dict[str, str]) -> Verdict:
    result = decision.result
    site = Site(result.target, result.outcome, result.reason, result.notes)
    release = library.release(decision.target.module)
    return Verdict(result.transform, release, versions, (site,), result.diff)


def consulted(transform: Transform, found: list[Decision], library: Library) -> dict[str, str]:
    """The version of every distribution on which a transform's decisions depend."""
    own = (decision for decision in found if decision.result.transform == transform.name)
    packages = dict.fromkeys(decision.target.package for decision in own)
    versions = dict(filter(None, map(library.release, packages)))
    for part in transform.parts:
        versions |= guard.versions(part, library)
    return versions


def changed_lines(diff: str) -> tuple[str, str]:
    """One file's diff without its context and line numbers, and a digest of where it lies."""
    lines = [line.rstrip("\r\n") for line in split_lines(diff)[2:] if not line.startswith("\\")]
    changed: list[str] = []
    beside = []
    for before, line, after in zip(["", *lines], lines, [*lines[1:], ""], strict=False):
        if line.startswith(("+", "-")):
            starts = changed and not before.startswith(("+", "-"))
            changed += ["@@", line] if starts else [line]
            beside += [other for other in (before, after) if other.startswith(" ")]
    if not changed:
        return "", ""
    return "".join(f"{line}\n" for line in changed), short_digest("\n".join(beside))


def short_digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:8]


def _diff(decisions: list[Decision]) -> str:
    """Without what is held back. Cached, since it takes longer than all else in a warm plan."""
    files: dict[str, list[Revision]] = {}
    for revision in (revision for decision in decisions for revision in decision.revisions):
        files.setdefault(revision.definition.source.path, []).append(revision)
    return "".join(map(_file_diff, files.values()))


def _file_diff(revisions: list[Revision]) -> str:
    key = [keys.definition(each.definition, each.before, each.after) for each in revisions]
    return cache.remember(("diff", key), lambda: Revision.diff(revisions))
