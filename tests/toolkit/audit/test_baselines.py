"""Which releases `rewriter audit` compares: by flags, by pins, by `--since`, and with no index."""

import json
import os
import re
import subprocess
import venv
from pathlib import Path

import pytest

import doc_examples
from loopback_index import stall
from rewriter.commands import compared_releases

WITH_TAX = "def total(prices): ...\ndef tax(x): ...\n"
WITHOUT_TAX = "def total(prices): ...\n"
PATCH = "import shop.cart\nshop.cart.tax = lambda x: 0\n"
LOCK = '[[package]]\nname = "shop"\nversion = "{}"\n'


def day(number):
    return {"upload-time": f"2020-01-{number:02}T00:00:00.000000Z"}


@pytest.fixture(autouse=True)
def shop(index):
    """`tax` is gone from release 4 on. Release N was uploaded on day 2N."""
    for version in range(1, 6):
        index.add(str(version), WITH_TAX if version < 4 else WITHOUT_TAX, **day(2 * version))
    index.add("6rc1", WITH_TAX)
    index.add("7", WITH_TAX, yanked=True)
    return index


@pytest.fixture
def install(tmp_path):
    """Makes an environment with one release of shop, and gives the flag that names it."""

    def make(version, origin=None):
        venv.create(tmp_path / "env", symlinks=True)
        (site,) = (tmp_path / "env").glob("lib/*/site-packages")
        files = {
            "shop/__init__.py": "raise SystemExit(9)",
            "shop/cart.py": WITH_TAX if version[0] < "4" else WITHOUT_TAX,
            f"shop-{version}.dist-info/METADATA": f"Name: shop\nVersion: {version}\n",
        }
        if origin:
            files[f"shop-{version}.dist-info/direct_url.json"] = json.dumps({"url": origin})
        for name, text in files.items():
            (site / name).parent.mkdir(exist_ok=True)
            (site / name).write_text(text)
        return "--python=env"

    return make


def compared(done):
    """The baseline, the judged release and the verdict of the one row."""
    (row,) = done.out
    return row["baseline"], row["release"], row["verdict"]


def git(*arguments):
    settings = ["-c", "user.name=a", "-c", "user.email=a@example.invalid"]
    variables = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    subprocess.run(["git", *settings, *arguments], env=variables, check=True, capture_output=True)


def commit(files):
    for name, text in files.items():
        Path(name).write_text(text)
    git("init")
    git("add", *files)
    git("commit", "--message=Pin")


def test_a_release_without_a_version_is_the_newest_final_one(audit):
    done = audit(PATCH, "--release=Shop", "--baseline=shop==2")
    assert compared(done) == ("shop==2", "shop==5", "target-missing")
    assert done.err == "rewriter: the baseline for shop 5 is shop 2, as --baseline says\n"


def test_a_baseline_alone_judges_what_is_installed(audit, install):
    done = audit(PATCH, "--baseline=shop==2", install("4"))
    assert compared(done) == ("shop==2", "shop==4", "target-missing")


def test_a_package_that_a_release_drops_is_not_taken_from_what_is_installed(shop, audit, install):
    shop.add("8", members={"store/__init__.py": ""})
    done = audit(PATCH, "--release=shop==8", install("2"))
    assert compared(done) == ("shop==2", None, "unavailable")


def test_distributions_that_share_a_namespace(shop, audit):
    for name in ("one", "two"):
        shop.add("1", name=name, members={f"space/{name}/__init__.py": "def f(): ..."})
        shop.add("2", name=name, members={f"space/{name}/__init__.py": ""})
    files = {
        "patches.py": "from space.one import f\nfrom space.two import f",
        "requirements.txt": "one==1\ntwo==1",
    }
    rows = audit(files, "--release=one", "--release=two").out
    compared_rows = [(row["baseline"], row["release"]) for row in rows]
    assert compared_rows == [("one==1", "one==2"), ("two==1", "two==2")]


def test_the_text_says_which_baseline_and_why(audit):
    done = audit({"patches.py": PATCH, "uv.lock": LOCK.format(2)}, "--release=shop==3", form="text")
    assert done == (
        0,
        "the baseline for shop 3 is shop 2, which project/uv.lock pins\n1 patch: 1 holds\n",
        "",
    )


