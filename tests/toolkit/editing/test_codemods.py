"""libcst's transformers and codemods, as users write them."""

import libcst as cst
import libcst.matchers as m
import pytest
from libcst import metadata
from libcst.codemod import (
    Codemod,
    CodemodContext,
    ContextAwareTransformer,
    SkipFile,
    VisitorBasedCodemodCommand,
)
from libcst.codemod.commands.rename import RenameCommand
from libcst.codemod.visitors import AddImportsVisitor

from rewriter import DriftError, RewriteError, Transform, plan, replace, rewrite

LIBRARY = '''
"""A library."""
import math as mathematics
from math import floor
from os import path

from .sizes import SMALL

UNIT = "m"


def other(x):
    return floor(x) + 1


class Box:
    # About the method.
    def size(self, x):
        """A text
  that keeps its blanks."""
        y = floor(x) + 1
        return y + mathematics.floor(x) + SMALL
        # After the method.

    def weight(self):
        return 1
'''


@pytest.fixture
def lib(toy):
    toy.write("pkg.sizes", "SMALL = 0")
    return toy.load(LIBRARY, "pkg.lib")


def added(report):
    return [line[1:].strip() for line in report.diff.split("\n")[2:] if line.startswith("+")]


class ByName(cst.CSTTransformer):
    METADATA_DEPENDENCIES = (metadata.QualifiedNameProvider,)

    def leave_Call(self, original_node, updated_node):
        is_floor = metadata.QualifiedNameProvider.has_name(self, original_node, "math.floor")
        return updated_node.with_changes(func=cst.Name("round")) if is_floor else updated_node


def test_qualified_names_come_from_the_modules_imports(lib):
    report = rewrite(lib.Box.size, ByName())
    assert added(report) == ["y = round(x) + 1", "return y + round(x) + SMALL"]
    assert (lib.Box().size(1.6), lib.other(1.6)) == (5, 2)


def test_qualified_names_know_what_an_earlier_edit_imports(lib):
    first = replace("mathematics.floor", "down", imports="from math import floor as down")
    rewrite(lib.Box.size, first, ByName())
    assert lib.Box().size(1.6) == 5


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_positions_scopes_and_full_names_are_the_files(toy, newline):
    toy.write("pkg.sizes", "SMALL = 0")
    lib, seen = toy.load(LIBRARY.lstrip().replace("\n", newline).encode(), "pkg.lib"), []

    class Look(cst.CSTTransformer):
        METADATA_DEPENDENCIES = (
            metadata.PositionProvider,
            metadata.ScopeProvider,
            metadata.FullyQualifiedNameProvider,
        )

        def visit_Module(self, node):
            seen.append("UNIT" in self.get_metadata(metadata.ScopeProvider, node))

        def leave_Name(self, original_node, updated_node):
            if original_node.value != "SMALL":
                return updated_node
            start = self.get_metadata(metadata.PositionProvider, original_node).start
            (name,) = self.get_metadata(metadata.FullyQualifiedNameProvider, original_node)
            seen.append((start.line, start.column, name.name))
            return cst.Integer("10")

    rewrite(lib.Box.size, Look())
    assert seen == [True, (21, 42, "pkg.sizes.SMALL")]
    assert lib.Box().size(1) == 13


@pytest.mark.parametrize(
    ("where", "result"),
    [
        (m.call_if_inside(m.Assign()), 7),
        (m.call_if_inside(m.ClassDef(name=m.Name("Box"))), 7),
        (m.call_if_inside(m.FunctionDef(name=m.Name("size"))), 7),
        (m.call_if_not_inside(m.Return()), 7),
        (m.call_if_not_inside(m.ClassDef()), None),
    ],
)
def test_matcher_decorators_see_what_is_around_the_function(lib, where, result):
    class Five(m.MatcherDecoratableTransformer):
        @where
        @m.leave(m.Integer("1"))
        def five(self, original_node: cst.Integer, updated_node: cst.Integer) -> cst.Integer:
            return cst.Integer("5")

    if result is None:
        assert "it changes other, outside Box.size" in plan(lib.Box.size, Five()).results[0].reason
        return
    rewrite(lib.Box.size, Five())
    assert (lib.Box().size(1), lib.Box().weight()) == (result, 1)
    assert rewrite(lib.Box.size, Five()).outcome == "already-applied"


