"""Keeps the code that the probe runs from the network, and from running on without end."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

# A forked child keeps the hook. Another program would not, so none may start.
REFUSED = {
    "socket.bind",
    "socket.connect",
    "socket.getaddrinfo",
    "socket.gethostbyaddr",
    "socket.gethostbyname",
    "socket.getnameinfo",
    "socket.sendmsg",
    "socket.sendto",
    "os.exec",
    "os.posix_spawn",
    "os.spawn",
    "os.system",
    "subprocess.Popen",
}


class OutOfTime(BaseException):
    """No `Exception`, so that the project's own handlers let it pass."""


def enter() -> None:
    def refuse(event: str, arguments: tuple[object, ...]) -> None:
        if event in REFUSED:
            raise PermissionError(f"{event} is disabled in this run")

    sys.addaudithook(refuse)


@contextmanager
def time_limit(seconds: int) -> Iterator[None]:
    def stop(*_: object) -> None:
        raise OutOfTime

    signal.signal(signal.SIGALRM, stop)
    signal.alarm(seconds)
    try:
        yield
    finally:
        signal.alarm(0)
