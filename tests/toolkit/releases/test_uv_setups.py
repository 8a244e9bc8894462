"""Set-ups of uv, each with the releases that uv 0.13 itself can resolve under it.

Every server has one release of `shop`, so a version tells which index was read. <public> has 1 and
is the default index, <a> has 2, <b> has 3, and the folder `wheels` has 5. <empty>
answers 404, <blank> gives a page without links, and <403> and its like answer that status.
"""

import os
from dataclasses import dataclass, field

import pytest

from loopback_index import STOCK, LoopbackIndex, wheel_bytes

PROJECT, UV_TOML = "repo/pyproject.toml", "repo/uv.toml"
MEMBER, SIBLING = "repo/packages/app/pyproject.toml", "repo/packages/other/pyproject.toml"
USER, SYSTEM = "user/uv/uv.toml", "system/uv/uv.toml"
APP = '[project]\nname = "app"\nversion = "1"\ndependencies = ["shop"]\n'
EXTRAS = "optional-dependencies = {x = ['shop'], y = ['shop']}\n"
WORKSPACE = '[tool.uv.workspace]\nmembers = ["packages/*"]\n'
EXPLICIT, DEFAULT = "explicit = true", "default = true"
BEST_MATCH = {"UV_INDEX_STRATEGY": "unsafe-best-match"}


@dataclass(frozen=True)
class Setup:
    expected: str  # The versions that are found, or words of the error.
    variables: dict[str, str] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)
    folder: str = "repo"  # The working directory.


def uv(settings):
    return f"{APP}[tool.uv]\n{settings}\n"


def declare(server, more="", name=None, table="tool.uv.index"):
    return f'[[{table}]]\nname = "{name or server}"\nurl = "<{server}>"\n{more}\n'


def listed(server, more="", name=None):
    """An index as a uv.toml declares it."""
    return declare(server, more, name, table="index")


def source(value):
    return f"[tool.uv.sources]\nshop = {value}\n"


def in_member(expected, root, member="", more=None):
    files = {PROJECT: root, MEMBER: APP + member} | (more or {})
    return Setup(expected, files=files, folder="repo/packages/app")


URL_A, URL_B = 'index-url = "<a>"\n', 'index-url = "<b>"\n'
PIN_A = declare("a", EXPLICIT) + source('{index = "a"}')
PIN_B = declare("b", EXPLICIT) + source('{index = "b"}')
WHEEL = "wheels/shop-5-py3-none-any.whl"
PROXY_FOR_A = declare("b", 'proxy-for = "a"\nartifact-base-url = "<b>"', table="proxy-index")
PUBLIC = {"UV_INDEX_URL": "<public>"}

