"""The part of the cache that holds wheels, and notes on what the indexes offer.

Nothing gets its name before it is whole, so runs need no lock and may be killed at any point.
Each run has a scratch folder of its own. It reads a wheel through a hard link in there, which
outlasts the wheel's eviction by another run.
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
_SCRATCH_PREFIX = "partial-"
_ABANDONED_AFTER_SECONDS = 24 * 3600


class Store:
    """Wheels by their SHA-256, and notes in JSON. If it cannot be written, that only costs time."""

    def __init__(self) -> None:
        self._folder = Path(cache.directory(), "releases")
        try:
            # One by one, since `parents=True` does not give the parents the mode.
            for folder in (self._folder.parent, self._folder):
                folder.mkdir(0o700, parents=True, exist_ok=True)
            self._scratch = Path(tempfile.mkdtemp(prefix=_SCRATCH_PREFIX, dir=self._folder))
        except OSError:
            self._scratch = Path(tempfile.mkdtemp(prefix="rewriter-"))

    def close(self) -> None:
        """Remove this run's scratch folder, and bring the store within its bound."""
        shutil.rmtree(self._scratch, ignore_errors=True)
        self._remove_abandoned_scratch()
        # Not earlier: a range that is over the bound would lose each wheel before its turn.
        cache.evict(str(self._folder), MAX_BYTES, spare=os.path.isdir)

    def scratch_path(self) -> Path:
        """An unused path to download to. Unless it is kept, the file is removed by `close`."""
        return self._scratch / os.urandom(8).hex()

    def find_wheel(self, sha256: str | None) -> Path | None:
        """The wheel with this hash, if it is here and whole."""
        # The hash is an index's word, and must not be able to name a path.
        if not sha256 or not sha256.isalnum():
            return None
        shared = self._shared_path(sha256)
        own = self._own_path(sha256)
        with suppress(OSError):
            os.utime(shared)  # Eviction takes what has been unused the longest.
            os.link(shared, own)
        for path in (own, shared):
            with suppress(OSError):
                if file_digest(path, "sha256") == sha256:
                    return path
        return None

    def keep_wheel(self, download: Path, sha256: str) -> Path:
        """Move a finished download into the store, and give the path from which to read it."""
        shared = self._shared_path(sha256)
        own = self._own_path(sha256)
        download.replace(own)
        # A store that cannot be written leaves only `own`, and one without links only `shared`.
        with suppress(OSError):
            own.replace(shared)
            os.link(shared, own)
        return own if own.exists() else shared

    def read_note(self, key: object) -> Any:
        """What `write_note` has saved under a key. None if that is missing or damaged."""
        with suppress(OSError, ValueError):
            return json.loads(self._note_path(key).read_bytes())
        return None

    def write_note(self, key: object, value: object) -> None:
        """Save a value that JSON can hold. Only a hash of the key is written."""
        with suppress(OSError), safer.open(self._note_path(key), "wb", temp_file=True) as file:
            file.write(json.dumps(value).encode())

    def _shared_path(self, sha256: str) -> Path:
        return self._folder / f"{sha256}.whl"

    def _own_path(self, sha256: str) -> Path:
        return self._scratch / f"{sha256}.whl"

    def _note_path(self, key: object) -> Path:
        name = hashlib.sha256(repr(key).encode()).hexdigest()
        return self._folder / f"{name}.json"

    def _remove_abandoned_scratch(self) -> None:
        """Remove the scratch folders of runs that were killed."""
        for scratch in self._folder.glob(f"{_SCRATCH_PREFIX}*"):
            with suppress(OSError):
                if time.time() - scratch.stat().st_mtime > _ABANDONED_AFTER_SECONDS:
                    shutil.rmtree(scratch)


def file_digest(path: Path, algorithm: str) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest()
