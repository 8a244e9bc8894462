"""Deriving each function of a release from its version in an earlier one, and judging the result.

What counts as the same code is worked out here, apart from the code that is judged.
"""

import ast
import difflib
from typing import NamedTuple

from rewriter.audit.shelf import Shelf
from rewriter.derive import deriving
from rewriter.derive.imitation import Copy, Original, RefusalError
from rewriter.locate import Function, Installed, functions_in
from rewriter.model import Transform, replaced
from rewriter.planning.planner import Planner
from rewriter.releases.release import parse_ranges
from rewriter.releases.wheel import Wheel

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


class Changed(NamedTuple):
    original: Original
    copy: Function

    @property
    def has_same_header(self):
        return plain(self.original.function.text)[0] == plain(self.copy.text)[0]


class Judged(NamedTuple):
    outcome: str  # "exact", "override", "refused" or "wrong".
    said: str  # The module, or why there is none.
    transform: Transform | None = None
    size: float = 0  # Lines of pattern and template for each changed line of the diff.


class _Plain(ast.NodeTransformer):
    def visit_arg(self, node):
        return ast.arg(node.arg)

    def visit_Constant(self, node):
        return ast.Constant(node.value)

    def visit_AnnAssign(self, node):
        return ast.Assign([node.target], self.visit(node.value)) if node.value else None

    def visit_FunctionDef(self, node):
        node.returns, node.body = None, node.body[ast.get_docstring(node) is not None :]
        self.generic_visit(node)
        node.body = node.body or [ast.Pass()]
        return node

    visit_AsyncFunctionDef = visit_ClassDef = visit_FunctionDef


def plain(text):
    """A function's header and its body, without docstrings and annotations."""
    tree = ast.parse(f"if 1:\n{text}").body[0] if text[0] in " \t" else ast.parse(text)
    node = _Plain().visit(tree.body[0])
    header = [type(node), *map(ast.dump, (node.args, *node.decorator_list))]
    return header, "\n".join(map(ast.dump, node.body))


def shelf(index, name, version):
    (wanted,) = parse_ranges([f"{name}=={version}"])
    (release,) = wanted.some_of(index.releases(name))
    return Shelf([release], lambda each: Wheel(index.fetch(each), each.wheel), Installed())


def changed_modules(old, new, package):
    for source in new.texts(package):
        if (earlier := old.source(source.module)) and earlier.data != source.data:
            yield source.module


def changed_functions(old, new, module):
    """Those whose bodies differ. Of several with one name, the last counts."""
    olds, news = (
        {f.qualname: f for f in functions_in(each.source(module)) if f.is_targetable}
        for each in (old, new)
    )
    for name, copy in news.items():
        function = olds.get(name)
        is_edited = function and function.text != copy.text
        if is_edited and plain(function.text)[1] != plain(copy.text)[1]:
            yield Changed(Original(function.target, function, old), copy)


def judge(changed):
    original, copy = changed
    try:
        derived = deriving.derive(Copy.of(copy), original)
    except RefusalError as error:
        return Judged("refused", str(error))
    if derived.transform is None:
        return Judged("override", derived.module)
    *_, decision = Planner(original.library).plan([derived.transform])
    made = decision.revisions[0].after
    outcome = "exact" if plain(made.text)[1] == plain(copy.text)[1] else "wrong"
    return Judged(outcome, derived.module, derived.transform, _size(derived.transform, changed))


def applies(transform, library):
    """Whether it applies to another release, whatever its `requires` says."""
    parts = [replaced(part, requires=()) for part in transform.parts]
    return any(each.revisions for each in Planner(library).plan([Transform("any", parts=parts)]))


def _size(transform, changed):
    fields = ("pattern", "template", "code", "inside", "parameter")
    texts = (getattr(edit, name, None) for edit in transform.parts[0].edits for name in fields)
    written = sum(len(text.strip().split("\n")) for text in texts if text)
    old, new = (each.text.split("\n") for each in (changed.original.function, changed.copy))
    lines = list(difflib.unified_diff(old, new, n=0))[2:]
    return written / sum(line[0] in "+-" for line in lines)
