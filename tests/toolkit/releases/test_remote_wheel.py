"""Single files of a wheel by range requests, from servers that answer them well or badly."""

import base64
import gzip
import hashlib
import io
import itertools
import logging
import random
import shutil
import subprocess
import sys
import threading
import zipfile
from pathlib import Path

import pytest

from loopback_index import DRIFTED, FIX, FIXED, STOCK, reply, stall
from rewriter import RewriteError, Transform, replace, testing
from rewriter.releases import session, store
from rewriter.releases.index import Index
from rewriter.releases.limits import UnavailableError
from rewriter.releases.patience import Patience

NOISE = random.Random(0).randbytes(600_000)  # More than a request is worth, so no span crosses it.
CHECK = [sys.executable, "-m", "rewriter", "check", "fix.py", "--releases", "shop"]
FIRST_BYTE = "bytes=0-0"


def around_noise(modules):
    return {"shop/before.bin": NOISE, **modules, "shop/after.bin": NOISE}


def large_wheel(modules, version="1.0", recorded=None, comment=b""):
    """A wheel with a RECORD. `recorded` has the texts that RECORD describes instead of the real ones."""
    metadata = f"Metadata-Version: 2.1\nName: shop\nVersion: {version}\n"
    members = around_noise(modules) | {f"shop-{version}.dist-info/METADATA": metadata}
    record = f"shop-{version}.dist-info/RECORD"
    rows = [f"{record},,\n"]
    for name, text in (members | (recorded or {})).items():
        content = text if isinstance(text, bytes) else text.encode()
        digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
        rows.append(f"{name},sha256={digest},{len(content)}\n")
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.comment = comment
        for name, text in (members | {record: "".join(rows)}).items():
            archive.writestr(zipfile.ZipInfo(name), text)
    return buffer.getvalue()


@pytest.fixture
def publish(index):
    """Publishes a large wheel, on a server that takes ranges."""
    index.takes_ranges = True

    def add(modules=None, version="1.0", entry=None, **options):
        content = large_wheel(modules or {"shop/cart.py": STOCK}, version, **options)
        return index.add_file(f"shop-{version}-py3-none-any.whl", content, **(entry or {}))

    return add


def outcomes(done):
    return [row["outcome"] for row in done.out]


def stored(pattern):
    return list(Path("cache/releases").glob(pattern))


@pytest.mark.parametrize("entry", [{}, {"hashes": {}}], ids=["hashed", "unhashed"])
def test_one_module_takes_three_requests_and_then_none(index, check, publish, entry):
    file = publish(entry=entry)
    first = check()
    assert (outcomes(first), len(index.ranges), stored("*.whl")) == (["applies"], 3, [])
    assert index.file_bytes_sent < 0.05 * len(index.files[file])
    assert (check(), len(index.ranges)) == (first, 3)
    index.stop()
    assert check().out == first.out


def test_a_module_that_an_earlier_release_had_is_not_fetched_again(index, check, publish):
    publish(version="1.0")
    check()
    index.ranges.clear()
    publish(version="2.0")
    assert (outcomes(check()), len(index.ranges)) == (["applies", "applies"], 2)


def test_zip64_with_a_long_comment(index, check, publish, monkeypatch):
    with monkeypatch.context() as writing:
        writing.setattr(zipfile, "ZIP64_LIMIT", 0)
        file = publish(comment=b"#" * 60_000)
    assert b"PK\x06\x06" in index.files[file]
    assert (outcomes(check()), None in index.ranges) == (["applies"], False)


def test_a_small_wheel_is_taken_whole(index, check):
    index.takes_ranges = True
    index.add("1.0")
    assert (outcomes(check()), index.ranges) == (["applies"], [FIRST_BYTE, None])


def test_a_server_that_ignores_ranges_is_asked_once(index, check, publish):
    publish()
    index.takes_ranges = False
    assert (outcomes(check()), len(index.ranges), len(stored("*.whl"))) == (["applies"], 1, 1)


def garbled(handler):
    handler.body = handler.body[::-1]
    handler.answer_range()


def compressed(handler):
    handler.body = gzip.compress(handler.body[:1000], 1) + handler.body
    handler.answer_range(Content_Encoding="gzip")


def tampered(handler):
    handler.body = handler.body.replace(b"sum(kept)", b"max(kept)")
    handler.answer_range()


