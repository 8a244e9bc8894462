import pickle
import subprocess

import libcst
import pytest
from libcst.codemod import CodemodContext, CodemodTest, SkipFile

from rewriter import (
    DriftError,
    Part,
    RewriteError,
    Transform,
    add_parameter,
    as_codemod,
    assign,
    define,
    override,
    replace,
    wrap,
)

CEIL = replace("round($X)", "ceil($X)", imports="from math import ceil")
UP = Transform("round-up", target="shop.till:total", edits=CEIL, requires="shop>=2", unless="ceil")
RoundUp = as_codemod(UP)
TILL = "import os\n\n\ndef total(x):\n    return round(x)  # Cents.\n"
EDITED = TILL.replace("os\n", "os\nfrom math import ceil\n").replace("round", "ceil")


def run(transform, path):
    codemod = as_codemod(transform)(CodemodContext(filename=str(path)))
    return codemod.transform_module(libcst.parse_module(path.read_bytes())).bytes


class TestWithLibcstsOwnCase(CodemodTest):
    TRANSFORM = RoundUp

    def test_text_without_a_name_stands_for_the_target(self):
        self.assertCodemod(TILL, EDITED, expected_warnings=["requires= is not checked for shop"])

    def test_a_name_from_a_src_layout(self):
        context = CodemodContext(full_module_name="src.shop.till")
        self.assertCodemod(TILL, EDITED, context_override=context)

    def test_another_module_is_skipped(self):
        context = CodemodContext(full_module_name="shop.shelf")
        self.assertCodemod(TILL, TILL, context_override=context, expected_skip=True)

    def test_what_is_done_is_skipped(self):
        self.assertCodemod(EDITED, EDITED, expected_skip=True)

    def test_drift_is_an_error(self):
        with pytest.raises(DriftError, match="round-up drifted: total has no match"):
            self.assertCodemod(TILL.replace("round", "int"), "")


@pytest.mark.parametrize(
    "data",
    [
        TILL.encode(),
        TILL.replace("\n", "\r\n").encode(),
        TILL.replace("    ", "\t").rstrip().encode(),
        b"\xef\xbb\xbf" + TILL.encode(),
        f"# coding: latin-1\n{TILL}E = 'é'\n".encode("latin-1"),
    ],
)
def test_it_gives_what_the_diff_gives(toy, data):
    path = toy.write("shop.till", data)
    toy.release("shop", "2.0")
    toy.write("patches", "from rewriter import *\nUP = Transform('up', target='shop.till:total', edits=[replace('round($X)', 'ceil($X)', imports='from math import ceil')])")  # fmt: skip
    made = run(UP, path)
    diff = toy.command("diff", "patches:UP", text=False).stdout
    subprocess.run(["patch", "-p1", "--binary"], cwd=toy.root, input=diff, check=True)
    assert made == path.read_bytes() != data


@pytest.mark.parametrize("jobs", [1, 2])
def test_libcsts_tool_runs_it_over_a_repository(toy, jobs):
    toy.write("shop.src.shop.__init__", "__version__ = '2.1'\nfrom shop.till import total\n")
    till = toy.write("shop.src.shop.till", TILL)
    others = [toy.write(f"shop.src.shop.other{number}", TILL) for number in range(8)]
    toy.write(
        "mods",
        """
        from rewriter import Transform, as_codemod, replace
        edit = replace("round($X)", lambda captures: "ceil($X)", imports="from math import ceil")
        Up = as_codemod(Transform("up", target="shop:total", edits=edit, requires="shop>=2"))
        """,
    )
    (toy.root / "shop/__init__.py").unlink()  # The repository is named as its package is.
    words = "-m", "libcst.tool", "codemod", "-x", "mods.Up", "--no-format", "-j", jobs
    done = toy.python(*words, toy.root / "shop")
    assert (done.returncode, "Transformed 1 files" in done.stderr) == (0, True), done.stderr
    assert (till.read_text(), {each.read_text() for each in others}) == (EDITED, {TILL})


def test_a_release_out_of_range_is_skipped(toy):
    path = toy.write("shop.till", TILL)
    toy.release("shop", "1.0")
    with pytest.raises(SkipFile, match=r"requires shop>=2, and this is shop 1\.0"):
        run(UP, path)


@pytest.mark.parametrize(("call", "result"), [("round", "ceil(x)"), ("int", "float(x)")])
def test_without_a_version_the_parts_that_fit_are_taken(toy, call, result):
    parts = [
        Part(target="shop.till:total", edits=CEIL, requires="shop>2"),
        Part(target="shop.till:total", edits=replace("int", "float"), requires="shop<2"),
    ]
    path = toy.write("shop.till", TILL.replace("round", call))
    assert f"return {result}".encode() in run(Transform("either", parts=parts), path)


def test_a_glob_and_a_new_parameter(toy):
    path = toy.write("shop.a.till", f"{TILL}def other(x): return round(x)\n")
    made = run(Transform("all", target="shop.**:*", edits=[CEIL, add_parameter("y=1")]), path)
    assert [made.count(each) for each in (b"import ceil", b"ceil(x)", b"*, y=1")] == [1, 2, 2]


def test_a_function_that_has_moved_to_another_target_is_changed_there(toy):
    old, new = toy.write("shop.old", "X = 1\n"), toy.write("shop.till", TILL)
    either = Transform("either", target=["shop.old:total", "shop.till:total"], edits=CEIL)
    assert run(either, new) == EDITED.encode()
    with pytest.raises(SkipFile):
        run(either, old)
    new.unlink()
    with pytest.raises(DriftError, match="total"):
        run(either, old)


@pytest.mark.parametrize(
    ("edit", "said"),
    [
        (wrap(print), r"wrap\(print\) is no edit of a function's text"),
        (override("a:b"), r"override\(.*\) is no edit"),
        (assign(1), r"assign\(.*\) is no edit"),
        (define(code="1"), r"define\(.*\) is no edit"),
        (replace("a", "log(a)", bind={"log": print}), "bind= gives log an object of this process"),
    ],
)
def test_what_no_file_can_hold_is_refused(edit, said):
    with pytest.raises(RewriteError, match=f"live cannot be written into a file, since {said}"):
        as_codemod(Transform("live", target="shop.till:total", edits=edit))


def test_a_class_without_a_name_can_be_pickled():
    assert pickle.loads(pickle.dumps(as_codemod(UP))).transform == UP


def test_a_namesake_inside_another_package_is_skipped(toy):
    with pytest.raises(SkipFile):
        run(UP, toy.write("other.shop.till", TILL))
