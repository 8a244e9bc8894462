"""Which release a project pins, and which it allows, in each format."""

import codecs
from pathlib import Path

import pytest
from packaging.version import Version

from rewriter.releases.pinning.pin_files import PinFiles
from rewriter.releases.pinning.project_files import WorkingTree
from rewriter.releases.pinning.project_pins import ProjectPins

MARKERS = {"python_version": "3.11", "python_full_version": "3.11.4", "sys_platform": "linux"}


def locked(version, more="", table="package", name="Shop_Lib"):
    return f'[[{table}]]\nname = "{name}"\nversion = "{version}"\n{more}\n'


def project(*dependencies, more=""):
    return f"[project]\ndependencies = {list(dependencies)!r}\n{more}\n"


def poetry(constraint):
    return {"pyproject.toml": f"[tool.poetry.dependencies]\nshop-lib = {constraint}\n"}


@pytest.fixture
def read(tmp_path, monkeypatch):
    """Writes files into a repository, and reads the pins of a folder in it."""
    root = tmp_path / "repository"
    (root / ".git").mkdir(parents=True)
    monkeypatch.chdir(root)

    def run(files, folder="."):
        for name, content in files.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
        found = PinFiles(WorkingTree(), root / folder)
        return ProjectPins(found.demands, MARKERS), found.problems

    return run


NO_PINS = {
    "a range": {"requirements.txt": "shop-lib>=1"},
    "a wildcard": {"requirements.txt": "shop-lib==1.*"},
    "a comment": {"requirements.txt": "# shop-lib==1"},
    "a longer name": {"requirements.txt": "shop-library==1"},
    "another platform": {"requirements.txt": "shop-lib==1; sys_platform == 'win32'"},
    "another file": {"notes.txt": "shop-lib==1"},
    "above the repository": {"../requirements.txt": "shop-lib==1"},
    "below the folder": {"docs/requirements.txt": "shop-lib==1"},
    "poetry's caret": poetry('"^1.0"'),
    "a script that would have to run": {"setup.py": "setup(install_requires=['shop-lib==1'])"},
}


@pytest.mark.parametrize("files", NO_PINS.values(), ids=NO_PINS)
def test_what_is_no_pin(read, files):
    pins, problems = read(files)
    assert (pins.pin("shop-lib"), problems) == (None, [])


PINS_OF_2 = {
    "requirements": {"requirements.txt": "-i https://example.invalid\nShop.Lib[fast] == 2  # Why."},
    "another requirements file": {"requirements-dev.txt": "shop-lib===2"},
    "a folder of requirements": {"requirements/base.txt": "shop-lib==2"},
    "hashes": {"requirements.txt": "shop-lib==2 \\\r\n  --hash=sha256:ab \\\r\n  --hash=sha256:cd"},
    "UTF-16": {"requirements.txt": "shop-lib==2\r\n".encode("utf-16")},
    "includes in a circle": {
        "requirements.txt": "-r deps/a.txt",
        "deps/a.txt": "-r ../requirements.txt\n--constraint=b.txt",
        "deps/b.txt": "shop-lib==2",
    },
    "markers": {
        "requirements.txt": "shop-lib==2; python_version<'3.12'\nshop-lib==3; python_version>='3.12'"
    },
    "dependencies": {"pyproject.toml": project("shop-lib==2")},
    "a byte order mark": {"pyproject.toml": codecs.BOM_UTF8 + project("shop-lib==2").encode()},
    "an extra": {"pyproject.toml": "[project.optional-dependencies]\nx = ['shop-lib==2']"},
    "a group": {"pyproject.toml": "[dependency-groups]\nx = [{include-group='y'}, 'shop-lib==2']"},
    "dynamic dependencies": {
        "pyproject.toml": "[tool.setuptools.dynamic]\ndependencies = {file = 'deps.in'}",
        "deps.in": "shop-lib==2",
    },
    "setup.cfg": {"setup.cfg": "[options]\ninstall_requires =\n  other\n  shop-lib==2"},
    "poetry's plain version": poetry('"2"'),
    "poetry's choice by Python": poetry(
        '[{version = "2", python = "~3.11"}, {version = "3", python = "^3.12"}]'
    ),
    "uv.lock": {"uv.lock": locked("2", "source = {registry = 'x'}")},
    "uv.lock with two versions": {
        "uv.lock": locked("2", "resolution-markers = [\"python_full_version < '3.12'\"]")
        + locked("3", "resolution-markers = [\"python_full_version >= '3.12'\"]")
    },
    "poetry.lock": {
        "poetry.lock": locked("2") + locked("3", "markers = \"sys_platform == 'darwin'\"")
    },
    "pylock.toml": {
        "pylock.toml": locked("2", "marker = \"'x' in extras\"", table="packages")
        + locked("3", "marker = \"sys_platform == 'win32'\"", table="packages")
    },
    "a named pylock": {"pylock.dev.toml": locked("2", table="packages")},
    "a lock file comes first": {"uv.lock": locked("2"), "requirements.txt": "shop-lib==3"},
    "two spellings of one version": {
        "requirements.txt": "shop-lib==2",
        "pyproject.toml": project("shop-lib==2.0.0"),
    },
}


