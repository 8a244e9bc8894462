"""The edits that turn an original into its copy, and how the result may still differ."""

import ast
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from inspect import Parameter as Kinds
from typing import TypeVar

from rewriter.derive import cutouts, whole_copy
from rewriter.derive.comparison import Comparison
from rewriter.derive.copy_scope import CopyScope
from rewriter.derive.def_line_names import DefLineNames
from rewriter.derive.deviation import Deviation
from rewriter.derive.function_variables import Variables, renaming, rewritten
from rewriter.derive.headers import HeaderComparison
from rewriter.derive.module_text import EditCall, Options, module_text
from rewriter.derive.numbering import NumberedFunction, Numbering
from rewriter.derive.pair import (
    Copy,
    NoChangeError,
    NoCopyError,
    Original,
    PositionalError,
    RefusalError,
)
from rewriter.derive.proposal import Proposal, Verb
from rewriter.derive.renamed_locals import with_old_locals
from rewriter.derive.solver import Solver
from rewriter.derive.translation import Translation
from rewriter.editing.workpiece import Workpiece
from rewriter.errors import RewriteError
from rewriter.locate.parameters import parameters_of
from rewriter.locate.syntax import receiver_name
from rewriter.model import Draft, Part, Transform, edits
from rewriter.patterns import Tree, snippet
from rewriter.planning.planner import Planner

T = TypeVar("T")


@dataclass(frozen=True)
class Conversion:
    """What one copy becomes. Planning these edits on the original gives the copy's body."""

    calls: tuple[EditCall, ...]
    deviations: tuple[Deviation, ...]
    notes: tuple[str, ...]
    variables: tuple[str, ...]  # Those of the functions around the copy that `bind=` needs.
    transform: Transform  # With a stand-in for each variable, so that it can be planned.

    @property
    def exact(self) -> bool:
        return not self.deviations


def convert(copy: Copy, original: Original) -> Conversion:
    """The closest edits for a patch's copy. Without any, it raises `RefusalError` or a subclass."""

    def run() -> Conversion:
        converter = Converter(copy, original)
        if converter.shares_little:
            raise NoCopyError("it shares little with the original, and so is an override()")
        return converter.conversion()

    return within_depth(run)


def within_depth(compare: Callable[[], T]) -> T:
    """What `compare` returns, or a refusal if its trees are too deep for Python's stack."""
    try:
        return compare()
    except RecursionError:
        raise RefusalError("the function is nested too deeply to compare") from None


