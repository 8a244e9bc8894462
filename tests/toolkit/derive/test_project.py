"""`rewriter derive PATH`. Each patch is run beside its transform, and an exact one must agree."""

import ast
import importlib
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from derived_module import migrated, uses_by_place
from rewriter import DriftError, RewriteError, rewrite
from rewriter.testing import undo_rewrites

CORE = """
import functools

LIMIT = 3
NAMES = ["a"]
SAME_NAMES = NAMES
TABLE = {"a": 1}


def doubled(function):
    @functools.wraps(function)
    def inner(*args):
        return 2 * function(*args)
    return inner

def timed(cls):
    cls.step = doubled(cls.step)
    return cls

def max(*values):
    return "the library's"

def helper(x):
    return x + 1

def listed(x):
    return x + 2

def exported(x):
    return x + 3

LISTED = [listed]

def total(prices, tax=0):
    kept = [price for price in prices if price]
    kept.sort()
    amount = sum(kept) + tax
    return amount, len(kept)

class Runner:
    def step(self, x, scale=1):
        return x * scale

    @doubled
    def decorated(self, x):
        return x

    def aliased(self):
        return "stock"

    alias = aliased

    def each(self):
        yield 1

    @staticmethod
    def static(x):
        return x

    @classmethod
    def make(cls):
        return cls.__name__

    @property
    def size(self):
        sizes = [1, 2, 3]
        sizes.reverse()
        first = sizes[0]
        return first + len(sizes)

class Child(Runner):
    pass

@timed
class Timed:
    def step(self):
        return 1
"""
HEAD = "import functools\nimport lib\nfrom lib import core\nfrom lib.core import Child, Runner\n"
PROBES = """
    core.LIMIT; core.NAMES; core.SAME_NAMES; sorted(core.TABLE.items()); core.helper(1)
    core.listed(1); core.LISTED[0](1); core.exported(1); lib.exported(1); core.total([2, 0, 1])
    core.total([1], 5); core.total([1], tax=5); Runner().step(2); Runner().step(2, 3)
    Child().step(2); Runner().step(x=2); Runner().decorated(1); Runner().aliased(); Runner().alias()
    type(Runner().each()).__name__; Runner.static(1); Runner().static(1); Child.make()
    Runner().size; Runner().new(); Runner.step.flag; core.Timed().step(); app.probe()
"""
COPY = """
def total(prices, tax=0):
    kept = [price for price in prices if price]
    kept.sort()
    amount = sum(kept) + tax + {extra}
    return amount, len(kept)
"""
WRAPPER = "def {0}():\n    old = Runner.step\n    def step(self, *args, **kwargs):\n        return old(self, *args, **kwargs) {1}\n    Runner.step = step\n{0}()\n"


def in_function(body, parameters="", arguments=""):
    return f"def apply({parameters}):\n{textwrap.indent(body, '    ')}\napply({arguments})\n"


