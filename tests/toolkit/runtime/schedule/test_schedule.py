import importlib
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from rewriter import (
    Part,
    RewriteError,
    Transform,
    insert_before,
    replace,
    rewrite,
    run_phase,
    schedule,
    status,
)

SOURCE = "def f():\n    out = []\n    return out\n"


def appends(name, target="pkg.mod:f", **options):
    edit = insert_before("return out", f"out.append({name!r})")
    return Transform(name, target=target, edits=[edit], **options)


def state():
    return [(result.transform, result.target, result.outcome) for result in status()]


def load(name="pkg.mod"):
    return importlib.import_module(name)


@pytest.fixture(autouse=True)
def _package(toy):
    toy.write("pkg.mod", SOURCE)


def test_installed_before_anyone_can_call_it(toy):
    toy.write("pkg.user", "from pkg.mod import f\nat_import = f()\n")
    assert schedule(appends("a")).outcome == "pending"
    assert "pkg" not in sys.modules
    assert state() == [("a", "pkg.mod:f", "pending")]
    assert load("pkg.user").at_import == ["a"]
    assert state() == [("a", "pkg.mod:f", "applied")]
    assert (
        type(load().__loader__) is type(load().__spec__.loader) is type(load("pkg.user").__loader__)
    )


def test_installed_at_once_when_already_imported():
    module = load()
    with schedule(appends("a")) as report:
        assert (report.outcome, module.f()) == ("applied", ["a"])
    assert (module.f(), state()) == ([], [])


def test_undoing_what_is_pending_cancels_it():
    finders = list(sys.meta_path)
    schedule(appends("a")).undo()
    assert (load().f(), state(), sys.meta_path) == ([], [], finders)


def test_a_reloaded_module_is_rewritten_again():
    report = schedule(appends("a"))
    old = load().f
    new = importlib.reload(load()).f
    assert (old(), new()) == (["a"], ["a"])
    assert state() == [("a", "pkg.mod:f", "applied")]
    report.undo()
    assert (old(), new()) == ([], [])


def test_a_glob_reads_only_the_modules_that_get_imported(toy):
    toy.write("pkg.a.modeling_a", SOURCE)
    toy.write("pkg.b.modeling_b", "def f(): 'would drift'")
    toy.write("pkg.c.modeling_c", "x = 1")
    toy.write("pkg.d.modeling_d", SOURCE)
    early = load("pkg.d.modeling_d")
    schedule(appends("a", "pkg.*.modeling_*:f"))
    load("pkg.c.modeling_c")
    assert early.f() == load("pkg.a.modeling_a").f() == ["a"]
    with pytest.raises(RewriteError, match="a drifted"):
        load("pkg.b.modeling_b")


def test_alternative_globs_for_one_module_are_met_together(toy):
    toy.write("pkg.a.modeling_a", SOURCE)
    schedule(appends("a", ["pkg.*.modeling_*:f", "pkg.*.modeling_*:g*"]))
    assert load("pkg.a.modeling_a").f() == ["a"]
    assert [each.outcome for each in status()] == ["applied"]


def test_a_part_for_a_glob_of_methods_serves_that_method_of_any_class(toy):
    library = toy.load("class Own:\n    def run(self):\n        return 1\n    def stop(self): 1\n")
    parts = [
        Part(target=f"pkg.*:*Model.{n}", edits=replace("1", v))
        for n, v in (("go", "2"), ("run", "3"))
    ]
    rewrite(library.Own.run, both := Transform("both", parts=parts))
    assert library.Own().run() == 3
    with pytest.raises(RewriteError, match="several parts, and none is for"):
        rewrite(library.Own.stop, both)


def test_parts_are_all_checked_at_the_first_import(toy):
    toy.write("pkg.other", "def g():\n    return 1\n")

    def parts(name, old):
        first = Part(target="pkg.mod:f", edits=[replace("[]", "[0]")])
        return Transform(name, parts=[first, Part(target="pkg.other:g", edits=[replace(old, "2")])])

    with schedule(parts("bad", "7")), pytest.raises(RewriteError, match="g has no match"):
        load()
    schedule(parts("good", "1"))
    assert load().f() == [0]
    assert "pkg.other" not in sys.modules
    assert state() == [("good", "pkg.mod:f", "applied"), ("good", "pkg.other:g", "pending")]
    assert load("pkg.other").g() == 2


@pytest.mark.parametrize("target", ["pkg.renamed:f", "pkg.renamed_*:f"])
def test_a_module_that_is_gone_drifts_when_its_package_is_imported(target):
    with schedule(appends("a", target)), pytest.raises(RewriteError, match="a drifted"):
        load()


