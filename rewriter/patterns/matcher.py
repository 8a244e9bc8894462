"""Whether a pattern's nodes fit the code's, and what the holes capture.

Throughout, `wanted` comes from the pattern and `found` from the code. To *fit* is to match. Each
`_fit` method takes the `State` of the match so far, and returns the states that can follow it: none
if the code does not fit, and several if a `$$$` hole (a *run* of items) can fit in several ways.
"""

import ast
from collections.abc import Collection, Iterator
from typing import NamedTuple

from rewriter.errors import EditError
from rewriter.patterns import sequences
from rewriter.patterns.holes import Hole, has_parameter_run, hole_in, run_in
from rewriter.patterns.sequences import DictItem, Item, Separator
from rewriter.patterns.tree import BLOCKS, Tree

MAX_COMPARISONS = 250_000  # For one pattern in one function.
# Other work counts too: this much of it takes about as long as one comparison.
_REPEATS_PER_COMPARISON = 8  # Hashing the entries of `State.repeats`.
_ITEMS_PER_COMPARISON = 4  # Numbering the items of a run.

# The fields of a compound statement that a header pattern such as `def f(x):` ignores.
_NOT_IN_HEADER = frozenset({*BLOCKS, "handlers", "decorator_list", "returns"})


class Run(NamedTuple):
    """What a `$$$` hole captures: `items[start:end]`.

    The matcher makes a `Run` for each length that it tries. To keep that cheap, this is a tuple,
    and refers to the whole list instead of copying a slice.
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
# A *repeated* hole is one that the pattern uses more than once, and must meet the same code each
# time. For each that has been met: its name, and `Matcher._shape_number` of its capture.
Repeats = tuple[tuple[str, int], ...]


class State:
    """One way in which the pattern has matched so far.

    States form a linked list, so that alternatives share their earlier states and nothing is
    copied. Each state adds one pair of `wanted` and `found`: either a hole's name and its capture,
    or a node of the pattern and the node of the code that it was compared with.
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

    Where a method returns several states, the preferred one comes first. That is the state in which
    the earlier `$$$` holes have taken the fewest items.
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
        """The preferred state in which `found` fits `wanted`, or None if it does not fit.

        With `header_only`, the blocks of a compound statement are not compared.
        """
        states = self._fit(wanted, found, _START, header_only)
        return states[0] if states else None

    def match_block(
        self, wanted: list[ast.stmt], block: list[ast.stmt]
    ) -> Iterator[tuple[list[ast.stmt], State]]:
        """Yield each stretch of a block's statements that fits `wanted`, with its final state.

        Stretches do not overlap: after a match, the search goes on behind it. From each start the
        first fit is taken, in which `$$$` holes take as little as they can. The exception is a
        `$$$` hole that ends the pattern, which takes the rest of the block.
        """
        # The type of statement at which a match can start. None for a `$$$` hole, which fits any.
        first_type = None if run_in(wanted[0]) else type(wanted[0])
        # Without this rule, a final `$$$` hole would always be empty, since shortest comes first.
        must_reach_end = run_in(wanted[-1]) is not None
        tried: set[object] = set()  # An attempt that failed from one start fails from the next too.
        last_match_end = 0
        for start, statement in enumerate(block):
            if start < last_match_end:
                continue
            if first_type is not None and type(statement) is not first_type:
                continue
            fits = self._search_list(wanted, block, Separator.LINE_END, _START, start, tried)
            for state, end in fits:
                if must_reach_end and end < len(block):
                    continue
                yield block[start:end], state
                last_match_end = end
                tried = set()  # It now includes the attempts that led to this match.
                break

    def _fit(
        self, wanted: Item, found: Item, state: State, header_only: bool = False
    ) -> list[State]:
        """Compare one node or field value of the pattern with its counterpart in the code.

        Returns the states that follow `state`, or none for a mismatch. Holes and the other special
        cases come first, and any other node is compared field by field. With `header_only`, only
        the line that opens a compound statement is compared.
        """
        self._spend(1)
        if not isinstance(wanted, ast.AST):
            return self._fit_plain_value(wanted, found, state)
        state = State(state, wanted, found, state.repeats)  # For `State.counterparts`.
        # `$X` takes any expression but a starred one such as `*args`, which cannot stand alone.
        if isinstance(wanted, ast.Name) and (hole := hole_in(wanted.id)):
            is_expression = isinstance(found, ast.expr) and not isinstance(found, ast.Starred)
            return self._capture(hole, found, state) if is_expression else []

        # These come before the test of types: `x or $$$REST` fits `x`, and `{$$$X}` fits a dict.
        if isinstance(wanted, ast.BoolOp) and isinstance(found, ast.expr):
            return self._fit_chain(wanted, found, state)
        if isinstance(wanted, ast.Set) and isinstance(found, ast.Dict):  # `{$$$X}` parses as a set.
            return self._fit_list(wanted.elts, sequences.entries(found), Separator.COMMA, state)

        if type(wanted) is not type(found):
            return []
        if isinstance(wanted, ast.arguments) and has_parameter_run(wanted):  # `def f($$$_):`
            assert isinstance(found, ast.arguments)
            return self._fit_around_parameter_run(wanted, found, state)
        if isinstance(wanted, ast.Subscript) and _has_run(_indices(wanted)):
            assert isinstance(found, ast.Subscript)
            return self._fit_indices(wanted, found, state)
        if isinstance(wanted, ast.Constant):  # `==` would take 1 for 1.0 and for True.
            return [state] if sequences.shape(wanted) == sequences.shape(found) else []
        if self._pattern.is_elif(wanted) != self._code.is_elif(found):
            return []  # `if` and `elif` are one type of node, but neither fits the other.
        return self._fit_fields(wanted, found, state, _NOT_IN_HEADER if header_only else ())

    def _fit_plain_value(self, wanted: Item, found: Item, state: State) -> list[State]:
        """Compare a value that is not an `ast` node: a `DictItem`, a name, a number or None."""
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
        self, wanted: ast.AST, found: ast.AST, state: State, skipped: Collection[str]
    ) -> list[State]:
        """Compare two nodes of the same type, field by field.

        A field can fit in several ways, so each field is compared once for every state that the
        fields before it have left. The fields whose names are in `skipped` are not compared.
        """
        states = [state]
        pairs = zip(sequences.fields(wanted), sequences.fields(found), strict=True)
        for (name, wanted_value), (_, found_value) in pairs:
            if name in skipped:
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

    def _fit_around_parameter_run(
        self, wanted: ast.arguments, found: ast.arguments, state: State
    ) -> list[State]:
        """Compare the parameters that a pattern spells out before and after its `$$$_`.

        The hole takes all between them: in `def f(self, /, $$$_, **options):`, even an `*args`.
        """
        taken_by_hole = ["args", "defaults"]  # Names of the fields of `ast.arguments`.
        if not wanted.posonlyargs:
            taken_by_hole.append("posonlyargs")
        if wanted.vararg is None and not wanted.kwonlyargs:
            taken_by_hole += ["vararg", "kwonlyargs", "kw_defaults"]
            if wanted.kwarg is None:
                taken_by_hole.append("kwarg")
        return self._fit_fields(wanted, found, state, skipped=taken_by_hole)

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
        """The states in which all of the list `wanted` fits all of the list `found`."""
        if len(wanted) != len(found) and not _has_run(wanted):
            return []
        states = []
        for last, end in self._search_list(wanted, found, separator, state, start=0, tried=set()):
            if end == len(found):
                states.append(last)
        return states

    def _search_list(
        self,
        wanted: list[Item],
        found: list[Item],
        separator: Separator,
        state: State,
        start: int,
        tried: set[object],
    ) -> Iterator[tuple[State, int]]:
        """Yield each way in which all of `wanted` fits a stretch of `found` that begins at `start`.

        Each result is the final state, and the index in `found` at which the stretch ends.
        `separator` is only recorded in the `Run` that a `$$$` hole captures.

        The search is depth first, and tries the shortest run first. Two attempts that reach the
        same place in both lists have the same future, unless a repeated hole has captured different
        code in them. So the second attempt is dropped. Without repeated holes, that bounds the
        attempts by the product of the two lengths, however many runs there are. This method adds
        the places that it reaches to `tried`, which a caller may share between searches.
        """
        # An attempt: the index in `wanted`, where in `found` that item began, the position in
        # `found`, and the state. These are plain tuples, since this is the innermost loop.
        attempts = [(0, start, start, state)]
        while attempts:
            index, began, position, state = attempts.pop()
            run = run_in(wanted[index]) if index < len(wanted) else None
            # Where a run began decides what it captures. That affects the rest of the match only
            # if the hole is repeated.
            start_matters = run is not None and run.name in self._repeated
            place = (index, position, state.repeats, began if start_matters else None)
            if place in tried:
                continue
            tried.add(place)
            self._spend(1 + len(state.repeats) // _REPEATS_PER_COMPARISON)

            if index == len(wanted):  # The whole pattern has been matched.
                yield state, position
            elif run is not None:
                # Either the run takes one more item. It may not take an `elif`, although `ast`
                # shows that as the one statement of an `else`.
                if position < len(found) and not self._code.is_elif(found[position]):
                    attempts.append((index, began, position + 1, state))
                # Or the run ends here. This is pushed last, and so is tried first.
                for after in self._capture(run, Run(found, began, position, separator), state):
                    attempts.append((index + 1, position, position, after))
            elif position < len(found):  # An ordinary item. Its preferred state is pushed last.
                for after in reversed(self._fit(wanted[index], found[position], state)):
                    attempts.append((index + 1, position + 1, position + 1, after))

    def _capture(self, hole: Hole, value: Capture, state: State) -> list[State]:
        """Record that a hole has matched `value`. Returns a list of one state, or an empty list.

        The list is empty if the hole is repeated, and has captured different code before: `$A + $A`
        does not fit `x + y`.
        """
        if not hole.captures:
            return [state]
        if hole.name not in self._repeated:
            return [State(state, hole.name, value, state.repeats)]
        number = self._shape_number(value)
        earlier_number = dict(state.repeats).get(hole.name)
        if earlier_number is None:  # This is the first use of the hole.
            return [State(state, hole.name, value, (*state.repeats, (hole.name, number)))]
        return [state] if earlier_number == number else []

    def _shape_number(self, value: Capture) -> int:
        """A number for a capture, equal for two captures exactly if they differ only in layout.

        Numbers are quicker to compare and to hash than the `sequences.shape` that they stand for.
        """
        if isinstance(value, Run):
            self._spend((value.end - value.start) // _ITEMS_PER_COMPARISON)
            return self._number_of_shape((Run, *map(self._shape_number, value.taken)))
        if value not in self._numbers_by_item:
            self._numbers_by_item[value] = self._number_of_shape(sequences.shape(value))
        return self._numbers_by_item[value]

    def _number_of_shape(self, shape: object) -> int:
        """The number of this shape. A shape that is new gets the next unused number."""
        return self._numbers_by_shape.setdefault(shape, len(self._numbers_by_shape))

    def _spend(self, comparisons: int) -> None:
        """Count work against the limit, so that no pattern can make a search hang."""
        self._comparisons += comparisons
        if self._comparisons > MAX_COMPARISONS:
            raise EditError(
                f"matching a pattern took more than the limit of {MAX_COMPARISONS:,} steps: "
                "use fewer holes that appear twice, or more code between the $$$ holes"
            )


def _has_run(items: list[Item]) -> bool:
    return any(map(run_in, items))


def _indices(subscript: ast.Subscript) -> list[ast.expr]:
    """The indices of a subscript: `a` and `b` for `x[a, b]`, and just `a` for `x[a]`."""
    if isinstance(subscript.slice, ast.Tuple):
        return subscript.slice.elts
    return [subscript.slice]
