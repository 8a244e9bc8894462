"""The value of each kind of expression."""

import ast
from collections.abc import Callable
from typing import Any

from rewriter.audit.reading import conditions, member_access, paths, string_values, values
from rewriter.audit.reading.branches import branch
from rewriter.audit.reading.conditions import ALWAYS, NEVER, SETTING, Condition
from rewriter.audit.reading.invocation import evaluate_call, read_attribute
from rewriter.audit.reading.machine import Error, Machine
from rewriter.audit.reading.name_lookup import look_up
from rewriter.audit.reading.narrowing import narrowed
from rewriter.audit.reading.own_definitions import function_of
from rewriter.audit.reading.predicates import compared
from rewriter.audit.reading.stores import assign, set_name
from rewriter.audit.reading.values import (
    MOST_ITEMS,
    UNKNOWN,
    Atom,
    Class,
    Const,
    Function,
    Items,
    Ref,
    SourceOf,
    Test,
    Value,
    VersionOf,
    just,
)

_Comprehension = ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp


def evaluate(machine: Machine, node: ast.expr) -> Value:
    return _EVALUATORS.get(type(node), _other)(machine, node) or UNKNOWN


def _other(machine: Machine, node: ast.AST) -> Value:
    """An expression whose value is not followed. What it reads and calls still counts."""
    children = [child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr)]
    return _derived([evaluate(machine, child) for child in children])


def _derived(operands: list[Value]) -> Value:
    for operand in operands:
        if operand is not UNKNOWN and (sources := values.only(operand, SourceOf)):
            return just(sources[0].blurred())
    return values.derived(operands)


def _constant(machine: Machine, node: ast.Constant) -> Value:
    return just(Const(node.value))


def _name(machine: Machine, node: ast.Name) -> Value:
    return _referred_to(machine, look_up(machine, node.id))


def _attribute(machine: Machine, node: ast.Attribute) -> Value:
    return _referred_to(machine, read_attribute(machine, evaluate(machine, node.value), node))


def _referred_to(machine: Machine, value: Value) -> Value:
    """Whoever has a function or a class may call it, so this is one of the ways into it."""
    for atom, when in value:
        if isinstance(atom, Function | Class):
            machine.observer.referred_to(atom, when)
    return value


def _subscript(machine: Machine, node: ast.Subscript) -> Value:
    table = evaluate(machine, node.value)
    if isinstance(node.slice, ast.Slice):
        return _sliced(machine, table, node.slice)
    key = evaluate(machine, node.slice)
    if values.only(table, Class):
        return table  # `Mine[T]` is `Mine`.
    value = member_access.entry(machine, table, key) if table is not UNKNOWN else UNKNOWN
    machine.require(value, Error.KEY)
    may_be_made_by_exec = machine.run.executed and values.is_unknown(value)
    if may_be_made_by_exec and not values.only(table, Ref) and any(values.strings(key)):
        return machine.run.executed  # As in `namespace["forward"]`.
    return value


def _sliced(machine: Machine, table: Value, node: ast.Slice) -> Value:
    bounds = [evaluate(machine, part) if part else values.NONE for part in (node.lower, node.upper)]
    if node.step is not None:
        return _derived([table, evaluate(machine, node.step)])
    start, stop = map(values.constant, bounds)
    is_known = all(len(bound) == 1 and isinstance(bound[0].atom, Const) for bound in bounds)
    if not (is_known and isinstance(start, int | None) and isinstance(stop, int | None)):
        return _derived([table])
    return values.union(values.under(_slice(atom, start, stop), when) for atom, when in table)


def _slice(atom: Atom, start: int | None, stop: int | None) -> Value:
    takes_first_items = not start and stop is not None and stop > 0
    match atom:
        case Const(str(text)):
            return just(Const(text[start:stop]))
        case Items(keys, None, is_complete):
            return just(Items(keys[start:stop], is_complete=is_complete))
        case VersionOf(package, start=0) if takes_first_items:
            return just(VersionOf(package, 0, stop))
        case Ref((str(package), *_) as path) if takes_first_items and paths.dotted(path):
            # The start of a package's constant, as in `lib.VERSION[:2]`.
            return UNKNOWN if paths.is_standard(path) else just(VersionOf(package, 0, stop))
    return _derived([just(atom)])


