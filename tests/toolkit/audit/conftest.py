import textwrap
from pathlib import Path

import pytest

from loopback_index import command, index  # noqa: F401


@pytest.fixture
def audit(command, tmp_path, monkeypatch):  # noqa: F811
    """Writes files into a project, and audits that."""
    monkeypatch.chdir(tmp_path)

    def run(files, *arguments, form="json"):
        for name, source in ({"patches.py": files} if isinstance(files, str) else files).items():
            (path := Path("project", name)).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(
                source if isinstance(source, bytes) else textwrap.dedent(source).encode()
            )
        return command("audit", "project", "--format", form, *arguments)

    return run


@pytest.fixture
def findings():
    """Audits a tiny project against tiny releases, without the command. See `tiny_audit`.

    (said,) = findings("from lib.core import f", "def f(): ...", "def g(): ...")
    assert (said.line, said.verdict) == (1, "target-missing")
    """
    from tiny_audit import tiny_audit  # Only the tests that ask for it load the audit.

    return tiny_audit