def test_a_transformer_that_keeps_track_of_classes_meets_them(lib):
    class InBox(cst.CSTTransformer):
        def __init__(self):
            self.classes = []

        def visit_ClassDef(self, node):
            self.classes.append(node.name.value)

        def leave_Integer(self, original_node, updated_node):
            return cst.Integer("5") if self.classes == ["Box"] else updated_node

    rewrite(lib.Box.size, InBox())
    assert (lib.Box().size(1), lib.Box().weight()) == (7, 1)


class Ceil(VisitorBasedCodemodCommand):
    def leave_Call(self, original_node, updated_node):
        if self.module.code_for_node(original_node.func) != "floor":
            return updated_node
        AddImportsVisitor.add_needed_import(self.context, "math", "ceil")
        return updated_node.with_changes(func=cst.Name("ceil"))


class BareCeil(ContextAwareTransformer):
    leave_Call = Ceil.leave_Call


@pytest.mark.parametrize("kind", [Ceil, BareCeil])
def test_a_needed_import_is_the_functions_alone(lib, kind):
    with rewrite(lib.Box.size, kind(CodemodContext())) as report:
        assert added(report) == ["from math import ceil", "y = ceil(x) + 1"]
        assert (lib.Box().size(1.5), lib.other(1.5), hasattr(lib, "ceil")) == (4, 2, False)
    assert lib.Box().size(1.5) == 3


def test_a_codemod_has_its_context(lib):
    class Say(Codemod):
        def transform_module_impl(self, tree):
            context = self.context
            self.warn(f"{context.full_module_name} {context.full_package_name} {context.filename}")
            (found,) = m.findall(tree, m.Name("SMALL"))[1:]
            return tree.deep_replace(found, cst.Integer(context.scratch["size"]))

    codemod = Say(CodemodContext(scratch={"size": "20"}))
    report = rewrite(lib.Box.size, codemod)
    assert report.results[0].notes == (f"Say: pkg.lib pkg {lib.__file__}",)
    assert (lib.Box().size(1), codemod.context.warnings) == (23, [])


@pytest.mark.parametrize(
    ("source", "call"),
    [
        ("from math import floor", "floor"),
        ("from math import floor, pi", "floor"),
        ("from math import floor as down", "down"),
        ("import math", "math.floor"),
    ],
)
@pytest.mark.parametrize(("new", "result"), [("math.ceil", 2), ("operator.neg", -1.5)])
def test_libcsts_own_rename(toy, source, call, new, result):
    lib = toy.load(f"{source}\ndef f(x): return {call}(x)\ndef g(x): return {call}(x)\n")
    rewrite(lib.f, RenameCommand(CodemodContext(), "math.floor", new))
    assert (lib.f(1.5), lib.g(1.5)) == (result, 1)


def test_a_name_in_a_nested_class_does_not_stand_in_for_a_global(toy):
    lib = toy.load("def f():\n    class Options:\n        limit = 1\n    return 0\n")
    with pytest.raises(DriftError, match="would read the name limit"):
        rewrite(lib.f, replace("return 0", "return limit"))


def test_a_rename_that_would_break_the_file_is_refused(toy):
    """libcst writes `math.ceil` here, and imports nothing."""
    lib = toy.load("import math as maths\ndef f(x): return maths.floor(x)\n")
    with pytest.raises(DriftError, match="would read the name math"):
        rewrite(lib.f, RenameCommand(CodemodContext(), "math.floor", "math.ceil"))


def test_a_rename_that_changes_only_the_import(toy):
    lib = toy.load("from math import sqrt\ndef f(x): return sqrt(x)\ndef g(x): return sqrt(x)\n")
    rewrite(lib.f, RenameCommand(CodemodContext(), "math.sqrt", "cmath.sqrt"))
    assert (repr(lib.f(4)), repr(lib.g(4))) == ("(2+0j)", "2.0")


