"""`rewriter upgrade`: its report, its exit status, and the safety of the user's files."""

import errno
import os
import signal
import subprocess
from pathlib import Path

import pytest

from loopback_index import command, index  # noqa: F401
from rewriter.commands import upgrade as upgrade_command

TAX = "def tax(x):\n    return x / 10\n"
KEEP = "def keep(): ...\n"
FLAGS = "--release", "shop==2", "--baseline", "shop==1"
IMPORT = b"from shop.cart import tax\n"


@pytest.fixture
def upgrade(command, index, tmp_path, monkeypatch):  # noqa: F811
    """Writes files into a project, and upgrades that to a release in which `tax` has moved."""
    index.add("1", TAX + KEEP + "def gone(): ...\n")
    index.add("2", members={"shop/__init__.py": "", "shop/cart.py": KEEP, "shop/law.py": TAX})
    (tmp_path / "work/project").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "work")

    def run(files, *arguments, flags=FLAGS, path="project"):
        for name, data in files.items():
            Path("project", name).write_bytes(data)
        return command("upgrade", path, *flags, *arguments)

    return run


def state():
    """All that can be seen of the project's files."""
    paths = sorted(Path("project").iterdir())
    return {path.name: (path.read_bytes(), path.lstat().st_mode) for path in paths}


def test_a_dry_run_prints_a_diff_and_says_the_rest(upgrade):
    done = upgrade({"a.py": IMPORT + b"from shop.cart import gone\n"})
    assert (done.status, Path("project/a.py").read_bytes()[: len(IMPORT)]) == (1, IMPORT)
    assert done.out == (
        "--- a/project/a.py\n+++ b/project/a.py\n@@ -1,2 +1,2 @@\n"
        "-from shop.cart import tax\n+from shop.law import tax\n from shop.cart import gone\n"
    )
    assert done.err.splitlines() == [
        "rewriter: the baseline for shop 2 is shop 1, as --baseline says",
        "project/a.py:1: mended: followed it to shop.law:tax",
        "project/a.py:2: left: shop.cart:gone is gone; nothing shows where it went:"
        " find what has taken its place, or do without it",
        "rewriter: the mends at project/a.py:1 do not work on shop 1:"
        " raise the pin or lower bound to shop>=2",
        "rewriter: 1 mended, 0 in conflict, 1 left; --write would change 1 file",
    ]


def test_json_keeps_the_lines_of_the_users_file(upgrade):
    text = b"from shop.cart import keep, tax\n" + b"\n" * 9 + b"from shop.cart import gone\n"
    mended, left = upgrade({"a.py": text}, "--write", "--format", "json").out
    assert (left["line"], left["action"], left["diff"]) == (11, "left", "")
    assert mended == {
        "path": "a.py",
        "line": 1,
        "target": "shop.cart:tax",
        "kind": "import",
        "verdict": "target-missing",
        "release": "shop==2",
        "reason": "shop.cart:tax is gone; it has moved to shop.law:tax",
        "baseline": "shop==1",
        "cause": "shop.cart:tax is gone",
        "upstream_changed": True,
        "action": "mended",
        "diff": "--- a/project/a.py\n+++ b/project/a.py\n@@ -1,4 +1,5 @@\n"
        "-from shop.cart import keep, tax\n+from shop.cart import keep\n"
        "+from shop.law import tax\n \n \n \n",
        "note": "followed it to shop.law:tax",
    }


def test_the_exit_status(upgrade):
    assert upgrade({"a.py": IMPORT}, flags=["--release", "shop==2"]).status == 2
    assert upgrade({}, path="shop==1").status == 2
    assert upgrade({}).status == 1
    assert upgrade({}, "--write").status == 0
    assert upgrade({})[:2] == (0, "")
    assert upgrade({"a.py": b"from shop.cart import gone\n"}, "--write").status == 1


def test_a_pin_gives_the_baseline_and_is_not_changed(upgrade):
    done = upgrade({"a.py": IMPORT, "requirements.txt": b"shop==1\n"}, "--write", flags=FLAGS[:2])
    assert (done.status, Path("project/requirements.txt").read_text()) == (0, "shop==1\n")


def test_a_file_outside_the_path_is_not_changed(upgrade):
    files = {"__init__.py": b"", "a.py": IMPORT, "b.py": IMPORT}
    assert upgrade(files, "--write", path="project/a.py").status == 0
    assert Path("project/b.py").read_bytes() == IMPORT


