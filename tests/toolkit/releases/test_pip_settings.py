import os
import sys
from pathlib import Path

import pytest

from rewriter import RewriteError
from rewriter.releases.pip_settings import PipSettings


@pytest.fixture
def configure(index, tmp_path, monkeypatch):
    """Writes one of pip's files. Each test sets what it reads, so /etc/pip.conf cannot matter."""
    for name in ("PIP_CONFIG_FILE", "PIP_INDEX_URL"):
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "user"))
    monkeypatch.setenv("XDG_CONFIG_DIRS", str(tmp_path / "machine"))
    monkeypatch.setattr(sys, "prefix", str(tmp_path / "venv"))

    def write(folder, text):
        (tmp_path / folder).mkdir(parents=True, exist_ok=True)
        (tmp_path / folder / "pip.conf").write_bytes(text.encode())
        return str(tmp_path / folder / "pip.conf")

    return write


def test_each_place_overrides_those_before_it(configure, monkeypatch):
    configure("machine/pip", "[global]\nclient-cert = from-the-machine")
    assert PipSettings.read().client_cert == "from-the-machine"
    for folder in ("home/.pip", "user/pip", "venv"):
        configure(folder, f"[global]\nindex-url = {folder}")
        assert PipSettings.read().index_url == folder
    monkeypatch.setenv("PIP_CONFIG_FILE", configure("chosen", "[global]\nindex-url = chosen"))
    assert PipSettings.read().index_url == "chosen"
    monkeypatch.setenv("PIP_INDEX_URL", "")
    assert PipSettings.read().index_url == "chosen"
    monkeypatch.setenv("PIP_INDEX_URL", "variable")
    assert PipSettings.read().index_url == "variable"


def test_a_file_as_people_write_it(configure):
    configure(
        "venv",
        "\ufeff[install]\r\nIndex_URL = a%40b\r\n[global]\r\nindex-url = other\r\n"
        "extra-index-url =\r\n    one\r\n    two\r\ndefault-timeout = 2.5\r\n",
    )
    settings = PipSettings.read()
    assert (settings.index_url, settings.extra_index_urls) == ("a%40b", ["one", "two"])
    assert settings.timeout == 2.5


def test_the_null_device_turns_all_files_off(configure, monkeypatch):
    configure("venv", "[global]\nfind-links = somewhere")
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    assert PipSettings.read().find_links == []


@pytest.mark.parametrize(
    "text", ["index-url = https://ada:hunter2@example.invalid", "[global]\ntimeout = soon"]
)
def test_a_wrong_file_is_an_error_that_does_not_quote_it(configure, text):
    configure("venv", text)
    with pytest.raises(RewriteError, match="pip's") as raised:
        PipSettings.read()
    assert "hunter2" not in str(raised.value)


# The main index has 1, the configured extra index 2, and <own> 3.
CONSTRAINTS = {
    "no options": ("shop>0  # --index-url <own>", "1 2"),
    "extra index": ("--extra-index-url=<own>", "1 2 3"),
    "index replaces the extras too": ("-i \\\n  <own>", "3"),
    "variable": ("--index-url ${OWN_INDEX}", "3"),
    "included file": ("-c constraints.txt\n-r more.txt", "3"),
    "file URL": ("-r ${MORE_URL}", "3"),
    "no index": ("--no-index --find-links <own>/shop/", "3"),
}


@pytest.mark.parametrize(("text", "expected"), CONSTRAINTS.values(), ids=CONSTRAINTS)
def test_index_options_in_a_constraints_file(index, serve, versions, monkeypatch, text, expected):
    extra, own = serve(), serve()
    for version, server in enumerate([index, extra, own], start=1):
        server.add(str(version))
    Path("constraints.txt").write_text(text.replace("<own>", own.url))
    Path("more.txt").write_text(f"-i{own.url}")
    monkeypatch.setenv("OWN_INDEX", own.url)
    monkeypatch.setenv("MORE_URL", Path("more.txt").absolute().as_uri())
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", extra.url)
    monkeypatch.setenv("PIP_CONSTRAINT", "constraints.txt")
    assert versions() == expected.split()


@pytest.mark.parametrize("is_included", [False, True], ids=["named", "included"])
@pytest.mark.parametrize(
    ("variable", "setting"),
    [
        ("PIP_CONSTRAINT", "pip's constraint or requirement"),
        ("UV_CONSTRAINT", "UV_CONSTRAINT or UV_OVERRIDE"),
    ],
)
def test_a_file_on_a_server_is_named(index, check, monkeypatch, variable, setting, is_included):
    index.add("1.0")
    url = f"http://{index.host}/constraints.txt"
    Path("constraints.txt").write_text(f"-c {url}")
    monkeypatch.setenv(variable, "constraints.txt" if is_included else url)
    done = check()
    notice = f"rewriter: {setting} leads to a file on a server, whose index options are not read\n"
    assert (done.status, done.err) == (0, notice)


def test_an_extra_index_that_needs_the_keyring_is_an_error(index, serve, check, monkeypatch):
    index.add("1.0")
    private = serve()
    private.credentials = b"ada:hunter2"
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", private.url)
    monkeypatch.setenv("PIP_KEYRING_PROVIDER", "subprocess")
    done = check()
    assert done.status == 2 and "keyring-provider is set" in done.err


def test_a_find_links_page_that_is_missing_is_named(index, check, monkeypatch):
    index.add("1.0")
    monkeypatch.setenv("PIP_FIND_LINKS", f"{index.url}/nope/")
    done = check()
    assert done.status == 0 and done.err.endswith(
        "/nope/ is passed over for shop: it answers 404 Not Found\n"
    )
