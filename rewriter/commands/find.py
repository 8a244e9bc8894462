"""`rewriter find` lists the places in a package that fit a pattern or a preset."""

import argparse
import os
import sys

from rewriter.commands import options as shared
from rewriter.commands import output
from rewriter.errors import RewriteError
from rewriter.search.files import File, files
from rewriter.search.hits import Hit, Sought, query_for, search, unreadable
from rewriter.search.presets import load_preset, preset_names
from rewriter.wording import counted, shortened

_CODE_WIDTH = 200  # The most characters of a match's code that a line of output shows.
_VERSION_SIGNS = "=<>"  # One of these marks PACKAGE as a requirement, such as "lib==1.2".
_POSITIONALS = {
    "PATTERN": "Python with $X and $$$X holes",
    "PACKAGE": "an installed package, a directory, a file, or a release such as name==1.2",
}


def configure(parser: argparse.ArgumentParser) -> None:
    """Declare the two forms, `find PATTERN PACKAGE` and `find --PRESET PACKAGE`."""
    flags = " | ".join(_preset_flags())
    parser.usage = f"%(prog)s [--format {{text,json}}] (PATTERN | {flags}) PACKAGE"
    # PATTERN is left out if a preset is given. Declared with nargs="?", it would make argparse
    # refuse an option between PATTERN and PACKAGE. So both are optional and are appended to
    # `options.words`, whose length `_read_sought` checks.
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
    sought = _read_sought(options)
    query_for(sought)  # Called only to raise for a wrong pattern before any file is read.
    place = options.words[-1]  # PACKAGE, which `_read_sought` requires in either form.
    source_files = _files_at(place)
    hits: list[Hit] = []
    for file_result in search(sought, source_files):
        hits += file_result.hits
        if file_result.problem:
            output.say(f"rewriter: {file_result.problem}")
        if options.format == "text":
            sys.stdout.write("".join(_as_line(hit) for hit in file_result.hits))
    if options.format == "json":
        output.print_json([hit._asdict() for hit in hits])
    sys.stdout.flush()  # The summary goes to standard error, and is to come last.
    output.say(_summary(hits, len(source_files)))
    return 0


def _files_at(place: str) -> list[File]:
    """The files to search for the argument PACKAGE. A path that exists comes before a release."""
    has_version = any(sign in place for sign in _VERSION_SIGNS)
    if has_version and not os.path.exists(os.path.expanduser(place)):
        return _published_files(place)
    return files(place, complain=lambda error: output.say(f"rewriter: {unreadable(error)}"))


def _published_files(pin: str) -> list[File]:
    """Fetch a release such as "lib==1.2", and return its Python files with their content."""
    # The index's client is slow to import, and other searches do not need it.
    from rewriter.releases.index import Index
    from rewriter.releases.limits import UnavailableError
    from rewriter.releases.release import parse_ranges

    (wanted,) = parse_ranges([pin])
    if not wanted.is_exact:
        raise RewriteError(f"give one release, as in {wanted.name}==1.2.3, not {wanted}")
    with Index() as index:
        # "==1.2" can also select local builds such as 1.2+cpu, of which the last is taken.
        release = wanted.select_or_raise(index.releases(wanted.name))[-1]
        try:
            sources = list(index.open(release).sources())
        except UnavailableError as error:
            raise RewriteError(f"{release} cannot be read: {error}") from None
    for notice in index.notices:
        output.say(f"rewriter: {notice}")
    if not sources:
        raise RewriteError(f"{release} holds no Python source")
    return [File.holding(source) for source in sources]


def _preset_flags() -> list[str]:
    return [f"--{name}" for name in preset_names()]


def _read_sought(options: argparse.Namespace) -> Sought:
    """The preset or the pattern to look for. A wrong number of positional arguments is an error."""
    words = options.words or []  # The positional arguments. argparse leaves None if there are none.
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
    # `handled` is None for a plain pattern's hits, and True or False for a preset's.
    if all(hit.handled is None for hit in hits):
        return summary
    handled = [hit for hit in hits if hit.handled]
    return f"{summary}, {len(handled):,} of them handled"