def _sequence(machine: Machine, node: ast.Tuple | ast.List | ast.Set) -> Value:
    keys: list[Value] = []
    is_complete = isinstance(node, ast.Tuple)
    for item in node.elts:
        if isinstance(item, ast.Starred):
            keys += values.items_of(evaluate(machine, item.value)) or [UNKNOWN]
            is_complete = False
        else:
            keys.append(evaluate(machine, item))
    return just(Items(tuple(keys), is_complete=is_complete))


def _dict(machine: Machine, node: ast.Dict) -> Value:
    keys: list[Value] = []
    entries: list[Value] = []
    for key, item in zip(node.keys, node.values, strict=True):
        if key is not None:
            keys.append(evaluate(machine, key))
            entries.append(evaluate(machine, item))
            continue
        for spread in values.only(evaluate(machine, item), Items)[:1]:  # `**other`
            if spread.values is not None and len(keys) <= MOST_ITEMS:
                keys += spread.keys
                entries += spread.values
    return just(Items(tuple(keys), tuple(entries)))


def _f_string(machine: Machine, node: ast.JoinedStr) -> Value:
    parts = (part.value if isinstance(part, ast.FormattedValue) else part for part in node.values)
    return string_values.concatenated([evaluate(machine, part) for part in parts])


def _binary(machine: Machine, node: ast.BinOp) -> Value:
    # `a + b + c` is nested to the left. A loop takes a sum of any length, unlike recursion.
    operations = [node]
    while isinstance(operations[-1].left, ast.BinOp):
        operations.append(operations[-1].left)
    result = evaluate(machine, operations[-1].left)
    for operation in reversed(operations):
        result = operated(result, operation.op, evaluate(machine, operation.right))
    return result


def operated(left: Value, operator: ast.operator, right: Value) -> Value:
    if left is UNKNOWN and right is UNKNOWN:
        return UNKNOWN
    if isinstance(operator, ast.Add):
        one, other = values.items_of(left), values.items_of(right)
        if one or other:
            return just(Items((*(one or [UNKNOWN]), *(other or [UNKNOWN]))[:MOST_ITEMS]))
        return string_values.concatenated([left, right])
    form = values.constant(left)
    if isinstance(operator, ast.Mod) and isinstance(form, str):
        return string_values.percent_formatted(form, values.items_of(right) or [right])
    return _derived([left, right])


def _unary(machine: Machine, node: ast.UnaryOp) -> Value:
    operand = evaluate(machine, node.operand)
    if isinstance(node.op, ast.Not):
        return values.as_test(conditions.negated(values.truth(operand)))
    number = values.constant(operand)
    if isinstance(node.op, ast.USub) and isinstance(number, int):
        return just(Const(-number))
    return values.derived([operand])


def _boolean(machine: Machine, node: ast.BoolOp) -> Value:
    """Each operand is evaluated only if those before it have not settled the matter."""
    is_and = isinstance(node.op, ast.And)
    results: list[Value] = []
    is_reached: Condition = ALWAYS
    known: dict[str, Value] = {}
    for operand in node.values:
        if operand is node.values[0]:
            value = evaluate(machine, operand)
        else:
            value = _evaluate_if(machine, operand, is_reached, known)
        goes_on = values.truth(value) if is_and else conditions.negated(values.truth(value))
        is_result = ALWAYS if operand is node.values[-1] else conditions.negated(goes_on)
        results.append(values.under(value, conditions.all_of([is_reached, is_result])))
        is_reached = conditions.all_of([is_reached, goes_on])
        if is_reached is NEVER:
            break
        known |= narrowed(machine, operand, is_true=is_and)
    if is_and:
        return values.as_test(is_reached)
    if any(values.only(result, Test) for result in results):
        return values.as_test(conditions.negated(is_reached))
    return values.union(results)


def _conditional(machine: Machine, node: ast.IfExp) -> Value:
    is_true = values.truth(evaluate(machine, node.test))
    results = []
    for side, when in ((node.body, is_true), (node.orelse, conditions.negated(is_true))):
        if when is not NEVER:
            known = narrowed(machine, node.test, is_true=side is node.body)
            results.append(values.under(_evaluate_if(machine, side, when, known), when))
    return values.union(results)


