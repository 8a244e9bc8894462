"""Chooses edits, one after the other, until a function's body is that of its copy.

Each edit is tried with the real editor before it is accepted, and the result is compared with the
copy again. So the next edit is chosen for exactly the code that it will meet.
"""

import ast
import copy
import heapq
import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from rewriter.derive import cutouts
from rewriter.derive.comparison import Comparison
from rewriter.derive.difference import Difference
from rewriter.derive.hunk import hunk_of
from rewriter.derive.numbering import NumberedFunction, Numbering
from rewriter.derive.pair import RefusalError
from rewriter.derive.proposal import Proposal, Verb
from rewriter.derive.rounds import headers_around, rounds
from rewriter.editing import editor
from rewriter.editing.pattern_edit import PatternEdit
from rewriter.editing.workpiece import Workpiece
from rewriter.errors import RewriteError
from rewriter.model import edits
from rewriter.patterns import Match, Tree, quote

_QUOTED_LINES = 5  # How many lines of a difference a refusal shows.


@dataclass(frozen=True, order=True, slots=True)
class _Ranked:
    """A proposal in the priority queue. Fields compare in order, and the smallest is best."""

    is_vague: bool
    length: int
    arrival: int  # A running number, so that the earlier of two equal proposals wins.
    proposal: Proposal = field(compare=False)


