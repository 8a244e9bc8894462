"""From a copy and its original to the text of a module, which is run before it is given out."""

import ast
from collections.abc import Iterator
from typing import Any, NamedTuple

from rewriter.derive import overriding, writing
from rewriter.derive.headers import Header
from rewriter.derive.imitation import Copy, Original, RefusalError
from rewriter.derive.meanings import Meanings
from rewriter.derive.proposals import Proposal
from rewriter.derive.shapes import Code, Numbering
from rewriter.derive.solving import Solver
from rewriter.derive.writing import Call
from rewriter.editing import new_names
from rewriter.editing.workpiece import Workpiece
from rewriter.errors import RewriteError
from rewriter.model import Draft, Part, Transform, edits
from rewriter.patterns import Tree, snippet
from rewriter.planning.planner import Planner


class Derived(NamedTuple):
    module: str
    notes: list[str]
    transform: Transform | None = None  # An override's module imports the copy's names: not run.


def derive(copy: Copy, original: Original, body_only: bool = False) -> Derived:
    """Raises `RefusalError` if no transform does what the copy does."""
    try:
        return _derive(copy, original, body_only)
    except RecursionError:
        raise RefusalError("the function is nested too deeply to compare") from None


def _derive(copy: Copy, original: Original, body_only: bool) -> Derived:
    numbering = Numbering()
    old = Code(Tree(original.function.text), numbering)
    new = Code(Tree(copy.text), numbering)
    is_method = not copy.function or copy.function.is_method
    header = Header(old, new, is_method)
    obstacles = [f"the copy {each}" for each in header.obstacles()]
    if obstacles and not body_only:
        advice = (
            "no edit changes that, since the `def` line has run by then: use wrap() or override() "
            "for it, and --body-only for the rest"
        )
        raise RefusalError("\n".join([*obstacles, advice]))
    meanings = Meanings(copy, original, [each.default for each in header.added if each.default])
    notes = [*copy.notes, *(f"not derived: {each}" for each in obstacles)]
    if not obstacles and overriding.shares_little(old, new):
        notes.append("the copy shares little with the original, so it is kept whole as an override")
        return Derived(overriding.module(meanings, original), notes)
    goal = Code(Tree(meanings.text), numbering)
    added = Header(old, goal, is_method).added
    calls = list(_calls(original, goal, meanings, [(p.name, p.default) for p in added]))
    if not calls:
        same = "its body is the original's" if obstacles else "it does what the original does"
        raise RefusalError("\n".join([*obstacles, f"there is nothing to derive: {same}"]))
    notes += (f"`{p.name}` can only be given by keyword" for p in added if p.kind == "positional")
    module = writing.module(original, calls)
    return Derived(module, notes + meanings.notes, _verified(module, original, goal))


def _calls(
    original: Original, goal: Code, meanings: Meanings, parameters: list[tuple[str, Any]]
) -> Iterator[Call]:
    function = original.function
    part = Part(target=str(original.target), edits=edits.delete("pass"))
    work = Workpiece(function, Draft(function.text), part)
    # A name that the original binds or reads itself can only be given once the edits are made.
    own = {name for node in work.tree.parents for name in new_names.binds(node)}
    own |= {node.id for node in work.tree.parents if isinstance(node, ast.Name)}
    late = {name: text for name, text in meanings.imports.items() if name in own}
    early = {name: text for name, text in meanings.imports.items() if name not in own}
    for name, default in parameters:
        text = f"{name}={ast.unparse(default)}"
        yield Call("add_parameter", (text,), _imports(text, early))
    for proposal in Solver(work, goal.tree).solve():
        yield _call(proposal, early)
    for name, statement in late.items():
        yield Call("replace", (name, name), {"count": "all", "imports": [statement]})


def _call(proposal: Proposal, imports: dict[str, str]) -> Call:
    texts = (proposal.pattern, proposal.code)[: 2 - (proposal.action == "delete")]
    options: dict[str, object] = {"inside": proposal.inside} if proposal.inside else {}
    options |= {"count": proposal.times} if proposal.times > 1 else {}
    return Call(proposal.action, texts, options | _imports(proposal.code, imports))


def _imports(code: str, imports: dict[str, str]) -> dict[str, object]:
    nodes = snippet.read("the template", code).tree.parents
    names = {node.id for node in nodes if isinstance(node, ast.Name)}
    needed = [statement for name, statement in imports.items() if name in names]
    return {"imports": needed} if needed else {}


def _verified(module: str, original: Original, goal: Code) -> Transform:
    """The module holds nothing but calls of rewriter's own functions with literals."""
    namespace: dict[str, Any] = {}
    planner = Planner(original.library)
    try:
        exec(module, namespace)
        decisions = planner.plan([namespace["transform"]])
    except RewriteError as error:
        raise RefusalError(f"the derived edits cannot be made: {error}") from None
    if failed := next((each for each in decisions if each.failed), None):
        raise RefusalError(f"the derived edits cannot be made: {failed.result.reason}")
    revisions = [revision for each in decisions for revision in each.revisions]
    made = [Code(Tree(each.after.text), goal.numbering) for each in revisions]
    if not made or any(each.block(each.body) != goal.block(goal.body) for each in made):
        raise RefusalError(f"the derived edits do not turn {original} into the copy")
    transform: Transform = namespace["transform"]
    return transform
