"""Scheduled transforms reach a module however it is loaded, or say that they have not."""

import importlib
import importlib.util
import sys
from importlib.machinery import SourceFileLoader

import pytest

from rewriter import Part, RewriteError, Transform, plan, replace, rewrite, schedule, status

SOURCE = "def f():\n    return 'stock'\n"
# Loads `pkg.mod` in a way that nothing can hook.
BY_HAND = """
import pkg, sys, types
mod = sys.modules['pkg.mod'] = types.ModuleType('pkg.mod')
mod.__file__ = pkg.__path__[0] + '/mod.py'
exec(compile(open(mod.__file__).read(), mod.__file__, 'exec'), vars(mod))
"""


def fix(target, name="fix", old="'stock'"):
    return Transform(name, target=target, edits=[replace(old, "'rewritten'")])


def outcomes():
    return [(result.target, result.outcome) for result in status()]


@pytest.fixture
def from_path(toy, tmp_path, monkeypatch):
    def load(name, source=SOURCE, listed=True):
        path = tmp_path / "elsewhere.py"
        path.write_text(source)
        spec = importlib.util.spec_from_file_location(name, path)
        module = importlib.util.module_from_spec(spec)
        if listed:
            monkeypatch.setitem(sys.modules, name, module)
        spec.loader.exec_module(module)
        assert path.read_text() == source
        return module

    return load


@pytest.mark.parametrize("listed", [True, False])
@pytest.mark.parametrize(
    "target",
    ["remote.my-model.0a1b.code:f", "remote.*.*.code:f", "remote.**:f", "remote.**.co*:**"],
)
def test_a_module_that_is_run_from_a_path(from_path, target, listed):
    name = "remote.my-model.0a1b.code"
    assert from_path(name, listed=False).f() == "stock"
    schedule(fix(target))
    assert from_path(name, listed=listed).f() == "rewritten"
    assert outcomes() == [(f"{name}:f", "applied")]


def test_a_name_with_more_parts_than_the_path_leaves_the_file_alone(from_path):
    name = ".".join("a" * 40)
    schedule(fix(f"{name}:f"))
    assert from_path(name).f() == "rewritten"


def test_drift_in_a_module_from_a_path_raises(from_path):
    schedule(fix("remote.**:f"))
    with pytest.raises(RewriteError, match=r"(?s)fix drifted.*in remote\.code:f"):
        from_path("remote.code", "def f(): pass")


def test_two_stars_wait_while_they_select_nothing(toy, from_path):
    toy.write("pkg.other", "x = 1")
    schedule(fix("pkg.**.modeling_*:f"))
    importlib.import_module("pkg.other")
    from_path("pkg.a.modeling_a", "x = 1")
    assert outcomes() == [("pkg.**.modeling_*:f", "pending")]
    assert from_path("pkg.modeling_b").f() == from_path("pkg.c.d.modeling_e").f() == "rewritten"


def test_two_stars_and_odd_names_without_a_schedule(toy):
    names = ["pkg.3d", "pkg.my-model.0a1b.code", "pkg.plain"]
    for name in names:
        toy.write(name, SOURCE)
    assert [result.target for result in plan(fix("pkg.**:f")).results] == [f"{n}:f" for n in names]
    assert [result.target for result in plan(fix("pkg.*:f")).results] == ["pkg.3d:f", "pkg.plain:f"]
    assert plan(fix("pkg.**.absent:f")).outcome == "drifted"
    rewrite(fix(f"{names[1]}:f"))
    assert importlib.import_module(names[1]).f() == "rewritten"


def test_a_hook_that_comes_later(toy, monkeypatch):
    class Later(SourceFileLoader):
        def exec_module(self, module):
            super().exec_module(module)

        @classmethod
        def find_spec(cls, name, *_):
            return (
                importlib.util.spec_from_loader(name, cls(name, str(path)))
                if name == "lib"
                else None
            )

    path = toy.write("lib", SOURCE)
    schedule(fix("lib:f"))
    monkeypatch.setattr(sys, "meta_path", [Later, *sys.meta_path])
    assert importlib.import_module("lib").f() == "rewritten"


def test_other_modules_are_loaded_as_before(toy):
    toy.write("old", "import warnings\nwarnings.warn('gone', stacklevel=2)")
    with schedule(fix("lib:f")), pytest.warns(match="gone") as caught:
        __import__("old")
    assert caught[0].filename == __file__
    assert "exec_module" not in vars(SourceFileLoader)


@pytest.mark.parametrize("target", ["pkg.mod:f", "pkg.m*:f", "pkg.**:f"])
def test_a_module_that_no_hook_hears_of_is_foreign(toy, target):
    toy.write("pkg.mod", SOURCE)
    schedule(fix(target))
    exec(BY_HAND, {})
    assert sys.modules["pkg.mod"].f() == "stock"
    assert ("pkg.mod:f", "foreign") in outcomes()


