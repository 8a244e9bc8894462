"""The disposable cache of analysed and compiled code. When it fails, it only costs time."""

import functools
import hashlib
import logging
import marshal
import os
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import ParamSpec, TypeVar, cast

P = ParamSpec("P")
T = TypeVar("T")

# Each shard is bounded by itself, so that a write never has to scan the whole cache.
_SHARDS = 64
_SHARD_BYTES = 4 * 2**20
_LEAST_CHARGE = 16 * 2**10
_SLACK = 2**20  # What a process writes to a shard before it measures the shard again.
_room: dict[str, int] = {}
# These cache no result.
_PASSED_OVER = {"__pycache__", "commands", "derive", "forks", "runtime", "search", "testing"}
_SEAL_BYTES = hashlib.sha256().digest_size


def directory() -> str:
    """The folder that holds everything rewriter keeps."""
    # Beside the caches of torch and transformers. Importing platformdirs for this one path would
    # add milliseconds to every warm start.
    chosen = os.environ.get("REWRITER_CACHE_DIR")
    path = chosen or f"{os.environ.get('XDG_CACHE_HOME') or '~/.cache'}/rewriter"
    is_fixed = path.startswith(("~", os.sep))
    return _absolute(path, os.environ.get("HOME"), "" if is_fixed else os.getcwd())


@functools.lru_cache(maxsize=1)
def _absolute(path: str, *depends_on: str | None) -> str:
    return os.path.abspath(os.path.expanduser(path))


def remember(key: tuple[object, ...], compute: Callable[[], T]) -> T:
    """What `compute` returns, which `marshal` must accept. `repr(key)` identifies it."""
    path = _entry(key)
    if _trusted(path):
        with suppress(OSError), open(path, "rb") as file:
            seal, payload = file.read(_SEAL_BYTES), file.read()
            if _private(os.fstat(file.fileno())) and seal == _seal(path, payload):
                return cast(T, marshal.loads(payload))
    value = compute()
    payload = marshal.dumps(value)  # type: ignore[arg-type]
    _write(path, path, _seal(path, payload) + payload)
    return value


def remembered(function: Callable[P, T]) -> Callable[P, T]:
    name = function.__module__, function.__name__
    return lambda *args, **named: remember((name, args, named), lambda: function(*args, **named))


def keep_file(key: tuple[object, ...], name: str, content: bytes) -> str:
    """The path, ending in `name`, of a file with this content. It is written if it can be."""
    entry = _entry(key)
    path = os.path.join(entry, name)
    with suppress(OSError), open(path, "rb") as file:
        if file.read() == content:
            return path
    _write(entry, path, content)
    return path


def _entry(key: tuple[object, ...]) -> str:
    digest = hashlib.sha256(_TOOLCHAIN + repr(key).encode()).hexdigest()[:32]
    return os.sep.join((directory(), "code", f"{int(digest[:2], 16) % _SHARDS:02}", digest))


def _toolchain() -> bytes:
    """Stands for this Python and this rewriter, whose files may change under one version."""
    files = sorted((s.st_size, s.st_mtime_ns) for s in _stats(os.path.dirname(__file__)))
    return repr((sys.version, sys.flags.optimize, __file__, hash(tuple(files)))).encode()


def _stats(path: str) -> Iterator[os.stat_result]:
    with suppress(OSError), os.scandir(path) as entries:
        for entry in entries:
            if not entry.is_dir(follow_symlinks=False):
                yield entry.stat(follow_symlinks=False)
            elif entry.name not in _PASSED_OVER:
                yield from _stats(entry.path)


# Taken now: an upgrade on disk must not make this code write under the new code's keys.
_TOOLCHAIN = _toolchain()


def _seal(path: str, payload: bytes) -> bytes:
    return hashlib.sha256(os.path.basename(path).encode() + payload).digest()


def _private(stat: os.stat_result) -> bool:
    return sys.platform == "win32" or (stat.st_uid == os.geteuid() and not stat.st_mode & 0o022)


def _folders(entry: str) -> list[str]:
    return [entry.rsplit(os.sep, depth)[0] for depth in (3, 2, 1)]


def _trusted(entry: str) -> bool:
    """Whether only this user can write where an entry lies: it holds code that will run."""
    for folder in _folders(entry):
        with suppress(OSError):
            if not _private(os.stat(folder)):
                _say_untrusted(folder)
                return False
    return True


@functools.cache
def _say_untrusted(folder: str) -> None:
    logging.getLogger("rewriter").warning(
        "rewriter does not use its cache, since other users can write to %s", folder
    )


def _write(entry: str, path: str, content: bytes) -> None:
    if len(content) > _SHARD_BYTES or not _trusted(entry):
        return
    import safer

    with suppress(OSError):
        for folder in (*_folders(entry), os.path.dirname(path)):
            os.makedirs(folder, 0o700, exist_ok=True)
        _make_room(os.path.dirname(entry), len(content), sparing=entry)
        with safer.open(path, "wb", temp_file=True) as file:
            file.write(content)
        os.chmod(path, 0o600)  # It took the mode of any file that it replaced.


def _make_room(shard: str, size: int, sparing: str) -> None:
    """Remove a shard's oldest entries if one of `size` bytes might not fit."""
    size = max(size, _LEAST_CHARGE)
    _room[shard] = _room.get(shard, 0) - size
    if _room[shard] < 0:
        evict(shard, _SHARD_BYTES - _SLACK - size, sparing.__eq__, _LEAST_CHARGE)
        _room[shard] = _SLACK


def evict(folder: str, limit: int, spare: Callable[[str], bool], least_charge: int = 0) -> None:
    """Remove what a folder has held untouched the longest, until `limit` bytes are left."""
    entries = []
    with suppress(OSError), os.scandir(folder) as found:
        for entry in (each for each in found if not spare(each.path)):
            with suppress(OSError):  # Another process may be evicting too.
                stat = entry.stat(follow_symlinks=False)
                size = sum(s.st_size for s in (_stats(entry.path) if entry.is_dir() else [stat]))
                entries.append((stat.st_mtime_ns, max(size, least_charge), entry.path))
    for _, size, path in sorted(entries, reverse=True):
        if (limit := limit - size) < 0:
            with suppress(OSError):
                shutil.rmtree(path) if os.path.isdir(path) else os.unlink(path)
