"""From a copy and its original to the text of a module that declares a transform."""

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

    module: str  # The module's source text.
    notes: list[str]
    # The transform that the module declares. None for an override: that module is never run here,
    # since it may import the user's code.
    transform: Transform | None = None


def derive(copy: Copy, original: Original, body_only: bool = False) -> Derivation:
    """Write a transform that turns the original into the copy, or raise `RefusalError`.

    A copy is refused if its `def` line or decorators differ in a way that no edit can make. With
    `body_only`, such differences are only listed in the notes.
    """
    try:
        return _derive(copy, original, body_only)
    except RecursionError:
        raise RefusalError("the function is nested too deeply to compare") from None


def _derive(copy: Copy, original: Original, body_only: bool) -> Derivation:
    """Check the `def` lines, translate the copy's names, solve for the edits, and verify them.

    An *obstacle* is a difference in the `def` line or the decorators that no edit can make. A copy
    that shares little with the original gives an `override` instead of edits.
    """
    numbering = Numbering()
    old = NumberedFunction(Tree(original.function.text), numbering)
    new = NumberedFunction(Tree(copy.text), numbering)
    # For a method, decorators such as `@property` are compared too. A string patch, which has no
    # `function`, counts as one, since it starts from the library's text with those decorators.
    is_method = copy.function is None or copy.function.is_method
    headers = HeaderComparison(old, new, is_method=is_method)
    obstacles = [f"the copy {obstacle}" for obstacle in headers.obstacles()]
    if obstacles and not body_only:
        raise RefusalError("\n".join([*obstacles, _OBSTACLE_ADVICE]))
    notes = [*copy.notes, *(f"not derived: {obstacle}" for obstacle in obstacles)]

    defaults = [parameter.default for parameter in headers.added if parameter.default is not None]
    translation = Translation(copy, original, defaults)
    # An override installs the copy's `def` line too. If there are obstacles, the user has asked to
    # leave that line's differences out.
    may_override = not obstacles
    if may_override and whole_copy.shares_little(old, new):
        module = whole_copy.override_module(copy, original, translation)
        return Derivation(module, [*notes, _OVERRIDE_NOTE])

    # The goal is what the edits must make of the original: the copy, with its names translated.
    goal = NumberedFunction(Tree(translation.text), numbering)
    # These are the parameters of `headers.added` again, but with their defaults translated.
    added = HeaderComparison(old, goal, is_method=is_method).added
    calls = list(_edit_calls(original, goal.tree, added, translation.imports))
    if not calls:
        why = "its body is the original's" if obstacles else "it does what the original does"
        raise RefusalError("\n".join([*obstacles, f"there is nothing to derive: {why}"]))
    for parameter in added:
        if is_positional(parameter):  # `add_parameter` makes it keyword-only.
            notes.append(f"`{parameter.name}` can only be given by keyword")
    module = module_text(original, calls)
    transform = _run_and_verify(module, original, goal)
    return Derivation(module, notes + translation.notes, transform)


def _edit_calls(
    original: Original, goal: Tree, added: list[Parameter], imports: dict[str, str]
) -> Iterator[EditCall]:
    """The transform's edits, in order: new parameters, edits of the body, and late imports.

    `goal` is the translated copy, and `added` are its new parameters. `imports` maps each name that
    the goal needs to its import statement. An *early* import goes into `imports=` of each edit
    whose code uses the name. A *late* import gets an edit of its own, at the end.

    An import is late if the original uses its name already. Say that the original has `import json`
    in its body, and the user has moved that to the top of their file. An early `imports=` would
    bind an alias, which the existing uses of `json` would not see. So a last edit replaces each use
    with itself: `replace("json", "json", count="all", imports="import json")`.
    """
    # `Workpiece` requires a `Part`, and a `Part` requires an edit. This dummy edit is never made.
    stand_in = Part(target=str(original.target), edits=edits.delete("pass"))
    work = Workpiece(original.function, Draft(original.function.text), stand_in)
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
    """A proposal as a call to print, with only the options that differ from their defaults.

    `imports` maps names to import statements. The call gets those that its new code needs.
    """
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
    """The option `imports=` with the statement for each name that `code` uses, or no option."""
    nodes = snippet.read("the template", code).tree.parents
    names = {node.id for node in nodes if isinstance(node, ast.Name)}
    needed = [statement for name, statement in imports.items() if name in names]
    return {"imports": needed} if needed else {}


def _run_and_verify(module: str, original: Original, goal: NumberedFunction) -> Transform:
    """Run a module's text and return its transform, if planning that gives the goal's body.

    Otherwise `RefusalError` is raised. Running the text is safe, since the module has nothing but
    calls of rewriter's functions with literals. Planning changes nothing.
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
