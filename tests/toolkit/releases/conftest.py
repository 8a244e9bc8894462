import pytest

from loopback_index import command, index  # noqa: F401


@pytest.fixture
def check(command):  # noqa: F811
    return lambda releases="shop", *more: command(
        "check", "fix.py", "--releases", releases, "--format", "json", *more
    )
