import signal
import subprocess
import sys
import sysconfig
import types
from pathlib import Path

import pytest

PATCHES = """
from rewriter import Transform, replace
fix = Transform("fix", target="lib:f", edits=[replace("'stock'", "'rewritten'")])
"""
SHOW = "import lib; print(lib.f())"
WORKERS = """
import multiprocessing, os, subprocess, sys

def work():
    import lib
    return lib.f()

if __name__ == "__main__":
    os.chdir("/")
    for method in ("spawn", "forkserver", "fork"):
        with multiprocessing.get_context(method).Pool(1) as pool:
            print(pool.apply(work), flush=True)
    subprocess.run([sys.executable, "-c", "import lib; print(lib.f())"])
"""
# Makes `lib` foreign in a way that its source does not show.
MEDDLING = "def f():\n    return 'stock'\nexec('def f(): return 1')\n"


@pytest.fixture
def project(toy):
    toy.write("lib", "def f():\n    return 'stock'\n")
    toy.folder = toy.root.parent
    (toy.folder / "patches.py").write_text(PATCHES)
    return toy


def run(project, *words, transforms=("patches.py",), **options):
    return project.command("run", *transforms, "--", sys.executable, *words, **options)


@pytest.mark.parametrize("transform", ["patches.py", "patches:fix"])
def test_every_kind_of_child(project, transform):
    (project.folder / "job.py").write_text(WORKERS)
    done = run(project, "job.py", transforms=[transform])
    assert (done.stdout.split(), done.stderr) == (["rewritten"] * 4, "")


def test_streams_arguments_and_status_pass_through(project):
    script = "import sys; print(input(), sys.argv[1:]); print('err', file=sys.stderr); sys.exit(7)"
    done = run(project, "-c", script, "--", "-h", "a b", input="in\n")
    assert (done.returncode, done.stdout, done.stderr) == (7, "in ['--', '-h', 'a b']\n", "err\n")


def test_signals_pass_through(project):
    shell = "trap 'exit 9' TERM; echo ready; while :; do sleep 0.1; done"
    command = [sys.executable, "-m", "rewriter", "run", "patches.py", "--", "sh", "-c", shell]
    options = {"env": project.environment(), "cwd": project.folder, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, **options) as job:
        job.stdout.readline()
        job.terminate()
        assert job.wait(60) == 9
    piped = project.command("run", "patches.py", "--", "sh", "-c", "kill -PIPE $$")
    assert piped.returncode == -signal.SIGPIPE


@pytest.mark.parametrize("content", ["mark = 1", "import absent"])
def test_an_existing_sitecustomize_still_runs(project, content):
    project.write("sitecustomize", f"import sys; sys.marked = True\n{content}")
    done = run(project, "-c", f"{SHOW}; import sys; print(sys.marked)")
    assert done.stdout.split() == ["rewritten", "True"]


def test_drift_in_the_source_stops_the_job_before_it_starts(project):
    project.write("lib", "def f():\n    return 'changed'\n")
    done = run(project, "-c", "print('started')")
    assert (done.returncode, done.stdout) == (1, "")
    assert "fix drifted: f has no match" in done.stderr


def test_no_except_swallows_a_failure_at_import(project):
    project.write("lib", MEDDLING)
    done = run(
        project, "-c", "print('started')\ntry: import lib\nexcept BaseException: print('on')"
    )
    assert (done.returncode, done.stdout) == (1, "started\n")
    assert "f runs code from <string>" in done.stderr


def test_a_failure_at_start_up_is_not_swallowed(project):
    project.write("lib", MEDDLING)
    project.write("sitecustomize", "import lib")
    done = run(project, "-c", "print('started')")
    assert (done.returncode, done.stdout) == (1, "")


def test_a_failure_in_a_worker_stops_the_job(project):
    project.write("lib", MEDDLING)
    (project.folder / "job.py").write_text(WORKERS)
    done = run(project, "job.py")
    assert (done.returncode, done.stdout) == (-signal.SIGTERM, "")


@pytest.mark.parametrize("words", [["site/lib.py"], ["-m", "lib"]])
def test_a_target_that_is_run_as_the_program_is_warned_of(project, words):
    assert "fix was never installed: lib was run, not imported" in run(project, *words).stderr


def test_a_child_without_rewriter_says_so_once(project):
    subprocess.run(
        [sys.executable, "-m", "venv", "--without-pip", project.folder / "bare"], check=True
    )
    script = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {SHOW!r}])"
    done = project.command("run", "patches.py", "--", "bare/bin/python", "-c", script)
    assert (done.returncode, done.stdout) == (0, "stock\n")
    assert done.stderr.count("runs without transforms") == done.stderr.count("\n") == 1


@pytest.mark.parametrize(
    "launcher", ["PYTHONPATH=own:$PYTHONPATH $0", "PYTHONPATH=site $0", "$0 -I", "$0 -E"]
)
def test_a_child_with_another_path_or_sitecustomize(project, launcher):
    (project.folder / "own").mkdir()
    (project.folder / "own/sitecustomize.py").write_text("print('own')")
    show = f"import sys; sys.path.append('site'); {SHOW}"
    done = project.command(
        "run", "patches.py", "--", "sh", "-c", f'{launcher} -c "$1"', sys.executable, show
    )
    assert (done.stdout.split(), done.stderr) == (["own"] * ("own" in launcher) + ["rewritten"], "")


def test_an_unrelated_process_looks_up_one_variable(project):
    (path,) = Path(sysconfig.get_path("purelib")).glob("rewriter.pth")
    asked = []
    environment = types.SimpleNamespace(get=asked.append)
    names = {
        "__import__": lambda name, *_: {"os": types.SimpleNamespace(environ=environment)}[name]
    }
    exec(path.read_text(), {"__builtins__": names})
    assert asked == ["PYTHON_REWRITER_JOB"]
    assert "rewriter" not in project.script("import sys; print(*sys.modules)")


