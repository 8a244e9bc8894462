"""From a copy and its original to the text of a module, which is run before it is given out."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass

from rewriter.derive import whole_copy
from rewriter.derive.headers import HeaderComparison, is_positional
from rewriter.derive.module_text import EditCall, Options, module_text
from rewriter.derive.numbering import NumberedFunction, Numbering
from rewriter.derive.pair import Copy, Original, RefusalError
from rewriter.derive.proposal import Proposal, Verb
from rewriter.derive.solver import Solver
from rewriter.derive.translation import Translation
from rewriter.editing import new_names
from rewriter.editing.workpiece import Workpiece
from rewriter.errors import RewriteError
from rewriter.locate.parameters import Parameter
from rewriter.model import Draft, Part, Transform, edits
from rewriter.patterns import Tree, snippet
from rewriter.planning.planner import Planner

_OBSTACLE_ADVICE = (
    "no edit changes that, since the `def` line has run by then: use wrap() or override() "
    "for it, and --body-only for the rest"
)
_OVERRIDE_NOTE = "the copy shares little with the original, so it is kept whole as an override"


@dataclass(frozen=True)
class Derivation:
    """What `rewriter derive` prints: a module with a transform, and notes for the user."""

    module: str  # Its text.
    notes: list[str]
    # What that module declares. None for an override, whose module may import the user's code.
    transform: Transform | None = None


def derive(copy: Copy, original: Original, body_only: bool = False) -> Derivation:
    """Write a transform that turns the original into the copy, or raise `RefusalError`.

    With `body_only`, differences in the `def` line that no edit makes are noted, not refused.
    """
    try:
        return _derive(copy, original, body_only)
    except RecursionError:
        raise RefusalError("the function is nested too deeply to compare") from None


def _derive(copy: Copy, original: Original, body_only: bool) -> Derivation:
    """Check the `def` lines, translate the copy's names, solve for the edits, and verify them."""
    numbering = Numbering()
    old = NumberedFunction(Tree(original.function.text), numbering)
    new = NumberedFunction(Tree(copy.text), numbering)
    # A string patch starts from the library's own text, with decorators such as `@property`.
    is_method = copy.function is None or copy.function.is_method
    headers = HeaderComparison(old, new, is_method=is_method)
    obstacles = [f"the copy {obstacle}" for obstacle in headers.obstacles()]
    if obstacles and not body_only:
        raise RefusalError("\n".join([*obstacles, _OBSTACLE_ADVICE]))
    notes = [*copy.notes, *(f"not derived: {obstacle}" for obstacle in obstacles)]

    defaults = [parameter.default for parameter in headers.added if parameter.default is not None]
    translation = Translation(copy, original, defaults)
    # With obstacles, the user has asked for the body alone, and an override would bring them all.
    if not obstacles and whole_copy.shares_little(old, new):
        module = whole_copy.override_module(copy, original, translation)
        return Derivation(module, [*notes, _OVERRIDE_NOTE])

    # The goal is what the edits must make of the original: the copy, with its names translated.
    goal = NumberedFunction(Tree(translation.text), numbering)
    added = HeaderComparison(old, goal, is_method=is_method).added  # With translated defaults.
    calls = list(_edit_calls(original, goal.tree, added, translation.imports))
    if not calls:
        why = "its body is the original's" if obstacles else "it does what the original does"
        raise RefusalError("\n".join([*obstacles, f"there is nothing to derive: {why}"]))
    for parameter in added:
        if is_positional(parameter):
            notes.append(f"`{parameter.name}` can only be given by keyword")
    module = module_text(original, calls)
    return Derivation(module, notes + translation.notes, _verified(module, original, goal))


def _edit_calls(
    original: Original, goal: Tree, added: list[Parameter], imports: dict[str, str]
) -> Iterator[EditCall]:
    """The transform's edits, in order: new parameters, edits of the body, and late imports.

    `imports` has the statement for each name that the goal needs. Most are early, which means that
    they go into `imports=` of the edit whose code uses them.
    """
    # A workpiece belongs to a part, and a part needs some edit. This one is never made.
    stand_in = Part(target=str(original.target), edits=edits.delete("pass"))
    work = Workpiece(original.function, Draft(original.function.text), stand_in)
    # If the original uses a name itself, `imports=` on an early edit would give it an alias. So
    # the import comes late, on `replace(name, name)`, which gives it to the reads that are there.
    in_use = _names_used(work.tree)
    late_imports = {name: text for name, text in imports.items() if name in in_use}
    early_imports = {name: text for name, text in imports.items() if name not in in_use}

    for parameter in added:
        assert parameter.default is not None  # Only optional parameters count as added.
        text = f"{parameter.name}={ast.unparse(parameter.default)}"
        yield EditCall("add_parameter", (text,), _imports_option(text, early_imports))
    for proposal in Solver(work, goal).solve():
        yield _call_of(proposal, early_imports)
    for name, statement in late_imports.items():
        yield EditCall(Verb.REPLACE, (name, name), {"count": "all", "imports": [statement]})


def _names_used(tree: Tree) -> set[str]:
    """Every name that a function binds or reads, at any depth."""
    names = set()
    for node in tree.parents:
        names.update(new_names.binds(node))
        if isinstance(node, ast.Name):
            names.add(node.id)
    return names


def _call_of(proposal: Proposal, imports: dict[str, str]) -> EditCall:
    """A proposal as a call to print, with only the options that differ from their defaults."""
    options: Options = {}
    if proposal.inside:
        options["inside"] = proposal.inside
    if proposal.count > 1:
        options["count"] = proposal.count
    if proposal.verb == Verb.DELETE:
        return EditCall(proposal.verb, (proposal.pattern,), options)
    options |= _imports_option(proposal.code, imports)
    return EditCall(proposal.verb, (proposal.pattern, proposal.code), options)


def _imports_option(code: str, imports: dict[str, str]) -> Options:
    """`imports=` with the statements that some new code needs, or nothing if it needs none."""
    nodes = snippet.read("the template", code).tree.parents
    names = {node.id for node in nodes if isinstance(node, ast.Name)}
    needed = [statement for name, statement in imports.items() if name in names]
    return {"imports": needed} if needed else {}


def _verified(module: str, original: Original, goal: NumberedFunction) -> Transform:
    """Run the module's text, and check that planning its transform gives the goal's body.

    That is safe, since the module holds nothing but calls of rewriter's functions with literals.
    """
    namespace: dict[str, object] = {}
    try:
        exec(module, namespace)
        transform = namespace["transform"]
        assert isinstance(transform, Transform)
        decisions = Planner(original.library).plan([transform])
    except RewriteError as error:
        raise RefusalError(f"the derived edits cannot be made: {error}") from None
    bodies = set()  # The number of each edited body. Equal numbers mean the same code.
    for decision in decisions:
        if decision.failed:
            raise RefusalError(f"the derived edits cannot be made: {decision.result.reason}")
        for revision in decision.revisions:
            edited = NumberedFunction(Tree(revision.after.text), goal.numbering)
            bodies.add(edited.block_number(edited.body))
    if bodies != {goal.block_number(goal.body)}:
        raise RefusalError(f"the derived edits do not turn {original} into the copy")
    return transform