AT_EXIT = {
    "loaded by hand": ("pkg.mod:f", BY_HAND, "fix is not in force in pkg.mod"),
    "loaded by hand, under a glob": ("pkg.m*:f", BY_HAND, "fix is not in force in pkg.mod"),
    "by hand after another": ("pkg.m*:f", f"import pkg.more\n{BY_HAND}", "fix is not in force in pkg.mod"),
    "a glob that selects nothing": ("pkg.m*:g", "import pkg.mod", "nothing in pkg.mod fits pkg.m*:g"),
    "two stars that select nothing": ("pkg.**.mod:g", "import pkg.mod", "nothing in pkg.mod fits"),
    "displaced": ("pkg.mod:f", "import pkg.mod; pkg.mod.f = None", "fix is no longer in force on pkg.mod:f"),
    "in force": ("pkg.m*:f", "import pkg.mod", ""),
    "its package was never imported": ("pkg.m*:g", "", ""),
    "it is meant for another module": ("pkg.*:f", "import pkg.empty", ""),
}  # fmt: skip


@pytest.mark.parametrize("under_run", [False, True])
@pytest.mark.parametrize("case", AT_EXIT)
def test_what_is_said_at_exit(toy, case, under_run):
    target, program, said = AT_EXIT[case]
    for name, source in {"pkg.mod": SOURCE, "pkg.more": SOURCE, "pkg.empty": ""}.items():
        toy.write(name, source)
    toy.write(
        "patches",
        f"from rewriter import *\nfix = Transform('fix', target={target!r}, edits=replace('return $_', 'return 0'))",
    )
    if under_run:
        quiet = f"import warnings; warnings.simplefilter('ignore')\n{program}"
        done = toy.command("run", "patches:fix", "--", sys.executable, "-c", quiet)
        said = "no function fits" if target == "pkg.m*:g" else said  # Seen before the job starts.
    else:
        done = toy.python("-c", f"from patches import *; schedule(fix)\n{program}")
    assert said in done.stderr and done.stderr.count("fix ") == bool(said), done.stderr


def test_a_lazy_module_is_listed(toy):
    toy.write("lib", SOURCE)
    schedule(fix("lib:f"))
    spec = importlib.util.find_spec("lib")
    spec.loader = importlib.util.LazyLoader(spec.loader)
    sys.modules["lib"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["lib"])
    assert outcomes() in ([("lib:f", "pending")], [("lib:f", "applied")])
    assert (sys.modules["lib"].f(), outcomes()) == ("rewritten", [("lib:f", "applied")])


def test_out_of_range_stays_in_the_status(toy):
    toy.write("lib", SOURCE)
    schedule(Transform("fix", target="lib:f", edits=replace("'stock'", "0"), requires="lib>=2"))
    with pytest.warns(UserWarning, match="out-of-range"):
        importlib.import_module("lib")
    assert outcomes() == [("lib:f", "out-of-range")]


def test_on_drift_warn_leaves_out_only_that_transform(toy):
    toy.write("lib", SOURCE)
    schedule(fix("lib:f", "stale", old="'gone'"), fix("lib:f"), on_drift="warn")
    with pytest.warns(UserWarning, match="stale drifted"):
        assert importlib.import_module("lib").f() == "rewritten"
    assert [(r.transform, r.outcome) for r in status()] == [
        ("fix", "applied"),
        ("stale", "drifted"),
    ]


def test_on_drift_warn_does_not_spare_another_transform(toy):
    toy.write("lib", SOURCE)
    schedule(fix("lib:f", "lenient", old="'gone'"), on_drift="warn")
    schedule(fix("lib:f", "strict", old="'absent'"))
    with pytest.raises(RewriteError, match=r"^strict drifted"):
        importlib.import_module("lib")


def test_on_drift_warn_leaves_no_half(toy):
    toy.write("one", SOURCE)
    toy.write("two", f"{SOURCE}exec('def f(): pass')")
    parts = [Part(target=f"{name}:f", edits=replace("'stock'", "0")) for name in ("one", "two")]
    schedule(Transform("both", parts=parts), on_drift="warn")
    one = importlib.import_module("one")
    assert one.f() == 0
    with pytest.warns(UserWarning, match="both met foreign code"):
        importlib.import_module("two")
    assert (one.f(), outcomes()) == ("stock", [("two:f", "foreign")])


def test_on_drift_takes_two_words(toy):
    with pytest.raises(RewriteError, match="'raise' or 'warn'"):
        schedule(fix("lib:f"), on_drift="ignore")
    assert status() == []
