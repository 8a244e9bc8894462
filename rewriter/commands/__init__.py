"""The `rewriter` command.

Each subcommand is a module of the same name, with `configure(parser)` to declare its arguments and
`run(options)` to do the work and return an exit status.
"""

import argparse
import gc
import importlib
import io
import os
import sys

import rewriter
from rewriter.errors import RewriteError
from rewriter.locate.syntax import seldom_collecting

_COMMANDS = {
    "audit": "tell what an upgrade breaks in a project, and which of its monkeypatches are dead",
    "upgrade": "mend a project's own files for a library's new release",
    "derive": "turn a project's patches, or one of them, into transforms",
    "list": "show the transforms, their targets and their ranges",
    "diff": "show what transforms would change, without importing the library",
    "check": "tell on which published releases transforms hold",
    "find": "find code of a shape in a package, without importing it",
    "run": "run a command with transforms in force in all its Python processes",
}

_EXIT_ERROR = 2
# What a shell reports of a process that SIGINT or SIGPIPE has ended.
_EXIT_INTERRUPTED = 130
_EXIT_BROKEN_PIPE = 141


def main(arguments: list[str] | None = None) -> int:
    """Run the command that the arguments name, and give its exit status."""
    with seldom_collecting(new_objects=1_000_000):
        if arguments is not None:
            return _run(arguments)
        status = _run(sys.argv[1:])
        gc.freeze()  # The process ends now, and need not search its memory for cycles first.
        return status


def _run(arguments: list[str]) -> int:
    options = _parse(arguments)
    # This lets an argument name a module in the working directory. Installed modules come first.
    sys.path.append(os.getcwd())
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A library's source may have characters that the locale's encoding lacks.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status: int = options.run(options)
        sys.stdout.flush()  # Here, so that a broken pipe is caught below.
    except RewriteError as error:
        print(f"rewriter: {error}", file=sys.stderr)
        return _EXIT_ERROR
    except BrokenPipeError:  # The reader has gone, as after `| head`.
        # Python flushes standard output again as it exits. Sent to the null device, that succeeds.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _EXIT_BROKEN_PIPE
    except KeyboardInterrupt:
        return _EXIT_INTERRUPTED
    return status


def _parse(arguments: list[str]) -> argparse.Namespace:
    """Parse the command line.

    For `rewriter run ... -- python train.py`, `options.command` has the words after `--`. In any
    other case it is an empty list.
    """
    subcommand = arguments[0] if arguments else None
    command = []
    if subcommand == "run" and "--" in arguments:
        # argparse cannot be told to leave alone all that follows `--`.
        separator = arguments.index("--")
        command = arguments[separator + 1 :]
        arguments = arguments[:separator]
    parser = _build_parser(subcommand)
    if subcommand == "run" and not command:
        # Unknown options are likely those of a command that lacks its `--`, which `run` explains.
        options, _ = parser.parse_known_args(arguments)
    else:
        options = parser.parse_args(arguments)
    options.command = command
    return options


class _PrintVersion(argparse.Action):
    """Like argparse's own "version" action, but it looks the version up only when it is asked."""

    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version  # It is slow to import.

        print(f"rewriter {version('rewriter')}")
        parser.exit()


def _build_parser(chosen: str | None) -> argparse.ArgumentParser:
    """Build a parser that lists every subcommand, but has arguments only for the `chosen` one.

    `chosen` is the first word of the command line, if there is any. It need not be a subcommand.
    """
    parser = argparse.ArgumentParser(prog="rewriter", description=rewriter.__doc__)
    parser.add_argument("--version", action=_PrintVersion, nargs=0, help="show rewriter's version")
    subparsers = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, summary in _COMMANDS.items():
        subparser = subparsers.add_parser(
            name, help=summary, description=f"{summary.capitalize()}."
        )
        if name == chosen:  # Only the command that runs pays for its imports.
            module = importlib.import_module(f"{__name__}.{name}")
            module.configure(subparser)
            subparser.set_defaults(run=module.run)
    return parser
