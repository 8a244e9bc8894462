"""A package index on loopback, sealed off from the machine's pip and uv settings."""

import base64
import hashlib
import io
import json
import os
import select
import socket
import sys
import tarfile
import threading
import zipfile
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import urlsplit

import pytest

from rewriter.commands import main

STOCK = "def total(prices):\n    kept = list(prices)\n    return sum(kept)\n"
DRIFTED = STOCK.replace("sum(kept)", "sum(kept, start=1)")
FIXED = STOCK.replace("sum(kept)", "max(kept)")
FIX = """\
from rewriter import Transform, replace

FIX = Transform(
    "fix", target="shop.cart:total", edits=[replace("sum($X)", "max($X)")], unless="max($_)"
)
"""


def wheel_bytes(name, version, members, requires=(), method=zipfile.ZIP_DEFLATED):
    metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
    metadata += "".join(f"Requires-Dist: {each}\n" for each in requires)
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path, content in (members | {f"{name}-{version}.dist-info/METADATA": metadata}).items():
            archive.writestr(zipfile.ZipInfo(path), content, method)
    return buffer.getvalue()


def sdist_bytes(members, top="shop-1.0/", suffix=".tar.gz"):
    """A source archive with these members, each under the folder `top`."""
    buffer = io.BytesIO()
    if suffix == ".zip":
        with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
            for path, text in members.items():
                archive.writestr(top + path, text)
    else:
        with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
            for path, text in members.items():
                header = tarfile.TarInfo(top + path)
                header.size = len(text.encode())
                archive.addfile(header, io.BytesIO(text.encode()))
    return buffer.getvalue()


class Done(NamedTuple):
    status: int
    out: str
    err: str


class LoopbackIndex:
    def __init__(self, tls=None, proxy=False):
        self.files = {}  # The bytes to serve, by file name.
        self.entries = {}  # What the listing says, by file name.
        self.faults = {}  # A status or a function of the handler, by the last part of a path.
        self.requests = []
        self.authorizations = []
        self.credentials = None
        self.html = False
        self.takes_ranges = False
        self.ranges = []  # The `Range` header of each request for a file, or None.
        self.file_bytes_sent = 0
        self.ended = threading.Event()
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), _ProxyHandler if proxy else _Handler)
        self.server.index = self
        self.host = f"127.0.0.1:{self.server.server_port}"
        self.url = f"{'https' if tls else 'http'}://{self.host}/simple"
        if tls:
            self.server.socket = tls.wrap_socket(self.server.socket, server_side=True)
        threading.Thread(target=self.server.serve_forever, args=[0.01], daemon=True).start()

    def add_file(self, file, content, **entry):
        self.files[file] = content
        hashes = {"sha256": hashlib.sha256(content).hexdigest()}
        self.entries[file] = {"filename": file, "url": f"../../files/{file}", "hashes": hashes}
        self.entries[file] |= entry
        return file

    def add(self, version, source=STOCK, name="shop", members=None, requires=(), **entry):
        """Publish a wheel that would fail if it were imported."""
        usual = {f"{name}/__init__.py": "raise SystemExit(99)\n", f"{name}/cart.py": source}
        content = wheel_bytes(name, version, usual if members is None else members, requires)
        return self.add_file(f"{name}-{version}-py3-none-any.whl", content, **entry)

    def add_sdist(
        self, version, source=STOCK, name="shop", members=None, suffix=".tar.gz", **entry
    ):
        """Publish a source archive that would fail if it were built or imported."""
        usual = {f"{name}/__init__.py": "raise SystemExit(99)\n", f"{name}/cart.py": source}
        members = {"setup.py": "raise SystemExit(99)\n"} | (usual if members is None else members)
        content = sdist_bytes(members, f"{name}-{version}/", suffix)
        return self.add_file(f"{name}-{version}{suffix}", content, **entry)

    @property
    def downloads(self):
        return [path.rpartition("/")[2] for path in self.requests if path.startswith("/files/")]

    def stop(self):
        self.ended.set()
        self.server.shutdown()
        self.server.server_close()

    def page(self, project):
        entries = [e for file, e in self.entries.items() if file.lower().startswith(f"{project}-")]
        if not entries:
            return None, ""
        if not self.html:
            return json.dumps({"files": entries}).encode(), "application/vnd.pypi.simple.v1+json"
        links = (
            f'<a href="{e["url"]}{"".join(f"#{k}={v}" for k, v in e["hashes"].items())}"'
            f"{' data-yanked' * bool(e.get('yanked'))}>{e['filename']}</a>"
            for e in entries
        )
        return "\n".join(links).encode(), "text/html"


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        index = self.server.index
        index.requests.append(self.path)
        index.authorizations.append(self.headers["Authorization"])
        path = urlsplit(self.path).path
        last = path.rstrip("/").rpartition("/")[2]
        fault = index.faults.get(last)
        expected = index.credentials and f"Basic {base64.b64encode(index.credentials).decode()}"
        if expected and self.headers["Authorization"] != expected:
            fault = 401
        is_file = path.startswith("/files/")
        self.body, self.kind = (index.files.get(last), "") if is_file else index.page(last)
        if is_file:
            index.ranges.append(self.headers["Range"])
        with suppress(ConnectionError):  # A test may kill the client.
            if callable(fault):
                fault(self)
            elif fault or self.body is None:
                self.send_error(fault or 404)
            elif is_file and index.takes_ranges and self.headers["Range"]:
                self.answer_range()
            else:
                self.answer()

    @property
    def asked(self):
        """The slice of the file that the `Range` header asks for. Only "bytes=A-B" is taken."""
        first, last = self.headers["Range"].removeprefix("bytes=").split("-")
        return slice(int(first), int(last) + 1)

    def answer_range(self, status=206, sent=None, **headers):
        stated = f"bytes {self.asked.start}-{self.asked.stop - 1}/{len(self.body)}"
        self.body = self.body[self.asked]
        self.answer(sent, status, **{"Content_Range": stated} | headers)

    def answer(self, sent=None, status=200, **headers):
        if not self.kind:
            self.server.index.file_bytes_sent += len(self.body[:sent])
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), value)
        self.send_header("Content-Type", self.kind or "application/octet-stream")
        self.send_header("Content-Length", str(len(self.body)))
        self.end_headers()
        self.wfile.write(self.body[:sent])

    def log_message(self, *arguments):
        pass


