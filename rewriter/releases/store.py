"""The part of the cache that holds wheels and listings.

Nothing gets its name before it is whole, so runs need no lock and may be killed at any point.
"""

import hashlib
import json
import os
import shutil
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from rewriter import cache

_ABANDONED_AFTER_SECONDS = 24 * 3600


class Store:
    def __init__(self) -> None:
        self._folder = Path(cache.directory(), "releases")
        try:
            for folder in (self._folder.parent, self._folder):
                folder.mkdir(0o700, parents=True, exist_ok=True)
            self._scratch = Path(tempfile.mkdtemp(prefix="partial-", dir=self._folder))
        except OSError:  # A cache that cannot be written only costs time.
            self._scratch = Path(tempfile.mkdtemp(prefix="rewriter-"))
        for left in self._folder.glob("partial-*"):
            with suppress(OSError):
                if time.time() - left.stat().st_mtime > _ABANDONED_AFTER_SECONDS:
                    shutil.rmtree(left)

    def close(self) -> None:
        shutil.rmtree(self._scratch, ignore_errors=True)

    def new_path(self) -> Path:
        return self._scratch / os.urandom(8).hex()

    def wheel(self, sha256: str) -> Path | None:
        """The wheel with this hash, if it is here and whole."""
        for folder in (self._folder, self._scratch):
            path = folder / f"{sha256}.whl"
            with suppress(OSError):
                if sha256.isalnum() and digest(path, "sha256") == sha256:
                    return path
        return None

    def keep_wheel(self, partial: Path, sha256: str) -> Path:
        try:
            return partial.replace(self._folder / f"{sha256}.whl")
        except OSError:
            return partial.replace(self._scratch / f"{sha256}.whl")

    def recall(self, key: object) -> Any:
        with suppress(OSError):
            seal, _, text = self._note(key).read_bytes().partition(b"\n")
            if seal == _seal(text):
                return json.loads(text)
        return None

    def note(self, key: object, value: object) -> None:
        partial, text = self.new_path(), json.dumps(value).encode()
        with suppress(OSError):
            partial.write_bytes(_seal(text) + b"\n" + text)
            partial.replace(self._note(key))

    def _note(self, key: object) -> Path:
        return self._folder / f"{_seal(repr(key).encode()).decode()}.note"


def digest(path: Path, algorithm: str) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest()


def _seal(data: bytes) -> bytes:
    return hashlib.sha256(data).hexdigest().encode()