def too_short(handler):
    stated = f"bytes {handler.asked.start}-{handler.asked.stop - 1}/{len(handler.body)}"
    handler.body = handler.body[handler.asked][:-1]
    handler.answer(status=206, Content_Range=stated)


WRONG_ANSWERS = {
    "416": reply(416),
    "501": reply(501),
    "403": reply(403),
    "the whole file as a range": lambda handler: handler.answer(status=206),
    "the range as the whole file": lambda handler: handler.answer_range(status=200),
    "another range": lambda handler: handler.answer_range(Content_Range="bytes 5-9/1000000"),
    "no size": lambda handler: handler.answer_range(Content_Range="bytes 0-0/*"),
    "cut off": lambda handler: handler.answer_range(sent=0),
    "too short": too_short,
    "garbled": garbled,
    "compressed": compressed,
    "tampered": tampered,
}


@pytest.mark.parametrize("good_answers", [0, 2], ids=["at once", "for the module"])
@pytest.mark.parametrize("wrong_answer", WRONG_ANSWERS.values(), ids=WRONG_ANSWERS)
def test_a_wrong_answer_leads_to_the_whole_wheel(index, check, publish, wrong_answer, good_answers):
    def answer(handler):
        if handler.headers["Range"] is None:
            handler.answer()
        elif len(index.ranges) <= good_answers:
            handler.answer_range()
        else:
            wrong_answer(handler)

    index.faults[publish()] = answer
    done = check()
    assert (outcomes(done), done.err) == (["applies"], "")
    assert (index.ranges[0], index.ranges[-1], index.ranges.count(None)) == (FIRST_BYTE, None, 1)


@pytest.mark.parametrize(
    "recorded", [{"shop/cart.py": FIXED}, {"shop/gone.py": ""}], ids=["wrong hash", "extra module"]
)
def test_a_record_that_does_not_fit_leads_to_the_whole_wheel(index, check, publish, recorded):
    publish({"shop/cart.py": FIXED}, "0.9")  # This puts what RECORD describes into the cache.
    check()
    publish(recorded=recorded)
    assert outcomes(check()) == ["not-needed", "applies"]
    assert index.ranges.count(None) == 1


def test_a_module_that_fails_record_must_pass_the_index_s_hash(index, check, publish):
    file = publish()
    index.files[file] = large_wheel({"shop/cart.py": FIXED}, recorded={"shop/cart.py": STOCK})
    done = check()
    assert (done.status, done.out) == (2, "") and "wrong hash" in done.err


def test_a_wheel_that_changes_between_requests_gives_no_mixture(index, check, publish):
    def version(module, source):  # Both versions have the same size.
        modules = {"shop/cart.py": f"from .{module} import total\n", "shop/gap.bin": NOISE}
        return modules | {"shop/a.py": source, "shop/b.py": STOCK}

    def replace_after_the_first_module(handler):
        if len(index.ranges) == 3:
            index.faults.clear()
            publish(version("b", FIXED), entry={"hashes": {}})
        handler.answer_range()

    index.faults[publish(version("a", STOCK), entry={"hashes": {}})] = (
        replace_after_the_first_module
    )
    done = check()
    assert (done.status, done.out) == (2, "")
    assert done.err == "rewriter: shop-1.0-py3-none-any.whl has changed on the server: run the command again\n"  # fmt: skip
    assert [row["target"] for row in check().out] == ["shop.b:total"]


def test_signed_urls_and_logins(index, serve, check, publish, monkeypatch, caplog):
    storage = serve()
    storage.takes_ranges = True
    file = publish(entry={"url": "../../files/shop-1.0-py3-none-any.whl?token=hunter3"})
    storage.files[file] = index.files[file]
    signatures = itertools.count()
    index.faults[file] = lambda handler: reply(
        302, Location=f"http://{storage.host}/files/{file}?signature=hunter4-{next(signatures)}"
    )(handler)
    index.credentials = b"ada:hunter2"
    monkeypatch.setenv("PIP_INDEX_URL", f"http://ada:hunter2@{index.host}/simple")
    caplog.set_level(logging.DEBUG)
    assert outcomes(check()) == ["applies"]
    assert [path.rpartition("-")[2] for path in storage.requests] == ["0", "1", "2"]
    assert None not in storage.ranges and set(storage.authorizations) == {None}
    kept = [path.read_bytes() for path in Path("cache").rglob("*") if path.is_file()]
    assert "hunter" not in caplog.text and not any(b"hunter" in content for content in kept)


