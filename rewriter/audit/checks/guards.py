"""Decides a site's guard on one release, and what then remains of a finding."""

import functools
import operator
import sys
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum

from packaging.version import InvalidVersion, Version

from rewriter.audit.checks.lookup import Lookup, What
from rewriter.audit.checks.verdicts import Finding, Verdict
from rewriter.audit.reading import conditions, paths
from rewriter.audit.reading.conditions import Condition, Fact, Fixed, Sign
from rewriter.audit.reading.paths import Entry
from rewriter.audit.sites.site import Alternative, Attribute, EditedSource, Import, Patch, Site, Use
from rewriter.audit.string_patch import possible_texts
from rewriter.locate.distributions import canonical
from rewriter.locate.parameters import interface_of

_COMPARISONS: dict[Sign, Callable[[Version, Version], bool]] = {
    Sign.LESS: operator.lt,
    Sign.AT_MOST: operator.le,
    Sign.EQUAL: operator.eq,
    Sign.UNEQUAL: operator.ne,
    Sign.AT_LEAST: operator.ge,
    Sign.GREATER: operator.gt,
}


class Truth(IntEnum):
    """A condition's value on a release, from the least likely to run to the most."""

    NO = 0
    DOUBT = 1  # A test that is not followed may keep it from running.
    MAYBE = 2  # It runs with some settings.
    YES = 3


_FIXED_TRUTHS = {
    Fixed.NEVER: Truth.NO,
    Fixed.DOUBT: Truth.DOUBT,
    Fixed.SETTING: Truth.MAYBE,
    Fixed.ALWAYS: Truth.YES,
}
_OPPOSITES = {Truth.NO: Truth.YES, Truth.YES: Truth.NO}


@dataclass(frozen=True)
class Answer:
    truth: Truth
    why: str = ""  # For a yes or a no: what the release shows, in words.
    fact: Fact | None = None  # The fact that decides it.


@dataclass(frozen=True)
class Guarded(Finding):
    """The project keeps the site from this release, or catches its error."""

    verdict = Verdict.GUARDED
    is_patch: bool
    why: str
    otherwise: Finding

    def reason(self) -> str:
        reason = f"it {'is not installed' if self.is_patch else 'does not run'}, since {self.why}"
        if self.otherwise.verdict is Verdict.HOLDS:
            return reason
        return f"{reason} (else: {self.otherwise.reason()})"

    def cause(self) -> str | None:
        return self.otherwise.cause()


@dataclass(frozen=True)
class Caught(Finding):
    verdict = Verdict.GUARDED
    otherwise: Finding

    def reason(self) -> str:
        return f"an `except` takes the error: {self.otherwise.reason()}"

    def cause(self) -> str | None:
        return self.otherwise.cause()


@dataclass(frozen=True)
class PerhapsGuarded(Finding):
    verdict = Verdict.UNKNOWN
    otherwise: Finding

    def reason(self) -> str:
        return (
            f"{self.otherwise.reason()}; but a test of a version or of code, which is not"
            " followed, may keep it from this release"
        )

    def cause(self) -> str | None:
        return self.otherwise.cause()