class Solver:
    """Finds the edits that give the function in `work` the body of `goal`, the translated copy."""

    def __init__(self, work: Workpiece, goal: Tree) -> None:
        self._numbering = Numbering()
        self._goal = NumberedFunction(goal, self._numbering)
        self._arrivals = itertools.count()
        # The function as edited so far, and how it still differs. Each accepted edit replaces both.
        self._work = work
        self._comparison = self._compare(work)

    def solve(self) -> list[Proposal]:
        """Make edits until no difference is left, and return them in order.

        The loop ends, since each edit must reduce the distance to the goal.
        """
        taken = []
        while self._comparison.differences:
            taken.append(self._make_next_edit())
        return taken

    def _make_next_edit(self) -> Proposal:
        """Make one more edit, by the first approach that works. Refuse if none does."""
        for approach in self._approaches():
            if proposal := self._make_first_accepted(approach):
                return proposal
        raise RefusalError(self._explain(self._comparison.differences[0]))

    def _approaches(self) -> Iterator[Iterator[Proposal]]:
        """Approaches to the first remaining difference, the most readable first.

        An approach is a stream of proposals that are meant to give the same code, and differ in how
        they find the place. The last resort is to replace the whole body.
        """
        first, *later = self._comparison.differences
        repeats = self._comparison.repeats_of(first)
        inserts_statements = first.is_of_statements and not first.old
        # Kept blocks, and the statements beside an insertion, differ from place to place.
        pattern_depends_on_place = bool(first.kept) or inserts_statements
        if repeats and not pattern_depends_on_place:  # One edit with `count=` for the repeats.
            yield self._propose_for_repeats([first, *repeats])
        if first.merged is not None:  # One edit for all the differences in its expression.
            yield self._propose_for_one_place(first.merged)
        yield self._propose_for_one_place(first)
        if later:  # Edit the second difference first. That may make the first one's pattern unique.
            yield self._propose_for_one_place(later[0])
        for wider in first.ever_wider():  # Replace a whole statement around it.
            yield self._propose_for_one_place(wider)
        body = self._comparison.sides.old.body
        whole_body = Difference(
            body.effective, self._goal.body.effective, parent=body.node, siblings=body.effective
        )
        yield self._propose_for_one_place(whole_body)

    def _make_first_accepted(self, approach: Iterator[Proposal]) -> Proposal | None:
        """Make the first edit of an approach that the editor accepts, and return its proposal.

        `_work` and `_comparison` then reflect the edit. None means that the approach has failed and
        nothing has changed: either the editor accepts no edit, or the first one that it accepts
        does not bring the function nearer to the goal.
        """
        for proposal in approach:
            work = copy.copy(self._work)  # The edit changes this in place, and may be rejected.
            try:
                editor.action(proposal.as_edit())(work)
            except RewriteError:
                continue
            comparison = self._compare(work)
            if comparison.distance >= self._comparison.distance:
                return None  # The approach's other proposals would give the same code.
            self._work = work
            self._comparison = comparison
            return proposal
        return None

    def _propose_for_one_place(self, difference: Difference) -> Iterator[Proposal]:
        """Proposals that match at a difference and nowhere else: round by round, the best first."""
        tried: set[tuple[Verb, str]] = set()
        for proposals in rounds(hunk_of(self._comparison.sides, difference)):
            untried = [edit for edit in proposals if (edit.verb, edit.pattern) not in tried]
            tried.update((edit.verb, edit.pattern) for edit in untried)
            yield from self._unambiguous(untried)

    def _propose_for_repeats(self, repeats: list[Difference]) -> Iterator[Proposal]:
        """Proposals with a `count=`, which make the same edit in several places at once.

        `repeats` are differences with the same old and the same new code. A proposal qualifies if
        it has several matches, and each match contains one of the repeats. Shorter proposals come
        first.

        Say that `f(a, 1)` becomes `f(a, 2)` in two places. The pattern `f(a, 1)` qualifies, with
        `count=2`, unless the function has a third such call that stays as it is.
        """
        places = []
        for difference in repeats:
            node = difference.old[0] if difference.is_of_statements else difference.smallest_node
            places.append(self._work.tree.span(node))
        # Only the first round is tried: later rounds add neighbours, which differ by place.
        first_round = next(rounds(hunk_of(self._comparison.sides, repeats[0])))
        for proposal in sorted(first_round, key=lambda proposal: proposal.length):
            # A lone name is a vague pattern, but replacing it everywhere is a sensible edit.
            is_renaming = isinstance(proposal.nodes[0], ast.Name)
            if proposal.is_vague and not is_renaming:
                continue
            matches = self._matches(proposal)
            are_all_wanted = all(
                any(cutouts.contains(match.span, place) for place in places) for match in matches
            )
            if len(matches) > 1 and are_all_wanted:
                yield replace(proposal, count=len(matches))

    def _unambiguous(self, proposals: list[Proposal]) -> Iterator[Proposal]:
        """The proposals that match only where they are meant to, the best first.

        A proposal that matches elsewhere too is queued again with `inside=`, once for each header
        around its place. A proposal that misses its own place is dropped.
        """
        queue = [self._ranked(proposal) for proposal in proposals]
        heapq.heapify(queue)
        while queue:
            proposal = heapq.heappop(queue).proposal
            matches = self._matches(proposal)
            if not any(proposal.is_meant_for(match) for match in matches):
                continue
            if len(matches) == 1:
                yield proposal
            elif not proposal.inside:
                for header in headers_around(self._work.tree, proposal.nodes[0]):
                    heapq.heappush(queue, self._ranked(replace(proposal, inside=header)))

    def _ranked(self, proposal: Proposal) -> _Ranked:
        """A proposal with its rank: vague ones come last, and otherwise shorter ones first."""
        # An expression that is a statement by itself, such as `flush()`, is not held to be vague.
        is_whole_statement = isinstance(self._work.tree.parents[proposal.nodes[0]], ast.Expr)
        return _Ranked(
            is_vague=proposal.is_vague and not is_whole_statement,
            length=proposal.length,
            arrival=next(self._arrivals),
            proposal=proposal,
        )

    def _matches(self, proposal: Proposal) -> list[Match]:
        """Where a proposal matches in the body as edited so far. An invalid one matches nowhere."""
        try:
            action = editor.action(proposal.as_edit())
            assert isinstance(action, PatternEdit)
            in_body = action.matches(self._work).editable
        except RewriteError:  # The pattern or the template does not parse, or is too long.
            return []
        return in_body

    def _compare(self, work: Workpiece) -> Comparison:
        return Comparison(NumberedFunction(work.tree, self._numbering), self._goal)

    def _explain(self, difference: Difference) -> str:
        """The message for a difference that no edit makes, quoting the new or removed code."""
        hunk = hunk_of(self._comparison.sides, difference)
        lines = (hunk.code or hunk.before).split("\n")
        quoted = quote("\n".join(lines[:_QUOTED_LINES]))
        limit = f"{edits.MAX_SNIPPET:,} characters"
        return f"no edit within the limit of {limit} makes this change:\n{quoted}"