CHOICES = {
    "the pin comes before what is installed": ("shop==1", "2", "shop==1"),
    "a pin that is not older is passed over": ("shop==4", None, None),
    "what is installed, if it is allowed": ("shop>=2", "2", "shop==2"),
    "and not if it is not": ("shop>=3", "2", None),
    "nor if it is not older": ("shop", "5", None),
    "a local build has the source of its release": ("shop==2+cpu", None, "shop==2"),
    "an installed local build": ("shop==2", "2+cpu", "shop==2+cpu"),
}


@pytest.mark.parametrize(("requirement", "installed", "baseline"), CHOICES.values(), ids=CHOICES)
def test_the_baseline_of_a_local_project(audit, install, requirement, installed, baseline):
    flags = [install(installed)] if installed else []
    done = audit(
        {"patches.py": PATCH, "requirements.txt": requirement}, "--release=shop==4", *flags
    )
    assert compared(done) == (baseline, "shop==4", "target-missing")
    assert ("found no older baseline for shop 4" in done.err) == (baseline is None)


def test_markers_are_those_of_the_other_python(audit, install):
    flag = install("4")
    (site,) = Path("env").glob("lib/*/site-packages")
    (site / "sitecustomize.py").write_text("import platform\nplatform.machine = lambda: 'toy'")
    pins = "shop==1; platform_machine == 'toy'\nshop==2; platform_machine != 'toy'"
    done = audit({"patches.py": PATCH, "requirements.txt": pins}, "--release=shop==4", flag)
    assert compared(done)[0] == "shop==1"


PUBLISHED = {
    "its pin": (["shop==1"], "shop==1"),
    "the newest before it": (["shop>=1"], "shop==3"),
    "the newest that it allows": (["shop<3"], "shop==2"),
    "by an extra": (["shop<3; extra == 'x'"], "shop==2"),
    "none that it allows was there": (["shop>=4"], None),
}


@pytest.mark.parametrize(("requires", "baseline"), PUBLISHED.values(), ids=PUBLISHED)
def test_the_baseline_of_a_published_project(shop, command, requires, baseline):
    shop.add("1", name="app", members={"app/__init__.py": PATCH}, requires=requires, **day(7))
    done = command("audit", "app==1", "--release=shop", "--format", "json")
    assert compared(done) == (baseline, "shop==5", "target-missing")


def test_pins_that_disagree(audit):
    files = {"patches.py": PATCH, "requirements.txt": "shop==1", "requirements-b.txt": "shop==2"}
    done = audit(files, "--release=shop==3", "--strict", form="text")
    assert (done.status, "is shop 2" in done.out) == (0, True)
    assert done.err == (
        "rewriter: the pins of shop disagree (1 in project/requirements.txt,"
        " 2 in project/requirements-b.txt), so the newest is taken\n"
    )


def test_a_lock_file_that_cannot_be_read_fails_only_if_strict(audit):
    files = {"patches.py": PATCH, "uv.lock": "<<<<<<< HEAD", "requirements.txt": "shop==1"}
    done = audit(files, "--release=shop==3")
    assert (done.status, compared(done)[0]) == (0, "shop==1")
    assert done.err.startswith("rewriter: project/uv.lock cannot be read: Invalid statement (at")
    assert audit({}, "--release=shop==3", "--strict").status == 1


def test_a_pin_that_no_index_has(audit):
    files = {"patches.py": PATCH, "requirements.txt": "shop==2.5"}
    done = audit(files, "--release=shop==3")
    assert (done.status, compared(done)) == (0, (None, "shop==3", "holds"))
    assert "shop==2.5, which project/requirements.txt pins, cannot be the baseline: no" in done.err
    assert audit({}, "--release=shop==3", "--strict").status == 1


def test_since_compares_each_changed_pin_and_names_the_others(shop, audit):
    commit({"requirements.txt": "shop==3\nsame==1\nold==1\nfork==1\nloose>=1"})
    pins = "shop==4\nsame==1.0\nnew==1\nfork @ git+https://example.invalid/fork\nloose>=2"
    Path("requirements.txt").write_text(pins)
    done = audit(PATCH, "--since=HEAD")
    assert (done.status, compared(done)) == (1, ("shop==3", "shop==4", "target-missing"))
    assert done.err.splitlines() == [
        "rewriter: skipped pins that were added: new",
        "rewriter: skipped pins that were removed: old",
        "rewriter: skipped pins that name a URL or a path: fork",
        "rewriter: the baseline for shop 4 is shop 3, which requirements.txt at HEAD pins",
    ]
    assert {path for path in shop.requests if "simple" in path} == {"/simple/shop/"}


