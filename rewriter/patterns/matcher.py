"""Whether a pattern's nodes fit the code's, and what the holes capture.

Throughout, `wanted` comes from the pattern and `found` from the code.
"""

import ast
from collections.abc import Iterator
from typing import NamedTuple

from rewriter.errors import RewriteError
from rewriter.patterns import sequences
from rewriter.patterns.holes import Hole, hole_in, run_in, takes_any_parameters
from rewriter.patterns.sequences import DictItem, Item, Separator
from rewriter.patterns.tree import BLOCKS, Tree

MAX_COMPARISONS = 250_000  # For one pattern in one function.
# Other work counts too: this much of it takes about as long as one comparison.
_REPEATS_PER_COMPARISON = 8
_ITEMS_PER_COMPARISON = 4

_NOT_IN_HEADER = frozenset({*BLOCKS, "handlers", "decorator_list", "returns"})


class Run(NamedTuple):
    """What a `$$$` hole captures: `items[start:end]`.

    One is made for each length that is tried, so it is a tuple, and does not copy its items.
    """

    items: list[Item]
    start: int
    end: int
    separator: Separator

    @classmethod
    def of_all(cls, items: list[Item], separator: Separator) -> "Run":
        return cls(items, 0, len(items), separator)

    @property
    def taken(self) -> list[Item]:
        return self.items[self.start : self.end]

    @property
    def is_empty(self) -> bool:
        return self.start == self.end


Capture = ast.AST | Run | str  # A string for a hole that stands for a name, as in `x.$NAME`.
# For each hole that is used more than once: its name, and `Matcher._number` of its capture.
Repeats = tuple[tuple[str, int], ...]


class State:
    """One way in which a match has gone so far.

    States form a linked list, so that alternatives share their past and nothing is copied. Each
    adds one pair: a hole's name with its capture, or a node of the pattern with that of the code.
    """

    __slots__ = ("earlier", "found", "repeats", "wanted")

    def __init__(
        self, earlier: "State | None", wanted: ast.AST | str | None, found: Item, repeats: Repeats
    ) -> None:
        self.earlier = earlier
        self.wanted = wanted
        self.found = found
        self.repeats = repeats

    def captures(self) -> dict[str, Capture]:
        """What each hole has captured, by its name."""
        return {wanted: found for wanted, found in self._pairs() if isinstance(wanted, str)}

    def counterparts(self) -> dict[ast.AST, ast.AST]:
        """The code's node for each node of the pattern."""
        return {wanted: found for wanted, found in self._pairs() if isinstance(wanted, ast.AST)}

    def _pairs(self) -> Iterator[tuple[ast.AST | str | None, Item]]:
        state: State | None = self
        while state is not None:
            yield state.wanted, state.found
            state = state.earlier


_START = State(earlier=None, wanted=None, found=None, repeats=())


