"""uv's indexes, and where they stand beside pip's."""

from pathlib import Path

import pytest

from loopback_index import STOCK, wheel_bytes
from rewriter.releases.uv_settings import UvSettings


def declare(name, more=""):
    return f'[[tool.uv.index]]\nname = "{name}"\nurl = "<{name}>"\n{more}\n'


def pin(source):
    return f"[tool.uv.sources]\n{source}\n"


EXPLICIT, DEFAULT = "explicit = true", "default = true"
# pip's index has 1, its extra index 2, <a> has 3, <b> has 4, and <empty> nothing.
CASES = {
    "no indexes": ({}, "[tool.uv]\nmanaged = true", "1 2"),
    "explicit": ({}, declare("a", EXPLICIT), "1 2"),
    "another package is pinned": ({}, declare("a", EXPLICIT) + pin('x = {index = "a"}'), "1 2"),
    "another package is a path": ({}, pin('x = {path = "x"}'), "1 2"),
    "default variable": ({"UV_DEFAULT_INDEX": "<a>"}, "", "2 3"),
    "default table": ({}, declare("a", DEFAULT), "2 3"),
    "default variable before table": ({"UV_DEFAULT_INDEX": "b=<b>"}, declare("a", DEFAULT), "2 4"),
    "explicit default": ({}, declare("a", f"{DEFAULT}\n{EXPLICIT}"), "2"),
    "first that has it": ({"UV_INDEX": "<empty>  my-a=<a> <b>"}, "", "3"),
    "none has it": ({"UV_INDEX": "<empty>"}, "", "1 2"),
    "equals sign in a url": ({"UV_INDEX": "<a>?x=y"}, "", "3"),
    "variable before table": ({"UV_INDEX": "<b>"}, declare("a"), "4"),
    "default comes last": ({}, declare("a", DEFAULT) + declare("b"), "4"),
    "pinned": ({"UV_INDEX": "<b>"}, declare("a", EXPLICIT) + pin('Shop = {index = "a"}'), "3"),
    "pinned by marker": (
        {},
        declare("a", EXPLICIT)
        + declare("b", EXPLICIT)
        + pin("""shop = [{index = "a", marker = "python_version < '3'"}, {index = "b"}]"""),
        "4",
    ),
}


@pytest.mark.parametrize(("variables", "project", "expected"), CASES.values(), ids=CASES)
def test_precedence(index, serve, versions, monkeypatch, variables, project, expected):
    servers = {name: serve() for name in ("extra", "a", "b", "empty")}
    for version, server in zip("1234", [index, *servers.values()], strict=False):
        server.add(version)

    def filled(text):
        for name, server in servers.items():
            text = text.replace(f"<{name}>", server.url)
        return text

    for name, value in (variables | {"PIP_EXTRA_INDEX_URL": "<extra>"}).items():
        monkeypatch.setenv(name, filled(value))
    Path("pyproject.toml").write_text(filled(project))
    assert versions() == expected.split()


def test_no_index_turns_uv_s_indexes_off(index, check, monkeypatch):
    index.add("1.0")
    monkeypatch.setenv("UV_INDEX", index.url)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    assert (check().status, index.requests) == (2, [])


def test_a_flat_index_lies_beside_the_nearest_project(index, versions, monkeypatch, tmp_path):
    for folder in ("wheels", "below"):
        Path(folder).mkdir()
    content = wheel_bytes("shop", "3", {"shop/cart.py": STOCK})
    Path("wheels/shop-3-py3-none-any.whl").write_bytes(content)
    Path("pyproject.toml").write_text('[[tool.uv.index]]\nurl = "wheels"\nformat = "flat"')
    Path("fix.py").rename("below/fix.py")
    monkeypatch.chdir("below")
    assert versions() == ["3"]


@pytest.mark.parametrize("in_table", [False, True], ids=["variable", "table"])
def test_credentials_by_the_name_of_an_index(index, serve, versions, monkeypatch, in_table):
    private = serve()
    private.credentials = b"ada@work:p@ss/\\1:"
    private.add("3")
    if in_table:
        Path("pyproject.toml").write_text(declare("my-own.1").replace("<my-own.1>", private.url))
    else:
        monkeypatch.setenv("UV_INDEX", f"my-own.1={private.url}")
    monkeypatch.setenv("UV_INDEX_MY_OWN_1_USERNAME", "ada@work")
    monkeypatch.setenv("UV_INDEX_MY_OWN_1_PASSWORD", "p@ss/\\1:")
    assert versions() == ["3"]


