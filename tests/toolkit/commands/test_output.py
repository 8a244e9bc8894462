"""A stranger's file name gives no command to GitHub Actions."""

import pytest

from rewriter.commands.output import one_line


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        pytest.param("a.py", "a.py", id="plain"),
        pytest.param("::a", "./::a", id="colons"),
        pytest.param("a ##[b]", "a ##\\[b]", id="brackets"),
        pytest.param("::a ##[b]", "./::a ##\\[b]", id="both"),
    ],
)
def test_commands_are_defused(text, shown):
    assert one_line(text) == shown