SINCE = {
    "a downgrade": ("3", "2", [], ("shop==3", "shop==2", "holds")),
    "--release wins": ("2", "4", ["--release=shop==3"], ("shop==2", "shop==3", "holds")),
    "--baseline wins": ("2", "3", ["--baseline=shop==1"], ("shop==1", "shop==3", "holds")),
}


@pytest.mark.parametrize(("old", "new", "flags", "expected"), SINCE.values(), ids=SINCE)
def test_since_with_a_lock_file(audit, old, new, flags, expected):
    commit({"uv.lock": LOCK.format(old)})
    commit({"uv.lock": LOCK.format(new)})
    assert compared(audit(PATCH, "--since=HEAD~1", *flags)) == expected


def test_since_without_a_change_is_a_plain_audit(shop, audit, install):
    commit({"uv.lock": LOCK.format(2)})
    done = audit(PATCH, "--since=HEAD", install("3"))
    assert (compared(done), done.err, shop.requests) == ((None, "shop==3", "holds"), "", [])


def test_since_skips_a_pin_that_cannot_be_had(audit):
    commit({"requirements.txt": "private==1\nshop==2"})
    Path("requirements.txt").write_text("private==2\nshop==3")
    done = audit(PATCH, "--since=HEAD")
    assert (done.status, compared(done)) == (0, ("shop==2", "shop==3", "holds"))
    assert "skipped the new pin of private: no package named private was found" in done.err
    assert audit(PATCH, "--since=HEAD", "--strict").status == 1


SKIPPED_CHANGE = "rewriter: skipped the change of shop from 2 to 3 in requirements.txt: "
# Another file before and after, while requirements.txt goes from 2 to 3, and what is then said.
OVERRULED = {
    "a lock file that follows": ("uv.lock", LOCK.format(2), LOCK.format(3), None),
    "an older pin elsewhere": ("requirements-dev.txt", "shop==1", "shop==1", None),
    "the new pin was there already": (
        "requirements-dev.txt",
        "shop==3",
        "shop==3",
        "requirements-dev.txt at HEAD pins 3, and the newest pin is taken",
    ),
    "a newer pin changes too": (
        "requirements-dev.txt",
        "shop==4",
        "shop==5",
        "requirements-dev.txt pins 5, and the newest pin is taken",
    ),
    "a stale lock file": (
        "uv.lock",
        LOCK.format(2),
        LOCK.format(2),
        "uv.lock pins 2, and a lock file comes first",
    ),
}


@pytest.mark.parametrize(("file", "old", "new", "why"), OVERRULED.values(), ids=OVERRULED)
def test_since_names_a_change_that_another_pin_overrules(audit, file, old, new, why):
    commit({"requirements.txt": "shop==2", file: old})
    Path("requirements.txt").write_text("shop==3")
    Path(file).write_text(new)
    done = audit("", "--since=HEAD", "--strict")
    skipped = [line for line in done.err.splitlines() if "skipped" in line]
    assert (done.status, skipped) == ((1, [SKIPPED_CHANGE + why]) if why else (0, []))
    assert audit("", "--since=HEAD").status == 0
    flags = "--baseline=shop==2", "--release=shop==3"
    assert audit("", "--since=HEAD", "--strict", *flags).status == 0


UNREADABLE = {
    "a lock file now": ("uv.lock", LOCK.format(2), "<<<<<<< HEAD"),
    "a lock file then": ("uv.lock", "<<<<<<< HEAD", LOCK.format(2)),
    "one line": ("requirements.txt", "shop==2", "shop=3"),
}


@pytest.mark.parametrize(("file", "old", "new"), UNREADABLE.values(), ids=UNREADABLE)
def test_a_pin_that_cannot_be_read_was_not_added_or_removed(audit, file, old, new):
    commit({file: old})
    Path(file).write_text(new)
    done = audit("", "--since=HEAD", "--strict")
    (line,) = done.err.splitlines()
    assert (done.status, "cannot be read" in line) == (1, True)


