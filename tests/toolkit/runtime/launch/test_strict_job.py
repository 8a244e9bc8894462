"""`rewriter run --strict`."""

import subprocess
import sys

import pytest

PATCHES = """
from rewriter import Transform, replace
fix = Transform("fix", target="lib:f", edits=replace("'stock'", "'rewritten'"), requires="lib<2")
"""
SOURCE = "def f():\n    return 'stock'\n"
SHOW = "print('started'); import lib; print(lib.f())"
OUT_OF_RANGE = "rewriter: fix is out-of-range on lib 2.0: requires lib<2, and this is lib 2.0\n"
NOT_INSTALLED = "rewriter: fix is unavailable: lib is not installed\n"


@pytest.fixture
def project(toy):
    """The library is at 1.0 on the path, and at 2.0 in the folder `newer`."""
    toy.write("lib", SOURCE)
    toy.release("lib", "1.0", "lib.py")
    toy.folder = toy.root.parent
    newer = type(toy)(toy.folder / "newer")
    newer.write("lib", SOURCE)
    newer.release("lib", "2.0", "lib.py")
    (toy.folder / "patches.py").write_text(PATCHES)
    return toy


def run(project, *command, **options):
    done = project.command("run", "--strict", "patches.py", "--", *command, **options)
    return done.returncode, done.stdout, done.stderr


def test_a_transform_that_applies(project):
    assert run(project, sys.executable, "-c", SHOW) == (0, "started\nrewritten\n", "")


def test_a_library_in_the_working_directory_is_available(project):
    (project.root / "patches.py").write_text(PATCHES)
    done = run(project, sys.executable, "-c", SHOW, cwd=project.root, env={"PYTHONPATH": ""})
    assert done == (0, "started\nrewritten\n", "")


def test_a_part_for_other_releases_is_no_failure(project):
    (project.folder / "patches.py").write_text(
        "from rewriter import Part, Transform, replace\n"
        "old = Part(target='lib:f', edits=replace('return $_', 'return 1'), requires='lib<2')\n"
        "new = Part(target='lib:f', edits=replace('return $_', 'return 2'), requires='lib>=2')\n"
        "fix = Transform('fix', parts=[old, new])"
    )
    status, printed, _ = run(project, sys.executable, "-c", SHOW)
    assert (status, printed) == (0, "started\n1\n")


def test_modules_that_may_be_generated_are_no_failure(project):
    generated = PATCHES.replace("lib:f", "later.**:f").replace(', requires="lib<2"', "")
    (project.folder / "patches.py").write_text(generated)
    assert run(project, sys.executable, "-c", "print('started')") == (0, "started\n", "")


@pytest.mark.parametrize(
    ("path", "message"),
    [
        pytest.param("newer", OUT_OF_RANGE, id="out of range"),
        pytest.param("", NOT_INSTALLED, id="not installed"),
    ],
)
class TestAFailure:
    def test_in_the_dry_run(self, project, path, message):
        assert run(project, "echo", "started", env={"PYTHONPATH": path}) == (1, "", message)

    def test_in_a_process_with_other_libraries(self, project, path, message):
        # The first folder on the path is the one through which a process joins the job.
        shell = f'PYTHONPATH="${{PYTHONPATH%%:*}}:{path}" exec "$0" -c "$1"'
        assert run(project, "sh", "-c", shell, sys.executable, SHOW) == (1, "", message)


def test_a_process_that_turns_to_another_release(project):
    script = f"import sys; sys.path.insert(0, 'newer')\ntry: {SHOW}\nexcept BaseException: pass"
    done = run(project, sys.executable, "-W", "ignore", "-c", script)
    assert done == (1, "started\n", OUT_OF_RANGE)


@pytest.mark.parametrize(
    ("script", "words"),
    [
        pytest.param("import lib; lib.f = None", "no longer in force", id="another patcher"),
        pytest.param("from lib import f; f()", "", id="the remedy"),
    ],
)
def test_what_runs_no_stock_code_is_no_failure(project, script, words):
    status, _, said = run(project, sys.executable, "-c", script)
    assert (status, said.count("\n")) == (0, 1 if words else 0)
    assert words in said


def test_a_phase_that_never_runs_is_no_failure(project):
    late = PATCHES.replace("requires=", "phase='late', requires=")
    (project.folder / "patches.py").write_text(late)
    status, _, said = run(project, sys.executable, "-c", "import lib")
    assert (status, said.count("it waits for run_phase")) == (0, 1)


AS_PROGRAM = 'lib was run, not imported; import it and call it, as in python -c "from lib import'
CAUGHT_RUNPY = "import runpy\ntry: runpy.run_module('lib')\nexcept BaseException: pass"
BY_HAND = """
import sys, types
lib = sys.modules["lib"] = types.ModuleType("lib")
lib.__file__ = "site/lib.py"
exec(compile(open(lib.__file__).read(), lib.__file__, "exec"), vars(lib))
"""


@pytest.mark.parametrize(
    ("words", "has_run", "message"),
    [
        pytest.param(["-m", "lib"], False, AS_PROGRAM, id="-m"),
        pytest.param(["site/lib.py"], False, AS_PROGRAM, id="a script"),
        pytest.param(["-c", CAUGHT_RUNPY], False, "import lib and call it instead", id="runpy"),
        pytest.param(["-m", "cProfile", "site/lib.py"], True, AS_PROGRAM, id="a profiler"),
        pytest.param(["-c", BY_HAND], True, "not in force in lib, though", id="no hook sees it"),
    ],
)
def test_a_target_s_module_that_runs_as_stock_fails_the_job(project, words, has_run, message):
    project.write("lib", f"{SOURCE}print('has run')")
    status, printed, said = run(project, sys.executable, *words)
    assert (status, "has run" in printed, said.count("\n")) == (1, has_run, 1)
    assert message in said


def test_a_python_without_rewriter(project):
    bare = project.folder / "bare"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", bare], check=True)
    message = f"rewriter: {bare}/bin/python cannot have transforms: No module named 'rewriter'\n"
    assert run(project, bare / "bin/python", "-c", SHOW) == (1, "", message)


def test_a_list_that_the_first_release_wrote_is_read_and_is_not_strict(project):
    # From `child_environment("patches:fix")`, with its list of folders emptied.
    variables = {
        "PYTHON_REWRITER_JOB": "eyJyb290IjogbnVsbH0",
        "PYTHON_REWRITER_JOB_OLD": (
            "eyJ0cmFuc2Zvcm1zIjogWyJwYXRjaGVzOmZpeCJdLCAiZm9sZGVycyI6IFtd"
            "LCAid2FybnMiOiBmYWxzZSwgImRlcHRoIjogMH0"
        ),
        "PYTHONPATH": f"{project.folder}/newer:{project.folder}",
    }
    script = f"import rewriter.runtime.launch.start; {SHOW}"
    done = project.python("-W", "ignore", "-c", script, env=variables)
    assert (done.returncode, done.stdout) == (0, "started\nstock\n")
    assert done.stderr == "rewriter: fix was never installed on lib:f: it is out-of-range\n"
