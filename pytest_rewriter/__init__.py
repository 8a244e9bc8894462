"""rewriter's pytest plugin: the fixtures `golden` and `undo_rewrites`, and `--update-golden`.

pytest loads every installed plugin in every run, also in projects that do not use rewriter. So this
package stands outside `rewriter`, and imports that only inside a fixture.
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
    """A function that compares what a transform does on some releases with a golden file.

    It is `rewriter.testing.assert_golden`, except that a relative path starts at the test's folder,
    and that `--update-golden` writes the file instead.
    """
    from rewriter import RewriteError, testing

    def check(
        transform: Any, path: "str | os.PathLike[str]", *, releases: str | Iterable[str]
    ) -> None:
        update = request.config.getoption("--update-golden")
        golden_file = request.path.parent / path
        try:
            testing.assert_golden(transform, golden_file, releases=releases, update=update)
        except (AssertionError, RewriteError) as error:
            message = str(error)
        else:
            return
        # The message says it all, and a traceback's arguments could show an index's password.
        # Inside the `except`, the error would be chained to this failure.
        pytest.fail(message, pytrace=False)

    return check


@pytest.fixture
def undo_rewrites() -> Iterator[None]:
    """Undoes what the test installs or schedules, and nothing that was there before."""
    from rewriter import testing

    with testing.undo_rewrites():
        yield
