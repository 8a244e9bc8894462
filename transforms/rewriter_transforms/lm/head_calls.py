"""Finds the call that gives a `forward` its logits, by following its loss back to them.

    hidden = self.model(input_ids)[0]
    logits = self.projector(hidden) / 2                                     <- this call
    loss = CrossEntropyLoss()(logits.view(-1, self.vocab_size), labels)

The functions here choose the templates of `lm-low-memory`. rewriter caches a plan only while they
read nothing but immutable data, plain functions, `ast`, `re` and a few builtins. And a pickled
transform refers to the globals here by name, the private ones too.
"""

import ast
import re
from typing import Any

from rewriter import leave_alone

_UNCHANGED = "$MATCH"
# Attributes in which models keep a head, or its first half. They need not be traced from the loss.
USUAL_HEADS = frozenset(
    {"lm_head", "cls", "decoder", "embed_out", "generator_lm_head", "head", "lm_loss", "output"}
    | {"output_projection", "proj_out"}
)
_UNSUITED_HEADS = ("codebooks_head", "lm_heads", "pred_layer")  # Other edits say why.
_LOSS = re.compile(r"loss|cross_?entropy", re.IGNORECASE)
# A cross entropy is told how many classes it has: the vocabulary, or whatever the logits have.
_OVER_WORDS = re.compile(r"vocab|\.size\(-1\)|\.shape\[-1\]")
# Losses for speech, which add up all the ways in which the labels can lie among the tokens.
_ALIGNING_LOSS = re.compile(r"\bctc_loss\(|\bblank\w*=")


def for_head(call: ast.Call, *around: ast.AST) -> Any:
    """The template for `self.$HEAD($X)`. `around` has the nodes around it, the innermost first."""
    forward = _outermost_function(around)
    if not _gives_logits(call, forward):
        return _UNCHANGED
    if not _has_labels(forward):
        return leave_alone("it takes no `labels`")
    if _ALIGNING_LOSS.search(_text_of(_losses(forward))):
        return _UNCHANGED  # Another edit says why.
    return "call_head(self, self.$HEAD, $X, labels)"


def for_other_module(module: ast.Attribute, call: ast.AST, *around: ast.AST) -> Any:
    """The template for `self.module`, if that is a head of several arguments, or a whole model."""
    if not isinstance(call, ast.Call) or call.func is not module:
        return _UNCHANGED
    if _has_one_argument(call) or _is_loss_function(module) or module.attr in _UNSUITED_HEADS:
        return _UNCHANGED
    forward = _outermost_function(around)
    if call in _sources_of_logits(forward) and _has_labels(forward):
        return "deferring(self, $MATCH, labels)"
    if _hands_on_labels(call) and not _losses(forward) and _gives_logits_of(call, forward):
        return leave_alone(f"it hands its labels to `{module.attr}`, which computes the loss")
    return _UNCHANGED


def _outermost_function(around: tuple[ast.AST, ...]) -> ast.AST:
    functions = [node for node in around if isinstance(node, ast.FunctionDef)]
    return functions[-1] if functions else around[-1]


def _gives_logits(call: ast.Call, forward: ast.AST) -> bool:
    """Whether a call of one argument is that of a head."""
    attribute = _attribute_called(call)
    if attribute == "lm_head":
        return True
    if not _losses_over_words(forward) or not _has_labels(forward):
        return False
    return attribute in USUAL_HEADS or call in _sources_of_logits(forward)


def _sources_of_logits(forward: ast.AST) -> list[ast.Call]:
    """The last calls of submodules on the way to a loss over the words.

    A call that only works on a usual head's result is none, and nor is one that gets the labels.
    """
    sources = []
    for loss in _losses_over_words(forward):
        for call in _nearest_module_calls(_logits_argument(loss), forward):
            earlier = [_nearest_module_calls(argument, forward) for argument in call.args[:1]]
            is_after_head = any(_is_usual_head(each) for calls in earlier for each in calls)
            if not is_after_head and not _hands_on_labels(call):
                sources.append(call)
    return sources


def _nearest_module_calls(value: ast.AST | None, forward: ast.AST) -> list[ast.Call]:
    """The calls `self.module(...)` whose results `value` is made from, through any variables."""
    calls = []
    followed = set()
    pending = [value]
    while pending:
        node = pending.pop()
        if node in followed:
            continue
        followed.add(node)
        if isinstance(node, ast.Call) and _attribute_called(node):
            calls.append(node)
        elif isinstance(node, ast.Name):
            pending += _values_of(node, forward)
        else:
            pending += _main_operands(node)
    return calls


def _main_operands(node: ast.AST | None) -> list[ast.expr]:
    """The parts of an expression that its value is made from: `x`, in `x[mask].view(size) / 2`."""
    if isinstance(node, (ast.Attribute, ast.Subscript)):
        return [node.value]
    if isinstance(node, ast.BinOp):
        return [node.left]
    if isinstance(node, ast.IfExp):
        return [node.body, node.orelse]
    if isinstance(node, ast.Call):
        is_function = ast.unparse(node.func).startswith(("torch.", "nn.", "F."))
        return node.args[:1] if is_function else [node.func]
    return []


