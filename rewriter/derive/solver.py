"""Chooses edits, one after the other, until a function's body is that of its copy.

Each edit is made with the real editor before it is taken, and the result is compared with the copy
anew. So the next edit is chosen for the very code that it will meet.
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

_QUOTED_LINES = 5


@dataclass(frozen=True, order=True, slots=True)
class _Ranked:
    """A proposal in the queue. The least comes first, and of equal ones the earliest."""

    is_vague: bool
    length: int
    arrival: int
    proposal: Proposal = field(compare=False)


class Solver:
    """Finds the edits that give the function in `work` the body of `goal`, the translated copy."""

    def __init__(self, work: Workpiece, goal: Tree) -> None:
        self._numbering = Numbering()
        self._goal = NumberedFunction(goal, self._numbering)
        self._arrivals = itertools.count()
        # The function as edited so far, and how it still differs. `_take_first` replaces both.
        self._work = work
        self._comparison = self._compare(work)

    def solve(self) -> list[Proposal]:
        """The edits in their order. This ends, since each must leave less to do."""
        taken = []
        while self._comparison.differences:
            taken.append(self._advance())
        return taken

    def _advance(self) -> Proposal:
        """Make one more edit, by the first approach that works. Refuse if none does."""
        for approach in self._approaches():
            if proposal := self._take_first(approach):
                return proposal
        raise RefusalError(self._explain(self._comparison.differences[0]))

    def _approaches(self) -> Iterator[Iterator[Proposal]]:
        """Approaches to the first remaining difference, the most readable first.

        An approach is a stream of proposals that all have the same effect, and differ only in how
        they find the place. The last resort is to replace the whole body.
        """
        first, *later = self._comparison.differences
        repeats = self._comparison.repeats_of(first)
        inserts_statements = first.is_of_statements and not first.old
        # One edit with `count=` for all repeats. Kept blocks and the neighbours of inserted
        # statements differ from place to place, so those cannot share one.
        if repeats and not first.kept and not inserts_statements:
            yield self._for_all_places([first, *repeats])
        if first.merged is not None:  # One edit for it and the others in its expression.
            yield self._for_one_place(first.merged)
        yield self._for_one_place(first)
        if later:  # Make the next difference now. Then the first may have a pattern of its own.
            yield self._for_one_place(later[0])
        for wider in first.ever_wider():  # Replace a whole statement around it.
            yield self._for_one_place(wider)
        body = self._comparison.sides.old.body
        whole_body = Difference(
            body.effective, self._goal.body.effective, parent=body.node, siblings=body.effective
        )
        yield self._for_one_place(whole_body)

    def _take_first(self, approach: Iterator[Proposal]) -> Proposal | None:
        """Make the first edit of an approach that the editor accepts, and give its proposal.

        None means that the approach has failed, and nothing has changed: the editor accepts no
        edit, or the result is no nearer to the copy.
        """
        for proposal in approach:
            work = copy.copy(self._work)  # The edit changes it in place, and may be dropped.
            try:
                editor.action(proposal.as_edit())(work)
            except RewriteError:
                continue
            comparison = self._compare(work)
            if comparison.distance >= self._comparison.distance:
                return None  # The others would give the same code.
            self._work = work
            self._comparison = comparison
            return proposal
        return None

    def _for_one_place(self, difference: Difference) -> Iterator[Proposal]:
        """Edits that match at a difference and nowhere else, the best first."""
        tried: set[tuple[Verb, str]] = set()
        for proposals in rounds(hunk_of(self._comparison.sides, difference)):
            untried = [new for new in proposals if (new.verb, new.pattern) not in tried]
            tried.update((new.verb, new.pattern) for new in untried)
            yield from self._unambiguous(untried)

    def _for_all_places(self, repeats: list[Difference]) -> Iterator[Proposal]:
        """Edits with a `count=`, which make the same difference in several places."""
        places = []
        for difference in repeats:
            node = difference.old[0] if difference.is_of_statements else difference.smallest_node
            places.append(self._work.tree.span(node))
        # Only the first round is tried: later ones take in neighbours, which differ by place.
        first_round = next(rounds(hunk_of(self._comparison.sides, repeats[0])))
        for proposal in sorted(first_round, key=lambda proposal: proposal.length):
            # A lone name is vague too, but it is allowed: replacing it everywhere is a renaming.
            if proposal.is_vague and not isinstance(proposal.nodes[0], ast.Name):
                continue
            matches = self._matches(proposal)
            are_all_wanted = all(
                any(cutouts.contains(match.span, place) for place in places) for match in matches
            )
            if len(matches) > 1 and are_all_wanted:
                yield replace(proposal, count=len(matches))

    def _unambiguous(self, proposals: list[Proposal]) -> Iterator[Proposal]:
        """The proposals that match only where they are meant to, the best first.

        One that matches elsewhere too goes back into the queue, once for each possible `inside=`.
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
        """Where a proposal's pattern matches in the function's body, as edited so far."""
        try:
            action = editor.action(proposal.as_edit())
            assert isinstance(action, PatternEdit)
            in_body = action.matches(self._work).editable
        except RewriteError:  # It is no pattern, or too long for one.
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
