"""Releases that have only a source archive: their layouts, their refusal, and every command."""

import gzip
import hashlib
import io
import stat
import struct
import tarfile
import tomllib
import zipfile
from pathlib import Path

import pytest

from loopback_index import DRIFTED, FIX, STOCK, sdist_bytes
from rewriter import RewriteError, Transform, replace, testing

MIB = 2**20
DECOY = {"shop/cart.py": DRIFTED}  # Where the package would be, if nothing were declared.
ELSEWHERE = DECOY | {"code/shop/cart.py": STOCK}
RENAMED = DECOY | {"code/cart.py": STOCK}


def outcomes(done):
    return [(row["release"], row["outcome"]) for row in done.out]


LAYOUTS = {
    "flat": {"shop/cart.py": STOCK},
    "flat, beside a src folder for C": {"shop/cart.py": STOCK, "src/generate.py": ""},
    "src": {"src/shop/cart.py": STOCK},
    "lib": {"lib/shop/cart.py": STOCK},
    "beside the egg-info": ELSEWHERE | {"code/shop.egg-info/top_level.txt": "shop\n"},
    "another's egg-info": {"shop/cart.py": STOCK, "t/shop/cart.py": DRIFTED, "t/till.egg-info/top_level.txt": "shop"},
    "setup.py": ELSEWHERE | {"setup.py": "setup(package_dir={'': 'code'})"},
    "setup.py renames a folder": RENAMED | {"setup.py": "setup(package_dir={'shop': './code/'})"},
    "setup.py computes it": {"src/shop/cart.py": STOCK, "setup.py": "setup(package_dir=where())"},
    "setup.cfg": ELSEWHERE | {"setup.cfg": "[options]\npackage_dir =\n    = code\n"},
    "package-dir": RENAMED | {"pyproject.toml": "[tool.setuptools]\npackage-dir = {shop = 'code'}"},
    "packages.find": ELSEWHERE | {"pyproject.toml": "[tool.setuptools.packages.find]\nwhere = ['code']"},
    "Hatch": ELSEWHERE | {"pyproject.toml": "[tool.hatch.build.targets.wheel]\npackages = ['code/shop']"},
    "Poetry": ELSEWHERE | {"pyproject.toml": "[tool.poetry]\npackages = [{include = 'shop', from = 'code'}]"},
    "maturin": ELSEWHERE | {"pyproject.toml": "[tool.maturin]\npython-source = 'code'"},
    "malformed settings": {"shop/cart.py": STOCK, "pyproject.toml": "[tool.setuptools]\npackage-dir = 3", "setup.cfg": "?", "setup.py": "print 1"},
}  # fmt: skip


@pytest.mark.parametrize("members", LAYOUTS.values(), ids=LAYOUTS)
def test_the_package_is_found(index, check, members):
    index.add_sdist("1.0", members=members)
    assert outcomes(check()) == [("shop==1.0", "applies")]


@pytest.mark.parametrize("top", ["shop-1.0/", "./shop-1.0/", ""])
@pytest.mark.parametrize("suffix", [".tar.gz", ".zip"])
def test_the_diff_is_that_of_a_wheel(index, command, suffix, top):
    members = {"setup.py": "", "src/shop/cart.py": STOCK}
    index.add_file(f"shop-1.0{suffix}", sdist_bytes(members, top, suffix))
    index.add("2.0")
    done = command("diff", "fix.py", "--release", "shop==1.0")
    assert "+    return max(kept)\n" in done.out
    assert done == command("diff", "fix.py", "--release", "shop==2.0")


@pytest.mark.parametrize("entry", [{}, {"hashes": {}}], ids=["hashed", "unhashed"])
def test_a_wheel_comes_first_and_a_second_run_works_offline(index, check, entry):
    index.add_sdist("1.0", DRIFTED)
    wanted = [index.add("1.0"), index.add_sdist("2.0", **entry)]
    index.add_sdist("2.0", DRIFTED, suffix=".zip")
    first = check()
    assert outcomes(first) == [("shop==1.0", "applies"), ("shop==2.0", "applies")]
    assert sorted(index.downloads) == wanted
    index.stop()
    assert check().out == first.out


def test_a_wrong_hash_ends_the_check(index, check):
    index.add_sdist("1.0", hashes={"sha256": "0" * 64})
    done = check()
    assert done.status == 2 and "wrong hash" in done.err