FOUND = {
    # Near misses, which leave the default index in place.
    "nothing set": Setup("1"),
    "blank variables": Setup("1", {"UV_INDEX_URL": "", "UV_INDEX": "", "UV_CONFIG_FILE": ""}),
    "keyring that is not needed": Setup("1", {"UV_KEYRING_PROVIDER": "subprocess"}),
    "another package from git": Setup(
        "1", files={PROJECT: APP + '[tool.uv.sources]\nother = {git = "<empty>"}'}
    ),
    "a path on another platform": Setup(
        "1", files={PROJECT: APP + source(f"""{{path = "{WHEEL}", marker = "os_name == 'nt'"}}""")}
    ),
    "login for an index that is not reached": Setup(
        "2", files={PROJECT: APP + declare("a") + declare("b", 'authenticate = "always"')}
    ),
    # Variables.
    "UV_INDEX_URL": Setup("2", {"UV_INDEX_URL": "<a>"}),
    "UV_EXTRA_INDEX_URL": Setup("2", {"UV_EXTRA_INDEX_URL": "<empty> <a> <b>"}),
    "extra before default": Setup("2", {"UV_EXTRA_INDEX_URL": "<a>", "UV_INDEX_URL": "<b>"}),
    "UV_INDEX before extra": Setup("2", {"UV_INDEX": "<a>", "UV_EXTRA_INDEX_URL": "<b>"}),
    "UV_DEFAULT_INDEX before url": Setup("2", {"UV_DEFAULT_INDEX": "<a>", "UV_INDEX_URL": "<b>"}),
    "extra variable and index table": Setup(
        "3", {"UV_EXTRA_INDEX_URL": "<a>"}, {PROJECT: APP + declare("b")}
    ),
    "url variable and default table": Setup(
        "3", {"UV_INDEX_URL": "<a>"}, {PROJECT: APP + declare("b", DEFAULT)}
    ),
    "url variable before url setting": Setup("2", {"UV_INDEX_URL": "<a>"}, {PROJECT: uv(URL_B)}),
    "variable names an index": Setup("2", {"UV_INDEX": "a"}, {UV_TOML: listed("a", EXPLICIT)}),
    "default variable names an index": Setup(
        "2", {"UV_DEFAULT_INDEX": "a"}, {UV_TOML: listed("a", EXPLICIT)}
    ),
    "a name hides its namesake": Setup("1", {"UV_INDEX": "a=<empty>"}, {UV_TOML: listed("a")}),
    # Files.
    "index-url": Setup("2", files={PROJECT: uv(URL_A)}),
    "extra-index-url": Setup("2", files={PROJECT: uv('extra-index-url = ["<a>", "<b>"]')}),
    "index before extra-index-url": Setup(
        "3", files={PROJECT: uv('extra-index-url = ["<a>"]') + declare("b")}
    ),
    "uv.toml": Setup("2", files={UV_TOML: listed("a")}),
    "uv.toml hides tool.uv": Setup("2", files={UV_TOML: URL_A, PROJECT: uv(URL_B)}),
    "uv.toml hides the project's index": Setup(
        "2", files={UV_TOML: URL_A, PROJECT: APP + declare("b")}
    ),
    "uv.toml leaves the project's pins": Setup("3", files={UV_TOML: URL_A, PROJECT: APP + PIN_B}),
    "uv.toml above the project": Setup("2", files={"uv.toml": URL_A}),
    "tool.uv above the project": Setup("2", files={"pyproject.toml": f"[tool.uv]\n{URL_A}"}),
    "tool.uv hides what is above": Setup("1", files={"uv.toml": URL_A, PROJECT: uv("")}),
    "uv.toml below the project": Setup("1", files={"repo/src/uv.toml": URL_A}, folder="repo/src"),
    "user": Setup("2", files={USER: URL_A}),
    "system": Setup("2", files={SYSTEM: listed("a")}),
    "project before user": Setup("2", files={UV_TOML: listed("a"), USER: listed("b")}),
    "user before system": Setup("2", files={USER: listed("a"), SYSTEM: listed("b")}),
    "arrays are joined": Setup("3", files={UV_TOML: listed("empty"), USER: listed("b")}),
    "user's default and project's url": Setup(
        "3", files={UV_TOML: URL_A, USER: listed("b", DEFAULT)}
    ),
    "second default is unused": Setup(
        "2", files={UV_TOML: listed("a", DEFAULT), USER: listed("b", DEFAULT)}
    ),
    "UV_NO_SYSTEM_CONFIG": Setup("1", PUBLIC | {"UV_NO_SYSTEM_CONFIG": "1"}, {SYSTEM: listed("a")}),
    "UV_NO_CONFIG": Setup(
        "1", PUBLIC | {"UV_NO_CONFIG": "true"}, {PROJECT: APP + declare("a"), USER: listed("b")}
    ),
    "UV_NO_CONFIG is false": Setup("2", {"UV_NO_CONFIG": "0"}, {UV_TOML: URL_A}),
    "UV_NO_CONFIG leaves pins": Setup("2", PUBLIC | {"UV_NO_CONFIG": "1"}, {PROJECT: APP + PIN_A}),
    "UV_CONFIG_FILE": Setup(
        "2", {"UV_CONFIG_FILE": "../my.toml"}, {"my.toml": URL_A, USER: listed("b")}
    ),
    "UV_CONFIG_FILE beats UV_NO_CONFIG": Setup(
        "2", {"UV_CONFIG_FILE": "../my.toml", "UV_NO_CONFIG": "1"}, {"my.toml": URL_A}
    ),
    "UV_PROJECT": Setup("2", {"UV_PROJECT": "repo"}, {PROJECT: uv(URL_A)}, folder="."),
    "UV_WORKING_DIR": Setup("2", {"UV_WORKING_DIR": "repo"}, {PROJECT: uv(URL_A)}, folder="."),
    # What only `uv pip` reads.
    "pip table": Setup("2", files={UV_TOML: f"{URL_B}[pip]\n{URL_A}"}),
    "pip table's extra": Setup(
        "2", files={UV_TOML: 'extra-index-url = ["<b>"]\n[pip]\nextra-index-url = ["<a>"]'}
    ),
    "user's pip table": Setup("2", files={UV_TOML: URL_B, USER: f"[pip]\n{URL_A}"}),
    "pip table in a locked project": Setup(
        "3", files={UV_TOML: f"{URL_B}[pip]\n{URL_A}", "repo/uv.lock": ""}
    ),
    "UV_CONSTRAINT": Setup(
        "2", {"UV_CONSTRAINT": "c.txt"}, {"repo/c.txt": "--extra-index-url <a>\nshop>0"}
    ),
    "UV_CONSTRAINT's url comes last": Setup(
        "3", {"UV_CONSTRAINT": "c.txt"}, {"repo/c.txt": "-i <a>", UV_TOML: URL_B}
    ),
    # Workspaces.
    "root's index": in_member("2", WORKSPACE + declare("a")),
    "root's uv.toml": in_member("2", WORKSPACE, more={UV_TOML: URL_A}),
    "root's index and member's": in_member("2", WORKSPACE + declare("a"), declare("b")),
    "member's index alone": in_member("1", WORKSPACE, declare("b")),
    "root's pin": in_member("2", WORKSPACE + PIN_A),
    "member's pin before root's": in_member("3", WORKSPACE + PIN_A, PIN_B),
    "member's pin to root's index": in_member(
        "2", WORKSPACE + declare("a", EXPLICIT), source('{index = "a"}')
    ),
    "sibling's pin": in_member("2", WORKSPACE, more={SIBLING: APP.replace("app", "other") + PIN_A}),
    "excluded from the workspace": in_member(
        "3", f'{WORKSPACE}exclude = ["packages/app"]\n{declare("a")}', declare("b")
    ),
    "no member": in_member("3", WORKSPACE.replace("packages", "libs") + PIN_A, declare("b")),
    # Sources.
    "variable replaces a pinned index": Setup("3", {"UV_INDEX": "a=<b>"}, {PROJECT: APP + PIN_A}),
    "UV_NO_SOURCES": Setup("1", {"UV_NO_SOURCES": "1"}, {PROJECT: APP + PIN_A}),
    "UV_NO_SOURCES_PACKAGE": Setup(
        "1", {"UV_NO_SOURCES_PACKAGE": "x Shop"}, {PROJECT: APP + source(f'{{path = "{WHEEL}"}}')}
    ),
    "no-sources": Setup("1", files={PROJECT: uv("no-sources = true") + PIN_A}),
    "no-sources-package": Setup("1", files={PROJECT: uv('no-sources-package = ["shop"]') + PIN_A}),
    # Flat lists, and strategies.
    "UV_FIND_LINKS": Setup("1 5", {"UV_FIND_LINKS": ".,wheels"}),
    "find-links beside an index": Setup(
        "2 5", files={USER: f'find-links = ["../../repo/wheels"]\n{listed("a")}'}
    ),
    "find-links beside a pin": Setup("2", {"UV_FIND_LINKS": "wheels"}, {PROJECT: APP + PIN_A}),
    "no-index": Setup("5", files={UV_TOML: f'no-index = true\nfind-links = ["wheels"]\n{URL_A}'}),
    "unsafe-best-match": Setup("1 2 3", BEST_MATCH | {"UV_INDEX": "<a> <b>"}),
    "unsafe-first-match": Setup(
        "1 2", files={UV_TOML: f'index-strategy = "unsafe-first-match"\n{listed("a")}'}
    ),
    "strategy and pin": Setup("2", BEST_MATCH, {PROJECT: APP + PIN_A}),
}