# What behaves otherwise, with words from the first transform's comment. The test shows that it does.
INEXACT = {
    "a table holds the old function": ("core.listed = lambda x: 0", "override", "may keep the old function"),
    "the package exports it": ("core.exported = lambda x: 0", "override", "may keep the old function"),
    "the class has an alias": ("Runner.aliased = lambda self: 0", "override", "may keep the old function"),
    "upstream's decorator": ("Runner.decorated = lambda self, x: 7", "override", "`@doubled` stays"),
    "a wrapper inside a decorator": ("old = Runner.decorated\nRunner.decorated = lambda self, x: old(self, x) + 1", "wrap", "inside upstream's `@doubled`"),
    "the class's decorator wraps it": ("core.Timed.step = lambda self: 7", "override", "makes Timed may keep or wrap"),
    "the project puts it back": ("old = core.helper\ncore.helper = lambda x: 0\ndef probe():\n    core.helper = old\n    return core.helper(1)", "override", "cannot be put back"),
    "a mark on the function": ("def step(self, x, scale=1):\n    return 0\nstep.flag = 1\nRunner.step = step", "override", "does not get `flag`"),
    "a list that grows in place": ("core.NAMES += ['b']", "assign", "change the old in place"),
    "a wrapper, then a replacement": (WRAPPER.format("first", "+ 1") + "Runner.step = lambda self, x, scale=1: 0", "wrap override", "stays around the change"),
    "a stale original": ("old = Runner.step\n" + WRAPPER.format("first", "+ 1") + "Runner.step = lambda self, x: old(self, x) * 10", "wrap wrap", "which its original may lack"),
    "a helper that does more": ("def put(cls, name, new):\n    core.NAMES.append(name)\n    setattr(cls, name, new)\ndef step(self, x, scale=1):\n    return 0\nput(Runner, 'step', step)", "override", "rest of the helper"),
    "a factory that does more": ("def make():\n    core.NAMES.append('b')\n    return lambda x: 0\ncore.helper = make()", "override", "rest of the function"),
    "a copy at a re-export": ("def exported(x):\n    x -= 1\n    return x + 3\nlib.exported = exported", "edits", "for every caller"),
    "a copy that lacks a parameter": (COPY.format(extra=1).replace(", tax=0", "").replace("+ tax ", "") + "core.total = total", "edits", "lacks the parameter `tax`"),
    "a value that comes back": ("core.LIMIT = 5\ncore.LIMIT = 6\ncore.LIMIT = 5", "assign assign assign", "may be made again"),
    "a function that is called again": (in_function("core.LIMIT = k * 2", "k", "5") + "apply(6)\napply(5)", "assign", "may be made again"),
    "setdefault": ("core.TABLE.setdefault('a', 5)", "assign", "`setdefault` may do something else"),
}  # fmt: skip
EXACT = {
    # Near misses: a change in place would be wrong.
    "an inherited method": ("Child.step = lambda self, x: 0", "assign"),
    "a re-export": ("lib.exported = lambda x: 0", "assign"),
    "a helper calls the saved original": ("old = core.helper\ndef inner(x):\n    return old(x)\ndef mine(x):\n    return inner(x) * 5\ncore.helper = mine", "assign"),
    "the original through a re-export": ("core.exported = lambda x: lib.exported(x) * 5", "assign"),
    "the original in a default": ("def mine(x, old=core.helper):\n    return old(x) * 5\ncore.helper = mine", "assign"),
    "the original in an attribute": ("Runner._old = Runner.step\ndef step(self, x):\n    return self._old(x) * 5\nRunner.step = step", "assign"),
    "the project's decorator": ("@core.doubled\ndef mine(x):\n    return 4\ncore.helper = mine", "assign"),
    "a list for a generator": ("Runner.each = lambda self: [5]", "assign"),
    "a method for a static one": ("Runner.static = lambda x: 5", "assign"),
    "a wrapper of a class method": ("old = Runner.make\nRunner.make = classmethod(lambda cls: old() + '!')", "assign"),
    "a partial": ("def mine(x, k):\n    return x + k\ncore.helper = functools.partial(mine, k=7)", "assign"),
    "a variable that changes later": (in_function("k = 1\ncore.helper = lambda x: k\nk = 8"), "assign"),
    "a global that a call changes": ("N = 0\ndef bump():\n    global N\n    N += 1\ndef mine(x):\n    bump()\n    return N\ncore.helper = mine", "assign"),
    "one wrapper under two names": ("old = core.helper\ndef mine(x):\n    return old(x) * 5\ncore.helper = mine\nlib.exported = mine", "assign assign"),
    "two replacements": ("core.helper = lambda x: 1\ncore.helper = lambda x: 9", "assign assign"),
    "two copies": (COPY.format(extra=1) + "core.total = total\n" + COPY.format(extra=2).replace("total", "other") + "core.total = other", "assign assign"),
    "a builtin that the library hides": ("core.LIMIT = max(4, 5)", "assign"),
    # Each form.
    "a copy": (COPY.format(extra=1) + "core.total = total", "edits"),
    "a copy that closes over a variable": (in_function(COPY.format(extra="replace") + "core.total = total", "replace", "7"), "edits"),
    "a copy under property()": ("def size(self):\n    sizes = [1, 2, 3]\n    sizes.reverse()\n    first = sizes[0]\n    return first - len(sizes)\nRunner.size = property(size)", "edits"),
    "a string patch": ("import inspect\nspace = {}\nexec(inspect.getsource(core.total).replace('sum(kept)', 'min(kept)'), space)\ncore.total = space['total']", "edits"),
    "a replacement": ("K = 5\ndef step(runner, x, scale=1):\n    return x + K\nRunner.step = step", "override"),
    "a replacement that lacks a parameter": ("Runner.step = lambda self, x: -x", "override"),
    "a closure": (in_function("import math\ndef mine(x: Missing) -> Missing:\n\ttry:\n\t\treturn math.floor(x * k)\n\texcept TypeError as error:\n\t\treturn error\ncore.helper = mine", "k", "4.5").replace("Missing", "'Missing'"), "override"),
    "through a helper": ("def put(cls, name, new):\n    setattr(cls, name, new)\ndef step(self, x, scale=1):\n    return 0\nput(Runner, 'step', step)", "override"),
    "a wrapper": (WRAPPER.format("apply", "+ 1"), "wrap"),
    "two wrappers": (WRAPPER.format("first", "+ 1") + WRAPPER.format("second", "* 10"), "wrap wrap"),
    "a wrapper of an import": ("from lib.core import helper\n@functools.wraps(helper)\ndef mine(x):\n    return helper(x) * 5\ncore.helper = mine", "wrap"),
    "a wrapper from a factory": ("def make(old):\n    def inner(x):\n        return old(x) * 5\n    return inner\ncore.helper = make(core.helper)", "wrap"),
    "a wrapper of a static method": ("old = Runner.static\nRunner.static = staticmethod(lambda x: old(x) + 1)", "wrap"),
    "a value": ("core.LIMIT = 'it\\'s \"$X\"\\n  # noqa'", "assign"),
    "a computed value": (in_function("core.LIMIT = k * 2", "k", "4"), "assign"),
    "two computed values": (in_function("core.LIMIT = k * 2\ncore.LIMIT = k * 3", "k", "4"), "assign assign"),
    "a sum": ("core.LIMIT *= 1 + 2", "assign"),
    "a class": ("class Mine(Runner):\n    def step(self):\n        return 'mine'\ncore.Timed = Mine", "assign"),
    "entries": ("core.TABLE.update({'a': 2}, b=[3])", "assign define"),
    "a new method": ("def new(self):\n    return self.step(4)\nsetattr(Runner, 'new', new)\ndef probe():\n    return Runner().new()", "define"),
}  # fmt: skip
LEFT = {
    "a deletion": ("del core.LIMIT", "it deletes a name, which no transform does"),
    "an instance": ("runner = Runner()\nrunner.step = lambda x: 0", "it changes one object: see only_instance=True"),
    "a computed name": ("def apply(name):\n    setattr(Runner, f'on_{name}', lambda self: 0)", "its target is computed at run time"),
    "a code object": ("core.helper.__code__ = (lambda x: 0).__code__", "it swaps a function's `__code__`: write that as an override()"),
    "a name with a dot": ("setattr(core, 'Runner.step', lambda self: 0)", "is called 'Runner.step', which is no name"),
    "a class that is gone": ("core.Walker.step = lambda self: 0", "lib.core has no Walker"),
    "a second new value": ("core.TABLE['b'] = 1\ncore.TABLE['b'] = 2", "app.py:5 adds the name too, and only one can"),
    "a parameter by position": (COPY.format(extra="more").replace("tax=0", "more=0, tax=0") + "core.total = total\ndef use():\n    from lib.core import total\n    total([], 1)", "passes `more` by position"),
}  # fmt: skip