MANY = {f"shop/m{number}.py": f"# {number}\n" for number in range(200)} | {"shop/m12.py": STOCK}
CHAIN = {f"shop/m{number}.py": f"from .m{number + 1} import total\n" + "#" * 300 for number in range(12)}  # fmt: skip
BULKY = {f"shop/m{number}.py": STOCK + f"# {number}" + "#" * 400_000 for number in range(4)}
PATCH = "import shop.cart\nshop.cart.gone = 1\nshop.cart.total = lambda prices: 0\n"
CHECKING = "check", "fix.py", "--releases", "shop"
# The modules, the target, the command, and the requests that it makes: in all, and for the whole.
MUCH_OF_A_WHEEL = {
    "a glob": (MANY, "shop.*:total", CHECKING, (3, 0)),
    "a glob of most of the bytes": (BULKY, "shop.*:total", CHECKING, (3, 1)),
    "the search after a drift": (MANY | {"shop/cart.py": DRIFTED}, "shop.cart:total", CHECKING, (4, 0)),
    "another target matches": (BULKY, ["shop.m0:gone", "shop.m0:total"], CHECKING, (3, 0)),
    "one module after another": (MANY | CHAIN, "shop.m0:total", CHECKING, (11, 0)),
    "the audit": (MANY | {"shop/cart.py": STOCK}, "shop.cart:total", ("audit", "patch.py", "--release", "shop==1.0"), (4, 0)),
}  # fmt: skip


@pytest.mark.parametrize(
    ("modules", "target", "arguments", "requests"), MUCH_OF_A_WHEEL.values(), ids=MUCH_OF_A_WHEEL
)
def test_few_requests_give_what_the_whole_wheel_gives(
    index, command, publish, modules, target, arguments, requests
):
    Path("fix.py").write_text(FIX.replace('"shop.cart:total"', repr(target)))
    Path("patch.py").write_text(PATCH)
    publish(modules)
    by_ranges = command(*arguments, "--format", "json")
    assert (len(index.ranges), index.ranges.count(None)) == requests
    assert (command(*arguments, "--format", "json"), len(index.ranges)) == (by_ranges, requests[0])
    shutil.rmtree("cache")
    index.takes_ranges = False
    assert by_ranges.out and command(*arguments, "--format", "json") == by_ranges


def test_a_golden_file_takes_the_whole_wheel_which_is_then_used(index, check, publish):
    publish()
    fix = Transform("fix", target="shop.cart:total", edits=[replace("sum($X)", "max($X)")])
    check()
    testing.assert_golden(fix, "fix.toml", releases="shop", update=True)
    assert index.ranges[3:] == [None]
    for piece in stored("*.piece"):
        piece.unlink()
    assert (outcomes(check()), len(index.ranges)) == (["applies"], 4)


def test_a_hash_on_a_local_page_takes_the_whole_wheel(index, check, publish, monkeypatch):
    file = publish()
    sha256 = hashlib.sha256(index.files[file]).hexdigest()
    Path("links.html").write_text(
        f'<a href="http://{index.host}/files/{file}#sha256={sha256}">x</a>'
    )
    monkeypatch.setenv("PIP_FIND_LINKS", "links.html")
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    assert (outcomes(check()), index.ranges) == (["applies"], [None])


def test_pieces_that_are_damaged_or_evicted_are_fetched_again(index, check, publish, monkeypatch):
    publish()
    first = check()
    for piece in stored("*.piece"):
        piece.write_bytes(piece.read_bytes().replace(b"sum", b"max") + b"\n")
    monkeypatch.setattr(store, "MAX_BYTES", 0)
    assert (check(), len(index.ranges), stored("*")) == (first, 6, [])
    assert (check(), len(index.ranges)) == (first, 9)


def test_a_cache_that_cannot_be_written_only_costs_time(index, check, publish):
    Path("cache").write_text("a file")
    publish()
    assert (outcomes(check()), len(index.ranges)) == (["applies"], 3)


