"""Workflow commands, by which GitHub Actions puts a finding on its line of a pull request."""

import re

from rewriter.audit.report.rows import Row
from rewriter.audit.report.text_report import on_release
from rewriter.wording import printable


def annotation(row: Row, path: str) -> str:
    """An error for a broken site, and else a warning. `path` is from the repository's root."""
    level = "error" if row.verdict.is_alarm else "warning"
    file = _escaped(path, also=":,")  # Either character would end the `file=` value.
    message = _escaped(f"{row.target}{on_release(row)}: {row.reason}")
    return f"::{level} file={file},line={row.place.line},title={row.verdict}::{message}"


def skip_warning(message: str) -> str:
    """A warning for what was not judged. It has no line, so GitHub shows it with the whole run."""
    return f"::warning title=skipped::{_escaped(message)}"


def _escaped(text: str, also: str = "") -> str:
    """Percent-encode "%", line ends and the characters in `also`. A newline becomes "%0A".

    GitHub decodes no others, so any other control character is shown as Python escapes it.
    """
    return printable(re.sub(f"[%\r\n{also}]", lambda found: f"%{ord(found[0]):02X}", text))