class Matcher:
    """Compares one pattern with the code of one tree, within `MAX_COMPARISONS`.

    A `$$$` hole can fit in several ways. So each `_fit` method takes the state so far, and returns
    the states that can follow it: none if the code does not fit, and the preferred one first.
    """

    def __init__(self, pattern: Tree, repeated: frozenset[str], code: Tree) -> None:
        """`repeated` names the holes that the pattern uses more than once."""
        self._pattern = pattern
        self._repeated = repeated
        self._code = code
        self._comparisons = 0
        self._numbers_by_shape: dict[object, int] = {}
        self._numbers_by_item: dict[Item, int] = {}

    def match_node(self, wanted: ast.AST, found: ast.AST, header_only: bool) -> State | None:
        """The preferred way in which a node fits, if there is any."""
        states = self._fit(wanted, found, _START, header_only)
        return states[0] if states else None

    def match_block(
        self, wanted: list[ast.stmt], block: list[ast.stmt]
    ) -> Iterator[tuple[list[ast.stmt], State]]:
        """Each stretch of a block's statements that fits `wanted`, with the state that it ends in.

        From each start the shortest stretch is taken, and the search goes on after it.
        """
        # The type of statement at which a match can start. None for a `$$$` hole, which fits any.
        first_type = None if run_in(wanted[0]) else type(wanted[0])
        # A `$$$` hole that ends the pattern takes the rest of the block: its shortest run is empty.
        takes_rest = run_in(wanted[-1]) is not None
        tried: set[object] = set()  # What failed from one start fails from the next as well.
        next_start = 0
        for start, statement in enumerate(block):
            if start < next_start or first_type not in (None, type(statement)):
                continue
            for state, end in self._ways(wanted, block, Separator.LINE_END, _START, start, tried):
                if end == len(block) or not takes_rest:
                    yield block[start:end], state
                    next_start = end
                    tried = set()  # Some of those attempts did not fail, so forget them.
                    break

    def _fit(
        self, wanted: Item, found: Item, state: State, header_only: bool = False
    ) -> list[State]:
        """Compare one piece of the pattern with one of the code.

        With `header_only`, only the line that opens a compound statement is compared.
        """
        self._spend(1)
        if not isinstance(wanted, ast.AST):
            return self._fit_plain_value(wanted, found, state)
        state = State(state, wanted, found, state.repeats)  # For `State.counterparts`.
        # `$X` takes any expression. `*args` is none, though `ast` counts it as one.
        if isinstance(wanted, ast.Name) and (hole := hole_in(wanted.id)):
            is_expression = isinstance(found, ast.expr) and not isinstance(found, ast.Starred)
            return self._capture(hole, found, state) if is_expression else []

        # These come before the test of types: `x or $$$REST` fits `x`, and `{$$$X}` fits a dict.
        if isinstance(wanted, ast.BoolOp) and isinstance(found, ast.expr):
            return self._fit_chain(wanted, found, state)
        if isinstance(wanted, ast.Set) and isinstance(found, ast.Dict):  # `{$$$X}` parses as a set.
            return self._fit_list(wanted.elts, sequences.entries(found), Separator.COMMA, state)
        if isinstance(wanted, ast.arguments) and takes_any_parameters(wanted):
            return [state]

        if type(wanted) is not type(found):
            return []
        if isinstance(wanted, ast.Subscript) and _has_run(_indices(wanted)):
            assert isinstance(found, ast.Subscript)
            return self._fit_indices(wanted, found, state)
        if isinstance(wanted, ast.Constant):  # `==` would take 1 for 1.0 and for True.
            return [state] if sequences.shape(wanted) == sequences.shape(found) else []
        if self._pattern.is_elif(wanted) != self._code.is_elif(found):
            return []  # `if` and `elif` are one type of node, but neither fits the other.
        return self._fit_fields(wanted, found, state, header_only)

    def _fit_plain_value(self, wanted: Item, found: Item, state: State) -> list[State]:
        """Compare what is no node: a dict's item, a name, a number or None."""
        if isinstance(wanted, DictItem) and isinstance(found, DictItem):
            states = []
            for after_key in self._fit(wanted.key, found.key, state):
                states += self._fit(wanted.value, found.value, after_key)
            return states
        hole = hole_in(wanted)
        if hole and isinstance(found, str):  # It stands for a name, as in `x.$NAME`.
            return self._capture(hole, found, state)
        return [state] if wanted == found else []

    def _fit_fields(
        self, wanted: ast.AST, found: ast.AST, state: State, header_only: bool
    ) -> list[State]:
        """Compare two nodes of one type, field by field."""
        states = [state]
        pairs = zip(sequences.fields(wanted), sequences.fields(found), strict=True)
        for (name, wanted_value), (_, found_value) in pairs:
            if header_only and name in _NOT_IN_HEADER:
                continue
            following = []
            for earlier in states:
                if isinstance(wanted_value, list):
                    between = Separator.LINE_END if name in BLOCKS else sequences.separator(wanted)
                    following += self._fit_list(wanted_value, found_value, between, earlier)
                else:
                    following += self._fit(wanted_value, found_value, earlier)
            if not following:
                return []
            states = following
        return states

    def _fit_chain(self, wanted: ast.BoolOp, found: ast.expr, state: State) -> list[State]:
        """Compare the operands of `and` or `or`. `x or $$$REST` also fits `x` alone."""
        if isinstance(found, ast.Starred | ast.Slice):  # Neither can be an operand.
            return []
        wanted_operands = sequences.operands(wanted, wanted.op)
        found_operands = sequences.operands(found, wanted.op)
        return self._fit_list(wanted_operands, found_operands, sequences.separator(wanted), state)

    def _fit_indices(
        self, wanted: ast.Subscript, found: ast.Subscript, state: State
    ) -> list[State]:
        """Compare two subscripts, where the pattern's has a `$$$` hole among its indices."""
        found_indices = _indices(found)
        # In `x[0,]` and `x[()]` the whole tuple counts as one index. If the hole took only its
        # elements, the template `x[$$$I]` would write `x[0]`, which means something else, or `x[]`.
        if len(found_indices) <= 1:
            found_indices = [found.slice]
        states = []
        for after_value in self._fit(wanted.value, found.value, state):
            states += self._fit_list(_indices(wanted), found_indices, Separator.COMMA, after_value)
        return states

    def _fit_list(
        self, wanted: list[Item], found: list[Item], separator: Separator, state: State
    ) -> list[State]:
        """Compare two lists from end to end."""
        if len(wanted) != len(found) and not _has_run(wanted):
            return []
        states = []
        for last, end in self._ways(wanted, found, separator, state, start=0, tried=set()):
            if end == len(found):
                states.append(last)
        return states

    def _ways(
        self,
        wanted: list[Item],
        found: list[Item],
        separator: Separator,
        state: State,
        start: int,
        tried: set[object],
    ) -> Iterator[tuple[State, int]]:
        """Each way in which all of `wanted` fits `found` from `start` on, with where it ends.

        The search is depth first, and tries the shortest run first. Two attempts that reach the
        same place in both lists end alike, unless a repeated hole tells them apart, so the second
        is dropped. The time is then the product of the two lengths, however many runs there are.
        `tried` collects those places, and a caller may share it between searches.
        """
        # An attempt: the index in `wanted`, where in `found` that item began, the position in
        # `found`, and the state. These are plain tuples, since this is the innermost loop.
        attempts = [(0, start, start, state)]
        while attempts:
            index, began, position, state = attempts.pop()
            run = run_in(wanted[index]) if index < len(wanted) else None
            # Where a run began decides what it captures, which a repeated hole must meet again.
            start_matters = run is not None and run.name in self._repeated
            place = (index, position, state.repeats, began if start_matters else None)
            if place in tried:
                continue
            tried.add(place)
            self._spend(1 + len(state.repeats) // _REPEATS_PER_COMPARISON)

            if index == len(wanted):
                yield state, position
            elif run:
                # The run takes one more item, or it ends here. What is pushed last is tried first.
                # To `ast` an `elif` is the one statement of an `else`, but no run may take it.
                if position < len(found) and not self._code.is_elif(found[position]):
                    attempts.append((index, began, position + 1, state))
                for after in self._capture(run, Run(found, began, position, separator), state):
                    attempts.append((index + 1, position, position, after))
            elif position < len(found):
                for after in reversed(self._fit(wanted[index], found[position], state)):
                    attempts.append((index + 1, position + 1, position + 1, after))

    def _capture(self, hole: Hole, value: Capture, state: State) -> list[State]:
        """Give a hole its value. No state follows if a repeated hole meets different code."""
        if not hole.captures:
            return [state]
        if hole.name not in self._repeated:
            return [State(state, hole.name, value, state.repeats)]
        number = self._number(value)
        earlier = dict(state.repeats).get(hole.name)
        if earlier is None:  # This is the first use of the hole.
            return [State(state, hole.name, value, (*state.repeats, (hole.name, number)))]
        return [state] if earlier == number else []

    def _number(self, value: Capture) -> int:
        """A number that is the same for code that differs only in layout, and quick to compare."""
        if isinstance(value, Run):
            self._spend((value.end - value.start) // _ITEMS_PER_COMPARISON)
            return self._number_of_shape((Run, *map(self._number, value.taken)))
        if value not in self._numbers_by_item:
            self._numbers_by_item[value] = self._number_of_shape(sequences.shape(value))
        return self._numbers_by_item[value]

    def _number_of_shape(self, shape: object) -> int:
        return self._numbers_by_shape.setdefault(shape, len(self._numbers_by_shape))

    def _spend(self, comparisons: int) -> None:
        """Count work against the limit, so that no pattern can make a search hang."""
        self._comparisons += comparisons
        if self._comparisons > MAX_COMPARISONS:
            raise RewriteError(
                f"matching a pattern took more than the limit of {MAX_COMPARISONS:,} steps: "
                "use fewer holes that appear twice, or more code between the $$$ holes"
            )


def _has_run(items: list[Item]) -> bool:
    return any(map(run_in, items))


def _indices(subscript: ast.Subscript) -> list[ast.expr]:
    """What the commas between a subscript's brackets separate."""
    if isinstance(subscript.slice, ast.Tuple):
        return subscript.slice.elts
    return [subscript.slice]