# uv goes on to the next index here. So does rewriter, with a line on standard error.
PASSED_OVER = {
    "403 is ignored": Setup("1", files={UV_TOML: listed("403", "ignore-error-codes = [403]")}),
    "401 is ignored": Setup("1", files={UV_TOML: listed("401", "ignore-error-codes = [401]")}),
    "400 is ignored": Setup("1", files={UV_TOML: listed("400", "ignore-error-codes = [400]")}),
    "403 under an unsafe strategy": Setup("1", BEST_MATCH | {"UV_INDEX": "<403>"}),
}

# uv fails here too, or takes the package from a source that rewriter does not read.
REFUSED = {
    "403": Setup("403 Forbidden", {"UV_INDEX": "<403>"}),
    "403 from an extra": Setup("403 Forbidden", {"UV_EXTRA_INDEX_URL": "<403>"}),
    "401 from an extra": Setup("401 Unauthorized", {"UV_EXTRA_INDEX_URL": "<401>"}),
    "410": Setup("410 Gone", {"UV_INDEX": "<410>"}),
    "another code is ignored": Setup(
        "403 Forbidden", files={UV_TOML: listed("403", "ignore-error-codes = [401]")}
    ),
    "a find-links page that is missing": Setup("404 Not Found", {"UV_FIND_LINKS": "<empty>"}),
    "a proxy": Setup("proxy-index", files={UV_TOML: listed("a") + PROXY_FOR_A}),
    "a proxy in a variable": Setup(
        "UV_PROXY_INDEX",
        {"UV_INDEX": "a=<a>", "UV_PROXY_INDEX": "p=<b>", "UV_PROXY_INDEX_P_PROXY_FOR": "a"},
    ),
    "a page without files": Setup("no package named shop", {"UV_INDEX": "<blank>"}),
    "403 from the default": Setup("403 Forbidden", {"UV_INDEX_URL": "<403>"}),
    "keyring": Setup(
        "keyring-provider", {"UV_INDEX": "<401>", "UV_KEYRING_PROVIDER": "subprocess"}
    ),
    "authenticate": Setup("authenticate", files={UV_TOML: listed("a", 'authenticate = "always"')}),
    "no-index alone": Setup("no-index", files={UV_TOML: "no-index = true"}),
    "no-index and a pin": Setup("no-index", files={PROJECT: uv("no-index = true") + PIN_A}),
    "a missing UV_CONFIG_FILE": Setup("nope.toml", PUBLIC | {"UV_CONFIG_FILE": "nope.toml"}),
    "a missing UV_PROJECT": Setup("UV_PROJECT", {"UV_PROJECT": "nope"}),
    "an unknown strategy": Setup("index-strategy", {"UV_INDEX_STRATEGY": "best"}),
    "a string for a list": Setup("extra-index-url", files={UV_TOML: 'extra-index-url = "<a>"'}),
    "a pin to the user's index": Setup(
        "tool.uv.sources", files={PROJECT: APP + source('{index = "a"}'), USER: listed("a")}
    ),
    "path": Setup("tool.uv.sources", files={PROJECT: APP + source(f'{{path = "{WHEEL}"}}')}),
    "git": Setup("tool.uv.sources", files={PROJECT: APP + source('{git = "<empty>"}')}),
    "url": Setup("tool.uv.sources", files={PROJECT: APP + source(f'{{url = "<a>/{WHEEL}"}}')}),
    "workspace": in_member(
        "tool.uv.sources",
        WORKSPACE + source("{workspace = true}"),
        more={SIBLING: '[project]\nname = "shop"\nversion = "5"'},
    ),
    "a URL in the dependencies": Setup(
        "dependencies", files={PROJECT: APP.replace('"shop"', f'"shop @ <a>/{WHEEL}"')}
    ),
    "a URL in an override of uv.toml": Setup(
        "override-dependencies", files={UV_TOML: f'override-dependencies = ["shop @ <a>/{WHEEL}"]'}
    ),
    "a stray setting of the user": Setup("`index_url`", files={USER: 'index_url = "<a>"'}),
    "a stray setting in UV_CONFIG_FILE": Setup(
        "`index_url`", {"UV_CONFIG_FILE": "../my.toml"}, {"my.toml": 'index_url = "<a>"'}
    ),
    "a stray setting above the project": Setup(
        "`tool.uv.index_url`", files={"pyproject.toml": '[tool.uv]\nindex_url = "<a>"'}
    ),
    "a stray setting of a member": in_member(
        "`tool.uv.source`", WORKSPACE, '[tool.uv.source]\nshop = {index = "a"}'
    ),
    "a URL in an override": Setup(
        "override-dependencies",
        files={PROJECT: uv(f'override-dependencies = ["shop @ <a>/{WHEEL}"]')},
    ),
}

