"""An index that misbehaves, and what the cache is worth afterwards."""

import hashlib
import os
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

import loopback_index
from loopback_index import DRIFTED, STOCK, LoopbackIndex, wheel_bytes

WHEEL = "shop-2.0-py3-none-any.whl"
CHECK = [sys.executable, "-m", "rewriter", "check", "fix.py", "--releases", "shop"]


def outcomes(done):
    return {each["release"].partition("==")[2]: each["outcome"] for each in done.out}


def one_line(done):
    assert (done.status, done.out, done.err.count("\n")) == (2, "", 1), done
    return done.err


def fault(where, what):
    return lambda index: index.faults.update({where: what})


def not_a_listing(handler):
    handler.body = b'{"files": 3}'
    handler.answer()


FAULTS = {
    "no such package": (lambda index: index.entries.clear(), "no package named shop"),
    "server error": (fault("shop", 503), "503 Service Unavailable"),
    "listing stalls": (fault("shop", loopback_index.stall), "stalled"),
    "listing is cut off": (fault("shop", loopback_index.cut_off), "truncated"),
    "listing is something else": (fault("shop", not_a_listing), "not a list of files"),
    "wheel stalls": (fault(WHEEL, loopback_index.stall_midway), "stalled"),
    "wheel trickles": (fault(WHEEL, loopback_index.trickle), "stalled"),
    "wheel is cut off": (fault(WHEEL, loopback_index.cut_off), "truncated"),
    "wheel is gone": (fault(WHEEL, 404), "404 Not Found"),
    "wrong sha256": (lambda index: index.add("2.0", hashes={"sha256": "0" * 64}), "wrong hash"),
    "wrong md5": (lambda index: index.add("2.0", hashes={"md5": "0" * 32}), "wrong hash"),
    "hash is a path": (lambda index: index.add("2.0", hashes={"sha256": "../x\n"}), "wrong hash"),
    "truncated after hashing": (
        lambda index: index.files.update({WHEEL: index.files[WHEEL][:-30]}),
        "truncated",
    ),
    "truncated before hashing": (
        lambda index: index.add_file(WHEEL, index.files[WHEEL][:-30]),
        "truncated",
    ),
    "truncated without a hash": (
        lambda index: index.add_file(WHEEL, index.files[WHEEL][:-30], hashes={}),
        "truncated",
    ),
}


@pytest.mark.parametrize(("spoil", "words"), FAULTS.values(), ids=FAULTS)
def test_a_fault_is_one_line_and_spoils_no_later_run(index, check, monkeypatch, spoil, words):
    index.credentials = b"ada:hunter2"
    monkeypatch.setenv("PIP_INDEX_URL", f"http://ada:hunter2@{index.host}/simple")
    monkeypatch.setenv("PIP_TIMEOUT", "1" if words == "stalled" else "30")
    index.add("1.0")
    index.add("2.0")
    spoil(index)
    line = one_line(check())
    assert words in line
    assert "hunter2" not in line and "ada" not in line

    monkeypatch.setenv("PIP_TIMEOUT", "30")
    index.faults.clear()
    index.add("1.0")
    index.add("2.0")
    done = check()
    assert (done.status, outcomes(done), done.err) == (0, {"1.0": "applies", "2.0": "applies"}, "")
    kept = [path.read_bytes() for path in Path("cache").rglob("*") if path.is_file()]
    assert not any(b"hunter2" in content for content in kept)


def test_a_server_that_is_down(index, check):
    index.stop()
    assert f"cannot list shop at {index.url}: no connection" in one_line(check())


def test_no_release_in_range(index, check):
    index.add("1.0")
    index.add("2.0rc1")
    assert "they go from 1.0 to 2.0rc1" in one_line(check("shop>=3"))
    assert "name a pre-release or a yanked one with ==" in one_line(check("shop>1"))
    assert check().status == 0


def test_a_passing_fault_is_tried_again(index, check, monkeypatch):
    def once(handler):
        index.faults.clear()
        loopback_index.cut_off(handler)

    monkeypatch.setenv("PIP_RETRIES", "1")
    index.faults[index.add("2.0")] = once
    assert outcomes(check()) == {"2.0": "applies"}
    assert index.downloads == [WHEEL, WHEEL]


@pytest.mark.parametrize("html", [False, True], ids=["json", "html"])
def test_pre_releases_and_yanked_releases_count_only_when_named_exactly(index, check, html):
    index.html = html
    for version in ("1.9", "1.10", "1.10.post1", "2.0rc1", "2.1.dev0"):
        index.add(version)
    index.add("1.11", yanked=True)
    assert list(outcomes(check("shop>=1.0rc1"))) == ["1.9", "1.10", "1.10.post1"]
    assert list(outcomes(check("shop==1.*"))) == ["1.9", "1.10", "1.10.post1"]
    assert list(outcomes(check("shop==2.0rc1"))) == ["2.0rc1"]
    assert list(outcomes(check(" Shop == 1.11.0 "))) == ["1.11"]


