"""Runs the examples on a page of the manual: its Python scripts and its `$ rewriter` commands.

A block whose first line is a comment with a file's name is written to that file. Every other
Python block is run as a script beside those files. A page that fetches a project is one session.
"""

import os
import re
import shlex
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

from shipped_goldens import USER_CACHE

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
RELEASED = sorted((ROOT / "tests/released").rglob("*.md"))

_HEAVY_IMPORT = re.compile(r"^(from|import) (torch|transformers|trl|accelerate)\b", re.MULTILINE)
_FILE_NAME = re.compile(r"# ([\w/]+\.(?:py|toml))\n")
_COMMAND_WITH_OUTPUT = re.compile(r"^\$ rewriter (.*)\n((?:(?!\$ ).*\n)+)", re.MULTILINE)
_FETCH = re.compile(r"^\$ pip (install --no-deps --target .*)", re.MULTILINE)


@dataclass(frozen=True)
class File:
    """A file that a page tells its reader to write."""

    path: str
    text: str


@dataclass(frozen=True)
class Script:
    """A Python example. Two are equal if they and their files are, on whichever pages they stand."""

    page: Path = field(compare=False)
    files: tuple[File, ...]
    source: str

    @property
    def is_heavy(self):
        """Whether it needs torch, which only some environments have."""
        return bool(_HEAVY_IMPORT.search(self.source))

    def check(self, folder):
        _write(self.files, folder)
        (folder / "example.py").write_text(self.source, "utf-8")
        done = subprocess.run(
            [sys.executable, "example.py"], cwd=folder, capture_output=True, text=True, timeout=300
        )
        assert done.returncode == 0, f"{self.source}\n{done.stderr}"


@dataclass(frozen=True)
class Transcript:
    """A `$ rewriter` command and the output shown for it, where a line `...` stands for any text."""

    page: Path = field(compare=False)
    files: tuple[File, ...]
    arguments: str
    shown: str

    def check(self, folder):
        _write(self.files, folder)
        arguments, _, saved_as = self.arguments.partition(" > ")
        done = subprocess.run(
            [sys.executable, "-m", "rewriter", *shlex.split(arguments)],
            cwd=folder,
            env=os.environ | {"REWRITER_CACHE_DIR": USER_CACHE},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE if saved_as else subprocess.STDOUT,
            text=True,
        )
        if saved_as:
            (folder / saved_as).write_text(done.stdout, "utf-8")
        printed = re.sub(r"(?m) +$", "", done.stderr if saved_as else done.stdout)
        expected = re.escape(self.shown).replace(re.escape("...\n"), "(?s:.*)")
        assert re.fullmatch(expected, printed), printed


@dataclass(frozen=True)
class Session:
    """A page's commands, in order, on a published project. Its `text` blocks quote what they write."""

    page: Path

    def check(self, folder):
        for arguments in _FETCH.findall(self.page.read_text("utf-8")):
            subprocess.run(
                [sys.executable, "-m", "pip", *arguments.split()], cwd=folder, check=True
            )
        for transcript in _transcripts_on(self.page):
            transcript.check(folder)
        written = "".join(file.read_text("utf-8") for file in folder.glob("*.py"))
        assert [block for block in blocks(self.page, "text") if block not in written] == []


def name(page):
    return str(page.relative_to(ROOT))


def page_name(example):
    return name(example.page)


def blocks(page, language):
    """The text of each fenced block in that language."""
    fence = re.compile(rf"^```{language}\n(.*?)^```$", re.DOTALL | re.MULTILINE)
    return fence.findall(page.read_text("utf-8"))


def write_files(page, folder):
    _write(_files(page), folder)


def scripts(pages, *, heavy):
    """The distinct scripts on these pages that need torch, or those that do not."""
    found = []
    for page in pages:
        for block in blocks(page, "python"):
            script = Script(page, _files_for_script(page, block), block)
            if not _FILE_NAME.match(block) and script.is_heavy == heavy and script not in found:
                found.append(script)
    return found


def sessions(pages):
    return [Session(page) for page in pages if _FETCH.search(page.read_text("utf-8"))]


def transcripts(pages):
    """The distinct commands that these pages show together with their output, outside sessions."""
    single = [page for page in pages if not sessions([page])]
    return list(dict.fromkeys(each for page in single for each in _transcripts_on(page)))


def _transcripts_on(page):
    for block in blocks(page, "console"):
        for arguments, shown in _COMMAND_WITH_OUTPUT.findall(block):
            yield Transcript(page, _files(page), arguments, shown)


def _files(page):
    files = []
    for block in [*blocks(page, "toml"), *blocks(page, "python")]:
        first_line = _FILE_NAME.match(block)
        if first_line:
            files.append(File(path=first_line[1], text=block[first_line.end() :]))
    return tuple(files)


def _files_for_script(page, source):
    """The page's files, or none if the script cannot reach any, so that its copies are equal."""
    files = _files(page)
    for file in files:
        first_name = Path(file.path).parts[0].removesuffix(".py")
        if first_name in source or first_name == "pyproject.toml":
            return files
    return ()


def _write(files, folder):
    for file in files:
        path = folder / file.path
        path.parent.mkdir(exist_ok=True)
        path.write_text(file.text, "utf-8")
