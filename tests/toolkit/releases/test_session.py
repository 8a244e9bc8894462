"""Credentials, retries, proxies and certificates."""

import logging
import ssl
import time
from email.utils import formatdate
from pathlib import Path

import httpx2
import pytest
import trustme

from loopback_index import reply, stall

WHEEL = "shop-1.0-py3-none-any.whl"


def once(index, where, fault):
    index.faults[where] = lambda handler: (index.faults.clear(), fault(handler))


@pytest.fixture
def authority():
    return trustme.CA()


@pytest.fixture
def tls(authority):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    return context


def test_the_user_is_in_the_url_and_the_password_in_netrc(index, versions, monkeypatch):
    index.credentials = b"ada:hunter2"
    index.add("1.0")
    Path("netrc").write_text("machine 127.0.0.1 login ada password hunter2\n")
    monkeypatch.setenv("PIP_INDEX_URL", f"http://ada@{index.host}/simple")
    assert versions() == ["1.0"]


def test_find_links_under_an_index_gets_its_credentials(index, versions, monkeypatch):
    index.credentials = b"ada:hunter2"
    index.add("1.0")
    monkeypatch.setenv("PIP_INDEX_URL", f"http://ada:hunter2@{index.host}/simple")
    monkeypatch.setenv("PIP_FIND_LINKS", f"{index.url}/shop/")
    assert versions() == ["1.0"]
    assert None not in index.authorizations


def test_the_password_of_an_https_index_is_not_sent_over_http(index, check, monkeypatch):
    index.add("1.0")
    monkeypatch.setenv("PIP_FIND_LINKS", f"{index.url}/shop/")
    monkeypatch.setenv("PIP_INDEX_URL", f"https://ada:hunter2@{index.host}/simple")
    monkeypatch.setenv("PIP_TIMEOUT", "1")
    check()
    assert index.authorizations == [None]


def test_a_refusal_asks_no_keyring_and_no_user(index, check, monkeypatch, tmp_path):
    (tmp_path / "keyring.py").write_text("open('asked', 'w').close()\n")
    monkeypatch.syspath_prepend(tmp_path)
    index.credentials = b"ada:hunter2"
    assert "401 Unauthorized" in check().err  # pytest would refuse a prompt its input.
    assert not Path("asked").exists()


@pytest.mark.parametrize("where", ["shop", WHEEL])
def test_a_request_that_times_out_once_is_made_again(index, versions, monkeypatch, where):
    monkeypatch.setenv("PIP_RETRIES", "1")
    monkeypatch.setenv("PIP_TIMEOUT", "2")
    index.add("1.0")
    once(index, where, stall)
    assert versions() == ["1.0"]
    assert len(index.requests) == 3


RETRY_AFTER = {
    "seconds": (429, "7", 7),
    "too many seconds": (503, "86400", 60),
    "a distant date": (503, formatdate(2**32, usegmt=True), 60),
    "a past date": (429, formatdate(0, usegmt=True), 0.25),
    "nonsense": (429, "soon", 0.25),
}


@pytest.mark.parametrize(("status", "header", "pause"), RETRY_AFTER.values(), ids=RETRY_AFTER)
def test_retry_after_is_honoured_within_bounds(index, versions, monkeypatch, status, header, pause):
    pauses = []
    monkeypatch.setattr(time, "sleep", pauses.append)
    monkeypatch.setenv("PIP_RETRIES", "1")
    index.add("1.0")
    once(index, "shop", reply(status, Retry_After=header))
    assert (versions(), pauses) == (["1.0"], [pause])


@pytest.mark.parametrize(("status", "requests"), [(503, 3), (400, 1)])
def test_retries_end(index, check, monkeypatch, status, requests):
    monkeypatch.setenv("PIP_RETRIES", "9")
    index.faults["shop"] = status
    assert (check().status, len(index.requests)) == (2, requests)


@pytest.mark.parametrize("variable", ["PIP_PROXY", "https_proxy"])
def test_a_trusted_host_through_a_proxy(index, serve, tls, check, versions, monkeypatch, variable):
    secure, proxy = serve(tls=tls), serve(proxy=True)
    secure.add("1.0")
    monkeypatch.setenv("PIP_INDEX_URL", secure.url)
    monkeypatch.setenv(variable, proxy.host)
    assert "CERTIFICATE_VERIFY_FAILED" in check().err
    proxy.requests.clear()
    monkeypatch.setenv("PIP_TRUSTED_HOST", secure.host)
    assert versions() == ["1.0"]
    assert proxy.requests == [secure.host] * len(secure.requests)


