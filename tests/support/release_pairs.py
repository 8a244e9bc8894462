"""Deriving each function of a release from its version in an earlier one, and judging the result.

What counts as the same code is worked out here, apart from the code that is judged.
"""

import ast
import difflib
from dataclasses import dataclass

from rewriter.audit.shelf import Shelf
from rewriter.derive.derivation import derive
from rewriter.derive.pair import Copy, Original, RefusalError
from rewriter.locate import Function, Installed, functions_in
from rewriter.model import Transform, replaced
from rewriter.planning.planner import Planner
from rewriter.releases.release import parse_ranges

# The release before the older one, the older one, and the newer one.
PAIRS = {
    "transformers": [
        ("4.45.2", "4.46.3", "4.47.0"),
        ("4.56.2", "4.57.1", "5.0.0"),
        ("5.25.0", "5.26.0", "5.27.1"),
    ],
    "trl": [
        ("0.10.1", "0.11.4", "0.12.0"),
        ("0.22.2", "0.23.1", "0.24.0"),
        ("1.12.0", "1.13.0", "1.20.0"),
    ],
    "accelerate": [
        ("0.33.0", "0.34.2", "1.0.0"),
        ("1.1.1", "1.2.1", "1.6.0"),
        ("1.9.0", "1.10.1", "1.12.0"),
    ],
}

# The fields in which the several kinds of edit hold code.
_TEXT_FIELDS = ("pattern", "template", "code", "inside", "parameter")


@dataclass(frozen=True)
class Changed:
    """A function of the older release, with its version in the newer one as the copy."""

    original: Original
    copy: Function

    @property
    def has_same_header(self):
        return plain_header(self.original.function.text) == plain_header(self.copy.text)


@dataclass(frozen=True)
class Judged:
    outcome: str  # "exact", "override", "refused" or "wrong".
    said: str  # The module, or why there is none.
    transform: Transform | None = None
    size: float = 0  # Lines of pattern and template for each changed line of the diff.


class _Plain(ast.NodeTransformer):
    """Takes out annotations, docstrings and the `u` before a string."""

    def visit_arg(self, node):
        return ast.arg(node.arg)

    def visit_Constant(self, node):
        return ast.Constant(node.value)

    def visit_AnnAssign(self, node):
        return ast.Assign([node.target], self.visit(node.value)) if node.value else None

    def visit_FunctionDef(self, node):
        node.returns = None
        if ast.get_docstring(node) is not None:
            node.body = node.body[1:]
        self.generic_visit(node)
        node.body = node.body or [ast.Pass()]
        return node

    visit_AsyncFunctionDef = visit_ClassDef = visit_FunctionDef


def plain_header(text):
    """A value that is equal for functions with the same parameters, decorators and `async`."""
    function = _plain_function(text)
    return [type(function), ast.dump(function.args), *map(ast.dump, function.decorator_list)]


def plain_body(text):
    """A value that is equal for functions with the same body, whatever their locals are called."""
    function = _plain_function(text)
    nodes = list(ast.walk(function))
    names = [node for node in nodes if isinstance(node, ast.Name)]
    handlers = [node for node in nodes if isinstance(node, ast.ExceptHandler) and node.name]
    # No caller spells the names of `self`, `*args` and `**kwargs`.
    unspelled = [*function.args.args[:1], function.args.vararg, function.args.kwarg]
    unspelled = [node for node in unspelled if node]
    assigned = [node.id for node in names if isinstance(node.ctx, ast.Store)]
    assigned += [handler.name for handler in handlers]
    fixed = {node.arg for node in nodes if isinstance(node, ast.arg) and node not in unspelled}
    fixed.update(name for node in nodes if isinstance(node, ast.Global) for name in node.names)
    numbers = {name: f"${i}" for i, name in enumerate(dict.fromkeys(assigned)) if name not in fixed}
    numbers |= {node.arg: f"${_role(function, node)}" for node in unspelled}
    for node in names:
        node.id = numbers.get(node.id, node.id)
    for handler in handlers:
        handler.name = numbers.get(handler.name, handler.name)
    return "\n".join(map(ast.dump, function.body))


def plain_text(text):
    """A function without its layout, comments, docstrings and annotations."""
    return ast.unparse(ast.fix_missing_locations(_plain_function(text))) + "\n"


def _role(function, parameter):
    stars = {function.args.vararg: "args", function.args.kwarg: "kwargs"}
    return stars.get(parameter, "self")


def _plain_function(text):
    is_indented = text.startswith((" ", "\t"))
    around = ast.parse(f"if 1:\n{text}").body[0] if is_indented else ast.parse(text)
    return _Plain().visit(around.body[0])


def shelf(index, name, version):
    (wanted,) = parse_ranges([f"{name}=={version}"])
    (release,) = wanted.select_or_raise(index.releases(name))
    return Shelf([release], index.open, Installed())


def changed_modules(old, new, package):
    return [source.module for source in new.walk(package) if has_changed(old, new, source.module)]


def has_changed(old, new, module):
    earlier, later = old.source(module), new.source(module)
    return earlier is not None and later is not None and earlier.data != later.data


def changed_functions(old, new, module):
    """The functions of a module whose bodies differ between two releases."""
    old_functions = _functions_by_name(old, module)
    for name, copy in _functions_by_name(new, module).items():
        function = old_functions.get(name)
        if function is None or function.text == copy.text:
            continue
        if plain_body(function.text) != plain_body(copy.text):
            yield Changed(Original(function.target, function, old), copy)


def _functions_by_name(library, module):
    """Of several with one name, the last counts."""
    functions = functions_in(library.source(module))
    return {function.qualname: function for function in functions if function.is_targetable}


def judge(changed):
    """Derive a transform, apply it, and see whether that gives the newer function."""
    try:
        derivation = derive(Copy.of(changed.copy), changed.original)
    except RefusalError as error:
        return Judged("refused", str(error))
    transform = derivation.transform
    if transform is None:
        return Judged("override", derivation.module)
    *_, decision = Planner(changed.original.library).plan([transform])
    edited = decision.revisions[0].after
    outcome = "exact" if plain_body(edited.text) == plain_body(changed.copy.text) else "wrong"
    size = _lines_written(transform) / _lines_changed(changed)
    return Judged(outcome, derivation.module, transform, size)


def applies(transform, library):
    """Whether it applies to another release, whatever its `requires` says."""
    parts = [replaced(part, requires=()) for part in transform.parts]
    decisions = Planner(library).plan([Transform("any", parts=parts)])
    return any(decision.revisions for decision in decisions)


def _lines_written(transform):
    (part,) = transform.parts
    texts = [getattr(edit, field, None) for edit in part.edits for field in _TEXT_FIELDS]
    return sum(len(text.strip().split("\n")) for text in texts if text)


def _lines_changed(changed):
    old_lines = changed.original.function.text.split("\n")
    new_lines = changed.copy.text.split("\n")
    _old_name, _new_name, *lines = difflib.unified_diff(old_lines, new_lines, n=0)
    return len([line for line in lines if line.startswith(("+", "-"))])
