"""Another Python, which is started only to ask for its version, and where each package lies."""

import json
import os
import subprocess
import threading
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from rewriter.errors import RewriteError

_SECONDS_TO_ANSWER = 60
_MARK = b"rewriter's answer:"  # A `sitecustomize` may print too.

# The other Python describes itself, and then answers for each package's name that it is sent. No
# file of the working directory may stand in for a module there.
_PROGRAM = """
import sys
sys.path[:] = [folder for folder in sys.path if folder]
import json, os, platform
from importlib import util

def answer(*values):
    print(sys.argv[1], json.dumps(values), flush=True)

answer(sys.path, {
    "implementation_name": sys.implementation.name,
    "implementation_version": "%d.%d.%d" % sys.implementation.version[:3],
    "os_name": os.name,
    "platform_machine": platform.machine(),
    "platform_python_implementation": platform.python_implementation(),
    "python_full_version": platform.python_version(),
    "python_version": "%d.%d" % sys.version_info[:2],
    "sys_platform": sys.platform,
})
for line in sys.stdin:
    spec = util.find_spec(json.loads(line))  # For a top-level package, this imports nothing.
    answer(spec and spec.origin, list(spec and spec.submodule_search_locations or ()))
"""


@dataclass(frozen=True)
class Whereabouts:
    """Where a top-level package lies. Both are empty if there is none."""

    origin: str | None  # Its file, or a word such as "built-in".
    folders: list[str]


class Informant:
    """One process answers all questions, since a project may import a hundred packages."""

    def __init__(self, python: str) -> None:
        """`python` is an interpreter or a virtual environment. A wrong one is an error at once."""
        python = os.path.expanduser(python)
        inside = (os.path.join(python, each) for each in ("bin/python", "Scripts/python.exe"))
        self._python = next(filter(os.path.isfile, inside), python)
        try:
            self._process = subprocess.Popen(
                [self._python, "-c", _PROGRAM, _MARK.decode()],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
            )
        except (OSError, ValueError):
            raise self._unusable() from None
        self.search_path, self.markers = self._next_answer()

    def whereabouts(self, package: str) -> Whereabouts:
        if not package.isidentifier() or package == "__main__":  # `find_spec` raises for these.
            return Whereabouts(None, [])
        assert self._process.stdin is not None
        with suppress(OSError):  # If it has ended, there will be no answer.
            self._process.stdin.write(json.dumps(package).encode() + b"\n")
            self._process.stdin.flush()
        return Whereabouts(*self._next_answer())

    def close(self) -> None:
        with suppress(OSError), self._process:  # Leaving the block closes the pipes, and waits.
            self._process.kill()

    def _next_answer(self) -> Any:
        assert self._process.stdout is not None
        watchdog = threading.Timer(_SECONDS_TO_ANSWER, self._process.kill)
        watchdog.start()
        try:
            for line in self._process.stdout:
                _, mark, answer = line.partition(_MARK)
                with suppress(ValueError):  # A program such as `echo` prints the mark too.
                    if mark:
                        return json.loads(answer)
        finally:
            watchdog.cancel()
            watchdog.join()  # The pool of workers forks, which is unsafe beside a thread.
        self.close()
        raise self._unusable()

    def _unusable(self) -> RewriteError:
        cause = "it is neither a Python nor a virtual environment"
        return RewriteError(f"--python {self._python} cannot be used: {cause}")
