"""A scheduled module's file that runs as something else is stock, and the user is told."""

import importlib
import importlib.util
import runpy
import sys
import warnings
from importlib.machinery import PathFinder, SourceFileLoader

import pytest

from rewriter import RewriteWarning, Transform, replace, schedule

SOURCE = "def f():\n    return 'stock'\n"
PATCHES = """
from rewriter import Transform, replace, schedule
fix = Transform("fix", target="pkg.mod:f", edits=replace("'stock'", "'rewritten'"))
"""
AS_PROGRAM = (
    "fix was never installed: pkg.mod was run, not imported; import it and call it, "
    'as in python -c "from pkg.mod import main; main()"'
)


def fix(target="pkg.mod:f", **options):
    return Transform("fix", target=target, edits=replace("'stock'", "'rewritten'"), **options)


def as_copy(path):
    return (
        f"fix is not in force in a copy of pkg.mod: {path} was run, or loaded under another name, "
        "and that copy is stock; import pkg.mod and call it instead"
    )


def warnings_of(action, *arguments):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        action(*arguments)
    return [str(w.message) for w in caught if w.category.__name__ == "RewriteWarning"]


def from_location(path, name="other"):
    spec = importlib.util.spec_from_file_location(name, path)
    spec.loader.exec_module(importlib.util.module_from_spec(spec))


def from_second_entry(path):
    sys.path.insert(0, str(path.parent))  # `toy` puts the path back.
    importlib.import_module("mod")
    del sys.modules["mod"]


def from_entry_above(path):
    spec = PathFinder.find_spec("above.pkg.mod", [str(path.parent)])
    spec.loader.exec_module(importlib.util.module_from_spec(spec))


WAYS = {
    "run_module": lambda path: runpy.run_module("pkg.mod"),
    "run_path": lambda path: runpy.run_path(str(path)),
    "spec_from_file_location": from_location,
    "a second entry of the path": from_second_entry,
    "a longer name": from_entry_above,
}


@pytest.mark.parametrize("is_imported", [False, True], ids=["pending", "imported"])
@pytest.mark.parametrize("target", ["pkg.mod:f", "pkg.**:f"])
@pytest.mark.parametrize("way", WAYS)
def test_a_copy_is_warned_of_once(toy, way, target, is_imported):
    path = toy.write("pkg.mod", SOURCE)
    schedule(fix(target))
    if is_imported:
        importlib.import_module("pkg.mod")
    assert warnings_of(WAYS[way], path) == [as_copy(path)]
    assert warnings_of(WAYS[way], path) == []
    assert importlib.import_module("pkg.mod").f() == "rewritten"


@pytest.mark.parametrize("way", WAYS)
def test_the_warning_points_at_the_user_s_line(toy, way):
    path = toy.write("pkg.mod", SOURCE)
    schedule(fix())
    with pytest.warns(RewriteWarning) as caught:
        WAYS[way](path)
    (warning,) = caught
    assert warning.filename == __file__
    assert warning.lineno in [line for _, _, line in WAYS[way].__code__.co_lines()]


@pytest.mark.parametrize(
    ("linked", "way"),
    [
        pytest.param("file.py", "run_path", id="a script with another name"),
        pytest.param("folder/mod.py", "spec_from_file_location", id="a module in a linked folder"),
    ],
)
def test_a_copy_behind_a_link(toy, tmp_path, linked, way):
    path = toy.write("pkg.mod", SOURCE)
    (tmp_path / "file.py").symlink_to(path)
    (tmp_path / "folder").symlink_to(path.parent)
    schedule(fix())
    assert warnings_of(WAYS[way], tmp_path / linked) == [as_copy(tmp_path / linked)]


def test_a_copy_of_a_package(toy):
    path = toy.write("pkg.mod.__init__", SOURCE)
    schedule(fix())
    assert warnings_of(from_location, path) == [as_copy(path)]


def test_a_copy_is_warned_of_before_the_phase(toy):
    path = toy.write("pkg.mod", SOURCE)
    schedule(fix(phase="late"))
    assert warnings_of(importlib.import_module, "pkg.mod") == []
    assert warnings_of(from_location, path) == [as_copy(path)]


