"""Whether the texts that a string patch looks for, its *anchors*, are in the function's source."""

import difflib
import re
from collections.abc import Sequence
from dataclasses import dataclass

from rewriter.audit.checks.catalogue import check
from rewriter.audit.checks.context import Context
from rewriter.audit.checks.verdicts import Finding, Undecided, Verdict
from rewriter.audit.sites.site import EditedSource, Patch
from rewriter.audit.string_patch import Action, Operation, possible_texts
from rewriter.changes.change import CodeChange
from rewriter.locate import Definition
from rewriter.wording import shortened

_WIDEST_QUOTE = 100
_LEAST_LIKENESS = 0.5  # Of a line that is offered as the nearest.
_SHORTEST_TELLING_TEXT = 21  # A shorter new text may be the same in two edits by chance.


@dataclass(frozen=True)
class AnchorMissing(Finding):
    verdict = Verdict.ANCHOR_MISSING
    anchor: str
    original: Definition
    change: CodeChange | None  # If the baseline has other code.

    def reason(self) -> str:
        """It quotes the anchor's line that upstream lacks, and the nearest that upstream has."""
        original = self.original
        numbered = enumerate(original.text.split("\n"), original.line)
        numbers = {line.strip(): number for number, line in numbered}
        wanted = [line.strip() for line in self.anchor.split("\n") if line.strip()]
        lost = [line for line in wanted if not any(line in other for other in numbers)]
        said = f"{original.qualname} no longer has `{_quoted((lost or wanted)[0])}`"
        file = original.source.name
        if not lost:
            number = next(numbers[line] for line in numbers if wanted[0] in line)
            return f"{said} with that layout and those lines: see {file}:{number}"
        for close in difflib.get_close_matches(lost[0], numbers, 1, _LEAST_LIKENESS):
            said += f"; the nearest is `{_quoted(close)}` at {file}:{numbers[close]}"
        return said

    def cause(self) -> str | None:
        return self.change.cause if self.change else None


@dataclass(frozen=True)
class _Miss:
    anchor: str
    is_certain: bool  # Otherwise an edit that cannot be replayed may put the anchor there.


@check(Patch, Verdict.ANCHOR_MISSING)
def check_anchors(patch: Patch, context: Context) -> Finding | None:
    """A patch that may install one of several things is broken only if each of them is."""
    replacements = [each.replacement for each in context.guards.alternatives(patch)]
    # Where its text is not found, a patch may put back the source as it was. That is no way out.
    telling = [each for each in replacements if not isinstance(each, EditedSource) or anchors(each)]
    findings = []
    for replacement in telling or replacements:
        finding = _of_edit(replacement, context) if isinstance(replacement, EditedSource) else None
        if finding is None:
            return None
        findings.append(finding)
    return max(findings, key=lambda finding: finding.verdict.rank, default=None)


def anchors(edited: EditedSource) -> list[Operation]:
    return [operation for operation in edited.operations if operation.is_anchor]


def _of_edit(edited: EditedSource, context: Context) -> Finding | None:
    originals = context.now.originals(edited.path)
    if not originals:
        return Undecided(f"source does not show the text of {context.now.find(edited.path).shown}")
    misses = [_first_miss(original.text, edited.operations) for original in originals]
    miss = misses[-1]
    if miss is None or None in misses:
        return None
    if not miss.is_certain:
        return Undecided(
            "its anchor is not in upstream's text, but the project's own code may put it there"
        )
    original = originals[-1]
    before = context.then.originals(edited.path) if context.has_baseline(edited.path) else []
    has_changed = bool(before) and before[-1].text != original.text
    return AnchorMissing(
        miss.anchor, original, CodeChange(original.target) if has_changed else None
    )


def _first_miss(text: str, operations: Sequence[Operation]) -> _Miss | None:
    # Several anchors for one new text are alternatives, of which one is enough.
    misses: dict[str | Operation, _Miss] = {}
    satisfied: set[str | Operation] = set()
    for index, operation in enumerate(operations):
        if not operation.is_anchor:
            continue
        new = operation.new or ""
        edit = new if len(new) >= _SHORTEST_TELLING_TEXT else operation
        if miss := _miss_of(operation, text, earlier=operations[:index]):
            misses[edit] = miss
        else:
            satisfied.add(edit)
    return next((miss for edit, miss in misses.items() if edit not in satisfied), None)


def _miss_of(operation: Operation, source: str, earlier: Sequence[Operation]) -> _Miss | None:
    anchor = operation.old
    assert anchor is not None
    texts = possible_texts(source, earlier)
    is_regex = operation.action is Action.SUBSTITUTE
    if any(_may_match(anchor, text) if is_regex else anchor in text for text in texts):
        return None
    may_change_layout = any(
        each.action in (Action.UNFOLLOWED, Action.SUBSTITUTE) for each in earlier
    )
    differs_in_layout = any(_without_blanks(anchor) in _without_blanks(text) for text in texts)
    if may_change_layout and differs_in_layout and not is_regex:
        return _Miss(anchor, is_certain=False)
    return _Miss(anchor, is_certain=not any(_may_add(each, anchor) for each in earlier))


def _may_add(operation: Operation, anchor: str) -> bool:
    """Whether an operation that cannot be replayed may put an anchor into the text."""
    is_replayed = operation.action is Action.REPLACE and None not in (operation.old, operation.new)
    if is_replayed or not operation.searches:
        return False
    return operation.new is None or anchor in operation.new


def _may_match(regex: str, text: str) -> bool:
    """A regular expression may take for ever, and its flags are not known: only its words count."""
    is_literal = not re.search(r"[][.^$*+?{}|()\\]", re.sub(r"\\\W", "", regex))
    if is_literal:
        return re.sub(r"\\(\W)", r"\1", regex).lower() in text.lower()
    # Without classes such as \s and [a-z], the openings of groups, and counts such as {2}.
    plain = re.sub(r"\\[a-zA-Z]|\[(?:\\.|[^\]\\])*\]|\(\?P?[<=!:]+\w*>?|\{[\d,]*\}", " ", regex)
    has_optional_words = "|" in plain or re.search(r"\)[?*]", plain)
    if has_optional_words:
        return True
    words = re.findall(r"[A-Za-z_]\w{3,}+(?![?*])", plain)
    return all(word.lower() in text.lower() for word in words)


def _without_blanks(text: str) -> str:
    return "".join(text.split())


def _quoted(line: str) -> str:
    return shortened(line, _WIDEST_QUOTE)
