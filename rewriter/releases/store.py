"""The folder of the cache that holds releases' files, and what the indexes last answered.

A file gets its final name only when it is complete, so concurrent processes need no lock and may
be killed at any point. Each run of rewriter has a scratch folder of its own. It reads a file
through a hard link in that folder, which still works after another run has evicted the file.
"""

import hashlib
import json
import os
import shutil
import tempfile
import time
from contextlib import suppress
from enum import StrEnum
from pathlib import Path
from typing import Any

import safer

from rewriter import cache

MAX_BYTES = 2 * 2**30  # `Store.close` evicts files until the store is no larger than this.
_BLOCK_BYTES = 4096  # Even the smallest file takes this much of a disk.
_SCRATCH_PREFIX = "partial-"
_ABANDONED_AFTER_SECONDS = 24 * 3600


class Suffix(StrEnum):
    """How a stored file's name ends, after its SHA-256."""

    WHEEL = ".whl"
    SOURCE_ARCHIVE = ".sdist"
    PIECE = ".piece"  # A member of a wheel, or a span of the wheel's bytes.


def suffix_for(filename: str) -> Suffix:
    """The suffix under which a published file is stored."""
    return Suffix.WHEEL if filename.endswith(".whl") else Suffix.SOURCE_ARCHIVE


class Store:
    """Keeps files by their SHA-256, and JSON by key. A read-only cache is not an error."""

    def __init__(self) -> None:
        """Make the store's folder, private to the user, and this run's scratch folder in it."""
        self._folder = Path(cache.directory(), "releases")
        try:
            # The cache's own folder is made first, since `parents=True` ignores the mode for it.
            for folder in (self._folder.parent, self._folder):
                folder.mkdir(0o700, parents=True, exist_ok=True)
            self._scratch = Path(tempfile.mkdtemp(prefix=_SCRATCH_PREFIX, dir=self._folder))
        except OSError:  # The cache cannot be written, so downloads last only for this run.
            self._scratch = Path(tempfile.mkdtemp(prefix="rewriter-"))

    def close(self) -> None:
        """Remove this run's scratch folder, and bring the store within its bound."""
        shutil.rmtree(self._scratch, ignore_errors=True)
        self._remove_abandoned_scratch()
        # Eviction waits until here, or a survey of more wheels than fit would evict wheels that it
        # has yet to read. Folders are spared, since they are the scratch folders of other runs.
        cache.evict(str(self._folder), MAX_BYTES, spare=os.path.isdir, least_charge=_BLOCK_BYTES)

    def scratch_path(self) -> Path:
        """An unused path to download to. Unless it is kept, the file is removed by `close`."""
        return self._scratch / os.urandom(8).hex()

    def find(self, sha256: str | None, suffix: Suffix) -> Path | None:
        """The path of the stored file with this hash, or None if the store has no intact one.

        The file is also marked as recently used, and linked into this run's scratch folder. A
        caller that does not know the hash may pass None, which finds nothing.
        """
        for path in self._claim(sha256, suffix):
            with suppress(OSError):
                if file_digest(path, "sha256") == sha256:
                    return path
        return None

    def read_piece(self, sha256: str | None) -> bytes | None:
        """The bytes with this hash that `keep_piece` has stored, or None if none are intact."""
        for path in self._claim(sha256, Suffix.PIECE):
            with suppress(OSError):
                content = path.read_bytes()
                if hashlib.sha256(content).hexdigest() == sha256:
                    return content
        return None

    def keep_piece(self, content: bytes) -> str:
        """Store a part of a wheel, and return its SHA-256. `OSError` is ignored."""
        sha256 = hashlib.sha256(content).hexdigest()
        path = self.scratch_path()
        with suppress(OSError):
            path.write_bytes(content)
            self.keep(path, sha256, Suffix.PIECE)
        return sha256

    def keep(self, download: Path, sha256: str, suffix: Suffix) -> Path:
        """Move a finished download into the store, and give the path from which to read it.

        The file ends up under two names. One is in the shared folder, where later runs find it, and
        any run may evict it. The other is a hard link in this run's scratch folder, which stays.
        """
        shared = self._folder / f"{sha256}{suffix}"
        own = self._scratch / shared.name
        download.replace(own)
        with suppress(OSError):
            own.replace(shared)  # If the cache is read-only this fails, and `own` remains.
            os.link(shared, own)  # Without hard links this fails, and only `shared` exists.
        return own if own.exists() else shared

    def read_json(self, key: object) -> Any:
        """What `write_json` has saved under a key. None if that is missing or damaged."""
        path = self._json_path(key)
        with suppress(OSError):
            os.utime(path)  # So that it is not evicted before the files that it names.
        with suppress(OSError, ValueError):
            return json.loads(path.read_bytes())
        return None

    def write_json(self, key: object, value: object) -> None:
        """Save a value as JSON, in a file named by a hash of `repr(key)`. `OSError` is ignored."""
        with suppress(OSError), safer.open(self._json_path(key), "wb", temp_file=True) as file:
            file.write(json.dumps(value).encode())

    def _claim(self, sha256: str | None, suffix: Suffix) -> list[Path]:
        """Mark a stored file as used and link it for this run. Return the paths where it may be.

        Another run may evict the file from the shared folder at any time. A hard link in this run's
        scratch folder keeps it readable. Neither path need exist, so callers try each in turn.
        """
        # The hash comes from an index and becomes a file name, so it must not hold "../".
        if not sha256 or not sha256.isalnum():
            return []
        shared = self._folder / f"{sha256}{suffix}"  # For all runs, any of which may evict it.
        own = self._scratch / shared.name  # This run's hard link, safe from eviction.
        with suppress(OSError):
            os.utime(shared)  # Eviction takes what has been unused the longest.
            os.link(shared, own)
        # The shared file is the fallback where linking fails, as on some file systems.
        return [own, shared]

    def _json_path(self, key: object) -> Path:
        name = hashlib.sha256(repr(key).encode()).hexdigest()
        return self._folder / f"{name}.json"

    def _remove_abandoned_scratch(self) -> None:
        """Remove the scratch folders that are unchanged for a day, which killed runs have left."""
        for scratch in self._folder.glob(f"{_SCRATCH_PREFIX}*"):
            with suppress(OSError):
                if time.time() - scratch.stat().st_mtime > _ABANDONED_AFTER_SECONDS:
                    shutil.rmtree(scratch)


def file_digest(path: Path, algorithm: str) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest()
