"""rewriter's pytest fixtures.

pytest loads this in every run, so it stands outside `rewriter` and imports that only in a fixture.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("rewriter").addoption(
        "--update-golden",
        action="store_true",
        help="pin new releases and write rewriter's golden files, instead of comparing them",
    )


@pytest.fixture
def golden(request: pytest.FixtureRequest) -> Callable[..., None]:
    """`rewriter.testing.assert_golden`, with paths from the test's folder and --update-golden."""
    from rewriter import RewriteError, testing

    def check(
        transform: Any, path: "str | os.PathLike[str]", *, releases: str | Iterable[str]
    ) -> None:
        update = request.config.getoption("--update-golden")
        try:
            path = request.path.parent / path
            return testing.assert_golden(transform, path, releases=releases, update=update)
        except (AssertionError, RewriteError) as error:
            message = str(error)
        # The message says it all, and a traceback's arguments could show an index's password.
        pytest.fail(message, pytrace=False)

    return check


@pytest.fixture
def undo_rewrites() -> Iterator[None]:
    """Undoes what the test installs or schedules, and nothing that was there before."""
    from rewriter import testing

    with testing.undo_rewrites():
        yield