# The result depends on the extras or the hardware of a run.
UNDECIDED = {
    "an index for each extra": Setup(
        "2 3",
        files={
            PROJECT: APP
            + EXTRAS
            + declare("a", EXPLICIT)
            + declare("b", EXPLICIT)
            + source('[{index = "a", extra = "x"}, {index = "b", extra = "y"}]')
        },
    ),
    "an extra in a marker": Setup(
        "2",
        files={
            PROJECT: APP
            + EXTRAS
            + declare("a", EXPLICIT)
            + source("""{index = "a", marker = "extra == 'x'"}""")
        },
    ),
    "torch-backend, for another package": Setup("1", {"UV_TORCH_BACKEND": "cpu"}),
}


def blank_page(handler):
    handler.body, handler.kind = b"<html></html>", "text/html"
    handler.answer()


def start_servers():
    servers = {name: LoopbackIndex() for name in ("public", "a", "b", "empty")}
    for version, name in enumerate(["public", "a", "b"], start=1):
        servers[name].add(str(version))
    faults = {"blank": blank_page, "400": 400, "401": 401, "403": 403, "410": 410}
    for name, fault in faults.items():
        servers[name] = LoopbackIndex()
        servers[name].faults["shop"] = fault
    return servers


def lay_out(setup, root, servers):
    """Write a set-up's files under `root`, and return its environment variables."""

    def with_urls(text):
        for name, server in servers.items():
            text = text.replace(f"<{name}>", server.url)
        return text

    for name, text in ({PROJECT: APP} | setup.files).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(with_urls(text))
    (root / "repo/wheels").mkdir()
    (root / "repo" / WHEEL).write_bytes(wheel_bytes("shop", "5", {"shop/cart.py": STOCK}))
    variables = {name: with_urls(value) for name, value in setup.variables.items()}
    folders = {"XDG_CONFIG_HOME": str(root / "user"), "XDG_CONFIG_DIRS": str(root / "system")}
    return variables | folders


