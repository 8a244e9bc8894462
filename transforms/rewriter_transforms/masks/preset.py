"""The preset behind `rewriter find --masks`: where a library indexes with a boolean mask.

The module implements the protocol `rewriter.search.presets.Preset`. A *selection* is the expression
`x[mask]` or `x.masked_select(mask)`, whose shape depends on the data. A use of a selection has a
*static form* if `static-masks` can rewrite that use so that no shape does.
"""

import ast
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from enum import Enum, auto

from rewriter_transforms.masks.sites import (
    can_be_static,
    can_hold_mask,
    is_indexed_by,
    is_made_from_selection,
    is_pure,
    looks_like_mask,
    reduced_operand,
    seems_to_hold_mask,
)

SUMMARY = "boolean-mask indexing, and whether static-masks handles it"

# Each node of one logical line, with the node around it.
_Parents = Mapping[ast.AST, ast.AST]
# Gives the statements of the searched function in whose text a regular expression is found.
_Mentions = Callable[[str], Iterable[ast.AST]]
_Store = ast.Assign | ast.AugAssign

# A bracket that does not follow the name of a generic type (first line), and holds more than
# constants (second line). So `x[m]` fits, and `list[int]`, `x[:, 0]` and `x["key"]` do not.
_INDEX = re.compile(
    r"\[(?<!\btuple\[)(?<!\blist\[)(?<!\bdict\[)(?<!Optional\[)(?<!Union\[)(?<!Unpack\[)"
    r"""(?!(?:[-\d\s:,.]|None\b|"\w*")*+\])"""
)
_MOST_VARIABLES_FOLLOWED = 4  # Through assignments such as `a = b` and `b = c`.


@dataclass(frozen=True)
class _Use:
    """What the code does with a selection."""

    node: ast.AST  # The store or the call around the selection, or else the selection itself.
    has_static_form: bool


def may_hold(text: str) -> bool:
    """A quick test on source text: True if it may contain a match, and so is worth parsing."""
    return "masked_select" in text or _INDEX.search(text) is not None


def matches(parents: _Parents, mentions: _Mentions) -> Iterator[tuple[ast.AST, bool]]:
    """Find the uses of boolean masks in one logical line. This is `Preset.matches`.

    `parents` has all the nodes of that line, each with its parent. `mentions(regex)` gives other
    statements of the same function, which show whether a variable such as `m` was assigned a mask.

    Yields a pair for each match: the node to report, and whether `static-masks` rewrites it.

    - `x[m] = 0` gives the whole statement, and True.
    - `y = x[m].sum()` gives the call `x[m].sum()`, and True.
    - `y = x[m]` gives `x[m]`, and False, since the shape of `y` depends on the data.
    """
    variables = _Variables(mentions)
    for node in parents:  # The keys are the line's nodes.
        if type(node) is ast.Subscript and _is_mask_indexing(node, parents, variables):
            use = _use_of(node, parents)
            is_rewritten = use.has_static_form and can_be_static(node.slice)
            yield use.node, is_rewritten
        elif type(node) is ast.Call and _is_masked_select(node):
            use = _use_of(node, parents)
            is_rewritten = use.has_static_form and _has_only_positional_operands(node)
            yield use.node, is_rewritten


class _Evidence(Enum):
    """What one statement shows of a variable."""

    IS_MASK = auto()
    IS_NO_MASK = auto()
    NOTHING = auto()


@dataclass(frozen=True)
class _Variables:
    """Tells from a function's other statements which of its variables hold masks.

    It follows one variable to the next. Asked about `m` in

        hits = scores > 0
        m = hits.view(-1)

    it passes `hits.view(-1)` to `looks_like_mask`, which asks back about `hits`. That leads to
    `scores > 0`, which is evidently a mask. So `hits` holds one, and so does `m`.
    """

    mentions: _Mentions
    followed: tuple[str, ...] = ()  # Those that led here: `("m",)` while `hits` is asked about.

    def holds_mask(self, name: str) -> bool | None:
        """Whether the variable `name` holds a mask, or None if the function does not show that.

        One statement that gives the variable a mask outweighs any that give it something else.
        """
        is_circular = name in self.followed  # As in `m = m.view(-1)`.
        if is_circular or len(self.followed) >= _MOST_VARIABLES_FOLLOWED:
            return None
        is_ruled_out = False
        for statement in self._statements_that_may_set(name):
            evidence = self._evidence_in(statement, name)
            if evidence is _Evidence.IS_MASK:
                return True
            if evidence is _Evidence.IS_NO_MASK:
                is_ruled_out = True
        return False if is_ruled_out else None

    def _statements_that_may_set(self, name: str) -> Iterable[ast.AST]:
        """The function's statements whose text suggests that they give `name` a value."""
        escaped = re.escape(name)
        assignment = rf"^{escaped}\s*[:=]"  # `m = ...` or `m: T = ...`
        counting_loop = rf"^for {escaped} in range"
        def_with_bool_tensor = r"^(async )?def .*BoolTensor"
        return self.mentions(f"(?s){assignment}|{counting_loop}|{def_with_bool_tensor}")

    def _evidence_in(self, statement: ast.AST, name: str) -> _Evidence:
        """What a statement from `_statements_that_may_set` shows of the variable `name`.

        - A mask: `m = x > 0`, and `def f(m: BoolTensor)`.
        - No mask: `m = len(x)`, and `for m in range(3)`.
        - Nothing: `m = f(x)`, and `m = None`, since a placeholder may be replaced by a mask.
        """
        match statement:
            case ast.Assign(value=value) | ast.AnnAssign(value=ast.expr() as value):
                other_variables = _Variables(self.mentions, (*self.followed, name))
                if looks_like_mask(value, other_variables.holds_mask):
                    return _Evidence.IS_MASK
                if isinstance(value, ast.Call) and not can_hold_mask(value):
                    return _Evidence.IS_NO_MASK
            case ast.For():
                return _Evidence.IS_NO_MASK
            case ast.FunctionDef(args=parameters) | ast.AsyncFunctionDef(args=parameters):
                if _is_annotated_as_mask(name, parameters):
                    return _Evidence.IS_MASK
        return _Evidence.NOTHING


