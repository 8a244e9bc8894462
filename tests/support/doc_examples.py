"""Runs the Python examples of a page of the manual.

A block whose first line is a comment with a file's name is written to that file. Every other
Python block is run as a script beside those files, in the page's order.
"""

import re
import shlex
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
RELEASED = sorted((ROOT / "tests/released").rglob("*.md"))
_HEAVY = re.compile(r"^(from|import) (torch|transformers|trl|accelerate)\b", re.MULTILINE)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page.read_text("utf-8"), re.DOTALL | re.M)


def write_files(page, folder):
    """Write the page's files, and give its scripts."""
    scripts = []
    for language in ("toml", "python"):
        for block in blocks(page, language):
            if named := re.match(r"# ([\w/]+\.(?:py|toml))\n", block):
                (folder / named[1]).parent.mkdir(exist_ok=True)
                (folder / named[1]).write_text(block[named.end() :], "utf-8")
            elif language == "python":
                scripts.append(block)
    return scripts


def needs_torch(script):
    return bool(_HEAVY.search(script))


def run_scripts(page, folder, heavy):
    """Run those scripts that need torch, or those that do not. Gives how many ran."""
    scripts = [script for script in write_files(page, folder) if needs_torch(script) == heavy]
    for script in scripts:
        (folder / "example.py").write_text(script, "utf-8")
        done = subprocess.run(
            [sys.executable, "example.py"], cwd=folder, capture_output=True, text=True, timeout=300
        )
        assert done.returncode == 0, f"{script}\n{done.stderr}"
    return len(scripts)


def with_scripts(pages, heavy):
    def has_one(page):
        scripts = (b for b in blocks(page, "python") if not re.match(r"# [\w/]+\.py\n", b))
        return any(needs_torch(script) == heavy for script in scripts)

    return list(filter(has_one, pages))


def name(page):
    return str(page.relative_to(ROOT))


def transcripts(page):
    """Each `$ rewriter` line that is shown with its output: its words, and a regex for that output."""
    for block in blocks(page, "console"):
        for command, output in re.findall(r"^\$ rewriter (.*)\n((?:(?!\$ ).*\n)+)", block, re.M):
            yield shlex.split(command), re.escape(output).replace(re.escape("...\n"), "(?s:.*)")