@pytest.fixture(scope="module")
def servers():
    started = start_servers()
    yield started
    for server in started.values():
        server.stop()


@pytest.fixture
def check_under(index, servers, command, tmp_path, monkeypatch):
    def check(setup, package="shop"):
        monkeypatch.delenv("UV_NO_SYSTEM_CONFIG")
        variables = lay_out(setup, tmp_path, servers)
        for name, value in (variables | {"PIP_INDEX_URL": servers["public"].url}).items():
            monkeypatch.setenv(name, value)
        monkeypatch.chdir(setup.folder)
        servers["public"].requests.clear()
        fix = os.path.relpath(tmp_path / "fix.py")
        return command("check", fix, "--releases", package, "--format", "json")

    return check


def versions_in(done):
    return " ".join(result["release"].partition("==")[2] for result in done.out)


@pytest.mark.parametrize("setup", (FOUND | UNDECIDED).values(), ids=FOUND | UNDECIDED)
def test_the_index_is_the_one_that_uv_uses(check_under, setup):
    done = check_under(setup)
    assert (done.status, done.err, versions_in(done)) == (0, "", setup.expected)


@pytest.mark.parametrize("setup", PASSED_OVER.values(), ids=PASSED_OVER)
def test_an_index_is_passed_over_where_uv_does_so(check_under, setup):
    done = check_under(setup)
    assert (done.status, done.err.count("\n"), versions_in(done)) == (0, 1, setup.expected)
    assert "is passed over for shop: it answers 4" in done.err


@pytest.mark.parametrize("setup", REFUSED.values(), ids=REFUSED)
def test_the_public_index_is_not_asked_instead(check_under, servers, setup):
    done = check_under(setup)
    assert (done.status, done.err.count("\n"), servers["public"].requests) == (2, 1, [])
    assert setup.expected in done.err


def test_torch_backend_is_an_error_for_torch(check_under):
    done = check_under(Setup("", {"UV_TORCH_BACKEND": "cpu"}), package="torch")
    assert done.status == 2
    assert "torch-backend in UV_TORCH_BACKEND chooses the index for torch" in done.err


def test_a_broken_file_of_an_unrelated_project_does_no_harm(check_under):
    assert versions_in(check_under(Setup("1", files={"pyproject.toml": "[broken"}))) == "1"