WRONG_CALLS = {
    "no such revision": (
        ["--since=gone"],
        "--since gone cannot be used: there is no such revision",
    ),
    "an option as a revision": (["--since=--all"], "there is no such revision"),
    "a published project": (["shop==1", "--since=HEAD"], "shop 1 is a published release"),
    "a range": (["--baseline=shop>=1"], "give one release, as in shop==1.2.3, not shop>=1"),
    "no such baseline": (["--baseline=shop==9"], "no release of shop is in the range shop==9"),
    "nothing to judge": (["--baseline=shop==1"], "shop has a baseline, but is not installed"),
}


@pytest.mark.parametrize(("arguments", "message"), WRONG_CALLS.values(), ids=WRONG_CALLS)
def test_a_wrong_call(command, arguments, message):
    commit({"patches.py": PATCH})
    done = command("audit", "patches.py", *arguments)
    assert (done.status, done.out) == (2, "") and message in done.err


@pytest.mark.parametrize(("pins", "status"), [("new==1", 0), ("old @ file:///old", 1)])
def test_strict_fails_on_a_changed_pin_that_names_no_release(audit, pins, status):
    commit({"requirements.txt": "old==1"})
    Path("requirements.txt").write_text(pins)
    assert audit("", "--since=HEAD", "--strict").status == status


def test_since_outside_a_repository(audit):
    done = audit(PATCH, "--since=HEAD")
    message = "rewriter: --since HEAD cannot be used: project is not in a git repository\n"
    assert done == (2, "", message)


def hook(key):
    return re.search(f"{key}: (.*)", (doc_examples.ROOT / ".pre-commit-hooks.yaml").read_text())[1]


def test_the_hook_judges_the_new_pins(command):
    _, *words = hook("entry").split()
    commit({"patches.py": PATCH, "requirements.txt": "shop==2"})
    for pin, status in [("shop==3", 0), ("shop==4", 1)]:
        Path("requirements.txt").write_text(pin)
        assert command(*words).status == status


def test_the_hook_works_before_the_first_commit(command):
    _, *words = hook("entry").split()
    git("init")
    Path("patches.py").write_text(PATCH)
    assert command(*words, "--release=shop==4").status == 1


def test_the_hook_runs_for_source_and_pins():
    others = ["README.md", "a.pyc", "notes.txt", "ruff.toml", "Cargo.lock"]
    wanted = ["a/b.py", "uv.lock", "a/poetry.lock", "pylock.toml", "pylock.dev.toml", "setup.cfg"]
    wanted += ["pyproject.toml", "requirements-dev.txt", "requirements/base.txt", "constraints.txt"]
    assert [name for name in others + wanted if re.search(hook("files"), name)] == wanted


def recipes():
    """The arguments of the guide's two workflows."""
    guide = (doc_examples.ROOT / "docs/guides/auditing.md").read_text("utf-8")
    lines = re.findall("- run: rewriter (.*)", guide.replace("urllib3", "shop"))
    return dict(zip(["pull request", "weekly"], map(str.split, lines), strict=True))


def test_the_guides_workflows_find_the_break(command):
    commit({"patches.py": PATCH, "requirements.txt": "shop==3"})
    first_line = "::error file=patches.py,line=2,title=target-missing::shop.cart:tax on shop"
    assert command(*recipes()["weekly"]).out.startswith(f"{first_line} 5:")
    commit({"requirements.txt": "shop==4"})
    assert command(*recipes()["pull request"]).out.startswith(f"{first_line} 4:")


# The workflow, the new pin, whether the index is down, the status, and how the warning begins.
UNJUDGED = {
    "all is judged": ("pull request", "shop==3", False, 0, None),
    "no such pin": ("pull request", "shop==2.5", False, 1, "skipped the new pin of shop: "),
    "no index": ("pull request", "shop==3", True, 1, "skipped the new pin of shop: "),
    "weekly, all is judged": ("weekly", "shop==3", False, 0, None),
    "weekly, no such pin": ("weekly", "shop==2.5", False, 1, "shop==2.5, which requirements.txt"),
    "weekly, no index": ("weekly", "shop==3", True, 2, None),
    "weekly, no pin": ("weekly", "shop", False, 0, "found no older baseline for shop 5"),
}


