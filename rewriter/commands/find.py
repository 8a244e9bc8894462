"""`rewriter find`"""

import argparse
import sys

from rewriter.commands import options as shared
from rewriter.commands import output
from rewriter.errors import RewriteError
from rewriter.loading import providers
from rewriter.search import queries
from rewriter.search.files import files
from rewriter.search.hits import Hit, search, unreadable
from rewriter.search.queries import Sought

_VERDICTS = {None: "", True: "handled  ", False: "left alone  "}
_WIDEST = 200


def configure(parser: argparse.ArgumentParser) -> None:
    flags = " | ".join(f"--{name}" for name in providers.shipped().PRESETS)
    parser.usage = f"%(prog)s [--format {{text,json}}] (PATTERN | {flags}) PACKAGE"
    for name, meaning in (
        ("PATTERN", "Python with $X and $$$X holes"),
        ("PACKAGE", "an installed package, a directory or a file"),
    ):
        # With nargs="?", argparse would refuse an option between the two.
        parser.add_argument("words", action="append", metavar=name, help=meaning).required = False
    presets = parser.add_mutually_exclusive_group()
    for name in providers.shipped().PRESETS:
        summary = f"in place of a pattern: {queries.preset(name).SUMMARY}"
        presets.add_argument(
            f"--{name}", dest="preset", action="store_const", const=name, help=summary
        )
    shared.add_format(parser)


def run(options: argparse.Namespace) -> int:
    sought = _sought(options)
    queries.query(sought)  # A wrong pattern is reported before any file is read.
    chosen = files(options.words[-1], lambda error: output.say(f"rewriter: {unreadable(error)}"))
    hits: list[Hit] = []
    for searched in search(sought, chosen):
        hits += searched.hits
        if searched.problem:
            output.say(f"rewriter: {searched.problem}")
        if options.format == "text":
            sys.stdout.write("".join(map(_line, searched.hits)))
    if options.format == "json":
        output.print_json([hit._asdict() for hit in hits])
    sys.stdout.flush()
    output.say(_summary(hits, len(chosen)))
    return 0


def _sought(options: argparse.Namespace) -> Sought:
    if len(options.words or ()) != (1 if options.preset else 2):
        presets = " or ".join(f"--{name}" for name in providers.shipped().PRESETS)
        raise RewriteError(f"find takes either a pattern or {presets}, and then where to search")
    return Sought(options.preset, is_preset=True) if options.preset else Sought(options.words[0])


def _line(hit: Hit) -> str:
    code = " ".join(hit.code.split())
    code = code if len(code) <= _WIDEST else f"{code[: _WIDEST - 3]}..."
    return f"{hit.target}  {hit.path}:{hit.line}  {_VERDICTS[hit.handled]}{code}\n"


def _summary(hits: list[Hit], searched: int) -> str:
    summary = f"{len(hits):,} found in {searched:,} file{'s' * (searched != 1)}"
    verdicts = [hit.handled for hit in hits if hit.handled is not None]
    return f"{summary}, {sum(verdicts):,} of them handled" if verdicts else summary