WRONG = {
    "not toml": ("url = hunter2", "pyproject.toml: Invalid value (at line 1"),
    "no url": ('[[tool.uv.index]]\nname = "hunter2"', "cannot read uv's indexes"),
    "not a table": ('[tool.uv]\nindex = "hunter2"', "cannot read uv's indexes"),
    "pinned to an unknown index": (
        pin('shop = {index = "a"}'),
        "pins shop to the index `a`, which",
    ),
    "a typo in a pin": (
        declare("my-co") + pin('shop = {index = "myco"}'),
        "the index `myco`, which is declared neither in that file nor in the workspace's root; "
        "did you mean `my-co`?",
    ),
    "pinned to a URL": (
        pin('shop = {index = "http://ada:hunter2@127.0.0.1/"}'),
        "`tool.uv.sources.shop.index` must be the name of an index",
    ),
    "a typo in a pin's key": (pin('shop = {indx = "a"}'), "shop.index` must be the name of an"),
    "single brackets": (
        '[tool.uv.index]\nurl = "hunter2"',
        "must be written `[[tool.uv.index]]`, with double brackets",
    ),
    "a string for an array": ('[tool.uv]\nfind-links = "hunter2"', "find-links` must be an array"),
    "an unknown format": (declare("a", 'format = "hunter2"'), "must be one of simple, flat"),
    "an unknown policy": (declare("a", 'authenticate = "hunter2"'), "must be one of auto, always"),
}


@pytest.mark.parametrize(("project", "words"), WRONG.values(), ids=WRONG)
def test_a_wrong_project_is_one_line_that_does_not_quote_it(index, check, project, words):
    index.add("1.0")
    Path("pyproject.toml").write_text(project)
    done = check()
    assert (done.status, done.err.count("\n")) == (2, 1)
    assert words in done.err and "hunter2" not in done.err


def test_a_private_index_that_refuses_is_not_passed_over(index, serve, check, monkeypatch):
    index.add("1.0")
    private = serve()
    private.credentials = b"ada:hunter2"
    monkeypatch.setenv("UV_INDEX", private.url)
    done = check()
    assert done.status == 2 and "401 Unauthorized" in done.err


@pytest.mark.parametrize(
    ("status", "more"), [(401, ""), (403, ""), (401, 'authenticate = "always"')]
)
def test_a_missing_login_names_the_variables_for_it(index, check, status, more):
    index.faults["shop"] = status
    Path("uv.toml").write_text(f'[[index]]\nname = "my-co"\nurl = "{index.url}"\n{more}')
    done = check()
    assert done.status == 2
    assert "UV_INDEX_MY_CO_USERNAME and UV_INDEX_MY_CO_PASSWORD, its URL or .netrc" in done.err


def test_a_folder_that_is_missing_is_named(index, check):
    index.add("1.0")
    Path("pyproject.toml").write_text('[[tool.uv.index]]\nurl = "nope"\nformat = "flat"')
    done = check()
    assert done.status == 0 and done.err.endswith("/nope is ignored: there is no such folder\n")


def test_a_403_stops_the_search_though_the_index_once_lacked_the_package(
    index, serve, check, monkeypatch
):
    index.add("1.0")
    private = serve()
    monkeypatch.setenv("UV_INDEX", private.url)
    assert check().status == 0
    private.faults["shop"] = 403
    done = check()
    assert done.status == 2 and "403 Forbidden" in done.err


@pytest.fixture
def proxy(index, serve, monkeypatch):
    """A proxy on loopback, which answers for every host but that of the main index."""
    started = serve(proxy=True)
    monkeypatch.setenv("http_proxy", f"http://{started.host}")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return started


def test_uv_s_index_is_asked_over_plain_http(index, proxy, versions, monkeypatch):
    index.add("1.0")
    proxy.add("2.0")
    monkeypatch.setenv("UV_INDEX", "http://private.invalid/simple")
    assert versions() == ["2.0"]


@pytest.mark.parametrize(
    ("host", "more", "tolerated"),
    [
        pytest.param("test.pytorch.org", "", {403}, id="pytorch"),
        pytest.param(
            "test.pytorch.org", "ignore-error-codes = []", set(), id="pytorch with codes of its own"
        ),
        pytest.param("notpytorch.org", "", set(), id="a host that only ends alike"),
    ],
)
def test_only_pytorch_s_403_is_tolerated_unasked(index, host, more, tolerated):
    Path("uv.toml").write_text(f'[[index]]\nurl = "https://{host}/whl"\n{more}')
    (location,) = UvSettings.read().ahead  # Reading the settings makes no request.
    assert location.tolerated_statuses == tolerated


def test_a_login_in_netrc_satisfies_authenticate(index, serve, versions):
    private = serve()
    private.credentials = b"ada:hunter2"
    private.add("3")
    Path("netrc").write_text("machine 127.0.0.1 login ada password hunter2")
    Path("uv.toml").write_text(f'[[index]]\nurl = "{private.url}"\nauthenticate = "always"')
    assert versions() == ["3"]
