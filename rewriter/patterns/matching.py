"""Whether a pattern's nodes fit the code's, and what the holes capture."""

import ast
from typing import Any, NamedTuple

from rewriter.errors import RewriteError
from rewriter.patterns import sequences
from rewriter.patterns.sequences import Item
from rewriter.patterns.snippet import Hole, hole_in, run_in
from rewriter.patterns.tree import BLOCKS, Tree

MAX_STEPS = 250_000  # Comparisons for one pattern in one function.

_NOT_IN_HEADER = frozenset({*BLOCKS, "handlers", "decorator_list", "returns"})


class Run(NamedTuple):
    items: list[Item]
    start: int
    end: int
    separator: str  # ",", "and" or "or"; between statements, a line end.

    @property
    def taken(self) -> list[Item]:
        return self.items[self.start : self.end]


Capture = ast.AST | str | Run


class State(NamedTuple):
    """One way in which the match has gone so far."""

    trail: Any = None  # (key, value, earlier trail): captures, and nodes by the pattern's node.
    repeats: tuple[tuple[str, int], ...] = ()  # What holes that are used twice must equal.

    def found(self) -> dict[Any, Any]:
        found, trail = {}, self.trail
        while trail:
            key, found[key], trail = trail[0], trail[1], trail[2]
        return found