class Bench:
    def __init__(self, toy, command):
        self.toy, self.command = toy, command
        toy.write("lib.core", CORE)
        toy.write("lib.__init__", "from lib.core import exported\n")

    def derive(self, patch, *arguments):
        self.source = HEAD + patch + "\n"
        self.path = self.toy.write("app", self.source.encode())
        return self.command("derive", str(self.path), "--offline", *arguments)

    def outcomes(self, module):
        path = self.toy.write("derived", module.encode())
        rows = self.command("check", str(path), "--format", "json").out
        assert not {"lib", "app"} & sys.modules.keys()
        return [row["outcome"] for row in rows]

    def behaviour(self, source):
        self.toy.unload()
        with undo_rewrites():
            try:
                app = self.toy.load(source.encode(), "app")
            except RewriteError as error:
                return error
            names = vars(app) | {"app": app}
            probes = (ast.unparse(each) for each in ast.parse(textwrap.dedent(PROBES)).body)
            return {probe: result_of(probe, names) for probe in probes}

    def both_ways(self, module):
        uses = {line: each for (_, line), each in uses_by_place(module).items()}
        return self.behaviour(self.source), self.behaviour(migrated(self.source, uses, "derived"))


def result_of(probe, names):
    try:
        return eval(probe, names)
    except (AttributeError, TypeError) as error:
        return type(error)