@pytest.mark.parametrize("files", PINS_OF_2.values(), ids=PINS_OF_2)
def test_a_pin(read, files):
    pins, problems = read(files)
    pin = pins.pin("shop-lib")
    assert (pin.version, pin.disagreement, problems) == (Version("2"), None, [])


def test_pins_are_looked_for_above_the_folder_and_the_newest_is_taken(read):
    files = {"requirements.txt": "shop-lib==10", "src/app/requirements.txt": "shop-lib==9"}
    pin = read(files, "src/app")[0].pin("shop-lib")
    assert (pin.version, pin.file) == (Version("10"), "requirements.txt")
    assert pin.disagreement == (
        "the pins of shop-lib disagree (9 in src/app/requirements.txt, 10 in requirements.txt),"
        " so the newest is taken"
    )


OTHER_ORIGINS = {
    "a URL": {"requirements.txt": "shop-lib @ git+https://example.invalid/shop"},
    "an egg": {"requirements.txt": "-e git+https://example.invalid/shop#egg=shop_lib"},
    "uv.lock": {"uv.lock": locked("2", "source = {editable = '.'}")},
    "poetry.lock": {"poetry.lock": locked("2", "source = {type = 'git'}")},
    "pylock.toml": {"pylock.toml": locked("2", "vcs = {type = 'git'}", table="packages")},
    "uv's sources": {
        "pyproject.toml": project("shop-lib==2", more="[tool.uv.sources]\nshop-lib = {path = '.'}")
    },
}


@pytest.mark.parametrize("files", OTHER_ORIGINS.values(), ids=OTHER_ORIGINS)
def test_a_url_or_a_path_names_no_release(read, files):
    pins, problems = read(files)
    assert (pins.pin("shop-lib").version, problems) == (None, [])


ALLOWED = {
    "nothing is said": ({}, "0.2.5 0.3 1.2 1.9 2"),
    "a lock file forbids nothing": ({"uv.lock": locked("2")}, "0.2.5 0.3 1.2 1.9 2"),
    "all ranges hold": (
        {"requirements.txt": "shop-lib>=1", "pyproject.toml": project("shop-lib<2")},
        "1.2 1.9",
    ),
    "any extra will do": (
        {
            "pyproject.toml": "[project.optional-dependencies]\na=['shop-lib<0.3']\nb=['shop-lib>=2']"
        },
        "0.2.5 2",
    ),
    "a caret": (poetry('"^1.2"'), "1.2 1.9"),
    "a caret below 1": (poetry('"^0.2.1"'), "0.2.5"),
    "a tilde": (poetry('"~1.2"'), "1.2"),
    "an or": (poetry('">=0.3 <1 || 2"'), "0.3 2"),
}


@pytest.mark.parametrize(("files", "allowed"), ALLOWED.values(), ids=ALLOWED)
def test_what_is_allowed(read, files, allowed):
    pins, _ = read(files)
    versions = ["0.2.5", "0.3", "1.2", "1.9", "2"]
    assert [each for each in versions if pins.allows("shop-lib", Version(each))] == allowed.split()


UNREADABLE = {
    "git's conflict markers": ("uv.lock", "<<<<<<< HEAD", ": Invalid statement (at line 1, column 1)"),
    "a wrong shape": ("poetry.lock", "package = 1", ": `package` is no list"),
    "no name": ("pylock.toml", "[[packages]]", ": a package has no name"),
    "a bad dependency": ("pyproject.toml", project("a b"), ": 'a b' is no requirement"),
    "a bad line": ("requirements-a.txt", "ok\nx=1", " at line 2: that is no requirement"),
    "no sections": ("setup.cfg", "x", ": it is malformed (MissingSectionHeaderError)"),
}  # fmt: skip


@pytest.mark.parametrize(("name", "content", "cause"), UNREADABLE.values(), ids=UNREADABLE)
def test_a_file_that_cannot_be_read_is_named_and_the_others_count(read, name, content, cause):
    pins, problems = read({name: content, "requirements.txt": "shop-lib==2"})
    assert problems == [f"{name} cannot be read{cause}"]
    assert pins.pin("shop-lib").version == Version("2")


def test_includes_that_cannot_be_followed(read):
    _, problems = read({"requirements.txt": "-r gone.txt\n-r https://me:secret@example.invalid/a"})
    assert problems == [
        "gone.txt cannot be read: No such file or directory",
        "requirements.txt includes a URL, which is not fetched",
    ]