@pytest.mark.parametrize(
    ("recipe", "pin", "is_down", "status", "warning"), UNJUDGED.values(), ids=UNJUDGED
)
def test_the_guides_workflows_tell_what_was_not_judged(
    shop, command, monkeypatch, recipe, pin, is_down, status, warning
):
    commit({"uses.py": "from shop.cart import total", "requirements.txt": "shop==2"})
    commit({"requirements.txt": pin})
    if is_down:
        monkeypatch.setenv("PIP_RETRIES", "0")
        shop.faults["shop"] = 503
    done = command(*recipes()[recipe])
    assert done.status == status
    if warning:
        assert done.out.startswith(f"::warning title=skipped::{warning}")
    else:
        assert "::warning" not in done.out


def test_offline_asks_no_index_and_reads_the_cache(shop, audit):
    files = {"patches.py": PATCH, "requirements.txt": "shop==2"}
    online = audit(files, "--release=shop")
    shop.requests.clear()
    assert audit({}, "--release=shop", "--offline").out == online.out
    missing = audit({}, "--release=shop==3", "--offline")
    assert (missing.status, "rewriter is offline" in missing.err) == (2, True)
    assert shop.requests == []


def test_an_installed_baseline_needs_no_index(shop, audit, install):
    done = audit(PATCH, "--baseline=shop==3", install("3"))
    assert (compared(done), shop.requests) == (("shop==3", "shop==3", "holds"), [])


def test_an_index_that_stalls_is_asked_once_if_the_cache_will_do(shop, audit, monkeypatch):
    shop.add("1", name="till")
    flags = "--release=shop", "--baseline=shop==2", "--release=till==1", "--history=shop>=5"
    online = audit(PATCH, *flags)
    monkeypatch.setenv("PIP_TIMEOUT", "0.1")
    monkeypatch.setenv("PIP_RETRIES", "2")
    shop.faults |= {"shop": stall, "till": stall}
    shop.requests.clear()
    done = audit(PATCH, *flags)
    assert (done.out, shop.requests) == (online.out, ["/simple/shop/"])
    assert "it stalled for 0.1 s; using its list of" in done.err


def test_a_slow_index_gets_its_time_for_a_release_that_the_cache_lacks(shop, audit, monkeypatch):
    audit(PATCH, "--release=shop==2")
    shop.add("8", WITH_TAX)
    monkeypatch.setenv("PIP_TIMEOUT", "0.2")
    shop.faults["shop"] = lambda handler: (shop.faults.clear(), stall(handler))
    done = audit(PATCH, "--release=shop==8", "--baseline=shop==2")
    assert compared(done) == ("shop==2", "shop==8", "holds")
    assert "using its list" not in done.err


NO_LOOK_BACK = {
    "offline": (["--offline"], None, "--offline asks no index", 0),
    "from a checkout": ([], "file:///shop", "not installed from an index", 0),
    "the index is down": (
        [],
        None,
        "cannot list shop at .*: it answers 503 Service Unavailable",
        1,
    ),
}


@pytest.mark.parametrize(
    ("flags", "origin", "why", "asked"), NO_LOOK_BACK.values(), ids=NO_LOOK_BACK
)
def test_one_line_says_that_there_is_no_look_back(shop, audit, install, flags, origin, why, asked):
    shop.faults["shop"] = 503
    done = audit(f"{PATCH}shop.cart.fee = lambda x: 1\n", install("4", origin), *flags)
    assert [row["verdict"] for row in done.out] == ["target-missing", "target-missing"]
    assert re.fullmatch(
        rf"rewriter: no look back at earlier releases of shop \({why}\).*\n", done.err
    )
    assert len(shop.requests) == asked


def test_the_look_back_reads_no_strangers_package(shop, audit, install):
    done = audit("import shop.cart\nshop.cart.fee = lambda x: 1\n", install("4.5"))
    assert "(the index lacks the installed release)" in done.err
    assert shop.downloads == []


def test_the_look_back_downloads_no_large_wheel_whole(audit, install, monkeypatch):
    patch, flag = "import shop.cart\nshop.cart.fee = lambda x: 1\n", install("4+cpu")
    with monkeypatch.context() as patched:
        patched.setattr(compared_releases, "MOST_BYTES_TO_LOOK_BACK", 100)
        assert "no release of shop before 4+cpu can be read" in audit(patch, flag).err
    done = audit(patch, flag)
    assert ([(row["verdict"], row["kind"]) for row in done.out], done.err) == (
        [("holds", "new")],
        "",
    )
