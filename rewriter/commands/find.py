"""`rewriter find` lists the places in a package that fit a pattern or a preset."""

import argparse
import sys

from rewriter.commands import options as shared
from rewriter.commands import output
from rewriter.errors import RewriteError
from rewriter.search.files import files
from rewriter.search.hits import Hit, Sought, query_for, search, unreadable
from rewriter.search.presets import load_preset, preset_names
from rewriter.wording import counted, shortened

_CODE_WIDTH = 200
_POSITIONALS = {
    "PATTERN": "Python with $X and $$$X holes",
    "PACKAGE": "an installed package, a directory or a file",
}


def configure(parser: argparse.ArgumentParser) -> None:
    """Declare the two forms, `find PATTERN PACKAGE` and `find --PRESET PACKAGE`."""
    flags = " | ".join(_preset_flags())
    parser.usage = f"%(prog)s [--format {{text,json}}] (PATTERN | {flags}) PACKAGE"
    # A preset takes the pattern's place. With nargs="?", argparse would refuse an option between
    # the two positionals, so both go into one list, whose length `_sought` checks.
    for name, meaning in _POSITIONALS.items():
        positional = parser.add_argument("words", action="append", metavar=name, help=meaning)
        positional.required = False
    presets = parser.add_mutually_exclusive_group()
    for name in preset_names():
        summary = f"in place of a pattern: {load_preset(name).SUMMARY}"
        presets.add_argument(
            f"--{name}", dest="preset", action="store_const", const=name, help=summary
        )
    shared.add_format(parser)


def run(options: argparse.Namespace) -> int:
    """Print the matches: as text file by file, or as JSON at the end. Finding none is no error."""
    sought = _sought(options)
    query_for(sought)  # A wrong pattern is reported before any file is read.
    place = options.words[-1]  # PACKAGE, in either form. `_sought` has checked that it is there.
    chosen = files(place, complain=lambda error: output.say(f"rewriter: {unreadable(error)}"))
    hits: list[Hit] = []
    for searched in search(sought, chosen):
        hits += searched.hits
        if searched.problem:
            output.say(f"rewriter: {searched.problem}")
        if options.format == "text":
            sys.stdout.write("".join(_as_line(hit) for hit in searched.hits))
    if options.format == "json":
        output.print_json([hit._asdict() for hit in hits])
    sys.stdout.flush()  # The summary goes to standard error, and is to come last.
    output.say(_summary(hits, len(chosen)))
    return 0


def _preset_flags() -> list[str]:
    return [f"--{name}" for name in preset_names()]


def _sought(options: argparse.Namespace) -> Sought:
    """The preset or the pattern to look for. `options.words` has the positional arguments."""
    words = options.words or []
    if options.preset and len(words) == 1:  # --PRESET PACKAGE
        return Sought(options.preset, is_preset=True)
    if not options.preset and len(words) == 2:  # PATTERN PACKAGE
        pattern, _place = words
        return Sought(pattern)
    flags = " or ".join(_preset_flags())
    raise RewriteError(f"find takes either a pattern or {flags}, and then where to search")


def _as_line(hit: Hit) -> str:
    """A match as one line of text: its function, its place, and its code."""
    columns = [hit.target, f"{hit.path}:{hit.line}"]
    if hit.handled is not None:  # Only a preset says whether its transform would edit the match.
        columns.append("handled" if hit.handled else "left alone")
    columns.append(shortened(" ".join(hit.code.split()), _CODE_WIDTH))
    return "  ".join(columns) + "\n"


def _summary(hits: list[Hit], file_count: int) -> str:
    """The last line: "12 found in 3 files", and for a preset how many its transform handles."""
    summary = f"{len(hits):,} found in {counted(file_count, 'file')}"
    if all(hit.handled is None for hit in hits):
        return summary
    handled = [hit for hit in hits if hit.handled]
    return f"{summary}, {len(handled):,} of them handled"