def _evaluate_if(
    machine: Machine, node: ast.expr, when: Condition, known: dict[str, Value]
) -> Value:
    """An operand that is evaluated only under a condition, with what that shows of some names."""
    with branch(machine, when, machine.frame.first_line, known) as taken:
        value = evaluate(machine, node)
    for name, bound in taken.changes.items():
        if name not in known:  # By `:=`.
            machine.frame.scope.set(name, bound)
    return value


def _comparison(machine: Machine, node: ast.Compare) -> Value:
    operands = [evaluate(machine, operand) for operand in (node.left, *node.comparators)]
    if all(operand is UNKNOWN for operand in operands):
        return UNKNOWN
    triples = zip(operands, node.ops, operands[1:], strict=False)
    return values.as_test(conditions.all_of(compared(*triple) for triple in triples))


def _named(machine: Machine, node: ast.NamedExpr) -> Value:
    value = evaluate(machine, node.value)
    set_name(machine, node.target.id, value)
    return value


def _lambda(machine: Machine, node: ast.Lambda) -> Value:
    function = function_of(machine, node)
    machine.observer.defined_function(function)
    return just(function)


def _comprehension(machine: Machine, node: _Comprehension) -> Value:
    first = evaluate(machine, node.generators[0].iter)
    keys: list[Value] = []
    entries: list[Value] = []

    def go_through(loops: list[ast.comprehension], iterable: Value, outer: Condition) -> None:
        loop, *inner_loops = loops
        for item in (values.items_of(iterable) or [values.derived([iterable])])[:MOST_ITEMS]:
            machine.run.spend()
            assign(machine, loop.target, item, None)
            tests = [values.truth(evaluate(machine, test)) for test in loop.ifs]
            when = conditions.all_of([outer, *tests])
            if when is NEVER:
                continue
            with machine.guarded(when):
                if inner_loops:
                    go_through(inner_loops, evaluate(machine, inner_loops[0].iter), when)
                elif isinstance(node, ast.DictComp):
                    keys.append(values.under(evaluate(machine, node.key), when) or UNKNOWN)
                    entries.append(evaluate(machine, node.value))
                else:
                    keys.append(values.under(evaluate(machine, node.elt), when) or UNKNOWN)

    with branch(machine, SETTING, machine.frame.first_line):  # Its names are its own.
        go_through(node.generators, first, ALWAYS)
    if any(isinstance(atom, VersionOf | values.SignatureOf) for atom, _ in first):
        return first  # As in `[int(part) for part in version.split(".")]`.
    if values.items_of(first) is None:
        return _derived([first, *keys])
    return just(Items(tuple(keys), tuple(entries) if isinstance(node, ast.DictComp) else None))


def _yield(machine: Machine, node: ast.Yield | ast.YieldFrom) -> Value:
    value = evaluate(machine, node.value) if node.value else values.NONE
    items = [value] if isinstance(node, ast.Yield) else values.items_of(value) or [UNKNOWN]
    machine.frame.yielded += (values.under(item, machine.condition) or UNKNOWN for item in items)
    return UNKNOWN


_EVALUATORS: dict[type[ast.expr], Callable[[Machine, Any], Value]] = {
    ast.Constant: _constant,
    ast.Name: _name,
    ast.Attribute: _attribute,
    ast.Call: evaluate_call,
    ast.Subscript: _subscript,
    ast.Tuple: _sequence,
    ast.List: _sequence,
    ast.Set: _sequence,
    ast.Dict: _dict,
    ast.JoinedStr: _f_string,
    ast.BinOp: _binary,
    ast.UnaryOp: _unary,
    ast.BoolOp: _boolean,
    ast.IfExp: _conditional,
    ast.Compare: _comparison,
    ast.NamedExpr: _named,
    ast.Lambda: _lambda,
    ast.ListComp: _comprehension,
    ast.SetComp: _comprehension,
    ast.GeneratorExp: _comprehension,
    ast.DictComp: _comprehension,
    ast.Yield: _yield,
    ast.YieldFrom: _yield,
}