def _is_annotated_as_mask(name: str, parameters: ast.arguments) -> bool:
    """Whether the parameter `name` has `BoolTensor` in its annotation."""
    for parameter in (*parameters.posonlyargs, *parameters.args, *parameters.kwonlyargs):
        if parameter.arg == name and parameter.annotation is not None:
            return "BoolTensor" in ast.unparse(parameter.annotation)
    return False


def _is_mask_indexing(subscript: ast.Subscript, parents: _Parents, variables: _Variables) -> bool:
    """Whether a subscript seems to index with a mask, and counts as a match of its own."""
    if not seems_to_hold_mask(subscript.slice, variables.holds_mask):
        return False
    if _is_in_annotation(subscript, parents):
        return False
    parent = parents[subscript]
    if isinstance(parent, _Store) and parent.value is subscript:  # The right side of a store.
        # `x[m] = y[m]` is a single match, which is found at `x[m]`. So `y[m]` does not count.
        return not _is_paired(parent)
    return True


def _is_masked_select(call: ast.Call) -> bool:
    return isinstance(call.func, ast.Attribute) and call.func.attr == "masked_select"


def _has_only_positional_operands(call: ast.Call) -> bool:
    """Whether a call has the form `x.masked_select(m)` or `torch.masked_select(x, m)`."""
    if call.keywords or any(isinstance(argument, ast.Starred) for argument in call.args):
        return False
    expected = 2 if ast.unparse(call.func) == "torch.masked_select" else 1
    return len(call.args) == expected


def _use_of(selection: ast.Subscript | ast.Call, parents: _Parents) -> _Use:
    """What the code does with a selection, and whether that use has a static form.

    - A store into the selection, `x[m] = v` or `x[m] += v`: `_is_static_store` decides.
    - A reduction, `x[m].sum()` or `torch.sum(x[m])`, has a static form.
    - A call of any other method, `x[m].tolist()`, has none.
    - Any other use, such as `f(x[m])`, has none. The node to report is then the selection itself.
    """
    parent = parents[selection]
    if isinstance(parent, _Store) and _left_side(parent) is selection:
        assert isinstance(selection, ast.Subscript)  # A call cannot be assigned to.
        return _Use(parent, has_static_form=_is_static_store(parent, selection.slice))
    if isinstance(parent, ast.Call) and reduced_operand(parent) is selection:  # `torch.sum(x[m])`
        return _Use(parent, has_static_form=True)
    if isinstance(parent, ast.Attribute):
        call = parents[parent]
        if isinstance(call, ast.Call) and call.func is parent:  # `x[m].sum()` or `x[m].tolist()`
            return _Use(call, has_static_form=reduced_operand(call) is selection)
    return _Use(selection, has_static_form=False)


def _is_static_store(store: _Store, index: ast.expr) -> bool:
    """Whether `x[index] = value`, or its augmented form, works without the selection's size.

    `x[m] = 0` and `x[m] = y[m]` do. `x[m] = f(y[m])` does not, since `f` needs the real selection.
    """
    if isinstance(store, ast.AugAssign) and isinstance(store.op, ast.MatMult):
        return False  # `@=` does not work element by element.
    return _is_paired(store) or not is_made_from_selection(store.value, index)


def _left_side(store: _Store) -> ast.expr | None:
    """What a statement assigns to. None for a chain such as `a = b = 0`."""
    if isinstance(store, ast.AugAssign):
        return store.target
    return store.targets[0] if len(store.targets) == 1 else None


def _is_paired(store: _Store) -> bool:
    """Whether a store has the form `x[m] = y[m]`, and `m` is sure to be the same on both sides.

    The two indexes must be written alike, and nothing in the statement may have a side effect.
    """
    left = _left_side(store)
    if not isinstance(left, ast.Subscript):
        return False
    return is_indexed_by(store.value, left.slice) and is_pure(left.value, store.value)


def _is_in_annotation(node: ast.AST, parents: _Parents) -> bool:
    """Whether a node is within a type annotation, where brackets index no tensor."""
    while not isinstance(node, ast.stmt) and node in parents:
        parent = parents[node]
        if isinstance(parent, ast.arg | ast.AnnAssign) and parent.annotation is node:
            return True
        if isinstance(parent, ast.FunctionDef | ast.AsyncFunctionDef) and parent.returns is node:
            return True
        node = parent
    return False
