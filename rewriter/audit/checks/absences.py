"""The finding for a path that leads nowhere in the judged release."""

import re
from dataclasses import dataclass

from rewriter.audit.checks.context import Context
from rewriter.audit.checks.differences import Differences
from rewriter.audit.checks.lookup import What
from rewriter.audit.checks.verdicts import Finding, Unavailable, Undecided, Verdict
from rewriter.audit.reading.paths import Path
from rewriter.changes.change import Gone, Neighbour, last_part, shown
from rewriter.changes.destinations import nearest
from rewriter.locate import Library
from rewriter.locate.text_search import modules_matching
from rewriter.model import Target, replaced
from rewriter.releases.release import Release


@dataclass(frozen=True)
class TargetMissing(Finding):
    verdict = Verdict.TARGET_MISSING
    name: Target  # The first step of the path that fails.
    gone: Gone | None = None  # Upstream's change, if the baseline has the name.
    # The other fields stand in for that.
    nearest: tuple[Neighbour, ...] = ()
    defined_in: str = ""  # The one module that has a function or a class of that name.
    last_seen: Release | None = None  # An earlier release that has the name.

    def reason(self) -> str:
        clauses = [self._lack]
        if self.gone and self.gone.hint:
            clauses.append(self.gone.hint)
        if self.last_seen:
            clauses.append(f"{self.last_seen} had it")
        if self.nearest:
            clauses.append(f"the nearest there: {', '.join(map(str, self.nearest))}")
        if self.defined_in:
            clauses.append(f"it is defined in {self.defined_in}")
        return "; ".join(clauses)

    def cause(self) -> str:
        return self.gone.cause if self.gone else self._lack

    @property
    def _lack(self) -> str:
        holder = container_of(self.name)
        step = self.name.spelled.removeprefix(holder.spelled) if self.name.key else ""
        return f"{shown(holder)} has no {step or last_part(self.name)}"


def absence(path: Path, context: Context) -> Finding:
    """For a path that is not `is_there`: it is gone, or not at hand, or source cannot tell."""
    found = context.now.find(path)
    if found.what is What.UNAVAILABLE:
        return Unavailable(found.why, found.missing_package)
    if gone := gone_since_baseline(path, context):
        return TargetMissing(found.name, gone)
    if found.what is What.UNKNOWN:
        return Undecided(found.why or f"source does not show whether {found.shown} exists")
    return missing_name(found.name, context.now.shelf)


def gone_since_baseline(path: Path, context: Context) -> Gone | None:
    return context.shared(Differences).gone(path) if context.has_baseline(path) else None


def missing_name(name: Target, library: Library, last_seen: Release | None = None) -> TargetMissing:
    """The finding with what one release alone can tell of where a name went."""
    if name.key is not None:
        return TargetMissing(name)
    holder, step = container_of(name), last_part(name)
    definers = []
    if not holder.qualname:
        regex = rf"^(?:class|def) {re.escape(step)}\b"
        definers = modules_matching(library, name.package, regex, step)
    return TargetMissing(
        name,
        nearest=nearest(library, holder, step),
        defined_in=definers[0] if len(definers) == 1 else "",
        last_seen=last_seen,
    )


def container_of(name: Target) -> Target:
    """The table, class, module or package that a name lies in."""
    if name.key is not None:
        return replaced(name, key=None)
    if name.qualname:
        return Target(name.module, name.container)
    return Target(name.module.rpartition(".")[0], "")