def test_its_requirements_choose_the_companion(index, check):
    Path("fix.py").write_text(FIX.replace("unless=", "requires='till', unless="))
    index.add_sdist("1.0", members={"shop/cart.py": STOCK, "PKG-INFO": "Requires-Dist: till<3\n"})
    index.add("1", name="till")
    index.add_sdist("2", name="till")
    index.add("3", name="till")
    assert [row["versions"] for row in check().out] == [{"shop": "1.0", "till": "2"}]


def header(name, **fields):
    member = tarfile.TarInfo(name)
    for field, value in fields.items():
        setattr(member, field, value)
    return member.tobuf(tarfile.GNU_FORMAT)


def tar(*blocks):
    """A .tar.gz that has a sound package, and then these blocks."""
    package = header("shop-1.0/shop/cart.py", size=len(STOCK)) + STOCK.encode().ljust(512, b"\0")
    return gzip.compress(b"".join([package, *blocks, bytes(1024)]), compresslevel=1)


def gzip_bomb():
    """A member of 3 GiB of zeros, in 3 MiB. gzip's streams may be joined."""
    return (
        gzip.compress(header("shop-1.0/data", size=3072 * MIB)) + gzip.compress(bytes(MIB)) * 3072
    )


def zip_with(name, content="", method=zipfile.ZIP_DEFLATED, mode=0):
    buffer = io.BytesIO(sdist_bytes({"shop/cart.py": STOCK}, suffix=".zip"))
    with zipfile.ZipFile(buffer, "a") as archive:
        member = zipfile.ZipInfo(name)
        member.external_attr = mode << 16
        archive.writestr(member, content, method)
    return buffer.getvalue()


def zip_of_a_million():
    """A zip file whose table of contents repeats one entry."""
    content = sdist_bytes({"a": ""}, top="", suffix=".zip")
    start, end = content.index(b"PK\x01\x02"), content.index(b"PK\x05\x06")
    table = content[start:end] * 10**6
    return (
        content[:start]
        + table
        + struct.pack("<4s4H2LH", b"PK\x05\x06", 0, 0, 1, 1, len(table), start, 0)
    )


REFUSED = {
    "symbolic link": (".tar.gz", lambda: tar(header("shop-1.0/x.py", type=tarfile.SYMTYPE, linkname="../../escape")), "has a link, 'shop-1.0/x.py'"),
    "hard link": (".tar.gz", lambda: tar(header("shop-1.0/x.py", type=tarfile.LNKTYPE, linkname="escape")), "has a link, 'shop-1.0/x.py'"),
    "path upwards": (".tar.gz", lambda: tar(header("shop-1.0/../../escape")), "has a path that leaves it, 'shop-1.0/../../escape'"),
    "absolute path": (".tar.gz", lambda: tar(header("/escape")), "has a path that leaves it, '/escape'"),
    "gzip bomb": (".tar.gz", gzip_bomb, "unpacks past the limit of 512 MiB"),
    "large module": (".tar.gz", lambda: tar(header("shop-1.0/x.py", size=17 * MIB)), "unpacks past the limit of 16 MiB"),
    "huge header": (".tar.gz", lambda: tar(header("pax", type=tarfile.XHDTYPE, size=4000 * MIB)), "has a header of over 16,384 bytes"),
    "millions of members": (".tar.gz", lambda: gzip.compress(header("shop-1.0", type=tarfile.DIRTYPE) * 2000) * 1000, "is past the limit of 30,000 members"),
    "garbled header": (".tar.gz", lambda: tar(b"?" * 512, header("shop-1.0/x.py")), "is damaged: a header is garbled"),
    "not gzip": (".tar.gz", lambda: b"<html>", "is damaged: Not a gzipped file (b'<h')"),
    "zip with a link": (".zip", lambda: zip_with("shop-1.0/x.py", "../../escape", mode=stat.S_IFLNK), "has a link, 'shop-1.0/x.py'"),
    "zip with a Windows path": (".zip", lambda: zip_with("C:/escape"), "has a path that leaves it, 'C:/escape'"),
    "zip with a large module": (".zip", lambda: zip_with("shop-1.0/x.py", bytes(17 * MIB)), "unpacks past the limit of 16 MiB"),
    "zip with bzip2": (".zip", lambda: zip_with("shop-1.0/x.py", method=zipfile.ZIP_BZIP2), "is compressed with another method than deflate"),
    "zip of a million members": (".zip", zip_of_a_million, "is past the limit of 30,000 members"),
}  # fmt: skip


