"""`rewriter audit`: releases, history, formats, and projects as they really lie on disk."""

import os
import re
import venv
from pathlib import Path

import pytest

OLD = """\
def total(prices):
    kept = [price for price in prices if price > 0]
    amount = sum(kept) / max(len(kept), 1)
    return round(amount, 2)
def tax(x): ...
"""
NEW = OLD.replace("    return round", "    amount += fee()\n    return round").replace(
    "def tax", "def duty"
)
COPY = f"import shop.cart\n{OLD.replace('2)', '3)')}shop.cart.total = total\n"
DEAD = "import shop.cart\nshop.cart.tax = lambda x: 0\n"
RELEASE = "--release", "shop==4"


@pytest.fixture
def shop(index):
    for version, source in enumerate([OLD, f"# Moved.\n{OLD}", NEW, NEW], 1):
        index.add(str(version), source)
    index.add_file("shop-2.5.tar.gz", b"")
    return index


def test_history_names_the_release_that_broke_it(shop, audit):
    done = audit(DEAD, *RELEASE, "--history", "Shop>=1")
    assert done.status == 1 and "skipped shop 2.5" in done.err
    assert done.out == [
        {
            "path": "patches.py",
            "line": 2,
            "target": "shop.cart:tax",
            "kind": "function",
            "verdict": "target-missing",
            "release": "shop==4",
            "reason": "shop.cart has no tax; it last held on shop 2, and broke in 3",
            "baseline": None,
            "cause": "shop.cart has no tax",
            "upstream_changed": None,
        }
    ]
    assert audit(DEAD, "--release", "shop==2").status == 0
    assert audit(DEAD, "--history", "shop").out == done.out


def test_a_stale_copy_needs_history_and_fails_only_if_strict(shop, audit):
    assert [(row["verdict"], row["kind"]) for row in audit(COPY, *RELEASE).out] == [
        ("holds", "copy")
    ]
    done = audit(COPY, *RELEASE, "--history", "shop")
    assert (done.status, done.out[0]["verdict"]) == (0, "stale-copy")
    assert "from shop 2, and it lacks upstream's `amount += fee()`" in done.out[0]["reason"]
    assert audit(COPY, *RELEASE, "--history", "shop", "--strict").status == 1
    assert audit(COPY, "--release", "shop==2", "--history", "shop", "--strict").status == 0


def test_a_published_project_is_read_and_never_run(shop, command):
    shop.add("1", name="app", members={"app/__init__.py": f"open('ran', 'w')\n{DEAD}"})
    done = command("audit", "App==1", *RELEASE)
    assert done.out.startswith("app/__init__.py:3: target-missing on shop 4: shop.cart:tax\n")
    assert done.out.endswith("1 patch: 1 target-missing\n") and not os.path.exists("ran")


def test_libraries_that_are_not_at_hand(shop, audit):
    absent = "import nowhere\nnowhere.f = lambda: 0\n"
    assert (audit(absent).status, "not at hand: nowhere" in audit(absent).err) == (2, True)
    assert [audit(absent + COPY, *RELEASE, *flag).status for flag in ([], ["--strict"])] == [0, 1]
    assert (audit("x = 1").status, audit("x = 1").out) == (0, [])


def test_another_environment(index, audit, tmp_path):
    venv.create(tmp_path / "env")
    (site,) = (tmp_path / "env").glob("lib/*/site-packages")
    (site / "shop").mkdir()
    (site / "shop/__init__.py").write_text("raise SystemExit(9)")
    (site / "shop/cart.py").write_text(NEW)
    (site / "shop-7.dist-info").mkdir()
    (site / "shop-7.dist-info/METADATA").write_text("Name: shop\nVersion: 7\n")
    for python in ("env", "env/bin/python"):
        (row,) = audit(DEAD, "--python", python).out
        assert (row["verdict"], row["release"]) == ("target-missing", "shop==7")


