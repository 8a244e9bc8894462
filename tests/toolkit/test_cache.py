"""The cache, seen from fresh processes."""

import inspect
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import rewriter
from rewriter import cache

LIBRARY = "def f():\n    a = 1\n    return a\n"
SCRIPT = """
import inspect, os, sys
import lib, rewriter
parsed = []
sys.addaudithook(lambda event, args: event == "compile" and args[1] == "<rewriter>" and parsed.append(1))
{setup}
rewriter.rewrite(lib.f, {edit})
assert "a = 1" not in map(str.strip, inspect.getsource(lib.f).splitlines())
print(lib.f(), bool(parsed), "libcst" in sys.modules)
"""
EDIT = r"rewriter.replace('a = 1', 'a = 2\na += 1')"


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "cache"


@pytest.fixture
def start(toy, folder):
    """Runs a process, and gives f's result, whether it parsed, and whether it loaded libcst."""
    toy.write("lib", LIBRARY)

    def start(edit=EDIT, setup="", **variables):
        script = SCRIPT.format(edit=edit, setup=setup)
        return toy.script(script, env={"REWRITER_CACHE_DIR": str(folder)} | variables).split()

    return start


def files(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


def test_a_warm_start_parses_nothing(start, folder):
    assert start() == ["3", "True", "True"]
    assert start() == ["3", "False", "False"]
    assert all(path.stat().st_mode & 0o077 == 0 for path in (folder, *files(folder)))


@pytest.mark.parametrize(
    "more", ["", ", rewriter.wrap(lambda f: f())", ", rewriter.add_parameter('k=1')"]
)
def test_a_warm_start_imports_only_what_it_uses(toy, folder, more):
    toy.write("lib", LIBRARY)
    script = SCRIPT.format(edit=EDIT + more, setup="") + "print(*sys.modules)"
    cold, warm = (toy.script(script, env={"REWRITER_CACHE_DIR": str(folder)}).split() for _ in "12")
    building = tuple(f"rewriter.{name}" for name in ("patterns", "editing", "compile"))
    others = ("releases", "search", "commands", "runtime.schedule", "runtime.install.undo")
    unused = (
        *building,
        *(f"rewriter.{name}" for name in others),
        "rewriter_transforms.dpo",
        "rewriter.locate.objects",
        "rewriter.changes",
        "safer",
    )
    assert set(building) <= set(cold)
    assert [name for name in warm if name.startswith(unused)] == []


def test_a_plain_warm_start_neither_decodes_the_module_nor_looks_at_the_tools(start):
    setup = """
import atexit
source = rewriter.locate.Installed().source("lib")
atexit.register(lambda: print("text" in vars(source), rewriter.cache.identify_tools.cache_info().misses))
inspect.getsource = lambda function: ""
"""
    assert [start(setup=setup)[-2:] for _ in "12"] == [["True", "0"], ["False", "0"]]


def test_a_change_to_the_library_misses(start, toy):
    start()
    toy.write("lib", LIBRARY.replace("return a", "return-a"))
    assert start()[:2] == ["-3", "True"]


def test_a_change_to_the_transform_misses(start):
    start()
    assert start(EDIT.replace("2", "5"))[:2] == ["6", "True"]


def test_a_change_to_python_or_rewriter_misses(start, toy):
    copy = shutil.copytree(Path(rewriter.__file__).parent, toy.root / "rewriter")
    assert [start()[1] for _ in range(2)] == ["True", "False"]
    assert start(PYTHONOPTIMIZE="1")[1] == "True"
    with open(copy / "editing/template.py", "a") as file:
        file.write("\n")
    assert start()[1] == "True"


@pytest.mark.parametrize("file", ["audit/project.py", "releases/trial.py"])
def test_a_change_to_a_tool_misses_all_but_what_a_start_needs(start, toy, file):
    copy = shutil.copytree(Path(rewriter.__file__).parent, toy.root / "rewriter")
    ask = "print(rewriter.cache.remember(('verdict',), lambda: {!r}))"
    assert start(setup=ask.format("old"))[:3] == ["old", "3", "True"]
    assert start(setup=ask.format("new"))[:3] == ["old", "3", "False"]
    with open(copy / file, "a") as changed:
        changed.write("\n")
    assert start(setup=ask.format("new"))[:3] == ["new", "3", "False"]


@pytest.mark.parametrize("found", [b"", b"abc", b"abcx", b"xbcd", b"abcde"])
def test_a_kept_file_with_other_content_is_written_again(folder, monkeypatch, found):
    monkeypatch.setenv("REWRITER_CACHE_DIR", str(folder))
    path = Path(cache.keep_file(("key",), "lib.py", b"ab", memoryview(b"cd")))
    path.write_bytes(found)
    cache.keep_file(("key",), "lib.py", b"ab", memoryview(b"cd"))
    assert path.read_bytes() == b"abcd"


def test_the_new_source_is_shown_without_the_cache(toy, folder, monkeypatch):
    monkeypatch.setenv("REWRITER_CACHE_DIR", str(folder))
    lib = toy.load("\f\n" + LIBRARY)
    with rewriter.rewrite(lib.f, rewriter.replace("a = 1", "a = 2")):
        shutil.rmtree(folder)
        assert inspect.getsource(lib.f) == LIBRARY.replace("1", "2")


def test_a_template_function_is_keyed_by_all_that_it_reads(start):
    edit = "rewriter.replace('a = 1', lambda found: 'a = ' + helper())"
    setup = "N = {}\ndef helper(): return str(N + {})"
    assert start(edit, setup.format(2, 0))[:2] == ["2", "True"]
    assert start(edit, setup.format(2, 0))[:2] == ["2", "False"]
    assert start(edit, setup.format(3, 0))[:2] == ["3", "True"]
    assert start(edit, setup.format(3, 1))[:2] == ["4", "True"]


@pytest.mark.parametrize(
    "setup",
    [
        "import re\nP = re.compile('{}')\ndef helper(): return re.sub('x', '', P.pattern)",
        "import types\nm = types.ModuleType('m'); m.n = '{}'\ndef helper(): return m.n",
        "def helper(n=3): return helper(n - 1) if n else '{}'",
    ],
    ids=["a regular expression", "a module's attribute", "recursion"],
)
def test_what_else_a_template_function_may_read(start, setup):
    edit = "rewriter.replace('a = 1', lambda found: 'a = ' + helper())"
    runs = [start(edit, setup.format(number))[:2] for number in (2, 2, 3)]
    assert runs == [["2", "True"], ["2", "False"], ["3", "True"]]


@pytest.mark.parametrize(
    ("edit", "setup"),
    [
        ("rewriter.replace('a = 1', lambda found: 'a = ' + os.getenv('N'))", ""),
        ("rewriter.replace('a = 1', lambda found: 'a = ' + [os][0].environ['N'])", ""),
        ("rewriter.replace('a = 1', lambda found: 'a = ' + os.environ['N'])", ""),
        (
            "T()",
            "import libcst\nclass T(libcst.CSTTransformer):\n"
            "    def leave_Integer(self, old, new): return libcst.Integer(os.environ['N'])",
        ),
    ],
)
def test_what_cannot_be_keyed_is_not_cached(start, edit, setup):
    assert [start(edit, setup, N=number)[0] for number in "23"] == ["2", "3"]


def test_bound_objects_are_not_cached(start):
    edit = "rewriter.replace('1', 'n', bind={{'n': {}}})"
    assert [start(edit.format(number))[:2] for number in (2, 3)] == [["2", "True"], ["3", "False"]]


def truncate(folder):
    for path in files(folder):
        os.truncate(path, path.stat().st_size // 2)


def garble(folder):
    for path in files(folder):
        path.write_bytes(
            path.read_bytes().replace(b"a = 2", b"a = 1").replace(b"\x02\x00", b"\x07\x00")
        )


def swap(folder):
    entries = [path for path in files(folder) if path.suffix != ".py"]
    contents = [path.read_bytes() for path in entries]
    for path, content in zip(entries, contents[1:] + contents[:1], strict=True):
        path.write_bytes(content)


def block(folder):
    shutil.rmtree(folder)
    folder.write_text("a file where the folder should be")


@pytest.mark.parametrize("damage", [truncate, garble, swap, block])
def test_damage_changes_no_result(start, folder, damage):
    start()
    damage(folder)
    assert start()[:2] == ["3", "True"]


@pytest.mark.parametrize(
    "setup",
    [
        # A write fails as on a full disk, after its first bytes.
        "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (16, 16))",
        # Modes do not stop root, so the refusal is raised where the system would raise it.
        "def deny(event, args):\n"
        "    if event == 'os.mkdir' or event == 'open' and args[2] & os.O_CREAT: raise PermissionError\n"
        "sys.addaudithook(deny)",
        "import shutil\n"
        "sys.addaudithook(lambda event, args: event == 'os.rename'"
        " and shutil.rmtree(os.environ['REWRITER_CACHE_DIR']))",
    ],
    ids=["full", "read-only", "deleted mid-run"],
)
def test_a_cache_that_cannot_be_written_changes_no_result(start, folder, setup):
    assert start(setup=setup)[0] == "3"
    assert [path for path in files(folder) if path.stat().st_size <= 16] == []


@pytest.mark.parametrize("opened", [lambda folder: [folder], files], ids=["folder", "files"])
def test_what_others_can_write_is_not_trusted(start, folder, opened):
    start()
    for path in opened(folder):
        path.chmod(0o777)
    assert start()[:2] == ["3", "True"]
    assert start()[1] == ("False" if opened is files else "True")  # Files are written anew.


def test_32_processes_on_one_cold_cache(toy, folder):
    toy.write("lib", LIBRARY)
    script = SCRIPT.format(edit="rewriter.replace('1', '3')", setup="print(flush=True); input()")
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    variables = toy.environment(REWRITER_CACHE_DIR=str(folder))
    jobs = [
        subprocess.Popen([sys.executable, "-c", script], env=variables, **options)
        for _ in range(32)
    ]
    for job in jobs:
        job.stdout.readline()
    for job in jobs:
        print(file=job.stdin, flush=True)
    assert [job.communicate(timeout=240)[0].split()[0] for job in jobs] == ["3"] * 32


@pytest.mark.parametrize("listing", ["pkg/mod.py", "pkg/runtime/mod.py"])
def test_the_size_is_bounded(folder, monkeypatch, listing):
    monkeypatch.setenv("REWRITER_CACHE_DIR", str(folder))
    monkeypatch.setattr(cache, "_SHARDS", 2)
    for number in range(20):
        cache.remember((number,), lambda: bytes(2**19))
        cache.keep_file((number, "file"), listing, bytes(2**19))
    assert 4 * 2**20 < sum(path.stat().st_size for path in files(folder)) <= 8 * 2**20
