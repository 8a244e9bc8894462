"""The `rewriter` command.

Each subcommand is a module of its name, with `configure(parser)` to declare its arguments and
`run(options)` to give an exit status.
"""

import argparse
import importlib
import io
import os
import sys

import rewriter
from rewriter.errors import RewriteError

_COMMANDS = {
    "audit": "find a project's monkeypatches, and tell which of them are dead",
    "derive": "turn an edited copy of a function, or a string patch, into edits",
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
    options = _parse(sys.argv[1:] if arguments is None else arguments)
    # Modules of the working directory can be named, as under `python -m`. Installed ones win.
    sys.path.append(os.getcwd())
    if isinstance(sys.stdout, io.TextIOWrapper):  # Library code may not fit the locale.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status: int = options.run(options)
        sys.stdout.flush()
    except RewriteError as error:
        print(f"rewriter: {error}", file=sys.stderr)
        return _EXIT_ERROR
    except BrokenPipeError:  # The reader has gone, as after `| head`.
        # Python flushes standard output once more as it exits, and would complain again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _EXIT_BROKEN_PIPE
    except KeyboardInterrupt:
        return _EXIT_INTERRUPTED
    return status


def _parse(arguments: list[str]) -> argparse.Namespace:
    """The options. Their `command` is what follows `--` in `rewriter run`, and else empty."""
    chosen = arguments[0] if arguments else None
    command = []
    if chosen == "run" and "--" in arguments:
        # argparse cannot be told to leave alone all that follows `--`.
        separator = arguments.index("--")
        command = arguments[separator + 1 :]
        arguments = arguments[:separator]
    options = _parser(chosen).parse_args(arguments)
    options.command = command
    return options


def _parser(chosen: str | None) -> argparse.ArgumentParser:
    """A parser that lists every subcommand, and knows the arguments of the chosen one."""
    parser = argparse.ArgumentParser(prog="rewriter", description=rewriter.__doc__)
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
