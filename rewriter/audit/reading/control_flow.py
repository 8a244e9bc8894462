"""`if`, `match` and loops. Each branch is gone through under its condition."""

import ast

from rewriter.audit.reading import conditions, name_takers, values
from rewriter.audit.reading.branches import Branch, branch, merge
from rewriter.audit.reading.conditions import ALWAYS, NEVER, SETTING, Condition, Fixed
from rewriter.audit.reading.machine import Loop, Machine, TooLongError
from rewriter.audit.reading.narrowing import narrowed
from rewriter.audit.reading.stores import assign, set_name
from rewriter.audit.reading.values import MOST_ITEMS, UNKNOWN, Value, is_code
from rewriter.locate.syntax import is_type_checking

_SHORT_LOOP = 3


def run_if(machine: Machine, node: ast.If) -> Condition:
    """An `if` with all its `elif`s. They are nested in the tree, and a loop takes any number."""
    if is_type_checking(node):
        return _run_type_checking(machine, node)
    branches: list[Branch] = []
    none_so_far: Condition = ALWAYS
    known: dict[str, Value] = {}  # What the failed tests show of some names.
    clause = node
    while True:
        is_true = _truth_of_test(machine, clause, none_so_far, known, is_first=clause is node)
        when = conditions.all_of([none_so_far, is_true])
        shown = known | narrowed(machine, clause.test, is_true=True)
        branches += _run_branch(machine, clause.body, when, shown)
        if not (_only_raises(clause.body) and conditions.has_doubt(is_true)):
            # Otherwise the program fails either way, so the test is no excuse for what follows.
            none_so_far = conditions.all_of([none_so_far, conditions.negated(is_true)])
        known |= narrowed(machine, clause.test, is_true=False)
        match clause.orelse:
            case [ast.If() as next_clause] if none_so_far is not NEVER:
                clause = next_clause
            case rest:
                branches += _run_branch(machine, rest, none_so_far, known)
                return merge(machine, branches)


def _truth_of_test(
    machine: Machine, clause: ast.If, when: Condition, known: dict[str, Value], *, is_first: bool
) -> Condition:
    frame = machine.frame
    if is_first:
        is_true = values.truth(machine.evaluate(clause.test))
    else:
        frame.first_line, frame.last_line = clause.lineno, clause.test.end_lineno or 0
        with branch(machine, when, clause.end_lineno, known) as test:
            is_true = values.truth(machine.evaluate(clause.test))
        for name, value in test.changes.items():
            if name not in known:  # By `:=`.
                frame.scope.set(name, value)
    # A loop whose items are not known is gone through once, so a name may yet get another constant.
    may_change = any(not loop.is_unrolled for loop in frame.loops)
    return SETTING if may_change and is_true in (ALWAYS, NEVER) else is_true


def _run_branch(
    machine: Machine, body: list[ast.stmt], when: Condition, known: dict[str, Value]
) -> list[Branch]:
    """The branch, or nothing if it is never taken."""
    if when is NEVER:
        return []
    if not body:
        return [Branch(when, changes=known, narrowed=known)]
    with branch(machine, when, None if when is ALWAYS else body[-1].end_lineno, known) as taken:
        taken.reaches_end = machine.execute(body)
    return [taken]


def _only_raises(body: list[ast.stmt]) -> bool:
    return isinstance(body[-1], ast.Raise)


def _run_type_checking(machine: Machine, node: ast.If) -> Condition:
    """Its body never runs, but says what the names in annotations and in lazy packages are."""
    imports: list[ast.stmt] = [
        each for each in node.body if isinstance(each, ast.Import | ast.ImportFrom)
    ]
    with machine.never_running():
        branches = _run_branch(machine, imports, SETTING, {})
    return merge(machine, branches + _run_branch(machine, node.orelse, SETTING, {}))


def run_match(machine: Machine, node: ast.Match) -> Condition:
    when = values.truth(values.derived([machine.evaluate(node.subject)]))
    branches = [Branch(when)]  # No case may fit.
    for case in node.cases:
        with branch(machine, when, case.body[-1].end_lineno) as taken:
            for pattern in ast.walk(case.pattern):
                _bind_pattern(machine, pattern)
            if case.guard is not None:
                machine.guard(values.truth(machine.evaluate(case.guard)))
            taken.reaches_end = machine.execute(case.body)
        branches.append(taken)
    merge(machine, branches)
    return ALWAYS


def _bind_pattern(machine: Machine, pattern: ast.AST) -> None:
    match pattern:
        case ast.MatchAs(name=str(name)) | ast.MatchStar(str(name)):
            set_name(machine, name, UNKNOWN)
        case ast.MatchMapping(rest=str(name)):
            set_name(machine, name, UNKNOWN)
        case ast.MatchValue(read) | ast.MatchClass(read):
            machine.evaluate(read)


def run_for(machine: Machine, node: ast.For | ast.AsyncFor) -> Condition:
    iterable = machine.evaluate(node.iter)
    items = values.items_of(iterable)
    if items is not None and not _is_worth_unrolling(machine, node, items):
        items = None
    if items is not None and len(items) > MOST_ITEMS:
        raise TooLongError
    for item in items or [values.derived([iterable])]:
        when = conditions.any_of(when for _, when in item)
        _run_once(machine, node, when, item, is_unrolled=items is not None)
    merge(machine, [Branch(SETTING), *_run_branch(machine, node.orelse, SETTING, {})])
    return ALWAYS


def _is_worth_unrolling(machine: Machine, node: ast.stmt, items: list[Value]) -> bool:
    """A long loop over mere data is gone through once, with an item that is not known."""
    if len(items) <= _SHORT_LOOP or any(is_code(atom) for item in items for atom, _ in item):
        return True
    return name_takers.takes_names(machine, node, machine.frame.scope)


def run_while(machine: Machine, node: ast.While) -> Condition:
    is_true = values.truth(machine.evaluate(node.test))
    when = SETTING if isinstance(is_true, Fixed) else is_true
    _run_once(machine, node, when, UNKNOWN, is_unrolled=False)
    merge(machine, [Branch(SETTING), *_run_branch(machine, node.orelse, SETTING, {})])
    return ALWAYS


def _run_once(
    machine: Machine,
    node: ast.For | ast.AsyncFor | ast.While,
    when: Condition,
    item: Value,
    *,
    is_unrolled: bool,
) -> None:
    """Go through a loop's body for one item. Names then have what any way out of it leaves."""
    frame = machine.frame
    loop = Loop(frame.scope.open_branches, is_unrolled, outer_guards=len(machine.run.guards))
    frame.loops.append(loop)
    try:
        with branch(machine, when, node.body[-1].end_lineno) as body:
            if not isinstance(node, ast.While):
                assign(machine, node.target, item, None)
            body.reaches_end = machine.execute(node.body)
    finally:
        frame.loops.pop()
    body.when = SETTING
    ways_out = [body, *(Branch(taken, changes=changes) for taken, changes in loop.exits)]
    if not is_unrolled:
        ways_out.append(Branch(SETTING))  # It may have no items.
    merge(machine, ways_out)


def leave_loop(machine: Machine, node: ast.Break | ast.Continue) -> Condition:
    frame = machine.frame
    if frame.loops:
        loop = frame.loops[-1]
        guards = [guard.condition for guard in machine.run.guards[loop.outer_guards :]]
        taken = conditions.all_of([*guards, SETTING])  # An earlier item may have ended the loop.
        loop.exits.append((taken, frame.scope.changes_within(loop.open_branches)))
    return NEVER