BEFORE = (
    "# é\nif 1:\n\tfrom shop.cart import keep, tax  # é\n\tx = 'é'\nfrom shop.cart import tax, keep"
)
AFTER = (
    "# é\nif 1:\n\tfrom shop.cart import keep  # é\n\tfrom shop.law import tax\n\tx = 'é'\n"
    "from shop.cart import keep\nfrom shop.law import tax"
)
SPELLINGS = {
    "no final newline.py": lambda text: text.encode(),
    "crlf.py": lambda text: f"{text}\n".replace("\n", "\r\n").encode(),
    "cr.py": lambda text: f"{text}\n".replace("\n", "\r").encode(),
    "mixed.py": lambda text: f"{text}\n".replace(":\n", ":\r\n").encode(),
    "bom.py": lambda text: text.encode("utf-8-sig"),
    "latin-1.py": lambda text: f"# coding: latin-1\n\f{text}\n".encode("latin-1"),
}


@pytest.mark.skipif(os.name != "posix", reason="links and modes")
@pytest.mark.parametrize("way", ["--write", "git apply"])
def test_every_other_byte_survives(upgrade, way, monkeypatch):
    for name, spelled in SPELLINGS.items():
        Path("project", name).write_bytes(spelled(BEFORE))
    Path("project/crlf.py").chmod(0o755)
    Path("project/link.py").symlink_to("bom.py")
    Path("elsewhere").write_bytes(IMPORT)
    Path("project/outward.py").symlink_to("../elsewhere")
    modes = {name: mode for name, (_, mode) in state().items()}

    if way == "--write":
        assert upgrade({}, "--write").status == 0
    else:
        with open("diff", "w") as file, monkeypatch.context() as patch:
            patch.setattr("sys.stdout", file)
            assert upgrade({}).status == 1
        subprocess.run(["git", "apply", "diff"], check=True, capture_output=True)

    expected = {name: spelled(AFTER) for name, spelled in SPELLINGS.items()}
    expected |= {"link.py": expected["bom.py"], "outward.py": IMPORT.replace(b"cart", b"law")}
    assert state() == {name: (data, modes[name]) for name, data in expected.items()}


def test_a_second_name_of_a_file_survives(upgrade):
    Path("other").write_bytes(IMPORT)
    os.link("other", "project/a.py")
    assert upgrade({}, "--write").status == 0
    assert b"law" in Path("other").read_bytes()


def failing(monkeypatch, name, count, effect):
    """The call of `os.NAME` with this number is made, and then has an effect."""
    real, calls = getattr(os, name), []

    def stand_in(*arguments):
        real(*arguments)
        calls.append(arguments)
        if len(calls) == count:
            effect()

    monkeypatch.setattr(os, name, stand_in)


def raising(error):
    def effect():
        raise error

    return effect


FULL = OSError(errno.ENOSPC, "No space left on device")
MISHAPS = {
    "read-only": (lambda _: Path("project/b.py").chmod(0o444), 2, "b.py is read-only"),
    "changed": (lambda _: Path("project/b.py").write_bytes(b"#"), 2, "b.py has changed since"),
    "a full disk": (lambda patch: failing(patch, "fsync", 4, raising(FULL)), 2, "No space left"),
    "a rename fails": (lambda patch: failing(patch, "replace", 2, raising(FULL)), 2, "no file was"),
    "an interrupt": (lambda patch: failing(patch, "replace", 1, raising(KeyboardInterrupt())), 130, ""),
    "a signal": (lambda patch: failing(patch, "replace", 2, lambda: signal.raise_signal(signal.SIGTERM)), 130, ""),
}  # fmt: skip


@pytest.mark.parametrize(("mishap", "status", "words"), MISHAPS.values(), ids=MISHAPS)
def test_all_files_are_written_or_none(upgrade, monkeypatch, mishap, status, words):
    write_all, states = upgrade_command.write_all, []

    def after_mishap(changes):
        with monkeypatch.context() as patch:
            mishap(patch)
            states.append(state())
            write_all(changes)

    monkeypatch.setattr(upgrade_command, "write_all", after_mishap)
    done = upgrade({"a.py": IMPORT, "b.py": IMPORT, "c.py": IMPORT}, "--write")
    assert (done.status, words in done.err) == (status, True)
    assert [state()] == states