@pytest.mark.parametrize("base", [cst.CSTTransformer, VisitorBasedCodemodCommand])
def test_a_skipped_file_needs_nothing(lib, base):
    class Shy(base):
        def visit_Module(self, node):
            raise SkipFile("it is fine")

    shy = Shy() if base is cst.CSTTransformer else Shy(CodemodContext())
    (result,) = rewrite(lib.Box.size, shy).results
    assert (result.outcome, result.reason) == ("not-needed", "Shy skips it: it is fine")


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ('"m"', '"cm"', "changes `UNIT = 'm'`, outside Box.size"),
        ("class Box", "HELPER = 1\nclass Box", "changes `HELPER = 1`, outside"),
        ("class Box", "def helper(): pass\nclass Box", "changes `def helper`, outside"),
        ("class Box", "class Box(dict)", "changes `class Box:`, outside"),
        ("from os import path", "from os import *", "changes `from os import *`, outside"),
        ("def size", "def volume", "removes, renames or moves Box.size"),
        ("def size(self, x)", "def size(self, x=1)", "changes the signature"),
    ],
)
def test_a_change_outside_the_body_is_refused_by_name(lib, old, new, said):
    class Text(Codemod):
        def transform_module_impl(self, tree):
            return cst.parse_module(tree.code.replace(old, new).replace("y + ", "y - "))

    with pytest.raises(DriftError) as error:
        rewrite(lib.Box.size, Text(CodemodContext()))
    assert said in str(error.value)
    assert lib.Box().size(1) == 3


def test_a_plain_transformer_cannot_add_to_the_module(lib):
    class Helper(cst.CSTTransformer):
        def leave_Module(self, original_node, updated_node):
            return updated_node.with_changes(
                body=[*updated_node.body, cst.parse_statement("A = 1")]
            )

    with pytest.raises(DriftError, match=r"Helper changes `A = 1`, outside Box\.size"):
        rewrite(lib.Box.size, Helper())


def test_an_error_in_a_codemod_names_it(lib):
    class Broken(VisitorBasedCodemodCommand):
        def visit_Call(self, node):
            raise KeyError("oops")

    with pytest.raises(RewriteError, match="Broken raised KeyError: 'oops'"):
        rewrite(lib.Box.size, Broken(CodemodContext()))


def test_a_setter_and_a_closure_are_told_from_their_namesakes(toy):
    lib = toy.load("""
        from math import floor
        class C:
            @property
            def x(self): return floor(self.y)
            @x.setter
            def x(self, value): self.y = floor(value) + 0.5
        def make():
            def inner(x): return floor(x)
            return inner
        """)
    inner, made = lib.make(), lib.C()
    rewrite(lib.C.x.fset, Ceil(CodemodContext()))
    rewrite(inner, Ceil(CodemodContext()))
    made.x = 1.5
    assert (made.y, made.x, inner(1.5)) == (2.5, 2, 2)


def test_codemods_in_commands(toy):
    toy.write("pkg.lib", "from math import floor\ndef other(x):\n    return floor(x) + 1\n")
    toy.release("pkg", "1.0")
    toy.write(
        "patches",
        """
        from libcst.codemod import CodemodContext
        from libcst.codemod.commands.rename import RenameCommand
        from rewriter import Transform
        UP = Transform("up", target="pkg.lib:other", edits=RenameCommand(CodemodContext(), "math.floor", "operator.neg"))
        """,
    )
    assert "+    return neg(x) + 1\n" in toy.command("diff", "patches:UP").stdout
    assert "applies" in toy.command("check", "patches:UP").stdout


def test_a_transformer_that_stays_out_of_classes(lib):
    class Tracking(cst.CSTTransformer):
        def __init__(self, wanted):
            self.wanted, self.stack = wanted, []

        def visit_ClassDef(self, node):
            self.stack.append(node.name.value)

        def leave_ClassDef(self, original, updated):
            self.stack.pop()
            return updated

        def leave_Integer(self, original, updated):
            return cst.Integer("7") if self.stack == self.wanted else updated

    assert added(plan(lib.Box.weight, Tracking(["Box"]))) == ["return 7"]
    assert "changes nothing in Box.weight" in plan(lib.Box.weight, Tracking([])).results[0].reason


def test_a_skip_beside_other_edits_is_noted(lib):
    class Skip(Codemod):
        def transform_module_impl(self, tree):
            raise SkipFile("done already")

    made = Transform(
        "two", target="pkg.lib:other", edits=[replace("1", "2"), Skip(CodemodContext())]
    )
    assert plan(made).results[0].notes == ("Skip skips it: done already",)
