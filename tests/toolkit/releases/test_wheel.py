"""Wheels that are absent, odd or too large."""

import struct
import zipfile

import pytest

from loopback_index import DRIFTED, STOCK, wheel_bytes
from rewriter.releases import downloads, limits

WHEEL = "shop-1.0-py3-none-any.whl"


def with_stated_sizes(members, size):
    """A wheel whose directory says that each member but the metadata unpacks to `size`."""
    content = bytearray(wheel_bytes("shop", "1.0", members))
    at = -1
    for _ in members:
        at = content.index(b"PK\x01\x02", at + 1)
        struct.pack_into("<I", content, at + 24, size)
    return bytes(content)


UNUSABLE = {
    "archive of another format": ("shop-1.0.tar.bz2", lambda: b"never read", "has no wheel"),
    "one large module": (
        WHEEL,
        lambda: wheel_bytes("shop", "1.0", {"shop/cart.py": b"#" * (limits.MAX_MODULE_BYTES + 1)}),
        "limit of 16 MiB",
    ),
    "many modules": (
        WHEEL,
        lambda: with_stated_sizes({f"shop/m{n}.py": "" for n in range(17)}, 2**24),
        "limit of 256 MiB",
    ),
    "large data": (
        WHEEL,
        lambda: with_stated_sizes({f"shop/{n}.bin": "" for n in range(3)}, 2**31),
        "limit of 4096 MiB",
    ),
    "unbounded compression": (
        WHEEL,
        lambda: wheel_bytes("shop", "1.0", {"shop/cart.py": STOCK}, method=zipfile.ZIP_BZIP2),
        "deflate",
    ),
}


@pytest.mark.parametrize(("file", "content", "words"), UNUSABLE.values(), ids=UNUSABLE)
def test_an_unusable_release_is_named_and_the_rest_go_on(index, check, file, content, words):
    index.add_file(file, content())
    index.add("2.0")
    done = check()
    assert [(each["release"], each["outcome"]) for each in done.out] == [
        ("shop==1.0", "unavailable"),
        ("shop==2.0", "applies"),
    ]
    assert words in done.out[0]["reason"]
    assert (done.status, check("shop", "--strict").status) == (0, 1)
    assert "shop-1.0.tar.bz2" not in index.downloads


def test_a_download_stops_at_its_limit(index, check, monkeypatch):
    monkeypatch.setattr(downloads, "MAX_DOWNLOAD_BYTES", 100)
    index.add("1.0")
    (found,) = check().out
    assert found["outcome"] == "unavailable" and "larger than the limit" in found["reason"]


def test_a_member_that_understates_its_size_is_damage(index, check):
    index.add_file(WHEEL, with_stated_sizes({"shop/cart.py": STOCK + "#" * 2**20}, len(STOCK)))
    done = check()
    assert (done.status, done.err.count("\n")) == (2, 1)
    assert f"{WHEEL} is damaged" in done.err


def test_no_name_in_a_wheel_becomes_a_file(index, check, tmp_path):
    names = ["../escape.py", "../../escape.py", "shop/../../../escape.py", f"{tmp_path}/escape.py"]
    index.add("1.0", members=dict.fromkeys(names, STOCK) | {"shop/cart.py": DRIFTED})
    (found,) = check().out
    assert found["outcome"] == "drifted" and "escape" not in found["reason"]
    assert [*tmp_path.rglob("escape*"), *tmp_path.parent.glob("escape*")] == []


@pytest.mark.parametrize(
    "members",
    [
        {"shop-1.0.data/purelib/shop/cart.py": STOCK},
        {"shop/cart/__init__.py": STOCK, "shop/cart.py": DRIFTED},
        {"shop/cart.py": "from ._cart import total\n", "shop/_cart.py": STOCK},
        {"shop/cart.py": ("# coding: latin-1\n# é\n" + STOCK).replace("\n", "\r\n").encode("l1")},
    ],
    ids=["purelib", "package before module", "re-export", "latin-1 and CRLF"],
)
def test_modules_are_found_as_python_would_find_them(index, check, members):
    index.add("1.0", members=members)
    assert [each["outcome"] for each in check().out] == ["applies"]


def test_a_wheel_for_this_platform_is_preferred_and_another_will_do(index, check):
    for version, source in (("1.0", DRIFTED), ("2.0", STOCK)):
        content = wheel_bytes("shop", version, {"shop/cart.py": source})
        index.add_file(f"shop-{version}-cp27-cp27m-win32.whl", content)
    index.add("1.0")
    assert [each["outcome"] for each in check().out] == ["applies", "applies"]


@pytest.mark.parametrize("extension", ["shop/_fast.abi3.so", "shop-1.0.data/platlib/shop/_fast.abi3.so", "shop-1.0.data/platlib/shop/_fast.pyd"])  # fmt: skip
def test_a_compiled_module_is_there(index, command, tmp_path, extension):
    (tmp_path / "patch.py").write_text("import shop._fast\nshop._fast.total = max\n")
    index.add("1.0", members={"shop/__init__.py": "", extension: b"\x7fELF"})
    (site,) = command("audit", "patch.py", "--release", "shop==1.0", "--format", "json").out
    assert site["verdict"] == "unknown"
