"""Choosing edits, one after the other, until a function's body is that of its copy.

Each is made with the real editor before it is taken, so the next meets the code that it will meet.
"""

import ast
import copy
import heapq
from collections.abc import Iterator
from itertools import count
from typing import Any

from rewriter.derive import proposals
from rewriter.derive.differences import Comparison, Difference
from rewriter.derive.focus import Focus
from rewriter.derive.imitation import RefusalError
from rewriter.derive.proposals import Proposal
from rewriter.derive.shapes import Code, Numbering
from rewriter.editing import editor
from rewriter.editing.pattern_edit import PatternEdit
from rewriter.editing.workpiece import Workpiece
from rewriter.errors import RewriteError
from rewriter.model import edits
from rewriter.patterns import Match, Tree, quote


def as_edit(proposal: Proposal, imports: tuple[str, ...] = ()) -> edits.Edit:
    texts = [proposal.pattern] + [proposal.code] * (proposal.action != "delete")
    options = {"inside": proposal.inside, "count": proposal.times, "imports": imports}
    edit: edits.Edit = getattr(edits, proposal.action)(*texts, **options)
    return edit


class Solver:
    def __init__(self, work: Workpiece, goal: Tree) -> None:
        self.work, self.numbering = work, Numbering()
        self.goal = Code(goal, self.numbering)
        self.comparison = self._compare(work)

    def solve(self) -> list[Proposal]:
        """Ends, since each edit must leave less to do."""
        chosen = []
        while self.comparison.differences:
            taken = next(filter(None, map(self._take, self._choices())), None)
            if taken is None:
                raise RefusalError(self._explain(self.comparison.differences[0]))
            chosen.append(taken)
        return chosen

    def _compare(self, work: Workpiece) -> Comparison:
        return Comparison(Code(work.tree, self.numbering), self.goal)

    def _take(self, alike: Iterator[Proposal]) -> Proposal | None:
        """Make the first that can be made of some edits with one effect, if that is progress."""
        for proposal in alike:
            work = copy.copy(self.work)
            try:
                editor.action(as_edit(proposal))(work)
            except RewriteError:
                continue
            comparison = self._compare(work)
            if comparison.distance >= self.comparison.distance:
                break
            self.work, self.comparison = work, comparison
            return proposal
        return None

    def _choices(self) -> Iterator[Iterator[Proposal]]:
        """The first difference by itself or, failing that, with ever more around it."""
        comparison = self.comparison
        first, *others = comparison.differences
        twins = [each for each in others if comparison.kind(each) == comparison.kind(first)]
        if twins and not first.kept and (first.old or not first.is_statements):
            yield self._everywhere([first, *twins])
        yield from map(self._candidates, filter(None, (first.merged, first, *others[:1])))
        wider = first
        while wider.whole:
            yield self._candidates(wider := wider.whole)
        body = comparison.old.body.essence
        yield self._candidates(
            Difference(body, self.goal.body.essence, self.work.tree.function, body)
        )

    def _candidates(self, difference: Difference) -> Iterator[Proposal]:
        """Edits that match where they should and nowhere else, the best first."""
        tried: set[tuple[str, str]] = set()
        for batch in proposals.rounds(Focus(self.comparison, difference)):
            fresh = [each for each in batch if (each.action, each.pattern) not in tried]
            tried.update((each.action, each.pattern) for each in fresh)
            yield from self._unique(fresh)

    def _everywhere(self, twins: list[Difference]) -> Iterator[Proposal]:
        """One edit for the same difference in several places."""
        tree = self.work.tree
        places = [tree.span(each.holder or each.old[0]) for each in twins]
        if twins[0].is_statements:
            places = [tree.span(each.old[0]) for each in twins]
        batch = next(proposals.rounds(Focus(self.comparison, twins[0])))
        for proposal in sorted(batch, key=lambda proposal: proposal.length):
            matches = self._matches(proposal)
            is_trivial = proposal.is_vague and not isinstance(proposal.nodes[0], ast.Name)
            spans = [match.span for match in matches]
            are_wanted = all(any(a <= c and d <= b for c, d in places) for a, b in spans)
            if len(matches) > 1 and are_wanted and not is_trivial:
                yield proposal._replace(times=len(matches))

    def _unique(self, batch: list[Proposal]) -> Iterator[Proposal]:
        order = count()
        waiting = [(self._rank(each), next(order), each) for each in batch]
        heapq.heapify(waiting)
        while waiting:
            proposal = heapq.heappop(waiting)[2]
            matches = self._matches(proposal)
            if not any(_is_meant(match, proposal.nodes) for match in matches):
                continue
            if len(matches) == 1:
                yield proposal
            elif not proposal.inside:
                for header in proposals.headers_around(self.work.tree, proposal.nodes[0]):
                    within = proposal._replace(inside=header)
                    heapq.heappush(waiting, (self._rank(within), next(order), within))

    def _rank(self, proposal: Proposal) -> tuple[bool, int]:
        is_statement = isinstance(self.work.tree.parents[proposal.nodes[0]], ast.Expr)
        return proposal.is_vague and not is_statement, proposal.length

    def _matches(self, proposal: Proposal) -> list[Match]:
        try:
            sites = editor.action(as_edit(proposal))
            assert isinstance(sites, PatternEdit)
            return sites.matches(self.work)[0]
        except RewriteError:  # It is no pattern, or too long for one.
            return []

    def _explain(self, difference: Difference) -> str:
        code = Focus(self.comparison, difference)
        lines = "\n".join((code.code or code.before).split("\n")[:5])
        limit = f"{edits.MAX_SNIPPET:,} characters"
        return f"no edit within the limit of {limit} makes this change:\n{quote(lines)}"


def _is_meant(match: Match, nodes: list[Any]) -> bool:
    is_expression = len(nodes) == 1 and isinstance(nodes[0], ast.Expr)
    return match.nodes == ([nodes[0].value] if is_expression else nodes)
