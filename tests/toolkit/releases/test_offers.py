"""Links as indexes and find-links entries give them."""

from pathlib import Path

import pytest

from loopback_index import STOCK, wheel_bytes

WHEEL = "shop-1.0-py3-none-any.whl"


def test_find_links_is_a_wheel_with_its_hash(index, serve, check, versions, monkeypatch):
    other = serve()
    sha256 = other.entries[other.add("1.0")]["hashes"]["sha256"]
    monkeypatch.setenv("PIP_FIND_LINKS", f"http://{other.host}/files/{WHEEL}#sha256={'0' * 64}")
    refused = check()
    assert refused.status == 2 and "wrong hash" in refused.err
    monkeypatch.setenv("PIP_FIND_LINKS", f"http://{other.host}/files/{WHEEL}#sha256={sha256}")
    assert versions() == ["1.0"]


def test_a_link_with_an_at_sign_in_its_path(index, versions):
    index.add("1.0", url=f"/files/feed@local/{WHEEL}")
    assert versions() == ["1.0"]


def test_a_remote_page_cannot_offer_a_local_file(index, versions):
    Path(WHEEL).write_bytes(wheel_bytes("shop", "1.0", {"shop/cart.py": STOCK}))
    index.add("1.0", url=Path(WHEEL).absolute().as_uri(), hashes={})
    index.add("2.0")
    assert versions() == ["2.0"]


@pytest.mark.parametrize("kind", ["text/plain", "text/html; charset=unknown"])
def test_a_page_is_read_whatever_type_it_claims(index, versions, kind):
    def mislabelled(handler):
        handler.kind, handler.body = kind, handler.body + b"\xff"
        handler.answer()

    index.html, index.faults["shop"] = True, mislabelled
    index.add("1.0")
    assert versions() == ["1.0"]


# Whether the page is HTML, the name that it states, and the last part of the file's URL.
NAMES = {
    "JSON, opaque URL": (False, WHEEL, "1234"),
    "JSON, URL of another version": (False, WHEEL, "shop-9.0-py3-none-any.whl"),
    "JSON, useless name": (False, "download", WHEEL),
    "HTML, opaque URL": (True, f"\n  <b>{WHEEL}</b> ", "1234"),
    "HTML, folder in the text": (True, f"cpu/{WHEEL}", "1234"),
    "HTML, shortened text": (True, "shop-1.0-py3-no..&gt;", WHEEL),
}


@pytest.mark.parametrize(("is_html", "stated", "url_end"), NAMES.values(), ids=NAMES)
def test_a_name_that_differs_from_the_url(index, versions, is_html, stated, url_end):
    index.html = is_html
    index.add("1.0", filename=stated, url=f"../../files/{url_end}?token=1")
    index.files[url_end] = index.files.pop(WHEEL)
    assert versions() == ["1.0"]
