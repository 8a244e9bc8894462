"""The `rewriter` command. Each module in `_COMMANDS` has `configure(parser)` and `run(options)`."""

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


def main(arguments: list[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    parser = argparse.ArgumentParser(prog="rewriter", description=rewriter.__doc__)
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, summary in _COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary.capitalize() + ".")
        if arguments[:1] == [name]:  # Only the command that runs pays for its imports.
            module = importlib.import_module(f"{__name__}.{name}")
            module.configure(command)
            command.set_defaults(run=module.run)
    # argparse cannot be told to leave alone all that follows `--`.
    is_split = arguments[:1] == ["run"] and "--" in arguments
    end = arguments.index("--") if is_split else len(arguments)
    options = parser.parse_args(arguments[:end])
    options.command = arguments[end + 1 :]
    # As under `python -m`, but behind what is installed.
    sys.path.append(os.getcwd())
    if isinstance(sys.stdout, io.TextIOWrapper):  # Library code may not fit the locale.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status: int = options.run(options)
        sys.stdout.flush()
    except RewriteError as error:
        print(f"rewriter: {error}", file=sys.stderr)
        return 2
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        return 130
    return status
