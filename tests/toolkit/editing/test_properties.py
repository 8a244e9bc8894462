"""Seeded properties of matching and substitution."""

import ast
import copy

from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

from rewriter import Part, replace
from rewriter.editing import editor
from rewriter.editing.workpiece import Workpiece
from rewriter.locate.definition import functions_in
from rewriter.locate.source import Source
from rewriter.model.draft import Draft
from rewriter.patterns import pattern
from rewriter.patterns.tree import Tree

seeded = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=300,
    suppress_health_check=HealthCheck,
)

# "~" is a place where a line may break, "?" one for a trailing comma, and "#" a subexpression.
FORMS = [
    *(f"#~ {op} ~#" for op in ("+", "-", "*", "**", "|", "&", "<<", "<", "in", "and", "or")),
    *("-#", "not ~#", "await #", "#~ if #~ else #", "lambda: #", "lambda k=#: 0", "(w := #)"),
    *("(yield #)", "#~.name", "#[~#]", "#[#:#, #]", "#(~#?)", "g(#,~ k=#?)", "g(*#,~ **#?)"),
    *("[#,~ *#?]", "(#,~ #?)", "(#,)", "{#:~ #?}", "{**#}", "{#?}"),
    *("[# for i in #~ if #]", "g(# for i in #)"),
]
ATOMS = ["a", "b", "1", "2.5", "'s'", "None"]
STATEMENTS = [
    *("#", "y = #", "y += #", "return #", "y: int = #", "assert #, b", "raise #", "if #: pass"),
    *("for i in #: pass", "while #: pass", "with # as v: pass", "y[#] = 1", "del y[#]"),
]


@st.composite
def forms(draw, depth=3):
    """An expression as a tree of forms."""
    if not depth or not draw(st.integers(0, 4)):
        return draw(st.sampled_from(ATOMS)), []
    form = draw(st.sampled_from(FORMS))
    return form, [draw(forms(depth - 1)) for _ in range(form.count("#"))]


def written(tree, choose=lambda options: options[0]):
    form, children = tree
    pieces = iter(written(child, choose) for child in children)
    layout = {"~": ["", "\n", "  # f(a)\n\t"], "?": ["", ","]}
    text = "".join(next(pieces) if c == "#" else choose(layout.get(c, [c])) for c in form)
    text = choose([text, '"s"', '"" "s"']) if form == "'s'" else text
    return choose([f"({text})", f"(({text}))", f"(\n{text} )"])


def tidy(text):
    """With as few parentheses as it can have."""
    return ast.unparse(ast.parse(text))


def meaning(node):
    """A tree's dump, in which `a or (b or c)` and `a or b or c` are one."""

    class Flatten(ast.NodeTransformer):
        def visit_BoolOp(self, node):
            self.generic_visit(node)
            alike = [isinstance(v, ast.BoolOp) and type(v.op) is type(node.op) for v in node.values]
            groups = [v.values if same else [v] for v, same in zip(node.values, alike, strict=True)]
            return ast.BoolOp(node.op, [value for group in groups for value in group])

    return ast.dump(Flatten().visit(copy.deepcopy(node)))


def planted(draw, tree, leaf):
    """The tree with `leaf` in the place of one of its subtrees."""
    form, children = tree
    if not children or not draw(st.integers(0, 3)):
        return leaf
    at = draw(st.integers(0, len(children) - 1))
    return form, [planted(draw, c, leaf) if i == at else c for i, c in enumerate(children)]


def chooser(data):
    return lambda options: data.draw(st.sampled_from(options)) if options[1:] else options[0]


@seeded
@given(st.data(), forms(), forms(2))
def test_layout_never_changes_what_matches(data, around, sought):
    code = planted(data.draw, around, sought)
    holed = planted(data.draw, sought, ("HOLE", []))
    wanted = pattern.read("the pattern", tidy(written(holed)).replace("HOLE", "$X"))

    def found(text):
        matches = wanted.search(Tree(text))
        return sorted((meaning(match.nodes[0]), meaning(match.captures["X"])) for match in matches)

    plain = found(tidy(written(code)))
    assert found(written(code, chooser(data))) == plain
    assert plain or " or " in written(sought) or " and " in written(sought)


class Substitute(ast.NodeTransformer):
    """What the edit `site($X)` means, done on trees."""

    def __init__(self, template, captured=None):
        self.template, self.captured = template, captured

    def visit_Name(self, node):
        return self.captured if node.id == "HOLE" else node

    def visit_Call(self, node):
        self.generic_visit(node)
        if self.template is None or getattr(node.func, "id", "") != "site":
            return node
        return Substitute(None, node.args[0]).visit(ast.parse(self.template, mode="eval").body)


@seeded
@given(st.data(), st.sampled_from(STATEMENTS), forms(2), forms(2), forms(2))
def test_substitution_never_changes_a_meaning(data, statement, around, captured, template):
    if data.draw(st.booleans()):
        captured = planted(data.draw, captured, ("site(~#?)", [captured]))
    code = planted(data.draw, around, ("site(~#?)", [captured]))
    text = f"async def f():\n    {statement.replace('#', written(code, chooser(data)))}\n"
    text = tidy(text) + "\n" if data.draw(st.booleans()) else text
    template = written(planted(data.draw, template, ("HOLE", [])))
    template = tidy(template) if data.draw(st.booleans()) else template
    assume(not template.startswith("yield"))

    source = Source("m", "m.py", text.encode())
    (function,) = functions_in(source)
    edit = replace("site($X)", template.replace("HOLE", "$X"), count="all")
    part = Part(target="m:f", edits=edit)
    draft = editor.apply(part, Workpiece(function, Draft(text), part))
    expected = Substitute(f"({template})").visit(ast.parse(text))
    assert meaning(ast.parse(draft.text)) == meaning(expected), draft.text
