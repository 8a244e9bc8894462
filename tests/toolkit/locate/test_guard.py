import base64
import hashlib
import importlib
import json
import zipfile

import pytest

from rewriter import Part, RewriteError, Transform, plan, replace, rewrite

SOURCE = "def f():\n    return 1\n"


def guarded(requires, target="lib:f"):
    return Transform("guarded", target=target, edits=[replace("1", "2")], requires=requires)


@pytest.mark.parametrize(
    ("version", "requires", "in_range"),
    [
        ("4.47.0", "lib>=4.47,<4.48", True),
        ("4.9.0", "lib>=4.47", False),
        ("4.46.9", "lib>=4.47", False),
        ("4.47", "lib>=4.47.0.1", False),
        ("4.47", "LIB>=4.47.0.0", True),
        ("4.100", "lib>=4.047", True),
        ("0.0", "lib>=0", True),
        ("4.47.0.dev0", "lib>=4.47", True),
        ("4.47.0rc1", "lib==4.47.0", True),
        ("4.47.0+cu121", "lib==4.47.0", True),
        ("4.47.0.dev0+abc", "lib~=4.47.0", True),
        ("4.48.0.dev0", "lib<4.48", False),
        ("4.47.0rc1", "lib!=4.47.0", False),
        ("4.47.0rc1", "lib>=4.47.0rc2", False),
        ("4.47.0+cpu", "lib==4.47.0+cu121", False),
        ("4.47.0.post1", "lib>=4.47.0.post1", True),
        ("4.47.0", "LIB == 4.47.*", True),
        ("1.0", "lib>=2; python_version < '3'", True),
        ("1.0", ["lib>=1", "pytest>=1"], True),
        ("1.0", ["lib>=1", "pytest<1"], False),
        ("1.0", ["lib>=1", "not-there"], False),
    ],
)
def test_ranges(toy, version, requires, in_range):
    toy.release("lib", version)
    toy.load(SOURCE)
    assert plan(guarded(requires)).outcome == ("applies" if in_range else "out-of-range")


def test_out_of_range_warns_with_both_versions(toy):
    toy.release("lib", "1.5")
    module = toy.load(SOURCE)
    with pytest.warns(match=r"requires lib>=2\.1, and this is lib 1\.5") as caught:
        assert rewrite(guarded("lib>=2.1")).outcome == "out-of-range"
    assert caught[0].filename == __file__
    assert module.f() == 1


def test_parts_that_are_all_out_of_range_warn_once(toy):
    toy.release("lib", "1.5")
    toy.load(SOURCE)
    parts = [Part(target="lib:f", edits=replace("1", "2"), requires=f"lib=={n}") for n in (2, 2, 3)]
    with pytest.warns(match="requires lib==2, and this is lib 1.5; requires lib==3, and") as caught:
        rewrite(Transform("parts", parts=parts))
    assert len(caught) == 1


def test_a_distribution_named_unlike_its_package(toy):
    toy.release("Some-Lib", "2.0", "lib.py")
    toy.load(SOURCE)
    assert plan(guarded("some_lib==2.0")).outcome == "applies"


@pytest.fixture
def checkout(toy, tmp_path, monkeypatch):
    """Writes a copy of `lib` that hides whatever the toy folder has."""

    def write(source):
        (tmp_path / "checkout/lib").mkdir(parents=True)
        (tmp_path / "checkout/lib/__init__.py").write_text(source)
        monkeypatch.syspath_prepend(tmp_path / "checkout")

    toy.write("lib", SOURCE)
    return write


@pytest.mark.parametrize(("stated", "outcome"), [("3.0.dev0", "applies"), ("1.0", "out-of-range")])
def test_a_copy_is_not_judged_by_the_release_that_it_hides(toy, checkout, stated, outcome):
    toy.release("lib", "2.0" if outcome == "applies" else "3.0")
    checkout(f'__version__ = "{stated}"\n{SOURCE}')
    assert plan(guarded("lib>=3")).outcome == outcome


def test_a_copy_that_adds_to_its_version_has_nothing_better(toy, checkout):
    checkout(f'__version__ = "3.0"\n__version__ = __version__ + "+git"\n{SOURCE}')
    assert plan(guarded("lib>=3")).outcome == "applies"


def test_a_copy_of_unknown_version_is_out_of_range(toy, checkout):
    toy.release("lib", "3.0")
    checkout(SOURCE)
    assert plan(guarded("lib>=3")).outcome == "out-of-range"


def test_an_editable_installation(toy, checkout, tmp_path):
    origin = {"url": (tmp_path / "checkout").as_uri(), "dir_info": {"editable": True}}
    (toy.release("lib", "3.0.dev0") / "direct_url.json").write_text(json.dumps(origin))
    checkout(SOURCE)
    assert plan(guarded("lib>=3")).outcome == "applies"


@pytest.mark.parametrize(
    ("stated", "version"),
    [
        ('__version__ = "0.0.0"', "3.0"),
        ('__version__ = "0.0.0.dev0"', "3.0"),
        ('__version__ = "0+unknown"', "3.0"),
        ('__version__ = "9999"', "3.0"),
        ('__version__ = "0.1"\nif True:\n    __version__ = str(3.0)', "3.0"),
        ('__version__ = "0.0.1"', "0.0.1"),
        ('__version__ = "4.0"', "4.0"),  # The checkout has moved on.
    ],
)
def test_a_placeholder_in_an_editable_installation(toy, checkout, tmp_path, stated, version):
    origin = {"url": (tmp_path / "checkout").as_uri(), "dir_info": {"editable": True}}
    (toy.release("lib", "3.0") / "direct_url.json").write_text(json.dumps(origin))
    checkout(f"{stated}\n{SOURCE}")
    assert plan(guarded(f"lib=={version}")).outcome == "applies"


@pytest.mark.parametrize("versions", [("1.0", "2.0"), ("2.0", "1.0")], ids=["up", "down"])
@pytest.mark.parametrize("files_differ", [True, False])
def test_metadata_that_pip_has_left_behind(toy, tmp_path, versions, files_differ):
    for version in versions:
        path = tmp_path / f"lib-{version}-py3-none-any.whl"
        with zipfile.ZipFile(path, "w") as wheel:
            wheel.writestr("lib/__init__.py", SOURCE + f"# {version}\n" * files_differ)
            digest = base64.urlsafe_b64encode(
                hashlib.sha256(wheel.read("lib/__init__.py")).digest()
            )
            for name, content in {
                "METADATA": f"Metadata-Version: 2.1\nName: lib\nVersion: {version}\n",
                "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
                "RECORD": f"lib/__init__.py,sha256={digest.decode().rstrip('=')},\n",
            }.items():
                wheel.writestr(f"lib-{version}.dist-info/{name}", content)
        done = toy.python(
            "-m", "pip", "install", "--no-index", "--upgrade", "--target", toy.root, path
        )
        assert done.returncode == 0, done.stderr
    toy.packages.add("lib")
    importlib.invalidate_caches()
    assert len(list(toy.root.glob("*.dist-info"))) == 2
    assert [plan(guarded(f"lib=={each}")).outcome for each in versions] == [
        "out-of-range",
        "applies",
    ]


@pytest.mark.parametrize("requires", ["lib=>2", "lib @ file:///lib"])
def test_a_bad_requirement(toy, requires):
    toy.load(SOURCE)
    with pytest.raises(RewriteError, match="requires="):
        plan(guarded(requires))