MEAN = "def mean(xs):\n    total = sum(xs)\n    count = max(len(xs), 1)\n    share = total / count\n    return round(share, {})\n"


@pytest.mark.parametrize("flags", [(), ("--conflicts",)])
def test_only_conflicts_writes_markers(upgrade, index, flags):  # noqa: F811
    index.add("3", MEAN.format(2))
    index.add("4", MEAN.format(3).replace("    share", "    total -= 1\n    share"))
    text = f"import shop.cart\n{MEAN.format(4)}shop.cart.mean = mean\n".encode()
    releases = "--release=shop==4", "--baseline=shop==3"
    done = upgrade({"a.py": text}, "--write", "--format", "json", *flags, flags=releases)
    written = Path("project/a.py").read_bytes()
    assert (done.status, done.out[0]["action"], "rewriter derive" in done.err) == (
        1,
        "conflict",
        True,
    )
    assert [b"<<<<<<<" in written, written != text, bool(done.out[0]["diff"])] == [bool(flags)] * 3


MARKED = b"x = 1\n<<<<<<< HEAD\ny = 1\n=======\ny = 2\n>>>>>>> other\n"
FINE = b"from shop.cart import keep\n"
PIN = {"a.py": FINE, "requirements.txt": b"shop==2\n"}
# The files, the path, the flags, the exit status, and words on standard error.
WITHOUT_SITES = {
    "markers": ({"a.py": FINE, "b.py": MARKED}, "project", FLAGS, 1, "project/b.py:2: conflict: the file has git's markers"),
    "markers in the only file": ({"b.py": MARKED}, "project", FLAGS, 1, "0 mended, 1 in conflict, 0 left"),
    "quoted markers": ({"a.py": FINE + b"'''\n" + MARKED + b"'''"}, "project", FLAGS, 0, "nothing is broken or stale\n"),
    "a skipped file": ({"a.py": FINE, "b.py": b"import shop("}, "project", FLAGS, 0, "but not all was"),
    "no use": ({"a.py": b"import os\n"}, "project", FLAGS, 0, "no use of shop in project\nrewriter: nothing was compared\n"),
    "no Python": (PIN, "project/requirements.txt", FLAGS, 2, "is no Python source"),
    "a script": ({"run": FINE}, "project/run", FLAGS, 0, "nothing is broken or stale\n"),
    "no such path": ({}, "nope", FLAGS, 2, "there is no file or folder nope\n"),
    "the same release": (PIN, "project", ("--release=shop==2", "--baseline=shop==2"), 2, "shop 2 is not older than shop 2"),
    "swapped releases": (PIN, "project", ("--release=shop==1", "--baseline=shop==2"), 2, "shop 2 is not older than shop 1"),
    "the pin is the newest": (PIN, "project", ("--release=shop",), 2, "is already on shop 2, which"),
}  # fmt: skip


@pytest.mark.parametrize(
    ("files", "path", "flags", "status", "words"), WITHOUT_SITES.values(), ids=WITHOUT_SITES
)
def test_it_says_why_no_site_is_listed(upgrade, files, path, flags, status, words):
    done = upgrade(files, flags=flags, path=path)
    assert (done.status, words in done.err) == (status, True), done.err


def test_since_a_revision_with_the_same_pins(upgrade):
    Path("project/requirements.txt").write_text("shop==1\n")
    who = "-c", "user.name=A", "-c", "user.email=a@example.org"
    for arguments in ("init",), ("add", "."), (*who, "commit", "-m", "Start"):
        subprocess.run(["git", *arguments], check=True, capture_output=True)
    done = upgrade({"a.py": IMPORT}, flags=["--since", "HEAD"])
    assert (done.status, "no pin has moved to another release since HEAD" in done.err) == (2, True)


def test_a_site_names_the_one_whose_mend_it_shares_and_no_line_is_said_twice(upgrade):
    text = IMPORT + b"import shop.cart\nshop.cart.keep = lambda: 1\n"
    lines = upgrade({"a.py": text}, flags=["project/a.py", *FLAGS]).err.splitlines()
    assert "project/a.py:3: mended: by the mend of project/a.py:1" in lines
    assert len(lines) == len(set(lines))