def _values_of(variable: ast.Name, forward: Any) -> list[ast.expr]:
    """What a variable may hold where it is read, by the assignments above that place."""
    values = []
    for assignment in reversed(_assignments_to(variable.id, forward)):
        if assignment.end_lineno >= variable.lineno:
            continue
        values.append(assignment.value)
        if assignment in forward.body:  # It always runs, so no earlier value is left.
            break
    return values


def _assignments_to(name: str, forward: ast.AST) -> list[Any]:
    """The statements that give a variable a value, by itself or with others, in their order."""
    assignments: list[Any] = []
    for node in _statements_in(forward):
        if isinstance(node, ast.Assign):
            targets = node.targets
        elif isinstance(node, ast.AnnAssign) and node.value:
            targets = [node.target]
        else:
            continue
        if any(_binds(target, name) for target in targets):
            assignments.append(node)
    return assignments


def _statements_in(block: ast.AST) -> list[ast.AST]:
    """All statements at any depth, in their order. `ast.walk` would also visit each expression."""
    statements = []
    for child in ast.iter_child_nodes(block):
        if isinstance(child, (ast.stmt, ast.ExceptHandler)):
            statements += [child, *_statements_in(child)]
    return statements


def _binds(target: ast.expr, name: str) -> bool:
    if isinstance(target, ast.Tuple):
        return any(_binds(item, name) for item in target.elts)
    return isinstance(target, ast.Name) and target.id == name


def _losses(forward: ast.AST) -> list[ast.Call]:
    """The calls that compute a loss, as `loss_fct(logits, labels)` does."""
    return [node for node in ast.walk(forward) if isinstance(node, ast.Call) and _is_loss(node)]


def _is_loss(call: ast.Call) -> bool:
    """`CrossEntropyLoss()`, without a value to judge, only makes the function."""
    if _logits_argument(call) is None or len(call.args) + len(call.keywords) < 2:
        return False
    return _is_loss_function(call.func)


def _is_loss_function(function: ast.expr) -> bool:
    name = function.attr if isinstance(function, ast.Attribute) else ast.unparse(function)
    return _LOSS.search(name) is not None


def _losses_over_words(forward: ast.AST) -> list[ast.Call]:
    """The losses of `labels` that are given a vocabulary's width, and not a number of classes."""
    return [
        loss
        for loss in _losses(forward)
        if _OVER_WORDS.search(_text_of([loss, *_reshapes_for(loss, forward)]))
        and _depends_on_labels(loss, forward)
    ]


def _reshapes_for(loss: ast.Call, forward: ast.AST) -> list[ast.expr]:
    """What is assigned to a loss's first argument, which may be reshaped a line earlier."""
    logits = _logits_argument(loss)
    if not isinstance(logits, ast.Name):
        return []
    values = _values_of(logits, forward)
    return [value for value in values if re.search(r"\.(view|reshape)\(-1", ast.unparse(value))]


def _depends_on_labels(loss: ast.Call, forward: ast.AST) -> bool:
    """False for the loss of a second task, which takes labels of its own."""
    keywords = [keyword.value for keyword in loss.keywords if keyword.arg != "logits"]
    pending = [name for argument in [*loss.args[1:], *keywords] for name in _names_in(argument)]
    followed = set()
    while pending:
        name = pending.pop()
        if name == "labels":
            return True
        if name not in followed:
            followed.add(name)
            for assignment in _assignments_to(name, forward):
                pending += _names_in(assignment.value)
    return False


def _logits_argument(loss: ast.Call) -> ast.expr | None:
    if loss.args:
        return loss.args[0]
    return next((keyword.value for keyword in loss.keywords if keyword.arg == "logits"), None)


def _gives_logits_of(call: ast.Call, forward: ast.AST) -> bool:
    """Whether the function returns that call's result, or has `loss` and `logits` in its own."""
    for statement in _statements_in(forward):
        if not isinstance(statement, ast.Return):
            continue
        if call in _nearest_module_calls(statement.value, forward):
            return True
    fields = {node.arg for node in ast.walk(forward) if isinstance(node, ast.keyword)}
    return "loss" in fields and "logits" in fields


def _attribute_called(call: ast.Call) -> str:
    """The `name` of `self.name(...)`. Empty for any other call."""
    function = call.func
    if isinstance(function, ast.Attribute) and isinstance(function.value, ast.Name):
        return function.attr if function.value.id == "self" else ""
    return ""


def _is_usual_head(call: ast.Call) -> bool:
    return _attribute_called(call) in USUAL_HEADS and _has_one_argument(call)


def _has_one_argument(call: ast.Call) -> bool:
    return len(call.args) == 1 and not call.keywords and not isinstance(call.args[0], ast.Starred)


def _hands_on_labels(call: ast.Call) -> bool:
    return any(keyword.arg == "labels" for keyword in call.keywords)


def _has_labels(forward: ast.AST) -> bool:
    """Whether the function has a parameter or a variable `labels`."""
    for node in ast.walk(forward):
        if isinstance(node, ast.arg) and node.arg == "labels":
            return True
    return bool(_assignments_to("labels", forward))


def _names_in(node: ast.AST) -> list[str]:
    return [each.id for each in ast.walk(node) if isinstance(each, ast.Name)]


def _text_of(nodes: list[Any]) -> str:
    return "\n".join(ast.unparse(node) for node in nodes)
