"""The disposable cache of analysed and compiled code. When it fails, it only costs time.

An entry lies at `<directory>/code/<shard>/<digest of its key>`. It is a file with a marshalled
value (`remember`), or a folder with one source file for tracebacks to show (`keep_file`).
"""

import functools
import hashlib
import logging
import marshal
import os
import shutil
import sys
from collections.abc import Callable, Collection
from contextlib import suppress
from operator import attrgetter
from typing import TypeVar, cast

T = TypeVar("T")

# Each shard is bounded by itself, so that a write never has to scan the whole cache.
_SHARDS = 64
_SHARD_BYTES = 4 * 2**20
_LEAST_CHARGE = 16 * 2**10  # A smaller entry counts as this many bytes, which bounds their number.
_SLACK = 2**20  # What a process writes to a shard before it measures the shard again.
_slack_left: dict[str, int] = {}  # How much of `_SLACK` is unused, by the shard's path.

_NAME_LENGTH = 32  # Hexadecimal digits in an entry's name.
_SEAL_BYTES = hashlib.sha256().digest_size  # The checksum that a value's file starts with.
_WRITABLE_BY_OTHERS = 0o022
_PRIVATE_FOLDER = 0o700
_PRIVATE_FILE = 0o600
# No cached result comes from the code in these folders of rewriter, so they stay out of the keys.
_SKIPPED_FOLDERS = {
    "__pycache__",
    "commands",
    "derive",
    "forks",
    "runtime",
    "search",
    "testing",
    "upgrade",
}
# A job's start runs no code of these folders. They have many files, and each costs a `stat`.
_TOOL_FOLDERS = ("audit", "changes", "releases", "locate/callers", "locate/objects")
# So they stay out of the keys that begin with one of these words, which are those that a start asks
# for. Their values come from the rest of the key alone, and never from a `Library`.
_START_KINDS = (
    *("outline", "facts", "excerpts", "functions", "interface", "requirement", "admits", "valid"),
    *("stock", "step", "expressions", "exemption", "first statement", "trampolines", "listing"),
)


def directory() -> str:
    """The folder that holds everything rewriter keeps."""
    # By default it lies beside the caches of torch and transformers. Importing platformdirs for
    # this one path would add milliseconds to every warm start.
    path = os.environ.get("REWRITER_CACHE_DIR")
    if not path:
        caches = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
        path = f"{caches}/rewriter"
    is_relative = not path.startswith(("~", os.sep))
    working_directory = os.getcwd() if is_relative else None
    return _absolute(path, os.environ.get("HOME"), working_directory)


@functools.lru_cache(maxsize=1)
def _absolute(path: str, home: str | None, working_directory: str | None) -> str:
    """Expands `~` in `path`, and makes it absolute.

    `home` and `working_directory` are unused, and only key the `lru_cache`: the answer depends on
    both, so it must be worked out anew when either changes.
    """
    return os.path.abspath(os.path.expanduser(path))


def remember(key: tuple[object, ...], compute: Callable[[], T]) -> T:
    """Returns the value cached under `key`, or else calls `compute` and caches its result.

    `marshal` must accept the value. `repr(key)` must describe everything that the value depends on.
    """
    entry = _entry_path(key)
    payload = _read_sealed(entry)
    if payload is not None:
        return cast(T, marshal.loads(payload))
    value = compute()
    store(key, value)
    return value


def recall(key: tuple[object, ...]) -> object:
    """The value that `store` has cached under `key`, or None."""
    payload = _read_sealed(_entry_path(key))
    return None if payload is None else marshal.loads(payload)


def store(key: tuple[object, ...], value: object) -> None:
    """Caches a value in place of any earlier one. The caller must tell when it is out of date."""
    entry = _entry_path(key)
    payload = marshal.dumps(value)  # type: ignore[arg-type]
    _write(entry, path=entry, content=_seal(entry, payload) + payload)