def test_modules_of_several_releases_are_fetched_in_parallel(index, check, publish):
    together = threading.Barrier(3, timeout=20)

    def answer(handler):
        together.wait()
        handler.answer_range()

    for version in "123":
        index.faults[publish({"shop/cart.py": f"{STOCK}# {version}\n"}, version)] = answer
    assert (outcomes(check()), len(index.ranges)) == (["applies"] * 3, 9)


def test_of_two_checks_that_share_a_cache_one_is_killed(index, check, publish):
    asked, killed = threading.Event(), threading.Event()

    def hold_the_first_module(handler):
        if len(index.ranges) == 3:
            asked.set()
            killed.wait(60)
        handler.answer_range()

    index.faults[publish()] = hold_the_first_module
    with subprocess.Popen(CHECK) as process:
        assert asked.wait(60)
        beside = check()
        process.kill()
    killed.set()
    assert (outcomes(beside), check(), len(index.ranges)) == (["applies"], beside, 4)


def newest_library(opened):
    return opened.library(opened.releases("shop")[-1])


def test_a_library_tells_which_modules_exist_without_fetching_them(index, publish):
    publish({"shop/cart.py": STOCK, "shop/_fast.abi3.so": ""})
    with Index() as opened:
        library = newest_library(opened)
        modules = ["shop", "shop.cart", "shop._fast", "shop.gone", "till"]
        assert [library.has(module) for module in modules] == [True, True, True, False, False]
        assert (str(library.release("shop.cart")), library.release("till")) == ("shop 1.0", None)
    assert len(index.ranges) == 2


def test_a_wheel_keeps_its_identity_once_it_is_stored_whole(index, publish):
    publish(BULKY)
    with Index() as opened:
        library = newest_library(opened)
        in_parts = library.identity("shop")
        assert len(list(library.walk("shop"))) == len(BULKY)
    assert index.ranges[2:] == [None]
    with Index() as opened:
        assert newest_library(opened).identity("shop") == in_parts
        assert opened.open_whole(opened.releases("shop")[-1]).identity != in_parts


def test_offline_only_the_cache_is_read(index, publish):
    publish({"shop/cart.py": STOCK, "shop/till.py": FIXED})
    with Index(Patience.OFFLINE) as opened, pytest.raises(RewriteError, match="is offline"):
        opened.releases("shop")
    assert index.requests == []
    with Index() as opened:
        newest_library(opened).source("shop.cart")
    index.requests.clear()
    with Index(Patience.OFFLINE) as opened:
        library = newest_library(opened)
        assert library.source("shop.cart").text == STOCK
        with pytest.raises(RewriteError, match="is offline"):
            library.source("shop.till")
    assert index.requests == []


def test_a_dispensable_release_is_unavailable_once_its_server_fails(index, publish):
    publish({"shop/cart.py": STOCK, "shop/till.py": FIXED})
    with Index() as opened:
        release = opened.releases("shop")[-1]
        archive = opened.open_dispensable(release, whole_limit=100)  # Parts are not limited.
        assert archive.source("shop.cart").text == STOCK
        index.faults[release.filename] = 503
        with pytest.raises(UnavailableError, match="it answers 503"):
            archive.source("shop.till")


def test_offline_a_local_folder_is_read(index, monkeypatch):
    Path("wheels").mkdir()
    Path("wheels/shop-1.0-py3-none-any.whl").write_bytes(large_wheel({"shop/cart.py": STOCK}))
    monkeypatch.setenv("PIP_FIND_LINKS", "wheels")
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    with Index(Patience.OFFLINE) as opened:
        assert newest_library(opened).source("shop.cart").text == STOCK


def test_with_brief_patience_a_host_that_stalls_is_asked_once(index, publish, monkeypatch):
    monkeypatch.setenv("PIP_RETRIES", "2")
    for version in "123":
        index.faults[publish(version=version)] = stall
    with Index() as opened:
        releases = opened.releases("shop")  # Saved, in case the short timeout ends this too.
    monkeypatch.setattr(session, "_BRIEF_TIMEOUT_SECONDS", 0.3)
    with Index(Patience.BRIEF) as opened:
        for release in releases:
            with pytest.raises(RewriteError, match=r"it stalled for 0\.3 s"):
                opened.library(release)
    assert len(index.downloads) <= 1