@pytest.mark.parametrize(("suffix", "content", "reason"), REFUSED.values(), ids=REFUSED)
def test_a_refused_archive_is_named_and_the_rest_go_on(
    index, check, tmp_path, suffix, content, reason
):
    index.add_file(f"shop-1.0{suffix}", content())
    index.add("2.0")
    done = check()
    assert outcomes(done) == [("shop==1.0", "unavailable"), ("shop==2.0", "applies")]
    assert done.out[0]["reason"].endswith(f"the source archive {reason}")
    assert {path.name for path in tmp_path.iterdir()} - {"__pycache__"} == {"cache", "fix.py", "no-authorities", "pyproject.toml"}  # fmt: skip
    assert [*tmp_path.rglob("escape"), *tmp_path.parent.glob("escape")] == []


PATCH = "import shop.cart\n\ndef total(prices):\n    kept = list(prices)\n    return max(kept)\n\nshop.cart.total = total\n"
BESIDE = dict.fromkeys(["setup.py", "tests/test_a.py", "docs/conf.py", "examples/a.py", "scripts/a.py"], PATCH)  # fmt: skip
PROJECTS = {
    "flat": {"till/patch.py": PATCH},
    "src": {"src/till/patch.py": PATCH},
    "careless top_level.txt": {"till/patch.py": PATCH, "other/a.py": PATCH, "till.egg-info/top_level.txt": "tests\ntill\n"},
}  # fmt: skip


@pytest.mark.parametrize("members", PROJECTS.values(), ids=PROJECTS)
def test_the_audit_reads_only_a_project_s_packages(index, command, members):
    index.add_sdist("1.0", name="till", members=BESIDE | members)
    index.add_sdist("1.0")
    index.add_sdist("2.0", "def other():\n    pass\n")
    flags = "--release", "shop==2.0", "--history", "shop", "--format", "json"
    (site,) = command("audit", "till==1.0", *flags).out
    assert (site["path"], site["verdict"]) == ("till/patch.py", "target-missing")
    assert "held on shop 1.0" in site["reason"]


def test_history_stands_in_by_its_newest_release_that_can_be_read(index, command):
    Path("patch.py").write_text(PATCH)
    index.add_sdist("1.0")
    index.add_file("shop-2.0.tar.gz", tar(header("/escape")))
    (site,) = command("audit", "patch.py", "--history", "shop", "--format", "json").out
    assert (site["release"], site["verdict"]) == ("shop==1.0", "holds")


def test_derive(index, command):
    Path("patch.py").write_text(PATCH)
    index.add_sdist("1.0")
    done = command("derive", "patch.py:7", "--release", "shop==1.0")
    assert done.status == 0 and '"shop.cart:total"' in done.out and "max" in done.out


def test_the_diff_since_a_review(index, command):
    Path("fix.py").write_text(
        "from rewriter import Transform, wrap\n"
        "def around(original, prices):\n    return original(prices)\n"
        "FIX = Transform('fix', target='shop.cart:total', edits=[wrap(around, reviewed='1.0:0123456789')])\n"
    )
    index.add_sdist("1.0")
    index.add_sdist("2.0", DRIFTED)
    done = command("diff", "fix.py", "--release", "shop==2.0")
    assert "upstream's changes from 1.0 to 2.0" in done.err
    assert "+    return sum(kept, start=1)" in done.err


def golden(update=False):
    fix = Transform("fix", target="shop.cart:total", edits=[replace("sum($X)", "max($X)")])
    testing.assert_golden(fix, "fix.toml", releases="shop", update=update)


def test_an_empty_pin_stays_unavailable_until_an_update_pins_the_archive(index):
    Path("releases.toml").write_text('format = 1\n\n[releases.shop."1.0"]\n')
    Path("fix.toml").write_text(
        'format = 1\ntransform = "fix"\n\n[[results]]\npackage = "shop"\nreleases = ["1.0"]\noutcome = "unavailable"\n'
    )
    file = index.add_sdist("1.0")
    golden()
    assert index.requests == []

    golden(update=True)
    pin = {"wheel": file, "sha256": hashlib.sha256(index.files[file]).hexdigest()}
    pins = tomllib.loads(Path("releases.toml").read_text())
    assert pins == {"format": 1, "releases": {"shop": {"1.0": pin}}}
    assert 'outcome = "applies"' in Path("fix.toml").read_text()
    golden()

    Path("cache").rename("old-cache")
    index.add_sdist("1.0", STOCK + "# packed again\n")
    with pytest.raises(RewriteError, match="wrong hash"):
        golden()
