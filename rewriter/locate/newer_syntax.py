"""Tells a file that is written for a later Python from one that is broken."""

import json
import os
import subprocess
import sys

from rewriter import cache

_PROBE = os.path.join(os.path.dirname(__file__), "syntax_probe.py")
_PROBE_SECONDS = 30


def explain_newer_syntax(text: str, digest: str) -> str | None:
    """For a text that this Python cannot parse, says which later Python can, and why.

    The answer continues a sentence that starts with the file's name: "needs Python 3.12 ...". It is
    None if the text is not known to be valid in a later Python. `digest` is a hash of the text.
    """
    try:
        answer = cache.remember(("newest syntax", digest), lambda: _run_probe(text))
    except (OSError, subprocess.TimeoutExpired):  # Not cached, since the next try may succeed.
        return None
    if answer is None:
        return None
    feature = json.loads(answer)
    if feature["minor_version"] <= sys.version_info.minor:
        return None  # This Python has that syntax, so something else is wrong with the text.
    return (
        f"needs Python 3.{feature['minor_version']} or later, for {feature['name']}, "
        f"and this is Python 3.{sys.version_info.minor}"
    )


def _run_probe(text: str) -> bytes | None:
    """What `syntax_probe.py` prints for a text, or None if it fails."""
    # With -S no `.pth` file runs, so a job's transforms stay out of the probe. It then finds libcst
    # by this process's path. -P keeps the probe's own folder off that path.
    done = subprocess.run(
        [sys.executable, "-S", "-P", _PROBE],
        input=text.encode(),
        capture_output=True,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
        timeout=_PROBE_SECONDS,
        check=False,
    )
    return done.stdout if done.returncode == 0 else None
