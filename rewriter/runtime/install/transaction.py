"""The lock around all that is in force, and the journal that makes a change all or nothing.

A `KeyboardInterrupt` can arrive between any two bytecodes, so no sequence of writes is sure to
reach its end. So code under the lock notes in the journal how to reverse each write, before it
makes that write:

    @transaction.atomic
    def rename(table):
        transaction.keep_entry(table, "new")
        table["new"] = table["old"]
        transaction.keep_entry(table, "old")
        del table["old"]

The journal is emptied in one step when the function returns. If it raises instead, the journal is
played backwards before anyone else gets to use the lock.

Import nothing under the lock: a thread that imports a scheduled module has that module's lock and
waits for this one, which would deadlock. For that reason, the only outside code that runs under it
is what reads and writes a live object, and that object has been read before without the lock.
"""

import functools
import os
import threading
from collections.abc import Callable, MutableMapping
from contextlib import suppress
from typing import Any, ParamSpec, TypeVar

from rewriter.errors import DriftError

P = ParamSpec("P")
T = TypeVar("T")

_MOST_TRIES = 20  # Of a repair that is interrupted again and again. Then the user gets their way.

_lock: Any = threading.RLock()  # `Any`, since the type stubs lack `_is_owned`.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )
_journal: list[Callable[[], object]] = []
_writes_begun = 0  # How many entries the journal has ever had.


def atomic(function: Callable[P, T]) -> Callable[P, T]:
    """Decorate a function to run under the lock, and to have its writes reversed if it raises.

    A call from another atomic function becomes part of that function's transaction.
    """

    def run_locked(*args: P.args, **kwargs: P.kwargs) -> T:
        with _lock:
            _roll_back()  # Another transaction may have failed, and not be reversed yet.
            result = function(*args, **kwargs)
            _journal.clear()  # From this one step on, the writes stay.
            return result

    @functools.wraps(function)
    def run(*args: P.args, **kwargs: P.kwargs) -> T:
        is_within_transaction = _lock._is_owned()  # By this thread.
        if is_within_transaction:
            return function(*args, **kwargs)
        whole_transaction = functools.partial(run_locked, *args, **kwargs)
        return run_with_clean_up(whole_transaction, clean_up=_recover)

    return run


def on_failure(reverse: Callable[[], object]) -> None:
    """Note how to reverse the write that the calling atomic function is about to make.

    `reverse` must also be right if that write was not made or half made, and if it is called twice.
    """
    global _writes_begun
    _writes_begun += 1
    _journal.append(reverse)


def keep_entry(table: MutableMapping[Any, Any], key: object) -> None:
    """If the transaction fails, give `table[key]` its present value again, or leave it absent."""
    if key in table:
        on_failure(functools.partial(table.__setitem__, key, table[key]))
    else:
        on_failure(functools.partial(table.pop, key, None))


def at_one_moment(look: Callable[[], T]) -> T:
    """The result of `look`, which reads records and live objects, with no write in between.

    It is first called without the lock, since reading a lazy object may import. Only if a
    transaction has written meanwhile is it called again, under the lock. The first call's result or
    error is then dropped, since it may come from a half-made change.
    """
    writes_before = _count_writes()
    try:
        result = look()
    except Exception:
        if _count_writes() == writes_before:
            raise
    else:
        if _count_writes() == writes_before:
            return result
    return atomic(look)()


def run_with_clean_up(work: Callable[[], T], clean_up: Callable[[], object]) -> T:
    """Like `try: return work()` with `finally: clean_up()`, but no interrupt cuts that short.

    `clean_up` may be called several times, and must then do no more than one call would.
    """
    try:
        try:
            return work()
        finally:
            clean_up()
    except BaseException:
        # An interrupt may have cut `clean_up` itself short, so run it again before raising.
        _despite_interrupts(clean_up)
        raise


@atomic
def _count_writes() -> int:
    """How many writes there have been. It takes the lock, so that no transaction is half way."""
    return _writes_begun


def _despite_interrupts(repair: Callable[[], object], tries: int = _MOST_TRIES) -> None:
    """Call `repair` until one call is not stopped by Ctrl-C, but at most `tries` times.

    No interrupt is swallowed: if there was one, it is raised after the last call.
    """
    try:
        repair()
    except KeyboardInterrupt:
        if tries > 1:
            _despite_interrupts(repair, tries - 1)
        raise


def _recover() -> None:
    """If an atomic function has raised, see that the lock is free and its writes are reversed."""
    if _lock._is_owned():  # The interrupt came just as `with` was taking or releasing the lock.
        _lock.release()
    if _journal:
        with _lock:
            _roll_back()


def _roll_back() -> None:
    """Play the journal backwards. An entry is dropped only once it has run to its end."""
    while _journal:
        # A slot that refuses its old value must not keep the other writes from being reversed.
        with suppress(DriftError):
            _journal[-1]()
        _journal.pop()