@pytest.mark.parametrize(
    ("target", "module", "loaded_as"),
    [
        pytest.param("pkg.mod:f", "pkg.mod", "pkg.mod", id="under its own name"),
        pytest.param("pkg.*:f", "pkg.mod", "pkg.alias", id="under another scheduled name"),
        pytest.param("pkg.mod:f", "vendor.pkg.mod", "other", id="a namesake in another package"),
        pytest.param("absent.mod:f", "vendor.absent.mod", "other", id="a namesake of nothing"),
        pytest.param("pkg.*:f", "pkg.empty", "other", id="the glob selects nothing there"),
        pytest.param("pkg.mod:f", "pkg.__init__", "other", id="the package around it"),
    ],
)
def test_what_is_no_stock_copy(toy, target, module, loaded_as):
    toy.write("pkg.mod", SOURCE)
    path = toy.write(module, SOURCE if module.endswith("mod") else "x = 1")
    schedule(fix(target))
    assert warnings_of(from_location, path, loaded_as) == []


def test_nothing_is_said_once_the_schedule_is_undone(toy):
    path = toy.write("pkg.mod", SOURCE)
    path_hooks = list(sys.path_hooks)
    schedule(fix()).undo()
    assert warnings_of(from_location, path) == []
    assert (sys.path_hooks, vars(SourceFileLoader).get("get_code")) == (path_hooks, None)


def test_a_patcher_that_wraps_the_hook_goes_on_working(toy):
    toy.write("pkg.mod", SOURCE)
    toy.write("other", "x = 1")
    program = f"""{PATCHES}
from importlib.machinery import SourceFileLoader
with schedule(fix):
    inner = SourceFileLoader.get_code
    SourceFileLoader.get_code = lambda loader, name: inner(loader, fullname=name)
import other
schedule(fix)
import runpy
runpy.run_module("pkg.mod")
"""
    done = toy.python("-c", program)
    assert (done.returncode, done.stderr.count("not in force in a copy of pkg.mod")) == (0, 1)


@pytest.mark.parametrize(
    ("words", "is_program"),
    [
        pytest.param(["site/pkg/mod.py"], True, id="a script"),
        pytest.param(["-m", "pkg.mod"], True, id="-m"),
        pytest.param(["-c", "import runpy; runpy.run_module('pkg.mod')"], False, id="runpy"),
    ],
)
def test_a_job_says_so_though_it_has_no_warnings_and_no_exit(toy, words, is_program):
    path = toy.write("pkg.mod", f"{SOURCE}import os; os._exit(0)")
    toy.write("patches", PATCHES)
    done = toy.command("run", "patches:fix", "--", sys.executable, "-W", "ignore", *words)
    assert done.stderr == f"rewriter: {AS_PROGRAM if is_program else as_copy(path)}\n"


def test_a_script_that_a_profiler_runs_is_told_of_at_exit(toy):
    path = toy.write("pkg.mod", SOURCE)
    toy.write("patches", PATCHES)
    done = toy.command("run", "patches:fix", "--", sys.executable, "-m", "cProfile", path)
    assert done.stderr == f"rewriter: {AS_PROGRAM}\n"


def test_a_script_whose_package_is_not_on_the_path(toy):
    toy.write("pkg.mod", SOURCE)
    toy.write("patches", PATCHES)
    words = ["run", "patches.py", "--", sys.executable, "pkg/mod.py"]
    done = toy.command(*words, cwd=toy.root, env={"PYTHONPATH": ""})
    assert done.stderr == f"rewriter: {AS_PROGRAM}\n"


def test_a_copy_from_before_the_schedule_is_warned_of_at_exit(toy):
    path = toy.write("pkg.mod", SOURCE)
    toy.write("patches", PATCHES)
    program = "import mod, pkg.mod, patches; patches.schedule(patches.fix)"
    done = toy.python("-c", program, cwd=path.parent)
    assert done.stderr.count("RewriteWarning") == done.stderr.count(as_copy(path)) == 1


def test_a_program_that_schedules_its_own_module_is_warned_of_at_exit(toy):
    path = toy.write("pkg.mod", f"{SOURCE}{PATCHES}schedule(fix)")
    done = toy.python(path)
    assert done.stderr.count("RewriteWarning") == done.stderr.count(AS_PROGRAM) == 1