@pytest.fixture
def bench(toy, command):
    return Bench(toy, command)


@pytest.mark.parametrize(("patch", "forms", "words"), INEXACT.values(), ids=INEXACT)
def test_what_behaves_otherwise_is_inexact(bench, patch, forms, words):
    rows = bench.derive(patch, "--format", "json").out
    assert [row["form"] for row in rows] == forms.split()
    assert any(not row["exact"] and words in " ".join(row["notes"]) for row in rows)
    done = bench.derive(patch)
    assert done.status == 1 and "# Inexact: " in done.out
    assert bench.outcomes(done.out) == ["applies"] * len({row["code"] for row in rows})
    patched, transformed = bench.both_ways(done.out)
    assert patched != transformed


@pytest.mark.parametrize(("patch", "forms"), EXACT.values(), ids=EXACT)
def test_an_exact_transform_does_what_its_patch_does(bench, patch, forms):
    rows = bench.derive(patch, "--format", "json").out
    assert [(row["form"], row["exact"]) for row in rows] == [(form, True) for form in forms.split()]
    done = bench.derive(patch)
    assert done.status == 0
    assert bench.outcomes(done.out) == ["applies"] * len(rows)
    patched, transformed = bench.both_ways(done.out)
    assert patched == transformed != bench.behaviour(HEAD)


@pytest.mark.parametrize(("patch", "reason"), LEFT.values(), ids=LEFT)
def test_a_site_that_is_left_is_named(bench, patch, reason):
    done = bench.derive(patch, "--format", "json")
    row = done.out[-1]
    assert (done.status, row["form"], row["exact"], row["code"]) == (1, None, False, None)
    assert reason in row["notes"][0]
    assert f"app.py:{row['line']}, {row['target']}: {row['notes'][0]}" in done.err


def test_the_module_and_the_json(bench):
    done = bench.derive("core.LIMIT = 4")
    assert done.err == "rewriter: 1 patch: 1 exact, 0 inexact, 0 left\n"
    assert done.out.partition('\n"""\n\n')[2] == textwrap.dedent("""\
        from rewriter import Transform, assign

        # rewrite(LIMIT) replaces
        #   app.py:5: core.LIMIT = 4
        LIMIT = Transform(
            "limit",
            target="lib.core:LIMIT",
            edits=[
                assign(4, reviewed="c4f2b7bd19"),
            ],
        )
        """)
    assert bench.derive("core.LIMIT = 4", "--format", "json").out == [
        {"path": "app.py", "line": 5, "target": "lib.core:LIMIT", "form": "assign", "exact": True, "code": done.out, "notes": []}
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("patch", "warns"),
    [
        pytest.param("core.LIMIT = 4", False, id="at the top"),
        pytest.param("if input():\n    core.LIMIT = 4", True, id="under an if"),
        pytest.param("def apply():\n    core.LIMIT = 4", True, id="in a function"),
    ],
)
def test_a_conditional_patch_is_warned_of(bench, patch, warns):
    assert ("must not be given to `rewriter run` whole" in bench.derive(patch).out) == warns


@pytest.mark.parametrize("name", ["a replacement", "a wrapper", "a value"])
def test_reviewed_makes_it_drift_when_upstream_changes(bench, name):
    module = bench.derive(EXACT[name][0]).out
    bench.toy.write("lib.core", CORE.replace("x * scale", "x / scale").replace("= 3", "= 30"))
    assert bench.outcomes(module) == ["drifted"]