def test_uv_s_insecure_host_is_not_verified(index, serve, tls, check, versions, monkeypatch):
    secure = serve(tls=tls)
    secure.add("1.0")
    monkeypatch.setenv("UV_INDEX", secure.url)
    assert "CERTIFICATE_VERIFY_FAILED" in check().err
    monkeypatch.setenv("UV_INSECURE_HOST", f"https://{secure.host}")
    assert versions() == ["1.0"]


def test_a_plain_host_is_ignored_unless_trusted(index, serve, check, versions, monkeypatch):
    proxy = serve(proxy=True)
    proxy.add("1.0")
    monkeypatch.setenv("PIP_PROXY", proxy.host)
    # Loopback, spelled so that it is not trusted by itself.
    monkeypatch.setenv("PIP_INDEX_URL", index.url.replace("127.0.0.1", "127.1"))
    monkeypatch.setenv("PIP_TRUSTED_HOST", "127.1")
    assert versions() == ["1.0"]
    assert all(request.startswith("http://") for request in proxy.requests)
    monkeypatch.delenv("PIP_TRUSTED_HOST")
    done = check()
    assert done.status == 2 and "not HTTPS or trusted, so pip ignores it" in done.err


@pytest.mark.parametrize("variable", ["PIP_TRUSTED_HOST", "PIP_CERT"])
def test_a_client_certificate(index, serve, authority, tls, check, versions, monkeypatch, variable):
    authority.configure_trust(tls)
    tls.verify_mode = ssl.CERT_REQUIRED
    secure = serve(tls=tls)
    secure.add("1.0")
    authority.cert_pem.write_to_path("authority.pem")
    authority.issue_cert("ada").private_key_and_cert_chain_pem.write_to_path("ada.pem")
    monkeypatch.setenv("PIP_INDEX_URL", secure.url)
    monkeypatch.setenv(variable, "authority.pem" if variable == "PIP_CERT" else "127.0.0.1")
    assert (check().status, secure.requests) == (2, [])
    monkeypatch.setenv("PIP_CLIENT_CERT", "ada.pem")
    assert versions() == ["1.0"]


def test_trust_does_not_follow_a_redirection(index, serve, tls, check, monkeypatch):
    secure = serve(tls=tls)
    index.faults["shop"] = reply(302, Location=f"{secure.url}/shop/")
    monkeypatch.setenv("PIP_TRUSTED_HOST", index.host)
    assert "CERTIFICATE_VERIFY_FAILED" in check().err


@pytest.mark.parametrize("html", [False, True], ids=["json", "html"])
def test_secrets_reach_no_log_message_or_cache_file(index, check, monkeypatch, caplog, html):
    for logger in (None, "httpx2", "httpcore2", "unearth"):
        caplog.set_level(logging.DEBUG, logger)
    index.html, index.credentials = html, b"ada:hunter2"
    monkeypatch.setenv("PIP_INDEX_URL", f"http://ada:hunter2@{index.host}/simple?token=sesame")
    index.add("1.0", url=f"http://ada:hunter2@{index.host}/files/{WHEEL}?token=sesame", hashes={})
    index.add_file("shop-notes.txt", b"", url="notes.txt?token=sesame")
    runs = []
    for faults in ({WHEEL: 500}, {}, {"shop": 503}, {"shop": reply(302, Location="?token=sesame")}):
        index.faults = faults
        runs.append(check())
    assert [run.status for run in runs] == [2, 0, 0, 0]
    assert {*index.requests} == {"/simple/shop/?token=sesame", f"/files/{WHEEL}?token=sesame"}
    kept = [(path, path.read_bytes()) for path in Path("cache").rglob("*") if path.is_file()]
    seen = repr((caplog.text, runs, kept))
    assert "sesame" not in seen and "hunter2" not in seen


def test_the_requests_of_others_are_still_logged(index, check, caplog):
    caplog.set_level(logging.INFO)
    check()
    httpx2.get(f"{index.url}/other/")
    assert "/simple/other/" in caplog.text