def keep_file(key: tuple[object, ...], name: str, *pieces: bytes | memoryview) -> str:
    """Stores the pieces as one file in the cache, unless it is there already, and returns its path.

    The path ends in `name`, which may have folders in it. It is returned even if writing fails, so
    the file may not exist.
    """
    entry = _entry_path(key)
    path = os.path.join(entry, name)
    with suppress(OSError), open(path, "rb") as file:
        # `==` would compare a `memoryview` byte by byte, which is many times slower.
        has_pieces = all(file.read(len(piece)).startswith(piece) for piece in pieces)
        if has_pieces and not file.read(1):
            return path
    _write(entry, path, b"".join(pieces))
    return path


def evict(folder: str, limit: int, spare: Callable[[str], bool], least_charge: int = 0) -> None:
    """Removes the oldest files and folders in `folder`, until the rest fit in `limit` bytes.

    A path for which `spare` is true is neither removed nor counted. Any other counts as at least
    `least_charge` bytes.
    """
    sizes: dict[str, int] = {}
    written_at: dict[str, int] = {}
    with suppress(OSError), os.scandir(folder) as children:
        for child in children:
            if spare(child.path):
                continue
            with suppress(OSError):  # Another process may be evicting too.
                sizes[child.path] = max(_size(child), least_charge)
                written_at[child.path] = child.stat(follow_symlinks=False).st_mtime_ns
    newest_first = sorted(written_at, key=lambda path: written_at[path], reverse=True)
    total = 0
    for path in newest_first:
        total += sizes[path]
        if total > limit:
            _remove(path)


def _size(child: os.DirEntry[str]) -> int:
    """The bytes in a file or, for a folder, in all the files below it."""
    if child.is_dir():
        return sum(stat.st_size for stat in _file_stats(child.path))
    return child.stat(follow_symlinks=False).st_size


def _remove(path: str) -> None:
    with suppress(OSError):
        if os.path.isdir(path):
            shutil.rmtree(path)
        else:
            os.unlink(path)


def _file_stats(folder: str, skipped: Collection[str] = ()) -> list[os.stat_result]:
    """The `stat` of each file below a folder. Subfolders with a name in `skipped` are left out."""
    stats = []
    with suppress(OSError), os.scandir(folder) as children:
        for child in children:
            if not child.is_dir(follow_symlinks=False):
                stats.append(child.stat(follow_symlinks=False))
            elif child.name not in skipped:
                stats += _file_stats(child.path, skipped)
    return stats


def _toolchain() -> bytes:
    """Bytes that identify this Python and this copy of rewriter. They go into every key.

    The version number would not do, since a checkout's files change without it. Reading the files
    would be slow, so their sizes and modification times stand for them.
    """
    skipped = {*_SKIPPED_FOLDERS, *map(os.path.basename, _TOOL_FOLDERS)}
    stats = _file_stats(os.path.dirname(__file__), skipped)
    return repr((sys.version, sys.flags.optimize, __file__, _hash_of(stats))).encode()


@functools.cache
def identify_tools() -> bytes:
    """Bytes that identify the code in `_TOOL_FOLDERS`. They go into every key but a start's.

    The first answer stands. Those folders ask for it on import, for the reason given below.
    """
    folders = (os.path.join(os.path.dirname(__file__), name) for name in _TOOL_FOLDERS)
    return repr([_hash_of(_file_stats(folder, _SKIPPED_FOLDERS)) for folder in folders]).encode()


def _hash_of(stats: list[os.stat_result]) -> int:
    return hash(tuple(sorted(map(attrgetter("st_size", "st_mtime_ns"), stats))))


# Taken on import: an upgrade on disk must not make this code write under the new code's keys.
_TOOLCHAIN = _toolchain()


def _entry_path(key: tuple[object, ...]) -> str:
    """The path of the entry for a key."""
    toolchain = _TOOLCHAIN if key[0] in _START_KINDS else _TOOLCHAIN + identify_tools()
    name = hashlib.sha256(toolchain + repr(key).encode()).hexdigest()[:_NAME_LENGTH]
    first_byte = int(name[:2], 16)
    shard = first_byte % _SHARDS
    return os.sep.join((directory(), "code", f"{shard:02}", name))


