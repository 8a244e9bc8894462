import pytest

from loopback_index import LoopbackIndex, command, index  # noqa: F401


@pytest.fixture
def check(command):  # noqa: F811
    return lambda releases="shop", *more: command(
        "check", "fix.py", "--releases", releases, "--format", "json", *more
    )


@pytest.fixture
def serve():
    """Starts another server."""
    started = []

    def start(**options):
        started.append(LoopbackIndex(**options))
        return started[-1]

    yield start
    for server in started:
        server.stop()


@pytest.fixture
def versions(check):
    """The versions that a check finds, which must succeed without a notice."""

    def found():
        done = check()
        assert (done.status, done.err) == (0, "")
        return [each["release"].partition("==")[2] for each in done.out]

    return found