def test_nothing_in_a_folder_stops_it(shop, audit):
    Path("project").mkdir()
    os.symlink(".", "project/cycle")
    os.symlink("nowhere", "project/dangling.py")
    os.mkfifo("project/pipe.py")
    files = {
        "broken.py": "def f(:",
        "two.py": "print 'x'",
        "null.py": b"\0",
        "deep.py": "x = " + "1 + " * 20_000 + "1",
        "env/pyvenv.cfg": "",
        "env/lib/patch.py": DEAD,
        "one.py": "from other import *\nfrom other import cart, a as b\ncart.tax = b",
        "other.py": "from one import *\nfrom one import b as a\nfrom shop import cart",
        "again.py": "import shop.cart\ndef put(m, n):\n    put(m, n)\n    setattr(m, n, lambda x: put(m, n))\nput(shop.cart, 'tax')",
        "loops.py": "import shop\nL = [1, 2, 3, 4, 5, 6, 7, 8, 9]\n"
        + "".join(f"{' ' * n}for x in L:\n" for n in range(12))
        + " " * 12
        + "shop.cart.duty = x",
        "windows.py": b"\xef\xbb\xbf" + DEAD.replace("\n", "\r\n").encode(),
        "latin.py": f"# coding: latin-1\n{DEAD}# \xe9".encode("latin-1"),
    }
    done = audit(files, *RELEASE)
    broken = [row["path"] for row in done.out if row["verdict"] == "target-missing"]
    assert broken == ["again.py", "latin.py", "one.py", "windows.py"]
    skipped = sorted(re.findall(r"skipped (\S+):", done.err))
    assert skipped == [
        "broken.py",
        "cycle",
        "dangling.py",
        "deep.py",
        "env",
        "null.py",
        "pipe.py",
        "two.py",
    ]


def test_one_file_is_audited_with_its_package(shop, audit, command):
    files = {"app/__init__.py": DEAD, "app/new.py": "def total(): ...", "app/sub/__init__.py": ""}
    audit(
        files
        | {"app/sub/p.py": "import shop.cart\nfrom ..new import total\nshop.cart.total = total"},
        *RELEASE,
    )
    (row,) = command("audit", "project/app/sub/p.py", *RELEASE, "--format", "json").out
    assert (row["path"], row["verdict"]) == ("p.py", "signature")


def test_names_and_reasons_stay_text(shop, audit):
    name = "a::b,[red]%\n::error::c.py"
    anchor = "[bold]::x %0A\\x1b[2J"
    source = f"import inspect, shop.cart\nexec(inspect.getsource(shop.cart.total).replace('{anchor}', ''))\nshop.cart.total = total"
    (row,) = audit({name: source}, *RELEASE).out
    assert row["path"] == name
    first, second, _ = audit({}, *RELEASE, form="text").out.splitlines()
    assert first.startswith("project/a::b,[red]%\\n::error::c.py:3:") and anchor in second
    warning, annotation, _ = audit({}, *RELEASE, form="github").out.splitlines()
    assert warning.startswith("::warning title=skipped::found no older baseline for shop")
    assert annotation.startswith(
        "::error file=project/a%3A%3Ab%2C[red]%25%0A%3A%3Aerror%3A%3Ac.py,line=3,title=anchor-missing::"
    )
    assert "[bold]::x %250A" in annotation


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nowhere"], "there is no file or folder nowhere"),
        (["shop==9"], "no release of shop is in the range"),
        (["shop==2.5"], "cannot be read"),
        (["fix.py", "--release", "shop>=1"], "give one release"),
        (["fix.py", "--python", "nowhere"], "cannot be used"),
        (["fix.py", "--history", "1.2"], "does not name releases"),
    ],
)
def test_a_wrong_call(shop, command, arguments, message):
    done = command("audit", *arguments)
    assert (done.status, done.out) == (2, "") and message in done.err
