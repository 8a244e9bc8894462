"""The pool of processes in which the files of a large project or library are parsed."""

import gc
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from typing import TypeVar

File = TypeVar("File")
Answer = TypeVar("Answer")

# Up to this many bytes of source, one process is as fast as several.
SMALL_INPUT_BYTES = 1_000_000
_FILES_PER_TASK = 16


def map_files(
    function: Callable[[File], Answer],
    files: Iterable[File],
    total_bytes: int,
    files_per_task: int = _FILES_PER_TASK,
) -> Iterator[Answer]:
    """Like `map`, but on every core if the files are large enough for that to pay."""
    if total_bytes <= SMALL_INPUT_BYTES:
        yield from map(function, files)
        return
    # Syntax trees have no cycles, and looking for some would double the time that parsing takes.
    pool = ProcessPoolExecutor(initializer=gc.disable)
    try:
        yield from pool.map(function, files, chunksize=files_per_task)
    finally:
        pool.shutdown(cancel_futures=True)