class Matcher:
    """Methods return every state that can lead to a different end, the preferred one first.

    Only holes that are used twice can tell two states apart. Without them a list is matched in
    time proportional to its length times the pattern's, however many runs that has.
    """

    def __init__(self, pattern: Tree, repeated: frozenset[str], code: Tree) -> None:
        self.pattern, self.repeated, self.code = pattern, repeated, code
        self.steps = 0
        self.shapes: dict[object, int] = {}
        self.numbers: dict[Item, int] = {}

    def node(self, wanted: Any, found: Any, state: State, header: bool = False) -> list[State]:
        self.spend(1)
        if isinstance(wanted, tuple) and isinstance(found, tuple):
            keyed = self.node(wanted[0], found[0], state)
            return [end for each in keyed for end in self.node(wanted[1], found[1], each)]
        if not isinstance(wanted, ast.AST):
            if (hole := hole_in(wanted)) and isinstance(found, str):
                return self.capture(hole, found, state)
            return [state] if wanted == found else []
        state = State((wanted, found, state.trail), state.repeats)
        if isinstance(wanted, ast.Name) and (hole := hole_in(wanted.id)):
            is_expression = isinstance(found, ast.expr) and not isinstance(found, ast.Starred)
            return self.capture(hole, found, state) if is_expression else []
        if (loose := self.loosely(wanted, found, state)) is not None:
            return loose
        if type(wanted) is not type(found):
            return []
        if isinstance(wanted, ast.Constant):
            return [state] if sequences.shape(wanted) == sequences.shape(found) else []
        if self.pattern.is_elif(wanted) != self.code.is_elif(found):
            return []
        states = [state]
        pairs = zip(sequences.fields(wanted), sequences.fields(found), strict=True)
        for (name, mine), (_, theirs) in pairs:
            if header and name in _NOT_IN_HEADER:
                continue
            if isinstance(mine, list):
                between = "\n" if name in BLOCKS else sequences.separator(wanted)
                states = [s for each in states for s in self.whole(mine, theirs, between, each)]
            else:
                states = [s for each in states for s in self.node(mine, theirs, each)]
            if not states:
                break
        return states

    def loosely(self, wanted: ast.AST, found: Any, state: State) -> list[State] | None:
        """Runs fit code whose node has another type when it has fewer items. None: no such case."""
        if isinstance(wanted, ast.BoolOp) and isinstance(found, ast.expr):
            if isinstance(found, ast.Starred | ast.Slice):
                return []
            mine, theirs = (sequences.operands(node, wanted.op) for node in (wanted, found))
            return self.whole(mine, theirs, sequences.separator(wanted), state)
        if isinstance(wanted, ast.Set) and isinstance(found, ast.Dict):
            return self.whole(wanted.elts, sequences.fields(found)[0][1], ",", state)
        if isinstance(wanted, ast.Subscript) and isinstance(found, ast.Subscript):
            mine = getattr(wanted.slice, "elts", [wanted.slice])
            if isinstance(wanted.slice, ast.Tuple | ast.Name) and any(map(run_in, mine)):
                several = isinstance(found.slice, ast.Tuple) and len(found.slice.elts) > 1
                theirs = found.slice.elts if several else [found.slice]  # type: ignore[attr-defined]
                owners = self.node(wanted.value, found.value, state)
                return [s for each in owners for s in self.whole(mine, theirs, ",", each)]
        if isinstance(wanted, ast.arguments) and takes_any_parameters(wanted):
            return [state]
        return None

    def whole(
        self, wanted: list[Item], found: list[Item], between: str, state: State
    ) -> list[State]:
        if len(wanted) != len(found) and not any(map(run_in, wanted)):
            return []
        return [end for end, _ in self.sequence(wanted, found, between, state)]

    def sequence(
        self,
        wanted: list[Item],
        found: list[Item],
        between: str,
        state: State,
        start: int | None = None,
        seen: set[object] | None = None,
    ) -> list[tuple[State, int]]:
        """Match all of `found`, or from `start` the least that fits. Gives where each ended."""
        seen = set() if seen is None else seen
        ends = []
        pending = [(0, start or 0, start or 0, state)]
        while pending:
            index, since, position, state = pending.pop()
            run = run_in(wanted[index]) if index < len(wanted) else None
            key = (index, position, state.repeats, run and run.name in self.repeated and since)
            if key in seen:
                continue
            seen.add(key)
            self.spend(1 + len(state.repeats) // 8)
            if index == len(wanted):
                # The shortest run at the end would always be empty, so it takes the rest.
                if start is not None and (position == len(found) or not run_in(wanted[-1])):
                    return [(state, position)]
                if position == len(found):
                    ends.append((state, position))
            elif run:
                if position < len(found) and not self.code.is_elif(found[position]):
                    pending.append((index, since, position + 1, state))
                taken = self.capture(run, Run(found, since, position, between), state)
                pending += ((index + 1, position, position, each) for each in taken)
            elif position < len(found):
                matched = self.node(wanted[index], found[position], state)[::-1]
                pending += ((index + 1, position + 1, position + 1, each) for each in matched)
        return ends

    def capture(self, hole: Hole, value: Capture, state: State) -> list[State]:
        if not hole.captures:
            return [state]
        repeats = state.repeats
        if hole.name in self.repeated:
            number = self.number(value)
            if (earlier := dict(repeats).get(hole.name)) is not None:
                return [state] if earlier == number else []
            repeats += ((hole.name, number),)
        return [State((hole.name, value, state.trail), repeats)]

    def number(self, value: Capture) -> int:
        """The same number for code that differs only in layout."""
        if isinstance(value, Run):
            self.spend((value.end - value.start) // 4)
            return self.shapes.setdefault((*map(self.number, value.taken), Run), len(self.shapes))
        if value not in self.numbers:
            self.numbers[value] = self.shapes.setdefault(sequences.shape(value), len(self.shapes))
        return self.numbers[value]

    def spend(self, steps: int) -> None:
        self.steps += steps
        if self.steps > MAX_STEPS:
            raise RewriteError(
                f"matching a pattern took more than the limit of {MAX_STEPS:,} steps: "
                "use fewer holes that appear twice, or more code between the $$$ holes"
            )


def takes_any_parameters(parameters: ast.arguments) -> bool:
    """Whether a pattern's parameter list is `($$$_)`."""
    holes = [hole_in(parameter.arg) for parameter in parameters.args]
    return len(holes) == 1 and bool(holes[0] and holes[0].is_run and not holes[0].captures)
