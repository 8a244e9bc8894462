"""Writes all of an upgrade's files, or none.

All that can fail for want of room comes first: each file's new content and a backup are put beside
it. Only then are the files swapped, by renames, which any error or signal takes back.
"""

import os
import shutil
import signal
import stat
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from rewriter.errors import RewriteError
from rewriter.upgrade.file_change import FileChange

_WRITE_BITS = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH
_ENDING_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP")


def write_all(changes: list[FileChange]) -> None:
    """It raises `RewriteError` or `KeyboardInterrupt` with every file as it was."""
    swaps = [_Swap(change) for change in changes]
    with _signals_held() as received:
        try:
            for step in (_Swap.check, _Swap.prepare, _Swap.check, _Swap.make):
                for swap in swaps:
                    try:
                        step(swap)
                    except OSError as error:
                        raise swap.failure(f"cannot be written: {error.strerror}") from error
                    if received:
                        raise KeyboardInterrupt
        except BaseException:
            _take_back(swaps)
            raise
        for swap in swaps:
            swap.tidy()


def _take_back(swaps: list["_Swap"]) -> None:
    stuck = []
    for swap in reversed(swaps):
        try:
            swap.undo()
        except OSError as error:
            stuck.append(f"{swap.change.name} ({error.strerror}; it is kept as {swap.backup})")
        else:
            swap.tidy()
    if stuck:
        raise RewriteError(f"writing failed, and these could not be put back: {', '.join(stuck)}")


class _Swap:
    def __init__(self, change: FileChange) -> None:
        self.change = change
        self.backup: Path | None = None
        self._new: Path | None = None  # None if the file is overwritten in place.
        self._temporary: list[Path] = []
        self._has_begun = False

    def failure(self, why: str) -> RewriteError:
        return RewriteError(f"{self.change.name} {why}; no file was changed")

    def check(self) -> None:
        path = self.change.path
        # `os.access` lets root write any file.
        if not path.stat().st_mode & _WRITE_BITS or not os.access(path, os.W_OK):
            raise self.failure("is read-only")
        if path.read_bytes() != self.change.before:
            raise self.failure("has changed since it was read")

    def prepare(self) -> None:
        self.backup = self._beside(self.change.before)
        new = self._beside(self.change.after)
        # A new file would be cut off from the old one's other names, or might have another owner.
        old_status, new_status = self.change.path.stat(), new.stat()
        has_same_owner = (old_status.st_uid, old_status.st_gid) == (
            new_status.st_uid,
            new_status.st_gid,
        )
        if old_status.st_nlink == 1 and has_same_owner:
            os.utime(new)
            self._new = new

    def make(self) -> None:
        self._has_begun = True
        if self._new is None:
            _overwrite(self.change.path, self.change.after)
        else:
            os.replace(self._new, self.change.path)

    def undo(self) -> None:
        if not self._has_begun or self.change.path.read_bytes() == self.change.before:
            return
        assert self.backup is not None
        if self._new is not None:
            with suppress(OSError):
                os.replace(self.backup, self.change.path)
                return
        _overwrite(self.change.path, self.change.before)

    def tidy(self) -> None:
        for path in self._temporary:
            with suppress(OSError):
                path.unlink()

    def _beside(self, data: bytes) -> Path:
        """A new file in the same folder, with the same mode and times."""
        descriptor, name = tempfile.mkstemp(prefix=".rewriter-", dir=self.change.path.parent)
        path = Path(name)
        self._temporary.append(path)
        os.close(descriptor)
        _overwrite(path, data)
        shutil.copystat(self.change.path, path)
        return path


def _overwrite(path: Path, data: bytes) -> None:
    """The file is not emptied first, so it keeps the room that its old content needs."""
    with path.open("r+b") as file:
        file.write(data)
        file.truncate()
        file.flush()
        os.fsync(file.fileno())


@contextmanager
def _signals_held() -> Iterator[list[int]]:
    """Within the block, a signal that would end the process is only noted in the list."""
    received: list[int] = []
    handlers = {}
    if threading.current_thread() is threading.main_thread():
        for name in _ENDING_SIGNALS:
            number = getattr(signal, name, None)
            if number is not None and signal.getsignal(number) not in (None, signal.SIG_IGN):
                handlers[number] = signal.signal(number, lambda sent, _: received.append(sent))
    try:
        yield received
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