class Converter:
    """Compares the `def` lines and translates the copy's names. `conversion` finds the edits."""

    def __init__(self, copy: Copy, original: Original, *, is_one_site: bool = False) -> None:
        """`is_one_site` says that the user has named this copy, which need not be a patch's.

        It may then be in a fork, and it keeps a last parameter that its body does not read.
        """
        self._copy = copy
        self._original = original
        self._old = NumberedFunction(Tree(original.function.text), Numbering())
        scope = CopyScope(copy, original, knows_forks=is_one_site)
        def_lines = DefLineNames(copy, original, scope)
        self._headers = HeaderComparison(
            self._old.tree,
            Tree(copy.text),
            # A string patch starts from the library's text, with decorators such as `@property`.
            is_method=copy.function is None or copy.function.is_method,
            has_receiver=original.function.is_method
            and bool(receiver_name(self._old.tree.function)),
            adds_unread=is_one_site,
            are_same=def_lines.are_same,
        )
        self._check_calls()
        self._added = [parameter.name for parameter in self._headers.added]
        self.translation = Translation(copy, original, scope, def_lines, self._added)
        found = [*self._headers.deviations, *self.translation.deviations]
        self.deviations = tuple(dict.fromkeys(found))

    @property
    def shares_little(self) -> bool:
        return whole_copy.shares_little(self._old, self._goal)

    def conversion(self) -> Conversion:
        calls = list(self._edit_calls())
        if not calls:
            why = "it does what the original does"
            if self.deviations:
                why = "its body is the original's"
            lines = [*map(str, self.deviations), f"there is nothing to derive: {why}"]
            raise NoChangeError("\n".join(lines))
        notes = [*self._copy.notes]
        for parameter in self._headers.added:
            if parameter.kind == Kinds.POSITIONAL_OR_KEYWORD:
                notes.append(f"`{parameter.name}` can only be given by keyword")
        notes += self.translation.notes
        variables = tuple(sorted(self.translation.bound.values()))
        transform = self._run_and_verify(calls, variables)
        unique_notes = tuple(dict.fromkeys(notes))
        return Conversion(tuple(calls), self.deviations, unique_notes, variables, transform)

    def _check_calls(self) -> None:
        """Refuse the copy if the project gives one of its own parameters by position."""
        for parameter in self._headers.extra:
            position = self._headers.position_of(parameter)
            for call in self._copy.calls:
                if position is not None and position < call.positional:
                    raise PositionalError(
                        f"{call.place} passes `{parameter.name}` by position, and a transform can "
                        "take it only by keyword: pass it so"
                    )

    # The goal

    @cached_property
    def _goal(self) -> NumberedFunction:
        """What the edits must make of the original: the translated copy, with its local names."""
        numbering = self._old.numbering
        goal = NumberedFunction(self._with_old_parameters(Tree(self.translation.text)), numbering)
        text = with_old_locals(self._old.tree, goal.tree)
        if text == goal.tree.text:
            return goal
        renamed = NumberedFunction(Tree(text), numbering)
        return min(goal, renamed, key=lambda each: Comparison(self._old, each).distance)

    def _with_old_parameters(self, tree: Tree) -> Tree:
        """The copy, with a body that gets all its parameters' values from the original's."""
        variables = Variables(tree)
        substitutions = []
        first_statements = []
        for name, old_name in self._headers.renamed.items():
            if variables.is_renameable(name) and old_name not in variables.names:
                substitutions += [
                    renaming(tree, each, old_name) for each in variables.mentions(name)
                ]
            else:
                first_statements.append(f"{name} = {old_name}")
        for parameter in self._headers.emptied:
            empty = "{}" if parameter.kind == Kinds.VAR_KEYWORD else "()"
            first_statements.append(f"{parameter.name} = {empty}")
        return Tree(
            rewritten(tree, [cutouts.at_start_of_body(tree, first_statements), *substitutions])
        )

    # The edits

    def _edit_calls(self) -> Iterator[EditCall]:
        """The transform's edits, in order: new parameters, edits of the body, and late imports.

        An *early* import goes into `imports=` of each edit whose code uses the name. A *late*
        import gets an edit of its own, at the end.

        An import is late if the original uses its name already. Say that the original imports
        `json` in its body, and the user has moved that to the top of their file. An early
        `imports=` would bind an alias, which the existing uses would not see. So a last edit
        replaces each with itself: `replace("json", "json", count="all", imports="import json")`.
        """
        for parameter in parameters_of(self._goal.tree.function.args):
            if parameter.name in self._added:
                default = ast.unparse(parameter.default) if parameter.default else "None"
                text = f"{parameter.name}={default}"
                yield EditCall("add_parameter", (text,), self._names_for(default))
        # `Workpiece` requires a `Part`, and a `Part` requires an edit. This one is never made.
        function = self._original.function
        stand_in = Part(target=str(self._original.target), edits=edits.delete("pass"))
        work = Workpiece(function, Draft(function.text), stand_in)
        for proposal in Solver(work, self._goal.tree).solve():
            yield self._call_of(proposal)
        for name, statement in self._late_imports.items():
            yield EditCall(Verb.REPLACE, (name, name), {"count": "all", "imports": [statement]})

    @cached_property
    def _late_imports(self) -> dict[str, str]:
        in_use = Variables(self._old.tree).names
        return {name: text for name, text in self.translation.imports.items() if name in in_use}

    def _call_of(self, proposal: Proposal) -> EditCall:
        """A proposal as a call to print, with only the options that differ from their defaults."""
        options: Options = {}
        if proposal.inside:
            options["inside"] = proposal.inside
        if proposal.count > 1:
            options["count"] = proposal.count
        if proposal.verb == Verb.DELETE:
            return EditCall(proposal.verb, (proposal.pattern,), options)
        options |= self._names_for(proposal.code)
        return EditCall(proposal.verb, (proposal.pattern, proposal.code), options)

    def _names_for(self, code: str) -> Options:
        """The options `imports=` and `bind=` for the names that some new code uses."""
        nodes = snippet.read("the template", code).tree.parents
        names = {node.id for node in nodes if isinstance(node, ast.Name)}
        names -= self._late_imports.keys()
        options: Options = {}
        if imports := [text for name, text in self.translation.imports.items() if name in names]:
            options["imports"] = imports
        if bound := {name: each for name, each in self.translation.bound.items() if name in names}:
            options["bind"] = bound
        return options

    def _run_and_verify(self, calls: list[EditCall], variables: tuple[str, ...]) -> Transform:
        """Print the edits as a module, run that, and return its transform if it gives the goal.

        Otherwise `RefusalError` is raised. Running the text is safe, since the module has nothing
        but calls of rewriter's functions with literals. Planning changes nothing.
        """
        namespace: dict[str, object] = {}
        try:
            exec(module_text(self._original, calls, variables=variables), namespace)
            make = namespace.get("make_transform")
            transform = make(*variables) if callable(make) else namespace["transform"]
            assert isinstance(transform, Transform)
            decisions = Planner(self._original.library).plan([transform])
        except RewriteError as error:
            raise RefusalError(f"the derived edits cannot be made: {error}") from None
        bodies = set()  # The number of each edited body. Equal numbers mean the same code.
        for decision in decisions:
            if decision.failed:
                raise RefusalError(f"the derived edits cannot be made: {decision.result.reason}")
            for revision in decision.revisions:
                edited = NumberedFunction(Tree(revision.after.text), self._goal.numbering)
                bodies.add(edited.block_number(edited.body))
        if bodies != {self._goal.block_number(self._goal.body)}:
            raise RefusalError(f"the derived edits do not turn {self._original} into the copy")
        return transform