@pytest.mark.parametrize("entry", [{}, {"hashes": {}}], ids=["hashed", "unhashed"])
def test_the_next_run_fetches_nothing_and_works_offline(index, check, entry):
    index.add("1.0", **entry)
    index.add("2.0", DRIFTED, **entry)
    first = check()
    assert check() == first
    assert len(index.downloads) == 2
    index.faults["shop"] = 403  # As a firewall answers.
    assert check().out == first.out
    index.stop()
    offline = check()
    assert (offline.status, offline.out) == (1, first.out)
    assert "using its list of 20" in offline.err


def test_offline_a_release_that_was_never_fetched_cannot_be_had(index, check):
    index.add("1.0")
    index.add("2.0")
    check("shop<2")
    index.stop()
    assert f"cannot fetch {WHEEL}" in one_line(check())


def test_a_new_release_is_seen_at_once(index, check):
    index.add("1.0")
    check()
    index.add("2.0", DRIFTED)
    assert outcomes(check()) == {"1.0": "applies", "2.0": "drifted"}


def test_wheels_are_fetched_in_parallel(index, check):
    together = threading.Barrier(3, timeout=20)
    for version in ("1", "2", "3"):
        index.faults[index.add(version)] = lambda handler: (together.wait(), handler.answer())
    assert check().status == 0


def test_a_damaged_cache_is_filled_again(index, check):
    index.add("1.0")
    index.add("2.0", hashes={})
    first = check()
    for path in Path("cache/releases").iterdir():
        path.write_bytes(path.read_bytes()[:-9])
    assert check() == first


def test_a_cache_that_cannot_be_written_only_costs_time(index, check):
    Path("cache").write_text("a file")
    index.add("1.0")
    assert outcomes(check()) == {"1.0": "applies"}


def test_two_checks_share_a_cache(index):
    together = threading.Barrier(2, timeout=60)
    for version in ("1", "2", "3"):
        index.add(version)
    index.faults[index.add("4")] = lambda handler: (together.wait(), handler.answer())
    checks = [subprocess.Popen(CHECK, stdout=subprocess.PIPE, text=True) for _ in range(2)]
    tables = [each.communicate(timeout=120)[0] for each in checks]
    assert [each.returncode for each in checks] == [0, 0]
    assert tables[0] == tables[1] and "shop 1 to 4" in tables[0]
    assert len(list(Path("cache/releases").glob("*.whl"))) == 4


def test_a_check_killed_during_a_download_leaves_a_usable_cache(index, check):
    halfway = threading.Event()

    def hold(handler):
        loopback_index.cut_off(handler)
        halfway.set()
        loopback_index.stall(handler)

    index.add("1.0")
    index.faults[index.add("2.0")] = hold
    with subprocess.Popen(CHECK) as process:
        assert halfway.wait(60)
        process.kill()
    index.faults.clear()
    (left,) = Path("cache/releases").glob("partial-*")
    os.utime(left, (0, time.time() - 2 * 24 * 3600))
    assert outcomes(check()) == {"1.0": "applies", "2.0": "applies"}
    assert not left.exists()


KILLED_AT_EACH_STEP = """
import itertools, os, signal, sys
import rewriter.commands.check, rewriter.releases.survey
from rewriter.commands import main

def check():
    return main(["check", "fix.py", "--releases", "shop"])

def kill(event, arguments):
    writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
    if (writes or event in ("os.rename", "os.rmdir")) and next(steps) == last:
        os.kill(os.getpid(), signal.SIGKILL)

def forked(run):
    return os.waitstatus_to_exitcode(os.waitpid(os.fork() or os._exit(run() or 0), 0)[1])

for last in itertools.count():
    steps = itertools.count()
    os.environ["REWRITER_CACHE_DIR"] = f"cache-{last}"
    if forked(lambda: sys.addaudithook(kill) or check()) == 0:
        break
    assert check() == 0
    sys.stdout.flush()
"""


