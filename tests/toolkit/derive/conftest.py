import textwrap
from pathlib import Path

import pytest

from loopback_index import command, index  # noqa: F401


@pytest.fixture
def derive(command, tmp_path, monkeypatch):  # noqa: F811
    """Writes mine.py, and runs `rewriter derive` beside it."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)

    def run(source, *arguments):
        data = source if isinstance(source, bytes) else textwrap.dedent(source).lstrip().encode()
        Path("mine.py").write_bytes(data)
        return command("derive", *arguments)

    return run