@pytest.mark.parametrize(
    "name", ["a closure", "a computed value", "a copy that closes over a variable"]
)
def test_what_is_only_there_for_check_cannot_be_installed(bench, name):
    derived = bench.toy.load(bench.derive(EXACT[name][0]).out.encode(), "derived")
    with pytest.raises(DriftError, match="NOT_GIVEN in the place of a value"):
        rewrite(*derived.FOR_CHECK)


def test_an_installed_projects_function_stays_where_it_is(bench):
    bench.toy.write("mine.code", "def step(self, x, scale=1):\n    return 'mine'")
    bench.toy.write("mine.patches", HEAD + "from .code import step\nRunner.step = step")
    module = bench.command("derive", str(bench.toy.root / "mine"), "--offline").out
    assert 'override("mine.code:step", reviewed=' in module
    rewrite(bench.toy.load(module.encode(), "derived").RUNNER_STEP)
    assert importlib.import_module("lib.core").Runner().step(1) == "mine"


def test_the_projects_text_stays_text(bench, tmp_path):
    folder = tmp_path / "project"
    folder.mkdir()
    name = 'x"""\nraise SystemExit # noqa\r\u2028.py'
    (folder / name).write_text(HEAD + "core.TABLE['\"\"\"\\n\\\\'] = '\\r\\nraise SystemExit'\n")
    module = bench.command("derive", str(folder), "--offline").out
    assert [type(node) for node in ast.parse(module).body] == [ast.Expr, ast.ImportFrom, ast.Assign]
    assert bench.outcomes(module) == ["applies"]


def test_the_modules_pass_ruff(bench, tmp_path):
    ruff = Path(sys.executable).with_name("ruff")
    if not ruff.exists():
        pytest.skip("this environment has no ruff")
    folder = tmp_path / "modules"
    folder.mkdir()
    names = [
        "a value",
        "a computed value",
        "a closure",
        "a wrapper",
        "entries",
        "a copy that closes over a variable",
    ]
    for number, name in enumerate(names):
        module = bench.derive(EXACT[name][0]).out
        (folder / f"m{number}.py").write_text(module)
    for arguments in (
        ["check"],
        ["format", "--check"],
        ["format", "--check", "--line-length=120"],
        ["check", "--ignore-noqa", "--select=F,E9"],
    ):
        done = subprocess.run(
            [ruff, *arguments, "--isolated", "--no-cache", folder], capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout


def test_the_original_is_the_release_likest_to_the_copy(derive, index):
    old = textwrap.dedent(COPY.format(extra=0))
    index.add("1.0", old + "LIMIT = 1\n")
    index.add(
        "2.0",
        old.replace("    kept.sort()\n", "    kept.sort()\n    print(kept)\n") + "LIMIT = 2\n",
    )
    source = f"from shop import cart\n{COPY.format(extra=1)}cart.total = total\ncart.LIMIT = 5"
    arguments = ("mine.py", "--release=shop==2.0", "--format", "json")
    assert "delete(" in derive(source, *arguments).out[0]["code"]
    copy, value = derive(source, *arguments, "--baseline=shop==1.0").out
    assert "delete(" not in copy["code"] and 'requires="shop>=1.0"' in copy["code"]
    assert (
        copy["notes"][-1]
        == "the edits apply on shop 2.0 too, beside what upstream has changed since"
    )
    assert value["notes"] == [
        "upstream has changed LIMIT since shop 1.0, and reviewed= takes both: read shop/cart.py:8"
    ]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["missing.py"], "there is no file or folder missing.py"),
        (["mine.py", "--body-only"], "go with one site"),
        (["mine.py:1", "--format=json"], "go with a file or a folder"),
    ],
)
def test_a_wrong_call(derive, arguments, said):
    done = derive("", *arguments)
    assert done.status == 2 and said in done.err


def test_a_project_without_patches(derive):
    done = derive("x = 1", "mine.py")
    assert (done.status, done.out) == (0, "") and "0 patches" in done.err