def test_a_check_killed_at_each_write_leaves_a_usable_cache(index):
    index.add("1.0", hashes={})
    done = subprocess.run(
        [sys.executable, "-B", "-c", KILLED_AT_EACH_STEP],
        capture_output=True,
        text=True,
        timeout=200,
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.count("applies") == len(list(Path().glob("cache-*"))) > 8


@pytest.mark.parametrize(
    ("written", "sent"),
    [("ada:p%40ss%2Fword", b"ada:p@ss/word"), ("ada:p@ss", b"ada:p@ss"), ("token", b"token:")],
)
def test_credentials_reach_the_index(index, check, monkeypatch, written, sent):
    index.credentials = sent
    index.add("1.0", url=f"http://{index.host}/files/shop-1.0-py3-none-any.whl")
    assert "401 Unauthorized" in one_line(check())
    monkeypatch.setenv("PIP_INDEX_URL", f"http://{written}@{index.host}/simple")
    assert check().status == 0


def test_credentials_from_netrc(index, check):
    index.credentials = b"ada:hunter2"
    index.add("1.0")
    Path("netrc").write_text("machine 127.0.0.1 login ada password hunter2\n")
    assert check().status == 0


@pytest.mark.parametrize("url", ["http://ada:hun/ter2@{}/simple", "http://ada:hun[ter2@{}/simple"])
def test_a_malformed_url_shows_no_credentials(index, check, monkeypatch, url):
    monkeypatch.setenv("PIP_INDEX_URL", url.format(index.host))
    line = one_line(check())
    assert "not a URL" in line and "hun" not in line and "ter2" not in line


def test_credentials_do_not_follow_a_link_to_another_server(index, check, monkeypatch):
    other = LoopbackIndex()
    index.add("2.0", url=f"http://{other.host}/files/{other.add('2.0')}")
    monkeypatch.setenv("PIP_INDEX_URL", f"http://ada:hunter2@{index.host}/simple")
    done = check()
    other.stop()
    assert (done.status, other.authorizations) == (0, [None])


def test_extra_indexes_and_find_links_add_releases(index, check, monkeypatch, tmp_path):
    def write(folder, version):
        content = wheel_bytes("shop", version, {"shop/cart.py": STOCK})
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / f"shop-{version}-py3-none-any.whl").write_bytes(content)
        return hashlib.sha256(content).hexdigest()

    index.add("1.0")
    link = f'<a href="{WHEEL}#sha256={write("simple/shop", "2.0")}">x</a>'
    (tmp_path / "simple/shop/index.html").write_text(link)
    write("wheels", "3.0")
    extras = [(tmp_path / name).as_uri() for name in ("absent", "simple")]
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", " ".join(extras))
    monkeypatch.setenv("PIP_FIND_LINKS", "wheels")
    assert list(outcomes(check())) == ["1.0", "2.0", "3.0"]

    monkeypatch.setenv("PIP_NO_INDEX", "1")
    rebuilt = wheel_bytes("shop", "3.0", {"shop/cart.py": DRIFTED})
    (tmp_path / "wheels/shop-3.0-py3-none-any.whl").write_bytes(rebuilt)
    assert outcomes(check()) == {"3.0": "drifted"}


@pytest.mark.parametrize(
    ("answer", "status", "lines"), [(404, 0, 0), (403, 0, 1), (401, 0, 1), (500, 2, 1)]
)
def test_an_extra_index_is_never_left_out_in_silence(
    index, check, monkeypatch, answer, status, lines
):
    index.add("1.0")
    other = LoopbackIndex()
    other.faults["shop"] = answer
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", other.url)
    done = check()
    other.stop()
    assert (done.status, done.err.count("\n")) == (status, lines)


def test_a_refusal_by_the_main_index_ends_the_check(index, serve, check, monkeypatch):
    other = serve()
    other.add("1.0")
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", other.url)
    index.faults["shop"] = 401
    assert "401 Unauthorized" in one_line(check())


FORBIDDEN = "it answers 403 Forbidden (a login is read from its URL or .netrc)"


def test_only_an_index_that_answered_is_said_to_lack_the_package(index, serve, check, monkeypatch):
    index.faults["shop"] = 403
    refusal = f"cannot list shop at {index.url}: {FORBIDDEN}"
    assert one_line(check()) == f"rewriter: {refusal}\n"
    other = serve()
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", other.url)
    lack = f"no package named shop was found in {other.url}"
    assert one_line(check()) == f"rewriter: {lack}; {refusal}\n"


def test_a_missing_folder_is_not_said_to_lack_the_package(index, check, monkeypatch, tmp_path):
    url = (tmp_path / "absent").as_uri()
    monkeypatch.setenv("PIP_INDEX_URL", url)
    assert one_line(check()) == f"rewriter: cannot list shop at {url}: there is no such folder\n"


def test_an_index_that_is_passed_over_is_said_to_be(index, serve, check, monkeypatch):
    index.add("1.0")
    other = serve()
    other.faults["shop"] = 403
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", other.url)
    done = check()
    assert done.status == 0
    assert done.err == f"rewriter: {other.url} is passed over for shop: {FORBIDDEN}\n"