class Guards:
    """Decides conditions on the releases of one shelf."""

    def __init__(self, lookup: Lookup) -> None:
        self._lookup = lookup
        self.decide = functools.cache(self._decide)

    def applied(self, site: Site, finding: Finding) -> Finding:
        """What remains of a finding, given whether the site runs on these releases."""
        is_patch = isinstance(site, Patch)
        # A string patch that tests for its anchor does nothing without it, and so is dead.
        answer = self.decide(site.guard, ignores_text=_is_string_patch(site), is_use=not is_patch)
        if finding.verdict is Verdict.HOLDS:
            is_not_needed = answer.truth is Truth.NO and isinstance(
                answer.fact, conditions.Contains
            )
            return Guarded(is_patch, answer.why, finding) if is_not_needed else finding
        if not finding.verdict.needs_mending:
            return finding
        if answer.truth is Truth.NO:
            return Guarded(is_patch, answer.why, finding)
        if isinstance(site, Use) and _tests_own_path(site):
            return Guarded(is_patch, "it first tests for the name", finding)
        if isinstance(site, Use) and site.is_caught:
            return Caught(finding)
        if answer.truth is Truth.DOUBT:
            return PerhapsGuarded(finding)
        return finding

    def alternatives(self, patch: Patch) -> list[Alternative]:
        """What a patch may install on these releases. All of it, if it installs nothing here."""
        possible = [
            alternative
            for alternative in patch.alternatives
            if self.decide(alternative.when, ignores_text=True).truth is not Truth.NO
        ]
        return possible or list(patch.alternatives)

    def _decide(
        self, condition: Condition, *, ignores_text: bool = False, is_use: bool = False
    ) -> Answer:
        """With `ignores_text`, a test for a text in a function's source counts as a setting.

        With `is_use`, so does a least version that cannot be decided. A use worked on the baseline,
        and such a test keeps it from no later release.
        """
        decide = functools.partial(self.decide, ignores_text=ignores_text, is_use=is_use)
        match condition:
            case Fixed():
                return Answer(_FIXED_TRUTHS[condition], "its branch is never taken")
            case conditions.AllOf(parts):
                return min(map(decide, parts), key=lambda answer: answer.truth)
            case conditions.AnyWay(parts):
                return max(map(decide, parts), key=lambda answer: answer.truth)
            case conditions.AnyOf(parts):
                return _any(list(map(decide, parts)))
            case conditions.Not(fact):
                # A test that a text is absent, such as upstream's own fix, always counts.
                answer = self.decide(fact)
                return Answer(_OPPOSITES.get(answer.truth, answer.truth), answer.why, fact)
            case conditions.VersionIs():
                return self._version(condition, is_use)
            case conditions.Exists() | conditions.IsSet():
                return self._existence(condition)
            case conditions.Contains():
                return Answer(Truth.MAYBE) if ignores_text else self._text(condition)
            case conditions.Takes() | conditions.HasParameters():
                return self._parameters(condition)

    def _existence(self, fact: conditions.Exists | conditions.IsSet) -> Answer:
        found = self._lookup.find(fact.path)
        if found.what is What.GONE:
            return _answer(False, f"{found.shown} is gone", fact)
        if found.is_there and not found.why:
            is_flag = isinstance(fact, conditions.IsSet) and found.what is What.VALUE
            return Answer(Truth.MAYBE) if is_flag else _answer(True, f"{found.shown} exists", fact)
        # Source cannot tell. An optional package, an object's state and a private tag that the
        # project has set are like settings: a test of one says nothing of the release.
        last_step = fact.path[-1]
        is_private = isinstance(last_step, str) and last_step.startswith("_")
        is_state = is_private or paths.is_vague(fact.path) or paths.is_on_instance(fact.path)
        # So is what a table or a ready-made object holds, as `os.environ` or a package's settings.
        holder = self._lookup.find(fact.path[:-1] or fact.path)
        is_content = isinstance(last_step, Entry) or holder.what in (What.VALUE, What.INSTANCE)
        if found.is_there or found.missing_package or is_state or is_content:
            return Answer(Truth.MAYBE)
        return Answer(Truth.DOUBT)

    def _text(self, fact: conditions.Contains) -> Answer:
        originals = self._lookup.originals(fact.path)
        if not originals:
            return Answer(Truth.MAYBE)
        texts = [text for each in originals for text in possible_texts(each.text, fact.operations)]
        name = self._lookup.find(fact.path).shown
        if any(fact.text in text for text in texts):
            return _answer(True, f"the text that it tests for is in {name}", fact)
        return _answer(False, f"the text that it tests for is not in {name}", fact)

    def _parameters(self, fact: conditions.Takes | conditions.HasParameters) -> Answer:
        found = self._lookup.find(fact.path)
        if found.what is What.CLASS:
            found = self._lookup.find((*fact.path, "__init__"))
        functions = self._lookup.functions(found)
        if not functions:
            return Answer(Truth.MAYBE if found.missing_package else Truth.DOUBT)
        names = tuple(interface_of(functions[-1].text).signature.parameters)
        is_true = fact.name in names if isinstance(fact, conditions.Takes) else fact.names == names
        return _answer(is_true, f"{found.shown} takes ({', '.join(names)})", fact)

    def _version(self, fact: conditions.VersionIs, is_use: bool) -> Answer:
        if fact.package == conditions.PYTHON:
            # The project may also run on other Pythons, so a no proves nothing.
            python = ".".join(map(str, sys.version_info[:3]))
            return Answer(Truth.MAYBE if _compare(python, fact) else Truth.DOUBT)
        shelf = self._lookup.shelf
        release = shelf.release(fact.package) if fact.package.isidentifier() else None
        if release is not None:
            version: str | None = release.version
        else:
            version = shelf.version(canonical(fact.package), fact.package)
        is_true = None if version is None else _compare(version, fact)
        if is_true is None:
            is_least = fact.sign in (Sign.AT_LEAST, Sign.GREATER)
            return Answer(Truth.MAYBE if is_use and is_least else Truth.DOUBT)
        return _answer(is_true, f"{fact.package} is {version}", fact)


def _answer(is_true: bool, why: str, fact: Fact) -> Answer:
    return Answer(Truth.YES if is_true else Truth.NO, why, fact)


def _any(answers: list[Answer]) -> Answer:
    """The answer for an `or`. A doubt beside a setting stays one: it may be the real guard."""
    for truth in (Truth.YES, Truth.DOUBT, Truth.MAYBE):
        for answer in answers:
            if answer.truth is truth:
                return answer
    return answers[0]


def _compare(version: str, fact: conditions.VersionIs) -> bool | None:
    """Whether a version meets the comparison. None if either side is no version."""
    try:
        numbers = (*Version(version).release, 0, 0)[fact.start : fact.stop]
        return _COMPARISONS[fact.sign](Version(".".join(map(str, numbers))), Version(fact.bound))
    except InvalidVersion:
        return None


def _is_string_patch(site: Site) -> bool:
    if not isinstance(site, Patch):
        return False
    return any(isinstance(each.replacement, EditedSource) for each in site.alternatives)


def _tests_own_path(use: Use) -> bool:
    """As in `if hasattr(self, "x"): self.x`, where the release alone may not decide the test."""
    is_existence = isinstance(use, Import | Attribute)
    parts = use.guard.parts if isinstance(use.guard, conditions.AllOf) else (use.guard,)
    own_tests = (conditions.Exists(use.path), conditions.IsSet(use.path))
    return is_existence and any(part in own_tests for part in parts)
