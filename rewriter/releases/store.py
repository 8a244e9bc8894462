"""The part of the cache that holds wheels, and notes on what the indexes offer.

Nothing gets its name before it is whole, so runs need no lock and may be killed at any point.
A run reads each wheel through a hard link in a folder of its own, which outlasts an eviction.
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

import safer

from rewriter import cache

MAX_BYTES = 2 * 2**30
_ABANDONED_AFTER_SECONDS = 24 * 3600


class Store:
    def __init__(self) -> None:
        self._folder = Path(cache.directory(), "releases")
        try:
            for folder in (self._folder.parent, self._folder):
                folder.mkdir(0o700, parents=True, exist_ok=True)
            self.scratch = Path(tempfile.mkdtemp(prefix="partial-", dir=self._folder))
        except OSError:  # A cache that cannot be written only costs time.
            self.scratch = Path(tempfile.mkdtemp(prefix="rewriter-"))

    def close(self) -> None:
        """Evict only now: a range over the bound would else lose each wheel before its turn."""
        shutil.rmtree(self.scratch, ignore_errors=True)
        for left in self._folder.glob("partial-*"):
            with suppress(OSError):
                if time.time() - left.stat().st_mtime > _ABANDONED_AFTER_SECONDS:
                    shutil.rmtree(left)
        cache.evict(str(self._folder), MAX_BYTES, spare=os.path.isdir)

    def wheel(self, sha256: str | None) -> Path | None:
        """The wheel with this hash, if it is here and whole."""
        if not (sha256 and sha256.isalnum()):
            return None
        held, kept = self.scratch / f"{sha256}.whl", self._folder / f"{sha256}.whl"
        with suppress(OSError):
            os.utime(kept)
            os.link(kept, held)
        for path in (held, kept):
            with suppress(OSError):
                if digest(path, "sha256") == sha256:
                    return path
        return None

    def keep_wheel(self, partial: Path, sha256: str) -> Path:
        held, kept = partial.replace(self.scratch / f"{sha256}.whl"), self._folder / f"{sha256}.whl"
        with suppress(OSError):
            os.link(held.replace(kept), held)
        return held if held.exists() else kept

    def recall(self, key: object) -> Any:
        with suppress(OSError, ValueError):
            return json.loads(self._note(key).read_bytes())
        return None

    def note(self, key: object, value: object) -> None:
        with suppress(OSError), safer.open(self._note(key), "wb", temp_file=True) as file:
            file.write(json.dumps(value).encode())

    def _note(self, key: object) -> Path:
        return self._folder / f"{hashlib.sha256(repr(key).encode()).hexdigest()}.json"


def digest(path: Path, algorithm: str) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest()