class _ProxyHandler(_Handler):
    """Opens tunnels to loopback, and answers a plain request from its own index."""

    def do_CONNECT(self):
        self.server.index.requests.append(self.path)
        port = int(self.path.rpartition(":")[2])
        with socket.create_connection(("127.0.0.1", port)) as far, suppress(ConnectionError):
            self.send_response(200)
            self.end_headers()
            other = {far: self.connection, self.connection: far}
            while data := (end := select.select(list(other), [], [])[0][0]).recv(2**16):
                other[end].sendall(data)


def reply(status, **headers):
    def answer(handler):
        handler.send_response(status)
        for name, value in headers.items():
            handler.send_header(name.replace("_", "-"), value)
        handler.end_headers()

    return answer


def stall(handler):
    handler.server.index.ended.wait(60)


def cut_off(handler):
    handler.answer(sent=len(handler.body) // 2)


def stall_midway(handler):
    cut_off(handler)
    stall(handler)


def trickle(handler):
    handler.answer(sent=0)
    for byte in handler.body:
        if handler.server.index.ended.wait(0.1):
            return
        handler.wfile.write(bytes([byte]))


@pytest.fixture
def index(tmp_path, monkeypatch):
    """The only index there is, with an empty cache, in a folder that holds fix.py."""
    for name in list(os.environ):
        if name.startswith(("PIP_", "UV_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    served = LoopbackIndex()
    (tmp_path / "no-authorities").mkdir()
    for name, value in {
        "PIP_CONFIG_FILE": os.devnull,
        "PIP_INDEX_URL": served.url,
        "PIP_RETRIES": "0",
        "PIP_CERT": tmp_path / "no-authorities",
        "UV_NO_SYSTEM_CONFIG": "1",
        "XDG_CONFIG_HOME": tmp_path / "user",
        "NETRC": tmp_path / "netrc",
        "REWRITER_CACHE_DIR": tmp_path / "cache",
    }.items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "pyproject.toml").write_text("[tool.uv]\n")  # Hides any indexes further up.
    (tmp_path / "fix.py").write_text(FIX)
    yield served
    served.stop()


@pytest.fixture
def command(capsys, monkeypatch):
    """Runs `rewriter` in this process. With `json`, `out` is parsed."""
    monkeypatch.setattr(sys, "path", list(sys.path))

    def run(*arguments):
        status = main(list(arguments))
        out, err = capsys.readouterr()
        for name in ("fix", *(name for name in sys.modules if name.startswith("<transforms in"))):
            sys.modules.pop(name, None)
        return Done(status, json.loads(out) if out and "json" in arguments else out, err)

    return run