def _folders_above(entry: str) -> list[str]:
    """The cache's directory, its `code` folder, and the entry's shard."""
    # Several times as fast as `os.path.dirname`, and every look-up comes through here.
    shard, _, _ = entry.rpartition(os.sep)
    code, _, _ = shard.rpartition(os.sep)
    top, _, _ = code.rpartition(os.sep)
    return [top, code, shard]


def _seal(entry: str, payload: bytes) -> bytes:
    """The checksum that an entry's file starts with, over the entry's name and its payload.

    It reveals a damaged file, and one that was copied from another entry.
    """
    return hashlib.sha256(os.path.basename(entry).encode() + payload).digest()


def _read_sealed(entry: str) -> bytes | None:
    """Reads an entry's file, and returns the payload that follows its checksum.

    None if the file is missing or damaged, or if another user could have written it.
    """
    if not _check_private_folders(entry):
        return None
    with suppress(OSError), open(entry, "rb") as file:
        seal = file.read(_SEAL_BYTES)
        payload = file.read()
        if _is_private(os.fstat(file.fileno())) and seal == _seal(entry, payload):
            return payload
    return None


def _is_private(stat: os.stat_result) -> bool:
    """Whether a file or folder is this user's, and nobody else can write to it."""
    if sys.platform == "win32":  # There, `stat` shows neither the owner nor who may write.
        return True
    return stat.st_uid == os.geteuid() and not stat.st_mode & _WRITABLE_BY_OTHERS


def _check_private_folders(entry: str) -> bool:
    """Returns whether only this user can write to the cache's folders above an entry.

    That matters since entries contain code that will run. A folder that fails is logged once.
    """
    for folder in _folders_above(entry):
        with suppress(OSError):  # A folder that is missing will be made private.
            if not _is_private(os.stat(folder)):
                _warn_once_of(folder)
                return False
    return True


@functools.cache
def _warn_once_of(folder: str) -> None:
    logging.getLogger("rewriter").warning(
        "rewriter does not use its cache, since other users can write to %s", folder
    )


def _write(entry: str, path: str, content: bytes) -> None:
    """Writes `content` to `path` atomically, after evicting old entries if the shard needs room.

    `path` is the entry itself, or a file inside the entry's folder. Nothing is written, and nothing
    raised, if the content is too large, the cache is not private, or the system refuses.
    """
    if len(content) > _SHARD_BYTES or not _check_private_folders(entry):
        return
    import safer  # A warm start writes nothing.

    with suppress(OSError):
        # One by one, since `makedirs` gives its mode only to the last folder that it makes.
        for folder in (*_folders_above(entry), os.path.dirname(path)):
            os.makedirs(folder, _PRIVATE_FOLDER, exist_ok=True)
        _make_room(entry, len(content))
        with safer.open(path, "wb", temp_file=True) as file:
            file.write(content)
        os.chmod(path, _PRIVATE_FILE)  # `safer` keeps the mode of a file that it replaces.


def _make_room(entry: str, size: int) -> None:
    """Evicts the oldest other entries of the entry's shard, if `size` more bytes might not fit.

    Measuring a shard is slow. So an eviction leaves `_SLACK` bytes free beyond what it needs, and
    this process measures again only when it has written that much to the shard. Its first write to
    a shard always measures.
    """
    shard = os.path.dirname(entry)
    charge = max(size, _LEAST_CHARGE)
    _slack_left[shard] = _slack_left.get(shard, 0) - charge
    if _slack_left[shard] < 0:
        limit = _SHARD_BYTES - _SLACK - charge
        evict(shard, limit, spare=lambda path: path == entry, least_charge=_LEAST_CHARGE)
        _slack_left[shard] = _SLACK