@pytest.mark.parametrize("method", ["spawn", "fork", "forkserver"])
def test_a_worker_says_what_was_displaced_in_it(project, method):
    (project.folder / "job.py").write_text(
        "import multiprocessing\n"
        "def work():\n    import lib\n    lib.f = None\n"
        f"if __name__ == '__main__':\n    multiprocessing.get_context({method!r}).Process(target=work).start()"
    )
    assert run(project, "job.py").stderr.count("fix is no longer in force on lib:f") == 1


def test_two_stars_do_not_keep_a_job_from_starting(project):
    (project.folder / "patches.py").write_text(
        PATCHES.replace('"lib:f"', '["lib.**.later:f", "absent.**:f"]')
    )
    assert run(project, "-c", "print('started')").stdout == "started\n"
    project.write("pkg.later", "def f(): pass")
    (project.folder / "patches.py").write_text(PATCHES.replace("lib:f", "pkg.**.later:f"))
    assert run(project, "-c", "print('started')").returncode == 1


def test_no_filter_hides_that_a_transform_was_out_of_range(project):
    (project.folder / "patches.py").write_text(
        PATCHES.replace("edits=", "requires='lib>=2', edits=")
    )
    done = run(project, "-W", "ignore", "-c", SHOW)
    assert done.stderr == "rewriter: fix was never installed on lib:f: it is out-of-range\n"


@pytest.mark.parametrize("name", ["fix", "VARIABLE"])
def test_one_transform_of_a_file(project, name):
    stale = "stale = Transform('stale', target='lib:f', edits=[replace('gone', '0')])"
    (project.folder / "patches.py").write_text(PATCHES.replace("fix =", "VARIABLE =") + stale)
    (project.folder / "job.py").write_text(WORKERS)
    assert (
        run(project, "job.py", transforms=[f"patches.py:{name}"]).stdout.split()
        == ["rewritten"] * 4
    )
    (project.folder / "pyproject.toml").write_text(
        f"[tool.rewriter]\napply = ['patches.py:{name}']"
    )
    assert run(project, "-c", SHOW, transforms=[], cwd=project.root).stdout == "rewritten\n"
    assert "did you mean 'fix'?" in project.command("diff", "patches.py:fixx").stderr


def test_a_job_inside_another_has_the_transforms_of_both(project):
    (project.folder / "more.py").write_text(
        PATCHES.replace("fix", "more").replace(
            "\"'stock'\", \"'rewritten'\"", "'return $X', 'return $X * 2'"
        )
    )
    done = run(project, "-m", "rewriter", "run", "more.py", "--", sys.executable, "-c", SHOW)
    assert done.stdout == "rewrittenrewritten\n"


@pytest.mark.parametrize("spec", ["patches.py", "patches:fix"])
def test_configuration_is_found_from_a_subfolder(project, spec):
    text = f'\ufeff[tool.rewriter]\r\napply = ["{spec}"]\r\n'
    (project.folder / "pyproject.toml").write_bytes(text.encode())
    (project.folder / "sub").mkdir()
    assert (
        run(project, "-c", SHOW, transforms=[], cwd=project.folder / "sub").stdout == "rewritten\n"
    )
    assert "rewritten" in project.command("diff", cwd=project.folder / "sub").stdout
    assert "lib:f" in project.command("list", cwd=project.folder / "sub").stdout


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("[tool.rewriter]\naply = []", "did you mean 'apply'"),
        ("[tool.rewriter]\napply = ['static-mask']", "did you mean 'static-masks'"),
        ("[tool.rewriter]\napply = 'patches.py'", "list of strings"),
        ("[tool.rewriter", "cannot read"),
        ("[tool.other]", "name a transform"),
    ],
)
def test_bad_configuration(project, table, message):
    (project.folder / "pyproject.toml").write_text(table)
    done = run(project, "-c", "print('started')", transforms=[])
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert message in done.stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        pytest.param(["--strikt", "--", "python"], "unrecognized arguments", id="a wrong option"),
        pytest.param(["--", "absent.py"], "cannot run absent.py: No such file", id="no such file"),
        pytest.param(["python"], "after `--`", id="no --"),
        pytest.param(["python", "-V"], "after `--`", id="no --, and an option"),
        pytest.param(["python", "-m", "lib", "--lr=1"], "after `--`", id="no --, and more words"),
        pytest.param(["--", "patches.py"], "write `python patches.py`", id="a script"),
        pytest.param(["--", "site/lib.py"], "write `python site/lib.py`", id="a script's path"),
        pytest.param(["--", "job.sh"], "not on PATH, so write `./job.sh`", id="not on PATH"),
        pytest.param(["--", "./job.sh"], "the interpreter in its first line", id="a wrong #!"),
    ],
)
def test_a_wrong_call(project, words, message):
    (project.folder / "job.sh").write_text("#!/no/such/shell\n")
    (project.folder / "job.sh").chmod(0o755)
    done = project.command("run", "patches.py", *words)
    assert done.returncode == 2
    assert message in done.stderr


def test_a_package_offers_transforms_by_entry_point(project):
    project.write("offers", PATCHES)
    points = "[rewriter.transforms]\nfix = offers:fix\n"
    (project.release("offers", "1.0") / "entry_points.txt").write_text(points)
    assert run(project, "-c", SHOW, transforms=["fix"]).stdout == "rewritten\n"
    assert "lib:f" in project.command("list").stdout
    assert "did you mean 'fix'" in project.command("diff", "fixx").stderr
    unasked = project.python("-c", "import lib, rewriter; rewriter.rewrite(lib.f)")
    assert "no default transform" in unasked.stderr