def test_a_lazy_reexport_is_followed(toy):
    toy.write("pkg.__init__", "if False:\n    from .mod import f\n")
    schedule(appends("a", "pkg:f"))
    assert load().f() == ["a"]


def test_a_reexport_is_rewritten_again_on_reload(toy):
    toy.write("pkg.__init__", "from .mod import f\n")
    schedule(appends("a", "pkg:f"))
    assert importlib.reload(load()).f() == ["a"]


def test_earlier_parts_go_when_a_later_one_meets_foreign_code(toy):
    toy.write("pkg.other", f"{SOURCE}exec('def f(): pass')")
    parts = [
        Part(target=f"pkg.{name}:f", edits=[replace("[]", "[0]")]) for name in ("mod", "other")
    ]
    schedule(Transform("parts", parts=parts))
    assert load().f() == [0]
    with pytest.raises(RewriteError, match="foreign"):
        load("pkg.other")
    assert load().f() == []


def test_the_definition_that_runs_decides(toy):
    toy.write("pkg.mod", f"def f(): pass\n{SOURCE}")
    schedule(appends("a"))
    assert load().f() == ["a"]


def test_drift_at_once_schedules_nothing():
    load()
    with pytest.raises(RewriteError):
        schedule(appends("a"), Transform("b", target="pkg.mod:f", edits=[replace("1", "2")]))
    assert (load().f(), state()) == ([], [])


def test_a_bad_pattern_is_refused_when_it_is_scheduled():
    with pytest.raises(RewriteError, match="not Python"):
        schedule(Transform("b", target="pkg.mod:f", edits=[replace("(", "2")]))


def test_a_phase_installs_once_and_in_order():
    for _ in range(3):
        schedule(appends("b", phase="late", after="c"), appends("c", phase="late"), appends("a"))
    assert load().f() == ["a"]
    assert status()[-1].reason == "waits for the phase late"
    assert [run_phase("late").outcome for _ in range(2)] == ["applied", "already-applied"]
    assert schedule(appends("d", phase="late")).outcome == "applied"
    assert load().f() == ["a", "c", "b", "d"]


def test_a_phase_that_runs_before_the_import():
    schedule(appends("a", phase="late"))
    assert run_phase("late").outcome == "pending"
    assert load().f() == ["a"]


def test_a_cycle_is_refused():
    schedule(appends("a", after="b"))
    with pytest.raises(RewriteError, match="cycle"):
        schedule(appends("b", after="a", phase="late"))


@pytest.mark.parametrize("ran", [True, False])
def test_a_phase_that_never_ran_is_warned_of_at_exit(toy, ran):
    script = (
        "from rewriter import *;"
        "schedule(Transform('a', target='pkg.mod:f', edits=[replace('[]', '()')], phase='late'));"
        f"{ran} and run_phase('late')"
    )
    assert ("a was never installed" in toy.python("-c", script).stderr) != ran


def test_threads_that_import_at_once_see_no_stock_code(toy):
    count = 8
    for n in range(count):
        toy.write(f"pkg.m{n}", f"import time, pkg.mod\ntime.sleep(0.01)\n{SOURCE}")
    edit = insert_before("return out", "out.append(one)", imports="from pkg.helper import one")
    toy.write("pkg.helper", "import time\ntime.sleep(0.05)\none = 1\n")
    parts = [Part(target=f"pkg.m{n}:f", edits=[edit]) for n in range(count)]
    schedule(Transform("parts", parts=parts), appends("glob", "pkg.m*:f"))
    barrier = threading.Barrier(2 * count)

    def use(number):
        barrier.wait(timeout=60)
        return load(f"pkg.m{number % count}").f()

    with ThreadPoolExecutor(2 * count) as pool:
        assert list(pool.map(use, range(2 * count), timeout=120)) == [[1, "glob"]] * 2 * count


def test_an_import_that_passes_the_hook_by_is_warned_of_at_exit(toy):
    script = (
        "import sys; from importlib.machinery import PathFinder; from rewriter import *;"
        "schedule(Transform('a', target='pkg.mod:f', edits=[replace('[]', '()')]));"
        "import pkg; spec = PathFinder.find_spec('pkg.mod', pkg.__path__);"
        "import importlib.util; sys.modules['pkg.mod'] = mod = importlib.util.module_from_spec(spec);"
        "exec(spec.loader.get_code('pkg.mod'), vars(mod))"
    )
    assert "a is not in force in pkg.mod" in toy.python("-c", script).stderr
